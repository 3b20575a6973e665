; A buffer address is rejected for a private pointer argument, and the message names the accepted form.
; RUN: not gcnc run %s -mcpu=gfx900 --kernel k --groups 1 --group-size 1 --arg out:4:%t.out 2>&1 | FileCheck %s
; RUN: gcnc run %s -mcpu=gfx900 --kernel k --groups 1 --group-size 1 --arg i32:0
; CHECK: argument 1 must be the value of a 4-byte private pointer, not a buffer
define amdgpu_kernel void @k(ptr addrspace(5) %frame) {
  ret void
}

; A pointer that is cast from the constant address space may be stored through, and later loads read the stored values.
; RUN: gcnc run %s -mcpu=gfx900 --kernel k --groups 1 --group-size 1 --arg out:16:%t i32:7 i32:0
; RUN: od -An -td4 %t | FileCheck %s
; CHECK: 7 0 7 0

define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %x, i32 %zero) {
  %constant = addrspacecast ptr addrspace(1) %out to ptr addrspace(4)
  %global = addrspacecast ptr addrspace(4) %constant to ptr addrspace(1)
  store i32 %x, ptr addrspace(1) %global
  %same = getelementptr i32, ptr addrspace(1) %global, i32 %zero
  %seen = load i32, ptr addrspace(1) %same
  %copy = getelementptr i32, ptr addrspace(1) %out, i32 2
  store i32 %seen, ptr addrspace(1) %copy
  ret void
}

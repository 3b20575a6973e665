; The s_sendmsg intrinsics with which ockl signals the host. Where M0 bounds LDS, it is restored after the message.
; RUN: gcnc -mcpu=gfx803 %s -o - | FileCheck %s
; RUN: gcnc run -mcpu=gfx803 %s --kernel k --groups 1 --group-size 36 --arg out:4:%t.out --arg i32:3
; RUN: od -An -tx4 %t.out | FileCheck %s --check-prefix=OUT
target triple = "amdgcn-amd-amdhsa"

@shared = internal addrspace(3) global [16 x i32] poison

; CHECK:      s_mov_b32 m0, s{{[0-9]+}}
; CHECK:      s_sendmsg
; CHECK-NEXT: s_mov_b32 m0, -1
; CHECK:      ds_write_b32
; OUT: 0000000f
define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %payload) {
  call void @llvm.amdgcn.s.sendmsg(i32 1, i32 %payload)
  %upper = call i32 @llvm.read_register.i32(metadata !{!"exec_hi"})
  %slot = getelementptr i32, ptr addrspace(3) @shared, i32 %payload
  store volatile i32 %upper, ptr addrspace(3) %slot
  %back = load volatile i32, ptr addrspace(3) %slot
  store i32 %back, ptr addrspace(1) %out
  ret void
}

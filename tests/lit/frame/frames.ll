; RUN: gcnc %s -mcpu=gfx900 -verify-machineinstrs -filetype=asm -o - | FileCheck %s
; RUN: gcnc %s -mcpu=gfx900 -filetype=asm -o %t.s
; RUN: gcnc %s -mcpu=gfx900 -stop-after=finalize-isel -o - | gcnc -filetype=asm -o - | diff - %t.s
; RUN: gcnc %s -mcpu=gfx900 -stop-after=regalloc -o - | gcnc -filetype=asm -o - | diff - %t.s

; A function that calls nothing needs no frame, and leaves the stack pointer alone.
; CHECK-LABEL: leaf:
; CHECK-NEXT: s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
; CHECK-NEXT: v_add_u32_e32 v0, v{{[01]}}, v{{[01]}}
; CHECK-NEXT: s_nop 0
; CHECK-NEXT: s_setpc_b64 s[30:31]
define hidden i32 @leaf(i32 %a, i32 %b) {
  %sum = add i32 %a, %b
  ret i32 %sum
}

; Private arrays are reached straight from the stack pointer.
; CHECK-LABEL: array:
; CHECK: buffer_store_dword v0, off, s[0:3], s32 offset:8
define hidden void @array(i32 %a) {
  %slots = alloca [4 x i32], addrspace(5)
  %third = getelementptr i32, ptr addrspace(5) %slots, i32 2
  store volatile i32 %a, ptr addrspace(5) %third
  ret void
}

; What lives across a call goes to a preserved register, whose old value is saved.
; CHECK-LABEL: caller:
; CHECK: s_or_saveexec_b64 vcc, -1
; CHECK-NEXT: buffer_store_dword v40
; CHECK: buffer_store_dword v41
; CHECK: v_mov_b32_e32 v41, v1
; CHECK: s_add_u32 s32, s32, 0x400
; CHECK-NEXT: s_swappc_b64 s[30:31], s[30:31]
; CHECK-NEXT: s_sub_u32 s32, s32, 0x400
; CHECK: buffer_load_dword v41
; CHECK: s_waitcnt vmcnt(0)
; CHECK-NEXT: s_setpc_b64 s[30:31]
define i32 @caller(i32 %a, i32 %b) {
  %sum = call i32 @replaceable(i32 %a, i32 %b)
  %mixed = xor i32 %sum, %b
  ret i32 %mixed
}

; The linker may put other code in its place, which may use all that the convention allows.
define weak hidden i32 @replaceable(i32 %a, i32 %b) {
  ret i32 %a
}

; A callee that is certain leaves most registers alone, so its caller needs no frame.
; CHECK-LABEL: caller_of_leaf:
; CHECK-NOT: {{buffer_|s32|v_mov}}
; CHECK: s_swappc_b64
; CHECK-NEXT: v_xor_b32_e32 v0, v1, v0
; CHECK-NOT: buffer_
; CHECK: s_setpc_b64
define i32 @caller_of_leaf(i32 %a, i32 %b) {
  %sum = call i32 @leaf(i32 %a, i32 %b)
  %mixed = xor i32 %sum, %b
  ret i32 %mixed
}

; The stack pointer stays past the frame from one call to the next.
; CHECK-LABEL: twice:
; CHECK: s_add_u32 s32, s32
; CHECK-NOT: s32
; CHECK: s_swappc_b64
; CHECK-NOT: s32
; CHECK: s_swappc_b64
; CHECK-NEXT: s_sub_u32 s32
define void @twice() {
  %slot = alloca i32, addrspace(5)
  store volatile i32 1, ptr addrspace(5) %slot
  call void @array(i32 1)
  call void @array(i32 2)
  ret void
}

; A function that never returns has no results to give.
; CHECK-LABEL: endless:
define i32 @endless(ptr addrspace(1) %flag, i1 %leaves) {
entry:
  br i1 %leaves, label %exit, label %loop
loop:
  store volatile i32 1, ptr addrspace(1) %flag
  br label %loop
exit:
  ret i32 5
}

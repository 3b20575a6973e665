; Two wait states separate a callee's VALU write from its caller's DPP read. The emulator faults on fewer.
; RUN: gcnc %s -mcpu=gfx900 -o - | FileCheck %s
; RUN: gcnc run %s -mcpu=gfx803 --kernel shift_row --groups 1 --group-size 64 --arg out:4:%t.out
; RUN: gcnc run %s -mcpu=gfx942 --kernel shift_row --groups 1 --group-size 64 --arg out:4:%t.out
; CHECK-LABEL: shift_row:
; CHECK: s_swappc_b64
; CHECK-NEXT: s_nop 0
; CHECK-NEXT: v_mov_b32_dpp
; CHECK-LABEL: add_seven:
; CHECK: v_add_u32_e32 v0, 7, v0
; CHECK-NEXT: s_setpc_b64

; The callee also pads if its callers may be in other objects, or may continue with an MFMA.
; RUN: sed '/^define/s/internal//' %s | gcnc - -mcpu=gfx900 -o - | FileCheck %s --check-prefix=PADDED
; RUN: sed '$a @pointer = addrspace(1) constant ptr @add_seven' %s | gcnc - -mcpu=gfx900 -o - | FileCheck %s --check-prefix=PADDED
; RUN: gcnc %s -mcpu=gfx942 -o - | FileCheck %s --check-prefix=PADDED
; PADDED: v_add_u32_e32 v0, 7, v0
; PADDED-NEXT: s_nop 0
; PADDED-NEXT: s_setpc_b64

; Without the caller's s_nop the emulator reports the hazard.
; RUN: gcnc %s -mcpu=gfx900 -o - | sed '/s_nop/d' | llvm-mc -triple=amdgcn-amd-amdhsa -mcpu=gfx900 -filetype=obj -o %t.o
; RUN: not gcnc run %t.o --kernel shift_row --groups 1 --group-size 64 --arg out:4:%t.out 2>&1 | FileCheck %s --check-prefix=FAULT
; FAULT: 1 of 2 wait states {{.*}} DPP reads
target triple = "amdgcn-amd-amdhsa"
define internal i32 @add_seven(i32 %x) noinline {
  %sum = add i32 %x, 7
  ret i32 %sum
}
define amdgpu_kernel void @shift_row(ptr addrspace(1) %output) {
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %sum = call i32 @add_seven(i32 %lane)
  %moved = call i32 @llvm.amdgcn.update.dpp.i32(i32 poison, i32 %sum, i32 273, i32 15, i32 15, i1 true)
  store i32 %moved, ptr addrspace(1) %output
  ret void
}

; XNACK may replay a scalar load that crosses a page, so its result must not overlap its base unless it is naturally
; aligned.
; RUN: gcnc %s -mcpu=gfx942 -mattr=+xnack -o - | FileCheck %s --check-prefixes=CHECK,XNACK
; RUN: gcnc %s -mcpu=gfx942 -o - | FileCheck %s --check-prefixes=CHECK,XNACK
; RUN: gcnc %s -mcpu=gfx942 -mattr=-xnack -o - | FileCheck %s --check-prefixes=CHECK,NO-XNACK
; RUN: gcnc %s -mcpu=gfx942 -stop-after=finalize-isel -o %t.mir
; RUN: gcnc %t.mir -start-after=finalize-isel -o - | FileCheck %s --check-prefixes=CHECK,XNACK

; CHECK-LABEL: copy_row:
; XNACK: s_load_dwordx4 s[0:3], s[4:5]
; NO-XNACK: s_load_dwordx4 s[0:3], s[0:1]
; CHECK-LABEL: copy_aligned_row:
; CHECK: s_load_dwordx4 s[0:3], s[0:1]

target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @copy_row(ptr addrspace(4) %input) {
  %row = load <4 x i32>, ptr addrspace(4) %input, align 4
  store <4 x i32> %row, ptr addrspace(3) null, align 16
  ret void
}

define amdgpu_kernel void @copy_aligned_row(ptr addrspace(4) %input) {
  %row = load <4 x i32>, ptr addrspace(4) %input, align 16
  store <4 x i32> %row, ptr addrspace(3) null, align 16
  ret void
}

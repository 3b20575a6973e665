; An inreg argument takes the first SGPR that is neither the scratch descriptor nor an implicit input that the function
; may read, and a VGPR after s29 is assigned. llc's callees are the reference.
; RUN: llc -mcpu=gfx900 %s -o - | FileCheck %s --check-prefixes=CHECK,BUFFER
; RUN: gcnc -mcpu=gfx900 %s -o - | FileCheck %s --check-prefixes=CHECK,BUFFER
; RUN: llc -mcpu=gfx942 %s -o - | FileCheck %s --check-prefixes=CHECK,FLAT
; RUN: gcnc -mcpu=gfx942 %s -o - | FileCheck %s --check-prefixes=CHECK,FLAT
target triple = "amdgcn-amd-amdhsa"

; CHECK-LABEL: first:
; BUFFER: v_mov_b32_e32 v0, s16
; FLAT:   v_mov_b32_e32 v0, s0
define i32 @first(i32 inreg %x) {
  ret i32 %x
}

; CHECK-LABEL: freed:
; BUFFER: v_mov_b32_e32 v0, s18
; FLAT:   v_mov_b32_e32 v0, s6
define i32 @freed([4 x i32] inreg, i32 inreg %x) "amdgpu-no-queue-ptr" "amdgpu-no-workgroup-id-x" {
  ret i32 %x
}

; CHECK-LABEL: beyond:
; BUFFER: v_mov_b32_e32 v0, v6
; FLAT:   v_mov_b32_e32 v0, v2
define i32 @beyond([20 x i32] inreg, i32 inreg %x) {
  ret i32 %x
}

; A function runs in its kernel's float mode. The default division sequence has denormal intermediate values, even for a
; normal quotient, so a function that is reachable from a flushing kernel needs another sequence.

; RUN: gcnc %s -mcpu=gfx900 -o - | FileCheck %s --check-prefix=MIXED --implicit-check-not=v_div_fmas_f32
; MIXED: .amdhsa_float_denorm_mode_32 0
; RUN: gcnc run %s -mcpu=gfx900 --kernel k --groups 1 --group-size 1 --arg out:4:%t f32:1e-37 f32:3
; RUN: od -An -tx4 %t | FileCheck %s --check-prefix=QUOTIENT
; QUOTIENT: 01357be3
; RUN: sed 's/preserve-sign/ieee/' %s | gcnc - -mcpu=gfx900 | FileCheck %s --check-prefix=SAME
; SAME: v_div_fmas_f32

define internal float @divide(float %a, float %b) {
  %quotient = fdiv float %a, %b
  ret float %quotient
}

define amdgpu_kernel void @k(ptr addrspace(1) %out, float %a, float %b) "denormal-fp-math-f32"="preserve-sign" {
  %quotient = call float @divide(float %a, float %b)
  store float %quotient, ptr addrspace(1) %out
  ret void
}

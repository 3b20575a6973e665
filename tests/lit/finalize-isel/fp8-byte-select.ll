; The conversions take only unsigned BYTE selects, and their VOP1 encoding is unreliable.
; RUN: gcnc %s -mcpu=gfx942 -verify-machineinstrs -o - | FileCheck %s
; CHECK-LABEL: convert_byte_2:
; CHECK: v_cvt_f32_fp8_sdwa v0, v0 src0_sel:BYTE_2
; CHECK-LABEL: convert_top_byte:
; CHECK: v_cvt_f32_fp8_sdwa v0, v0 src0_sel:BYTE_3
; CHECK-LABEL: convert_byte_0:
; CHECK: v_cvt_f32_bf8_sdwa v0, v0 src0_sel:BYTE_0

target triple = "amdgcn-amd-amdhsa"
define float @convert_byte_2(i32 %packed) {
  %value = call float @llvm.amdgcn.cvt.f32.fp8(i32 %packed, i32 2)
  ret float %value
}

define float @convert_top_byte(i32 %packed) {
  %top = ashr i32 %packed, 24
  %value = call float @llvm.amdgcn.cvt.f32.fp8(i32 %top, i32 0)
  ret float %value
}

define float @convert_byte_0(i32 %packed) {
  %value = call float @llvm.amdgcn.cvt.f32.bf8(i32 %packed, i32 0)
  ret float %value
}

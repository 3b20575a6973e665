; Instructions whose hardware behaviour differs from a published pseudo-code, or that have a rarely used encoding.
; RUN: llc %s -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 -filetype=obj -o %t.llc.o
; RUN: gcnc %s -mcpu=gfx900 -filetype=obj -o %t.gcnc.o
; DEFINE: %{launch} = --groups 1 --group-size 1 --arg out:16:%t.out
; DEFINE: %{check} = od -An -v -tx4 %t.out | FileCheck %s --check-prefix

; v_div_fmas scales up only if the addend's exponent is above the bias.
; RUN: gcnc run %t.llc.o --kernel fmas %{launch} f32:1.5 f64:1.5 && %{check} FMAS-DOWN
; FMAS-DOWN: 20200000 00000000 00000000 38040000
; RUN: gcnc run %t.llc.o --kernel fmas %{launch} f32:2 f64:2 && %{check} FMAS-UP
; FMAS-UP: 60400000 00000000 00000000 48080000
define amdgpu_kernel void @fmas(ptr addrspace(1) %out, float %single, double %double) {
  %narrow = call float @llvm.amdgcn.div.fmas.f32(float 1.0, float 1.0, float %single, i1 true)
  %wide = call double @llvm.amdgcn.div.fmas.f64(double 1.0, double 1.0, double %double, i1 true)
  store float %narrow, ptr addrspace(1) %out
  %second = getelementptr double, ptr addrspace(1) %out, i32 1
  store double %wide, ptr addrspace(1) %second
  ret void
}

; v_div_scale scales the numerator from an exponent difference of -96, or -768 for a double.
; RUN: gcnc run %t.llc.o --kernel scale_single %{launch} f32:1 f32:8e28 && %{check} SINGLE-SCALED
; SINGLE-SCALED: 5f800000 00000001
; RUN: gcnc run %t.llc.o --kernel scale_single %{launch} f32:1 f32:7e28 && %{check} SINGLE-KEPT
; SINGLE-KEPT: 3f800000 00000000
define amdgpu_kernel void @scale_single(ptr addrspace(1) %out, float %numerator, float %denominator) {
  %pair = call {float, i1} @llvm.amdgcn.div.scale.f32(float %numerator, float %denominator, i1 true)
  store {float, i1} %pair, ptr addrspace(1) %out
  ret void
}

; RUN: gcnc run %t.llc.o --kernel scale_double %{launch} f64:1 f64:1.6e231 && %{check} DOUBLE-SCALED
; DOUBLE-SCALED: 00000000 47f00000 00000001
; RUN: gcnc run %t.llc.o --kernel scale_double %{launch} f64:1 f64:1.5e231 && %{check} DOUBLE-KEPT
; DOUBLE-KEPT: 00000000 3ff00000 00000000
define amdgpu_kernel void @scale_double(ptr addrspace(1) %out, double %numerator, double %denominator) {
  %pair = call {double, i1} @llvm.amdgcn.div.scale.f64(double %numerator, double %denominator, i1 true)
  store {double, i1} %pair, ptr addrspace(1) %out
  ret void
}

; On equal sources s_max sets SCC and s_min clears it.
; RUN: gcnc run %t.llc.o --kernel tie %{launch} i32:5 && %{check} TIE
; TIE: 00000001 00000001 00000000 00000000
define amdgpu_kernel void @tie(ptr addrspace(1) %out, i32 %value) {
  %signed = call i32 asm "s_max_i32 $0, $1, $1\0As_cselect_b32 $0, 1, 0", "=&s,s"(i32 %value)
  %unsigned = call i32 asm "s_max_u32 $0, $1, $1\0As_cselect_b32 $0, 1, 0", "=&s,s"(i32 %value)
  %minimum = call i32 asm "s_min_i32 $0, $1, $1\0As_cselect_b32 $0, 1, 0", "=&s,s"(i32 %value)
  %second = getelementptr i32, ptr addrspace(1) %out, i32 1
  %third = getelementptr i32, ptr addrspace(1) %out, i32 2
  store i32 %signed, ptr addrspace(1) %out
  store i32 %unsigned, ptr addrspace(1) %second
  store i32 %minimum, ptr addrspace(1) %third
  ret void
}

; RUN: gcnc run %t.llc.o --kernel saturate %{launch} f32:5 f32:-3 && %{check} CLAMP
; RUN: gcnc run %t.gcnc.o --kernel saturate %{launch} f32:5 f32:-3 && %{check} CLAMP
; CLAMP: 00003c00
define amdgpu_kernel void @saturate(ptr addrspace(1) %out, float %low, float %high) {
  %packed = call i32 asm "v_cvt_pkrtz_f16_f32 $0, $1, $2 clamp", "=v,v,v"(float %low, float %high)
  store i32 %packed, ptr addrspace(1) %out
  ret void
}

; RUN: gcnc run %t.llc.o --kernel no_operands --groups 1 --group-size 1
; RUN: gcnc run %t.gcnc.o --kernel no_operands --groups 1 --group-size 1
define amdgpu_kernel void @no_operands() {
  call void asm sideeffect "v_nop\0Av_nop_e64\0Av_clrexcp\0Av_clrexcp_e64", ""()
  ret void
}

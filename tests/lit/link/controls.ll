; AMD's math library links without the oclc_* control libraries.
; DEFINE: %{run} = gcnc run %s --opt --link %{device-libs}/ocml.bc --kernel controls --groups 1 --group-size 1
; RUN: %{run} -mcpu=gfx803 --arg out:20:%t.1 f32:3
; RUN: %{run} -mcpu=gfx90a --amdhsa-code-object-version=5 --arg out:20:%t.2 f32:4
; RUN: %{run} -mcpu=gfx900 --link %{device-libs}/oclc_finite_only_on.bc --link %{device-libs}/oclc_isa_version_900.bc \
; RUN:   --arg out:20:%t.3 f32:5
; RUN: od -An -td4 -w20 %t.1 %t.2 %t.3 | FileCheck %s
; CHECK: 20086 8003 600 1 0
; CHECK-NEXT: 54598 9010 500 1 0
; CHECK-NEXT: 148413 9000 600 1 1

; RUN: not gcnc %s -mcpu=gfx942 --link %{device-libs}/oclc_isa_version_900.bc -o - 2>&1 | FileCheck %s --check-prefix=ISA
; ISA: error: __oclc_ISA_version is 9000, but gfx942 with code object version 6 needs 9402
; RUN: not gcnc %s -mcpu=gfx900 --link %{device-libs}/oclc_wavefrontsize64_off.bc -o - 2>&1 | FileCheck %s --check-prefix=WAVE
; WAVE: error: __oclc_wavefrontsize64 is 0, but

@__oclc_ISA_version = external addrspace(4) constant i32
@__oclc_ABI_version = external addrspace(4) constant i32
@__oclc_wavefrontsize64 = external addrspace(4) constant i8
@__oclc_finite_only_opt = external addrspace(4) constant i8

declare float @__ocml_exp_f32(float)

define amdgpu_kernel void @controls(ptr addrspace(1) %out, float %x) {
  %power = call float @__ocml_exp_f32(float %x)
  %scaled = fmul float %power, 1000.0
  %rounded = call i32 @llvm.lround.i32.f32(float %scaled)
  %isa = load i32, ptr addrspace(4) @__oclc_ISA_version
  %abi = load i32, ptr addrspace(4) @__oclc_ABI_version
  %wave.byte = load i8, ptr addrspace(4) @__oclc_wavefrontsize64
  %wave = zext i8 %wave.byte to i32
  %finite.byte = load i8, ptr addrspace(4) @__oclc_finite_only_opt
  %finite = zext i8 %finite.byte to i32
  %1 = insertvalue [5 x i32] poison, i32 %rounded, 0
  %2 = insertvalue [5 x i32] %1, i32 %isa, 1
  %3 = insertvalue [5 x i32] %2, i32 %abi, 2
  %4 = insertvalue [5 x i32] %3, i32 %wave, 3
  %5 = insertvalue [5 x i32] %4, i32 %finite, 4
  store [5 x i32] %5, ptr addrspace(1) %out
  ret void
}

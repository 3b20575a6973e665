; (1 + 2^-12)^2 - (1 + 2^-11) is 2^-24 if the operation is fused, and 0 if the product is rounded first.
; DEFINE: %{run} = --kernel k --groups 1 --group-size 1 --arg out:12:- f32:1.000244140625 f32:-1.00048828125 | od -An -tx4
; RUN: gcnc run %s -mcpu=gfx90a %{run} | grep '33800000 33800000 33800000'
; RUN: gcnc run %s -mcpu=gfx90a -fp-contract=off %{run} | grep '00000000 00000000 00000000'
; RUN: llc %s -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a -fp-contract=off -filetype=obj -o %t.o
; RUN: gcnc run %t.o %{run} | grep '00000000 00000000 00000000'

define amdgpu_kernel void @k(ptr addrspace(1) %output, float %factor, float %addend) {
  %first_factor = insertelement <2 x float> poison, float %factor, i32 0
  %factors = insertelement <2 x float> %first_factor, float %factor, i32 1
  %first_addend = insertelement <2 x float> poison, float %addend, i32 0
  %addends = insertelement <2 x float> %first_addend, float %addend, i32 1
  %vector = call <2 x float> @llvm.fmuladd.v2f32(<2 x float> %factors, <2 x float> %factors, <2 x float> %addends)
  store <2 x float> %vector, ptr addrspace(1) %output
  %scalar = call float @llvm.fmuladd.f32(float %factor, float %factor, float %addend)
  %scalar_address = getelementptr float, ptr addrspace(1) %output, i32 2
  store float %scalar, ptr addrspace(1) %scalar_address
  ret void
}

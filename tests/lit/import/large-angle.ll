; Without `afn`, the argument of sin and cos is reduced fully. sin(1e15f) is 0.9944 and cos(1e15f) is 0.1054.
; RUN: gcnc run %s -mcpu=gfx900 --kernel scale_sin_cos --groups 1 --group-size 1 --arg out:8:%t.bin --arg f32:1e15
; RUN: od -An -td4 %t.bin | FileCheck %s
; CHECK: 994 105

define amdgpu_kernel void @scale_sin_cos(ptr addrspace(1) %output, float %angle) {
  %sine = call float @llvm.sin.f32(float %angle)
  %cosine = call float @llvm.cos.f32(float %angle)
  %first = insertelement <2 x float> poison, float %sine, i32 0
  %both = insertelement <2 x float> %first, float %cosine, i32 1
  %scaled = fmul <2 x float> %both, splat (float 1000.0)
  %result = fptosi <2 x float> %scaled to <2 x i32>
  store <2 x i32> %result, ptr addrspace(1) %output
  ret void
}

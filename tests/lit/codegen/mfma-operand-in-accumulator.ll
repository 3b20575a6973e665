; A factor that is part of the accumulator is copied out of it, since the result overwrites the accumulator.
; RUN: gcnc %s -mcpu=gfx942 -o - | FileCheck %s
; CHECK: v_mov_b32{{.*}} [[FACTOR:v[0-9]+]], v{{[0-9]+$}}
; CHECK: v_mfma_f32_32x32x2_f32 [[ACCUMULATOR:v\[[0-9:]+\]]], [[FACTOR]], v{{[0-9]+}}, [[ACCUMULATOR]]

define amdgpu_kernel void @feedback(ptr addrspace(1) %tiles, float %scale) "amdgpu-flat-work-group-size"="64,64" {
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %address = getelementptr <16 x float>, ptr addrspace(1) %tiles, i32 %lane
  %accumulator = load <16 x float>, ptr addrspace(1) %address
  %factor = extractelement <16 x float> %accumulator, i32 3
  %sum = call <16 x float> @llvm.amdgcn.mfma.f32.32x32x2f32(float %factor, float %scale, <16 x float> %accumulator, i32 0, i32 0, i32 0)
  store <16 x float> %sum, ptr addrspace(1) %address
  ret void
}

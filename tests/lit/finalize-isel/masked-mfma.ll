; An MFMA writes every lane, but those that skip its branch must keep their own value.
; RUN: gcnc %s -mcpu=gfx908 -verify-machineinstrs -filetype=null
; RUN: gcnc run %s -mcpu=gfx908 --kernel k --groups 1 --group-size 8 --arg out:32:%t
; RUN: od -An -tf4 -v -w32 %t | FileCheck %s
; RUN: gcnc run %s -mcpu=gfx942 --kernel k --groups 1 --group-size 8 --arg out:32:%t
; RUN: od -An -tf4 -v -w32 %t | FileCheck %s
; CHECK: 12 12 12 12 7 7 7 7

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %in_first_block = icmp ult i32 %item, 4
  br i1 %in_first_block, label %multiply, label %join
multiply:
  %once = call <4 x float> @llvm.amdgcn.mfma.f32.4x4x1f32(float 2.0, float 3.0, <4 x float> zeroinitializer, i32 0, i32 0, i32 0)
  %twice = call <4 x float> @llvm.amdgcn.mfma.f32.4x4x1f32(float 2.0, float 3.0, <4 x float> %once, i32 0, i32 0, i32 0)
  %product = extractelement <4 x float> %twice, i32 0
  br label %join
join:
  %result = phi float [ %product, %multiply ], [ 7.0, %entry ]
  %mine = getelementptr float, ptr addrspace(1) %out, i32 %item
  store float %result, ptr addrspace(1) %mine
  ret void
}

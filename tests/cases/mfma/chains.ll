; MFMAs of 2, 8 and 16 passes whose results feed MFMAs, the VALU, DPP, memory and calls, for `cargo xtask oracle`.
target triple = "amdgcn-amd-amdhsa"

define <4 x float> @multiply(float %a, float %b, <4 x float> %c) noinline {
  %product = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x4f32(float %a, float %b, <4 x float> %c, i32 0, i32 0, i32 0)
  ret <4 x float> %product
}

define amdgpu_kernel void @chain(ptr addrspace(1) %output, ptr addrspace(1) %input, ptr addrspace(3) %shared, i32 %count) {
entry:
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  br label %loop
loop:
  %index = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi <16 x float> [ zeroinitializer, %entry ], [ %wide, %loop ]
  %offset = add i32 %index, %lane
  %address = getelementptr <4 x half>, ptr addrspace(1) %input, i32 %offset
  %halves = load <4 x half>, ptr addrspace(1) %address
  %narrow = call <4 x float> @llvm.amdgcn.mfma.f32.4x4x4f16(<4 x half> %halves, <4 x half> %halves, <4 x float> splat (float 1.0), i32 0, i32 0, i32 0)
  %factor = extractelement <4 x float> %narrow, i32 1
  %medium = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x4f32(float %factor, float %factor, <4 x float> %narrow, i32 0, i32 0, i32 0)
  store <4 x float> %medium, ptr addrspace(3) %shared
  %element = extractelement <4 x float> %medium, i32 3
  %moved = call float @llvm.amdgcn.update.dpp.f32(float poison, float %element, i32 273, i32 15, i32 15, i1 true)
  %root = call float @llvm.amdgcn.sqrt.f32(float %moved)
  %wide = call <16 x float> @llvm.amdgcn.mfma.f32.32x32x2f32(float %root, float %factor, <16 x float> %sum, i32 0, i32 0, i32 0)
  %next = add i32 %index, 1
  %is_done = icmp eq i32 %next, %count
  br i1 %is_done, label %exit, label %loop
exit:
  %part = shufflevector <16 x float> %wide, <16 x float> poison, <4 x i32> <i32 0, i32 5, i32 10, i32 15>
  %result = call <4 x float> @multiply(float %root, float %factor, <4 x float> %part)
  store <4 x float> %result, ptr addrspace(1) %output
  ret void
}

; Where only inputs or only outputs are flushed, the other direction keeps its denormals.
; DEFINE: %{run} = gcnc run - -mcpu=gfx900 --kernel k --groups 1 --group-size 1 --arg out:16:%t bytes:00004000 bytes:00008000 f32:4 f32:0.25 f32:0
; RUN: sed s/MODE/preserve-sign,ieee/ %s | %{run} && od -An -tx4 %t | FileCheck %s --check-prefix=INPUTS
; RUN: sed s/MODE/ieee,preserve-sign/ %s | %{run} && od -An -tx4 %t | FileCheck %s --check-prefix=OUTPUTS
; INPUTS:  01000000 01000000 00000000
; OUTPUTS: 00000000 00000000 00200000

define amdgpu_kernel void @k(ptr addrspace(1) %out, float %denormal, float %least, float %four, float %quarter, float %zero) "denormal-fp-math-f32"="MODE" {
  %product = fmul float %denormal, %four
  %sum = fadd float %product, %zero
  %from.denormal = fdiv float %denormal, %quarter
  %to.denormal = fdiv float %least, %four
  %one = insertelement <3 x float> poison, float %sum, i32 0
  %two = insertelement <3 x float> %one, float %from.denormal, i32 1
  %all = insertelement <3 x float> %two, float %to.denormal, i32 2
  store <3 x float> %all, ptr addrspace(1) %out
  ret void
}

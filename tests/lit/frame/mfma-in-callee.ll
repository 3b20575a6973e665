; An MFMA in a function writes every lane, but the lanes that did not call must find their registers unchanged.
; RUN: gcnc %s -mcpu=gfx908 -verify-machineinstrs -filetype=asm -o - | FileCheck %s --check-prefix=SAVES
; RUN: gcnc run %s -mcpu=gfx908 --kernel k --groups 1 --group-size 8 --arg out:32:%t
; RUN: od -An -tf4 -v -w32 %t | FileCheck %s
; RUN: gcnc run %s -mcpu=gfx942 --kernel k --groups 1 --group-size 8 --arg out:32:%t
; RUN: od -An -tf4 -v -w32 %t | FileCheck %s
; CHECK: 6 6 6 6 4 5 6 7
; SAVES-LABEL: multiply:
; SAVES: s_xor_saveexec_b64 vcc, -1
; SAVES: v_accvgpr_read_b32 v0, a0
; SAVES: v_mfma
; SAVES: s_xor_saveexec_b64 vcc, -1
; SAVES: v_accvgpr_write_b32 a0, v0

define internal float @multiply() {
  %all = call <4 x float> @llvm.amdgcn.mfma.f32.4x4x1f32(float 2.0, float 3.0, <4 x float> zeroinitializer, i32 0, i32 0, i32 0)
  %first = extractelement <4 x float> %all, i32 0
  ret float %first
}

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %own = uitofp i32 %item to float
  %in_first_block = fcmp olt float %own, 4.0
  br i1 %in_first_block, label %call, label %join
call:
  %product = call float @multiply()
  br label %join
join:
  %result = phi float [ %product, %call ], [ %own, %entry ]
  %mine = getelementptr float, ptr addrspace(1) %out, i32 %item
  store float %result, ptr addrspace(1) %mine
  ret void
}

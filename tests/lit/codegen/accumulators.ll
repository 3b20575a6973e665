; Accumulators that go round a loop stay where they are: the loop holds its MFMAs and no copy.
; RUN: gcnc %s -mcpu=gfx908 -verify-machineinstrs -o - | FileCheck %s -DBANK=a
; RUN: gcnc %s -mcpu=gfx90a -verify-machineinstrs -o - | FileCheck %s -DBANK=v
; RUN: gcnc %s -mcpu=gfx942 -verify-machineinstrs -o - | FileCheck %s -DBANK=v

; CHECK: [[LOOP:.LBB0_[0-9]+]]:
; CHECK-NOT: {{v_mov|v_accvgpr|v_swap}}
; CHECK: v_mfma_f32_32x32x2{{_?}}f32 [[BANK]][[[FIRST:[0-9:]+]]], v{{[0-9]+}}, v{{[0-9]+}}, [[BANK]][[[FIRST]]]
; CHECK-NOT: {{v_mov|v_accvgpr|v_swap}}
; CHECK: v_mfma_f32_32x32x2{{_?}}f32 [[BANK]][[[SECOND:[0-9:]+]]], v{{[0-9]+}}, v{{[0-9]+}}, [[BANK]][[[SECOND]]]
; CHECK-NOT: {{v_mov|v_accvgpr|v_swap}}
; CHECK: s_cbranch_scc{{[01]}} [[LOOP]]

define amdgpu_kernel void @two_tiles(ptr addrspace(1) %data, i32 %trips) {
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr <32 x float>, ptr addrspace(1) %data, i32 %item
  br label %loop
loop:
  %trip = phi i32 [ 0, %entry ], [ %next, %loop ]
  %left = phi <16 x float> [ zeroinitializer, %entry ], [ %left.next, %loop ]
  %right = phi <16 x float> [ zeroinitializer, %entry ], [ %right.next, %loop ]
  %a = load volatile float, ptr addrspace(1) %mine
  %b = load volatile float, ptr addrspace(1) %mine
  %left.next = call <16 x float> @llvm.amdgcn.mfma.f32.32x32x2f32(float %a, float %b, <16 x float> %left, i32 0, i32 0, i32 0)
  %right.next = call <16 x float> @llvm.amdgcn.mfma.f32.32x32x2f32(float %b, float %a, <16 x float> %right, i32 0, i32 0, i32 0)
  %next = add i32 %trip, 1
  %again = icmp ult i32 %next, %trips
  br i1 %again, label %loop, label %exit
exit:
  store <16 x float> %left.next, ptr addrspace(1) %mine
  %other = getelementptr <16 x float>, ptr addrspace(1) %mine, i32 1
  store <16 x float> %right.next, ptr addrspace(1) %other
  ret void
}

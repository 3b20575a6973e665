; The machineFunctionInfo that instruction selection produces.
; RUN: gcnc %s -mcpu=gfx700 -stop-after=finalize-isel -o - | FileCheck %s
; RUN: gcnc %s -mcpu=gfx803 -stop-after=finalize-isel -o - | FileCheck %s
; RUN: gcnc %s -mcpu=gfx900 -stop-after=finalize-isel -o - | FileCheck %s

@tile = internal addrspace(3) global [4096 x i32] poison

; CHECK-LABEL: {{^}}name: with_lds
; CHECK-NEXT: isSSA: true
; CHECK:      explicitKernArgSize: 64
; CHECK-NEXT: maxKernArgAlign: 32
; CHECK-NEXT: ldsSize: 16384
; CHECK-NEXT: isEntryFunction: true
; CHECK-NEXT: hasSpilledSGPRs: false
; CHECK-NEXT: hasSpilledVGPRs: false
; CHECK:      maxNumSGPRs: 40
; CHECK-NEXT: maxNumVGPRs: 20
; CHECK:      argumentInfo:
; CHECK-NEXT:   kernargSegmentPtr: { reg: '$sgpr0_sgpr1' }
; CHECK-NEXT:   workItemIDX: { reg: '$vgpr0' }
; CHECK-NEXT: mode:
; CHECK-NEXT:   ieee: true
; CHECK-NEXT:   dx10-clamp: true
; CHECK-NEXT:   fp32-input-denormals: false
; CHECK-NEXT:   fp32-output-denormals: false
; CHECK-NEXT:   fp64-fp16-input-denormals: true
; CHECK-NEXT:   fp64-fp16-output-denormals: true
; Four groups of four waves fit in LDS.
; CHECK-NEXT: occupancy: 4
; CHECK-NEXT: body:
define amdgpu_kernel void @with_lds(i32 %value, <8 x i32> %unused) #0 {
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %slot = getelementptr i32, ptr addrspace(3) @tile, i32 %lane
  store volatile i32 %value, ptr addrspace(3) %slot
  ret void
}

attributes #0 = {
  "amdgpu-flat-work-group-size"="256,256" "amdgpu-num-sgpr"="40" "amdgpu-num-vgpr"="20"
  "denormal-fp-math-f32"="preserve-sign,preserve-sign"
}

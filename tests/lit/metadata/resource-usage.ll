; The remarks, the assembly comments and the report show the same resource usage.
; RUN: gcnc %s -mcpu=gfx700 -pass-remarks-analysis=kernel-resource-usage -o %t.s 2> %t && cat %t.s >> %t && gcnc %s -mcpu=gfx700 -filetype=obj -o - | gcnc report - >> %t && FileCheck %s < %t
; RUN: gcnc %s -mcpu=gfx803 -pass-remarks-analysis=kernel-resource-usage -o %t.s 2> %t && cat %t.s >> %t && gcnc %s -mcpu=gfx803 -filetype=obj -o - | gcnc report - >> %t && FileCheck %s < %t
; RUN: gcnc %s -mcpu=gfx900 -pass-remarks-analysis=kernel-resource-usage -o %t.s 2> %t && cat %t.s >> %t && gcnc %s -mcpu=gfx900 -filetype=obj -o - | gcnc report - >> %t && FileCheck %s < %t

; CHECK:      remark: <unknown>:0:0: Function Name: tile
; CHECK-NEXT: remark: <unknown>:0:0:     TotalSGPRs: [[#S:]]
; CHECK-NEXT: remark: <unknown>:0:0:     VGPRs: [[#V:]]
; CHECK-NEXT: remark: <unknown>:0:0:     ScratchSize [bytes/lane]: 0
; CHECK-NEXT: remark: <unknown>:0:0:     Dynamic Stack: False
; CHECK-NEXT: remark: <unknown>:0:0:     Occupancy [waves/SIMD]: 3
; CHECK-NEXT: remark: <unknown>:0:0:     SGPRs Spill: 0
; CHECK-NEXT: remark: <unknown>:0:0:     VGPRs Spill: 0
; CHECK-NEXT: remark: <unknown>:0:0:     LDS Size [bytes/block]: 20000

; CHECK:      ; TotalNumSgprs: [[#S]]
; CHECK-NEXT: ; NumVgprs: [[#V]]
; CHECK-NEXT: ; ScratchSize: 0
; CHECK:      ; LDSByteSize: 20000 bytes/workgroup
; CHECK-NEXT: ; Occupancy: 3

; CHECK:      Next wave
; CHECK-NEXT: [[#S]] [[#V]] - 0 0 0 20000 3 lds LDS <= 16384 tile
@shared = internal addrspace(3) global [5000 x i32] poison

define amdgpu_kernel void @tile(i32 %i) "amdgpu-flat-work-group-size"="1,256" {
  %cell = getelementptr i32, ptr addrspace(3) @shared, i32 %i
  store volatile i32 %i, ptr addrspace(3) %cell
  ret void
}

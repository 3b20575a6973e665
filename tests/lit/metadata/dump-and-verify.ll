; The note round-trips through YAML, including strings that need quoting.
; RUN: gcnc %s -mcpu=gfx700 -filetype=null -amdgpu-dump-hsa-metadata -amdgpu-verify-hsa-metadata 2>&1 | FileCheck %s -DGPU=gfx700
; RUN: gcnc %s -mcpu=gfx803 -filetype=null -amdgpu-dump-hsa-metadata -amdgpu-verify-hsa-metadata 2>&1 | FileCheck %s -DGPU=gfx803
; RUN: gcnc %s -mcpu=gfx900 -filetype=null -amdgpu-dump-hsa-metadata -amdgpu-verify-hsa-metadata 2>&1 | FileCheck %s -DGPU=gfx900

; CHECK:      AMDGPU HSA Metadata:
; CHECK-NEXT: ---
; CHECK-NEXT: amdhsa.kernels:
; CHECK-NEXT:   - .args:
; CHECK-NEXT:       - .name:           !str 'true'
; CHECK:            - .name:           !str '12'
; CHECK:            - .name:           'a: b'
; CHECK:          .name:           k
; CHECK:      amdhsa.printf:
; CHECK-NEXT:   - '1:1:4:%d\n'
; CHECK-NEXT: amdhsa.target:   amdgcn-amd-amdhsa--[[GPU]]
; CHECK:      AMDGPU HSA Metadata Parser Test: PASS
define amdgpu_kernel void @k(i32 %true, i32 %"12", i32 %"a: b") {
  ret void
}

!llvm.printf.fmts = !{!0}
!0 = !{!"1:1:4:%d\5Cn"}

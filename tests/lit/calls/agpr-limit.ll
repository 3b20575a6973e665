; A kernel reserves for an external callee the registers that llc would allocate to that callee.
; RUN: gcnc %s -mcpu=gfx942 -filetype=asm -o - | FileCheck %s

declare void @elsewhere()

; CHECK-LABEL: .amdhsa_kernel halves
; CHECK: .amdhsa_next_free_vgpr 256
; CHECK: .amdhsa_accum_offset 128
define amdgpu_kernel void @halves() {
  call void @elsewhere()
  ret void
}

; CHECK-LABEL: .amdhsa_kernel only_vgprs
; CHECK: .amdhsa_next_free_vgpr 128
; CHECK: .amdhsa_accum_offset 128
define amdgpu_kernel void @only_vgprs() "amdgpu-agpr-alloc"="0" {
  call void @elsewhere()
  ret void
}

; CHECK: .max_flat_workgroup_size: 512
; CHECK: .max_flat_workgroup_size: 1024

; Loaders such as tinygrad's read the descriptor from the start of .rodata, and support only R_AMDGPU_REL64.
; RUN: gcnc %s -mcpu=gfx942 -filetype=obj -o - | llvm-readelf -r -s - | FileCheck %s --implicit-check-not=R_AMDGPU

; CHECK:     Relocation section '.rela.rodata'
; CHECK:     0000000000000010 {{.*}} R_AMDGPU_REL64 {{0+}} k + 10
; CHECK-DAG: 0000000000000040 4 OBJECT GLOBAL DEFAULT [[#RODATA:]] constant
; CHECK-DAG: 0000000000000000 64 OBJECT GLOBAL DEFAULT [[#RODATA]] k.kd
@constant = addrspace(4) constant i32 7

define amdgpu_kernel void @k() {
  ret void
}

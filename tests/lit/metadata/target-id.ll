; Command-line flags override the kernel's target attributes, but the module flag determines the code object version.
; RUN: gcnc %s -filetype=obj -o - | llvm-readelf -h --notes - | FileCheck %s -DFLAGS=0xe2f -DID=gfx906:sramecc+:xnack-
; RUN: gcnc %s -mattr=+xnack --amdhsa-code-object-version=4 -filetype=obj -o - | llvm-readelf -h --notes - \
; RUN:   | FileCheck %s -DFLAGS=0xf2f -DID=gfx906:sramecc+:xnack+
; RUN: gcnc %s -mcpu=gfx900:xnack+ -filetype=obj -o - | llvm-readelf -h --notes - | FileCheck %s -DFLAGS=0x32c -DID=gfx900:xnack+
; RUN: gcnc %s -mcpu=gfx803 -filetype=obj -o - | llvm-readelf -h --notes - | FileCheck %s -DFLAGS=0x2a -DID=gfx803

; CHECK:      ABI Version: 2
; CHECK:      Flags: [[FLAGS]],
; CHECK:      amdhsa.target: {{'?}}amdgcn-amd-amdhsa--[[ID]]{{'?$}}
; CHECK-NEXT: amdhsa.version:
; CHECK-NEXT:   - 1
; CHECK-NEXT:   - 1
define amdgpu_kernel void @k() "target-cpu"="gfx906" "target-features"="+dpp,+sramecc,-xnack" {
  ret void
}

!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdhsa_code_object_version", i32 400}

; 78 SGPRs are spilled, and the VGPR limit leaves one lane VGPR. Its two pages are in scratch, and each access to a page
; is repeated under the inverted EXEC to include the inactive lanes. The full listing is too long for generated checks.
; RUN: gcnc %s -mcpu=gfx942 --max-sgpr 22 --max-vgpr 4 -verify-machineinstrs -o - | FileCheck %s

; CHECK-LABEL: paging:
; CHECK:       v_writelane_b32 v0, {{.*}}, 63 ; 4-byte Spill
; CHECK-NEXT:  scratch_store_dword off, v0, off ; 4-byte Folded Spill
; CHECK-NEXT:  s_not_b64 exec, exec
; CHECK-NEXT:  scratch_store_dword off, v0, off ; 4-byte Folded Spill
; CHECK-NEXT:  s_not_b64 exec, exec
; CHECK:       scratch_load_dword v0, off, off offset:4 ; 4-byte Folded Reload
; CHECK-NEXT:  s_not_b64 exec, exec
; CHECK:       scratch_load_dword v0, off, off offset:4 ; 4-byte Folded Reload
; CHECK-NEXT:  s_not_b64 exec, exec
; CHECK:       v_writelane_b32 v0, s0, 0 ; 4-byte Spill
; CHECK:       .private_segment_fixed_size: 8
; CHECK:       .sgpr_spill_count: 78
; CHECK:       .vgpr_count: 1

target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @paging() {
  %v0 = call <16 x i32> asm sideeffect "; def $0", "=s"()
  %v1 = call <16 x i32> asm sideeffect "; def $0", "=s"()
  %v2 = call <16 x i32> asm sideeffect "; def $0", "=s"()
  %v3 = call <16 x i32> asm sideeffect "; def $0", "=s"()
  %v4 = call <16 x i32> asm sideeffect "; def $0", "=s"()
  %v5 = call <16 x i32> asm sideeffect "; def $0", "=s"()
  call void asm sideeffect "; use $0", "s"(<16 x i32> %v5)
  call void asm sideeffect "; use $0", "s"(<16 x i32> %v4)
  call void asm sideeffect "; use $0", "s"(<16 x i32> %v3)
  call void asm sideeffect "; use $0", "s"(<16 x i32> %v2)
  call void asm sideeffect "; use $0", "s"(<16 x i32> %v1)
  call void asm sideeffect "; use $0", "s"(<16 x i32> %v0)
  ret void
}

; On gfx90a the amount of a 64-bit shift is swapped out of the last VGPR inside `regalloc`, so the checker proves it.
; RUN: gcnc %s -mcpu=gfx90a -stop-after=regalloc -o - | FileCheck %s
; RUN: gcnc run %s -mcpu=gfx90a --kernel k --groups 1 --group-size 1 --arg out:8:%t.out
; RUN: od -An -tx8 %t.out | FileCheck %s --check-prefix=RESULT
; CHECK: $vgpr7, {{.*}} = V_SWAP_B32
; CHECK-NEXT: V_LSHLREV_B64
; CHECK-NEXT: $vgpr7, {{.*}} = V_SWAP_B32
; RESULT: 0000003000000000
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %amount = call i32 asm "v_mov_b32 $0, 36", "={v7}"()
  %wide = zext i32 %amount to i64
  %shifted = shl i64 3, %wide
  store i64 %shifted, ptr addrspace(1) %out
  ret void
}

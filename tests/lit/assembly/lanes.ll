; The effects of inline assembly on EXEC and on inactive lanes.
; RUN: split-file %s %t
; RUN: gcnc %t/narrow.ll -mcpu=gfx900 -o - | FileCheck %s --check-prefix=NARROW
; RUN: gcnc run %t/narrow.ll --mcpu gfx900 --kernel k --groups 1 --group-size 4 --arg out:16:%t/out
; RUN: od -An -tu4 %t/out | FileCheck %s --check-prefix=RESULT
; RUN: not gcnc %t/waiting.ll -mcpu=gfx900 -o - 2>&1 | FileCheck %s --check-prefix=INACTIVE

; NARROW:      v_cmpx_gt_u32_e32 vcc, 2,
; NARROW-NEXT: s_nop 4
; NARROW-NEXT: v_mov_b32_dpp
; RESULT: 1 0 9 9
; INACTIVE: in function 'k': unsupported: inline assembly: it writes inactive lanes

;--- narrow.ll
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %both = call { i32, i64 } asm "s_mov_b64 $1, exec\0Av_cmpx_gt_u32 vcc, 2, $3\0Av_mov_b32 $0, $3 quad_perm:[1,0,3,2]\0As_mov_b64 exec, $1", "=v,=s,0,v"(i32 9, i32 %item)
  %value = extractvalue { i32, i64 } %both, 0
  %item_pointer = getelementptr i32, ptr addrspace(1) %out, i32 %item
  store i32 %value, ptr addrspace(1) %item_pointer
  ret void
}

;--- waiting.ll
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %few = icmp ult i32 %item, 3
  br i1 %few, label %some, label %all
some:
  %written = call i32 asm "v_writelane_b32 $0, 1, 9", "=v,0"(i32 0)
  br label %all
all:
  %value = phi i32 [ %item, %entry ], [ %written, %some ]
  store i32 %value, ptr addrspace(1) %out
  ret void
}

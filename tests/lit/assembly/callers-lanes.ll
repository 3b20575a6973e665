; Inline assembly in a device function may write inactive lanes. The caller's values in those lanes are preserved.
; DEFINE: %{run} = %s --kernel k --groups 1 --group-size 4 --arg out:16:%t.out && od -An -tu4 %t.out | FileCheck %s
; RUN: gcnc run -mcpu=gfx908 %{run}
; RUN: gcnc run -mcpu=gfx942 %{run}
target triple = "amdgcn-amd-amdhsa"

define internal i32 @spray(i32 %x) noinline {
  %one = call i32 asm "v_writelane_b32 $0, 7, 0\0Av_writelane_b32 $0, 9, 1", "={v8},0"(i32 %x)
  call void asm sideeffect "s_or_saveexec_b64 vcc, -1\0Av_mov_b32 v9, 0\0Av_mov_b32 v40, 0\0As_mov_b64 exec, vcc", ""()
  call <4 x float> asm sideeffect "v_mfma_f32_16x16x4f32 $0, $1, $1, $0", "={a[0:3]},v,0"(float 1.0, <4 x float> zeroinitializer)
  ret i32 %one
}

; Lanes 1 to 3 are inactive, and have a live value in each register that the function writes.
; CHECK: 7 1111 2222 3333
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %held = call { i32, i32, i32, i32 } asm sideeffect "v_mov_b32 $0, $4\0Av_mul_u32_u24 $1, 10, $4\0Av_mul_u32_u24 $2, 100, $4\0Av_mul_u32_u24 v10, 1000, $4\0Av_accvgpr_write_b32 $3, v10", "={v8},={v9},={v40},={a0},{v1}"(i32 %id)
  %a = extractvalue { i32, i32, i32, i32 } %held, 0
  %b = extractvalue { i32, i32, i32, i32 } %held, 1
  %c = extractvalue { i32, i32, i32, i32 } %held, 2
  %d = extractvalue { i32, i32, i32, i32 } %held, 3
  %is_first = icmp eq i32 %id, 0
  br i1 %is_first, label %call, label %sum
call:
  %sprayed = call i32 @spray(i32 %id)
  br label %done
sum:
  %total = call i32 asm sideeffect "v_accvgpr_read_b32 $0, $4\0Av_add3_u32 $0, $0, $1, $2\0Av_add_u32 $0, $0, $3", "=&v,{v8},{v9},{v40},{a0}"(i32 %a, i32 %b, i32 %c, i32 %d)
  br label %done
done:
  %result = phi i32 [ %sprayed, %call ], [ %total, %sum ]
  %own = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %result, ptr addrspace(1) %own
  ret void
}

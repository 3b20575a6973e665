; Inline assembly in the style of hashcat, Triton and HIP libraries produces the same memory contents as llc's code,
; with and without low register limits. The emulator also checks the adjacent waits and hazards, which llc does not
; handle.

; DEFINE: %{gpu} =
; DEFINE: %{launch} = --kernel k --groups 1 --group-size 128 --arg i32:37
; DEFINE: %{compare} = llc -mtriple=amdgcn-amd-amdhsa -mcpu=%{gpu} -filetype=obj %s -o %t.o \
; DEFINE:   && gcnc run %t.o %{launch} --arg out:8192:%t.llc \
; DEFINE:   && gcnc run %s --mcpu %{gpu} %{launch} --arg out:8192:%t.free && cmp %t.llc %t.free \
; DEFINE:   && gcnc run %s --mcpu %{gpu} --max-sgpr 22 --max-vgpr 12 %{launch} --arg out:8192:%t.tight && cmp %t.llc %t.tight
; REDEFINE: %{gpu} = gfx803
; RUN: %{compare}
; REDEFINE: %{gpu} = gfx900
; RUN: %{compare}
; REDEFINE: %{gpu} = gfx942
; RUN: %{compare}

@shared = internal addrspace(3) global [128 x i32] undef

define amdgpu_kernel void @k(i32 %n, ptr addrspace(1) %out) {
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %x = mul i32 %item, 2654435761
  %row = getelementptr [16 x i32], ptr addrspace(1) %out, i32 %item

  %swapped = call i32 asm sideeffect "V_PERM_B32 $0, 0, $1, $2;", "=v,v,v"(i32 %x, i32 66051)
  %shifted = call i32 asm "s_nop 1\0Av_mov_b32 $0, $1 row_shr:$2 bank_mask:0xe", "=v,v,n,0"(i32 %x, i32 3, i32 %n)
  %float = uitofp i32 %item to float
  %halves = call <2 x half> asm "v_cvt_pkrtz_f16_f32 $0, -$1, 0.5", "=v,v"(float %float)
  %packed = bitcast <2 x half> %halves to i32
  %byte = call i32 asm "v_or_b32_sdwa $0, $1, $2 dst_unused:UNUSED_PAD src1_sel:BYTE_2\0As_nop 0", "=v,v,v"(i32 %item, i32 %x)
  ; llc keeps a divergent value in a VGPR, regardless of the constraint.
  %per_lane = call i32 asm "v_xor_b32 $0, $1, $2", "=v,s,r"(i32 %x, i32 %item)
  %short = trunc i32 %x to i16
  %sum = call i16 asm "v_add_u16 $0, $1, $2", "=v,v,v"(i16 %short, i16 -3)
  %wide_sum = zext i16 %sum to i32

  %mask = call i64 asm sideeffect "v_cmp_gt_i32 $0, 0, $1\0As_nop 4", "=s,v"(i32 %x)
  %chosen = call i32 asm "v_cndmask_b32 $0, 1, $1, $2", "=v,v,{vcc}"(i32 %x, i64 %mask)
  %masked = call { i32, i64 } asm sideeffect "s_and_saveexec_b64 $1, $3\0Av_not_b32 $0, $0\0As_mov_b64 exec, $1", "=v,=&s,0,s,~{scc}"(i32 %x, i64 %mask)
  %inverted = extractvalue { i32, i64 } %masked, 0
  %exec = call i64 @llvm.amdgcn.ballot.i64(i1 true)
  %guarded = call i32 asm sideeffect "v_cmpx_le_u32 exec, 9, $2\0Av_xor_b32 $0, 5, $0\0As_mov_b64 exec, $3", "=v,0,v,s"(i32 %inverted, i32 %item, i64 %exec)
  %m0 = call i32 asm sideeffect "s_add_u32 $0, $1, 5", "={m0},{m0},~{scc}"(i32 %n)
  %low = call i32 asm sideeffect "s_mul_i32 s1, s2, s2", "={s1},{s2}"(i32 %m0)

  %item_pointer = getelementptr i32, ptr addrspace(3) @shared, i32 %item
  %other = xor i32 %item, 77
  %other_pointer = getelementptr i32, ptr addrspace(3) @shared, i32 %other
  store i32 %x, ptr addrspace(3) %item_pointer
  call void asm sideeffect "s_waitcnt lgkmcnt(0) \0A s_barrier", "~{memory}"()
  %loading = call i32 asm sideeffect "ds_read_b32 $0, $1 offset:$2", "=v,v,n,~{memory}"(ptr addrspace(3) %other_pointer, i32 0)
  %passed = call i32 asm sideeffect "s_waitcnt lgkmcnt(0)", "=v,0,~{memory}"(i32 %loading)

  ; A load must not be moved or forwarded across a store that appears only in the template.
  %last = getelementptr i32, ptr addrspace(1) %row, i32 15
  call void asm sideeffect "flat_store_dword $0, $1\0As_waitcnt 0", "v,v,~{memory}"(ptr addrspace(1) %last, i32 %swapped)
  %stored = load i32, ptr addrspace(1) %last
  br label %loop

loop:
  %iteration = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = call i32 asm "s_add_u32 $0, $1, 1", "=s,s,~{scc}"(i32 %iteration)
  %bound = and i32 %item, 7
  %should_repeat = icmp ult i32 %next, %bound
  br i1 %should_repeat, label %loop, label %exit

exit:
  %r0 = insertelement <12 x i32> poison, i32 %swapped, i32 0
  %r1 = insertelement <12 x i32> %r0, i32 %shifted, i32 1
  %r2 = insertelement <12 x i32> %r1, i32 %packed, i32 2
  %r3 = insertelement <12 x i32> %r2, i32 %byte, i32 3
  %r4 = insertelement <12 x i32> %r3, i32 %per_lane, i32 4
  %r5 = insertelement <12 x i32> %r4, i32 %wide_sum, i32 5
  %r6 = insertelement <12 x i32> %r5, i32 %chosen, i32 6
  %r7 = insertelement <12 x i32> %r6, i32 %guarded, i32 7
  %r8 = insertelement <12 x i32> %r7, i32 %low, i32 8
  %r9 = insertelement <12 x i32> %r8, i32 %passed, i32 9
  %r10 = insertelement <12 x i32> %r9, i32 %stored, i32 10
  %r11 = insertelement <12 x i32> %r10, i32 %next, i32 11
  store <12 x i32> %r11, ptr addrspace(1) %row
  ret void
}

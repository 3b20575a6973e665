; DPP, lane accesses and loads around calls. On every GPU this needs both waits and wait states, so `cargo xtask oracle`
; also uses it as its control.
target triple = "amdgcn-amd-amdhsa"

declare i32 @external(i32)

define internal i32 @add_seven(i32 %x) noinline {
  %sum = add i32 %x, 7
  ret i32 %sum
}

define i32 @reduce_row(i32 %x) noinline {
  %by1 = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %x, i32 273, i32 15, i32 15, i1 true)
  %sum1 = add i32 %x, %by1
  %by2 = call i32 @llvm.amdgcn.update.dpp.i32(i32 %x, i32 %sum1, i32 274, i32 10, i32 15, i1 false)
  %sum2 = add i32 %sum1, %by2
  %index = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %sum2)
  %selected = call i32 @llvm.amdgcn.readlane.i32(i32 %sum1, i32 %index)
  ret i32 %selected
}

define amdgpu_kernel void @shift_rows(ptr addrspace(1) %output, ptr addrspace(1) %input, ptr addrspace(3) %shared) {
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %address = getelementptr i32, ptr addrspace(1) %input, i32 %lane
  %loaded = load i32, ptr addrspace(1) %address
  %sum = call i32 @add_seven(i32 %loaded)
  %moved = call i32 @llvm.amdgcn.update.dpp.i32(i32 poison, i32 %sum, i32 273, i32 15, i32 15, i1 true)
  %reduced = call i32 @reduce_row(i32 %moved)
  %foreign = call i32 @external(i32 %reduced)
  %mirrored = call i32 @llvm.amdgcn.update.dpp.i32(i32 poison, i32 %foreign, i32 320, i32 15, i32 15, i1 true)
  %old = atomicrmw add ptr addrspace(3) %shared, i32 %mirrored monotonic
  %assembled = call i32 asm "v_add_f32 $0, $1, $1", "=v,v"(i32 %old)
  %rotated = call i32 asm "v_mov_b32_dpp $0, $1 row_ror:1", "=v,v"(i32 %assembled)
  store i32 %rotated, ptr addrspace(1) %output
  ret void
}

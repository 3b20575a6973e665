; Under --opt, a flat pointer that moves below a private array at address 0 keeps its 64 bits, so the loop ends.
; RUN: gcnc run %s --opt -mcpu=gfx900 --kernel sum_backwards --groups 1 --group-size 1 --arg out:4:%t.bin --arg i32:3
; RUN: od -An -tx4 %t.bin | FileCheck %s
; CHECK: 04040404
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @sum_backwards(ptr addrspace(1) %output, i32 %last_index) {
entry:
  %array = alloca [64 x i32], align 4, addrspace(5)
  call void @llvm.memset.p5.i32(ptr addrspace(5) %array, i8 1, i32 256, i1 true)
  %first = addrspacecast ptr addrspace(5) %array to ptr
  %last = getelementptr i32, ptr %first, i32 %last_index
  br label %loop
loop:
  %cursor = phi ptr [ %last, %entry ], [ %previous, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %next_sum, %loop ]
  %element = load i32, ptr %cursor, align 4
  %next_sum = add i32 %sum, %element
  %previous = getelementptr i32, ptr %cursor, i64 -1
  %is_in_array = icmp uge ptr %previous, %first
  br i1 %is_in_array, label %loop, label %exit
exit:
  store i32 %next_sum, ptr addrspace(1) %output
  ret void
}

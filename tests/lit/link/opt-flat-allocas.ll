; Allocas in address space 0, as tinygrad emits them: one that the optimizer removes and one that it cannot remove.
; RUN: gcnc run %s -mcpu=gfx942 --opt --kernel pick --groups 1 --group-size 1 --arg out:4:%t.1 i32:1
; RUN: gcnc run %s -mcpu=gfx803 --opt -O0 --kernel pick --groups 1 --group-size 1 --arg out:4:%t.2 i32:2
; RUN: od -An -td4 %t.1 %t.2 | FileCheck %s
; CHECK: 1020 1030

define amdgpu_kernel void @pick(ptr addrspace(1) %out, i32 %index) {
  %sum = alloca i32
  %table = alloca [3 x i32], align 16
  call void @llvm.lifetime.start.p0(ptr %table)
  store i32 1000, ptr %sum
  store volatile <3 x i32> <i32 10, i32 20, i32 30>, ptr %table
  %at = getelementptr i32, ptr %table, i32 %index
  %picked = load i32, ptr %at
  call void @llvm.lifetime.end.p0(ptr %table)
  %start = load i32, ptr %sum
  %result = add i32 %start, %picked
  store i32 %result, ptr addrspace(1) %out
  ret void
}

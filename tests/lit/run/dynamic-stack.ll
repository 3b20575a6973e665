; A dynamic stack has 16 KiB in total, or --stack bytes plus the fixed size. An overflow is a distinct fault.
; RUN: llc %s -mtriple=amdgcn-amd-amdhsa -mcpu=gfx803 -filetype=obj -o %t.gfx803.o
; RUN: llc %s -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 -filetype=obj -o %t.gfx942.o
; DEFINE: %{launch} = --kernel sum --groups 1 --group-size 3 --arg out:4:%t.out i32:2000

; RUN: not gcnc run %t.gfx803.o %{launch} 2>&1 | FileCheck %s --check-prefix=OVERFLOW
; RUN: not gcnc run %t.gfx942.o %{launch} 2>&1 | FileCheck %s --check-prefix=OVERFLOW
; OVERFLOW: stack overflow: 4-byte store at offset {{[0-9]+}} of a stack of 16384 bytes per lane, which --stack can enlarge

; RUN: gcnc run %t.gfx803.o --stack 70000 %{launch} && od -An -td4 %t.out | FileCheck %s
; RUN: gcnc run %t.gfx942.o --stack 4000000000 %{launch} && od -An -td4 %t.out | FileCheck %s
; CHECK: 2001000

; The default size includes the fixed size, and an explicit size is added to it.
; RUN: not gcnc run %t.gfx942.o --kernel large_frame --groups 1 --group-size 1 --arg i32:2000 2>&1 | FileCheck %s --check-prefix=OVERFLOW
; RUN: not gcnc run %t.gfx942.o --kernel large_frame --groups 1 --group-size 1 --arg i32:2000 --stack 100 2>&1 | FileCheck %s --check-prefix=EXPLICIT
; EXPLICIT: of a stack of 8{{[0-9][0-9][0-9]}} bytes per lane

define hidden i32 @triangle(i32 %n) {
  %is.last = icmp eq i32 %n, 0
  br i1 %is.last, label %last, label %more
last:
  ret i32 0
more:
  %less = sub i32 %n, 1
  %rest = call i32 @triangle(i32 %less)
  %sum = add i32 %rest, %n
  ret i32 %sum
}

define amdgpu_kernel void @sum(ptr addrspace(1) %out, i32 %n) {
  %sum = call i32 @triangle(i32 %n)
  store i32 %sum, ptr addrspace(1) %out
  ret void
}

define amdgpu_kernel void @large_frame(i32 %n) {
  %frame = alloca [2048 x i32], addrspace(5)
  %sum = call i32 @triangle(i32 %n)
  %element = getelementptr i32, ptr addrspace(5) %frame, i32 %n
  store volatile i32 %sum, ptr addrspace(5) %element
  ret void
}

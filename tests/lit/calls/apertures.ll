; On gfx8 a flat atomic reads the private aperture, although LLVM's attributes declare that it needs no input.
; RUN: sed '/^; In the functions below/,$d' %s > %t.ll
; RUN: gcnc run -mcpu=gfx803 %t.ll --kernel k --groups 1 --group-size 1 --arg out:8:%t.out --arg i1:1
; RUN: od -An -tu4 %t.out | FileCheck %s
; RUN: not gcnc -mcpu=gfx803 %s -o %t.s 2>&1 | FileCheck %s --check-prefix=REJECTED
; RUN: gcnc -mcpu=gfx900 %s -o %t.s
target triple = "amdgcn-amd-amdhsa"

define internal void @add(ptr %p) #0 {
  atomicrmw add ptr %p, i32 5 monotonic
  ret void
}

define internal void @flip(ptr %p) #0 {
  atomicrmw xor ptr %p, i32 5 monotonic
  ret void
}

; CHECK: 5 12
define amdgpu_kernel void @k(ptr %out, i1 %adds) #0 {
  %own = alloca i32, addrspace(5)
  %flat = addrspacecast ptr addrspace(5) %own to ptr
  store i32 7, ptr %flat
  %callee = select i1 %adds, ptr @add, ptr @flip
  call void %callee(ptr %out)
  call void %callee(ptr %flat)
  %sum = load i32, ptr %flat
  %second = getelementptr i32, ptr %out, i32 1
  store i32 %sum, ptr %second
  ret void
}

attributes #0 = { "amdgpu-no-implicitarg-ptr" "amdgpu-no-queue-ptr" }

; In the functions below, an inreg argument occupies the registers of the queue pointer.
; REJECTED: in function 'many_inreg_arguments': unsupported: an inreg parameter {{.*}} "amdgpu-no-queue-ptr"
define void @many_inreg_arguments(ptr inreg %p) #0 {
  call void @add(ptr %p)
  ret void
}

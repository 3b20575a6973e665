; Constructors run once, before the selected kernel.
; RUN: llc %s -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -filetype=obj -o %t.o && ld.lld -shared %t.o -o %t.hsaco
; RUN: gcnc run %t.hsaco --kernel read --groups 1 --group-size 1 --arg out:4:%t.out
; RUN: od -An -td4 %t.out | FileCheck %s
; CHECK: {{^ *}}42

@value = addrspace(1) global i32 6
@llvm.global_ctors = appending addrspace(1) global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 1, ptr @construct, ptr null }]

define internal void @construct() {
  %old = load i32, ptr addrspace(1) @value
  %new = mul i32 %old, 7
  store i32 %new, ptr addrspace(1) @value
  ret void
}

define amdgpu_kernel void @read(ptr addrspace(1) %out) {
  %value = load i32, ptr addrspace(1) @value
  store i32 %value, ptr addrspace(1) %out
  ret void
}

; At each level, --opt produces the same bytes as compiling the output of opt.
; RUN: gcnc %s -mcpu=gfx900 --opt -filetype=obj -o %t.own
; RUN: opt %s -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -O2 | gcnc -mcpu=gfx900 -filetype=obj -o %t.O2
; RUN: cmp %t.own %t.O2
; RUN: gcnc %s -mcpu=gfx900 --opt -O1 -filetype=obj -o %t.own
; RUN: opt %s -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -O1 | gcnc -mcpu=gfx900 -filetype=obj -o %t.O1
; RUN: cmp %t.own %t.O1
; RUN: not cmp -s %t.O1 %t.O2

; RUN: gcnc %s -mcpu=gfx900 --opt -stop-after=finalize-isel -o %t.mir
; RUN: not gcnc %t.mir --opt 2>&1 | FileCheck %s
; CHECK: is MIR, but --opt and --link apply only to LLVM IR

define internal half @square(half %x) {
  %square = fmul half %x, %x
  ret half %square
}

; The vectorizer, which -O1 does not run, packs the two halves.
define amdgpu_kernel void @squares(ptr addrspace(1) noalias align 4 %out, ptr addrspace(1) noalias align 4 %in) {
  %in.1 = getelementptr half, ptr addrspace(1) %in, i32 1
  %out.1 = getelementptr half, ptr addrspace(1) %out, i32 1
  %a = load half, ptr addrspace(1) %in
  %b = load half, ptr addrspace(1) %in.1
  %aa = call half @square(half %a)
  %bb = call half @square(half %b)
  store half %aa, ptr addrspace(1) %out
  store half %bb, ptr addrspace(1) %out.1
  ret void
}

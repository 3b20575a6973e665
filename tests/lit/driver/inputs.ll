; Every way to give the same module and the same flags gives the same bytes.
; RUN: rm -rf %t && mkdir %t && cd %t && cp %s k.ll
; RUN: gcnc k.ll -mcpu=gfx900 -filetype=obj
; RUN: gcnc -O3 -mtriple amdgcn-amd-amdhsa --march=amdgcn -mcpu gfx803 --mcpu gfx900 --filetype obj < k.ll | cmp - k.o
; RUN: opt -mtriple=amdgcn-amd-amdhsa k.ll -o k.bc && gcnc - -mcpu=gfx900 -filetype=obj -o - < k.bc | cmp - k.o
; RUN: printf '\357\273\277' > windows.ll && sed 's/$/\r/' k.ll >> windows.ll
; RUN: gcnc windows.ll -mcpu=gfx900 -filetype=obj -o - | cmp - k.o
; RUN: gcnc k.ll -mcpu=gfx900 -stop-after=finalize-isel -o k.mir
; RUN: gcnc k.mir -start-after=finalize-isel -filetype=obj -o - | cmp - k.o
; RUN: gcnc k.mir -stop-after=regalloc -simplify-mir -o - | gcnc -filetype=obj | cmp - k.o

; So does any number of threads, on an input that is large enough to start them.
; RUN: cp k.ll large.ll && seq -f '; %%50g' 1000 >> large.ll
; RUN: gcnc large.ll -mcpu=gfx900 -filetype=obj -j 4 -o - | cmp - k.o

; RUN: gcnc k.ll -mcpu=gfx900 -filetype=null -time-passes -verify-machineinstrs -print-after-all 2>&1 | FileCheck %s
; CHECK: IR Dump After import
; CHECK: IR Dump After regalloc
; CHECK: Pass execution timing report
; CHECK: parse
; CHECK: regalloc
; CHECK: Total

; With no data layout in the file, an alignment that is left out is still the GPU's.
; RUN: gcnc k.ll -mcpu=gfx900 -o - | FileCheck %s --check-prefix=LAYOUT
; LAYOUT: ds_write_b64
define amdgpu_kernel void @first(ptr addrspace(3) %p, i64 %x) {
  store i64 %x, ptr addrspace(3) %p
  ret void
}

define amdgpu_kernel void @second(i32 addrspace(1)* %p) {
  store i32 1, i32 addrspace(1)* %p
  ret void
}

define void @not_called() {
  ret void
}

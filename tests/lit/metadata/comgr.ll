; AMD's comgr library, which the runtime uses, parses the note of an object and of an hsaco.
; RUN: clang %S/Inputs/comgr.c -lamd_comgr -o %t.reader
; RUN: gcnc %s -mcpu=gfx700 -filetype=hsaco -o - | %t.reader | FileCheck %s -DGPU=gfx700
; RUN: gcnc %s -mcpu=gfx803 -filetype=obj -o - | %t.reader | FileCheck %s -DGPU=gfx803
; RUN: gcnc %s -mcpu=gfx900 -filetype=hsaco -o - | %t.reader | FileCheck %s -DGPU=gfx900

; CHECK:      .address_space: global
; CHECK-NEXT: .name: out
; CHECK-NEXT: .offset: 0
; CHECK-NEXT: .size: 8
; CHECK-NEXT: .value_kind: global_buffer
; CHECK:      .kernarg_segment_size: 272
; CHECK:      .name: store
; CHECK:      .sgpr_count: {{[1-9]}}
; CHECK-NEXT: .sgpr_spill_count: 0
; CHECK-NEXT: .symbol: store.kd
; CHECK:      .vgpr_count: {{[1-9]}}
; CHECK-NEXT: .vgpr_spill_count: 0
; CHECK:      amdhsa.target: amdgcn-amd-amdhsa--[[GPU]]
define amdgpu_kernel void @store(ptr addrspace(1) %out, i32 %value) {
  store i32 %value, ptr addrspace(1) %out
  ret void
}

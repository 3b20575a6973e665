; IR from LLVM's LDS lowering keeps its LDS addresses and size.
; RUN: gcnc %s -mcpu=gfx900 -o - | FileCheck %s
; RUN: gcnc run %s -mcpu=gfx900 --kernel reserved --groups 1 --group-size 1 --arg out:8:%t
; RUN: od -An -td4 %t | FileCheck %s --check-prefix=ADDRESSES
; RUN: sed 's/i32 65/i32 99/' %s | not gcnc - -mcpu=gfx900 -o - 2>&1 | FileCheck %s --check-prefix=RANGE
; ADDRESSES: 64 256
; RANGE: 'placed', which has an !absolute_symbol that is not one address

@placed = addrspace(3) global i32 poison, !absolute_symbol !{i32 64, i32 65}
@free = addrspace(3) global i32 poison

; CHECK: .amdhsa_group_segment_fixed_size 260
define amdgpu_kernel void @reserved(ptr addrspace(1) %out) "amdgpu-lds-size"="256" {
  store ptr addrspace(3) @placed, ptr addrspace(1) %out
  %next = getelementptr i32, ptr addrspace(1) %out, i32 1
  store ptr addrspace(3) @free, ptr addrspace(1) %next
  ret void
}

; CHECK: .amdhsa_group_segment_fixed_size 68
define amdgpu_kernel void @unreserved() {
  store volatile i32 1, ptr addrspace(3) @placed
  ret void
}

; LDS is allocated in blocks of 512 bytes. With 4 waves in a group, the waves on a SIMD equal the resident groups.
; RUN: gcnc %s -mcpu=gfx803 -filetype=obj -o %t && gcnc report %t | FileCheck %s
; RUN: gcnc %s -mcpu=gfx942 -filetype=obj -o %t && gcnc report %t | FileCheck %s
; CHECK-DAG: 13000 4 lds LDS <= 12800
; CHECK-DAG: 9300 6 lds LDS <= 9216
; CHECK-DAG: 21800 2 lds LDS <= 21504
; CHECK-DAG: 16384 4 lds LDS <= 12800
; RUN: gcnc explain %s -mcpu=gfx900 | FileCheck %s --check-prefix=EXPLAIN
; EXPLAIN: Occupancy 4 waves
target triple = "amdgcn-amd-amdhsa"

@tile_13000 = internal addrspace(3) global [13000 x i8] poison, align 4
define amdgpu_kernel void @lds_13000() #0 !reqd_work_group_size !0 {
  store volatile i8 1, ptr addrspace(3) @tile_13000, align 4
  ret void
}

@tile_9300 = internal addrspace(3) global [9300 x i8] poison, align 4
define amdgpu_kernel void @lds_9300() #0 !reqd_work_group_size !0 {
  store volatile i8 1, ptr addrspace(3) @tile_9300, align 4
  ret void
}

@tile_21800 = internal addrspace(3) global [21800 x i8] poison, align 4
define amdgpu_kernel void @lds_21800() #0 !reqd_work_group_size !0 {
  store volatile i8 1, ptr addrspace(3) @tile_21800, align 4
  ret void
}

@tile_16384 = internal addrspace(3) global [16384 x i8] poison, align 4
define amdgpu_kernel void @lds_16384() #0 !reqd_work_group_size !0 {
  store volatile i8 1, ptr addrspace(3) @tile_16384, align 4
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="256,256" }
!0 = !{i32 256, i32 1, i32 1}

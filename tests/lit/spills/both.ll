; Both banks exceed their limits, so SGPR spills need a VGPR and VGPR spills need SGPRs for their addresses.
; RUN: gcnc %s -mcpu=gfx700 -filetype=obj --max-sgpr 20 --max-vgpr 12 -o - | llvm-readelf --notes - | FileCheck %s
; RUN: gcnc %s -mcpu=gfx803 -filetype=obj --max-sgpr 20 --max-vgpr 12 -o - | llvm-readelf --notes - | FileCheck %s
; RUN: gcnc %s -mcpu=gfx900 -filetype=obj --max-sgpr 20 --max-vgpr 12 -o - | llvm-readelf --notes - | FileCheck %s
; RUN: gcnc %s -mcpu=gfx942 -filetype=obj --max-sgpr 20 --max-vgpr 12 -o - | llvm-readelf --notes - | FileCheck %s
; RUN: gcnc %s -mcpu=gfx900 -filetype=obj -o - | llvm-readelf --notes - | FileCheck %s --check-prefix=UNLIMITED

; CHECK: .private_segment_fixed_size: {{[1-9][0-9]*$}}
; CHECK: .sgpr_count: {{(1[0-9]|20)$}}
; CHECK: .sgpr_spill_count: {{[1-9][0-9]*$}}
; CHECK: .vgpr_count: {{([1-9]|1[0-2])$}}
; CHECK: .vgpr_spill_count: {{[1-9][0-9]*$}}

; UNLIMITED: .sgpr_spill_count: 0
; UNLIMITED: .vgpr_spill_count: 0

target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @ring(ptr addrspace(1) %out, i32 %seed, i32 %iteration_count) {
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  br label %loop
loop:
  %iteration = phi i32 [ 0, %entry ], [ %iteration.next, %loop ]
  %s = phi <20 x i32> [ zeroinitializer, %entry ], [ %s.next, %loop ]
  %v = phi <20 x i32> [ zeroinitializer, %entry ], [ %v.next, %loop ]
  %s.fed = insertelement <20 x i32> %s, i32 %seed, i32 0
  %s.turned = shufflevector <20 x i32> %s.fed, <20 x i32> poison, <20 x i32>
      <i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 8, i32 9, i32 10, i32 11, i32 12, i32 13, i32 14, i32 15, i32 16, i32 17, i32 18, i32 19, i32 0>
  %s.next = add <20 x i32> %s, %s.turned
  %v.fed = insertelement <20 x i32> %v, i32 %item, i32 0
  %v.turned = shufflevector <20 x i32> %v.fed, <20 x i32> poison, <20 x i32>
      <i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 8, i32 9, i32 10, i32 11, i32 12, i32 13, i32 14, i32 15, i32 16, i32 17, i32 18, i32 19, i32 0>
  %v.next = add <20 x i32> %v, %v.turned
  %iteration.next = add i32 %iteration, 1
  %should_repeat = icmp ult i32 %iteration.next, %iteration_count
  br i1 %should_repeat, label %loop, label %exit
exit:
  %item_pointer = getelementptr i32, ptr addrspace(1) %out, i32 %item
  %s.all = call i32 @llvm.vector.reduce.xor(<20 x i32> %s.next)
  store volatile i32 %s.all, ptr addrspace(1) %item_pointer
  %v.all = call i32 @llvm.vector.reduce.xor(<20 x i32> %v.next)
  store volatile i32 %v.all, ptr addrspace(1) %item_pointer
  ret void
}

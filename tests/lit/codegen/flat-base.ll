; The hardware picks LDS or global memory by a flat access's base, so `p[3 - item]` must not become `(p - item) + 3`.
; RUN: gcnc run %s -mcpu=gfx900 --kernel k --groups 1 --group-size 4 --arg out:16:%t --arg i32:1
; RUN: od -An -tu4 %t | FileCheck %s
; CHECK: 3 2 1 0

@tile = addrspace(3) global [4 x i32] poison, align 4

define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %in_lds) {
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %slot = getelementptr inbounds i32, ptr addrspace(3) @tile, i32 %item
  store i32 %item, ptr addrspace(3) %slot
  fence syncscope("workgroup") acq_rel
  %is_lds = icmp ne i32 %in_lds, 0
  %global = addrspacecast ptr addrspace(1) %out to ptr
  %array = select i1 %is_lds, ptr addrspacecast (ptr addrspace(3) @tile to ptr), ptr %global
  %index = sub nsw i32 3, %item
  %from = getelementptr inbounds i32, ptr %array, i32 %index
  %value = load i32, ptr %from
  %mine = getelementptr inbounds i32, ptr addrspace(1) %out, i32 %item
  store i32 %value, ptr addrspace(1) %mine
  ret void
}

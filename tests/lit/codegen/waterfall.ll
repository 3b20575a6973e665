; Buffer accesses whose resource and scalar offset differ between lanes.
; RUN: gcnc %s -mcpu=gfx908 -verify-machineinstrs -filetype=null
; RUN: gcnc run %s -mcpu=gfx803 --kernel k --groups 1 --group-size 4 --arg out:48:%t
; RUN: od -An -tu4 -v -w48 %t | FileCheck %s
; RUN: gcnc run %s -mcpu=gfx942 --kernel k --groups 1 --group-size 4 --arg out:48:%t --max-sgpr 20 --max-vgpr 12
; RUN: od -An -tu4 -v -w48 %t | FileCheck %s

; Lane 3 masks its first store with an offset of -4, which its scalar offset must not bring back into range.
; CHECK: 10 11 12 0 10 11 12 0 21 23 12 0

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %bytes = shl i32 %item, 2
  %whole = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc(ptr addrspace(1) %out, i16 0, i64 48, i32 159744)
  %is_last = icmp eq i32 %item, 3
  %mask = select i1 %is_last, i32 -4, i32 0
  %value = add i32 %item, 10
  call void @llvm.amdgcn.raw.ptr.buffer.store.i32(i32 %value, ptr addrspace(8) %whole, i32 %mask, i32 %bytes, i32 0)

  %mine = getelementptr i32, ptr addrspace(1) %out, i32 %item
  %own = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc(ptr addrspace(1) %mine, i16 0, i64 36, i32 159744)
  %pair = call <2 x i32> @llvm.amdgcn.raw.ptr.buffer.load.v2i32(ptr addrspace(8) %own, i32 0, i32 0, i32 0)
  %one = call i32 @llvm.amdgcn.raw.ptr.buffer.atomic.add.i32(i32 0, ptr addrspace(8) %own, i32 0, i32 0, i32 0)
  call void @llvm.amdgcn.raw.ptr.buffer.store.i32(i32 %one, ptr addrspace(8) %own, i32 16, i32 0, i32 0)
  %sum = call i32 @llvm.vector.reduce.add(<2 x i32> %pair)
  %third = getelementptr i32, ptr addrspace(1) %mine, i32 8
  store i32 %sum, ptr addrspace(1) %third
  ret void
}

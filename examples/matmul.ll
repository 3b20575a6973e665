; C = A x B for row-major n x n matrices, n a multiple of 16. A group of 16 x 16 work-items
; makes one tile of C, passing tiles of A and B through LDS.
target triple = "amdgcn-amd-amdhsa"

@a.tile = internal addrspace(3) global [16 x [16 x float]] poison
@b.tile = internal addrspace(3) global [16 x [16 x float]] poison

define amdgpu_kernel void @matmul(ptr addrspace(1) %c, ptr addrspace(1) %a, ptr addrspace(1) %b, i32 %n) #0 {
entry:
  %x = call i32 @llvm.amdgcn.workitem.id.x()
  %y = call i32 @llvm.amdgcn.workitem.id.y()
  %group.x = call i32 @llvm.amdgcn.workgroup.id.x()
  %group.y = call i32 @llvm.amdgcn.workgroup.id.y()
  %left = shl i32 %group.x, 4
  %top = shl i32 %group.y, 4
  %column = add i32 %left, %x
  %row = add i32 %top, %y
  %row.start = mul i32 %row, %n
  %a.mine = getelementptr inbounds [16 x float], ptr addrspace(3) @a.tile, i32 %y, i32 %x
  %b.mine = getelementptr inbounds [16 x float], ptr addrspace(3) @b.tile, i32 %y, i32 %x
  br label %fetch

fetch:
  %start = phi i32 [ 0, %entry ], [ %start.next, %advance ]
  %sum.before = phi float [ 0.0, %entry ], [ %sum.next, %advance ]
  %a.column = add i32 %start, %x
  %a.index = add i32 %row.start, %a.column
  %a.address = getelementptr inbounds float, ptr addrspace(1) %a, i32 %a.index
  %a.element = load float, ptr addrspace(1) %a.address
  %b.row = add i32 %start, %y
  %b.row.start = mul i32 %b.row, %n
  %b.index = add i32 %b.row.start, %column
  %b.address = getelementptr inbounds float, ptr addrspace(1) %b, i32 %b.index
  %b.element = load float, ptr addrspace(1) %b.address
  store float %a.element, ptr addrspace(3) %a.mine
  store float %b.element, ptr addrspace(3) %b.mine
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  br label %multiply

multiply:
  %k = phi i32 [ 0, %fetch ], [ %k.next, %multiply ]
  %sum = phi float [ %sum.before, %fetch ], [ %sum.next, %multiply ]
  %a.shared = getelementptr inbounds [16 x float], ptr addrspace(3) @a.tile, i32 %y, i32 %k
  %b.shared = getelementptr inbounds [16 x float], ptr addrspace(3) @b.tile, i32 %k, i32 %x
  %a.k = load float, ptr addrspace(3) %a.shared
  %b.k = load float, ptr addrspace(3) %b.shared
  %sum.next = call float @llvm.fma.f32(float %a.k, float %b.k, float %sum)
  %k.next = add i32 %k, 1
  %tile.done = icmp eq i32 %k.next, 16
  br i1 %tile.done, label %advance, label %multiply

advance:
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %start.next = add i32 %start, 16
  %more = icmp ult i32 %start.next, %n
  br i1 %more, label %fetch, label %write

write:
  %c.index = add i32 %row.start, %column
  %c.address = getelementptr inbounds float, ptr addrspace(1) %c, i32 %c.index
  store float %sum.next, ptr addrspace(1) %c.address
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="256,256" }

; Sums n floats. Each group of 256 work-items adds its share as a tree in LDS, and writes one partial sum.
target triple = "amdgcn-amd-amdhsa"

@tree = internal addrspace(3) global [256 x float] poison

define amdgpu_kernel void @reduce(ptr addrspace(1) %sums, ptr addrspace(1) %values, i32 %n) #0 {
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %first = shl i32 %group, 8
  %i = add i32 %first, %item
  %inside = icmp ult i32 %i, %n
  br i1 %inside, label %read, label %share

read:
  %address = getelementptr inbounds float, ptr addrspace(1) %values, i32 %i
  %value = load float, ptr addrspace(1) %address
  br label %share

share:
  %leaf = phi float [ %value, %read ], [ 0.0, %entry ]
  %mine = getelementptr inbounds float, ptr addrspace(3) @tree, i32 %item
  store float %leaf, ptr addrspace(3) %mine
  br label %level

level:
  %width = phi i32 [ 128, %share ], [ %width.next, %next ]
  %sum = phi float [ %leaf, %share ], [ %sum.next, %next ]
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %working = icmp ult i32 %item, %width
  br i1 %working, label %add, label %next

add:
  %partner = getelementptr inbounds float, ptr addrspace(3) %mine, i32 %width
  %other = load float, ptr addrspace(3) %partner
  %both = fadd float %sum, %other
  store float %both, ptr addrspace(3) %mine
  br label %next

next:
  %sum.next = phi float [ %both, %add ], [ %sum, %level ]
  %width.next = lshr i32 %width, 1
  %at.root = icmp eq i32 %width.next, 0
  br i1 %at.root, label %root, label %level

root:
  %leader = icmp eq i32 %item, 0
  br i1 %leader, label %write, label %done

write:
  %result = getelementptr inbounds float, ptr addrspace(1) %sums, i32 %group
  store float %sum.next, ptr addrspace(1) %result
  br label %done

done:
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="256,256" }

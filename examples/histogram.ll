; Counts n bytes by value, and adds up a float weight for each value. A group of 256 work-items takes
; 1024 bytes and counts in LDS first; the weights go straight to memory, by float atomics.
target triple = "amdgcn-amd-amdhsa"

@local = internal addrspace(3) global [256 x i32] poison

define amdgpu_kernel void @histogram(ptr addrspace(1) %counts, ptr addrspace(1) %totals,
                                     ptr addrspace(1) %bytes, ptr addrspace(1) %weights, i32 %n) #0 {
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %mine = getelementptr inbounds i32, ptr addrspace(3) @local, i32 %item
  store i32 0, ptr addrspace(3) %mine
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %share = shl i32 %group, 10
  %share.end = add i32 %share, 1024
  %end = call i32 @llvm.umin.i32(i32 %share.end, i32 %n)
  %first = add i32 %share, %item
  br label %test

test:
  %i = phi i32 [ %first, %entry ], [ %i.next, %count ]
  %inside = icmp ult i32 %i, %end
  br i1 %inside, label %count, label %merge

count:
  %byte.address = getelementptr inbounds i8, ptr addrspace(1) %bytes, i32 %i
  %byte = load i8, ptr addrspace(1) %byte.address
  %bin = zext i8 %byte to i32
  %counter = getelementptr inbounds i32, ptr addrspace(3) @local, i32 %bin
  atomicrmw add ptr addrspace(3) %counter, i32 1 syncscope("workgroup") monotonic
  %weight.address = getelementptr inbounds float, ptr addrspace(1) %weights, i32 %i
  %weight = load float, ptr addrspace(1) %weight.address
  %total = getelementptr inbounds float, ptr addrspace(1) %totals, i32 %bin
  atomicrmw fadd ptr addrspace(1) %total, float %weight syncscope("agent") monotonic
  %i.next = add i32 %i, 256
  br label %test

merge:
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %seen = load i32, ptr addrspace(3) %mine
  %shared = getelementptr inbounds i32, ptr addrspace(1) %counts, i32 %item
  atomicrmw add ptr addrspace(1) %shared, i32 %seen syncscope("agent") monotonic
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="256,256" }

; A frozen phi of poison and a uniform condition is one fixed value, so a branch and a select on it agree.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %n) #0 {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %input = getelementptr i32, ptr addrspace(1) %in, i32 %t
  %output = getelementptr i32, ptr addrspace(1) %out, i32 %t
  %x = load i32, ptr addrspace(1) %input, align 4
  %is.short = icmp ult i32 %n, 8
  br i1 %is.short, label %compute, label %join
compute:
  %word = load volatile i32, ptr addrspace(1) %in, align 4
  %index = and i32 %n, 5
  %flag = icmp eq i32 %index, 1
  br label %join
join:
  %maybe = phi i1 [ %flag, %compute ], [ poison, %entry ]
  %frozen = freeze i1 %maybe
  %selected = select i1 %frozen, i32 %x, i32 %t
  br i1 %frozen, label %true, label %false
true:
  %true.difference = sub i32 %selected, %x
  store volatile i32 %true.difference, ptr addrspace(1) %output, align 4
  br label %end
false:
  %false.difference = sub i32 %selected, %t
  store i32 %false.difference, ptr addrspace(1) %output, align 4
  br label %end
end:
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()

attributes #0 = { nounwind "amdgpu-flat-work-group-size"="1,256" }

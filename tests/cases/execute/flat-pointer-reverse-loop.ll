; A loop decrements a flat pointer into a private array until it is below the first element, using getelementptr without
; inbounds.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %n) #0 {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %input = getelementptr i32, ptr addrspace(1) %in, i32 %t
  %output = getelementptr i32, ptr addrspace(1) %out, i32 %t
  %x = load i32, ptr addrspace(1) %input, align 4
  %array = alloca [64 x i32], align 4, addrspace(5)
  call void @llvm.memcpy.p5.p1.i32(ptr addrspace(5) align 4 %array, ptr addrspace(1) align 4 %input, i32 256, i1 false)
  %flat = addrspacecast ptr addrspace(5) %array to ptr
  %last = getelementptr i32, ptr %flat, i32 %n
  br label %loop
loop:
  %cursor = phi ptr [ %last, %entry ], [ %previous, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %next.sum, %loop ]
  %value = load i32, ptr %cursor, align 4
  %next.sum = add i32 %sum, %value
  %previous = getelementptr i32, ptr %cursor, i64 -1
  %continues = icmp uge ptr %previous, %flat
  br i1 %continues, label %loop, label %exit
exit:
  store i32 %next.sum, ptr addrspace(1) %output, align 4
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()

attributes #0 = { nounwind "amdgpu-flat-work-group-size"="1,256" }

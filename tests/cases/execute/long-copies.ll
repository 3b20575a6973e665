; memset, memcpy and memmove calls that are too long to unroll, with remainder bytes, from a constant table and in both
; directions.
target datalayout = "A5"
target triple = "amdgcn-amd-amdhsa"

@table = internal addrspace(4) constant [5 x i32] [i32 11, i32 -22, i32 33, i32 -44, i32 55]

declare i32 @llvm.amdgcn.workitem.id.x()

define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %n) #0 {
entry:
  %bytes = alloca [720 x i8], align 4, addrspace(5)
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %fill = trunc i32 %id to i8
  call void @llvm.memset(ptr addrspace(5) align 4 %bytes, i8 %fill, i32 720, i1 false)
  %from = getelementptr i32, ptr addrspace(1) %in, i32 %id
  call void @llvm.memcpy(ptr addrspace(5) align 4 %bytes, ptr addrspace(1) align 4 %from, i64 615, i1 false)
  %tail = getelementptr i8, ptr addrspace(5) %bytes, i32 640
  call void @llvm.memcpy(ptr addrspace(5) align 4 %tail, ptr addrspace(4) align 4 getelementptr (i32, ptr addrspace(4) @table, i32 1), i32 15, i1 false)
  %shift = urem i32 %id, 50
  %to = getelementptr i8, ptr addrspace(5) %bytes, i32 %shift
  %middle = getelementptr i8, ptr addrspace(5) %bytes, i32 %n
  call void @llvm.memmove(ptr addrspace(5) %to, ptr addrspace(5) %middle, i32 661, i1 false)
  br label %loop

loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %hash = phi i32 [ 0, %entry ], [ %mixed, %loop ]
  %at = getelementptr i32, ptr addrspace(5) %bytes, i32 %i
  %word = load i32, ptr addrspace(5) %at
  %scaled = mul i32 %hash, 31
  %mixed = add i32 %scaled, %word
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, 180
  br i1 %more, label %loop, label %exit

exit:
  %result = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %mixed, ptr addrspace(1) %result
  ret void
}

attributes #0 = { nounwind }

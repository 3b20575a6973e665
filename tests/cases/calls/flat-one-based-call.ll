; A flat pointer one element before a private array is passed to a function, which indexes it back into the array.
target triple = "amdgcn-amd-amdhsa"
declare i32 @llvm.amdgcn.workitem.id.x()
define internal i32 @read_one_based(ptr %base, i64 %index) noinline {
  %address = getelementptr i32, ptr %base, i64 %index
  %value = load i32, ptr %address
  ret i32 %value
}
define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %n) {
  %array = alloca [4 x i32], align 4, addrspace(5)
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  store i32 %id, ptr addrspace(5) %array
  %flat = addrspacecast ptr addrspace(5) %array to ptr
  %base = getelementptr i32, ptr %flat, i64 -1
  %value = call i32 @read_one_based(ptr %base, i64 1)
  %result = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %value, ptr addrspace(1) %result
  ret void
}

; A flat pointer that is null or private keeps its difference from the pointer at offset 24.
target triple = "amdgcn-amd-amdhsa"
declare i32 @llvm.amdgcn.workitem.id.x()
define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %n) {
  %array = alloca [8 x i32], align 4, addrspace(5)
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %flat = addrspacecast ptr addrspace(5) %array to ptr
  %is.real = icmp ult i32 %id, %n
  %base = select i1 %is.real, ptr %flat, ptr null
  %end = getelementptr i8, ptr %base, i64 24
  %a = ptrtoint ptr %end to i64
  %b = ptrtoint ptr %base to i64
  %size = sub i64 %a, %b
  %result = getelementptr i64, ptr addrspace(1) %out, i32 %id
  store i64 %size, ptr addrspace(1) %result
  ret void
}

; Variadic arguments of several sizes, read twice through a copied list. The list is large enough for the host's va_list.
target triple = "amdgcn-amd-amdhsa"

declare i32 @llvm.amdgcn.workitem.id.x()

define internal i64 @gather(i32 %scale, ...) noinline {
  %list = alloca [3 x i64], addrspace(5)
  %copy = alloca [3 x i64], addrspace(5)
  call void @llvm.va_start.p5(ptr addrspace(5) %list)
  %a = va_arg ptr addrspace(5) %list, i32
  call void @llvm.va_copy.p5(ptr addrspace(5) %copy, ptr addrspace(5) %list)
  %b = va_arg ptr addrspace(5) %list, i64
  %c = va_arg ptr addrspace(5) %list, double
  %d = va_arg ptr addrspace(5) %list, i32
  %b.again = va_arg ptr addrspace(5) %copy, i64
  call void @llvm.va_end.p5(ptr addrspace(5) %copy)
  call void @llvm.va_end.p5(ptr addrspace(5) %list)
  %scaled = mul i32 %a, %scale
  %narrow = sub i32 %scaled, %d
  %wide = zext i32 %narrow to i64
  %bits = bitcast double %c to i64
  %x = add i64 %wide, %b
  %y = xor i64 %x, %bits
  %z = add i64 %y, %b.again
  ret i64 %z
}

define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %n) #0 {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %from = getelementptr i64, ptr addrspace(1) %in, i32 %t
  %wide = load i64, ptr addrspace(1) %from, align 4
  %x = trunc i64 %wide to i32
  %double = sitofp i32 %x to double
  %result = call i64 (i32, ...) @gather(i32 %n, i32 %x, i64 %wide, double %double, i32 %t)
  %to = getelementptr i64, ptr addrspace(1) %out, i32 %t
  store i64 %result, ptr addrspace(1) %to, align 4
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="1,128" }

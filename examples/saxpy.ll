; y[i] = a * x[i] + y[i] for each i below n, in groups of 64 work-items.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @saxpy(ptr addrspace(1) %y, ptr addrspace(1) %x, float %a, i32 %n) {
entry:
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %first = mul i32 %group, 64
  %i = add i32 %first, %item
  %inside = icmp ult i32 %i, %n
  br i1 %inside, label %update, label %done

update:
  %x.address = getelementptr inbounds float, ptr addrspace(1) %x, i32 %i
  %y.address = getelementptr inbounds float, ptr addrspace(1) %y, i32 %i
  %x.i = load float, ptr addrspace(1) %x.address
  %y.i = load float, ptr addrspace(1) %y.address
  %result = call float @llvm.fma.f32(float %a, float %x.i, float %y.i)
  store float %result, ptr addrspace(1) %y.address
  br label %done

done:
  ret void
}

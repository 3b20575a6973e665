; Kernels whose occupancy is limited by different resources. The pointers are typed, so that old versions of llc parse
; them.
target triple = "amdgcn-amd-amdhsa"

@tile = internal addrspace(3) global [5000 x i32] undef

define amdgpu_kernel void @_Z5scaleIfEvPT_(float addrspace(1)* %data) #0 {
  call void asm sideeffect "", "~{v69}"()
  ret void
}

define amdgpu_kernel void @f(i32 %i) #0 {
  %cell = getelementptr [5000 x i32], [5000 x i32] addrspace(3)* @tile, i32 0, i32 %i
  store volatile i32 %i, i32 addrspace(3)* %cell
  call void asm sideeffect "", "~{v69}"()
  ret void
}

define amdgpu_kernel void @scalars() #0 {
  call void asm sideeffect "", "~{s85}"()
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="1,256" }

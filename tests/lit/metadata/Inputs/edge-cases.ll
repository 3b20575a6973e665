; Edge cases of the metadata note that tests/cases/metadata does not cover.
target triple = "amdgcn-amd-amdhsa"

@odd = internal addrspace(3) global [3 x i8] poison
@pair = internal addrspace(3) global [5 x i16] poison
@wide = internal addrspace(3) global [9 x float] poison
@unsized = external addrspace(3) global [0 x i8], align 32

define spir_kernel void @spir(i8 %x) {
  ret void
}

define amdgpu_kernel void @short_block(i8 %x) "amdgpu-implicitarg-num-bytes"="28" {
  ret void
}

define amdgpu_kernel void @bare() "amdgpu-no-implicitarg-ptr" "amdgpu-cluster-dims"="1,1,1" {
  ret void
}

define amdgpu_kernel void @untouched(ptr addrspace(1) noalias readnone %p) !vec_type_hint !0 {
  ret void
}

define amdgpu_kernel void @odd_lds(i32 %i) "amdgpu-max-num-workgroups"="4294967295,2,4294967295" {
  store volatile i8 1, ptr addrspace(3) getelementptr (i8, ptr addrspace(3) @odd, i32 1)
  store volatile i16 1, ptr addrspace(3) @pair
  store volatile float 1.0, ptr addrspace(3) @wide
  store volatile i8 1, ptr addrspace(3) @unsized
  ret void
}

!0 = !{<3 x half> poison, i32 1}

; The float literals of LLVM 23, in each position of a constant.
; RUN: gcnc run %s --kernel k --groups 1 --group-size 1 --arg out:64:%t f32:2
; RUN: od -An -v -tx4 %t | FileCheck %s
; CHECK:      40490fdb ff800000 7fc00000 ff800001
; CHECK-NEXT: 3c013c00 7fff3dcd 3dcccccd 3dcccccd
; CHECK-NEXT: 3e4ccccd 3dcccccd 00000001 7ff00000
; CHECK-NEXT: 3f800001 00000001 c1400000 3f800001
target triple = "amdgpu9.42-amd-amdhsa"

%record = type { <4 x float>, [2 x half], bfloat, bfloat }

define amdgpu_kernel void @k(ptr addrspace(1) %out, float %f0x00000000) {
flatten:
  ; The second half is just above a midpoint, which rounding through a double would lose.
  store %record { <4 x float> <float f0x40490FDB, float -inf, float +qnan, float -snan(0x1)>,
                  [2 x half] [half 1.00048828125, half 1.00048828125000000000000001],
                  bfloat 1.000000e-01, bfloat +nan(0x3F) }, ptr addrspace(1) %out
  %out.24 = getelementptr i8, ptr addrspace(1) %out, i64 24
  store <2 x float> splat (float 1.000000e-01), ptr addrspace(1) %out.24
  br label %-inf

-inf:
  %phi = phi float [ 0.1, %flatten ]
  %product = fmul float %f0x00000000, 0.1
  %out.32 = getelementptr i8, ptr addrspace(1) %out, i64 32
  store float %product, ptr addrspace(1) %out.32
  %out.36 = getelementptr i8, ptr addrspace(1) %out, i64 36
  store float %phi, ptr addrspace(1) %out.36
  %out.40 = getelementptr i8, ptr addrspace(1) %out, i64 40
  store double +snan(0x1), ptr addrspace(1) %out.40
  %out.48 = getelementptr i8, ptr addrspace(1) %out, i64 48
  store <4 x float> <float 0x1.0000011p0, float 1.401300e-45, float -0x1.8p+3, float 1.00000005960464477539062501>, ptr addrspace(1) %out.48
  ret void
}

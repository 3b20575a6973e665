; Half-precision values stored as integers, interleaved vectors and the rounding mode.
; RUN: gcnc run %s -mcpu=gfx900 --kernel k --groups 1 --group-size 1 --arg out:28:%t f32:1.5 bytes:0100020003000400
; RUN: od -An -tx2 -w28 %t | FileCheck %s
; CHECK: 0001 0003 0002 0004 0002 0001 0004 0003 0000 3fc0 0001 0000 3e00

define amdgpu_kernel void @k(ptr addrspace(1) %out, float %x, <4 x i16> %lanes) {
  %halves = call { <2 x i16>, <2 x i16> } @llvm.vector.deinterleave2.v4i16(<4 x i16> %lanes)
  %even = extractvalue { <2 x i16>, <2 x i16> } %halves, 0
  %odd = extractvalue { <2 x i16>, <2 x i16> } %halves, 1
  %swapped = call <4 x i16> @llvm.vector.interleave2.v4i16(<2 x i16> %odd, <2 x i16> %even)
  %narrow = call i16 @llvm.convert.to.fp16.f32(float %x)
  %wide = call float @llvm.convert.from.fp16.f32(i16 %narrow)
  %rounding = call i32 @llvm.get.rounding()
  store { <2 x i16>, <2 x i16> } %halves, ptr addrspace(1) %out
  %at8 = getelementptr i8, ptr addrspace(1) %out, i32 8
  store <4 x i16> %swapped, ptr addrspace(1) %at8
  %at16 = getelementptr i8, ptr addrspace(1) %out, i32 16
  store float %wide, ptr addrspace(1) %at16
  %at20 = getelementptr i8, ptr addrspace(1) %out, i32 20
  store i32 %rounding, ptr addrspace(1) %at20
  %at24 = getelementptr i8, ptr addrspace(1) %out, i32 24
  store i16 %narrow, ptr addrspace(1) %at24
  ret void
}

; The vectorizer's output for search loops and loops with an early exit.
; RUN: gcnc run %s -mcpu=gfx900 --kernel k --groups 1 --group-size 1 --arg out:20:%t bytes:0000070009000000 i32:5
; RUN: od -An -tu4 -w20 %t | FileCheck %s
; CHECK: 1 4 9 3 0

define amdgpu_kernel void @k(ptr addrspace(1) %out, <4 x i16> %lanes, i32 %five) {
  %set = icmp ne <4 x i16> %lanes, zeroinitializer
  %first = call i32 @llvm.experimental.cttz.elts.i32.v4i1(<4 x i1> %set, i1 false)
  %large = icmp ugt <4 x i16> %lanes, splat (i16 9)
  %none.wide = call i64 @llvm.experimental.cttz.elts.i64.v4i1(<4 x i1> %large, i1 false)
  %none = trunc i64 %none.wide to i32
  %last.narrow = call i16 @llvm.experimental.vector.extract.last.active.v4i16(<4 x i16> %lanes, <4 x i1> %set, i16 1)
  %last = zext i16 %last.narrow to i32
  %tail = call <4 x i1> @llvm.get.active.lane.mask.v4i1.i32(i32 3, i32 %five)
  %tail.bits = bitcast <4 x i1> %tail to i4
  %tail.mask = zext i4 %tail.bits to i32
  %past = call <4 x i1> @llvm.get.active.lane.mask.v4i1.i32(i32 -2, i32 %five)
  %past.bits = bitcast <4 x i1> %past to i4
  %past.mask = zext i4 %past.bits to i32
  %v0 = insertelement <5 x i32> poison, i32 %first, i32 0
  %v1 = insertelement <5 x i32> %v0, i32 %none, i32 1
  %v2 = insertelement <5 x i32> %v1, i32 %last, i32 2
  %v3 = insertelement <5 x i32> %v2, i32 %tail.mask, i32 3
  %v4 = insertelement <5 x i32> %v3, i32 %past.mask, i32 4
  store <5 x i32> %v4, ptr addrspace(1) %out, align 4
  ret void
}

; Narrow, wide, odd-width and packed values are passed to a function and returned, in registers and on the stack.
target triple = "amdgcn-amd-amdhsa"

%mixed = type { i1, i8, half, <1 x half>, <3 x i16>, <3 x i8>, i33, <3 x half>, i96, double }

declare i32 @llvm.amdgcn.workitem.id.x()

define internal %mixed @change(%mixed %m) noinline {
  %flag = extractvalue %mixed %m, 0
  %byte = extractvalue %mixed %m, 1
  %shorts = extractvalue %mixed %m, 4
  %bytes = extractvalue %mixed %m, 5
  %odd = extractvalue %mixed %m, 6
  %flag1 = xor i1 %flag, true
  %byte1 = lshr i8 %byte, 1
  %shorts1 = lshr <3 x i16> %shorts, <i16 1, i16 2, i16 3>
  %bytes1 = ashr <3 x i8> %bytes, <i8 3, i8 2, i8 1>
  %odd1 = ashr i33 %odd, 5
  %a = insertvalue %mixed %m, i1 %flag1, 0
  %b = insertvalue %mixed %a, i8 %byte1, 1
  %c = insertvalue %mixed %b, <3 x i16> %shorts1, 4
  %d = insertvalue %mixed %c, <3 x i8> %bytes1, 5
  %e = insertvalue %mixed %d, i33 %odd1, 6
  ret %mixed %e
}

define internal signext i16 @late([29 x i32] %filler, %mixed %m, i1 signext %sign, i8 zeroext %byte, ptr %to) noinline {
  %changed = tail call fastcc %mixed @forward(%mixed %m)
  call void @put(ptr %to, %mixed %changed)
  %last = extractvalue [29 x i32] %filler, 28
  %low = trunc i32 %last to i16
  %ones = sext i1 %sign to i16
  %wide = zext i8 %byte to i16
  %sum = add i16 %low, %wide
  %result = xor i16 %sum, %ones
  ret i16 %result
}

define internal fastcc %mixed @forward(%mixed %m) noinline {
  %changed = call %mixed @change(%mixed %m)
  ret %mixed %changed
}

define internal void @put(ptr %to, %mixed %m) noinline {
  %flag = extractvalue %mixed %m, 0
  %byte = extractvalue %mixed %m, 1
  %half = extractvalue %mixed %m, 2
  %lone = extractvalue %mixed %m, 3
  %shorts = extractvalue %mixed %m, 4
  %bytes = extractvalue %mixed %m, 5
  %odd = extractvalue %mixed %m, 6
  %halves = extractvalue %mixed %m, 7
  %wide = extractvalue %mixed %m, 8
  %double = extractvalue %mixed %m, 9
  %flag8 = zext i1 %flag to i8
  %odd64 = sext i33 %odd to i64
  %p1 = getelementptr i8, ptr %to, i32 1
  %p2 = getelementptr i8, ptr %to, i32 2
  %p4 = getelementptr i8, ptr %to, i32 4
  %p6 = getelementptr i8, ptr %to, i32 6
  %p12 = getelementptr i8, ptr %to, i32 12
  %p16 = getelementptr i8, ptr %to, i32 16
  %p24 = getelementptr i8, ptr %to, i32 24
  %p32 = getelementptr i8, ptr %to, i32 32
  %p48 = getelementptr i8, ptr %to, i32 48
  store i8 %flag8, ptr %to
  store i8 %byte, ptr %p1
  store half %half, ptr %p2
  store <1 x half> %lone, ptr %p4
  store <3 x i16> %shorts, ptr %p6, align 2
  store <3 x i8> %bytes, ptr %p12, align 4
  store i64 %odd64, ptr %p16, align 4
  store <3 x half> %halves, ptr %p24, align 4
  store i96 %wide, ptr %p32, align 4
  store double %double, ptr %p48, align 4
  ret void
}

define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %n) #0 {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %from = getelementptr [8 x i32], ptr addrspace(1) %in, i32 %t
  %x = load i32, ptr addrspace(1) %from
  %wide = load i96, ptr addrspace(1) %from, align 4
  %flag = trunc i32 %x to i1
  %byte = trunc i32 %x to i8
  %odd = trunc i96 %wide to i33
  %i48 = trunc i96 %wide to i48
  %i24 = trunc i96 %wide to i24
  %shorts = bitcast i48 %i48 to <3 x i16>
  %bytes = bitcast i24 %i24 to <3 x i8>
  %finite = and <3 x i16> %shorts, splat (i16 u0xbfff)
  %halves = bitcast <3 x i16> %finite to <3 x half>
  %half = extractelement <3 x half> %halves, i32 1
  %lone = shufflevector <3 x half> %halves, <3 x half> poison, <1 x i32> <i32 2>
  %double = sitofp i32 %x to double
  %m0 = insertvalue %mixed poison, i1 %flag, 0
  %m1 = insertvalue %mixed %m0, i8 %byte, 1
  %m2 = insertvalue %mixed %m1, half %half, 2
  %m3 = insertvalue %mixed %m2, <1 x half> %lone, 3
  %m4 = insertvalue %mixed %m3, <3 x i16> %shorts, 4
  %m5 = insertvalue %mixed %m4, <3 x i8> %bytes, 5
  %m6 = insertvalue %mixed %m5, i33 %odd, 6
  %m7 = insertvalue %mixed %m6, <3 x half> %halves, 7
  %m8 = insertvalue %mixed %m7, i96 %wide, 8
  %m = insertvalue %mixed %m8, double %double, 9
  %filler = insertvalue [29 x i32] poison, i32 %x, 28
  %row = getelementptr [16 x i32], ptr addrspace(1) %out, i32 %t
  %to = addrspacecast ptr addrspace(1) %row to ptr
  %result = call signext i16 @late([29 x i32] %filler, %mixed %m, i1 signext %flag, i8 zeroext %byte, ptr %to)
  %extended = sext i16 %result to i32
  %end = getelementptr i32, ptr addrspace(1) %row, i32 15
  store i32 %extended, ptr addrspace(1) %end
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="1,128" }

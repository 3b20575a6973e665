; A callee modifies its copy of a byval argument, loads what its caller has just stored, and returns results that are
; too large for registers. The inreg arguments exceed the available SGPRs.
target triple = "amdgcn-amd-amdhsa"

declare i32 @llvm.amdgcn.workitem.id.x()

define internal i32 @scribble(ptr addrspace(5) byval([3 x i8]) align 1 %bytes, ptr addrspace(5) byval([5 x i32]) align 64 %words, i32 %i) noinline {
  %slot = getelementptr i32, ptr addrspace(5) %words, i32 %i
  %old = load i32, ptr addrspace(5) %slot
  store i32 7, ptr addrspace(5) %slot
  %first = load i32, ptr addrspace(5) %words
  %third = getelementptr i8, ptr addrspace(5) %bytes, i32 2
  %byte = load i8, ptr addrspace(5) %third
  store i8 0, ptr addrspace(5) %third
  %wide = zext i8 %byte to i32
  %address = ptrtoint ptr addrspace(5) %words to i32
  %misalignment = and i32 %address, 15
  %a = sub i32 %old, %first
  %b = add i32 %a, %wide
  %c = add i32 %b, %misalignment
  ret i32 %c
}

define internal { [33 x i32], i8 } @large(ptr addrspace(1) %from, i8 %tag) noinline {
  %words = load [33 x i32], ptr addrspace(1) %from
  %a = insertvalue { [33 x i32], i8 } poison, [33 x i32] %words, 0
  %b = insertvalue { [33 x i32], i8 } %a, i8 %tag, 1
  ret { [33 x i32], i8 } %b
}

define internal void @pair(ptr addrspace(5) noalias sret([2 x i32]) %result, [30 x i32] inreg %uniform, i32 %x) noinline {
  %first = extractvalue [30 x i32] %uniform, 0
  %middle = extractvalue [30 x i32] %uniform, 13
  %last = extractvalue [30 x i32] %uniform, 29
  %a = sub i32 %first, %middle
  %b = xor i32 %last, %x
  %second = getelementptr i32, ptr addrspace(5) %result, i32 1
  store i32 %a, ptr addrspace(5) %result
  store i32 %b, ptr addrspace(5) %second
  ret void
}

define internal i32 @read(ptr addrspace(1) noalias readonly %from) noinline {
  %x = load i32, ptr addrspace(1) %from
  ret i32 %x
}

define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %n) #0 {
  %local = alloca [5 x i32], align 64, addrspace(5)
  %both = alloca [2 x i32], addrspace(5)
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %from = getelementptr i32, ptr addrspace(1) %in, i32 %t
  %row = getelementptr [8 x i32], ptr addrspace(1) %out, i32 %t
  %words = load [5 x i32], ptr addrspace(1) %from
  store [5 x i32] %words, ptr addrspace(5) %local
  %i = urem i32 %t, 5
  %r0 = call i32 @scribble(ptr addrspace(5) byval([3 x i8]) align 1 %local, ptr addrspace(5) byval([5 x i32]) align 64 %local, i32 %i)
  %slot = getelementptr i32, ptr addrspace(5) %local, i32 %i
  %r1 = load i32, ptr addrspace(5) %slot

  %tag = trunc i32 %t to i8
  %large = call { [33 x i32], i8 } @large(ptr addrspace(1) %from, i8 %tag)
  %r2 = extractvalue { [33 x i32], i8 } %large, 0, 32
  %back = extractvalue { [33 x i32], i8 } %large, 1
  %r3 = zext i8 %back to i32

  %uniform = load [30 x i32], ptr addrspace(1) %in
  call void @pair(ptr addrspace(5) sret([2 x i32]) %both, [30 x i32] inreg %uniform, i32 %t)
  %pair = load [2 x i32], ptr addrspace(5) %both

  store i32 %r0, ptr addrspace(1) %row
  %second_result = call i32 @read(ptr addrspace(1) %row)
  %v0 = insertelement <4 x i32> poison, i32 %second_result, i32 0
  %v1 = insertelement <4 x i32> %v0, i32 %r1, i32 1
  %v2 = insertelement <4 x i32> %v1, i32 %r2, i32 2
  %v3 = insertelement <4 x i32> %v2, i32 %r3, i32 3
  store <4 x i32> %v3, ptr addrspace(1) %row, align 4
  %rest = getelementptr i32, ptr addrspace(1) %row, i32 4
  store [2 x i32] %pair, ptr addrspace(1) %rest
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="1,128" }

; Every kind of variable and initializer. The kernel loads through each pointer and stores eight dwords.
target triple = "amdgcn-amd-amdhsa"

%record = type { i8, i32, ptr addrspace(1), <3 x i16> }

@table = internal addrspace(4) constant [4 x i32] [i32 10, i32 11, i32 12, i32 13]
@counter = addrspace(1) global i32 20
@"odd \22name\22" = protected addrspace(1) global [2 x i32] [i32 30, i32 31]
@s0 = hidden addrspace(1) global i32 40, section ".own"
@zeros = addrspace(1) global [1000 x i32] zeroinitializer, align 512
@record = addrspace(1) global %record { i8 1, i32 2,
    ptr addrspace(1) getelementptr ([2 x i32], ptr addrspace(1) @"odd \22name\22", i64 0, i64 1), <3 x i16> <i16 3, i16 4, i16 5> }
@pointers = internal addrspace(4) constant [2 x ptr] [ptr addrspacecast (ptr addrspace(1) @counter to ptr),
    ptr addrspacecast (ptr addrspace(1) @s0 to ptr)]
@numbers = weak addrspace(1) global { i128, double, half, <10 x i1>, ptr addrspace(3) } { i128 -18446744073709551618,
    double 1.5, half -2.0, <10 x i1> <i1 1, i1 0, i1 1, i1 0, i1 0, i1 0, i1 0, i1 0, i1 0, i1 1>,
    ptr addrspace(3) addrspacecast (ptr null to ptr addrspace(3)) }
@missing = extern_weak addrspace(1) global i32

define amdgpu_kernel void @read(ptr addrspace(1) %out, i32 %one) {
  %entry = getelementptr i32, ptr addrspace(4) @table, i32 %one
  %a = load i32, ptr addrspace(4) %entry
  %b = load i32, ptr addrspace(1) @counter
  %c = load i32, ptr addrspace(1) @"odd \22name\22"
  %d = load i32, ptr addrspace(1) @s0
  %e = load i32, ptr addrspace(1) getelementptr (i32, ptr addrspace(1) @zeros, i64 999)
  %inner = load ptr addrspace(1), ptr addrspace(1) getelementptr (%record, ptr addrspace(1) @record, i64 0, i32 2)
  %f = load i32, ptr addrspace(1) %inner
  %slot = getelementptr ptr, ptr addrspace(4) @pointers, i32 %one
  %flat = load ptr, ptr addrspace(4) %slot
  %g = load i32, ptr %flat
  %h = ptrtoint ptr addrspace(1) @missing to i32
  %v0 = insertelement <8 x i32> poison, i32 %a, i32 0
  %v1 = insertelement <8 x i32> %v0, i32 %b, i32 1
  %v2 = insertelement <8 x i32> %v1, i32 %c, i32 2
  %v3 = insertelement <8 x i32> %v2, i32 %d, i32 3
  %v4 = insertelement <8 x i32> %v3, i32 %e, i32 4
  %v5 = insertelement <8 x i32> %v4, i32 %f, i32 5
  %v6 = insertelement <8 x i32> %v5, i32 %g, i32 6
  %v7 = insertelement <8 x i32> %v6, i32 %h, i32 7
  store <8 x i32> %v7, ptr addrspace(1) %out
  ret void
}

define weak_odr amdgpu_kernel void @"second kernel; #1"(i32 %"it's \22//\22 é") "denormal-fp-math-f32"="preserve-sign,ieee" {
  ret void
}

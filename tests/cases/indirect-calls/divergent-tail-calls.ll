; Mutually recursive musttail calls in functions with large frames, where 63 nested frames would overflow the stack.
; Lanes return at different depths, and have different call sites, callees, inreg arguments and stack arguments.
target triple = "amdgcn-amd-amdhsa"

declare i32 @llvm.amdgcn.workitem.id.x()

@handlers = internal addrspace(4) constant [3 x ptr] [ptr @select_handler, ptr @select_site, ptr @call_once]

define internal i32 @select_handler(i32 inreg %step, i32 %count, i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7, i32 %a8, i32 %a9, i32 %a10, i32 %a11, i32 %a12, i32 %a13, i32 %a14, i32 %a15, i32 %a16, i32 %a17, i32 %a18, i32 %a19, i32 %a20, i32 %a21, i32 %a22, i32 %a23, i32 %a24, i32 %a25, i32 %a26, i32 %a27, i32 %a28, i32 %a29, i32 %a30, i32 %a31, i32 %a32, i32 %a33) noinline {
  %array = alloca [600 x i32], addrspace(5)
  %index = and i32 %a0, 511
  %element = getelementptr i32, ptr addrspace(5) %array, i32 %index
  store volatile i32 %a33, ptr addrspace(5) %element
  %loaded = load volatile i32, ptr addrspace(5) %element
  %is_done = icmp eq i32 %count, 0
  br i1 %is_done, label %done, label %next
done:
  %partial = add i32 %a30, %loaded
  %sum = xor i32 %partial, %a31
  ret i32 %sum
next:
  %product = mul i32 %loaded, 40503
  %mixed = add i32 %product, %step
  %handler_index = urem i32 %mixed, 3
  %entry = getelementptr ptr, ptr addrspace(4) @handlers, i32 %handler_index
  %handler = load ptr, ptr addrspace(4) %entry
  %remaining = sub i32 %count, 1
  %result = musttail call i32 %handler(i32 inreg %step, i32 %remaining, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7, i32 %a8, i32 %a9, i32 %a10, i32 %a11, i32 %a12, i32 %a13, i32 %a14, i32 %a15, i32 %a16, i32 %a17, i32 %a18, i32 %a19, i32 %a20, i32 %a21, i32 %a22, i32 %a23, i32 %a24, i32 %a25, i32 %a26, i32 %a27, i32 %a28, i32 %a29, i32 %a30, i32 %a31, i32 %a32, i32 %a33, i32 %mixed)
  ret i32 %result
}

; Its two calls differ in their inreg argument, but not in their callee.
define internal i32 @select_site(i32 inreg %step, i32 %count, i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7, i32 %a8, i32 %a9, i32 %a10, i32 %a11, i32 %a12, i32 %a13, i32 %a14, i32 %a15, i32 %a16, i32 %a17, i32 %a18, i32 %a19, i32 %a20, i32 %a21, i32 %a22, i32 %a23, i32 %a24, i32 %a25, i32 %a26, i32 %a27, i32 %a28, i32 %a29, i32 %a30, i32 %a31, i32 %a32, i32 %a33) noinline {
  %array = alloca [700 x i32], addrspace(5)
  %index = and i32 %a0, 511
  %element = getelementptr i32, ptr addrspace(5) %array, i32 %index
  store volatile i32 %a33, ptr addrspace(5) %element
  %loaded = load volatile i32, ptr addrspace(5) %element
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %sum = add i32 %loaded, %id
  %mixed = xor i32 %sum, %a29
  %bits = and i32 %mixed, 28
  %is_rare = icmp eq i32 %bits, 0
  br i1 %is_rare, label %rare, label %common
rare:
  %first = musttail call i32 @select_handler(i32 inreg 1000, i32 %count, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7, i32 %a8, i32 %a9, i32 %a10, i32 %a11, i32 %a12, i32 %a13, i32 %a14, i32 %a15, i32 %a16, i32 %a17, i32 %a18, i32 %a19, i32 %a20, i32 %a21, i32 %a22, i32 %a23, i32 %a24, i32 %a25, i32 %a26, i32 %a27, i32 %a28, i32 %a29, i32 %a30, i32 %a31, i32 %a32, i32 %a33, i32 %a0, i32 %mixed)
  ret i32 %first
common:
  %next_step = add i32 %step, 7
  %second = musttail call i32 @select_handler(i32 inreg %next_step, i32 %count, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7, i32 %a8, i32 %a9, i32 %a10, i32 %a11, i32 %a12, i32 %a13, i32 %a14, i32 %a15, i32 %a16, i32 %a17, i32 %a18, i32 %a19, i32 %a20, i32 %a21, i32 %a22, i32 %a23, i32 %a24, i32 %a25, i32 %a26, i32 %a27, i32 %a28, i32 %a29, i32 %a30, i32 %a31, i32 %a32, i32 %a33, i32 %a0, i32 %a1, i32 %mixed)
  ret i32 %second
}

; It has one tail call, which some lanes skip, and keeps its arguments across an ordinary call.
define internal i32 @call_once(i32 inreg %step, i32 %count, i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7, i32 %a8, i32 %a9, i32 %a10, i32 %a11, i32 %a12, i32 %a13, i32 %a14, i32 %a15, i32 %a16, i32 %a17, i32 %a18, i32 %a19, i32 %a20, i32 %a21, i32 %a22, i32 %a23, i32 %a24, i32 %a25, i32 %a26, i32 %a27, i32 %a28, i32 %a29, i32 %a30, i32 %a31, i32 %a32, i32 %a33) noinline {
  %array = alloca [512 x i32], addrspace(5)
  %index = and i32 %a0, 511
  %element = getelementptr i32, ptr addrspace(5) %array, i32 %index
  store volatile i32 %a33, ptr addrspace(5) %element
  %loaded = load volatile i32, ptr addrspace(5) %element
  %hash = call i32 @compute_hash(i32 %loaded)
  %bits = and i32 %hash, 127
  %is_done = icmp eq i32 %bits, 0
  br i1 %is_done, label %done, label %next
done:
  ret i32 %a32
next:
  %mixed = add i32 %hash, %a31
  %result = musttail call i32 @select_handler(i32 inreg %step, i32 %count, i32 %a5, i32 %a6, i32 %a7, i32 %a8, i32 %a9, i32 %a10, i32 %a11, i32 %a12, i32 %a13, i32 %a14, i32 %a15, i32 %a16, i32 %a17, i32 %a18, i32 %a19, i32 %a20, i32 %a21, i32 %a22, i32 %a23, i32 %a24, i32 %a25, i32 %a26, i32 %a27, i32 %a28, i32 %a29, i32 %a30, i32 %a31, i32 %a32, i32 %a33, i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %mixed)
  ret i32 %result
}

define internal i32 @compute_hash(i32 %value) noinline {
  %shifted = lshr i32 %value, 9
  %hash = xor i32 %shifted, %value
  ret i32 %hash
}

define amdgpu_kernel void @k(ptr addrspace(1) %output, ptr addrspace(1) %input, i32 %count) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %source = getelementptr i32, ptr addrspace(1) %input, i32 %id
  %x = load i32, ptr addrspace(1) %source
  %phase = urem i32 %id, 11
  %is_inactive = icmp eq i32 %phase, 0
  br i1 %is_inactive, label %exit, label %call
call:
  %depth = and i32 %id, 63
  %result = call i32 @select_handler(i32 inreg %count, i32 %depth, i32 1, i32 %x, i32 15, i32 22, i32 29, i32 %x, i32 43, i32 50, i32 57, i32 %x, i32 71, i32 78, i32 85, i32 %x, i32 99, i32 106, i32 113, i32 %x, i32 127, i32 134, i32 141, i32 %x, i32 155, i32 162, i32 169, i32 %x, i32 183, i32 190, i32 197, i32 %x, i32 211, i32 218, i32 225, i32 %x)
  br label %exit
exit:
  %value = phi i32 [ %id, %0 ], [ %result, %call ]
  %total = add i32 %value, %x
  %destination = getelementptr i32, ptr addrspace(1) %output, i32 %id
  store i32 %total, ptr addrspace(1) %destination
  ret void
}

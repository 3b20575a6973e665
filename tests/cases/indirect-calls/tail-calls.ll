; musttail calls: mutually recursive, through a table, and with permuted stack arguments. Lanes
; return at different depths and call different functions, so both the jump and the dispatch loop run.
target triple = "amdgcn-amd-amdhsa"

declare i32 @llvm.amdgcn.workitem.id.x()

@handlers = internal addrspace(4) constant [2 x ptr] [ptr @add_id, ptr @multiply]

define internal i32 @dispatch(i32 %count, i32 %value) noinline {
  %is_done = icmp eq i32 %count, 0
  br i1 %is_done, label %done, label %next
done:
  ret i32 %value
next:
  %shifted = lshr i32 %value, 3
  %index = and i32 %shifted, 1
  %entry = getelementptr ptr, ptr addrspace(4) @handlers, i32 %index
  %handler = load ptr, ptr addrspace(4) %entry
  %remaining = sub i32 %count, 1
  %result = musttail call i32 %handler(i32 %remaining, i32 %value)
  ret i32 %result
}

define internal i32 @add_id(i32 %count, i32 %value) noinline {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %sum = add i32 %value, %id
  %result = musttail call i32 @dispatch(i32 %count, i32 %sum)
  ret i32 %result
}

; It has two tail calls, and keeps a value in a callee-saved register across an ordinary call.
define internal i32 @multiply(i32 %count, i32 %value) noinline {
  %factor = call i32 @add_id(i32 0, i32 5)
  %product = mul i32 %value, %factor
  %is_negative = icmp slt i32 %product, 0
  br i1 %is_negative, label %negative, label %positive
negative:
  %first = musttail call i32 @add_id(i32 %count, i32 %product)
  ret i32 %first
positive:
  %second = musttail call i32 @dispatch(i32 %count, i32 %product)
  ret i32 %second
}

define internal i32 @rotate_even(i32 %count, i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7, i32 %a8, i32 %a9, i32 %a10, i32 %a11, i32 %a12, i32 %a13, i32 %a14, i32 %a15, i32 %a16, i32 %a17, i32 %a18, i32 %a19, i32 %a20, i32 %a21, i32 %a22, i32 %a23, i32 %a24, i32 %a25, i32 %a26, i32 %a27, i32 %a28, i32 %a29, i32 %a30, i32 %a31, i32 %a32, i32 %a33, i32 %a34, i32 %a35) noinline {
  %is_done = icmp eq i32 %count, 0
  br i1 %is_done, label %done, label %next
done:
  %sum = add i32 %a31, %a35
  ret i32 %sum
next:
  %remaining = sub i32 %count, 1
  %mixed = xor i32 %a0, %count
  %result = musttail call i32 @rotate_odd(i32 %remaining, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7, i32 %a8, i32 %a9, i32 %a10, i32 %a11, i32 %a12, i32 %a13, i32 %a14, i32 %a15, i32 %a16, i32 %a17, i32 %a18, i32 %a19, i32 %a20, i32 %a21, i32 %a22, i32 %a23, i32 %a24, i32 %a25, i32 %a26, i32 %a27, i32 %a28, i32 %a29, i32 %a30, i32 %a31, i32 %a32, i32 %a33, i32 %a34, i32 %a35, i32 %mixed)
  ret i32 %result
}

define internal i32 @rotate_odd(i32 %count, i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7, i32 %a8, i32 %a9, i32 %a10, i32 %a11, i32 %a12, i32 %a13, i32 %a14, i32 %a15, i32 %a16, i32 %a17, i32 %a18, i32 %a19, i32 %a20, i32 %a21, i32 %a22, i32 %a23, i32 %a24, i32 %a25, i32 %a26, i32 %a27, i32 %a28, i32 %a29, i32 %a30, i32 %a31, i32 %a32, i32 %a33, i32 %a34, i32 %a35) noinline {
  %is_done = icmp eq i32 %count, 0
  br i1 %is_done, label %done, label %next
done:
  %sum = add i32 %a31, %a35
  ret i32 %sum
next:
  %remaining = sub i32 %count, 1
  %mixed = xor i32 %a0, %count
  %result = musttail call i32 @rotate_even(i32 %remaining, i32 %a1, i32 %a2, i32 %a3, i32 %a4, i32 %a5, i32 %a6, i32 %a7, i32 %a8, i32 %a9, i32 %a10, i32 %a11, i32 %a12, i32 %a13, i32 %a14, i32 %a15, i32 %a16, i32 %a17, i32 %a18, i32 %a19, i32 %a20, i32 %a21, i32 %a22, i32 %a23, i32 %a24, i32 %a25, i32 %a26, i32 %a27, i32 %a28, i32 %a29, i32 %a30, i32 %a31, i32 %a32, i32 %a33, i32 %a34, i32 %a35, i32 %mixed)
  ret i32 %result
}

define amdgpu_kernel void @k(ptr addrspace(1) %output, ptr addrspace(1) %input, i32 %count) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %source = getelementptr i32, ptr addrspace(1) %input, i32 %id
  %x = load i32, ptr addrspace(1) %source
  %extra = and i32 %id, 7
  %lane_count = add i32 %count, %extra
  %dispatched = call i32 @dispatch(i32 %extra, i32 %x)
  %uniform = call i32 @dispatch(i32 3, i32 %count)
  %rotated = call i32 @rotate_even(i32 %lane_count, i32 %x, i32 8, i32 15, i32 22, i32 29, i32 36, i32 43, i32 50, i32 57, i32 64, i32 71, i32 78, i32 85, i32 92, i32 99, i32 106, i32 113, i32 120, i32 127, i32 134, i32 141, i32 148, i32 155, i32 162, i32 169, i32 176, i32 183, i32 190, i32 197, i32 204, i32 211, i32 218, i32 225, i32 232, i32 239, i32 246)
  %partial = xor i32 %dispatched, %rotated
  %total = add i32 %partial, %uniform
  %destination = getelementptr i32, ptr addrspace(1) %output, i32 %id
  store i32 %total, ptr addrspace(1) %destination
  ret void
}

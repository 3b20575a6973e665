; Unoptimized front-end output: allocas in address space 0, outside the entry block and behind flat
; pointers, copies of aggregates, and an atomic on private memory. One function ends in `unreachable`, and a
; constant branch leaves an irreducible loop with only its second entry.
target triple = "amdgcn-amd-amdhsa"

declare i32 @llvm.amdgcn.workitem.id.x()

@mode = internal addrspace(4) constant i8 1

define internal i32 @bump(ptr %counter, i32 %by) noinline optnone {
entry:
  %counter.addr = alloca ptr, addrspace(5)
  %counter.flat = addrspacecast ptr addrspace(5) %counter.addr to ptr
  store ptr %counter, ptr %counter.flat
  %kind = and i32 %by, 1
  switch i32 %kind, label %never [ i32 0, label %even
                                   i32 1, label %odd ]
even:
  %pointer = load ptr, ptr %counter.flat
  %old = atomicrmw add ptr %pointer, i32 %by monotonic
  ret i32 %old
odd:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  ret i32 %t
never:
  store i32 0, ptr %counter
  unreachable
}

define internal i32 @tangle(i32 %x) noinline {
entry:
  %mode = load i8, ptr addrspace(4) @mode
  %is_set = icmp ne i8 %mode, 0
  br i1 %is_set, label %second, label %first
first:
  %a = phi i32 [ %x, %entry ], [ %b1, %second ]
  %a1 = lshr i32 %a, 3
  br label %second
second:
  %b = phi i32 [ %x, %entry ], [ %a1, %first ]
  %b1 = xor i32 %b, 5
  %small = icmp ult i32 %b1, 100
  br i1 %small, label %exit, label %first
exit:
  ret i32 %b1
}

define internal i32 @mirrored(i32 %x) noinline {
entry:
  br i1 false, label %first, label %second
first:
  %a = phi i32 [ %x, %entry ], [ %b1, %second ]
  %a1 = lshr i32 %a, 2
  br label %second
second:
  %b = phi i32 [ %x, %entry ], [ %a1, %first ]
  %b1 = xor i32 %b, 9
  %small = icmp ult i32 %b1, 100
  br i1 %small, label %exit, label %first
exit:
  ret i32 %b1
}

define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %n) #0 {
entry:
  %record = alloca [4 x i32]
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %from = getelementptr i32, ptr addrspace(1) %in, i32 %t
  %row = getelementptr [4 x i32], ptr addrspace(1) %out, i32 %t
  call void @llvm.memcpy.p0.p1.i64(ptr align 4 %record, ptr addrspace(1) align 4 %from, i64 16, i1 false)
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %temporary = alloca i32
  %field = getelementptr i32, ptr %record, i32 %i
  %x = load i32, ptr %field
  store i32 %x, ptr %temporary
  %y = load i32, ptr %temporary
  %old = call i32 @bump(ptr %record, i32 %y)
  %tangled = call i32 @tangle(i32 %y)
  %mirrored = call i32 @mirrored(i32 %y)
  %both = mul i32 %tangled, %mirrored
  %new = add i32 %old, %both
  store i32 %new, ptr %field
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, 4
  br i1 %more, label %loop, label %exit
exit:
  call void @llvm.memcpy.p1.p0.i64(ptr addrspace(1) align 4 %row, ptr align 4 %record, i64 16, i1 false)
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="1,128" }

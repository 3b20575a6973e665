; Allocas of divergent sizes. Half of the lanes restore the stack and call, while the other half have a later alloca
; that is still live. A loop links fixed-size allocas into a list, and a callee has its own dynamic stack.
target triple = "amdgcn-amd-amdhsa"

declare i32 @llvm.amdgcn.workitem.id.x()

define internal i32 @sum(i32 %count, i32 %seed) noinline {
entry:
  %array = alloca i32, i32 %count, align 64, addrspace(5)
  call void @fill(ptr addrspace(5) %array, i32 %count, i32 %seed)
  %total = call i32 @total(ptr addrspace(5) %array, i32 %count)
  ret i32 %total
}

define internal void @fill(ptr addrspace(5) %array, i32 %count, i32 %seed) noinline {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %slot = getelementptr i32, ptr addrspace(5) %array, i32 %i
  %x = xor i32 %seed, %i
  store i32 %x, ptr addrspace(5) %slot
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %count
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

define internal i32 @total(ptr addrspace(5) %array, i32 %count) noinline {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %sum1, %loop ]
  %slot = getelementptr i32, ptr addrspace(5) %array, i32 %i
  %x = load i32, ptr addrspace(5) %slot
  %scaled = mul i32 %sum, 31
  %sum1 = add i32 %scaled, %x
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %count
  br i1 %more, label %loop, label %exit
exit:
  ret i32 %sum1
}

define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %n) #0 {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %from = getelementptr i32, ptr addrspace(1) %in, i32 %t
  %x = load i32, ptr addrspace(1) %from
  %bits = and i32 %x, 15
  %count = add i32 %bits, 1
  %first = alloca i32, i32 %count, addrspace(5)
  call void @fill(ptr addrspace(5) %first, i32 %count, i32 %x)
  %mark = call ptr addrspace(5) @llvm.stacksave.p5()
  %odd = trunc i32 %t to i1
  br i1 %odd, label %keeps, label %frees
keeps:
  %kept = alloca i32, i32 %count, addrspace(5)
  call void @fill(ptr addrspace(5) %kept, i32 %count, i32 %t)
  br label %join
frees:
  %iteration = phi i32 [ 0, %entry ], [ %next_iteration, %frees ]
  %freed = alloca i32, i32 %n, addrspace(5)
  call void @fill(ptr addrspace(5) %freed, i32 %n, i32 %iteration)
  call void @llvm.stackrestore.p5(ptr addrspace(5) %mark)
  %next_iteration = add i32 %iteration, 1
  %should_repeat = icmp ult i32 %next_iteration, 50
  br i1 %should_repeat, label %frees, label %join
join:
  %held = phi ptr addrspace(5) [ %kept, %keeps ], [ %first, %frees ]
  %r0 = call i32 @sum(i32 %count, i32 %n)
  br label %push
push:
  %i = phi i32 [ 0, %join ], [ %i1, %push ]
  %head = phi ptr addrspace(5) [ %held, %join ], [ %node, %push ]
  %node = alloca ptr addrspace(5), addrspace(5)
  store ptr addrspace(5) %head, ptr addrspace(5) %node
  %i1 = add i32 %i, 1
  %more = icmp ult i32 %i1, %count
  br i1 %more, label %push, label %pop
pop:
  %left = phi i32 [ %count, %push ], [ %left1, %pop ]
  %link = phi ptr addrspace(5) [ %node, %push ], [ %before, %pop ]
  %before = load ptr addrspace(5), ptr addrspace(5) %link
  %left1 = sub i32 %left, 1
  %done = icmp eq i32 %left1, 0
  br i1 %done, label %exit, label %pop
exit:
  %r1 = call i32 @total(ptr addrspace(5) %before, i32 %count)
  %r2 = call i32 @total(ptr addrspace(5) %first, i32 %count)
  %v0 = insertelement <3 x i32> poison, i32 %r0, i32 0
  %v1 = insertelement <3 x i32> %v0, i32 %r1, i32 1
  %v2 = insertelement <3 x i32> %v1, i32 %r2, i32 2
  %row = getelementptr [3 x i32], ptr addrspace(1) %out, i32 %t
  store <3 x i32> %v2, ptr addrspace(1) %row, align 4
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="1,128" }

; Needs each lowering pass: a freeze, a stack slot, stack arguments, a tail call, a value and a boolean that leave a
; divergent loop, and a divergent callee.
define i32 @tail_call(ptr %callee, i32 %x) {
  %result = musttail call i32 %callee(ptr %callee, i32 %x)
  ret i32 %result
}

define amdgpu_kernel void @kernel(ptr addrspace(1) %callees, i32 %limit) {
entry:
  %slot = alloca i32, addrspace(5)
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  br label %loop
loop:
  %index = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add i32 %index, 4
  %is_limit = icmp eq i32 %next, %limit
  store volatile i32 %index, ptr addrspace(5) %slot
  %continues = icmp ult i32 %next, %id
  br i1 %continues, label %loop, label %exit
exit:
  %address = getelementptr ptr, ptr addrspace(1) %callees, i32 %next
  %callee = load ptr, ptr addrspace(1) %address
  %selected = select i1 %is_limit, i32 %id, i32 7
  %partial = insertelement <32 x i32> poison, i32 %selected, i32 31
  %vector = freeze <32 x i32> %partial
  call void %callee(<32 x i32> %vector, i32 %index)
  ret void
}

; LLVM's function specialization would move the constant to a global, and pass it in the wrong address space. That pass
; applies only to large functions, so the test pads this one.
; RUN: awk '/^; PADDING/ { for (n = 0; n < 600; n++) print "call void @llvm.amdgcn.s.sleep(i32 0)" } 1' %s > %t.ll
; RUN: gcnc run %t.ll -mcpu=gfx900 --opt --kernel k --groups 1 --group-size 4 --arg out:16:%t
; RUN: od -An -td4 -v %t | FileCheck %s
; CHECK: 7 14 21 28

define internal i32 @count(i32 %depth, ptr addrspace(5) readonly captures(none) %step) noinline {
entry:
  %own = load i32, ptr addrspace(5) %step
; PADDING
  %is_last = icmp eq i32 %depth, 0
  br i1 %is_last, label %exit, label %deeper
deeper:
  %less = sub i32 %depth, 1
  %copy = alloca i32, addrspace(5)
  store i32 7, ptr addrspace(5) %copy
  %rest = call i32 @count(i32 %less, ptr addrspace(5) readonly captures(none) %copy)
  %sum = add i32 %rest, %own
  ret i32 %sum
exit:
  ret i32 %own
}

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %step = alloca i32, addrspace(5)
  store i32 7, ptr addrspace(5) %step
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %total = call i32 @count(i32 %item, ptr addrspace(5) readonly captures(none) %step)
  %item_pointer = getelementptr i32, ptr addrspace(1) %out, i32 %item
  store i32 %total, ptr addrspace(1) %item_pointer
  ret void
}

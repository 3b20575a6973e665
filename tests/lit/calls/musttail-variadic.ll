; A musttail thunk with a dynamic alloca forwards its variadic arguments, and restores its caller's stack.
; DEFINE: %{run} = gcnc run %s --kernel k --groups 1 --group-size 2 --arg out:8:%t i32:3
; RUN: %{run} -mcpu=gfx803 && od -An -tu4 %t | FileCheck %s
; RUN: %{run} -mcpu=gfx942 && od -An -tu4 %t | FileCheck %s
; CHECK: {{^}} 43 44{{$}}

define internal i32 @add_argument(i32 %value, ...) {
  %list = alloca ptr, addrspace(5)
  call void @llvm.va_start.p5(ptr addrspace(5) %list)
  %argument = va_arg ptr addrspace(5) %list, i32
  %sum = add i32 %value, %argument
  ret i32 %sum
}

define internal i32 @thunk(i32 %value, ...) {
  %array = alloca i32, i32 %value, addrspace(5)
  store volatile i32 %value, ptr addrspace(5) %array
  %loaded = load volatile i32, ptr addrspace(5) %array
  %result = musttail call i32 (i32, ...) @add_argument(i32 %loaded, ...)
  ret i32 %result
}

define amdgpu_kernel void @k(ptr addrspace(1) %output, i32 %base) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %value = add i32 %base, %id
  %result = call i32 (i32, ...) @thunk(i32 %value, i32 40)
  %destination = getelementptr i32, ptr addrspace(1) %output, i32 %id
  store i32 %result, ptr addrspace(1) %destination
  ret void
}

; Lanes call different functions through a table, one of them by an alias. Only the deepest callee reads the work-item
; id, and two are mutually recursive.
target triple = "amdgcn-amd-amdhsa"

declare i32 @llvm.amdgcn.workitem.id.x()

@table = internal addrspace(4) constant [3 x ptr] [ptr @even, ptr @other_name, ptr @ignores]
@other_name = internal alias i32 (i32, i32), ptr @odd

define internal i32 @item() noinline {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  ret i32 %t
}

define internal i32 @even(i32 %depth, i32 %x) noinline {
entry:
  %is_last = icmp eq i32 %depth, 0
  br i1 %is_last, label %leaf, label %deeper
leaf:
  %t = call i32 @item()
  ret i32 %t
deeper:
  %less = sub i32 %depth, 1
  %below = call i32 @odd(i32 %less, i32 %x)
  %result = add i32 %below, %x
  ret i32 %result
}

define internal i32 @odd(i32 %depth, i32 %x) noinline {
  %mixed = mul i32 %x, 3
  %result = musttail call i32 @even(i32 %depth, i32 %mixed)
  ret i32 %result
}

; It is called with one more argument than it has parameters.
define internal i32 @ignores(i32 %depth) noinline {
  ret i32 %depth
}

define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %n) #0 {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %from = getelementptr i32, ptr addrspace(1) %in, i32 %t
  %x = load i32, ptr addrspace(1) %from
  %choice = urem i32 %x, 3
  %depth = and i32 %t, 3
  %entry = getelementptr ptr, ptr addrspace(4) @table, i32 %choice
  %function = load ptr, ptr addrspace(4) %entry
  %result = call i32 %function(i32 %depth, i32 %x)
  %to = getelementptr i32, ptr addrspace(1) %out, i32 %t
  store i32 %result, ptr addrspace(1) %to
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="1,128" }

; Pointers keep their inferred address space, and adjacent elements share a base address unless the index may wrap.
; RUN: gcnc %s -mcpu=gfx900 -o - | %{code} | FileCheck %s --implicit-check-not=flat_load --implicit-check-not=flat_store

@tile = internal addrspace(3) global [64 x float] undef

; CHECK-LABEL: spaces:
; CHECK-DAG: ds_write_b32
; CHECK-DAG: scratch_store_dword
; CHECK-DAG: global_store_dword
define amdgpu_kernel void @spaces(ptr %out, i32 %n) {
entry:
  %private = alloca float
  br label %loop
loop:
  %p = phi ptr [ addrspacecast (ptr addrspace(3) @tile to ptr), %entry ], [ %next, %loop ]
  %i = phi i32 [ 0, %entry ], [ %i.next, %loop ]
  store volatile float 1.0, ptr %p
  %next = getelementptr float, ptr %p, i64 1
  %i.next = add i32 %i, 1
  %more = icmp ult i32 %i.next, %n
  br i1 %more, label %loop, label %exit
exit:
  store volatile float 2.0, ptr %private
  store float 3.0, ptr %out
  ret void
}

; CHECK-LABEL: even_index:
; CHECK: global_store_dwordx2
define amdgpu_kernel void @even_index(ptr addrspace(1) %out, i32 %n) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %sum = add i32 %id, %n
  %first = shl i32 %sum, 1
  %second = add i32 %first, 1
  %p = getelementptr i32, ptr addrspace(1) %out, i32 %first
  %q = getelementptr i32, ptr addrspace(1) %out, i32 %second
  store i32 %n, ptr addrspace(1) %p
  store i32 %id, ptr addrspace(1) %q
  ret void
}

; CHECK-LABEL: any_index:
; CHECK-COUNT-2: global_store_dword v
define amdgpu_kernel void @any_index(ptr addrspace(1) %out, i32 %n) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %first = add i32 %id, %n
  %second = add i32 %first, 1
  %p = getelementptr i32, ptr addrspace(1) %out, i32 %first
  %q = getelementptr i32, ptr addrspace(1) %out, i32 %second
  store i32 %n, ptr addrspace(1) %p
  store i32 %id, ptr addrspace(1) %q
  ret void
}

; A kernel enables only the implicit inputs that its callees may read, and they receive the kernel's values.
; RUN: gcnc -mcpu=gfx900 %s -o - | FileCheck %s
; DEFINE: %{launch} = --kernel known --groups 1,1,2 --group-size 2,3,1 --arg out:12:%t.out
; RUN: sed '/^; The callees below/,$d' %s > %t.ll
; RUN: gcnc run -mcpu=gfx803 %t.ll %{launch} && od -An -tu4 %t.out | FileCheck %s --check-prefix=OUT
; RUN: gcnc run -mcpu=gfx942 %t.ll %{launch} && od -An -tu4 %t.out | FileCheck %s --check-prefix=OUT
target triple = "amdgcn-amd-amdhsa"

; The maximum work-item id in y, the maximum group id in z, and the group size in y.
; OUT: 2 1 3
define internal void @inner(ptr addrspace(1) %out) noinline {
  %item = call i32 @llvm.amdgcn.workitem.id.y()
  %group = call i32 @llvm.amdgcn.workgroup.id.z()
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %field = getelementptr i8, ptr addrspace(4) %hidden, i32 14
  %short = load i16, ptr addrspace(4) %field
  %size = zext i16 %short to i32
  %second = getelementptr i32, ptr addrspace(1) %out, i32 1
  %third = getelementptr i32, ptr addrspace(1) %out, i32 2
  atomicrmw umax ptr addrspace(1) %out, i32 %item monotonic
  atomicrmw umax ptr addrspace(1) %second, i32 %group monotonic
  store i32 %size, ptr addrspace(1) %third
  ret void
}

define internal void @outer(ptr addrspace(1) %out) noinline {
  call void @inner(ptr addrspace(1) %out)
  ret void
}

; CHECK-LABEL: .amdhsa_kernel known
; CHECK-DAG: dispatch_ptr 0
; CHECK-DAG: queue_ptr 0
; CHECK-DAG: dispatch_id 0
; CHECK-DAG: workgroup_id_y 0
; CHECK-DAG: workgroup_id_z 1
; CHECK-DAG: workitem_id 1
define amdgpu_kernel void @known(ptr addrspace(1) %out) {
  call void @outer(ptr addrspace(1) %out)
  ret void
}

; The callees below are external.
declare void @elsewhere() "amdgpu-no-queue-ptr"

; CHECK-LABEL: .amdhsa_kernel declared
; CHECK-DAG: dispatch_ptr 1
; CHECK-DAG: queue_ptr 0
; CHECK-DAG: dispatch_id 0
; CHECK-DAG: workgroup_id_y 1
; CHECK-DAG: workitem_id 2
define amdgpu_kernel void @declared() {
  call void @elsewhere() "amdgpu-no-dispatch-id"
  ret void
}

define linkonce_odr void @replaceable() {
  ret void
}

; CHECK-LABEL: .amdhsa_kernel weak
; CHECK-DAG: dispatch_ptr 1
; CHECK-DAG: queue_ptr 1
; CHECK-DAG: dispatch_id 1
define amdgpu_kernel void @weak() {
  call void @replaceable()
  ret void
}

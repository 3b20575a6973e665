; RUN: gcnc %s -mcpu=gfx900 -verify-machineinstrs -filetype=asm -o - | FileCheck %s

@tile = internal addrspace(3) global [1024 x float] poison, align 16

; A counter that steps by four leaves room for the constant, so the two loads are one.
; CHECK-LABEL: {{^}}neighbours:
; CHECK: global_load_dwordx4
; CHECK-NOT: global_load
; CHECK: s_endpgm
define amdgpu_kernel void @neighbours(ptr addrspace(1) %data, i32 %count) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %row = shl i32 %id, 8
  br label %loop
loop:
  %i0 = phi i32 [ 0, %entry ], [ %next, %loop ]
  %i1 = or i32 %i0, 1
  %j0 = add i32 %row, %i0
  %j1 = add i32 %row, %i1
  %p0 = getelementptr double, ptr addrspace(1) %data, i32 %j0
  %p1 = getelementptr double, ptr addrspace(1) %data, i32 %j1
  %a = load double, ptr addrspace(1) %p0
  %b = load double, ptr addrspace(1) %p1
  %sum = fadd double %a, %b
  store double %sum, ptr addrspace(1) %p0
  %next = add i32 %i0, 4
  %more = icmp ult i32 %next, %count
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; CHECK-LABEL: {{^}}pair:
; CHECK: ds_read2_b32 {{.*}} offset1:33
define amdgpu_kernel void @pair(i32 %index) {
  %p = getelementptr float, ptr addrspace(3) @tile, i32 %index
  %q = getelementptr float, ptr addrspace(3) %p, i32 33
  %a = load float, ptr addrspace(3) %p
  %b = load float, ptr addrspace(3) %q
  %sum = fadd float %a, %b
  store float %sum, ptr addrspace(3) %p
  ret void
}

; Only the load that the store cannot reach may use the scalar cache.
; CHECK-LABEL: {{^}}clobbered:
; CHECK-DAG: s_load_dword {{.*}} 0x100
; CHECK-DAG: global_load_dword {{.*}} offset:512
; CHECK: s_endpgm
define amdgpu_kernel void @clobbered(ptr addrspace(1) %out, ptr addrspace(1) noalias %apart, ptr addrspace(1) %shared) {
  store volatile i32 1, ptr addrspace(1) %out
  %p = getelementptr i8, ptr addrspace(1) %apart, i64 256
  %q = getelementptr i8, ptr addrspace(1) %shared, i64 512
  %a = load i32, ptr addrspace(1) %p
  %b = load i32, ptr addrspace(1) %q
  %sum = add i32 %a, %b
  store i32 %sum, ptr addrspace(1) %out
  ret void
}

; CHECK-LABEL: {{^}}promoted:
; CHECK-NOT: scratch_
; CHECK: v_cndmask_b32
; CHECK-NOT: scratch_
; CHECK: s_endpgm
define amdgpu_kernel void @promoted(ptr addrspace(1) %out, <4 x i32> %values) {
  %array = alloca [4 x i32], align 16, addrspace(5)
  store <4 x i32> %values, ptr addrspace(5) %array
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %p = getelementptr i32, ptr addrspace(5) %array, i32 %id
  %chosen = load i32, ptr addrspace(5) %p
  store i32 %chosen, ptr addrspace(1) %out
  ret void
}

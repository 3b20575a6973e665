; RUN: gcnc %s -mcpu=gfx900 -verify-machineinstrs -filetype=asm -o - | FileCheck %s

; CHECK-LABEL: {{^}}cheap_arm:
; CHECK-NOT: exec
; CHECK: v_cndmask_b32
; CHECK-NOT: exec
; CHECK: s_endpgm
define amdgpu_kernel void @cheap_arm(ptr addrspace(1) %out, i32 %limit) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %inside = icmp ult i32 %id, %limit
  br i1 %inside, label %then, label %join
then:
  %flipped = xor i32 %id, 5
  br label %join
join:
  %result = phi i32 [ %flipped, %then ], [ %id, %entry ]
  store i32 %result, ptr addrspace(1) %out
  ret void
}

; CHECK-LABEL: {{^}}strides:
; CHECK: s_mul_i32
; CHECK-NOT: s_mul_i32
; CHECK: s_endpgm
define amdgpu_kernel void @strides(ptr addrspace(1) %out, i32 %row, i32 %pitch) {
  %row1 = add i32 %row, 1
  %row2 = add i32 %row, 2
  %a = mul i32 %row, %pitch
  %b = mul i32 %row1, %pitch
  %c = mul i32 %row2, %pitch
  store volatile i32 %a, ptr addrspace(1) %out
  store volatile i32 %b, ptr addrspace(1) %out
  store volatile i32 %c, ptr addrspace(1) %out
  ret void
}

; CHECK-LABEL: {{^}}repeated:
; CHECK: v_xor_b32
; CHECK-NOT: v_xor_b32
; CHECK: s_endpgm
define amdgpu_kernel void @repeated(ptr addrspace(1) %out, i32 %limit) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %inside = icmp ult i32 %id, %limit
  br i1 %inside, label %then, label %join
then:
  %first = xor i32 %id, 5
  store volatile i32 %first, ptr addrspace(1) %out
  br label %join
join:
  %second = xor i32 %id, 5
  store volatile i32 %second, ptr addrspace(1) %out
  ret void
}

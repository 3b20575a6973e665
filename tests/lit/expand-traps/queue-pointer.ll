; On gfx7 and gfx8 the trap handler takes the queue pointer in s[0:1].
; RUN: gcnc %s -mcpu=gfx700 -verify-machineinstrs -o - | FileCheck %s
; RUN: gcnc %s -mcpu=gfx803 -amdhsa-code-object-version=4 -o - | FileCheck %s
; RUN: gcnc %s -mcpu=gfx803 -amdhsa-code-object-version=5 -o - | FileCheck %s
; RUN: gcnc %s -mcpu=gfx900 -o - | FileCheck %s --check-prefix=GFX9 --implicit-check-not='user_sgpr_queue_ptr 1'
; RUN: not gcnc run %s -mcpu=gfx803 --kernel check_count --groups 1 --group-size 1 --arg out:4:%t i32:-1 2>&1 \
; RUN:   | FileCheck %s --check-prefix=ABORT
; RUN: not gcnc run %s -mcpu=gfx803 --kernel call_abort --groups 1 --group-size 1 2>&1 \
; RUN:   | FileCheck %s --check-prefix=ABORT

; CHECK-LABEL: check_count:
; CHECK: s_trap 2
; CHECK: .amdhsa_user_sgpr_queue_ptr 1
; CHECK-LABEL: call_abort:
; CHECK: .amdhsa_user_sgpr_queue_ptr 1
; CHECK-LABEL: {{^}}abort:
; CHECK: s_mov_b64 s[0:1], s[6:7]
; CHECK-NEXT: s_trap 2
; CHECK-LABEL: load_unallocated_lds:
; CHECK: s_mov_b64 s[0:1], s[6:7]
; CHECK-NEXT: s_trap 2
; GFX9-COUNT-3: s_trap 2
; ABORT: the kernel aborted

target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @check_count(ptr addrspace(1) %output, i32 %count) {
  %is_bad = icmp slt i32 %count, 0
  br i1 %is_bad, label %fail, label %pass
fail:
  call void @llvm.trap()
  unreachable
pass:
  store i32 %count, ptr addrspace(1) %output
  ret void
}

define amdgpu_kernel void @call_abort() {
  call void @abort()
  ret void
}

define void @abort() noinline {
  call void @llvm.ubsantrap(i8 1)
  unreachable
}

@unallocated = internal addrspace(3) global i32 poison

define i32 @load_unallocated_lds() {
  %value = load volatile i32, ptr addrspace(3) @unallocated
  ret i32 %value
}

; Two GPUs, one of which needs M0 for LDS.
; DEFINE: %{flags} = -o -
; RUN: gcnc %s -mcpu=gfx803 %{flags} | FileCheck %s --check-prefixes=GCN,GFX8
; RUN: cp "%s" %t.ll
; RUN: gcnc -mcpu=gfx900 %{flags} < %t.ll \
; RUN:   | FileCheck -check-prefixes GCN,GFX9,UNUSED %s
; RUN: not gcnc %s -mcpu=gfx1 2>&1 | FileCheck %s --check-prefix=ERROR
; ERROR: error: {{.*}}gfx1

define amdgpu_kernel void @not_empty(ptr addrspace(3) %output,
    i32 %value) {
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %sum = add i32 %lane, %value
  store i32 %sum, ptr addrspace(3) %output
  ret void
}

define amdgpu_kernel void @empty() {
  ret void
}

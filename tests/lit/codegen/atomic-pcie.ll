; PCIe has only add, swap and compare-and-swap. memory-model.test has every operation, scope and address space.
; RUN: gcnc %s -mcpu=gfx90a -o - | FileCheck %s
; CHECK-NOT: global_atomic_or
; CHECK: global_atomic_cmpswap
; CHECK-NOT: global_atomic_or

target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @set_flag(ptr addrspace(1) %flags, i32 %mask) {
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %address = getelementptr i32, ptr addrspace(1) %flags, i32 %lane
  %old = atomicrmw or ptr addrspace(1) %address, i32 %mask monotonic
  ret void
}

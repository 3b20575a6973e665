; DEFINE: %{gpu} =
; DEFINE: %{run} = gcnc run %s -mcpu=%{gpu} --groups 1 --group-size 64 --arg out:6:%t.out --kernel
; DEFINE: %{check} = od -An -v -tx2 %t.out | FileCheck %s
; REDEFINE: %{gpu} = gfx803
; RUN: %{run} global_tail && %{check} && %{run} lds_tail && %{check}
; REDEFINE: %{gpu} = gfx900
; RUN: %{run} global_tail && %{check} && %{run} lds_tail && %{check}
; REDEFINE: %{gpu} = gfx942
; RUN: %{run} global_tail && %{check} && %{run} lds_tail && %{check}
; CHECK: 0000 0000 5400

; An atomic on the last half of an odd-length array, in global memory and in LDS, can only be a compare-and-swap on the
; aligned dword around it. That dword cannot cross a page or an LDS block, and its other half is left unchanged.
target triple = "amdgcn-amd-amdhsa"

@sums = internal addrspace(3) global [3 x half] poison, align 2

define amdgpu_kernel void @global_tail(ptr addrspace(1) %out) {
  %last = getelementptr half, ptr addrspace(1) %out, i32 2
  %old = atomicrmw fadd ptr addrspace(1) %last, half 1.0 syncscope("agent") monotonic, align 2
  ret void
}

define amdgpu_kernel void @lds_tail(ptr addrspace(1) %out) {
  %last = getelementptr half, ptr addrspace(3) @sums, i32 2
  store volatile half 0.0, ptr addrspace(3) %last, align 2
  %old = atomicrmw fadd ptr addrspace(3) %last, half 1.0 syncscope("workgroup") seq_cst, align 2
  %sum = load volatile half, ptr addrspace(3) %last, align 2
  %target = getelementptr half, ptr addrspace(1) %out, i32 2
  store half %sum, ptr addrspace(1) %target, align 2
  ret void
}

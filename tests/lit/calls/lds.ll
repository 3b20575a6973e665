; Kernels call shared functions that use LDS, directly and indirectly. Each kernel allocates only the variables that it
; can reach, so the addresses differ between kernels and the functions read them from a table.
; RUN: gcnc -mcpu=gfx900 %s -o - | FileCheck %s
; DEFINE: %{gpu} =
; DEFINE: %{launch} = gcnc run -mcpu=%{gpu} --groups 1 --group-size 1 --arg out:16:%t.out --lds 4
; DEFINE: %{run} = %{launch} %s
; Under this limit the kernel's calls are inlined.
; RUN: sed '/^define.*@both/s/{/"amdgpu-num-vgpr"="8" {/' %s > %t.tight.ll
; DEFINE: %{show} = od -An -tu4 %t.out
; DEFINE: %{check} = %{run} --kernel only_b && %{show} > %t.log && %{run} --kernel both && %{show} >> %t.log && \
; DEFINE:   %{launch} %t.tight.ll --kernel both && %{show} >> %t.log && FileCheck %s --check-prefix=OUT < %t.log
; REDEFINE: %{gpu} = gfx803
; RUN: %{check}
; REDEFINE: %{gpu} = gfx942
; RUN: %{check}
; RUN: %{run} --kernel indirect && %{show} | FileCheck %s --check-prefix=INDIRECT
target triple = "amdgcn-amd-amdhsa"

@a = internal addrspace(3) global [10000 x i32] poison, align 4
@b = internal addrspace(3) global [4 x i32] poison, align 4
@c = internal addrspace(3) global [10000 x i32] poison, align 4
@own = internal addrspace(3) global [8 x i32] poison, align 4
@orphan = internal addrspace(3) global i32 poison, align 4
@dynamic = external addrspace(3) global [0 x i32], align 4
@pointer = addrspace(1) global ptr @set_c

define internal void @set_a(i32 %x) noinline {
  store i32 %x, ptr addrspace(3) @a
  ret void
}

; The access uses a flat pointer, for which gfx803 needs the aperture.
define internal void @set_b(i32 %x) noinline {
  call void @set(ptr addrspacecast (ptr addrspace(3) getelementptr (i32, ptr addrspace(3) @b, i32 1) to ptr), i32 %x)
  ret void
}

define internal void @set(ptr %to, i32 %x) noinline {
  store i32 %x, ptr %to
  ret void
}

define internal void @set_c(i32 %x) noinline {
  store i32 %x, ptr addrspace(3) @c
  ret void
}

define internal i32 @set_dynamic(i32 %x) noinline {
  store i32 %x, ptr addrspace(3) @dynamic
  %size = call i32 @llvm.amdgcn.groupstaticsize()
  ret i32 %size
}

; CHECK-LABEL: {{^}}unreached:
; CHECK: s_trap 2
define void @unreached() {
  store i32 1, ptr addrspace(3) @orphan
  ret void
}

; OUT: 2 3 48 9
define amdgpu_kernel void @only_b(ptr addrspace(1) %out) {
  store volatile i32 9, ptr addrspace(3) @own
  call void @set_b(i32 2)
  %size = call i32 @set_dynamic(i32 3)
  %own = load volatile i32, ptr addrspace(3) @own
  %b = load i32, ptr addrspace(3) getelementptr (i32, ptr addrspace(3) @b, i32 1)
  %dynamic = load i32, ptr addrspace(3) @dynamic
  call void @report(ptr addrspace(1) %out, i32 %b, i32 %dynamic, i32 %size, i32 %own)
  ret void
}

; OUT-COUNT-2: 5 6 40016 4
define amdgpu_kernel void @both(ptr addrspace(1) %out) {
  call void @set_a(i32 4)
  call void @set_b(i32 5)
  %size = call i32 @set_dynamic(i32 6)
  %a = load i32, ptr addrspace(3) @a
  %b = load i32, ptr addrspace(3) getelementptr (i32, ptr addrspace(3) @b, i32 1)
  %dynamic = load i32, ptr addrspace(3) @dynamic
  call void @report(ptr addrspace(1) %out, i32 %b, i32 %dynamic, i32 %size, i32 %a)
  ret void
}

; INDIRECT: 7 0 0 0
define amdgpu_kernel void @indirect(ptr addrspace(1) %out) {
  %function = load ptr, ptr addrspace(1) @pointer
  call void %function(i32 7)
  %c = load i32, ptr addrspace(3) @c
  store i32 %c, ptr addrspace(1) %out
  ret void
}

define amdgpu_kernel void @none(ptr addrspace(1) %out) {
  call void @report(ptr addrspace(1) %out, i32 0, i32 0, i32 0, i32 0)
  ret void
}

define internal void @report(ptr addrspace(1) %out, i32 %x, i32 %y, i32 %z, i32 %w) noinline {
  %v0 = insertelement <4 x i32> poison, i32 %x, i32 0
  %v1 = insertelement <4 x i32> %v0, i32 %y, i32 1
  %v2 = insertelement <4 x i32> %v1, i32 %z, i32 2
  %v3 = insertelement <4 x i32> %v2, i32 %w, i32 3
  store <4 x i32> %v3, ptr addrspace(1) %out
  ret void
}

; CHECK-LABEL: amdhsa.kernels:
; CHECK:     hidden_dynamic_lds_size
; CHECK:     .group_segment_fixed_size: 48
; CHECK:     hidden_dynamic_lds_size
; CHECK:     .group_segment_fixed_size: 40016
; CHECK-NOT: hidden_dynamic_lds_size
; CHECK:     .group_segment_fixed_size: 40000
; CHECK:     .group_segment_fixed_size: 0

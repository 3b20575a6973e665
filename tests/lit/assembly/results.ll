; Cases that cannot be compared with llc: booleans, and values that are live across a clobber of nearly every register.

; DEFINE: %{gpu} =
; DEFINE: %{launch} = --mcpu %{gpu} --groups 1 --group-size 4 --arg out:16:%t --arg i32:3
; DEFINE: %{check} = gcnc run %s --kernel clobbers %{launch} && od -An -tu4 %t | FileCheck %s --check-prefix=CLOBBERS \
; DEFINE:   && gcnc run %s --kernel booleans %{launch} && od -An -tu4 %t | FileCheck %s --check-prefix=BOOLEANS \
; DEFINE:   && gcnc run %s --kernel private %{launch} && od -An -tu4 %t | FileCheck %s --check-prefix=PRIVATE \
; DEFINE:   && gcnc %s -mcpu=%{gpu} -verify-machineinstrs -o /dev/null
; REDEFINE: %{gpu} = gfx700
; RUN: %{check}
; REDEFINE: %{gpu} = gfx900
; RUN: %{check}
; REDEFINE: %{gpu} = gfx908
; RUN: %{check}
; REDEFINE: %{gpu} = gfx942
; RUN: %{check}

; CLOBBERS: 9 8 11 10
define amdgpu_kernel void @clobbers(ptr addrspace(1) %out, i32 %n) "amdgpu-flat-work-group-size"="1,64" {
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %vector = call i32 asm sideeffect "v_xor_b32 $0, 1, $1", "=v,v"(i32 %item)
  %scalar = call i32 asm sideeffect "s_lshl_b32 $0, 1, $1", "=s,s"(i32 %n)
  call void asm sideeffect "", "~{s[0:99]},~{vcc},~{v[0:199]},~{v[201:255]},~{a[0:255]}"()
  %sum = add i32 %vector, %scalar
  %item_pointer = getelementptr i32, ptr addrspace(1) %out, i32 %item
  store i32 %sum, ptr addrspace(1) %item_pointer
  ret void
}

; BOOLEANS: 4 4 7 7
define amdgpu_kernel void @booleans(ptr addrspace(1) %out, i32 %n) {
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %few = icmp ult i32 %item, 2
  %small = icmp ult i32 %n, 99
  %all = call { i1, i1, i1 } asm "s_not_b64 $0, $3\0Av_xor_b32 $1, 1, $4\0As_cmp_eq_u32 $5, 1", "=s,=v,={scc},s,v,{s9}"(i1 %few, i1 %few, i1 %small)
  %mask = extractvalue { i1, i1, i1 } %all, 0
  %bit = extractvalue { i1, i1, i1 } %all, 1
  %scc = extractvalue { i1, i1, i1 } %all, 2
  %one = select i1 %mask, i32 1, i32 0
  %two = select i1 %bit, i32 2, i32 0
  %four = select i1 %scc, i32 4, i32 0
  %three = or i32 %one, %two
  %sum = or i32 %three, %four
  %item_pointer = getelementptr i32, ptr addrspace(1) %out, i32 %item
  store i32 %sum, ptr addrspace(1) %item_pointer
  ret void
}

; The template writes a private variable without a memory clobber, and a later one terminates the wave.
; PRIVATE: 0 1 2 3
define amdgpu_kernel void @private(ptr addrspace(1) %out, i32 %n) {
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %variable = alloca i32, addrspace(5)
  store i32 5, ptr addrspace(5) %variable
  %flat = addrspacecast ptr addrspace(5) %variable to ptr
  call void asm "flat_store_dword $0, $1\0As_waitcnt 0", "v,v"(ptr %flat, i32 %item)
  %value = load i32, ptr addrspace(5) %variable
  %item_pointer = getelementptr i32, ptr addrspace(1) %out, i32 %item
  store i32 %value, ptr addrspace(1) %item_pointer
  call void asm sideeffect "s_endpgm", ""()
  store i32 %n, ptr addrspace(1) %item_pointer
  ret void
}

; The module's code object version is the default, and an explicit flag must agree with it.
; RUN: gcnc %s -mcpu=gfx900 -o - | grep 'amdhsa_code_object_version 5'
; RUN: gcnc %s -mcpu=gfx900 --amdhsa-code-object-version=5 -stop-after=regalloc -o %t.mir

; DEFINE: %{check} = --amdhsa-code-object-version=6 -mcpu=gfx900 2>&1 | FileCheck %s
; RUN: not gcnc %s -o - %{check}
; RUN: not gcnc %s -o - --opt %{check}
; RUN: not gcnc %t.mir -o - %{check}
; RUN: not gcnc explain %s %{check}
; RUN: not gcnc sweep %s --out %t.sweep %{check}
; RUN: not gcnc run %s --kernel k --groups 1 --group-size 1 %{check}
; CHECK: error: {{.*}} declares code object version 5, which contradicts --amdhsa-code-object-version=6

; RUN: gcnc %s -mcpu=gfx900 -filetype=obj -o %t.o
; RUN: not gcnc run %t.o --amdhsa-code-object-version=6 --kernel k --groups 1 --group-size 1 2>&1 | grep 'already compiled'

; RUN: gcnc %s -mcpu=gfx90a:xnack- -mattr=+xnack,-xnack,+sramecc -o - | grep 'gfx90a:sramecc+:xnack-'
; RUN: not gcnc %s -mcpu=gfx90a:xnack- -mattr=+xnack -o - 2>&1 | grep 'mattr=+xnack contradicts -mcpu=gfx90a:xnack-'

define amdgpu_kernel void @k() {
  ret void
}

!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}

; A flag that cannot be obeyed is an error.
; RUN: not gcnc %s -mcpu=gfx900 -mattr=+wavefrontsize32 -o - 2>&1 | FileCheck %s --check-prefix=WAVES
; WAVES: error: {{.*}}waves of 32 lanes

; RUN: gcnc %s -mcpu=gfx900 -filetype=obj -o %t.o
; RUN: not gcnc run %t.o --max-vgpr 8 --kernel k --groups 1 --group-size 1 2>&1 | FileCheck %s --check-prefix=COMPILED
; COMPILED: error: {{.*}}.o is already compiled

define amdgpu_kernel void @k() {
  ret void
}

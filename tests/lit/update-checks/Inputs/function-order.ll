; RUN: mkdir %t && cd %t && cp %s input.ll
; RUN: test -e input.ll && gcnc input.ll -mcpu=gfx900 -o - | FileCheck %s
; RUN: gcnc %s -mcpu=gfx900 -filetype=obj -o %t.o && llvm-nm %t.o | FileCheck %s --check-prefix=SYMBOLS
; SYMBOLS: T device_function

  define void @device_function() {
  ret void
}

define amdgpu_kernel void @kernel() {
  ret void
}

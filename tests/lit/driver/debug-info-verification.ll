; LLVM's readers verify a module that has a "Debug Info Version" flag and abort on an error, and strip the debug
; information of a module without the flag. Neither happens in gcnc, for text or for bitcode.

; RUN: llvm-as %s -o %t.bc
; RUN: gcnc %s -mcpu=gfx900 -o - | FileCheck %s --check-prefixes=LINES,FLAGS
; RUN: gcnc %t.bc -mcpu=gfx900 -o - | FileCheck %s --check-prefixes=LINES,FLAGS
; RUN: sed '/^!llvm.module.flags/d' %s > %t.no-flags.ll && llvm-as -disable-verify %t.no-flags.ll -o %t.no-flags.bc
; RUN: gcnc %t.no-flags.ll -mcpu=gfx900 -o - | FileCheck %s --check-prefix=LINES
; RUN: gcnc %t.no-flags.bc -mcpu=gfx900 -o - | FileCheck %s --check-prefix=LINES
; FLAGS:      .amdhsa_code_object_version 4
; LINES:      .loc 1 11 0
; LINES:      global_store_dword

; RUN: sed 's/add i32 %%value/add i32 %%sum/' %s > %t.invalid.ll && llvm-as -disable-verify %t.invalid.ll -o %t.invalid.bc
; RUN: not gcnc %t.invalid.ll -mcpu=gfx900 -o - 2>&1 | FileCheck %s --check-prefix=INVALID
; RUN: not gcnc %t.invalid.bc -mcpu=gfx900 -o - 2>&1 | FileCheck %s --check-prefix=INVALID
; INVALID: gcnc: error: {{.*}} is not valid LLVM IR: Only PHI nodes may reference their own value

define amdgpu_kernel void @k(ptr addrspace(1) %output, i32 %value) !dbg !4 {
  %sum = add i32 %value, 1
  store i32 %sum, ptr addrspace(1) %output, !dbg !6
  ret void
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2, !3}
!0 = distinct !DICompileUnit(language: DW_LANG_C99, file: !1, emissionKind: LineTablesOnly)
!1 = !DIFile(filename: "k.cl", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !{i32 1, !"amdhsa_code_object_version", i32 400}
!4 = distinct !DISubprogram(name: "k", file: !1, line: 1, type: !5, spFlags: DISPFlagDefinition, unit: !0)
!5 = !DISubroutineType(types: !{})
!6 = !DILocation(line: 11, scope: !4)

; The launch trace has libomptarget's format, with the counts from the metadata note.
; RUN: llc -mcpu=gfx700 -filetype=obj %s -o %t.700.o
; RUN: llc -mcpu=gfx803 -filetype=obj %s -o %t.803.o
; RUN: llc -mcpu=gfx900 -filetype=obj %s -o %t.900.o
; RUN: ld.lld -shared %t.900.o -o %t.900.hsaco
; DEFINE: %{launch} = --kernel offloaded --groups 3,4 --group-size 16,2 --arg out:4:%t.out --arg i32:5
; DEFINE: %{check} = FileCheck %s --strict-whitespace < %t.log
; RUN: llvm-readelf --notes %t.700.o > %t.log
; RUN: gcnc run %t.700.o %{launch} --trace --trip-count 77 2>> %t.log && %{check}
; RUN: llvm-readelf --notes %t.803.o > %t.log
; RUN: gcnc run %t.803.o %{launch} --trace --trip-count 77 2>> %t.log && %{check}
; RUN: llvm-readelf --notes %t.900.o > %t.log
; RUN: env LIBOMPTARGET_KERNEL_TRACE=1 gcnc run %t.900.hsaco %{launch} --trip-count 77 2>> %t.log && %{check}

; CHECK: .name: {{ *}}offloaded
; CHECK: .sgpr_count: {{ *}}[[#SGPRS:]]
; CHECK: .vgpr_count: {{ *}}[[#VGPRS:]]
; CHECK: {{^}}DEVID: 0 SGN:2 ConstWGSize:256  args: 2 teamsXthrds:(  12X  32) reqd:(  12X  32) lds_usage:40B sgpr_count:[[#SGPRS]] vgpr_count:[[#VGPRS]] sgpr_spill_count:0 vgpr_spill_count:0 tripcount:77 n:offloaded{{$}}

; RUN: gcnc run %t.900.o --kernel no_arguments --groups 1 --group-size 1 --trace 2>&1 | FileCheck %s --check-prefix=DEFAULTS
; DEFAULTS: SGN:0 ConstWGSize:1024 args: 0 {{.*}} tripcount:0 n:no_arguments

; Without KERNEL_exec_mode, the mode is the third byte of KERNEL_kernel_environment.
; RUN: gcnc run %t.900.o --kernel configured --groups 1 --group-size 1 --trace 2>&1 | FileCheck %s --check-prefix=ENVIRONMENT
; ENVIRONMENT: SGN:3 {{.*}} n:configured

; RUN: env LIBOMPTARGET_KERNEL_TRACE=0 gcnc run %t.900.o %{launch} 2>&1 | count 0

; RUN: sed 's/vgpr_spill_count/vgpr_spill_xxxxx/g' %t.900.o > %t.keyless.o
; RUN: not gcnc run %t.keyless.o %{launch} --trace 2>&1 | FileCheck %s --check-prefix=KEYLESS
; KEYLESS: error: in function 'offloaded': the note lacks .vgpr_spill_count

target triple = "amdgcn-amd-amdhsa"

@offloaded_exec_mode = protected addrspace(1) constant i8 2
@offloaded_kernel_environment = protected addrspace(1) constant { i8, i8, i8 } { i8 0, i8 0, i8 1 }
@configured_kernel_environment = protected addrspace(1) constant { i8, i8, i8, i32 } { i8 1, i8 0, i8 3, i32 1 }
@shared = addrspace(3) global [10 x i32] poison

define amdgpu_kernel void @offloaded(ptr addrspace(1) %out, i32 %value) "amdgpu-flat-work-group-size"="1,256" {
  store volatile i32 %value, ptr addrspace(3) @shared
  store i32 %value, ptr addrspace(1) %out
  ret void
}

define amdgpu_kernel void @no_arguments() {
  ret void
}

define amdgpu_kernel void @configured() {
  ret void
}

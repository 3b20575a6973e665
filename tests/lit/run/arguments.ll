; The kernel receives each form of --arg, and a launch that does not match the kernel is rejected.
; RUN: llc -mcpu=gfx900 -filetype=obj %s -o %t.o
; RUN: printf 'abcd' > %t.in
; DEFINE: %{run} = gcnc run %t.o --kernel echo
; DEFINE: %{one} = --groups 1 --group-size 1
; DEFINE: %{rest} = --arg inout:%t.in:%t.changed --arg i8:-2 --arg f16:1.5 --arg u64:0x1122334455667788 --arg bytes:a1a2a3a4
; RUN: %{run} %{one} --lds 20 --stats --arg out:28:%t.out %{rest} --arg lds:4 | FileCheck %s --check-prefix=STATS
; RUN: od -An -tx4 -w32 %t.out | FileCheck %s
; RUN: FileCheck %s --check-prefix=CHANGED < %t.changed

; The argument's LDS follows the dynamic LDS, aligned, and the kernel receives their total size.
; CHECK: 55667788 11223344 00003e00 000000fe a4a3a2a1 00000020 00000024
; CHANGED: bbcd
; STATS:      waves: 1
; STATS-NEXT: instructions: {{[1-9][0-9]+}}
; STATS-NEXT: scratch dwords: 2
; STATS-NEXT: lane moves: 0
; STATS-NEXT: occupancy: 10
; STATS-NEXT: estimated cycles: {{[1-9][0-9]+}}

; After a fault, no output file is written.
; RUN: rm %t.out %t.changed
; RUN: not %{run} %{one} --arg out:24:%t.out %{rest} --arg lds:4 2>&1 | FileCheck %s --check-prefix=FAULT
; RUN: not %{run} %{one} --max-steps 3 --arg out:28:%t.out %{rest} --arg lds:4 2>&1 | FileCheck %s --check-prefix=STEPS
; RUN: test ! -e %t.out -a ! -e %t.changed
; FAULT: error: kernel 'echo' at 0x{{[0-9a-f]+}}, `global_store_{{.*}}`: access out of bounds: {{.*}} of argument 1, which has 24 bytes, in lane 0
; STEPS: step budget exceeded: the launch has not ended after 3 instructions

; DEFINE: %{all} = --arg out:28:%t.out %{rest} --arg lds:4
; RUN: not gcnc run %t.o --kernel other %{one} 2> %t.log
; RUN: not %{run} %{one} %{rest} 2>> %t.log
; RUN: not %{run} %{one} --arg i32:0 %{rest} --arg lds:4 2>> %t.log
; RUN: not %{run} %{one} --arg out:99999999999:%t.out %{rest} --arg lds:4 2>> %t.log
; RUN: not %{run} %{one} %{all} --lds 65536 2>> %t.log
; RUN: not %{run} --groups 1 --group-size 64,64 %{all} 2>> %t.log
; RUN: not %{run} --groups 4294967295,4294967295,4294967295 --group-size 1 %{all} 2>> %t.log
; RUN: not %{run} %{one} --arg i8:256 2>> %t.log
; RUN: not %{run} --groups 0 --group-size 1 2>> %t.log
; RUN: FileCheck %s --check-prefix=REJECTED < %t.log
; REJECTED: there is no kernel "other"; the code object has ["echo"]
; REJECTED: the kernel takes 7 arguments, not 5
; REJECTED: argument 1 must be a buffer, not a value of 4 bytes
; REJECTED: the buffers take more than the limit of 2147483648 bytes
; REJECTED: a group needs 65540 bytes of LDS
; REJECTED: a group of 4096 work-items is larger than the kernel's maximum of 1024
; REJECTED: beyond the limit of 4194304 waves
; REJECTED: 256 does not fit in 8 bits
; REJECTED: each at least 1

target triple = "amdgcn-amd-amdhsa"

%Echo = type <{ i64, half, i16, i8, [3 x i8], <4 x i8>, ptr addrspace(3), i32 }>

define amdgpu_kernel void @echo(ptr addrspace(1) %out, ptr addrspace(1) %text, i8 %byte, half %half, i64 %long,
                                <4 x i8> %bytes, ptr addrspace(3) %lds) {
  %stack_slot = alloca i32, addrspace(5)
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %size.at = getelementptr i8, ptr addrspace(4) %hidden, i32 120
  %size = load i32, ptr addrspace(4) %size.at
  store volatile i32 %size, ptr addrspace(5) %stack_slot
  %reloaded = load volatile i32, ptr addrspace(5) %stack_slot
  store i32 0, ptr addrspace(3) %lds
  %1 = insertvalue %Echo zeroinitializer, i64 %long, 0
  %2 = insertvalue %Echo %1, half %half, 1
  %3 = insertvalue %Echo %2, i8 %byte, 3
  %4 = insertvalue %Echo %3, <4 x i8> %bytes, 5
  %5 = insertvalue %Echo %4, ptr addrspace(3) %lds, 6
  %6 = insertvalue %Echo %5, i32 %reloaded, 7
  store %Echo %6, ptr addrspace(1) %out
  %old = atomicrmw add ptr addrspace(1) %text, i32 1 monotonic
  ret void
}

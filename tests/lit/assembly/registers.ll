; A template that is only a comment still has its operands in registers, and its clobbers count as used registers.
; RUN: gcnc %s -mcpu=gfx90a -verify-machineinstrs -o %t.s && FileCheck %s < %t.s
; RUN: llvm-mc -triple=amdgcn-amd-amdhsa -mcpu=gfx90a -filetype=obj %t.s -o %t.mc.o
; RUN: gcnc %s -mcpu=gfx90a -filetype=obj -o %t.o
; RUN: llvm-objcopy -O binary -j .text %t.mc.o %t.mc.text && llvm-objcopy -O binary -j .text %t.o %t.text
; RUN: cmp %t.mc.text %t.text

; A round trip through MIR produces the same code.
; RUN: gcnc %s -mcpu=gfx90a -stop-after=finalize-isel -o %t.mir && gcnc %t.mir -mcpu=gfx90a -start-after=finalize-isel -o - | diff - %t.s
; RUN: gcnc %s -mcpu=gfx90a -stop-after=regalloc -o %t.mir && gcnc %t.mir -mcpu=gfx90a -start-after=regalloc -o - | diff - %t.s
; RUN: gcnc %s -mcpu=gfx90a -stop-after=hazards -o %t.mir && gcnc %t.mir -mcpu=gfx90a -start-after=hazards -o - | diff - %t.s

; CHECK-LABEL: {{^}}pins:
; CHECK:      ;;#ASMSTART
; CHECK-NEXT: ; def v7 s[4:7] a[2:3]
; CHECK-NEXT: ;;#ASMEND
; CHECK-NEXT: v_mov_b32_e32 v9, v7
; CHECK-NEXT: ;;#ASMSTART
; CHECK-NEXT: ; use v9 s[4:7] a[2:3]
; CHECK: NumVgprs: 10
; CHECK: NumAgprs: 4
define amdgpu_kernel void @pins() {
  %all = call { i32, <4 x i32>, i64 } asm sideeffect "; def $0 $1 ${2}", "={v7},={s[4:7]},={a[2:3]}"()
  %v = extractvalue { i32, <4 x i32>, i64 } %all, 0
  %s = extractvalue { i32, <4 x i32>, i64 } %all, 1
  %a = extractvalue { i32, <4 x i32>, i64 } %all, 2
  call void asm sideeffect "; use $0 $1 $2", "{v9},s,a"(i32 %v, <4 x i32> %s, i64 %a)
  ret void
}

; CHECK-LABEL: {{^}}clobbers:
; CHECK: TotalNumSgprs: 47
; CHECK: NumVgprs: 64
; CHECK: NumAgprs: 9
define amdgpu_kernel void @clobbers() {
  call void asm sideeffect "", "~{v63},~{s[37:42]},~{a8},~{vcc},~{scc},~{m0},~{memory},~{dirflag}"()
  ret void
}

; CHECK-LABEL: {{^}}widest:
; CHECK: ; def v[0:31]
; CHECK-NOT: v_mov
; CHECK: ; use v[0:31]
define amdgpu_kernel void @widest() {
  %all = call <32 x i32> asm sideeffect "; def $0", "=v"()
  call void asm sideeffect "; use $0", "v"(<32 x i32> %all)
  ret void
}

; CHECK-LABEL: {{^}}spilled:
; CHECK: ; def s[[#]]
; CHECK: v_writelane_b32
; CHECK: ; all
; CHECK: v_readlane_b32 [[RELOADED:s[0-9]+]]
; CHECK: ; use [[RELOADED]]
; CHECK: SGPRs Spill: 1
define amdgpu_kernel void @spilled() "amdgpu-num-sgpr"="20" {
  %value = call i32 asm sideeffect "; def $0", "=s"()
  call void asm sideeffect "; all", "~{s[0:15]},~{vcc}"()
  call void asm sideeffect "; use $0", "s"(i32 %value)
  ret void
}

; CHECK-LABEL: {{^}}waits:
; CHECK:      s_load_dword [[ARGUMENT:s[0-9]+]]
; CHECK-NEXT: s_waitcnt lgkmcnt(0)
; CHECK-NEXT: ;;#ASMSTART
; CHECK-NEXT: ; use [[ARGUMENT]]
define amdgpu_kernel void @waits(i32 %argument) {
  call void asm sideeffect "; use $0", "r"(i32 %argument)
  ret void
}

; CHECK-LABEL: {{^}}first_lane:
; CHECK: v_readfirstlane_b32 [[FIRST:s[0-9]+]]
; CHECK: ; use [[FIRST]]
define amdgpu_kernel void @first_lane() {
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  call void asm sideeffect "; use $0", "s"(i32 %item)
  ret void
}

; CHECK-LABEL: {{^}}constants:
; CHECK: ; 0xffffffffffffffef 1 0x12c 300 -300 0x3f800000 0xffffff9c 3 $0 é
define amdgpu_kernel void @constants() {
  call void asm sideeffect "; $0 $1 $2 ${2:c} ${2:n} $3 $4 $5 $$0 é", "i,n,i,A,B,vi"(i32 -17, i1 true, i16 300, float 1.0, i32 -100, i32 3)
  ret void
}

; CHECK-LABEL: {{^}}unused:
; CHECK-NOT: ; gone
; CHECK: ; kept
; CHECK-NOT: ; gone
; CHECK: s_endpgm
define amdgpu_kernel void @unused() {
  %gone = call i32 asm "; gone", "=v"()
  %kept = call i32 asm sideeffect "; kept", "=v"()
  ret void
}

; CHECK-LABEL: {{^}}guarded:
; CHECK: s_cbranch_execz
; CHECK: s_setprio 2
define amdgpu_kernel void @guarded() {
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %few = icmp ult i32 %item, 3
  br i1 %few, label %some, label %all
some:
  call void asm sideeffect "s_setprio 2", ""()
  br label %all
all:
  ret void
}

; CHECK-LABEL: {{^}}verbatim:
; CHECK:      s_mov_b32 [[COPY:s[0-9]+]], 0x100
; CHECK-NEXT: v_mov_b32_e64 v{{[0-9]+}}, [[COPY]]
; CHECK-NEXT: ; why
define amdgpu_kernel void @verbatim() {
  %unused = call { i32, i32 } asm sideeffect "s_mov_b32 $0, 256\0A\09v_mov_b32_e64 $1, $0 // why", "=s,=v"()
  ret void
}

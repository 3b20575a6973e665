; A SIMD has 800 SGPRs, and under the HSA trap handler a wave takes its count rounded up to 16, plus 16.
; RUN: gcnc %s -mcpu=gfx942 -filetype=obj -o %t && gcnc report %t --format json | FileCheck %s
; CHECK: "name": "sgprs_80"
; CHECK: "occupancy": 8
; CHECK: "name": "sgprs_92"
; CHECK: "sgpr_count": 80
; CHECK: "occupancy": 7
; CHECK: "name": "sgprs_100"
; CHECK: "occupancy": 6
; CHECK: "name": "minimum_8_waves"
; CHECK: "occupancy": 8
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @sgprs_80() #0 {
  call void asm sideeffect "", "~{s73}"()
  ret void
}

define amdgpu_kernel void @sgprs_92() #0 {
  call void asm sideeffect "", "~{s85}"()
  ret void
}

define amdgpu_kernel void @sgprs_100() #0 {
  call void asm sideeffect "", "~{s93}"()
  ret void
}

define amdgpu_kernel void @minimum_8_waves() #1 {
  %value0 = call <8 x i32> asm sideeffect "; define $0", "=s"()
  %value1 = call <8 x i32> asm sideeffect "; define $0", "=s"()
  %value2 = call <8 x i32> asm sideeffect "; define $0", "=s"()
  %value3 = call <8 x i32> asm sideeffect "; define $0", "=s"()
  %value4 = call <8 x i32> asm sideeffect "; define $0", "=s"()
  %value5 = call <8 x i32> asm sideeffect "; define $0", "=s"()
  %value6 = call <8 x i32> asm sideeffect "; define $0", "=s"()
  %value7 = call <8 x i32> asm sideeffect "; define $0", "=s"()
  %value8 = call <8 x i32> asm sideeffect "; define $0", "=s"()
  %value9 = call <8 x i32> asm sideeffect "; define $0", "=s"()
  %value10 = call <8 x i32> asm sideeffect "; define $0", "=s"()
  %value11 = call <8 x i32> asm sideeffect "; define $0", "=s"()
  %value12 = call <8 x i32> asm sideeffect "; define $0", "=s"()
  call void asm sideeffect "; use $0", "s"(<8 x i32> %value0)
  call void asm sideeffect "; use $0", "s"(<8 x i32> %value1)
  call void asm sideeffect "; use $0", "s"(<8 x i32> %value2)
  call void asm sideeffect "; use $0", "s"(<8 x i32> %value3)
  call void asm sideeffect "; use $0", "s"(<8 x i32> %value4)
  call void asm sideeffect "; use $0", "s"(<8 x i32> %value5)
  call void asm sideeffect "; use $0", "s"(<8 x i32> %value6)
  call void asm sideeffect "; use $0", "s"(<8 x i32> %value7)
  call void asm sideeffect "; use $0", "s"(<8 x i32> %value8)
  call void asm sideeffect "; use $0", "s"(<8 x i32> %value9)
  call void asm sideeffect "; use $0", "s"(<8 x i32> %value10)
  call void asm sideeffect "; use $0", "s"(<8 x i32> %value11)
  call void asm sideeffect "; use $0", "s"(<8 x i32> %value12)
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="256,256" }
attributes #1 = { "amdgpu-flat-work-group-size"="256,256" "amdgpu-waves-per-eu"="8" }

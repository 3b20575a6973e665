; A limit that cannot be kept is refused with the smallest that can: that one works, and the one below does not.
; DEFINE: %{flag} =
; DEFINE: %{compile} = gcnc %s -mcpu=gfx900 -filetype=null %{flag}
; DEFINE: %{tight} = sed 's/.* is //' %t | xargs -I N sh -c '%{compile} N && ! %{compile} $((N - 1))'

; REDEFINE: %{flag} = --max-sgpr
; RUN: not %{compile} 2 2> %t && FileCheck %s -DBANK=SGPR < %t && %{tight}
; REDEFINE: %{flag} = --max-vgpr
; RUN: not %{compile} 2 2> %t && FileCheck %s -DBANK=VGPR < %t && %{tight}
; CHECK: gcnc: error: in function 'k': a limit of 2 [[BANK]]s cannot be kept; the smallest that works is {{[0-9]+$}}

; RUN: not gcnc %s -mcpu=gfx942 --max-sgpr 2 --max-vgpr 2 -o %t 2>&1 | FileCheck %s --check-prefix=BOTH
; BOTH: a limit of 2 SGPRs cannot be kept; the smallest that works is [[#]], with [[#]] VGPRs ("amdgpu-num-vgpr"="[[#]]")
define amdgpu_kernel void @k(ptr addrspace(1) %p) {
  %x = load volatile double, ptr addrspace(1) %p
  %y = load volatile double, ptr addrspace(1) %p
  %z = fmul double %x, %y
  store double %z, ptr addrspace(1) %p
  ret void
}

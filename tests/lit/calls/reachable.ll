; Only reachable code is compiled, so a library's code for other GPUs is no error if control constants guard it.
; RUN: gcnc -mcpu=gfx803 %s -o - | FileCheck %s --implicit-check-not=newer --implicit-check-not=unused
; RUN: sed 's/constant i32 8003/externally_initialized &/' %s | not gcnc -mcpu=gfx803 - -o - 2>&1 | FileCheck %s --check-prefix=REACHABLE
; RUN: sed 's/^@version = linkonce_odr/@version = weak/' %s | not gcnc -mcpu=gfx803 - -o - 2>&1 | FileCheck %s --check-prefix=REACHABLE
target triple = "amdgcn-amd-amdhsa"

@version = linkonce_odr addrspace(4) constant i32 8003

declare void @unused_elsewhere()

; REACHABLE: in function 'newer': unsupported: llvm.amdgcn.udot4 on gfx803
define internal i32 @newer(i32 %x) "target-features"="+dot7-insts" {
  %y = call i32 @llvm.amdgcn.udot4(i32 %x, i32 %x, i32 0, i1 false)
  ret i32 %y
}

define linkonce_odr i32 @unused_caller(i32 %x) {
  %y = call i32 @newer(i32 %x)
  ret i32 %y
}

define internal void @unused() {
  call void @unused_elsewhere()
  ret void
}

; CHECK-LABEL: {{^}}exported:
; CHECK-NOT: s_swappc
; CHECK: s_setpc_b64
define i32 @exported(i32 %x) {
entry:
  %version = load i32, ptr addrspace(4) @version
  %is_new = icmp sge i32 %version, 9006
  br i1 %is_new, label %new, label %exit
new:
  %y = call i32 @newer(i32 %x)
  br label %exit
exit:
  %result = phi i32 [ %x, %entry ], [ %y, %new ]
  ret i32 %result
}

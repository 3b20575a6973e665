; The scaling after the loop is the same node as that inside it, but only the second has its flag read. The flag must
; leave the loop lane by lane, like any other value. Lane 0 scales a huge numerator last, and the others a small one.
; RUN: gcnc run %s -mcpu=gfx900 --kernel k --groups 1 --group-size 3 --arg out:12:%t
; RUN: od -An -tu4 %t | FileCheck %s
; CHECK: 1 0 0

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr i32, ptr addrspace(1) %out, i32 %item
  br label %loop
loop:
  %trip = phi i32 [ 0, %entry ], [ %next, %loop ]
  %x = phi float [ 0x47D0000000000000, %entry ], [ 1.0, %loop ]
  %inside = call { float, i1 } @llvm.amdgcn.div.scale.f32(float %x, float 1.5, i1 true)
  %scaled = extractvalue { float, i1 } %inside, 0
  store volatile float %scaled, ptr addrspace(1) %mine
  %next = add i32 %trip, 1
  %again = icmp ult i32 %trip, %item
  br i1 %again, label %loop, label %exit
exit:
  %outside = call { float, i1 } @llvm.amdgcn.div.scale.f32(float %x, float 1.5, i1 true)
  %flag = extractvalue { float, i1 } %outside, 1
  %bit = zext i1 %flag to i32
  store i32 %bit, ptr addrspace(1) %mine
  ret void
}

; A frozen uniform phi has one value for the whole wave, even where it is poison and lives in a VGPR.
; RUN: gcnc run %s -mcpu=gfx900 --kernel k --groups 1 --group-size 4 --arg out:16:%t --arg i32:0
; RUN: od -An -tu4 %t | FileCheck %s
; CHECK: [[ANY:[0-9]+]] [[ANY]] [[ANY]] [[ANY]]{{$}}

define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %n) {
entry:
  %skip = icmp eq i32 %n, 0
  br i1 %skip, label %join, label %load
load:
  %loaded = load volatile i32, ptr addrspace(1) %out
  br label %join
join:
  %maybe = phi i32 [ poison, %entry ], [ %loaded, %load ]
  %frozen = freeze i32 %maybe
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr i32, ptr addrspace(1) %out, i32 %item
  store i32 %frozen, ptr addrspace(1) %mine
  ret void
}

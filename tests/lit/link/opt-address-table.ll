; --opt preserves a table of addresses. The odd size of the strings also misaligns the start of the code segment.
; RUN: gcnc %s -mcpu=gfx900 --opt -filetype=hsaco -o %t.hsaco
; RUN: gcnc run %t.hsaco --kernel k --groups 1 --group-size 3 --arg out:3:%t.out
; RUN: FileCheck %s < %t.out
; RUN: llvm-readelf -l %t.hsaco | FileCheck %s --check-prefix=SEGMENT

; CHECK: xyz
; SEGMENT: LOAD 0x{{[0-9a-f]*[13579bdf]}} {{.*}} R E
@x = private unnamed_addr addrspace(4) constant [2 x i8] c"x\00"
@y = private unnamed_addr addrspace(4) constant [2 x i8] c"y\00"
@z = private unnamed_addr addrspace(4) constant [3 x i8] c"zz\00"
@names = private unnamed_addr addrspace(4) constant [3 x ptr addrspace(4)] [ptr addrspace(4) @x, ptr addrspace(4) @y, ptr addrspace(4) @z]

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %entry = getelementptr inbounds [3 x ptr addrspace(4)], ptr addrspace(4) @names, i32 0, i32 %id
  %name = load ptr addrspace(4), ptr addrspace(4) %entry
  %initial = load i8, ptr addrspace(4) %name
  %own = getelementptr i8, ptr addrspace(1) %out, i32 %id
  store i8 %initial, ptr addrspace(1) %own
  ret void
}

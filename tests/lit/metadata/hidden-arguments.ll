; The code loads hidden arguments from the offsets that the note declares.
; RUN: gcnc run %s -mcpu=gfx700 --kernel k --groups 3,2 --group-size 5,7 --arg i8:1 out:8:%t && od -An -td4 %t | FileCheck %s
; RUN: gcnc run %s -mcpu=gfx803 --kernel k --groups 3,2 --group-size 5,7 --arg i8:1 out:8:%t && od -An -td4 %t | FileCheck %s
; RUN: gcnc run %s -mcpu=gfx900 --kernel k --groups 3,2 --group-size 5,7 --arg i8:1 out:8:%t && od -An -td4 %t | FileCheck %s
; RUN: gcnc %s -mcpu=gfx900 --amdhsa-code-object-version=5 -filetype=obj -o %t.o
; RUN: gcnc run %t.o --kernel k --groups 3,2 --group-size 5,7 --arg i8:1 out:8:%t && od -An -td4 %t | FileCheck %s

; CHECK: 3 7
define amdgpu_kernel void @k(i8 %unused, ptr addrspace(1) %out) {
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %block_count_x = load i32, ptr addrspace(4) %hidden
  %field = getelementptr i8, ptr addrspace(4) %hidden, i64 14
  %group_size_y = load i16, ptr addrspace(4) %field
  %second = getelementptr i8, ptr addrspace(1) %out, i64 4
  store i32 %block_count_x, ptr addrspace(1) %out
  store i16 %group_size_y, ptr addrspace(1) %second
  ret void
}

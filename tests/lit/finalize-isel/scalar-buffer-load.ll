; s_buffer_load ignores the descriptor's format, swizzle and add-tid bits, so no vector load may replace it.
; RUN: gcnc %s -mcpu=gfx900 -verify-machineinstrs -o - | FileCheck %s --implicit-check-not='{{\sbuffer_load}}'
; CHECK-LABEL: read_constant:
; CHECK: s_buffer_load_dword s{{[0-9]+}}, s[{{[0-9:]+}}], 0x4{{$}}
; CHECK-LABEL: read_wide:
; CHECK: s_buffer_load_dwordx16 {{.*}} glc

; RUN: python3 -c "import array, sys; sys.stdout.buffer.write(array.array('I', range(100, 116)))" > %t.in
; RUN: sed 's/, i32 1)$/, i32 0)/' %s > %t.ll
; DEFINE: %{run} = gcnc run %t.ll --kernel read_divergent --groups 1 --group-size 4 --arg out:64:%t in:%t.in
; DEFINE: %{check} = od -An -tu4 -v -w16 %t | FileCheck %s --check-prefix=RESULT
; RUN: %{run} -mcpu=gfx700 && %{check}
; RUN: %{run} -mcpu=gfx803 && %{check}
; RUN: %{run} -mcpu=gfx942 && %{check}
; RESULT: 100 101 102 101
; RESULT-NEXT: 102 103 104 102
; RESULT-NEXT: 104 105 106 103
; RESULT-NEXT: 106 107 108 104

target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @read_constant(ptr addrspace(1) %output, i64 %base) {
  %halves = bitcast i64 %base to <2 x i32>
  %resource = shufflevector <2 x i32> %halves, <2 x i32> <i32 64, i32 0>, <4 x i32> <i32 0, i32 1, i32 2, i32 3>
  %value = call i32 @llvm.amdgcn.s.buffer.load.i32(<4 x i32> %resource, i32 4, i32 0)
  store i32 %value, ptr addrspace(1) %output
  ret void
}

define amdgpu_kernel void @read_wide(ptr addrspace(1) %output, <4 x i32> %resource, i32 %offset) {
  %values = call <16 x i32> @llvm.amdgcn.s.buffer.load.v16i32(<4 x i32> %resource, i32 %offset, i32 1)
  store <16 x i32> %values, ptr addrspace(1) %output
  ret void
}

; The first load has a divergent offset, and the second a divergent descriptor. DATA_FORMAT is 0 in both.
define amdgpu_kernel void @read_divergent(ptr addrspace(1) %output, ptr addrspace(1) %input) {
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %base = ptrtoint ptr addrspace(1) %input to i64
  %halves = bitcast i64 %base to <2 x i32>
  %resource = shufflevector <2 x i32> %halves, <2 x i32> <i32 64, i32 0>, <4 x i32> <i32 0, i32 1, i32 2, i32 3>
  %offset = shl i32 %lane, 3
  %triple = call <3 x i32> @llvm.amdgcn.s.buffer.load.v3i32(<4 x i32> %resource, i32 %offset, i32 0)
  %element = getelementptr i32, ptr addrspace(1) %input, i32 %lane
  %lane_base = ptrtoint ptr addrspace(1) %element to i64
  %lane_halves = bitcast i64 %lane_base to <2 x i32>
  %lane_resource = shufflevector <2 x i32> %lane_halves, <2 x i32> <i32 8, i32 0>, <4 x i32> <i32 0, i32 1, i32 2, i32 3>
  %single = call i32 @llvm.amdgcn.s.buffer.load.i32(<4 x i32> %lane_resource, i32 4, i32 0)
  %widened = shufflevector <3 x i32> %triple, <3 x i32> poison, <4 x i32> <i32 0, i32 1, i32 2, i32 poison>
  %row = insertelement <4 x i32> %widened, i32 %single, i32 3
  %address = getelementptr <4 x i32>, ptr addrspace(1) %output, i32 %lane
  store <4 x i32> %row, ptr addrspace(1) %address
  ret void
}

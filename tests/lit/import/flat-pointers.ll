; Uses of a flat pointer into LDS, other than memory accesses, read its 64-bit value.
; RUN: gcnc run %s -mcpu=gfx803 --kernel outside --groups 1 --group-size 1 --arg out:28:%t --arg i64:4294967296
; RUN: od -An -tu4 -w28 %t | FileCheck %s
; RUN: gcnc run %s -mcpu=gfx942 --kernel outside --groups 1 --group-size 1 --arg out:28:%t --arg i64:4294967296
; RUN: od -An -tu4 -w28 %t | FileCheck %s
; CHECK: {{^ *}}42 0 1 0 1 24 1{{$}}

@tile = internal addrspace(3) global [4 x i32] poison, align 16

define internal i32 @load_one_based(ptr %base, i32 %index) noinline {
  %address = getelementptr i32, ptr %base, i32 %index
  %value = load i32, ptr %address
  ret i32 %value
}

define amdgpu_kernel void @outside(ptr addrspace(1) %out, i64 %four_gib) {
  store i32 42, ptr addrspace(3) @tile
  %flat = addrspacecast ptr addrspace(3) @tile to ptr
  %loaded = call i32 @load_one_based(ptr getelementptr (i32, ptr addrspacecast (ptr addrspace(3) @tile to ptr), i64 -1), i32 1)

  %far = getelementptr i8, ptr %flat, i64 %four_gib
  %far.is.shared = call i1 @llvm.amdgcn.is.shared(ptr %far)
  %minus = sub i64 0, %four_gib
  %back = getelementptr i8, ptr %far, i64 %minus
  %back.is.shared = call i1 @llvm.amdgcn.is.shared(ptr %back)
  %far.is.equal = icmp eq ptr %far, %flat

  %masked = call ptr @llvm.ptrmask(ptr %flat, i64 15)
  %masked.is.null = icmp eq ptr %masked, null

  %is.zero = icmp eq i64 %four_gib, 0
  %null = select i1 %is.zero, ptr %flat, ptr null
  %past.null = getelementptr i8, ptr %null, i64 24
  %segment = addrspacecast ptr %past.null to ptr addrspace(3)
  %segment.bits = ptrtoint ptr addrspace(3) %segment to i32
  %segment.null = addrspacecast ptr %null to ptr addrspace(3)
  %null.is.kept = icmp eq ptr addrspace(3) %segment.null, addrspacecast (ptr null to ptr addrspace(3))

  %bits.1 = insertelement <7 x i1> zeroinitializer, i1 %far.is.shared, i32 1
  %bits.2 = insertelement <7 x i1> %bits.1, i1 %back.is.shared, i32 2
  %bits.3 = insertelement <7 x i1> %bits.2, i1 %far.is.equal, i32 3
  %bits.4 = insertelement <7 x i1> %bits.3, i1 %masked.is.null, i32 4
  %bits.6 = insertelement <7 x i1> %bits.4, i1 %null.is.kept, i32 6
  %words = zext <7 x i1> %bits.6 to <7 x i32>
  %words.0 = insertelement <7 x i32> %words, i32 %loaded, i32 0
  %words.5 = insertelement <7 x i32> %words.0, i32 %segment.bits, i32 5
  store <7 x i32> %words.5, ptr addrspace(1) %out, align 4
  ret void
}

; A pointer that is only accessed needs no aperture, and its array is promoted to registers.
; RUN: gcnc %s -mcpu=gfx900 -o - | %{code} | FileCheck %s --check-prefix=ACCESS
; ACCESS-LABEL: only_accessed:
; ACCESS-NOT: {{private_base|scratch_|buffer_|flat_}}
; ACCESS: s_endpgm
define amdgpu_kernel void @only_accessed(ptr addrspace(1) %out, i64 %index) {
  %array = alloca [4 x i32], align 16, addrspace(5)
  %flat = addrspacecast ptr addrspace(5) %array to ptr
  store <4 x i32> <i32 2, i32 3, i32 5, i32 7>, ptr %flat
  %before = getelementptr i32, ptr %flat, i64 -1
  %frozen = freeze ptr %before
  %element = getelementptr i32, ptr %frozen, i64 %index
  %private = addrspacecast ptr %element to ptr addrspace(5)
  %value = load i32, ptr addrspace(5) %private
  store i32 %value, ptr addrspace(1) %out
  ret void
}

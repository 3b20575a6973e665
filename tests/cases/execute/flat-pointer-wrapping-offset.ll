; Integer views of flat pointers that getelementptr without inbounds moved off a private array: one byte before it,
; and with a tag in the high dword.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %n) #0 {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %input = getelementptr i32, ptr addrspace(1) %in, i32 %t
  %output = getelementptr i32, ptr addrspace(1) %out, i32 %t
  %x = load i32, ptr addrspace(1) %input, align 4
  %array = alloca [4 x i32], align 4, addrspace(5)
  store volatile i32 %x, ptr addrspace(5) %array, align 4
  %flat = addrspacecast ptr addrspace(5) %array to ptr
  %start = ptrtoint ptr %flat to i64
  %low = and i32 %x, 3
  %back = sub i32 0, %low
  %before = getelementptr i8, ptr %flat, i32 %back
  %before.bits = ptrtoint ptr %before to i64
  %distance = sub i64 %start, %before.bits
  %distance.high = lshr i64 %distance, 32
  %distance.high32 = trunc i64 %distance.high to i32
  %row0 = getelementptr i32, ptr addrspace(1) %output, i32 0
  store i32 %distance.high32, ptr addrspace(1) %row0, align 4
  %is.null = icmp eq ptr %before, null
  %is.null32 = zext i1 %is.null to i32
  %row1 = getelementptr i32, ptr addrspace(1) %output, i32 128
  store i32 %is.null32, ptr addrspace(1) %row1, align 4
  %low64 = zext i32 %low to i64
  %tag = shl i64 %low64, 56
  %tagged = getelementptr i8, ptr %flat, i64 %tag
  %tagged.bits = ptrtoint ptr %tagged to i64
  %difference = sub i64 %tagged.bits, %start
  %tag.read = lshr i64 %difference, 56
  %tag.read32 = trunc i64 %tag.read to i32
  %row2 = getelementptr i32, ptr addrspace(1) %output, i32 256
  store i32 %tag.read32, ptr addrspace(1) %row2, align 4
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()

attributes #0 = { nounwind "amdgpu-flat-work-group-size"="1,256" }

; A select and a branch on a frozen value agree, even if the value is found to be undefined only by the optimizer.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %n) {
entry:
  %slot = alloca i32, align 4, addrspace(5)
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %output = getelementptr [2 x i32], ptr addrspace(1) %out, i32 %id
  %uninitialized = load i32, ptr addrspace(5) %slot
  br label %loop
loop:
  %undefined = phi i32 [ poison, %entry ], [ %undefined, %loop ]
  %count = phi i32 [ 0, %entry ], [ %next.count, %loop ]
  %next.count = add i32 %count, 1
  %continues = icmp ult i32 %next.count, %n
  br i1 %continues, label %loop, label %exit
exit:
  %frozen = freeze i32 %undefined
  %frozen.load = freeze i32 %uninitialized
  %is.odd = trunc i32 %id to i1
  %nonzero = add i32 %id, 7
  %selected = select i1 %is.odd, i32 %frozen, i32 %nonzero
  %selected.load = select i1 %is.odd, i32 %frozen.load, i32 %nonzero
  br i1 %is.odd, label %odd, label %join
odd:
  %difference = sub i32 %selected, %frozen
  %difference.load = sub i32 %selected.load, %frozen.load
  %differences = or i32 %difference, %difference.load
  store volatile i32 %differences, ptr addrspace(1) %output
  br label %join
join:
  %partial = insertelement <2 x i16> poison, i16 9, i32 0
  %record = insertvalue { i1, <2 x i16> } poison, <2 x i16> %partial, 1
  %frozen.record = freeze { i1, <2 x i16> } %record
  %flag = extractvalue { i1, <2 x i16> } %frozen.record, 0
  %pair = extractvalue { i1, <2 x i16> } %frozen.record, 1
  %low = extractelement <2 x i16> %pair, i32 0
  %not.flag = xor i1 %flag, true
  %either = or i1 %flag, %not.flag
  %result = select i1 %either, i16 %low, i16 0
  %second = getelementptr i32, ptr addrspace(1) %output, i32 1
  store i16 %result, ptr addrspace(1) %second
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()

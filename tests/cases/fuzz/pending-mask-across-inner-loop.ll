; trial v1: {"seed":96,"compiler":"gcnc","gpu":"gfx900","limits":{"sgpr":null,"vgpr":null},"flags":["-verify-machineinstrs"],"approximation":null}
; The mask of %else is pending while the other lanes are in a divergent loop, whose exit branches over %else.
define amdgpu_kernel void @k96(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %a, i64 %b, i8 %c, i16 %d, float %e, double %f) {
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %slice = getelementptr [128 x i8], ptr addrspace(1) %out, i32 %item
  %odd = trunc i32 %item to i1
  br i1 %odd, label %then, label %else
then:
  %positive = icmp sgt i32 %a, 0
  store volatile i32 1, ptr addrspace(1) %slice
  br i1 %positive, label %loop, label %else
loop:
  %iteration = phi i32 [ 0, %then ], [ %next, %loop ]
  %next = add i32 %iteration, 9
  %should_repeat = icmp ult i32 %next, %item
  br i1 %should_repeat, label %loop, label %end
else:
  store volatile i32 2, ptr addrspace(1) %slice
  br label %end
end:
  %result = phi i32 [ %next, %loop ], [ 3, %else ]
  store volatile i32 %result, ptr addrspace(1) %slice
  ret void
}

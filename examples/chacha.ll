; ChaCha's block function for a key and a nonce of zeros: work-item i writes block i of the key stream.
; Sixteen words are live round the loop, so a small limit makes it spill.
;
;   gcnc examples/chacha.ll -mcpu=gfx900 --max-vgpr 12 -filetype=hsaco -o chacha.hsaco
;   gcnc run chacha.hsaco --kernel chacha --groups 1 --group-size 64 --arg out:4096:blocks.bin --arg i32:10
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @chacha(ptr addrspace(1) %blocks, i32 %double_rounds) {
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  br label %round

round:
  %done = phi i32 [ 0, %entry ], [ %done.next, %round ]
  %x0 = phi i32 [ 1634760805, %entry ], [ %x0.4, %round ]
  %x1 = phi i32 [ 857760878, %entry ], [ %x1.4, %round ]
  %x2 = phi i32 [ 2036477234, %entry ], [ %x2.4, %round ]
  %x3 = phi i32 [ 1797285236, %entry ], [ %x3.4, %round ]
  %x4 = phi i32 [ 0, %entry ], [ %x4.8, %round ]
  %x5 = phi i32 [ 0, %entry ], [ %x5.8, %round ]
  %x6 = phi i32 [ 0, %entry ], [ %x6.8, %round ]
  %x7 = phi i32 [ 0, %entry ], [ %x7.8, %round ]
  %x8 = phi i32 [ 0, %entry ], [ %x8.4, %round ]
  %x9 = phi i32 [ 0, %entry ], [ %x9.4, %round ]
  %x10 = phi i32 [ 0, %entry ], [ %x10.4, %round ]
  %x11 = phi i32 [ 0, %entry ], [ %x11.4, %round ]
  %x12 = phi i32 [ %item, %entry ], [ %x12.8, %round ]
  %x13 = phi i32 [ 0, %entry ], [ %x13.8, %round ]
  %x14 = phi i32 [ 0, %entry ], [ %x14.8, %round ]
  %x15 = phi i32 [ 0, %entry ], [ %x15.8, %round ]
  ; Column 0
  %x0.1 = add i32 %x0, %x4
  %x12.1 = xor i32 %x12, %x0.1
  %x12.2 = call i32 @llvm.fshl.i32(i32 %x12.1, i32 %x12.1, i32 16)
  %x8.1 = add i32 %x8, %x12.2
  %x4.1 = xor i32 %x4, %x8.1
  %x4.2 = call i32 @llvm.fshl.i32(i32 %x4.1, i32 %x4.1, i32 12)
  %x0.2 = add i32 %x0.1, %x4.2
  %x12.3 = xor i32 %x12.2, %x0.2
  %x12.4 = call i32 @llvm.fshl.i32(i32 %x12.3, i32 %x12.3, i32 8)
  %x8.2 = add i32 %x8.1, %x12.4
  %x4.3 = xor i32 %x4.2, %x8.2
  %x4.4 = call i32 @llvm.fshl.i32(i32 %x4.3, i32 %x4.3, i32 7)
  ; Column 1
  %x1.1 = add i32 %x1, %x5
  %x13.1 = xor i32 %x13, %x1.1
  %x13.2 = call i32 @llvm.fshl.i32(i32 %x13.1, i32 %x13.1, i32 16)
  %x9.1 = add i32 %x9, %x13.2
  %x5.1 = xor i32 %x5, %x9.1
  %x5.2 = call i32 @llvm.fshl.i32(i32 %x5.1, i32 %x5.1, i32 12)
  %x1.2 = add i32 %x1.1, %x5.2
  %x13.3 = xor i32 %x13.2, %x1.2
  %x13.4 = call i32 @llvm.fshl.i32(i32 %x13.3, i32 %x13.3, i32 8)
  %x9.2 = add i32 %x9.1, %x13.4
  %x5.3 = xor i32 %x5.2, %x9.2
  %x5.4 = call i32 @llvm.fshl.i32(i32 %x5.3, i32 %x5.3, i32 7)
  ; Column 2
  %x2.1 = add i32 %x2, %x6
  %x14.1 = xor i32 %x14, %x2.1
  %x14.2 = call i32 @llvm.fshl.i32(i32 %x14.1, i32 %x14.1, i32 16)
  %x10.1 = add i32 %x10, %x14.2
  %x6.1 = xor i32 %x6, %x10.1
  %x6.2 = call i32 @llvm.fshl.i32(i32 %x6.1, i32 %x6.1, i32 12)
  %x2.2 = add i32 %x2.1, %x6.2
  %x14.3 = xor i32 %x14.2, %x2.2
  %x14.4 = call i32 @llvm.fshl.i32(i32 %x14.3, i32 %x14.3, i32 8)
  %x10.2 = add i32 %x10.1, %x14.4
  %x6.3 = xor i32 %x6.2, %x10.2
  %x6.4 = call i32 @llvm.fshl.i32(i32 %x6.3, i32 %x6.3, i32 7)
  ; Column 3
  %x3.1 = add i32 %x3, %x7
  %x15.1 = xor i32 %x15, %x3.1
  %x15.2 = call i32 @llvm.fshl.i32(i32 %x15.1, i32 %x15.1, i32 16)
  %x11.1 = add i32 %x11, %x15.2
  %x7.1 = xor i32 %x7, %x11.1
  %x7.2 = call i32 @llvm.fshl.i32(i32 %x7.1, i32 %x7.1, i32 12)
  %x3.2 = add i32 %x3.1, %x7.2
  %x15.3 = xor i32 %x15.2, %x3.2
  %x15.4 = call i32 @llvm.fshl.i32(i32 %x15.3, i32 %x15.3, i32 8)
  %x11.2 = add i32 %x11.1, %x15.4
  %x7.3 = xor i32 %x7.2, %x11.2
  %x7.4 = call i32 @llvm.fshl.i32(i32 %x7.3, i32 %x7.3, i32 7)
  ; Diagonal 0
  %x0.3 = add i32 %x0.2, %x5.4
  %x15.5 = xor i32 %x15.4, %x0.3
  %x15.6 = call i32 @llvm.fshl.i32(i32 %x15.5, i32 %x15.5, i32 16)
  %x10.3 = add i32 %x10.2, %x15.6
  %x5.5 = xor i32 %x5.4, %x10.3
  %x5.6 = call i32 @llvm.fshl.i32(i32 %x5.5, i32 %x5.5, i32 12)
  %x0.4 = add i32 %x0.3, %x5.6
  %x15.7 = xor i32 %x15.6, %x0.4
  %x15.8 = call i32 @llvm.fshl.i32(i32 %x15.7, i32 %x15.7, i32 8)
  %x10.4 = add i32 %x10.3, %x15.8
  %x5.7 = xor i32 %x5.6, %x10.4
  %x5.8 = call i32 @llvm.fshl.i32(i32 %x5.7, i32 %x5.7, i32 7)
  ; Diagonal 1
  %x1.3 = add i32 %x1.2, %x6.4
  %x12.5 = xor i32 %x12.4, %x1.3
  %x12.6 = call i32 @llvm.fshl.i32(i32 %x12.5, i32 %x12.5, i32 16)
  %x11.3 = add i32 %x11.2, %x12.6
  %x6.5 = xor i32 %x6.4, %x11.3
  %x6.6 = call i32 @llvm.fshl.i32(i32 %x6.5, i32 %x6.5, i32 12)
  %x1.4 = add i32 %x1.3, %x6.6
  %x12.7 = xor i32 %x12.6, %x1.4
  %x12.8 = call i32 @llvm.fshl.i32(i32 %x12.7, i32 %x12.7, i32 8)
  %x11.4 = add i32 %x11.3, %x12.8
  %x6.7 = xor i32 %x6.6, %x11.4
  %x6.8 = call i32 @llvm.fshl.i32(i32 %x6.7, i32 %x6.7, i32 7)
  ; Diagonal 2
  %x2.3 = add i32 %x2.2, %x7.4
  %x13.5 = xor i32 %x13.4, %x2.3
  %x13.6 = call i32 @llvm.fshl.i32(i32 %x13.5, i32 %x13.5, i32 16)
  %x8.3 = add i32 %x8.2, %x13.6
  %x7.5 = xor i32 %x7.4, %x8.3
  %x7.6 = call i32 @llvm.fshl.i32(i32 %x7.5, i32 %x7.5, i32 12)
  %x2.4 = add i32 %x2.3, %x7.6
  %x13.7 = xor i32 %x13.6, %x2.4
  %x13.8 = call i32 @llvm.fshl.i32(i32 %x13.7, i32 %x13.7, i32 8)
  %x8.4 = add i32 %x8.3, %x13.8
  %x7.7 = xor i32 %x7.6, %x8.4
  %x7.8 = call i32 @llvm.fshl.i32(i32 %x7.7, i32 %x7.7, i32 7)
  ; Diagonal 3
  %x3.3 = add i32 %x3.2, %x4.4
  %x14.5 = xor i32 %x14.4, %x3.3
  %x14.6 = call i32 @llvm.fshl.i32(i32 %x14.5, i32 %x14.5, i32 16)
  %x9.3 = add i32 %x9.2, %x14.6
  %x4.5 = xor i32 %x4.4, %x9.3
  %x4.6 = call i32 @llvm.fshl.i32(i32 %x4.5, i32 %x4.5, i32 12)
  %x3.4 = add i32 %x3.3, %x4.6
  %x14.7 = xor i32 %x14.6, %x3.4
  %x14.8 = call i32 @llvm.fshl.i32(i32 %x14.7, i32 %x14.7, i32 8)
  %x9.4 = add i32 %x9.3, %x14.8
  %x4.7 = xor i32 %x4.6, %x9.4
  %x4.8 = call i32 @llvm.fshl.i32(i32 %x4.7, i32 %x4.7, i32 7)
  %done.next = add i32 %done, 1
  %again = icmp ult i32 %done.next, %double_rounds
  br i1 %again, label %round, label %write

write:
  %word0 = add i32 %x0.4, 1634760805
  %to0 = getelementptr inbounds [16 x i32], ptr addrspace(1) %blocks, i32 %item, i32 0
  store i32 %word0, ptr addrspace(1) %to0
  %word1 = add i32 %x1.4, 857760878
  %to1 = getelementptr inbounds [16 x i32], ptr addrspace(1) %blocks, i32 %item, i32 1
  store i32 %word1, ptr addrspace(1) %to1
  %word2 = add i32 %x2.4, 2036477234
  %to2 = getelementptr inbounds [16 x i32], ptr addrspace(1) %blocks, i32 %item, i32 2
  store i32 %word2, ptr addrspace(1) %to2
  %word3 = add i32 %x3.4, 1797285236
  %to3 = getelementptr inbounds [16 x i32], ptr addrspace(1) %blocks, i32 %item, i32 3
  store i32 %word3, ptr addrspace(1) %to3
  %to4 = getelementptr inbounds [16 x i32], ptr addrspace(1) %blocks, i32 %item, i32 4
  store i32 %x4.8, ptr addrspace(1) %to4
  %to5 = getelementptr inbounds [16 x i32], ptr addrspace(1) %blocks, i32 %item, i32 5
  store i32 %x5.8, ptr addrspace(1) %to5
  %to6 = getelementptr inbounds [16 x i32], ptr addrspace(1) %blocks, i32 %item, i32 6
  store i32 %x6.8, ptr addrspace(1) %to6
  %to7 = getelementptr inbounds [16 x i32], ptr addrspace(1) %blocks, i32 %item, i32 7
  store i32 %x7.8, ptr addrspace(1) %to7
  %to8 = getelementptr inbounds [16 x i32], ptr addrspace(1) %blocks, i32 %item, i32 8
  store i32 %x8.4, ptr addrspace(1) %to8
  %to9 = getelementptr inbounds [16 x i32], ptr addrspace(1) %blocks, i32 %item, i32 9
  store i32 %x9.4, ptr addrspace(1) %to9
  %to10 = getelementptr inbounds [16 x i32], ptr addrspace(1) %blocks, i32 %item, i32 10
  store i32 %x10.4, ptr addrspace(1) %to10
  %to11 = getelementptr inbounds [16 x i32], ptr addrspace(1) %blocks, i32 %item, i32 11
  store i32 %x11.4, ptr addrspace(1) %to11
  %word12 = add i32 %x12.8, %item
  %to12 = getelementptr inbounds [16 x i32], ptr addrspace(1) %blocks, i32 %item, i32 12
  store i32 %word12, ptr addrspace(1) %to12
  %to13 = getelementptr inbounds [16 x i32], ptr addrspace(1) %blocks, i32 %item, i32 13
  store i32 %x13.8, ptr addrspace(1) %to13
  %to14 = getelementptr inbounds [16 x i32], ptr addrspace(1) %blocks, i32 %item, i32 14
  store i32 %x14.8, ptr addrspace(1) %to14
  %to15 = getelementptr inbounds [16 x i32], ptr addrspace(1) %blocks, i32 %item, i32 15
  store i32 %x15.8, ptr addrspace(1) %to15
  ret void
}

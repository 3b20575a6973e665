; Runs a random kernel on the host, one work-item at a time. Each launch reads its input from standard input and writes
; its output to standard output. The constants in capitals are substituted from kernel.rs.

@host.in = global [INPUT_BYTES x i8] zeroinitializer, align 256
@host.out = global [OUTPUT_BYTES x i8] zeroinitializer, align 256
@host.isolated = global [OUTPUT_BYTES x i8] zeroinitializer, align 256

define void @host.launch(ptr %kernel, i32 %group_count, i32 %group_size, i1 %is_adversarial) noinline optnone {
entry:
  call void @host.read_input(ptr @host.in, i64 INPUT_BYTES)
  call void @llvm.memset(ptr @host.out, i8 0, i64 OUTPUT_BYTES, i1 false)
  %a = load i32, ptr @host.in
  %b = load i64, ptr getelementptr (i8, ptr @host.in, i64 8)
  %c = load i8, ptr getelementptr (i8, ptr @host.in, i64 16)
  %d = load i16, ptr getelementptr (i8, ptr @host.in, i64 24)
  %e = load float, ptr getelementptr (i8, ptr @host.in, i64 32)
  %f = load double, ptr getelementptr (i8, ptr @host.in, i64 40)
  %total = mul i32 %group_count, %group_size
  br label %run

run:
  %iteration = phi i32 [ 0, %entry ], [ %iteration.next, %next ]
  %iteration.next = add i32 %iteration, 1
  %remaining = sub i32 %total, %iteration.next
  %index = select i1 %is_adversarial, i32 %remaining, i32 %iteration
  call void @host.select_work_item(i32 %index, i32 %group_size)
  %out = select i1 %is_adversarial, ptr @host.isolated, ptr @host.out
  call void %kernel(ptr %out, ptr @host.in, i32 %a, i64 %b, i8 %c, i16 %d, float %e, double %f)
  br i1 %is_adversarial, label %collect, label %next

; The work-item had a private output buffer, from which only its slice and the shared word are copied.
collect:
  %group = call i32 @host.workgroup.id.x()
  %item = call i32 @host.workitem.id.x()
  %first = mul i32 %group, MAX_GROUP_SIZE
  %slice = add i32 %first, %item
  %source = getelementptr [SLICE_BYTES x i8], ptr @host.isolated, i32 %slice
  %destination = getelementptr [SLICE_BYTES x i8], ptr @host.out, i32 %slice
  call void @llvm.memcpy(ptr %destination, ptr %source, i64 SLICE_BYTES, i1 false)
  %contribution = load i32, ptr getelementptr (i8, ptr @host.isolated, i64 SHARED_WORD_OFFSET)
  atomicrmw add ptr getelementptr (i8, ptr @host.out, i64 SHARED_WORD_OFFSET), i32 %contribution monotonic
  call void @llvm.memset(ptr @host.isolated, i8 0, i64 OUTPUT_BYTES, i1 false)
  br label %next

next:
  %has_next = icmp ne i32 %remaining, 0
  br i1 %has_next, label %run, label %write

write:
  call void @host.write_output(ptr @host.out, i64 OUTPUT_BYTES)
  ret void
}

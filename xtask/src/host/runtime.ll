; The functions that every host program is linked with: GPU intrinsics, bfloat conversions and binary I/O.

@host.item = global i32 0
@host.group = global i32 0
@stdin = external global ptr
@stdout = external global ptr

declare i64 @fread(ptr, i64, i64, ptr)
declare i64 @fwrite(ptr, i64, i64, ptr)

define void @host.read_input(ptr %buffer, i64 %size) {
  %stream = load ptr, ptr @stdin
  call i64 @fread(ptr %buffer, i64 1, i64 %size, ptr %stream)
  ret void
}

define void @host.write_output(ptr %buffer, i64 %size) {
  %stream = load ptr, ptr @stdout
  call i64 @fwrite(ptr %buffer, i64 1, i64 %size, ptr %stream)
  ret void
}

; Makes the work-item with the flat index %index the current one.
define void @host.select_work_item(i32 %index, i32 %group_size) {
  %group = udiv i32 %index, %group_size
  %item = urem i32 %index, %group_size
  store i32 %group, ptr @host.group
  store i32 %item, ptr @host.item
  ret void
}

define i32 @host.workitem.id.x() {
  %id = load i32, ptr @host.item
  ret i32 %id
}

define i32 @host.workgroup.id.x() {
  %id = load i32, ptr @host.group
  ret i32 %id
}

; Kernels may call this only with a uniform %value.
define i32 @host.readfirstlane(i32 %value) {
  ret i32 %value
}

; Older versions of libgcc lack the two conversions to bfloat. Both round to nearest even.
define bfloat @__truncsfbf2(float %value) noinline optnone {
  %bits = bitcast float %value to i32
  %high = lshr i32 %bits, 16
  %odd = and i32 %high, 1
  %bias = add i32 %odd, 32767
  %biased = add i32 %bits, %bias
  %rounded = lshr i32 %biased, 16
  %is.nan = fcmp uno float %value, %value
  ; A NaN keeps its payload: x86's compare-and-swap loops convert the loaded value, and would otherwise never match.
  %quiet = or i32 %high, 64
  %wide = select i1 %is.nan, i32 %quiet, i32 %rounded
  %narrow = trunc i32 %wide to i16
  %result = bitcast i16 %narrow to bfloat
  ret bfloat %result
}

; Rounds %value to a multiple of bfloat's ULP in double precision, so that the narrowing is exact.
define bfloat @__truncdfbf2(double %value) noinline optnone {
  %parts = call { double, i32 } @llvm.frexp(double %value)
  %exponent = extractvalue { double, i32 } %parts, 1
  %clamped = call i32 @llvm.smax(i32 %exponent, i32 -125)
  %ulp.exponent = sub i32 %clamped, 8
  %scale = sub i32 0, %ulp.exponent
  %scaled = call double @llvm.ldexp(double %value, i32 %scale)
  %integer = call double @llvm.rint(double %scaled)
  %rounded = call double @llvm.ldexp(double %integer, i32 %ulp.exponent)
  %single = fptrunc double %rounded to float
  %result = call bfloat @__truncsfbf2(float %single)
  ret bfloat %result
}

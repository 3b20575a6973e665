//! Tests register pressure that is high enough for the allocator's fallback paths: paged lane VGPRs, spill slots
//! beyond an instruction's offset range, and phi cycles in memory.

#![cfg(feature = "llvm")]

use std::fmt::Write;

use gcnc::emulator::{Argument, Executable, Launch};
use gcnc::{FileType, Options};

const GPUS: [&str; 4] = ["gfx700", "gfx803", "gfx900", "gfx942"];
const WORK_ITEM_COUNT: u32 = 70;
const ITERATION_COUNT: u32 = 3;
const SEED: u32 = 0x9e37_79b9;

/// Returns a loop that carries `count` values. Each iteration rotates them by one, so the phis form one long cycle,
/// and in some lanes it also adds to a total under a divergent branch.
fn generate_phi_cycle(count: u32, start: &str) -> String {
    let mut ir = String::from(
        "define amdgpu_kernel void @rotate(ptr addrspace(1) %out, i32 %seed, i32 %iterations) {
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
",
    );
    writeln!(ir, "  %first0 = add i32 {start}, 1").unwrap();
    for i in 1..count {
        writeln!(ir, "  %first{i} = mul i32 %first{}, %seed", i - 1).unwrap();
    }
    ir += "  br label %loop\nloop:\n  %iteration = phi i32 [ 0, %entry ], [ %next, %latch ]\n";
    ir += "  %total = phi i32 [ 0, %entry ], [ %joined, %latch ]\n";
    for i in 0..count {
        writeln!(ir, "  %x{i} = phi i32 [ %first{i}, %entry ], [ %x{}, %latch ]", (i + 1) % count).unwrap();
    }
    ir += "  %address = getelementptr i32, ptr addrspace(1) %out, i32 %item
  %mixed = xor i32 %item, %iteration
  %odd = trunc i32 %mixed to i1
  br i1 %odd, label %add, label %latch
add:
  %wide0 = zext i32 %total to i64
";
    // Sums of 64 bits keep a carry in SCC while their operands are reloaded.
    for i in 0..count / 2 {
        let (low, high) = (2 * i, 2 * i + 1);
        writeln!(ir, "  %half{i} = insertelement <2 x i32> poison, i32 %x{low}, i32 0").unwrap();
        writeln!(ir, "  %pair{i} = insertelement <2 x i32> %half{i}, i32 %x{high}, i32 1").unwrap();
        writeln!(ir, "  %term{i} = bitcast <2 x i32> %pair{i} to i64").unwrap();
        let sum = if i == 0 { "1".into() } else { format!("%sum{}", i - 1) };
        writeln!(ir, "  %sum{i} = add i64 %term{i}, {sum}").unwrap();
    }
    write!(
        ir,
        "  %all = add i64 %sum{}, %wide0
  %top = lshr i64 %all, 16
  %added = trunc i64 %top to i32
  store volatile i32 %added, ptr addrspace(1) %address
  br label %latch
latch:
  %joined = phi i32 [ %total, %loop ], [ %added, %add ]
  %next = add i32 %iteration, 1
  %continue = icmp ult i32 %next, %iterations
  br i1 %continue, label %loop, label %exit
exit:
  %result = xor i32 %joined, %x0
  store i32 %result, ptr addrspace(1) %address
  ret void
}}",
        count / 2 - 1
    )
    .unwrap();
    ir
}

/// Converts `kernel` to a device function whose loop calls a weak function, which may clobber every caller-saved
/// register. A new kernel calls it for some lanes and then for the others, while values of both banks are live.
fn convert_to_device_function(kernel: &str) -> String {
    let function = kernel
        .replace("amdgpu_kernel void @rotate(", "internal void @rotate_values(")
        .replace("i32 %seed, i32 %iterations)", "i32 inreg %seed, i32 inreg %iterations)")
        .replace(
            "store volatile i32 %added, ptr addrspace(1) %address",
            "call void @store_value(i32 %added, ptr addrspace(1) %address)",
        );
    function
        + "
define weak hidden void @store_value(i32 %value, ptr addrspace(1) %to) {
  store volatile i32 %value, ptr addrspace(1) %to
  ret void
}
define amdgpu_kernel void @rotate(ptr addrspace(1) %out, i32 %seed, i32 %iterations) {
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %bit = and i32 %item, 4
  %early = icmp eq i32 %bit, 0
  br i1 %early, label %first, label %between
first:
  call void @rotate_values(ptr addrspace(1) %out, i32 inreg %seed, i32 inreg %iterations)
  br label %between
between:
  br i1 %early, label %exit, label %second
second:
  call void @rotate_values(ptr addrspace(1) %out, i32 inreg %seed, i32 inreg %iterations)
  br label %exit
exit:
  ret void
}"
}

fn compute_expected_result(count: u32, start: u32, item: u32) -> u32 {
    let initial_values = std::iter::successors(Some(start.wrapping_add(1)), |value| Some(value.wrapping_mul(SEED)));
    let mut values: Vec<u32> = initial_values.take(count as usize).collect();
    let mut total = 0;
    for iteration in 0..ITERATION_COUNT {
        values.rotate_left(usize::from(iteration > 0));
        if (item ^ iteration) & 1 == 1 {
            let terms = values.chunks(2).map(|pair| u64::from(pair[1]) << 32 | u64::from(pair[0]));
            total = (terms.fold(1 + u64::from(total), u64::wrapping_add) >> 16) as u32;
        }
    }
    total ^ values[0]
}

/// Runs the phi cycle on each GPU, and passes its assembly to `check_assembly`: as a kernel under the smallest
/// documented limits, and as a device function under limits just above the calling convention's minimum.
fn check_phi_cycle(count: u32, is_uniform: bool, check_assembly: impl Fn(&str, &str)) {
    let kernel = generate_phi_cycle(count, if is_uniform { "%iterations" } else { "%item" });
    let variants = [(&kernel, [20, 12]), (&convert_to_device_function(&kernel), [44, 44])];
    let expected = (0..WORK_ITEM_COUNT)
        .map(|item| compute_expected_result(count, if is_uniform { ITERATION_COUNT } else { item }, item));
    let expected = Argument::Buffer(expected.flat_map(u32::to_le_bytes).collect());
    for (gpu, (ir, [sgprs, vgprs])) in GPUS.into_iter().flat_map(|gpu| variants.map(|variant| (gpu, variant))) {
        let mut options = Options::default();
        (options.gpu, options.max_sgprs, options.max_vgprs) = (Some(gpu.into()), Some(sgprs), Some(vgprs));
        let code = gcnc::compile(ir.as_bytes(), &options).unwrap().bytes;
        let [seed, iterations] = [SEED, ITERATION_COUNT].map(|value| Argument::Value(value.to_le_bytes().into()));
        let mut arguments = [Argument::Buffer(vec![0; 4 * WORK_ITEM_COUNT as usize]), seed, iterations];
        Executable::load(&code)
            .unwrap()
            .run(&Launch::new("rotate", [1; 3], [WORK_ITEM_COUNT, 1, 1]), &mut arguments)
            .unwrap();
        assert!(arguments[0] == expected, "wrong results on {gpu} with {sgprs} SGPRs");
        options.file_type = FileType::Assembly;
        let assembly = String::from_utf8(gcnc::compile(ir.as_bytes(), &options).unwrap().bytes).unwrap();
        assert_eq!(assembly.contains("s_swappc_b64"), *ir != kernel);
        check_assembly(gpu, &assembly);
    }
}

#[test]
fn lane_vgpr_paging_preserves_scc() {
    check_phi_cycle(600, true, |gpu, assembly| {
        assert!(assembly.contains("s_not_b64 exec, exec"), "nothing is paged on {gpu}");
        assert!(gpu != "gfx900" || assembly.contains("s_cselect_b32 m0, 1, 0"), "no page moves while SCC is live");
    });
}

#[test]
fn spill_slots_beyond_offset_range_are_addressable() {
    check_phi_cycle(1100, false, |gpu, assembly| {
        let size = assembly.lines().find_map(|line| line.trim().strip_prefix(".amdhsa_private_segment_fixed_size "));
        assert!(size.unwrap().parse::<u32>().unwrap() > 4096, "the frame is small on {gpu}");
    });
}

#[test]
fn phi_cycle_rotates_through_registers_and_slots() {
    for (count, is_uniform) in [(6, true), (6, false), (40, true), (40, false)] {
        check_phi_cycle(count, is_uniform, |_, _| {});
    }
}

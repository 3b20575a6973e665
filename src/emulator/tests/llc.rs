//! Runs llc's code for whole kernels: it must pass unmodified, and fault without any one of its waits or nops.

use super::{GPUS, Launch, assemble_executable, create_launch, run_kernel, run_llc};
use crate::emulator::{Approximation, FaultKind};

/// A load of each kind, and two hazards that every GPU has.
const HAZARD_KERNEL: &str = "
@shared = addrspace(3) global [64 x i32] poison
define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %source = getelementptr i32, ptr addrspace(1) %in, i32 %id
  %value = load i32, ptr addrspace(1) %source
  %slot = getelementptr i32, ptr addrspace(3) @shared, i32 %id
  store i32 %value, ptr addrspace(3) %slot
  %mirror = xor i32 %id, 63
  %other.slot = getelementptr i32, ptr addrspace(3) @shared, i32 %mirror
  %other = load i32, ptr addrspace(3) %other.slot
  %lane = call i32 @llvm.amdgcn.readfirstlane(i32 %other)
  %chosen = call i32 @llvm.amdgcn.readlane(i32 %value, i32 %lane)
  %a = uitofp i32 %chosen to float
  %b = uitofp i32 %other to float
  %odd = trunc i32 %id to i1
  %step = call float @llvm.amdgcn.div.fmas(float %a, float %b, float 0.0, i1 %odd)
  %result = fptoui float %step to i32
  %destination = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %result, ptr addrspace(1) %destination
  ret void
}";

const MFMA_KERNEL: &str = "
define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %a = uitofp i32 %id to float
  %first = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x4f32(float %a, float %a, <4 x float> zeroinitializer,
    i32 0, i32 0, i32 0)
  %b = extractelement <4 x float> %first, i32 0
  %second = call <4 x float> @llvm.amdgcn.mfma.f32.4x4x1f32(float %b, float %a, <4 x float> %first,
    i32 0, i32 0, i32 0)
  %destination = getelementptr <4 x float>, ptr addrspace(1) %out, i32 %id
  store <4 x float> %second, ptr addrspace(1) %destination
  ret void
}";

/// Deletes each line that has `mnemonic` in turn, and asserts a fault of `kind`. Returns the number of such lines.
fn assert_each_deletion_faults(gpu: &str, text: &str, mnemonic: &str, kind: FaultKind) -> usize {
    let lines: Vec<_> = text.lines().collect();
    let line_indices = Vec::from_iter((0..lines.len()).filter(|&index| lines[index].trim().starts_with(mnemonic)));
    for &index in &line_indices {
        let modified = [&lines[..index], &lines[index + 1..]].concat().join("\n");
        let result = run_kernel(&assemble_executable(gpu, &modified), &create_launch(64), 256, &Vec::from_iter(0..64));
        assert_eq!(result.err().map(|fault| fault.kind), Some(kind), "{gpu} without line {}:\n{text}", index + 1);
    }
    line_indices.len()
}

#[test]
fn every_wait_and_nop_is_needed() {
    for (ir, gpus) in [(HAZARD_KERNEL, &GPUS[..]), (MFMA_KERNEL, &GPUS[4..])] {
        for gpu in gpus {
            let text = run_llc(gpu, ir);
            run_kernel(&assemble_executable(gpu, &text), &create_launch(64), 256, &Vec::from_iter(0..64)).unwrap();
            assert!(assert_each_deletion_faults(gpu, &text, "s_waitcnt", FaultKind::PendingLoad) > 0);
            assert!(assert_each_deletion_faults(gpu, &text, "s_nop", FaultKind::MissedWaitState) > 0, "{text}");
        }
    }
}

/// Calls a function with flat pointers to scratch and LDS, and reads a constant, a variable and the grid size.
const RUNTIME_INPUT_KERNEL: &str = "
@shared = addrspace(3) global i32 poison
@table = addrspace(4) constant [3 x i32] [i32 100, i32 200, i32 300]
@variable = addrspace(1) global i32 7000
define internal void @add(ptr %destination, i32 %amount) noinline {
  %old = atomicrmw add ptr %destination, i32 %amount monotonic
  ret void
}
define amdgpu_kernel void @k(ptr addrspace(1) inreg %out, ptr addrspace(1) %in) {
  %x = call i32 @llvm.amdgcn.workitem.id.x()
  %y = call i32 @llvm.amdgcn.workitem.id.y()
  %group = call i32 @llvm.amdgcn.workgroup.id.z()
  %packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
  %width.address = getelementptr i8, ptr addrspace(4) %packet, i32 12
  %width = load i32, ptr addrspace(4) %width.address
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %groups.address = getelementptr i8, ptr addrspace(4) %hidden, i32 8
  %groups = load i32, ptr addrspace(4) %groups.address
  %row = mul i32 %y, %width
  %item = add i32 %row, %x
  %scaled = mul i32 %item, %groups
  %index = add i32 %scaled, %group

  %array = alloca [3 x i32], addrspace(5)
  %element = getelementptr i32, ptr addrspace(5) %array, i32 %y
  %entry = getelementptr i32, ptr addrspace(4) @table, i32 %y
  %constant = load i32, ptr addrspace(4) %entry
  store volatile i32 %constant, ptr addrspace(5) %element
  store i32 0, ptr addrspace(3) @shared
  call void @barrier()
  call void @add(ptr addrspacecast (ptr addrspace(3) @shared to ptr), i32 1)
  call void @barrier()
  %items = load i32, ptr addrspace(3) @shared
  %element.flat = addrspacecast ptr addrspace(5) %element to ptr
  call void @add(ptr %element.flat, i32 %items)
  %sum = load volatile i32, ptr addrspace(5) %element
  %offset = load i32, ptr addrspace(1) @variable
  %result = add i32 %sum, %offset
  %destination = getelementptr i32, ptr addrspace(1) %out, i32 %index
  store i32 %result, ptr addrspace(1) %destination
  ret void
}
define internal void @barrier() noinline convergent {
  fence syncscope(\"workgroup\") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope(\"workgroup\") acquire
  ret void
}";

#[test]
fn kernels_receive_their_runtime_inputs() {
    let expected = Vec::from_iter((0..180).map(|index| 7000 + 100 * (index / 60 + 1) + 90));
    for gpu in GPUS {
        let code = assemble_executable(gpu, &run_llc(gpu, RUNTIME_INPUT_KERNEL));
        assert_eq!(run_kernel(&code, &Launch::new("k", [1, 1, 2], [30, 3, 1]), 180, &[]).unwrap(), expected, "{gpu}");
    }
}

const DIVISION_KERNEL: &str = "
define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in) {
  %x = call i32 @llvm.amdgcn.workitem.id.x()
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %first = shl i32 %group, 6
  %id = add i32 %first, %x
  %a.address = getelementptr [2 x TYPE], ptr addrspace(1) %in, i32 %id, i32 0
  %b.address = getelementptr [2 x TYPE], ptr addrspace(1) %in, i32 %id, i32 1
  %a = load TYPE, ptr addrspace(1) %a.address
  %b = load TYPE, ptr addrspace(1) %b.address
  %result = OPERATION
  %destination = getelementptr TYPE, ptr addrspace(1) %out, i32 %id
  store TYPE %result, ptr addrspace(1) %destination
  ret void
}";

type HostFunction = fn(u64, u64) -> u64;

/// Results that are NaN are not compared.
#[test]
fn division_and_square_root_are_exact_under_every_approximation() {
    fn decode_f32(bits: u64) -> f32 {
        f32::from_bits(bits as u32)
    }
    let cases: [(&str, &str, HostFunction); 6] = [
        ("i32", "udiv i32 %a, %b", |a, b| a / b),
        ("i64", "udiv i64 %a, %b", |a, b| a / b),
        ("float", "fdiv float %a, %b", |a, b| (decode_f32(a) / decode_f32(b)).to_bits().into()),
        ("double", "fdiv double %a, %b", |a, b| (f64::from_bits(a) / f64::from_bits(b)).to_bits()),
        ("float", "call float @llvm.sqrt(float %a)", |a, _| decode_f32(a).sqrt().to_bits().into()),
        ("double", "call double @llvm.sqrt(double %a)", |a, _| f64::from_bits(a).sqrt().to_bits()),
    ];
    const SAMPLE_COUNT: usize = 1 << 14;
    let mut rng = fastrand::Rng::with_seed(1);
    for (ty, operation, compute_on_host) in cases {
        let code = assemble_executable(
            "gfx900",
            &run_llc("gfx900", &DIVISION_KERNEL.replace("TYPE", ty).replace("OPERATION", operation)),
        );
        let dwords = if matches!(ty, "i32" | "float") { 1 } else { 2 };
        let mut generate_operand =
            || (rng.u64(..) >> (64 - 32 * dwords) >> (rng.usize(..32 * dwords) * rng.usize(..2))).max(1);
        // Half of the dividends are multiples of their divisors, or one less than a multiple.
        let generate_pair = |index: usize| match (generate_operand(), generate_operand()) {
            (a, b) if index.is_multiple_of(2) && a > b => [a - a % b - (index as u64 / 2) % 2, b],
            (a, b) => [a, b],
        };
        let pairs = Vec::from_iter((0..SAMPLE_COUNT).map(generate_pair));
        let split_dwords = |value: u64| [value as u32, (value >> 32) as u32].into_iter().take(dwords);
        let input = Vec::from_iter(pairs.iter().flatten().copied().flat_map(split_dwords));
        for approximation in [Approximation::Exact, Approximation::Low, Approximation::High] {
            let launch = Launch { approximation, ..Launch::new("k", [SAMPLE_COUNT as u32 / 64, 1, 1], [64, 1, 1]) };
            let results = run_kernel(&code, &launch, SAMPLE_COUNT * dwords, &input).unwrap();
            for (&[a, b], result) in pairs.iter().zip(results.chunks(dwords)) {
                let expected = compute_on_host(a, b);
                let is_nan = ty == "float" && decode_f32(expected).is_nan()
                    || ty == "double" && f64::from_bits(expected).is_nan();
                let is_match = is_nan || split_dwords(expected).eq(result.iter().copied());
                assert!(
                    is_match,
                    "{operation} of {a:#x}, {b:#x} is {expected:#x}, not {result:x?} ({approximation:?})"
                );
            }
        }
    }
}

#[test]
fn approximations_bound_the_exact_value() {
    let code =
        super::assemble_kernel("gfx900", "v_cvt_f32_u32 v2, v0 | v_rcp_f32 v2, v2 | global_store_dword v1, v2, s[4:5]");
    let [low, high] = [Approximation::Low, Approximation::High]
        .map(|approximation| run_kernel(&code, &Launch { approximation, ..create_launch(64) }, 64, &[]).unwrap());
    for lane in 1..64 {
        assert_eq!(high[lane] - low[lane], u32::from(!lane.is_power_of_two()));
        let [low, high] = [low[lane], high[lane]].map(|bits| f64::from(f32::from_bits(bits)));
        assert!((low..=high).contains(&(lane as f64).recip()));
    }
}

//! Measures how compile time and memory grow with kernel size, for code patterns that often cause superlinear
//! behaviour.

use std::fmt::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use xshell::cmd;

use crate::workspace::{self, Profile};

const INSTRUCTION_COUNTS: [usize; 2] = [10_000, 100_000];
/// The allowed growth in cost for ten times the instructions. Cache misses make even linear passes exceed a factor of
/// ten.
const MAX_GROWTH_FACTOR: f64 = 20.0;
const RUN_COUNT: usize = 3;

/// Appends approximately the given number of instructions, which use `%x0` and define `%result`.
type BodyGenerator = fn(&mut String, usize) -> std::fmt::Result;

const GENERATORS: [(&str, BodyGenerator); 4] = [
    ("one block", generate_single_block),
    ("branches", generate_branches),
    ("loop nest", generate_loop_nest),
    ("live values", generate_live_values),
];

pub fn measure_scaling() -> Result<()> {
    let gcnc = workspace::find_or_build_gcnc(Profile::Release)?;
    let source = workspace::create_output_directory("scale")?.join("kernel.ll");
    println!("{:12} {:>12} {:>9} {:>9}", "pattern", "instructions", "ms", "MiB");
    let mut is_linear = true;
    for (name, generate_body) in GENERATORS {
        let mut costs = Vec::new();
        for instruction_count in INSTRUCTION_COUNTS {
            std::fs::write(&source, generate_kernel(generate_body, instruction_count)?)?;
            let runs = (0..RUN_COUNT).map(|_| measure_compilation(&gcnc, &source)).collect::<Result<Vec<_>>>()?;
            let [milliseconds, mib] = [0, 1].map(|index| runs.iter().map(|run| run[index]).fold(f64::MAX, f64::min));
            println!("{name:12} {instruction_count:12} {milliseconds:9.0} {mib:9.0}");
            costs.push([milliseconds, mib]);
        }
        is_linear &= (0..2).all(|index| costs[1][index] <= MAX_GROWTH_FACTOR * costs[0][index]);
    }
    ensure!(is_linear, "ten times the instructions cost more than {MAX_GROWTH_FACTOR} times as much");
    Ok(())
}

/// Returns the milliseconds and the peak MiB of one compilation.
fn measure_compilation(gcnc: &Path, source: &Path) -> Result<[f64; 2]> {
    let shell = workspace::create_shell()?;
    let start = std::time::Instant::now();
    let report = cmd!(shell, "time -f %M {gcnc} {source} -mcpu=gfx900 -filetype=null").read_stderr()?;
    let kib: f64 = report.trim().parse().with_context(|| format!("time printed {report}"))?;
    Ok([start.elapsed().as_secs_f64() * 1000.0, kib / 1024.0])
}

fn generate_kernel(generate_body: BodyGenerator, instruction_count: usize) -> Result<String> {
    let mut ir = String::from(
        "define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %n) {
b0:
  %x0 = call i32 @llvm.amdgcn.workitem.id.x()
  %address = getelementptr i32, ptr addrspace(1) %out, i32 %x0
",
    );
    generate_body(&mut ir, instruction_count)?;
    Ok(ir + "  store i32 %result, ptr addrspace(1) %address\n  ret void\n}\n")
}

fn generate_single_block(ir: &mut String, instruction_count: usize) -> std::fmt::Result {
    for i in 1..=instruction_count {
        let op = ["mul", "xor", "sub"][i % 3];
        writeln!(ir, "  %x{i} = {op} i32 %x{}, %x{}", i - 1, i.saturating_sub(2 + i % 13))?;
    }
    writeln!(ir, "  %result = add i32 %x{instruction_count}, %n")
}

/// Generates a chain of divergent branches around stores, which cannot be if-converted.
fn generate_branches(ir: &mut String, instruction_count: usize) -> std::fmt::Result {
    let count = instruction_count / 6;
    for (previous, i) in (0..count).zip(1..) {
        writeln!(ir, "  %c{i} = icmp ult i32 %x{previous}, %n\n  br i1 %c{i}, label %t{i}, label %b{i}")?;
        writeln!(ir, "t{i}:\n  %y{i} = mul i32 %x{previous}, {i}\n  store i32 %y{i}, ptr addrspace(1) %address")?;
        writeln!(ir, "  br label %b{i}\nb{i}:\n  %x{i} = phi i32 [ %x{previous}, %b{previous} ], [ %y{i}, %t{i} ]")?;
    }
    writeln!(ir, "  %result = add i32 %x{count}, %n")
}

/// Generates nested divergent loops with 100 instructions at each level.
fn generate_loop_nest(ir: &mut String, instruction_count: usize) -> std::fmt::Result {
    let depth = instruction_count / 100;
    writeln!(ir, "  %y0.95 = add i32 %x0, %n")?;
    for (outer, i) in (0..depth).zip(1..) {
        writeln!(ir, "  br label %b{i}\nb{i}:\n  %y{i}.0 = phi i32 [ %y{outer}.95, %b{outer} ], [ %z{i}, %latch{i} ]")?;
        for step in 1..=95 {
            writeln!(ir, "  %y{i}.{step} = {} i32 %y{i}.{}, %x0", ["mul", "xor"][step % 2], step - 1)?;
        }
    }
    writeln!(ir, "  %z{} = add i32 %y{depth}.95, 1\n  br label %latch{depth}", depth + 1)?;
    for i in (1..=depth).rev() {
        writeln!(ir, "latch{i}:\n  %z{i} = mul i32 %z{}, %n\n  %c{i} = icmp ult i32 %z{i}, %x0", i + 1)?;
        writeln!(ir, "  br i1 %c{i}, label %b{i}, label %latch{}", i - 1)?;
    }
    writeln!(ir, "latch0:\n  %result = add i32 %z1, %n")
}

/// Generates ten rounds of volatile loads, each followed by stores of the values in reverse order.
fn generate_live_values(ir: &mut String, instruction_count: usize) -> std::fmt::Result {
    let count = instruction_count / 20;
    for round in 0..10 {
        for i in 0..count {
            writeln!(ir, "  %v{round}.{i} = load volatile i32, ptr addrspace(1) %address")?;
        }
        for i in (0..count).rev() {
            writeln!(ir, "  store volatile i32 %v{round}.{i}, ptr addrspace(1) %address")?;
        }
    }
    writeln!(ir, "  %result = add i32 %x0, %n")
}

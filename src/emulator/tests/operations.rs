//! Differential tests of arithmetic: llc's code for an operation must give the result of LLVM's constant folder.
//!
//! A line of `operations.txt` holds the types of `%a`, `%b` and `%c`, the result type, and instructions. Each runs with
//! per-lane operands, and again with per-group operands, for which llc selects scalar instructions.

use std::fmt::Write;

use half::f16;

use super::{Launch, assemble_executable, run_kernel, run_llc};
use crate::target::tests::{get_subtarget, run_llvm};

const SAMPLE_COUNT: usize = 64;

#[derive(Clone, Copy)]
struct Type {
    element: &'static str,
    count: u32,
}

impl Type {
    fn from_name(name: &'static str) -> Type {
        name.strip_prefix("v2").map_or(Type { element: name, count: 1 }, |element| Type { element, count: 2 })
    }

    fn to_ir(self) -> String {
        if self.count == 1 { self.element.into() } else { format!("<2 x {}>", self.element) }
    }

    fn get_element_bits(self) -> u32 {
        match self.element {
            "half" => 16,
            "float" => 32,
            "double" => 64,
            integer => integer[1..].parse().unwrap(),
        }
    }

    fn get_bit_width(self) -> u32 {
        self.count * self.get_element_bits()
    }

    fn map_elements(self, value: u64, mut operation: impl FnMut(u64) -> u64) -> u64 {
        let (bits, mask) = (self.get_element_bits(), u64::MAX >> (64 - self.get_element_bits()));
        (0..self.count).map(|index| (operation(value >> (index * bits) & mask) & mask) << (index * bits)).sum()
    }

    /// Replaces every NaN with one canonical quiet NaN.
    fn canonicalize_nans(self, value: u64) -> u64 {
        self.map_elements(value, |bits| match self.element {
            "half" if f16::from_bits(bits as u16).is_nan() => u64::MAX,
            "float" if f32::from_bits(bits as u32).is_nan() => u64::MAX,
            "double" if f64::from_bits(bits).is_nan() => u64::MAX,
            _ => bits,
        })
    }

    fn generate_sample(self, rng: &mut fastrand::Rng) -> u64 {
        let sign_bit = 1u64 << (self.get_element_bits() - 1);
        self.canonicalize_nans(self.map_elements(0, |_| {
            let magnitude = match rng.u8(..6) {
                0 => rng.u64(..2),
                1 => sign_bit - (sign_bit >> [5, 8, 11, 15][rng.usize(..4)]),
                2 => rng.u64(..sign_bit) >> rng.u32(..self.get_element_bits()),
                3 => rng.u64(..sign_bit),
                _ => sign_bit / 2 - sign_bit / 64 + rng.u64(..sign_bit / 16),
            };
            magnitude | (sign_bit * rng.u64(..2))
        }))
    }
}

struct Case {
    text: String,
    result: Type,
    operands: Vec<[u64; 3]>,
}

/// Generates a function from three `i64` to one.
fn generate_function(index: usize, ty: Type, result: Type, body: &str) -> String {
    let mut text = format!("define internal i64 @f{index}(i64 %a.in, i64 %b.in, i64 %c.in) alwaysinline {{\n");
    let (narrow, widen) = (
        if ty.get_bit_width() == 64 { "bitcast" } else { "trunc" },
        if result.get_bit_width() == 64 { "bitcast" } else { "zext" },
    );
    for name in ["%a", "%b", "%c"] {
        writeln!(text, "{name}.bits = {narrow} i64 {name}.in to BITS\n{name} = bitcast BITS {name}.bits to T").unwrap();
    }
    let (steps, last) = body.rsplit_once(" ; ").unwrap_or(("", body));
    let (steps, result_type, bits) = (steps.replace(" ; ", "\n"), result.to_ir(), result.get_bit_width());
    writeln!(text, "{steps}\n%r = {last}\n%r.bits = bitcast {result_type} %r to i{bits}").unwrap();
    writeln!(text, "%out = {widen} i{bits} %r.bits to i64\nret i64 %out\n}}").unwrap();
    let mask = if ty.count == 1 { (ty.get_bit_width() - 1).to_string() } else { "splat (i16 15)".into() };
    let text = text.replace("BITS", &format!("i{}", ty.get_bit_width())).replace("MASK", &mask);
    text.replace(".T.", &format!(".f{}.", ty.get_bit_width())).replace('T', &ty.to_ir())
}

/// Generates a kernel that calls `count` functions on the operands that `id` selects. Both buffers are ordered by
/// function.
fn generate_kernel(name: &str, id: &str, count: usize) -> String {
    let mut text = format!("define amdgpu_kernel void @{name}(ptr addrspace(1) %out, ptr addrspace(4) %in) {{\n");
    writeln!(text, "%id = call i32 @llvm.amdgcn.{id}.id.x()").unwrap();
    for n in 0..count {
        for (index, operand) in ["%a", "%b", "%c"].iter().enumerate() {
            let address = format!("[{SAMPLE_COUNT} x [3 x i64]], ptr addrspace(4) %in, i32 {n}, i32 %id, i32 {index}");
            writeln!(text, "{operand}{n}.address = getelementptr {address}").unwrap();
            writeln!(text, "{operand}{n} = load i64, ptr addrspace(4) {operand}{n}.address").unwrap();
        }
        writeln!(text, "%r{n} = call i64 @f{n}(i64 %a{n}, i64 %b{n}, i64 %c{n})").unwrap();
        writeln!(text, "%to{n} = getelementptr [{SAMPLE_COUNT} x i64], ptr addrspace(1) %out, i32 {n}, i32 %id")
            .unwrap();
        writeln!(text, "store i64 %r{n}, ptr addrspace(1) %to{n}").unwrap();
    }
    text + "ret void\n}\n"
}

fn fold_constants(functions: &str, cases: &[Case]) -> Vec<u64> {
    let mut text = format!("{functions}declare void @result(i64)\ndefine void @all() {{\n");
    for (n, case) in cases.iter().enumerate() {
        for (sample, [a, b, c]) in case.operands.iter().enumerate() {
            writeln!(text, "%r{n}.{sample} = call i64 @f{n}(i64 {a}, i64 {b}, i64 {c})").unwrap();
            writeln!(text, "call void @result(i64 %r{n}.{sample})").unwrap();
        }
    }
    let passes = "-passes=always-inline,instcombine<no-verify-fixpoint>";
    let (folded, errors) = run_llvm("opt", &get_subtarget("gfx900"), &["-S", passes], &(text + "ret void\n}"));
    assert_eq!(errors, "");
    let constants =
        folded.lines().filter_map(|line| line.trim().strip_prefix("call void @result(i64 ")?.strip_suffix(')'));
    let parse_constant =
        |(index, text): (usize, &str)| text.parse::<i64>().expect(&cases[index / SAMPLE_COUNT].text) as u64;
    constants.enumerate().map(parse_constant).collect()
}

#[test]
fn operations_match_the_constant_folder() {
    let (mut functions, mut cases, mut rng) = (String::new(), Vec::new(), fastrand::Rng::with_seed(1));
    for line in include_str!("operations.txt").lines() {
        let fields: Vec<_> = line.split(" : ").collect();
        for name in fields[0].split(' ') {
            let (ty, result) =
                (Type::from_name(name), Type::from_name(if fields[1] == "T" { name } else { fields[1] }));
            functions += &generate_function(cases.len(), ty, result, fields[2]);
            let operands = (0..SAMPLE_COUNT).map(|_| [(); 3].map(|()| ty.generate_sample(&mut rng))).collect();
            cases.push(Case { text: format!("{name}: {}", fields[2]), result, operands });
        }
    }
    let expected = fold_constants(&functions, &cases);
    assert_eq!(expected.len(), SAMPLE_COUNT * cases.len());
    let operands = cases.iter().flat_map(|case| case.operands.as_flattened());
    let input = Vec::from_iter(operands.flat_map(|&value| [value as u32, (value >> 32) as u32]));
    let ir = functions
        + &generate_kernel("lanes", "workitem", cases.len())
        + &generate_kernel("groups", "workgroup", cases.len());

    let mut mismatches = Vec::new();
    for name in ["gfx700", "gfx803", "gfx900", "gfx942"] {
        let (code, grid_size) = (assemble_executable(name, &run_llc(name, &ir)), [SAMPLE_COUNT as u32, 1, 1]);
        for launch in [Launch::new("lanes", [1; 3], grid_size), Launch::new("groups", grid_size, [1; 3])] {
            let results = run_kernel(&code, &launch, 2 * expected.len(), &input).unwrap();
            for (index, (result, &expected)) in results.chunks(2).zip(&expected).enumerate() {
                let (case, result) = (&cases[index / SAMPLE_COUNT], u64::from(result[0]) | u64::from(result[1]) << 32);
                if case.result.canonicalize_nans(result) != case.result.canonicalize_nans(expected) {
                    let operands = case.operands[index % SAMPLE_COUNT];
                    mismatches.push(format!("{name}, {} of {operands:x?} is {expected:x}, not {result:x}", case.text));
                }
            }
        }
    }
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
}

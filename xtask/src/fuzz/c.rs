//! Generates well-defined kernels as C, and compiles them with `clang -O2` to get the IR patterns of a real front end.

use anyhow::Result;
use xshell::{Shell, cmd};

use super::KernelBatch;
use super::kernel::{self, HALF_SLICE_BYTES, INPUT_BYTES, MAX_GROUP_SIZE, SLICE_BYTES};
use crate::random::Rng;
use crate::workspace;

const MAX_NESTING: u32 = 4;
const MAX_LOOP_NESTING: u32 = 3;
const HALF_SLICE_WORDS: u32 = HALF_SLICE_BYTES / 4;

pub fn generate_batch(seeds: &[u64]) -> Result<KernelBatch> {
    let source: String =
        seeds.iter().map(|&seed| Generator::new(seed).generate_kernel(&kernel::format_name(seed))).collect();
    let (shell, clang) = (Shell::new()?, workspace::find_llvm_tool("clang")?);
    let command = cmd!(
        shell,
        "{clang} -target amdgcn-amd-amdhsa -nogpulib -O2 -ffp-contract=off -fno-math-errno -w -S -emit-llvm -x c - -o -"
    );
    let module = command.stdin(include_str!("prelude.c").to_owned() + &source).read()? + "\n";
    Ok(KernelBatch {
        kernels: seeds.iter().map(|&seed| extract_kernel(&module, &kernel::format_name(seed))).collect(),
        module,
    })
}

/// Returns `module` without the kernels other than `kernel`, and without the constants that only they use.
fn extract_kernel(module: &str, kernel: &str) -> String {
    let header = format!("@{kernel}(");
    let mut in_other_kernel = false;
    let mut text = String::new();
    for line in module.lines().filter(|line| !line.is_empty() && !line.starts_with(';')) {
        in_other_kernel |= line.starts_with("define ") && !line.contains(&header);
        if !in_other_kernel {
            text.extend([line, "\n"]);
        }
        in_other_kernel &= line != "}";
    }
    let is_unused = |line: &str| {
        line.starts_with('@') && line.split(' ').next().is_some_and(|name| text.matches(name).count() == 1)
    };
    text.lines().filter(|line| !is_unused(line)).flat_map(|line| [line, "\n"]).collect()
}

/// The type of an arithmetic expression. The narrower types are used only for storage.
#[derive(Clone, Copy, PartialEq)]
enum ArithmeticType {
    U32,
    U64,
    F32,
    F64,
}

use ArithmeticType::{F32, F64, U32, U64};

impl ArithmeticType {
    fn as_str(self) -> &'static str {
        ["u32", "u64", "f32", "f64"][self as usize]
    }

    fn is_float(self) -> bool {
        matches!(self, F32 | F64)
    }
}

const STORED_TYPES: [(&str, ArithmeticType); 10] = [
    ("u32", U32),
    ("s32", U32),
    ("u8", U32),
    ("s8", U32),
    ("u16", U32),
    ("s16", U32),
    ("u64", U64),
    ("f16", F32),
    ("f32", F32),
    ("f64", F64),
];

/// An expression that can be read and assigned.
#[derive(Clone)]
struct Lvalue {
    text: String,
    ty: ArithmeticType,
    is_uniform: bool,
}

struct Generator {
    rng: Rng,
    variables: Vec<Lvalue>,
    /// The counters of the enclosing loops.
    counters: Vec<String>,
    /// The length of the private arrays, or 0 for none.
    array_length: u32,
    uniform_percent: u32,
    remaining_statement_count: u32,
    name_count: u32,
    nesting_depth: u32,
}

impl Generator {
    fn new(seed: u64) -> Generator {
        let mut rng = Rng::new(seed, "c");
        Generator {
            variables: Vec::new(),
            counters: Vec::new(),
            array_length: rng.choose(&[0, 0, 3, 4, 8, 20]),
            uniform_percent: rng.choose(&[10, 30, 50, 85]),
            remaining_statement_count: rng.sample_skewed(4..=40),
            name_count: 0,
            nesting_depth: 0,
            rng,
        }
    }

    fn generate_kernel(mut self, name: &str) -> String {
        let mut text = format!(
            "__attribute__((device_kernel))
             void {name}(GLOBAL u32 *restrict out, GLOBAL const u32 *restrict in, \
             u32 a, u64 b, u8 c, u16 d, f32 e, f64 f) {{
             u32 item = __builtin_amdgcn_workitem_id_x(), group = __builtin_amdgcn_workgroup_id_x();
             GLOBAL u32 *slice = out + (group * {MAX_GROUP_SIZE} + item) * {};
             u32x4 vector = {{in[item], a, in[item + 200], 5}};\n",
            SLICE_BYTES / 4
        );
        let length = self.array_length;
        if length > 0 {
            text += &format!("u32 words[{length}] = {{3, 1, 4}}; record records[{length}] = {{{{c, d, item, b}}}};\n");
        }
        let variable_types: Vec<_> = (0..4).map(|_| self.rng.choose(&STORED_TYPES)).chain([STORED_TYPES[0]]).collect();
        for index in 0..self.rng.sample_skewed(3..=48) {
            let ((storage_type, ty), is_uniform) =
                (self.rng.choose(&variable_types), self.rng.sample_bool(self.uniform_percent));
            let id_name = if is_uniform { "group" } else { "item" };
            let value = if ty == U64 {
                "b * "
            } else if ty.is_float() {
                "0.125f * (s16)"
            } else {
                ""
            };
            text += &format!("{storage_type} x{index} = {value}in[{id_name} + {}];\n", self.rng.sample_below(1024));
            self.variables.push(Lvalue { text: format!("x{index}"), ty, is_uniform });
        }
        while self.remaining_statement_count > 0 {
            text += &self.generate_statement();
        }
        let mut results = self.variables.clone();
        results.extend((0..4).map(|_| self.generate_memory_lvalue()));
        for (result, word) in results.iter().zip((0..HALF_SLICE_WORDS).cycle()) {
            text += &format!("slice[{word}] = slice[{word}] * 31 + {};\n", format_hash(result));
        }
        text + "}\n"
    }

    fn create_name(&mut self, prefix: &str) -> String {
        self.name_count += 1;
        format!("{prefix}{}", self.name_count)
    }

    fn generate_block(&mut self) -> String {
        self.nesting_depth += 1;
        let statements: String = (0..self.rng.sample_skewed(1..=5)).map(|_| self.generate_statement()).collect();
        self.nesting_depth -= 1;
        format!("{{\n{statements}}}\n")
    }

    fn generate_statement(&mut self) -> String {
        self.remaining_statement_count = self.remaining_statement_count.saturating_sub(1);
        let may_nest = self.remaining_statement_count > 0 && self.nesting_depth < MAX_NESTING;
        let may_loop = may_nest && (self.counters.len() as u32) < MAX_LOOP_NESTING;
        let is_uniform = self.rng.sample_bool(self.uniform_percent);
        match self.rng.sample_below(32) {
            0..3 if may_nest => format!("if ({}) {}", self.generate_condition(is_uniform, 2), self.generate_block()),
            3..6 if may_nest => format!(
                "if ({}) {} else {}",
                self.generate_condition(is_uniform, 2),
                self.generate_block(),
                self.generate_block()
            ),
            6 | 7 if may_nest => self.generate_switch(is_uniform),
            8..13 if may_loop => self.generate_counted_loop(is_uniform),
            13..16 if !self.counters.is_empty() => {
                format!(
                    "if ({}) {};\n",
                    self.generate_condition(is_uniform, 1),
                    self.rng.choose(&["break", "continue"])
                )
            }
            16 => {
                let (first, second, result) = (
                    self.generate_condition(is_uniform, 0),
                    self.generate_condition(is_uniform, 1),
                    self.rng.choose(&self.variables),
                );
                format!("if ({first} && {second}) {{ slice[0] = {} | 1; return; }}\n", format_hash(&result))
            }
            17 => {
                let (op, order) = (self.rng.choose(&["+", "^", "*"]), self.rng.choose(&["yzwx", "wzyx", "xxzz"]));
                format!(
                    "vector = (vector {op} vector.{order}) + (u32x4)({});\n",
                    self.generate_expression(U32, false, 1)
                )
            }
            18..22 => {
                let lvalue = self.generate_memory_lvalue();
                self.generate_assignment(&lvalue)
            }
            _ => {
                let lvalue = self.rng.choose(&self.variables);
                self.generate_assignment(&lvalue)
            }
        }
    }

    fn generate_assignment(&mut self, Lvalue { text, ty, is_uniform }: &Lvalue) -> String {
        let depth = self.rng.sample_range(1..=3);
        let op = self.rng.choose(if ty.is_float() { &["=", "+=", "-="][..] } else { &["=", "+=", "^=", "-="] });
        format!("{text} {op} {};\n", self.generate_expression(*ty, *is_uniform, depth))
    }

    fn generate_switch(&mut self, is_uniform: bool) -> String {
        let mut text = format!("switch ({} % 7) {{\n", self.generate_expression(U32, is_uniform, 1));
        for label in ["case 0", "case 1", "case 2", "default", "case 4", "case 6"] {
            if self.rng.sample_bool(50) {
                text += &format!("{label}: {}{}\n", self.generate_block(), self.rng.choose(&["break;", "break;", ""]));
            }
        }
        text + "}\n"
    }

    /// Some loops have a `goto` into their middle, which makes them irreducible.
    fn generate_counted_loop(&mut self, is_uniform: bool) -> String {
        let (counter, end, middle) = (self.create_name("i"), self.create_name("end"), self.create_name("middle"));
        let trip_count = if self.rng.sample_bool(25) {
            self.rng.sample_range(2..=4).to_string()
        } else {
            self.generate_expression(U32, is_uniform, 1) + " % 5"
        };
        let entry = if self.rng.sample_bool(25) {
            format!("if ({}) goto {middle};", self.generate_condition(is_uniform, 1))
        } else {
            String::new()
        };
        self.counters.push(counter.clone());
        let body = format!("{{ {} {middle}: {} }}", self.generate_block(), self.generate_block());
        self.counters.pop();
        let pragma = self.rng.choose(&["", "#pragma nounroll", "#pragma nounroll"]);
        let loop_statement = match self.rng.sample_bool(60) {
            true => format!("for (; {counter} < {end}; {counter}++) {body}"),
            false => format!("do {body} while (++{counter} < {end});"),
        };
        let accumulator = self.rng.choose(&self.variables).text;
        format!(
            "{{ u32 {counter} = 0, {end} = {trip_count}; {entry}\n{pragma}\n{loop_statement}\n\
             {accumulator} += {counter}; }}\n"
        )
    }

    fn generate_condition(&mut self, is_uniform: bool, depth: u32) -> String {
        match self.rng.sample_below(8) {
            0..3 if depth > 0 => {
                let op = self.rng.choose(&["&&", "||", "&&", "||", "!="]);
                format!(
                    "({} {op} {})",
                    self.generate_condition(is_uniform, depth - 1),
                    self.generate_condition(is_uniform, depth - 1)
                )
            }
            3 | 4 => {
                format!("(({} >> {} & 1) != 0)", self.generate_expression(U32, is_uniform, 0), self.rng.sample_below(8))
            }
            5 => format!(
                "((s32){} < (s32){})",
                self.generate_expression(U32, is_uniform, 1),
                self.generate_expression(U32, is_uniform, 0)
            ),
            _ => {
                let (ty, op) = (
                    self.rng.choose(&self.variables).ty,
                    self.rng.choose(&["<", "<=", ">", ">=", "<", ">", "==", "!="]),
                );
                format!(
                    "({} {op} {})",
                    self.generate_expression(ty, is_uniform, 1),
                    self.generate_expression(ty, is_uniform, 0)
                )
            }
        }
    }

    /// Returns an element of a vector, of a private array or of the slice's working memory.
    fn generate_memory_lvalue(&mut self) -> Lvalue {
        let index = if self.rng.sample_bool(30) {
            self.rng.sample_below(20).to_string()
        } else {
            self.generate_expression(U32, false, 0)
        };
        let length = self.array_length;
        let (text, ty) = match self.rng.sample_below(if length > 0 { 6 } else { 2 }) {
            0 => (format!("vector[{index} % 4]"), U32),
            1 => (format!("slice[{HALF_SLICE_WORDS} + {index} % {HALF_SLICE_WORDS}]"), U32),
            2 => (format!("records[{index} % {length}].{}", self.rng.choose(&["tag", "count", "key"])), U32),
            3 => (format!("records[{index} % {length}].sum"), U64),
            _ => (format!("words[{index} % {length}]"), U32),
        };
        Lvalue { text, ty, is_uniform: false }
    }

    /// Returns an expression whose type is exactly `ty`.
    fn generate_expression(&mut self, ty: ArithmeticType, is_uniform: bool, depth: u32) -> String {
        if depth == 0 {
            let lvalue = self.generate_leaf(is_uniform);
            return self.generate_conversion(&lvalue, ty);
        }
        let (name, left) = (ty.as_str(), self.generate_expression(ty, is_uniform, depth - 1));
        let right = match self.rng.sample_below(10) {
            0..2 if ty.is_float() => format!("({name}){:?}", (self.rng.sample_fraction() * 16.0).round() / 4.0),
            0..2 => format!("({name}){}", self.rng.sample_below(66)),
            2 if !ty.is_float() => format!("({name}){}ul", self.rng.sample_bits() as u64 >> self.rng.sample_below(64)),
            _ => self.generate_expression(ty, is_uniform, depth - 1),
        };
        let (operators, functions): (&[&str], &[&str]) = match ty.is_float() {
            true => (&["+", "-", "*", "+", "*", "/"], &["min", "root", "floor", "fma"]),
            false => (
                &["+", "-", "*", "&", "|", "^"],
                &[
                    "shl", "shr", "sar", "rotate", "udiv", "urem", "sdiv", "srem", "min", "max", "distance",
                    "saturate", "count", "high",
                ],
            ),
        };
        match self.rng.sample_below(10) {
            0 => format!("({} ? {left} : {right})", self.generate_condition(is_uniform, 0)),
            1..4 => format!("{}_{name}({left}, {right})", self.rng.choose(functions)),
            _ => format!("({left} {} {right})", self.rng.choose(operators)),
        }
    }

    fn generate_leaf(&mut self, is_uniform: bool) -> Lvalue {
        let variables: Vec<_> =
            self.variables.iter().filter(|lvalue| lvalue.is_uniform || !is_uniform).cloned().collect();
        let (text, ty) = match self.rng.sample_below(20) {
            0..12 if !variables.is_empty() => return self.rng.choose(&variables),
            12 | 13 if !is_uniform => return self.generate_memory_lvalue(),
            14 | 15 if !self.counters.is_empty() => (self.rng.choose(&self.counters), U32),
            16 => {
                let (storage_type, ty) = self.rng.choose(&[("u32", U32), ("u8", U32), ("s8", U32)]);
                (
                    format!(
                        "((GLOBAL const {storage_type} *)in)[{} % {}]",
                        self.generate_expression(U32, is_uniform, 0),
                        INPUT_BYTES / 4
                    ),
                    ty,
                )
            }
            17 if !is_uniform => ("item".into(), U32),
            _ => {
                let (name, ty) = self.rng.choose(&[
                    ("a", U32),
                    ("b", U64),
                    ("c", U32),
                    ("d", U32),
                    ("e", F32),
                    ("f", F64),
                    ("group", U32),
                ]);
                (name.into(), ty)
            }
        };
        Lvalue { text, ty, is_uniform }
    }

    fn generate_conversion(&mut self, lvalue: &Lvalue, ty: ArithmeticType) -> String {
        let (text, from, to) = (&lvalue.text, lvalue.ty.as_str(), ty.as_str());
        match (lvalue.ty.is_float(), ty.is_float()) {
            (true, false) => format!("({to}){}_{from}({text})", self.rng.choose(&["bits", "integer"])),
            (false, true) => format!("({to}){}{text}", self.rng.choose(&["", "(s32)", "(s16)"])),
            _ => format!("({to}){text}"),
        }
    }
}

/// Returns an expression that hashes all bits of an lvalue into a u32.
fn format_hash(Lvalue { text, ty, .. }: &Lvalue) -> String {
    if ty.is_float() { format!("fold(bits_{}({text}))", ty.as_str()) } else { format!("fold({text})") }
}

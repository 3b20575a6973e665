//! Random statements of inline assembly, with precolored operands, tied operands and clobbers, in loops and branches
//! and under tight limits.
//!
//! A program keeps a pool of values for each bank. A statement reads some and replaces others, and the test simulates
//! it on the host. Set `ASSEMBLY_SEEDS` to run more programs.

#![cfg(feature = "llvm")]

use std::fmt::Write;

use fastrand::Rng;
use gcnc::emulator::{Argument, Executable, Launch};
use gcnc::{Bank, ErrorKind, Options};

const GPUS: [&str; 5] = ["gfx803", "gfx900", "gfx908", "gfx90a", "gfx942"];
const WORK_ITEM_COUNT: u32 = 70;
const ITERATION_COUNT: u32 = 2;
/// Precolored operands and clobbers use the registers below this number.
const PRECOLORED_REGISTER_COUNT: usize = 24;

/// An index into the uniform or the divergent pool.
#[derive(Clone, Copy)]
struct Slot {
    is_uniform: bool,
    index: usize,
}

/// The function from an operation's inputs to its outputs.
#[derive(Clone, Copy)]
enum OperationKind {
    Identity,
    Subtract,
    Invert,
    Double,
}

struct Operation {
    kind: OperationKind,
    inputs: Vec<Slot>,
    outputs: Vec<Slot>,
}

#[derive(Default)]
struct AsmStatement {
    lines: Vec<String>,
    outputs: Vec<(String, Vec<Slot>)>,
    inputs: Vec<(String, Vec<Slot>)>,
    clobbers: Vec<String>,
    operations: Vec<Operation>,
    /// The bank's letter and the number of each register that is named.
    named_registers: Vec<(char, usize)>,
}

struct Generator {
    rng: Rng,
    pool_sizes: [usize; 2],
    has_agprs: bool,
    is_device_function: bool,
}

impl Generator {
    fn choose_slots(&mut self, bank: char, count: usize) -> Vec<Slot> {
        let is_uniform = bank == 's';
        (0..count)
            .map(|_| Slot { is_uniform, index: self.rng.usize(..self.pool_sizes[usize::from(is_uniform)]) })
            .collect()
    }

    /// Returns the name of `width` registers that `statement` has not named yet, if the random choice is free.
    fn choose_registers(&mut self, statement: &mut AsmStatement, bank: char, width: usize) -> Option<String> {
        let min_number = if self.is_device_function && bank == 's' { 4 } else { 0 };
        let first = self.rng.usize(min_number..PRECOLORED_REGISTER_COUNT) & !(width.next_power_of_two().min(4) - 1);
        let registers = (first..first + width).map(|number| (bank, number));
        if first + width > PRECOLORED_REGISTER_COUNT
            || registers.clone().any(|register| statement.named_registers.contains(&register))
        {
            return None;
        }
        statement.named_registers.extend(registers);
        Some(if width == 1 { format!("{bank}{first}") } else { format!("{bank}[{first}:{}]", first + width - 1) })
    }

    /// Returns a constraint and the operand's text. A precolored operand is referenced by its register, which checks
    /// the assignment.
    fn choose_constraint(
        &mut self,
        statement: &mut AsmStatement,
        bank: char,
        width: usize,
        name: String,
    ) -> (String, String) {
        match (self.rng.u8(..4) == 0).then(|| self.choose_registers(statement, bank, width)).flatten() {
            Some(registers) => (format!("{{{registers}}}"), registers),
            None => (bank.to_string(), name),
        }
    }

    fn add_input(&mut self, statement: &mut AsmStatement, bank: char, width: usize) -> (String, Vec<Slot>) {
        let (constraint, name) =
            self.choose_constraint(statement, bank, width, format!("$<{}>", statement.inputs.len()));
        // Vector registers may be given uniform values too.
        let pool = if self.rng.u8(..6) == 0 { 's' } else { bank };
        let slots = self.choose_slots(pool, width);
        statement.inputs.push((constraint, slots.clone()));
        (name, slots)
    }

    fn add_operation(&mut self, statement: &mut AsmStatement, is_divergent: bool) {
        let banks = ['v', 'v', if self.has_agprs { 'a' } else { 'v' }, if is_divergent { 'v' } else { 's' }];
        let bank = banks[self.rng.usize(..4)];
        let (kind, width) = match self.rng.u8(..6) {
            _ if bank == 'a' && self.rng.bool() => (OperationKind::Identity, 1),
            0 | 1 if bank != 'a' => (OperationKind::Subtract, 1),
            2 if bank != 'a' => (if bank == 's' { OperationKind::Invert } else { OperationKind::Double }, 2),
            _ => (OperationKind::Identity, [1, 1, 2, 3, 4, 8][self.rng.usize(..6)]),
        };
        let index = statement.outputs.len();
        let (constraint, output) = self.choose_constraint(statement, bank, width, format!("${index}"));
        let outputs = self.choose_slots(bank, width);
        let early_clobber = if self.rng.u8(..8) == 0 { "&" } else { "" };
        statement.outputs.push((format!("={early_clobber}{constraint}"), outputs.clone()));
        let is_copy = matches!(kind, OperationKind::Identity) && width == 1 && bank != 's' && self.rng.bool();
        let (first, mut inputs) = if is_copy || !matches!(kind, OperationKind::Identity) && self.rng.bool() {
            let source_bank = match bank {
                'a' => 'v',
                'v' if is_copy && self.has_agprs => 'a',
                _ => bank,
            };
            self.add_input(statement, source_bank, width)
        } else {
            let slots = self.choose_slots(bank, width);
            statement.inputs.push((index.to_string(), slots.clone()));
            (output.clone(), slots)
        };
        let line = match (kind, bank) {
            (OperationKind::Identity, 'a') if is_copy => format!("v_accvgpr_write_b32 {output}, {first}"),
            (OperationKind::Identity, _) if is_copy && self.has_agprs => {
                format!("v_accvgpr_read_b32 {output}, {first}")
            }
            (OperationKind::Identity, _) if is_copy => format!("v_mov_b32 {output}, {first}"),
            (OperationKind::Identity, _) => format!("; keep {output}"),
            (OperationKind::Invert, _) => format!("s_not_b64 {output}, {first}"),
            (OperationKind::Double, _) => format!("v_lshlrev_b64 {output}, 1, {first}"),
            (OperationKind::Subtract, _) => {
                let source_bank = if self.rng.bool() { 's' } else { bank };
                let (second, slots) = self.add_input(statement, source_bank, 1);
                inputs.extend(slots);
                match bank {
                    's' => format!("s_sub_u32 {output}, {first}, {second}"),
                    _ => format!("v_sub_co_u32 {output}, vcc, {first}, {second}"),
                }
            }
        };
        statement.lines.push(line);
        statement.operations.push(Operation { kind, inputs, outputs });
    }

    fn generate_statement(&mut self, is_divergent: bool) -> AsmStatement {
        let mut statement = AsmStatement::default();
        for _ in 0..self.rng.usize(1..6) {
            let bank = ['s', 'v', if self.has_agprs { 'a' } else { 'v' }][self.rng.usize(..3)];
            match self.rng.u8(..8) {
                0 => {
                    let width = self.rng.usize(1..5);
                    let (name, _) = self.add_input(&mut statement, bank, width);
                    statement.lines.push(format!("; use {name}"));
                }
                1 => {
                    let width = [1, 4, 16][self.rng.usize(..3)];
                    let registers = self.choose_registers(&mut statement, bank, width);
                    statement.clobbers.extend(registers.map(|registers| format!("~{{{registers}}}")));
                }
                // A write that no constraint declares.
                2 => {
                    let registers = self.choose_registers(&mut statement, bank, 1).filter(|_| self.rng.u8(..4) > 0);
                    let mnemonic = ["s_mov_b32", "v_mov_b32", "v_accvgpr_write_b32"]["sva".find(bank).unwrap()];
                    statement.lines.push(
                        registers
                            .map_or("s_mov_b32 m0, 0".to_owned(), |registers| format!("{mnemonic} {registers}, 7")),
                    );
                }
                _ => self.add_operation(&mut statement, is_divergent),
            }
        }
        statement
    }
}

fn format_type(slots: &[Slot]) -> String {
    if slots.len() == 1 { "i32".to_owned() } else { format!("<{} x i32>", slots.len()) }
}

/// The generated IR, and the names of the values in the pools.
struct IrWriter {
    ir: String,
    pools: [Vec<String>; 2],
}

impl IrWriter {
    fn define_value(&mut self, instruction: String) -> String {
        let name = format!("%x{}", self.ir.len());
        writeln!(self.ir, "  {name} = {instruction}").unwrap();
        name
    }

    fn write_statement(&mut self, statement: &AsmStatement, flags: &str) {
        let mut arguments = Vec::new();
        for (_, slots) in &statement.inputs {
            let (ty, mut vector) = (format_type(slots), "poison".to_owned());
            for (element, slot) in slots.iter().enumerate() {
                let value = self.pools[usize::from(slot.is_uniform)][slot.index].clone();
                let insert = format!("insertelement {ty} {vector}, i32 {value}, i32 {element}");
                vector = if slots.len() == 1 { value } else { self.define_value(insert) };
            }
            arguments.push(format!("{ty} {vector}"));
        }
        let count = statement.outputs.len();
        let renumber_input =
            |text: String, index: usize| text.replace(&format!("<{index}>"), &(count + index).to_string());
        let text = (0..arguments.len()).fold(statement.lines.join("\\0A"), renumber_input);
        let operands = statement.outputs.iter().chain(&statement.inputs).map(|(constraint, _)| constraint);
        let constraints = operands.chain(&statement.clobbers).cloned().collect::<Vec<_>>().join(",");
        let types = statement.outputs.iter().map(|(_, slots)| format_type(slots)).collect::<Vec<_>>().join(", ");
        let ty = [String::from("void"), types.clone(), format!("{{ {types} }}")][count.min(2)].clone();
        let call = format!("call {ty} asm {flags} \"{text}\", \"{constraints}\"({})", arguments.join(", "));
        if count == 0 {
            return writeln!(self.ir, "  {call}").unwrap();
        }
        let result = self.define_value(call);
        for (index, (_, slots)) in statement.outputs.iter().enumerate() {
            let vector = if count == 1 {
                result.clone()
            } else {
                self.define_value(format!("extractvalue {ty} {result}, {index}"))
            };
            for (element, slot) in slots.iter().enumerate() {
                let extract = format!("extractelement {} {vector}, i32 {element}", format_type(slots));
                let value = if slots.len() == 1 { vector.clone() } else { self.define_value(extract) };
                self.pools[usize::from(slot.is_uniform)][slot.index] = value;
            }
        }
    }
}

/// Returns a loop of three sequences of statements, of which only odd lanes execute the second, and then a hash of the
/// pools.
fn generate_program(sequences: &[Vec<AsmStatement>; 3], generator: &mut Generator) -> String {
    let mut writer = IrWriter { ir: String::new(), pools: Default::default() };
    for (pool, start) in ["%item", "%iterations"].into_iter().enumerate() {
        let define_initial_value =
            |index| writer.define_value(format!("mul i32 {start}, {}", compute_initial_value(1, index)));
        writer.pools[pool] = (0..generator.pool_sizes[pool]).map(define_initial_value).collect();
    }
    let (entry, initial_values) = (std::mem::take(&mut writer.ir), writer.pools.clone());
    writer.pools =
        [0, 1].map(|pool| (0..initial_values[pool].len()).map(|index| format!("%p{pool}.{index}")).collect());
    // `define_value` derives unique names from the length of the text.
    writer.ir = " ".repeat(entry.len());
    let mut skipped_values = Vec::new();
    for (index, sequence) in sequences.iter().enumerate() {
        sequence.iter().for_each(|statement| {
            writer.write_statement(statement, if generator.rng.bool() { "sideeffect" } else { "" })
        });
        if index == 0 {
            skipped_values = writer.pools[0].clone();
            writer.ir += "  %odd = trunc i32 %item to i1\n  br i1 %odd, label %odd.lanes, label %join\nodd.lanes:\n";
        } else if index == 1 {
            writer.ir += "  br label %join\njoin:\n";
            let pairs = skipped_values.iter().zip(writer.pools[0].clone());
            writer.pools[0] = pairs
                .map(|(old, new)| writer.define_value(format!("phi i32 [ {old}, %loop ], [ {new}, %odd.lanes ]")))
                .collect();
        }
    }
    writer.ir += "  %next = add i32 %iteration, 1\n  %continue = icmp ult i32 %next, %iterations\n";
    writer.ir += "  br i1 %continue, label %loop, label %exit\nexit:\n";
    let (mut phis, mut hash) = (String::new(), "0".to_owned());
    for (pool, final_values) in writer.pools.clone().iter().enumerate() {
        for (index, (first, last)) in initial_values[pool].iter().zip(final_values).enumerate() {
            writeln!(phis, "  %p{pool}.{index} = phi i32 [ {first}, %entry ], [ {last}, %join ]").unwrap();
            let product = writer.define_value(format!("mul i32 {hash}, 33"));
            hash = writer.define_value(format!("add i32 {product}, {last}"));
        }
    }
    let signature = "(ptr addrspace(1) %out, i32 inreg %iterations)";
    let header = match generator.is_device_function {
        false => format!("define amdgpu_kernel void @k{}", signature.replace(" inreg", "")),
        true => format!(
            "define amdgpu_kernel void @k{} {{\n  call void @f{signature}\n  ret void\n}}\ndefine void @f{signature}",
            signature.replace(" inreg", "")
        ),
    };
    format!(
        "{header} {{\nentry:\n  %item = call i32 @llvm.amdgcn.workitem.id.x()\n{entry}  br label %loop
loop:\n  %iteration = phi i32 [ 0, %entry ], [ %next, %join ]\n{phis}  {}
  %address = getelementptr i32, ptr addrspace(1) %out, i32 %item
  store i32 {hash}, ptr addrspace(1) %address\n  ret void\n}}\n",
        writer.ir.trim()
    )
}

fn compute_initial_value(start: u32, index: usize) -> u32 {
    (2 * index as u32 + 1).wrapping_mul(0x9e37_79b9).wrapping_mul(start)
}

fn compute_expected_result(sequences: &[Vec<AsmStatement>; 3], pool_sizes: [usize; 2], item: u32) -> u32 {
    let mut pools: [Vec<u32>; 2] = [0, 1].map(|pool| {
        (0..pool_sizes[pool]).map(|index| compute_initial_value([item, ITERATION_COUNT][pool], index)).collect()
    });
    let iter_executed = || {
        sequences
            .iter()
            .enumerate()
            .filter(|&(index, _)| index != 1 || item & 1 == 1)
            .flat_map(|(_, sequence)| sequence)
    };
    for statement in (0..ITERATION_COUNT).flat_map(|_| iter_executed()) {
        let previous_pools = pools.clone();
        for Operation { kind, inputs, outputs } in &statement.operations {
            let values: Vec<u32> =
                inputs.iter().map(|slot| previous_pools[usize::from(slot.is_uniform)][slot.index]).collect();
            let results = match kind {
                OperationKind::Identity => values,
                OperationKind::Subtract => vec![values[0].wrapping_sub(values[1])],
                OperationKind::Invert => vec![!values[0], !values[1]],
                OperationKind::Double => vec![values[0] << 1, values[1] << 1 | values[0] >> 31],
            };
            outputs
                .iter()
                .zip(results)
                .for_each(|(slot, value)| pools[usize::from(slot.is_uniform)][slot.index] = value);
        }
    }
    pools.iter().flatten().fold(0, |hash, &value| hash.wrapping_mul(33).wrapping_add(value))
}

fn check_seed(seed: u64) -> Result<(), String> {
    let mut rng = Rng::with_seed(seed);
    let gpu = rng.usize(..GPUS.len());
    let mut options = Options::default();
    options.gpu = Some(GPUS[gpu].into());
    (options.max_sgprs, options.max_vgprs) = (rng.bool().then(|| rng.u32(20..60)), rng.bool().then(|| rng.u32(12..48)));
    let (pool_sizes, is_device_function) = ([rng.usize(1..40), rng.usize(1..40)], rng.u8(..4) == 0);
    let mut generator = Generator { rng, pool_sizes, has_agprs: gpu >= 2, is_device_function };
    if seed % 2 == 1 {
        options.spill_heuristic = "random".parse().unwrap();
    }
    let sequences =
        [false, true, false].map(|is_divergent| (0..3).map(|_| generator.generate_statement(is_divergent)).collect());
    let ir = generate_program(&sequences, &mut generator);
    let format_error = |options: &Options, message: &dyn std::fmt::Display| {
        let limits = (options.max_sgprs, options.max_vgprs);
        format!("seed {seed} on {} under {limits:?}: {message}\n{ir}", GPUS[gpu])
    };
    // The error for an impossible limit must give a feasible one, for one bank at a time.
    let mut code = gcnc::compile(ir.as_bytes(), &options);
    for _ in 0..2 {
        if let Err(&ErrorKind::ImpossibleLimit { bank, smallest, .. }) = code.as_ref().map_err(|error| error.kind()) {
            *(if bank == Bank::Sgpr { &mut options.max_sgprs } else { &mut options.max_vgprs }) = Some(smallest);
            code = gcnc::compile(ir.as_bytes(), &options);
        }
    }
    let code = code.map_err(|error| format_error(&options, &error))?.bytes;
    let mut arguments = [
        Argument::Buffer(vec![0; 4 * WORK_ITEM_COUNT as usize]),
        Argument::Value(ITERATION_COUNT.to_le_bytes().into()),
    ];
    let launch = Launch::new("k", [1; 3], [WORK_ITEM_COUNT, 1, 1]);
    Executable::load(&code).unwrap().run(&launch, &mut arguments).map_err(|error| format_error(&options, &error))?;
    let expected =
        (0..WORK_ITEM_COUNT).flat_map(|item| compute_expected_result(&sequences, pool_sizes, item).to_le_bytes());
    if arguments[0] != Argument::Buffer(expected.collect()) {
        return Err(format_error(&options, &"wrong results"));
    }
    Ok(())
}

#[test]
fn random_statements_match_host_results() {
    let seed_count = std::env::var("ASSEMBLY_SEEDS").map_or(100, |count| count.parse().unwrap());
    let errors: Vec<String> = (0..seed_count).filter_map(|seed| check_seed(seed).err()).collect();
    let summary: Vec<&str> = errors.iter().filter_map(|error| error.lines().next()).collect();
    assert!(errors.is_empty(), "{}\n\n{}", summary.join("\n"), errors[0]);
}

//! Translates the forms that hand-written LLVM MIR uses into gcnc's own, line by line. gcnc's forms pass through.
//!
//! A virtual register of a wide class becomes one value for each dword. In SSA, `COPY` and `REG_SEQUENCE` within a
//! bank rename values and emit nothing, and an `implicit` operand becomes empty inline assembly.

mod instruction;
mod register_map;

use serde::Deserialize;

use self::instruction::Instruction;
use self::register_map::{Dword, RegisterMap, format_tuple};
use super::parse_inst::{self, Parsed};
use super::{ParseError, RegName, inline_asm, registers};
use crate::target::{Bank, Subtarget, convention};

/// Registers that LLVM lists as implicit operands and that gcnc does not model.
const UNMODELED_REGISTERS: [&str; 4] = ["$mode", "$private_rsrc_reg", "$fp_reg", "$sp_reg"];

/// An entry of a function's `registers` list.
#[derive(Deserialize)]
pub struct RegisterDeclaration {
    id: u32,
    class: String,
}

/// The number of a line in the file, and a statement in gcnc's syntax, without a comment.
pub type Line = (u64, String);

struct SourceLine<'a> {
    number: u64,
    /// The opcode and the string of inline assembly. Empty for any other line.
    asm_prefix: &'a str,
    /// The rest of the line, without its comment and its memory operands.
    code: &'a str,
}

struct Translator<'a> {
    target: &'a Subtarget,
    registers: RegisterMap,
    is_ssa: bool,
    /// The statements that the current line has produced.
    output: Vec<String>,
}

/// Returns the statements of `body`, whose first line has the number `first_line`, in gcnc's syntax. An `is_ssa` of
/// `None` is inferred from whether `body` names a virtual register.
pub fn translate_body(
    body: &str,
    first_line: u64,
    is_ssa: Option<bool>,
    declarations: &[RegisterDeclaration],
    target: &Subtarget,
) -> Result<Vec<Line>, ParseError> {
    let numbered_lines = (first_line..).zip(body.trim_start().lines());
    let lines: Vec<SourceLine> = numbered_lines.map(|(number, text)| SourceLine::new(number, text.trim())).collect();
    let declared_numbers = declarations.iter().map(|declaration| declaration.id);
    let mut registers = RegisterMap::new(lines.iter().map(|line| line.code), declared_numbers);
    for RegisterDeclaration { id, class } in declarations {
        registers.declare(&format!("%{id}:{class}")).map_err(|message| ParseError::at(first_line, message))?;
    }
    for line in &lines {
        if line.asm_prefix.is_empty() {
            registers.declare_all(line.code).map_err(|message| ParseError::at(line.number, message))?;
        } else {
            registers.declare_asm_outputs(line.code);
        }
    }
    let is_ssa = is_ssa.unwrap_or(registers.has_values());
    let mut translator = Translator { target, registers, is_ssa, output: Vec::new() };
    let mut statements = Vec::new();
    for line in &lines {
        if line.asm_prefix.is_empty() {
            translator.translate_line(line.code).map_err(|message| ParseError::at(line.number, message))?;
        } else {
            translator.output.push(line.code.into());
        }
        statements.extend(translator.output.drain(..).map(|code| (line, code)));
    }

    // Copies are replaced last, because a phi may name a copy that a later line defines.
    let registers = translator.registers;
    let finish_statement = |(line, code): (&SourceLine, String)| {
        (line.number, format!("{}{}", line.asm_prefix, registers.replace_copies(code.trim_end())))
    };
    let mut translated: Vec<Line> = statements.into_iter().map(finish_statement).collect();
    if let (Some(live_ins), Some(&(number, _))) = (registers.format_live_ins(), translated.first()) {
        translated.insert(1, (number, live_ins));
    }
    Ok(translated)
}

impl<'a> SourceLine<'a> {
    fn new(number: u64, text: &'a str) -> SourceLine<'a> {
        let (asm_prefix, rest) = text.split_at(inline_asm::find_operands(text).unwrap_or(0));
        let code = rest.split(';').next().unwrap_or(rest);
        SourceLine { number, asm_prefix, code: code.split_once(" :: ").map_or(code, |(code, _)| code).trim() }
    }
}

/// Splits `text` after its leading decimal digits.
fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// Returns `bb.N` for a block name such as `bb.N.entry` or `bb.N(0x80000000)`. Any other text is left to the parser.
fn strip_block_name(name: &str) -> &str {
    let suffix = name.split_once('.').map_or("", |(_, rest)| split_digits(rest).1);
    if suffix.trim_start().starts_with(['.', '(']) { &name[..name.len() - suffix.len()] } else { name }
}

impl Translator<'_> {
    fn translate_line(&mut self, code: &str) -> Parsed<()> {
        if let Some(label) = code.strip_suffix(':').filter(|label| label.starts_with("bb.")) {
            self.registers.start_block();
            self.output.push(format!("{}:", strip_block_name(label)));
        } else if let Some(list) = code.strip_prefix("liveins:").filter(|list| !list.contains('=')) {
            parse_inst::split_list(list).try_for_each(|register| self.registers.add_live_in(register, self.is_ssa))?;
        } else if let Some(list) = code.strip_prefix("successors:") {
            if self.is_ssa {
                let blocks: Vec<&str> = parse_inst::split_list(list).map(strip_block_name).collect();
                self.output.push(format!("successors: {}", blocks.join(", ")));
            }
        } else if let Some(instruction) = Instruction::parse(code) {
            self.translate_instruction(instruction)?;
        } else if !code.is_empty() {
            self.output.push(code.into());
        }
        Ok(())
    }

    fn translate_instruction(&mut self, mut instruction: Instruction) -> Parsed<()> {
        for &index in &instruction.undefined_source_indices {
            instruction.sources[index] = if instruction.opcode == "PHI" {
                "undef".into()
            } else {
                let temporary = self.registers.create_temporary(&instruction.sources[index])?;
                self.add_implicit_operands(&[], &[&temporary])?;
                temporary.into()
            };
        }
        match (&*instruction.opcode, &instruction.results[..], &instruction.sources[..]) {
            ("COPY", [result], [source]) => self.translate_copy(result, source),
            ("COPY", ..) => Err("COPY takes one result and one source".into()),
            ("REG_SEQUENCE", [result], sources) if result.starts_with('%') => sources.chunks(2).try_for_each(|pair| {
                let index = pair.get(1).and_then(|index| index.strip_prefix("%subreg."));
                let index = index.ok_or_else(|| format!("expected an index such as %subreg.sub0 after {}", pair[0]))?;
                let (name, _) = result.split_once(':').unwrap_or((result, ""));
                self.translate_copy(&format!("{name}.{index}"), &pair[0])
            }),
            ("REG_SEQUENCE", ..) => Err("REG_SEQUENCE takes one result, which is a virtual register".into()),
            ("IMPLICIT_DEF", [result], []) => self.add_implicit_operands(&[], &[result]),
            ("IMPLICIT_DEF", ..) => Err("IMPLICIT_DEF takes one result and no source".into()),
            ("SI_RETURN", [], []) => self.translate_return(&instruction.implicit_uses),
            ("SI_RETURN", ..) => Err("SI_RETURN takes only implicit operands".into()),
            ("PHI", [result], _) if self.registers.resolve_dwords(result).is_ok_and(|dwords| dwords.len() > 1) => {
                self.translate_wide_phi(&instruction)
            }
            _ => self.translate_operands(instruction),
        }
    }

    fn translate_operands(&mut self, mut instruction: Instruction) -> Parsed<()> {
        self.add_implicit_operands(&instruction.implicit_uses, &[])?;
        instruction.convert_operands(self.target)?;
        let is_phi = instruction.opcode == "PHI";
        // Sources come first, because a result may overwrite the physical register that a source reads.
        for source in &mut instruction.sources {
            if source.starts_with("%bb.") {
                *source = strip_block_name(source).to_owned().into();
                if !is_phi && let Ok(block) = parse_inst::parse_block(source) {
                    self.registers.check_branch(block.as_u32() as usize)?;
                }
            } else if let Some(tuple) = self.registers.translate_source(source)? {
                *source = tuple.into();
            }
        }
        // An implicit definition may be of a tuple that contains an explicit result, so it is recorded before them.
        let output_index = self.output.len();
        self.add_implicit_operands(&[], &instruction.implicit_definitions)?;
        for result in &mut instruction.results {
            if let Some(tuple) = self.registers.translate_result(result, self.is_ssa)? {
                *result = tuple.into();
            }
        }
        self.output.insert(output_index, instruction.to_string());
        Ok(())
    }

    /// Emits one phi for each dword of the result.
    fn translate_wide_phi(&mut self, phi: &Instruction) -> Parsed<()> {
        let results = self.registers.define_values(&phi.results[0])?;
        let mut operand_lists = vec![Vec::new(); results.len()];
        for operand in &phi.sources {
            let texts = if operand == "undef" || operand.starts_with("%bb.") {
                vec![strip_block_name(operand).to_owned(); results.len()]
            } else {
                self.registers.resolve_source(operand, true)?.iter().map(Dword::to_string).collect()
            };
            check_widths(&phi.results[0], results.len(), operand, texts.len())?;
            operand_lists.iter_mut().zip(texts).for_each(|(operands, text)| operands.push(text));
        }
        for (result, operands) in results.into_iter().zip(operand_lists) {
            self.output.push(format!("{} = PHI {}", format_tuple(&[result], true), operands.join(", ")));
        }
        Ok(())
    }

    fn translate_copy(&mut self, result: &str, source: &str) -> Parsed<()> {
        let sources = self.registers.resolve_source(source, self.is_ssa)?;
        let results = self.registers.resolve_dwords(result)?;
        check_widths(result, results.len(), source, sources.len())?;
        let mut moves: Vec<(Dword, Dword)> = results.into_iter().zip(sources).collect();
        // Overlapping tuples are copied in the direction that reads each register before it is overwritten.
        if matches!(moves[0], (Dword::Register(result), Dword::Register(source)) if result > source) {
            moves.reverse();
        }
        for (result_dword, source_dword) in moves {
            let is_renamed = self.is_ssa && result_dword.is_allocatable();
            let bank = result_dword.bank();
            if is_renamed && bank == source_dword.bank() && matches!(source_dword, Dword::Value(..)) {
                self.registers.add_copy(result, result_dword, source_dword)?;
                continue;
            }
            let destination = if is_renamed { self.registers.create_value(bank) } else { result_dword };
            let opcode = match (bank, source_dword.bank()) {
                (Bank::Sgpr, Bank::Sgpr) => "S_MOV_B32",
                (Bank::Sgpr, _) => return Err(format!("a COPY from {source} to an SGPR needs V_READFIRSTLANE_B32")),
                (Bank::Vgpr, Bank::Agpr) => "V_ACCVGPR_READ_B32",
                (Bank::Vgpr, _) => "V_MOV_B32_e32",
                (Bank::Agpr, Bank::Agpr) => "V_ACCVGPR_MOV_B32_e32",
                (Bank::Agpr, _) => "V_ACCVGPR_WRITE_B32",
            };
            self.output.push(format!("{} = {opcode} {source_dword}", format_tuple(&[destination], true)));
            if is_renamed {
                self.registers.add_copy(result, result_dword, destination)?;
            }
        }
        Ok(())
    }

    /// In SSA, emits inline assembly that reads `uses` and writes `definitions`. Special registers are omitted, because
    /// the opcode implies them.
    fn add_implicit_operands(&mut self, uses: &[&str], definitions: &[&str]) -> Parsed<()> {
        let mut operands = Vec::new();
        for (role, names) in [("out", definitions), ("in", uses)] {
            for name in names.iter().filter(|name| !UNMODELED_REGISTERS.contains(name)) {
                let location = match self.registers.resolve_dwords(name)?[0] {
                    Dword::Register(register) if register.is_special() || !self.is_ssa => continue,
                    Dword::Register(register) => format!(" at {}", RegName::new(register, 1)),
                    Dword::Value(..) => String::new(),
                };
                let dwords = if role == "in" {
                    self.registers.resolve_source(name, true)?
                } else {
                    self.registers.define_values(name)?
                };
                operands.push(format!("{role} {}{location}", format_tuple(&dwords, true)));
            }
        }
        if !operands.is_empty() {
            self.output.push(format!("P_ASM \"\", fixed, {}", operands.join(", ")));
        }
        Ok(())
    }

    /// The physical registers of `implicit_uses` are the function's results. The virtual ones are only kept live.
    fn translate_return(&mut self, implicit_uses: &[&str]) -> Parsed<()> {
        let (result_registers, other_uses): (Vec<&str>, Vec<&str>) = implicit_uses
            .iter()
            .partition(|name| registers::parse_range(name).is_some_and(|range| !range.first.is_special()));
        self.add_implicit_operands(&other_uses, &[])?;
        let return_address = RegName::new(convention::RETURN_ADDRESS, 2).to_string();
        let mut operands = Vec::new();
        for name in result_registers.into_iter().chain([&*return_address]).filter(|_| self.is_ssa) {
            let values = self.registers.resolve_source(name, true)?;
            let locations = self.registers.resolve_dwords(name)?;
            operands.extend(values.iter().zip(locations).map(|(value, location)| format!("{value}:{location}")));
        }
        self.output.push(format!("P_RETURN {}", operands.join(", ")));
        Ok(())
    }
}

fn check_widths(result: &str, result_width: usize, source: &str, source_width: usize) -> Parsed<()> {
    if result_width != source_width {
        return Err(format!("{result} has {result_width} dwords, but {source} has {source_width}"));
    }
    Ok(())
}

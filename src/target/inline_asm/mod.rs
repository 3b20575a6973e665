//! An inline assembly statement: its template and its register constraints.

mod analysis;
#[cfg(test)]
mod tests;

use super::{Bank, Flags, Format, Opcode, Reg, RegRange, RegSet, Subtarget, parse};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct InlineAsm {
    /// `$2` and `${2}` expand to the registers of operand 2, and `$$` to a dollar sign.
    pub template: String,
    pub operands: Vec<Constraint>,
    /// The declared clobbers, in which no value may be live across the statement. Every register that the instructions
    /// write is an output.
    pub clobbers: RegSet,
    pub order: SchedulingConstraint,
}

/// The instructions with which the scheduler may reorder a statement.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum SchedulingConstraint {
    /// Any instruction of its block.
    #[default]
    Free,
    /// Any instruction that neither accesses memory nor has side effects.
    Ordered,
    Fixed,
}

/// The register constraint of one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Constraint {
    pub role: Role,
    pub bank: Bank,
    pub width: u16,
    /// The first register, if the operand is precolored.
    pub fixed_reg: Option<Reg>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Output,
    /// Written before all inputs have been read.
    EarlyClobber,
    Input,
    /// An input that is tied to the output with this index, which has no `fixed_reg`.
    Tied(usize),
}

impl Constraint {
    pub fn is_output(&self) -> bool {
        matches!(self.role, Role::Output | Role::EarlyClobber)
    }

    pub fn get_fixed_range(&self) -> Option<RegRange> {
        self.fixed_reg.map(|first| RegRange { first, width: self.width })
    }
}

/// Replaces each `$$` in `template` by `dollar`, and each operand reference by the result of `format_operand`, which
/// receives the index and the modifier (`2` and `c` for `${2:c}`).
pub fn substitute_operands(
    mut template: &str,
    dollar: &str,
    mut format_operand: impl FnMut(usize, &str) -> Result<String, String>,
) -> Result<String, String> {
    let mut text = String::new();
    while let Some((before, after)) = template.split_once('$') {
        text.push_str(before);
        if let Some(rest) = after.strip_prefix('$') {
            text.push_str(dollar);
            template = rest;
            continue;
        }
        let braced = after.strip_prefix('{').and_then(|rest| rest.split_once('}'));
        let digit_count = after.len() - after.trim_start_matches(|character: char| character.is_ascii_digit()).len();
        let (reference, rest) = braced.unwrap_or(after.split_at(digit_count));
        let (number, modifier) = reference.split_once(':').unwrap_or((reference, ""));
        let index = number.parse().map_err(|_| {
            let invalid_reference =
                braced.map_or_else(|| after.chars().take(1).collect(), |_| format!("{{{reference}}}"));
            format!("'${}' is not an operand reference", invalid_reference.escape_debug())
        })?;
        text.push_str(&format_operand(index, modifier)?);
        template = rest;
    }
    Ok(text + template)
}

impl InlineAsm {
    /// Fails if the inputs or the outputs have more dwords than an instruction's value list can hold.
    pub fn check_size(&self) -> Result<(), String> {
        let count_dwords =
            |is_output| self.iter_operands(is_output).map(|(_, operand)| usize::from(operand.width)).sum::<usize>();
        let is_within_limit = count_dwords(false).max(count_dwords(true)) <= u8::MAX.into();
        if is_within_limit { Ok(()) } else { Err(format!("it has more than {} dwords of input or of output", u8::MAX)) }
    }

    /// Iterates over the outputs if `is_output` is set, else the inputs, each with its index. The precolored ones come
    /// first, as in an instruction's value list.
    pub fn iter_operands(&self, is_output: bool) -> impl Iterator<Item = (usize, Constraint)> {
        let filter_operands = move |is_fixed: bool| {
            let operands = self.operands.iter().copied().enumerate();
            operands
                .filter(move |(_, operand)| operand.is_output() == is_output && operand.fixed_reg.is_some() == is_fixed)
        };
        filter_operands(true).chain(filter_operands(false))
    }

    /// Expands the template with `first_regs`, which holds the first register of each operand.
    pub fn format_text(&self, first_regs: &[Reg]) -> Result<String, String> {
        self.expand_template(|index| {
            RegRange { first: first_regs[index], width: self.operands[index].width }.to_string()
        })
    }

    fn expand_template(&self, format_operand: impl Fn(usize) -> String) -> Result<String, String> {
        substitute_operands(&self.template, "$", |index, _| match index < self.operands.len() {
            true => Ok(format_operand(index)),
            false => Err(format!("there is no operand {index}")),
        })
    }

    /// Returns the code of each nonempty line, with `0` substituted for every operand.
    fn get_code_lines(&self) -> Result<Vec<String>, String> {
        let lines = parse::split_lines(&self.expand_template(|_| "0".to_owned())?);
        Ok(lines.into_iter().map(|line| line.code).filter(|code| !code.is_empty()).collect())
    }

    /// Whether an operand, a clobber or the template names an AGPR.
    pub fn uses_agprs(&self) -> bool {
        let code_lines = self.get_code_lines().unwrap_or_default();
        let named_regs = code_lines.iter().flat_map(|code| parse::find_named_registers(code)).map(|range| range.first);
        let mut banks = named_regs
            .chain(self.clobbers.iter())
            .map(Reg::bank)
            .chain(self.operands.iter().map(|operand| operand.bank));
        banks.any(|bank| bank == Bank::Agpr)
    }

    /// Returns the opcodes of the lines whose mnemonic is valid. The operands need no register banks yet.
    pub fn parse_opcodes(&self, target: &Subtarget) -> Vec<Opcode> {
        self.get_code_lines().unwrap_or_default().iter().filter_map(|code| parse::parse_opcode(code, target)).collect()
    }
}

impl SchedulingConstraint {
    /// Returns the constraint of a statement that contains `op`.
    pub fn from_opcode(op: Opcode) -> SchedulingConstraint {
        match op {
            Opcode::s_barrier | Opcode::s_waitcnt => SchedulingConstraint::Ordered,
            _ if op.has_flag(Flags::SIDE_EFFECTS) && op.format() != Format::Mubuf => SchedulingConstraint::Fixed,
            _ if op.format().is_memory() => SchedulingConstraint::Ordered,
            _ => SchedulingConstraint::Free,
        }
    }
}

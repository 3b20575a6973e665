//! Checks inline assembly: each operand is in the registers that the text names, and satisfies its constraints.

use super::Interpreter;
use super::error::{CheckErrorKind, OperandRole, SymbolicValue};
use super::locations::Content;
use crate::mir::VirtualInst;
use crate::target::inline_asm::{self, InlineAsm};
use crate::target::{Features, Inst, Opcode, Operand, Reg, RegRange};

impl Interpreter<'_> {
    /// Checks the expansion of `virtual_inst` at the start of `insts`, and returns its number of instructions.
    pub(super) fn execute_inline_asm(
        &mut self,
        virtual_inst: &VirtualInst,
        inline_asm: &InlineAsm,
        insts: &[Inst],
        asm_strings: &[String],
    ) -> Result<usize, CheckErrorKind> {
        self.track_stack_registers(virtual_inst.op)?;
        self.require_block_exec()?;
        let (first_regs, inst_count) = parse_markers(inline_asm, insts, asm_strings)
            .ok_or(CheckErrorKind::InlineAsmMismatch { operand_count: inline_asm.operands.len() })?;
        let operands = self.function.collect_asm_operands(virtual_inst);
        let get_range = |index: usize| RegRange { first: first_regs[index], width: operands[index].0.width };
        for (index, &(operand, tuple)) in operands.iter().enumerate() {
            self.set_current_operand(if operand.is_output() {
                OperandRole::Result(index as u8)
            } else {
                OperandRole::Source(index as u8)
            });
            match operand.fixed_reg {
                _ if operand.bank != first_regs[index].bank() => {
                    return Err(CheckErrorKind::WrongBank { reg: first_regs[index] });
                }
                Some(fixed_reg) if fixed_reg != first_regs[index] => {
                    return Err(CheckErrorKind::WrongFixedRegister { expected: fixed_reg, actual: first_regs[index] });
                }
                Some(_) => {
                    get_range(index).regs().try_for_each(|reg| self.usage.check_registers(RegRange::from_reg(reg)))?
                }
                None if inline_asm.clobbers.overlaps(get_range(index)) => {
                    return Err(CheckErrorKind::OperandInClobbers { operand: get_range(index) });
                }
                None => self.usage.check_registers(get_range(index))?,
            }
            if let inline_asm::Role::Tied(output) = operand.role
                && first_regs[output] != first_regs[index]
            {
                return Err(CheckErrorKind::TieViolation {
                    result: first_regs[output].into(),
                    tied_source: first_regs[index].into(),
                });
            }
            let is_conflicting = |(other_index, (output, _)): (usize, &(inline_asm::Constraint, _))| {
                let may_share = match operand.role {
                    inline_asm::Role::Tied(tied_index) => tied_index == other_index,
                    inline_asm::Role::Input if operand.fixed_reg.is_some() => output.fixed_reg.is_some(),
                    inline_asm::Role::Input => output.role == inline_asm::Role::Output && output.fixed_reg.is_none(),
                    _ => other_index == index,
                };
                output.is_output() && !may_share && get_range(other_index).overlaps(get_range(index))
            };
            if let Some(other_index) = operands.iter().enumerate().position(is_conflicting) {
                return Err(CheckErrorKind::EarlyClobber { result: get_range(other_index), operand: get_range(index) });
            }
            if !operand.is_output() {
                let values = &self.function.operands[tuple.to_range()];
                get_range(index)
                    .regs()
                    .zip(values)
                    .try_for_each(|(reg, &value)| self.require_value(reg.into(), self.symbols.get_symbol(value)))?;
            }
        }
        self.set_current_operand(OperandRole::Implicit);
        for reg in inline_asm.clobbers.iter() {
            // The text does not write its clobbers, so the registers that address scratch are preserved.
            if !self.usage.overlaps_scratch_sgprs(RegRange::from_reg(reg)) && Some(reg) != self.layout.scratch_base {
                self.usage.check_registers(RegRange::from_reg(reg))?;
                self.locations.set(reg, Content::Known(SymbolicValue::Unknown));
            }
        }
        for (index, (_, tuple)) in operands.iter().enumerate().filter(|(_, (operand, _))| operand.is_output()) {
            for (reg, &value) in get_range(index).regs().zip(&self.function.operands[tuple.to_range()]) {
                self.locations.set(reg, Content::Known(SymbolicValue::Value(value)));
            }
        }
        self.scc = None;
        // On GPUs where M0 bounds LDS accesses, the text preserves the unlimited value.
        self.m0 = self.m0.filter(|&m0| self.target.has_features(Features::LDS_NEEDS_M0) && m0 == super::UNLIMITED_LDS);
        Ok(inst_count)
    }
}

/// Returns the first register of each operand and the number of instructions, if the markers and the text are
/// consistent.
fn parse_markers(inline_asm: &InlineAsm, insts: &[Inst], asm_strings: &[String]) -> Option<(Vec<Reg>, usize)> {
    let mut first_regs = vec![Reg::sgpr(0); inline_asm.operands.len()];
    let mut marker_index = 0;
    for is_output in [false, true] {
        for (first, operand) in first_regs
            .iter_mut()
            .zip(&inline_asm.operands)
            .filter(|(_, constraint)| constraint.is_output() == is_output)
        {
            let marker = insts.get(marker_index)?;
            *first = if is_output { marker.dst[0] } else { marker.src[0] }.as_reg()?;
            marker_index += usize::from(operand.width);
        }
    }
    let markers = inline_asm.create_markers(&first_regs);
    let is_same = |(expected, actual): (&Inst, &Inst)| {
        (expected.op, expected.dst, expected.src) == (actual.op, actual.dst, actual.src)
    };
    let &Inst { op: Opcode::p_text, src: [Operand::Imm(index), ..], .. } = insts.get(markers.len())? else {
        return None;
    };
    let is_consistent = markers.iter().zip(insts).all(is_same)
        && inline_asm.format_text(&first_regs).ok().as_ref() == asm_strings.get(index as usize);
    is_consistent.then_some((first_regs, markers.len() + 1))
}

//! Inline assembly as a machine instruction.
//!
//! `p_asm` is a precolored instruction. Its value lists hold the precolored operands first, then the operands that the
//! allocator assigns. Allocation replaces it with a `p_use` for each input dword, a `p_def` for each output dword, a
//! `p_use` for each clobber, and then `p_text`. The first three kinds are markers: they remain until emission, where
//! they count as register uses.

use std::sync::Arc;

use super::{Tuple, VReg, Value, VirtualFunction, VirtualInst};
use crate::target::inline_asm::{Constraint, InlineAsm};
use crate::target::{Inst, Opcode, Operand, Reg, RegRange};

impl VirtualFunction {
    /// Creates a `p_asm`. `inline_asm` must have passed [`InlineAsm::check_size`], and `values` holds the values of
    /// each of its operands.
    pub fn create_inline_asm(&mut self, inline_asm: InlineAsm, values: &[Vec<Value>]) -> VirtualInst {
        let mut inst = self.create_precolored_inst(Opcode::p_asm, &[], &[], inline_asm.clobbers);
        let [(src, sources), (dst, results)] = [false, true].map(|is_output| {
            let list_values: Vec<Value> =
                inline_asm.iter_operands(is_output).flat_map(|(index, _)| &values[index]).copied().collect();
            let fixed_regs = inline_asm
                .iter_operands(is_output)
                .filter_map(|(_, operand)| operand.get_fixed_range())
                .flat_map(RegRange::regs);
            (
                if list_values.is_empty() { Operand::None } else { self.create_operand(&list_values) },
                fixed_regs.collect(),
            )
        });
        (inst.dst[0], inst.src[0]) = (dst, src);
        if let Some(fixed) = self.fixed_operands.last_mut() {
            (fixed.sources, fixed.results, fixed.inline_asm) = (sources, results, Some(Arc::new(inline_asm)));
        }
        inst
    }

    pub fn get_inline_asm(&self, inst: &VirtualInst) -> Option<&InlineAsm> {
        self.get_fixed_operands(inst)?.inline_asm.as_deref()
    }

    /// Returns the constraint and the values of each operand of `inst`, in operand order. The result is empty unless
    /// `inst` is inline assembly.
    pub fn collect_asm_operands(&self, inst: &VirtualInst) -> Vec<(Constraint, Tuple)> {
        let Some(inline_asm) = self.get_inline_asm(inst) else { return Vec::new() };
        let mut operands = Vec::with_capacity(inline_asm.operands.len());
        for (is_output, list) in [(false, inst.src[0]), (true, inst.dst[0])] {
            let Operand::Reg(VReg::Values(mut rest)) = list else { continue };
            for (index, operand) in inline_asm.iter_operands(is_output) {
                let tuple;
                (tuple, rest) = rest.split_at(operand.width as u8);
                operands.push((index, operand, tuple));
            }
        }
        operands.sort_unstable_by_key(|&(index, ..)| index);
        operands.into_iter().map(|(_, operand, tuple)| (operand, tuple)).collect()
    }
}

impl InlineAsm {
    /// Creates the markers that precede `p_text`. `first_regs` holds the first register of each operand.
    pub fn create_markers(&self, first_regs: &[Reg]) -> Vec<Inst> {
        let iter_regs = |is_output: bool| {
            let selected =
                self.operands.iter().zip(first_regs).filter(move |(operand, _)| operand.is_output() == is_output);
            selected.flat_map(|(operand, &first)| RegRange { first, width: operand.width }.regs())
        };
        let create_use = |reg: Reg| Inst::new(Opcode::p_use, &[], &[reg.into()]);
        let defs = iter_regs(true).map(|reg| Inst::new(Opcode::p_def, &[reg.into()], &[]));
        iter_regs(false).map(create_use).chain(defs).chain(self.clobbers.iter().map(create_use)).collect()
    }
}

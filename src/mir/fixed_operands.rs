//! Precolored instructions: calls, returns and inline assembly, whose operands must be in specific registers.

use std::sync::Arc;

use super::{Value, VirtualFunction, VirtualInst};
use crate::target::inline_asm::InlineAsm;
use crate::target::{Flags, Opcode, Operand, Reg, RegRange, RegSet, SymbolId};

/// The register constraints of a precolored instruction.
///
/// The instruction's results are all in `dst[0]` and its sources in `src[0]`, regardless of their banks. `src[1]` is an
/// index into [`VirtualFunction::fixed_operands`]. Allocation removes those three operands and keeps the others.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FixedOperands {
    /// The register of each source. Registers are distinct, but one value may be required in several of them.
    pub sources: Vec<Reg>,
    pub results: Vec<Reg>,
    /// The registers, other than `results`, whose active lanes the instruction may overwrite.
    pub clobbers: RegSet,
    /// The target of a direct call.
    pub callee: Option<SymbolId>,
    /// Set for inline assembly, whose other operands follow the precolored ones in the value lists.
    pub inline_asm: Option<Arc<InlineAsm>>,
}

impl FixedOperands {
    /// Returns the registers that cannot hold a value across the instruction.
    pub fn get_blocked_registers(&self) -> RegSet {
        let mut blocked = self.clobbers;
        self.sources.iter().chain(&self.results).for_each(|&reg| blocked.insert(reg));
        blocked
    }

    /// Returns whether the register `source` still holds its value after the instruction.
    pub fn preserves_source(&self, source: Reg) -> bool {
        self.inline_asm.is_none()
            && !self.clobbers.overlaps(RegRange::from_reg(source))
            && !self.results.contains(&source)
    }
}

impl VirtualFunction {
    /// Creates a precolored instruction. `results` and `sources` have at most 255 entries each.
    pub fn create_precolored_inst(
        &mut self,
        op: Opcode,
        results: &[(Value, Reg)],
        sources: &[(Value, Reg)],
        clobbers: RegSet,
    ) -> VirtualInst {
        let mut split_operands = |operands: &[(Value, Reg)]| {
            let (values, regs): (Vec<Value>, Vec<Reg>) = operands.iter().copied().unzip();
            (if values.is_empty() { Operand::None } else { self.create_operand(&values) }, regs)
        };
        let ((dst, results), (src, sources)) = (split_operands(results), split_operands(sources));
        self.fixed_operands.push(FixedOperands { sources, results, clobbers, ..FixedOperands::default() });
        VirtualInst::new(op, &[dst], &[src, Operand::Imm(self.fixed_operands.len() as u64 - 1)])
    }

    /// Sets the callee of the most recently created precolored instruction.
    pub fn set_last_callee(&mut self, callee: Option<SymbolId>) {
        self.fixed_operands.last_mut().into_iter().for_each(|fixed| fixed.callee = callee);
    }

    pub fn get_fixed_operands(&self, inst: &VirtualInst) -> Option<&FixedOperands> {
        match inst.src[1] {
            Operand::Imm(index) if inst.op.has_flag(Flags::PRECOLORED) => self.fixed_operands.get(index as usize),
            _ => None,
        }
    }

    /// Iterates over the precolored sources of `inst` with their registers. Other instructions have none.
    pub fn iter_precolored_sources(&self, inst: &VirtualInst) -> impl Iterator<Item = (Value, Reg)> + use<'_> {
        let regs = self.get_fixed_operands(inst).map_or(&[][..], |fixed| &fixed.sources);
        self.get_values(inst.src[0]).iter().copied().zip(regs.iter().copied())
    }

    pub fn iter_precolored_results(&self, inst: &VirtualInst) -> impl Iterator<Item = (Value, Reg)> + use<'_> {
        let regs = self.get_fixed_operands(inst).map_or(&[][..], |fixed| &fixed.results);
        self.get_values(inst.dst[0]).iter().copied().zip(regs.iter().copied())
    }
}

impl VirtualInst {
    /// Returns this precolored instruction without the three operands that allocation removes.
    pub fn without_fixed_operands(&self) -> VirtualInst {
        self.with_operands(&[], &[Operand::None, Operand::None, self.src[2], self.src[3]])
    }
}

//! Checks precolored instructions, callee-saved registers and the stack registers.

use super::Interpreter;
use super::error::{CheckErrorKind, OperandRole, SymbolicValue};
use super::locations::{Content, Location};
use crate::mir::{FixedOperands, VirtualInst};
use crate::target::{Features, Flags, Inst, Opcode, Operand, Reg, RegRange, RegSet, convention};

impl Interpreter<'_> {
    pub(super) fn execute_precolored_inst(
        &mut self,
        virtual_inst: &VirtualInst,
        fixed: &FixedOperands,
        inst: &Inst,
    ) -> Result<(), CheckErrorKind> {
        let function = self.function;
        let mut kept_operands = virtual_inst.src.into_iter().zip(inst.src).skip(2);
        if let Some((expected, actual)) =
            kept_operands.find(|(expected, actual)| expected.map(drop) != actual.map(drop))
        {
            return Err(CheckErrorKind::OperandMismatch { expected, actual });
        }
        self.require_block_exec()?;
        self.set_current_operand(OperandRole::Source(0));
        for (value, reg) in function.iter_precolored_sources(virtual_inst) {
            self.usage.check_registers(RegRange::from_reg(reg))?;
            self.require_value(reg.into(), self.symbols.get_symbol(value))?;
        }
        self.set_current_operand(OperandRole::Implicit);
        if inst.op.is_function_exit() {
            return self.require_callee_saved();
        }
        for reg in fixed.clobbers.iter() {
            if self.usage.is_reserved(RegRange::from_reg(reg)) {
                return Err(CheckErrorKind::Reserved(Location::Reg(reg)));
            }
            self.locations.set(reg, Content::Known(SymbolicValue::Unknown));
        }
        // On GPUs where M0 bounds LDS accesses, the `frame` pass reinitializes it.
        if !self.target.has_features(Features::LDS_NEEDS_M0) {
            self.m0 = None;
        }
        if inst.op.has_flag(Flags::WRITES_SCC) {
            self.scc = None;
        }
        self.set_current_operand(OperandRole::Result(0));
        for (value, reg) in function.iter_precolored_results(virtual_inst) {
            self.usage.check_registers(RegRange::from_reg(reg))?;
            self.locations.set(reg, Content::Known(SymbolicValue::Value(value)));
        }
        Ok(())
    }

    /// Requires each callee-saved register to hold its entry value. Lane VGPRs are exempt: the prologue saves them,
    /// including their inactive lanes.
    fn require_callee_saved(&mut self) -> Result<(), CheckErrorKind> {
        let callee_saved: Vec<Reg> = self.usage.iter_used().filter(|&reg| convention::is_callee_saved(reg)).collect();
        // On gfx908, callees from llc clobber some callee-saved VGPRs, so no caller may rely on those across calls.
        let call_clobbers =
            if self.info.has_calls { convention::get_call_clobbers(self.target) } else { RegSet::default() };
        for reg in callee_saved {
            if !self.usage.is_lane_vgpr(reg) && !call_clobbers.overlaps(RegRange::from_reg(reg)) {
                self.require_value(reg.into(), SymbolicValue::EntryValue(reg))?;
            }
        }
        Ok(())
    }

    /// Checks and updates the stack pointer and the stack extent for an original instruction with the opcode `op`.
    pub(super) fn track_stack_registers(&mut self, op: Opcode) -> Result<(), CheckErrorKind> {
        if self.stack_pointer_offset != 0 {
            return Err(CheckErrorKind::UnrestoredStackPointer { offset: self.stack_pointer_offset as i32 });
        }
        match op {
            Opcode::p_set_stack_top => {
                self.locations.set(convention::STACK_EXTENT, Content::Known(SymbolicValue::StackExtent))
            }
            Opcode::p_call | Opcode::p_stack_top if self.info.has_dynamic_stack => {
                self.require_value(convention::STACK_EXTENT.into(), SymbolicValue::StackExtent)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Executes an addition to the stack pointer. Spill code adds an offset to address a slot beyond the immediate
    /// offset range, and then subtracts it.
    pub(super) fn adjust_stack_pointer(&mut self, inst: &Inst) -> Result<(), CheckErrorKind> {
        let pointer = Operand::Reg(convention::STACK_POINTER);
        match inst.src[1] {
            Operand::Imm(bits) if self.info.uses_calling_convention() && [inst.dst[0], inst.src[0]] == [pointer; 2] => {
                self.stack_pointer_offset = self.stack_pointer_offset.wrapping_add(bits as u32);
                self.locations.set(Reg::SCC, Content::Known(SymbolicValue::Unknown));
                Ok(())
            }
            _ => {
                Err(CheckErrorKind::InvalidStackAdjustment { result: inst.dst[0], sources: [inst.src[0], inst.src[1]] })
            }
        }
    }
}

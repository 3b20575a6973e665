//! Verifies the SSA property: each value has one definition, which dominates its uses in the value's CFG.

use cranelift_entity::EntityRef;

use super::VerifyErrorKind::*;
use super::{Dominators, ProgramPoint, VerifyResult, ensure};

use crate::mir::{Block, CfgKind, FunctionInfo, KernelInputs, RegClass, VReg, Value, VirtualFunction};
use crate::target::convention;

/// A block, and the number of its instructions that have executed.
type DefinitionPoint = (Block, usize);

struct ValueVerifier<'a> {
    function: &'a VirtualFunction,
    /// The point at which each value becomes available.
    definitions: Vec<Option<DefinitionPoint>>,
    /// Indexed by [`CfgKind`].
    dominators: [Dominators; 2],
}

pub fn check_values(function: &VirtualFunction, info: &FunctionInfo) -> VerifyResult {
    check_tuples(function)?;
    let dominators = [Dominators::new(function, CfgKind::Logical), Dominators::new(function, CfgKind::Linear)];
    let mut verifier = ValueVerifier { function, definitions: vec![None; function.values.len()], dominators };
    verifier.define_inputs(info)?;
    verifier.define_results()?;
    verifier.check_uses()
}

fn check_tuples(function: &VirtualFunction) -> VerifyResult {
    let mut is_used = vec![false; function.operands.len()];
    for (block, data) in function.blocks.iter() {
        for (index, inst) in data.insts.iter().enumerate() {
            let point = ProgramPoint::Instruction(block, index);
            for operand in inst.dst.iter().chain(&inst.src) {
                let Some(VReg::Values(tuple)) = operand.as_reg() else { continue };
                ensure!(
                    !is_used[tuple.to_range()].contains(&true),
                    point,
                    SharedOperandRange { range: tuple.to_range() }
                );
                is_used[tuple.to_range()].fill(true);
            }
        }
    }
    Ok(())
}

impl ValueVerifier<'_> {
    fn define_value(&mut self, value: Value, definition: DefinitionPoint, point: ProgramPoint) -> VerifyResult {
        ensure!(matches!(self.function.values[value], RegClass::Reg(_)), point, SpillSlotValue { value });
        ensure!(self.definitions[value.index()].replace(definition).is_none(), point, Redefinition { value });
        Ok(())
    }

    fn define_inputs(&mut self, info: &FunctionInfo) -> VerifyResult {
        let entry = Block::new(0);
        let point = ProgramPoint::Block(entry);
        let (buffer, descriptor) = (info.inputs.private_segment_buffer, info.scratch_descriptor);
        ensure!(
            descriptor.is_none() || descriptor == buffer || info.is_device_function,
            ProgramPoint::Function,
            DescriptorMismatch { first: descriptor.unwrap_or(convention::SCRATCH_DESCRIPTOR) }
        );
        // The prologue consumes these inputs, so the body cannot read them.
        let inputs = KernelInputs {
            private_segment_buffer: None,
            flat_scratch_init: None,
            private_segment_wave_offset: None,
            ..info.inputs
        };
        for (index, &(value, reg)) in self.function.inputs.iter().enumerate() {
            let is_passed = info.is_device_function && !reg.is_special() && !convention::is_callee_saved(reg);
            let is_enabled = is_passed || inputs.iter_enabled().any(|(_, range)| range.contains(reg));
            ensure!(is_enabled, point, UnknownLiveIn { reg });
            ensure!(self.function.inputs[..index].iter().all(|input| input.1 != reg), point, DuplicateLiveIn { reg });
            ensure!(self.function.values[value] == RegClass::Reg(reg.bank()), point, WrongRegisterBank { value, reg });
            self.define_value(value, (entry, 0), point)?;
        }
        Ok(())
    }

    fn define_results(&mut self) -> VerifyResult {
        for (block, data) in self.function.blocks.iter() {
            for (index, phi) in data.phis.iter().enumerate() {
                self.define_value(phi.result, (block, 0), ProgramPoint::Phi(block, index))?;
            }
            for (index, inst) in data.insts.iter().enumerate() {
                for &value in inst.dst.iter().flat_map(|&dst| self.function.get_values(dst)) {
                    self.define_value(value, (block, index + 1), ProgramPoint::Instruction(block, index))?;
                }
            }
        }
        Ok(())
    }

    fn check_uses(&self) -> VerifyResult {
        for (block, data) in self.function.blocks.iter() {
            for (index, phi) in data.phis.iter().enumerate() {
                let (point, class) = (ProgramPoint::Phi(block, index), self.function.values[phi.result]);
                let preds = data.get_preds(class.get_cfg_kind());
                ensure!(!preds.is_empty(), point, PhiWithoutPredecessors { result: phi.result });
                ensure!(
                    phi.args.len() == preds.len(),
                    point,
                    PhiArgumentCountMismatch { expected_count: preds.len(), actual_count: phi.args.len() }
                );
                for (&pred, arg) in preds.iter().zip(&phi.args) {
                    let Some(value) = *arg else { continue };
                    self.check_use(value, (pred, usize::MAX), point)?;
                    ensure!(
                        self.function.values[value] == class,
                        point,
                        WrongPhiArgumentBank { value, result: phi.result }
                    );
                }
            }
            for (index, inst) in data.insts.iter().enumerate() {
                for &value in inst.src.iter().flat_map(|&src| self.function.get_values(src)) {
                    self.check_use(value, (block, index), ProgramPoint::Instruction(block, index))?;
                }
            }
        }
        Ok(())
    }

    fn check_use(&self, value: Value, use_point: DefinitionPoint, point: ProgramPoint) -> VerifyResult {
        let definition = self.definitions[value.index()];
        ensure!(definition.is_some(), point, UndefinedValue { value });
        let dominators = &self.dominators[self.function.values[value].get_cfg_kind() as usize];
        let dominates_use = definition
            .is_some_and(|definition| definition <= use_point && dominators.dominates(definition.0, use_point.0));
        ensure!(dominates_use, point, UseNotDominated { value });
        Ok(())
    }
}

//! The constraints that one instruction puts on one register bank, and the number of registers that they need.
//!
//! The spill scan keeps [`InstConstraints::compute_demand`] within the budget. That guarantees that the assignment scan
//! succeeds, because its fallback placement is the one that this function counts.

use smallvec::SmallVec;

use crate::mir::{RegClass, Tuple, VReg, Value, VirtualFunction, VirtualInst};
use crate::target::inline_asm::{Constraint, Role};
use crate::target::{Bank, Flags, Form, Opcode, Operand, OperandType, Subtarget};

/// The constraints on one register operand.
#[derive(Clone, Copy, Debug)]
pub struct OperandConstraint {
    pub tuple: Tuple,
    pub requires_vcc: bool,
    /// Whether the operand is tied. The n-th tied result has the registers of the n-th tied source.
    pub tied: bool,
}

#[derive(Debug, Default)]
pub struct InstConstraints {
    pub sources: SmallVec<OperandConstraint, 4>,
    pub results: SmallVec<OperandConstraint, 2>,
    /// No result may share a register with a source that is not tied to it.
    pub early_clobber: bool,
}

/// How the first untied result reuses the registers of killed sources.
#[derive(Clone, Copy, Debug, Default)]
pub struct SourceReuse {
    /// The source tuple that the result overlaps, as an index into [`InstConstraints::sources`] and a dword offset.
    pub source_tuple: Option<(usize, usize)>,
    pub shared_count: usize,
}

impl OperandConstraint {
    /// Returns whether the values must be in specific or consecutive registers.
    pub fn is_tuple_or_tied(&self) -> bool {
        self.tuple.width() > 1 || self.tied || self.requires_vcc
    }
}

impl InstConstraints {
    /// Collects the operands of `inst` in `bank`. Precolored operands are omitted, since the allocator does not assign
    /// them.
    pub fn new(function: &VirtualFunction, inst: &VirtualInst, bank: Bank) -> InstConstraints {
        let mut constraints = InstConstraints::default();
        if inst.op.has_flag(Flags::PRECOLORED) {
            return InstConstraints::from_inline_asm(function, inst, bank);
        }
        let get_tuple_in_bank = |operand: Operand<VReg>| match operand {
            Operand::Reg(VReg::Values(tuple))
                if function.values[function.operands[tuple.to_range().start]] == RegClass::Reg(bank) =>
            {
                Some(tuple)
            }
            _ => None,
        };
        // The E32 encoding implies VCC for its lane-mask operands.
        let implies_vcc = bank == Bank::Sgpr && inst.mods.form == Form::E32;
        let tied = inst.find_tied_source();
        for (index, &operand) in inst.src.iter().enumerate() {
            if let Some(tuple) = get_tuple_in_bank(operand) {
                let is_scale_flag = index == 3 && inst.op.info().src[3].is_mask();
                constraints.sources.push(OperandConstraint {
                    tuple,
                    requires_vcc: is_scale_flag || implies_vcc && index == 2,
                    tied: tied == Some(index),
                });
            }
        }
        for (index, &operand) in inst.dst.iter().enumerate() {
            if let Some(tuple) = get_tuple_in_bank(operand) {
                let requires_vcc = implies_vcc && inst.op.info().dst[index].is_mask();
                constraints.results.push(OperandConstraint { tuple, requires_vcc, tied: index == 0 && tied.is_some() });
            }
        }
        constraints.early_clobber = inst.writes_before_last_read();
        constraints
    }

    fn from_inline_asm(function: &VirtualFunction, inst: &VirtualInst, bank: Bank) -> InstConstraints {
        let (mut constraints, operands) = (InstConstraints::default(), function.collect_asm_operands(inst));
        let is_allocated =
            |(_, (operand, _)): &(usize, &(Constraint, Tuple))| operand.bank == bank && operand.fixed_reg.is_none();
        for (index, &(operand, tuple)) in operands.iter().enumerate().filter(is_allocated) {
            let create_constraint = |tuple, tied| OperandConstraint { tuple, requires_vcc: false, tied };
            if operand.is_output() {
                let tied = operands.iter().find(|(other, _)| other.role == Role::Tied(index));
                constraints.sources.extend(tied.map(|&(_, tuple)| create_constraint(tuple, true)));
                constraints.results.push(create_constraint(tuple, tied.is_some()));
                constraints.early_clobber |= operand.role == Role::EarlyClobber;
            } else if operand.role == Role::Input {
                constraints.sources.push(create_constraint(tuple, false));
            }
        }
        constraints
    }

    /// Returns the index of the source that is tied to the result at index `result`.
    pub fn find_tied_source(&self, result: usize) -> Option<usize> {
        let earlier_tied_count = self.results[..result].iter().filter(|constraint| constraint.tied).count();
        let mut tied = (0..self.sources.len()).filter(|&index| self.sources[index].tied);
        tied.nth(earlier_tied_count).filter(|_| self.results[result].tied)
    }

    /// Returns whether `value` is read after the results are written.
    pub fn is_late_use(&self, function: &VirtualFunction, value: Value) -> bool {
        self.early_clobber
            && self
                .sources
                .iter()
                .any(|constraint| !constraint.tied && function.operands[constraint.tuple.to_range()].contains(&value))
    }

    /// Returns whether `inst` can need more registers than are live before or after it.
    pub fn has_tuples(inst: &VirtualInst) -> bool {
        let info = inst.op.info();
        let is_constrained = |(operand, operand_type): (&Operand<VReg>, &OperandType)| match operand {
            Operand::Reg(VReg::Values(tuple)) => tuple.width() > 1 || operand_type.is_mask(),
            _ => false,
        };
        inst.src.iter().zip(&info.src).chain(inst.dst.iter().zip(&info.dst)).any(is_constrained)
            || inst.find_tied_source().is_some()
            || inst.op == Opcode::p_asm
    }

    pub fn is_empty(&self) -> bool {
        self.sources.is_empty() && self.results.is_empty()
    }

    pub fn iter_source_values<'a>(&'a self, function: &'a VirtualFunction) -> impl Iterator<Item = Value> + 'a {
        self.sources.iter().flat_map(|constraint| &function.operands[constraint.tuple.to_range()]).copied()
    }

    pub fn iter_result_values<'a>(&'a self, function: &'a VirtualFunction) -> impl Iterator<Item = Value> + 'a {
        self.results.iter().flat_map(|constraint| &function.operands[constraint.tuple.to_range()]).copied()
    }

    /// Returns the index of an earlier source with the same values as source `index`, whose registers it can share.
    pub fn find_duplicate_source(&self, function: &VirtualFunction, index: usize) -> Option<usize> {
        let constraint = self.sources[index];
        self.sources[..index].iter().position(|other| {
            !(constraint.tied || other.tied || constraint.requires_vcc != other.requires_vcc)
                && function.operands[other.tuple.to_range()] == function.operands[constraint.tuple.to_range()]
        })
    }

    /// Iterates over the indices and constraints of the tuple and tied sources, without duplicates.
    pub fn iter_source_tuples<'a>(
        &'a self,
        function: &'a VirtualFunction,
    ) -> impl Iterator<Item = (usize, OperandConstraint)> + 'a {
        let sources = self.sources.iter().copied().enumerate();
        sources.filter(move |(index, constraint)| {
            constraint.is_tuple_or_tied() && self.find_duplicate_source(function, *index).is_none()
        })
    }

    /// Returns the number of registers needed in addition to the live-in values: for the results, and for copies of
    /// sources that are in several tuples or are live after a tie.
    pub fn compute_demand(&self, function: &VirtualFunction, is_killed: impl Fn(Value) -> bool) -> usize {
        let mut assigned_values: SmallVec<Value, 16> = SmallVec::new();
        let mut copy_count = 0;
        for (_, source_tuple) in self.iter_source_tuples(function) {
            for &value in &function.operands[source_tuple.tuple.to_range()] {
                if assigned_values.contains(&value)
                    || source_tuple.tied && (!is_killed(value) || self.is_late_use(function, value))
                {
                    copy_count += 1;
                } else {
                    assigned_values.push(value);
                }
            }
        }
        let result_dword_count: usize =
            self.results.iter().filter(|constraint| !constraint.tied).map(|constraint| constraint.tuple.width()).sum();
        copy_count + result_dword_count - self.compute_source_reuse(function, is_killed).shared_count
    }

    pub fn compute_source_reuse(&self, function: &VirtualFunction, is_killed: impl Fn(Value) -> bool) -> SourceReuse {
        let Some(result) = self.results.iter().find(|constraint| !constraint.tied) else {
            return SourceReuse::default();
        };
        if self.early_clobber || result.requires_vcc || self.sources.iter().any(|constraint| constraint.requires_vcc) {
            return SourceReuse::default();
        }
        let width = result.tuple.width();
        let mut best_reuse = SourceReuse::default();
        for (index, source_tuple) in self.iter_source_tuples(function).filter(|(_, source_tuple)| !source_tuple.tied) {
            let values = &function.operands[source_tuple.tuple.to_range()];
            let shared_count = width.min(values.len());
            if width == 1 {
                if let Some(offset) = values.iter().position(|&value| is_killed(value)) {
                    return SourceReuse { source_tuple: Some((index, offset)), shared_count };
                }
            } else if shared_count > best_reuse.shared_count && values.iter().all(|&value| is_killed(value)) {
                best_reuse = SourceReuse { source_tuple: Some((index, 0)), shared_count };
            }
        }
        // A killed single-dword source can be copied into any register of the result.
        for (index, constraint) in self.sources.iter().enumerate() {
            let value = function.operands[constraint.tuple.to_range().start];
            let is_in_other_operand = |(other, constraint): (usize, &OperandConstraint)| {
                (constraint.is_tuple_or_tied() || other < index)
                    && function.operands[constraint.tuple.to_range()].contains(&value)
            };
            if best_reuse.shared_count < width
                && is_killed(value)
                && !self.sources.iter().enumerate().any(is_in_other_operand)
            {
                best_reuse.shared_count += 1;
            }
        }
        best_reuse
    }
}

/// Returns the required alignment of the operand's first register.
pub fn get_alignment(target: &Subtarget, bank: Bank, constraint: &OperandConstraint) -> usize {
    target.get_tuple_alignment(bank, constraint.tuple.width() as u32) as usize
}

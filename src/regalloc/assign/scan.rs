//! The assignment scan over blocks and instructions, and the resolution of the edges between blocks.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::preassignment::Preassignment;
use super::register_file::RegisterFile;
use super::{Assignment, Move};
use crate::mir::{
    Block, CfgKind, LiveRange, Liveness, Position, RegClass, SlotIndexes, Value, VirtualFunction, VirtualInst,
};
use crate::regalloc::bundles::Bundles;
use crate::regalloc::constraints::{self, InstConstraints, OperandConstraint};
use crate::regalloc::{Analysis, OutOfRegisters};
use crate::target::{Bank, BankSet, Reg, Subtarget};

pub(super) struct AssignmentScan<'a> {
    pub function: &'a VirtualFunction,
    pub liveness: &'a Liveness,
    pub target: &'a Subtarget,
    pub bank: Bank,
    pub preassignment: Preassignment<'a>,
    pub file: RegisterFile,
    pub assignment: Assignment,
    indexes: &'a SlotIndexes,
    cfg: CfgKind,
    /// The first register of each operand, by the index of its first value in [`VirtualFunction::operands`].
    registers: &'a mut [Reg],
    exit_states: SecondaryMap<Block, Vec<(Value, u8)>>,
    /// The register contents at the start of each block that has phis or several predecessors.
    entry_states: SecondaryMap<Block, Vec<(Value, u8)>>,
}

/// The first register of each source tuple and result of one instruction, in the order of its [`InstConstraints`].
#[derive(Default)]
pub(super) struct Placement {
    pub sources: SmallVec<Option<usize>, 4>,
    pub results: SmallVec<usize, 2>,
}

/// Assigns registers from `allowed` to the values of `bank`, whose pressure must fit, and records each operand's first
/// register in `registers`.
pub fn assign_bank(
    function: &VirtualFunction,
    analysis: &Analysis,
    target: &Subtarget,
    bank: Bank,
    allowed: BankSet,
    registers: &mut [Reg],
) -> Result<Assignment, OutOfRegisters> {
    let Analysis { indexes, liveness, .. } = analysis;
    let class = RegClass::Reg(bank);
    let bundles = Bundles::new(function, indexes, liveness, target, class);
    let mut scan = AssignmentScan {
        function,
        liveness,
        target,
        bank,
        preassignment: Preassignment::new(function, indexes, bundles, bank, allowed),
        file: RegisterFile::new(allowed, function.values.len()),
        assignment: Assignment::default(),
        indexes,
        cfg: class.get_cfg_kind(),
        registers,
        exit_states: SecondaryMap::new(),
        entry_states: SecondaryMap::new(),
    };
    for (block, data) in &function.blocks {
        if scan.cfg == CfgKind::Linear || function.is_logical(block) {
            scan.enter_block(block)?;
            for (index, inst) in data.insts.iter().enumerate() {
                scan.visit_inst(inst, indexes.get_position(block, index))?;
            }
            scan.exit_states[block] = scan.file.take_snapshot();
        }
    }
    scan.resolve_edges();
    Ok(Assignment { used: scan.file.used, ..scan.assignment })
}

impl AssignmentScan<'_> {
    pub fn to_reg(&self, number: usize) -> Reg {
        Reg::new(self.bank, number as u16)
    }

    pub fn get_values(&self, constraint: &OperandConstraint) -> &[Value] {
        &self.function.operands[constraint.tuple.to_range()]
    }

    pub fn get_alignment(&self, constraint: &OperandConstraint) -> usize {
        constraints::get_alignment(self.target, self.bank, constraint)
    }

    /// Selects a register for `value` from `candidates`: its preassigned register, else the lowest without a
    /// conflicting reservation, else the one whose first conflict is latest.
    pub fn select_register(&self, value: Value, candidates: BankSet, position: Position) -> Option<usize> {
        self.preassignment
            .get_value_register(value)
            .filter(|&preassigned| candidates.contains(preassigned))
            .or_else(|| self.find_longest_unreserved(self.liveness.get_ranges(value), candidates, position))
    }

    fn find_longest_unreserved(&self, ranges: &[LiveRange], candidates: BankSet, position: Position) -> Option<usize> {
        let mut best: Option<(Position, usize)> = None;
        for number in candidates.iter() {
            match self.preassignment.find_first_conflict(number, ranges, position) {
                None => return Some(number),
                Some(conflict) if best.is_none_or(|(latest, _)| conflict > latest) => best = Some((conflict, number)),
                Some(_) => {}
            }
        }
        best.map(|(_, number)| number)
    }

    /// Restores the exit state of the first predecessor of `block`, and assigns registers to the phis.
    fn enter_block(&mut self, block: Block) -> Result<(), OutOfRegisters> {
        let (function, start) = (self.function, self.indexes.get_block_start(block));
        let data = &function.blocks[block];
        let class = RegClass::Reg(self.bank);
        let Some(&pred) = data.get_preds(self.cfg).first() else {
            let inputs = function.inputs.iter().filter(|(input, _)| function.values[*input] == class);
            self.file.restore_snapshot(inputs.map(|&(input, reg)| (input, reg.number() as u8)));
            self.release_dead_values(2);
            return Ok(());
        };
        self.file.restore_snapshot(self.exit_states[pred].iter().copied());
        let phis = data.phis.iter().filter(|phi| function.values[phi.result] == class);
        let mut unassigned: Vec<(Value, Option<usize>)> =
            phis.map(|phi| (phi.result, phi.args[0].map(|argument| self.file.get_register(argument)))).collect();
        self.release_dead_values(start);
        if let Some(current_loop) = self.indexes.get_loop_with_header(block) {
            // One copy before the loop is cheaper than two in it, so reservations in the loop displace the live-in
            // values.
            let loop_data = self.indexes.loops[current_loop];
            let loop_ranges = [LiveRange { start: loop_data.start, end: loop_data.end }];
            for (value, number) in self.file.take_snapshot().into_iter().map(|(value, number)| (value, number.into())) {
                if self.preassignment.get_value_register(value) != Some(number)
                    && self.preassignment.find_first_conflict(number, &loop_ranges, start).is_some()
                {
                    self.file.occupied.remove(number);
                    unassigned.push((value, Some(number)));
                }
            }
        }
        // Preassigned values are assigned first, then those that can keep their previous register, then the rest.
        unassigned.retain(|&(value, _)| !self.try_assign_register(value, self.preassignment.get_value_register(value)));
        unassigned.retain(|&(value, previous)| {
            let has_no_conflict = |previous: &usize| {
                self.preassignment.find_first_conflict(*previous, self.liveness.get_ranges(value), start).is_none()
            };
            !self.try_assign_register(
                value,
                previous
                    .filter(|previous| has_no_conflict(previous) || self.indexes.get_loop_with_header(block).is_none()),
            )
        });
        for (value, previous) in unassigned {
            let ranges = self.liveness.get_ranges(value);
            let get_conflict_position =
                |number: usize| self.preassignment.find_first_conflict(number, ranges, start).unwrap_or(Position::MAX);
            let best_number =
                self.select_register(value, self.file.get_free_registers(), start).ok_or(OutOfRegisters)?;
            let previous = previous.filter(|&previous| {
                self.file.get_free_registers().contains(previous)
                    && get_conflict_position(previous) >= get_conflict_position(best_number)
            });
            self.try_assign_register(value, previous.or(Some(best_number)));
        }
        if data.get_preds(self.cfg).len() > 1 || !data.phis.is_empty() {
            self.entry_states[block] = self.file.take_snapshot();
            self.release_dead_values(start + 2);
        }
        Ok(())
    }

    fn try_assign_register(&mut self, value: Value, number: Option<usize>) -> bool {
        let Some(number) = number.filter(|&number| self.file.get_free_registers().contains(number)) else {
            return false;
        };
        self.file.assign_register(value, number);
        self.preassignment.set_bundle_base(value, number);
        true
    }

    pub fn release_dead_values(&mut self, position: Position) {
        for number in self.file.occupied.iter() {
            if self.file.get_occupant(number).is_some_and(|value| !self.liveness.is_live_at(value, position)) {
                self.file.occupied.remove(number);
            }
        }
    }

    fn visit_inst(&mut self, inst: &VirtualInst, position: Position) -> Result<(), OutOfRegisters> {
        let function = self.function;
        if let Some(fixed) = function.get_fixed_operands(inst) {
            return self.visit_precolored_inst(inst, fixed, position);
        }
        self.visit_operands(&InstConstraints::new(function, inst, self.bank), position)
    }

    pub fn visit_operands(&mut self, constraints: &InstConstraints, position: Position) -> Result<(), OutOfRegisters> {
        let function = self.function;
        if constraints.is_empty() {
            return Ok(());
        }
        let placement = match self.find_placement_without_moves(constraints, position) {
            Some(placement) => placement,
            None => self.repair_constraints(constraints, position)?,
        };
        for (constraint, start) in constraints.sources.iter().zip(placement.sources) {
            let start = start.unwrap_or_else(|| self.file.get_register(self.get_values(constraint)[0]));
            self.registers[constraint.tuple.to_range().start] = self.to_reg(start);
        }
        self.file.occupied = self.file.occupied - self.get_killed_registers(constraints, position);
        for (constraint, start) in constraints.results.iter().zip(placement.results) {
            self.registers[constraint.tuple.to_range().start] = self.to_reg(start);
            self.preassignment.set_bundle_base(self.get_values(constraint)[0], start);
            for (number, &value) in (start..).zip(&function.operands[constraint.tuple.to_range()]) {
                self.file.assign_register(value, number);
                if !self.liveness.is_live_at(value, position + 2) {
                    self.file.occupied.remove(number);
                }
            }
        }
        Ok(())
    }

    /// Returns the registers of the sources whose last use is at `position`.
    fn get_killed_registers(&self, constraints: &InstConstraints, position: Position) -> BankSet {
        let mut killed = BankSet::default();
        for value in constraints
            .iter_source_values(self.function)
            .filter(|&value| !self.liveness.is_live_at(value, position + 1))
        {
            killed.insert(self.file.get_register(value));
        }
        killed
    }

    /// The fast path: returns the placement if the sources satisfy their constraints and the results' registers are
    /// free.
    fn find_placement_without_moves(&self, constraints: &InstConstraints, position: Position) -> Option<Placement> {
        let mut placement = Placement::default();
        let killed = self.get_killed_registers(constraints, position);
        let mut tied = BankSet::default();
        for constraint in &constraints.sources {
            let values = self.get_values(constraint);
            let start = self.file.get_register(values[0]);
            let satisfies_constraints = !constraint.is_tuple_or_tied()
                || start & (self.get_alignment(constraint) - 1) == 0
                    && (start..).zip(values).all(|(number, &value)| self.file.get_register(value) == number)
                    && (!constraint.requires_vcc || self.to_reg(start) == Reg::VCC)
                    && (!constraint.tied || (killed - tied).contains_all(start..start + values.len()));
            if !satisfies_constraints {
                return None;
            }
            if constraint.tied {
                tied = tied | BankSet::from_range(start..start + values.len());
            }
            placement.sources.push(Some(start));
        }
        let shares_tie = |(constraint, start): (&OperandConstraint, &Option<usize>)| {
            let overlaps_tied =
                |start: usize| !(tied & BankSet::from_range(start..start + constraint.tuple.width())).is_empty();
            (constraint.is_tuple_or_tied() || constraints.early_clobber)
                && !constraint.tied
                && start.is_some_and(overlaps_tied)
        };
        if !tied.is_empty() && constraints.sources.iter().zip(&placement.sources).any(shares_tie) {
            return None;
        }
        let reusable = if constraints.early_clobber { BankSet::default() } else { killed };
        let mut free = (self.file.get_free_registers() | reusable) - tied;
        for (index, constraint) in constraints.results.iter().enumerate() {
            let start = match constraints.find_tied_source(index) {
                Some(source) => placement.sources[source]?,
                None => self.find_result_start(constraint, free, reusable, position)?,
            };
            placement.results.push(start);
            if constraints.results.len() > 1 {
                free = free - BankSet::from_range(start..start + constraint.tuple.width());
            }
        }
        Some(placement)
    }

    fn find_result_start(
        &self,
        result: &OperandConstraint,
        free: BankSet,
        reusable: BankSet,
        position: Position,
    ) -> Option<usize> {
        let values = self.get_values(result);
        let preassigned = if result.requires_vcc {
            Some(Reg::VCC.number().into())
        } else {
            self.preassignment.get_value_register(values[0])
        };
        match (preassigned, values) {
            (Some(start), _) => Some(start)
                .filter(|&start| start & (self.get_alignment(result) - 1) == 0)
                .filter(|&start| free.contains_all(start..start + values.len())),
            (None, &[value]) => {
                // Reusing a source's register keeps a chain of results in the hole that its bundle reserves.
                let ranges = self.liveness.get_ranges(value);
                let has_no_conflict =
                    |&number: &usize| self.preassignment.find_first_conflict(number, ranges, position + 1).is_none();
                (free & reusable)
                    .iter()
                    .find(has_no_conflict)
                    .or_else(|| self.find_longest_unreserved(ranges, free, position + 1))
            }
            (None, _) => None,
        }
    }

    fn resolve_edges(&mut self) {
        let mut arguments: SecondaryMap<Value, Option<Value>> = SecondaryMap::new();
        for (block, data) in &self.function.blocks {
            for (index, &pred) in data.get_preds(self.cfg).iter().enumerate() {
                if data.get_preds(self.cfg).len() == 1 && data.phis.is_empty() {
                    continue;
                }
                data.phis.iter().for_each(|phi| arguments[phi.result] = phi.args[index]);
                self.file.restore_snapshot(self.exit_states[pred].iter().copied());
                let mut free = self.file.allowed;
                for &(value, number) in &self.entry_states[block] {
                    free.remove(number.into());
                    let is_phi =
                        self.liveness.get_interval_bounds(value).start == self.indexes.get_block_start(block) + 1;
                    let Some(source) = (if is_phi { arguments[value] } else { Some(value) }) else { continue };
                    let (to, from) = (self.to_reg(number.into()), self.to_reg(self.file.get_register(source)));
                    if to != from {
                        self.assignment.edge_moves[pred].push(Move { to, from });
                    }
                }
                let temporary = (free & self.file.used).iter().next().map(|number| self.to_reg(number));
                self.assignment.edge_temporaries[pred] = temporary;
            }
        }
    }
}

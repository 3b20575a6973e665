//! Constraint repair: inserts a parallel copy that puts one instruction's source tuples in consecutive registers and
//! frees the registers for its results.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::Move;
use super::scan::{AssignmentScan, Placement};
use crate::mir::{Position, Value};
use crate::regalloc::OutOfRegisters;
use crate::regalloc::constraints::{InstConstraints, OperandConstraint};
use crate::target::{BankSet, Reg};

/// The cost of one move. The other costs are relative to it.
const MOVE_COST: usize = 10;
/// A value outside its bundle's register needs a later move, and often a second one.
const OFF_BUNDLE_COST: usize = 12;
/// A value in a register with a later reservation is likely to need a later move.
const RESERVED_REGISTER_COST: usize = 4;

fn get_tuple_registers(start: usize, constraint: &OperandConstraint) -> BankSet {
    BankSet::from_range(start..start + constraint.tuple.width())
}

impl AssignmentScan<'_> {
    pub(super) fn repair_constraints(
        &mut self,
        constraints: &InstConstraints,
        position: Position,
    ) -> Result<Placement, OutOfRegisters> {
        if let Some(placement) = self.find_greedy_placement(constraints, position)
            && self.apply_placement(constraints, &placement, position).is_some()
        {
            return Ok(placement);
        }
        let placement = self.find_packed_placement(constraints, position).ok_or(OutOfRegisters)?;
        self.apply_placement(constraints, &placement, position).ok_or(OutOfRegisters)?;
        Ok(placement)
    }

    fn is_killed(&self, value: Value, position: Position) -> bool {
        !self.liveness.is_live_at(value, position + 1)
    }

    fn iter_tuple_starts(
        &self,
        constraint: &OperandConstraint,
        candidates: BankSet,
    ) -> impl Iterator<Item = usize> + use<> {
        let candidates = if constraint.requires_vcc {
            candidates & get_tuple_registers(Reg::VCC.number().into(), constraint)
        } else {
            candidates
        };
        candidates.find_tuples(constraint.tuple.width(), self.get_alignment(constraint))
    }

    /// Returns the allowed registers for `constraint`. They exclude VCC if only another operand requires it.
    fn get_candidate_registers(&self, constraints: &InstConstraints, constraint: &OperandConstraint) -> BankSet {
        match constraints.sources.iter().chain(&constraints.results).find(|other| other.requires_vcc) {
            Some(other) if !constraint.requires_vcc => {
                self.file.allowed - get_tuple_registers(Reg::VCC.number().into(), other)
            }
            _ => self.file.allowed,
        }
    }

    /// Returns the cost of moving `occupant` out of register `number`.
    fn compute_eviction_cost(&self, number: usize, occupant: Value) -> usize {
        let needs_swap = self.file.get_free_registers().is_empty();
        MOVE_COST
            + OFF_BUNDLE_COST * usize::from(self.preassignment.get_value_register(occupant) == Some(number))
            + MOVE_COST * usize::from(needs_swap)
    }

    /// Greedily selects the lowest-cost registers for each tuple. Returns `None` if no registers remain for a later
    /// tuple.
    fn find_greedy_placement(&self, constraints: &InstConstraints, position: Position) -> Option<Placement> {
        let mut placement =
            Placement { sources: smallvec::from_elem(None, constraints.sources.len()), results: SmallVec::new() };
        let mut source_tuples: SmallVec<(usize, OperandConstraint), 4> =
            constraints.iter_source_tuples(self.function).collect();
        source_tuples.sort_by_key(|(_, constraint)| Reverse(constraint.tuple.width()));
        let (mut assigned, mut preserved) = (BankSet::default(), BankSet::default());
        for (index, constraint) in source_tuples {
            let preassigned = self.preassignment.get_tuple_register(constraint.tuple);
            let compute_cost = |&start: &usize| {
                let off_bundle_cost =
                    if constraint.tied { OFF_BUNDLE_COST * constraint.tuple.width() } else { MOVE_COST / 2 };
                self.compute_source_cost(&constraint, start, position)
                    + off_bundle_cost * usize::from(preassigned != Some(start))
            };
            let start = self
                .iter_tuple_starts(&constraint, self.get_candidate_registers(constraints, &constraint) - assigned)
                .min_by_key(compute_cost)?;
            placement.sources[index] = Some(start);
            assigned = assigned | get_tuple_registers(start, &constraint);
            for (number, &value) in (start..).zip(self.get_values(&constraint)) {
                let is_only_copy =
                    self.file.get_occupant(number) == Some(value) || self.file.get_free_registers().is_empty();
                if constraint.tied || constraints.early_clobber || is_only_copy && !self.is_killed(value, position) {
                    preserved.insert(number);
                }
            }
        }
        for (index, constraint) in constraints.results.iter().enumerate() {
            let preassigned = self.preassignment.get_value_register(self.get_values(constraint)[0]);
            let compute_cost = |&start: &usize| {
                let registers = (start..).zip(self.get_values(constraint));
                let costs = registers.map(|(number, &value)| {
                    let must_survive =
                        |occupant: &Value| constraints.early_clobber || !self.is_killed(*occupant, position);
                    let occupant =
                        self.file.get_occupant(number).filter(must_survive).filter(|_| !assigned.contains(number));
                    let is_reserved = || {
                        self.preassignment
                            .find_first_conflict(number, self.liveness.get_ranges(value), position + 1)
                            .is_some()
                    };
                    let future_cost = match preassigned {
                        Some(preassigned) if preassigned == start => 0,
                        _ => {
                            OFF_BUNDLE_COST * usize::from(preassigned.is_some())
                                + RESERVED_REGISTER_COST * usize::from(is_reserved())
                        }
                    };
                    occupant.map_or(0, |occupant| self.compute_eviction_cost(number, occupant)) + future_cost
                });
                costs.sum::<usize>()
            };
            let start = match constraints.find_tied_source(index) {
                Some(source) => placement.sources[source]?,
                None => self
                    .iter_tuple_starts(constraint, self.get_candidate_registers(constraints, constraint) - preserved)
                    .min_by_key(compute_cost)?,
            };
            placement.results.push(start);
            preserved = preserved | get_tuple_registers(start, constraint);
        }
        Some(self.with_duplicate_sources(constraints, placement))
    }

    fn compute_source_cost(&self, constraint: &OperandConstraint, start: usize, position: Position) -> usize {
        let values = self.get_values(constraint);
        let compute_dword_cost = |(number, &value): (usize, &Value)| match self.file.get_occupant(number) {
            Some(occupant) if occupant == value => {
                MOVE_COST * usize::from(constraint.tied && !self.is_killed(value, position))
            }
            Some(occupant) if !(values.contains(&occupant) && self.is_killed(occupant, position)) => {
                MOVE_COST + self.compute_eviction_cost(number, occupant)
            }
            _ => MOVE_COST,
        };
        (start..).zip(values).map(compute_dword_cost).sum()
    }

    /// Returns the placement that [`InstConstraints::compute_demand`] counts: adjacent tuples in order of decreasing
    /// alignment.
    fn find_packed_placement(&self, constraints: &InstConstraints, position: Position) -> Option<Placement> {
        let reuse = constraints.compute_source_reuse(self.function, |value| self.is_killed(value, position));
        let reusing_result = constraints.results.iter().position(|constraint| !constraint.tied).zip(reuse.source_tuple);
        let mut tuples: SmallVec<(OperandConstraint, Result<usize, usize>), 6> = SmallVec::new();
        for (index, constraint) in constraints.iter_source_tuples(self.function) {
            let reusing = reusing_result
                .filter(|(_, (source_index, _))| *source_index == index)
                .map(|(result, _)| constraints.results[result]);
            tuples.push((
                reusing.filter(|reusing| reusing.tuple.width() > constraint.tuple.width()).unwrap_or(constraint),
                Ok(index),
            ));
        }
        for (index, constraint) in constraints.results.iter().enumerate() {
            if !constraint.tied && reusing_result.is_none_or(|(result, _)| result != index) {
                tuples.push((*constraint, Err(index)));
            }
        }
        tuples.sort_by_key(|(constraint, _)| (!constraint.requires_vcc, Reverse(constraint.tuple.width())));
        let mut placement = Placement {
            sources: smallvec::from_elem(None, constraints.sources.len()),
            results: smallvec::from_elem(0, constraints.results.len()),
        };
        let mut free = self.file.allowed;
        for (constraint, operand) in tuples {
            // A carry-in and a carry-out share VCC.
            let start = if constraint.requires_vcc {
                Reg::VCC.number().into()
            } else {
                self.iter_tuple_starts(&constraint, free).next()?
            };
            free = free - get_tuple_registers(start, &constraint);
            match operand {
                Ok(source) => placement.sources[source] = Some(start),
                Err(result) => placement.results[result] = start,
            }
        }
        if let Some((result, (source, offset))) = reusing_result {
            placement.results[result] = placement.sources[source]? + offset;
        }
        for result in 0..constraints.results.len() {
            if let Some(source) = constraints.find_tied_source(result) {
                placement.results[result] = placement.sources[source]?;
            }
        }
        Some(self.with_duplicate_sources(constraints, placement))
    }

    fn with_duplicate_sources(&self, constraints: &InstConstraints, mut placement: Placement) -> Placement {
        for index in 0..constraints.sources.len() {
            if let Some(duplicate) = constraints.find_duplicate_source(self.function, index) {
                placement.sources[index] = placement.sources[duplicate];
            }
        }
        placement
    }

    /// Records the moves that fill the source tuples and relocate the displaced values. Returns `None`, and changes
    /// nothing, if there are too few registers for them.
    fn apply_placement(
        &mut self,
        constraints: &InstConstraints,
        placement: &Placement,
        position: Position,
    ) -> Option<()> {
        let mut tuple_contents: SmallVec<(usize, Value), 16> = SmallVec::new();
        let (mut tuple_registers, mut written) = (BankSet::default(), BankSet::default());
        for (index, constraint) in constraints.iter_source_tuples(self.function) {
            let start = placement.sources[index]?;
            tuple_contents.extend((start..).zip(self.get_values(&constraint).iter().copied()));
            tuple_registers = tuple_registers | get_tuple_registers(start, &constraint);
        }
        for (constraint, &start) in constraints.results.iter().zip(&placement.results) {
            written = written | get_tuple_registers(start, constraint);
        }
        let must_survive =
            |value: Value| constraints.is_late_use(self.function, value) || !self.is_killed(value, position);
        let find_tuple_register = |value: Value| {
            let is_safe = |number: usize| !(written.contains(number) && must_survive(value));
            let iter_safe_entries =
                || tuple_contents.iter().filter(|&&(number, other)| other == value && is_safe(number));
            iter_safe_entries()
                .find(|(number, _)| *number == self.file.get_register(value))
                .or(iter_safe_entries().next())
                .map(|&(number, _)| number)
        };

        // Chooses new registers. A source that stays live keeps its register if possible, and is copied into the tuple.
        let mut reassigned: SmallVec<(Value, usize), 16> = SmallVec::new();
        let (mut displaced, mut free) =
            (SmallVec::<Value, 16>::new(), self.file.get_free_registers() - tuple_registers);
        let mut reclaimable = BankSet::default();
        let mut affected = (tuple_registers | written) & self.file.occupied;
        constraints.iter_source_values(self.function).for_each(|value| affected.insert(self.file.get_register(value)));
        for current_number in affected.iter() {
            let value = self.file.get_occupant(current_number)?;
            let can_stay =
                !(tuple_registers.contains(current_number) || written.contains(current_number) && must_survive(value));
            match find_tuple_register(value) {
                Some(number) if number == current_number => continue,
                Some(number) if !can_stay || self.is_killed(value, position) => reassigned.push((value, number)),
                None if !can_stay => displaced.push(value),
                copy => {
                    if copy.is_some() || !must_survive(value) {
                        reclaimable.insert(current_number);
                    }
                    continue;
                }
            }
            if !tuple_registers.contains(current_number) {
                free.insert(current_number);
            }
        }
        displaced.sort_by_key(|&value| must_survive(value));
        while let Some(value) = displaced.pop() {
            let clobbered = if must_survive(value) { written } else { BankSet::default() };
            let number = match self.select_register(value, free - clobbered, position) {
                Some(number) => number,
                None => {
                    let has_copy =
                        |&number: &usize| self.file.get_occupant(number).and_then(find_tuple_register).is_some();
                    let candidates = reclaimable - clobbered;
                    let number = candidates
                        .iter()
                        .find(has_copy)
                        .or(candidates.iter().next().filter(|_| must_survive(value)))?;
                    let occupant = self.file.get_occupant(number)?;
                    reclaimable.remove(number);
                    match find_tuple_register(occupant) {
                        Some(copy) => reassigned.push((occupant, copy)),
                        None => displaced.insert(0, occupant),
                    }
                    number
                }
            };
            free.remove(number);
            reassigned.push((value, number));
        }

        let moved = reassigned.iter().filter(|(_, number)| !tuple_registers.contains(*number));
        for (number, value) in tuple_contents.iter().copied().chain(moved.map(|&(value, number)| (number, value))) {
            let (to, from) = (self.to_reg(number), self.to_reg(self.file.get_register(value)));
            if to != from {
                self.assignment.moves.push((position, Move { to, from }));
            }
        }
        reassigned.iter().for_each(|&(value, _)| self.file.occupied.remove(self.file.get_register(value)));
        reassigned.iter().for_each(|&(value, number)| self.file.assign_register(value, number));
        self.file.used = self.file.used | tuple_registers;
        Some(())
    }
}

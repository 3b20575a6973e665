//! Assignment at a precolored instruction: copies its sources into their fixed registers, and moves live values out of
//! the registers that it blocks.

use super::Move;
use super::scan::AssignmentScan;
use crate::mir::{FixedOperands, Position, Value, VirtualInst};
use crate::regalloc::constraints::InstConstraints;
use crate::regalloc::{OutOfRegisters, precolored};
use crate::target::BankSet;

impl AssignmentScan<'_> {
    pub(super) fn visit_precolored_inst(
        &mut self,
        inst: &VirtualInst,
        fixed: &FixedOperands,
        position: Position,
    ) -> Result<(), OutOfRegisters> {
        let (function, bank) = (self.function, self.bank);
        let blocked = precolored::get_blocked_registers(fixed, bank);
        let mut moves: Vec<Move> = Vec::new();
        for (value, to) in function.iter_precolored_sources(inst).filter(|(_, reg)| reg.bank() == bank) {
            moves.push(Move { to, from: self.to_reg(self.file.get_register(value)) });
        }
        let constraints = InstConstraints::new(function, inst, bank);
        let source_registers: Vec<(Value, usize)> =
            constraints.iter_source_values(function).map(|value| (value, self.file.get_register(value))).collect();
        self.release_dead_values(position + 1);
        source_registers.into_iter().for_each(|(value, number)| self.file.assign_register(value, number));
        let mut vacated = blocked;
        for (value, reg) in
            function.iter_precolored_sources(inst).filter(|&(_, reg)| reg.bank() == bank && fixed.preserves_source(reg))
        {
            if self.file.get_occupant(reg.number().into()) == Some(value) {
                vacated.remove(reg.number().into());
            }
        }
        let displaced: Vec<Value> = vacated.iter().filter_map(|number| self.file.get_occupant(number)).collect();
        self.file.occupied = self.file.occupied - vacated;
        for value in displaced {
            let number = self
                .select_register(value, self.file.get_free_registers() - blocked, position + 1)
                .ok_or(OutOfRegisters)?;
            moves.push(Move { to: self.to_reg(number), from: self.to_reg(self.file.get_register(value)) });
            self.file.assign_register(value, number);
        }
        self.assign_unconstrained_operands(&constraints, blocked, position, &mut moves)?;
        let nontrivial_moves = moves.into_iter().filter(|copy| copy.to != copy.from);
        self.assignment.moves.extend(nontrivial_moves.map(|copy| (position, copy)));
        self.file.used = self.file.used | precolored::get_required_registers(fixed, bank);
        for (value, reg) in function.iter_precolored_results(inst).filter(|(_, reg)| reg.bank() == bank) {
            self.file.assign_register(value, reg.number().into());
        }
        self.release_dead_values(position + 2);
        Ok(())
    }

    /// Assigns the operands that are not precolored to registers outside `blocked`, and composes the resulting moves
    /// with `moves` into one parallel copy.
    fn assign_unconstrained_operands(
        &mut self,
        constraints: &InstConstraints,
        blocked: BankSet,
        position: Position,
        moves: &mut Vec<Move>,
    ) -> Result<(), OutOfRegisters> {
        let (allowed, move_count) = (self.file.allowed, self.assignment.moves.len());
        self.file.allowed = allowed - blocked;
        self.visit_operands(constraints, position)?;
        self.file.allowed = allowed;
        let find_original_source = |reg| moves.iter().find(|copy| copy.to == reg).map_or(reg, |copy| copy.from);
        let new_moves: Vec<Move> = self
            .assignment
            .moves
            .drain(move_count..)
            .map(|(_, copy)| Move { from: find_original_source(copy.from), ..copy })
            .collect();
        moves.retain(|copy| new_moves.iter().all(|other| other.to != copy.to));
        moves.extend(new_moves);
        Ok(())
    }
}

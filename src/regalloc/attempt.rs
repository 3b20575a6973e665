//! Runs the spill and assignment scans of all banks under one register budget, and retries with a larger reservation
//! for spill code if that was too small.

use super::assign::{self, Assignment};
use super::budget::RegisterBudget;
use super::pressure::PressureFit;
use super::reservation::SpillReservation;
use super::rewrite::{self, CalleeSaves, Rewriter};
use super::slots::SpillSlots;
use super::spill::{self, SpillConfig};
use super::{Analysis, LimitTooSmall, OutOfRegisters, SpillAction, SpillStats, SpillTrace, Strategy, remat};
use crate::error::Error;
use crate::mir::{Allocation, FunctionInfo, RegClass, SpillCounts, VirtualFunction};
use crate::target::{Bank, BankSet, Reg, Subtarget};

/// Allocates `function` within `info.limits` with one heuristic, and updates the spill counts and scratch size in
/// `info`.
pub(super) fn allocate_registers(
    function: &mut VirtualFunction,
    analysis: &mut Analysis,
    target: &Subtarget,
    info: &mut FunctionInfo,
    strategy: Strategy,
) -> Result<(Allocation, SpillStats), Error> {
    analysis.invalidate_inline_asm_pressure(function);
    let peaks = Bank::ALL.map(|bank| analysis.get_pressure(function, bank).count_required_registers(bank));
    let mut reservation = SpillReservation::predict_from_pressure(target, info, peaks);
    loop {
        let budget = RegisterBudget::new(function, target, info, reservation, peaks)?;
        analysis.invalidate_inline_asm_pressure(function);
        let mut attempt = Attempt { function, analysis, spilled: None, target, info, strategy, budget: &budget };
        match attempt.allocate_banks() {
            Ok(AttemptResult::Allocated { allocation, stats, scratch_size }) => {
                let count_stores = |bank| stats.get_count(SpillAction::Store, bank).unweighted as u32;
                info.spills = SpillCounts { sgprs: count_stores(Bank::Sgpr), vgprs: count_stores(Bank::Vgpr) };
                info.scratch_size = scratch_size;
                return Ok((allocation, *stats));
            }
            Ok(AttemptResult::Retry(required)) => reservation = required,
            Err(LimitTooSmall(Bank::Vgpr)) if !reservation.has_single_lane_vgpr => {
                reservation.has_single_lane_vgpr = true
            }
            Err(error) => return Err(error.into()),
        }
    }
}

/// One allocation attempt under a fixed budget.
struct Attempt<'a> {
    /// The function before spilling.
    function: &'a VirtualFunction,
    analysis: &'a Analysis,
    /// The function with the spill code of the banks so far, if any bank needed it.
    spilled: Option<(VirtualFunction, Analysis)>,
    target: &'a Subtarget,
    info: &'a FunctionInfo,
    strategy: Strategy<'a>,
    budget: &'a RegisterBudget,
}

enum AttemptResult {
    Allocated {
        allocation: Allocation,
        stats: Box<SpillStats>,
        scratch_size: u32,
    },
    /// The spill code needs this larger reservation.
    Retry(SpillReservation),
}

impl Attempt<'_> {
    fn get_current_function(&self) -> (&VirtualFunction, &Analysis) {
        self.spilled.as_ref().map_or((self.function, self.analysis), |(function, analysis)| (function, analysis))
    }

    fn allocate_banks(&mut self) -> Result<AttemptResult, LimitTooSmall> {
        let (target, budget) = (self.target, self.budget);
        self.update_trace(SpillTrace::clear);
        let sgprs = budget.get_allocatable_sgprs(None);
        // A function that fits in the caller-saved SGPRs need not save any.
        let caller_saved = sgprs - budget.get_callee_saved(Bank::Sgpr);
        let fits_caller_saved = self.analysis.get_pressure(self.function, Bank::Sgpr).fits_registers(caller_saved);
        let sgprs = if fits_caller_saved { caller_saved } else { sgprs };
        self.spill_bank_if_needed(Bank::Sgpr, sgprs)?;
        let (function, analysis) = self.get_current_function();
        let scalar_slots = SpillSlots::new(function, analysis, target, RegClass::ScalarSlot);
        let max_save_count = budget.iter_registers_to_save(Bank::Sgpr, sgprs).count() as u32;
        let lanes = budget.reserve_lane_vgprs(scalar_slots.count + max_save_count)?;
        self.spill_bank_if_needed(Bank::Agpr, budget.get_allocatable_agprs(None))?;
        self.spill_bank_if_needed(Bank::Vgpr, budget.get_allocatable_vgprs(lanes, None))?;

        let (function, analysis) = self.get_current_function();
        let vector_slots = SpillSlots::new(function, analysis, target, RegClass::VectorSlot);
        let peaks = Bank::ALL.map(|bank| analysis.get_pressure(function, bank).peak);
        let waves = budget.compute_occupancy(peaks, lanes);
        let mut registers = vec![Reg::sgpr(0); function.operands.len()];
        let mut assign_bank = |bank: Bank| {
            let get_allowed = |waves| match bank {
                Bank::Sgpr => budget.get_allocatable_sgprs(waves) & sgprs,
                Bank::Vgpr => budget.get_allocatable_vgprs(lanes, waves),
                Bank::Agpr => budget.get_allocatable_agprs(waves),
            };
            if peaks[bank as usize] == 0 && function.fixed_operands.is_empty() {
                return Ok(Assignment::default());
            }
            // The highest occupancy has priority over the number of copies, but alignment or precolored operands may
            // make it infeasible.
            [get_allowed(Some(waves)), get_allowed(None)]
                .into_iter()
                .filter(|&allowed| {
                    function.fixed_operands.is_empty() || analysis.get_pressure(function, bank).fits_registers(allowed)
                })
                .find_map(|allowed| assign::assign_bank(function, analysis, target, bank, allowed, &mut registers).ok())
                .ok_or(LimitTooSmall::from_bank(bank))
        };
        let assignments = [assign_bank(Bank::Sgpr)?, assign_bank(Bank::Vgpr)?, assign_bank(Bank::Agpr)?];
        let register_counts = Bank::ALL.map(|bank| assignments[bank as usize].count_registers(bank));
        let mut slot_counts = [scalar_slots.count, vector_slots.count];
        let registers_to_save = Bank::ALL.into_iter().flat_map(|bank| {
            let temporaries = if bank == Bank::Vgpr { budget.locate_temporaries(register_counts, lanes) } else { 0..0 };
            budget.iter_registers_to_save(bank, assignments[bank as usize].used | BankSet::from_range(temporaries))
        });
        let saves = CalleeSaves::new(registers_to_save, &mut slot_counts);
        let locations = match budget.assign_spill_locations(register_counts, lanes, slot_counts) {
            Ok(locations) => locations,
            Err(required) => return Ok(AttemptResult::Retry(required)),
        };

        let scratch_size = locations.scratch_size;
        let rewriter = Rewriter {
            original: self.function,
            function,
            indexes: &analysis.indexes,
            registers: &registers,
            assignments: &assignments,
            slots: [&scalar_slots, &vector_slots],
            saves: &saves,
            argument_pointer: remat::find_argument_pointer(function, self.info),
        };
        let (allocation, mut stats) = rewrite::rewrite_function(&rewriter, target, locations);
        stats.has_excess_pressure = self.spilled.is_some();
        Ok(AttemptResult::Allocated { allocation, stats: Box::new(stats), scratch_size })
    }

    fn update_trace(&self, update: impl FnOnce(&mut SpillTrace)) {
        if let Some(trace) = self.strategy.trace {
            update(&mut trace.borrow_mut());
        }
    }

    /// Runs the spill scan for `bank` if its pressure does not fit in `allowed`.
    fn spill_bank_if_needed(&mut self, bank: Bank, allowed: BankSet) -> Result<(), LimitTooSmall> {
        let capacity = allowed.len();
        self.update_trace(|trace| trace.capacities[bank as usize] = capacity);
        // Spilling one bank does not change the pressure of another.
        match self.analysis.get_pressure(self.function, bank).classify_fit(allowed) {
            PressureFit::Sufficient => return Ok(()),
            PressureFit::MissingFixedRegisters => return Err(LimitTooSmall::from_bank(bank)),
            PressureFit::NeedsSpills => {}
        }
        let (function, analysis) = self.get_current_function();
        self.update_trace(|trace| trace.begin_scan(self.function, &self.analysis.indexes, function));
        let Strategy { heuristic, rematerialize, trace } = self.strategy;
        let argument_pointer = remat::find_argument_pointer(function, self.info);
        let config = SpillConfig { bank, allowed, capacity, heuristic, rematerialize, trace, argument_pointer };
        let function =
            spill::spill_bank(function, analysis, config).map_err(|OutOfRegisters| LimitTooSmall::from_bank(bank))?;
        let analysis = Analysis::new(&function);
        self.spilled = Some((function, analysis));
        Ok(())
    }
}

//! The register pressure of one bank at each program point.

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashSet;

use super::constraints::InstConstraints;
use super::precolored;
use crate::mir::{FixedOperands, Liveness, Loop, Position, RegClass, SlotIndexes, Value, VirtualFunction, VirtualInst};
use crate::target::{Bank, BankSet};

/// The result of comparing the pressure with a set of allocatable registers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PressureFit {
    Sufficient,
    NeedsSpills,
    /// The set lacks a register that a precolored instruction requires, which spilling cannot change.
    MissingFixedRegisters,
}

#[derive(Default)]
pub struct Pressure {
    /// The number of registers needed at each program point.
    pub demands: Vec<u32>,
    pub peak: usize,
    pub peak_position: Position,
    /// The registers that precolored instructions require to be allocatable.
    required_registers: BankSet,
    /// For each precolored instruction: the registers that it blocks, and the number of other registers needed at it.
    precolored_demands: Vec<(BankSet, usize)>,
}

impl Pressure {
    pub fn new(function: &VirtualFunction, indexes: &SlotIndexes, liveness: &Liveness, bank: Bank) -> Pressure {
        let mut live_counts = vec![0i32; indexes.get_function_end() as usize + 1];
        let required_registers = precolored::collect_registers(function, bank, precolored::get_required_registers);
        let mut is_used = !required_registers.is_empty();
        for (value, _) in function.values.iter().filter(|(_, class)| **class == RegClass::Reg(bank)) {
            for range in liveness.get_ranges(value) {
                // A result counts from the odd position, because `InstConstraints::compute_demand` includes it at the
                // even one.
                live_counts[range.start as usize
                    | usize::from(range.start != indexes.get_block_start(indexes.get_block_at(range.start)))] += 1;
                live_counts[range.end as usize] -= 1;
                is_used = true;
            }
        }
        if !is_used {
            return Pressure::default();
        }
        for position in 1..live_counts.len() {
            live_counts[position] += live_counts[position - 1];
        }
        let mut demands: Vec<u32> = live_counts
            .as_chunks::<2>()
            .0
            .iter()
            .map(|point_demand| point_demand[0].max(point_demand[1]) as u32)
            .collect();
        for (block, data) in &function.blocks {
            for (index, inst) in data.insts.iter().enumerate().filter(|(_, inst)| InstConstraints::has_tuples(inst)) {
                let position = indexes.get_position(block, index);
                let demand = InstConstraints::new(function, inst, bank)
                    .compute_demand(function, |value| !liveness.is_live_at(value, position + 1));
                let point_demand = &mut demands[position as usize / 2];
                *point_demand = (*point_demand).max(live_counts[position as usize] as u32 + demand as u32);
            }
        }
        let (peak_point, &peak) = demands.iter().enumerate().max_by_key(|(_, demand)| **demand).unwrap_or((0, &0));
        let compute_precolored_demand = |(position, inst, fixed): (Position, &VirtualInst, &FixedOperands)| {
            let (constraints, is_killed) =
                (InstConstraints::new(function, inst, bank), |value| !liveness.is_live_at(value, position + 1));
            let precolored_sources =
                function.iter_precolored_sources(inst).filter(|(_, reg)| reg.bank() == bank).map(|(value, _)| value);
            let killed_values: FxHashSet<Value> = precolored_sources
                .filter(|&value| {
                    is_killed(value) && constraints.iter_source_values(function).all(|source| source != value)
                })
                .collect();
            (
                precolored::get_blocked_registers(fixed, bank),
                live_counts[position as usize] as usize - killed_values.len()
                    + constraints.compute_demand(function, is_killed),
            )
        };
        let precolored_demands =
            precolored::iter_precolored_insts(function, indexes).map(compute_precolored_demand).collect();
        Pressure {
            peak: peak as usize,
            peak_position: 2 * peak_point as Position,
            demands,
            required_registers,
            precolored_demands,
        }
    }

    /// Returns the number of numbered registers that `bank` needs to avoid spills.
    pub fn count_required_registers(&self, bank: Bank) -> usize {
        match bank {
            Bank::Sgpr => self.peak,
            Bank::Vgpr => self.peak.max(self.required_registers.get_upper_bound()),
            // The AGPR budget is capped at this count, so tuples must fit above the blocked registers, with alignment
            // padding.
            Bank::Agpr => self
                .precolored_demands
                .iter()
                .map(|(blocked, value_count)| blocked.get_upper_bound() + value_count + value_count / 3)
                .fold(self.peak, usize::max),
        }
    }

    pub fn classify_fit(&self, allowed: BankSet) -> PressureFit {
        let fits_unblocked = |&(blocked, value_count): &(BankSet, usize)| value_count <= (allowed - blocked).len();
        if !(self.required_registers - allowed).is_empty() {
            PressureFit::MissingFixedRegisters
        } else if self.peak <= allowed.len() && self.precolored_demands.iter().all(fits_unblocked) {
            PressureFit::Sufficient
        } else {
            PressureFit::NeedsSpills
        }
    }

    /// Returns whether the pressure fits in `allowed` without spills.
    pub fn fits_registers(&self, allowed: BankSet) -> bool {
        self.classify_fit(allowed) == PressureFit::Sufficient
    }

    /// Returns the minimum number of registers in `allowed` that keep their values across a precolored instruction.
    pub fn get_min_capacity(&self, allowed: BankSet) -> usize {
        self.precolored_demands.iter().map(|&(blocked, _)| (allowed - blocked).len()).min().unwrap_or(allowed.len())
    }

    /// Returns the peak pressure in each loop.
    pub fn compute_loop_peaks(&self, function: &VirtualFunction, indexes: &SlotIndexes) -> SecondaryMap<Loop, usize> {
        let mut peaks: SecondaryMap<Loop, usize> = SecondaryMap::new();
        for block in function.blocks.keys() {
            if let Some(inner) = indexes.get_innermost_loop(block) {
                let demands = &self.demands
                    [indexes.get_block_start(block) as usize / 2..indexes.get_block_end(block) as usize / 2];
                peaks[inner] = demands.iter().fold(peaks[inner], |peak, &demand| peak.max(demand as usize));
            }
        }
        for inner in (0..indexes.loops.len()).rev().map(Loop::new) {
            if let Some(parent) = indexes.loops[inner].parent {
                peaks[parent] = peaks[parent].max(peaks[inner]);
            }
        }
        peaks
    }
}

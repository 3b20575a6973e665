//! Counts of the code that an allocation inserts, and the cost by which allocations are compared.

use crate::statistics::Statistics;
use crate::target::Bank;

/// The cost of one dword of scratch access, where a register-to-register instruction costs 1.
const SCRATCH_COST: u64 = 8;

/// Returns the cost of a store or reload of `bank` in its default spill location: a lane for SGPRs, otherwise scratch.
pub fn get_access_cost(bank: Bank) -> u64 {
    if bank == Bank::Sgpr { 1 } else { SCRATCH_COST }
}

/// An operation on one dword that the allocator inserts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SpillAction {
    Store,
    Reload,
    Rematerialize,
    Move,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DwordCount {
    /// The static count.
    pub unweighted: u64,
    /// The count weighted by estimated block frequency.
    pub weighted: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SpillStats {
    /// Indexed by action, and then by 0 for scalar or 1 for vector.
    counts: [[DwordCount; 2]; 4],
    /// The dwords that the stores and reloads move through scratch.
    pub scratch: DwordCount,
    /// Whether the pressure of any bank exceeded its capacity. If not, every heuristic produces the same code.
    pub has_excess_pressure: bool,
}

impl DwordCount {
    pub fn add_weighted(&mut self, dwords: u64, weight: u64) {
        self.unweighted += dwords;
        self.weighted += dwords * weight;
    }
}

impl SpillStats {
    /// Returns the count of `action` in `bank`. VGPRs and AGPRs share one count.
    pub fn get_count(&self, action: SpillAction, bank: Bank) -> DwordCount {
        self.counts[action as usize][usize::from(bank != Bank::Sgpr)]
    }

    pub fn add_dwords(&mut self, action: SpillAction, bank: Bank, dwords: u64, weight: u64) {
        self.counts[action as usize][usize::from(bank != Bank::Sgpr)].add_weighted(dwords, weight);
    }

    /// Adds the counts of `other`, which belong to another function.
    pub fn merge_from(&mut self, other: &SpillStats) {
        let counts = self.counts.as_flattened_mut().iter_mut().zip(other.counts.as_flattened());
        for (count, other_count) in counts.chain([(&mut self.scratch, &other.scratch)]) {
            count.unweighted += other_count.unweighted;
            count.weighted += other_count.weighted;
        }
        self.has_excess_pressure |= other.has_excess_pressure;
    }

    /// Adds the static counts to the `-stats` output.
    pub fn record_statistics(&self, statistics: &mut Statistics) {
        for (action, scalar_name, vector_name) in [
            (SpillAction::Store, "scalar dwords spilled", "vector dwords spilled"),
            (SpillAction::Reload, "scalar dwords reloaded", "vector dwords reloaded"),
            (SpillAction::Rematerialize, "scalar dwords rematerialized", "vector dwords rematerialized"),
            (SpillAction::Move, "scalar dwords copied", "vector dwords copied"),
        ] {
            statistics.add(scalar_name, self.get_count(action, Bank::Sgpr).unweighted as usize);
            statistics.add(vector_name, self.get_count(action, Bank::Vgpr).unweighted as usize);
        }
        statistics.add("dwords of scratch access", self.scratch.unweighted as usize);
        statistics.add("functions with excess pressure", self.has_excess_pressure.into());
    }

    pub fn compute_cost(&self) -> u64 {
        let action_cost: u64 = self.counts.as_flattened().iter().map(|count| count.weighted).sum();
        action_cost + (SCRATCH_COST - 1) * self.scratch.weighted
    }
}

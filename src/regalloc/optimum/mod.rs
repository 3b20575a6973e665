//! Compares heuristics with the optimal spill cost.
//!
//! Blocks are divided into regions, and each bank of each region is a separate problem in the model that [`Region`]
//! describes. The solver and the heuristics are given the same problems, so no heuristic's cost is below the optimum.

mod region;
mod solver;
#[cfg(test)]
mod tests;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use self::region::{Region, RegionValue};
use super::constraints::InstConstraints;
use super::heuristics::SpillHeuristic;
use super::spill::CandidateFeatures;
use super::stats::get_access_cost;
use super::{Analysis, remat};
use crate::mir::{Value, VirtualFunction};
use crate::target::Bank;

/// Loop-weighted costs, summed over the regions that must spill and whose optimum was proved.
#[derive(Default)]
pub struct Comparison {
    pub region_count: u32,
    /// The number of regions that are omitted because the solver reached its node limit.
    pub unsolved_count: u32,
    pub optimal_cost: u64,
    /// The cost of each rule.
    pub costs: Vec<u64>,
}

/// Compares `rules` with the optimum on regions of at most `region_size` instructions. `capacities` holds the number of
/// registers in each bank.
pub fn compare_with_optimum(
    function: &VirtualFunction,
    capacities: [usize; 3],
    region_size: usize,
    rematerialize: bool,
    rules: &[&dyn SpillHeuristic],
) -> Comparison {
    let analysis = Analysis::new(function);
    let Analysis { indexes, liveness, .. } = &analysis;
    let remat_sources = remat::find_remat_sources(function, None);
    let is_rematerializable = |value: Value| rematerialize && remat_sources[value].is_some();
    let mut comparison = Comparison { costs: vec![0; rules.len()], ..Comparison::default() };
    for (bank, capacity) in Bank::ALL.into_iter().zip(capacities) {
        if analysis.get_pressure(function, bank).peak <= capacity {
            continue;
        }
        let features = CandidateFeatures::new(function, &analysis, bank);
        for (block, data) in &function.blocks {
            for (region_index, insts) in data.insts.chunks(region_size).enumerate() {
                let start = indexes.get_position(block, region_index * region_size);
                let end = indexes.get_position(block, region_index * region_size + insts.len());
                let mut values: IndexSet<Value, FxBuildHasher> = IndexSet::default();
                let mut points = Vec::new();
                for constraints in insts.iter().map(|inst| InstConstraints::new(function, inst, bank)) {
                    points.push(
                        constraints.iter_source_values(function).map(|value| values.insert_full(value).0).collect(),
                    );
                    points.push(
                        constraints.iter_result_values(function).map(|value| values.insert_full(value).0).collect(),
                    );
                }
                let describe_value = |&value: &Value| {
                    let needs_store = liveness.get_interval_bounds(value).start >= start && !is_rematerializable(value);
                    RegionValue {
                        store_cost: if needs_store { get_access_cost(bank) } else { 0 },
                        reload_cost: if is_rematerializable(value) { 1 } else { get_access_cost(bank) },
                        is_live_out: liveness.is_live_at(value, end),
                    }
                };
                let region = Region::new(capacity, points, values.iter().map(describe_value).collect());
                let weight = indexes.get_block_weight(block) as u64;
                match solver::find_optimal_cost(&region) {
                    None => comparison.unsolved_count += 1,
                    Some(0) => {}
                    Some(optimal_cost) => {
                        comparison.region_count += 1;
                        comparison.optimal_cost += weight * optimal_cost;
                        for (rule, cost) in rules.iter().zip(&mut comparison.costs) {
                            let compute_score = |point: usize, value_index: usize, stored: bool| {
                                let (value, position) = (values[value_index], start + (point as u32 & !1));
                                let is_rematerializable = is_rematerializable(value);
                                rule.score(&features.create_candidate(
                                    value,
                                    position,
                                    stored && !is_rematerializable,
                                    is_rematerializable,
                                ))
                            };
                            *cost += weight * region.simulate_cost(compute_score);
                        }
                    }
                }
            }
        }
    }
    comparison
}

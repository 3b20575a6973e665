//! Computes the optimal spill cost of a region as an integer linear program (compare Appel and George, "Optimal
//! Spilling for CISC Machines with Few Registers", 2001).
//!
//! A value is either in a register or spilled for the whole gap between two consecutive uses. At each point, enough of
//! the gaps that span it must be spilled, and a value with any spilled gap incurs one store.

use microlp::{ComparisonOp, OptimizationDirection, Problem, SolveOptions};

use super::region::Region;

/// The maximum number of branch-and-bound nodes. Unlike a timeout, it gives reproducible results.
const MAX_NODES: u64 = 2000;

/// Returns the optimal cost of `region`, or `None` if the search ends without proving optimality.
pub fn find_optimal_cost(region: &Region) -> Option<u64> {
    let mut gaps = Vec::new();
    for (index, (value, use_points)) in region.values.iter().zip(&region.use_points).enumerate() {
        gaps.extend(use_points.windows(2).map(|pair| (index, pair[0] + 1..pair[1], value.reload_cost)));
        gaps.extend(
            use_points.last().filter(|_| value.is_live_out).map(|last| (index, last + 1..region.points.len(), 0)),
        );
    }
    let mut pressures: Vec<usize> = region.points.iter().map(Vec::len).collect();
    gaps.iter().flat_map(|(_, span, _)| span.clone()).for_each(|point| pressures[point] += 1);
    gaps.retain(|(_, span, _)| pressures[span.clone()].iter().any(|&pressure| pressure > region.capacity));
    if gaps.is_empty() {
        return Some(0);
    }

    let mut problem = Problem::new(OptimizationDirection::Minimize);
    let mut stores = vec![None; region.values.len()];
    let mut spanning_gaps = vec![Vec::new(); region.points.len()];
    for (value, span, reload_cost) in gaps {
        // With the stores fixed, the constraints form an interval matrix, so the relaxation has integral vertices.
        let is_spilled = problem.add_var(reload_cost as f64, (0.0, 1.0));
        spanning_gaps[span].iter_mut().for_each(|gaps| gaps.push((is_spilled, 1.0)));
        if let store_cost @ 1.. = region.values[value].store_cost {
            let is_stored = *stores[value].get_or_insert_with(|| problem.add_binary_var(store_cost as f64));
            problem.add_constraint([(is_spilled, 1.0), (is_stored, -1.0)], ComparisonOp::Le, 0.0);
        }
    }
    for (gaps, pressure) in spanning_gaps.into_iter().zip(pressures).filter(|(_, pressure)| *pressure > region.capacity)
    {
        problem.add_constraint(gaps, ComparisonOp::Ge, (pressure - region.capacity) as f64);
    }
    let mut options = SolveOptions::default();
    options.node_limit = Some(MAX_NODES);
    options.mip_gap = 0.0;
    let outcome = problem.solve_with(options).ok().filter(|outcome| outcome.is_optimal())?;
    Some(outcome.solution()?.objective().round() as u64)
}

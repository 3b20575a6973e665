//! Two list scheduling heuristics that minimize register pressure. Neither is always better, so the scheduler evaluates
//! both.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::dag::{Dag, Region, RegionMap, RegionValue, Unit};
use crate::ir::RegisterPressure;

pub const STRATEGIES: [fn(&Dag, &Region) -> Vec<Unit>; 2] = [schedule_depth_first, schedule_bottom_up];

/// Returns the pressure at each index of `order`.
pub fn compute_pressures(dag: &Dag, region: &Region, order: &[Unit]) -> Vec<RegisterPressure> {
    let mut remaining_uses = dag.count_uses(region);
    let mut live_pressure = region.live_in;
    let visit_unit = |&unit: &Unit| {
        for &source in dag.get_sources(unit) {
            remaining_uses[source] -= 1;
            if remaining_uses[source] == 0 {
                live_pressure -= dag[source].weight;
            }
        }
        let pressure = live_pressure + dag[unit].iter_results().map(|result| dag[result].weight).sum();
        live_pressure += dag.sum_live_results(unit);
        pressure
    };
    order.iter().map(visit_unit).collect()
}

/// Schedules in postorder from the roots, deepest operand first, as in the Sethi-Ullman algorithm. A ready unit that
/// does not increase the pressure is scheduled immediately.
fn schedule_depth_first(dag: &Dag, region: &Region) -> Vec<Unit> {
    let mut scheduler = TopDownScheduler {
        dag,
        order: Vec::with_capacity(region.units.len()),
        succs: region.map_units(|_| SmallVec::new()),
        unscheduled_pred_counts: region.map_units(|unit| dag.get_preds(unit).len() as u32),
        is_scheduled: region.map_units(|_| false),
        users: region.map_values(|_| UnscheduledUsers::default()),
        candidates: Vec::new(),
    };
    for unit in region.iter_units() {
        dag.get_preds(unit).iter().for_each(|&pred| scheduler.succs[pred].push(unit));
        dag.get_sources(unit).iter().for_each(|&source| scheduler.users[source].insert(unit));
    }
    scheduler.candidates.extend(region.iter_units().rev().filter(|&unit| dag.get_preds(unit).is_empty()));
    scheduler.schedule_neutral_units();

    let mut stack = Vec::new();
    for root in region.iter_units() {
        if scheduler.succs[root].is_empty() {
            stack.push((root, dag.get_preds(root).iter()));
        }
        while let Some((unit, preds)) = stack.last_mut() {
            if let Some(&pred) = preds.find(|&&pred| !scheduler.is_scheduled[pred]) {
                stack.push((pred, dag.get_preds(pred).iter()));
                continue;
            }
            if !scheduler.is_scheduled[*unit] {
                scheduler.schedule_unit(*unit);
                scheduler.schedule_neutral_units();
            }
            stack.pop();
        }
    }
    scheduler.order
}

/// The unscheduled units that read one value.
#[derive(Default)]
struct UnscheduledUsers {
    count: u32,
    /// The XOR of their indices, which identifies the last one.
    index_xor: usize,
}

impl UnscheduledUsers {
    fn insert(&mut self, unit: Unit) {
        self.count += 1;
        self.index_xor ^= unit.index();
    }

    /// Returns the remaining user, if exactly one remains.
    fn remove(&mut self, unit: Unit) -> Option<Unit> {
        self.count -= 1;
        self.index_xor ^= unit.index();
        (self.count == 1).then(|| Unit::new(self.index_xor))
    }
}

struct TopDownScheduler<'a> {
    dag: &'a Dag,
    order: Vec<Unit>,
    succs: RegionMap<Unit, SmallVec<Unit, 4>>,
    unscheduled_pred_counts: RegionMap<Unit, u32>,
    is_scheduled: RegionMap<Unit, bool>,
    users: RegionMap<RegionValue, UnscheduledUsers>,
    /// The units that may have become ready, or may have become the last user of a value.
    candidates: Vec<Unit>,
}

impl TopDownScheduler<'_> {
    fn schedule_unit(&mut self, unit: Unit) {
        self.is_scheduled[unit] = true;
        self.order.push(unit);
        for &succ in self.succs[unit].iter().rev() {
            self.unscheduled_pred_counts[succ] -= 1;
            self.candidates.extend((self.unscheduled_pred_counts[succ] == 0).then_some(succ));
        }
        for &source in self.dag.get_sources(unit) {
            self.candidates.extend(self.users[source].remove(unit));
        }
    }

    /// Schedules each ready candidate that does not increase the pressure.
    fn schedule_neutral_units(&mut self) {
        let dag = self.dag;
        while let Some(unit) = self.candidates.pop() {
            if self.is_scheduled[unit] || self.unscheduled_pred_counts[unit] > 0 {
                continue;
            }
            let killed = dag
                .get_sources(unit)
                .iter()
                .filter(|&&source| self.users[source].count == 1 && !dag[source].is_live_out);
            if dag.sum_live_results(unit) <= killed.map(|&source| dag[source].weight).sum() {
                self.schedule_unit(unit);
            }
        }
    }
}

/// Schedules from the end, always choosing the ready unit with the lowest pressure above it; on a tie, the latest.
fn schedule_bottom_up(dag: &Dag, region: &Region) -> Vec<Unit> {
    /// Replaces a unit's entry in `succ_counts`, which counts its unscheduled successors.
    const SCHEDULED: u32 = u32::MAX;
    let mut succ_counts = region.map_units(|_| 0u32);
    // A value that is already live has no users listed.
    let mut users = region.map_values(|_| SmallVec::<Unit, 4>::new());
    // The change in pressure from scheduling each unit.
    let mut deltas = region.map_units(|unit| RegisterPressure::ZERO - dag.sum_live_results(unit));
    for unit in region.iter_units() {
        dag.get_preds(unit).iter().for_each(|&pred| succ_counts[pred] += 1);
        for &source in dag.get_sources(unit).iter().filter(|&&source| !dag[source].is_live_out) {
            users[source].push(unit);
            deltas[unit] += dag[source].weight;
        }
    }

    let roots = region.iter_units().filter(|&unit| succ_counts[unit] == 0);
    let mut ready: BinaryHeap<_> = roots.map(|unit| (Reverse(deltas[unit]), unit)).collect();
    let mut order = Vec::with_capacity(region.units.len());
    while let Some((_, unit)) = ready.pop() {
        if std::mem::replace(&mut succ_counts[unit], SCHEDULED) == SCHEDULED {
            continue;
        }
        order.push(unit);
        for &source in dag.get_sources(unit) {
            for user in std::mem::take(&mut users[source]) {
                deltas[user] -= dag[source].weight;
                ready.extend((succ_counts[user] == 0).then_some((Reverse(deltas[user]), user)));
            }
        }
        for &pred in dag.get_preds(unit) {
            succ_counts[pred] -= 1;
            ready.extend((succ_counts[pred] == 0).then_some((Reverse(deltas[pred]), pred)));
        }
    }
    order.reverse();
    order
}

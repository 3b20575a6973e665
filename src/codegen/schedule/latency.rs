//! Hides latency within a register budget, by top-down list scheduling with a lookahead window.
//!
//! Units are issued in a given order under an approximate cycle model. Ready loads are hoisted, together with their
//! address arithmetic, and so are ALU units where the next unit would stall. A hoisted unit's results are live until
//! its original index, and the pressure must fit the budget over that whole range.

use std::ops::Range;

use super::Schedule;
use super::dag::{Dag, RegionMap, RegionValue, Unit, UnitKind};
use crate::ir::RegisterPressure;
use crate::target::{Features, Flags, Format, Opcode, Subtarget};

/// The number of units ahead that are searched for loads, and for ALU units.
const LOAD_LOOKAHEAD: usize = 256;
const ALU_LOOKAHEAD: usize = 24;
/// The maximum distance by which a load is hoisted, as a multiple of its latency. It exceeds 1 because loads queue.
const MAX_HOIST_LATENCIES: usize = 4;
/// The maximum number of units that are hoisted with a load.
const MAX_SLICE_SIZE: usize = 24;
/// The number of units between two searches for loads, which clusters the loads.
const SEARCH_INTERVAL: usize = 16;
/// The longest stall, in cycles, that is ignored.
const MAX_IGNORED_STALL: u32 = 4;

/// Returns the approximate cycles until the vector results, and the scalar results, of `op` are available.
pub fn get_latencies(target: &Subtarget, op: Opcode) -> [u8; 2] {
    let forwarding_delay = u8::from(target.has_features(Features::FORWARDING_HAZARDS));
    match op.format() {
        Format::Smem => [16; 2],
        Format::Ds => [20; 2],
        Format::Mfma => [target.get_mfma_passes(op) + 3; 2],
        format if format.is_vmem() => [100; 2],
        format if format.is_valu() => {
            let is_delayed = op.has_flag(Flags::TRANS)
                || format == Format::Vop3p && op.has_flag(Flags::OP_SEL | Flags::PRESERVES_DST);
            [1 + forwarding_delay * u8::from(is_delayed), 1 + 2 * forwarding_delay]
        }
        _ => [1; 2],
    }
}

/// Returns a new order for `schedule`. No hoisted unit raises the pressure above `budget`.
pub fn hide_latency(dag: &Dag, schedule: Schedule, budget: RegisterPressure) -> Vec<Unit> {
    let Schedule { region, order, pressures, .. } = schedule;
    if order.len() < 3 {
        return order;
    }
    let mut scheduler = LatencyScheduler {
        dag,
        budget,
        load_indices: (0..order.len()).rev().filter(|&index| dag[order[index]].kind == UnitKind::Load).collect(),
        issued: Vec::with_capacity(order.len()),
        order,
        pressures,
        states: region.map_units(|_| UnitState::default()),
        remaining_uses: dag.count_uses(region),
        cycle: 0,
        slice: Vec::new(),
    };
    scheduler.issue_all_units();
    scheduler.issued
}

#[derive(Clone, Copy, Default)]
struct UnitState {
    issue_cycle: Option<u32>,
    /// The reason why the latest attempt to hoist this load failed.
    blocker: Option<Blocker>,
}

#[derive(Clone, Copy)]
enum Blocker {
    UnissuedPred(Unit),
    UntilCycle(u32),
}

struct LatencyScheduler<'a> {
    dag: &'a Dag,
    budget: RegisterPressure,
    /// The original order, and the pressure at each of its indices.
    order: Vec<Unit>,
    pressures: Vec<RegisterPressure>,
    states: RegionMap<Unit, UnitState>,
    remaining_uses: RegionMap<RegionValue, u32>,
    /// The indices of the loads in `order`, descending. Some may have been issued.
    load_indices: Vec<usize>,
    issued: Vec<Unit>,
    cycle: u32,
    /// The backward slice of a load: its unissued transitive predecessors in topological order, and then the load.
    slice: Vec<Unit>,
}

impl LatencyScheduler<'_> {
    fn issue_all_units(&mut self) {
        let mut next_search_index = 0;
        for index in 0..self.order.len() {
            let unit = self.order[index];
            if self.is_issued(unit) {
                continue;
            }
            let (kind, ready_cycle) = (self.dag[unit].kind, self.compute_ready_cycle(unit));
            if index >= next_search_index || kind == UnitKind::Load || ready_cycle > self.cycle + MAX_IGNORED_STALL {
                self.hoist_loads(index);
                next_search_index = index + SEARCH_INTERVAL;
            }
            if !self.is_issued(unit) {
                self.fill_stall(index, ready_cycle);
                self.issue_unit(unit);
            }
        }
    }

    fn is_issued(&self, unit: Unit) -> bool {
        self.states[unit].issue_cycle.is_some()
    }

    /// Returns the cycle at which the sources of `unit` are available, considering only issued producers.
    fn compute_ready_cycle(&self, unit: Unit) -> u32 {
        let get_available_cycle = |&source: &RegionValue| {
            let source = &self.dag[source];
            let producer = source.producer.expand()?;
            Some(self.states[producer].issue_cycle? + self.dag[producer].get_latency(source))
        };
        self.dag.get_sources(unit).iter().filter_map(get_available_cycle).max().unwrap_or(0)
    }

    fn issue_unit(&mut self, unit: Unit) {
        self.cycle = self.cycle.max(self.compute_ready_cycle(unit)) + self.dag[unit].insts.len() as u32;
        self.states[unit].issue_cycle = Some(self.cycle - 1);
        self.issued.push(unit);
        self.dag.get_sources(unit).iter().for_each(|&source| self.remaining_uses[source] -= 1);
    }

    fn fits_budget(&self, peak: RegisterPressure, increase: RegisterPressure) -> bool {
        (increase.vector == 0 || peak.vector + increase.vector <= self.budget.vector)
            && (increase.scalar == 0 || peak.scalar + increase.scalar <= self.budget.scalar)
    }

    fn increase_pressure(&mut self, indices: Range<usize>, increase: RegisterPressure) {
        self.pressures[indices].iter_mut().for_each(|pressure| *pressure += increase);
    }

    /// Issues ready ALU units from after `current_index` until `end_cycle`.
    fn fill_stall(&mut self, current_index: usize, end_cycle: u32) {
        let mut peak = self.pressures[current_index];
        for index in current_index + 1..self.order.len().min(current_index + ALU_LOOKAHEAD) {
            if self.cycle >= end_cycle {
                break;
            }
            let unit = self.order[index];
            if self.dag[unit].kind == UnitKind::Alu
                && !self.is_issued(unit)
                && self.dag.get_preds(unit).iter().all(|&pred| self.is_issued(pred))
                && self.compute_ready_cycle(unit) <= self.cycle
            {
                let increase = self.compute_pressure_increase(&[unit]);
                if self.fits_budget(peak, increase) {
                    self.increase_pressure(current_index..index, increase);
                    peak += increase;
                    self.issue_unit(unit);
                }
            }
            peak = peak.max_per_bank(self.pressures[index]);
        }
    }

    /// Issues the ready loads from `current_index` on, until one exceeds the budget.
    fn hoist_loads(&mut self, current_index: usize) {
        while self.load_indices.last().is_some_and(|&index| self.is_issued(self.order[index])) {
            self.load_indices.pop();
        }
        let (mut peak, mut scanned_index) = (RegisterPressure::ZERO, current_index);
        for load_number in (0..self.load_indices.len()).rev() {
            let index = self.load_indices[load_number];
            if index > current_index + LOAD_LOOKAHEAD {
                break;
            }
            let load = self.order[index];
            if self.is_issued(load)
                || self.is_blocked(load)
                || index > current_index + self.get_max_hoist_distance(load)
            {
                continue;
            }
            self.slice.clear();
            if let Err(blocker) = self.collect_slice(load, MAX_SLICE_SIZE) {
                self.states[load].blocker = Some(blocker);
                continue;
            }
            peak = self.pressures[scanned_index..index].iter().fold(peak, |peak, &other| peak.max_per_bank(other));
            scanned_index = index;
            if index > current_index {
                let increase = self.compute_pressure_increase(&self.slice);
                if !self.fits_budget(peak, increase) {
                    break;
                }
                self.increase_pressure(current_index..index, increase);
                peak += increase;
            }
            for slice_index in 0..self.slice.len() {
                self.issue_unit(self.slice[slice_index]);
            }
        }
    }

    /// Returns the distance, in units, beyond which hoisting `load` only increases the pressure.
    fn get_max_hoist_distance(&self, load: Unit) -> usize {
        let latencies = self.dag[load].iter_results().map(|result| self.dag[load].get_latency(&self.dag[result]));
        MAX_HOIST_LATENCIES * latencies.max().unwrap_or(0) as usize
    }

    fn is_blocked(&self, load: Unit) -> bool {
        self.states[load].blocker.is_some_and(|blocker| match blocker {
            Blocker::UnissuedPred(pred) => !self.is_issued(pred),
            Blocker::UntilCycle(cycle) => self.cycle < cycle,
        })
    }

    /// Appends the backward slice of `unit` to `slice`, recursing at most `max_depth` times.
    fn collect_slice(&mut self, unit: Unit, max_depth: usize) -> Result<(), Blocker> {
        let ready_cycle = self.compute_ready_cycle(unit);
        if ready_cycle > self.cycle + MAX_IGNORED_STALL {
            return Err(Blocker::UntilCycle(ready_cycle - MAX_IGNORED_STALL));
        }
        for &pred in self.dag.get_preds(unit) {
            if !self.is_issued(pred) && !self.slice.contains(&pred) {
                if self.dag[pred].kind != UnitKind::Alu || self.slice.len() >= max_depth {
                    return Err(Blocker::UnissuedPred(pred));
                }
                self.collect_slice(pred, max_depth - 1)?;
            }
        }
        self.slice.push(unit);
        Ok(())
    }

    /// Returns the increase in pressure from issuing `units`, or 0 for a bank whose pressure decreases.
    fn compute_pressure_increase(&self, units: &[Unit]) -> RegisterPressure {
        let dag = self.dag;
        let mut increase: RegisterPressure = units.iter().map(|&unit| dag.sum_live_results(unit)).sum();
        for (index, &unit) in units.iter().enumerate() {
            let is_killed = |source: &&RegionValue| {
                let use_count = units[..=index].iter().filter(|&&user| dag.get_sources(user).contains(source)).count();
                self.remaining_uses[**source] as usize == use_count
            };
            increase -= dag.get_sources(unit).iter().filter(is_killed).map(|&source| dag[source].weight).sum();
        }
        increase.max_per_bank(RegisterPressure::ZERO)
    }
}

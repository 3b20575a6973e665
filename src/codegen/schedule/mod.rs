//! The machine scheduler: orders each block first for register pressure, and then for latency with the remaining
//! registers.
//!
//! It is a pre-allocation list scheduler over a dependence DAG, and has the goals of LLVM's `GCNSchedStrategy`.

mod dag;
mod dag_builder;
mod latency;
mod memory;
mod pressure;

use std::cmp::Reverse;

use self::dag::{Dag, Region, Unit};
use crate::ir::RegisterPressure;
use crate::mir::{FunctionInfo, VirtualFunction};
use crate::statistics::Statistics;
use crate::target::{Bank, RegRange, Subtarget};

/// The registers that latency hiding leaves free, for the allocator's copies and for alignment.
const PRESSURE_MARGIN: RegisterPressure = RegisterPressure { vector: 2, scalar: 4 };
/// The additional registers for loads in a block whose pressure already overflows into AGPRs.
const AGPR_OVERFLOW_ALLOWANCE: i32 = 48;

pub fn schedule_function(
    function: &mut VirtualFunction,
    target: &Subtarget,
    info: &FunctionInfo,
    statistics: &mut Statistics,
) {
    let dag = dag_builder::build_dag(function, target);
    let budgets = RegisterBudgets { target, info };
    let mut schedules: Vec<Schedule> =
        dag.regions.iter().map(|region| Schedule::new(&dag, region, region.iter_units().collect())).collect();

    // The block with the highest pressure determines the occupancy, so the others need only fit that occupancy.
    schedules.sort_by_key(|schedule| Reverse(schedule.peak));
    let mut occupancy = info.occupancy.max(1);
    for schedule in &mut schedules {
        if schedule.peak.fits_within(budgets.get_budget(occupancy)) {
            continue;
        }
        statistics.increment("blocks over the register budget");
        for order in pressure::STRATEGIES.iter().map(|strategy| strategy(&dag, schedule.region)) {
            let candidate = Schedule::new(&dag, schedule.region, order);
            if budgets.compute_cost(&candidate, occupancy) < budgets.compute_cost(schedule, occupancy) {
                *schedule = candidate;
            }
        }
        occupancy = budgets.compute_occupancy(schedule.peak, occupancy);
    }

    let mut reordered = Vec::new();
    for schedule in schedules {
        let block = schedule.region.block;
        let budget = budgets.get_latency_budget(schedule.peak, occupancy);
        let order = latency::hide_latency(&dag, schedule, budget);
        if !order.is_sorted() {
            let insts = &mut function.blocks[block].insts;
            reordered.clear();
            reordered.extend(order.iter().flat_map(|&unit| &insts[dag[unit].get_inst_range()]).copied());
            insts[..reordered.len()].copy_from_slice(&reordered);
            statistics.increment("blocks reordered");
        }
    }
}

/// An order of the units of one region.
struct Schedule<'a> {
    region: &'a Region,
    order: Vec<Unit>,
    /// The pressure at each index of `order`.
    pressures: Vec<RegisterPressure>,
    peak: RegisterPressure,
}

impl<'a> Schedule<'a> {
    fn new(dag: &Dag, region: &'a Region, order: Vec<Unit>) -> Self {
        let pressures = pressure::compute_pressures(dag, region, &order);
        let peak = pressures.iter().fold(region.live_in, |peak, &pressure| peak.max_per_bank(pressure));
        Schedule { region, order, pressures, peak }
    }
}

struct RegisterBudgets<'a> {
    target: &'a Subtarget,
    info: &'a FunctionInfo,
}

impl RegisterBudgets<'_> {
    /// Returns the number of registers that are available to values at `occupancy` waves per SIMD.
    fn get_budget(&self, occupancy: u32) -> RegisterPressure {
        let RegisterBudgets { target, info } = self;
        let to_pressure = |vector: u32, scalar: u32| RegisterPressure { vector: vector as i32, scalar: scalar as i32 };
        let limits = to_pressure(info.limits.vgprs, info.limits.sgprs);
        let occupancy_limits = to_pressure(target.get_vgpr_budget(occupancy), target.get_sgpr_budget(occupancy));
        // The rest of a unified register file is AGPRs, which few instructions can read.
        let addressable = to_pressure(target.count_addressable(Bank::Vgpr), info.limits.sgprs);
        // VCC counts among the extra SGPRs, but is allocatable.
        let reserved_sgprs = target.count_extra_sgprs(true, info.scratch_size > 0) - u32::from(RegRange::VCC.width);
        limits.min_per_bank(occupancy_limits).min_per_bank(addressable) - to_pressure(0, reserved_sgprs)
    }

    /// Returns the pressure that latency hiding may reach in a block whose peak is `peak`. If `peak` already overflows
    /// into AGPRs, additional AGPR copies cost less than a wait for each load.
    fn get_latency_budget(&self, peak: RegisterPressure, occupancy: u32) -> RegisterPressure {
        let mut budget = self.get_budget(occupancy);
        if peak.vector > self.get_budget(1).vector {
            budget.vector = (peak.vector + AGPR_OVERFLOW_ALLOWANCE).min(self.info.limits.vgprs as i32);
        }
        budget - PRESSURE_MARGIN
    }

    /// Returns the highest occupancy up to `max_occupancy` that `peak` allows after its excess has been spilled.
    fn compute_occupancy(&self, peak: RegisterPressure, max_occupancy: u32) -> u32 {
        let allocated = peak.min_per_bank(self.get_budget(1));
        (1..=max_occupancy).rev().find(|&occupancy| allocated.fits_within(self.get_budget(occupancy))).unwrap_or(1)
    }

    /// Orders schedules by peak excess pressure, then by total excess pressure, then by lost occupancy.
    fn compute_cost(&self, schedule: &Schedule, max_occupancy: u32) -> impl Ord + use<> {
        let limits = self.get_budget(1);
        let weigh_excess = |pressure: RegisterPressure| {
            let excess = (pressure - limits).max_per_bank(RegisterPressure::ZERO);
            4 * i64::from(excess.vector) + i64::from(excess.scalar)
        };
        let total_excess: i64 = schedule.pressures.iter().map(|&pressure| weigh_excess(pressure)).sum();
        (weigh_excess(schedule.peak), total_excess, Reverse(self.compute_occupancy(schedule.peak, max_occupancy)))
    }
}

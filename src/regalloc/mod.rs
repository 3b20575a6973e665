//! Register allocation by linear scan over SSA form, with spilling decoupled from assignment.
//!
//! Each bank is scanned twice. [`spill`] tracks the pressure and splits the intervals that the heuristic selects: SGPRs
//! are spilled to lanes of VGPRs, VGPRs to AGPRs or scratch, and constants and kernel arguments are rematerialized.
//! [`assign`] then assigns registers. It may insert copies but never spills, so fragmentation cannot cause a spill.
//! [`rewrite`] lowers both results to physical instructions, and [`checker`] proves them correct.
//!
//! The banks depend on each other, because SGPR spills need VGPRs and VGPR spills need SGPRs. SGPRs are spilled first,
//! and the [`attempt`] is repeated if it needs scratch for which the [`budget`] reserved no registers.

mod agprs;
mod analysis;
mod assign;
mod attempt;
mod budget;
mod bundles;
mod checker;
mod constraints;
pub mod heuristics;
#[cfg(feature = "lab")]
pub mod optimum;
mod precolored;
mod pressure;
mod remat;
mod reservation;
mod rewrite;
mod slots;
mod spill;
mod stats;
mod trace;

use std::cell::RefCell;

pub use self::agprs::assign_agprs;
use self::analysis::Analysis;
pub use self::analysis::PressureProfile;
use self::attempt::allocate_registers;
pub use self::checker::check_allocation;
use self::heuristics::{Heuristic, NanDetector, SpillHeuristic};
pub use self::stats::{SpillAction, SpillStats, get_access_cost};
pub use self::trace::SpillTrace;
use crate::error::Error;
use crate::mir::{Allocation, FunctionInfo, VirtualFunction};
use crate::target::{Bank, Subtarget};

/// The parameters that change an allocation but not its correctness.
#[derive(Clone, Copy)]
struct Strategy<'a> {
    heuristic: &'a dyn SpillHeuristic,
    rematerialize: bool,
    trace: Option<&'a RefCell<SpillTrace>>,
}

/// The limit on a bank is too small for the inputs, or for the operands of a single instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct LimitTooSmall(Bank);

impl LimitTooSmall {
    /// AGPRs count against the VGPR limit.
    fn from_bank(bank: Bank) -> LimitTooSmall {
        LimitTooSmall(if bank == Bank::Sgpr { bank } else { Bank::Vgpr })
    }
}

impl From<LimitTooSmall> for Error {
    fn from(LimitTooSmall(bank): LimitTooSmall) -> Error {
        Error::limit_too_low(bank)
    }
}

/// [`LimitTooSmall`], within the scan of one bank.
#[derive(Debug)]
struct OutOfRegisters;

/// Allocates the registers of `function` within `info.limits`, and records the spill decisions in `trace` if it is
/// given.
///
/// Afterwards `function` is the function that the allocation corresponds to: accumulators may have moved to AGPRs, and
/// the inputs in `function` and `info` are renumbered if spills need scratch.
pub fn allocate_function(
    function: &mut VirtualFunction,
    target: &Subtarget,
    info: &mut FunctionInfo,
    heuristic: &Heuristic,
    rematerialize: bool,
    trace: Option<&RefCell<SpillTrace>>,
) -> Result<(Allocation, SpillStats), Error> {
    let mut analysis = Analysis::new(function);
    if agprs::assign_agprs_under_pressure(function, &analysis, target, info) {
        analysis = Analysis::new(function);
    }
    let nan_detector =
        NanDetector::new(select_best_heuristic(function, &mut analysis, target, info, heuristic, rematerialize));
    let result = allocate_registers(
        function,
        &mut analysis,
        target,
        info,
        Strategy { heuristic: &nan_detector, rematerialize, trace },
    );
    nan_detector.check_scores(heuristic.name())?;
    result
}

/// Returns the rule of `heuristic` whose allocation has the lowest cost. If there is only one rule, no allocation is
/// run.
fn select_best_heuristic<'a>(
    function: &VirtualFunction,
    analysis: &mut Analysis,
    target: &Subtarget,
    info: &FunctionInfo,
    heuristic: &'a Heuristic,
    rematerialize: bool,
) -> &'a dyn SpillHeuristic {
    let rules = heuristic.rules();
    let (mut min_cost, mut best_rule) = (u64::MAX, &rules[0]);
    for rule in rules.iter().filter(|_| rules.len() > 1) {
        let strategy = Strategy { heuristic: &**rule, rematerialize, trace: None };
        let result = allocate_registers(&mut function.clone(), analysis, target, &mut info.clone(), strategy);
        let Ok((_, stats)) = result else { continue };
        if stats.compute_cost() < min_cost {
            (min_cost, best_rule) = (stats.compute_cost(), rule);
        }
        if !stats.has_excess_pressure {
            break;
        }
    }
    &**best_rule
}

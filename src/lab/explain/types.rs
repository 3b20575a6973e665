//! The data of an explanation.

use std::sync::Arc;

use super::analysis::AllocationAnalysis;
use crate::error::Error;
use crate::report::OccupancyAnalysis;
use crate::target::Bank;

/// The register allocations of a module, as `gcnc explain` shows them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Explanation {
    /// [`Options::source_name`](crate::Options::source_name), or empty.
    pub source_name: String,
    /// The kernels, and then the device functions.
    pub functions: Vec<FunctionExplanation>,
}

/// The register allocation of one kernel or device function.
///
/// A program point is an instruction's number before spilling. The start and the end of a block count one each.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FunctionExplanation {
    /// The demangled name.
    pub name: String,
    /// False for a device function.
    pub is_kernel: bool,
    /// Whether it has calls that were not inlined.
    pub has_calls: bool,
    /// The processor, such as `gfx900`.
    pub gpu: String,
    /// The `.sgpr_count`, which covers its callees.
    pub sgprs: u32,
    /// The `.vgpr_count`, which covers its callees.
    pub vgprs: u32,
    /// The bound on `sgprs`.
    pub sgpr_limit: u32,
    /// The bound on `vgprs`.
    pub vgpr_limit: u32,
    /// Its own spill code, excluding that of its callees.
    pub spill_code: SpillCodeSummary,
    /// The composition of its scratch.
    pub scratch: ScratchUsage,
    /// `None` if even the GPU's maximum limits fail to compile, or move more private arrays to scratch.
    pub spill_free_limits: Option<SpillFreeLimits>,
    /// `None` for a device function.
    pub occupancy: Option<OccupancyAnalysis>,
    /// The result of compiling it for one more wave. `None` if lower register limits would not add one.
    pub next_wave_result: Option<NextWaveResult>,
    /// The loop depth at each program point.
    pub loop_depths: Vec<u32>,
    /// One for each bank that it uses.
    pub pressures: Vec<BankPressure>,
    /// The values that have spill code, highest cost first.
    pub spills: Vec<SpilledValue>,
    /// The source of the HTML page's listing, which is too large to build unless it is rendered.
    pub(super) analysis: Arc<AllocationAnalysis>,
}

/// The spill code of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SpillCodeSummary {
    /// For SGPRs.
    pub sgprs: SpillCodeCounts,
    /// For VGPRs and AGPRs.
    pub vgprs: SpillCodeCounts,
    /// The loop-weighted cost estimate, which includes moves.
    pub cost: u64,
}

/// Static counts of spill code, in dwords.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SpillCodeCounts {
    /// Stores to spill locations.
    pub stores: u64,
    /// Loads from spill locations.
    pub reloads: u64,
    /// Recomputations that replace a reload.
    pub rematerializations: u64,
}

/// Bytes of scratch per lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ScratchUsage {
    /// The sum of the other fields.
    pub total_bytes: u32,
    /// Spill slots.
    pub spill_bytes: u32,
    /// Private arrays.
    pub array_bytes: u32,
    /// The frames of callees.
    pub callee_bytes: u32,
}

/// The smallest limits under which a function stores no register and moves no more arrays to scratch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SpillFreeLimits {
    /// The GPU's maximum if `has_sgpr_spills`.
    pub sgprs: u32,
    /// The GPU's maximum if `has_vgpr_spills`.
    pub vgprs: u32,
    /// Whether SGPRs spill even under the maximum limit.
    pub has_sgpr_spills: bool,
    /// Whether VGPRs spill even under the maximum limit.
    pub has_vgpr_spills: bool,
}

/// The result of compiling a kernel under the register bounds of [`NextWave`](crate::report::NextWave).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NextWaveResult {
    /// It compiles. Both fields include the callees.
    #[non_exhaustive]
    Compiled {
        /// Bytes of scratch per lane.
        scratch_bytes: u32,
        /// The spill code under those bounds.
        spill_code: SpillCodeSummary,
    },
    /// A bound is too low for the allocator.
    ImpossibleLimit,
    /// It fails for another reason.
    Failed(Error),
}

/// The register pressure of one bank, in the scheduled code without spills.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BankPressure {
    /// The register bank.
    pub bank: Bank,
    /// The pressure at each program point.
    pub profile: Vec<u32>,
    /// The registers that the limit leaves for values, after those reserved for inputs and spill code.
    pub capacity: u32,
    /// The maximum of `profile`.
    pub peak: u32,
    /// The first location with that pressure.
    pub peak_location: Location,
    /// The innermost loop around `peak_location`.
    pub peak_loop: Option<LoopRange>,
    /// The values that are live at `peak_location`, by descending width and then interval length.
    pub live_values: Vec<LiveValue>,
}

/// A program point.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Location {
    /// Its number.
    pub point: u32,
    /// The first `FILE:LINE` at or shortly after it, if the input has debug information.
    pub source_line: Option<String>,
}

/// The program points of a loop.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LoopRange {
    /// The start of its header.
    pub start: Location,
    /// Its last program point.
    pub last_point: u32,
    /// 1 for an outermost loop.
    pub depth: u32,
}

/// The live dwords of one IR value.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LiveValue {
    /// Its IR name, or `tN` and its origin if the compiler generated it.
    pub name: String,
    /// The number of registers that it occupies.
    pub dword_count: usize,
    /// The first program point of its live interval.
    pub first_point: u32,
    /// The last program point of its live interval.
    pub last_point: u32,
    /// The number of operands that read it.
    pub use_count: usize,
    /// The `FILE:LINE` of its definition.
    pub source_line: Option<String>,
}

/// The spill code of one IR value in one bank.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SpilledValue {
    /// As [`LiveValue::name`].
    pub name: String,
    /// The bank that it was evicted from.
    pub bank: Bank,
    /// The sum over its dwords.
    pub counts: SpillCodeCounts,
    /// The loop-weighted cost estimate.
    pub cost: u64,
    /// The `FILE:LINE` of its definition.
    pub source_line: Option<String>,
    /// The deepest loop that contains some of its spill code.
    pub deepest_loop: Option<LoopRange>,
    /// Why it has spill code.
    pub cause: SpillCause,
}

/// Why a value has spill code.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SpillCause {
    /// The heuristic chose it. The fields describe its first eviction.
    #[non_exhaustive]
    Evicted {
        /// Where it was evicted.
        location: Location,
        /// The bank's pressure there.
        pressure: u32,
        /// The number of values that the heuristic ranked.
        candidate_count: usize,
        /// The feature that makes it a likely victim.
        reason: EvictionReason,
    },
    /// No register is free at its definition, so it is rematerialized at its uses.
    RematerializedAtUses,
    /// It, or a phi that it is an operand of, is in memory at a control-flow join.
    InMemoryAtJoin,
}

/// The most significant feature of an evicted value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EvictionReason {
    /// It needs no store.
    Rematerializable,
    /// The innermost loop around the eviction does not use it.
    UnusedInLoop,
    /// Its next use is this many program points later.
    NextUseDistance(u32),
    /// Its next use is in a later iteration of a loop.
    NextUseInLaterIteration,
}

//! Finds what other register limits would do to a function, by compiling it under them.

use super::{NextWaveResult, SpillFreeLimits, summarize_spill_code};
use crate::driver::staged::{CachedFunction, TraceLevel};
use crate::mir::{RegisterLimits, SpillCounts};
use crate::options::Options;
use crate::report::NextWave;

/// Bisects the VGPR limit and then the SGPR limit. `used_registers` and `array_bytes` are the register counts and the
/// bytes of private arrays in scratch under the function's own limits.
pub fn find_spill_free_limits(
    function: &CachedFunction,
    used_registers: RegisterLimits,
    array_bytes: u32,
    options: &Options,
) -> Option<SpillFreeLimits> {
    // `None` if the limits are infeasible, or if they only replace spills with arrays in scratch.
    let count_spills = |limits| {
        let selected = function.select_instructions(limits, options).ok()?;
        let allocated = selected.allocate_registers(options, TraceLevel::Off).ok()?;
        (selected.get_root_info().scratch_size <= array_bytes).then_some(allocated.summary.root_info.spills)
    };
    // The scheduler can trade one bank for the other, so the search starts as near to the current usage as possible.
    let (own_limits, max_limits) = (function.limits(), RegisterLimits::from_target(function.target()));
    let initial_limits = [
        used_registers,
        own_limits,
        RegisterLimits { vgprs: max_limits.vgprs, ..own_limits },
        RegisterLimits { sgprs: max_limits.sgprs, ..own_limits },
    ];
    let is_spill_free = |&limits: &RegisterLimits| count_spills(limits) == Some(SpillCounts::default());
    let mut limits = initial_limits.into_iter().find(is_spill_free).unwrap_or(max_limits);
    let unavoidable_spills = count_spills(limits)?;
    let (has_sgpr_spills, has_vgpr_spills) = (unavoidable_spills.sgprs > 0, unavoidable_spills.vgprs > 0);
    // A bank that spills under any limit does not constrain the search of the other.
    let is_sufficient = |limits| {
        count_spills(limits)
            .is_some_and(|spills| (spills.sgprs == 0 || has_sgpr_spills) && (spills.vgprs == 0 || has_vgpr_spills))
    };
    if !has_vgpr_spills {
        limits.vgprs = bisect_limit(limits.vgprs, |vgprs| is_sufficient(RegisterLimits { vgprs, ..limits }));
    }
    if !has_sgpr_spills {
        limits.sgprs = bisect_limit(limits.sgprs, |sgprs| is_sufficient(RegisterLimits { sgprs, ..limits }));
    }
    Some(SpillFreeLimits { sgprs: limits.sgprs, vgprs: limits.vgprs, has_sgpr_spills, has_vgpr_spills })
}

/// Returns the smallest limit that `is_sufficient` accepts, given that it accepts `upper_bound`.
fn bisect_limit(mut upper_bound: u32, is_sufficient: impl Fn(u32) -> bool) -> u32 {
    let mut lower_bound = 0;
    while upper_bound - lower_bound > 1 {
        let midpoint = lower_bound.midpoint(upper_bound);
        *(if is_sufficient(midpoint) { &mut upper_bound } else { &mut lower_bound }) = midpoint;
    }
    upper_bound
}

/// Returns `None` if `bounds` constrains only LDS.
pub fn compile_for_next_wave(function: &CachedFunction, bounds: NextWave, options: &Options) -> Option<NextWaveResult> {
    bounds.sgpr_count.or(bounds.vgpr_count)?;
    let limits = function.clamp_limits(bounds.sgpr_count, bounds.vgpr_count);
    Some(match function.compile_function(limits, options, TraceLevel::Off) {
        Ok(code) => NextWaveResult::Compiled {
            scratch_bytes: code.root_metadata.private_segment_fixed_size,
            spill_code: summarize_spill_code(&code.allocation.total_spill_stats),
        },
        Err(error) if error.get_exceeded_bank().is_some() => NextWaveResult::ImpossibleLimit,
        Err(error) => NextWaveResult::Failed(error),
    })
}

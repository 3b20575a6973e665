//! The sentences, tables and plot data that the text and the HTML page share.

use std::fmt;

use super::{
    BankPressure, EvictionReason, FunctionExplanation, Location, LoopRange, NextWaveResult, ScratchUsage, SpillCause,
    SpillCodeCounts, SpillCodeSummary, SpillFreeLimits, SpilledValue,
};
use crate::lab::table::Table;
use crate::report::{NextWave, OccupancyLimiter};

/// Returns headings with a sentence each.
pub fn format_summary(function: &FunctionExplanation) -> Vec<(&'static str, String)> {
    let FunctionExplanation { sgprs, vgprs, sgpr_limit, vgpr_limit, .. } = function;
    let ScratchUsage { total_bytes, spill_bytes, array_bytes, callee_bytes } = function.scratch;
    let mut registers = format!("{sgprs} of {sgpr_limit} SGPRs, {vgprs} of {vgpr_limit} VGPRs");
    let mut scratch = format!("{total_bytes} bytes per lane: {spill_bytes} of spills, {array_bytes} of private arrays");
    if function.has_calls {
        registers += ", with its callees";
        scratch += &format!(", {callee_bytes} of callees");
    }
    let mut summary = vec![
        ("Registers", registers),
        ("Spill code", format_spill_code(&function.spill_code)),
        ("Scratch", scratch),
        (
            "No spills with",
            function.spill_free_limits.map_or("no limits that were tried".into(), format_spill_free_limits),
        ),
    ];
    if let Some(occupancy) = function.occupancy {
        summary.push((
            "Occupancy",
            format!("{} waves per SIMD, {}", occupancy.waves, describe_limiter(occupancy.limiter)),
        ));
        let result = function.next_wave_result.as_ref();
        summary.extend(occupancy.next_wave.map(|bounds| ("One more wave", format_next_wave(bounds, result))));
    }
    summary
}

fn describe_limiter(limiter: OccupancyLimiter) -> &'static str {
    match limiter {
        OccupancyLimiter::WaveSlots => "the GPU's maximum",
        OccupancyLimiter::GroupSize => "limited by the size of a work-group",
        OccupancyLimiter::Lds => "limited by LDS",
        OccupancyLimiter::Vgprs => "limited by VGPRs",
        OccupancyLimiter::Sgprs => "limited by SGPRs",
    }
}

fn format_spill_code(&SpillCodeSummary { sgprs, vgprs, cost }: &SpillCodeSummary) -> String {
    let banks = [("SGPRs", sgprs), ("VGPRs", vgprs)].into_iter().filter(|(_, counts)| *counts != Default::default());
    let format_bank = |(bank_name, SpillCodeCounts { stores, reloads, rematerializations })| {
        format!("{bank_name}: {stores} stored, {reloads} reloaded, {rematerializations} rematerialized")
    };
    let banks: Vec<_> = banks.map(format_bank).collect();
    if banks.is_empty() { "none".to_owned() } else { format!("{}; cost {cost}", banks.join("; ")) }
}

fn format_spill_free_limits(
    SpillFreeLimits { sgprs, vgprs, has_sgpr_spills, has_vgpr_spills }: SpillFreeLimits,
) -> String {
    match (has_sgpr_spills, has_vgpr_spills) {
        (false, false) => format!("{sgprs} SGPRs and {vgprs} VGPRs"),
        (true, false) => format!("{vgprs} VGPRs; SGPRs spill even with all {sgprs}"),
        (false, true) => format!("{sgprs} SGPRs; VGPRs spill even with all {vgprs}"),
        (true, true) => format!("no limits: it spills even with all {sgprs} SGPRs and {vgprs} VGPRs"),
    }
}

fn format_next_wave(bounds: NextWave, result: Option<&NextWaveResult>) -> String {
    match result {
        None => format!("needs {bounds}"),
        Some(NextWaveResult::Compiled { scratch_bytes, spill_code }) => format!(
            "needs {bounds}, with {scratch_bytes} bytes of scratch; spill code then: {}",
            format_spill_code(spill_code)
        ),
        Some(NextWaveResult::ImpossibleLimit) => format!("needs {bounds}, which cannot be met"),
        Some(NextWaveResult::Failed(error)) => format!("needs {bounds}, under which compilation fails: {error}"),
    }
}

pub fn format_peak(BankPressure { bank, capacity, peak, peak_location, peak_loop, .. }: &BankPressure) -> String {
    let loop_suffix = peak_loop.as_ref().map(|range| format!(", in the loop {range}")).unwrap_or_default();
    format!(
        "{} pressure peaks at {peak} at instruction {peak_location}{loop_suffix}; \
         the limit leaves {capacity} for values",
        bank.name()
    )
}

pub fn build_live_value_table(pressure: &BankPressure) -> Table {
    let mut table = Table::new(["Live value", "Dwords", "From", "To", "Uses", "Source"]);
    for value in &pressure.live_values {
        table.push_row([
            value.name.clone(),
            value.dword_count.to_string(),
            value.first_point.to_string(),
            value.last_point.to_string(),
            value.use_count.to_string(),
            value.source_line.clone().unwrap_or_default(),
        ]);
    }
    table
}

pub fn build_spill_table(spills: &[SpilledValue]) -> Table {
    let mut table = Table::new(["Spilled", "Bank", "Stores", "Reloads", "Remats", "Cost", "Source", "Loop", "Reason"]);
    for spill in spills {
        table.push_row([
            spill.name.clone(),
            spill.bank.name().to_owned(),
            spill.counts.stores.to_string(),
            spill.counts.reloads.to_string(),
            spill.counts.rematerializations.to_string(),
            spill.cost.to_string(),
            spill.source_line.clone().unwrap_or_default(),
            spill.deepest_loop.as_ref().map_or("none".into(), ToString::to_string),
            spill.cause.to_string(),
        ]);
    }
    table
}

/// Returns the capacity, unless it is so far above the peak that it would flatten a plot.
pub fn get_plotted_capacity(pressure: &BankPressure) -> Option<u32> {
    Some(pressure.capacity).filter(|&capacity| capacity <= 2 * pressure.peak)
}

/// Yields the maximum of each of `sample_count` equal parts of `values`. With fewer values than samples, they repeat.
pub fn resample_maxima(values: &[u32], sample_count: usize) -> impl Iterator<Item = u32> {
    (0..sample_count).map(move |index| {
        let start = index * values.len() / sample_count;
        let end = ((index + 1) * values.len() / sample_count).max(start + 1);
        values.get(start..end).into_iter().flatten().copied().max().unwrap_or(0)
    })
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.point)?;
        self.source_line.iter().try_for_each(|line| write!(f, " ({line})"))
    }
}

impl fmt::Display for LoopRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} to {}, depth {}", self.start, self.last_point, self.depth)
    }
}

impl fmt::Display for SpillCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            SpillCause::Evicted { location, pressure, candidate_count, reason } => {
                write!(f, "pressure {pressure} at {location}; chosen from {candidate_count}, {reason}")
            }
            SpillCause::RematerializedAtUses => {
                f.write_str("no free register at its definition, so rematerialized at its uses")
            }
            SpillCause::InMemoryAtJoin => f.write_str("it, or a phi that uses it, is in memory at a control-flow join"),
        }
    }
}

impl fmt::Display for EvictionReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            EvictionReason::Rematerializable => f.write_str("rematerializable"),
            EvictionReason::UnusedInLoop => f.write_str("unused in that loop"),
            EvictionReason::NextUseDistance(distance) => write!(f, "next used {distance} later"),
            EvictionReason::NextUseInLaterIteration => f.write_str("next used in a later iteration"),
        }
    }
}

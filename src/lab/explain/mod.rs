//! Explains where a function's register pressure peaks, what spills and why, and what other limits would change.

mod analysis;
mod format;
mod interval_diagram;
mod limit_search;
mod names;
mod page;
mod text;
mod types;

use std::sync::Arc;

use rayon::prelude::*;

use self::analysis::AllocationAnalysis;
pub use self::types::*;
use super::run_in_thread_pool;
use crate::driver::staged::{self, CachedFunction, EncodedCode, TraceLevel};
use crate::error::Result;
use crate::mir::RegisterLimits;
use crate::options::Options;
use crate::regalloc::{SpillAction, SpillStats};
use crate::report::demangle_symbol;
use crate::report::occupancy::analyze_occupancy;
use crate::target::Bank;

impl Explanation {
    /// Compiles each kernel and device function of `source`, and analyzes its register allocation. If
    /// [`Options::threads`] is 0, it uses one thread for each processor.
    pub fn new(source: &[u8], options: &Options) -> Result<Explanation> {
        let options = &Options { keep_labels: true, ..options.clone() };
        let functions = staged::load_functions(source, options)?;
        let try_explain_function = |function: &CachedFunction| {
            explain_function(function, options).map_err(|error| function.complete_error(error))
        };
        // Collecting in two steps makes the reported error independent of the thread schedule.
        let results: Vec<_> = run_in_thread_pool(options.threads, || {
            Result::<_>::Ok(functions.par_iter().map(try_explain_function).collect())
        })?;
        let functions = results.into_iter().collect::<Result<_>>()?;
        Ok(Explanation { source_name: options.source_name.clone().unwrap_or_default(), functions })
    }
}

fn explain_function(function: &CachedFunction, options: &Options) -> Result<FunctionExplanation> {
    let limits = function.limits();
    let selected = function.select_instructions(limits, options)?;
    let EncodedCode { root_metadata: metadata, allocation, .. } =
        selected.allocate_registers(options, TraceLevel::Decisions)?.encode_module(options)?;

    let (array_bytes, frame_bytes) = (selected.get_root_info().scratch_size, allocation.root_info.scratch_size);
    let (total_bytes, spill_bytes) = (metadata.private_segment_fixed_size, frame_bytes - array_bytes);
    let has_calls = allocation.root_info.has_calls;
    let callee_bytes = if has_calls { total_bytes.saturating_sub(frame_bytes) } else { 0 };

    let search_options = &Options { skip_check: true, ..options.clone() };
    let used_registers = RegisterLimits { sgprs: metadata.sgpr_count, vgprs: metadata.vgpr_count };
    let occupancy = function.is_kernel().then(|| analyze_occupancy(function.target(), &metadata));
    let next_wave = occupancy.and_then(|occupancy| occupancy.next_wave);
    let spill_code = summarize_spill_code(&allocation.root_spill_stats);
    let analysis = AllocationAnalysis::new(allocation);
    Ok(FunctionExplanation {
        name: demangle_symbol(function.name()),
        is_kernel: function.is_kernel(),
        has_calls,
        gpu: function.target().name().to_owned(),
        sgprs: used_registers.sgprs,
        vgprs: used_registers.vgprs,
        sgpr_limit: limits.sgprs,
        vgpr_limit: limits.vgprs,
        spill_code,
        scratch: ScratchUsage {
            total_bytes,
            spill_bytes,
            array_bytes: total_bytes - spill_bytes - callee_bytes,
            callee_bytes,
        },
        spill_free_limits: limit_search::find_spill_free_limits(function, used_registers, array_bytes, search_options),
        occupancy,
        next_wave_result: next_wave
            .and_then(|bounds| limit_search::compile_for_next_wave(function, bounds, search_options)),
        loop_depths: (0..analysis.count_points()).map(|point| analysis.get_loop_depth(point)).collect(),
        pressures: Bank::ALL.into_iter().filter_map(|bank| analysis.analyze_pressure(bank)).collect(),
        spills: analysis.list_spilled_values(),
        analysis: Arc::new(analysis),
    })
}

fn summarize_spill_code(stats: &SpillStats) -> SpillCodeSummary {
    let [sgprs, vgprs] = [Bank::Sgpr, Bank::Vgpr].map(|bank| {
        let count_dwords = |action| stats.get_count(action, bank).unweighted;
        SpillCodeCounts {
            stores: count_dwords(SpillAction::Store),
            reloads: count_dwords(SpillAction::Reload),
            rematerializations: count_dwords(SpillAction::Rematerialize),
        }
    });
    SpillCodeSummary { sgprs, vgprs, cost: stats.compute_cost() }
}

//! Writes every eviction decision as JSON Lines.

use serde_json::{Map, Value, json};

use crate::driver::staged::{self, TraceLevel};
use crate::error::Result;
use crate::options::Options;
use crate::regalloc::heuristics::{Candidate, FEATURES};

const FORMAT_VERSION: u32 = 1;

/// Compiles `source` with `options`, and returns a line for each eviction decision of the final allocations.
pub fn generate_decision_log(source: &[u8], options: &Options) -> Result<String> {
    let mut log = String::new();
    for function in staged::load_functions(source, options)? {
        let result = function.compile_function(function.limits(), options, TraceLevel::Candidates);
        let allocation = result.map_err(|error| function.complete_error(error))?.allocation;
        for decision in allocation.root_trace.decisions {
            let line = json!({
                "version": FORMAT_VERSION,
                "kernel": function.name(),
                "heuristic": options.spill_heuristic.name(),
                "kernel_cost": allocation.root_spill_stats.compute_cost(),
                "position": decision.program_point,
                "evicted": decision.evicted.iter().map(|victim| victim.id).collect::<Vec<_>>(),
                "candidates": decision.candidates.iter().map(serialize_candidate).collect::<Vec<_>>(),
            });
            log += &format!("{line}\n");
        }
    }
    Ok(log)
}

fn serialize_candidate((candidate, score): &(Candidate, f64)) -> Map<String, Value> {
    // Every feature is an integer.
    let features = FEATURES.iter().map(|(name, get_feature)| (*name, json!(get_feature(candidate) as u64)));
    // JSON has no infinity.
    let score = score.clamp(f64::MIN, f64::MAX);
    let fields = features.chain([("id", json!(candidate.id)), ("score", json!(score))]);
    fields.map(|(name, value)| (name.to_owned(), value)).collect()
}

//! The rows that a complete sweep has. Each shard stores this list, so that a merge can detect missing rows.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::configuration::compute_hash;
use super::row::{CaseKey, RowKey, SweepRow};
use super::{LimitPair, SweepResults, format_limit_pair};
use crate::error::{Error, Result};
use crate::report::table::escape_control_characters;

const FORMAT_VERSION: u32 = 1;

/// The product of a sweep's kernels, limit pairs and variants.
#[derive(Hash, Serialize, Deserialize)]
pub struct SweepPlan {
    version: u32,
    shard_count: usize,
    heuristics: Vec<String>,
    limits: Vec<LimitPair>,
    kernels: Vec<PlannedKernel>,
}

#[derive(Hash, Serialize, Deserialize)]
pub(super) struct PlannedKernel {
    pub input: String,
    pub kernel: String,
    pub gpu: String,
    pub fingerprint: String,
}

/// Returns the number, from 1, of the shard that measures the case at `case_index`.
pub(super) fn get_shard_number(case_index: usize, shard_count: usize) -> usize {
    case_index % shard_count + 1
}

impl SweepPlan {
    pub(super) fn new(
        shard_count: usize,
        heuristics: &[&str],
        limits: Vec<LimitPair>,
        kernels: Vec<PlannedKernel>,
    ) -> SweepPlan {
        let heuristics = heuristics.iter().map(ToString::to_string).collect();
        SweepPlan { version: FORMAT_VERSION, shard_count, heuristics, limits, kernels }
    }

    /// Reads the output of [`to_json`](Self::to_json).
    pub fn from_json(text: &[u8]) -> Result<SweepPlan> {
        match serde_json::from_slice(text)
            .map_err(|error| Error::invalid(escape_control_characters(&error.to_string())))?
        {
            SweepPlan { version: FORMAT_VERSION, shard_count: 0, .. } => Err(Error::invalid("shard_count is 0")),
            plan @ SweepPlan { version: FORMAT_VERSION, .. } => Ok(plan),
            SweepPlan { version, .. } => {
                Err(Error::unsupported(format!("a plan of version {version}; gcnc reads version {FORMAT_VERSION}")))
            }
        }
    }

    /// Serializes the plan as one line.
    pub fn to_json(&self) -> Result<String> {
        Ok(serde_json::to_string(self).map_err(Error::internal)? + "\n")
    }

    /// Returns a hash that is equal for all shards of one sweep.
    pub fn compute_id(&self) -> String {
        compute_hash(self)
    }

    /// Returns the rows of `results` that belong to this plan.
    pub fn select_rows(&self, results: &SweepResults) -> SweepResults {
        let planned_keys: FxHashSet<_> = self.iter_row_keys().map(|(_, key)| key).collect();
        results.filter_rows(|row| planned_keys.contains(&row.get_key()))
    }

    /// Fails if `results` lacks a planned row, and names the shards that would supply the missing rows.
    pub fn check_complete(&self, results: &SweepResults) -> Result<()> {
        let present_keys: FxHashSet<_> = results.rows.iter().map(SweepRow::get_key).collect();
        let missing: Vec<_> = self.iter_row_keys().filter(|(_, key)| !present_keys.contains(key)).collect();
        let Some((_, (CaseKey { input, kernel, gpu, limits, .. }, heuristic))) = missing.first() else {
            return Ok(());
        };
        let numbers: BTreeSet<_> = missing.iter().map(|&(number, _)| number).collect();
        let shards: Vec<_> = numbers.iter().map(|number| format!("{number}/{}", self.shard_count)).collect();
        Err(Error::invalid(escape_control_characters(&format!(
            "missing or incomplete shards: {} (missing rows: {}; the first is {input}: {kernel} on {gpu} with \
             {heuristic} at {}); all shards must use the same input paths, flags and gcnc binary",
            shards.join(", "),
            missing.len(),
            format_limit_pair(*limits),
        ))))
    }

    /// Yields each row's shard number and key, in the order in which a sweep enumerates its cases.
    fn iter_row_keys(&self) -> impl Iterator<Item = (usize, RowKey<'_>)> {
        let cases = self.kernels.iter().flat_map(|PlannedKernel { input, kernel, gpu, fingerprint }| {
            self.limits.iter().map(move |&limits| CaseKey { input, kernel, gpu, limits, fingerprint })
        });
        cases.enumerate().flat_map(|(index, case)| {
            let shard_number = get_shard_number(index, self.shard_count);
            self.heuristics.iter().map(move |heuristic| (shard_number, (case, heuristic.as_str())))
        })
    }
}

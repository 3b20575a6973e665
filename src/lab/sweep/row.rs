//! One row of a sweep's results.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::LimitPair;
use crate::metadata::Kernel;
use crate::regalloc::{SpillAction, SpillStats};
use crate::report::occupancy::analyze_occupancy;
use crate::target::{Bank, Subtarget};

pub const FORMAT_VERSION: u32 = 1;

/// Whether a row has a result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum RowStatus {
    /// The kernel compiled within the limits, and its launches gave the expected output.
    #[default]
    Ok,
    /// The limits cannot be met, or the baseline exceeded them.
    Impossible,
    /// The kernel does not compile.
    Failed,
    /// A launch faulted, or its output differs from the output without the sweep's limits.
    WrongOutput,
}

/// Identifies a kernel under a pair of limits and a configuration.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CaseKey<'a> {
    pub input: &'a str,
    pub kernel: &'a str,
    pub gpu: &'a str,
    pub limits: LimitPair,
    pub fingerprint: &'a str,
}

/// A case and the name of a variant.
pub type RowKey<'a> = (CaseKey<'a>, &'a str);

/// The measurements of one kernel and its callees, with one heuristic under one pair of limits.
///
/// The fields are the columns of `results.jsonl` and `results.csv`. A metric that was not measured is `None`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SweepRow {
    /// The version of the format: 1.
    pub version: u32,
    /// The name under which the module was added.
    pub input: String,
    /// The kernel's mangled name.
    pub kernel: String,
    /// The processor.
    pub gpu: String,
    /// The sweep's SGPR limit. The kernel's own limit applies too.
    pub sgpr_limit: Option<u32>,
    /// The sweep's VGPR limit. The kernel's own limit applies too.
    pub vgpr_limit: Option<u32>,
    /// The name of the heuristic, or [`BASELINE_NAME`](Self::BASELINE_NAME).
    pub heuristic: String,
    /// Whether the metrics are valid.
    pub status: RowStatus,
    /// The loop-weighted estimate of the spill cost.
    pub cost: Option<u64>,
    /// The note's `.sgpr_count`.
    pub sgprs: Option<u32>,
    /// The note's `.vgpr_count`.
    pub vgprs: Option<u32>,
    /// Waves per SIMD.
    pub occupancy: Option<u32>,
    /// Scratch per lane.
    pub scratch_bytes: Option<u32>,
    /// The size of the machine code.
    pub code_bytes: Option<u64>,
    /// The static count of stored dwords of SGPRs.
    pub sgpr_stores: Option<u64>,
    /// The static count of reloaded dwords of SGPRs.
    pub sgpr_reloads: Option<u64>,
    /// The static count of rematerialized dwords of SGPRs.
    pub sgpr_remats: Option<u64>,
    /// The static count of moved dwords of SGPRs.
    pub sgpr_moves: Option<u64>,
    /// The static count of stored dwords of VGPRs and AGPRs.
    pub vgpr_stores: Option<u64>,
    /// The static count of reloaded dwords of VGPRs and AGPRs.
    pub vgpr_reloads: Option<u64>,
    /// The static count of rematerialized dwords of VGPRs and AGPRs.
    pub vgpr_remats: Option<u64>,
    /// The static count of moved dwords of VGPRs and AGPRs.
    pub vgpr_moves: Option<u64>,
    /// `sgpr_stores`, weighted by loop depth.
    pub weighted_sgpr_stores: Option<u64>,
    /// `sgpr_reloads`, weighted by loop depth.
    pub weighted_sgpr_reloads: Option<u64>,
    /// `sgpr_remats`, weighted by loop depth.
    pub weighted_sgpr_remats: Option<u64>,
    /// `sgpr_moves`, weighted by loop depth.
    pub weighted_sgpr_moves: Option<u64>,
    /// `vgpr_stores`, weighted by loop depth.
    pub weighted_vgpr_stores: Option<u64>,
    /// `vgpr_reloads`, weighted by loop depth.
    pub weighted_vgpr_reloads: Option<u64>,
    /// `vgpr_remats`, weighted by loop depth.
    pub weighted_vgpr_remats: Option<u64>,
    /// `vgpr_moves`, weighted by loop depth.
    pub weighted_vgpr_moves: Option<u64>,
    /// The wall time of register allocation in microseconds, excluding the checker.
    pub allocation_us: Option<u64>,
    /// The scratch dwords that the launches transferred, including those of private arrays.
    pub executed_scratch_dwords: Option<u64>,
    /// The `v_readlane` and `v_writelane` instructions that the launches executed.
    pub executed_lane_moves: Option<u64>,
    /// The number of regions whose optimum was proved.
    pub regions: Option<u32>,
    /// The number of regions in which the solver reached its node limit.
    pub unsolved_regions: Option<u32>,
    /// The heuristic's cost in the solved regions.
    pub region_cost: Option<u64>,
    /// The optimal cost in the solved regions.
    pub region_optimum: Option<u64>,
    /// The reason for a status other than [`RowStatus::Ok`].
    pub message: String,
    /// A hash of the configuration, and of the input's contents and launches.
    pub fingerprint: String,
    /// A hash of the options and the compilers. Empty in rows of the first release.
    #[serde(default)]
    pub configuration: String,
    /// The main settings of the configuration, as text.
    #[serde(default)]
    pub flags: String,
    /// The JSON that the row was parsed from. It is written back unchanged, so that a merge keeps unknown fields.
    #[serde(skip)]
    pub(super) original_json: Option<Arc<str>>,
}

impl SweepRow {
    /// The `heuristic` of the rows that `gcnc sweep --baseline` measures.
    pub const BASELINE_NAME: &str = "llc";

    /// Whether the kernel failed to compile or gave wrong output. An impossible limit is not an error.
    pub fn is_error(&self) -> bool {
        matches!(self.status, RowStatus::Failed | RowStatus::WrongOutput)
    }

    pub(super) fn is_baseline(&self) -> bool {
        self.heuristic == SweepRow::BASELINE_NAME
    }

    pub(super) fn get_case_key(&self) -> CaseKey<'_> {
        let SweepRow { input, kernel, gpu, fingerprint, .. } = self;
        CaseKey { input, kernel, gpu, limits: (self.sgpr_limit, self.vgpr_limit), fingerprint }
    }

    pub(super) fn get_key(&self) -> RowKey<'_> {
        (self.get_case_key(), &self.heuristic)
    }

    pub(super) fn with_status(self, status: RowStatus, message: impl ToString) -> SweepRow {
        SweepRow { status, message: message.to_string(), ..self }
    }

    pub(super) fn has_spill_code(&self) -> bool {
        let counts = [self.sgpr_stores, self.vgpr_stores, self.sgpr_remats, self.vgpr_remats];
        counts.into_iter().flatten().any(|count| count > 0)
    }

    pub(super) fn set_resources(&mut self, metadata: &Kernel, target: &Subtarget) {
        self.sgprs = Some(metadata.sgpr_count);
        self.vgprs = Some(metadata.vgpr_count);
        self.occupancy = Some(analyze_occupancy(target, metadata).waves);
        self.scratch_bytes = Some(metadata.private_segment_fixed_size);
    }

    /// Sets the cost, and the counts of `measured_actions`.
    pub(super) fn set_spill_stats(&mut self, stats: &SpillStats, measured_actions: &[SpillAction]) {
        use SpillAction::*;
        self.cost = Some(stats.compute_cost());
        for (action, bank, unweighted, weighted) in [
            (Store, Bank::Sgpr, &mut self.sgpr_stores, &mut self.weighted_sgpr_stores),
            (Reload, Bank::Sgpr, &mut self.sgpr_reloads, &mut self.weighted_sgpr_reloads),
            (Rematerialize, Bank::Sgpr, &mut self.sgpr_remats, &mut self.weighted_sgpr_remats),
            (Move, Bank::Sgpr, &mut self.sgpr_moves, &mut self.weighted_sgpr_moves),
            (Store, Bank::Vgpr, &mut self.vgpr_stores, &mut self.weighted_vgpr_stores),
            (Reload, Bank::Vgpr, &mut self.vgpr_reloads, &mut self.weighted_vgpr_reloads),
            (Rematerialize, Bank::Vgpr, &mut self.vgpr_remats, &mut self.weighted_vgpr_remats),
            (Move, Bank::Vgpr, &mut self.vgpr_moves, &mut self.weighted_vgpr_moves),
        ] {
            let count = measured_actions.contains(&action).then(|| stats.get_count(action, bank));
            (*unweighted, *weighted) = count.map(|count| (count.unweighted, count.weighted)).unzip();
        }
    }
}

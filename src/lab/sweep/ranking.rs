//! Aggregates a comparison into a ranking, and renders it.

use std::fmt;

use rustc_hash::FxHashSet;

use super::comparison::Comparison;
use super::row::{RowStatus, SweepRow};
use crate::lab::compute_geometric_mean;
use crate::lab::table::Table;
use crate::report::table::{escape_control_characters, format_optional};

/// The heuristics of a sweep in order of spill cost. It displays as a summary and a table.
///
/// A case is a kernel under a pair of limits. It is ranked if every heuristic has a result and some heuristic spills.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Ranking {
    /// The processor of all its rows.
    pub gpu: String,
    /// The [`configuration`](SweepRow::configuration) of all its rows.
    pub configuration: String,
    /// The [`flags`](SweepRow::flags) of all its rows.
    pub flags: String,
    /// The number of later measurements of the same cases, as after an edit of the input. 0 for the latest.
    pub later_revision_count: usize,
    /// The number of kernels.
    pub kernel_count: usize,
    /// The number of cases.
    pub case_count: usize,
    /// The number of cases that the entries cover.
    pub ranked_case_count: usize,
    /// The number of cases in which some heuristic has no result.
    pub incomplete_case_count: usize,
    /// Lowest relative cost first.
    pub entries: Vec<RankingEntry>,
}

/// One heuristic's totals over the ranked cases. A metric that was not measured is `None`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RankingEntry {
    /// The name of the heuristic, or [`SweepRow::BASELINE_NAME`].
    pub heuristic: String,
    /// The geometric mean of (1 + cost) / (1 + the minimum cost of gcnc's heuristics in the same case).
    pub relative_cost: f64,
    /// The number of cases in which it has that minimum.
    pub win_count: usize,
    /// The number of cases in which it has the maximum cost, unless all costs are equal.
    pub loss_count: usize,
    /// The static count of stored dwords.
    pub stores: Option<u64>,
    /// The static count of reloaded dwords.
    pub reloads: Option<u64>,
    /// The sum of [`SweepRow::executed_scratch_dwords`].
    pub executed_scratch_dwords: Option<u64>,
    /// The sum of [`SweepRow::executed_lane_moves`].
    pub executed_lane_moves: Option<u64>,
    /// The geometric mean of the ratio of its cost to the optimum, minus 1.
    pub optimality_gap: Option<f64>,
    /// The sum of [`SweepRow::allocation_us`].
    pub allocation_us: Option<u64>,
    /// The number of its rows without a result, in all cases.
    pub missing_result_count: usize,
}

impl Ranking {
    pub(super) fn new(comparison: &Comparison) -> Ranking {
        let (key, rows) = (&comparison.group.key, &comparison.group.rows);
        Ranking {
            gpu: key.gpu.to_owned(),
            configuration: key.configuration.to_owned(),
            flags: key.flags.to_owned(),
            later_revision_count: key.later_revision_count,
            kernel_count: rows.iter().map(|row| (&row.input, &row.kernel)).collect::<FxHashSet<_>>().len(),
            case_count: comparison.case_count,
            ranked_case_count: comparison.iter_ranked_cases().count(),
            incomplete_case_count: comparison.case_count - comparison.complete_cases.len(),
            entries: comparison.variants.iter().map(|variant| RankingEntry::new(comparison, variant)).collect(),
        }
    }

    /// Describes the settings that distinguish this ranking from others.
    pub(super) fn format_title(&self) -> String {
        let configuration = if self.configuration.is_empty() { "not recorded" } else { &self.configuration };
        let mut title = format!("{}, configuration {configuration}", self.gpu);
        if !self.flags.is_empty() {
            title += &format!(" ({})", self.flags);
        }
        if self.later_revision_count > 0 {
            title += &format!(", earlier revision {}", self.later_revision_count);
        }
        escape_control_characters(&title)
    }

    pub(super) fn format_summary(&self) -> String {
        format!(
            "Kernels: {}. Cases (a kernel under a pair of limits): {}. Ranked on the {} that spill; \
             {} more lack a result.",
            self.kernel_count, self.case_count, self.ranked_case_count, self.incomplete_case_count,
        )
    }

    /// Omits the columns in which no entry has a value.
    pub(super) fn build_table(&self) -> Table {
        type Column = (&'static str, fn(&RankingEntry) -> Option<String>);
        let mut columns: Vec<Column> = vec![
            ("Heuristic", |entry| Some(entry.heuristic.clone())),
            ("Relative cost", |entry| Some(format!("{:.3}", entry.relative_cost))),
            ("Wins", |entry| Some(entry.win_count.to_string())),
            ("Losses", |entry| Some(entry.loss_count.to_string())),
            ("Stores", |entry| Some(entry.stores?.to_string())),
            ("Reloads", |entry| Some(entry.reloads?.to_string())),
            ("Run scratch", |entry| Some(entry.executed_scratch_dwords?.to_string())),
            ("Run lanes", |entry| Some(entry.executed_lane_moves?.to_string())),
            ("Gap %", |entry| Some(format!("{:.1}", 100.0 * entry.optimality_gap?))),
            ("Alloc ms", |entry| Some(format!("{:.1}", entry.allocation_us? as f64 / 1e3))),
            ("No result", |entry| Some(entry.missing_result_count.to_string())),
        ];
        columns.retain(|(_, format_cell)| self.entries.iter().any(|entry| format_cell(entry).is_some()));
        let mut table = Table::new(columns.iter().map(|(heading, _)| heading));
        for entry in &self.entries {
            table.push_row(columns.iter().map(|(_, format_cell)| format_optional(format_cell(entry))));
        }
        table
    }
}

impl RankingEntry {
    fn new(comparison: &Comparison, variant: &str) -> RankingEntry {
        let rows: Vec<_> = comparison.iter_ranked_cases().filter_map(|case| case.find_row(variant)).collect();
        let sum_metric = |get_metric: fn(&SweepRow) -> Option<u64>| {
            rows.iter().filter_map(|row| get_metric(row)).reduce(|a, b| a + b)
        };
        let compute_optimum_ratio =
            |row: &&SweepRow| Some(row.region_cost? as f64 / row.region_optimum.filter(|&cost| cost > 0)? as f64);
        let optimum_ratios: Vec<f64> = rows.iter().filter_map(compute_optimum_ratio).collect();
        let lacks_result = |row: &&&SweepRow| row.heuristic == variant && row.status != RowStatus::Ok;
        RankingEntry {
            heuristic: variant.to_owned(),
            relative_cost: comparison.compute_relative_cost(variant),
            win_count: comparison.iter_ranked_cases().filter(|case| case.is_win(variant)).count(),
            loss_count: comparison.iter_ranked_cases().filter(|case| case.is_loss(variant)).count(),
            stores: sum_metric(|row| Some(row.sgpr_stores? + row.vgpr_stores?)),
            reloads: sum_metric(|row| Some(row.sgpr_reloads? + row.vgpr_reloads?)),
            executed_scratch_dwords: sum_metric(|row| row.executed_scratch_dwords),
            executed_lane_moves: sum_metric(|row| row.executed_lane_moves),
            optimality_gap: (!optimum_ratios.is_empty()).then(|| compute_geometric_mean(optimum_ratios) - 1.0),
            allocation_us: sum_metric(|row| row.allocation_us),
            missing_result_count: comparison.group.rows.iter().filter(lacks_result).count(),
        }
    }
}

impl fmt::Display for Ranking {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n\n{}", self.format_summary(), self.build_table().to_text(usize::MAX))
    }
}

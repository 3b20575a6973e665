//! Selects the cases on which the variants of a group can be compared, and orders the variants by cost.

use indexmap::{IndexMap, IndexSet};

use super::grouping::RowGroup;
use super::row::{CaseKey, RowStatus, SweepRow};
use crate::lab::{compute_cost_ratio, compute_geometric_mean};

pub struct Comparison<'a> {
    pub group: &'a RowGroup<'a>,
    /// The names of the ranked variants, lowest cost first.
    pub variants: Vec<&'a str>,
    /// The cases in which every ranked variant has a result.
    pub complete_cases: Vec<CaseRows<'a>>,
    /// Includes the incomplete cases.
    pub case_count: usize,
}

/// The rows of one case.
pub struct CaseRows<'a> {
    pub key: CaseKey<'a>,
    rows: Vec<&'a SweepRow>,
}

impl<'a> Comparison<'a> {
    pub fn new(group: &'a RowGroup<'a>) -> Comparison<'a> {
        let mut variants: IndexSet<&str> = group.rows.iter().map(|row| &*row.heuristic).collect();
        // A variant with no result in any case that spills would leave the others no case to be compared on.
        let iter_ok_rows = || group.rows.iter().filter(|row| row.status == RowStatus::Ok);
        let spilling_keys: IndexSet<_> =
            iter_ok_rows().filter(|row| row.has_spill_code()).map(|row| row.get_case_key()).collect();
        let relevant_rows =
            iter_ok_rows().filter(|row| spilling_keys.is_empty() || spilling_keys.contains(&row.get_case_key()));
        let variants_with_results: IndexSet<&str> = relevant_rows.map(|row| &*row.heuristic).collect();
        variants.retain(|variant| variants_with_results.is_empty() || variants_with_results.contains(variant));

        let mut cases: IndexMap<CaseKey, Vec<&SweepRow>> = IndexMap::new();
        for &row in &group.rows {
            let is_ranked = row.status == RowStatus::Ok && variants.contains(&*row.heuristic);
            cases.entry(row.get_case_key()).or_default().extend(is_ranked.then_some(row));
        }
        let case_count = cases.len();
        let cases = cases.into_iter().map(|(key, rows)| CaseRows { key, rows });
        let complete_cases = cases.filter(|case| case.rows.len() == variants.len()).collect();
        let comparison = Comparison { group, variants: Vec::new(), complete_cases, case_count };
        let mut costs: Vec<_> =
            variants.into_iter().map(|name| (comparison.compute_relative_cost(name), name)).collect();
        costs.sort_by(|a, b| a.0.total_cmp(&b.0));
        Comparison { variants: costs.into_iter().map(|(_, name)| name).collect(), ..comparison }
    }

    /// Yields the complete cases in which some variant has spill code.
    pub fn iter_ranked_cases(&self) -> impl Iterator<Item = &CaseRows<'a>> {
        self.complete_cases.iter().filter(|case| case.has_spill_code())
    }

    pub fn compute_relative_cost(&self, variant: &str) -> f64 {
        compute_geometric_mean(self.iter_ranked_cases().map(|case| case.compute_relative_cost(variant)))
    }
}

impl<'a> CaseRows<'a> {
    pub fn find_row(&self, variant: &str) -> Option<&'a SweepRow> {
        self.rows.iter().copied().find(|row| row.heuristic == variant)
    }

    pub fn get_cost(&self, variant: &str) -> u64 {
        self.find_row(variant).and_then(|row| row.cost).unwrap_or(0)
    }

    /// Returns the minimum and the maximum cost of gcnc's heuristics. The baseline is measured against them.
    fn get_cost_range(&self) -> (u64, u64) {
        let iter_costs = || self.rows.iter().filter(|row| !row.is_baseline()).filter_map(|row| row.cost);
        (iter_costs().min().unwrap_or(0), iter_costs().max().unwrap_or(0))
    }

    pub fn compute_relative_cost(&self, variant: &str) -> f64 {
        compute_cost_ratio(self.get_cost(variant), self.get_cost_range().0)
    }

    pub fn is_win(&self, variant: &str) -> bool {
        self.get_cost(variant) <= self.get_cost_range().0
    }

    pub fn is_loss(&self, variant: &str) -> bool {
        !self.is_win(variant) && self.get_cost(variant) >= self.get_cost_range().1
    }

    pub fn has_spill_code(&self) -> bool {
        self.rows.iter().any(|row| row.has_spill_code())
    }
}

//! Measures the variants of one case. The heuristics share one instruction selection, and each scoring rule runs once.

use std::sync::Arc;

use super::row::{FORMAT_VERSION, RowStatus, SweepRow};
use super::{Sweep, SweepCase, SweepOptions};
use crate::driver::staged::{EncodedCode, SelectedCode, TraceLevel};
use crate::error::{Error, Result};
use crate::mir::RegisterLimits;
use crate::options::{FileType, Options};
use crate::regalloc::heuristics::{Heuristic, NanDetector, SpillHeuristic};
use crate::regalloc::{SpillAction, optimum};
use crate::target::Bank;

impl SweepCase<'_> {
    /// Returns a row for each variant whose name `is_missing` accepts.
    pub(super) fn measure_variants(
        &self,
        sweep: &Sweep,
        sweep_options: &SweepOptions,
        is_missing: impl Fn(&str) -> bool,
    ) -> Result<Vec<SweepRow>> {
        let heuristics: Vec<_> = sweep.heuristics.iter().filter(|heuristic| is_missing(heuristic.name())).collect();
        let mut rows = self.measure_heuristics(&heuristics, &sweep.options, sweep_options.region_size);
        if let Some(llc_path) = sweep_options.llc_path.as_ref().filter(|_| is_missing(SweepRow::BASELINE_NAME)) {
            rows.push(self.measure_baseline(llc_path, &sweep.options)?);
        }
        Ok(rows)
    }

    pub(super) fn create_empty_row(&self) -> SweepRow {
        SweepRow {
            version: FORMAT_VERSION,
            input: self.input.name.clone(),
            kernel: self.kernel.name().to_owned(),
            gpu: self.kernel.target().name().to_owned(),
            sgpr_limit: self.limits.0,
            vgpr_limit: self.limits.1,
            fingerprint: self.fingerprint.to_owned(),
            configuration: self.configuration.hash.clone(),
            flags: self.configuration.flags.clone(),
            ..SweepRow::default()
        }
    }

    /// Returns the tighter of the kernel's own limits and the case's.
    pub(super) fn get_effective_limits(&self) -> RegisterLimits {
        self.kernel.clamp_limits(self.limits.0, self.limits.1)
    }

    /// A heuristic with several rules, such as `best`, takes their row with the lowest cost.
    fn measure_heuristics(
        &self,
        heuristics: &[&Heuristic],
        options: &Options,
        region_size: Option<usize>,
    ) -> Vec<SweepRow> {
        let mut rules: Vec<Heuristic> = Vec::new();
        for heuristic in heuristics {
            for rule in heuristic.rules() {
                if find_rule_index(&rules, rule).is_none() {
                    rules.push(heuristic.with_single_rule(rule));
                }
            }
        }
        if rules.is_empty() {
            return Vec::new();
        }
        let (rule_rows, has_excess_pressure) =
            match self.kernel.select_instructions(self.get_effective_limits(), options) {
                Ok(code) => self.measure_rules(&code, &rules, options, region_size),
                Err(error) => (vec![self.create_error_row(&error); rules.len()], false),
            };
        let combine_rows = |heuristic: &&Heuristic| {
            let iter_rows =
                || heuristic.rules().iter().filter_map(|rule| Some(&rule_rows[find_rule_index(&rules, rule)?]));
            let mut row = iter_rows().min_by_key(|row| row.cost.unwrap_or(u64::MAX))?.clone();
            if has_excess_pressure && row.cost.is_some() {
                row.allocation_us = Some(iter_rows().filter_map(|row| row.allocation_us).sum());
            }
            Some(SweepRow { heuristic: heuristic.name().to_owned(), ..row })
        };
        heuristics.iter().filter_map(combine_rows).collect()
    }

    /// Returns a row for each of `rules`, and whether the pressure exceeds a bank. If not, all share one allocation.
    fn measure_rules(
        &self,
        code: &SelectedCode,
        rules: &[Heuristic],
        options: &Options,
        region_size: Option<usize>,
    ) -> (Vec<SweepRow>, bool) {
        let mut rows = Vec::new();
        for rule in rules {
            match self.measure_allocation(code, &Options { spill_heuristic: rule.clone(), ..options.clone() }) {
                Ok((row, false)) => return (vec![row; rules.len()], false),
                Ok((row, true)) => rows.push(row),
                Err(error) => rows.push(self.create_error_row(&error)),
            }
        }
        if let Some(region_size) = region_size {
            set_optimum_columns(&mut rows, code, rules, options, region_size);
        }
        (rows, true)
    }

    /// Returns the row, and whether the pressure exceeds a bank.
    fn measure_allocation(&self, code: &SelectedCode, options: &Options) -> Result<(SweepRow, bool)> {
        use SpillAction::*;
        let EncodedCode { module, root_metadata, allocation } =
            code.allocate_registers(options, TraceLevel::Off)?.encode_module(options)?;
        let mut row = self.create_empty_row();
        row.set_resources(&root_metadata, self.kernel.target());
        row.set_spill_stats(&allocation.total_spill_stats, &[Store, Reload, Rematerialize, Move]);
        row.code_bytes = Some(module.get_code_size());
        row.allocation_us = Some(allocation.total_duration.as_micros() as u64);
        let row = self.run_launches(row, || module.write_output(FileType::Object, false))?;
        Ok((row, allocation.total_spill_stats.has_excess_pressure))
    }

    fn create_error_row(&self, error: &Error) -> SweepRow {
        match error.get_exceeded_bank() {
            Some(Bank::Sgpr) => self.create_empty_row().with_status(RowStatus::Impossible, "too few SGPRs"),
            Some(_) => self.create_empty_row().with_status(RowStatus::Impossible, "too few VGPRs"),
            // The row already names the kernel.
            None if error.function() == Some(self.kernel.name()) => {
                self.create_empty_row().with_status(RowStatus::Failed, error.kind())
            }
            None => self.create_empty_row().with_status(RowStatus::Failed, error),
        }
    }
}

/// Each of `rules` has a single rule.
fn find_rule_index(rules: &[Heuristic], rule: &Arc<dyn SpillHeuristic>) -> Option<usize> {
    rules.iter().position(|heuristic| Arc::ptr_eq(&heuristic.rules()[0], rule))
}

/// The regions get the capacities of the default heuristic's allocation, so that they do not depend on `rules`.
fn set_optimum_columns(
    rows: &mut [SweepRow],
    code: &SelectedCode,
    rules: &[Heuristic],
    options: &Options,
    region_size: usize,
) {
    let default_options = Options { spill_heuristic: Heuristic::default(), skip_check: true, ..options.clone() };
    let Ok(allocated) = code.allocate_registers(&default_options, TraceLevel::Decisions) else { return };
    let detectors: Vec<_> = rules.iter().map(|rule| NanDetector::new(&*rule.rules()[0])).collect();
    let checked_rules: Vec<_> = detectors.iter().map(|detector| detector as &dyn SpillHeuristic).collect();
    let comparison = optimum::compare_with_optimum(
        &allocated.summary.root_function,
        allocated.summary.root_trace.capacities,
        region_size,
        !options.skip_rematerialisation,
        &checked_rules,
    );
    for (index, (row, &cost)) in rows.iter_mut().zip(&comparison.costs).enumerate() {
        if let Err(error) = detectors[index].check_scores(rules[index].name()) {
            if row.status == RowStatus::Ok {
                (row.status, row.message) = (RowStatus::Failed, error.to_string());
            }
            continue;
        }
        (row.regions, row.unsolved_regions) = (Some(comparison.region_count), Some(comparison.unsolved_count));
        (row.region_cost, row.region_optimum) = (Some(cost), Some(comparison.optimal_cost));
    }
}

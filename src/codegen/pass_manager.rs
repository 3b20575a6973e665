//! Selects passes from the options and runs them on a function, with timers, statistics, dumps and verification.

use std::cell::RefCell;
use std::fmt::Write;
use std::ops::Range;

use super::pass::{AllocationRecord, CodeForm, PassKind, PassRunner};
use super::pass_names::{extend_to_boundaries, find_run, find_runs, format_pass_name, split_names};
use super::pipeline::PASSES;
use super::{FunctionState, Instrumentation};
use crate::error::{Error, Result};
use crate::mir::text::Detail;
use crate::options::{Options, PassSelection};
use crate::regalloc::SpillTrace;
use crate::statistics::Statistics;
use crate::target::Subtarget;

/// The passes that a [`PassSelection`] selects.
#[derive(Clone)]
pub struct PassPipeline {
    entries: Vec<PipelineEntry>,
    /// The indices in `entries` of the register allocator. Empty if it is not selected.
    allocation_entries: Range<usize>,
    /// Whether a function starts at the first pass that takes its form of code.
    has_implicit_start: bool,
    /// Whether the result is a code object, rather than the text of the code after the last pass.
    pub emits_code: bool,
    /// The last pass of the contiguous pipeline prefix that has run on the result, if it is known.
    pub stops_after: Option<String>,
}

#[derive(Clone, Copy)]
struct PipelineEntry {
    /// An index into [`PASSES`].
    pass_index: usize,
    prints_before: bool,
    prints_after: bool,
}

impl PassSelection {
    pub(crate) fn get_detail(&self) -> Detail {
        if self.simplify_mir { Detail::Simplified } else { Detail::Full }
    }
}

impl PassPipeline {
    /// `stopped_after` is the last pass that has run on the input. The pipeline starts after it by default, because
    /// repeating a pass such as `frame` would produce wrong code.
    pub fn new(selection: &PassSelection, stopped_after: Option<String>) -> Result<PassPipeline> {
        let mut start = find_boundary("start", &selection.start_before, &selection.start_after)?;
        let stop = find_boundary("stop", &selection.stop_before, &selection.stop_after)?;
        let is_list = !selection.only.is_empty();
        let (mut pass_indices, stops_after) = if is_list {
            if start.or(stop).is_some() {
                return Err(Error::invalid(
                    "a list of passes to run cannot be combined with a pass to start or stop at",
                ));
            }
            let pass_indices = resolve_pass_list(&selection.only)?;
            let stops_after = stopped_after.filter(|_| pass_indices.is_empty());
            (pass_indices, stops_after)
        } else {
            if start.is_none() {
                start = find_boundary("start", &None, &stopped_after)?;
            }
            let range = start.unwrap_or(0)..stop.unwrap_or(PASSES.len());
            if range.end == 0 {
                return Err(Error::invalid(format!("there is no code to print before the pass '{}'", PASSES[0].name)));
            }
            let last_name = format_pass_name(range.end - 1);
            if range.start > range.end {
                return Err(Error::invalid(format!(
                    "the pass to stop after, '{last_name}', comes before the one to start after, '{}'",
                    format_pass_name(range.start - 1)
                )));
            }
            (range.collect(), stop.map(|_| selection.stop_after.clone().unwrap_or(last_name)))
        };
        remove_skipped_passes(&mut pass_indices, &selection.skip)?;

        let precedes_allocation = |&&index: &&usize| {
            PASSES[index].get_input_form() < CodeForm::Physical && !matches!(PASSES[index].kind, PassKind::Allocate(_))
        };
        let allocation_start = pass_indices.iter().take_while(precedes_allocation).count();
        let allocates = pass_indices
            .get(allocation_start)
            .is_some_and(|&index| PASSES[index].get_input_form() == CodeForm::Virtual);
        Ok(PassPipeline {
            entries: create_entries(&pass_indices, selection)?,
            allocation_entries: allocation_start..allocation_start + usize::from(allocates),
            has_implicit_start: !is_list && start.is_none(),
            emits_code: !selection.prints_text(),
            stops_after,
        })
    }

    pub fn run_passes(
        &self,
        function: FunctionState,
        target: &Subtarget,
        options: &Options,
        instrumentation: &mut Instrumentation,
    ) -> Result<FunctionState> {
        let function = self.run_before_allocation(function, target, options, instrumentation)?;
        let (function, _) = self.run_allocation(function, target, options, None, instrumentation)?;
        self.run_after_allocation(function, target, options, instrumentation)
    }

    pub fn run_before_allocation(
        &self,
        function: FunctionState,
        target: &Subtarget,
        options: &Options,
        instrumentation: &mut Instrumentation,
    ) -> Result<FunctionState> {
        let runner = &mut PassRunner::new(function.info().get_subtarget(target), options, None);
        self.run_entries(0..self.allocation_entries.start, function, runner, instrumentation)
    }

    /// Runs the register allocator. The record is `None` if the allocator is not selected or `function` is already
    /// allocated.
    pub fn run_allocation(
        &self,
        function: FunctionState,
        target: &Subtarget,
        options: &Options,
        spill_trace: Option<&RefCell<SpillTrace>>,
        instrumentation: &mut Instrumentation,
    ) -> Result<(FunctionState, Option<AllocationRecord>)> {
        let mut runner = PassRunner::new(function.info().get_subtarget(target), options, spill_trace);
        let function = self.run_entries(self.allocation_entries.clone(), function, &mut runner, instrumentation)?;
        Ok((function, runner.allocation))
    }

    pub fn run_after_allocation(
        &self,
        function: FunctionState,
        target: &Subtarget,
        options: &Options,
        instrumentation: &mut Instrumentation,
    ) -> Result<FunctionState> {
        let runner = &mut PassRunner::new(function.info().get_subtarget(target), options, None);
        self.run_entries(self.allocation_entries.end..self.entries.len(), function, runner, instrumentation)
    }

    fn run_entries(
        &self,
        entry_indices: Range<usize>,
        mut function: FunctionState,
        runner: &mut PassRunner,
        Instrumentation { timings, statistics, log }: &mut Instrumentation,
    ) -> Result<FunctionState> {
        let (target, diagnostics, detail) =
            (runner.target, runner.options.diagnostics, runner.options.passes.get_detail());
        let mut is_deferred = false;
        for entry in &self.entries[entry_indices] {
            let pass = &PASSES[entry.pass_index];
            if self.has_implicit_start && pass.get_input_form() < function.get_form() {
                continue;
            }
            let mut write_dump = |position: &str, function: &FunctionState| {
                let (name, text) = (format_pass_name(entry.pass_index), function.to_dump(&target, detail));
                let _ = write!(log, "# *** IR Dump {position} {name} ***\n{text}");
            };
            if entry.prints_before || diagnostics.print_before_all && !is_deferred {
                write_dump("Before", &function);
            }
            let mut counters = Statistics::default();
            timings.measure_time(pass.name, |timings| runner.run_pass(pass, &mut function, &mut counters, timings))?;
            if diagnostics.statistics {
                statistics.record_pass(pass.name, &counters);
            }
            is_deferred = pass.is_deferred();
            if entry.prints_after || diagnostics.print_after_all && !is_deferred {
                write_dump("After", &function);
            }
            if diagnostics.verify_passes && !is_deferred {
                timings.measure_time("verify", |_| function.verify_code(&target)).map_err(|message| {
                    Error::internal(format!("after the pass '{}': {message}", format_pass_name(entry.pass_index)))
                })?;
            }
        }
        Ok(function)
    }
}

/// Returns the index of the first pass after the boundary that `before` or `after` names. `action` is for the error
/// message.
fn find_boundary(action: &str, before: &Option<String>, after: &Option<String>) -> Result<Option<usize>> {
    match (before, after) {
        (Some(before), Some(after)) => Err(Error::invalid(format!(
            "cannot {action} both before '{}' and after '{}'",
            before.escape_debug(),
            after.escape_debug()
        ))),
        (Some(name), None) => Ok(Some(extend_to_boundaries(find_run(name)?).start)),
        (None, Some(name)) => Ok(Some(extend_to_boundaries(find_run(name)?).end)),
        (None, None) => Ok(None),
    }
}

/// Returns the indices of the passes that `names` lists. Deferred passes are followed by the pass that completes them.
fn resolve_pass_list(names: &[String]) -> Result<Vec<usize>> {
    let mut pass_indices: Vec<usize> = Vec::new();
    let mut completing_pass = None;
    for name in split_names(names).iter().filter(|name| *name != "none") {
        for index in find_run(name)? {
            // Deferred passes share their completing pass only while they are listed in pipeline order.
            let is_shared = completing_pass.is_some_and(|end| index <= end && pass_indices.last() < Some(&index));
            pass_indices.extend(completing_pass.filter(|_| !is_shared));
            pass_indices.push(index);
            completing_pass = PASSES[index].is_deferred().then(|| extend_to_boundaries(index..index + 1).end - 1);
        }
    }
    pass_indices.extend(completing_pass);
    Ok(pass_indices)
}

/// Removes the optional passes that `names` lists, and the deferred passes that they would complete.
fn remove_skipped_passes(pass_indices: &mut Vec<usize>, names: &[String]) -> Result<()> {
    for name in split_names(names) {
        for mut run in find_runs(&name)? {
            if !PASSES[run.clone()].iter().any(|pass| pass.is_optional) {
                return Err(Error::invalid(format!("the pass '{name}' is required, and cannot be skipped")));
            }
            if !PASSES[run.end - 1].is_deferred() {
                run = extend_to_boundaries(run);
            }
            pass_indices.retain(|index| !run.contains(index) || !PASSES[*index].is_optional);
        }
    }
    Ok(())
}

fn create_entries(pass_indices: &[usize], selection: &PassSelection) -> Result<Vec<PipelineEntry>> {
    let mut entries: Vec<_> = pass_indices
        .iter()
        .map(|&pass_index| PipelineEntry { pass_index, prints_before: false, prints_after: false })
        .collect();
    for (names, is_before) in [(&selection.print_before, true), (&selection.print_after, false)] {
        for name in split_names(names) {
            for run in find_runs(&name)?.into_iter().map(extend_to_boundaries) {
                let is_in_run = |entry: &PipelineEntry| run.contains(&entry.pass_index);
                let chunks = entries.chunk_by_mut(|a, b| is_in_run(a) && is_in_run(b) && a.pass_index < b.pass_index);
                for chunk in chunks.filter(|chunk| is_in_run(&chunk[0])) {
                    chunk[0].prints_before |= is_before;
                    chunk[chunk.len() - 1].prints_after |= !is_before;
                }
            }
        }
    }
    Ok(entries)
}

//! Resolves the pass names in options to indices in [`PASSES`].
//!
//! A name is that of a pass or of a group. As in llc, `NAME,N` is the run of a repeated pass with the zero-based index
//! `N`.

use std::ops::Range;

use indexmap::IndexSet;

use super::pipeline::PASSES;
use crate::error::{Error, Result};
use crate::spelling;

/// Returns the name of each pass in pipeline order, in the form that the options accept.
pub fn list_passes() -> Vec<String> {
    (0..PASSES.len()).map(format_pass_name).collect()
}

/// Returns the name that selects only the pass at `index`.
pub fn format_pass_name(index: usize) -> String {
    let name = PASSES[index].name;
    match PASSES[..index].iter().filter(|pass| pass.name == name).count() {
        0 => name.to_owned(),
        run_index => format!("{name},{run_index}"),
    }
}

/// Splits comma-separated lists into names, and keeps each run index with the name before it.
pub fn split_names(lists: &[String]) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for item in lists.iter().flat_map(|list| list.split(',')) {
        match names.last_mut() {
            Some(name) if item.parse::<usize>().is_ok() => *name = format!("{name},{item}"),
            _ => names.push(item.to_owned()),
        }
    }
    names
}

/// Returns the indices of each run that `text` names: all runs of the pass, unless `text` has a run index. The result
/// is never empty.
pub fn find_runs(text: &str) -> Result<Vec<Range<usize>>> {
    let (name, run_index) = text.split_once(',').map_or((text, None), |(name, index)| (name, Some(index)));
    let is_member = |&index: &usize| PASSES[index].group == Some(name);
    let runs: Vec<_> = match (0..PASSES.len()).find(is_member).zip((0..PASSES.len()).rfind(is_member)) {
        Some((first, last)) => std::iter::once(first..last + 1).collect(),
        None => (0..PASSES.len()).filter(|&index| PASSES[index].name == name).map(|index| index..index + 1).collect(),
    };
    if runs.is_empty() {
        let names: IndexSet<_> = PASSES.iter().flat_map(|pass| pass.group.into_iter().chain([pass.name])).collect();
        let suggestion = spelling::format_suggestion(name, names.iter().copied());
        let names = Vec::from_iter(names).join(", ");
        return Err(Error::invalid(format!(
            "unknown pass '{}'{suggestion}; the passes are {names}",
            name.escape_debug()
        )));
    }
    let Some(run_index) = run_index else { return Ok(runs) };
    match run_index.parse().ok().and_then(|index: usize| runs.get(index)) {
        Some(run) => Ok(vec![run.clone()]),
        None => Err(Error::invalid(format!(
            "the pass '{name}' has no run with the index '{}'; expected 0 to {}",
            run_index.escape_debug(),
            runs.len() - 1
        ))),
    }
}

/// Returns the indices of the first run that `text` names.
pub fn find_run(text: &str) -> Result<Range<usize>> {
    Ok(find_runs(text)?.swap_remove(0))
}

/// Extends `run` over adjacent deferred passes, so that a valid function exists before and after it.
pub fn extend_to_boundaries(mut run: Range<usize>) -> Range<usize> {
    while run.start > 0 && PASSES[run.start - 1].is_deferred() {
        run.start -= 1;
    }
    while PASSES[run.end - 1].is_deferred() {
        run.end += 1;
    }
    run
}

//! Chooses the prefixes under which each function is checked, and formats the directives.

use std::cmp::Reverse;

use anyhow::{Result, bail};
use indexmap::{IndexMap, IndexSet};

use super::listing::FunctionPatterns;
use super::run_lines::RunLine;

/// A RUN line and the functions that it printed.
pub struct Run<'a> {
    pub line: &'a RunLine,
    pub functions: IndexMap<String, FunctionPatterns>,
}

pub struct Checks {
    /// The directives of each function, in output order and without comment markers. An empty one separates prefixes.
    pub directives: IndexMap<String, Vec<String>>,
    /// FileCheck rejects a prefix that has no directive.
    pub unused_prefixes: Vec<String>,
}

pub fn generate_checks(runs: &[Run], prefixes: &IndexSet<String>) -> Result<Checks> {
    let names: IndexSet<&String> = runs.iter().flat_map(|run| run.functions.keys()).collect();
    let mut unused_prefixes = prefixes.clone();
    let mut directives = IndexMap::new();
    for name in names {
        let mut blocks = Vec::new();
        for (prefix, patterns) in select_prefixes(name, runs, prefixes)? {
            unused_prefixes.shift_remove(prefix);
            blocks.push(format_directives(prefix, patterns));
        }
        directives.insert(name.clone(), blocks.join(&String::new()));
    }
    Ok(Checks { directives, unused_prefixes: unused_prefixes.into_iter().collect() })
}

/// Covers each run that printed the function `name` with exactly one prefix, preferring those that more runs share.
fn select_prefixes<'a>(
    name: &str,
    runs: &'a [Run],
    prefixes: &'a IndexSet<String>,
) -> Result<Vec<(&'a String, &'a FunctionPatterns)>> {
    let list_run_indices = |prefix: &String| -> Vec<usize> {
        (0..runs.len()).filter(|&index| runs[index].line.prefixes.contains(prefix)).collect()
    };
    let mut candidates: Vec<_> = prefixes.iter().map(|prefix| (prefix, list_run_indices(prefix))).collect();
    candidates.sort_by_key(|(_, run_indices)| Reverse(run_indices.len()));

    let mut is_covered = vec![false; runs.len()];
    let mut selected = Vec::new();
    for (prefix, run_indices) in candidates {
        let Some(patterns) = runs[run_indices[0]].functions.get(name) else { continue };
        if run_indices.iter().all(|&index| !is_covered[index] && runs[index].functions.get(name) == Some(patterns)) {
            run_indices.iter().for_each(|&index| is_covered[index] = true);
            selected.push((run_indices[0], prefix, patterns));
        }
    }
    let mut uncovered_runs = runs.iter().zip(is_covered).filter(|(_, is_covered)| !is_covered);
    if let Some((run, _)) = uncovered_runs.find(|(run, _)| run.functions.contains_key(name)) {
        bail!(
            "the function '{name}' differs between the RUN line at line {} and others with its prefixes ({}); give \
             that line a prefix of its own",
            run.line.number,
            run.line.prefixes.join(", ")
        );
    }
    selected.sort_by_key(|&(run_index, ..)| run_index);
    Ok(selected.into_iter().map(|(_, prefix, patterns)| (prefix, patterns)).collect())
}

fn format_directives(prefix: &str, patterns: &FunctionPatterns) -> Vec<String> {
    let body = patterns.body.iter().enumerate().map(|(index, pattern)| match pattern.as_str() {
        "" => format!("{prefix}-EMPTY:"),
        _ if index == 0 && !patterns.is_body_adjacent => format!("{prefix}:      {pattern}"),
        _ => format!("{prefix}-NEXT: {pattern}"),
    });
    [format!("{prefix}-LABEL: {}", patterns.label)].into_iter().chain(body).collect()
}

//! Reads the directories of `--merge`, and checks that no shard is missing.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use gcnc::SweepResults;
use gcnc::internal::{Shard, SweepPlan, find_damaged_tail};
use rustc_hash::FxHashSet;

use super::store::{Store, parse_shard_path, read_log};
use crate::{files, output};

struct ShardLog {
    path: PathBuf,
    shard: Shard,
    rows: SweepResults,
    /// Whether the file's name is the only record that other shards exist.
    requires_name_check: bool,
}

/// Returns the union of the rows in `directories`.
pub fn read_directories(directories: &[PathBuf]) -> Result<SweepResults> {
    let (mut merged, mut plan_paths, mut shard_logs) = (SweepResults::default(), Vec::new(), Vec::new());
    for directory in directories {
        let store = Store(directory);
        let (log_paths, own_plan_paths, rows) = (store.list_logs()?, store.list_plans()?, store.read_rows()?);
        ensure!(!log_paths.is_empty(), "{} holds no results", directory.display());
        let (first_index, mut unsharded_rows) = (shard_logs.len(), rows.clone());
        for path in log_paths {
            if find_damaged_tail(files::strip_bom(&files::read_large_file(&path)?)).is_some() {
                output::print_warning(format_args!("the last line of {} is damaged; ignored it", path.display()));
            }
            if let Some(shard) = parse_shard_path(&path) {
                let rows = read_log(&path)?;
                unsharded_rows = unsharded_rows.exclude_rows(&rows);
                shard_logs.push(ShardLog { path, shard, rows, requires_name_check: false });
            }
        }
        // A run without `--shard` measures every row that the shards in its directory lack.
        let requires_name_check = own_plan_paths.is_empty() && unsharded_rows.is_empty();
        shard_logs[first_index..].iter_mut().for_each(|log| log.requires_name_check = requires_name_check);
        plan_paths.extend(own_plan_paths);
        merged = merged.merge(rows);
    }
    for path in plan_paths {
        SweepPlan::from_json(files::strip_bom(&files::read_large_file(&path)?))
            .and_then(|plan| plan.check_complete(&merged))
            .with_context(|| path.display().to_string())?;
    }
    check_shard_names(&shard_logs)?;
    Ok(merged)
}

fn check_shard_names(logs: &[ShardLog]) -> Result<()> {
    for log in logs.iter().filter(|log| log.requires_name_check) {
        let count = log.shard.count;
        let is_present = |number: &usize| {
            let mut candidates =
                logs.iter().filter(|other| (other.shard.number, other.shard.count) == (*number, count));
            *number == log.shard.number || candidates.any(|other| !have_conflicting_settings(&other.rows, &log.rows))
        };
        if let Some(number) = (1..=count).find(|number| !is_present(number)) {
            bail!("{}: shard {number}/{count} of the same sweep is missing", log.path.display());
        }
    }
    Ok(())
}

/// Whether `left` and `right` have inputs in common, but none under the same GPU and configuration.
fn have_conflicting_settings(left: &SweepResults, right: &SweepResults) -> bool {
    let inputs: FxHashSet<_> = right.rows().iter().map(|row| &row.input).collect();
    let settings: FxHashSet<_> = right.rows().iter().map(|row| (&row.input, &row.gpu, &row.configuration)).collect();
    let mut shared_rows = left.rows().iter().filter(|row| inputs.contains(&row.input)).peekable();
    shared_rows.peek().is_some()
        && !shared_rows.any(|row| settings.contains(&(&row.input, &row.gpu, &row.configuration)))
}

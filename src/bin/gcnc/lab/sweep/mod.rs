//! `gcnc sweep`: compares spill heuristics over kernels and limits.
//!
//! Rows are appended to a file as they are measured, so that a later run can resume. Each shard has a file of its own.

mod identity;
mod merge;
mod store;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use gcnc::internal::{Shard, SweepEvent, SweepOptions, run_sweep};
use gcnc::lab::SweepRow;
use gcnc::{Heuristic, SweepResults};

use self::store::{RowLog, Store};
use super::manifest;
use super::{ExperimentFlags, create_progress_bar, list_input_files};
use crate::{output, overlap};

#[derive(clap::Args)]
pub struct Args {
    /// LLVM IR, or directories of it
    #[arg(value_name = "IN", required_unless_present = "merge")]
    inputs: Vec<PathBuf>,
    /// Names and formulas [default: all the built-in heuristics]
    #[arg(long, value_name = "A,B", value_parser = parse_heuristics, allow_hyphen_values = true)]
    #[arg(conflicts_with = "spill_heuristic")]
    heuristics: Vec<HeuristicList>,
    /// Launches to run on the emulator, to count the executed spill code and check the output
    #[arg(long, value_name = "FILE")]
    manifest: Option<PathBuf>,
    /// Also measure this llc: a name or a path
    #[arg(long, value_name = "LLC")]
    baseline: Option<PathBuf>,
    /// Find each heuristic's gap to the exact optimum, in regions of up to N instructions
    #[arg(long, value_name = "N", num_args = 0..=1, require_equals = true, default_missing_value = "200")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=2000))]
    optimum: Option<u16>,
    /// Measure only the Ith of N parts, counting from 1
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Combine the results in these directories into one report, without measuring
    #[arg(long, value_name = "DIR", num_args = 1.., conflicts_with = "inputs")]
    merge: Vec<PathBuf>,
    #[command(flatten)]
    experiment: ExperimentFlags,
}

#[derive(Clone)]
struct HeuristicList(Vec<Heuristic>);

/// A comma in brackets belongs to a formula.
fn parse_heuristics(text: &str) -> Result<HeuristicList> {
    let mut depth = 0;
    let is_separator = |character: char| {
        depth += i32::from("([".contains(character)) - i32::from(")]".contains(character));
        character == ',' && depth == 0
    };
    Ok(HeuristicList(text.split(is_separator).map(str::parse).collect::<Result<_, _>>()?))
}

pub fn sweep_heuristics(args: Args) -> Result<ExitCode> {
    let store = Store(&args.experiment.output_directory);
    let results = if args.merge.is_empty() { measure_rows(&args, store)? } else { merge_rows(&args, store)? };
    output::print_stdout(results.ranking())?;
    warn_about_baseline_errors(&results);
    let errors = results.faults();
    errors.iter().for_each(output::print_error);
    Ok(if errors.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn warn_about_baseline_errors(results: &SweepResults) {
    let rows: Vec<_> = results.rows().iter().filter(|row| row.heuristic == SweepRow::BASELINE_NAME).collect();
    let failed_rows: Vec<_> = rows.iter().filter(|row| row.is_error()).collect();
    if let Some(SweepRow { input, message, .. }) = failed_rows.first() {
        let warning =
            format!("llc failed in {} of {} cases, first on {input}: {message}", failed_rows.len(), rows.len());
        // The message may come from a file.
        output::print_warning(warning.replace(char::is_control, " "));
    }
}

/// Returns the stored rows of this command's inputs and settings, including those of other shards.
fn measure_rows(args: &Args, store: Store) -> Result<SweepResults> {
    let inputs = list_input_files(&args.inputs)?;
    let mut sweep = args.experiment.create_sweep(&inputs)?;
    if !args.heuristics.is_empty() {
        sweep.heuristics = args.heuristics.iter().flat_map(|list| list.0.clone()).collect();
    } else if let Some(heuristic) = &args.experiment.code_flags.spill_heuristic {
        sweep.heuristics = vec![heuristic.clone()];
    }
    let mut read_paths = [&inputs[..], &args.experiment.code_flags.link, args.manifest.as_slice()].concat();
    let read_manifest = |path: &PathBuf| {
        manifest::read_manifest(path, &inputs, &mut read_paths).with_context(|| path.display().to_string())
    };
    let launches = args.manifest.as_ref().map(read_manifest).transpose()?.unwrap_or_default();
    let baseline_path = args.baseline.as_deref().map(identity::find_executable).transpose()?;
    let llc_identity = baseline_path.as_deref().map(identity::identify_baseline).transpose()?.unwrap_or_default();
    read_paths.extend(baseline_path);
    args.experiment.create_output_directory()?;
    check_output_paths(store, args.shard, read_paths)?;
    let sweep_options = SweepOptions {
        launches,
        llc_path: args.baseline.clone(),
        llc_identity,
        region_size: args.optimum.map(usize::from),
        shard: args.shard,
        cached_rows: store.read_rows()?,
        gcnc_identity: identity::identify_gcnc()?,
    };

    let (log, progress_bar) = (RowLog::open(store.get_log_path(args.shard))?, create_progress_bar(0, "cases")?);
    let (plan, _) = run_sweep(&sweep, &sweep_options, &|event| match event {
        SweepEvent::Started { plan, case_count } => {
            progress_bar.set_length(case_count as u64);
            args.shard.map_or(Ok(()), |_| store.write_plan(plan))
        }
        SweepEvent::CaseMeasured(rows) => {
            progress_bar.inc(1);
            log.append_rows(rows)
        }
    })?;
    Ok(plan.select_rows(&store.publish_rows(SweepResults::default())?))
}

/// Returns the rows of the merged directories.
fn merge_rows(args: &Args, store: Store) -> Result<SweepResults> {
    let results = merge::read_directories(&args.merge)?;
    args.experiment.create_output_directory()?;
    let (output_directory, mut read_paths) = (store.0.canonicalize()?, Vec::new());
    for directory in &args.merge {
        // Merging into one of the sources only appends to it.
        if directory.canonicalize()? != output_directory {
            read_paths.extend([Store(directory).list_logs()?, Store(directory).list_plans()?].concat());
        }
    }
    check_output_paths(store, None, read_paths)?;
    // An unreadable file must be reported before it is repaired or appended to.
    store.read_rows()?;
    store.publish_rows(results.clone())?;
    Ok(results)
}

fn check_output_paths(store: Store, shard: Option<Shard>, mut read_paths: Vec<PathBuf>) -> Result<()> {
    let mut log_paths = vec![store.get_log_path(None), store.get_log_path(shard)];
    log_paths.dedup();
    read_paths.extend(store.list_logs()?.into_iter().filter(|path| !log_paths.contains(path)));
    let backup_paths = log_paths.iter().map(|path| store::get_backup_path(path));
    let other_paths = backup_paths.chain(store.get_report_paths()).chain(store.list_plans()?).chain(["-".into()]);
    overlap::check_outputs(read_paths, log_paths.iter().cloned().chain(other_paths))
}

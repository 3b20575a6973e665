//! `gcnc tune`: searches for the weights of a spill formula.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail};
use gcnc::lab::Tuning;

use super::{ExperimentFlags, create_progress_bar, list_input_files};
use crate::{files, output, overlap};

#[derive(clap::Args)]
pub struct Args {
    /// LLVM IR, or directories of it
    #[arg(required = true, value_name = "IN")]
    inputs: Vec<PathBuf>,
    /// A formula with w1 to w9 for its weights, which start at 0
    #[arg(long, value_name = "FORMULA", default_value = Tuning::DEFAULT_TEMPLATE, allow_hyphen_values = true)]
    formula: String,
    /// The maximum number of weight vectors to evaluate
    #[arg(long, value_name = "N", default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    trials: u32,
    #[command(flatten)]
    experiment: ExperimentFlags,
}

pub fn tune_formula(args: Args) -> Result<ExitCode> {
    let inputs = list_input_files(&args.inputs)?;
    let sweep = args.experiment.create_sweep(&inputs)?;
    args.experiment.create_output_directory()?;
    let result_path = args.experiment.output_directory.join("tune.json");
    overlap::check_outputs(inputs.iter().chain(&args.experiment.code_flags.link), [&result_path, Path::new("-")])?;
    let progress_bar = create_progress_bar(args.trials as usize, "trials")?;
    let tuning = Tuning::search_weights(&sweep, &args.formula, args.trials as usize, |_| progress_bar.inc(1))?;
    drop(progress_bar);
    write_with_backup(&result_path, tuning.to_json()?.as_bytes())?;
    output::print_stdout(tuning.to_text())?;
    let errors: Vec<_> = tuning.trials.iter().filter_map(|trial| trial.evaluation.error.as_ref()).collect();
    if let Some(error) = errors.first() {
        output::print_warning(format_args!(
            "{} of {} trials failed; the first: {error}",
            errors.len(),
            tuning.trials.len()
        ));
    }
    match tuning.training.evaluation.error.or(tuning.held_out.evaluation.error) {
        Some(error) => bail!("the tuned formula fails on {error}"),
        None => Ok(ExitCode::SUCCESS),
    }
}

/// Replaces `NAME.json`, and keeps different earlier contents under the first unused name `NAME.N.json`.
fn write_with_backup(path: &Path, contents: &[u8]) -> Result<()> {
    if path.is_file()
        && let previous = files::read_large_file(path)?
        && previous != contents
    {
        let mut backup_paths = (1u64..).map(|number| path.with_extension(format!("{number}.json")));
        let backup_path = backup_paths.find(|candidate| candidate.symlink_metadata().is_err()).unwrap_or_default();
        output::write_file(&backup_path, &previous)?;
    }
    output::write_file(path, contents)
}

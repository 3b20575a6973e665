//! `gcnc diff`: checks kernels for regressions against a baseline.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use gcnc::{Diff, Report};

use crate::{files, output, overlap, report};

#[derive(clap::Args)]
pub struct Args {
    /// The baseline: a code object, a directory of them, or a saved JSON report
    old: PathBuf,
    /// The kernels to compare with it, in any of the same formats
    new: PathBuf,
}

pub fn print_diff(args: Args) -> Result<ExitCode> {
    overlap::check_outputs([&args.old, &args.new], ["-"])?;
    let diff = Diff::new(&load_report(&args.old)?, &load_report(&args.new)?)?;
    output::print_stdout(diff.to_string())?;
    Ok(if diff.regressions() > 0 { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn load_report(path: &Path) -> Result<Report> {
    let mut report = Report::default();
    if path.is_dir() {
        report::add_directory(&mut report, path)?;
        return Ok(report);
    }
    let contents = files::read_large_file(path)?;
    let text = files::strip_bom(&contents);
    if text.trim_ascii_start().starts_with(b"{") {
        return Report::from_json(text).with_context(|| path.display().to_string());
    }
    report::add_file(&mut report, path, &contents)?;
    Ok(report)
}

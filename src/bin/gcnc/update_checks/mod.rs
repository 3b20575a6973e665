//! `gcnc update-checks`: writes the FileCheck lines of lit tests from what gcnc prints.
//!
//! It corresponds to LLVM's `update_llc_test_checks.py` and `update_mir_test_checks.py`.

mod checks;
mod listing;
mod run_lines;
mod shell;
mod test_file;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use walkdir::WalkDir;

use self::run_lines::RunLine;
use self::shell::Shell;
use self::test_file::TestFile;
use crate::{files, output};

#[derive(clap::Args)]
pub struct Args {
    /// Lit tests, or directories to search for tests whose checks were generated
    #[arg(required = true, value_name = "FILE")]
    paths: Vec<PathBuf>,
    /// Write nothing, and exit with 1 if any generated check is stale
    #[arg(long)]
    check: bool,
    /// Apply a substitution that the suite's lit configuration defines, such as '%{gpu}=gfx900'
    #[arg(long, value_name = "PATTERN=TEXT", value_parser = parse_substitution)]
    substitute: Vec<(String, String)>,
}

fn parse_substitution(text: &str) -> Result<(String, String)> {
    let (pattern, replacement) = text.split_once('=').context("expected PATTERN=TEXT")?;
    ensure!(!pattern.is_empty(), "PATTERN is empty");
    Ok((pattern.into(), replacement.into()))
}

pub fn update_checks(args: Args) -> Result<ExitCode> {
    let tests = collect_tests(&args.paths)?;
    let regenerate_test =
        |test: &TestFile| regenerate_checks(test, &args).with_context(|| test.path.display().to_string());
    let updates: Vec<Option<Vec<u8>>> = tests.par_iter().map(regenerate_test).collect::<Result<_>>()?;
    let generated: Vec<(&TestFile, &[u8])> =
        tests.iter().zip(&updates).filter_map(|(test, update)| Some((test, update.as_deref()?))).collect();
    let stale_tests = generated.iter().filter(|(test, bytes)| test.bytes != *bytes);
    let stale_tests: Vec<(&Path, &[u8])> = stale_tests.map(|(test, bytes)| (&*test.path, *bytes)).collect();

    if !args.check {
        output::write_files(stale_tests.iter().copied())?;
    }
    let status = if args.check { "stale" } else { "updated" };
    let listing: String = stale_tests.iter().map(|(path, _)| format!("{status}: {}\n", path.display())).collect();
    output::print_stdout(format!("{listing}{} of {} generated tests {status}\n", stale_tests.len(), generated.len()))?;
    Ok(if args.check && !stale_tests.is_empty() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// Reads each file of `paths`, and the tests with generated checks under each directory.
fn collect_tests(paths: &[PathBuf]) -> Result<Vec<TestFile>> {
    let read_test = |path: &Path| files::read_file(path).map(|bytes| TestFile::new(path.into(), bytes));
    let mut tests = Vec::new();
    for path in paths {
        if !path.is_dir() {
            tests.push(read_test(path)?);
            continue;
        }
        // lit keeps each test's temporary files in `Output`.
        let entries = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
        let entries = entries.filter_entry(|entry| entry.file_name() != "Inputs" && entry.file_name() != "Output");
        let previous_count = tests.len();
        for entry in entries {
            let entry = entry?;
            if entry.file_type().is_file() {
                tests.extend(Some(read_test(entry.path())?).filter(TestFile::is_generated));
            }
        }
        ensure!(tests.len() > previous_count, "{} has no test with generated checks", path.display());
    }
    Ok(tests)
}

/// Returns the new contents of `test`, or `None` if `--check` has nothing to compare because it is written by hand.
fn regenerate_checks(test: &TestFile, args: &Args) -> Result<Option<Vec<u8>>> {
    let run_lines = run_lines::parse_run_lines(test, &args.substitute);
    let prefixes = run_lines::list_generated_prefixes(&run_lines);
    if args.check && !test.is_generated() && (prefixes.is_empty() || test.has_checks(&prefixes)) {
        return Ok(None);
    }
    ensure!(!prefixes.is_empty(), "no RUN line has the form `gcnc ... | FileCheck %s` with a prefix of its own");

    let is_generated = |line: &RunLine| line.is_listing && line.prefixes.iter().any(|prefix| prefixes.contains(prefix));
    let executed_line_count = run_lines.iter().rposition(is_generated).map_or(0, |index| index + 1);
    let mut shell = Shell::new(&test.path)?;
    let mut runs = Vec::new();
    for line in run_lines[..executed_line_count].iter().filter(|line| is_generated(line) || line.is_setup()) {
        let describe_line = || format!("the RUN line at line {}", line.number);
        let stdout = shell.run_command(&line.command).with_context(describe_line)?;
        if is_generated(line) {
            let functions = listing::split_functions(&stdout);
            ensure!(!functions.is_empty(), "{} printed no function; it may lack `-o -`", describe_line());
            runs.push(checks::Run { line, functions });
        }
    }
    let checks = checks::generate_checks(&runs, &prefixes)?;
    Ok(Some(test.replace_checks(&prefixes, &checks)))
}

//! Mutation testing: checks that lit tests fail when a pass is skipped or the spill heuristic is degraded.
//!
//! A test counts only if it passes in a control run, which differs from the mutated run only in the mutation.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::{SUITE_DIRECTORY, create_lit_command};
use crate::toolchain::{Compiler, Toolchain};
use crate::workspace;

const TASK_NAME: &str = "lit-sensitivity";
/// Evicts the value whose next use is nearest.
const WORST_HEURISTIC: &str = "0-next_use";
const DEFAULT_HEURISTIC: &str = "cost";
const MIN_HEURISTIC_FAILURE_COUNT: usize = 10;

#[derive(clap::Args)]
pub struct SensitivityTask {
    /// Only skip these passes, separated by commas, and do not force the spill heuristic
    #[arg(long, value_delimiter = ',')]
    passes: Vec<String>,
}

/// The compiler that one lit run tests.
struct Mutation<'a> {
    gcnc: &'a Path,
    skipped_pass: Option<&'a str>,
}

impl SensitivityTask {
    pub fn run_mutations(&self, toolchain: &Toolchain) -> Result<()> {
        let mut passes = list_optional_passes(toolchain)?;
        if let Some(name) = self.passes.iter().find(|name| !passes.contains(name)) {
            bail!("'{name}' is not an optional pass; those are {}", passes.join(", "));
        }
        let mut errors = Vec::new();
        let mut report_failures = |description: String, test_names: BTreeSet<String>, min_count: usize| {
            let count = test_names.len();
            println!("{description}: {count} tests fail");
            test_names.iter().for_each(|name| println!("    {name}"));
            errors.extend(
                (count < min_count)
                    .then(|| format!("{description} fails {count} tests; expected at least {min_count}")),
            );
        };
        if self.passes.is_empty() {
            let (mutated, control) =
                (write_wrapper(toolchain, WORST_HEURISTIC)?, write_wrapper(toolchain, DEFAULT_HEURISTIC)?);
            let test_names =
                find_regressions(SUITE_DIRECTORY.as_ref(), &Mutation { gcnc: &mutated, skipped_pass: None }, &control)?;
            report_failures(format!("--spill-heuristic {WORST_HEURISTIC}"), test_names, MIN_HEURISTIC_FAILURE_COUNT);
        } else {
            passes.retain(|name| self.passes.contains(name));
        }
        for pass in &passes {
            let directory = workspace::get_root().join(SUITE_DIRECTORY).join(pass);
            let mutation = Mutation { gcnc: &toolchain.gcnc, skipped_pass: Some(pass) };
            let test_names = if directory.exists() {
                find_regressions(&directory, &mutation, &toolchain.gcnc)?
            } else {
                BTreeSet::new()
            };
            report_failures(format!("--skip-pass {pass} in {SUITE_DIRECTORY}/{pass}"), test_names, 1);
        }
        ensure!(errors.is_empty(), "the lit tests miss regressions:\n{}", errors.join("\n"));
        Ok(())
    }
}

/// Returns the passes of `--list-passes` that `--skip-pass` accepts.
fn list_optional_passes(toolchain: &Toolchain) -> Result<Vec<String>> {
    let directory = tempfile::tempdir()?;
    let (source_path, object_path) = (directory.path().join("empty.ll"), directory.path().join("empty.o"));
    fs::write(&source_path, "define amdgpu_kernel void @k() {\n  ret void\n}\n")?;
    let mut passes = Vec::new();
    // `dce,1` names a later run of `dce`.
    for name in toolchain.read_gcnc_output(&["--list-passes"])?.lines().filter(|name| !name.contains(',')) {
        match toolchain.compile_object(
            Compiler::Gcnc,
            &source_path,
            "gfx900",
            &[format!("--skip-pass={name}")],
            &object_path,
        )? {
            Ok(()) => passes.push(name.to_owned()),
            Err(message) => ensure!(message.contains("cannot be skipped"), "--skip-pass={name}: {message}"),
        }
    }
    ensure!(!passes.is_empty(), "gcnc has no optional pass");
    Ok(passes)
}

/// Writes a script named `gcnc` that adds `--spill-heuristic={heuristic}` to each compilation that has no such flag.
fn write_wrapper(toolchain: &Toolchain, heuristic: &str) -> Result<PathBuf> {
    let (gcnc, flag) =
        (toolchain.gcnc.display().to_string().replace('\'', r"'\''"), format!("--spill-heuristic={heuristic}"));
    let format_case = |(name, help): (String, String)| match help.contains("--spill-heuristic <") {
        true => format!("  {name}) shift; exec \"$gcnc\" {name} {flag} \"$@\" ;;\n"),
        false => format!("  {name}) exec \"$gcnc\" \"$@\" ;;\n"),
    };
    let subcommand_cases: String = toolchain.read_subcommand_help()?.into_iter().map(format_case).collect();
    let script = format!(
        r#"#!/bin/sh
gcnc='{gcnc}'
case " $* " in *-spill-heuristic[\ =]*) exec "$gcnc" "$@" ;; esac
case $1 in
{subcommand_cases}esac
exec "$gcnc" {flag} "$@"
"#
    );
    let path = workspace::create_output_directory(&format!("{TASK_NAME}-wrappers/{heuristic}"))?.join("gcnc");
    fs::write(&path, script)?;
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755))?;
    Ok(path)
}

/// Returns the tests under `directory` that fail with `mutation` and pass with `control_gcnc`.
fn find_regressions(directory: &Path, mutation: &Mutation, control_gcnc: &Path) -> Result<BTreeSet<String>> {
    let failures = collect_failures(&[directory.to_owned()], mutation)?;
    if failures.is_empty() {
        return Ok(failures);
    }
    let test_paths: Vec<_> = failures.iter().map(|name| Path::new(SUITE_DIRECTORY).join(name)).collect();
    let control_failures = collect_failures(&test_paths, &Mutation { gcnc: control_gcnc, skipped_pass: None })?;
    control_failures.iter().for_each(|name| println!("{name} is ignored, because it also fails in the control run"));
    Ok(&failures - &control_failures)
}

/// Runs lit on `test_paths`, and returns the paths of the failing tests, relative to the suite.
fn collect_failures(test_paths: &[PathBuf], mutation: &Mutation) -> Result<BTreeSet<String>> {
    #[derive(Deserialize)]
    struct TestResult {
        name: String,
        code: String,
    }
    #[derive(Deserialize)]
    struct LitReport {
        tests: Vec<TestResult>,
    }
    let (shell, report_file) = (workspace::create_shell()?, tempfile::NamedTempFile::new()?);
    let command =
        create_lit_command(&shell, mutation.gcnc, TASK_NAME)?.arg("--output").arg(report_file.path()).args(test_paths);
    let command = match mutation.skipped_pass {
        Some(pass) => command.env("GCNC_SKIP_PASS", pass),
        None => command.env_remove("GCNC_SKIP_PASS"),
    };
    let log = String::from_utf8_lossy(&command.ignore_status().output()?.stderr).into_owned();
    let LitReport { tests } =
        serde_json::from_slice(&fs::read(&report_file)?).with_context(|| format!("lit wrote no report: {log}"))?;
    let failures = tests.iter().filter(|test| test.code == "FAIL");
    Ok(failures.map(|test| test.name.trim_start_matches("gcnc :: ").to_owned()).collect())
}

//! Reduces a failing kernel with llvm-reduce.
//!
//! llvm-reduce often introduces undefined behaviour. A candidate that fails at run time is therefore kept only if
//! three references agree on its output: the host, the host with optimization and isolated work-items, and llc's code
//! on the emulator.

use std::path::{Path, PathBuf};
use std::{env, fs, slice};

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use super::host::{self, HostMode};
use super::kernel::Workload;
use super::trial::{Failure, Stage, Trial};
use crate::toolchain::{Compiler, Toolchain};
use crate::workspace;

/// The reductions that keep the signature and add no poison.
const DELTA_PASSES: &str = "simplify-conditionals-true,simplify-conditionals-false,unreachable-basic-blocks,\
    basic-blocks,instructions,simplify-cfg,global-variables,operands-skip,operands-zero,operands-one,\
    simplify-instructions,instruction-flags,volatile,metadata,named-metadata,attributes,functions";

/// Replaces the saved kernel at `path` with a smaller one that fails in the same way.
pub fn reduce_file(toolchain: &Toolchain, path: &Path, failure: &Failure) -> Result<()> {
    let (trial, kernel) = Trial::load_file(path)?;
    let directory = tempfile::tempdir()?;
    let reduced_path = directory.path().join("reduced.ll");
    let mut test_arguments = vec![
        "interestingness-test".into(),
        format!("--original={}", path.display()),
        format!("--signature={}", failure.compute_signature()),
    ];
    // llc is a reference only if it compiles the original correctly.
    if failure.stage != Stage::Compile && trial.compiler == Compiler::Gcnc {
        let workload = Workload::new(trial.seed);
        if let Ok(outputs) =
            host::run_workloads(&kernel, slice::from_ref(&workload), HostMode::Sequential, directory.path())?
            && trial.with_llc().check_kernel(toolchain, &kernel, &workload, &outputs[0], directory.path())?.is_none()
        {
            test_arguments.push("--compare-with-llc".into());
        }
    }
    let test_arguments = test_arguments.iter().map(|argument| format!("--test-arg={argument}"));
    let (shell, llvm_reduce, xtask) = (Shell::new()?, workspace::find_llvm_tool("llvm-reduce")?, env::current_exe()?);
    let command = cmd!(shell, "{llvm_reduce} {path} -o {reduced_path} --test={xtask} {test_arguments...}")
        .args([&format!("--delta-passes={DELTA_PASSES}"), "--max-pass-iterations=2"]);
    let output = command.env("GCNC", &toolchain.gcnc).ignore_status().output()?;
    if !output.status.success() {
        eprintln!(
            "llvm-reduce stopped early: {}",
            String::from_utf8_lossy(&output.stderr).lines().last().unwrap_or_default()
        );
    }
    if let Ok(reduced_module) = fs::read_to_string(&reduced_path) {
        let lines =
            reduced_module.lines().filter(|line| !line.starts_with("; ") && !line.starts_with("source_filename"));
        trial.save_file(&(lines.collect::<Vec<_>>().join("\n").trim().to_owned() + "\n"), path)?;
    }
    Ok(())
}

/// llvm-reduce's interestingness test, which succeeds if the candidate fails with the original's signature.
#[derive(clap::Args)]
pub struct InterestingnessTest {
    #[arg(long)]
    original: PathBuf,
    #[arg(long)]
    signature: String,
    #[arg(long)]
    compare_with_llc: bool,
    candidate: PathBuf,
}

impl InterestingnessTest {
    pub fn check_candidate(&self, toolchain: &Toolchain) -> Result<()> {
        let (mut trial, _) = Trial::load_file(&self.original)?;
        let kernel = fs::read_to_string(&self.candidate)?;
        let temporary_directory = tempfile::tempdir()?;
        let directory = temporary_directory.path();
        let is_same_failure =
            |failure: Option<Failure>| failure.is_some_and(|failure| failure.compute_signature() == self.signature);

        let failure = trial.compile_kernel(toolchain, &kernel, directory)?;
        if failure.is_some() || self.signature.starts_with(&format!("{:?}", Stage::Compile)) {
            ensure!(is_same_failure(failure), "the candidate compiles, or fails with another signature");
            return Ok(());
        }
        let workload = Workload::new(trial.seed);
        let run_on_host = |mode| {
            host::run_workloads(&kernel, slice::from_ref(&workload), mode, directory)?.map_err(anyhow::Error::msg)
        };
        let expected = run_on_host(HostMode::Sequential)?;
        ensure!(
            is_same_failure(trial.execute_kernel(toolchain, &workload, &expected[0], directory)?),
            "the candidate passes, or fails with another signature"
        );
        ensure!(run_on_host(HostMode::Adversarial)? == expected, "the candidate's output is not well defined");
        if self.compare_with_llc {
            ensure!(
                trial.with_llc().check_kernel(toolchain, &kernel, &workload, &expected[0], directory)?.is_none(),
                "the candidate also fails with llc"
            );
        }
        Ok(())
    }
}

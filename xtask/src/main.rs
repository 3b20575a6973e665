//! Setup, tests and benchmarks: `cargo xtask --help`.
//!
//! This crate builds without LLVM, so that it can install it, and uses gcnc only through its command line.

/// Returns a regular expression that is compiled once.
macro_rules! regex {
    ($pattern:literal) => {{
        static REGEX: std::sync::LazyLock<regex_lite::Regex> =
            std::sync::LazyLock::new(|| regex_lite::Regex::new($pattern).expect("the pattern is valid"));
        &*REGEX
    }};
}

mod adapters;
mod bench;
mod code_object;
mod corpus;
mod demo;
mod difftest;
mod dist;
mod execute;
mod fuzz;
mod host;
mod install_check;
mod limits;
mod lint;
mod lit;
mod manual;
mod metadata;
mod operations;
mod oracle;
mod outcome;
mod programs;
mod python;
mod random;
mod scale;
mod score;
mod setup;
mod stress;
mod suite;
mod toolchain;
mod without_llvm;
mod workspace;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::toolchain::Toolchain;
use crate::workspace::Profile;

/// Development tasks for gcnc. GCNC names a binary to use instead of building one.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Install the missing system packages
    Setup,
    /// Compile an example under a register limit, print its resource usage and run it
    Demo,
    /// Run every test
    Test,
    /// Run the lit tests
    Lit {
        /// Files or directories [default: tests/lit]
        tests: Vec<PathBuf>,
    },
    /// Check that lit tests fail with the worst spill heuristic, and with each optional pass skipped
    LitSensitivity(lit::SensitivityTask),
    /// Compile test kernels, run them on the emulator and compare their output with the host's
    Execute(execute::ExecuteTask),
    /// Run single IR operations on many operands and compare each result with the host's
    Operations(operations::OperationsTask),
    /// Compare the metadata note with llc's
    Metadata(metadata::MetadataTask),
    /// Install a JIT and test its adapter
    Adapter { jit: adapters::Jit },
    /// Test the build without the `llvm` feature
    WithoutLlvm,
    /// Create an archive whose gcnc needs no LLVM at run time
    Dist(BuildOptions),
    /// Install from the package, from git and from the archive, and run each result
    InstallCheck(BuildOptions),
    /// Run the commands in the README and docs/, and check their links and flags
    Manual,
    /// Check formatting, lints and types of the Rust and Python code
    Lint,
    /// Compare random kernels with the same IR run on the host, and reduce those that differ
    Fuzz(fuzz::FuzzTask),
    /// Run kernels that `fuzz` saved, printing each command
    Replay(fuzz::ReplayTask),
    /// Check that llvm-stress's modules compile or are rejected as unsupported
    Stress(stress::StressTask),
    /// Compile HIP and OpenCL programs with clang and gcnc, and compare their results with the host's
    Programs(programs::ProgramsTask),
    /// Test calls between gcnc's code and llc's, under register pressure, for each of a list of signatures
    Interop(fuzz::InteropTask),
    /// Check that LLVM's hazard recognizer and wait inserter would add nothing to gcnc's code
    Oracle(oracle::OracleTask),
    /// Run the corpus's kernels from gcnc and from llc, and compare all memory
    Difftest(difftest::DifftestTask),
    /// Compare compile time and code quality with llc's on the corpus
    Bench(bench::BenchTask),
    /// Compare compile time and code quality with llc's on any directories of LLVM IR
    Score(score::ScoreTask),
    /// Check that compile time and memory grow linearly with the size of a kernel
    Scale,
    #[command(hide = true)]
    InterestingnessTest(fuzz::InterestingnessTest),
}

#[derive(clap::Args)]
struct BuildOptions {
    /// Cargo's profile
    #[arg(long, default_value = "release")]
    profile: Profile,
}

fn main() -> ExitCode {
    let Err(error) = run_task(Task::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn run_task(task: Task) -> Result<()> {
    let build_toolchain = || Toolchain::from_profile(Profile::Dev);
    match task {
        Task::Setup => setup::install_system_packages(),
        Task::Demo => demo::run_demo(&build_toolchain()?.gcnc),
        Task::Test => suite::run_all_layers(),
        Task::Lit { tests } => lit::run_tests(&build_toolchain()?.gcnc, &tests),
        Task::LitSensitivity(task) => task.run_mutations(&build_toolchain()?),
        Task::Execute(task) => task.run_cases(&build_toolchain()?),
        Task::Operations(task) => match &task.emit_directory {
            Some(directory) => task.write_modules(directory),
            None => task.run_cases(&build_toolchain()?),
        },
        Task::Metadata(task) => task.compare_files(&build_toolchain()?),
        Task::Adapter { jit } => adapters::test_adapter(&build_toolchain()?.gcnc, jit),
        Task::WithoutLlvm => {
            without_llvm::build_gcnc()?;
            without_llvm::compare_builds(&build_toolchain()?.gcnc)
        }
        Task::Dist(BuildOptions { profile }) => dist::create_archive(profile).map(drop),
        Task::InstallCheck(BuildOptions { profile }) => install_check::check_installations(profile),
        Task::Manual => manual::check_pages(&build_toolchain()?),
        Task::Lint => lint::run_linters(),
        Task::Fuzz(task) => task.run_trials(&build_toolchain()?),
        Task::Replay(task) => task.replay_files(&build_toolchain()?.with_echo(true)),
        Task::Stress(task) => task.compile_modules(&build_toolchain()?),
        Task::Programs(task) => task.run_programs(&build_toolchain()?),
        Task::Interop(task) => task.run_trials(&build_toolchain()?),
        Task::Oracle(task) => task.check_code(&build_toolchain()?),
        Task::Difftest(task) => task.compare_sets(&build_toolchain()?.with_echo(task.echoes_commands())),
        Task::Bench(task) => task.score_sets(&Toolchain::from_profile(Profile::Release)?),
        Task::Score(task) => {
            score::score_directories(&Toolchain::from_profile(Profile::Release)?, &task.directories, &task.options)
        }
        Task::Scale => scale::measure_scaling(),
        Task::InterestingnessTest(test) => test.check_candidate(&build_toolchain()?),
    }
}

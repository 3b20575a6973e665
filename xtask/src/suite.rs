//! The whole test suite.
//!
//! gcnc is built once without LLVM, once in full and once with its unit tests. Work that is mostly single-threaded
//! runs concurrently with work that can use every core.

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use xshell::cmd;

use crate::adapters::{self, Jit};
use crate::execute::ExecuteTask;
use crate::fuzz::{CallMode, FuzzTask, InteropTask, ReplayTask};
use crate::limits::RegisterLimits;
use crate::metadata::{self, MetadataTask};
use crate::operations::OperationsTask;
use crate::oracle::{self, OracleTask};
use crate::programs::{self, ProgramsTask};
use crate::stress::StressTask;
use crate::toolchain::Toolchain;
use crate::workspace::{self, ALL_GPUS, Profile, list_files};
use crate::{lit, manual, setup, without_llvm};

/// The directories of execute cases under `tests/cases`, each with the limits that it runs under.
const EXECUTE_CASES: [(&str, &[RegisterLimits]); 3] = [
    // The last limits are the lowest that gcnc guarantees to accept.
    (
        "execute",
        &[
            RegisterLimits::NONE,
            RegisterLimits { sgpr: Some(24), vgpr: Some(16) },
            RegisterLimits { sgpr: Some(20), vgpr: Some(12) },
        ],
    ),
    // 12 VGPRs are too few for the calling convention, so the calls are inlined.
    ("calls", &[RegisterLimits::NONE, RegisterLimits { sgpr: None, vgpr: Some(12) }]),
    ("indirect-calls", &[RegisterLimits::NONE]),
];

/// Together these GPUs cover every expansion of an operation.
const OPERATION_GPUS: &str = "gfx700,gfx803,gfx900,gfx942";
const OPERATION_WAVE_COUNT: usize = 2;

/// Each kernel runs on every GPU.
const RANDOM_KERNEL_COUNT: u64 = 300;

/// Each kernel runs on one GPU with buffer scratch and one with flat scratch.
const CALLING_KERNEL_COUNT: u64 = 50;
const CALLING_KERNEL_GPUS: &str = "gfx803,gfx942";

const STRESS_SEED_COUNT: u32 = 40;

/// A test layer's name, and the function that runs it.
type Layer = (&'static str, fn(&Toolchain) -> Result<()>);

/// These layers spend most of their time on one thread.
const SERIAL_LAYERS: [Layer; 7] = [
    ("cargo test", |_| run_cargo_tests("gcnc")),
    ("xtask's tests", |_| run_cargo_tests("xtask")),
    ("examples", |_| run_examples()),
    ("without-llvm", |toolchain| without_llvm::compare_builds(&toolchain.gcnc)),
    ("update-checks", |toolchain| lit::verify_generated_checks(&toolchain.gcnc)),
    ("adapter tinygrad", |toolchain| adapters::test_adapter(&toolchain.gcnc, Jit::Tinygrad)),
    ("manual", manual::check_pages),
];

/// Each of these layers uses every core.
const PARALLEL_LAYERS: [Layer; 11] = [
    ("lit", |toolchain| lit::run_tests(&toolchain.gcnc, &[])),
    ("execute", run_execute_cases),
    ("metadata", |toolchain| {
        let (files, versions) = (list_files("tests/cases/metadata", "ll")?, metadata::DEFAULT_VERSIONS.into());
        MetadataTask { files, gpus: split_names(ALL_GPUS), versions }.compare_files(toolchain)
    }),
    ("replay", |toolchain| {
        ReplayTask { files: list_files("tests/cases/fuzz", "ll")?, reduces_failures: false }.replay_files(toolchain)
    }),
    ("operations", |toolchain| {
        let mut task = OperationsTask::new(list_files("tests/cases/operations", "ops")?, split_names(OPERATION_GPUS));
        task.wave_count = OPERATION_WAVE_COUNT;
        task.run_cases(toolchain)
    }),
    ("stress", |toolchain| StressTask { count: STRESS_SEED_COUNT, seed: 0 }.compile_modules(toolchain)),
    ("fuzz", |toolchain| run_fuzzer(toolchain, RANDOM_KERNEL_COUNT, ALL_GPUS, None)),
    ("fuzz --calls", |toolchain| {
        run_fuzzer(toolchain, CALLING_KERNEL_COUNT, CALLING_KERNEL_GPUS, Some(CallMode::Whole))
    }),
    ("oracle", |toolchain| {
        let gpus = split_names(oracle::DEFAULT_GPUS);
        OracleTask { gpus, count: oracle::DEFAULT_KERNEL_COUNT, sets: Vec::new() }.check_code(toolchain)
    }),
    ("interop", |toolchain| {
        InteropTask { gpus: split_names(ALL_GPUS), is_round_robin: true, llc: false }.run_trials(toolchain)
    }),
    ("programs", |toolchain| {
        ProgramsTask { files: Vec::new(), gpus: split_names(programs::DEFAULT_GPUS), llc: false }
            .run_programs(toolchain)
    }),
];

struct LayerResult {
    name: &'static str,
    duration: Duration,
    result: Result<()>,
}

/// Runs every layer, even after one has failed, and prints each one's result and duration.
pub fn run_all_layers() -> Result<()> {
    setup::install_system_packages()?;
    let start_time = Instant::now();
    let (toolchain, prerequisites) = run_concurrently(build_gcnc, || {
        oracle::build_oracle()?;
        adapters::install_jit(Jit::Tinygrad)
    });
    let (toolchain, _, build_duration) = (toolchain?, prerequisites?, start_time.elapsed());

    let (serial_results, parallel_results) =
        run_concurrently(|| run_layers(&SERIAL_LAYERS, &toolchain), || run_layers(&PARALLEL_LAYERS, &toolchain));
    println!("\n{:18}{:5} s", "build", build_duration.as_secs());
    let mut failed_names = Vec::new();
    for LayerResult { name, duration, result } in serial_results.into_iter().chain(parallel_results) {
        failed_names.extend(result.is_err().then_some(name));
        let status = result.map_or_else(|error| format!("FAILED: {error:#}"), |()| "ok".into());
        println!("{name:18}{:5} s  {status}", duration.as_secs());
    }
    println!("{:18}{:5} s", "wall time", start_time.elapsed().as_secs());
    ensure!(failed_names.is_empty(), "these layers failed: {}", failed_names.join(", "));
    Ok(())
}

/// Unlike `rayon::join`, this leaves all of rayon's threads to the two functions.
fn run_concurrently<A: Send, B>(first: impl FnOnce() -> A + Send, second: impl FnOnce() -> B) -> (A, B) {
    thread::scope(|scope| {
        let (handle, second_result) = (scope.spawn(first), second());
        (handle.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), second_result)
    })
}

fn run_layers(layers: &[Layer], toolchain: &Toolchain) -> Vec<LayerResult> {
    let run_layer = |&(name, run): &Layer| {
        let start_time = Instant::now();
        let result = run(toolchain);
        LayerResult { name, duration: start_time.elapsed(), result }
    };
    layers.iter().map(run_layer).collect()
}

fn build_gcnc() -> Result<Toolchain> {
    without_llvm::build_gcnc()?;
    // With `--examples`, cargo resolves the same features as `cargo test`, which therefore reuses the library.
    let shell = workspace::create_shell()?;
    cmd!(shell, "cargo build --package gcnc --bins --examples").run()?;
    // The layers use a copy, because `cargo test` may replace the original while they run.
    let gcnc = workspace::create_output_directory("test")?.join("gcnc");
    shell.copy_file(workspace::get_gcnc_path(Profile::Dev)?, &gcnc)?;
    Toolchain::new(gcnc)
}

/// `--workspace` would unify the features of both packages' dependencies, and so rebuild both packages.
fn run_cargo_tests(package: &str) -> Result<()> {
    let shell = workspace::create_shell()?;
    Ok(cmd!(shell, "cargo test --quiet --no-fail-fast --package {package}").run()?)
}

fn run_examples() -> Result<()> {
    let (shell, directory) =
        (workspace::create_shell()?, workspace::get_gcnc_path(Profile::Dev)?.with_file_name("examples"));
    cmd!(shell, "{directory}/jit").run()?;
    Ok(cmd!(shell, "{directory}/own_heuristic examples/chacha.ll").run()?)
}

fn run_execute_cases(toolchain: &Toolchain) -> Result<()> {
    EXECUTE_CASES.into_iter().try_for_each(|(name, limit_sets)| {
        let cases = list_files(Path::new("tests/cases").join(name), "ll")?;
        let task = ExecuteTask {
            cases,
            gpus: split_names(ALL_GPUS),
            limits: RegisterLimits::NONE,
            flags: Vec::new(),
            llc: false,
        };
        task.run_cases_with_limits(toolchain, limit_sets).with_context(|| format!("in tests/cases/{name}"))
    })
}

fn run_fuzzer(toolchain: &Toolchain, count: u64, gpus: &str, calls: Option<CallMode>) -> Result<()> {
    FuzzTask { count, seed: 0, gpus: gpus.into(), calls, llc: false, skips_reduction: true }.run_trials(toolchain)
}

fn split_names(names: &str) -> Vec<String> {
    names.split(',').map(String::from).collect()
}

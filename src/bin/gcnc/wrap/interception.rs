//! Finds the flags under which no job of a command runs LLVM's AMDGPU back end, or the reason that there are none.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use gcnc::FileType;
use serde::{Deserialize, Serialize};

use super::backend::TargetFlags;
use super::plan::{self, EMIT_BITCODE, Job, Plan, Probe};
use super::session::{Environment, SessionDirectory};

/// Earlier linker wrappers run LTO in their own process, instead of lld's.
const MIN_LINKER_WRAPPER_VERSION: u32 = 20;

/// How the front end is made to write bitcode.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Strategy {
    /// It already does, as with `-fgpu-rdc`, OpenMP and the new offload driver.
    Unchanged,
    /// Its action is overridden, so that the bitcode is exactly what LLVM's back end would have received.
    OverrideAction,
    /// LTO is enabled. This serves where the override would miss a job or reach a wrong one, as with `-save-temps`.
    EnableLto,
}

impl Strategy {
    fn get_flags(self, is_amdgpu_target: bool) -> &'static [&'static str] {
        match (self, is_amdgpu_target) {
            (Self::Unchanged, _) => &[],
            (Self::OverrideAction, true) => &["-Xclang", EMIT_BITCODE],
            // -Xarch_device rejects -Xclang, but -Wp also passes its value to -cc1.
            (Self::OverrideAction, false) => &["-Xarch_device", "-Wp,-emit-llvm-bc"],
            (Self::EnableLto, true) => &["-flto"],
            (Self::EnableLto, false) => &["-foffload-lto"],
        }
    }
}

/// An AMDGPU object or assembly file that is an output of the command, so that no linker shim sees it.
pub struct DirectOutput {
    pub path: PathBuf,
    pub file_type: FileType,
    pub source_name: String,
    pub target: TargetFlags,
}

pub struct Interception {
    pub strategy: Strategy,
    pub extra_flags: Vec<OsString>,
    pub direct_outputs: Vec<DirectOutput>,
    /// Whether the command cannot succeed without running the linker shim on AMDGPU code.
    pub expects_device_link: bool,
}

impl Interception {
    /// Returns the first strategy whose plan is valid. `plan` is that of `arguments` alone.
    pub fn select(
        plan: &Plan,
        arguments: &[OsString],
        environment: &Environment,
        directory: &SessionDirectory,
    ) -> Result<Self> {
        plan.jobs.iter().try_for_each(|job| check_supported_job(job, plan.clang_version))?;
        if plan.jobs.iter().any(Job::is_linker_wrapper) {
            let linker = plan::find_device_linker(arguments, environment)?;
            ensure!(
                directory.is_shim_path(&linker),
                "it selects its own device linker, {}; remove -B, and set COMPILER_PATH only outside gcnc wrap",
                linker.display()
            );
        }
        let try_strategy = |strategy: Strategy| {
            let extra_flags: Vec<_> = strategy.get_flags(plan.is_amdgpu_target).iter().map(OsString::from).collect();
            let plan = match plan::probe_command(arguments, &extra_flags, environment)? {
                Probe::Clang(plan) => plan,
                Probe::Failed { diagnostics, .. } => {
                    bail!("the compiler rejects {extra_flags:?}: {}", diagnostics.trim())
                }
                Probe::HostOnly => bail!("the compiler lists no jobs with {extra_flags:?}"),
            };
            check_plan(&plan, strategy, directory)?;
            let direct_outputs =
                if strategy == Strategy::OverrideAction { find_direct_outputs(&plan)? } else { Vec::new() };
            let expects_device_link = plan.must_link_amdgpu_code();
            Ok(Self { strategy, extra_flags, direct_outputs, expects_device_link })
        };
        if !plan.jobs.iter().any(Job::runs_amdgpu_backend) {
            return try_strategy(Strategy::Unchanged);
        }
        try_strategy(Strategy::OverrideAction).or_else(|error| try_strategy(Strategy::EnableLto).map_err(|_| error))
    }
}

fn check_supported_job(job: &Job, clang_version: u32) -> Result<()> {
    let triple = job.get_triple();
    ensure!(!job.targets_amd_spirv(), "the runtime compiles {triple} code with LLVM; name a GPU in --offload-arch");
    ensure!(!job.has_program_name("llc"), "the driver runs {}", job.program.display());
    if job.runs_amdgpu_backend() {
        ensure!(
            job.iter_joined_values("-working-directory").next().is_none(),
            "it resolves its outputs against -working-directory; change the directory before gcnc wrap instead"
        );
        ensure!(triple.contains("-amdhsa"), "its target is {triple}, and gcnc supports only amdgcn-amd-amdhsa");
        let mut versions = job.iter_joined_values("--amdhsa-code-object-version=");
        if let Some(version) = versions.find(|&version| version == "2" || version == "3") {
            bail!("it selects code object version {}, and gcnc writes versions 4 to 6", version.display());
        }
    }
    if job.is_linker_wrapper() {
        ensure!(
            clang_version >= MIN_LINKER_WRAPPER_VERSION,
            "the clang-linker-wrapper of clang {clang_version} generates code in its own process; use clang \
             {MIN_LINKER_WRAPPER_VERSION} or later"
        );
        ensure!(!job.has_flag("--embed-bitcode"), "with -fopenmp-target-jit, the runtime generates the code with LLVM");
        for flag in job.iter_joined_values("--device-compiler=").map(|flag| flag.to_string_lossy()) {
            ensure!(!may_select_linker(&flag), "it may select its own device linker with {flag}");
        }
    }
    Ok(())
}

/// Whether `[TRIPLE=]FLAG`, a flag for the clang that the linker wrapper runs, could take precedence over the shim.
fn may_select_linker(value: &str) -> bool {
    let flag = value.split_once('=').filter(|_| !value.starts_with(['-', '@'])).map_or(value, |(_, flag)| flag);
    let prefixes = ["--ld-path", "-fuse-ld", "-B", "--prefix", "--config", "@"];
    flag != "-fuse-ld=lld" && prefixes.iter().any(|prefix| flag.starts_with(prefix))
}

/// Fails unless every job of `plan` that would generate AMDGPU code is intercepted, and no other job is changed.
fn check_plan(plan: &Plan, strategy: Strategy, directory: &SessionDirectory) -> Result<()> {
    for job in &plan.jobs {
        if strategy == Strategy::OverrideAction && is_overridden(job) {
            ensure!(
                plan::is_amdgpu_triple(job.get_triple())
                    && job.iter_actions().next().is_some_and(plan::is_codegen_action),
                "it preprocesses in a separate job, as with -save-temps, and does not link the device code"
            );
        }
        ensure!(!job.runs_amdgpu_backend(), "the driver cannot be made to write bitcode for {}", job.get_source_name());
    }
    if let Some(job) = plan.iter_device_links().find(|job| !directory.is_shim_path(&job.program)) {
        bail!("it selects its own device linker, {}; remove -B, --ld-path or -fuse-ld", job.program.display());
    }
    ensure!(strategy != Strategy::EnableLto || plan.may_link_amdgpu_code(), "it does not link the device code");
    Ok(())
}

/// Whether `job` writes bitcode although the driver gave it another action.
fn is_overridden(job: &Job) -> bool {
    job.iter_actions().last() == Some(EMIT_BITCODE) && job.iter_actions().next() != Some(EMIT_BITCODE)
}

/// Fails if the bitcode of an overridden job would reach any tool but the linker shim.
fn find_direct_outputs(plan: &Plan) -> Result<Vec<DirectOutput>> {
    let mut direct_outputs = Vec::new();
    for (index, job) in plan.jobs.iter().enumerate().filter(|(_, job)| is_overridden(job)) {
        let source_name = job.get_source_name();
        let path = job.get_output().with_context(|| format!("the job for {source_name} has no output"))?;
        match plan.jobs[index + 1..].iter().find(|later_job| later_job.mentions_path(path)) {
            Some(consumer) => ensure!(
                consumer.is_device_link(plan.is_amdgpu_target),
                "the code for {source_name} goes to {} without being linked; to get each GPU's file, add \
                 --no-gpu-bundle-output and omit -o",
                consumer.program.display()
            ),
            None => {
                let is_assembly = job.iter_actions().next() == Some("-S");
                let file_type = if is_assembly { FileType::Assembly } else { FileType::Object };
                let target = TargetFlags::from_job(job);
                direct_outputs.push(DirectOutput { path: path.to_owned(), file_type, source_name, target });
            }
        }
    }
    Ok(direct_outputs)
}

//! Runs LLVM's hazard recognizer and wait inserter over gcnc's final code. They must find nothing to add.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use rayon::prelude::*;
use xshell::cmd;

use crate::code_object::has_matrix_cores;
use crate::corpus::CorpusSet;
use crate::operations::OperationsTask;
use crate::toolchain::{Compiler, Toolchain};
use crate::{fuzz, workspace};

/// Every generation but gfx7, which LLVM cannot disassemble.
pub const DEFAULT_GPUS: &str = "gfx803,gfx900,gfx906,gfx908,gfx90a,gfx942";
pub const DEFAULT_KERNEL_COUNT: u64 = 12;

const ORACLE_SOURCE: &str = "tools/oracle/llvm_oracle.cpp";
const LLVM_PASSES: [&str; 2] = ["post-RA-hazard-rec", "si-insert-waitcnts"];
const CASE_DIRECTORIES: [&str; 4] = ["execute", "calls", "indirect-calls", "hazards"];
/// Each case is compiled with each of these. The limits add spill code.
const CASE_FLAGS: [&[&str]; 2] = [&[], &["--max-sgpr=44", "--max-vgpr=42"]];

/// The number of findings that are printed for each pass and GPU.
const MAX_PRINTED_FINDINGS: usize = 20;

#[derive(clap::Args)]
pub struct OracleTask {
    /// The GPUs to test, separated by commas
    #[arg(long, value_delimiter = ',', default_value = DEFAULT_GPUS)]
    pub gpus: Vec<String>,
    /// The number of random kernels for each GPU. Every third has calls
    #[arg(long, default_value_t = DEFAULT_KERNEL_COUNT)]
    pub count: u64,
    /// Sets of the corpus to add, separated by commas
    #[arg(long, value_delimiter = ',')]
    pub sets: Vec<String>,
}

/// A compiled module, with the `-mattr` value that it was compiled for.
struct CompiledObject {
    path: PathBuf,
    features: String,
}

/// The output of one pass over some objects.
#[derive(Default)]
struct PassReport {
    instruction_count: usize,
    finding_count: usize,
    findings: Vec<String>,
}

impl OracleTask {
    pub fn check_code(&self, toolchain: &Toolchain) -> Result<()> {
        let directory = workspace::create_output_directory("oracle")?;
        let sets = self.sets.iter().map(|name| CorpusSet::open(name)).collect::<Result<Vec<_>>>()?;
        for set in &sets {
            ensure!(self.gpus.iter().any(|gpu| gpu == set.get_gpu()), "--gpus lacks the GPU of the set {}", set.name);
        }
        let (executable, objects) = rayon::join(build_oracle, || {
            self.gpus.par_iter().map(|gpu| self.compile_modules(toolchain, gpu, &sets, &directory.join(gpu))).collect()
        });
        let (executable, objects): (_, Result<Vec<_>>) = (executable?, objects);
        let check_gpu = |(gpu, objects): (&String, Vec<CompiledObject>)| check_objects(&executable, gpu, &objects);
        let finding_count: usize = self.gpus.par_iter().zip(objects?).map(check_gpu).sum::<Result<_>>()?;
        ensure!(finding_count == 0, "LLVM would add {finding_count} waits or wait states");
        Ok(())
    }

    /// Compiles all inputs for `gpu` into `directory`, which is emptied first.
    fn compile_modules(
        &self,
        toolchain: &Toolchain,
        gpu: &str,
        sets: &[CorpusSet],
        directory: &Path,
    ) -> Result<Vec<CompiledObject>> {
        let (shell, operation_directory) = (workspace::create_shell()?, directory.join("operations"));
        shell.remove_path(directory)?;
        let operation_files = workspace::list_files("tests/cases/operations", "ops")?;
        OperationsTask::new(operation_files, vec![gpu.to_owned()]).write_modules(&operation_directory)?;

        let mut sources = shell.read_dir(&operation_directory)?;
        for set in sets.iter().filter(|set| set.get_gpu() == gpu) {
            sources.extend(set.list_modules()?);
        }
        let mut jobs: Vec<_> = sources.into_iter().map(|source| (source, CASE_FLAGS[0])).collect();
        for name in CASE_DIRECTORIES.into_iter().chain(has_matrix_cores(gpu).then_some("mfma")) {
            for source in shell.read_dir(Path::new("tests/cases").join(name))? {
                jobs.extend(CASE_FLAGS.map(|flags| (source.clone(), flags)));
            }
        }
        let compile_case = |(index, (source, flags)): (usize, (PathBuf, &[&str]))| {
            let path = directory.join(format!("{index}-{}.o", source.file_stem().unwrap_or_default().display()));
            let flags: Vec<_> = flags.iter().map(ToString::to_string).collect();
            let result = toolchain.compile_object(Compiler::Gcnc, &source, gpu, &flags, &path)?;
            result.map_err(|message| anyhow!("{} on {gpu}: {message}", source.display()))?;
            Ok(CompiledObject { path, features: String::new() })
        };
        let compile_kernel = |seed: u64| {
            let kernel_directory = directory.join(format!("random-{seed}"));
            fs::create_dir(&kernel_directory)?;
            let (path, flags) = fuzz::compile_random_kernel(toolchain, seed, seed % 3 == 2, gpu, &kernel_directory)?;
            let features = flags.iter().find_map(|flag| flag.strip_prefix("-mattr=")).unwrap_or_default().to_owned();
            Ok(CompiledObject { path, features })
        };
        let kernels = Vec::from_iter(0..self.count).into_par_iter().map(compile_kernel);
        jobs.into_par_iter().enumerate().map(compile_case).chain(kernels).collect()
    }
}

/// Builds the oracle, unless it is up to date with its source and with LLVM's version. Returns the executable's path.
pub fn build_oracle() -> Result<PathBuf> {
    let directory = workspace::create_output_directory("oracle")?;
    let (shell, llvm_config) = (workspace::create_shell()?, workspace::find_llvm_tool("llvm-config")?);
    let (executable, stamp_path) = (directory.join("llvm_oracle"), directory.join("llvm_oracle.stamp"));
    let stamp = cmd!(shell, "{llvm_config} --version").read()? + &shell.read_file(ORACLE_SOURCE)?;
    if !executable.exists() || !fs::read_to_string(&stamp_path).is_ok_and(|stored| stored == stamp) {
        let flags = cmd!(shell, "{llvm_config} --cxxflags --ldflags --libs --system-libs").read()?;
        let flags = flags.split_whitespace();
        cmd!(shell, "c++ {ORACLE_SOURCE} {flags...} -o {executable}").run()?;
        fs::write(stamp_path, stamp)?;
    }
    Ok(executable)
}

/// Returns the number of findings in `objects`. It is an error if a pass finds nothing in the stripped control.
fn check_objects(executable: &Path, gpu: &str, objects: &[CompiledObject]) -> Result<usize> {
    let iter_control_objects = || objects.iter().filter(|object| object.path.to_string_lossy().ends_with("-control.o"));
    let mut finding_count = 0;
    for pass in LLVM_PASSES {
        let report = run_pass(executable, pass, gpu, "intact", objects.iter())?;
        let control = run_pass(executable, pass, gpu, "stripped", iter_control_objects())?;
        report.findings.iter().take(MAX_PRINTED_FINDINGS).for_each(|finding| println!("{finding}"));
        println!(
            "oracle: {pass} on {gpu}: {} findings in {} instructions; {} in the control",
            report.finding_count, report.instruction_count, control.finding_count
        );
        ensure!(control.finding_count > 0, "{pass} on {gpu} accepts the control, which has no s_waitcnt or s_nop");
        finding_count += report.finding_count;
    }
    Ok(finding_count)
}

fn run_pass<'a>(
    executable: &Path,
    pass: &str,
    gpu: &str,
    mode: &str,
    objects: impl Iterator<Item = &'a CompiledObject>,
) -> Result<PassReport> {
    let (shell, mut report, mut objects) = (workspace::create_shell()?, PassReport::default(), Vec::from_iter(objects));
    objects.sort_by_key(|object| &object.features);
    for group in objects.chunk_by(|left, right| left.features == right.features) {
        let (features, paths) = (&group[0].features, group.iter().map(|object| &object.path));
        let output = cmd!(shell, "{executable} {pass} {gpu} {features} {mode} {paths...}").read()?;
        let totals = regex!(r"total (\d+) (\d+)$").captures(&output).context("the oracle printed no totals")?;
        report.instruction_count += totals[1].parse::<usize>()?;
        report.finding_count += totals[2].parse::<usize>()?;
        report.findings.extend(output[..output.len() - totals[0].len()].lines().map(String::from));
    }
    Ok(report)
}

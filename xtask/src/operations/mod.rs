//! Runs single IR operations on many operands, and compares each result with the host's or with that of llc's code.

mod batch;
mod compare;
mod operands;
mod parser;
mod types;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use regex_lite::Regex;

use self::batch::{Batch, GROUP_SIZE, KernelVariant};
use self::parser::{Case, CaseFile, FILE_FORMAT, parse_case_file};
use crate::host;
use crate::toolchain::{Compiler, ToolResult, Toolchain};

const MAX_CASES_PER_BATCH: usize = 120;
const DEFAULT_WAVE_COUNT: usize = 4;

#[derive(clap::Args)]
#[command(after_help = FILE_FORMAT)]
pub struct OperationsTask {
    /// Files of cases
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// The GPUs to test, separated by commas
    #[arg(long, value_delimiter = ',', default_value = "gfx900")]
    gpus: Vec<String>,
    /// The number of waves of operands for each case
    #[arg(long = "waves", default_value_t = DEFAULT_WAVE_COUNT)]
    pub wave_count: usize,
    /// The seed of the operands
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Run only the cases whose IR matches this regular expression
    #[arg(long = "match")]
    pattern: Option<Regex>,
    /// Keep the intermediate files in this directory
    #[arg(long = "keep")]
    work_directory: Option<PathBuf>,
    /// Write the kernels' IR to this directory instead of running them
    #[arg(long = "emit")]
    pub emit_directory: Option<PathBuf>,
}

/// The cases of one batch, and the GPUs that run it.
struct BatchJob<'a> {
    /// The file's stem and the index of the batch's first case.
    name: String,
    file: &'a CaseFile,
    cases: Vec<&'a Case>,
    gpus: Vec<&'a str>,
    /// The variant that `--emit` writes.
    emitted_variant: KernelVariant,
}

impl OperationsTask {
    pub fn new(files: Vec<PathBuf>, gpus: Vec<String>) -> OperationsTask {
        let wave_count = DEFAULT_WAVE_COUNT;
        OperationsTask { files, gpus, wave_count, seed: 0, pattern: None, work_directory: None, emit_directory: None }
    }

    pub fn run_cases(&self, toolchain: &Toolchain) -> Result<()> {
        let (files, temporary_directory) = (self.parse_files()?, tempfile::tempdir()?);
        let (jobs, directory) =
            (self.create_jobs(&files)?, self.work_directory.as_deref().unwrap_or(temporary_directory.path()));
        let run_job =
            |job: &BatchJob| self.run_job(toolchain, job, &directory.join(&job.name)).context(job.name.clone());
        let failure_count: usize = jobs.par_iter().map(run_job).sum::<Result<_>>()?;
        println!(
            "operations: {} cases, {failure_count} failures",
            jobs.iter().map(|job| job.cases.len()).sum::<usize>()
        );
        ensure!(failure_count == 0, "operations: {failure_count} comparisons failed");
        Ok(())
    }

    /// Writes the module of each batch to `directory`.
    pub fn write_modules(&self, directory: &Path) -> Result<()> {
        fs::create_dir_all(directory)?;
        for job in self.create_jobs(&self.parse_files()?)? {
            fs::write(
                directory.join(format!("{}.ll", job.name)),
                self.create_batch(&job).format_module(job.emitted_variant),
            )?;
        }
        Ok(())
    }

    fn parse_files(&self) -> Result<Vec<CaseFile>> {
        let parse_file = |path| parse_case_file(&fs::read_to_string(path)?);
        self.files
            .iter()
            .map(|path| parse_file(path).with_context(|| format!("cannot read {}", path.display())))
            .collect()
    }

    /// Groups the selected cases of each file by their variable `gpus`, and splits each group into batches.
    fn create_jobs<'a>(&'a self, files: &'a [CaseFile]) -> Result<Vec<BatchJob<'a>>> {
        ensure!(self.wave_count > 0, "--waves must be at least 1");
        let (mut jobs, mut case_count) = (Vec::new(), 0);
        for (path, file) in self.files.iter().zip(files) {
            let is_selected = |case: &&Case| self.pattern.as_ref().is_none_or(|pattern| pattern.is_match(&case.body));
            let mut cases: Vec<_> = file.cases.iter().filter(is_selected).collect();
            cases.sort_by_key(|case| case.bindings.get("gpus"));
            for group in cases.chunk_by(|left, right| left.bindings.get("gpus") == right.bindings.get("gpus")) {
                let supported_gpus = group[0].bindings.get("gpus");
                let is_supported =
                    |gpu: &&str| supported_gpus.is_none_or(|names| names.split(' ').any(|name| name == *gpu));
                let gpus: Vec<_> = self.gpus.iter().map(String::as_str).filter(is_supported).collect();
                for (index, cases) in group.chunks(MAX_CASES_PER_BATCH).enumerate().filter(|_| !gpus.is_empty()) {
                    let name = format!("{}-{case_count}", path.file_stem().unwrap_or_default().display());
                    // Alternate batches are emitted as uniform, to cover both the SALU and the VALU.
                    let is_uniform = index % 2 == 1 && !file.uses_llc_oracle;
                    let emitted_variant = if is_uniform { KernelVariant::Uniform } else { KernelVariant::Divergent };
                    jobs.push(BatchJob { name, file, cases: cases.to_vec(), gpus: gpus.clone(), emitted_variant });
                    case_count += cases.len();
                }
            }
        }
        ensure!(case_count > 0, "no case matches --match and --gpus");
        Ok(jobs)
    }

    fn create_batch<'a>(&self, job: &'a BatchJob) -> Batch<'a> {
        Batch::new(&job.cases, &job.file.attributes, GROUP_SIZE * self.wave_count, self.seed)
    }

    /// Prints the failures of `job`, and returns their number.
    fn run_job(&self, toolchain: &Toolchain, job: &BatchJob, directory: &Path) -> Result<usize> {
        fs::create_dir_all(directory)?;
        let batch = self.create_batch(job);
        let run_on_host = || {
            let launch = batch.create_launch(KernelVariant::Host, Vec::new());
            host::launch_kernel(&batch.format_module(KernelVariant::Host), &launch, directory)
        };
        let host_buffers = (!job.file.uses_llc_oracle).then(run_on_host).transpose()?;

        let mut configurations = Vec::new();
        for (index, &gpu) in job.gpus.iter().enumerate() {
            // Approximate instructions alternate between their error bounds, except in comparisons with llc's code.
            let approximations = if index % 2 == 0 { ["high", "low"] } else { ["low", "high"] };
            let variants = match host_buffers {
                Some(_) => [KernelVariant::Divergent, KernelVariant::Uniform].into_iter().zip(approximations).collect(),
                None => vec![(KernelVariant::Divergent, "exact")],
            };
            configurations.extend(variants.into_iter().map(|(variant, approximation)| Configuration {
                gpu,
                variant,
                approximation,
            }));
        }
        let check_configuration = |configuration: Configuration| {
            let actual = configuration.compute_output(toolchain, Compiler::Gcnc, &batch, directory)?;
            let expected = match &host_buffers {
                Some(buffers) => Ok(buffers[0].clone()),
                None => configuration.compute_output(toolchain, Compiler::Llc, &batch, directory)?,
            };
            let messages = match (actual, expected) {
                (Ok(actual), Ok(expected)) => batch.find_mismatches(configuration.variant, &actual, &expected),
                (Err(message), _) => vec![message],
                (_, Err(message)) => vec![format!("llc: {message}")],
            };
            messages.iter().for_each(|message| println!("{} on {}: {message}", job.name, configuration.format_name()));
            Ok(messages.len())
        };
        configurations.into_par_iter().map(check_configuration).sum()
    }
}

/// One launch of a batch on the emulator.
struct Configuration<'a> {
    gpu: &'a str,
    variant: KernelVariant,
    /// The value of `gcnc run --approximation`.
    approximation: &'static str,
}

impl Configuration<'_> {
    fn format_name(&self) -> String {
        format!("{}{}", self.gpu, if self.variant == KernelVariant::Uniform { "-uniform" } else { "" })
    }

    /// Compiles and launches `batch` in a subdirectory of `directory`, and returns its output buffer.
    fn compute_output(
        &self,
        toolchain: &Toolchain,
        compiler: Compiler,
        batch: &Batch,
        directory: &Path,
    ) -> Result<ToolResult<Vec<u8>>> {
        let directory = directory.join(format!("{}-{compiler:?}", self.format_name()).to_lowercase());
        let (source_path, object_path) = (directory.join("k.ll"), directory.join("k.o"));
        fs::create_dir_all(&directory)?;
        fs::write(&source_path, batch.format_module(self.variant))?;
        if let Err(message) = toolchain.compile_object(compiler, &source_path, self.gpu, &[], &object_path)? {
            return Ok(Err(message));
        }
        let launch = batch.create_launch(self.variant, vec![format!("--approximation={}", self.approximation)]);
        Ok(toolchain.launch_kernel(&object_path, &launch, &directory)?.map(|mut output| output.buffers.swap_remove(0)))
    }
}

//! The fuzzer: compiles random kernels under random limits, and compares them with the same IR on the host.

mod c;
mod compile;
mod host;
mod interop;
mod ir;
mod kernel;
mod reduce;
mod split;
mod trial;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::slice;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, ensure};
use rayon::prelude::*;

use self::host::HostMode;
pub use self::interop::InteropTask;
use self::kernel::Workload;
pub use self::reduce::InterestingnessTest;
use self::trial::{Failure, Stage, Trial};
use crate::toolchain::{Compiler, ToolResult, Toolchain};
use crate::workspace::{self, ALL_GPUS};

/// The number of kernels that share one invocation of clang and one of lli.
const BATCH_SIZE: usize = 25;

#[derive(clap::Args)]
pub struct FuzzTask {
    /// The number of kernels to generate. Each runs on every GPU of --gpus
    #[arg(long, default_value_t = 1000)]
    pub count: u64,
    /// The first kernel's seed
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
    /// The GPUs to test, separated by commas
    #[arg(long, default_value = ALL_GPUS)]
    pub gpus: String,
    /// Generate device functions that each kernel calls
    #[arg(long, value_name = "HOW", num_args = 0..=1, default_missing_value = "whole")]
    pub calls: Option<CallMode>,
    /// Run llc's code instead, which tests the emulator and the generators
    #[arg(long)]
    pub llc: bool,
    /// Save the failures without reducing them
    #[arg(long = "no-shrink")]
    pub skips_reduction: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum CallMode {
    /// One compiler compiles the whole module
    Whole,
    /// llc compiles a random half of the functions, and lld links the two objects
    Mixed,
}

/// Counts the trials that neither failed nor passed under their initial limits.
#[derive(Default)]
struct TrialCounters {
    /// gcnc rejected a limit below the guaranteed minimum, and its code is correct under the limit that it suggested.
    raised_limit_count: AtomicUsize,
    /// The linked objects fail even if llc compiles both.
    skipped_count: AtomicUsize,
}

struct Finding {
    trial: Trial,
    kernel: String,
    failure: Failure,
}

impl FuzzTask {
    fn is_written_in_c(&self, seed: u64) -> bool {
        self.calls.is_none() && seed % 5 == 4
    }

    pub fn run_trials(&self, toolchain: &Toolchain) -> Result<()> {
        let (c_seeds, ir_seeds): (Vec<u64>, Vec<u64>) =
            (self.seed..self.seed + self.count).partition(|&seed| self.is_written_in_c(seed));
        let ([kernel_count, total_failure_count], counters) = ([0; 2].map(AtomicUsize::new), TrialCounters::default());
        let batches = c_seeds.chunks(BATCH_SIZE).chain(ir_seeds.chunks(BATCH_SIZE)).par_bridge().map(|seeds| {
            let findings = self.run_batch(toolchain, seeds, &counters)?;
            let failure_count = findings.len() + total_failure_count.fetch_add(findings.len(), Ordering::Relaxed);
            let previous_count = kernel_count.fetch_add(seeds.len(), Ordering::Relaxed);
            if (previous_count + seeds.len()) / 1000 > previous_count / 1000 {
                eprintln!("{} of {} kernels, {failure_count} failures", previous_count + seeds.len(), self.count);
            }
            Ok(findings)
        });
        let findings: Vec<Finding> = batches.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        self.report_findings(toolchain, &findings)?;
        let trial_count = self.count as usize * self.gpus.split(',').count();
        let (failure_count, raised_limit_count, skipped_count) =
            (findings.len(), counters.raised_limit_count.into_inner(), counters.skipped_count.into_inner());
        println!(
            "fuzz: {} passed, {raised_limit_count} passed only after a rejected limit was raised, \
             {failure_count} failed, {skipped_count} skipped because they also fail with llc",
            trial_count - failure_count - raised_limit_count - skipped_count
        );
        ensure!(findings.is_empty(), "{failure_count} trials failed");
        Ok(())
    }

    fn run_batch(&self, toolchain: &Toolchain, seeds: &[u64], counters: &TrialCounters) -> Result<Vec<Finding>> {
        let temporary_directory = tempfile::tempdir()?;
        let directory = temporary_directory.path();
        let batch = if self.is_written_in_c(seeds[0]) {
            c::generate_batch(seeds)?
        } else {
            ir::generate_batch(seeds, self.calls)
        };
        let workloads: Vec<_> = seeds.iter().map(|&seed| Workload::new(seed)).collect();
        let batch_outputs = host::run_workloads(&batch.module, &workloads, HostMode::Sequential, directory)?;
        let compiler = Compiler::from_llc_flag(self.llc);

        let mut findings = Vec::new();
        for (index, (kernel, workload)) in batch.kernels.iter().zip(&workloads).enumerate() {
            let expected = match &batch_outputs {
                Ok(outputs) => Ok(outputs[index].clone()),
                Err(_) => run_single_workload(kernel, workload, directory)?,
            };
            for gpu in self.gpus.split(',') {
                let mut trial = Trial::generate_random(workload.seed, gpu, compiler, self.calls.is_some());
                if self.calls == Some(CallMode::Mixed) {
                    trial.assign_functions_to_llc(kernel);
                }
                let initial_limits = trial.limits;
                let failure = match &expected {
                    Ok(expected) => trial.check_kernel(toolchain, kernel, workload, expected, directory)?,
                    Err(message) => Some(Failure { stage: Stage::Host, message: message.clone() }),
                };
                if let (Some(_), Ok(expected), Some(CallMode::Mixed), false) =
                    (&failure, &expected, self.calls, self.llc)
                    && trial.with_llc().check_kernel(toolchain, kernel, workload, expected, directory)?.is_some()
                {
                    counters.skipped_count.fetch_add(1, Ordering::Relaxed);
                    continue;
                }
                counters
                    .raised_limit_count
                    .fetch_add(usize::from(failure.is_none() && trial.limits != initial_limits), Ordering::Relaxed);
                findings.extend(failure.map(|failure| Finding { trial, kernel: kernel.clone(), failure }));
            }
        }
        Ok(findings)
    }

    /// Saves every failure. Prints and reduces the smallest of those that share a signature.
    fn report_findings(&self, toolchain: &Toolchain, findings: &[Finding]) -> Result<()> {
        let directory = workspace::create_output_directory("fuzz")?;
        let get_path = |trial: &Trial| directory.join(format!("{}-{}.ll", trial.seed, trial.gpu));
        let mut groups: BTreeMap<String, Vec<&Finding>> = BTreeMap::new();
        for finding in findings {
            finding.trial.save_file(&finding.kernel, &get_path(&finding.trial))?;
            groups.entry(finding.failure.compute_signature()).or_default().push(finding);
        }
        for group in groups.values_mut() {
            group.sort_by_key(|finding| (finding.kernel.len(), get_path(&finding.trial)));
            let Finding { trial, failure, .. } = group[0];
            println!("{failure}");
            if !self.skips_reduction && failure.stage != Stage::Host {
                reduce::reduce_file(toolchain, &get_path(trial), failure)?;
            }
            println!("    cargo xtask replay {}", get_path(trial).display());
            if group.len() > 1 {
                let names: Vec<_> = group[1..]
                    .iter()
                    .take(8)
                    .map(|other| format!("{}-{}", other.trial.seed, other.trial.gpu))
                    .collect();
                println!("    and {} similar failures, such as {}", group.len() - 1, names.join(" "));
            }
        }
        Ok(())
    }
}

/// Compiles the kernel of `seed` in `directory`, under its random limits. Returns the object's path and its flags.
pub fn compile_random_kernel(
    toolchain: &Toolchain,
    seed: u64,
    has_calls: bool,
    gpu: &str,
    directory: &Path,
) -> Result<(PathBuf, Vec<String>)> {
    let batch = ir::generate_batch(&[seed], has_calls.then_some(CallMode::Whole));
    let mut trial = Trial::generate_random(seed, gpu, Compiler::Gcnc, has_calls);
    match trial.compile_kernel(toolchain, &batch.kernels[0], directory)? {
        None => Ok((directory.join("kernel.o"), trial.flags)),
        Some(failure) => anyhow::bail!("seed {seed} on {gpu}: {failure}"),
    }
}

/// Kernels, both combined into one module and as separate modules.
struct KernelBatch {
    module: String,
    kernels: Vec<String>,
}

fn run_single_workload(kernel: &str, workload: &Workload, directory: &Path) -> Result<ToolResult<Vec<u8>>> {
    Ok(host::run_workloads(kernel, slice::from_ref(workload), HostMode::Sequential, directory)?
        .map(|mut outputs| outputs.remove(0)))
}

#[derive(clap::Args)]
pub struct ReplayTask {
    /// Kernels that `fuzz` saved
    #[arg(required = true)]
    pub files: Vec<PathBuf>,
    /// Reduce the failing files, overwriting them
    #[arg(long = "shrink")]
    pub reduces_failures: bool,
}

impl ReplayTask {
    pub fn replay_files(&self, toolchain: &Toolchain) -> Result<()> {
        let directory = workspace::create_output_directory("replay")?;
        let mut failure_count = 0;
        for path in &self.files {
            let (mut trial, kernel) = Trial::load_file(path)?;
            let workload = Workload::new(trial.seed);
            let expected = run_single_workload(&kernel, &workload, &directory)?.map_err(anyhow::Error::msg)?;
            if let Some(failure) = trial.check_kernel(toolchain, &kernel, &workload, &expected, &directory)? {
                failure_count += 1;
                println!("{}: {failure}", path.display());
                if self.reduces_failures {
                    reduce::reduce_file(toolchain, path, &failure)?;
                }
            }
        }
        println!("replay: {} passed, {failure_count} failed", self.files.len() - failure_count);
        ensure!(failure_count == 0, "{failure_count} saved kernels failed");
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn generated_kernels_are_well_defined_and_write_results() -> Result<()> {
        let directory = tempfile::tempdir()?;
        let seeds: Vec<u64> = (0..12).collect();
        let workloads: Vec<_> = seeds.iter().map(|&seed| Workload::new(seed)).collect();
        for batch in [
            ir::generate_batch(&seeds, None),
            ir::generate_batch(&seeds, Some(CallMode::Whole)),
            c::generate_batch(&seeds)?,
        ] {
            let run_on_host = |mode| {
                host::run_workloads(&batch.module, &workloads, mode, directory.path())?.map_err(anyhow::Error::msg)
            };
            let outputs = run_on_host(HostMode::Sequential)?;
            assert!(outputs == run_on_host(HostMode::Adversarial)?);
            assert!(outputs.iter().all(|output| output.iter().any(|&byte| byte != 0)));
            assert!(
                run_single_workload(&batch.kernels[3], &workloads[3], directory.path())?.as_ref() == Ok(&outputs[3])
            );
        }
        Ok(())
    }

    #[test]
    fn a_kernel_depends_only_on_its_seed() {
        assert_eq!(ir::generate_batch(&[1, 2, 3], None).kernels[2], ir::generate_batch(&[3], None).kernels[0]);
    }
}

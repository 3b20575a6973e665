//! Tests calls between gcnc's code and llc's, linked by lld, for each signature in `signatures.txt`.

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use super::host::{self, HostMode};
use super::ir::{self, Signature};
use super::kernel::Workload;
use super::trial::Trial;
use crate::outcome::{Outcome, OutcomeCounts};
use crate::toolchain::{Compiler, Toolchain};
use crate::workspace::{self, ALL_GPUS};

#[derive(clap::Args)]
pub struct InteropTask {
    /// The GPUs to test, separated by commas
    #[arg(long, value_delimiter = ',', default_value = ALL_GPUS)]
    pub gpus: Vec<String>,
    /// Run each signature on only one of the GPUs, round-robin
    #[arg(long = "in-turn")]
    pub is_round_robin: bool,
    /// Have llc compile both objects, which tests the emulator and the tests
    #[arg(long)]
    pub llc: bool,
}

impl InteropTask {
    pub fn run_trials(&self, toolchain: &Toolchain) -> Result<()> {
        let lines = include_str!("signatures.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
        // A whole wave and a partial one.
        let workloads = (0..).map(Workload::new).filter(|workload| (65..128).contains(&workload.group_size));
        let (lines, workloads): (Vec<_>, Vec<_>) = lines.zip(workloads).unzip();
        let generate_chain = |(line, workload): (&&str, &Workload)| {
            Ok(ir::generate_call_chain(workload.seed, &line.parse::<Signature>().with_context(|| line.to_string())?))
        };
        let chains = lines.iter().zip(&workloads).map(generate_chain).collect::<Result<Vec<_>>>()?;
        let combined_module: String = chains.iter().map(|(module, _)| module.as_str()).collect();
        let output_directory = workspace::create_output_directory("interop")?;
        let expected = host::run_workloads(&combined_module, &workloads, HostMode::Sequential, &output_directory)?
            .map_err(anyhow::Error::msg)?;

        let mut trials = Vec::new();
        let compiler = Compiler::from_llc_flag(self.llc);
        for (index, (_, [kernel, outer, inner])) in chains.iter().enumerate() {
            let gpus = if self.is_round_robin { &self.gpus[index % self.gpus.len()..][..1] } else { &self.gpus };
            for gpu in gpus {
                let mut partitions = vec![vec![outer.clone()], vec![kernel.clone(), inner.clone()]];
                // On most GPUs llc can receive `inreg` arguments but not pass them, so the other partitions drop the
                // attribute.
                partitions.extend(lines[index].contains("inreg").then(|| vec![inner.clone()]));
                for llc_functions in partitions {
                    trials
                        .push((index, Trial::with_llc_functions(workloads[index].seed, gpu, compiler, llc_functions)));
                }
            }
        }
        let run_trial = |(index, mut trial): (usize, Trial)| {
            let (module, directory) = (&chains[index].0, tempfile::tempdir()?);
            let failure =
                trial.check_kernel(toolchain, module, &workloads[index], &expected[index], directory.path())?;
            let Some(failure) = failure else { return Ok(Outcome::Passed) };
            if !self.llc
                && trial
                    .with_llc()
                    .check_kernel(toolchain, module, &workloads[index], &expected[index], directory.path())?
                    .is_some()
            {
                println!("{} is skipped on {}: it fails with llc on both sides too", lines[index], trial.gpu);
                return Ok(Outcome::Skipped);
            }
            let path =
                output_directory.join(format!("{}-{}.ll", trial.gpu, trial.llc_functions[0].trim_start_matches('@')));
            trial.save_file(module, &path)?;
            let (line, llc_names) = (lines[index], trial.llc_functions.join(" and "));
            println!("{line}, with {llc_names} from llc: {failure}\n    cargo xtask replay {}", path.display());
            Ok(Outcome::Failed)
        };
        let outcomes = trials.into_par_iter().map(run_trial).collect::<Result<Vec<_>>>()?;
        let counts = OutcomeCounts::new(&outcomes);
        counts.report_result("interop")?;
        ensure!(20 * counts.skipped < counts.passed, "interop: too many trials are skipped: {counts}");
        Ok(())
    }
}

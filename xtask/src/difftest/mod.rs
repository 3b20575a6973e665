//! Differential testing: runs each corpus kernel from gcnc and from llc on the same generated arguments, and compares
//! all memory.

mod arguments;
mod compare;
mod hashcat;
mod product;
mod scalar_type;
mod signature;
mod totals;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use self::compare::{ModuleComparison, Outcome};
use self::signature::Kernel;
use self::totals::ExecutionTotals;
use crate::corpus::CorpusSet;
use crate::limits::RegisterLimits;
use crate::toolchain::Toolchain;

const ALL_SETS: &str = "opencl-gfx700,opencl-gfx803,opencl-gfx900,opencl-gfx90a,opencl-gfx942,\
    opencl-calls-gfx900,opencl-noinline-gfx900,tinygrad-gfx942,triton-gfx942";

/// The percentage of a set's non-empty kernels that must not be skipped.
const MIN_COMPARED_PERCENT: usize = 90;

#[derive(clap::Args)]
pub struct DifftestTask {
    /// The corpus's sets, separated by commas
    #[arg(long, value_delimiter = ',', default_value = ALL_SETS)]
    pub sets: Vec<String>,
    /// Run only the kernels whose MODULE:KERNEL contains this substring
    #[arg(long)]
    pub only: Option<String>,
    #[command(flatten)]
    pub limits: RegisterLimits,
    /// Run the code of `llc -O1` instead of gcnc's, which tests the emulator and the launches
    #[arg(long)]
    pub llc: bool,
    /// Print each kernel's statistics, and with --only each command
    #[arg(long, short)]
    pub verbose: bool,
}

impl DifftestTask {
    /// Whether to print each command and keep its files.
    pub fn echoes_commands(&self) -> bool {
        self.verbose && self.only.is_some()
    }

    pub fn compare_sets(&self, toolchain: &Toolchain) -> Result<()> {
        let (mut passed, mut failed, mut skipped) = (0, 0, 0);
        let mut undertested_sets = Vec::new();
        for name in &self.sets {
            let set = CorpusSet::open(name)?;
            let modules =
                set.list_modules()?.into_iter().par_bridge().map(|path| self.compare_module(toolchain, &set, &path));
            let mut outcomes: Vec<_> = modules.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
            outcomes.sort_by_key(|(kernel, _)| kernel.format_full_name());
            let [match_count, mismatch_count, skip_count] = self.print_results(&set, &outcomes);
            (passed, failed, skipped) = (passed + match_count, failed + mismatch_count, skipped + skip_count);

            // hashcat's kernels contain most of the corpus's instructions.
            let is_skipped_hashcat_kernel = |(kernel, outcome): &(Kernel, _)| {
                kernel.module.starts_with("hashcat") && matches!(outcome, Outcome::Skipped(_))
            };
            if 100 * (match_count + mismatch_count) < MIN_COMPARED_PERCENT * outcomes.len()
                || outcomes.iter().any(is_skipped_hashcat_kernel)
            {
                undertested_sets.push(name.as_str());
            }
        }
        println!("difftest: {passed} passed, {failed} failed, {skipped} skipped");
        ensure!(failed == 0, "{failed} kernels differ");
        ensure!(undertested_sets.is_empty(), "too many kernels are skipped in {}", undertested_sets.join(", "));
        ensure!(passed > 0, "no kernel was compared");
        Ok(())
    }

    fn compare_module(&self, toolchain: &Toolchain, set: &CorpusSet, path: &Path) -> Result<Vec<(Kernel, Outcome)>> {
        let (module, text) =
            (path.file_stem().context("a module has a name")?.to_string_lossy(), fs::read_to_string(path)?);
        let mut kernels = signature::parse_kernels(&module, &text)?;
        kernels.retain(|kernel| {
            !kernel.is_empty && self.only.as_ref().is_none_or(|substring| kernel.format_full_name().contains(substring))
        });
        if kernels.is_empty() {
            return Ok(Vec::new());
        }
        let comparison = ModuleComparison::compile_module(toolchain, self, set, &module, &text)?;
        kernels.into_iter().map(|kernel| comparison.compare_kernel(&kernel).map(|outcome| (kernel, outcome))).collect()
    }

    /// Prints the results of `set`, and returns the numbers of kernels that match, differ and are skipped.
    fn print_results(&self, set: &CorpusSet, outcomes: &[(Kernel, Outcome)]) -> [usize; 3] {
        let (mut exact_count, mut inexact_count, mut product_count, mut mismatch_count, mut skip_count) =
            (0, 0, 0, 0, 0);
        let mut totals = ExecutionTotals::default();
        for (kernel, outcome) in outcomes {
            let name = format!("{}/{}", set.name, kernel.format_full_name());
            match outcome {
                Outcome::Matches(summary) => {
                    *(if summary.used_tolerance { &mut inexact_count } else { &mut exact_count }) += 1;
                    product_count += usize::from(summary.checked_product);
                    totals.merge_from(&summary.totals);
                    if self.verbose {
                        println!(
                            "{name}: {} bytes written; {}",
                            summary.bytes_written,
                            summary.totals.format_single_line()
                        );
                    }
                }
                Outcome::Differs(reason) => {
                    mismatch_count += 1;
                    println!("{name} FAILS: {reason}");
                }
                Outcome::Skipped(reason) => {
                    skip_count += 1;
                    println!("{name} is skipped: {reason}");
                }
            }
        }
        if !outcomes.is_empty() {
            println!(
                "{}: of {} kernels, {exact_count} match exactly and {inexact_count} within tolerance, \
                 {mismatch_count} fail, {skip_count} are skipped; {product_count} match a host product\n{totals}",
                set.name,
                outcomes.len()
            );
        }
        [exact_count + inexact_count, mismatch_count, skip_count]
    }
}

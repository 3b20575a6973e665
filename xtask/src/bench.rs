//! Compares compile time and code quality with llc's on the corpus, after a correctness check.

use std::slice;

use anyhow::Result;

use crate::corpus::CorpusSet;
use crate::difftest::DifftestTask;
use crate::score::{ScoreOptions, score_directories};
use crate::toolchain::Toolchain;

#[derive(clap::Args)]
pub struct BenchTask {
    /// The corpus's sets, separated by commas
    #[arg(long, value_delimiter = ',', default_value = "opencl-gfx900,opencl-gfx942,tinygrad-gfx942,triton-gfx942")]
    sets: Vec<String>,
    #[command(flatten)]
    options: ScoreOptions,
}

impl BenchTask {
    pub fn score_sets(&self, toolchain: &Toolchain) -> Result<()> {
        let sets = self.sets.iter().map(|name| CorpusSet::open(name)).collect::<Result<Vec<_>>>()?;

        // The score does not detect miscompilations.
        println!("Checking clblast-sgemm-64 against a product computed on the host");
        let (only, limits) = (Some("clblast-sgemm-64:".into()), self.options.limits);
        DifftestTask { sets: vec!["opencl-gfx900".into()], only, limits, llc: false, verbose: false }
            .compare_sets(toolchain)?;

        for CorpusSet { name, directory } in &sets {
            println!("\n{name}");
            score_directories(toolchain, slice::from_ref(directory), &self.options)?;
        }
        Ok(())
    }
}

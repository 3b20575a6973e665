//! The subcommands of the `lab` feature, and the flags and helpers that `gcnc sweep` and `gcnc tune` share.

pub mod explain;
mod manifest;
pub mod sweep;
pub mod tune;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use gcnc::Sweep;
use indicatif::{ProgressBar, ProgressStyle};

use crate::flags::CodeFlags;
use crate::{directory, files};

#[derive(clap::Args)]
pub struct ExperimentFlags {
    /// The directory for the results
    #[arg(long = "out", value_name = "DIR")]
    pub output_directory: PathBuf,
    /// The SGPR limits [default: each kernel's own]
    #[arg(long, value_name = "N,...", value_delimiter = ',')]
    sgpr: Vec<u32>,
    /// The VGPR limits [default: each kernel's own]
    #[arg(long, value_name = "N,...", value_delimiter = ',')]
    vgpr: Vec<u32>,
    #[command(flatten)]
    pub code_flags: CodeFlags,
}

impl ExperimentFlags {
    pub fn create_sweep(&self, paths: &[PathBuf]) -> Result<Sweep> {
        let mut sweep = Sweep::default();
        sweep.options = self.code_flags.to_parallel_options(Path::new(""))?;
        (sweep.sgprs, sweep.vgprs) = (self.sgpr.clone(), self.vgpr.clone());
        for path in paths {
            sweep.add(&files::format_path(path), files::read_file(path)?);
        }
        Ok(sweep)
    }

    pub fn create_output_directory(&self) -> Result<()> {
        std::fs::create_dir_all(&self.output_directory)
            .with_context(|| format!("cannot create the directory {}", self.output_directory.display()))
    }
}

/// A directory stands for the `.ll` and `.bc` files under it.
pub fn list_input_files(inputs: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for input in inputs {
        if !input.is_dir() {
            paths.push(input.clone());
            continue;
        }
        let previous_count = paths.len();
        let is_ir = |path: &Path| directory::has_extension(path, &["ll", "bc"]);
        paths.extend(directory::list_files(input, is_ir)?.into_iter().filter(|path| is_ir(path)));
        ensure!(paths.len() > previous_count, "{}: the directory holds no .ll or .bc file", input.display());
    }
    Ok(paths)
}

/// The bar is drawn only on a terminal.
pub fn create_progress_bar(length: usize, unit: &str) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template(&format!("{{bar:40}} {{pos}}/{{len}} {unit}, {{eta}} left"))?;
    Ok(ProgressBar::new(length as u64).with_style(style).with_finish(indicatif::ProgressFinish::AndClear))
}

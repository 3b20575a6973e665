//! `gcnc completions` and `gcnc manual`: generate the files that a package installs beside the command.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::Shell;

use crate::{Cli, output};

#[derive(clap::Args)]
pub struct CompletionsArgs {
    /// The shell that will read the script
    shell: Shell,
}

pub fn print_completions(args: CompletionsArgs) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "gcnc", &mut script);
    output::print_stdout(script)?;
    Ok(ExitCode::SUCCESS)
}

#[derive(clap::Args)]
pub struct ManualArgs {
    /// The directory for gcnc.1 and a page for each subcommand
    #[arg(value_name = "DIR")]
    output_directory: PathBuf,
}

pub fn write_man_pages(ManualArgs { output_directory }: ManualArgs) -> Result<ExitCode> {
    std::fs::create_dir_all(&output_directory)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), &output_directory))
        .with_context(|| format!("cannot write the man pages in {}", output_directory.display()))?;
    Ok(ExitCode::SUCCESS)
}

//! `gcnc explain`: shows why kernels spill.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use gcnc::lab::Explanation;

use crate::flags::CodeFlags;
use crate::{files, output, overlap};

#[derive(clap::Args)]
pub struct Args {
    /// LLVM IR (.ll or .bc) or MIR; - is standard input
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// Also write an HTML page, with the complete tables and the live intervals beside the code
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Print N rows of each table; 0 is all
    #[arg(long, value_name = "N", default_value_t = 12)]
    rows: usize,
    #[command(flatten)]
    code_flags: CodeFlags,
}

pub fn explain_module(args: Args) -> Result<ExitCode> {
    let outputs = args.html.as_deref().into_iter().chain([Path::new("-")]);
    overlap::check_outputs(args.code_flags.link.iter().chain([&args.input]), outputs)?;
    let explanation =
        Explanation::new(&files::read_file(&args.input)?, &args.code_flags.to_parallel_options(&args.input)?)?;
    if let Some(path) = &args.html {
        output::write_file(path, explanation.to_html()?.as_bytes())?;
    }
    if !args.html.as_deref().is_some_and(files::is_standard_stream) {
        output::print_stdout(explanation.to_text(if args.rows == 0 { usize::MAX } else { args.rows }))?;
    }
    Ok(ExitCode::SUCCESS)
}

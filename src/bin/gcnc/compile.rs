//! `gcnc` with no subcommand: compiles one file, with the flags of `llc`.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use gcnc::{FileType, Heuristic, Options};

use crate::flags::CodeFlags;
use crate::{directory, files, output, overlap};

#[derive(clap::Args)]
pub struct Args {
    /// LLVM IR (.ll or .bc) or MIR; - is standard input
    #[arg(value_name = "IN", default_value = "-")]
    input: PathBuf,
    /// The output file; - is standard output [default: IN with the extension .s, .o or .hsaco]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// The format of the output
    #[arg(long, value_enum, value_name = "TYPE", default_value = "asm")]
    filetype: OutputFormat,
    /// Let an hsaco leave undefined symbols to the loader
    #[arg(long)]
    allow_undefined: bool,
    /// List the spill heuristics
    #[arg(long)]
    list_heuristics: bool,
    /// List the passes in order; PASS,N is a later run of a repeated pass
    #[arg(long)]
    list_passes: bool,
    #[command(flatten)]
    code_flags: CodeFlags,
    #[command(flatten)]
    debug_flags: DebugFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum OutputFormat {
    /// Assembly text
    Asm,
    /// A relocatable object
    Obj,
    /// A code object that the runtime can load
    Hsaco,
    /// No output, although every pass runs
    Null,
}

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Debugging")]
pub struct DebugFlags {
    /// Stop after this pass; the result is the code as text, whatever the file type
    #[arg(long, value_name = "PASS")]
    stop_after: Option<String>,
    /// Stop before this pass
    #[arg(long, value_name = "PASS", conflicts_with = "stop_after")]
    stop_before: Option<String>,
    /// Resume from text that was printed before this pass
    #[arg(long, value_name = "PASS", conflicts_with = "start_after")]
    start_before: Option<String>,
    /// Resume from text that was printed after this pass
    #[arg(long, value_name = "PASS")]
    start_after: Option<String>,
    /// Run only these passes, or none; the result is the code as text
    #[arg(long, value_name = "PASS", value_delimiter = ',')]
    #[arg(conflicts_with_all = ["stop_after", "stop_before", "start_after", "start_before"])]
    run_pass: Vec<String>,
    /// Omit default values from printed MIR
    #[arg(long)]
    simplify_mir: bool,
    /// Show each kernel and function after each pass
    #[arg(long)]
    print_after_all: bool,
    /// Show each kernel and function before each pass
    #[arg(long)]
    print_before_all: bool,
    /// Show each kernel and function after these passes
    #[arg(long, value_name = "PASS", action = clap::ArgAction::Append)]
    print_after: Vec<String>,
    /// Show each kernel and function before these passes
    #[arg(long, value_name = "PASS", action = clap::ArgAction::Append)]
    print_before: Vec<String>,
    /// Show the counters of each pass
    #[arg(long)]
    stats: bool,
    /// Show the time that each pass took
    #[arg(long)]
    time_passes: bool,
    /// Verify each kernel and function after each pass
    #[arg(long)]
    verify_machineinstrs: bool,
    /// Show each kernel's registers, scratch, LDS and occupancy
    #[arg(long, value_name = "REMARKS", value_parser = ["kernel-resource-usage"])]
    pass_remarks_analysis: Option<String>,
    /// Write each eviction decision, with its candidates' features, as JSON Lines
    #[cfg(feature = "lab")]
    #[arg(long, value_name = "FILE")]
    spill_log: Option<PathBuf>,
    /// Show the metadata note as YAML
    #[arg(long)]
    amdgpu_dump_hsa_metadata: bool,
    /// Check that the note round-trips through YAML and MessagePack
    #[arg(long)]
    amdgpu_verify_hsa_metadata: bool,
}

impl DebugFlags {
    /// Whether every pass runs, and no file is written but the result.
    pub fn is_diagnostic_only(&self) -> bool {
        let has_spill_log = cfg_select! { feature = "lab" => { self.spill_log.is_some() } _ => { false } };
        let pipeline_bounds = [&self.start_before, &self.start_after, &self.stop_before, &self.stop_after];
        !has_spill_log && self.run_pass.is_empty() && pipeline_bounds.into_iter().all(Option::is_none)
    }

    pub fn update_options(self, Options { passes, diagnostics, .. }: &mut Options) {
        passes.stop_after = self.stop_after;
        passes.start_after = self.start_after;
        passes.stop_before = self.stop_before;
        passes.start_before = self.start_before;
        passes.print_before = self.print_before;
        passes.print_after = self.print_after;
        passes.only = self.run_pass;
        passes.simplify_mir = self.simplify_mir;
        diagnostics.print_after_all = self.print_after_all;
        diagnostics.print_before_all = self.print_before_all;
        diagnostics.statistics = self.stats;
        diagnostics.time_passes = self.time_passes;
        diagnostics.verify_passes = self.verify_machineinstrs;
        diagnostics.resource_remarks = self.pass_remarks_analysis.is_some();
        diagnostics.dump_metadata = self.amdgpu_dump_hsa_metadata;
        diagnostics.verify_metadata = self.amdgpu_verify_hsa_metadata;
    }
}

pub fn compile_file(args: Args) -> Result<ExitCode> {
    if args.list_passes {
        output::print_stdout(gcnc::internal::list_passes().join("\n") + "\n")?;
        return Ok(ExitCode::SUCCESS);
    }
    if args.list_heuristics {
        let format_line = |heuristic: &Heuristic| format!("{:13} {}\n", heuristic.name(), heuristic.summary());
        output::print_stdout(Heuristic::built_in().iter().map(format_line).collect::<String>())?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut options = args.code_flags.to_options(&args.input)?;
    let spill_log_path =
        cfg_select! { feature = "lab" => { args.debug_flags.spill_log.clone() } _ => { None::<PathBuf> } };
    args.debug_flags.update_options(&mut options);
    options.skip_free = true;
    let prints_code = options.passes.prints_text();
    let (file_type, extension) = match args.filetype {
        OutputFormat::Null => (FileType::Null, None),
        OutputFormat::Obj if !prints_code => (FileType::Object, Some("o")),
        OutputFormat::Hsaco if !prints_code => (FileType::Hsaco, Some("hsaco")),
        _ => (FileType::Assembly, Some("s")),
    };
    options.file_type = file_type;
    options.allow_undefined = args.allow_undefined;
    let output_path =
        extension.map(|extension| args.output.unwrap_or_else(|| get_default_output_path(&args.input, extension)));
    let is_terminal_output =
        output_path.as_deref().is_some_and(files::is_standard_stream) && io::stdout().is_terminal();
    ensure!(
        !is_terminal_output || file_type == FileType::Assembly,
        "cannot write a code object to a terminal; name a file with -o"
    );
    overlap::check_outputs(
        args.code_flags.link.iter().chain([&args.input]),
        output_path.iter().chain(&spill_log_path),
    )?;

    let mut log = String::new();
    let source = files::read_file(&args.input)?;
    if source.trim_ascii().is_empty() {
        output::print_warning("the input is empty, so the result has no kernels");
    }
    let result = gcnc::compile_with_log(&source, &options, &mut log);
    output::print_stderr(&log);
    let bytes = result?.bytes;
    let spill_log = cfg_select! {
        feature = "lab" => {
            spill_log_path.is_some().then(|| gcnc::internal::generate_decision_log(&source, &options)).transpose()?
        }
        _ => { None::<String> }
    };
    let spill_log = spill_log_path.as_deref().zip(spill_log.as_deref().map(str::as_bytes));
    output::write_files(spill_log.into_iter().chain(output_path.as_deref().map(|path| (path, &bytes[..]))))?;
    Ok(ExitCode::SUCCESS)
}

/// An unknown extension of `input` is kept, so that the input is never overwritten.
fn get_default_output_path(input: &Path, extension: &str) -> PathBuf {
    if files::is_standard_stream(input) {
        return input.to_owned();
    }
    let has_known_extension = directory::has_extension(input, &["ll", "bc", "mir"]);
    let mut path = if has_known_extension { input.with_extension("") } else { input.to_owned() }.into_os_string();
    path.push(format!(".{extension}"));
    path.into()
}

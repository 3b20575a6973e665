//! The `gcnc` command.

mod command_line;
mod compile;
#[cfg(all(feature = "llvm", target_os = "linux"))]
mod crash_guard;
mod diff;
mod directory;
mod files;
mod flags;
#[cfg(all(feature = "llvm", target_os = "linux", target_env = "gnu"))]
mod heap;
mod help_files;
mod kernel_argument;
#[cfg(feature = "lab")]
mod lab;
mod out_of_memory;
mod output;
mod overlap;
mod report;
mod run;
mod update_checks;
mod wrap;

use std::process::ExitCode;
use std::sync::LazyLock;

use clap::{Parser, Subcommand};
// Cargo cannot make a dependency conditional on both `cli` and `lab`.
#[cfg(not(feature = "lab"))]
use indicatif as _;

static VERSION: LazyLock<String> = LazyLock::new(|| {
    #[cfg(feature = "llvm")]
    let llvm = {
        let (major, minor, patch) = gcnc::llvm_version();
        format!("reads the IR of LLVM {major}.{minor}.{patch}")
    };
    #[cfg(not(feature = "llvm"))]
    let llvm = "built without LLVM";
    format!("{} ({llvm})", env!("CARGO_PKG_VERSION"))
});

const HELP_FOOTER: &str = "Without a subcommand, gcnc compiles IN. As in llc, a long flag takes one dash or two.

The exit status is 0 for success; 1 for bad input, an impossible limit, a fault in a run or a regression in a diff; \
    and 2 for bad usage.";

/// A compiler back end for AMD GCN GPUs
#[derive(Parser)]
#[command(version = VERSION.as_str(), after_help = HELP_FOOTER)]
#[command(args_conflicts_with_subcommands = true, args_override_self = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    compile: compile::Args,
}

#[derive(Subcommand)]
#[allow(clippy::large_enum_variant, reason = "each process has only one value")]
enum Command {
    /// Run a clang or hipcc command with gcnc as its AMDGPU back end
    Wrap(wrap::Args),
    /// Run a kernel on the emulator
    Run(run::Args),
    /// Show the registers, spills, memory and occupancy of the kernels in code objects
    Report(report::Args),
    /// Compare two sets of kernels; exit 1 if one gained spills or scratch, or lost occupancy
    Diff(diff::Args),
    /// Show where register pressure peaks, what spills and why, and what other limits would change
    #[cfg(feature = "lab")]
    Explain(lab::explain::Args),
    /// Compare spill heuristics over kernels and register limits
    #[cfg(feature = "lab")]
    Sweep(lab::sweep::Args),
    /// Search for the weights of a spill formula
    #[cfg(feature = "lab")]
    Tune(lab::tune::Args),
    /// Write the FileCheck lines of lit tests from what gcnc prints
    UpdateChecks(update_checks::Args),
    /// Print the script that completes gcnc's flags in a shell
    Completions(help_files::CompletionsArgs),
    /// Write the man pages
    Manual(help_files::ManualArgs),
}

fn run_command(cli: Cli) -> anyhow::Result<ExitCode> {
    let Some(command) = cli.command else { return compile::compile_file(cli.compile) };
    match command {
        Command::Wrap(args) => wrap::wrap_command(args),
        Command::Run(args) => run::run_kernel(args),
        Command::Report(args) => report::print_report(args),
        Command::Diff(args) => diff::print_diff(args),
        #[cfg(feature = "lab")]
        Command::Explain(args) => lab::explain::explain_module(args),
        #[cfg(feature = "lab")]
        Command::Sweep(args) => lab::sweep::sweep_heuristics(args),
        #[cfg(feature = "lab")]
        Command::Tune(args) => lab::tune::tune_formula(args),
        Command::UpdateChecks(args) => update_checks::update_checks(args),
        Command::Completions(args) => help_files::print_completions(args),
        Command::Manual(args) => help_files::write_man_pages(args),
    }
}

fn main() -> ExitCode {
    #[cfg(all(feature = "llvm", target_os = "linux", target_env = "gnu"))]
    heap::configure_heap();
    #[cfg(feature = "llvm")]
    out_of_memory::install_llvm_handlers();
    let result = if wrap::is_linker_shim() {
        wrap::run_linker_shim()
    } else {
        run_command(command_line::parse_arguments(std::env::args_os().collect()).unwrap_or_else(|error| error.exit()))
    };
    result.unwrap_or_else(|error| {
        output::print_error(format_args!("{error:#}"));
        ExitCode::FAILURE
    })
}

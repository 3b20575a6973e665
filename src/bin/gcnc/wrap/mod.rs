//! `gcnc wrap`: runs a clang or hipcc command with gcnc as its AMDGPU back end.
//!
//! The driver's `-###` output lists its jobs ([`plan`]). Added flags make the jobs that would generate AMDGPU code
//! write bitcode instead, and a second plan confirms that they do ([`interception`]). The real driver then runs, with a
//! shim in place of lld that compiles the bitcode ([`linker`]). Bitcode that no job links is compiled when the driver
//! exits.

mod backend;
mod interception;
mod link_inputs;
mod linker;
mod plan;
mod process;
mod session;

use std::ffi::OsString;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, anyhow, bail, ensure};

use self::backend::Backend;
use self::interception::{DirectOutput, Interception};
pub use self::linker::{is_linker_shim, run_linker_shim};
use self::plan::Probe;
use self::session::{Session, SessionDirectory};
use crate::compile::DebugFlags;
use crate::flags::CodeFlags;
use crate::{files, output};

#[derive(clap::Args)]
pub struct Args {
    /// The clang or hipcc command
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    #[command(flatten)]
    code_flags: CodeFlags,
    #[command(flatten)]
    debug_flags: DebugFlags,
}

pub fn wrap_command(args: Args) -> Result<ExitCode> {
    ensure!(args.code_flags.mcpu.is_none(), "wrap takes no -mcpu: the compiler command selects the GPUs");
    ensure!(
        args.debug_flags.is_diagnostic_only(),
        "wrap runs every pass and writes only the command's outputs, so it takes no -start-*, -stop-*, -run-pass or \
         --spill-log"
    );
    let mut command = build_command(&args.command, &[]);
    if !args.command.iter().any(|argument| argument == "-###") {
        process::install_signal_handlers();
        let result = run_if_intercepted(args);
        process::raise_pending_signal();
        if let Some(exit_code) = result? {
            return Ok(exit_code);
        }
    }
    Err(anyhow!(command.exec()).context(process::describe_spawn_error(&command)))
}

/// Appends `extra_flags` to `arguments`, but before a `--`, after which clang reads only inputs.
fn build_command(arguments: &[OsString], extra_flags: &[OsString]) -> Command {
    let end = arguments.iter().skip(1).position(|argument| argument == "--").map_or(arguments.len(), |index| index + 1);
    let mut command = Command::new(&arguments[0]);
    command.args(&arguments[1..end]).args(extra_flags).args(&arguments[end..]);
    command
}

/// Returns `None`, and runs nothing, if the command generates no AMDGPU code.
fn run_if_intercepted(args: Args) -> Result<Option<ExitCode>> {
    let directory = SessionDirectory::create()?;
    let plan = match plan::probe_command(&args.command, &[], &directory.get_probe_environment())? {
        Probe::Clang(plan) if plan.may_generate_amdgpu_code() => plan,
        Probe::Clang(_) | Probe::HostOnly => return Ok(None),
        Probe::Failed { exit_code, diagnostics } => {
            output::print_stderr(&diagnostics);
            return Ok(Some(exit_code));
        }
    };
    let environment = directory.install_shims()?;
    let interception = Interception::select(&plan, &args.command, &environment, &directory)
        .context("cannot intercept this command's AMDGPU code generation")?;
    let session = Session::new(&plan, &args.command, interception.strategy);
    directory.write_session(&session)?;

    let mut extra_flags = interception.extra_flags;
    // A stream cannot be read back, so the driver writes to a temporary file instead.
    let mut redirected_path = None;
    if let [DirectOutput { path, .. }] = &interception.direct_outputs[..]
        && (output::is_stream(path) || fs::metadata(path).is_ok_and(|metadata| !metadata.is_file()))
    {
        let path = redirected_path.insert(directory.get_temporary_directory().join("output.bc"));
        extra_flags.extend(["-o".into(), path.clone().into()]);
    }
    let status = process::run_command(build_command(&args.command, &extra_flags).envs(environment))?;

    let backend = Backend::new(args, &session);
    let mut exit_code = process::to_exit_code(status);
    for direct_output in &interception.direct_outputs {
        let bitcode_path = redirected_path.as_deref().unwrap_or(&direct_output.path);
        if let Err(error) = compile_direct_output(&backend, direct_output, bitcode_path, status.success()) {
            output::print_error(format_args!("{error:#}"));
            exit_code = ExitCode::FAILURE;
        }
    }
    if status.success() && interception.expects_device_link && !directory.has_device_link_marker() {
        // A build system would consider the output up to date.
        let output_path = plan.jobs.last().and_then(plan::Job::get_output);
        if let Some(path) = output_path.filter(|path| path.is_file() && !output::is_stream(path)) {
            fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))?;
        }
        bail!("the command did not run the AMDGPU linker of gcnc wrap, so its code is not gcnc's; is it cached?");
    }
    Ok(Some(exit_code))
}

/// Replaces the bitcode that the driver wrote with the object or assembly that the command asked for.
fn compile_direct_output(
    backend: &Backend,
    direct_output: &DirectOutput,
    bitcode_path: &Path,
    driver_succeeded: bool,
) -> Result<()> {
    let DirectOutput { path, file_type, source_name, target } = direct_output;
    let Some(bitcode) = files::read_file(bitcode_path).ok().filter(|bytes| link_inputs::is_bitcode(bytes)) else {
        ensure!(!driver_succeeded, "{}: the compiler wrote no bitcode, so the code is not gcnc's", path.display());
        return Ok(());
    };
    // If compilation fails, no bitcode may remain for a later link to compile with LLVM.
    let bitcode_path = output::resolve_symlinks(bitcode_path);
    fs::remove_file(&bitcode_path).with_context(|| format!("cannot remove {}", bitcode_path.display()))?;
    if process::has_pending_signal() {
        return Ok(());
    }
    let code = backend.compile_module(&bitcode, source_name, target, *file_type, None)?;
    output::write_files([(path.as_path(), &code[..])])
}

//! The linker shim: this executable under lld's name. It compiles the bitcode of an AMDGPU link, and gives the objects
//! to the real lld. Any other link goes to lld unchanged.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};

use anyhow::{Context, Result, bail, ensure};
use gcnc::{FileType, OptLevel};
use tempfile::TempDir;

use super::backend::{Backend, TargetFlags};
use super::interception::Strategy;
use super::link_inputs::{self, ArgumentKind, LinkArgument};
use super::plan::Job;
use super::process;
use super::session::{SHIM_NAMES, Session, SessionDirectory};
use crate::{command_line, files};

/// An earlier lld may emit the bitcode before it runs the LTO pipeline.
const MIN_VERSION_WITH_OPTIMIZED_BITCODE: u32 = 20;
/// Makes lld link and optimize its bitcode, and write it as one module instead of generating code.
const EMIT_BITCODE_FLAGS: &[&str] = &[
    "-plugin-opt=emit-llvm",
    "--lto-partitions=1",
    // The layout of LDS is gcnc's job.
    "-plugin-opt=-amdgpu-enable-lower-module-lds=false",
    // Writes OUTPUT.index.bc only if there are ThinLTO modules, each of which would overwrite OUTPUT.
    "--save-temps=combinedindex",
];

fn get_invocation_path() -> PathBuf {
    env::args_os().next().unwrap_or_default().into()
}

/// Whether this process was started through one of the links that `wrap` creates.
pub fn is_linker_shim() -> bool {
    get_invocation_path().file_name().is_some_and(|name| SHIM_NAMES.iter().any(|shim_name| name == *shim_name))
}

pub fn run_linker_shim() -> Result<ExitCode> {
    let shim_path = get_invocation_path();
    let directory = SessionDirectory::open(&shim_path);
    let session = directory.read_session()?;
    let program = session.find_real_linker(shim_path.file_name().unwrap_or_default());
    let link = Job { program, arguments: link_inputs::expand_response_files(env::args_os().skip(1).collect(), 0)? };
    let status = if link.is_device_link(session.is_amdgpu_target) {
        directory.write_device_link_marker()?;
        link_device_code(&link, &session, &directory.get_temporary_directory())?
    } else {
        process::run_command(Command::new(&link.program).args(env::args_os().skip(1)))?
    };
    Ok(process::to_exit_code(status))
}

fn link_device_code(link: &Job, session: &Session, temporary_directory: &Path) -> Result<ExitStatus> {
    ensure!(
        !requests_lto_output(link, "asm"),
        "--lto-emit-asm would run LLVM's back end; disassemble the code object instead"
    );
    if requests_lto_output(link, "llvm") {
        return process::run_command(Command::new(&link.program).args(&link.arguments));
    }
    let Some(crate::Command::Wrap(args)) = command_line::parse_arguments(session.wrap_arguments.clone())?.command
    else {
        bail!("the session file does not hold a wrap command");
    };
    let backend = Backend::new(args, session);
    let target = TargetFlags::from_job(link);
    let work_directory = TempDir::new_in(temporary_directory)?;
    let mut object_count = 0;
    let mut compile_to_object = |bitcode_path: &Path, source_name: &str, level: Option<OptLevel>| -> Result<OsString> {
        let object =
            backend.compile_module(&files::read_file(bitcode_path)?, source_name, &target, FileType::Object, level)?;
        object_count += 1;
        let path = work_directory.path().join(format!("gcnc-{object_count}.o"));
        fs::write(&path, object).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path.into())
    };

    // The arguments of the LTO step, and those of the final link, which lack the LTO step's bitcode.
    let (mut lto_arguments, mut final_arguments) = (Vec::new(), Vec::new());
    let mut lto_object_index = None;
    for LinkArgument { words, kind, path } in link_inputs::classify_arguments(link)? {
        let is_temporary = path.starts_with(temporary_directory);
        let mut words = words.to_vec();
        match kind {
            ArgumentKind::Bitcode if is_temporary && session.strategy == Strategy::OverrideAction => {
                words = vec![compile_to_object(&path, &session.find_source_name(&path), None)?];
                final_arguments.extend_from_slice(&words);
            }
            ArgumentKind::Bitcode | ArgumentKind::BitcodeArchive => {
                lto_object_index.get_or_insert(final_arguments.len());
            }
            ArgumentKind::NativeObject if is_temporary && !session.is_amdgpu_target => bail!(
                "the device code of {} is machine code that gcnc did not generate; compile it under gcnc wrap",
                session.find_source_name(&path)
            ),
            ArgumentKind::NativeObject | ArgumentKind::Other => final_arguments.extend_from_slice(&words),
        }
        lto_arguments.extend(words);
    }

    if let Some(index) = lto_object_index {
        let bitcode_path = work_directory.path().join("linked.bc");
        let mut command = Command::new(&link.program);
        let status =
            process::run_command(command.args(lto_arguments).args(EMIT_BITCODE_FLAGS).arg("-o").arg(&bitcode_path))?;
        if !status.success() {
            return Ok(status);
        }
        ensure!(
            !bitcode_path.with_added_extension("index.bc").exists(),
            "wrap does not support ThinLTO in device code; compile it without -foffload-lto=thin or -flto=thin"
        );
        // lld writes nothing if it needs no member of an archive.
        if bitcode_path.exists() {
            let level = (session.clang_version < MIN_VERSION_WITH_OPTIMIZED_BITCODE).then(|| get_lto_level(link));
            final_arguments.insert(index, compile_to_object(&bitcode_path, "the linked device code", level)?);
        }
    }
    run_final_link(link, &final_arguments, work_directory.path())
}

/// Fails if lld finds bitcode that `arguments` do not name, as through a linker script or a thin archive.
fn run_final_link(link: &Job, arguments: &[OsString], work_directory: &Path) -> Result<ExitStatus> {
    let lto_directory = TempDir::new_in(work_directory)?;
    let lto_object_path = lto_directory.path().join("lto.o");
    let lto_object_flag = OsString::from_iter([OsStr::new("--lto-obj-path="), lto_object_path.as_os_str()]);
    let status = process::run_command(Command::new(&link.program).args(arguments).arg(lto_object_flag))?;
    // Without bitcode, lld writes an empty file. ThinLTO writes a file for each module.
    let mut lto_objects = fs::read_dir(lto_directory.path())?.flatten();
    if lto_objects.any(|entry| entry.metadata().is_ok_and(|metadata| metadata.len() > 0)) {
        if let Some(output_path) = link.get_output().filter(|path| path.is_file()) {
            fs::remove_file(output_path).with_context(|| format!("cannot remove {}", output_path.display()))?;
        }
        bail!(
            "lld found bitcode through a linker script, a thin archive or a fat LTO object; name the bitcode directly"
        );
    }
    Ok(status)
}

/// Whether `link` asks for the result of LTO in `format`, which is `asm` or `llvm`, instead of a code object.
fn requests_lto_output(link: &Job, format: &str) -> bool {
    let prefixes = ["--lto-emit-", "-plugin-opt=emit-", "--plugin-opt=emit-"];
    let mut separate_values = ["-plugin-opt", "--plugin-opt"].iter().flat_map(|flag| link.iter_separate_values(flag));
    prefixes.iter().any(|prefix| link.iter_joined_values(prefix).any(|value| value == format))
        || separate_values.any(|value| value == &*format!("emit-{format}"))
}

fn get_lto_level(link: &Job) -> OptLevel {
    crate::flags::parse_optimization_level(link.iter_joined_values("-plugin-opt=O").last().and_then(OsStr::to_str))
}

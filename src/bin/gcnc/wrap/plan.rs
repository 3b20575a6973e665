//! Reads the jobs that a compiler command would run from its `-###` output.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Output, Stdio};

use anyhow::{Context, Result, bail, ensure};

use super::session::Environment;
use super::{build_command, process};

pub const EMIT_BITCODE: &str = "-emit-llvm-bc";
/// The `-cc1` actions that run LLVM's back end.
const CODEGEN_ACTIONS: &[&str] = &["-emit-obj", "-S", "-emit-codegen-only"];
const OTHER_ACTIONS: &[&str] = &[EMIT_BITCODE, "-emit-llvm", "-E", "-Eonly", "-fsyntax-only", "-emit-pch"];
/// How the lines start that `-###` prints besides the version, the jobs and the diagnostics.
const BANNER_PREFIXES: &[&str] =
    &[" \"", " (in-process)", "Target: ", "Thread model: ", "InstalledDir: ", "Build config: ", "Configuration file: "];

/// One process that the driver starts.
pub struct Job {
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
}

impl Job {
    pub fn has_program_name(&self, prefix: &str) -> bool {
        self.program.file_name().is_some_and(|name| name.as_bytes().starts_with(prefix.as_bytes()))
    }

    pub fn has_flag(&self, flag: &str) -> bool {
        self.arguments.iter().any(|argument| argument == flag)
    }

    /// Yields the argument after each `flag`.
    pub fn iter_separate_values(&self, flag: &str) -> impl Iterator<Item = &OsStr> {
        self.arguments.array_windows().filter(move |[name, _]| name == flag).map(|[_, value]| value.as_os_str())
    }

    /// Yields the rest of each argument that starts with `prefix`.
    pub fn iter_joined_values(&self, prefix: &str) -> impl Iterator<Item = &OsStr> {
        let values =
            self.arguments.iter().filter_map(move |argument| argument.as_bytes().strip_prefix(prefix.as_bytes()));
        values.map(OsStr::from_bytes)
    }

    /// Returns the input of a `-cc1` job.
    pub fn get_source_name(&self) -> String {
        self.arguments.last().map(|input| input.to_string_lossy().into_owned()).unwrap_or_default()
    }

    pub fn get_output(&self) -> Option<&Path> {
        self.iter_separate_values("-o").last().map(Path::new)
    }

    /// Whether an argument is `path`, or has it as a value, as in `--image=file=PATH,kind=hip`.
    pub fn mentions_path(&self, path: &Path) -> bool {
        let path = path.as_os_str().as_bytes();
        self.arguments.iter().map(|argument| argument.as_bytes()).any(|argument| {
            let mut values =
                (0..argument.len()).filter(|&index| argument[index] == b'=').map(|index| &argument[index + 1..]);
            argument == path
                || values.any(|value| value.strip_prefix(path).is_some_and(|rest| matches!(rest, [] | [b',', ..])))
        })
    }

    /// Returns the target triple of a `-cc1` job, or an empty string for any other job.
    pub fn get_triple(&self) -> &str {
        let is_frontend = self.arguments.first().is_some_and(|first| first == "-cc1");
        self.iter_separate_values("-triple").last().filter(|_| is_frontend).and_then(OsStr::to_str).unwrap_or_default()
    }

    /// Yields the `-cc1` actions. The first is the driver's, and the last takes effect.
    pub fn iter_actions(&self) -> impl Iterator<Item = &str> {
        let arguments = self.arguments.iter().filter_map(|argument| argument.to_str());
        arguments.filter(|argument| is_codegen_action(argument) || OTHER_ACTIONS.contains(argument))
    }

    pub fn runs_amdgpu_backend(&self) -> bool {
        is_amdgpu_triple(self.get_triple()) && self.iter_actions().last().is_some_and(is_codegen_action)
    }

    /// Whether the job compiles to AMD's flavor of SPIR-V, which the runtime translates with LLVM.
    pub fn targets_amd_spirv(&self) -> bool {
        self.get_triple().starts_with("spirv") && self.get_triple().ends_with("amdhsa")
    }

    pub fn is_linker_wrapper(&self) -> bool {
        self.has_program_name("clang-linker-wrapper")
    }

    /// Whether the job links AMDGPU code. `is_amdgpu_target` says that the command has no host side.
    pub fn is_device_link(&self, is_amdgpu_target: bool) -> bool {
        let names_amdgpu = self.has_flag("elf64_amdgpu")
            || self.iter_joined_values("-plugin-opt=mcpu=gfx").next().is_some()
            || self.has_flag("-plugin-opt=-amdgpu-internalize-symbols");
        let is_link = self.has_flag("-shared") || self.has_flag("-r");
        !self.is_linker_wrapper() && (names_amdgpu || (is_amdgpu_target && is_link))
    }
}

pub fn is_codegen_action(action: &str) -> bool {
    CODEGEN_ACTIONS.contains(&action)
}

pub fn is_amdgpu_triple(triple: &str) -> bool {
    ["amdgcn", "amdgpu", "r600"].iter().any(|architecture| triple.starts_with(architecture))
}

/// What clang would do for a command.
pub struct Plan {
    /// Clang's major version.
    pub clang_version: u32,
    /// Whether `--target` is AMDGPU, as for OpenCL, and not a host that offloads to it.
    pub is_amdgpu_target: bool,
    pub jobs: Vec<Job>,
}

impl Plan {
    pub fn iter_device_links(&self) -> impl Iterator<Item = &Job> {
        self.jobs.iter().filter(|job| job.is_device_link(self.is_amdgpu_target))
    }

    /// Whether a job links AMDGPU code, or may do so: the linker wrapper finds device code in its inputs.
    pub fn may_link_amdgpu_code(&self) -> bool {
        self.iter_device_links().next().is_some() || self.jobs.iter().any(Job::is_linker_wrapper)
    }

    /// Whether a job is certain to link AMDGPU code.
    pub fn must_link_amdgpu_code(&self) -> bool {
        let compiles_device_code = self.jobs.iter().any(|job| is_amdgpu_triple(job.get_triple()));
        self.iter_device_links().next().is_some() || compiles_device_code && self.may_link_amdgpu_code()
    }

    pub fn may_generate_amdgpu_code(&self) -> bool {
        self.may_link_amdgpu_code()
            || self
                .jobs
                .iter()
                .any(|job| job.runs_amdgpu_backend() || job.targets_amd_spirv() || job.has_program_name("llc"))
    }
}

pub enum Probe {
    Clang(Plan),
    /// The compiler is GCC, or the command only prints information.
    HostOnly,
    /// The driver rejects the command.
    Failed {
        exit_code: ExitCode,
        diagnostics: String,
    },
}

/// Returns the `ld.lld` that clang finds under `arguments` and `environment`. `-###` does not list it if the linker
/// wrapper runs it.
pub fn find_device_linker(arguments: &[OsString], environment: &Environment) -> Result<PathBuf> {
    let flags = ["-print-prog-name=ld.lld".into()];
    let output = capture_output(build_command(arguments, &flags).envs(environment.iter().cloned()))?;
    Ok(OsStr::from_bytes(output.stdout.trim_ascii()).into())
}

/// Runs the command `arguments` with `extra_flags` and `-###`.
pub fn probe_command(arguments: &[OsString], extra_flags: &[OsString], environment: &Environment) -> Result<Probe> {
    // A final option that lacks its value would consume a single -###, and the probe would then compile.
    let flags = [extra_flags, &["-###".into(), "-###".into()]].concat();
    let output = capture_output(build_command(arguments, &flags).envs(environment.iter().cloned()))?;
    let text = String::from_utf8_lossy(&output.stderr);
    let clang_version = text.lines().find_map(parse_clang_version);
    let target = text.lines().find_map(|line| line.strip_prefix("Target: "));
    let is_amdgpu_target = target.is_some_and(is_amdgpu_triple);
    let is_gcc = target.is_some() && text.lines().any(|line| line.starts_with("gcc version "));
    if is_gcc {
        ensure!(
            !is_amdgpu_target && !text.contains("'-foffload=amdgcn"),
            "cannot intercept GCC's AMDGPU code generation; use clang"
        );
        return Ok(Probe::HostOnly);
    }
    // Older versions of clang exit with 0 after an error under -###.
    let has_error = text.lines().any(|line| !line.starts_with(' ') && line.contains(": error: "));
    if let Some(clang_version) = clang_version {
        if output.status.success() && !has_error {
            return Ok(Probe::Clang(Plan { clang_version, is_amdgpu_target, jobs: parse_jobs(&output.stderr)? }));
        }
    } else if !is_known_compiler(&arguments[0])? {
        bail!(
            "{} is not clang, hipcc or GCC, so any AMDGPU code that it generates cannot be intercepted; \
             wrap the compiler itself",
            arguments[0].display()
        );
    } else if output.status.success() {
        ensure!(parse_jobs(&output.stderr)?.is_empty(), "the compiler's -### output has jobs but no clang version");
        return Ok(Probe::HostOnly);
    }
    let is_diagnostic = |line: &&str| {
        parse_clang_version(line).is_none() && !BANNER_PREFIXES.iter().any(|prefix| line.starts_with(prefix))
    };
    let exit_code = if output.status.success() { ExitCode::FAILURE } else { process::to_exit_code(output.status) };
    Ok(Probe::Failed { exit_code, diagnostics: text.split_inclusive('\n').filter(is_diagnostic).collect() })
}

fn capture_output(command: &mut Command) -> Result<Output> {
    // GCC translates its banner.
    command.env("LC_ALL", "C").stdin(Stdio::null()).output().with_context(|| process::describe_spawn_error(command))
}

fn is_known_compiler(program: &OsStr) -> Result<bool> {
    let output = capture_output(Command::new(program).arg("--version"))?;
    if String::from_utf8_lossy(&output.stdout).contains("clang version ") {
        return Ok(true);
    }
    let output = capture_output(Command::new(program).arg("-v"))?;
    Ok(String::from_utf8_lossy(&output.stderr).contains("\ngcc version "))
}

fn parse_clang_version(line: &str) -> Option<u32> {
    let (_, version) = line.split_once("clang version ").filter(|_| !line.starts_with(' '))?;
    version.split('.').next()?.parse().ok()
}

/// A job is a line of double-quoted arguments, which continues if an argument holds a newline.
fn parse_jobs(text: &[u8]) -> Result<Vec<Job>> {
    let (mut jobs, mut job_text) = (Vec::new(), Vec::new());
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        if job_text.is_empty() && !line.starts_with(b" \"") {
            continue;
        }
        job_text.extend_from_slice(line);
        let Some(words) = shlex::bytes::split(&job_text) else { continue };
        job_text.clear();
        let mut words = words.into_iter().map(OsString::from_vec);
        jobs.extend(words.next().map(|program| Job { program: program.into(), arguments: words.collect() }));
    }
    ensure!(job_text.is_empty(), "the compiler's -### output ends inside a quoted argument");
    Ok(jobs)
}

//! The temporary directory of one wrapped command, and the state that `wrap` passes to its linker shims.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use regex_lite::Regex;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::interception::Strategy;
use super::plan::{Job, Plan};

/// The names under which clang looks for lld.
pub const SHIM_NAMES: [&str; 2] = ["lld", "ld.lld"];
const SHIM_DIRECTORY: &str = "bin";
/// The command's `TMPDIR`.
const TEMPORARY_DIRECTORY: &str = "tmp";
const SESSION_FILE: &str = "session.json";
/// Exists once a shim has been given AMDGPU code.
const DEVICE_LINK_MARKER: &str = "device-link";

/// The variables to set for a command.
pub type Environment = Vec<(&'static str, OsString)>;

#[derive(Serialize, Deserialize)]
pub struct Session {
    /// The whole command line of `gcnc wrap`.
    pub wrap_arguments: Vec<OsString>,
    pub strategy: Strategy,
    pub clang_version: u32,
    pub is_amdgpu_target: bool,
    /// Whether the command has an `-Rpass-analysis` that matches `kernel-resource-usage`.
    pub requests_resource_remarks: bool,
    /// The paths of lld that the command would use without the shims, in order of preference.
    linker_paths: Vec<OsString>,
    /// The inputs of the jobs that would run LLVM's back end.
    source_names: BTreeSet<String>,
}

impl Session {
    /// `plan` is that of `command` without the shims.
    pub fn new(plan: &Plan, command: &[OsString], strategy: Strategy) -> Self {
        let mut linker_paths: Vec<OsString> = plan.jobs.iter().map(|job| job.program.clone().into()).collect();
        for wrapper in plan.jobs.iter().filter(|job| job.is_linker_wrapper()) {
            // The wrapper runs the clang in its own directory, which prefers the lld there.
            linker_paths
                .extend(Some(wrapper.program.with_file_name("ld.lld")).filter(|path| path.exists()).map(Into::into));
            linker_paths.extend(wrapper.iter_joined_values("--linker-path=").map(Into::into));
        }
        let arguments = plan.jobs.iter().flat_map(|job| &job.arguments).chain(command);
        let mut remark_patterns = arguments.filter_map(|argument| argument.to_str()?.split_once("-Rpass-analysis="));
        Self {
            wrap_arguments: env::args_os().collect(),
            strategy,
            clang_version: plan.clang_version,
            is_amdgpu_target: plan.is_amdgpu_target,
            requests_resource_remarks: remark_patterns
                .any(|(_, pattern)| Regex::new(pattern).is_ok_and(|regex| regex.is_match("kernel-resource-usage"))),
            linker_paths,
            source_names: plan.jobs.iter().filter(|job| job.runs_amdgpu_backend()).map(Job::get_source_name).collect(),
        }
    }

    /// Returns the source file of the driver's temporary file `path`, which is named `STEM[-GPU][-RANDOM].o`. If that
    /// is ambiguous, returns the name of `path`.
    pub fn find_source_name(&self, path: &Path) -> String {
        let file_name = path.file_name().unwrap_or_default().to_string_lossy();
        let mut candidates = self.source_names.iter().filter(|source_name| {
            let stem = Path::new(source_name).file_stem().unwrap_or_default().to_string_lossy();
            file_name.strip_prefix(&*stem).is_some_and(|suffix| suffix.starts_with('-'))
        });
        match (candidates.next(), candidates.next()) {
            (Some(source_name), None) => source_name.clone(),
            _ => file_name.into_owned(),
        }
    }

    /// Returns the linker that the shim `name` replaces. A bare name is looked up in `PATH`.
    pub fn find_real_linker(&self, name: &OsStr) -> PathBuf {
        let mut paths = self.linker_paths.iter().map(Path::new);
        paths.find(|path| path.file_name() == Some(name)).unwrap_or(Path::new(name)).to_owned()
    }
}

pub struct SessionDirectory {
    root: PathBuf,
    /// Removes `root` when `wrap` exits. A shim has none.
    _owner: Option<TempDir>,
}

impl SessionDirectory {
    pub fn create() -> Result<Self> {
        let create_directories = || {
            let owner = TempDir::with_prefix("gcnc-wrap-")?;
            fs::create_dir(owner.path().join(TEMPORARY_DIRECTORY))?;
            std::io::Result::Ok(Self { root: owner.path().to_owned(), _owner: Some(owner) })
        };
        create_directories().with_context(|| format!("cannot create a directory in {}", env::temp_dir().display()))
    }

    /// Returns the directory that holds the shim `shim_path`.
    pub fn open(shim_path: &Path) -> Self {
        Self { root: shim_path.ancestors().nth(2).unwrap_or(shim_path).to_owned(), _owner: None }
    }

    pub fn get_temporary_directory(&self) -> PathBuf {
        self.root.join(TEMPORARY_DIRECTORY)
    }

    /// Some versions of clang leave temporary directories behind, even under `-###`.
    pub fn get_probe_environment(&self) -> Environment {
        vec![("TMPDIR", self.get_temporary_directory().into())]
    }

    /// Returns the environment in which clang, and any clang that it starts, finds the shims before its own lld.
    pub fn install_shims(&self) -> Result<Environment> {
        let shim_directory = self.root.join(SHIM_DIRECTORY);
        let create_links = || {
            fs::create_dir(&shim_directory)?;
            let executable = env::current_exe()?;
            SHIM_NAMES.iter().try_for_each(|name| symlink(&executable, shim_directory.join(name)))
        };
        create_links().with_context(|| format!("cannot create links in {}", shim_directory.display()))?;
        let inherited_path = env::var_os("COMPILER_PATH");
        let search_directories = [shim_directory].into_iter().chain(inherited_path.iter().flat_map(env::split_paths));
        let compiler_path = env::join_paths(search_directories).context("TMPDIR must not contain a colon")?;
        let mut environment = self.get_probe_environment();
        // ccache does not know gcnc's flags, so it could return the code for other limits.
        environment.extend([("COMPILER_PATH", compiler_path), ("CCACHE_DISABLE", "1".into())]);
        Ok(environment)
    }

    pub fn is_shim_path(&self, program: &Path) -> bool {
        program.starts_with(self.root.join(SHIM_DIRECTORY))
    }

    pub fn write_session(&self, session: &Session) -> Result<()> {
        self.write_file(SESSION_FILE, &serde_json::to_vec(session)?)
    }

    pub fn read_session(&self) -> Result<Session> {
        let path = self.root.join(SESSION_FILE);
        let bytes = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(serde_json::from_slice(&bytes)?)
    }

    pub fn write_device_link_marker(&self) -> Result<()> {
        self.write_file(DEVICE_LINK_MARKER, &[])
    }

    pub fn has_device_link_marker(&self) -> bool {
        self.root.join(DEVICE_LINK_MARKER).exists()
    }

    fn write_file(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let path = self.root.join(name);
        fs::write(&path, bytes).with_context(|| format!("cannot write {}", path.display()))
    }
}

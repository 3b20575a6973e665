//! Paths of the repository, the build directory, LLVM's tools and the gcnc binary.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::setup;

/// Every generation that the tests cover, separated by commas.
pub const ALL_GPUS: &str = "gfx700,gfx803,gfx900,gfx906,gfx908,gfx90a,gfx942";

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Profile {
    /// Keeps assertions and overflow checks.
    Dev,
    Release,
}

impl Profile {
    pub fn as_str(self) -> &'static str {
        match self {
            Profile::Dev => "dev",
            Profile::Release => "release",
        }
    }
}

pub fn get_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the repository")
}

/// Returns a shell whose working directory is the repository's root.
pub fn create_shell() -> Result<Shell> {
    let shell = Shell::new()?;
    shell.change_dir(get_root());
    Ok(shell)
}

/// Returns the version of the package `gcnc`.
pub fn read_package_version() -> Result<String> {
    let shell = create_shell()?;
    let package_id = cmd!(shell, "cargo pkgid").read()?;
    Ok(package_id.rsplit(['#', '@']).next().unwrap_or_default().to_owned())
}

/// Returns cargo's configured target directory.
pub fn get_target_directory() -> Result<PathBuf> {
    Ok(env::current_exe()?.ancestors().nth(2).context("xtask must run from cargo's target directory")?.to_owned())
}

/// Returns `target/xtask/{task_name}`, whose files persist between runs.
pub fn create_output_directory(task_name: &str) -> Result<PathBuf> {
    let directory = get_target_directory()?.join("xtask").join(task_name);
    fs::create_dir_all(&directory)?;
    Ok(directory)
}

/// Returns the sorted paths in `directory`, relative to the repository's root, that end in `.{extension}`.
pub fn list_files(directory: impl AsRef<Path>, extension: &str) -> Result<Vec<PathBuf>> {
    let mut paths = create_shell()?.read_dir(directory)?;
    paths.retain(|path| path.extension().is_some_and(|actual| actual == extension));
    Ok(paths)
}

pub fn find_llvm_tool(name: &str) -> Result<PathBuf> {
    static BIN_DIRECTORY: OnceLock<Option<PathBuf>> = OnceLock::new();
    let query_bin_directory =
        || Shell::new().and_then(|shell| cmd!(shell, "llvm-config-22 --bindir").read()).ok().map(PathBuf::from);
    Ok(BIN_DIRECTORY
        .get_or_init(query_bin_directory)
        .as_ref()
        .context("llvm-config-22 is missing: run `cargo xtask setup`")?
        .join(name))
}

/// Returns the value of `PATH` with the directories of `executables` prepended.
pub fn build_search_path(executables: &[&Path]) -> Result<OsString> {
    let inherited = env::var_os("PATH").context("PATH is not set")?;
    let directories = executables.iter().filter_map(|executable| executable.parent().map(PathBuf::from));
    Ok(env::join_paths(directories.chain(env::split_paths(&inherited)))?)
}

/// Returns the directory of AMD's device libraries: `$DEVICE_LIBS`, or else Debian's.
pub fn find_device_libraries() -> Result<PathBuf> {
    if let Some(directory) = env::var_os("DEVICE_LIBS") {
        return Ok(directory.into());
    }
    let shell = Shell::new()?;
    let files = cmd!(shell, "dpkg-query --listfiles rocm-device-libs").read().unwrap_or_default();
    let directory = files.lines().find_map(|file| file.strip_suffix("/ocml.bc"));
    Ok(directory.context("set DEVICE_LIBS to the directory that contains AMD's ocml.bc")?.into())
}

/// Returns the path at which cargo writes the gcnc binary.
pub fn get_gcnc_path(profile: Profile) -> Result<PathBuf> {
    let subdirectory = match profile {
        Profile::Dev => "debug",
        Profile::Release => "release",
    };
    Ok(get_target_directory()?.join(subdirectory).join("gcnc"))
}

/// Returns `$GCNC` if it is set, and otherwise builds gcnc.
pub fn find_or_build_gcnc(profile: Profile) -> Result<PathBuf> {
    if let Some(path) = env::var_os("GCNC") {
        return fs::canonicalize(&path).with_context(|| format!("cannot find GCNC={}", path.display()));
    }
    setup::install_system_packages()?;
    let (shell, profile_name) = (create_shell()?, profile.as_str());
    cmd!(shell, "cargo build --bin gcnc --profile {profile_name}").run()?;
    get_gcnc_path(profile)
}

//! Identifies compilers by their contents, so that a rebuilt one is measured again and a copied one is not.

use std::env;
use std::fs::{self, File};
use std::hash::Hasher;
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use rustc_hash::FxHasher;

const CHUNK_BYTES: u64 = 1 << 20;

pub fn identify_gcnc() -> Result<String> {
    env::current_exe().and_then(|path| hash_file(&path)).context("cannot read the gcnc executable")
}

/// Resolves a bare `program` name through `PATH`, as the operating system will.
pub fn find_executable(program: &Path) -> Result<PathBuf> {
    if program.as_os_str().as_encoded_bytes().contains(&b'/') {
        return Ok(program.to_owned());
    }
    let is_executable =
        |path: &PathBuf| fs::metadata(path).is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0);
    env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .map(|directory| Path::new(".").join(directory).join(program))
        .find(is_executable)
        .with_context(|| format!("cannot run {}: it is not in PATH", program.display()))
}

/// Includes the output of `--version`, since `executable` may be a wrapper script or use a shared LLVM library.
pub fn identify_baseline(executable: &Path) -> Result<String> {
    let read_identity = || -> io::Result<String> {
        let output = Command::new(executable).arg("--version").stdin(Stdio::null()).output()?;
        let version = String::from_utf8_lossy(&output.stdout);
        // Shards may run on different host CPUs.
        let version: Vec<_> = version.lines().filter(|line| !line.contains("Host CPU")).collect();
        Ok(format!("{:?} {} {version:?}", fs::canonicalize(executable)?, hash_file(executable)?))
    };
    read_identity().with_context(|| format!("cannot run {}", executable.display()))
}

fn hash_file(path: &Path) -> io::Result<String> {
    let (file, mut hasher, mut chunk) = (File::open(path)?, FxHasher::default(), Vec::new());
    while (&file).take(CHUNK_BYTES).read_to_end(&mut chunk)? > 0 {
        hasher.write(&chunk);
        chunk.clear();
    }
    Ok(format!("{:016x}", hasher.finish()))
}

//! Writes results and messages. A broken pipe is not an error.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempPath;

use crate::files;

/// Linux's limit on symbolic links in one path resolution.
const MAX_SYMLINK_DEPTH: usize = 40;

/// Replaces the file atomically.
#[cfg(feature = "lab")]
pub fn write_file(path: &Path, bytes: &[u8]) -> Result<()> {
    write_files([(path, bytes)])
}

/// No file is replaced until all are written.
pub fn write_files<'a>(outputs: impl IntoIterator<Item = (&'a Path, &'a [u8])>) -> Result<()> {
    let describe_error = |path: &Path| format!("cannot write {}", path.display());
    let mut temporary_files = Vec::new();
    for (path, bytes) in outputs {
        if is_standard_output(path) {
            print_stdout(bytes)?;
        } else {
            temporary_files.extend(write_temporary_file(path, bytes).with_context(|| describe_error(path))?);
        }
    }
    temporary_files.into_iter().try_for_each(|(temporary_path, path)| {
        temporary_path.persist(&path).map_err(io::Error::from).with_context(|| describe_error(&path))
    })
}

pub fn print_stdout(text: impl AsRef<[u8]>) -> Result<()> {
    write_stream(io::stdout().lock(), text.as_ref()).context("cannot write to standard output")
}

/// Ignores write errors.
pub fn print_stderr(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

pub fn print_warning(message: impl Display) {
    print_stderr(&format!("gcnc: warning: {message}\n"));
}

pub fn print_error(message: impl Display) {
    print_stderr(&format!("gcnc: error: {message}\n"));
}

/// Allocates nothing and runs no destructor, so it is safe when the heap is exhausted or corrupt.
pub fn exit_with_error(message: &str) -> ! {
    ["gcnc: error: ", message, "\n"].into_iter().for_each(print_stderr);
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(1) }
}

fn write_stream(mut stream: impl Write, bytes: &[u8]) -> io::Result<()> {
    match stream.write_all(bytes).and_then(|()| stream.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// Returns the temporary file and the path to rename it to. A device, a pipe or a descriptor is written directly.
fn write_temporary_file(path: &Path, bytes: &[u8]) -> io::Result<Option<(TempPath, PathBuf)>> {
    // Opening for append modifies nothing, and checks the write permission.
    let permissions = match File::options().append(true).open(path) {
        Ok(file) => match file.metadata()? {
            metadata if metadata.is_file() && !is_descriptor(path) => Some(metadata.permissions()),
            _ => return write_stream(file, bytes).map(|()| None),
        },
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    let path = resolve_symlinks(path);
    let directory = path.parent().unwrap_or(Path::new("."));
    let (mut file, temporary_path) =
        tempfile::Builder::new().make_in(directory, |name| File::create_new(name))?.into_parts();
    file.write_all(bytes)?;
    permissions.map(|permissions| file.set_permissions(permissions)).transpose()?;
    Ok(Some((temporary_path, path)))
}

/// Whether `path` names an open descriptor, which is appended to and not replaced.
pub fn is_stream(path: &Path) -> bool {
    is_standard_output(path) || is_descriptor(path)
}

fn is_standard_output(path: &Path) -> bool {
    files::is_standard_stream(path) || path == "/dev/stdout"
}

fn is_descriptor(path: &Path) -> bool {
    ["/dev/stderr", "/dev/fd", "/proc/self/fd"].iter().any(|prefix| path.starts_with(prefix))
}

/// Returns the final target of `path`, which need not exist. Replacing the target keeps the links intact.
pub fn resolve_symlinks(path: &Path) -> PathBuf {
    let read_target = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), read_target).take(MAX_SYMLINK_DEPTH + 1).last().unwrap_or_default()
}

//! Reads inputs, up to a size limit. The path `-` denotes the standard stream.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::path::Path;

use anyhow::{Context, Result};
pub use gcnc::internal::strip_bom;

/// A library for many GPUs can take gigabytes.
const MAX_LARGE_FILE_BYTES: u64 = 16 << 30;
const INITIAL_CHUNK_BYTES: u64 = 64 << 10;

pub fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// Returns `path` as text in which bytes that are not UTF-8 are escaped, so that distinct paths stay distinct.
#[cfg(feature = "lab")]
pub fn format_path(path: &Path) -> String {
    let chunks = path.as_os_str().as_encoded_bytes().utf8_chunks();
    chunks.map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii())).collect()
}

pub fn read_file(path: &Path) -> Result<Vec<u8>> {
    read_file_with_limit(path, gcnc::MAX_INPUT_BYTES as u64)
}

/// For code objects and results. A pipe or a device may be unbounded, so it has the lower limit of [`read_file`].
pub fn read_large_file(path: &Path) -> Result<Vec<u8>> {
    if path.is_file() { read_file_with_limit(path, MAX_LARGE_FILE_BYTES) } else { read_file(path) }
}

fn read_file_with_limit(path: &Path, limit: u64) -> Result<Vec<u8>> {
    read_up_to(path, limit)?
        .with_context(|| format!("{} is larger than the limit of {} MiB", describe_input(path), limit >> 20))
}

/// Returns `None` if the file has more than `limit` bytes.
pub fn read_up_to(path: &Path, limit: u64) -> Result<Option<Vec<u8>>> {
    let open_stdin = || io::stdin().as_fd().try_clone_to_owned().map(File::from);
    let file = if is_standard_stream(path) { open_stdin() } else { File::open(path) };
    file.and_then(|file| read_contents(&file, limit)).with_context(|| format!("cannot read {}", describe_input(path)))
}

/// A pipe or a device reports no size, so the buffer doubles, but never beyond `limit`.
fn read_contents(file: &File, limit: u64) -> io::Result<Option<Vec<u8>>> {
    let (reported_size, mut bytes) = (file.metadata()?.len(), Vec::new());
    while reported_size.max(bytes.len() as u64) <= limit {
        let length = bytes.len() as u64;
        let chunk_size = length.max(reported_size + 1).max(INITIAL_CHUNK_BYTES).min(limit + 1 - length);
        bytes.reserve_exact(chunk_size as usize);
        if (file.take(chunk_size).read_to_end(&mut bytes)? as u64) < chunk_size {
            return Ok(Some(bytes));
        }
    }
    Ok(None)
}

fn describe_input(path: &Path) -> String {
    if is_standard_stream(path) { "standard input".into() } else { path.display().to_string() }
}

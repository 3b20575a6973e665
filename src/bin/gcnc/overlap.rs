//! Detects an output that would overwrite an input or another output, under any spelling of its path.

use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Result, bail};
use rustc_hash::FxHashMap;

use crate::{files, output};

/// An existing regular file, or a name in an existing directory.
#[derive(PartialEq, Eq, Hash)]
struct FileId {
    device: u64,
    inode: u64,
    new_name: Option<OsString>,
}

/// Fails if one of `outputs` is the same file as one of `inputs` or as another output. `-` is the standard stream.
/// Devices and pipes store no data, and are exempt.
pub fn check_outputs(
    inputs: impl IntoIterator<Item: AsRef<Path>>,
    outputs: impl IntoIterator<Item: AsRef<Path>>,
) -> Result<()> {
    let mut outputs_by_id = FxHashMap::default();
    for output in outputs {
        let path = output.as_ref();
        let Some(id) = identify_file(path, io::stdout().as_fd()) else { continue };
        // Writes to a descriptor append, so several can share one.
        if let Some(other) = outputs_by_id.insert(id, path.to_owned())
            && !(output::is_stream(path) && output::is_stream(&other))
        {
            bail!(
                "the outputs {} and {} are the same file",
                describe_path(&other, "output"),
                describe_path(path, "output")
            );
        }
    }
    for input in inputs {
        let path = input.as_ref();
        if let Some(output) = identify_file(path, io::stdin().as_fd()).and_then(|id| outputs_by_id.get(&id)) {
            bail!(
                "the output {} would overwrite the input {}",
                describe_path(output, "output"),
                describe_path(path, "input")
            );
        }
    }
    Ok(())
}

/// Returns `None` for anything but a regular file, and for a path that cannot be created.
fn identify_file(path: &Path, standard_stream: BorrowedFd) -> Option<FileId> {
    let build_id = |metadata: Metadata, new_name| FileId { device: metadata.dev(), inode: metadata.ino(), new_name };
    let metadata = if files::is_standard_stream(path) {
        Ok(File::from(standard_stream.try_clone_to_owned().ok()?).metadata().ok()?)
    } else {
        fs::metadata(path)
    };
    if let Ok(metadata) = metadata {
        return metadata.is_file().then(|| build_id(metadata, None));
    }
    let target = Path::new(".").join(output::resolve_symlinks(path));
    Some(build_id(fs::metadata(target.parent()?).ok()?, Some(target.file_name()?.to_owned())))
}

fn describe_path(path: &Path, direction: &str) -> String {
    if files::is_standard_stream(path) { format!("- (standard {direction})") } else { path.display().to_string() }
}

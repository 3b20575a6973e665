//! Lists the files under a directory, following symbolic links.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rustc_hash::FxHashSet;
use walkdir::WalkDir;

/// Returns the regular files under `root`, sorted by path.
///
/// Each directory is searched once, under its own name if it is below `root`. A link to a directory that contains the
/// link is a cycle, and is skipped. A dangling link is an error if `is_input_name` accepts its path, or if it has no
/// extension and so may stand for a directory.
pub fn list_files(root: &Path, is_input_name: impl Fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
    let resolve_path = |path: &Path| fs::canonicalize(path).with_context(|| format!("cannot read {}", path.display()));
    let (mut file_paths, mut visited) = (Vec::new(), FxHashSet::default());
    let mut pending_roots = VecDeque::from([root.to_owned()]);
    while let Some(root) = pending_roots.pop_front() {
        if !visited.insert(resolve_path(&root)?) {
            continue;
        }
        let mut entries = WalkDir::new(root).min_depth(1).sort_by_file_name().into_iter();
        while let Some(entry) = entries.next() {
            let entry = entry?;
            let path = entry.path();
            match fs::metadata(path) {
                Ok(metadata) if metadata.is_file() => file_paths.push(entry.into_path()),
                Ok(metadata) if metadata.is_dir() && entry.path_is_symlink() => {
                    if !resolve_path(path.parent().unwrap_or(path))?.starts_with(resolve_path(path)?) {
                        pending_roots.push_back(entry.into_path());
                    }
                }
                Ok(metadata) if metadata.is_dir() && !visited.insert(resolve_path(path)?) => entries.skip_current_dir(),
                Err(error) if is_input_name(path) || path.extension().is_none() => {
                    let reason = if entry.path_is_symlink() { "dangling symbolic link: " } else { "" };
                    bail!("cannot read {}: {reason}{error}", path.display())
                }
                _ => {}
            }
        }
    }
    file_paths.sort();
    Ok(file_paths)
}

/// A shared library's version suffix is ignored, so that `libk.so.1.2` has the extension `so`.
pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    let file_name = path.file_name().unwrap_or_default().to_string_lossy();
    if file_name.trim_end_matches(|character: char| character.is_ascii_digit() || character == '.').ends_with(".so") {
        return extensions.contains(&"so");
    }
    path.extension().is_some_and(|actual| extensions.iter().any(|expected| actual == *expected))
}

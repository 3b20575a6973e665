//! Parses the manifest of the launches that a sweep runs.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use gcnc::emulator::Launch;
use gcnc::internal::TestLaunch;
use serde::Deserialize;

use crate::files;
use crate::kernel_argument::KernelArgument;
use crate::run::pad_extent;

const FORMAT_VERSION: u32 = 1;

#[derive(Deserialize)]
struct Manifest {
    version: u32,
    #[serde(default)]
    launches: Vec<serde_json::Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LaunchEntry {
    input: PathBuf,
    kernel: String,
    groups: Vec<u32>,
    group_size: Vec<u32>,
    #[serde(default)]
    lds: u32,
    #[serde(default)]
    args: Vec<String>,
}

/// Returns the launches of the kernels in `inputs`, and fails if there are none. Paths are relative to the manifest.
/// Appends the path of each buffer that it reads to `buffer_paths`.
pub fn read_manifest(path: &Path, inputs: &[PathBuf], buffer_paths: &mut Vec<PathBuf>) -> Result<Vec<TestLaunch>> {
    let Manifest { version, launches } = serde_json::from_slice(files::strip_bom(&files::read_file(path)?))?;
    ensure!(version == FORMAT_VERSION, "a manifest of version {version}; gcnc reads version {FORMAT_VERSION}");
    let base_directory = path.parent().unwrap_or(Path::new(""));
    let mut test_launches = Vec::new();
    for (launch, number) in launches.into_iter().zip(1..) {
        test_launches.extend(
            parse_launch(launch, base_directory, inputs, buffer_paths).with_context(|| format!("launch {number}"))?,
        );
    }
    ensure!(!test_launches.is_empty(), "none of the launches is of an input of this sweep");
    Ok(test_launches)
}

fn parse_launch(
    launch: serde_json::Value,
    base_directory: &Path,
    inputs: &[PathBuf],
    buffer_paths: &mut Vec<PathBuf>,
) -> Result<Option<TestLaunch>> {
    let entry: LaunchEntry = serde_json::from_value(launch)?;
    let module_path = fs::canonicalize(base_directory.join(&entry.input))
        .with_context(|| format!("cannot find {}", entry.input.display()))?;
    let Some(input) = inputs.iter().find(|input| fs::canonicalize(input).is_ok_and(|input| input == module_path))
    else {
        return Ok(None);
    };
    let dimensions = entry.groups.len().max(entry.group_size.len());
    ensure!(
        (1..=3).contains(&dimensions),
        "the grid has {dimensions} dimensions; groups and group_size take one to three numbers"
    );
    let mut launch = Launch::new(entry.kernel, pad_extent(&entry.groups), pad_extent(&entry.group_size));
    (launch.dimensions, launch.dynamic_lds) = (dimensions as u8, entry.lds);
    let mut remaining_bytes = Launch::MAX_BUFFER_BYTES;
    let load_argument = |text: &String| {
        let mut argument = KernelArgument::parse(text.as_ref()).with_context(|| format!("the argument {text:?}"))?;
        if let KernelArgument::File { input, .. } = &mut argument {
            *input = base_directory.join(&input);
            buffer_paths.push(input.clone());
        }
        argument.load_argument(&mut remaining_bytes)
    };
    let arguments = entry.args.iter().map(load_argument).collect::<Result<_>>()?;
    Ok(Some(TestLaunch { input_name: files::format_path(input), launch, arguments }))
}

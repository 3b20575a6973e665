//! Compares gcnc's metadata note with llc's, line by line, as `llvm-readelf` decodes both.
//!
//! Values that depend on register allocation are masked, but their keys must be present. gcnc may lay out LDS in fewer
//! bytes than llc, but not in more.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rayon::prelude::*;
use xshell::{Shell, cmd};

use crate::code_object::{parse_kernel_metadata, read_note};
use crate::outcome::{Outcome, OutcomeCounts};
use crate::toolchain::{Compiler, ToolResult, Toolchain};

pub const DEFAULT_VERSIONS: [u32; 3] = [4, 5, 6];
const MAX_DIFF_LINES: usize = 20;

#[derive(clap::Args)]
pub struct MetadataTask {
    /// LLVM IR files
    #[arg(required = true)]
    pub files: Vec<PathBuf>,
    /// The GPUs to test, separated by commas
    #[arg(long, value_delimiter = ',', default_value = "gfx900")]
    pub gpus: Vec<String>,
    /// Code object versions, separated by commas; ignored for a module that declares its own
    #[arg(long, value_delimiter = ',', default_values_t = DEFAULT_VERSIONS)]
    pub versions: Vec<u32>,
}

impl MetadataTask {
    pub fn compare_files(&self, toolchain: &Toolchain) -> Result<()> {
        let mut configurations = Vec::new();
        for path in &self.files {
            configurations.extend(
                self.gpus.iter().flat_map(|gpu| self.versions.iter().map(move |&version| (path, gpu, version))),
            );
        }
        let run_configuration = |(path, gpu, version): (&PathBuf, &String, u32)| {
            let result = compare_file(toolchain, path, gpu, version).with_context(|| path.display().to_string())?;
            let Err(message) = result else { return Ok(Outcome::Passed) };
            println!("{} on {gpu}, version {version}: {message}", path.display());
            Ok(Outcome::Failed)
        };
        let outcomes = configurations.into_par_iter().map(run_configuration).collect::<Result<Vec<_>>>()?;
        OutcomeCounts::new(&outcomes).report_result("metadata")
    }
}

fn compare_file(toolchain: &Toolchain, source_path: &Path, gpu: &str, version: u32) -> Result<ToolResult<()>> {
    // gcnc rejects a flag that contradicts the module.
    let declares_version = String::from_utf8_lossy(&fs::read(source_path)?).contains("amdhsa_code_object_version");
    let flags = Vec::from_iter((!declares_version).then(|| format!("--amdhsa-code-object-version={version}")));
    let (directory, mut notes) = (tempfile::tempdir()?, Vec::new());
    for compiler in [Compiler::Gcnc, Compiler::Llc] {
        let object_path = directory.path().join(format!("{compiler:?}.o"));
        if let Err(message) = toolchain.compile_object(compiler, source_path, gpu, &flags, &object_path)? {
            return Ok(Err(format!("{compiler:?}: {message}")));
        }
        notes.push(read_note(&object_path)?);
    }
    compare_notes(&notes[0], &notes[1])
}

fn compare_notes(gcnc_note: &str, llc_note: &str) -> Result<ToolResult<()>> {
    let allocation_values =
        regex!(r"(\.(?:[sva]gpr_count|[sv]gpr_spill_count|(?:private|group)_segment_fixed_size):).*");
    let [actual, expected] = [gcnc_note, llc_note].map(|note| allocation_values.replace_all(note, "$1").into_owned());
    if actual != expected {
        let (shell, expected_file) = (Shell::new()?, tempfile::NamedTempFile::new()?);
        let expected_path = expected_file.path();
        fs::write(expected_path, expected)?;
        let diff =
            cmd!(shell, "diff -U1 --label llc --label gcnc {expected_path} -").stdin(actual).ignore_status().read()?;
        return Ok(Err(format!(
            "the notes differ\n{}",
            diff.lines().take(MAX_DIFF_LINES).collect::<Vec<_>>().join("\n")
        )));
    }
    let llc_kernels = parse_kernel_metadata(llc_note)?;
    for (name, kernel) in parse_kernel_metadata(gcnc_note)? {
        let (actual_size, max_size) = (kernel.lds_size, llc_kernels[&name].lds_size);
        if actual_size > max_size {
            return Ok(Err(format!("{name} uses {actual_size} bytes of LDS, and {max_size} with llc")));
        }
    }
    Ok(Ok(()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOTE: &str = "amdhsa.kernels:
  - .args:
      - .name:           out
    .group_segment_fixed_size: 64
    .kernarg_segment_size: 8
    .name:           k
    .private_segment_fixed_size: 0
    .sgpr_count:     11
    .sgpr_spill_count: 0
    .vgpr_count:     3
    .vgpr_spill_count: 0
";

    #[test]
    fn only_register_counts_and_a_smaller_lds_size_may_differ() -> Result<()> {
        let accepts_replacement = |from, to| compare_notes(&NOTE.replace(from, to), NOTE).map(|result| result.is_ok());
        assert!(accepts_replacement("11", "12")? && accepts_replacement("64", "60")?);
        assert!(!accepts_replacement("64", "68")?);
        assert!(!accepts_replacement("size: 8", "size: 16")?);
        assert!(!accepts_replacement("    .vgpr_spill_count: 0\n", "")?);
        Ok(())
    }
}

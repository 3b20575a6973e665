//! `gcnc report`: prints the resource usage of the kernels in code objects.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use gcnc::{Report, ReportFormat};

use crate::directory::{self, has_extension};
use crate::{files, output, overlap};

/// A file with one of these extensions must hold a code object.
const CODE_OBJECT_EXTENSIONS: &[&str] = &["hsaco", "co"];
/// A file with one of these extensions may be for another target, but must not be empty or truncated.
const OBJECT_EXTENSIONS: &[&str] = &["o", "obj", "a", "so", "hipfb"];
const MIN_ELF_HEADER_BYTES: usize = 52;

#[derive(clap::Args)]
pub struct Args {
    /// Code objects, offload bundles, HIP libraries, or directories of them
    #[arg(required = true, value_name = "CODE")]
    inputs: Vec<PathBuf>,
    /// The format of the report
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// A row for each kernel
    Table,
    /// Every metric, in the format that `gcnc diff` reads
    Json,
    /// The same data as YAML
    Yaml,
    /// The layout of code object version 2
    CodeProps,
}

pub fn print_report(args: Args) -> Result<ExitCode> {
    overlap::check_outputs(&args.inputs, ["-"])?;
    let mut report = Report::default();
    for path in &args.inputs {
        if path.is_dir() {
            add_directory(&mut report, path)
        } else {
            add_file(&mut report, path, &files::read_large_file(path)?)
        }?;
    }
    output::print_stdout(report.render(match args.format {
        Format::Table => ReportFormat::Table,
        Format::Json => ReportFormat::Json,
        Format::Yaml => ReportFormat::Yaml,
        Format::CodeProps => ReportFormat::CodeProps,
    })?)?;
    Ok(ExitCode::SUCCESS)
}

pub fn add_file(report: &mut Report, path: &Path, contents: &[u8]) -> Result<()> {
    ensure_code_object(path, add_code_objects(report, path, contents)?)
}

fn ensure_code_object(path: &Path, object_count: usize) -> Result<()> {
    ensure!(object_count > 0, "{}: not an AMD GPU code object, and holds none", path.display());
    Ok(())
}

/// Rejects what a failed or interrupted build leaves, since the kernels of that file would appear to be removed.
fn check_object_header(path: &Path, contents: &[u8]) -> Result<()> {
    ensure!(!contents.is_empty(), "{}: the object file is empty", path.display());
    // An empty archive and a linker script are shorter than an ELF header, and valid.
    let may_be_short = has_extension(path, &["a", "so"]) && !b"\x7fELF".starts_with(&contents[..contents.len().min(4)]);
    let header = &contents[..contents.len().min(MIN_ELF_HEADER_BYTES)];
    let is_intact = (may_be_short || header.len() == MIN_ELF_HEADER_BYTES) && header.iter().any(|&byte| byte != 0);
    ensure!(is_intact, "{}: the object file is truncated or has no header", path.display());
    Ok(())
}

/// Ignores the files that hold no code object, so that `root` may be a whole build directory.
pub fn add_directory(report: &mut Report, root: &Path) -> Result<()> {
    let mut total_count = 0;
    let is_object_name =
        |path: &Path| has_extension(path, CODE_OBJECT_EXTENSIONS) || has_extension(path, OBJECT_EXTENSIONS);
    for path in directory::list_files(root, is_object_name)? {
        let contents = files::read_large_file(&path)?;
        if is_object_name(&path) {
            check_object_header(&path, &contents)?;
        }
        let object_count = add_code_objects(report, &path, &contents)?;
        if has_extension(&path, CODE_OBJECT_EXTENSIONS) {
            ensure_code_object(&path, object_count)?;
        }
        total_count += object_count;
    }
    ensure!(total_count > 0, "{}: the directory holds no AMD GPU code object", root.display());
    Ok(())
}

fn add_code_objects(report: &mut Report, path: &Path, contents: &[u8]) -> Result<usize> {
    let name = path.to_string_lossy();
    report.add(&name, contents).with_context(|| name.into_owned())
}

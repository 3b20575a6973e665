//! Compiles one module with both compilers, and compares the output of its kernels.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;

use anyhow::Result;
use tempfile::TempDir;

use super::DifftestTask;
use super::arguments::{self, LaunchSpec};
use super::product::MatrixProduct;
use super::scalar_type::{ScalarType, compute_median_magnitude, is_close};
use super::signature::{Kernel, Parameter};
use super::totals::ExecutionTotals;
use crate::corpus::CorpusSet;
use crate::limits::RegisterLimits;
use crate::toolchain::{Compiler, Launch, LaunchOutput, ToolResult, Toolchain};
use crate::{code_object, workspace};

/// A kernel's buffer sizes are unknown, so these are tried in order.
const BUFFER_SIZES: [usize; 4] = [1 << 16, 1 << 19, 1 << 22, 1 << 24];

pub enum Outcome {
    Matches(MatchSummary),
    Differs(String),
    /// llc's code did not finish, or wrote nothing.
    Skipped(String),
}

#[derive(Default)]
pub struct MatchSummary {
    pub used_tolerance: bool,
    pub checked_product: bool,
    /// The number of bytes that llc's code changed.
    pub bytes_written: usize,
    pub totals: ExecutionTotals,
}

/// One module's code objects.
pub struct ModuleComparison<'a> {
    toolchain: &'a Toolchain,
    directory: TempDir,
    tested_object: ToolResult<PathBuf>,
    /// llc's code without limits, where it is most reliable.
    reference_object: ToolResult<PathBuf>,
    /// llc's code under the register limits, if any. It is only used for statistics.
    limited_reference_object: Option<ToolResult<PathBuf>>,
    /// The kernels for which llc satisfied those limits. It ignores limits that conflict with other attributes.
    kernels_within_limits: Vec<String>,
}

impl<'a> ModuleComparison<'a> {
    pub fn compile_module(
        toolchain: &'a Toolchain,
        options: &DifftestTask,
        set: &CorpusSet,
        module: &str,
        text: &str,
    ) -> Result<Self> {
        let mut directory = tempfile::tempdir()?;
        directory.disable_cleanup(options.echoes_commands());
        let compile_object = |compiler, level: &str, limits: RegisterLimits| -> Result<ToolResult<PathBuf>> {
            let (source, object_path) =
                (directory.path().join(format!("{module}.ll")), directory.path().join(format!("{compiler:?}.o")));
            let text = limits.inject_attributes(text);
            let cache_path = (compiler == Compiler::Llc)
                .then(|| get_cache_path(set, module, &(&text, set.get_gpu(), level)))
                .transpose()?;
            if let Some(cache_path) = cache_path.as_ref().filter(|cache_path| cache_path.exists()) {
                return Ok(Ok(cache_path.clone()));
            }
            fs::write(&source, text)?;
            let result = toolchain.compile_object(compiler, &source, set.get_gpu(), &[level.into()], &object_path)?;
            if let (Ok(()), Some(cache_path)) = (&result, &cache_path) {
                let temporary_path = cache_path.with_extension("partial");
                fs::copy(&object_path, &temporary_path)?;
                fs::rename(temporary_path, cache_path)?;
            }
            Ok(result.map(|()| cache_path.unwrap_or(object_path)))
        };
        let limits = options.limits;
        let reference_object = compile_object(Compiler::Llc, "-O2", RegisterLimits::NONE)?;
        let limited_reference_object =
            (limits != RegisterLimits::NONE).then(|| compile_object(Compiler::Llc, "-O2", limits)).transpose()?;
        let tested_object = if options.llc {
            compile_object(Compiler::Llc, "-O1", limits)?
        } else {
            compile_object(Compiler::Gcnc, "-O2", limits)?
        };
        let kernels_within_limits = match &limited_reference_object {
            Some(Ok(object_path)) => {
                let kernels = code_object::read_kernel_metadata(object_path)?.into_iter();
                kernels
                    .filter(|(_, kernel)| limits.find_violation(kernel, set.get_gpu()).is_none())
                    .map(|(name, _)| name)
                    .collect()
            }
            _ => Vec::new(),
        };
        Ok(ModuleComparison {
            toolchain,
            directory,
            tested_object,
            reference_object,
            limited_reference_object,
            kernels_within_limits,
        })
    }

    pub fn compare_kernel(&self, kernel: &Kernel) -> Result<Outcome> {
        let mut summary = MatchSummary::default();
        let mut reason = "launches.txt has no line for it".to_owned();
        for spec in arguments::find_launch_specs(kernel) {
            let (launch, expected) = match self.run_reference(kernel, spec)? {
                Ok(reference) => reference,
                Err(message) => return Ok(Outcome::Skipped(format!("with llc: {message}"))),
            };
            let changed_counts = launch.iter_buffers().zip(&expected.buffers).map(|(initial_bytes, final_bytes)| {
                ScalarType::Int(1).find_differences(initial_bytes, final_bytes).len()
            });
            summary.bytes_written += changed_counts.sum::<usize>();
            reason = "llc's code writes nothing".into();
            let actual = match self.launch_object(&self.tested_object, &launch)? {
                Ok(actual) => actual,
                Err(message) => return Ok(Outcome::Differs(message)),
            };
            if let Some(difference) = find_buffer_mismatch(kernel, &launch, &actual, &expected) {
                return Ok(Outcome::Differs(difference));
            }
            summary.used_tolerance |= actual.buffers != expected.buffers;
            if let Some(product) = MatrixProduct::from_launch(kernel, &launch) {
                if let Some(message) = product.find_mismatch(kernel, &launch, &actual.buffers) {
                    return Ok(Outcome::Differs(message));
                }
                summary.checked_product = true;
            }
            let baseline = match &self.limited_reference_object {
                None => Some(expected),
                Some(baseline) if self.kernels_within_limits.contains(&kernel.name) => {
                    self.launch_object(baseline, &launch)?.ok()
                }
                Some(_) => None,
            };
            if let Some(baseline) = baseline {
                summary.totals.add_launch(&actual.log, &baseline.log);
            }
        }
        Ok(if summary.bytes_written > 0 { Outcome::Matches(summary) } else { Outcome::Skipped(reason) })
    }

    fn launch_object(&self, object_path: &ToolResult<PathBuf>, launch: &Launch) -> Result<ToolResult<LaunchOutput>> {
        match object_path {
            Ok(object_path) => self.toolchain.launch_kernel(object_path, launch, self.directory.path()),
            Err(message) => Ok(Err(message.clone())),
        }
    }

    /// Runs llc's code with the smallest buffers that it does not overrun.
    fn run_reference(&self, kernel: &Kernel, spec: &LaunchSpec) -> Result<ToolResult<(Launch, LaunchOutput)>> {
        let mut last_error = String::new();
        for buffer_size in BUFFER_SIZES {
            let launch = spec.create_launch(kernel, buffer_size)?;
            match self.launch_object(&self.reference_object, &launch)? {
                Ok(output) => return Ok(Ok((launch, output))),
                Err(message) => last_error = message,
            }
            if !last_error.contains("out of bounds") {
                break;
            }
        }
        Ok(Err(last_error))
    }
}

/// Returns the path at which llc's object for `inputs` is cached. The cache is stored with the corpus, from which it is
/// derived.
fn get_cache_path(set: &CorpusSet, module: &str, inputs: &impl Hash) -> Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    (inputs, workspace::find_llvm_tool("llc")?.metadata()?.modified()?).hash(&mut hasher);
    let directory = set.directory.with_file_name(".work").join("llc-objects");
    fs::create_dir_all(&directory)?;
    Ok(directory.join(format!("{module}-{:016x}.o", hasher.finish())))
}

/// Describes the first element on which `actual` and `expected` differ by more than the kernel's IR allows.
fn find_buffer_mismatch(
    kernel: &Kernel,
    launch: &Launch,
    actual: &LaunchOutput,
    expected: &LaunchOutput,
) -> Option<String> {
    let elements = kernel.parameters.iter().enumerate().filter_map(|(argument_index, parameter)| match parameter {
        Parameter::Buffer(element) => Some((argument_index, *element)),
        _ => None,
    });
    let mut buffers = elements.zip(launch.iter_buffers()).zip(actual.buffers.iter().zip(&expected.buffers));
    buffers.find_map(|(((argument_index, element), initial_bytes), (actual, expected))| {
        let tolerance = if kernel.is_inexact { element.get_tolerance() } else { 0.0 };
        let median_magnitude = compute_median_magnitude(
            element
                .find_differences(initial_bytes, expected)
                .into_iter()
                .map(|index| element.read_value(expected, index)),
        );
        let mut mismatches = element.find_differences(actual, expected);
        mismatches.retain(|&index| {
            !is_close(
                element.read_value(actual, index),
                element.read_value(expected, index),
                median_magnitude,
                tolerance,
            )
        });
        let &index = mismatches.first()?;
        let (actual, expected) = (element.read_value(actual, index), element.read_value(expected, index));
        Some(format!(
            "element {index} of argument {argument_index} is {actual:?}, and with llc {expected:?} ({} differ)",
            mismatches.len()
        ))
    })
}

//! The staged driver, which `compile`, `explain`, `sweep` and `tune` all use.
//!
//! 1. [`input`] imports a module and prepares it: it inlines calls where the register limits require it, and
//!    computes each function's own limits.
//! 2. [`compilation`] propagates the limits to callees, runs the passes on the functions bottom-up, and encodes them.
//!
//! [`compile`] runs all passes on one function before the next. `staged` stops before and after register allocation, so
//! that one import serves many limits and one instruction selection serves many heuristics.

mod compilation;
mod external_calls;
mod from_ir;
mod from_mir;
mod input;
mod limit_error;
#[cfg(feature = "lab")]
pub mod staged;

use std::fmt::Write;

use self::compilation::Compilation;
use self::input::{ImportedModule, PreparedModule};
use crate::codegen::{Instrumentation, PassPipeline, emit};
use crate::error::{Error, Result};
use crate::metadata::Metadata;
use crate::options::{FileType, Options};

/// A smaller input compiles in less time than threads take to start.
const MIN_BYTES_FOR_THREADS: usize = 32 * 1024;

/// The result of a compilation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Output {
    /// A code object, or text in UTF-8.
    pub bytes: Vec<u8>,
    /// Each kernel's resource usage, in the order of the note. Empty if [`Options::passes`] stops before encoding.
    pub kernels: Vec<emit::KernelFigures>,
}

/// Compiles LLVM IR, as text or bitcode, or MIR.
pub fn compile(source: &[u8], options: &Options) -> Result<Output> {
    compile_with_log(source, options, &mut String::new())
}

/// Compiles a copy of `module`, and modifies neither `module` nor its context.
#[cfg(feature = "llvm")]
pub fn compile_module(module: &crate::inkwell::module::Module, options: &Options) -> Result<Output> {
    compile(&crate::frontend::serialize_module(module), options)
}

/// As [`compile`], and appends to `log` what [`Options::diagnostics`] enables, even if compilation then fails.
pub fn compile_with_log(source: &[u8], options: &Options, log: &mut String) -> Result<Output> {
    let mut instrumentation = Instrumentation::default();
    let result = compile_source(source, options, &mut instrumentation);
    log.push_str(&instrumentation.log);
    result
}

fn compile_source(source: &[u8], options: &Options, instrumentation: &mut Instrumentation) -> Result<Output> {
    let module = ImportedModule::from_source(source, options, &mut instrumentation.timings)?.prepare_module(options)?;
    let pipeline = &PassPipeline::new(&options.passes, module.stopped_after.clone())?;
    let thread_count = if source.len() < MIN_BYTES_FOR_THREADS { 1 } else { options.threads };
    let create_compilation = |module: PreparedModule| Compilation::new(module, pipeline.clone(), thread_count);
    // `source` is imported again on failure, so that a successful compilation need not keep a copy of the module.
    let complete_error = |error| {
        let load_module =
            || ImportedModule::from_source(source, options, &mut Default::default())?.prepare_module(options);
        limit_error::complete_limit_error(error, load_module, |module| {
            create_compilation(module).check_compiles(options)
        })
    };

    let compilation = create_compilation(module);
    let output = if pipeline.emits_code {
        let module = compilation.encode_module(options, instrumentation).map_err(complete_error)?;
        log_metadata(&module, options, &mut instrumentation.log)?;
        let write_output = |_: &mut _| module.write_output(options.file_type, options.allow_undefined);
        let bytes = instrumentation.timings.measure_time("write", write_output)?;
        Output { bytes, kernels: module.collect_kernel_usage() }
    } else {
        let text = compilation.print_module(options, instrumentation).map_err(complete_error)?;
        let bytes = if options.file_type == FileType::Null { Vec::new() } else { text.into_bytes() };
        Output { bytes, kernels: Vec::new() }
    };
    instrumentation.append_reports(&options.diagnostics);
    Ok(output)
}

/// Appends to `log` the resource remarks, the metadata dump and the result of its verification, as `options` enables.
fn log_metadata(module: &emit::EncodedModule, options: &Options, log: &mut String) -> Result<()> {
    let note = module.get_metadata();
    if options.diagnostics.resource_remarks {
        log.push_str(&emit::format_remarks(module));
    }
    if options.diagnostics.dump_metadata {
        let _ = writeln!(log, "AMDGPU HSA Metadata:\n{}", note.to_yaml()?);
    }
    if options.diagnostics.verify_metadata {
        let parsed_notes = [Metadata::from_yaml(&note.to_yaml()?), Metadata::from_msgpack(&note.to_msgpack()?)];
        let round_trips = parsed_notes.iter().all(|parsed| parsed.as_ref() == Ok(note));
        let _ = writeln!(log, "AMDGPU HSA Metadata Parser Test: {}", if round_trips { "PASS" } else { "FAIL" });
        if !round_trips {
            return Err(Error::internal("the metadata does not round-trip through YAML and MessagePack"));
        }
    }
    Ok(())
}

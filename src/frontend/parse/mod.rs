//! Parses, auto-upgrades and verifies an input with LLVM.

mod downgrade;
mod input_limits;

use std::ffi::c_void;
use std::ptr;

use inkwell::context::Context;
use inkwell::llvm_sys::core::LLVMContextSetDiagnosticHandler;
use inkwell::llvm_sys::prelude::LLVMDiagnosticInfoRef;
use inkwell::module::Module;
use inkwell::targets::{TargetData, TargetTriple};

pub(super) use self::downgrade::{explain_bitcode_error, read_triple_gpu};
use super::data_layout::{DEFAULT_LAYOUT, resolve_layout};
use super::optimize::MiddleEnd;
use super::{link, llvm};
use crate::error::{Error, ErrorKind, Result};
use crate::options::Options;
use crate::source;
use crate::target::Subtarget;

/// LLVM and the importer recurse on types, constants and metadata, so they do not run on the caller's stack.
const BASE_STACK_BYTES: usize = 8 << 20;
/// Each definition may reference the next, and LLVM recurses along such a chain.
const STACK_BYTES_PER_DEFINITION: usize = 512;
const BITCODE_BYTES_PER_DEFINITION: usize = 32;
const MAX_STACK_BYTES: usize = 1 << 30;

/// The major, minor and patch version of the LLVM that reads the input. It reads older bitcode too.
pub fn llvm_version() -> (u32, u32, u32) {
    inkwell::support::get_llvm_version()
}

/// Parses `source`, which is text or bitcode, links and optimizes it as `options` specify, and passes the verified
/// module to `consume_module`. `name` is for messages.
pub fn with_module<T>(
    source: &[u8],
    name: &str,
    options: &Options,
    consume_module: impl FnOnce(&Module, &TargetData) -> Result<T>,
) -> Result<T> {
    let libraries = options.libraries.iter().map(|library| (&library.bytes[..], &library.name[..]));
    let inputs = libraries.chain([(source, name)]);
    let definition_count = inputs.clone().map(|(source, name)| validate_input(source, name)).sum::<Result<usize>>()?;
    stacker::grow((BASE_STACK_BYTES + STACK_BYTES_PER_DEFINITION * definition_count).min(MAX_STACK_BYTES), || {
        let context = create_silent_context();
        let module = run_with_bitcode_guard(inputs, options, || read_module(&context, source, name, options))?;
        let layout = TargetData::create(&module.get_data_layout().as_str().to_string_lossy());
        if let Some(level) = options.optimize {
            MiddleEnd::new(&module, options)?.optimize_module(&module, level)?;
            verify_module(&module, &format!("the result of optimizing {name}"))?;
        }
        let result = consume_module(&module, &layout);
        if options.skip_free {
            std::mem::forget(module);
            std::mem::forget(context);
        }
        result
    })
}

/// Rejects a `source` that would crash LLVM's parser, and estimates its number of definitions.
fn validate_input(source: &[u8], name: &str) -> Result<usize> {
    let source = source::validate_input(source, name)?;
    if is_bitcode(source) {
        return Ok(source.len() / BITCODE_BYTES_PER_DEFINITION);
    }
    if source.starts_with(b"\x7fELF") {
        return Err(Error::invalid(format!("{name} is an ELF file, not LLVM IR; `gcnc report` shows a code object")));
    }
    if source.contains(&0) {
        return Err(Error::invalid(format!("{name} is neither LLVM IR in UTF-8 nor bitcode")));
    }
    input_limits::check_text(source, name)
}

/// Calls `read_inputs` under [`Options::bitcode_guard`], if there is one and any of `inputs` is bitcode.
fn run_with_bitcode_guard<'a, T>(
    inputs: impl Iterator<Item = (&'a [u8], &'a str)> + Clone,
    options: &Options,
    read_inputs: impl Fn() -> Result<T>,
) -> Result<T> {
    let names: Vec<_> = inputs.clone().filter(|(source, _)| is_bitcode(source)).map(|(_, name)| name).collect();
    let Some(guard) = options.bitcode_guard.filter(|_| !names.is_empty()) else { return read_inputs() };
    let mut result = None;
    guard.guard_read(&names.join(" or "), inputs.map(|(source, _)| source.len()).sum(), &mut || {
        result = Some(read_inputs())
    });
    result.ok_or_else(|| Error::internal("the bitcode guard did not call `read`"))?
}

/// Performs every step in which LLVM reads an input: parsing, verification and linking.
fn read_module<'ctx>(context: &'ctx Context, source: &[u8], name: &str, options: &Options) -> Result<Module<'ctx>> {
    let module = parse_module(context, source, name)?;
    options.check_triple(&module.get_triple().as_str().to_string_lossy())?;
    downgrade::save_triple_gpu(&module)?;
    module.set_data_layout(&TargetData::create(&resolve_layout(&module)?).get_data_layout());
    verify_module(&module, name)?;
    if !options.libraries.is_empty() {
        link::link_libraries(context, &module, options, &MiddleEnd::new(&module, options)?)?;
    }
    Ok(module)
}

/// Verifies `module` and sets its triple to [`Subtarget::TRIPLE`]. `name` is for messages.
pub fn verify_module(module: &Module, name: &str) -> Result<()> {
    // With the AMDGPU triple, LLVM rejects allocas in address space 0, which some front ends emit and the importer
    // accepts.
    module.set_triple(&TargetTriple::create(""));
    // Invalid debug information alone is stripped, not rejected.
    if module.verify().is_err() {
        module.strip_debug_info();
        let build_error =
            |message: &str| Error::invalid(format!("{name} is not valid LLVM IR: {}", message.trim_end()));
        module.verify().map_err(|message| build_error(&message.to_string_lossy()))?;
    }
    module.set_triple(&TargetTriple::create(Subtarget::TRIPLE));
    Ok(())
}

/// Creates a context whose diagnostics are neither printed nor fatal.
fn create_silent_context() -> Context {
    extern "C" fn ignore_diagnostic(_: LLVMDiagnosticInfoRef, _: *mut c_void) {}

    let context = Context::create();
    // SAFETY: the context is live, and the handler uses neither of its arguments.
    unsafe { LLVMContextSetDiagnosticHandler(context.raw(), Some(ignore_diagnostic), ptr::null_mut()) };
    context
}

pub fn is_bitcode(source: &[u8]) -> bool {
    source.starts_with(b"BC\xc0\xde") || source.starts_with(b"\xde\xc0\x17\x0b")
}

/// Parses and auto-upgrades `source`, which is text or bitcode, without verifying it.
pub fn parse_module<'ctx>(context: &'ctx Context, source: &[u8], name: &str) -> Result<Module<'ctx>> {
    let source = source::validate_input(source, name)?;
    let module = if is_bitcode(source) {
        let module = llvm::parse_unverified_module(context, &[source], name)
            .map_err(|message| build_syntax_error(&explain_bitcode_error(source, &message)))?;
        input_limits::check_constants(llvm::Module::new(&module), name)?;
        module
    } else {
        parse_text(context, source, name)?
    };
    downgrade::downgrade_module(&module)?;
    Ok(module)
}

/// Parses `source`, and rewrites it first only if it has a newer triple or LLVM rejects it.
fn parse_text<'ctx>(context: &'ctx Context, source: &[u8], name: &str) -> Result<Module<'ctx>> {
    // The parser takes missing alignments from the data layout, so the default layout comes first, and a declared one
    // overrides it. The prefix has no newline, which preserves line numbers; parsing again without it gives the column.
    let prefix = format!("target datalayout = \"{DEFAULT_LAYOUT}\" ");
    let parse_with_layout = |text: &[u8]| llvm::parse_unverified_module(context, &[prefix.as_bytes(), text], name);
    let find_diagnostic = |text: &[u8], name: &str| llvm::parse_unverified_module(context, &[text], name).err();
    let first_result = (!downgrade::has_newer_triple(source)).then(|| parse_with_layout(source));
    if let Some(Ok(module)) = first_result {
        return Ok(module);
    }
    let Some(rewritten) = downgrade::rewrite_text(context, source, name)? else {
        let result = first_result.unwrap_or_else(|| parse_with_layout(source));
        return result.map_err(|message| build_syntax_error(&find_diagnostic(source, name).unwrap_or(message)));
    };
    parse_with_layout(&rewritten.text).map_err(|message| {
        const PLACEHOLDER_NAME: &str = "input";
        find_diagnostic(&rewritten.text, PLACEHOLDER_NAME)
            .and_then(|text| rewritten.relocate_diagnostic(text.strip_prefix(PLACEHOLDER_NAME)?, source, name))
            .unwrap_or_else(|| build_syntax_error(&message))
    })
}

fn build_syntax_error(message: &str) -> Error {
    ErrorKind::Syntax(message.trim_end().to_owned()).into()
}

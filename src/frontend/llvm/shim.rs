//! Safe wrappers of the functions in `shim.cpp`, with which the library needs none of LLVM's process-wide options.

use std::ffi::{CString, c_char};
use std::ptr;

use inkwell::context::Context;
use inkwell::llvm_sys::prelude::{LLVMContextRef, LLVMModuleRef};
use inkwell::llvm_sys::target_machine::LLVMTargetMachineRef;
use inkwell::module::Module;
use inkwell::targets::TargetMachine;

use super::take_message;

unsafe extern "C" {
    fn gcnc_parse_module(
        context: LLVMContextRef,
        data: *const u8,
        size: usize,
        name: *const c_char,
        message: *mut *mut c_char,
    ) -> LLVMModuleRef;
    fn gcnc_run_passes(module: LLVMModuleRef, machine: LLVMTargetMachineRef, pipeline: *const c_char) -> *mut c_char;
}

/// Parses and auto-upgrades the concatenation of `parts`, which is text or bitcode, without verifying it.
///
/// The error is LLVM's diagnostic, which starts with `name`.
pub fn parse_unverified_module<'ctx>(
    context: &'ctx Context,
    parts: &[&[u8]],
    name: &str,
) -> Result<Module<'ctx>, String> {
    // The lexer reads one byte past the input, which must be NUL.
    let terminated = [parts, &[b"\0"]].concat().concat();
    let (name, mut message) = (to_c_string(name), ptr::null_mut());
    // SAFETY: the pointers are valid during the call, and the module does not retain them. The caller owns the result.
    unsafe {
        let module =
            gcnc_parse_module(context.raw(), terminated.as_ptr(), terminated.len() - 1, name.as_ptr(), &mut message);
        if module.is_null() { Err(take_message(message)) } else { Ok(Module::new(module)) }
    }
}

/// Runs `pipeline`, in the syntax of `opt -passes`, on `module`, with function specialization disabled.
pub fn run_passes(module: &Module, machine: &TargetMachine, pipeline: &str) -> Result<(), String> {
    let pipeline = to_c_string(pipeline);
    // SAFETY: the pointers are valid during the call, and the caller owns the message.
    unsafe {
        let message = gcnc_run_passes(module.as_mut_ptr(), machine.as_mut_ptr(), pipeline.as_ptr());
        if message.is_null() { Ok(()) } else { Err(take_message(message)) }
    }
}

fn to_c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "")).unwrap_or_default()
}

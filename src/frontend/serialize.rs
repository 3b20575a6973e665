//! Serializes a caller's module, because importing modifies a module.

use inkwell::module::Module;

/// Returns `module` as bitcode or text for [`with_module`](super::with_module).
pub fn serialize_module(module: &Module) -> Vec<u8> {
    // Bitcode is faster, but its writer requires valid IR. The printer accepts any module, and the importer accepts
    // some that LLVM's verifier rejects, such as one with an alloca in address space 0.
    match module.verify() {
        Ok(()) => module.write_bitcode_to_memory().as_slice().to_vec(),
        Err(_) => module.print_to_string().to_bytes().to_vec(),
    }
}

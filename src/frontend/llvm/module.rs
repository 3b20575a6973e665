//! A module's functions, variables, aliases and named metadata.

use std::ffi::CString;
use std::ptr;

use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::LLVMModuleRef;

use super::{Value, iterate_list};

#[derive(Clone, Copy)]
pub struct Module(LLVMModuleRef);

impl Module {
    pub fn new(module: &inkwell::module::Module) -> Module {
        Module(module.as_mut_ptr())
    }

    pub fn functions(self) -> impl Iterator<Item = Value> {
        iterate_list(unsafe { LLVMGetFirstFunction(self.0) }, LLVMGetNextFunction).map(Value)
    }

    pub fn variables(self) -> impl Iterator<Item = Value> {
        iterate_list(unsafe { LLVMGetFirstGlobal(self.0) }, LLVMGetNextGlobal).map(Value)
    }

    /// Returns each alias and its aliasee.
    pub fn aliases(self) -> impl Iterator<Item = (Value, Value)> {
        let aliases = iterate_list(unsafe { LLVMGetFirstGlobalAlias(self.0) }, LLVMGetNextGlobalAlias);
        aliases.map(|alias| (Value(alias), Value(unsafe { LLVMAliasGetAliasee(alias) })))
    }

    pub fn has_assembly(self) -> bool {
        let mut length = 0;
        !unsafe { super::borrow_string(LLVMGetModuleInlineAsm(self.0, &mut length), length) }.trim().is_empty()
    }

    /// Returns the operands of each node of the named metadata `name`.
    pub fn get_named_metadata(self, name: &str) -> Option<Vec<Vec<Option<Value>>>> {
        if unsafe { LLVMGetNamedMetadata(self.0, name.as_ptr().cast(), name.len()) }.is_null() {
            return None;
        }
        let name = CString::new(name).ok()?;
        let mut nodes =
            vec![ptr::null_mut(); unsafe { LLVMGetNamedMetadataNumOperands(self.0, name.as_ptr()) } as usize];
        unsafe { LLVMGetNamedMetadataOperands(self.0, name.as_ptr(), nodes.as_mut_ptr()) };
        Some(nodes.into_iter().map(|node| Value(node).get_metadata_operands()).collect())
    }
}

//! Global variables and functions.

use std::borrow::Cow;
use std::ffi::CStr;

use inkwell::llvm_sys::comdat::{LLVMComdatSelectionKind, LLVMGetComdat, LLVMGetComdatSelectionKind};
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::{LLVMLinkage, LLVMVisibility};

use super::{Type, Value, iterate_list};
use crate::elf::{Binding, Visibility};

impl Value {
    pub fn is_global(self) -> bool {
        self.is_a(LLVMIsAGlobalValue)
    }

    pub fn is_variable(self) -> bool {
        self.is_a(LLVMIsAGlobalVariable)
    }

    pub fn is_function(self) -> bool {
        self.is_a(LLVMIsAFunction)
    }

    fn get_linkage(self) -> Option<LLVMLinkage> {
        self.is_global().then(|| unsafe { LLVMGetLinkage(self.0) })
    }

    /// Whether another module emits this global's definition.
    pub fn is_declaration(self) -> bool {
        self.get_linkage().is_some_and(|linkage| {
            linkage == LLVMLinkage::LLVMAvailableExternallyLinkage || unsafe { LLVMIsDeclaration(self.0) } != 0
        })
    }

    pub fn get_binding(self) -> Binding {
        use LLVMLinkage::*;
        match self.get_linkage() {
            None | Some(LLVMInternalLinkage | LLVMPrivateLinkage) => Binding::Local,
            Some(LLVMExternalLinkage | LLVMAvailableExternallyLinkage | LLVMAppendingLinkage) => Binding::Global,
            Some(_) => Binding::Weak,
        }
    }

    /// Whether the linker may replace this definition with one that is not equivalent.
    pub fn is_interposable(self) -> bool {
        use LLVMLinkage::*;
        self.get_binding() == Binding::Weak
            && !matches!(self.get_linkage(), Some(LLVMLinkOnceODRLinkage | LLVMWeakODRLinkage))
    }

    /// Whether this global is in a comdat that the linker deduplicates.
    pub fn is_in_shared_comdat(self) -> bool {
        let comdat =
            self.is_a(LLVMIsAGlobalObject).then(|| unsafe { LLVMGetComdat(self.0) }).filter(|comdat| !comdat.is_null());
        let kind = comdat.map(|comdat| unsafe { LLVMGetComdatSelectionKind(comdat) });
        kind.is_some_and(|kind| !matches!(kind, LLVMComdatSelectionKind::LLVMNoDuplicatesComdatSelectionKind))
    }

    /// Whether this global is `linkonce`, so that every module that uses it also defines it.
    pub fn is_discardable(self) -> bool {
        matches!(self.get_linkage(), Some(LLVMLinkage::LLVMLinkOnceAnyLinkage | LLVMLinkage::LLVMLinkOnceODRLinkage))
    }

    /// Returns the initializer of a constant variable, if neither the linker nor the host can change it.
    pub fn get_definitive_initializer(self) -> Option<Value> {
        let is_definitive = self.is_constant_variable()
            && !self.is_interposable()
            && unsafe { LLVMIsExternallyInitialized(self.0) } == 0;
        self.get_initializer().filter(|_| is_definitive)
    }

    pub fn get_visibility(self) -> Visibility {
        match self.is_global().then(|| unsafe { LLVMGetVisibility(self.0) }) {
            Some(LLVMVisibility::LLVMHiddenVisibility) => Visibility::Hidden,
            Some(LLVMVisibility::LLVMProtectedVisibility) => Visibility::Protected,
            _ => Visibility::Default,
        }
    }

    /// Returns the type of a global's contents. For any other value, returns the value's type.
    pub fn get_value_type(self) -> Type {
        if self.is_global() { Type(unsafe { LLVMGlobalGetValueType(self.0) }) } else { self.ty() }
    }

    pub fn get_section(self) -> Option<Cow<'static, str>> {
        let start = self.is_variable().then(|| unsafe { LLVMGetSection(self.0) }).filter(|start| !start.is_null())?;
        Some(unsafe { CStr::from_ptr(start) }.to_string_lossy()).filter(|name| !name.is_empty())
    }

    /// Returns a variable's explicit alignment.
    pub fn get_declared_align(self) -> Option<u32> {
        self.is_variable().then(|| unsafe { LLVMGetAlignment(self.0) }).filter(|&align| align > 0)
    }

    pub fn get_initializer(self) -> Option<Value> {
        self.is_variable().then(|| Value::from_nullable(unsafe { LLVMGetInitializer(self.0) })).flatten()
    }

    pub fn is_constant_variable(self) -> bool {
        self.is_variable() && unsafe { LLVMIsGlobalConstant(self.0) } != 0
    }

    pub fn is_thread_local(self) -> bool {
        self.is_variable() && unsafe { LLVMIsThreadLocal(self.0) } != 0
    }

    pub fn parameters(self) -> impl Iterator<Item = Value> {
        let first = if self.is_function() { unsafe { LLVMGetFirstParam(self.0) } } else { std::ptr::null_mut() };
        iterate_list(first, LLVMGetNextParam).map(Value)
    }

    /// Returns the operands of the metadata attachment `name` of a function or a variable.
    pub fn get_attached_metadata(self, name: &str) -> Option<Vec<Option<Value>>> {
        if !self.is_a(LLVMIsAGlobalObject) {
            return None;
        }
        unsafe {
            let (context, kind) = (self.get_context(), self.get_metadata_kind(name).0);
            let mut count = 0;
            let entries = LLVMGlobalCopyAllMetadata(self.0, &mut count);
            let index = (0..count as u32).find(|&index| LLVMValueMetadataEntriesGetKind(entries, index) == kind);
            let node =
                index.map(|index| LLVMMetadataAsValue(context, LLVMValueMetadataEntriesGetMetadata(entries, index)));
            LLVMDisposeValueMetadataEntries(entries);
            node.map(|node| Value(node).get_metadata_operands())
        }
    }
}

//! Links the definitions that a module needs from IR libraries, as a linker does with archives.

mod controls;

use std::ffi::{CStr, c_void};
use std::ptr;

use inkwell::GlobalVisibility;
use inkwell::context::Context;
use inkwell::llvm_sys::LLVMDiagnosticSeverity;
use inkwell::llvm_sys::bit_reader::LLVMGetBitcodeModuleInContext2;
use inkwell::llvm_sys::comdat::LLVMSetComdat;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::linker::LLVMLinkModules2;
use inkwell::llvm_sys::prelude::{LLVMDiagnosticInfoRef, LLVMValueRef};
use inkwell::module::{Linkage, Module};
use inkwell::values::{AsValueRef, GlobalValue};
use rustc_hash::FxHashSet;

use super::data_layout::{check_compatibility, resolve_layout};
use super::optimize::{MiddleEnd, normalize_target_attributes};
use super::{llvm, parse};
use crate::error::{Error, Result};
use crate::options::{Library, Options};

/// Links `options.libraries` into `module`, and internalizes the added definitions. If two libraries define a symbol,
/// the first definition is used; otherwise their order has no effect.
pub fn link_libraries<'ctx>(
    context: &'ctx Context,
    module: &Module<'ctx>,
    options: &Options,
    middle_end: &MiddleEnd,
) -> Result<()> {
    let original_definitions: FxHashSet<_> =
        list_linkable_definitions(module).map(|global| global.as_value_ref()).collect();
    let open_library_by_index =
        |library_index: usize| open_library(context, &options.libraries[library_index], library_index, module, options);
    let libraries = (0..options.libraries.len()).map(open_library_by_index).collect::<Result<Vec<_>>>()?;
    let library_symbols: Vec<FxHashSet<_>> =
        libraries.iter().map(|(library, _)| list_linkable_definitions(library).map(get_name).collect()).collect();
    let mut libraries: Vec<_> = libraries.into_iter().map(Some).collect();

    let mut resolved_names = FxHashSet::default();
    loop {
        let undefined_names = list_globals(module).filter(|global| global.is_declaration()).map(get_name);
        let mut undefined_names: Vec<_> = undefined_names.filter(|name| !resolved_names.contains(name)).collect();
        let Some(library_index) =
            library_symbols.iter().position(|symbols| undefined_names.iter().any(|name| symbols.contains(name)))
        else {
            break;
        };
        undefined_names.retain(|name| library_symbols[library_index].contains(name));
        resolved_names.extend(undefined_names);
        // Linking consumes a library, so it is reopened if a later library references more of its symbols. Its
        // constructors are already linked.
        let (library, library_layout) = match libraries[library_index].take() {
            Some(library) => library,
            None => open_library_by_index(library_index)
                .inspect(|(library, _)| remove_special_arrays(library, &["llvm.global_ctors", "llvm.global_dtors"]))?,
        };
        let earlier_definitions: FxHashSet<_> = list_definitions(module).collect();
        let library = std::mem::ManuallyDrop::new(library);
        // SAFETY: both modules are live and of this context. The call frees the second, which is not dropped.
        let link_modules = || unsafe { LLVMLinkModules2(module.as_mut_ptr(), library.as_mut_ptr()) } != 0;
        capture_diagnostics(context, link_modules)
            .map_err(|message| build_read_error(&options.libraries[library_index], &message))?;
        let added = list_definitions(module).filter(|definition| !earlier_definitions.contains(definition));
        check_compatibility(added, &library_layout, &module.get_data_layout().as_str().to_string_lossy())
            .map_err(|conflict| build_link_error(&options.libraries[library_index], &conflict))?;
    }
    parse::verify_module(module, "the linked module")?;
    normalize_target_attributes(module, options)?;

    controls::define_control_constants(module, &middle_end.target, middle_end.version)?;
    let is_linked_in = |global: &GlobalValue| !original_definitions.contains(&global.as_value_ref());
    for global in list_linkable_definitions(module).filter(is_linked_in) {
        global.set_linkage(Linkage::Internal);
        global.set_visibility(GlobalVisibility::Default);
        // SAFETY: the value is live, and only functions and variables have a comdat.
        unsafe {
            if !LLVMIsAGlobalObject(global.as_value_ref()).is_null() {
                LLVMSetComdat(global.as_value_ref(), ptr::null_mut());
            }
        }
    }
    // The control constants guard code for other GPUs, which must be removed even without `--opt`.
    let defined_functions = module.get_functions().filter(|function| function.count_basic_blocks() > 0);
    for function in defined_functions.filter(|function| is_linked_in(&function.as_global_value())) {
        middle_end.run_on_function(function, "sccp,instsimplify,simplifycfg")?;
    }
    middle_end.run_on_module(module, "globaldce")
}

/// Loads `library` without its function bodies, and makes every definition `linkonce_odr` so that LLVM's linker links
/// it only on demand. Also returns the library's original data layout.
fn open_library<'ctx>(
    context: &'ctx Context,
    library: &Library,
    library_index: usize,
    destination: &Module,
    options: &Options,
) -> Result<(Module<'ctx>, String)> {
    let module = if parse::is_bitcode(&library.bytes) {
        read_bitcode_lazily(context, &library.bytes).map_err(|message| build_read_error(library, &message))?
    } else {
        parse::parse_module(context, &library.bytes, &library.name)?
    };
    let triple = module.get_triple().as_str().to_string_lossy().into_owned();
    options.check_triple(&triple).map_err(|error| build_link_error(library, &error.to_string()))?;
    let layout = resolve_layout(&module).map_err(|error| build_link_error(library, &error.to_string()))?;
    module.set_triple(&destination.get_triple());
    module.set_data_layout(&destination.get_data_layout());
    remove_special_arrays(&module, &["llvm.used", "llvm.compiler.used"]);
    for (definition_index, global) in list_linkable_definitions(&module).enumerate() {
        // With a name that is the same each time the library is opened, a static variable is linked only once.
        if matches!(global.get_linkage(), Linkage::Internal | Linkage::Private) {
            let unique_name = [get_name(global), format!(".{library_index}.{definition_index}").into_bytes()].concat();
            // SAFETY: the value is live, and the name is copied.
            unsafe { LLVMSetValueName2(global.as_value_ref(), unique_name.as_ptr().cast(), unique_name.len()) };
        }
        global.set_linkage(Linkage::LinkOnceODR);
    }
    Ok((module, layout))
}

/// Returns the functions, variables and aliases that `module` defines.
fn list_definitions(module: &Module) -> impl Iterator<Item = llvm::Value> {
    let module = llvm::Module::new(module);
    let objects = module.functions().chain(module.variables()).filter(|object| !object.is_declaration());
    objects.chain(module.aliases().map(|(alias, _)| alias))
}

fn read_bitcode_lazily<'ctx>(context: &'ctx Context, bytes: &[u8]) -> Result<Module<'ctx>, String> {
    let mut module = ptr::null_mut();
    // SAFETY: `bytes` belongs to the options, which outlive the module. On success the module owns `buffer`.
    unsafe {
        let buffer = LLVMCreateMemoryBufferWithMemoryRange(bytes.as_ptr().cast(), bytes.len(), c"".as_ptr(), 0);
        capture_diagnostics(context, || LLVMGetBitcodeModuleInContext2(context.raw(), buffer, &mut module) != 0)
            .inspect_err(|_| LLVMDisposeMemoryBuffer(buffer))?;
        Ok(Module::new(module))
    }
}

fn build_link_error(library: &Library, message: &str) -> Error {
    Error::invalid(format!("cannot link {}: {message}", library.name))
}

/// Builds the error for a step in which LLVM may read the bitcode of `library`. The linker reads function bodies.
fn build_read_error(library: &Library, message: &str) -> Error {
    build_link_error(library, &parse::explain_bitcode_error(&library.bytes, message))
}

/// Calls `operation`, which returns true on failure, and returns the error that it reported to `context`.
fn capture_diagnostics(context: &Context, operation: impl FnOnce() -> bool) -> Result<(), String> {
    extern "C" fn store_error(diagnostic: LLVMDiagnosticInfoRef, message: *mut c_void) {
        // SAFETY: LLVM passes a live diagnostic, and `message` is the pointer that is registered below.
        unsafe {
            if LLVMGetDiagInfoSeverity(diagnostic) == LLVMDiagnosticSeverity::LLVMDSError {
                let text = LLVMGetDiagInfoDescription(diagnostic);
                *message.cast::<String>() = CStr::from_ptr(text).to_string_lossy().into_owned();
                LLVMDisposeMessage(text);
            }
        }
    }
    let (context, mut message) = (context.raw(), String::new());
    // SAFETY: the previous handler is restored before `message` moves.
    unsafe {
        let (handler, data) = (LLVMContextGetDiagnosticHandler(context), LLVMContextGetDiagnosticContext(context));
        LLVMContextSetDiagnosticHandler(context, Some(store_error), (&raw mut message).cast());
        let failed = operation();
        LLVMContextSetDiagnosticHandler(context, handler, data);
        if failed { Err(message) } else { Ok(()) }
    }
}

/// Removes the special arrays `names`, such as `llvm.used`, from `module`.
fn remove_special_arrays(module: &Module, names: &[&str]) {
    for array in names.iter().filter_map(|name| module.get_global(name)) {
        // SAFETY: the array has no uses, and is not accessed after its deletion.
        unsafe {
            if LLVMGetFirstUse(array.as_value_ref()).is_null() {
                array.delete();
            }
        }
    }
}

/// Returns the functions, variables and aliases of `module`.
fn list_globals<'ctx>(module: &Module<'ctx>) -> impl Iterator<Item = GlobalValue<'ctx>> {
    let to_option = |alias: LLVMValueRef| (!alias.is_null()).then_some(alias);
    // SAFETY: the module is live, and an alias is a global value.
    let first = to_option(unsafe { LLVMGetFirstGlobalAlias(module.as_mut_ptr()) });
    let aliases = std::iter::successors(first, move |&alias| to_option(unsafe { LLVMGetNextGlobalAlias(alias) }));
    let functions = module.get_functions().map(|function| function.as_global_value());
    functions.chain(module.get_globals()).chain(aliases.map(|alias| unsafe { GlobalValue::new(alias) }))
}

fn list_linkable_definitions<'ctx>(module: &Module<'ctx>) -> impl Iterator<Item = GlobalValue<'ctx>> {
    let is_special =
        |global: &GlobalValue| matches!(global.get_linkage(), Linkage::Appending | Linkage::AvailableExternally);
    list_globals(module).filter(move |global| !global.is_declaration() && !is_special(global))
}

fn get_name(global: GlobalValue) -> Vec<u8> {
    global.get_name().to_bytes().to_vec()
}

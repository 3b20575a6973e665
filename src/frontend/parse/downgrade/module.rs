//! Translates the constructs of LLVM 23 and later that LLVM 22 parses but does not interpret.

use inkwell::attributes::AttributeLoc;
use inkwell::llvm_sys::LLVMTypeKind;
use inkwell::llvm_sys::core::*;
use inkwell::module::Module;
use inkwell::values::{AsValueRef, FunctionValue};

use crate::error::{Error, Result};
use crate::frontend::attributes::read_u32;
use crate::frontend::llvm;
use crate::target::triple::parse_triple_gpu;

const MAKE_RESOURCE_INTRINSIC: &str = "llvm.amdgcn.make.buffer.rsrc";
/// The named metadata that holds the GPU of the original triple.
const TRIPLE_GPU_METADATA: &str = "gcnc.triple.gpu";

/// Saves the GPU that the triple of `module` names for [`read_triple_gpu`], because verification replaces the triple.
pub fn save_triple_gpu(module: &Module) -> Result<()> {
    let Some(gpu) = parse_triple_gpu(&module.get_triple().as_str().to_string_lossy()) else { return Ok(()) };
    let context = module.get_context();
    let node = context.metadata_node(&[context.metadata_string(&gpu).into()]);
    module.add_global_metadata(TRIPLE_GPU_METADATA, &node).map_err(Error::internal)
}

/// Returns the GPU that the original triple of `module` names.
pub fn read_triple_gpu(module: llvm::Module) -> Option<String> {
    (*module.get_named_metadata(TRIPLE_GPU_METADATA)?.first()?.first()?)?.get_metadata_string()
}

/// Moves the target features in the module flags to the attributes of each function, and translates newer attributes
/// and intrinsic signatures.
pub fn downgrade_module(module: &Module) -> Result<()> {
    let view = llvm::Module::new(module);
    let module_features = read_feature_flags(view)?;
    // The list is collected first, because `downgrade_intrinsic` may delete its function.
    for (function, view) in module.get_functions().zip(view.functions()).collect::<Vec<_>>() {
        if view.is_declaration() {
            downgrade_intrinsic(module, function, &view.name())?;
            continue;
        }
        let set_attribute = |key: &str, value: &str| {
            function.add_attribute(AttributeLoc::Function, module.get_context().create_string_attribute(key, value));
        };
        if view.get_string_attribute("uniform-work-group-size").is_some_and(|value| value.is_empty()) {
            set_attribute("uniform-work-group-size", "true");
        }
        let tgsplit = if view.get_string_attribute("amdgpu-tg-split").is_some() { ",+tgsplit" } else { "" };
        if !module_features.is_empty() || !tgsplit.is_empty() {
            let features = view.get_string_attribute("target-features").unwrap_or_default();
            set_attribute("target-features", format!("{features}{module_features}{tgsplit}").trim_start_matches(','));
        }
    }
    Ok(())
}

/// Returns the features that the flags `amdgpu.xnack` and `amdgpu.sramecc` set, each after a comma.
fn read_feature_flags(module: llvm::Module) -> Result<String> {
    let mut features = String::new();
    for flag in module.get_named_metadata("llvm.module.flags").unwrap_or_default() {
        if let [_, Some(key), value] = flag[..]
            && let Some(key) = key.get_metadata_string()
            && let Some(feature @ ("xnack" | "sramecc")) = key.strip_prefix("amdgpu.")
        {
            features += match read_u32(value) {
                Some(0) => ",-",
                Some(1) => ",+",
                _ => return Err(Error::invalid(format!("the module flag \"{key}\" must be 0 or 1"))),
            };
            features += feature;
        }
    }
    Ok(features)
}

/// Handles the intrinsics that LLVM 22 would match with an older one by the prefix of `name`, and then reject for their
/// signature. The importer reports every other unknown intrinsic.
fn downgrade_intrinsic(module: &Module, function: FunctionValue, name: &str) -> Result<()> {
    if name.starts_with("llvm.amdgcn.") && name.ends_with(".buffer.load.async.lds") {
        return Err(Error::unsupported(format!("the intrinsic {}", name.escape_debug())));
    }
    if name.starts_with(MAKE_RESOURCE_INTRINSIC) && function.count_params() == 4 {
        convert_record_count(module, function);
    }
    Ok(())
}

/// Converts the record count in each call of `function`, a `make.buffer.rsrc` with four parameters, to `i64`. LLVM 24
/// allows any width.
fn convert_record_count(module: &Module, function: FunctionValue) {
    let (context, function) = (module.get_context(), function.as_value_ref());
    // SAFETY: every value belongs to the live `module`. Only calls with the type of `function`, and so with four
    // arguments, are accessed as such. They are collected before any change.
    unsafe {
        let (function_type, i64_type) = (LLVMGlobalGetValueType(function), LLVMInt64TypeInContext(context.raw()));
        let [base_type, count_type] = [0, 2].map(|index| LLVMTypeOf(LLVMGetParam(function, index)));
        let mut overloads = [LLVMGetReturnType(function_type), base_type];
        if count_type == i64_type
            || LLVMGetTypeKind(count_type) != LLVMTypeKind::LLVMIntegerTypeKind
            || overloads.iter().any(|&ty| LLVMGetTypeKind(ty) != LLVMTypeKind::LLVMPointerTypeKind)
        {
            return;
        }
        // The replacement may have the same name.
        LLVMSetValueName2(function, c"".as_ptr(), 0);
        let id = LLVMLookupIntrinsicID(MAKE_RESOURCE_INTRINSIC.as_ptr().cast(), MAKE_RESOURCE_INTRINSIC.len());
        let replacement = LLVMGetIntrinsicDeclaration(module.as_mut_ptr(), id, overloads.as_mut_ptr(), 2);
        let replacement_type = LLVMIntrinsicGetType(context.raw(), id, overloads.as_mut_ptr(), 2);
        let instructions = module.get_functions().flat_map(|caller| caller.get_basic_blocks());
        let instructions = instructions.flat_map(|block| block.get_instructions()).map(|call| call.as_value_ref());
        let is_matching_call = |&call: &_| {
            !LLVMIsACallInst(call).is_null()
                && LLVMGetCalledValue(call) == function
                && LLVMGetCalledFunctionType(call) == function_type
        };
        let builder = context.create_builder();
        for call in instructions.filter(is_matching_call).collect::<Vec<_>>() {
            let (builder, name) = (builder.as_mut_ptr(), c"".as_ptr());
            LLVMPositionBuilderBefore(builder, call);
            let mut arguments = [0, 1, 2, 3].map(|index| LLVMGetOperand(call, index));
            arguments[2] = LLVMBuildIntCast2(builder, arguments[2], i64_type, 0, name);
            let new_call = LLVMBuildCall2(builder, replacement_type, replacement, arguments.as_mut_ptr(), 4, name);
            LLVMReplaceAllUsesWith(call, new_call);
            LLVMInstructionEraseFromParent(call);
        }
        // The verifier rejects any other use of an intrinsic.
        LLVMReplaceAllUsesWith(function, replacement);
        LLVMDeleteFunction(function);
    }
}

//! Runs LLVM's middle end on a module, as `opt` would for the GPU.

use std::ffi::CStr;
use std::iter::successors;
use std::ptr::NonNull;
use std::sync::Once;

use inkwell::attributes::AttributeLoc;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::LLVMValueRef;
use inkwell::module::{FlagBehavior, Module};
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::{self, CodeModel, InitializationConfig, RelocMode, TargetMachine, TargetTriple};
use inkwell::values::{AsValueRef, FunctionValue};

use super::llvm::{self, space};
use super::module::read_code_object_version;
use super::parse::read_triple_gpu;
use crate::error::{Error, Result};
use crate::metadata::CodeObjectVersion;
use crate::options::{OptLevel, Options};
use crate::target::Subtarget;

/// LLVM's pass pipeline, configured for a module's target.
pub struct MiddleEnd {
    pub target: Subtarget,
    pub version: CodeObjectVersion,
    machine: TargetMachine,
}

impl MiddleEnd {
    /// Also writes the overrides in `options` into `module`, because LLVM's passes read only the module.
    pub fn new(module: &Module, options: &Options) -> Result<MiddleEnd> {
        let view = llvm::Module::new(module);
        let read_gpu =
            |function: llvm::Value| function.get_string_attribute("target-cpu").filter(|gpu| !gpu.is_empty());
        let gpu = (view.functions().filter(|function| function.is_kernel()).find_map(read_gpu))
            .or_else(|| read_triple_gpu(view).map(Into::into))
            .or_else(|| view.functions().find_map(read_gpu));
        let target = options.resolve_target(gpu.as_deref(), "")?;
        normalize_target_attributes(module, options)?;
        let version = read_code_object_version(view)?.unwrap_or(options.code_object_version);
        if module.get_flag("amdhsa_code_object_version").is_none() {
            let flag_value = module.get_context().i32_type().const_int(u64::from(u32::from(version)) * 100, false);
            module.add_basic_value_flag("amdhsa_code_object_version", FlagBehavior::Error, flag_value);
        }
        Ok(MiddleEnd { target, version, machine: create_target_machine(&target)? })
    }

    pub fn optimize_module(&self, module: &Module, level: OptLevel) -> Result<()> {
        move_allocas_to_private(module);
        self.run_on_module(module, &format!("default<{level:?}>"))
    }

    pub fn run_on_module(&self, module: &Module, passes: &str) -> Result<()> {
        llvm::run_passes(module, &self.machine, passes).map_err(Error::internal)
    }

    pub fn run_on_function(&self, function: FunctionValue, passes: &str) -> Result<()> {
        function.run_passes(passes, &self.machine, PassBuilderOptions::create()).map_err(Error::internal)
    }
}

/// Removes from each function of `module` the processor and the features that gcnc does not use. For a name that LLVM
/// does not recognize, such as one from another release of clang, its passes would print a warning.
pub fn normalize_target_attributes(module: &Module, options: &Options) -> Result<()> {
    const SUPPORTED_FEATURES: [&str; 4] = ["xnack", "sramecc", "wavefrontsize32", "tgsplit"];
    let is_supported =
        |feature: &&str| feature.strip_prefix(['+', '-']).is_some_and(|name| SUPPORTED_FEATURES.contains(&name));
    let overrides_gpu = options.gpu.is_some() || options.get_triple_gpu().is_some();
    for (function, view) in module.get_functions().zip(llvm::Module::new(module).functions()) {
        let function_gpu = view.get_string_attribute("target-cpu").filter(|_| !overrides_gpu);
        match function_gpu.filter(|gpu| !gpu.is_empty()).map(|gpu| options.resolve_target(Some(&gpu), "")) {
            Some(Ok(_)) => {}
            Some(Err(error)) if view.is_kernel() => return Err(error.with_function(&view.name())),
            _ => function.remove_string_attribute(AttributeLoc::Function, "target-cpu"),
        }
        if let Some(features) = view.get_string_attribute("target-features") {
            let supported = features.split(',').filter(is_supported).collect::<Vec<_>>().join(",");
            let attribute = module.get_context().create_string_attribute("target-features", &supported);
            function.add_attribute(AttributeLoc::Function, attribute);
        }
    }
    Ok(())
}

fn register_target() {
    static REGISTER: Once = Once::new();
    REGISTER.call_once(|| {
        let config = InitializationConfig { asm_parser: false, asm_printer: false, ..InitializationConfig::default() };
        targets::Target::initialize_amd_gpu(&config);
    });
}

/// Creates the target machine that the passes query for costs and address spaces. It generates no code.
fn create_target_machine(target: &Subtarget) -> Result<TargetMachine> {
    register_target();
    let triple = TargetTriple::create(Subtarget::TRIPLE);
    let level = inkwell::OptimizationLevel::Default;
    // In the small code model, the passes convert lookup tables to relative ones, which produces invalid IR unless the
    // addresses are flat.
    targets::Target::from_triple(&triple)
        .map_err(Error::internal)?
        .create_target_machine(&triple, target.name(), "", level, RelocMode::PIC, CodeModel::Medium)
        .ok_or_else(|| Error::internal(format!("LLVM cannot create a target machine for {}", target.name())))
}

/// Moves flat allocas, which some front ends emit, to the private address space, as LLVM's passes expect on this
/// target.
fn move_allocas_to_private(module: &Module) {
    let builder = module.get_context().create_builder();
    let blocks = module.get_functions().flat_map(|function| function.get_basic_blocks());
    let instructions = blocks.flat_map(|block| block.get_instructions()).map(|instruction| instruction.as_value_ref());
    // SAFETY: each value is a live instruction of `module`, and the alloca accessors are called only on allocas. The
    // list is collected before any change, and contains none of the erased markers.
    unsafe {
        let is_non_private_alloca = |&value: &LLVMValueRef| {
            !LLVMIsAAllocaInst(value).is_null() && LLVMGetPointerAddressSpace(LLVMTypeOf(value)) != space::PRIVATE
        };
        for old_alloca in instructions.filter(is_non_private_alloca).collect::<Vec<_>>() {
            // A lifetime marker's operand must be an alloca, not a cast of one.
            let uses = successors(NonNull::new(LLVMGetFirstUse(old_alloca)), |alloca_use| {
                NonNull::new(LLVMGetNextUse(alloca_use.as_ptr()))
            });
            let users = uses.map(|alloca_use| LLVMGetUser(alloca_use.as_ptr()));
            for marker in users.filter(|&user| is_lifetime_marker(user)).collect::<Vec<_>>() {
                LLVMInstructionEraseFromParent(marker);
            }
            let builder = builder.as_mut_ptr();
            LLVMPositionBuilderBefore(builder, old_alloca);
            let name = CStr::from_ptr(LLVMGetValueName2(old_alloca, &mut 0)).to_owned();
            LLVMSetValueName2(old_alloca, c"".as_ptr(), 0);
            let new_alloca = LLVMBuildArrayAlloca(
                builder,
                LLVMGetAllocatedType(old_alloca),
                LLVMGetOperand(old_alloca, 0),
                name.as_ptr(),
            );
            LLVMSetAlignment(new_alloca, LLVMGetAlignment(old_alloca));
            LLVMReplaceAllUsesWith(
                old_alloca,
                LLVMBuildAddrSpaceCast(builder, new_alloca, LLVMTypeOf(old_alloca), c"".as_ptr()),
            );
            LLVMInstructionEraseFromParent(old_alloca);
        }
    }
}

/// # Safety
///
/// `value` must be live.
unsafe fn is_lifetime_marker(value: LLVMValueRef) -> bool {
    unsafe {
        !LLVMIsAIntrinsicInst(value).is_null()
            && CStr::from_ptr(LLVMGetValueName2(LLVMGetCalledValue(value), &mut 0))
                .to_bytes()
                .starts_with(b"llvm.lifetime.")
    }
}

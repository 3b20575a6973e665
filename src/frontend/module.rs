//! Imports a module: selects its target, and collects its functions, symbols and metadata note.

use inkwell::module::Module;
use inkwell::targets::TargetData;

use super::attributes::{self, read_u32};
use super::functions::FunctionImporter;
use super::llvm::{self, DataLayout, Value};
use super::parse::read_triple_gpu;
use super::signature::SignatureReader;
use super::{aliases, constructors, function_pointers, globals, lds};
use crate::elf::Binding;
use crate::error::{Error, Result};
use crate::ir;
use crate::metadata::{CodeObjectVersion, Metadata};
use crate::options::Options;
use crate::target::Subtarget;

pub fn import_module(module: &Module, data_layout: &TargetData, options: &Options) -> Result<ir::Module> {
    constructors::add_kernels(module)?;
    let (module, layout) = (llvm::Module::new(module), DataLayout::new(data_layout));
    if module.has_assembly() {
        return Err(Error::unsupported("module-level assembly"));
    }
    aliases::resolve_aliases(module);
    let (kernels, device_functions): (Vec<_>, Vec<_>) =
        module.functions().filter(|function| !function.is_declaration()).partition(|function| function.is_kernel());
    // A library's functions may name other GPUs, so device functions select the target only if there is no kernel.
    let exported: Vec<_> =
        device_functions.iter().copied().filter(|function| function.get_binding() == Binding::Global).collect();
    let target_sources = [&kernels, &exported].into_iter().find(|list| !list.is_empty()).unwrap_or(&device_functions);
    let target = select_target(target_sources, read_triple_gpu(module), options)?;
    let version = read_code_object_version(module)?.unwrap_or(options.code_object_version);
    let printf = module
        .get_named_metadata("llvm.printf.fmts")
        .map(|nodes| nodes.iter().filter_map(|node| (*node.first()?)?.get_metadata_string()).collect());
    let opencl_version = module.get_named_metadata("opencl.ocl.version").and_then(|nodes| match nodes.first()?[..] {
        [major, minor, ..] => Some([read_u32(major)?, read_u32(minor)?]),
        _ => None,
    });
    let flushes_denormals = |&kernel: &Value| {
        attributes::read_attributes(kernel)
            .is_ok_and(|attributes| !attributes.mode.f32_input_denormals || !attributes.mode.f32_output_denormals)
    };
    let has_flushing_kernel = !device_functions.is_empty() && kernels.iter().any(flushes_denormals);
    let functions = [kernels, device_functions].concat();
    let mut globals = globals::collect_globals(&functions, module, layout)?;
    globals.lds_variables.extend(module.functions().find(|function| function.name() == lds::STATIC_SIZE_INTRINSIC));
    let lds = lds::describe_lds(&functions, &globals.lds_variables, layout)?;
    let lds = lds.lay_out_variables(&target, &mut globals.symbols)?;
    let signatures =
        SignatureReader { target: &target, layout, version, uses_printf: printf.is_some(), opencl_version };
    let sources = &Default::default();
    let importer = FunctionImporter {
        functions: &functions,
        signatures,
        globals: &globals,
        lds: &lds,
        has_flushing_kernel,
        options,
        sources,
    };
    let (functions, kernel_metadata) = importer.import_functions()?;

    let note = Metadata {
        kernels: kernel_metadata,
        printf,
        target: Some(target.format_target_id()),
        version: version.to_note_version(),
    };
    let mut info = ir::ModuleInfo {
        code_object_version: version,
        symbols: globals.symbols,
        note,
        sources: sources.take(),
        has_external_function_pointers: false,
    };
    info.validate_symbols()?;
    let has_indirect_call = |function: &ir::FunctionDefinition| {
        !function.body.call_sites.is_empty() && ir::collect_references(&function.body, &info).has_indirect_call
    };
    info.has_external_function_pointers =
        functions.iter().any(has_indirect_call) && function_pointers::has_external_pointer_source(module);
    let mut module = ir::Module { target, info, functions };
    module.remove_unused_functions();
    Ok(module)
}

/// Returns the target that `options` and the attributes of `functions` specify. Fails if two of `functions` conflict.
/// `triple_gpu` applies if neither names a GPU.
fn select_target(functions: &[Value], triple_gpu: Option<String>, options: &Options) -> Result<Subtarget> {
    let gpu =
        functions.iter().find_map(|function| function.get_string_attribute("target-cpu").filter(|gpu| !gpu.is_empty()));
    let gpu = gpu.or(triple_gpu.map(Into::into));
    let features: Vec<_> =
        functions.iter().map(|function| function.get_string_attribute("target-features").unwrap_or_default()).collect();
    let all_features = features.join(",");
    let target = options.resolve_target(gpu.as_deref(), &all_features)?;
    for (function, features) in functions.iter().zip(&features) {
        let function_gpu = function.get_string_attribute("target-cpu").filter(|gpu| !gpu.is_empty());
        let function_target =
            options.resolve_target(function_gpu.as_deref().or(gpu.as_deref()), &format!("{all_features},{features}"));
        let error = match function_target {
            Ok(function_target) if function_target != target => {
                Error::invalid(format!("the target is {function_target}, but another kernel targets {target}"))
            }
            Ok(_) if features.contains("+wavefrontsize32") => Error::unsupported("waves of 32 lanes"),
            Ok(function_target)
                if function_target.is_tgsplit_requested(&format!("{features},{}", options.features)) =>
            {
                Error::unsupported("threadgroup split mode (the feature tgsplit)")
            }
            Ok(_) => continue,
            Err(error) => error,
        };
        return Err(error.with_function(&function.name()));
    }
    Ok(target)
}

pub(super) fn read_code_object_version(module: llvm::Module) -> Result<Option<CodeObjectVersion>> {
    let flags = module.get_named_metadata("llvm.module.flags").unwrap_or_default();
    let flag_value = flags.iter().find_map(|flag| match flag[..] {
        [_, Some(key), value] if key.get_metadata_string()? == "amdhsa_code_object_version" => read_u32(value),
        _ => None,
    });
    flag_value.map(|flag_value| (flag_value / 100).try_into()).transpose()
}

//! Prepares imported IR for the passes: inlines calls where the register limits are too low for the calling convention,
//! and computes each function's own limits.

use rustc_hash::FxHashMap;

use super::external_calls;
use super::input::PreparedModule;
use crate::codegen::{self, FunctionState, limits};
use crate::error::Result;
use crate::ir::{self, CallGraph, FunctionDefinition, Op};
use crate::mir::{FunctionInfo, RegisterLimits, SymbolUses};
use crate::options::Options;
use crate::target::Subtarget;

pub fn prepare_module(mut module: ir::Module, options: &Options) -> Result<PreparedModule> {
    let target = module.target;
    let max_limits = RegisterLimits::from_target(&target);
    let option_limits = limits::clamp_limits(max_limits, options.max_sgprs, options.max_vgprs);
    let module_has_calls = module.functions.iter().any(has_calls);
    let bodies = module.functions.iter().map(|function| &function.body).filter(|_| module_has_calls);
    let min_call_limits = codegen::compute_min_call_limits(bodies, &target);
    // Options below `min_call_limits` apply only to a module's ordinary kernels, if it has any: not to the functions
    // that it exports, or to the kernels that run its constructors and destructors.
    let options_apply_to_all = option_limits.covers(min_call_limits) || module.info.note.kernels.is_empty();
    let structor_kernels = module.info.note.kernels.iter().filter(|metadata| metadata.kind.is_some());
    let structor_names: Vec<_> = structor_kernels.map(|metadata| metadata.name.clone()).collect();
    let compute_entry_point_limits = |function: &FunctionDefinition| {
        let options_apply = options_apply_to_all || function.is_kernel && !structor_names.contains(&function.name);
        let requested_limits = if options_apply { option_limits } else { max_limits };
        limits::compute_entry_point_limits(&function.attributes, &target, requested_limits)
    };
    let inline_failures = inline_calls(&mut module, |function| {
        requires_inlining(has_calls(function), compute_entry_point_limits(function), min_call_limits)
    });
    module.redirect_calls_to_local_aliases();

    let ir::Module { info: mut module_info, mut functions, .. } = module;
    let symbol_uses: Vec<_> =
        functions.iter().map(|function| ir::collect_references(&function.body, &module_info)).collect();
    let named_uses: Vec<_> = functions.iter().map(|function| &*function.name).zip(&symbol_uses).collect();
    let call_graph = CallGraph::new(&module_info, &named_uses);
    let reaches_external_code =
        call_graph.find_nodes_reaching(&call_graph.compute_sccs(), |node| call_graph.calls_external_code(node));
    for (index, (kernel, metadata)) in functions.iter_mut().zip(&mut module_info.note.kernels).enumerate() {
        if reaches_external_code[index] {
            external_calls::reserve_registers(
                &mut kernel.attributes,
                metadata,
                option_limits,
                min_call_limits,
                &target,
            )
            .map_err(|error| error.with_function(&kernel.name))?;
        }
    }
    let create_state = |(index, (function, symbol_uses)): (usize, (FunctionDefinition, _))| {
        let limits = match function.is_kernel || call_graph.is_externally_callable(index) {
            true => compute_entry_point_limits(&function),
            false => limits::compute_attribute_limits(&function.attributes, &target),
        };
        let info = create_function_info(&function, symbol_uses, limits, &target);
        FunctionState::Ir { name: function.name, info, body: function.body }
    };
    let functions = functions.into_iter().zip(symbol_uses).enumerate().map(create_state).collect();
    Ok(PreparedModule {
        target,
        module_info,
        functions,
        call_graph,
        min_call_limits,
        inline_failures,
        stopped_after: None,
    })
}

/// Whether an entry point's `limits` are too low for the calling convention, which needs `min_call_limits`.
pub fn requires_inlining(has_calls: bool, limits: RegisterLimits, min_call_limits: RegisterLimits) -> bool {
    has_calls && !limits.covers(min_call_limits)
}

fn has_calls(function: &FunctionDefinition) -> bool {
    !function.body.call_sites.is_empty()
}

/// Inlines all the calls of each function that `predicate` accepts. Returns the reason for each failure, by function
/// name.
fn inline_calls(module: &mut ir::Module, predicate: impl Fn(&FunctionDefinition) -> bool) -> FxHashMap<String, String> {
    let (mut failures, mut has_inlined) = (FxHashMap::default(), false);
    for index in 0..module.functions.len() {
        if !predicate(&module.functions[index]) {
            continue;
        }
        match module.inline_calls(index) {
            Ok(()) => has_inlined = true,
            Err(failure) => _ = failures.insert(module.functions[index].name.clone(), failure.to_string()),
        }
    }
    if has_inlined {
        module.remove_unused_functions();
    }
    failures
}

fn create_function_info(
    function: &FunctionDefinition,
    symbol_uses: SymbolUses,
    limits: RegisterLimits,
    target: &Subtarget,
) -> FunctionInfo {
    let ir::Attributes { group_size: (min_size, max_size), mode, has_no_agpr_attribute, .. } = function.attributes;
    let body = &function.body;
    let mut nodes = body.iter_body_nodes().map(|value| &body[value]);
    let mut info = FunctionInfo {
        is_device_function: !function.is_kernel,
        has_calls: symbol_uses.has_indirect_call || !symbol_uses.callees.is_empty(),
        has_dynamic_stack: nodes.any(|node| matches!(node.op, Op::StackPointer | Op::SetStackPointer)),
        symbol_uses,
        explicit_kernarg_size: function.explicit_kernarg_size,
        max_kernarg_align: function.kernarg_align.max(1),
        lds_size: function.lds_size,
        occupancy: target.get_occupancy_with_lds(function.lds_size, min_size..=max_size),
        limits,
        mode,
        assumes_no_agprs: has_no_agpr_attribute,
        line: function.line,
        ..FunctionInfo::default()
    };
    info.set_convention_registers(target);
    info
}

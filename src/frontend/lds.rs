//! Describes a module's LDS variables and their users for [`legalize::lds`](crate::legalize::lds).

use rustc_hash::{FxHashMap, FxHashSet};

use super::attributes::{read_integers, read_u32};
use super::globals::ValueSet;
use super::llvm::{DataLayout, Value};
use crate::elf::Binding;
use crate::error::Result;
use crate::legalize::lds::{AbsoluteSymbol, CallSummary, LdsKernel, LdsModule, LdsVariable};

/// The intrinsic that returns the size of the static LDS. It is laid out like a variable of size 0.
pub const STATIC_SIZE_INTRINSIC: &str = "llvm.amdgcn.groupstaticsize";

/// `functions` starts with the kernels. `variables` may include the declaration of [`STATIC_SIZE_INTRINSIC`].
pub fn describe_lds(functions: &[Value], variables: &ValueSet, layout: DataLayout) -> Result<LdsModule> {
    let kernels = functions.iter().take_while(|function| function.is_kernel()).map(|&kernel| describe_kernel(kernel));
    let kernels = kernels.collect::<Result<Vec<_>>>()?;
    let function_indices: FxHashMap<Value, usize> = functions.iter().copied().zip(0..).collect();
    let mut references = vec![Vec::new(); functions.len()];
    for (variable_index, &variable) in variables.iter().enumerate() {
        for &function_index in find_using_functions(variable).iter().filter_map(|user| function_indices.get(user)) {
            references[function_index].push(variable_index);
        }
    }
    let mut calls = Vec::new();
    if references[kernels.len()..].iter().any(|variables| !variables.is_empty()) {
        calls.extend(functions.iter().map(|&function| summarize_calls(function, &function_indices)));
    }
    let variables = variables.iter().map(|&variable| describe_variable(variable, layout)).collect();
    Ok(LdsModule { variables, kernels, references, calls })
}

fn describe_kernel(kernel: Value) -> Result<LdsKernel> {
    let name = kernel.name().into_owned();
    let size_range = read_integers(kernel, "amdgpu-lds-size", 1, 2).map_err(|error| error.with_function(&name))?;
    Ok(LdsKernel { name, reserved_bytes: size_range.map_or(0, |range| range[0]) })
}

fn describe_variable(variable: Value, layout: DataLayout) -> LdsVariable {
    if !variable.is_variable() {
        return LdsVariable { size: Some(0), align: 1, is_static_size_marker: true, ..LdsVariable::default() };
    }
    let ty = variable.get_value_type();
    let size = layout.try_get_alloc_size(ty);
    LdsVariable {
        name: variable.name().into_owned(),
        size,
        align: variable.get_declared_align().or_else(|| size.map(|_| layout.get_abi_align(ty))).unwrap_or(1),
        has_initializer: variable.get_initializer().is_some_and(|value| !value.is_undefined()),
        absolute_symbol: read_absolute_symbol(variable),
        is_static_size_marker: false,
    }
}

fn read_absolute_symbol(variable: Value) -> AbsoluteSymbol {
    let Some(range) = variable.get_attached_metadata("absolute_symbol") else { return AbsoluteSymbol::Absent };
    match range.into_iter().map(read_u32).collect::<Vec<_>>()[..] {
        [Some(start), Some(end)] if end.checked_sub(start) == Some(1) => AbsoluteSymbol::Address(start),
        _ => AbsoluteSymbol::Range,
    }
}

/// Returns the functions whose instructions use `variable`, directly or inside a constant.
fn find_using_functions(variable: Value) -> FxHashSet<Value> {
    let (mut functions, mut visited_constants) = (FxHashSet::default(), FxHashSet::default());
    let mut worklist = vec![variable];
    while let Some(value) = worklist.pop() {
        for user in value.users() {
            match user.get_parent_function() {
                Some(function) => _ = functions.insert(function),
                None if !user.is_global() && visited_constants.insert(user) => worklist.push(user),
                None => {}
            }
        }
    }
    functions
}

fn summarize_calls(function: Value, function_indices: &FxHashMap<Value, usize>) -> CallSummary {
    let calls = function.blocks().flat_map(Value::instructions).filter(|inst| inst.is_function_call());
    let targets: Vec<Value> = calls.map(|call| call.get_callee().strip_pointer_casts()).collect();
    let is_external = |target: &Value| target.is_function() && (target.is_declaration() || target.is_interposable());
    CallSummary {
        callees: targets.iter().filter_map(|target| function_indices.get(target)).copied().collect(),
        has_indirect_call: targets.iter().any(|target| !target.is_function()),
        calls_external_code: targets.iter().any(is_external),
        is_address_taken: function.is_address_taken(),
        is_exported: function.get_binding() != Binding::Local,
    }
}

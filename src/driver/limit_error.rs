//! Completes the error of a pass that ran out of registers: finds the function whose limit is the cause, and the
//! smallest limit that compiles.

use super::input::PreparedModule;
use crate::codegen::limits;
use crate::error::{Error, ErrorKind, Result};
use crate::mir::RegisterLimits;
use crate::target::Bank;

/// Returns any other `error` unchanged, and then calls neither closure.
///
/// `load_module` returns the module that failed, before limit propagation. `try_compile` runs the passes on a subset of
/// its functions.
pub fn complete_limit_error(
    error: Error,
    load_module: impl FnOnce() -> Result<PreparedModule>,
    try_compile: impl Fn(PreparedModule) -> Result<()>,
) -> Error {
    let Some(bank) = error.get_exceeded_bank() else { return error };
    let module = match load_module() {
        Ok(module) => module,
        Err(error) => return error,
    };
    let failed_index = module.functions.iter().position(|function| Some(function.name()) == error.function());
    let Some(failed_index) = failed_index else { return error };

    let get_limits = |index: usize| module.functions[index].info().limits;
    let compile_subset =
        |indices: &[usize], root_index, limits| try_compile(module.extract_functions(indices, root_index, limits).0);
    let create_error = |indices: &[usize], root_index: usize, limits: RegisterLimits| {
        let error =
            limits::explain_failure(limits, &module.target, |limits| compile_subset(indices, root_index, limits));
        let name = module.functions[root_index].name();
        append_inline_failure(error, module.inline_failures.get(name)).with_function(name)
    };

    let get_sort_key = |&index: &usize| {
        let RegisterLimits { sgprs, vgprs } = get_limits(index);
        (if bank == Bank::Sgpr { sgprs } else { vgprs }, module.functions[index].info().is_device_function)
    };
    let callers = module.call_graph.find_transitive_callers(failed_index);
    let tightest_caller = callers.into_iter().min_by_key(get_sort_key).unwrap_or(failed_index);
    let reachable = module.call_graph.find_reachable_functions(tightest_caller);
    let is_feasible = |limits| compile_subset(&reachable, tightest_caller, limits).is_ok();
    if reachable.len() == 1
        || !is_feasible(get_limits(tightest_caller)) && is_feasible(RegisterLimits::from_target(&module.target))
    {
        return create_error(&reachable, tightest_caller, get_limits(tightest_caller));
    }
    // The cause is the function's own limits, or the combined limits of several callers.
    let limits = match compile_subset(&[failed_index], failed_index, get_limits(failed_index)) {
        Err(_) => get_limits(failed_index),
        Ok(()) => module.clone().with_propagated_limits().functions[failed_index].info().limits,
    };
    create_error(&[failed_index], failed_index, limits)
}

fn append_inline_failure(error: Error, reason: Option<&String>) -> Error {
    match (error.kind().clone(), reason) {
        (ErrorKind::ImpossibleLimit { bank, limit, smallest, remark }, Some(reason)) => {
            let remark = format!("{remark}; its calls need more, and cannot be inlined: {reason}");
            ErrorKind::ImpossibleLimit { bank, limit, smallest, remark }.into()
        }
        _ => error,
    }
}

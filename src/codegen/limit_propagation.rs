//! Propagates register limits top-down over the call graph's SCCs, so that a function's limits also apply to all its
//! transitive callees (compare the propagation of `amdgpu-waves-per-eu` in LLVM's AMDGPUAttributor).

use super::FunctionState;
use crate::ir::{self, CallGraph};
use crate::mir::{FunctionInfo, RegisterLimits};
use crate::target::{Bank, Features, Subtarget, convention};

/// The minimum VGPR partition, which covers the argument registers, the work-item ids and the first callee-saved
/// registers.
const MIN_PARTITION_VGPRS: u32 = 48;

/// The width of the largest MFMA accumulator.
const MIN_PARTITION_AGPRS: u32 = 32;

/// The first AGPR of a unified register file is at a multiple of this.
const ACCUM_OFFSET_GRANULE: u32 = 4;

/// A limit for each bank. Unlike a combined limit, it holds for a set of functions if it holds for each of them.
#[derive(Clone, Copy)]
struct BankLimits {
    sgprs: u32,
    vgprs: u32,
    /// In a unified register file, the AGPRs in addition to `vgprs`.
    agprs: u32,
}

impl BankLimits {
    const UNLIMITED: BankLimits = BankLimits { sgprs: u32::MAX, vgprs: u32::MAX, agprs: u32::MAX };

    fn from_info(info: &FunctionInfo) -> BankLimits {
        let agprs = info.agpr_limit.unwrap_or(0);
        BankLimits { sgprs: info.limits.sgprs, vgprs: info.limits.vgprs - agprs, agprs }
    }

    fn min(self, other: BankLimits) -> BankLimits {
        let BankLimits { sgprs, vgprs, agprs } = other;
        BankLimits { sgprs: self.sgprs.min(sgprs), vgprs: self.vgprs.min(vgprs), agprs: self.agprs.min(agprs) }
    }
}

/// Returns the lowest limits under which functions with these `bodies` can call each other.
pub fn compute_min_call_limits<'a>(
    mut bodies: impl Iterator<Item = &'a ir::Function>,
    target: &Subtarget,
) -> RegisterLimits {
    let is_partitioned = target.has_features(Features::UNIFIED_REGISTERS) && bodies.any(may_need_agprs);
    RegisterLimits {
        sgprs: convention::MIN_SGPRS + target.count_extra_sgprs(true, true),
        vgprs: if is_partitioned { MIN_PARTITION_VGPRS + MIN_PARTITION_AGPRS } else { convention::MIN_VGPRS },
    }
}

/// Lowers the limits of each of `functions` to the minimum over its transitive callers.
pub fn propagate_register_limits(functions: &mut [FunctionState], call_graph: &CallGraph, target: &Subtarget) {
    if !functions.iter().any(|function| is_caller_or_callee(function.info())) {
        return;
    }
    let sccs = call_graph.compute_sccs();
    if target.has_features(Features::UNIFIED_REGISTERS) {
        partition_register_file(functions, call_graph, &sccs, target);
    }
    let mut limits: Vec<_> = functions
        .iter()
        .map(|function| BankLimits::from_info(function.info()))
        .chain([BankLimits::UNLIMITED])
        .collect();
    for scc in sccs.iter().rev() {
        let scc_limits = scc.iter().map(|&node| limits[node]).fold(BankLimits::UNLIMITED, BankLimits::min);
        for node in scc.iter().flat_map(|&node| call_graph.callees(node)) {
            limits[node] = limits[node].min(scc_limits);
        }
    }
    for (function, BankLimits { sgprs, vgprs, agprs }) in functions.iter_mut().zip(limits) {
        let info = function.info_mut();
        info.limits = RegisterLimits { sgprs, vgprs: vgprs + agprs };
        info.agpr_limit = info.agpr_limit.and(Some(agprs));
    }
}

fn is_caller_or_callee(info: &FunctionInfo) -> bool {
    info.is_device_function || info.has_calls
}

/// Partitions a unified register file between VGPRs and AGPRs. One `accum_offset` applies to a kernel and all its
/// callees, so it is fixed before allocation.
///
/// The whole limit is assigned to VGPRs, unless reachable code needs AGPRs. Code that calls or is called by another
/// object is assigned half of the limit for each bank, as in LLVM without `amdgpu-agpr-alloc`.
fn partition_register_file(
    functions: &mut [FunctionState],
    call_graph: &CallGraph,
    sccs: &[Vec<usize>],
    target: &Subtarget,
) {
    let uses_agprs = |function: &FunctionState| {
        if let FunctionState::Ir { body, .. } = function { may_need_agprs(body) } else { true }
    };
    let reaches_agpr_use = call_graph.find_nodes_reaching(sccs, |node| functions.get(node).is_some_and(uses_agprs));
    let reaches_external_code = call_graph.find_nodes_reaching(sccs, |node| call_graph.may_call_external_code(node));
    for (node, info) in functions.iter_mut().map(FunctionState::info_mut).enumerate() {
        if is_caller_or_callee(info) && info.agpr_limit.is_none() {
            let needs_agprs = reaches_agpr_use[node] || reaches_external_code[node] && !info.assumes_no_agprs;
            let limit = info.limits.vgprs;
            let half_limit =
                (limit / 2 / ACCUM_OFFSET_GRANULE * ACCUM_OFFSET_GRANULE).max(MIN_PARTITION_VGPRS).min(limit);
            let vgprs = if needs_agprs || call_graph.is_externally_callable(node) { half_limit } else { limit };
            let vgprs = vgprs.min(target.count_addressable(Bank::Vgpr));
            let agprs = if needs_agprs { limit - vgprs } else { 0 };
            (info.limits.vgprs, info.agpr_limit) = (vgprs + agprs, Some(agprs));
        }
    }
}

fn may_need_agprs(body: &ir::Function) -> bool {
    let mut nodes = body.iter_body_nodes().map(|value| &body[value]);
    nodes.any(|node| node.op.is_mfma()) || body.inline_asm.iter().any(|inline_asm| inline_asm.uses_agprs())
}

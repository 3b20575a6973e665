//! Computes the resource usage of a function's final instructions, and propagates it through the call graph, as LLVM's
//! `AMDGPUResourceUsageAnalysis` does.

use super::EncodedFunction;
use crate::ir::CallGraph;
use crate::mir::{FunctionInfo, PhysicalFunction, SpillCounts};
use crate::target::{Bank, Features, Inst, Opcode, RegRange, Subtarget, convention};

#[derive(Clone, Copy, Default)]
pub struct FunctionUsage {
    /// For each bank, one more than the highest register number that the code or the hardware accesses.
    pub sgprs: u32,
    pub vgprs: u32,
    pub agprs: u32,
    pub uses_vcc: bool,
    pub uses_flat_scratch: bool,
    /// The bytes per lane of the deepest call chain, in which a recursive cycle counts once.
    pub stack_size: u32,
    /// A lower bound of `stack_size`: the deepest acyclic chain of direct calls that was found.
    pub known_stack_size: u32,
    pub has_dynamic_frame: bool,
    /// Whether it recurses or calls unknown functions.
    pub has_unknown_depth: bool,
    /// The bytes per lane of the tail call dispatch loops in a call chain, and their bound at any depth of recursion.
    dispatch_size: u32,
    max_dispatch_size: u32,
    /// Whether the function itself makes a tail call and no other kind, so that it has no frame while a callee runs.
    has_only_tail_calls: bool,
}

impl FunctionUsage {
    pub fn from_function(function: &PhysicalFunction, info: &FunctionInfo) -> FunctionUsage {
        let mut counts = [0; 3];
        let (mut uses_vcc, mut uses_flat_scratch) = (false, info.inputs.flat_scratch_init.is_some());
        for inst in function.iter_insts() {
            for range in inst.iter_reads().chain(inst.iter_dst_ranges()) {
                if range.first.is_special() {
                    uses_vcc |= range.overlaps(RegRange::VCC);
                    uses_flat_scratch |= range.overlaps(RegRange::FLAT_SCRATCH);
                } else {
                    let count = &mut counts[range.first.bank() as usize];
                    *count = u32::from(range.first.number() + range.width).max(*count);
                }
            }
        }
        let [sgprs, vgprs, agprs] = counts;
        let (stack_size, has_dynamic_frame) = (info.scratch_size.next_multiple_of(4), info.has_dynamic_stack);
        let has_tail_call = info.is_device_function && function.iter_insts().any(convention::is_tail_call);
        let is_ordinary_call = |inst: &Inst| {
            let is_dispatch = info.tail_call_dispatch.is_some() && inst.src[0] == convention::TAIL_CALL_ADDRESS.into();
            inst.op == Opcode::s_swappc_b64 && !is_dispatch
        };
        FunctionUsage {
            sgprs,
            vgprs,
            agprs,
            uses_vcc,
            uses_flat_scratch,
            stack_size,
            has_dynamic_frame,
            has_only_tail_calls: has_tail_call && !function.iter_insts().any(is_ordinary_call),
            ..FunctionUsage::default()
        }
    }

    /// Returns the maximum usage of external code under the register limits of `info`.
    fn from_limits(info: &FunctionInfo, target: &Subtarget) -> FunctionUsage {
        let vgprs = info.limits.vgprs - info.agpr_limit.unwrap_or(0);
        let agprs = if target.has_features(Features::UNIFIED_REGISTERS) { info.limits.vgprs - vgprs } else { vgprs };
        FunctionUsage {
            sgprs: info
                .limits
                .sgprs
                .saturating_sub(target.count_extra_sgprs(true, true))
                .min(target.count_addressable(Bank::Sgpr)),
            vgprs: vgprs.min(target.count_addressable(Bank::Vgpr)),
            agprs: agprs.min(target.count_addressable(Bank::Agpr)),
            uses_vcc: true,
            uses_flat_scratch: true,
            ..FunctionUsage::default()
        }
    }

    pub fn max(self, other: FunctionUsage) -> FunctionUsage {
        FunctionUsage {
            sgprs: self.sgprs.max(other.sgprs),
            vgprs: self.vgprs.max(other.vgprs),
            agprs: self.agprs.max(other.agprs),
            uses_vcc: self.uses_vcc || other.uses_vcc,
            uses_flat_scratch: self.uses_flat_scratch || other.uses_flat_scratch,
            stack_size: self.stack_size.max(other.stack_size),
            has_dynamic_frame: self.has_dynamic_frame || other.has_dynamic_frame,
            has_unknown_depth: self.has_unknown_depth || other.has_unknown_depth,
            known_stack_size: self.known_stack_size.max(other.known_stack_size),
            dispatch_size: self.dispatch_size.max(other.dispatch_size),
            max_dispatch_size: self.max_dispatch_size.max(other.max_dispatch_size),
            has_only_tail_calls: false,
        }
    }

    /// Returns the `.sgpr_count` of the metadata note.
    pub fn compute_sgpr_count(&self, target: &Subtarget) -> u32 {
        self.sgprs + target.count_extra_sgprs(self.uses_vcc, self.uses_flat_scratch)
    }

    pub fn compute_vgpr_count(&self, target: &Subtarget) -> u32 {
        target.compute_vgpr_count(self.vgprs, self.agprs)
    }

    pub fn has_dynamic_stack(&self) -> bool {
        self.has_dynamic_frame || self.has_unknown_depth
    }
}

/// Returns the usage of each of `functions`, including all the functions that it can reach.
pub fn compute_total_usage(
    functions: &[EncodedFunction],
    call_graph: &CallGraph,
    target: &Subtarget,
) -> Vec<FunctionUsage> {
    let unknown_usage = FunctionUsage { has_unknown_depth: true, ..FunctionUsage::default() };
    let get_own_usage = |node: usize| functions.get(node).map_or(unknown_usage, |function| function.usage);
    let (sccs, mut totals) = (call_graph.compute_sccs(), vec![FunctionUsage::default(); functions.len() + 1]);
    for scc in &sccs {
        let iter_callees = || scc.iter().flat_map(|&node| call_graph.callees(node));
        let callee_usage =
            iter_callees().map(|callee| totals[callee]).fold(FunctionUsage::default(), FunctionUsage::max);
        let mut total = scc.iter().map(|&node| get_own_usage(node)).fold(callee_usage, FunctionUsage::max);
        let (releasing, retaining): (Vec<_>, Vec<_>) =
            scc.iter().map(|&node| get_own_usage(node)).partition(|usage| usage.has_only_tail_calls);
        let innermost_size = releasing.iter().map(|usage| usage.stack_size).fold(callee_usage.stack_size, u32::max);
        total.stack_size = retaining.iter().map(|usage| usage.stack_size).fold(innermost_size, u32::saturating_add);
        let is_recursive = call_graph.is_recursive(scc);
        total.has_unknown_depth |= is_recursive && !retaining.is_empty();
        for dispatch in scc.iter().filter_map(|&node| functions.get(node)?.info.tail_call_dispatch.as_ref()) {
            let size = if is_recursive { u32::MAX } else { dispatch.get_stack_size() };
            total.dispatch_size = total.dispatch_size.saturating_add(size);
            total.max_dispatch_size = total.max_dispatch_size.max(dispatch.compute_max_stack_size(target));
        }
        scc.iter().for_each(|&node| totals[node] = total);
    }
    for (total, known_size) in totals.iter_mut().zip(compute_known_stack_sizes(functions, call_graph)) {
        let dispatch_size = total.dispatch_size.min(total.max_dispatch_size);
        total.stack_size = total.stack_size.saturating_add(dispatch_size);
        total.known_stack_size =
            if total.has_unknown_depth { known_size.saturating_add(dispatch_size) } else { total.stack_size };
    }
    let reaches_external_code = call_graph.find_nodes_reaching(&sccs, |node| call_graph.may_call_external_code(node));
    let add_external_usage = |((function, total), includes_external): ((&EncodedFunction, FunctionUsage), bool)| {
        if includes_external { total.max(FunctionUsage::from_limits(&function.info, target)) } else { total }
    };
    functions.iter().zip(totals).zip(reaches_external_code).map(add_external_usage).collect()
}

/// Returns, for each of `functions`, the bytes per lane of a deepest chain of direct calls without back edges.
fn compute_known_stack_sizes(functions: &[EncodedFunction], call_graph: &CallGraph) -> Vec<u32> {
    let mut sizes = vec![0; functions.len()];
    for node in call_graph.list_direct_post_order() {
        let callee_size = call_graph.callees(node).filter_map(|callee| sizes.get(callee).copied()).max().unwrap_or(0);
        let FunctionUsage { stack_size, has_only_tail_calls, .. } = functions[node].usage;
        sizes[node] =
            if has_only_tail_calls { stack_size.max(callee_size) } else { stack_size.saturating_add(callee_size) };
    }
    sizes
}

/// Returns the spill counts of `functions[index]`. The metadata has no entries for device functions, so a kernel's
/// counts include each reachable function once.
pub fn count_spills(functions: &[EncodedFunction], index: usize, call_graph: &CallGraph) -> SpillCounts {
    let members =
        if functions[index].info.is_device_function { vec![index] } else { call_graph.find_reachable_functions(index) };
    let counts = members.into_iter().map(|member| functions[member].info.spills);
    counts.fold(SpillCounts::default(), |sum, counts| SpillCounts {
        sgprs: sum.sgprs.saturating_add(counts.sgprs),
        vgprs: sum.vgprs.saturating_add(counts.vgprs),
    })
}

//! Interprocedural register allocation (LLVM's IPRA: RegUsageInfoCollector and RegUsageInfoPropagation).
//!
//! Callees are allocated before their callers, and a call clobbers only the registers that its callee writes. Calls
//! within an SCC, indirect calls and calls of interposable functions clobber all caller-saved registers.

use crate::ir::CallGraph;
use crate::mir::{FunctionInfo, PhysicalFunction, VirtualFunction};
use crate::target::convention::{self, RETURN_ADDRESS_PAIR};
use crate::target::{Format, Opcode, RegRange, RegSet, Subtarget};

/// The clobber masks of the functions that have been allocated so far.
pub struct ClobberMasks<'a> {
    call_graph: &'a CallGraph,
    masks: Vec<Option<RegSet>>,
    /// For each node, the height of its SCC in the call graph.
    levels: Vec<usize>,
    /// For each node, whether it can reach an indirect call or a call to another object.
    reaches_unknown_callee: Vec<bool>,
}

impl<'a> ClobberMasks<'a> {
    pub fn new(call_graph: &'a CallGraph) -> Self {
        let mut levels = vec![0; call_graph.get_unknown_node() + 1];
        let sccs = call_graph.compute_sccs();
        let reaches_unknown_callee =
            call_graph.find_nodes_reaching(&sccs, |node| node == call_graph.get_unknown_node());
        for scc in sccs {
            let callees = scc.iter().flat_map(|&node| call_graph.callees(node));
            let level = callees.map(|callee| levels[callee]).max().unwrap_or(0) + 1;
            scc.iter().for_each(|&node| levels[node] = level);
        }
        ClobberMasks { call_graph, masks: vec![None; call_graph.get_unknown_node()], levels, reaches_unknown_callee }
    }

    /// Returns the functions of each call graph level, callees first. No function needs the mask of another in its
    /// level.
    pub fn group_by_level(&self) -> Vec<Vec<usize>> {
        let mut functions: Vec<usize> = (0..self.masks.len()).collect();
        functions.sort_by_key(|&function| self.levels[function]);
        functions.chunk_by(|&first, &second| self.levels[first] == self.levels[second]).map(<[usize]>::to_vec).collect()
    }

    /// Stores in `info` the masks of the callees of `function`, and whether all its callers and callees are known.
    pub fn annotate_function(&self, function: usize, info: &mut FunctionInfo) {
        info.has_only_known_callers = !self.call_graph.is_externally_callable(function);
        info.has_only_known_callees = !self.reaches_unknown_callee[function];
        let allocated_callees = self
            .call_graph
            .list_non_interposable_callees(function)
            .filter(|&(_, callee)| self.levels[callee] < self.levels[function]);
        info.callee_clobber_masks =
            allocated_callees.filter_map(|(symbol, callee)| Some((symbol, self.masks[callee]?))).collect();
    }

    pub fn record_mask(&mut self, function: usize, info: &FunctionInfo) {
        self.masks[function] = info.clobber_mask;
    }
}

/// Replaces the clobbers of each call whose callee has a mask in `info`.
pub fn apply_clobber_masks(virtual_function: &mut VirtualFunction, info: &FunctionInfo) {
    for fixed_operands in &mut virtual_function.fixed_operands {
        if let Some(&mask) = fixed_operands.callee.and_then(|callee| info.callee_clobber_masks.get(&callee)) {
            fixed_operands.clobbers = mask;
        }
    }
}

/// Returns the caller-saved registers that a function writes, directly after its allocation. Later passes write only
/// VCC in addition, or restore what they use.
pub fn compute_clobber_mask(
    virtual_function: &VirtualFunction,
    physical_function: &PhysicalFunction,
    target: &Subtarget,
) -> RegSet {
    if physical_function.iter_insts().any(|inst| inst.op == Opcode::p_tail_call) {
        return convention::get_call_clobbers(target);
    }
    let mut mask = RegSet::default();
    mask.extend([RegRange::VCC, RETURN_ADDRESS_PAIR]);
    for inst in physical_function.iter_insts() {
        mask.extend(inst.iter_dst_ranges());
        // Inline assembly may write its inputs.
        mask.extend(inst.iter_src_ranges().filter(|_| inst.op.format() == Format::Pseudo));
    }
    for fixed_operands in &virtual_function.fixed_operands {
        mask |= &fixed_operands.clobbers;
        fixed_operands.results.iter().for_each(|&reg| mask.insert(reg));
    }
    mask &= &convention::get_call_clobbers(target);
    mask
}

//! `insert-waterfall-loops`: wraps a node in a waterfall loop if an argument that must be in SGPRs is divergent.
//! Compare `SIInstrInfo::legalizeOperands` in LLVM.
//!
//! Each iteration executes the node for the lanes whose arguments equal those of the first active lane. Those lanes
//! then leave the loop.

use smallvec::SmallVec;

use super::temporal_divergence::take_lowered_uniformity;
use crate::ir::{
    AddressSpace, Block, BlockData, CachedUniformity, Function, Node, Op, Predicate, Preserved, Terminator,
};
use crate::ir::{Ty, Uniformity, UseLists, Value};
use crate::statistics::Statistics;

pub fn insert_waterfall_loops(function: &mut Function, statistics: &mut Statistics) -> Preserved {
    function.analyses.uniformity = Some(take_final_uniformity(function, statistics));
    Preserved::All
}

/// Returns the analyses that instruction selection needs. First runs `canonicalize-cfg`, `lower-temporal-divergence`
/// and this pass, unless the cache shows that they have run.
pub fn finish_divergence_lowering(function: &mut Function, statistics: &mut Statistics) -> (Uniformity, UseLists) {
    let CachedUniformity { uniformity, uses, .. } = *take_final_uniformity(function, statistics);
    (uniformity, uses)
}

/// New loops are divergent, so the CFG is canonicalized and temporal divergence is lowered again after each round.
fn take_final_uniformity(function: &mut Function, statistics: &mut Statistics) -> Box<CachedUniformity> {
    loop {
        let mut cached = take_lowered_uniformity(function, statistics);
        let loop_count =
            if cached.has_waterfall_loops { 0 } else { wrap_divergent_nodes(function, &cached.uniformity) };
        if loop_count == 0 {
            cached.has_waterfall_loops = true;
            return cached;
        }
        statistics.add("loops inserted", loop_count);
        function.analyses.retain(Preserved::Nothing);
    }
}

/// The indices of the arguments that must be in SGPRs: the address of a callee, or the resource and the scalar offset
/// of a buffer access.
fn get_scalar_arg_indices(op: &Op) -> &'static [usize] {
    match op {
        Op::Call(_) => &[0],
        _ if op.get_access().is_some_and(|access| access.space == AddressSpace::Buffer) => &[0, 2],
        _ => &[],
    }
}

/// Returns the number of new loops.
fn wrap_divergent_nodes(function: &mut Function, uniformity: &Uniformity) -> usize {
    let mut loop_count = 0;
    for &block in &uniformity.cfg.order {
        // In reverse, so that no node moves twice.
        for index in (0..function.blocks[block].body.len()).rev() {
            let node = &function[function.blocks[block].body[index]];
            let is_divergent = |&arg_index: &usize| uniformity.divergent.contains(node.args[arg_index]);
            let arg_indices: SmallVec<usize, 2> =
                get_scalar_arg_indices(&node.op).iter().copied().filter(is_divergent).collect();
            if !arg_indices.is_empty() {
                wrap_node(function, block, index, &arg_indices);
                loop_count += 1;
            }
        }
    }
    loop_count
}

/// Appends to `block` the nodes that split `value` into dwords.
pub(super) fn extract_dwords(function: &mut Function, block: Block, value: Value) -> Vec<Value> {
    match function[value].ty.count_dwords() as u8 {
        1 => vec![value],
        count => (0..count).map(|index| function.append_node(block, Op::Extract(index), Ty::B32, &[value])).collect(),
    }
}

/// Appends to `block` the nodes that read `dword` from the first active lane. Returns that value, and the conjunction
/// of `condition` with the equality of the two.
fn compare_with_first_lane(function: &mut Function, block: Block, dword: Value, condition: Value) -> (Value, Value) {
    let first_lane_value = function.append_node(block, Op::ReadFirstLane, Ty::B32, &[dword]);
    let is_equal = function.append_node(block, Op::Compare(Predicate::Eq), Ty::Bool, &[dword, first_lane_value]);
    (first_lane_value, function.append_node(block, Op::And, Ty::Bool, &[is_equal, condition]))
}

/// Wraps the node at `index` in `block`, whose arguments at `arg_indices` are divergent.
fn wrap_node(function: &mut Function, block: Block, index: usize, arg_indices: &[usize]) {
    let [header, body, latch] = [(); 3].map(|()| function.blocks.push(BlockData::default()));
    let exit = function.split_block(block, index);
    let original = function.blocks[exit].body[0];
    let mut node = function[original].clone();

    let mut is_selected = function.add_node(Op::Const(1), Ty::Bool, &[]);
    for &arg_index in arg_indices {
        let mut uniform_dwords = Vec::new();
        for dword in extract_dwords(function, header, node.args[arg_index]) {
            let first_lane_value;
            (first_lane_value, is_selected) = compare_with_first_lane(function, header, dword, is_selected);
            uniform_dwords.push(first_lane_value);
        }
        node.args[arg_index] = match function[node.args[arg_index]].ty {
            Ty::B32 => uniform_dwords[0],
            ty => function.append_node(header, Op::RegSequence, ty, &uniform_dwords),
        };
    }
    let result = function.append_node(body, node.op, node.ty, &node.args);

    function.set_terminator(block, Terminator::Jump(header));
    function.set_terminator(header, Terminator::Branch { condition: is_selected, if_true: body, if_false: latch });
    function.set_terminator(body, Terminator::Jump(latch));
    function.set_terminator(latch, Terminator::Branch { condition: is_selected, if_true: exit, if_false: header });

    let undef = function.add_node(Op::Undef, Ty::B32, &[]);
    for dword in extract_dwords(function, body, result) {
        let phi = function.add_node(Op::Phi, Ty::B32, &[undef, dword]);
        function.blocks[latch].phis.push(phi);
    }
    let args: SmallVec<Value, 4> = function.blocks[latch].phis.iter().copied().collect();
    match args.len() {
        0 => _ = function.blocks[exit].body.remove(0),
        1 => function.nodes[original] = Node { op: Op::TemporalDivergenceCopy, ty: node.ty, args },
        _ => function.nodes[original] = Node { op: Op::RegSequence, ty: node.ty, args },
    }
}

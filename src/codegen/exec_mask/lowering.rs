//! EXEC mask lowering: builds the linear CFG and sets EXEC between blocks.
//!
//! The technique is partial control-flow linearization (Moll and Hack, PLDI 2018); it does the work of LLVM's
//! `StructurizeCFG` and `SILowerControlFlow`. The wave always continues at the earliest block that has pending lanes.
//!
//! A flow block is a machine block with only scalar code that precedes an IR block. It obtains that block's EXEC in the
//! cheapest of three ways: from a control-equivalent dominator, as the complement of a divergent branch's other
//! successor, or from a pending mask. If EXEC may be empty and the block must not execute with an empty EXEC, it
//! branches to the next flow block.

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;

use super::pending::{PendingMasks, emit_mask_phi, is_empty_mask, iter_boolean_phis};
use crate::codegen::isel::{BooleanLowering, Dwords, SelectionContext};
use crate::ir::{Block, Op, Terminator, Uniformity, Value};
use crate::mir;
use crate::statistics::Statistics;
use crate::target::{Bank, Opcode};

/// The maximum cost, in nodes, of a block that executes with an empty EXEC rather than being skipped by a branch.
const MAX_UNSKIPPED_COST: usize = 10;

/// How a successor of a divergent branch derives its EXEC from the mask that the branch saved.
#[derive(Clone, Copy)]
struct BranchMask {
    branch_block: Block,
    /// Whether EXEC holds the lanes of the other successor on entry.
    is_inverted: bool,
    /// The other successor, if its lanes must be accumulated in its pending mask now.
    deferred_block: Option<Block>,
}

/// The contents of EXEC on a linear edge.
#[derive(Clone, Copy, PartialEq, Eq)]
enum EdgeExec {
    /// Lanes whose next block is the edge's target.
    TargetLanes,
    /// The pending lanes of another block.
    PendingLanes,
    Empty,
}

/// A linear edge whose target is not yet selected.
struct ForwardEdge {
    source: mir::Block,
    /// The index of the branch in `source`, where the last instruction is 1.
    index_from_end: usize,
    /// The block in which constant phi arguments for this edge are materialized.
    copy_block: mir::Block,
    exec: EdgeExec,
    pending: PendingMasks,
}

#[derive(Default)]
pub struct ExecMaskLowering {
    /// The blocks whose EXEC a later flow block restores.
    restored_blocks: EntitySet<Block>,
    /// EXEC at the end of each of `restored_blocks`, and of each block with a divergent branch.
    saved_masks: SecondaryMap<Block, Dwords>,
    branch_masks: SecondaryMap<Block, Option<BranchMask>>,
    /// The blocks that may execute with an empty EXEC.
    empty_exec_blocks: EntitySet<Block>,
    /// The pending masks at the current program point.
    pending: PendingMasks,
    /// Keyed by target.
    forward_edges: FxHashMap<Block, Vec<ForwardEdge>>,
    divergent_branch_count: usize,
    execz_branch_count: usize,
}

impl ExecMaskLowering {
    pub fn new(uniformity: &Uniformity) -> Self {
        let mut lowering = ExecMaskLowering::default();
        for &block in uniformity.cfg.order.iter().filter(|&&block| uniformity.reconvergence_blocks.contains(block)) {
            if let Some(dominator) = uniformity.control_equivalent_dominators[block] {
                lowering.restored_blocks.insert(dominator);
            }
        }
        lowering
    }

    pub fn report_statistics(&self, statistics: &mut Statistics) {
        statistics.add("divergent branches lowered", self.divergent_branch_count);
        statistics.add("s_cbranch_execz instructions inserted", self.execz_branch_count);
    }

    /// Starts the machine block of `context.block`, after a flow block if it needs one.
    pub fn enter_block(&mut self, context: &mut SelectionContext, booleans: &mut BooleanLowering) {
        let (block, uniformity) = (context.block, context.uniformity);
        let edges = self.forward_edges.remove(&block).unwrap_or_default();
        let first_block = context.emitter.start_block();
        edges.iter().for_each(|edge| context.emitter.resolve_branch(edge.source, edge.index_from_end, first_block));
        self.pending = PendingMasks::merge_edges(context, edges.iter().map(|edge| (edge.copy_block, &edge.pending)));
        let branch_mask = self.branch_masks[block];
        if branch_mask.is_none() && !uniformity.reconvergence_blocks.contains(block) {
            return self.emit_loop_exit_phis(context, edges.first().map(|edge| edge.source));
        }
        let masks = self.pending.remove(context, block);
        for (phi, mask) in iter_boolean_phis(context, block).zip(&masks[1..]) {
            context.define_value(phi, mask);
            booleans.mark_masked_by_exec(context, phi);
        }
        let may_be_empty = match (branch_mask, uniformity.control_equivalent_dominators[block]) {
            (Some(branch_mask), _) => {
                self.apply_branch_mask(context, branch_mask);
                true
            }
            (None, Some(dominator)) => {
                context.emitter.set_exec(context.lane_mask.mov, std::slice::from_ref(&self.saved_masks[dominator]));
                self.empty_exec_blocks.contains(dominator)
            }
            (None, None) => {
                restore_exec(context, &masks[0], &edges);
                true
            }
        };
        self.terminate_flow_block(context, may_be_empty);
    }

    /// Ends the current flow block and starts the block for the body. `may_be_empty` describes EXEC.
    fn terminate_flow_block(&mut self, context: &mut SelectionContext, may_be_empty: bool) {
        let flow_block = context.emitter.current_block();
        match self.pending.get_first_block().filter(|_| may_be_empty) {
            Some(next_block) if !can_omit_execz_branch(context) => {
                self.execz_branch_count += 1;
                context.emitter.emit_unresolved_branch(Opcode::s_cbranch_execz);
                context.emitter.emit_unresolved_branch(Opcode::s_branch);
                let edge_block = context.emitter.start_block();
                context.emitter.resolve_branch(flow_block, 2, edge_block);
                self.emit_forward_branch(context, next_block, EdgeExec::Empty, flow_block, self.pending.clone());
            }
            next_block => {
                if next_block.is_some() {
                    self.empty_exec_blocks.insert(context.block);
                }
                context.emitter.emit_unresolved_branch(Opcode::s_branch);
            }
        }
        let body_block = context.emitter.start_block();
        context.emitter.resolve_branch(flow_block, 1, body_block);
    }

    fn apply_branch_mask(&mut self, context: &mut SelectionContext, branch_mask: BranchMask) {
        let BranchMask { branch_block, is_inverted, deferred_block } = branch_mask;
        let (xor, sources) = (context.lane_mask.xor, [context.get_exec(), self.saved_masks[branch_block].clone()]);
        if let Some(deferred_block) = deferred_block {
            let lanes = if is_inverted { context.get_exec() } else { context.emitter.emit_op(xor, sources.clone()) };
            self.pending.accumulate_lanes(context, deferred_block, lanes);
        }
        if is_inverted {
            context.emitter.set_exec(xor, &sources);
        }
    }

    /// At a loop header, the lanes that exited in earlier iterations may be pending lanes of the loop's exits. Creates
    /// a phi for the mask of each exit that cannot restore EXEC from a dominator.
    fn emit_loop_exit_phis(&mut self, context: &mut SelectionContext, preheader: Option<mir::Block>) {
        let uniformity = context.uniformity;
        for &exit in get_divergent_exits(uniformity, context.block) {
            let mask = self.pending.get_lanes_mut(context, exit);
            if let Some(preheader) = preheader.filter(|_| uniformity.control_equivalent_dominators[exit].is_none()) {
                *mask = emit_mask_phi(context, [(preheader, &*mask)]);
            }
        }
    }

    /// Returns the back edge's arguments for the phis that [`Self::emit_loop_exit_phis`] created in `header`.
    pub fn emit_back_edge_masks(&mut self, context: &mut SelectionContext, header: Block) -> Vec<mir::Value> {
        let (uniformity, mut arguments) = (context.uniformity, Vec::new());
        for &exit in get_divergent_exits(uniformity, header) {
            if uniformity.control_equivalent_dominators[exit].is_none() {
                let mask = self.pending.get_lanes_mut(context, exit);
                arguments.extend(mask.iter().map(|&dword| context.emitter.get_or_copy_dword(dword, Bank::Sgpr)));
            }
        }
        arguments
    }

    /// Saves EXEC if a later flow block restores the lanes of the current block.
    pub fn save_exec_if_restored(&mut self, context: &mut SelectionContext) {
        if self.restored_blocks.contains(context.block) {
            self.saved_masks[context.block] = context.emitter.snapshot_mask(context.get_exec());
        }
    }

    /// Lowers the jump that is incoming edge `pred_index` of the later block `successor`.
    pub fn lower_forward_jump(
        &mut self,
        context: &mut SelectionContext,
        booleans: &BooleanLowering,
        successor: Block,
        pred_index: usize,
    ) {
        let source = context.emitter.current_block();
        if context.uniformity.reconvergence_blocks.contains(successor) {
            for (phi_index, phi) in iter_boolean_phis(context, successor).enumerate() {
                let lanes = booleans.mask_with_exec(context, context.function[phi].args[pred_index]);
                self.pending.accumulate_phi(context, successor, phi_index, lanes);
            }
        }
        self.route_active_lanes(context, successor, source);
    }

    pub fn lower_uniform_branch(
        &mut self,
        context: &mut SelectionContext,
        booleans: &BooleanLowering,
        condition: Value,
        mut successors: [Block; 2],
    ) {
        let condition = context.match_not(condition).inspect(|_| successors.reverse()).unwrap_or(condition);
        booleans.copy_to_scc(context, condition);
        let source = context.emitter.current_block();
        context.emitter.emit_unresolved_branch(Opcode::s_cbranch_scc1);
        context.emitter.emit_unresolved_branch(Opcode::s_branch);
        let pending = std::mem::take(&mut self.pending);
        for (successor, index_from_end) in successors.into_iter().zip([2, 1]) {
            if context.uniformity.reconvergence_blocks.contains(successor) {
                self.pending = pending.clone();
                let edge_block = context.emitter.start_block();
                context.emitter.resolve_branch(source, index_from_end, edge_block);
                self.route_active_lanes(context, successor, source);
            } else {
                let (exec, pending) = (EdgeExec::TargetLanes, pending.clone());
                let edge = ForwardEdge { source, index_from_end, copy_block: source, exec, pending };
                self.forward_edges.entry(successor).or_default().push(edge);
            }
        }
    }

    pub fn lower_divergent_branch(
        &mut self,
        context: &mut SelectionContext,
        condition: Value,
        [if_true, if_false]: [Block; 2],
    ) {
        self.divergent_branch_count += 1;
        let branch_block = context.block;
        let Uniformity { cfg, layout_indices, control_equivalent_dominators, .. } = context.uniformity;
        let (first_block, second_block) =
            if layout_indices[if_true] < layout_indices[if_false] { (if_true, if_false) } else { (if_false, if_true) };
        let before_second = cfg.order[layout_indices[second_block] as usize - 1];
        // If EXEC holds exactly the lanes of `first_block` on reaching `second_block`, one XOR yields the lanes of
        // `second_block`.
        let second_is_complement = cfg.loops.get_innermost_loop(second_block)
            == cfg.loops.get_innermost_loop(branch_block)
            && context.get_control_leader(before_second) == first_block;
        // If `first_block` stays empty, the inversions before and after it cancel.
        let first_is_edge_block = context.function.blocks[first_block].body.is_empty() && before_second == first_block;
        let preferred_block = if second_is_complement && first_is_edge_block { second_block } else { first_block };
        let is_preferred_active =
            preferred_block == if_true || BooleanLowering::try_invert_condition(context, condition);
        let active_block = if is_preferred_active { preferred_block } else { if_true };
        self.saved_masks[branch_block] = context.emit_on_values(context.lane_mask.and_saveexec, [condition]);

        let needs_pending_mask = !second_is_complement && control_equivalent_dominators[second_block].is_none();
        let deferred_block = needs_pending_mask.then_some(second_block);
        self.branch_masks[first_block] =
            Some(BranchMask { branch_block, is_inverted: active_block != first_block, deferred_block });
        self.branch_masks[second_block] =
            second_is_complement.then_some(BranchMask { branch_block, is_inverted: true, deferred_block: None });
        self.pending.insert(context, second_block);
        let (source, pending) = (context.emitter.current_block(), std::mem::take(&mut self.pending));
        self.emit_forward_branch(context, first_block, EdgeExec::TargetLanes, source, pending);
    }

    /// Makes `successor` the next block of all active lanes, and branches to the earliest block that has pending lanes.
    fn route_active_lanes(&mut self, context: &mut SelectionContext, successor: Block, copy_block: mir::Block) {
        let Uniformity { layout_indices, control_equivalent_dominators, .. } = context.uniformity;
        let (next_block, exec) = match self.pending.get_first_block() {
            Some(earlier_block) if layout_indices[earlier_block] < layout_indices[successor] => {
                match control_equivalent_dominators[successor] {
                    Some(_) => self.pending.insert(context, successor),
                    None => self.pending.accumulate_lanes(context, successor, context.get_exec()),
                }
                (earlier_block, EdgeExec::PendingLanes)
            }
            _ => (successor, EdgeExec::TargetLanes),
        };
        let pending = std::mem::take(&mut self.pending);
        self.emit_forward_branch(context, next_block, exec, copy_block, pending);
    }

    /// Ends the current machine block with a branch to `target`, or to its flow block if it has one.
    fn emit_forward_branch(
        &mut self,
        context: &mut SelectionContext,
        target: Block,
        exec: EdgeExec,
        copy_block: mir::Block,
        pending: PendingMasks,
    ) {
        context.emitter.emit_unresolved_branch(Opcode::s_branch);
        let edge =
            ForwardEdge { source: context.emitter.current_block(), index_from_end: 1, copy_block, exec, pending };
        self.forward_edges.entry(target).or_default().push(edge);
    }

    /// Returns whether the current block has an MFMA that executes while inactive lanes may hold live values.
    pub fn has_masked_mfma(&self, context: &SelectionContext) -> bool {
        let function = context.function;
        self.pending.get_first_block().is_some()
            && function.blocks[context.block].body.iter().any(|&value| function[value].op.is_mfma())
            && self.has_live_inactive_lanes(context)
    }

    /// Returns whether some inactive lanes have remaining instructions to execute, and so may hold live values.
    pub fn has_live_inactive_lanes(&self, context: &SelectionContext) -> bool {
        let (blocks, layout_indices) = (&context.function.blocks, &context.uniformity.layout_indices);
        let get_forward_successor = |&block: &Block| match blocks[block].terminator {
            Terminator::Jump(successor) if layout_indices[successor] > layout_indices[block] => Some(successor),
            _ => None,
        };
        let is_trivial = |block: Block| {
            blocks[block].body.is_empty()
                && (get_forward_successor(&block).is_some() || blocks[block].terminator == Terminator::Return)
        };
        !self
            .pending
            .iter_blocks()
            .all(|block| std::iter::successors(Some(block), get_forward_successor).all(is_trivial))
    }
}

/// Sets EXEC to `pending_lanes` together with the lanes that arrive on `edges`.
fn restore_exec(context: &mut SelectionContext, pending_lanes: &Dwords, edges: &[ForwardEdge]) {
    let lane_mask = context.lane_mask;
    if edges.iter().all(|edge| edge.exec != EdgeExec::TargetLanes) {
        return context.emitter.set_exec(lane_mask.mov, std::slice::from_ref(pending_lanes));
    }
    for edge in edges.iter().filter(|edge| edge.exec == EdgeExec::PendingLanes) {
        let sources = [context.get_empty_mask()];
        context.emitter.insert_before_terminators(edge.source, |emitter| emitter.set_exec(lane_mask.mov, &sources));
    }
    if !is_empty_mask(pending_lanes) {
        context.emitter.set_exec(lane_mask.or, &[context.get_exec(), pending_lanes.clone()]);
    }
}

/// Returns whether the current block is short and has no effect under an empty EXEC, under which scalar code still
/// executes.
fn can_omit_execz_branch(context: &SelectionContext) -> bool {
    const PROHIBITIVE_COST: usize = MAX_UNSKIPPED_COST + 1;
    let data = &context.function.blocks[context.block];
    let get_cost = |&value: &Value| match context.function[value].op {
        Op::Extract(_) | Op::RegSequence => 0,
        Op::Load(_) if !context.is_vector(value) => PROHIBITIVE_COST,
        Op::ScalarIntrinsic(..) | Op::Fence { .. } | Op::CrossLane(..) => PROHIBITIVE_COST,
        Op::Call(_) | Op::SetStackPointer | Op::InlineAsm { .. } => PROHIBITIVE_COST,
        Op::Load(access) | Op::Store(access) | Op::Atomic(_, access) if access.is_ordered() => PROHIBITIVE_COST,
        Op::Load(_) | Op::Store(_) => 2,
        _ => 1,
    };
    let precedes_flow_block = match data.terminator {
        Terminator::Jump(successor) => context.uniformity.reconvergence_blocks.contains(successor),
        Terminator::Branch { condition, .. } => context.is_divergent(condition),
        Terminator::Return | Terminator::Unreachable => true,
    };
    precedes_flow_block && data.body.iter().map(get_cost).sum::<usize>() <= MAX_UNSKIPPED_COST
}

/// Returns the exit blocks of the loop with `header`, if its lanes may leave in different iterations.
fn get_divergent_exits(uniformity: &Uniformity, header: Block) -> &[Block] {
    uniformity.cfg.loops.get_loop_by_header(header).map_or(&[], |id| &uniformity.divergent_exits[id])
}

//! An iterative forward dataflow solver (Kildall's algorithm) for the passes that insert instructions into allocated
//! code.

use crate::mir::PhysicalFunction;
use crate::target::{Flags, Inst, Operand};

/// An analysis whose transfer function also produces the rewritten code.
pub trait InsertionPass {
    /// The facts at a program point. The default is the bottom element, which requires no insertion.
    type State: Clone + Default;

    /// Returns the state at the function's entry.
    fn get_entry_state(&self) -> Self::State {
        Self::State::default()
    }

    /// Joins `other` into `state`, and returns whether `state` changed. The lattice must have finite height.
    fn join_states(state: &mut Self::State, other: &Self::State) -> bool;

    /// Appends to `output` the instructions that must precede `inst`, and then `inst`.
    fn rewrite_inst(&self, state: &mut Self::State, inst: &Inst, output: &mut Vec<Inst>);

    /// Appends to `output` the instructions that must precede a block's branches.
    fn insert_before_branches(&self, _block_index: usize, _state: &mut Self::State, _output: &mut Vec<Inst>) {}
}

/// Returns the index of the block to which `inst` branches.
pub fn get_branch_target(inst: &Inst) -> Option<usize> {
    match inst.src[0] {
        Operand::Label(block_index) => Some(block_index as usize),
        _ => None,
    }
}

/// Rewrites each block of `function` for the join of the states on all paths to it.
///
/// A block is rewritten again when a back edge changes its entry state, innermost loops first. Entry states only grow,
/// which guarantees termination even though an inserted instruction can shrink the states after it.
pub fn rewrite_function<P: InsertionPass>(function: &mut PhysicalFunction, pass: &P) {
    let block_count = function.blocks.len();
    let mut entry_states = vec![P::State::default(); block_count];
    if let Some(state) = entry_states.first_mut() {
        *state = pass.get_entry_state();
    }
    let mut is_dirty = vec![true; block_count];
    let mut outputs = vec![Vec::new(); block_count];
    let mut next_index = 0;
    while next_index < block_count {
        let block_index = next_index;
        next_index += 1;
        if !std::mem::take(&mut is_dirty[block_index]) {
            continue;
        }
        let (block, output) = (&function.blocks[block_index], &mut outputs[block_index]);
        let mut state = entry_states[block_index].clone();
        let mut propagate_state = |successor: usize, state: &P::State| {
            if entry_states.get_mut(successor).is_some_and(|entry_state| P::join_states(entry_state, state)) {
                is_dirty[successor] = true;
                next_index = next_index.min(successor);
            }
        };
        output.clear();
        output.reserve(block.insts.len() + block.insts.len() / 8);
        let branch_count = block.insts.iter().rev().take_while(|inst| inst.op.has_flag(Flags::BRANCH)).count();
        for index in 0..=block.insts.len() {
            if index == block.insts.len() - branch_count {
                pass.insert_before_branches(block_index, &mut state, output);
            }
            let Some(inst) = block.insts.get(index) else { break };
            pass.rewrite_inst(&mut state, inst, output);
            if let Some(successor) = get_branch_target(inst) {
                propagate_state(successor, &state);
            }
        }
        if block.falls_through() {
            propagate_state(block_index + 1, &state);
        }
    }
    for (block, insts) in function.blocks.iter_mut().zip(outputs) {
        block.insts = insts;
    }
}

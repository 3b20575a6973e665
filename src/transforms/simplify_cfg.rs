//! `simplifycfg`: the branch folding and block merging of LLVM's SimplifyCFG.
//!
//! Folds branches on constants and to empty unreachable blocks, removes negations from conditions, merges each block
//! with a successor that has no other predecessor, and removes unreachable blocks.

use crate::ir::{Block, Function, Op, Preserved, Replacements, Terminator, compute_reverse_post_order};
use crate::statistics::Statistics;

pub fn simplify_cfg(function: &mut Function, statistics: &mut Statistics) -> Preserved {
    let old_block_count = function.blocks.len();
    if old_block_count == 1 {
        return Preserved::All;
    }
    let branch_count = function.blocks.keys().filter(|&block| simplify_branch(function, block)).count();
    function.remove_unreachable_blocks();
    let (mut replacements, mut has_merged) = (Replacements::default(), false);
    for block in compute_reverse_post_order(function) {
        while merge_successor(function, block, &mut replacements) {
            has_merged = true;
        }
    }
    if has_merged {
        replacements.apply_to(function);
        function.remove_unreachable_blocks();
    }
    let removed_block_count = old_block_count - function.blocks.len();
    statistics.add("branches simplified", branch_count);
    statistics.add("blocks removed", removed_block_count);
    Preserved::Nothing.with_change_count(branch_count + removed_block_count)
}

/// Returns whether the terminator of `block` has changed.
fn simplify_branch(function: &mut Function, block: Block) -> bool {
    let Terminator::Branch { mut condition, mut if_true, mut if_false } = function.blocks[block].terminator else {
        return false;
    };
    let is_negated =
        matches!(function[condition].op, Op::Xor) && function.get_constant(function[condition].args[1]) == Some(1);
    if is_negated {
        (condition, if_true, if_false) = (function[condition].args[0], if_false, if_true);
    }
    let is_empty_unreachable = |target: Block| {
        function.blocks[target].terminator == Terminator::Unreachable && function.blocks[target].body.is_empty()
    };
    let (taken, not_taken) = match function[condition].op {
        Op::Const(1) => (if_true, if_false),
        Op::Const(_) | Op::Undef => (if_false, if_true),
        _ if is_empty_unreachable(if_false) => (if_true, if_false),
        _ if is_empty_unreachable(if_true) => (if_false, if_true),
        _ => {
            function.blocks[block].terminator = Terminator::Branch { condition, if_true, if_false };
            return is_negated;
        }
    };
    function.blocks[block].terminator = Terminator::Jump(taken);
    function.retain_predecessors(not_taken, |pred| pred != block);
    true
}

/// Appends to `block` the target of its jump, if that has no other predecessor. Returns whether it did.
pub fn merge_successor(function: &mut Function, block: Block, replacements: &mut Replacements) -> bool {
    let Terminator::Jump(successor) = function.blocks[block].terminator else { return false };
    if function.blocks[successor].preds.len() > 1 {
        return false;
    }
    let mut merged = std::mem::take(&mut function.blocks[successor]);
    for phi in merged.phis {
        replacements.insert(phi, function[phi].args[0]);
    }
    for target in merged.terminator.get_successors() {
        function.blocks[target].replace_predecessor(successor, block);
    }
    function.blocks[block].body.append(&mut merged.body);
    function.blocks[block].terminator = merged.terminator;
    true
}

//! `pre`: partial redundancy elimination by speculative hoisting; compare LLVM's GVNHoist.
//!
//! If an arm of a branch and a block at most [`MAX_REUSE_DISTANCE`] after it compute the same value, the value is
//! computed once before the branch. Front ends sink address arithmetic into each guarded access, where value numbering
//! cannot share it.

use std::hash::BuildHasher;

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::canonicalize_cfg::require_canonical_cfg;
use crate::ir::{Block, CanonicalCfg, Function, Op, Preserved, Replacements, Ty, Value};
use crate::statistics::Statistics;

/// The maximum number of blocks in the layout across which a value is kept live for its next occurrence.
const MAX_REUSE_DISTANCE: usize = 8;

type DefiningBlocks = SecondaryMap<Value, PackedOption<Block>>;

/// A node of an arm, or one that has been hoisted from it.
struct Candidate {
    value: Value,
    /// The block that ends in the branch to the arm.
    branch_block: Block,
    /// The layout index of the latest occurrence.
    layout_index: usize,
}

pub fn eliminate_partial_redundancies(function: &mut Function, statistics: &mut Statistics) -> Preserved {
    let CanonicalCfg { order, dominators, loops } = &*require_canonical_cfg(function);
    if order.len() < 4 {
        return Preserved::All;
    }
    let mut defining_blocks = DefiningBlocks::with_capacity(function.nodes.len());
    let mut candidates = FxHashMap::<u64, Candidate>::default();
    let mut replacements = Replacements::default();
    let (mut hoisted_values, mut last_candidate_index, mut removed_count) = (Vec::new(), None, 0);
    for (layout_index, &block) in order.iter().enumerate() {
        let data = &function.blocks[block];
        let is_in_same_loop = |other: Block| loops.get_innermost_loop(other) == loops.get_innermost_loop(block);
        let branch_block = data.preds.first().copied().filter(|&pred| data.preds.len() == 1 && is_in_same_loop(pred));
        data.iter_nodes().for_each(|value| defining_blocks[value] = block.into());
        if branch_block.is_none() && last_candidate_index.is_none_or(|last| layout_index > last + MAX_REUSE_DISTANCE) {
            continue;
        }
        for &value in &data.body {
            let node = &mut function.nodes[value];
            // Recomputing a boolean has a lower cost than keeping it live.
            if !node.op.is_pure() || node.ty == Ty::Bool || matches!(node.op, Op::Address { .. }) {
                continue;
            }
            node.args.iter_mut().for_each(|arg| *arg = replacements.resolve_value(*arg));
            let node = &function.nodes[value];
            let are_args_available = |use_block: Block, defining_blocks: &DefiningBlocks| {
                let mut arg_blocks = node.args.iter().filter_map(|&arg| defining_blocks[arg].expand());
                arg_blocks.all(|arg_block| dominators.dominates(arg_block, use_block))
            };
            let hash = FxBuildHasher.hash_one((node.op, &node.args[..]));
            if let Some(candidate) = candidates.get_mut(&hash)
                && layout_index <= candidate.layout_index + MAX_REUSE_DISTANCE
                && function.nodes[candidate.value].op == node.op
                && function.nodes[candidate.value].args == node.args
                && is_in_same_loop(candidate.branch_block)
                && dominators.dominates(candidate.branch_block, block)
                && are_args_available(candidate.branch_block, &defining_blocks)
            {
                let destination = candidate.branch_block.into();
                if std::mem::replace(&mut defining_blocks[candidate.value], destination) != destination {
                    hoisted_values.push(candidate.value);
                }
                replacements.insert(value, candidate.value);
                removed_count += 1;
                (candidate.layout_index, last_candidate_index) = (layout_index, Some(layout_index));
            } else if let Some(branch_block) = branch_block {
                candidates.insert(hash, Candidate { value, branch_block, layout_index });
                last_candidate_index = Some(layout_index);
            }
        }
    }

    if hoisted_values.is_empty() {
        return Preserved::All;
    }
    statistics.add("nodes hoisted", hoisted_values.len());
    statistics.add("redundant nodes removed", removed_count);
    for (block, data) in &mut function.blocks {
        data.body.retain(|&value| defining_blocks[value] == block.into());
    }
    for value in hoisted_values {
        defining_blocks[value].expand().into_iter().for_each(|block| function.blocks[block].body.push(value));
    }
    replacements.apply_to(function);
    Preserved::CanonicalCfg
}

//! Block layout: a topological traversal of the dominator tree, after which each loop is made contiguous.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use cranelift_entity::{EntitySet, SecondaryMap};

use super::{Block, Dominators, FlowGraph, Function, Loop, Loops, Terminator};

/// The analyses of a function whose CFG is canonical, as the pass `canonicalize-cfg` defines it.
#[derive(Debug)]
pub struct CanonicalCfg {
    /// All blocks in layout order. Only back edges go backwards. A loop is contiguous, from its header to its latch. A
    /// block is directly followed by the blocks of its loop that it dominates; those outside the loop are contiguous
    /// after the loop. The return block is last.
    pub order: Vec<Block>,
    pub dominators: Arc<Dominators>,
    pub loops: Loops,
}

impl CanonicalCfg {
    /// `empty_blocks` only breaks ties: the layout is valid for any set.
    pub fn new(
        function: &Function,
        dominators: Arc<Dominators>,
        loops: Loops,
        empty_blocks: &EntitySet<Block>,
    ) -> Self {
        let traversal = traverse_dominator_tree(function, &dominators, &loops, empty_blocks);
        CanonicalCfg { order: make_loops_contiguous(traversal, &loops), dominators, loops }
    }
}

fn make_loops_contiguous(traversal: Vec<Block>, loops: &Loops) -> Vec<Block> {
    let mut block_counts = SecondaryMap::<Loop, usize>::new();
    for id in traversal.iter().filter_map(|&block| loops.get_innermost_loop(block)) {
        block_counts[id] += 1;
    }
    for id in loops.iter() {
        if let Some(parent) = loops[id].parent {
            block_counts[parent] += block_counts[id];
        }
    }

    // A header reserves the indices of its whole loop.
    let mut order = traversal.clone();
    let mut next_top_level_index = 0;
    let mut next_index_in_loop = SecondaryMap::<Loop, usize>::new();
    for block in traversal {
        let headed_loop = loops.get_loop_by_header(block);
        let enclosing_loop = headed_loop.map_or(loops.get_innermost_loop(block), |id| loops[id].parent);
        let next_index = enclosing_loop.map_or(&mut next_top_level_index, |id| &mut next_index_in_loop[id]);
        let index = *next_index;
        *next_index += headed_loop.map_or(1, |id| block_counts[id]);
        order[index] = block;
        if let Some(id) = headed_loop {
            next_index_in_loop[id] = index + 1;
        }
    }
    order
}

/// Among the blocks whose forward predecessors have all been visited, the one with the greatest priority is next.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Priority {
    /// Completes a subtree before its siblings.
    tree_depth: u32,
    /// Completes a loop before its exits.
    enclosing_loop_count: u32,
    is_empty_edge: bool,
    source_order: Reverse<Block>,
    block: Block,
}

fn traverse_dominator_tree(
    function: &Function,
    dominators: &Dominators,
    loops: &Loops,
    empty_blocks: &EntitySet<Block>,
) -> Vec<Block> {
    let count_back_edges = |block| u32::from(loops.get_loop_by_header(block).is_some());
    let compute_priority = |block| {
        let data = &function.blocks[block];
        let edge_target = match data.terminator {
            Terminator::Jump(target) if empty_blocks.contains(block) && data.preds.len() == 1 => Some(target),
            _ => None,
        };
        Priority {
            tree_depth: dominators.get_depth(block),
            enclosing_loop_count: loops.get_depth(block) - count_back_edges(block),
            is_empty_edge: edge_target.is_some_and(|target| !dominators.dominates(block, target)),
            source_order: Reverse(edge_target.map_or(block, |target| target.min(block))),
            block,
        }
    };

    let mut visited_pred_counts = SecondaryMap::<Block, u32>::with_capacity(function.blocks.len());
    let mut ready = BinaryHeap::from([compute_priority(function.get_entry_block())]);
    let mut traversal = Vec::with_capacity(function.blocks.len());
    while let Some(Priority { block, .. }) = ready.pop() {
        traversal.push(block);
        for succ in function.iter_successors(block) {
            visited_pred_counts[succ] += 1;
            if visited_pred_counts[succ] + count_back_edges(succ) == function.get_predecessors(succ).len() as u32 {
                ready.push(compute_priority(succ));
            }
        }
    }
    traversal
}

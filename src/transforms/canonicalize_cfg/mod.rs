//! `canonicalize-cfg`: gives the CFG the form that code motion and instruction selection require. It combines LLVM's
//! FixIrreducible, LoopSimplify, UnifyFunctionExitNodes and BreakCriticalEdges.
//!
//! In a canonical CFG:
//!
//! - every block is reachable, and every cycle is a natural loop;
//! - every block reaches the only return block, which contains at most the return values, so an infinite loop has an
//!   exit on a constant condition;
//! - the predecessors of a loop header are its preheader and its latch, in that order, and both end in a jump;
//! - no edge is critical, and only blocks with several predecessors have phis.

mod fix_irreducible;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use cranelift_entity::{EntitySet, SecondaryMap};

use self::fix_irreducible::{fix_irreducible_cycles, is_irreducible};
use crate::ir::{
    Block, BlockData, CanonicalCfg, FlowGraph, Function, Loop, Loops, Op, Preserved, Replacements, Terminator, Ty,
};
use crate::statistics::Statistics;

/// Always recomputes the layout, which depends on the contents of the blocks.
pub fn canonicalize_cfg(function: &mut Function, statistics: &mut Statistics) -> Preserved {
    function.analyses.retain(Preserved::Dominators);
    build_canonical_cfg(function, statistics);
    Preserved::All
}

/// Returns the cached analyses of the canonical CFG. Canonicalizes it if there are none.
pub fn require_canonical_cfg(function: &mut Function) -> Arc<CanonicalCfg> {
    if let Some(cfg) = &function.analyses.cfg {
        return cfg.clone();
    }
    // A function that was printed in canonical form has `empty_blocks`, and does not change here.
    if function.analyses.empty_blocks.is_none() {
        function.analyses.retain(Preserved::Dominators);
    }
    build_canonical_cfg(function, &mut Statistics::default())
}

fn build_canonical_cfg(function: &mut Function, statistics: &mut Statistics) -> Arc<CanonicalCfg> {
    let mut dominators = function.require_dominators();
    let original_block_count = function.blocks.len();
    if is_irreducible(function, &dominators) {
        statistics.add("irreducible cycles converted", fix_irreducible_cycles(function));
        function.analyses.dominators = None;
        dominators = function.require_dominators();
    }
    let (mut loops, reducible_block_count) = (Loops::new(function, &*dominators), function.blocks.len());
    let loops_with_exits = find_outermost_loops_with_exits(function, &loops);
    for id in loops.iter() {
        insert_preheader_and_latch(function, loops[id].header, |block| loops.contains(id, block));
    }
    for id in loops.iter().filter(|&id| loops[id].parent.is_none() && !loops_with_exits.contains(id)) {
        add_untaken_exit(function, loops[id].header);
    }
    unify_returns(function);
    function.split_critical_edges();
    remove_single_entry_phis(function);
    statistics.add("blocks inserted", function.blocks.len() - original_block_count);

    // Every step that changes an edge adds a block.
    if function.blocks.len() > reducible_block_count {
        function.analyses.dominators = None;
        dominators = function.require_dominators();
        loops = Loops::new(function, &*dominators);
    }
    let empty_blocks = function.analyses.empty_blocks.take().unwrap_or_else(|| find_empty_blocks(function));
    let cfg = Arc::new(CanonicalCfg::new(function, dominators, loops, &empty_blocks));
    (function.analyses.cfg, function.analyses.empty_blocks) = (Some(cfg.clone()), Some(empty_blocks));
    cfg
}

fn find_empty_blocks(function: &Function) -> EntitySet<Block> {
    let mut empty_blocks = EntitySet::with_capacity(function.blocks.len());
    function
        .blocks
        .iter()
        .filter(|(_, data)| data.body.is_empty())
        .for_each(|(block, _)| _ = empty_blocks.insert(block));
    empty_blocks
}

fn find_outermost_loops_with_exits(function: &Function, loops: &Loops) -> EntitySet<Loop> {
    let mut outermost_loops = SecondaryMap::<Loop, Option<Loop>>::new();
    for id in loops.iter().rev() {
        outermost_loops[id] = loops[id].parent.map_or(Some(id), |parent| outermost_loops[parent]);
    }
    let mut loops_with_exits = EntitySet::new();
    for block in function.blocks.keys() {
        if let Some(id) = loops.get_innermost_loop(block).and_then(|id| outermost_loops[id])
            && function.iter_successors(block).any(|succ| !loops.contains(id, succ))
        {
            loops_with_exits.insert(id);
        }
    }
    loops_with_exits
}

/// `is_in_loop` need not cover the blocks inserted for other loops, because none of them precedes `header` directly.
fn insert_preheader_and_latch(function: &mut Function, header: Block, is_in_loop: impl Fn(Block) -> bool) {
    for is_latch in [false, true] {
        let is_selected = |pred| is_in_loop(pred) == is_latch;
        let mut preds = function.get_predecessors(header).iter().filter(|&&pred| is_selected(pred));
        let is_canonical = preds.next().is_some_and(|&pred| {
            preds.next().is_none() && pred != header && function.blocks[pred].terminator == Terminator::Jump(header)
        });
        if !is_canonical {
            function.split_predecessors(header, is_selected);
        } else if is_latch && is_selected(function.get_predecessors(header)[0]) {
            let data = &mut function.blocks[header];
            data.preds.swap(0, 1);
            data.phis.iter().for_each(|&phi| function.nodes[phi].args.swap(0, 1));
        }
    }
}

fn add_untaken_exit(function: &mut Function, header: Block) {
    let old_latch = function.get_predecessors(header)[1];
    let latch = function.split_edge(header, 1);
    let exit = function.blocks.push(BlockData { preds: [old_latch].into_iter().collect(), ..BlockData::default() });
    let condition = function.add_node(Op::Const(1), Ty::Bool, &[]);
    function.blocks[old_latch].terminator = Terminator::Branch { condition, if_true: latch, if_false: exit };
}

fn unify_returns(function: &mut Function) {
    let exits: Vec<Block> =
        function.blocks.keys().filter(|&block| function.iter_successors(block).next().is_none()).collect();
    let is_return_values = |function: &Function, value| function[value].op == Op::ReturnValues;
    if let [exit] = exits[..]
        && function.blocks[exit].body.iter().all(|&value| is_return_values(function, value))
        && (function.blocks[exit].phis.is_empty() || !function.blocks[exit].body.is_empty())
    {
        function.blocks[exit].terminator = Terminator::Return;
        return;
    }
    let return_block = function.blocks.push(BlockData { terminator: Terminator::Return, ..BlockData::default() });
    exits.iter().for_each(|&exit| function.set_terminator(exit, Terminator::Jump(return_block)));
    for (exit_index, &exit) in exits.iter().enumerate() {
        let Some(index) = function.blocks[exit].body.iter().rposition(|&value| is_return_values(function, value))
        else {
            continue;
        };
        let return_values = function.blocks[exit].body.remove(index);
        function.blocks[return_block].body.push(return_values);
        // The other exits never execute.
        for arg_index in 0..function[return_values].args.len() {
            let mut args = vec![function.add_node(Op::Undef, Ty::B32, &[]); exits.len()];
            args[exit_index] = function[return_values].args[arg_index];
            let phi = function.add_node(Op::Phi, Ty::B32, &args);
            function.blocks[return_block].phis.push(phi);
            function.nodes[return_values].args[arg_index] = phi;
        }
    }
}

fn remove_single_entry_phis(function: &mut Function) {
    let mut replacements = Replacements::default();
    for data in function.blocks.values().filter(|data| data.preds.len() == 1) {
        for &phi in &data.phis {
            replacements.insert(phi, function[phi].args[0]);
        }
    }
    replacements.apply_to(function);
}

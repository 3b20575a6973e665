//! Converts each cycle with several entries into a natural loop whose new header dispatches on a selector, as LLVM's
//! FixIrreducible does.
//!
//! All edges to the entries go through the header, and the phis of the entries move there. Definitions still dominate
//! their uses: a path from the header through an entry could previously have come from outside the cycle.

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::ir::{Block, BlockData, Dominators, FlowGraph, Function, Op, Predicate, Terminator, Ty};
use crate::ir::{compute_reverse_post_order, visit_depth_first};

/// Whether some retreating edge is not a back edge.
pub fn is_irreducible(function: &Function, dominators: &Dominators) -> bool {
    let mut visited = EntitySet::with_capacity(function.blocks.len());
    compute_reverse_post_order(function).into_iter().any(|block| {
        visited.insert(block);
        function.iter_successors(block).any(|succ| visited.contains(succ) && !dominators.dominates(succ, block))
    })
}

/// Returns the number of converted cycles.
pub fn fix_irreducible_cycles(function: &mut Function) -> usize {
    let (mut sets, mut converted_count) = (BlockSets::default(), 0);
    let mut regions = vec![function.blocks.keys().collect::<Vec<_>>()];
    while let Some(region) = regions.pop() {
        for cycle in find_cycles(function, &region, &mut sets) {
            let cycle_set = sets.create_set(&cycle);
            let is_entry =
                |&block: &Block| function.get_predecessors(block).iter().any(|&pred| sets.set_ids[pred] != cycle_set);
            let (entries, inner_blocks): (Vec<Block>, Vec<Block>) = cycle.into_iter().partition(is_entry);
            if entries.len() > 1 {
                insert_dispatch_header(function, &entries);
                converted_count += 1;
            }
            regions.push(inner_blocks);
        }
    }
    converted_count
}

/// Disjoint sets of blocks. Each new set has a new id, so no set needs to be cleared.
#[derive(Default)]
struct BlockSets {
    set_ids: SecondaryMap<Block, u32>,
    last_set_id: u32,
}

impl BlockSets {
    fn create_set(&mut self, blocks: &[Block]) -> u32 {
        self.last_set_id += 1;
        blocks.iter().for_each(|&block| self.set_ids[block] = self.last_set_id);
        self.last_set_id
    }

    /// Returns whether `block` was in the set `set_id`.
    fn remove_block(&mut self, set_id: u32, block: Block) -> bool {
        self.set_ids[block] == set_id && std::mem::take(&mut self.set_ids[block]) == set_id
    }
}

/// The strongly connected components of `region` that have more than one block, by Kosaraju's algorithm.
fn find_cycles(function: &Function, region: &[Block], sets: &mut BlockSets) -> Vec<Vec<Block>> {
    let unvisited = sets.create_set(region);
    let mut post_order = Vec::with_capacity(region.len());
    for &root in region {
        if sets.remove_block(unvisited, root) {
            visit_depth_first(
                function,
                root,
                |_, succ| sets.remove_block(unvisited, succ),
                |block| post_order.push(block),
            );
        }
    }

    let unassigned = sets.create_set(region);
    let mut cycles = Vec::new();
    for root in post_order.into_iter().rev() {
        let mut component: Vec<Block> = sets.remove_block(unassigned, root).then_some(root).into_iter().collect();
        let mut visited_count = 0;
        while let Some(&block) = component.get(visited_count) {
            component
                .extend(function.get_predecessors(block).iter().filter(|&&pred| sets.remove_block(unassigned, pred)));
            visited_count += 1;
        }
        if component.len() > 1 {
            cycles.push(component);
        }
    }
    cycles
}

fn insert_dispatch_header(function: &mut Function, entries: &[Block]) {
    let header = function.blocks.push(BlockData::default());
    let edge_count = entries.iter().map(|&entry| function.get_predecessors(entry).len()).sum();
    let mut entry_numbers = Vec::with_capacity(entries.len());
    let mut selector_args = Vec::with_capacity(edge_count);
    for (number, &entry) in (0..).zip(entries) {
        let entry_number = function.add_node(Op::Const(number), Ty::B32, &[]);
        entry_numbers.push(entry_number);
        let first_edge_index = selector_args.len();
        // Both edges of a branch may go to entries, so each edge gets its own block.
        for pred_index in 0..function.get_predecessors(entry).len() {
            let edge_block = function.split_edge(entry, pred_index);
            function.set_terminator(edge_block, Terminator::Jump(header));
            selector_args.push(entry_number);
        }
        function.blocks[entry].preds.clear();
        for phi in std::mem::take(&mut function.blocks[entry].phis) {
            let mut args = smallvec::from_elem(function.add_node(Op::Undef, function[phi].ty, &[]), edge_count);
            args[first_edge_index..selector_args.len()].copy_from_slice(&function[phi].args);
            function.nodes[phi].args = args;
            function.blocks[header].phis.push(phi);
        }
    }
    let selector = function.add_node(Op::Phi, Ty::B32, &selector_args);
    function.blocks[header].phis.push(selector);

    let mut test_block = header;
    for index in 1..entries.len() {
        let condition = function.append_node(
            test_block,
            Op::Compare(Predicate::Eq),
            Ty::Bool,
            &[selector, entry_numbers[index - 1]],
        );
        let is_last = index + 1 == entries.len();
        let if_false = if is_last { entries[index] } else { function.blocks.push(BlockData::default()) };
        function.set_terminator(test_block, Terminator::Branch { condition, if_true: entries[index - 1], if_false });
        test_block = if_false;
    }
}

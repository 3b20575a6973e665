//! Generic control-flow graphs, and their depth-first orders.

use cranelift_entity::{EntityRef, EntitySet};

use super::{Block, Function};

/// A graph over dense indices, whose entry has index 0.
pub trait FlowGraph {
    type Block: EntityRef;

    fn count_blocks(&self) -> usize;
    fn get_predecessors(&self, block: Self::Block) -> &[Self::Block];
    fn iter_successors(&self, block: Self::Block) -> impl Iterator<Item = Self::Block>;
}

impl FlowGraph for Function {
    type Block = Block;

    fn count_blocks(&self) -> usize {
        self.blocks.len()
    }

    fn get_predecessors(&self, block: Block) -> &[Block] {
        &self.blocks[block].preds
    }

    fn iter_successors(&self, block: Block) -> impl Iterator<Item = Block> {
        self.blocks[block].terminator.get_successors().into_iter()
    }
}

/// Traverses `graph` depth-first from `root`. `enter_edge` receives the source and target of each edge, and returns
/// whether to follow it. `leave_block` receives the blocks in post-order.
pub fn visit_depth_first<G: FlowGraph>(
    graph: &G,
    root: G::Block,
    mut enter_edge: impl FnMut(G::Block, G::Block) -> bool,
    mut leave_block: impl FnMut(G::Block),
) {
    let mut stack = vec![(root, graph.iter_successors(root))];
    while let Some((block, succs)) = stack.last_mut() {
        let block = *block;
        match succs.find(|&succ| enter_edge(block, succ)) {
            Some(succ) => stack.push((succ, graph.iter_successors(succ))),
            None => {
                leave_block(block);
                stack.pop();
            }
        }
    }
}

/// The reachable blocks, each before its successors except along retreating edges.
pub fn compute_reverse_post_order<G: FlowGraph>(graph: &G) -> Vec<G::Block> {
    let entry = G::Block::new(0);
    let mut visited = EntitySet::with_capacity(graph.count_blocks());
    visited.insert(entry);
    let mut order = Vec::with_capacity(graph.count_blocks());
    visit_depth_first(graph, entry, |_, succ| visited.insert(succ), |block| order.push(block));
    order.reverse();
    order
}

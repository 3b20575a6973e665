//! Dominator trees for the verifier and the allocation checker. The allocator must not use them, so that the checker
//! stays independent of it.

use cranelift_entity::EntityRef;

use crate::mir::{Block, CfgKind, VirtualFunction};

/// The dominator tree of a CFG's forward edges. It is the tree of the whole CFG if the target of each back edge
/// dominates its source. A block with no forward predecessor is a child of the entry.
pub struct Dominators {
    nodes: Vec<Node>,
}

#[derive(Clone, Copy)]
struct Node {
    parent: Block,
    /// An ancestor at a skew-binary distance (Myers's jump pointer), so that ancestor queries take logarithmic time.
    jump: Block,
    depth: u32,
}

impl Dominators {
    pub fn new(function: &VirtualFunction, cfg: CfgKind) -> Self {
        let entry = Block::new(0);
        let mut tree = Dominators { nodes: Vec::with_capacity(function.blocks.len()) };
        tree.nodes.push(Node { parent: entry, jump: entry, depth: 0 });
        for (block, data) in function.blocks.iter().skip(1) {
            let forward_preds = data.get_preds(cfg).iter().copied().filter(|&pred| pred < block);
            let parent = forward_preds.reduce(|a, b| tree.find_common_dominator(a, b)).unwrap_or(entry);
            let parent_node = tree.get_node(parent);
            let jump_node = tree.get_node(parent_node.jump);
            let has_equal_jumps =
                parent_node.depth - jump_node.depth == jump_node.depth - tree.get_node(jump_node.jump).depth;
            tree.nodes.push(Node {
                parent,
                jump: if has_equal_jumps { jump_node.jump } else { parent },
                depth: parent_node.depth + 1,
            });
        }
        tree
    }

    /// Returns the earliest dominator of `block` that is not before `lower_bound`, or `block` itself if there is none.
    pub fn find_earliest_dominator(&self, mut block: Block, lower_bound: Block) -> Block {
        loop {
            let node = self.get_node(block);
            if node.depth == 0 || node.parent < lower_bound {
                return block;
            }
            block = if node.jump >= lower_bound { node.jump } else { node.parent };
        }
    }

    pub fn dominates(&self, dominator: Block, block: Block) -> bool {
        self.find_earliest_dominator(block, dominator) == dominator
    }

    fn find_common_dominator(&self, mut a: Block, mut b: Block) -> Block {
        while a != b {
            let (first, last) = (a.min(b), a.max(b));
            (a, b) = (first, self.get_node(self.find_earliest_dominator(last, Block::new(first.index() + 1))).parent);
        }
        a
    }

    fn get_node(&self, block: Block) -> Node {
        self.nodes[block.index()]
    }
}

//! The dominator tree, by Lengauer and Tarjan's algorithm with simple path compression.

use cranelift_entity::{EntityRef, SecondaryMap};

use super::{Block, FlowGraph, visit_depth_first};

const NONE: u32 = u32::MAX;

/// The dominator tree of the reachable blocks. An unreachable block dominates nothing, and nothing dominates it.
#[derive(Clone, Debug)]
pub struct Dominators<B: EntityRef = Block> {
    /// The index of each block in `preorder`.
    preorder_indices: SecondaryMap<B, u32>,
    preorder: Vec<B>,
    /// Indexed like `preorder`. The nodes refer to each other by these indices.
    nodes: Vec<TreeNode>,
}

#[derive(Clone, Copy, Debug, Default)]
struct TreeNode {
    parent: u32,
    /// An ancestor at a skew-binary distance, through which any other ancestor is reached in logarithmic time.
    jump: u32,
    depth: u32,
    /// The index after the last descendant.
    end: u32,
}

impl<B: EntityRef> Dominators<B> {
    pub fn new(graph: &impl FlowGraph<Block = B>) -> Self {
        let tree = SpanningTree::new(graph);
        let idoms = tree.compute_immediate_dominators(graph);
        let block_count = idoms.len();
        let mut subtree_sizes = vec![1; block_count];
        for number in (1..block_count).rev() {
            subtree_sizes[idoms[number] as usize] += subtree_sizes[number];
        }

        let SpanningTree { blocks, numbers: mut preorder_indices, post_order, .. } = tree;
        let mut preorder = blocks.clone();
        let mut nodes = vec![TreeNode { end: block_count as u32, ..TreeNode::default() }; block_count];
        let mut next_child = vec![1; block_count];
        for block in post_order.into_iter().rev().skip(1) {
            let number = preorder_indices[block] as usize;
            let idom = idoms[number] as usize;
            let index = next_child[idom];
            next_child[idom] += subtree_sizes[number];
            next_child[number] = index + 1;
            preorder_indices[block] = index;
            preorder[index as usize] = block;

            let parent = preorder_indices[blocks[idom]];
            let parent_node = nodes[parent as usize];
            let jump_node = nodes[parent_node.jump as usize];
            let is_doubled =
                parent_node.depth - jump_node.depth == jump_node.depth - nodes[jump_node.jump as usize].depth;
            let jump = if is_doubled { jump_node.jump } else { parent };
            nodes[index as usize] =
                TreeNode { parent, jump, depth: parent_node.depth + 1, end: index + subtree_sizes[number] };
        }
        Dominators { preorder_indices, preorder, nodes }
    }

    /// The reachable blocks, each directly followed by those that it dominates. If the graph is reducible, only back
    /// edges go backwards in this order.
    pub fn preorder(&self) -> &[B] {
        &self.preorder
    }

    pub fn is_reachable(&self, block: B) -> bool {
        self.preorder_indices[block] != NONE
    }

    /// Returns the immediate dominator, or `None` for the entry.
    pub fn get_idom(&self, block: B) -> Option<B> {
        let node = self.nodes.get(self.preorder_indices[block] as usize)?;
        (node.depth > 0).then(|| self.preorder[node.parent as usize])
    }

    /// The number of strict dominators of a reachable block.
    pub fn get_depth(&self, block: B) -> u32 {
        self.nodes[self.preorder_indices[block] as usize].depth
    }

    /// A reachable block dominates itself.
    pub fn dominates(&self, dominator: B, block: B) -> bool {
        self.is_reachable(dominator) && self.is_ancestor(self.preorder_indices[dominator], self.preorder_indices[block])
    }

    /// The nearest common dominator of the reachable blocks `a` and `b`.
    pub fn find_common_dominator(&self, a: B, b: B) -> B {
        self.find_nearest_dominator(a, |ancestor| self.dominates(ancestor, b))
    }

    /// The first block on the tree path from `block` to the entry that satisfies `predicate`, or else the entry.
    /// `predicate` must also be true for the dominators of any block for which it is true.
    pub fn find_nearest_dominator(&self, block: B, predicate: impl Fn(B) -> bool) -> B {
        let mut index = self.preorder_indices[block];
        while index != 0 && !predicate(self.preorder[index as usize]) {
            let node = self.nodes[index as usize];
            index = if predicate(self.preorder[node.jump as usize]) { node.parent } else { node.jump };
        }
        self.preorder[index as usize]
    }

    fn is_ancestor(&self, ancestor: u32, index: u32) -> bool {
        (ancestor..self.nodes[ancestor as usize].end).contains(&index)
    }
}

/// A depth-first spanning tree, whose blocks are numbered in pre-order.
struct SpanningTree<B: EntityRef> {
    blocks: Vec<B>,
    numbers: SecondaryMap<B, u32>,
    parents: Vec<u32>,
    post_order: Vec<B>,
}

impl<B: EntityRef> SpanningTree<B> {
    fn new(graph: &impl FlowGraph<Block = B>) -> Self {
        let entry = B::new(0);
        let mut tree = SpanningTree {
            blocks: vec![entry],
            numbers: SecondaryMap::with_default(NONE),
            parents: vec![0],
            post_order: Vec::new(),
        };
        tree.numbers.resize(graph.count_blocks());
        tree.numbers[entry] = 0;
        let enter_edge = |parent, block| {
            let is_new = tree.numbers[block] == NONE;
            if is_new {
                tree.numbers[block] = tree.blocks.len() as u32;
                tree.blocks.push(block);
                tree.parents.push(tree.numbers[parent]);
            }
            is_new
        };
        visit_depth_first(graph, entry, enter_edge, |block| tree.post_order.push(block));
        tree
    }

    fn compute_immediate_dominators(&self, graph: &impl FlowGraph<Block = B>) -> Vec<u32> {
        let block_count = self.blocks.len();
        let mut forest = Forest {
            ancestors: vec![NONE; block_count],
            min_blocks: (0..block_count as u32).collect(),
            semidominators: (0..block_count as u32).collect(),
            path: Vec::new(),
        };
        let mut idoms = vec![0; block_count];
        // Linked lists of the blocks that share a semidominator.
        let (mut bucket_heads, mut bucket_links) = (vec![NONE; block_count], vec![NONE; block_count]);
        for number in (1..block_count).rev() {
            for &pred in graph.get_predecessors(self.blocks[number]) {
                if self.numbers[pred] != NONE {
                    let min_block = forest.find_min_semidominator(self.numbers[pred] as usize);
                    forest.semidominators[number] = forest.semidominators[number].min(forest.semidominators[min_block]);
                }
            }
            bucket_links[number] =
                std::mem::replace(&mut bucket_heads[forest.semidominators[number] as usize], number as u32);
            let parent = self.parents[number];
            forest.ancestors[number] = parent;
            let mut bucket_entry = std::mem::replace(&mut bucket_heads[parent as usize], NONE);
            while bucket_entry != NONE {
                let block = bucket_entry as usize;
                let min_block = forest.find_min_semidominator(block);
                idoms[block] = if forest.semidominators[min_block] < forest.semidominators[block] {
                    min_block as u32
                } else {
                    parent
                };
                bucket_entry = bucket_links[block];
            }
        }
        for number in 1..block_count {
            if idoms[number] != forest.semidominators[number] {
                idoms[number] = idoms[idoms[number] as usize];
            }
        }
        idoms
    }
}

/// The part of the spanning tree that has been processed.
struct Forest {
    ancestors: Vec<u32>,
    min_blocks: Vec<u32>,
    semidominators: Vec<u32>,
    path: Vec<usize>,
}

impl Forest {
    /// The block with the lowest semidominator from `start` up to, but excluding, the root of its tree.
    fn find_min_semidominator(&mut self, start: usize) -> usize {
        let mut block = start;
        while self.ancestors[block] != NONE && self.ancestors[self.ancestors[block] as usize] != NONE {
            self.path.push(block);
            block = self.ancestors[block] as usize;
        }
        while let Some(block) = self.path.pop() {
            let ancestor = self.ancestors[block] as usize;
            if self.semidominators[self.min_blocks[ancestor] as usize]
                < self.semidominators[self.min_blocks[block] as usize]
            {
                self.min_blocks[block] = self.min_blocks[ancestor];
            }
            self.ancestors[block] = self.ancestors[ancestor];
        }
        self.min_blocks[start] as usize
    }
}

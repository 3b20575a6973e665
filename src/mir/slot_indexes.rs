//! Numbers the positions of a function in layout order, and finds its loops (compare LLVM's `SlotIndexes`).
//!
//! A block has one program point for its phis, one for each instruction, and one for its outgoing phi arguments.
//! Program point `n` has two positions: sources are read at `2 * n`, and results are written at `2 * n + 1`.

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};

use super::{Block, CfgKind, VirtualFunction};

pub type Position = u32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Loop(u32);
entity_impl!(Loop, "loop");

#[derive(Clone, Copy, Debug)]
pub struct LoopData {
    pub header: Block,
    /// The source of the linear back edge, and the last block of the loop.
    pub latch: Block,
    pub start: Position,
    pub end: Position,
    pub parent: Option<Loop>,
    pub depth: u32,
}

pub struct SlotIndexes {
    /// The first position of each block, followed by the end of the function.
    block_starts: Vec<Position>,
    point_blocks: Vec<Block>,
    innermost_loops: Vec<Option<Loop>>,
    /// In preorder: a loop precedes the loops that it contains.
    pub loops: PrimaryMap<Loop, LoopData>,
}

impl SlotIndexes {
    pub fn new(function: &VirtualFunction) -> SlotIndexes {
        let mut block_starts = vec![0];
        let mut point_blocks = Vec::new();
        for (block, data) in &function.blocks {
            point_blocks.resize(point_blocks.len() + data.insts.len() + 2, block);
            block_starts.push(2 * point_blocks.len() as Position);
        }
        let mut loops: PrimaryMap<Loop, LoopData> = PrimaryMap::new();
        let mut innermost_loops = Vec::with_capacity(function.blocks.len());
        let mut current_loop: Option<Loop> = None;
        for (header, data) in &function.blocks {
            while let Some(exited_loop) = current_loop.filter(|&current_loop| loops[current_loop].latch < header) {
                current_loop = loops[exited_loop].parent;
            }
            if let Some(&latch) = data.get_preds(CfgKind::Linear).iter().find(|&&pred| pred >= header) {
                let depth = current_loop.map_or(1, |parent| loops[parent].depth + 1);
                let (start, end) = (block_starts[header.index()], block_starts[latch.index() + 1]);
                current_loop = Some(loops.push(LoopData { header, latch, start, end, parent: current_loop, depth }));
            }
            innermost_loops.push(current_loop);
        }
        SlotIndexes { block_starts, point_blocks, innermost_loops, loops }
    }

    /// Returns the position of the phis of `block`.
    pub fn get_block_start(&self, block: Block) -> Position {
        self.block_starts[block.index()]
    }

    /// Returns the position at which the outgoing phi arguments of `block` are read.
    pub fn get_block_exit(&self, block: Block) -> Position {
        self.get_block_end(block) - 2
    }

    pub fn get_block_end(&self, block: Block) -> Position {
        self.block_starts[block.index() + 1]
    }

    pub fn get_function_end(&self) -> Position {
        2 * self.point_blocks.len() as Position
    }

    /// Returns the position at which instruction `index` of `block` reads its sources.
    pub fn get_position(&self, block: Block, index: usize) -> Position {
        self.get_block_start(block) + 2 + 2 * index as Position
    }

    pub fn get_block_at(&self, position: Position) -> Block {
        self.point_blocks[position as usize / 2]
    }

    pub fn get_innermost_loop(&self, block: Block) -> Option<Loop> {
        self.innermost_loops[block.index()]
    }

    pub fn get_loop_with_header(&self, block: Block) -> Option<Loop> {
        self.get_innermost_loop(block).filter(|&inner| self.loops[inner].header == block)
    }

    /// Iterates over the loops that contain `block`, innermost first.
    pub fn iter_enclosing_loops(&self, block: Block) -> impl Iterator<Item = &LoopData> {
        let first = self.get_innermost_loop(block).map(|inner| &self.loops[inner]);
        std::iter::successors(first, |inner| inner.parent.map(|parent| &self.loops[parent]))
    }

    pub fn get_loop_depth(&self, block: Block) -> u32 {
        self.get_innermost_loop(block).map_or(0, |inner| self.loops[inner].depth)
    }

    pub fn get_block_weight(&self, block: Block) -> f32 {
        get_loop_weight(self.get_loop_depth(block)) as f32
    }
}

/// Returns the estimated execution frequency of a block at loop depth `depth`: a factor of 8 per level, up to 8 levels.
pub fn get_loop_weight(depth: u32) -> u64 {
    1 << (3 * depth.min(8))
}

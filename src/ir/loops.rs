//! The forest of natural loops.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};

use super::{Block, Dominators, FlowGraph};

/// A loop has a higher number than the loops inside it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Loop(u32);
entity_impl!(Loop, "loop");

#[derive(Clone, Debug)]
pub struct LoopData<B = Block> {
    pub header: B,
    pub parent: Option<Loop>,
    /// 1 for an outermost loop.
    pub depth: u32,
    /// The indices of this loop and the loops inside it, in a preorder of the forest.
    span: std::ops::Range<u32>,
}

/// A cycle with more than one entry is not a loop.
#[derive(Clone, Debug)]
pub struct Loops<B: EntityRef = Block> {
    loops: PrimaryMap<Loop, LoopData<B>>,
    innermost: SecondaryMap<B, PackedOption<Loop>>,
}

impl<B: EntityRef> Loops<B> {
    pub fn new(graph: &impl FlowGraph<Block = B>, dominators: &Dominators<B>) -> Self {
        let mut forest = Loops { loops: PrimaryMap::new(), innermost: SecondaryMap::new() };
        // A union-find forest that leads from each loop to the outermost enclosing loop found so far.
        let mut outermost_loops: PrimaryMap<Loop, Loop> = PrimaryMap::new();
        let mut worklist = Vec::new();
        for &header in dominators.preorder().iter().rev() {
            worklist.extend(graph.get_predecessors(header).iter().filter(|&&pred| dominators.dominates(header, pred)));
            if worklist.is_empty() {
                continue;
            }
            let id = forest.loops.push(LoopData { header, parent: None, depth: 1, span: 0..1 });
            outermost_loops.push(id);
            forest.innermost[header] = id.into();
            while let Some(mut block) = worklist.pop() {
                if let Some(mut inner) = forest.get_innermost_loop(block) {
                    while outermost_loops[inner] != inner {
                        outermost_loops[inner] = outermost_loops[outermost_loops[inner]];
                        inner = outermost_loops[inner];
                    }
                    if inner == id {
                        continue;
                    }
                    outermost_loops[inner] = id;
                    forest.loops[inner].parent = Some(id);
                    forest.loops[id].span.end += forest.loops[inner].span.end;
                    block = forest.loops[inner].header;
                } else {
                    forest.innermost[block] = id.into();
                }
                worklist.extend(graph.get_predecessors(block).iter().filter(|&&pred| dominators.is_reachable(pred)));
            }
        }
        forest.assign_preorder_spans();
        forest
    }

    /// Sets the depths, and the starts of the spans, whose lengths are already correct.
    fn assign_preorder_spans(&mut self) {
        let mut next_root = 0;
        let mut next_child = SecondaryMap::<Loop, u32>::with_capacity(self.loops.len());
        for id in self.loops.keys().rev() {
            let (parent, size) = (self.loops[id].parent, self.loops[id].span.end);
            let next = parent.map_or(&mut next_root, |parent| &mut next_child[parent]);
            let start = *next;
            *next += size;
            next_child[id] = start + 1;
            self.loops[id].span = start..start + size;
            self.loops[id].depth = parent.map_or(1, |parent| self.loops[parent].depth + 1);
        }
    }

    /// Inner loops precede their enclosing loops.
    pub fn iter(&self) -> cranelift_entity::Keys<Loop> {
        self.loops.keys()
    }

    pub fn get_innermost_loop(&self, block: B) -> Option<Loop> {
        self.innermost[block].expand()
    }

    /// The loops that contain `block`, from the innermost outwards.
    pub fn iter_enclosing(&self, block: B) -> impl Iterator<Item = Loop> {
        std::iter::successors(self.get_innermost_loop(block), |&id| self.loops[id].parent)
    }

    /// The loop whose header is `block`.
    pub fn get_loop_by_header(&self, block: B) -> Option<Loop> {
        self.get_innermost_loop(block).filter(|&id| self.loops[id].header == block)
    }

    /// The number of loops that contain `block`.
    pub fn get_depth(&self, block: B) -> u32 {
        self.get_innermost_loop(block).map_or(0, |id| self.loops[id].depth)
    }

    pub fn contains(&self, id: Loop, block: B) -> bool {
        self.get_innermost_loop(block).is_some_and(|inner| self.loops[id].span.contains(&self.loops[inner].span.start))
    }
}

impl<B: EntityRef> std::ops::Index<Loop> for Loops<B> {
    type Output = LoopData<B>;

    fn index(&self, id: Loop) -> &LoopData<B> {
        &self.loops[id]
    }
}

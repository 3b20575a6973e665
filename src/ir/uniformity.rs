//! Uniformity analysis: which values may differ between the lanes of a wave. Compare LLVM's `UniformityInfo`.
//!
//! Divergence propagates from its sources to the users of values (data dependence), and from branches to phis (sync
//! dependence). The analysis has two precisions:
//!
//! - [`Uniformity`] iterates to a fixed point on a canonical CFG. Instruction selection depends on it for correctness.
//! - [`estimate_divergence`] makes one forward traversal of any CFG. Only cost models use it.
//!
//! Sync dependence follows from the execution model. The wave visits blocks in layout order. Lanes whose next block is
//! not the wave's are *pending* on that block, and the wave always continues at the earliest block with pending lanes.
//! Uniform branches thus remain scalar branches, and any reducible CFG executes without code duplication. This is Moll
//! and Hack's partial control-flow linearization, in which the wave leaves a loop on any edge after which no lane
//! remains inside it. A phi is divergent if lanes may be pending on its block. EXEC mask lowering makes the same
//! traversal, so the two agree.

use std::sync::Arc;

use cranelift_entity::{EntitySet, SecondaryMap};
use smallvec::SmallVec;

use super::{Block, CanonicalCfg, Dominators, Function, Loop, Op, UseLists, Value};

#[derive(Clone, Debug)]
pub struct Uniformity {
    pub cfg: Arc<CanonicalCfg>,
    /// The index of each block in `cfg.order`.
    pub layout_indices: SecondaryMap<Block, u32>,
    /// The values that may differ between the active lanes.
    pub divergent: EntitySet<Value>,
    /// The blocks on which lanes may be pending, so that EXEC must be set on entry.
    pub reconvergence_blocks: EntitySet<Block>,
    /// The exit blocks of each divergent loop, that is, each loop that lanes may leave while the wave stays in it.
    pub divergent_exits: SecondaryMap<Loop, Vec<Block>>,
    /// For each block, a dominator that executes with exactly the same lanes.
    pub control_equivalent_dominators: SecondaryMap<Block, Option<Block>>,
}

/// For each block, the innermost divergent loop that contains it.
pub type DivergentLoops = SecondaryMap<Block, Option<Loop>>;

/// The layout indices of the blocks on which lanes may be pending, in ascending order.
type PendingBlocks = SmallVec<u32, 6>;

impl Uniformity {
    pub fn new(function: &Function, cfg: Arc<CanonicalCfg>, uses: &UseLists) -> Uniformity {
        let mut layout_indices = SecondaryMap::with_capacity(function.blocks.len());
        (0..).zip(&cfg.order).for_each(|(index, &block)| layout_indices[block] = index);
        let mut analysis = Analysis {
            function,
            uses,
            loop_exits: find_loop_exits(function, &cfg),
            needs_iteration: true,
            result: Uniformity {
                control_equivalent_dominators: find_control_equivalent_dominators(function, &cfg, &layout_indices),
                cfg,
                layout_indices,
                divergent: EntitySet::with_capacity(function.nodes.len()),
                reconvergence_blocks: EntitySet::new(),
                divergent_exits: SecondaryMap::new(),
            },
        };
        for value in function.iter_body_nodes().filter(|&value| is_divergent_result(&function[value].op, || false)) {
            analysis.mark_divergent(value);
        }
        while std::mem::take(&mut analysis.needs_iteration) {
            analysis.propagate_sync_dependence();
            analysis.propagate_temporal_divergence();
        }
        analysis.result
    }

    pub fn find_divergent_loops(&self) -> DivergentLoops {
        let loops = &self.cfg.loops;
        let mut by_loop: SecondaryMap<Loop, Option<Loop>> = SecondaryMap::new();
        for id in loops.iter().rev() {
            let inherited = loops[id].parent.and_then(|parent| by_loop[parent]);
            by_loop[id] = if self.divergent_exits[id].is_empty() { inherited } else { Some(id) };
        }
        let mut by_block = SecondaryMap::new();
        self.cfg
            .order
            .iter()
            .for_each(|&block| by_block[block] = loops.get_innermost_loop(block).and_then(|id| by_loop[id]));
        by_block
    }

    /// Whether `defining_block` is inside a divergent loop that does not contain `use_block`.
    pub fn is_temporally_divergent(&self, defining_block: Block, use_block: Block, loops: &DivergentLoops) -> bool {
        loops[defining_block].is_some_and(|id| !self.cfg.loops.contains(id, use_block))
    }
}

/// Approximates [`Uniformity::divergent`]. It ignores back edges, and treats a phi as sync-dependent only on the
/// branch of its immediate dominator, so it has both false positives and false negatives.
pub fn estimate_divergence(function: &Function, dominators: &Dominators) -> EntitySet<Value> {
    let mut divergent = EntitySet::with_capacity(function.nodes.len());
    for &block in dominators.preorder() {
        let condition = dominators.get_idom(block).and_then(|idom| function.blocks[idom].terminator.get_condition());
        let is_divergent_join = condition.is_some_and(|condition| divergent.contains(condition));
        for value in function.blocks[block].iter_nodes() {
            let node = &function[value];
            let has_divergent_dependence = || {
                is_divergent_join && matches!(node.op, Op::Phi) || node.args.iter().any(|&arg| divergent.contains(arg))
            };
            if is_divergent_result(&node.op, has_divergent_dependence) {
                divergent.insert(value);
            }
        }
    }
    divergent
}

/// The transfer function of both precisions.
fn is_divergent_result(op: &Op, has_divergent_dependence: impl FnOnce() -> bool) -> bool {
    op.is_source_of_divergence() || !op.is_always_uniform() && has_divergent_dependence()
}

fn find_loop_exits(
    function: &Function,
    CanonicalCfg { order, loops, .. }: &CanonicalCfg,
) -> SecondaryMap<Loop, Vec<Block>> {
    let mut exits: SecondaryMap<Loop, Vec<Block>> = SecondaryMap::new();
    for &block in order {
        for target in function.blocks[block].terminator.get_successors() {
            let exited_loops = loops.iter_enclosing(block).take_while(|&id| !loops.contains(id, target));
            exited_loops.for_each(|id| exits[id].push(target));
        }
    }
    exits
}

/// The dominator of a block dominates all blocks between the two in the layout. So all of the dominator's lanes reach
/// the block, unless an edge from that range bypasses it.
fn find_control_equivalent_dominators(
    function: &Function,
    CanonicalCfg { order, dominators, loops }: &CanonicalCfg,
    layout_indices: &SecondaryMap<Block, u32>,
) -> SecondaryMap<Block, Option<Block>> {
    let mut equivalent_dominators = SecondaryMap::new();
    // The layout indices of the source and target of each edge that may still bypass a block, latest source on top.
    let mut bypassing_edges: Vec<(u32, u32)> = Vec::new();
    for &block in order {
        while bypassing_edges.pop_if(|(_, target)| *target <= layout_indices[block]).is_some() {}
        if let Some(mut dominator) = dominators.get_idom(block).filter(|_| loops.get_loop_by_header(block).is_none()) {
            while let Some(exited_loop) = loops.get_innermost_loop(dominator).filter(|&id| !loops.contains(id, block)) {
                dominator = function.blocks[loops[exited_loop].header].preds[0];
            }
            let is_bypassed = bypassing_edges.last().is_some_and(|&(source, _)| source >= layout_indices[dominator]);
            let is_same_iteration = loops.get_innermost_loop(dominator) == loops.get_innermost_loop(block);
            equivalent_dominators[block] = (is_same_iteration && !is_bypassed).then_some(dominator);
        }
        let successors = function.blocks[block].terminator.get_successors();
        let last_target = successors.into_iter().map(|target| layout_indices[target]).max();
        bypassing_edges.extend(last_target.map(|target| (layout_indices[block], target)));
    }
    equivalent_dominators
}

struct Analysis<'a> {
    function: &'a Function,
    uses: &'a UseLists,
    loop_exits: SecondaryMap<Loop, Vec<Block>>,
    /// Whether a branch or a loop has become divergent since the current traversal began.
    needs_iteration: bool,
    result: Uniformity,
}

fn insert_pending_index(pending: &mut PendingBlocks, layout_index: u32) {
    if let Err(position) = pending.binary_search(&layout_index) {
        pending.insert(position, layout_index);
    }
}

impl Analysis<'_> {
    /// Records that `value` has a divergent dependence, and propagates the result to its transitive users.
    fn mark_divergent(&mut self, value: Value) {
        let mut worklist: SmallVec<Value, 16> = SmallVec::from(&[value]);
        while let Some(value) = worklist.pop() {
            if is_divergent_result(&self.function[value].op, || true) && self.result.divergent.insert(value) {
                self.needs_iteration |= self.uses.is_branch_condition(value);
                worklist.extend(self.uses.get_users(value));
            }
        }
    }

    fn is_temporally_divergent(&self, value: Value, use_block: Block, loops: &DivergentLoops) -> bool {
        let defining_block = self.uses.get_defining_block(value);
        defining_block.is_some_and(|block| self.result.is_temporally_divergent(block, use_block, loops))
    }

    fn propagate_temporal_divergence(&mut self) {
        let divergent_loops = self.result.find_divergent_loops();
        for (_, data) in self.function.blocks.iter().filter(|(block, _)| divergent_loops[*block].is_some()) {
            for value in data.iter_nodes() {
                for &user in self.uses.get_users(value) {
                    let use_block = self.uses.get_defining_block(user);
                    if use_block.is_some_and(|block| self.is_temporally_divergent(value, block, &divergent_loops)) {
                        self.mark_divergent(user);
                    }
                }
            }
        }
    }

    /// Simulates the wave's traversal of the layout, with the set of blocks on which lanes may be pending.
    fn propagate_sync_dependence(&mut self) {
        let divergent_loops = self.result.find_divergent_loops();
        let mut pending_on_entry = vec![PendingBlocks::new(); self.result.cfg.order.len()];
        for layout_index in 0..pending_on_entry.len() {
            let block = self.result.cfg.order[layout_index];
            let mut pending = std::mem::take(&mut pending_on_entry[layout_index]);
            if let Some(entered_loop) = self.result.cfg.loops.get_loop_by_header(block) {
                for index in 0..self.result.divergent_exits[entered_loop].len() {
                    self.add_pending_block(self.result.divergent_exits[entered_loop][index], &mut pending);
                }
            }
            let terminator = self.function.blocks[block].terminator;
            let is_divergent_branch = terminator.get_condition().is_some_and(|condition| {
                self.result.divergent.contains(condition)
                    || self.is_temporally_divergent(condition, block, &divergent_loops)
            });
            for targets in terminator.get_successors().chunks(if is_divergent_branch { 2 } else { 1 }) {
                // When no lane takes a back edge, the wave continues at the first pending block.
                let target_indices = targets.iter().map(|&target| self.result.layout_indices[target]);
                let forward_indices = target_indices.filter(|&index| index > layout_index as u32);
                let Some(next_index) = forward_indices.chain(pending.first().copied()).min() else { continue };
                let mut pending = pending.clone();
                for &target in targets {
                    if self.result.layout_indices[target] > next_index {
                        self.add_pending_block(target, &mut pending);
                        self.mark_divergent_loops(block, target, self.result.cfg.order[next_index as usize]);
                    }
                }
                let merged = &mut pending_on_entry[next_index as usize];
                pending
                    .into_iter()
                    .filter(|&index| index != next_index)
                    .for_each(|index| insert_pending_index(merged, index));
            }
        }
    }

    fn add_pending_block(&mut self, block: Block, pending: &mut PendingBlocks) {
        insert_pending_index(pending, self.result.layout_indices[block]);
        if self.result.reconvergence_blocks.insert(block) {
            self.function.blocks[block].phis.iter().for_each(|&phi| self.mark_divergent(phi));
        }
    }

    /// Marks each loop that lanes leave on the edge from `block` to `target` while the wave stays in it at
    /// `next_block`.
    fn mark_divergent_loops(&mut self, block: Block, target: Block, next_block: Block) {
        let loops = &self.result.cfg.loops;
        let exited_loops = loops.iter_enclosing(block).take_while(|&id| !loops.contains(id, target));
        for id in exited_loops.filter(|&id| loops.contains(id, next_block)) {
            if self.result.divergent_exits[id].is_empty() {
                self.result.divergent_exits[id] = self.loop_exits[id].clone();
                self.needs_iteration = true;
            }
        }
    }
}

//! `lower-temporal-divergence`: copies to a VGPR, inside a divergent loop, each value that is used after that loop.
//! Compare LLVM's AMDGPUGlobalISelDivergenceLowering.
//!
//! The next iteration overwrites an SGPR or a lane mask for all lanes, including those that have left the loop. The
//! write of a VGPR is masked by EXEC, so each lane keeps the value from its own last iteration.

use cranelift_entity::SecondaryMap;

use super::canonicalize_cfg::require_canonical_cfg;
use crate::ir::{Block, CachedUniformity, DivergentLoops, Function, Op, Predicate, Preserved, Terminator, Ty};
use crate::ir::{Uniformity, UseLists, Value};
use crate::statistics::Statistics;

struct CopyInserter<'a> {
    function: &'a mut Function,
    uses: &'a UseLists,
    uniformity: &'a mut Uniformity,
    divergent_loops: DivergentLoops,
    copies: SecondaryMap<Value, Option<Value>>,
    /// The nodes to append to the blocks that define the copied values.
    appended_nodes: Vec<(Block, Value)>,
    copy_count: usize,
}

pub fn lower_temporal_divergence(function: &mut Function, statistics: &mut Statistics) -> Preserved {
    function.analyses.uniformity = Some(take_lowered_uniformity(function, statistics));
    Preserved::All
}

/// Inserts the copies unless that has been done, and removes the updated analysis from the cache.
pub(super) fn take_lowered_uniformity(function: &mut Function, statistics: &mut Statistics) -> Box<CachedUniformity> {
    let mut cached = function.analyses.uniformity.take().unwrap_or_else(|| compute_uniformity(function));
    let CachedUniformity { uniformity, uses, has_temporal_copies, .. } = &mut *cached;
    if std::mem::replace(has_temporal_copies, true) || uniformity.divergent_exits.values().all(Vec::is_empty) {
        return cached;
    }
    let (cfg, divergent_loops) = (uniformity.cfg.clone(), uniformity.find_divergent_loops());
    let (copies, appended_nodes) = Default::default();
    let mut inserter =
        CopyInserter { function, uses, uniformity, divergent_loops, copies, appended_nodes, copy_count: 0 };
    cfg.order.iter().for_each(|&block| inserter.rewrite_block(block));
    let CopyInserter { appended_nodes, copy_count, .. } = inserter;
    if copy_count > 0 {
        appended_nodes.into_iter().for_each(|(block, value)| function.blocks[block].body.push(value));
        let forced_divergent = std::mem::take(&mut function.analyses.forced_divergent);
        function.analyses.retain(Preserved::CanonicalCfg);
        function.analyses.forced_divergent = forced_divergent;
        *uses = UseLists::new(function, &cfg.order);
    }
    statistics.add("copies inserted", copy_count);
    cached
}

fn compute_uniformity(function: &mut Function) -> Box<CachedUniformity> {
    let cfg = require_canonical_cfg(function);
    let uses = UseLists::new(function, &cfg.order);
    let mut uniformity = Uniformity::new(function, cfg, &uses);
    function.analyses.forced_divergent.iter().for_each(|&value| _ = uniformity.divergent.insert(value));
    Box::new(CachedUniformity { uniformity, uses, has_temporal_copies: false, has_waterfall_loops: false })
}

impl CopyInserter<'_> {
    fn rewrite_block(&mut self, block: Block) {
        let mut body = Vec::with_capacity(self.function.blocks[block].body.len());
        for user in std::mem::take(&mut self.function.blocks[block].body) {
            if self.function[user].op == Op::ValuFlag {
                self.rewrite_flag(user, block, &mut body);
            } else {
                (0..self.function[user].args.len())
                    .for_each(|index| self.rewrite_argument(user, index, block, &mut body));
            }
            body.push(user);
        }
        match self.function.blocks[block].terminator {
            Terminator::Branch { condition, if_true, if_false } => {
                let condition = self.get_value_for_use(condition, block, &mut body);
                self.function.blocks[block].terminator = Terminator::Branch { condition, if_true, if_false };
            }
            Terminator::Jump(target) => {
                let index = self.function.blocks[target].preds.iter().position(|&pred| pred == block).unwrap_or(0);
                for phi in self.function.blocks[target].phis.clone() {
                    self.rewrite_argument(phi, index, block, &mut body);
                }
            }
            Terminator::Return | Terminator::Unreachable => {}
        }
        self.function.blocks[block].body = body;
    }

    fn rewrite_argument(&mut self, user: Value, index: usize, use_block: Block, body: &mut Vec<Value>) {
        let arg = self.get_value_for_use(self.function[user].args[index], use_block, body);
        self.function.nodes[user].args[index] = arg;
    }

    /// Returns the defining block of `value`, if its use in `use_block` needs a copy.
    fn find_copy_block(&self, value: Value, use_block: Block) -> Option<Block> {
        self.uses.get_defining_block(value).filter(|&block| {
            self.uniformity.is_temporally_divergent(block, use_block, &self.divergent_loops)
                && self.function[value].op != Op::TemporalDivergenceCopy
        })
    }

    fn get_value_for_use(&mut self, value: Value, use_block: Block, body: &mut Vec<Value>) -> Value {
        self.find_copy_block(value, use_block).map_or(value, |block| self.read_copy(value, block, body))
    }

    /// The copy of the first result of an instruction does not hold its second result, which is therefore extracted
    /// inside the loop.
    fn rewrite_flag(&mut self, flag: Value, use_block: Block, body: &mut Vec<Value>) {
        let source = self.function[flag].args[0];
        if let Some(block) = self.find_copy_block(source, use_block) {
            let flag_in_loop = self.add_divergent_node(Op::ValuFlag, Ty::Bool, &[source]);
            self.appended_nodes.push((block, flag_in_loop));
            let comparison = self.read_copy(flag_in_loop, block, body);
            body.pop();
            self.function.nodes[flag] = self.function[comparison].clone();
        }
    }

    /// Returns the copy of `value`, which is created in `defining_block` on first use. A boolean is copied as a dword,
    /// and a comparison in `body` converts it back.
    fn read_copy(&mut self, value: Value, defining_block: Block, body: &mut Vec<Value>) -> Value {
        let ty = self.function[value].ty;
        let copy = self.copies[value].unwrap_or_else(|| {
            let mut source = value;
            if ty == Ty::Bool {
                let [one, zero] = [1, 0].map(|bit| self.function.add_node(Op::Const(bit), Ty::B32, &[]));
                source = self.add_divergent_node(Op::Select, Ty::B32, &[value, one, zero]);
                self.appended_nodes.push((defining_block, source));
            }
            let copy = self.add_divergent_node(Op::TemporalDivergenceCopy, self.function[source].ty, &[source]);
            self.appended_nodes.push((defining_block, copy));
            self.copy_count += 1;
            copy
        });
        self.copies[value] = Some(copy);
        if ty != Ty::Bool {
            return copy;
        }
        let zero = self.function.add_node(Op::Const(0), Ty::B32, &[]);
        body.push(self.add_divergent_node(Op::Compare(Predicate::Ne), Ty::Bool, &[copy, zero]));
        body[body.len() - 1]
    }

    fn add_divergent_node(&mut self, op: Op, ty: Ty, args: &[Value]) -> Value {
        let value = self.function.add_node(op, ty, args);
        self.uniformity.divergent.insert(value);
        // The analysis would find the copies and their users, but not the nodes that feed a copy.
        if matches!(op, Op::Select | Op::ValuFlag) {
            self.function.analyses.forced_divergent.push(value);
        }
        value
    }
}

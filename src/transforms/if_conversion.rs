//! `if-conversion`: speculates low-cost arms and replaces their phis by selects, where that takes fewer instructions
//! than the branch. Also merges nested divergent branches. Compare LLVM's EarlyIfConversion and
//! `FoldBranchToCommonDest`.

use std::sync::Arc;

use cranelift_entity::EntitySet;

use super::simplify_cfg::merge_successor;
use crate::ir::{Block, Builder, Function, Op, Preserved, Replacements, Terminator, Ty, Value};
use crate::statistics::Statistics;

/// Larger blocks and joins are not examined, which keeps the pass linear.
const MAX_BLOCK_SIZE: usize = 32;
const MAX_JOIN_PREDECESSORS: usize = 64;

/// The maximum number of instructions that may be added to remove one branch.
#[derive(Clone, Copy)]
struct Threshold {
    /// Instructions that then execute although their results may be discarded.
    max_speculated: usize,
    max_selects: usize,
}

/// A divergent branch saves and restores EXEC, and executes both of its arms.
const DIVERGENT_THRESHOLD: Threshold = Threshold { max_speculated: 12, max_selects: 4 };
const UNIFORM_THRESHOLD: Threshold = Threshold { max_speculated: 3, max_selects: 1 };

pub fn convert_branches(function: &mut Function, statistics: &mut Statistics) -> Preserved {
    if function.blocks.len() < 3 {
        return Preserved::All;
    }
    let (dominators, divergent) = (function.require_dominators(), function.require_divergence_estimate());
    let converted_count = function.with_builder(|builder| {
        let mut converter =
            IfConverter { builder, divergent, replacements: Replacements::default(), converted_count: 0 };
        for &block in dominators.preorder().iter().rev() {
            while converter.convert_branch(block).is_some() {}
        }
        converter.replacements.apply_to(converter.builder.function);
        converter.converted_count
    });
    statistics.add("branches removed", converted_count);
    Preserved::Nothing.with_change_count(converted_count)
}

struct IfConverter<'b, 'f> {
    builder: &'b mut Builder<'f>,
    divergent: Arc<EntitySet<Value>>,
    replacements: Replacements,
    converted_count: usize,
}

/// A path from a branch to a join: a direct edge, or one through an `arm` that has no other predecessor.
#[derive(Clone, Copy)]
struct Path {
    arm: Option<Block>,
    cost: usize,
}

impl IfConverter<'_, '_> {
    /// Returns `Some` if `block` has a new terminator that may be convertible too.
    fn convert_branch(&mut self, block: Block) -> Option<()> {
        let function = &*self.builder.function;
        let Terminator::Branch { condition, if_true, if_false } = function.blocks[block].terminator else {
            return None;
        };
        let is_divergent = self.divergent.contains(condition);
        let threshold = if is_divergent { DIVERGENT_THRESHOLD } else { UNIFORM_THRESHOLD };
        let condition = self.replacements.resolve_value(condition);
        let direct_path = Path { arm: None, cost: 0 };
        let make_path = |arm| Some(Path { arm: Some(arm), cost: compute_speculation_cost(function, arm)? });

        let (paths, join) = match (function.blocks[if_true].terminator, function.blocks[if_false].terminator) {
            (Terminator::Jump(join), _) if join == if_false => ([make_path(if_true)?, direct_path], join),
            (_, Terminator::Jump(join)) if join == if_true => ([direct_path, make_path(if_false)?], join),
            (Terminator::Jump(join), other) if other == Terminator::Jump(join) => {
                ([make_path(if_true)?, make_path(if_false)?], join)
            }
            (inner, _) if is_divergent && inner.get_successors().contains(&if_false) => {
                return self.merge_branches(block, condition, [make_path(if_true)?, direct_path], if_false);
            }
            (_, inner) if is_divergent && inner.get_successors().contains(&if_true) => {
                return self.merge_branches(block, condition, [direct_path, make_path(if_false)?], if_true);
            }
            _ => return None,
        };
        self.speculate_arms(block, condition, paths, join, threshold)?;
        let function = &mut *self.builder.function;
        function.blocks[block].terminator = Terminator::Jump(join);
        let is_small = function.blocks[join].body.len() + function.blocks[block].body.len() <= MAX_BLOCK_SIZE;
        (is_small && merge_successor(function, block, &mut self.replacements)).then_some(())
    }

    /// Merges the branch of `block` with the branch of its arm, both of which have the target `join`.
    fn merge_branches(&mut self, block: Block, outer_condition: Value, paths: [Path; 2], join: Block) -> Option<()> {
        let arm = paths[0].arm.or(paths[1].arm)?;
        let Terminator::Branch { condition, if_true, if_false } = self.builder.function.blocks[arm].terminator else {
            return None;
        };
        let other_target = if if_true == join { if_false } else { if_true };
        if self.builder.function.blocks[other_target].preds.len() > MAX_JOIN_PREDECESSORS {
            return None;
        }
        self.speculate_arms(block, outer_condition, paths, join, Threshold { max_selects: 1, ..DIVERGENT_THRESHOLD })?;
        let (inner_condition, join_condition) =
            (self.replacements.resolve_value(condition), self.builder.const_bool(if_true == join));
        let [first, second] = paths.map(|path| if path.arm.is_some() { inner_condition } else { join_condition });
        let condition = self.builder.select(outer_condition, first, second);
        Arc::make_mut(&mut self.divergent).insert(condition);
        let blocks = &mut self.builder.function.blocks;
        blocks[other_target].replace_predecessor(arm, block);
        blocks[block].terminator = Terminator::Branch { condition, if_true, if_false };
        Some(())
    }

    /// If the cost is within `threshold`, moves the arms into `block` and leaves one edge from there to `join`. The
    /// caller must set the terminator of `block`.
    fn speculate_arms(
        &mut self,
        block: Block,
        condition: Value,
        paths: [Path; 2],
        join: Block,
        threshold: Threshold,
    ) -> Option<()> {
        let function = &mut *self.builder.function;
        let preds = &function.blocks[join].preds;
        if preds.len() > MAX_JOIN_PREDECESSORS || paths[0].cost + paths[1].cost > threshold.max_speculated {
            return None;
        }
        let [true_index, false_index] =
            paths.map(|path| preds.iter().position(|&pred| pred == path.arm.unwrap_or(block)));
        let (true_index, false_index) = (true_index?, false_index?);
        let needs_select = |&&phi: &&Value| {
            let args = [function[phi].args[true_index], function[phi].args[false_index]];
            // A divergent phi of booleans has the same cost as a select.
            function[phi].ty != Ty::Bool && args[0] != args[1] && args.iter().all(|&arg| function[arg].op != Op::Undef)
        };
        if function.blocks[join].phis.iter().filter(needs_select).count() > threshold.max_selects {
            return None;
        }

        for arm in paths.iter().filter_map(|path| path.arm) {
            let mut data = std::mem::take(&mut function.blocks[arm]);
            function.blocks[block].body.append(&mut data.body);
        }
        function.blocks[join].preds[true_index] = block;
        function.blocks[join].preds.remove(false_index);
        self.builder.switch_to_block(block);
        for phi in self.builder.function.blocks[join].phis.clone() {
            let [if_true, if_false] = [true_index, false_index]
                .map(|pred_index| self.replacements.resolve_value(self.builder.function[phi].args[pred_index]));
            let selected = self.builder.select(condition, if_true, if_false);
            let args = &mut self.builder.function.nodes[phi].args;
            args[true_index] = selected;
            args.remove(false_index);
        }
        self.converted_count += 1;
        Some(())
    }
}

/// Returns the number of instructions in `arm`, if it is small and safe to speculate.
fn compute_speculation_cost(function: &Function, arm: Block) -> Option<usize> {
    let data = &function.blocks[arm];
    if data.preds.len() > 1 || !data.phis.is_empty() || data.body.len() > MAX_BLOCK_SIZE {
        return None;
    }
    let get_cost = |&value: &Value| match function[value].op {
        Op::Extract(_) | Op::RegSequence | Op::ValuFlag | Op::FloatNeg(_) | Op::FloatAbs(_) => Some(0),
        op => op.is_pure().then(|| function[value].ty.count_dwords().max(1)),
    };
    data.body.iter().map(get_cost).sum()
}

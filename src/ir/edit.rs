//! Edits of a function that keep its edges, phis and uses consistent.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, SecondaryMap};
use smallvec::SmallVec;

use super::{Block, BlockData, Function, Node, Op, Terminator, Value, compute_reverse_post_order};

/// A map from replaced values to their replacements, which may be replaced in turn.
#[derive(Default)]
pub struct Replacements {
    next: SecondaryMap<Value, PackedOption<Value>>,
    has_entries: bool,
}

impl Replacements {
    pub fn insert(&mut self, old: Value, new: Value) {
        self.next[old] = new.into();
        self.has_entries = true;
    }

    pub fn contains(&self, value: Value) -> bool {
        self.next[value].is_some()
    }

    /// Returns the final replacement of `value`, or `value` if it has none.
    pub fn resolve_value(&mut self, mut value: Value) -> Value {
        while let Some(next) = self.next[value].expand() {
            let Some(after_next) = self.next[next].expand() else { return next };
            self.next[value] = after_next.into();
            value = after_next;
        }
        value
    }

    /// Rewrites every use, and removes the replaced values from their blocks.
    pub fn apply_to(&mut self, function: &mut Function) {
        if !self.has_entries {
            return;
        }
        for (old, new) in self.next.iter().filter_map(|(old, new)| Some((old, new.expand()?))) {
            function.labels.copy_label(new, old);
            function.lines.insert_if_absent(new, function.lines.get(old));
        }
        for data in function.blocks.values_mut() {
            data.phis.retain(|&value| !self.contains(value));
            data.body.retain(|&value| !self.contains(value));
            for &value in data.phis.iter().chain(&data.body) {
                for arg in &mut function.nodes[value].args {
                    *arg = self.resolve_value(*arg);
                }
            }
            if let Terminator::Branch { condition, .. } = &mut data.terminator {
                *condition = self.resolve_value(*condition);
            }
        }
    }
}

impl Function {
    /// Terminates `block`, which must have no successors yet. The caller must extend the phis of the targets.
    pub fn set_terminator(&mut self, block: Block, terminator: Terminator) {
        self.blocks[block].terminator = terminator;
        for succ in terminator.get_successors() {
            self.blocks[succ].preds.push(block);
        }
    }

    /// Inserts an empty block on the edge to `block` from its predecessor at `pred_index`.
    pub fn split_edge(&mut self, block: Block, pred_index: usize) -> Block {
        let pred = self.blocks[block].preds[pred_index];
        let data =
            BlockData { preds: SmallVec::from([pred]), terminator: Terminator::Jump(block), ..BlockData::default() };
        let new_block = self.blocks.push(data);
        self.blocks[pred].terminator.replace_successor(block, new_block);
        self.blocks[block].preds[pred_index] = new_block;
        new_block
    }

    /// Moves the nodes of `block` from `index` on, and its terminator, to a new block. The caller must terminate
    /// `block`.
    pub fn split_block(&mut self, block: Block, index: usize) -> Block {
        let data = &mut self.blocks[block];
        let (body, terminator) = (data.body.split_off(index), data.terminator);
        let tail = self.blocks.push(BlockData { body, terminator, ..BlockData::default() });
        for successor in terminator.get_successors() {
            self.blocks[successor].replace_predecessor(block, tail);
        }
        tail
    }

    /// Splits each edge that goes from a branch to a join.
    pub fn split_critical_edges(&mut self) {
        for block in self.blocks.keys() {
            let pred_count = self.blocks[block].preds.len();
            for index in (0..pred_count).filter(|_| pred_count > 1) {
                if matches!(self.blocks[self.blocks[block].preds[index]].terminator, Terminator::Branch { .. }) {
                    self.split_edge(block, index);
                }
            }
        }
    }

    /// Routes the predecessors of `block` that satisfy `is_selected`, at least one, through a new block, which becomes
    /// its last predecessor.
    pub fn split_predecessors(&mut self, block: Block, is_selected: impl Fn(Block) -> bool) -> Block {
        let preds = self.blocks[block].preds.clone();
        let new_block = self.blocks.push(BlockData::default());
        let mut merged_args = SmallVec::<Value, 8>::new();
        for index in 0..self.blocks[block].phis.len() {
            let phi = self.blocks[block].phis[index];
            let incoming = preds.iter().zip(&self[phi].args);
            let args: SmallVec<_, _> = incoming.filter(|&(&pred, _)| is_selected(pred)).map(|(_, &arg)| arg).collect();
            merged_args.push(if args.iter().all(|&arg| arg == args[0]) {
                args[0]
            } else {
                let new_phi = self.nodes.push(Node { op: Op::Phi, ty: self[phi].ty, args });
                self.blocks[new_block].phis.push(new_phi);
                new_phi
            });
        }
        for &pred in preds.iter().filter(|&&pred| is_selected(pred)) {
            self.blocks[pred].terminator.replace_successor(block, new_block);
            self.blocks[new_block].preds.push(pred);
        }
        self.retain_predecessors(block, |pred| !is_selected(pred));
        self.set_terminator(new_block, Terminator::Jump(block));
        for (&phi, arg) in self.blocks[block].phis.iter().zip(merged_args) {
            self.nodes[phi].args.push(arg);
        }
        new_block
    }

    /// Removes the predecessors for which `is_retained` is false, and their phi arguments. Does not change their
    /// terminators.
    pub fn retain_predecessors(&mut self, block: Block, is_retained: impl Fn(Block) -> bool) {
        let data = &mut self.blocks[block];
        if data.preds.iter().all(|&pred| is_retained(pred)) {
            return;
        }
        for &phi in &data.phis {
            let mut preds = data.preds.iter();
            self.nodes[phi].args.retain(|_| preds.next().is_some_and(|&pred| is_retained(pred)));
        }
        data.preds.retain(|pred| is_retained(*pred));
    }

    /// The remaining blocks keep their order, but not their numbers.
    pub fn remove_unreachable_blocks(&mut self) {
        let mut reachable = compute_reverse_post_order(self);
        if reachable.len() == self.blocks.len() {
            return;
        }
        reachable.sort_unstable();
        let mut new_ids = SecondaryMap::<Block, PackedOption<Block>>::with_capacity(self.blocks.len());
        for (new_index, &block) in (0..).zip(&reachable) {
            new_ids[block] = Block::from_u32(new_index).into();
        }
        let renumber_block = |block: &mut Block| *block = new_ids[*block].unwrap();
        let mut blocks = PrimaryMap::with_capacity(reachable.len());
        for block in reachable {
            self.retain_predecessors(block, |pred| new_ids[pred].is_some());
            let mut data = std::mem::take(&mut self.blocks[block]);
            data.preds.iter_mut().for_each(renumber_block);
            match &mut data.terminator {
                Terminator::Jump(target) => renumber_block(target),
                Terminator::Branch { if_true, if_false, .. } => {
                    [if_true, if_false].into_iter().for_each(renumber_block)
                }
                Terminator::Return | Terminator::Unreachable => {}
            }
            blocks.push(data);
        }
        self.blocks = blocks;
    }
}

//! Simplifies the CFG of allocated code and chooses its branch instructions, as LLVM's `BranchFolding` does.
//!
//! Instruction selection creates a block for every edge, in case the allocator inserts copies or spill code there. Most
//! of those blocks stay empty.

use crate::mir::{PhysicalBlock, PhysicalFunction};
use crate::statistics::Statistics;
use crate::target::{Inst, Opcode, Operand};

/// Removes empty and unreachable blocks, and merges each block into a sole predecessor that falls through to it.
pub fn fold_branches(function: &mut PhysicalFunction, statistics: &mut Statistics) {
    // `p_undefined` encodes nothing, but would keep its block from being empty.
    function.blocks.iter_mut().for_each(|block| block.insts.retain(|inst| inst.op != Opcode::p_undefined));
    let block_count = function.blocks.len();
    edit_cfg(function, MachineCfg::simplify_blocks);
    statistics.add("blocks removed", block_count - function.blocks.len());
}

/// Inverts each conditional branch for which that gives a fallthrough or a conditional back edge, and replaces each
/// jump to a block that contains only `s_endpgm` by that instruction.
pub fn optimize_branches(function: &mut PhysicalFunction, statistics: &mut Statistics) {
    edit_cfg(function, |cfg| {
        let get_sole_endpgm = |block: &CfgBlock| match block.insts[..] {
            [inst] if inst.op == Opcode::s_endpgm => Some(inst),
            _ => None,
        };
        let sole_endpgms: Vec<Option<Inst>> = cfg.blocks.iter().map(get_sole_endpgm).collect();
        for (index, block) in cfg.blocks.iter_mut().enumerate() {
            let Some(next) = block.next else { continue };
            if let Some((op, taken)) = block.branch {
                if let Some(inverse) = op.invert_branch().filter(|_| taken == index + 1 || next <= index) {
                    (block.branch, block.next) = (Some((inverse, next)), Some(taken));
                    statistics.increment("conditional branches inverted");
                }
            } else if let Some(endpgm) = sole_endpgms[next].filter(|_| next != index + 1) {
                block.insts.push(endpgm);
                block.next = None;
                statistics.increment("jumps replaced by s_endpgm");
            }
        }
    });
}

/// Applies `edit` to the CFG of `function`.
pub fn edit_cfg(function: &mut PhysicalFunction, edit: impl FnOnce(&mut MachineCfg)) {
    let mut cfg = MachineCfg::from_blocks(std::mem::take(&mut function.blocks));
    edit(&mut cfg);
    function.blocks = cfg.into_blocks();
}

/// A block whose branches are represented as edges.
pub struct CfgBlock {
    /// Excludes the branches.
    pub insts: Vec<Inst>,
    /// The opcode and the target of the conditional branch.
    pub branch: Option<(Opcode, usize)>,
    /// The successor if `branch` is not taken; `None` after `s_endpgm` or a return.
    next: Option<usize>,
}

impl CfgBlock {
    pub fn iter_successors(&self) -> impl Iterator<Item = usize> + use<> {
        self.branch.map(|(_, taken)| taken).into_iter().chain(self.next)
    }

    /// Replaces each successor `s` by `new_indices[s]`, and removes the conditional branch if both become equal.
    fn remap_successors(&mut self, new_indices: &[usize]) {
        self.next = self.next.map(|next| new_indices[next]);
        self.branch =
            self.branch.map(|(op, taken)| (op, new_indices[taken])).filter(|&(_, taken)| Some(taken) != self.next);
    }
}

pub struct MachineCfg {
    /// In layout order.
    pub blocks: Vec<CfgBlock>,
}

impl MachineCfg {
    fn from_blocks(blocks: Vec<PhysicalBlock>) -> MachineCfg {
        let block_count = blocks.len();
        let convert_block = |(index, block): (usize, PhysicalBlock)| {
            let next = Some(index + 1).filter(|&next| next < block_count && block.falls_through());
            let mut block = CfgBlock { insts: block.insts, branch: None, next };
            while let Some(&Inst { op, src: [Operand::Label(label), ..], .. }) = block.insts.last() {
                match op {
                    Opcode::s_branch => block.next = Some(label as usize),
                    _ => block.branch = Some((op, label as usize)),
                }
                block.insts.pop();
            }
            block
        };
        MachineCfg { blocks: blocks.into_iter().enumerate().map(convert_block).collect() }
    }

    fn into_blocks(self) -> Vec<PhysicalBlock> {
        let convert_block = |(index, CfgBlock { mut insts, branch, next }): (usize, CfgBlock)| {
            let jump = next.filter(|&next| next != index + 1).map(|next| (Opcode::s_branch, next));
            let create_branch = |(op, label): (Opcode, usize)| Inst::new(op, &[], &[Operand::Label(label as u32)]);
            insts.extend(branch.into_iter().chain(jump).map(create_branch));
            PhysicalBlock { insts }
        };
        self.blocks.into_iter().enumerate().map(convert_block).collect()
    }

    /// Threads edges through empty blocks, removes unreachable blocks, and merges blocks that always execute together.
    pub fn simplify_blocks(&mut self) {
        let pred_counts = self.thread_jumps();
        let mut merged: Vec<CfgBlock> = Vec::with_capacity(self.blocks.len());
        let mut new_indices = vec![0; self.blocks.len()];
        for (index, mut block) in self.blocks.drain(..).enumerate().filter(|(index, _)| pred_counts[*index] > 0) {
            match merged.last_mut() {
                Some(pred) if pred_counts[index] == 1 && pred.branch.is_none() && pred.next == Some(index) => {
                    if pred.insts.is_empty() {
                        pred.insts = block.insts;
                    } else {
                        pred.insts.append(&mut block.insts);
                    }
                    (pred.branch, pred.next) = (block.branch, block.next);
                }
                _ => merged.push(block),
            }
            new_indices[index] = merged.len() - 1;
        }
        merged.iter_mut().for_each(|block| block.remap_successors(&new_indices));
        self.blocks = merged;
    }

    /// Redirects edges past empty blocks. Returns each block's number of reachable predecessors, plus 1 for the entry.
    fn thread_jumps(&mut self) -> Vec<u32> {
        let mut destinations: Vec<usize> = (0..self.blocks.len()).collect();
        for (index, block) in self.blocks.iter().enumerate().rev() {
            if let Some(next) = block.next.filter(|_| block.insts.is_empty())
                && block.branch.is_none_or(|(_, taken)| destinations[taken] == destinations[next])
            {
                destinations[index] = destinations[next];
            }
        }
        let mut pred_counts = vec![0; self.blocks.len()];
        let mut worklist = Vec::from_iter((!self.blocks.is_empty()).then_some(0));
        worklist.iter().for_each(|&entry| pred_counts[entry] = 1);
        while let Some(index) = worklist.pop() {
            self.blocks[index].remap_successors(&destinations);
            for successor in self.blocks[index].iter_successors() {
                pred_counts[successor] += 1;
                worklist.extend((pred_counts[successor] == 1).then_some(successor));
            }
        }
        pred_counts
    }
}

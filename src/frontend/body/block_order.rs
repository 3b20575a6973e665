//! Orders the blocks of an LLVM function for import, and summarizes their instructions.

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};

use super::frame::is_only_accessed;
use crate::frontend::llvm::{LLVMOpcode, Value};
use crate::ir::Block;

/// The reachable blocks of a function, in reverse post-order. Each starts at the IR block with the same index.
pub struct BlockOrder {
    blocks: Vec<Value>,
    ir_blocks: FxHashMap<Value, Block>,
    /// Whether a block has a predecessor that is not earlier in the order.
    has_back_edge: SecondaryMap<Block, bool>,
    /// For each block, the last block with a back edge to it or to an earlier block.
    loop_ends: Vec<Option<Block>>,
}

/// The properties of a body that are needed before its first instruction is imported.
#[derive(Default)]
pub struct BodySummary {
    pub instruction_count: usize,
    pub has_calls: bool,
    pub has_allocas: bool,
    /// The allocas that cannot have a fixed stack slot.
    pub dynamic_allocas: FxHashSet<Value>,
}

/// Returns whether `terminator` is a `switch` whose default block starts with `unreachable`.
pub fn has_unreachable_default(terminator: Value) -> bool {
    let is_unreachable = |block: Value| {
        block.instructions().next().and_then(Value::get_instruction_opcode) == Some(LLVMOpcode::LLVMUnreachable)
    };
    terminator.get_instruction_opcode() == Some(LLVMOpcode::LLVMSwitch)
        && terminator.successors().next().is_some_and(is_unreachable)
}

fn iter_successors(block: Value) -> impl DoubleEndedIterator<Item = Value> {
    let terminator = block.get_terminator();
    terminator.successors().skip(has_unreachable_default(terminator).into())
}

impl BlockOrder {
    pub fn new(function: Value) -> BlockOrder {
        let (mut blocks, mut ir_blocks) = (Vec::new(), FxHashMap::default());
        let mut stack = vec![(function.get_entry_block(), iter_successors(function.get_entry_block()))];
        while let Some((block, unvisited)) = stack.last_mut() {
            match unvisited.next_back() {
                Some(next) if ir_blocks.insert(next, Block::new(0)).is_none() => {
                    stack.push((next, iter_successors(next)))
                }
                Some(_) => {}
                None => {
                    blocks.push(*block);
                    stack.pop();
                }
            }
        }
        blocks.reverse();
        ir_blocks.extend(blocks.iter().copied().zip((0..).map(Block::new)));
        let (mut has_back_edge, mut loop_ends) = (SecondaryMap::new(), vec![None; blocks.len()]);
        for (&block, ir_block) in blocks.iter().zip((0..).map(Block::new)) {
            let successors = iter_successors(block).map(|successor| ir_blocks[&successor]);
            for header in successors.filter(|&successor| successor <= ir_block) {
                has_back_edge[header] = true;
                loop_ends[header.index()] = Some(ir_block);
            }
        }
        for index in 1..blocks.len() {
            loop_ends[index] = loop_ends[index].max(loop_ends[index - 1]);
        }
        BlockOrder { blocks, ir_blocks, has_back_edge, loop_ends }
    }

    pub fn blocks(&self) -> &[Value] {
        &self.blocks
    }

    /// Returns the IR block at which the LLVM `block` starts, or `None` if it is unreachable.
    pub fn find_ir_block(&self, block: Value) -> Option<Block> {
        self.ir_blocks.get(&block).copied()
    }

    pub fn has_back_edge(&self, block: Block) -> bool {
        self.has_back_edge[block]
    }

    pub fn summarize_body(&self) -> BodySummary {
        let mut summary = BodySummary::default();
        for (index, block) in self.blocks.iter().enumerate() {
            let may_be_in_loop = self.loop_ends[index] >= Some(Block::new(index));
            for inst in block.instructions() {
                summary.instruction_count += 1;
                match inst.get_instruction_opcode() {
                    Some(LLVMOpcode::LLVMCall) => summary.has_calls = summary.has_calls || inst.is_function_call(),
                    Some(LLVMOpcode::LLVMAlloca) => {
                        summary.has_allocas = true;
                        let is_dynamic =
                            inst.get_operand(0).as_u64().is_none() || may_be_in_loop && !is_only_accessed(inst);
                        summary.dynamic_allocas.extend(is_dynamic.then_some(inst));
                    }
                    _ => {}
                }
            }
        }
        summary
    }
}

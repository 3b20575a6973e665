//! Machine code over physical registers, after register allocation.

use crate::target::{Inst, Opcode, Reg};

/// Blocks in layout order. A block that does not end in `s_branch`, `s_endpgm` or a return falls through to the next.
#[derive(Clone, Debug, Default)]
pub struct PhysicalFunction {
    pub blocks: Vec<PhysicalBlock>,
    /// The strings of `p_text` and `p_comment` instructions, indexed by their immediate operand.
    pub asm_strings: Vec<String>,
}

impl PhysicalFunction {
    pub fn iter_insts(&self) -> impl Iterator<Item = &Inst> {
        self.blocks.iter().flat_map(|block| &block.insts)
    }

    pub fn count_insts(&self) -> usize {
        self.blocks.iter().map(|block| block.insts.len()).sum()
    }
}

/// A basic block. Branches occur only at its end: at most one conditional branch, then at most one unconditional.
#[derive(Clone, Debug, Default)]
pub struct PhysicalBlock {
    pub insts: Vec<Inst>,
}

impl PhysicalBlock {
    /// Returns whether control can reach the next block without a branch.
    pub fn falls_through(&self) -> bool {
        falls_through(&self.insts)
    }
}

/// Returns whether `op` ends the program or leaves the function, before frame lowering.
pub fn is_exit_terminator(op: Opcode) -> bool {
    op == Opcode::s_endpgm || op.is_function_exit()
}

pub(super) fn is_unconditional_terminator(op: Opcode) -> bool {
    matches!(op, Opcode::s_branch | Opcode::s_setpc_b64) || is_exit_terminator(op)
}

pub(super) fn falls_through<R>(insts: &[Inst<R>]) -> bool {
    !insts.last().is_some_and(|inst| is_unconditional_terminator(inst.op))
}

/// The allocator's result for a [`VirtualFunction`](super::VirtualFunction), in the form that the checker verifies.
#[derive(Clone, Debug)]
pub struct Allocation {
    /// Has the same blocks as the virtual function.
    pub code: PhysicalFunction,
    /// The origin of each instruction, indexed by block and then by instruction.
    pub origins: Vec<Vec<Origin>>,
    pub layout: SpillLayout,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// Corresponds to the next instruction of the virtual function's block.
    Original,
    /// A copy, a swap, spill code, or a rematerialized constant or kernel argument load.
    Inserted,
}

/// The registers and scratch memory that are reserved for spill code.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SpillLayout {
    /// The numbers of the VGPRs whose lanes hold spilled SGPRs.
    pub lane_vgprs: std::ops::Range<u16>,
    /// The byte offset of the first spill slot in a lane's scratch memory. Private arrays are at lower offsets.
    pub scratch_start: u32,
    /// An SGPR that spill code sets to a constant and uses as its scratch address.
    pub scratch_base: Option<Reg>,
}

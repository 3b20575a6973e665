//! Machine code before register allocation: SSA in which every value is one dword.
//!
//! As in ACO, one block list has two CFGs. A lane follows the logical CFG, and vector values flow along its edges. The
//! wave follows the linear CFG, which visits both arms of a divergent branch, and scalar values flow along its edges.
//! Each definition dominates its uses in the value's CFG, and neither CFG has a critical edge.
//!
//! Blocks are in layout order: every edge is a forward edge except the single back edge of each loop, and a loop's
//! blocks are contiguous. EXEC is written only at the end of a block, after all its vector code. SCC is never live
//! across blocks.

use cranelift_entity::{PrimaryMap, entity_impl};
use smallvec::SmallVec;

use super::FixedOperands;
use crate::ir::{FlowGraph, Labels};
use crate::target::{ACCUMULATOR_SOURCE, Bank, Flags, Format, Inst, Opcode, Operand, Reg};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(u32);
entity_impl!(Value, "%");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Block(u32);
entity_impl!(Block, "bb.");

/// The storage class of a value. The slot classes exist only inside the allocator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegClass {
    Reg(Bank),
    /// The spill slot of a scalar value.
    ScalarSlot,
    /// The spill slot of a vector value.
    VectorSlot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CfgKind {
    Logical,
    Linear,
}

/// Values of one bank that an instruction needs in consecutive registers: a range of [`VirtualFunction::operands`].
///
/// No two operands share a range. A source may name a value more than once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tuple {
    start: u32,
    len: u8,
}

/// A register operand before allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VReg {
    Values(Tuple),
    /// A register that is never allocated: EXEC, M0, an aperture, the scratch descriptor.
    Fixed(Reg),
}

pub type VirtualInst = Inst<VReg>;

#[derive(Clone, Debug)]
pub struct Phi {
    pub result: Value,
    /// One argument per predecessor in the result's CFG; `None` is undefined.
    pub args: SmallVec<Option<Value>, 2>,
}

#[derive(Clone, Debug, Default)]
pub struct BlockData {
    preds: [SmallVec<Block, 2>; 2],
    succs: [SmallVec<Block, 2>; 2],
    pub phis: Vec<Phi>,
    /// Ends with a branch for each linear successor, even the next block, or with `s_endpgm`, `p_return` or
    /// `p_tail_call`.
    pub insts: Vec<VirtualInst>,
}

#[derive(Clone, Debug, Default)]
pub struct VirtualFunction {
    pub blocks: PrimaryMap<Block, BlockData>,
    pub values: PrimaryMap<Value, RegClass>,
    pub operands: Vec<Value>,
    /// The live-in values of the entry block, with the registers in which the hardware or the caller passes them.
    pub inputs: Vec<(Value, Reg)>,
    pub fixed_operands: Vec<FixedOperands>,
    pub labels: Labels<Value>,
}

impl RegClass {
    pub const SGPR: RegClass = RegClass::Reg(Bank::Sgpr);
    pub const VGPR: RegClass = RegClass::Reg(Bank::Vgpr);
    pub const AGPR: RegClass = RegClass::Reg(Bank::Agpr);

    /// Returns the CFG along which values of this class flow.
    pub fn get_cfg_kind(self) -> CfgKind {
        match self {
            RegClass::SGPR | RegClass::ScalarSlot => CfgKind::Linear,
            _ => CfgKind::Logical,
        }
    }
}

impl Tuple {
    pub fn width(self) -> usize {
        self.len.into()
    }

    pub fn split_at(self, len: u8) -> (Tuple, Tuple) {
        (Tuple { len, ..self }, Tuple { start: self.start + u32::from(len), len: self.len - len })
    }

    pub fn to_range(self) -> std::ops::Range<usize> {
        self.start as usize..self.start as usize + self.width()
    }
}

impl VirtualInst {
    /// Returns the index of the source whose registers the first result must have.
    pub fn find_tied_source(&self) -> Option<usize> {
        // The hardware allows other registers for an MFMA's result, but tying it to the accumulator avoids copies.
        let accumulator = self.is_mfma().then_some(ACCUMULATOR_SOURCE);
        let is_value = |&index: &usize| matches!(self.src[index], Operand::Reg(VReg::Values(_)));
        self.get_tied_sources().chain(accumulator).find(is_value)
    }

    /// Returns whether SCC is live before this instruction, given whether it is live after it.
    pub fn is_scc_live_before(&self, is_live_after: bool) -> bool {
        let reads_scc = self.op.has_flag(Flags::READS_SCC) || self.src.contains(&Operand::Reg(VReg::Fixed(Reg::SCC)));
        reads_scc || is_live_after && !self.op.has_flag(Flags::WRITES_SCC)
    }

    /// Returns whether a source may be read, or read again, after part of a result has been written.
    pub fn writes_before_last_read(&self) -> bool {
        self.op.has_flag(Flags::EARLY_CLOBBER) || self.may_replay_after_write()
    }

    /// Returns whether the results are live while the sources are read. A tied result starts where its source ends.
    pub fn is_early_clobber(&self) -> bool {
        self.writes_before_last_read() && self.find_tied_source().is_none()
    }
}

impl BlockData {
    pub fn get_preds(&self, cfg: CfgKind) -> &[Block] {
        &self.preds[cfg as usize]
    }

    pub fn get_succs(&self, cfg: CfgKind) -> &[Block] {
        &self.succs[cfg as usize]
    }

    /// Allows reordering the predecessors. Their order is also the order of phi arguments.
    pub fn get_preds_mut(&mut self, cfg: CfgKind) -> &mut [Block] {
        &mut self.preds[cfg as usize]
    }

    pub fn iter_branch_targets(&self) -> impl Iterator<Item = Block> {
        self.insts.iter().filter_map(|inst| match inst.src[0] {
            Operand::Label(block) => Some(Block(block)),
            _ => None,
        })
    }

    /// Returns the index at which code for the outgoing edges of `cfg` is inserted: the first branch or, in the logical
    /// CFG, the first write of EXEC.
    pub fn find_edge_code_index(&self, cfg: CfgKind) -> usize {
        let is_scalar = |inst: &VirtualInst| inst.op.format().is_salu() || inst.op.format() == Format::Smem;
        let mut index = self.insts.len();
        for (inst_index, inst) in self.insts.iter().enumerate().rev().take_while(|(_, inst)| is_scalar(inst)) {
            let writes_exec =
                inst.op.has_flag(Flags::WRITES_EXEC) || inst.dst[0] == Operand::Reg(VReg::Fixed(Reg::EXEC));
            if inst.op.has_flag(Flags::BRANCH) || inst.op == Opcode::s_endpgm || writes_exec && cfg == CfgKind::Logical
            {
                index = inst_index;
            }
        }
        index
    }
}

/// An adapter from one of the two CFGs to the generic analyses in [`crate::ir`].
struct CfgView<'a>(&'a VirtualFunction, CfgKind);

impl FlowGraph for CfgView<'_> {
    type Block = Block;

    fn count_blocks(&self) -> usize {
        self.0.blocks.len()
    }

    fn get_predecessors(&self, block: Block) -> &[Block] {
        self.0.blocks[block].get_preds(self.1)
    }

    fn iter_successors(&self, block: Block) -> impl Iterator<Item = Block> {
        self.0.blocks[block].get_succs(self.1).iter().copied()
    }
}

impl VirtualFunction {
    pub fn as_cfg(&self, cfg: CfgKind) -> impl FlowGraph<Block = Block> {
        CfgView(self, cfg)
    }

    /// Copies the blocks, edges and values, but no phis, instructions, operands or labels.
    pub fn clone_without_code(&self) -> VirtualFunction {
        let clone_edges =
            |data: &BlockData| BlockData { preds: data.preds.clone(), succs: data.succs.clone(), ..Default::default() };
        let blocks = self.blocks.values().map(clone_edges).collect();
        VirtualFunction {
            blocks,
            values: self.values.clone(),
            inputs: self.inputs.clone(),
            fixed_operands: self.fixed_operands.clone(),
            ..VirtualFunction::default()
        }
    }

    /// Iterates over the result and the argument of each phi in the successors of `block`, for the edges from `block`.
    pub fn iter_phi_moves(&self, block: Block) -> impl Iterator<Item = (Value, Value)> {
        let edges = [CfgKind::Logical, CfgKind::Linear].into_iter();
        let edges = edges
            .flat_map(move |cfg| self.blocks[block].get_succs(cfg).iter().map(move |&succ| (cfg, &self.blocks[succ])));
        edges.filter(|(_, succ)| !succ.phis.is_empty()).flat_map(move |(cfg, succ)| {
            let index = succ.get_preds(cfg).iter().position(|&pred| pred == block);
            let phis = succ.phis.iter().filter(move |phi| self.values[phi.result].get_cfg_kind() == cfg);
            phis.filter_map(move |phi| Some((phi.result, phi.args[index?]?)))
        })
    }

    pub fn add_edge(&mut self, cfg: CfgKind, from: Block, to: Block) {
        self.blocks[from].succs[cfg as usize].push(to);
        self.blocks[to].preds[cfg as usize].push(from);
    }

    /// Creates an operand that refers to `values`.
    pub fn create_operand(&mut self, values: &[Value]) -> Operand<VReg> {
        let tuple = Tuple { start: self.operands.len() as u32, len: values.len() as u8 };
        self.operands.extend_from_slice(values);
        Operand::Reg(VReg::Values(tuple))
    }

    /// Returns the values that `operand` refers to; none for a constant or a fixed register.
    pub fn get_values(&self, operand: Operand<VReg>) -> &[Value] {
        match operand {
            Operand::Reg(VReg::Values(tuple)) => &self.operands[tuple.to_range()],
            _ => &[],
        }
    }

    /// Returns whether `block` is in the logical CFG. Other blocks contain only scalar code.
    pub fn is_logical(&self, block: Block) -> bool {
        block == Block(0) || !self.blocks[block].get_preds(CfgKind::Logical).is_empty()
    }
}

//! The errors that the allocation checker reports.

use std::fmt;
use std::ops::Range;

use super::locations::Location;
use crate::mir::text::RegName;
use crate::mir::{Block, VReg, Value};
use crate::target::{Bank, Mods, Opcode, Operand, Reg, RegRange};

/// An incorrect allocation, which is a bug in the allocator.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct CheckError {
    pub site: ErrorSite,
    /// The text of the instruction at `site`; empty at the end of a block.
    pub instruction: String,
    pub kind: CheckErrorKind,
}

/// A program point and an operand in the allocated code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ErrorSite {
    pub block: Block,
    /// The index of the instruction in `block`, or the length of `block` for its end.
    pub index: u32,
    pub operand: Option<OperandRole>,
}

/// An operand of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperandRole {
    Result(u8),
    Source(u8),
    /// SCC or M0, which the opcode implies.
    Implicit,
}

/// The known content of a location.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SymbolicValue {
    Value(Value),
    Constant(u32),
    /// The dword of the kernel arguments at this byte offset.
    Argument(i32),
    /// The bit that the original instruction at this index of the block wrote to SCC.
    Scc(u32),
    /// The value that the original instruction at this index of the block wrote to M0.
    M0(u32),
    /// The value of this register at function entry.
    EntryValue(Reg),
    /// The distance from the stack pointer to the top of a dynamic stack.
    StackExtent,
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CheckErrorKind {
    // Dataflow.
    #[error("{expected} is not in {location}, which holds {actual}")]
    WrongContent { location: Location, expected: SymbolicValue, actual: SymbolicValue },
    #[error(
        "on a path to this use, {expected} is not in {location} at the {} of {block}",
        if *.at_start { "start" } else { "end" }
    )]
    MissingOnEdge { location: Location, expected: SymbolicValue, block: Block, at_start: bool },
    #[error("vector code executes where EXEC is not the mask of {block}")]
    WrongExecMask { block: Block },

    // Correspondence with the virtual function.
    #[error("the allocation has {actual_count} blocks; expected {expected_count}")]
    BlockCountMismatch { expected_count: usize, actual_count: usize },
    #[error("{block} has {inst_count} instructions, but {origin_count} origins")]
    OriginCountMismatch { block: Block, inst_count: usize, origin_count: usize },
    #[error("the loop header {header} does not dominate its latch {latch}")]
    IrreducibleLoop { header: Block, latch: Block },
    #[error("{} is marked as original, but the virtual block has no more instructions", .op.name())]
    ExtraInstruction { op: Opcode },
    #[error("the virtual block's {} is missing", .op.name())]
    MissingInstruction { op: Opcode },
    #[error("the opcode is {}; expected {}", .actual.name(), .expected.name())]
    OpcodeMismatch { expected: Opcode, actual: Opcode },
    #[error("the modifiers differ from the virtual instruction's, {expected:?}")]
    ModifierMismatch { expected: Box<Mods> },
    #[error("the operand is {}; expected {}", format_operand(*.actual), format_virtual_operand(*.expected))]
    OperandMismatch { expected: Operand<VReg>, actual: Operand },
    #[error("the markers and the text do not match the inline assembly, which has {operand_count} operands")]
    InlineAsmMismatch { operand_count: usize },
    #[error("the fixed register {} is also allocatable", Location::Reg(*.reg))]
    UnreservedFixedRegister { reg: Reg },
    #[error("{} reads registers that are not operands of the virtual instruction", .op.name())]
    UntrackedImplicitSource { op: Opcode },
    #[error("no earlier instruction of the virtual block defines {}", Location::Reg(*.reg))]
    UndefinedImplicitSource { reg: Reg },

    // Register constraints.
    #[error("{} is in the wrong bank for this operand", Location::Reg(*.reg))]
    WrongBank { reg: Reg },
    #[error("{} is misaligned: its first register must be a multiple of {alignment}", RegName(*.range))]
    MisalignedTuple { range: RegRange, alignment: u32 },
    #[error("{0} is reserved for a different use")]
    Reserved(Location),
    #[error("the function would need {count} {}s; the limit is {limit}", .bank.name())]
    OverLimit { bank: Bank, count: u32, limit: u32 },
    #[error("the source {} is tied to the result {}", format_operand(*.tied_source), format_operand(*.result))]
    TieViolation { result: Operand, tied_source: Operand },
    #[error("the early-clobber result {} overlaps the operand {}", RegName(*.result), RegName(*.operand))]
    EarlyClobber { result: RegRange, operand: RegRange },
    #[error("the operand {} overlaps a clobber of the inline assembly", RegName(*.operand))]
    OperandInClobbers { operand: RegRange },
    #[error("the operand starts at {}, but the encoding needs VCC", Location::Reg(*.actual))]
    ExpectedVcc { actual: Reg },
    #[error("the operand is in {}; expected its fixed register {}", Location::Reg(*.actual), Location::Reg(*.expected))]
    WrongFixedRegister { expected: Reg, actual: Reg },

    // Inserted instructions.
    #[error("{} is inserted after a branch", .op.name())]
    InsertedAfterBranch { op: Opcode },
    #[error("{gpu} has no {}", .op.name())]
    UnsupportedOpcode { op: Opcode, gpu: &'static str },
    #[error("the inserted {} is not a copy, spill, reload or rematerialization", .op.name())]
    UnexpectedOpcode { op: Opcode },
    #[error("the inserted {} has modifiers that change its result", .op.name())]
    UnexpectedModifiers { op: Opcode },
    #[error("the operand is {}; expected a register", format_operand(*.operand))]
    ExpectedRegister { operand: Operand },
    #[error("expected an XOR swap of {} and {}", format_operand(*.first), format_operand(*.second))]
    MalformedXorSwap { first: Operand, second: Operand },
    #[error("the lane is {}; expected a VGPR and a constant lane below {wave_size}", format_operand(*.lane))]
    InvalidLane { lane: Operand, wave_size: u32 },
    #[error(
        "the load with the base {} and the offset register {} is not a kernel argument load at a constant offset",
        format_operand(*.base),
        format_operand(*.offset)
    )]
    InvalidArgumentLoad { base: Operand, offset: Operand },

    // Spill locations.
    #[error("the lane VGPRs {numbers:?} are not all addressable")]
    InvalidLaneVgprs { numbers: Range<u16> },
    #[error("scratch address {address} is not a dword-aligned address in the spill area {spill_area:?}")]
    InvalidSlotAddress { address: i64, spill_area: Range<u32> },
    #[error("the slot address is per-lane: its vector address is {}", format_operand(*.vector_address))]
    DivergentSlotAddress { vector_address: Operand },
    #[error("the offset {offset} is out of range for {}", .op.name())]
    OffsetOutOfRange { op: Opcode, offset: i32 },
    #[error("the kernel inputs that {} needs to address scratch are not enabled", .op.name())]
    ScratchInputsDisabled { op: Opcode },
    #[error("the resource at {} is not the scratch descriptor", format_operand(*.descriptor))]
    WrongScratchDescriptor { descriptor: Operand },
    #[error("the scalar offset {offset} is not a multiple of the wave size {wave_size}")]
    MisalignedScalarOffset { offset: u32, wave_size: u32 },
    #[error("a scratch access on {gpu} needs a base register")]
    MissingScratchBase { gpu: &'static str },
    #[error("the scratch base {} does not hold a known constant", Location::Reg(*.base))]
    NonConstantScratchBase { base: Reg },
    #[error("the scratch base is {}; expected the stack pointer", format_operand(*.base))]
    BaseIsNotStackPointer { base: Operand },
    #[error("spill code has added {offset} to the stack pointer without restoring it")]
    UnrestoredStackPointer { offset: i32 },
    #[error(
        "{} = {} + {} does not add a constant to the stack pointer",
        format_operand(*.result),
        format_operand(.sources[0]),
        format_operand(.sources[1])
    )]
    InvalidStackAdjustment { result: Operand, sources: [Operand; 2] },
}

fn format_operand(operand: Operand) -> String {
    format_virtual_operand(operand.map(VReg::Fixed))
}

fn format_virtual_operand(operand: Operand<VReg>) -> String {
    crate::mir::text::format_operand(operand, |reg| match reg {
        VReg::Fixed(reg) => Location::Reg(reg).to_string(),
        VReg::Values(tuple) => format!("a register operand of {} dwords", tuple.width()),
    })
}

impl ErrorSite {
    pub fn at_block_start(block: Block) -> Self {
        ErrorSite { block, index: 0, operand: None }
    }
}

impl fmt::Display for CheckError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let ErrorSite { block, index, operand } = self.site;
        match self.instruction.as_str() {
            "" => write!(f, "the allocation is wrong at the end of {block}")?,
            text => write!(f, "the allocation is wrong in {block}, instruction {index} (`{text}`)")?,
        }
        match operand {
            Some(OperandRole::Result(index)) => write!(f, ", result {index}")?,
            Some(OperandRole::Source(index)) => write!(f, ", source {index}")?,
            Some(OperandRole::Implicit) => write!(f, ", implicit operand")?,
            None => {}
        }
        write!(f, ": {}", self.kind)
    }
}

impl fmt::Display for SymbolicValue {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            SymbolicValue::Value(value) => write!(f, "{value}"),
            SymbolicValue::Constant(bits) => write!(f, "the constant {bits:#x}"),
            SymbolicValue::Argument(offset) => write!(f, "the kernel argument at offset {offset}"),
            SymbolicValue::Scc(index) | SymbolicValue::M0(index) => write!(f, "the result of instruction {index}"),
            SymbolicValue::EntryValue(reg) => write!(f, "the caller's {}", Location::Reg(*reg)),
            SymbolicValue::StackExtent => write!(f, "the stack extent"),
            SymbolicValue::Unknown => write!(f, "an unknown value"),
        }
    }
}

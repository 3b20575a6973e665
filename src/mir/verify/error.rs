//! The errors that the machine verifier reports.

use std::fmt;
use std::ops::Range;

use crate::mir::text::RegName;
use crate::mir::{Block, CfgKind, Value};
use crate::target::{Bank, EncodeErrorKind, Opcode, Reg, RegRange};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("bad machine code{point}: {kind}")]
pub struct VerifyError {
    pub point: ProgramPoint,
    pub kind: VerifyErrorKind,
}

/// The part of a function that an error refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProgramPoint {
    Function,
    Block(Block),
    Phi(Block, usize),
    Instruction(Block, usize),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum VerifyErrorKind {
    // Function properties.
    #[error("the {} limit is {limit}; the maximum on {gpu} is {max_limit}", .bank.name())]
    LimitTooLarge { bank: Bank, limit: u32, max_limit: u32, gpu: &'static str },
    #[error("ldsSize is {size}; a group has at most {max_size} bytes of LDS")]
    LdsTooLarge { size: u32, max_size: u32 },
    #[error("the stack is too large: stackSize is {size}, and the maximum is {max_size}")]
    StackTooLarge { size: u32, max_size: u32 },
    #[error("maxKernArgAlign is {alignment}, which is not a power of two")]
    InvalidKernargAlignment { alignment: u32 },
    #[error("{} cannot hold a descriptor", RegName::new(*.first, 4))]
    InvalidDescriptor { first: Reg },
    #[error("scratchRSrcReg is {}, which is not privateSegmentBuffer", RegName::new(*.first, 4))]
    DescriptorMismatch { first: Reg },
    #[error("the hardware puts {name} in {}, not in {}", RegName(*.expected), RegName(*.actual))]
    MisplacedInput { name: &'static str, expected: RegRange, actual: RegRange },
    #[error("the hardware puts work-item id {axis} in {}", RegName::new(*.expected, 1))]
    MisplacedWorkitemId { axis: u16, expected: Reg },

    // Control flow.
    #[error("the function has no block")]
    NoBlocks,
    #[error("control falls through the end of the last block")]
    FallthroughAtEnd,
    #[error("{} must end its block", .op.name())]
    MisplacedTerminator { op: Opcode },
    #[error("the target of {} is not one of the function's {block_count} blocks", .op.name())]
    InvalidBranchTarget { op: Opcode, block_count: usize },
    #[error("the block must end in s_branch, s_endpgm, p_return or p_tail_call")]
    MissingTerminator,
    #[error("the block must either branch or end the program")]
    BranchAndExit,
    #[error("the branch targets are {}, but the successors are {}", format_list(.targets), format_list(.successors))]
    SuccessorMismatch { targets: Vec<Block>, successors: Vec<Block> },
    #[error("the block has the logical successors {}, but no lane reaches it", format_list(.successors))]
    UnreachableLogicalBlock { successors: Vec<Block> },
    #[error("the entry block has the {cfg} predecessor {pred}")]
    EntryHasPredecessor { cfg: CfgKind, pred: Block },
    #[error("no earlier block has a {cfg} edge to this one")]
    NoForwardPredecessor { cfg: CfgKind },
    #[error("the block has two {cfg} edges to {succ}")]
    DuplicateEdge { cfg: CfgKind, succ: Block },
    #[error("the {cfg} edge to {succ} is critical")]
    CriticalEdge { cfg: CfgKind, succ: Block },
    #[error("a {cfg} path into the loop bypasses its header, {header}")]
    LoopEntryBypassesHeader { cfg: CfgKind, header: Block },
    #[error("the loop has another {cfg} back edge besides the one from {latch}")]
    MultipleBackEdges { cfg: CfgKind, latch: Block },
    #[error("the {cfg} loop with the latch {latch} ends after the loop that contains its header")]
    OverlappingLoops { cfg: CfgKind, latch: Block },

    // Values.
    #[error("two operands share the entries {range:?} of the operand list")]
    SharedOperandRange { range: Range<usize> },
    #[error("{value} is a spill slot")]
    SpillSlotValue { value: Value },
    #[error("{value} is defined twice")]
    Redefinition { value: Value },
    #[error("{value} is never defined")]
    UndefinedValue { value: Value },
    #[error("the definition of {value} does not dominate this use")]
    UseNotDominated { value: Value },
    #[error("no input of argumentInfo that code may read arrives in {}", RegName::new(*.reg, 1))]
    UnknownLiveIn { reg: Reg },
    #[error("two live-in values are in {}", RegName::new(*.reg, 1))]
    DuplicateLiveIn { reg: Reg },
    #[error("{value} is not of the bank of {}", RegName::new(*.reg, 1))]
    WrongRegisterBank { value: Value, reg: Reg },
    #[error("the block has no predecessor in the CFG of {result}")]
    PhiWithoutPredecessors { result: Value },
    #[error("the phi has {actual_count} arguments; expected {expected_count}, one argument for each predecessor")]
    PhiArgumentCountMismatch { expected_count: usize, actual_count: usize },
    #[error("{value} is not of the phi's bank, which is that of {result}")]
    WrongPhiArgumentBank { value: Value, result: Value },

    // Instructions.
    #[error("{gpu} has no {}", .op.name())]
    UnsupportedOpcode { op: Opcode, gpu: &'static str },
    #[error("{} on {gpu}: {cause}", .op.name())]
    Unencodable { op: Opcode, gpu: &'static str, cause: EncodeErrorKind },
    #[error("{} is valid only in allocated code", .op.name())]
    RequiresPhysicalCode { op: Opcode },
    #[error("{} is valid only before allocation", .op.name())]
    RequiresVirtualCode { op: Opcode },
    #[error("{} is valid only in a function with {requirement}", .op.name())]
    WrongFunctionKind { op: Opcode, requirement: &'static str },
    #[error("{} executes where EXEC is not the block's own mask", .op.name())]
    WrongExecMask { op: Opcode },
    #[error("{} reads {register}, but nothing in the block has set {register}", .op.name())]
    UndefinedImplicitSource { op: Opcode, register: &'static str },
    #[error("an operand has {actual_width} dwords; the opcode takes {expected_width}")]
    OperandWidthMismatch { expected_width: u16, actual_width: usize },
    #[error("the tuple {} mixes banks", format_list(.values))]
    MixedBankTuple { values: Vec<Value> },
    #[error("{} is allocatable, so only the allocator's output may name it", RegName(*.range))]
    AllocatableFixedRegister { range: RegRange },
    #[error("source {source_index} is tied to the result, but they are not values of one bank")]
    InvalidTie { source_index: usize },
    #[error("{} takes one register result and one symbol source", .op.name())]
    InvalidAddressOperands { op: Opcode },
    #[error("the operand of {} must be an allocatable register", .op.name())]
    InvalidMarkerOperand { op: Opcode },

    // Precolored instructions.
    #[error("{value_count} values have {register_count} fixed registers; each value needs a register")]
    FixedRegisterCountMismatch { value_count: usize, register_count: usize },
    #[error("two values are precolored to {}", RegName::new(*.reg, 1))]
    DuplicateFixedRegister { reg: Reg },
    #[error("{} cannot hold a value", RegName::new(*.reg, 1))]
    UnallocatableRegister { reg: Reg },
    #[error("the address must be in {}", RegName(*.expected))]
    MissingJumpAddress { expected: RegRange },
    #[error("{message}")]
    InvalidInlineAsm { message: String },
    #[error("the inline assembly has effects that its operands and its scheduling constraint do not declare")]
    UndeclaredInlineAsmEffects,
    #[error("{value} is not of its operand's bank, {}", .expected.name())]
    WrongOperandBank { value: Value, expected: Bank },
}

fn format_list(items: &[impl fmt::Display]) -> String {
    format!("[{}]", items.iter().map(ToString::to_string).collect::<Vec<_>>().join(" "))
}

impl fmt::Display for ProgramPoint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            ProgramPoint::Function => Ok(()),
            ProgramPoint::Block(block) => write!(f, " in {block}"),
            ProgramPoint::Phi(block, index) => write!(f, " in {block}, phi {index}"),
            ProgramPoint::Instruction(block, index) => write!(f, " in {block}, instruction {index}"),
        }
    }
}

impl fmt::Display for CfgKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            CfgKind::Logical => "logical",
            CfgKind::Linear => "linear",
        })
    }
}

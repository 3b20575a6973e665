//! The types and operations of the IR.
//!
//! Values are plain bits. A value narrower than a dword occupies the low bits of one, and the bits above it are
//! unspecified unless the operation says otherwise. Integer operations are abstract, because uniformity decides later
//! which unit runs them. Float operations have only vector forms, so they name their opcode.

use super::{Access, AddressSpace, AtomicOp, CallSite, Ordering, Scope, StackSlot};
use crate::target::{Bank, Format, Mods, Opcode, OperandType, Reg, SymbolId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ty {
    Void,
    Bool,
    /// A sequence of dwords, least significant first.
    Dwords(u8),
}

impl Ty {
    pub const B32: Ty = Ty::Dwords(1);
    pub const B64: Ty = Ty::Dwords(2);

    /// Returns the type of an instruction's `operand`, or `Void` if the instruction does not have it.
    pub fn from_operand_type(operand: OperandType) -> Ty {
        match operand {
            _ if !operand.exists() => Ty::Void,
            _ if operand.is_mask() => Ty::Bool,
            _ => Ty::Dwords(operand.dwords),
        }
    }

    /// Returns the type of the first result of `opcode`.
    pub fn from_result_of(opcode: Opcode) -> Ty {
        Ty::from_operand_type(opcode.info().dst[0])
    }

    pub fn count_dwords(self) -> usize {
        match self {
            Ty::Dwords(count) => count.into(),
            Ty::Void | Ty::Bool => 0,
        }
    }
}

/// Arguments and results are `B32` unless a variant states otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// `Bool`, `B32` or `B64`. In no block.
    Const(u64),
    /// `Bool` or `B32`. In no block. Each use may see a different value.
    Undef,
    /// Returns its argument, with the same value at every use even if it depends on `Undef`. No fold may inspect its
    /// argument. The pass `lower-freeze` removes it.
    Freeze,
    /// The dword with this index of a wider value. Needs no instruction.
    Extract(u8),
    /// Concatenates dwords. Needs no instruction.
    RegSequence,
    /// `Bool` or `B32`, with an argument for each predecessor, in their order.
    Phi,
    /// Must be in the entry block.
    Input(Input),
    /// The `B64` address of a function, or of a variable in global or constant memory, plus an offset.
    Address {
        symbol: SymbolId,
        offset: i32,
        through_got: bool,
    },
    /// The private address of a stack slot. `stack-layout` replaces it by an offset in the frame.
    StackAddress(StackSlot),

    /// `B32` or `B64`.
    Add,
    /// `B32` or `B64`.
    Sub,
    Mul,
    /// A `Mul` whose arguments are known to fit in 24 bits.
    Mul24 {
        signed: bool,
    },
    MulHigh {
        signed: bool,
    },
    /// The `B64` product of two dwords.
    MulWide {
        signed: bool,
    },
    /// `Bool` or `B32`.
    And,
    /// `Bool` or `B32`.
    Or,
    /// `Bool` or `B32`. With all ones as the second argument, this is "not".
    Xor,
    /// `B32` or `B64`. As for all shifts, the amount is a `B32`, taken modulo the width.
    Shl,
    /// `B32` or `B64`.
    Shr {
        signed: bool,
    },
    /// The low dword of `high:low >> amount`, for arguments in that order.
    FunnelShr,
    /// `width` bits from `offset`, extended to a dword.
    BitField {
        offset: u8,
        width: u8,
        signed: bool,
    },
    /// The low half of the first argument below the low half of the second.
    Pack16,
    Min {
        signed: bool,
    },
    Max {
        signed: bool,
    },
    PopCount,
    /// Returns all ones if the argument is zero.
    LeadingZeros,
    /// Returns all ones if the argument is zero.
    TrailingZeros,
    BitReverse,
    /// Compares two `B32` or two `B64`, and returns a `Bool`.
    Compare(Predicate),
    /// Takes a `Bool` condition, then the `B32` or `Bool` values for true and for false.
    Select,

    /// Flips the sign. Selection folds it into a source modifier where it can.
    FloatNeg(FloatWidth),
    /// Clears the sign. Selection folds it into a source modifier where it can.
    FloatAbs(FloatWidth),
    /// A VALU instruction that is a pure function of its own lane's sources. The arguments are its `src` operands, of
    /// any kind (masks are `Bool`), and the value is `dst[0]`.
    Valu(Opcode, Mods),
    /// The `Bool` that its argument, a `Valu`, writes to `dst[1]`.
    ValuFlag,
    /// A VALU or DS instruction that reads other lanes or its lane index: DPP, permutes, `v_mbcnt`, MFMA. Arguments
    /// are as for `Valu`; DPP has the old value as an additional argument. It stays in its block and is never uniform.
    CrossLane(Opcode, Mods),
    ReadFirstLane,
    /// A value, then a uniform lane index.
    ReadLane,
    /// The `B64` mask of the active lanes in which a `Bool` is true.
    Ballot,
    /// Returns its argument, moved to an SGPR if it is uniform, so that its users can be scalar.
    PreferScalar,
    /// Returns its argument as of each lane's last iteration, for use after a divergent loop.
    TemporalDivergenceCopy,

    /// Takes an address. Returns one or more dwords, or a byte or a short extended to a dword.
    Load(Access),
    /// Takes an address, then the data as one value.
    Store(Access),
    /// Takes an address, the operand and, for `CompareSwap`, the expected value. Returns the old value.
    Atomic(AtomicOp, Access),
    /// Orders the accesses to the address spaces that `global` and `local` select.
    Fence {
        ordering: Ordering,
        scope: Scope,
        global: bool,
        local: bool,
    },
    /// A scalar instruction with no register sources that has side effects, with its immediate if it has one:
    /// `s_barrier`, `s_waitcnt`, `s_setprio`, `s_trap`. Returns `dst[0]` if there is one, as for `s_memtime`.
    /// An argument is read from the first active lane into M0, except that `p_trap` takes the queue pointer as a
    /// source.
    ScalarIntrinsic(Opcode, Option<u16>),

    /// Takes the `B64` address of a function, which may differ between lanes, then a `B32` for each location of the
    /// call site. Returns the dwords that the callee leaves in `v0` and up, if any.
    Call(CallSite),
    /// The dwords that a device function returns. It is the last node of the function's only block that returns.
    ReturnValues,
    /// The private address of the first free byte of the stack.
    StackPointer,
    /// Sets the top of the stack to the private address in the first active lane.
    SetStackPointer,
    /// The inline assembly at `index`. Takes a `B32` for each dword of its inputs, and returns the dwords of its
    /// outputs, if any.
    InlineAsm {
        index: u32,
        has_side_effects: bool,
        writes_memory: bool,
    },
}

/// A value that the hardware passes to a kernel, or a caller to a device function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    WorkItemId(u8),
    WorkGroupId(u8),
    /// `B64`.
    KernargPtr,
    /// `B64`.
    DispatchPtr,
    /// `B64`.
    QueuePtr,
    /// `B64`.
    DispatchId,
    /// The high dword of flat addresses in LDS, on GPUs with aperture registers.
    SharedAperture,
    /// The high dword of flat addresses in private memory, on GPUs with aperture registers.
    PrivateAperture,
    /// A dword that the caller passes in a register.
    Register(Reg),
    /// The private address at which a function's frame starts. `stack-layout` introduces it.
    FrameBase,
}

impl Input {
    /// The exclusive upper bound on a constant offset from an [`Op::is_launch_data_pointer`] input, which keeps the
    /// arithmetic on offsets from overflowing.
    pub const LAUNCH_DATA_OFFSET_LIMIT: u32 = 1 << 20;

    pub fn get_type(self) -> Ty {
        match self {
            Input::KernargPtr | Input::DispatchPtr | Input::QueuePtr | Input::DispatchId => Ty::B64,
            _ => Ty::B32,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Predicate {
    Eq,
    Ne,
    LtU,
    LeU,
    GtU,
    GeU,
    LtS,
    LeS,
    GtS,
    GeS,
}

impl Predicate {
    /// The predicate that is true exactly when this one is false.
    pub fn to_inverse(self) -> Predicate {
        use Predicate::*;
        [Ne, Eq, GeU, GtU, LeU, LtU, GeS, GtS, LeS, LtS][self as usize]
    }

    /// The equivalent predicate for swapped arguments.
    pub fn to_swapped(self) -> Predicate {
        use Predicate::*;
        [Eq, Ne, GtU, GeU, LtU, LeU, GtS, GeS, LtS, LeS][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatWidth {
    Half,
    /// Two halves in a dword.
    PackedHalf,
    Single,
    /// `B64`.
    Double,
}

impl Op {
    /// Whether the result may differ between lanes even if its arguments do not.
    pub fn is_source_of_divergence(&self) -> bool {
        match self {
            Op::Input(Input::WorkItemId(_))
            | Op::CrossLane(..)
            | Op::Atomic(..)
            | Op::TemporalDivergenceCopy
            | Op::Call(_) => true,
            Op::InlineAsm { .. } => true,
            Op::Input(Input::Register(reg)) => reg.bank() != Bank::Sgpr,
            Op::Load(access) => matches!(access.space, AddressSpace::Private | AddressSpace::Flat),
            _ => false,
        }
    }

    /// Whether all lanes get the same value even if its arguments differ between them.
    pub fn is_always_uniform(&self) -> bool {
        matches!(self, Op::ReadFirstLane | Op::ReadLane | Op::Ballot)
    }

    /// Whether the node is in no block, and available everywhere.
    pub fn is_constant(&self) -> bool {
        matches!(self, Op::Const(_) | Op::Undef)
    }

    pub fn is_mfma(&self) -> bool {
        matches!(self, Op::CrossLane(opcode, _) if opcode.format() == Format::Mfma)
    }

    /// Whether the result is the address of the kernarg segment or of the dispatch packet.
    pub fn is_launch_data_pointer(&self) -> bool {
        matches!(self, Op::Input(Input::KernargPtr | Input::DispatchPtr))
    }

    /// The access of a load, a store or an atomic operation.
    pub fn get_access(&self) -> Option<&Access> {
        match self {
            Op::Load(access) | Op::Store(access) | Op::Atomic(_, access) => Some(access),
            _ => None,
        }
    }

    pub fn get_access_mut(&mut self) -> Option<&mut Access> {
        match self {
            Op::Load(access) | Op::Store(access) | Op::Atomic(_, access) => Some(access),
            _ => None,
        }
    }

    /// Whether the node must be kept even if its result is unused.
    pub fn has_side_effects(&self) -> bool {
        match self {
            Op::Load(access) => access.is_ordered(),
            Op::Store(_) | Op::Atomic(..) | Op::Fence { .. } | Op::ScalarIntrinsic(..) => true,
            Op::Call(_) | Op::ReturnValues | Op::StackPointer | Op::SetStackPointer => true,
            Op::InlineAsm { has_side_effects, .. } => *has_side_effects,
            _ => false,
        }
    }

    /// Whether the result depends only on the arguments, so that it may be computed wherever they are available.
    pub fn is_pure(&self) -> bool {
        !self.has_side_effects()
            && !matches!(
                self,
                Op::Phi
                    | Op::Input(_)
                    | Op::Load(_)
                    | Op::CrossLane(..)
                    | Op::ReadFirstLane
                    | Op::ReadLane
                    | Op::Ballot
                    | Op::TemporalDivergenceCopy
                    | Op::InlineAsm { .. }
            )
    }
}

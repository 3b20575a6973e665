//! Launch errors and runtime faults.

use std::fmt;

/// The error of a run that did not complete.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// The launch is invalid for the kernel, or exceeds the emulator's limits.
    #[error(transparent)]
    Launch(#[from] crate::error::Error),
    /// The kernel started and then faulted.
    #[error(transparent)]
    Fault(#[from] Box<Fault>),
}

/// An operation of a running kernel that would be incorrect or unpredictable on a GPU.
#[derive(Debug, thiserror::Error)]
#[error(
    "kernel '{}' at {address:#x}, `{instruction}`: {kind}: {detail} (group {group:?}, wave {wave})",
    kernel.escape_debug()
)]
#[non_exhaustive]
pub struct Fault {
    /// The kernel's name.
    pub kernel: String,
    /// The instruction's address as a disassembler shows it.
    pub address: u64,
    /// The instruction as assembly text.
    pub instruction: String,
    /// The rule that the instruction violated.
    pub kind: FaultKind,
    /// The registers or addresses concerned.
    pub detail: String,
    /// The work-group's id in each dimension.
    pub group: [u32; 3],
    /// The wave's index in its work-group.
    pub wave: usize,
}

/// The rules that the emulator enforces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FaultKind {
    /// A register was used before an `s_waitcnt` for the load that writes it.
    PendingLoad,
    /// Too few wait states separate two dependent instructions.
    MissedWaitState,
    /// A register is outside the allocation in the kernel descriptor.
    RegisterOutOfRange,
    /// An access lies outside every buffer, the group's LDS or the wave's scratch, or a jump leaves the code.
    OutOfBounds,
    /// An address lacks the alignment that the instruction needs.
    Misaligned,
    /// The bytes are not a valid instruction, or the emulator does not model it.
    UnknownInstruction,
    /// Waves wait at a barrier that another wave will never reach.
    StuckBarrier,
    /// The launch exceeded [`Launch::max_steps`](super::Launch::max_steps).
    StepBudget,
    /// The kernel executed `s_trap`.
    Trap,
    /// A dynamic stack grew beyond the size that the [`Launch`](super::Launch) gives it.
    StackOverflow,
    /// An operand has a register, a selection or a value that the hardware would interpret differently from the
    /// assembly text.
    InvalidOperand,
}

impl fmt::Display for FaultKind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            FaultKind::PendingLoad => "outstanding load",
            FaultKind::MissedWaitState => "missed wait state",
            FaultKind::RegisterOutOfRange => "register beyond the descriptor's count",
            FaultKind::OutOfBounds => "access out of bounds",
            FaultKind::Misaligned => "misaligned access",
            FaultKind::UnknownInstruction => "unknown instruction",
            FaultKind::StuckBarrier => "barrier that can never complete",
            FaultKind::StepBudget => "step budget exceeded",
            FaultKind::Trap => "trap",
            FaultKind::StackOverflow => "stack overflow",
            FaultKind::InvalidOperand => "invalid operand",
        })
    }
}

/// The kind and the detail of a fault, without its location. It is boxed so that hot-path results fit in a register.
#[derive(Debug)]
pub struct FaultCause(pub Box<(FaultKind, String)>);

impl FaultCause {
    #[cold]
    pub fn new(kind: FaultKind, detail: impl Into<String>) -> Self {
        FaultCause(Box::new((kind, detail.into())))
    }

    pub fn with_lane(mut self, lane: usize) -> Self {
        self.0.1 += &format!(", in lane {lane}");
        self
    }
}

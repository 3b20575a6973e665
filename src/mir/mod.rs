//! Machine IR: machine instructions in SSA form before allocation, and over physical registers after it.

mod dead_code;
mod fixed_operands;
mod info;
mod inline_asm;
mod liveness;
mod physical_function;
mod slot_indexes;
pub mod text;
mod verify;
mod virtual_function;

pub use dead_code::eliminate_dead_insts;
pub use fixed_operands::FixedOperands;
pub(crate) use info::FloatMode;
pub use info::{FunctionInfo, KernelInputs, RegisterLimits, SpillCounts, SymbolUses};
pub use liveness::{LiveRange, Liveness};
pub use physical_function::{Allocation, Origin, PhysicalBlock, PhysicalFunction, SpillLayout, is_exit_terminator};
pub use slot_indexes::{Loop, Position, SlotIndexes, get_loop_weight};
pub use verify::{Dominators, ProgramPoint, VerifyError, verify_function};
pub use virtual_function::{
    Block, BlockData, CfgKind, Phi, RegClass, Tuple, VReg, Value, VirtualFunction, VirtualInst,
};

/// A kernel or a device function, before or after register allocation.
#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    pub info: FunctionInfo,
    pub body: Body,
}

#[derive(Clone, Debug)]
pub enum Body {
    Virtual(VirtualFunction),
    Physical(PhysicalFunction),
}

//! EXEC masks: their insertion during instruction selection, and their optimization after register allocation.

mod lowering;
mod optimize;
mod pending;

pub use lowering::ExecMaskLowering;
pub use optimize::optimize_exec_masking;

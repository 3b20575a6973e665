//! The pass manager, and the passes that take a kernel or device function from IR to machine code.

mod branch_folding;
mod branch_relaxation;
mod clobber_masks;
mod dataflow;
pub mod emit;
mod exec_mask;
mod frame;
mod function_state;
mod hazards;
mod inline_asm;
mod instrumentation;
mod isel;
mod limit_propagation;
pub mod limits;
mod pass;
mod pass_manager;
mod pass_names;
mod peephole;
mod pipeline;
#[cfg(test)]
mod pipeline_tests;
mod pseudos;
mod schedule;
mod shift_bug;
#[cfg(test)]
mod testing;
mod waitcnt;

pub use clobber_masks::ClobberMasks;
pub use function_state::FunctionState;
pub use instrumentation::{Instrumentation, Timings};
pub use limit_propagation::{compute_min_call_limits, propagate_register_limits};
pub use pass::AllocationRecord;
pub use pass_manager::PassPipeline;
pub use pass_names::list_passes;

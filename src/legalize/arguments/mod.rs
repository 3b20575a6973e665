//! Argument layout: a kernel's kernarg segment, the calling convention's registers and stack, and the implicit inputs.

mod convention;
mod implicit;
mod kernel;

pub use convention::{ArgumentAssigner, MAX_RESULT_DWORDS};
pub use implicit::{ImplicitInput, ImplicitSet, ImplicitUses, KernelSources, PendingCall};
pub use implicit::{append_implicit_arguments, compute_required_inputs};
pub use kernel::{ArgumentLayout, KernelSignature, find_hidden_offset};

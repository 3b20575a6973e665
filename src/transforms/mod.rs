//! The IR passes. `src/codegen/pipeline.rs` gives their names and their order.
//!
//! A pass takes shared analyses from the cache in [`Function::analyses`](crate::ir::Function::analyses), and returns
//! those that are still valid. Each accepts any verified function, so that it can run alone.

mod annotate_noclobber;
mod bdce;
mod canonicalize_cfg;
mod dce;
mod fold_offsets;
mod freeze;
mod gcm;
mod gvn;
mod if_conversion;
mod indvars;
mod legalize_offsets;
mod load_store_vectorizer;
mod pre;
mod promote_alloca;
mod rewriter;
mod simplify_cfg;
mod simplify_phis;
mod slsr;
mod stack_arguments;
mod stack_layout;
mod tail_calls;
mod temporal_divergence;
mod waterfall;

pub use annotate_noclobber::annotate_noclobber;
pub use bdce::compute_demanded_bits;
pub use canonicalize_cfg::canonicalize_cfg;
pub use dce::eliminate_dead_code;
pub use fold_offsets::fold_offsets;
pub use freeze::lower_freezes;
pub use gcm::move_code;
pub use gvn::{PendingRewrites, number_values};
pub use if_conversion::convert_branches;
pub use indvars::align_induction_variables;
pub use legalize_offsets::legalize_offsets;
pub use load_store_vectorizer::vectorize_accesses;
pub use pre::eliminate_partial_redundancies;
pub use promote_alloca::promote_allocas;
pub use simplify_cfg::simplify_cfg;
pub use simplify_phis::simplify_phis;
pub use slsr::enable_strength_reduction;
pub use stack_arguments::lower_stack_arguments;
pub use stack_layout::{StackFrame, lay_out_stack};
pub use tail_calls::lower_tail_calls;
pub use temporal_divergence::lower_temporal_divergence;
pub use waterfall::{finish_divergence_lowering, insert_waterfall_loops};

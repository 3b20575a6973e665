//! The IR: a flat, index-based SSA form over dwords and booleans, with its analyses and its text form. It is
//! independent of LLVM.

mod access;
mod analyses;
mod builder;
mod call_graph;
mod cfg;
mod dominators;
mod edit;
mod fold;
mod function;
mod global_dce;
mod inline;
#[cfg(test)]
pub mod interpret;
mod known_bits;
mod labels;
mod layout;
mod lines;
mod local_aliases;
mod loops;
mod module;
mod op;
mod register_limits;
mod register_pressure;
pub mod text;
mod uniformity;
mod use_lists;
mod verify;

pub use access::{Access, AddressSpace, AtomicOp, Ordering, Scope};
pub use analyses::{Analyses, CachedUniformity, Preserved};
pub use builder::Builder;
pub use call_graph::{CallGraph, SymbolUses, collect_references, visit_reachable_symbols};
pub use cfg::{FlowGraph, compute_reverse_post_order, visit_depth_first};
pub use dominators::Dominators;
pub use edit::Replacements;
pub use function::{
    ArgumentLocation, Block, BlockData, CallSite, Function, Node, Origin, StackSlot, StackSlotData, Terminator, Value,
};
pub use known_bits::{KnownBits, get_bit_width, make_low_mask, sign_extend};
pub use labels::{Label, Labels};
pub use layout::CanonicalCfg;
pub use lines::{Lines, SourceMap};
pub use loops::{Loop, Loops};
pub use module::{Attributes, Definition, FunctionDefinition, Module, ModuleInfo, Pointer, Symbol, Variable};
pub use op::{FloatWidth, Input, Op, Predicate, Ty};
pub use register_limits::RegisterLimits;
pub use register_pressure::RegisterPressure;
pub use uniformity::{DivergentLoops, Uniformity};
pub use use_lists::UseLists;
pub use verify::verify_function;

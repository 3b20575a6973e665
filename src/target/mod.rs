//! The description of the GPUs: the [`Subtarget`], the opcode table, the encodings, assembly text and the calling
//! convention.

mod budget;
mod cache_policy;
mod codec;
mod constant;
mod constraints;
#[cfg_attr(not(feature = "llvm"), allow(dead_code, reason = "only the front end passes implicit inputs"))]
pub mod convention;
mod effects;
mod features;
mod generation;
pub mod inline_asm;
mod inst;
mod lane_mask;
mod legal;
mod opcode;
mod operand_type;
pub mod parse;
mod print;
mod reg;
mod reg_set;
mod rewrite;
mod scratch;
mod source_line;
mod spill_mark;
mod subtarget;
mod syntax;
mod table;
#[cfg(test)]
pub mod tests;
pub(crate) mod triple;
mod waitcnt;

pub use budget::{OccupancyLimiter, ResourceUsage};
pub use cache_policy::{CacheBits, CachePolicy, Scope};
pub use codec::{EncodeErrorKind, MAX_INST_DWORDS, decode, encode, get_encoded_size};
pub use constant::is_inline_integer;
pub use effects::RegRange;
pub use features::Features;
pub use generation::Encoding;
pub use inst::{ACCUMULATOR_SOURCE, Aliasing, Dpp, Form, Inst, Mods, Operand, Sdwa, SdwaSelect, SymbolId, SymbolPart};
pub use lane_mask::LaneMask;
pub use opcode::{Condition, Flags, Format, OpInfo};
pub use operand_type::{AllowedOperands, OperandKind, OperandType};
pub use print::{NameResolver, print_instruction};
pub use reg::{Bank, Reg};
pub use reg_set::{BankSet, RegSet};
pub use rewrite::shrink_instruction;
pub use scratch::Direction;
pub use source_line::SourceLine;
pub use spill_mark::SpillMark;
pub use subtarget::Subtarget;
pub use table::Opcode;
pub use waitcnt::{Counter, Waitcnt};

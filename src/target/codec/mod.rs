//! The table-driven instruction encoder and decoder.
//!
//! Both directions convert through [`fields::FieldValues`], which holds one integer per operand and modifier.
//! `families.rs` has a table for each encoding family that gives the bit positions of those fields in each format.

mod decode;
mod encode;
pub(super) mod families;
mod fields;
mod layout;
mod operand_code;
mod rules;

pub use decode::decode;
pub use encode::{EncodeErrorKind, encode, get_encoded_size};
pub use layout::MAX_INST_DWORDS;

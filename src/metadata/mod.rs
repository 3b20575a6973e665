//! The metadata that a code object provides to the runtime. [`read_metadata`](crate::read_metadata) returns the note as
//! these types.

mod argument;
mod descriptor;
mod note;
mod version2;
mod yaml;

pub use argument::{Access, AddressSpace, Argument, ValueKind};
pub(crate) use argument::{assign_argument_offsets, check_kernarg_size};
pub(crate) use descriptor::{Descriptor, FloatMode, UserSgprs};
pub use note::{CodeObjectVersion, Kernel, KernelKind, Metadata, Switch};
pub(crate) use version2::format_code_props;

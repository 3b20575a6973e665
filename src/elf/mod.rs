//! Code objects: reading, loading and writing.

mod bundle;
mod contents;
mod link;
mod load;
mod read;
mod relocation;
mod resolve;
mod structor_arrays;
mod write;

pub use bundle::for_each_code_object;
pub use contents::{Binding, Contents, Relocation, Section, SectionKind, SectionOffset, Symbol, Visibility};
pub use load::{Image, Region};
pub use read::{CodeObject, read_metadata};
pub use relocation::RelocationKind;
pub use structor_arrays::StructorArray;

/// The owner and type of the note that holds MessagePack metadata.
const METADATA_NOTE: (&[u8], u32) = (b"AMDGPU", 32);

/// `ELFOSABI_AMDGPU_HSA`.
const OS_ABI_HSA: u8 = 64;

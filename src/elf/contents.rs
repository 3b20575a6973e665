//! The contents of a code object, independent of whether the file is relocatable or shared.

use serde::{Deserialize, Serialize};

use super::RelocationKind;

#[derive(Clone, Debug, Default)]
pub struct Contents {
    /// `e_flags`: the processor and its features.
    pub flags: u32,
    /// The code object version minus 2.
    pub abi_version: u8,
    pub sections: Vec<Section>,
    pub symbols: Vec<Symbol>,
    /// The MessagePack of the metadata note.
    pub metadata: Vec<u8>,
}

/// The variants are in the layout order of a shared object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SectionKind {
    ReadOnly,
    Code,
    Data,
    /// Writable and zero-filled, with no bytes in the file.
    Bss,
    /// Not loaded.
    Debug,
}

#[derive(Clone, Debug)]
pub struct Section {
    pub name: String,
    pub kind: SectionKind,
    pub align: u64,
    pub size: u64,
    /// All `size` bytes, or none in a [`SectionKind::Bss`] section.
    pub bytes: Vec<u8>,
    pub relocations: Vec<Relocation>,
}

#[derive(Clone, Copy, Debug)]
pub struct Relocation {
    pub offset: u64,
    pub kind: RelocationKind,
    /// An index into [`Contents::symbols`].
    pub symbol: usize,
    pub addend: i64,
}

#[derive(Clone, Debug)]
pub struct Symbol {
    pub name: String,
    pub binding: Binding,
    pub visibility: Visibility,
    /// `None` if it is undefined.
    pub location: Option<SectionOffset>,
}

impl Symbol {
    /// Returns the unnamed symbol for the start of `section`.
    pub fn from_section(section: usize) -> Symbol {
        let location = Some(SectionOffset { section, offset: 0, size: 0 });
        Symbol { name: String::new(), binding: Binding::Local, visibility: Visibility::Default, location }
    }

    /// Whether the symbol's address is 0. Such a symbol is in no symbol table.
    pub(super) fn is_null(&self) -> bool {
        self.binding == Binding::Local && self.location.is_none()
    }

    /// Whether the symbol is an assembler-local label, which is omitted from the symbol table.
    pub(super) fn is_temporary(&self) -> bool {
        self.binding == Binding::Local && self.location.is_some() && self.name.starts_with(".L")
    }
}

#[derive(Clone, Copy, Debug)]
pub struct SectionOffset {
    /// An index into [`Contents::sections`].
    pub section: usize,
    pub offset: u64,
    pub size: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Binding {
    Local,
    Global,
    Weak,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Visibility {
    Default,
    Hidden,
    Protected,
}

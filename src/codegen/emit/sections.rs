//! Assigns the module's variables to sections, identically for objects and for assembly text.

use indexmap::IndexMap;

use crate::elf::{SectionKind, StructorArray};
use crate::ir::{Definition, Symbol, Variable};

pub const CODE_SECTION: &str = ".text";
/// Starts with the kernel descriptors, because some loaders expect them there.
pub const READ_ONLY_SECTION: &str = ".rodata";

pub struct DataSection<'a> {
    pub kind: SectionKind,
    /// Each variable with the index of its symbol.
    pub variables: Vec<(usize, &'a Variable)>,
}

pub fn group_variables_by_section(symbols: &[Symbol]) -> IndexMap<&str, DataSection<'_>> {
    let mut sections = IndexMap::new();
    for (index, symbol) in symbols.iter().enumerate() {
        if let Definition::Variable(variable) = &symbol.definition {
            let (name, kind) = select_section(variable);
            let section = sections.entry(name).or_insert(DataSection { kind, variables: Vec::new() });
            section.kind = section.kind.max(kind);
            section.variables.push((index, variable));
        }
    }
    sections
}

fn select_section(variable: &Variable) -> (&str, SectionKind) {
    // The loader relocates pointers, so even a constant that contains one must be writable.
    let (name, kind) = match (variable.writable, variable.pointers.is_empty()) {
        (false, true) => (READ_ONLY_SECTION, SectionKind::ReadOnly),
        (false, false) => (".data.rel.ro", SectionKind::Data),
        (true, _) if variable.is_zero_filled() => (".bss", SectionKind::Bss),
        (true, _) => (".data", SectionKind::Data),
    };
    // These names imply a section kind, which may not match the variable.
    let is_standard_name = |name: &str| {
        let standard_stems = ["text", "rodata", "data", "bss", "note", "got", "rela", "dynamic", "symtab", "strtab"];
        name.strip_prefix('.')
            .and_then(|name| name.split('.').next())
            .is_some_and(|stem| standard_stems.contains(&stem))
            || name.starts_with(".debug_")
    };
    match variable.section.as_deref() {
        Some(explicit_name) if StructorArray::from_section_name(explicit_name).is_some() => {
            (explicit_name, SectionKind::Data)
        }
        Some(explicit_name) if !is_standard_name(explicit_name) => (explicit_name, kind),
        _ => (name, kind),
    }
}

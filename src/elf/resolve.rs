//! The linker's steps before layout: symbol resolution, the global offset table and the section order.

use indexmap::IndexSet;

use super::{
    Binding, Contents, Relocation, RelocationKind, Section, SectionKind, SectionOffset, StructorArray, Symbol,
    Visibility,
};
use crate::error::{Error, Result};

impl Symbol {
    pub(super) fn is_exported(&self) -> bool {
        self.binding != Binding::Local
    }

    /// Whether the loader looks the symbol up by name.
    pub(super) fn is_bound_at_load(&self) -> bool {
        self.is_exported() && (self.visibility == Visibility::Default || self.location.is_none())
    }
}

impl Contents {
    /// Defines the undefined symbols that mark the start and end of `.init_array` and `.fini_array`.
    pub(super) fn define_array_bounds(&mut self) {
        for index in 0..self.symbols.len() {
            let symbol = &self.symbols[index];
            let Some((array, is_end)) =
                StructorArray::from_boundary_symbol(&symbol.name).filter(|_| symbol.location.is_none())
            else {
                continue;
            };
            let is_array_section = |&section: &usize| {
                StructorArray::from_section_name(&self.sections[section].name)
                    .is_some_and(|(section_array, _)| section_array == array)
            };
            let mut array_sections = self.list_sections(SectionKind::Data).filter(is_array_section);
            let location = match if is_end { array_sections.next_back() } else { array_sections.next() } {
                Some(section) => {
                    SectionOffset { section, offset: if is_end { self.sections[section].size } else { 0 }, size: 0 }
                }
                None => SectionOffset { section: 0, offset: 0, size: 0 },
            };
            let symbol = &mut self.symbols[index];
            (symbol.location, symbol.visibility) = (Some(location), Visibility::Hidden);
        }
    }

    /// Makes hidden symbols local, and resolves undefined weak symbols to null: the HSA loader registers every
    /// non-local symbol, and rejects a weak one that is undefined.
    ///
    /// Any other undefined symbol is an error, unless `allow_undefined` is set and it is not hidden.
    pub(super) fn resolve_symbols(&mut self, allow_undefined: bool) -> Result<()> {
        let mut undefined_names = Vec::new();
        for symbol in self.symbols.iter_mut().filter(|symbol| symbol.is_exported()) {
            match (symbol.location, symbol.binding, symbol.visibility) {
                (Some(_), _, Visibility::Hidden) | (None, Binding::Weak, _) => symbol.binding = Binding::Local,
                (Some(_), ..) => {}
                (None, _, Visibility::Default | Visibility::Protected) if allow_undefined => {}
                (None, ..) => undefined_names.push(format!("'{}'", symbol.name.escape_debug())),
            }
        }
        if undefined_names.is_empty() {
            return Ok(());
        }
        let (names, verb) = (undefined_names.join(", "), if undefined_names.len() == 1 { "is" } else { "are" });
        let hint = if allow_undefined {
            "the loader cannot resolve a hidden symbol"
        } else {
            "pass the library with the definition to --link, or pass --allow-undefined to leave it to the loader"
        };
        Err(Error::invalid(format!("{names} {verb} undefined; {hint}")))
    }

    /// Adds the global offset table as the last section, and returns the symbol of each of its entries.
    pub(super) fn add_got(&mut self) -> IndexSet<usize> {
        let relocations = self.sections.iter().flat_map(|section| &section.relocations);
        let got: IndexSet<_> = relocations.filter(|entry| entry.kind.uses_got()).map(|entry| entry.symbol).collect();
        if !got.is_empty() {
            let build_relocation =
                |(offset, &symbol)| Relocation { offset, kind: RelocationKind::Abs64, symbol, addend: 0 };
            self.sections.push(Section {
                name: ".got".to_owned(),
                kind: SectionKind::Data,
                align: 8,
                size: 8 * got.len() as u64,
                bytes: vec![0; 8 * got.len()],
                relocations: (0..).step_by(8).zip(&got).map(build_relocation).collect(),
            });
        }
        got
    }

    /// Returns the indices of the sections of `kind`, in address order.
    pub(super) fn list_sections(&self, kind: SectionKind) -> std::vec::IntoIter<usize> {
        let mut sections: Vec<_> =
            (0..self.sections.len()).filter(|&index| self.sections[index].kind == kind).collect();
        sections.sort_by_key(|&index| StructorArray::from_section_name(&self.sections[index].name));
        sections.into_iter()
    }

    /// Whether the value of the relocation `entry` in `section` depends on the load address.
    pub(super) fn is_dynamic(&self, section: &Section, entry: &Relocation) -> bool {
        !entry.kind.is_pc_relative() && section.kind != SectionKind::Debug && !self.symbols[entry.symbol].is_null()
    }

    /// Returns the relocations that the loader applies, each with the index of its section.
    pub(super) fn list_dynamic_relocations(&self) -> impl Iterator<Item = (usize, &Relocation)> {
        let sections = self.sections.iter().enumerate();
        sections
            .flat_map(|(index, section)| section.relocations.iter().map(move |entry| (index, entry)))
            .filter(|&(index, entry)| self.is_dynamic(&self.sections[index], entry))
    }
}

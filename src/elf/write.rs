//! Writes a relocatable object, and the parts that a shared object has in common with one.

use object::write::StringId;
use object::write::elf::{FileHeader, Rel, SectionHeader, SectionIndex, Sym, Writer};
use object::{Endianness, elf};
use rustc_hash::FxHashMap;

use super::{Binding, Contents, METADATA_NOTE, OS_ABI_HSA, Relocation, SectionKind, StructorArray, Symbol, Visibility};
use crate::error::{Error, Result};

/// A section's file offset and virtual address.
#[derive(Clone, Copy, Default)]
pub(super) struct SectionPosition {
    pub offset: u64,
    pub address: u64,
}

/// The state of an ELF file between reserving its parts and writing them.
pub(super) struct ElfWriter<'a> {
    pub writer: Writer<'a>,
    contents: &'a Contents,
    note: Vec<u8>,
    note_name: StringId,
    pub note_offset: u64,
    sections: Vec<(SectionIndex, StringId)>,
    pub positions: Vec<SectionPosition>,
    /// The symbol table's entries, with local symbols first as ELF requires.
    symbol_order: Vec<(usize, StringId)>,
}

impl Contents {
    /// Rewrites each relocation against a temporary symbol to use the symbol of its section.
    fn relocate_against_section_symbols(&mut self) {
        let mut section_symbols = FxHashMap::default();
        for relocation in self.sections.iter_mut().flat_map(|section| &mut section.relocations) {
            let symbol = &self.symbols[relocation.symbol];
            if let Some(location) = symbol.location.filter(|_| symbol.is_temporary()) {
                relocation.addend = relocation.addend.wrapping_add_unsigned(location.offset);
                relocation.symbol = *section_symbols.entry(location.section).or_insert_with(|| {
                    self.symbols.push(Symbol::from_section(location.section));
                    self.symbols.len() - 1
                });
            }
        }
    }

    pub fn into_relocatable(mut self) -> Result<Vec<u8>> {
        self.relocate_against_section_symbols();
        let list_relocated_sections =
            || self.sections.iter().enumerate().filter(|(_, section)| !section.relocations.is_empty());
        let table_names: Vec<_> =
            list_relocated_sections().map(|(_, section)| format!(".rela{}", section.name)).collect();
        let mut bytes = Vec::new();
        let mut file = ElfWriter::new(&self, &mut bytes);
        file.reserve_note();
        for index in 0..self.sections.len() {
            file.reserve_section(index);
        }
        let mut tables = Vec::new();
        for ((index, section), name) in list_relocated_sections().zip(&table_names) {
            file.writer.reserve_section_index();
            let offset = file.writer.reserve_relocations(section.relocations.len(), true);
            tables.push((index, file.writer.add_section_name(name.as_bytes()), offset));
        }
        file.reserve_tables(false)?;

        file.write_header(elf::ET_REL)?;
        file.write_note();
        for index in 0..self.sections.len() {
            file.write_section(index);
        }
        let mut symbol_indices = vec![0; self.symbols.len()];
        for (table_index, &(symbol, _)) in (1..).zip(&file.symbol_order) {
            symbol_indices[symbol] = table_index;
        }
        for &Relocation { offset, kind, symbol, addend } in
            list_relocated_sections().flat_map(|(_, section)| &section.relocations)
        {
            let r_type = elf::RelocationType(kind as u32);
            file.writer.write_align_relocation();
            file.writer.write_relocation(
                true,
                &Rel { r_offset: offset, r_sym: symbol_indices[symbol], r_type, r_addend: addend },
            );
        }
        file.write_tables(false, |file| {
            let symbols = file.writer.symtab_index();
            for (index, name, offset) in tables {
                let count = self.sections[index].relocations.len();
                file.writer.write_relocation_section_header(name, file.sections[index].0, symbols, offset, count, true);
            }
        });
        drop(file);
        Ok(bytes)
    }
}

/// Encodes the metadata note: sizes, type, owner and `description`, each padded to 4 bytes.
fn encode_note(description: &[u8]) -> Vec<u8> {
    let (owner, kind) = METADATA_NOTE;
    let mut record = [owner.len() as u32 + 1, description.len() as u32, kind].map(u32::to_le_bytes).concat();
    record.extend_from_slice(owner);
    record.resize((record.len() + 1).next_multiple_of(4), 0);
    record.extend_from_slice(description);
    record.resize(record.len().next_multiple_of(4), 0);
    record
}

impl<'a> ElfWriter<'a> {
    /// Assigns section indices: the note, the sections of `contents`, those that the caller adds, and last the tables.
    pub fn new(contents: &'a Contents, bytes: &'a mut Vec<u8>) -> ElfWriter<'a> {
        let mut writer = Writer::new(Endianness::Little, true, bytes);
        writer.reserve_file_header();
        writer.reserve_section_index();
        let note_name = writer.add_section_name(b".note");
        let sections = contents.sections.iter();
        let sections =
            sections.map(|section| (writer.reserve_section_index(), writer.add_section_name(section.name.as_bytes())));
        ElfWriter {
            sections: sections.collect(),
            writer,
            contents,
            note: encode_note(&contents.metadata),
            note_name,
            note_offset: 0,
            positions: vec![SectionPosition::default(); contents.sections.len()],
            symbol_order: Vec::new(),
        }
    }

    pub fn get_note_size(&self) -> u64 {
        self.note.len() as u64
    }

    pub fn reserve_note(&mut self) {
        self.note_offset = self.writer.reserve(self.get_note_size(), 4);
    }

    pub fn reserve_section(&mut self, index: usize) {
        let section = &self.contents.sections[index];
        self.positions[index].offset = self.writer.reserve(section.bytes.len() as u64, section.align);
    }

    pub fn get_section_index(&self, symbol: &Symbol) -> Option<SectionIndex> {
        symbol.location.map(|location| self.sections[location.section].0)
    }

    pub fn get_symbol_address(&self, symbol: &Symbol) -> Option<u64> {
        symbol.location.map(|location| self.positions[location.section].address + location.offset)
    }

    /// Reserves the symbol table, the string tables and the section headers.
    pub fn reserve_tables(&mut self, is_loaded: bool) -> Result<()> {
        self.writer.reserve_null_symbol_index();
        for is_local in [true, false] {
            for (index, symbol) in self.contents.symbols.iter().enumerate() {
                // Section symbols exist only for relocations.
                let is_omitted = symbol.is_temporary() || symbol.is_null() || is_loaded && symbol.name.is_empty();
                if (symbol.binding == Binding::Local) == is_local && !is_omitted {
                    self.writer.reserve_symbol_index(self.get_section_index(symbol));
                    self.symbol_order.push((index, self.writer.add_string(symbol.name.as_bytes())));
                }
            }
        }
        self.writer.reserve_symtab_section_index();
        self.writer.reserve_strtab_section_index();
        self.writer.reserve_shstrtab_section_index();
        self.writer.reserve_symtab();
        self.writer.reserve_strtab().map_err(Error::internal)?;
        self.writer.reserve_shstrtab().map_err(Error::internal)?;
        self.writer.reserve_section_headers();
        Ok(())
    }

    pub fn write_header(&mut self, e_type: elf::FileType) -> Result<()> {
        let header = FileHeader {
            os_abi: elf::OsAbi(OS_ABI_HSA),
            abi_version: self.contents.abi_version,
            e_type,
            e_machine: elf::EM_AMDGPU,
            e_entry: 0,
            e_flags: elf::FileFlags(self.contents.flags),
        };
        self.writer.write_file_header(&header).map_err(Error::internal)
    }

    pub fn write_note(&mut self) {
        self.writer.pad_until(self.note_offset);
        self.writer.write(&self.note);
    }

    fn write_section(&mut self, index: usize) {
        self.writer.pad_until(self.positions[index].offset);
        self.writer.write(&self.contents.sections[index].bytes);
    }

    pub fn build_symbol_entry(&self, symbol: &Symbol, st_name: u32) -> Sym {
        let binding = match symbol.binding {
            Binding::Local => elf::STB_LOCAL,
            Binding::Global => elf::STB_GLOBAL,
            Binding::Weak => elf::STB_WEAK,
        };
        let kind = match symbol.location.map(|location| self.contents.sections[location.section].kind) {
            None => elf::STT_NOTYPE,
            Some(_) if symbol.name.is_empty() => elf::STT_SECTION,
            Some(_) if StructorArray::from_boundary_symbol(&symbol.name).is_some() => elf::STT_NOTYPE,
            Some(SectionKind::Code) => elf::STT_FUNC,
            Some(_) => elf::STT_OBJECT,
        };
        let visibility = match symbol.visibility {
            Visibility::Default => elf::STV_DEFAULT,
            Visibility::Hidden => elf::STV_HIDDEN,
            Visibility::Protected => elf::STV_PROTECTED,
        };
        Sym {
            section: self.get_section_index(symbol).map(|index| index.0),
            st_name,
            st_info: elf::SymbolInfo::new(binding, kind),
            st_other: elf::SymbolOther(visibility.0),
            st_shndx: elf::SHN_UNDEF,
            st_value: self.get_symbol_address(symbol).unwrap_or(0),
            st_size: symbol.location.map_or(0, |location| location.size),
        }
    }

    pub fn write_section_header(&mut self, name: StringId, header: SectionHeader) {
        let sh_name = self.writer.section_name_offset(Some(name));
        self.writer.write_section_header(&SectionHeader { sh_name, ..header });
    }

    /// Writes the tables that [`ElfWriter::reserve_tables`] reserved. `write_extra_headers` writes the headers of the
    /// sections that the caller added.
    pub fn write_tables(&mut self, is_loaded: bool, write_extra_headers: impl FnOnce(&mut Self)) {
        let contents = self.contents;
        self.writer.write_null_symbol();
        for &(index, name) in &self.symbol_order {
            let entry = self.build_symbol_entry(&contents.symbols[index], self.writer.string_offset(Some(name)));
            self.writer.write_symbol(&entry);
        }
        self.writer.write_strtab();
        self.writer.write_shstrtab();

        self.writer.write_null_section_header();
        let note = SectionPosition { offset: self.note_offset, address: if is_loaded { self.note_offset } else { 0 } };
        self.write_section_header(self.note_name, build_allocated_header(elf::SHT_NOTE, note, self.get_note_size(), 4));
        for (index, section) in contents.sections.iter().enumerate() {
            let sh_type = match (section.kind, StructorArray::from_section_name(&section.name)) {
                (SectionKind::Bss, _) => elf::SHT_NOBITS,
                (_, Some((array, _))) => array.get_section_type(),
                _ => elf::SHT_PROGBITS,
            };
            let mut header = build_allocated_header(sh_type, self.positions[index], section.size, section.align);
            match section.kind {
                SectionKind::ReadOnly => {}
                SectionKind::Debug => header.sh_flags = Default::default(),
                SectionKind::Code => header.sh_flags |= elf::SHF_EXECINSTR,
                SectionKind::Data | SectionKind::Bss => header.sh_flags |= elf::SHF_WRITE,
            }
            self.write_section_header(self.sections[index].1, header);
        }
        write_extra_headers(self);
        let local_count =
            self.symbol_order.partition_point(|&(index, _)| contents.symbols[index].binding == Binding::Local);
        self.writer.write_symtab_section_header(1 + local_count as u32);
        self.writer.write_strtab_section_header();
        self.writer.write_shstrtab_section_header();
    }
}

/// Returns the header, without a name, of an allocated read-only section.
pub(super) fn build_allocated_header(
    sh_type: elf::SectionType,
    position: SectionPosition,
    size: u64,
    align: u64,
) -> SectionHeader {
    SectionHeader {
        sh_name: 0,
        sh_type,
        sh_flags: elf::SHF_ALLOC,
        sh_addr: position.address,
        sh_offset: position.offset,
        sh_size: size,
        sh_link: 0,
        sh_info: 0,
        sh_addralign: align,
        sh_entsize: 0,
    }
}

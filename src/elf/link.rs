//! Links a code object's contents into a shared object that the HSA runtime loads.

use indexmap::IndexSet;
use object::elf;
use object::write::elf::{ProgramHeader, Rel, SectionHeader};

use super::write::{ElfWriter, SectionPosition, build_allocated_header};
use super::{Contents, Relocation, RelocationKind, SectionKind};
use crate::error::{Error, Result};

const PAGE_SIZE: u64 = 0x1000;
const SYMBOL_SIZE: u64 = size_of::<elf::Sym64<object::LittleEndian>>() as u64;
const RELOCATION_SIZE: u64 = size_of::<elf::Rela64<object::LittleEndian>>() as u64;
const DYNAMIC_ENTRY_SIZE: u64 = size_of::<elf::Dyn64<object::LittleEndian>>() as u64;

impl Contents {
    /// Links the contents. If `allow_undefined` is set, undefined symbols are left to the loader.
    pub fn into_shared_object(mut self, allow_undefined: bool) -> Result<Vec<u8>> {
        self.define_array_bounds();
        self.resolve_symbols(allow_undefined)?;
        let got = self.add_got();
        let mut bytes = Vec::new();
        Linker::new(&self, got, &mut bytes)?.write_shared_object()?;
        Ok(bytes)
    }
}

/// The first segment maps the start of the file at address 0, so the dynamic tables' offsets are also addresses.
struct Linker<'a> {
    file: ElfWriter<'a>,
    contents: &'a Contents,
    got: IndexSet<usize>,
    /// The dynamic symbol table, after its null entry.
    exported: IndexSet<usize>,
    relocation_count: u64,
    dynsym_offset: u64,
    hash_offset: u64,
    dynstr_offset: u64,
    rela_offset: u64,
    dynamic: SectionPosition,
    segments: Vec<ProgramHeader>,
}

impl<'a> Linker<'a> {
    fn new(contents: &'a Contents, got: IndexSet<usize>, bytes: &'a mut Vec<u8>) -> Result<Linker<'a>> {
        let mut file = ElfWriter::new(contents, bytes);
        let has_code = contents.list_sections(SectionKind::Code).next().is_some();
        file.writer.reserve_program_headers(4 + u32::from(has_code));
        file.reserve_note();

        let exported: IndexSet<_> =
            (0..contents.symbols.len()).filter(|&index| contents.symbols[index].is_exported()).collect();
        let writer = &mut file.writer;
        writer.require_dynstr();
        writer.reserve_null_dynamic_symbol_index();
        for &symbol in &exported {
            writer.reserve_dynamic_symbol_index();
            writer.add_dynamic_string(contents.symbols[symbol].name.as_bytes());
        }
        let entry_count = writer.dynamic_symbol_count();
        let relocation_count = contents.list_dynamic_relocations().count();
        let mut linker = Linker {
            dynsym_offset: writer.reserve_dynsym(),
            hash_offset: writer.reserve_hash(entry_count, entry_count),
            dynstr_offset: writer.reserve_dynstr().map_err(Error::internal)?,
            rela_offset: writer.reserve_relocations(relocation_count, true),
            relocation_count: relocation_count as u64,
            dynamic: SectionPosition::default(),
            segments: Vec::new(),
            file,
            contents,
            got,
            exported,
        };
        linker.lay_out_segments(has_code);
        contents.list_sections(SectionKind::Debug).for_each(|index| linker.file.reserve_section(index));
        Ok(linker)
    }

    /// The difference between address and file offset grows by one page for each segment, so that no two segments share
    /// a page.
    fn lay_out_segments(&mut self, has_code: bool) {
        let page_size = self.contents.sections.iter().map(|section| section.align).fold(PAGE_SIZE, u64::max);
        self.lay_out_sections(SectionKind::ReadOnly, 0);
        self.add_segment(elf::PT_LOAD, elf::PF_R, SectionPosition::default(), page_size);

        let offset = self.file.writer.reserved_len();
        self.lay_out_sections(SectionKind::Code, page_size);
        if has_code {
            self.add_segment(
                elf::PT_LOAD,
                elf::PF_R | elf::PF_X,
                SectionPosition { offset, address: offset + page_size },
                page_size,
            );
        }

        let dynamic_entry_count = self.build_dynamic_entries().len();
        let offset = self.file.writer.reserve_dynamic(dynamic_entry_count);
        self.dynamic = SectionPosition { offset, address: offset + 2 * page_size };
        self.lay_out_sections(SectionKind::Data, 2 * page_size);
        let offset = self.file.writer.reserved_len();
        let mut end = offset + 2 * page_size;
        for index in self.contents.list_sections(SectionKind::Bss) {
            let section = &self.contents.sections[index];
            let address = end.next_multiple_of(section.align);
            self.file.positions[index] = SectionPosition { offset, address };
            end = address + section.size;
        }
        let start = self.dynamic;
        self.add_segment(elf::PT_LOAD, elf::PF_R | elf::PF_W, start, page_size).p_memsz = end - start.address;

        let note = SectionPosition { offset: self.file.note_offset, address: self.file.note_offset };
        for (kind, flags, start, size, align) in [
            (elf::PT_DYNAMIC, elf::PF_R | elf::PF_W, start, dynamic_entry_count as u64 * DYNAMIC_ENTRY_SIZE, 8),
            (elf::PT_NOTE, elf::PF_R, note, self.file.get_note_size(), 4),
        ] {
            let segment = self.add_segment(kind, flags, start, align);
            (segment.p_filesz, segment.p_memsz) = (size, size);
        }
    }

    fn lay_out_sections(&mut self, kind: SectionKind, address_delta: u64) {
        for index in self.contents.list_sections(kind) {
            self.file.reserve_section(index);
            self.file.positions[index].address = self.file.positions[index].offset + address_delta;
        }
    }

    /// Adds a segment from the given position to the end of the reserved bytes.
    fn add_segment(
        &mut self,
        p_type: elf::ProgramType,
        p_flags: elf::ProgramFlags,
        SectionPosition { offset, address }: SectionPosition,
        p_align: u64,
    ) -> &mut ProgramHeader {
        let (size, index) = (self.file.writer.reserved_len() - offset, self.segments.len());
        self.segments.push(ProgramHeader {
            p_type,
            p_flags,
            p_offset: offset,
            p_vaddr: address,
            p_paddr: address,
            p_filesz: size,
            p_memsz: size,
            p_align,
        });
        &mut self.segments[index]
    }

    fn build_dynamic_entries(&self) -> Vec<(elf::DynamicTag, u64)> {
        let mut entries = vec![
            (elf::DT_SYMTAB, self.dynsym_offset),
            (elf::DT_SYMENT, SYMBOL_SIZE),
            (elf::DT_STRTAB, self.dynstr_offset),
            (elf::DT_STRSZ, self.file.writer.dynstr_len().into()),
            (elf::DT_HASH, self.hash_offset),
        ];
        if self.relocation_count > 0 {
            entries.push((elf::DT_RELA, self.rela_offset));
            entries.push((elf::DT_RELASZ, self.relocation_count * RELOCATION_SIZE));
            entries.push((elf::DT_RELAENT, RELOCATION_SIZE));
        }
        entries.push((elf::DT_NULL, 0));
        entries
    }

    fn write_shared_object(mut self) -> Result<()> {
        let writer = &mut self.file.writer;
        let symbol_table = writer.reserve_dynsym_section_index();
        writer.reserve_hash_section_index();
        writer.reserve_dynstr_section_index();
        writer.reserve_dynamic_section_index();
        let relocations_name = (self.relocation_count > 0).then(|| {
            writer.reserve_section_index();
            writer.add_section_name(b".rela.dyn")
        });
        self.file.reserve_tables(true)?;

        self.file.write_header(elf::ET_DYN)?;
        self.file.writer.write_align_program_headers();
        for segment in &self.segments {
            self.file.writer.write_program_header(segment);
        }
        self.file.write_note();
        self.write_dynamic_symbols();
        self.write_dynamic_relocations()?;
        self.write_sections(SectionKind::ReadOnly)?;
        self.write_sections(SectionKind::Code)?;
        self.file.writer.write_align_dynamic();
        for (tag, value) in self.build_dynamic_entries() {
            self.file.writer.write_dynamic(tag, value).map_err(Error::internal)?;
        }
        self.write_sections(SectionKind::Data)?;
        self.write_sections(SectionKind::Debug)?;

        self.file.write_tables(true, |file| {
            file.writer.write_dynsym_section_header(self.dynsym_offset, 1);
            file.writer.write_hash_section_header(self.hash_offset);
            file.writer.write_dynstr_section_header(self.dynstr_offset);
            file.writer.write_dynamic_section_header(self.dynamic.address);
            if let Some(name) = relocations_name {
                let position = SectionPosition { offset: self.rela_offset, address: self.rela_offset };
                let header =
                    build_allocated_header(elf::SHT_RELA, position, self.relocation_count * RELOCATION_SIZE, 8);
                let header = SectionHeader { sh_link: symbol_table.0, sh_entsize: RELOCATION_SIZE, ..header };
                file.write_section_header(name, header);
            }
        });
        Ok(())
    }

    fn write_dynamic_symbols(&mut self) {
        let (file, symbols) = (&mut self.file, &self.contents.symbols);
        file.writer.write_null_dynamic_symbol();
        for &index in &self.exported {
            let name = file.writer.get_dynamic_string(symbols[index].name.as_bytes());
            let entry = file.build_symbol_entry(&symbols[index], file.writer.dynamic_string_offset(Some(name)));
            file.writer.write_dynamic_symbol(&entry);
        }
        let entry_count = file.writer.dynamic_symbol_count();
        file.writer.write_hash(entry_count, entry_count, |entry| {
            Some(elf::hash(symbols[self.exported[entry.checked_sub(1)? as usize]].name.as_bytes()))
        });
        file.writer.write_dynstr();
    }

    fn resolve_symbol_address(&self, symbol: usize) -> Result<u64> {
        let symbol = &self.contents.symbols[symbol];
        self.file.get_symbol_address(symbol).or(symbol.is_null().then_some(0)).ok_or_else(|| {
            let name = symbol.name.escape_debug();
            Error::invalid(format!("'{name}' is undefined, and is declared in a way that the loader cannot resolve"))
        })
    }

    fn write_dynamic_relocations(&mut self) -> Result<()> {
        for (section, &Relocation { offset, kind, symbol, addend }) in self.contents.list_dynamic_relocations() {
            let (kind, r_sym, r_addend) = match self.exported.get_index_of(&symbol) {
                Some(index) if self.contents.symbols[symbol].is_bound_at_load() => (kind, index as u32 + 1, addend),
                _ => {
                    (RelocationKind::Relative64, 0, addend.wrapping_add_unsigned(self.resolve_symbol_address(symbol)?))
                }
            };
            let (r_offset, r_type) = (self.file.positions[section].address + offset, elf::RelocationType(kind as u32));
            self.file.writer.write_align_relocation();
            self.file.writer.write_relocation(true, &Rel { r_offset, r_sym, r_type, r_addend });
        }
        Ok(())
    }

    /// Writes the sections of `kind`, with their static relocations applied.
    fn write_sections(&mut self, kind: SectionKind) -> Result<()> {
        let got_address = self.file.positions.last().map_or(0, |got| got.address);
        for index in self.contents.list_sections(kind) {
            let (section, position) = (&self.contents.sections[index], self.file.positions[index]);
            let mut bytes = section.bytes.clone();
            for entry in section.relocations.iter().filter(|entry| !self.contents.is_dynamic(section, entry)) {
                let target = match self.got.get_index_of(&entry.symbol) {
                    Some(slot) if entry.kind.uses_got() => got_address + 8 * slot as u64,
                    _ => self.resolve_symbol_address(entry.symbol)?,
                };
                let (field, field_address) = (&mut bytes[entry.offset as usize..], position.address + entry.offset);
                let patched = entry.kind.patch_field(field, field_address, target, entry.addend);
                patched.ok_or_else(|| {
                    Error::internal(format!("the relocation at offset {} is outside {}", entry.offset, section.name))
                })?;
            }
            self.file.writer.pad_until(position.offset);
            self.file.writer.write(&bytes);
        }
        Ok(())
    }
}

//! Lays out a code object in memory and relocates it, as the HSA loader would.

use std::collections::BTreeMap;
use std::ops::Range;

use indexmap::IndexSet;
use object::read::elf::{FileHeader, ProgramHeader, Rela, SectionHeader, Sym, SymbolTable};
use object::{LittleEndian as Le, SymbolIndex, elf};

use super::read::{Header, build_corruption_error};
use super::{CodeObject, RelocationKind, StructorArray};
use crate::error::{Error, Result};

/// Bounds the allocation that a corrupt size can cause.
const MAX_IMAGE_BYTES: u64 = 1 << 30;

/// A loaded code object. Offsets are relative to its load address.
#[derive(Clone, Debug, Default)]
pub struct Image {
    pub bytes: Vec<u8>,
    pub regions: Vec<Region>,
    symbols: Vec<(Box<[u8]>, usize)>,
}

/// A segment of a shared object, or a section of a relocatable one.
#[derive(Clone, Debug)]
pub struct Region {
    pub range: Range<usize>,
    pub writable: bool,
    pub executable: bool,
}

impl Image {
    /// Returns the offset of the defined symbol `name`.
    pub fn find_symbol(&self, name: &str) -> Option<usize> {
        self.symbols.iter().find(|symbol| *symbol.0 == *name.as_bytes()).map(|symbol| symbol.1)
    }

    /// Maps `size` bytes at offset `start`: `data`, followed by zeros.
    fn map_region(&mut self, start: u64, size: u64, data: &[u8], writable: bool, executable: bool) -> Result<()> {
        let end = start.checked_add(size).filter(|&end| end <= MAX_IMAGE_BYTES);
        let end = end.ok_or_else(|| {
            Error::unsupported(format!(
                "a code object that takes more than 1 GiB of memory: {size} bytes at {start:#x}"
            ))
        })?;
        let range = start as usize..end as usize;
        self.bytes.resize(self.bytes.len().max(range.end), 0);
        let destination = self.bytes[range.clone()].get_mut(..data.len());
        destination
            .ok_or_else(|| build_corruption_error(format!("a segment of {size} bytes contains {} bytes", data.len())))?
            .copy_from_slice(data);
        self.regions.push(Region { range, writable, executable });
        Ok(())
    }
}

struct Loader<'a> {
    object: &'a CodeObject<'a>,
    base: u64,
    is_shared: bool,
    /// In a relocatable object, the offset of each section that is loaded.
    section_starts: Vec<Option<u64>>,
    /// In a relocatable object, the offset range of each constructor or destructor array.
    arrays: BTreeMap<StructorArray, Range<u64>>,
    image: Image,
}

impl CodeObject<'_> {
    /// Loads the file at address `base`. A relocatable object is also linked, and gets a global offset table.
    pub fn load_image(&self, base: u64) -> Result<Image> {
        let is_shared = self.header.e_type(Le) != elf::ET_REL;
        let mut loader = Loader {
            object: self,
            base,
            is_shared,
            section_starts: Vec::new(),
            arrays: BTreeMap::new(),
            image: Image::default(),
        };
        if is_shared { loader.map_segments() } else { loader.map_sections() }?;
        loader.collect_symbols()?;
        loader.apply_relocations()?;
        Ok(loader.image)
    }
}

impl Loader<'_> {
    fn map_segments(&mut self) -> Result<()> {
        let CodeObject { header, bytes, .. } = *self.object;
        for segment in header.program_headers(Le, bytes).map_err(build_corruption_error)? {
            if segment.p_type(Le) == elf::PT_LOAD {
                let data = segment.data(Le, bytes).map_err(|()| {
                    let (offset, size) = segment.file_range(Le);
                    build_corruption_error(format!("the segment of {size} bytes at {offset:#x} is outside the file"))
                })?;
                let has_flag = |flag| segment.p_flags(Le).contains(flag);
                self.image.map_region(
                    segment.p_vaddr(Le),
                    segment.p_memsz(Le),
                    data,
                    has_flag(elf::PF_W),
                    has_flag(elf::PF_X),
                )?;
            }
        }
        Ok(())
    }

    fn map_sections(&mut self) -> Result<()> {
        let table = &self.object.sections;
        let get_sort_key =
            |section| StructorArray::from_section_name(str::from_utf8(table.section_name(Le, section).ok()?).ok()?);
        let mut sections: Vec<_> =
            table.enumerate().map(|(index, section)| (get_sort_key(section), index.0, section)).collect();
        sections.sort_by_key(|&(sort_key, ..)| sort_key);
        self.section_starts.resize(table.len(), None);
        for (sort_key, index, section) in sections {
            let has_flag = |flag| section.sh_flags(Le).contains(flag);
            if !has_flag(elf::SHF_ALLOC) {
                continue;
            }
            let start = (self.image.bytes.len() as u64).next_multiple_of(section.sh_addralign(Le).max(1));
            let data = section.data(Le, self.object.bytes).map_err(build_corruption_error)?;
            self.image.map_region(
                start,
                section.sh_size(Le),
                data,
                has_flag(elf::SHF_WRITE),
                has_flag(elf::SHF_EXECINSTR),
            )?;
            self.section_starts[index] = Some(start);
            if let Some((array, _)) = sort_key {
                self.arrays.entry(array).or_insert(start..start).end = start + section.sh_size(Le);
            }
        }
        Ok(())
    }

    /// Returns the offset of `name`, if it is an array boundary that a linker would define.
    fn find_array_boundary(&self, name: &[u8]) -> Option<u64> {
        let (array, is_end) = StructorArray::from_boundary_symbol(str::from_utf8(name).ok()?)?;
        Some(self.arrays.get(&array).map_or(0, |range| if is_end { range.end } else { range.start }))
    }

    /// Returns the offset to which the addresses in section `index` are relative, if the section is loaded.
    fn get_section_base(&self, index: usize) -> Option<u64> {
        if self.is_shared { Some(0) } else { *self.section_starts.get(index)? }
    }

    fn find_symbol_offset(&self, table: &SymbolTable<Header>, index: SymbolIndex) -> Result<Option<u64>> {
        let symbol = table.symbol(index).map_err(build_corruption_error)?;
        let section = table.symbol_section(Le, symbol, index).map_err(build_corruption_error)?;
        Ok(section.and_then(|section| self.get_section_base(section.0)?.checked_add(symbol.st_value(Le))))
    }

    fn collect_symbols(&mut self) -> Result<()> {
        for kind in [elf::SHT_DYNSYM, elf::SHT_SYMTAB] {
            let table = self.object.sections.symbols(Le, self.object.bytes, kind).map_err(build_corruption_error)?;
            for (index, symbol) in table.enumerate().skip(1) {
                if let Some(offset) = self.find_symbol_offset(&table, index)?
                    && offset <= self.image.bytes.len() as u64
                {
                    self.image
                        .symbols
                        .push((table.symbol_name(Le, symbol).map_err(build_corruption_error)?.into(), offset as usize));
                }
            }
        }
        Ok(())
    }

    fn resolve_symbol_address(&self, table: &SymbolTable<Header>, index: Option<SymbolIndex>) -> Result<u64> {
        let Some(index) = index else { return Ok(0) };
        let symbol = table.symbol(index).map_err(build_corruption_error)?;
        let get_name = || table.symbol_name(Le, symbol).map_err(build_corruption_error);
        match self.find_symbol_offset(table, index)?.or_else(|| self.find_array_boundary(get_name().ok()?)) {
            Some(offset) => Ok(self.base.wrapping_add(offset)),
            None if symbol.is_absolute(Le) => Ok(symbol.st_value(Le)),
            None if symbol.is_weak() => Ok(0),
            None => Err(Error::invalid(format!("undefined symbol '{}'", get_name()?.escape_ascii()))),
        }
    }

    fn apply_relocations(&mut self) -> Result<()> {
        let CodeObject { sections, bytes, .. } = self.object;
        let got_start = self.image.bytes.len().next_multiple_of(8) as u64;
        let mut got = IndexSet::new();
        for section in sections.iter() {
            let Some((entries, link)) = section.rela(Le, *bytes).map_err(build_corruption_error)? else { continue };
            let Some(section_base) = self.get_section_base(section.sh_info(Le) as usize) else { continue };
            if self.is_shared && !section.sh_flags(Le).contains(elf::SHF_ALLOC) {
                continue;
            }
            let table = sections.symbol_table_by_index(Le, *bytes, link).map_err(build_corruption_error)?;
            for entry in entries {
                let type_number = entry.r_type(Le, false).0;
                let kind = match RelocationKind::from_number(type_number) {
                    Some(kind) => kind,
                    None if type_number == 0 => continue,
                    None => return Err(Error::unsupported(format!("relocation type {type_number}"))),
                };
                let mut target = match kind {
                    RelocationKind::Relative64 => self.base,
                    _ => self.resolve_symbol_address(&table, entry.symbol(Le, false))?,
                };
                if kind.uses_got() {
                    target = self.base + got_start + 8 * got.insert_full(target).0 as u64;
                }
                let offset = section_base.saturating_add(entry.r_offset(Le));
                let destination = self.image.bytes.get_mut(offset as usize..);
                destination
                    .and_then(|destination| {
                        kind.patch_field(destination, self.base + offset, target, entry.r_addend(Le))
                    })
                    .ok_or_else(|| {
                        build_corruption_error(format!("the relocation at {offset:#x} is outside the image"))
                    })?;
            }
        }
        if !got.is_empty() {
            let table: Vec<u8> = got.into_iter().flat_map(u64::to_le_bytes).collect();
            self.image.map_region(got_start, table.len() as u64, &table, false, false)?;
        }
        Ok(())
    }
}

//! Lays out the sections and symbols of a code object.

use std::ops::Range;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use super::dwarf::{self, DebugSection};
use super::sections::{self, CODE_SECTION, READ_ONLY_SECTION};
use super::{CACHE_LINE_SIZE, EncodedModule, KERNEL_ALIGN, PADDING_WORD, PREFETCH_BYTES};
use crate::elf::{
    Binding, Contents, Relocation, RelocationKind, Section, SectionKind, SectionOffset, Symbol, Visibility,
};
use crate::error::{Error, Result};
use crate::ir::{self, Definition, Variable};
use crate::metadata::Descriptor;

const CODE_SECTION_INDEX: usize = 0;
const READ_ONLY_SECTION_INDEX: usize = 1;

pub fn build_contents(module: &EncodedModule) -> Result<Contents> {
    let create_symbol = |(ir::Symbol { name, binding, visibility, .. }, is_unused): (&ir::Symbol, bool)| Symbol {
        name: name.clone(),
        binding: if is_unused { Binding::Local } else { *binding },
        visibility: *visibility,
        location: None,
    };
    let mut contents = Contents {
        flags: module.target.to_elf_flags(),
        abi_version: module.module_info.code_object_version as u8 - 2,
        sections: vec![
            create_section(CODE_SECTION, SectionKind::Code, KERNEL_ALIGN),
            create_section(READ_ONLY_SECTION, SectionKind::ReadOnly, Descriptor::SIZE),
        ],
        symbols: module.module_info.symbols.iter().zip(module.find_unused_declarations()).map(create_symbol).collect(),
        metadata: module.get_metadata().to_msgpack()?,
    };
    add_functions(&mut contents, module)?;
    for (name, data_section) in sections::group_variables_by_section(&module.module_info.symbols) {
        let section = if name == READ_ONLY_SECTION { READ_ONLY_SECTION_INDEX } else { contents.sections.len() };
        if section != READ_ONLY_SECTION_INDEX {
            contents.sections.push(create_section(name, data_section.kind, 1));
        }
        for (symbol, variable) in data_section.variables {
            let offset = add_variable(&mut contents.sections[section], variable);
            contents.symbols[symbol].location = Some(SectionOffset { section, offset, size: variable.size });
        }
    }
    for (index, symbol) in module.module_info.symbols.iter().enumerate() {
        if let Definition::Alias { of, offset } = symbol.definition {
            let add_offset = |location: SectionOffset| SectionOffset {
                offset: location.offset + offset,
                size: location.size - offset,
                ..location
            };
            contents.symbols[index].location = contents.symbols[of.index()].location.map(add_offset);
        }
    }
    add_debug_sections(&mut contents, dwarf::build_debug_sections(module)?);
    Ok(contents)
}

fn add_debug_sections(contents: &mut Contents, sections: Vec<DebugSection>) {
    if sections.is_empty() {
        return;
    }
    let mut section_symbols = FxHashMap::default();
    let indices = (contents.sections.len()..).zip(sections.iter().map(|section| section.name));
    for (index, name) in indices.chain([(CODE_SECTION_INDEX, CODE_SECTION)]) {
        section_symbols.insert(name, contents.symbols.len());
        contents.symbols.push(Symbol::from_section(index));
    }
    for DebugSection { name, bytes, references } in sections {
        let relocations = references.into_iter().map(|reference| Relocation {
            offset: reference.offset as u64,
            kind: if reference.size == 8 { RelocationKind::Abs64 } else { RelocationKind::Abs32 },
            symbol: section_symbols[reference.section],
            addend: reference.addend,
        });
        let (size, relocations) = (bytes.len() as u64, relocations.collect());
        contents.sections.push(Section { size, bytes, relocations, ..create_section(name, SectionKind::Debug, 1) });
    }
}

fn create_section(name: &str, kind: SectionKind, align: usize) -> Section {
    Section { name: name.to_owned(), kind, align: align as u64, size: 0, bytes: Vec::new(), relocations: Vec::new() }
}

fn pad_code(code: &mut Vec<u8>, size: usize) {
    code.extend(PADDING_WORD.to_le_bytes().into_iter().cycle().take(size - code.len()));
}

fn add_functions(contents: &mut Contents, module: &EncodedModule) -> Result<()> {
    let symbols = module.find_function_symbols()?;
    let [code, read_only] =
        contents.sections.get_disjoint_mut([CODE_SECTION_INDEX, READ_ONLY_SECTION_INDEX]).map_err(Error::internal)?;
    let symbols_and_ranges = symbols.into_iter().zip(module.compute_code_ranges());
    for ((function, program_info), (symbol, Range { start, .. })) in
        module.functions.iter().zip(&module.program_infos).zip(symbols_and_ranges)
    {
        pad_code(&mut code.bytes, start);
        code.bytes.extend(function.machine_code.words.iter().flat_map(|word| word.to_le_bytes()));
        let relocations = function.machine_code.relocations.iter();
        code.relocations.extend(relocations.map(|&entry| Relocation { offset: entry.offset + start as u64, ..entry }));
        let function_symbol = &mut contents.symbols[symbol];
        function_symbol.location =
            Some(SectionOffset { section: CODE_SECTION_INDEX, offset: start as u64, size: function.get_code_size() });

        let Some(descriptor) = &program_info.descriptor else { continue };
        let (offset, entry_field_offset) = (read_only.bytes.len() as u64, Descriptor::ENTRY_FIELD as u64);
        read_only.bytes.extend(descriptor.to_bytes());
        let entry = Relocation {
            offset: offset + entry_field_offset,
            kind: RelocationKind::Rel64,
            symbol,
            addend: entry_field_offset as i64,
        };
        read_only.relocations.push(entry);
        let location = Some(SectionOffset { section: READ_ONLY_SECTION_INDEX, offset, size: Descriptor::SIZE as u64 });
        let descriptor_symbol = Symbol { name: format!("{}.kd", function.name), location, ..*function_symbol };
        // The descriptor holds a relative offset to the code, so the kernel's symbol must not be preemptible.
        if function_symbol.visibility == Visibility::Default && function_symbol.binding != Binding::Local {
            function_symbol.visibility = Visibility::Protected;
        }
        contents.symbols.push(descriptor_symbol);
    }
    if module.needs_prefetch_padding() {
        let end = code.bytes.len().next_multiple_of(CACHE_LINE_SIZE) + PREFETCH_BYTES;
        pad_code(&mut code.bytes, end);
    }
    (code.size, read_only.size) = (code.bytes.len() as u64, read_only.bytes.len() as u64);
    Ok(())
}

/// Appends `variable` to `section`, and returns its offset.
fn add_variable(section: &mut Section, variable: &Variable) -> u64 {
    let offset = section.size.next_multiple_of(variable.align.into());
    section.size = offset + variable.size;
    section.align = section.align.max(variable.align.into());
    if section.kind != SectionKind::Bss {
        section.bytes.resize(section.size as usize, 0);
        section.bytes[offset as usize..][..variable.bytes.len()].copy_from_slice(&variable.bytes);
    }
    section.relocations.extend(variable.pointers.iter().map(|pointer| Relocation {
        offset: offset + pointer.offset,
        kind: RelocationKind::Abs64,
        symbol: pointer.symbol.index(),
        addend: pointer.addend,
    }));
    offset
}

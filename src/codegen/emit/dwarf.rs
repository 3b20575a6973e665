//! Builds the DWARF line table, and the one compilation unit that refers to it.

use gimli::write::{
    Address, AttributeValue, DwarfUnit, EndianVec, LineProgram, LineString, RelocateWriter, Relocation, Sections,
};
use gimli::{Encoding, Format, LineEncoding, LittleEndian, SectionId};

use super::EncodedModule;
use super::sections::CODE_SECTION;
use crate::error::{Error, Result};

/// Version 4 is an assembler's default for its line table.
const ENCODING: Encoding = Encoding { address_size: 8, format: Format::Dwarf32, version: 4 };
pub const LINE_SECTION: &str = ".debug_line";

pub struct DebugSection {
    pub name: &'static str,
    pub bytes: Vec<u8>,
    /// Sorted by offset.
    pub references: Vec<SectionReference>,
}

/// A relocated field of `size` bytes at `offset`, whose value is the address of `section` plus `addend`.
pub struct SectionReference {
    pub offset: usize,
    pub size: usize,
    pub section: &'static str,
    pub addend: i64,
}

#[derive(Clone)]
struct Writer(EndianVec<LittleEndian>, Vec<Relocation>);

impl RelocateWriter for Writer {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.0
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.0
    }

    fn relocate(&mut self, relocation: Relocation) {
        self.1.push(relocation);
    }
}

/// Returns no sections if `module` has no debug information.
pub fn build_debug_sections(module: &EncodedModule) -> Result<Vec<DebugSection>> {
    let first_line =
        module.functions.iter().find_map(|function| module.module_info.sources.get_position(function.info.line));
    let Some(first_line) = first_line else { return Ok(Vec::new()) };
    let name = &module.module_info.sources.files[first_line.file];
    let mut dwarf = DwarfUnit::new(ENCODING);
    dwarf.unit.line_program = build_line_program(module, name);
    let root = dwarf.unit.get_mut(dwarf.unit.root());
    root.set(gimli::DW_AT_producer, AttributeValue::String("gcnc".into()));
    root.set(gimli::DW_AT_name, AttributeValue::String(name.as_bytes().into()));
    root.set(gimli::DW_AT_low_pc, AttributeValue::Address(create_code_address(0)));
    let end = module.compute_code_ranges().last().map_or(0, |range| range.end);
    root.set(gimli::DW_AT_high_pc, AttributeValue::Udata(end as u64));

    let mut output = Sections::new(Writer(EndianVec::new(LittleEndian), Vec::new()));
    dwarf.write(&mut output).map_err(Error::internal)?;
    let create_reference = |&Relocation { offset, size, target, addend, .. }: &Relocation| {
        let section = if let gimli::write::RelocationTarget::Section(id) = target { id.name() } else { CODE_SECTION };
        SectionReference { offset, size: size.into(), section, addend }
    };
    let build_section = |id: SectionId| {
        let Writer(bytes, relocations) = output.get(id)?;
        let mut references: Vec<_> = relocations.iter().map(create_reference).collect();
        references.sort_by_key(|reference| reference.offset);
        Some(DebugSection { name: id.name(), bytes: bytes.slice().into(), references })
    };
    Ok([SectionId::DebugAbbrev, SectionId::DebugInfo, SectionId::DebugLine]
        .into_iter()
        .filter_map(build_section)
        .collect())
}

/// Addresses are relative to the section, because a function's symbol may resolve to another object's definition.
fn create_code_address(offset: usize) -> Address {
    Address::Symbol { symbol: 0, addend: offset as i64 }
}

fn build_line_program(module: &EncodedModule, unit_name: &str) -> LineProgram {
    let (sources, to_line_string) = (&module.module_info.sources, |text: &str| LineString::String(text.into()));
    let mut line_program =
        LineProgram::new(ENCODING, LineEncoding::default(), to_line_string(""), None, to_line_string(unit_name), None);
    let directory = line_program.default_directory();
    let files: Vec<_> =
        sources.files.iter().map(|path| line_program.add_file(to_line_string(path), directory, None)).collect();
    for (function, range) in module.functions.iter().zip(module.compute_code_ranges()) {
        if function.machine_code.lines.is_empty() {
            continue;
        }
        line_program.begin_sequence(Some(create_code_address(range.start)));
        for change in &function.machine_code.lines {
            let Some(position) = sources.get_position(change.line) else { continue };
            let row = line_program.row();
            (row.address_offset, row.file) = (change.offset, files[position.file]);
            (row.line, row.column) = (position.line.into(), position.column.into());
            line_program.generate_row();
        }
        line_program.end_sequence(range.len() as u64);
    }
    line_program
}

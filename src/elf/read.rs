//! Opens a code object and finds its notes.

use object::LittleEndian as Le;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, SectionTable};
use rustc_hash::FxHashSet;

use super::{METADATA_NOTE, OS_ABI_HSA};
use crate::error::{Error, Result};
use crate::metadata::Metadata;
use crate::target::Subtarget;

/// The owner and type of the note that holds version 2's YAML.
const VERSION_2_NOTE: (&[u8], u32) = (b"AMD", 10);

/// `EF_AMDGPU_MACH` of the processors that gcnc does not target and that have code objects of versions 2 and 3.
const UNTARGETED_PROCESSORS: [(u32, &str); 22] = [
    (0x20, "gfx600"),
    (0x21, "gfx601"),
    (0x3a, "gfx602"),
    (0x29, "gfx802"),
    (0x3c, "gfx805"),
    (0x40, "gfx940"),
    (0x4b, "gfx941"),
    (0x33, "gfx1010"),
    (0x34, "gfx1011"),
    (0x35, "gfx1012"),
    (0x42, "gfx1013"),
    (0x36, "gfx1030"),
    (0x37, "gfx1031"),
    (0x38, "gfx1032"),
    (0x39, "gfx1033"),
    (0x3e, "gfx1034"),
    (0x3d, "gfx1035"),
    (0x45, "gfx1036"),
    (0x41, "gfx1100"),
    (0x46, "gfx1101"),
    (0x47, "gfx1102"),
    (0x44, "gfx1103"),
];

pub(super) type Header = FileHeader64<Le>;

/// A relocatable or shared AMDGPU ELF file for the HSA runtime.
pub struct CodeObject<'a> {
    /// `e_flags`: the processor and its features.
    pub flags: u32,
    /// The code object version minus 2.
    pub abi_version: u8,
    pub(super) bytes: &'a [u8],
    pub(super) header: &'a Header,
    pub(super) sections: SectionTable<'a, Header>,
}

/// Reads the metadata note of `code_object`: a relocatable or shared file from any compiler, for any AMD GPU, of
/// version 2 or later.
pub fn read_metadata(code_object: &[u8]) -> Result<Metadata> {
    CodeObject::parse(code_object)?.read_metadata()
}

pub(super) fn build_corruption_error(reason: impl std::fmt::Display) -> Error {
    Error::invalid(format!("truncated or corrupt code object: {reason}"))
}

/// Whether `file` has the AMDGPU machine number. Also true if it is too short to have one, so that it is reported as
/// truncated.
pub(super) fn is_for_amdgpu(file: &[u8]) -> bool {
    file.get(18..20).is_none_or(|machine| machine == elf::EM_AMDGPU.0.to_le_bytes())
}

impl<'a> CodeObject<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<CodeObject<'a>> {
        if !bytes.starts_with(&elf::ELFMAG) {
            return Err(Error::invalid("not a code object: it is not an ELF file"));
        }
        if !is_for_amdgpu(bytes) {
            return Err(Error::invalid("not a code object: it is an ELF file for another machine"));
        }
        let header = Header::parse(bytes).map_err(build_corruption_error)?;
        header.endian().map_err(build_corruption_error)?;
        if header.e_ident.os_abi.0 != OS_ABI_HSA {
            return Err(Error::invalid("not a code object for the HSA runtime (amdhsa)"));
        }
        let sections = header.sections(Le, bytes).map_err(build_corruption_error)?;
        let (flags, abi_version) = (header.e_flags(Le).0, header.e_ident.abi_version);
        Ok(CodeObject { flags, abi_version, bytes, header, sections })
    }

    /// Returns the description of each note that has this owner and type.
    fn find_notes(&self, (owner, kind): (&[u8], u32)) -> Result<Vec<&'a [u8]>> {
        let note_lists: Vec<_> = if self.sections.is_empty() {
            let segments = self.header.program_headers(Le, self.bytes).map_err(build_corruption_error)?;
            segments.iter().map(|segment| segment.notes(Le, self.bytes)).collect()
        } else {
            self.sections.iter().map(|section| section.notes(Le, self.bytes)).collect()
        };
        let mut descriptions = Vec::new();
        for note_list in note_lists {
            for note in note_list.map_err(build_corruption_error)?.into_iter().flatten() {
                let note = note.map_err(build_corruption_error)?;
                if note.name() == owner && note.n_type(Le).0 == kind {
                    descriptions.push(note.desc());
                }
            }
        }
        Ok(descriptions)
    }

    /// Reads the metadata. A file that was linked from several objects has a note from each, and these are merged. If
    /// several notes list a weak kernel, the first is the definition that the linker kept.
    pub fn read_metadata(&self) -> Result<Metadata> {
        let v2_notes = self.find_notes(VERSION_2_NOTE)?.into_iter();
        let v2_notes =
            v2_notes.map(|text| Metadata::from_version2(String::from_utf8_lossy(text).trim_end_matches('\0')));
        let mut notes = self.find_notes(METADATA_NOTE)?.into_iter().map(Metadata::from_msgpack).chain(v2_notes);
        let mut merged = notes.next().ok_or_else(|| Error::invalid("the code object has no metadata note"))??;
        let mut names: FxHashSet<_> = merged.kernels.iter().map(|kernel| kernel.name.clone()).collect();
        for note in notes {
            merged.kernels.extend(note?.kernels.into_iter().filter(|kernel| names.insert(kernel.name.clone())));
        }
        Ok(merged)
    }

    /// Returns the target id, such as `gfx90a:xnack-`, even for a processor that gcnc does not target.
    pub fn format_target_id(&self, note: &Metadata) -> String {
        if let Some(id) = note.target_id() {
            return id.to_owned();
        }
        // Before version 4 only the header names the processor, and XNACK is one bit.
        let machine = self.flags & 0xff;
        let untargeted_name = UNTARGETED_PROCESSORS.iter().find(|entry| entry.0 == machine).map(|entry| entry.1);
        let name = Subtarget::from_elf_flags(machine).ok().map(|target| target.name()).or(untargeted_name);
        let xnack = if self.abi_version < 2 && self.flags & 0x100 != 0 { ":xnack+" } else { "" };
        name.map_or_else(|| format!("unknown-{machine:#x}"), |name| format!("{name}{xnack}"))
    }
}

//! Marks the spill code and rematerializations that the register allocator inserts, for assembly comments and MIR text.

use super::{Format, Inst};

/// The purpose of an inserted instruction. It is not encoded, and no pass may depend on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SpillMark {
    Spill,
    Reload,
    Remat,
}

impl SpillMark {
    /// Returns the flag that represents the mark in MIR text.
    pub fn as_str(self) -> &'static str {
        match self {
            SpillMark::Spill => "spill",
            SpillMark::Reload => "reload",
            SpillMark::Remat => "remat",
        }
    }

    pub fn from_name(name: &str) -> Option<SpillMark> {
        [SpillMark::Spill, SpillMark::Reload, SpillMark::Remat].into_iter().find(|mark| mark.as_str() == name)
    }
}

impl Inst {
    /// Returns the assembly comment for a marked instruction, such as `4-byte Folded Spill`. As in LLVM's `AsmPrinter`,
    /// the size is per lane. Only accesses to scratch memory are `Folded`, so that their counts compare with llc's.
    pub fn format_spill_comment(&self) -> Option<String> {
        let is_memory_access = matches!(self.op.format(), Format::Mubuf | Format::Scratch);
        let description = match (self.spill_mark?, is_memory_access) {
            (SpillMark::Spill, true) => "Folded Spill",
            (SpillMark::Reload, true) => "Folded Reload",
            (SpillMark::Spill, false) => "Spill",
            (SpillMark::Reload, false) => "Reload",
            (SpillMark::Remat, _) => "Rematerialization",
        };
        let data = self.get_dst_range(0).or(self.get_src_range(1))?;
        Some(format!("{}-byte {description}", 4 * data.width))
    }
}

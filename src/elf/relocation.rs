//! The AMDGPU relocation types, and how each computes its value.

/// Numbered as `R_AMDGPU_*`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelocationKind {
    Abs32Low = 1,
    Abs32High = 2,
    Abs64 = 3,
    Rel32 = 4,
    Rel64 = 5,
    Abs32 = 6,
    GotPcRel = 7,
    GotPcRel32Low = 8,
    GotPcRel32High = 9,
    Rel32Low = 10,
    Rel32High = 11,
    Relative64 = 13,
}

use RelocationKind::*;

impl RelocationKind {
    pub(super) fn from_number(type_number: u32) -> Option<RelocationKind> {
        [
            Abs32Low,
            Abs32High,
            Abs64,
            Rel32,
            Rel64,
            Abs32,
            GotPcRel,
            GotPcRel32Low,
            GotPcRel32High,
            Rel32Low,
            Rel32High,
            Relative64,
        ]
        .into_iter()
        .find(|&kind| kind as u32 == type_number)
    }

    /// Whether the relocation refers to the symbol's entry in the global offset table.
    pub(super) fn uses_got(self) -> bool {
        matches!(self, GotPcRel | GotPcRel32Low | GotPcRel32High)
    }

    /// Whether the relocation's value is PC-relative, and so independent of the load address.
    pub(super) fn is_pc_relative(self) -> bool {
        self.uses_got() || matches!(self, Rel32 | Rel64 | Rel32Low | Rel32High)
    }

    /// Patches the start of `bytes`, whose address is `field_address`. `target` is the address of the symbol, of its
    /// GOT entry or of the image, depending on the kind. Returns `None` if `bytes` is too short.
    pub(super) fn patch_field(self, bytes: &mut [u8], field_address: u64, target: u64, addend: i64) -> Option<()> {
        let origin = if self.is_pc_relative() { field_address } else { 0 };
        let value = target.wrapping_add_signed(addend).wrapping_sub(origin).to_le_bytes();
        let field_bytes = match self {
            Abs64 | Rel64 | Relative64 => &value[..],
            Abs32High | Rel32High | GotPcRel32High => &value[4..],
            _ => &value[..4],
        };
        bytes.get_mut(..field_bytes.len())?.copy_from_slice(field_bytes);
        Some(())
    }
}

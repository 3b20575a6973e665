//! The types of the operands in the opcode table.

use super::Bank;

/// The interpretation of an operand's bits, which determines how its constants are encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperandKind {
    /// The opcode has no such operand.
    None,
    Int16,
    /// Also plain data of any width.
    Int32,
    /// A literal is zero-extended.
    Int64,
    /// A literal is sign-extended.
    Signed64,
    Float16,
    Float32,
    /// A literal is the high half.
    Float64,
    PackedInt16,
    /// An inline float fills only the low half.
    PackedFloat16,
    /// An inline constant fills only the low dword.
    PackedFloat32,
    /// A half where the source's bit of `op_sel_hi` is set, else a float.
    Mixed,
    /// A lane mask.
    Mask,
    /// Up to 16 bits of the instruction word.
    Field,
    /// 16 bits of the instruction word, sign-extended to 32.
    SignedField,
    Label,
}

bitflags::bitflags! {
    /// The register banks and the kinds of constant that are legal for an operand.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct AllowedOperands: u8 {
        const SGPR = 1 << Bank::Sgpr as u8;
        const VGPR = 1 << Bank::Vgpr as u8;
        const AGPR = 1 << Bank::Agpr as u8;
        const INLINE = 1 << 3;
        /// For the VALU, only as the first source of a 32-bit encoding.
        const LITERAL = 1 << 4;
    }
}

impl AllowedOperands {
    pub fn has_bank(self, bank: Bank) -> bool {
        self.bits() & 1 << bank as u8 != 0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OperandType {
    pub kind: OperandKind,
    /// The width of a register operand. For a lane mask it is that of wave64.
    pub dwords: u8,
    /// The union over all GPUs and forms; [`Subtarget::get_allowed_src`](super::Subtarget::get_allowed_src) is exact.
    pub allows: AllowedOperands,
}

impl OperandType {
    pub fn exists(self) -> bool {
        self.kind != OperandKind::None
    }

    pub fn is_mask(self) -> bool {
        self.kind == OperandKind::Mask
    }

    pub fn is_float(self) -> bool {
        use OperandKind::*;
        matches!(self.kind, Float16 | Float32 | Float64 | PackedFloat16 | PackedFloat32 | Mixed)
    }

    /// The width of a constant operand.
    pub fn bits(self) -> u32 {
        match self.kind {
            OperandKind::None => 0,
            OperandKind::Int16 | OperandKind::Float16 | OperandKind::Field | OperandKind::Label => 16,
            OperandKind::Int64 | OperandKind::Signed64 | OperandKind::Float64 | OperandKind::Mask => 64,
            _ => 32,
        }
    }
}

/// The names that the opcode table uses.
pub(super) mod shorthand {
    use super::{AllowedOperands, OperandKind, OperandType};

    const CONSTANT: AllowedOperands = AllowedOperands::INLINE.union(AllowedOperands::LITERAL);
    const SCALAR: AllowedOperands = AllowedOperands::SGPR.union(CONSTANT);
    const ANY: AllowedOperands = AllowedOperands::VGPR.union(SCALAR);
    const DATA: AllowedOperands = AllowedOperands::VGPR.union(AllowedOperands::AGPR);
    const ACCUMULATOR: AllowedOperands = DATA.union(AllowedOperands::INLINE);

    macro_rules! define_operand_types {
        ($($allows:expr => $($name:ident $kind:ident $dwords:literal),+;)*) => {
            $($(
                pub const $name: OperandType =
                    OperandType { kind: OperandKind::$kind, dwords: $dwords, allows: $allows };
            )+)*
        };
    }

    define_operand_types! {
        AllowedOperands::empty() => NONE None 0, FIELD Field 0, SIGNED_FIELD SignedField 0, LABEL Label 0;
        AllowedOperands::LITERAL => LITERAL Int32 1, LITERAL16 Float16 1;
        // Registers alone, by their width in dwords.
        AllowedOperands::SGPR => S1 Int32 1, S2 Int64 2, S4 Int32 4, S8 Int32 8, S16 Int32 16, MASK Mask 2;
        AllowedOperands::VGPR => V1 Int32 1, V2 Int64 2, V4 Int32 4;
        AllowedOperands::AGPR => A1 Int32 1;
        DATA => D1 Int32 1, D2 Int64 2, D3 Int32 3, D4 Int32 4, D8 Int32 8, D16 Int32 16, D32 Int32 32;
        ACCUMULATOR => C4 Int32 4, C16 Int32 16, C32 Int32 32, CF2 Float64 2, CF8 Float64 8;
        // Values, by their width in bits.
        AllowedOperands::VGPR => V16 Int16 1, VF16 Float16 1, VF32 Float32 1, VF64 Float64 2;
        SCALAR => S32 Int32 1, S64 Int64 2, SI64 Signed64 2;
        AllowedOperands::SGPR.union(AllowedOperands::INLINE) => LANE Int32 1;
        ANY => B16 Int16 1, B32 Int32 1, B64 Int64 2, I64 Signed64 2, F16 Float16 1, F32 Float32 1, F64 Float64 2;
        ANY => P16 PackedInt16 1, PF16 PackedFloat16 1, PF32 PackedFloat32 2, MIX Mixed 1;
    }
}

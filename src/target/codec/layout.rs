//! The types of the encoding tables, and the packing of field values into an instruction's dwords.

use super::fields::{Field, FieldValues};
use crate::target::{AllowedOperands, Features, Flags, Form, Format, Opcode};

/// The maximum length of an instruction, including its literal.
pub const MAX_INST_DWORDS: usize = 4;

/// The dwords of an instruction. The literal of a symbol operand is zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoded {
    words: [u32; MAX_INST_DWORDS],
    len: usize,
}

impl Encoded {
    pub fn words(&self) -> &[u32] {
        &self.words[..self.len]
    }

    /// Returns the byte offset of the literal, which is the last dword of an instruction that has one.
    pub fn get_literal_offset(&self) -> usize {
        4 * (self.len - 1)
    }

    pub(super) fn push_literal(&mut self, literal: u32) {
        self.words[self.len] = literal;
        self.len += 1;
    }
}

/// Consecutive bits of a [`Field`], and their position in the instruction.
#[derive(Clone, Copy)]
pub struct BitField {
    field: Field,
    /// The lowest bit of the field's value that these bits hold.
    shift: u8,
    dword_index: u8,
    /// The lowest bit within the dword.
    position: u8,
    width: u8,
    is_inverted: bool,
}

impl BitField {
    /// `high` and `low` are inclusive bit positions in the whole instruction, and must lie in one dword.
    pub const fn new(field: Field, shift: u8, [high, low]: [u8; 2], is_inverted: bool) -> BitField {
        assert!(high / 32 == low / 32 && (high as usize) < 32 * MAX_INST_DWORDS);
        BitField { field, shift, dword_index: low / 32, position: low % 32, width: high + 1 - low, is_inverted }
    }

    fn get_mask(self) -> u32 {
        u32::MAX >> (32 - self.width)
    }
}

/// Builds a `&[BitField]`. `Field[high, low]` gives the bit positions, `>> n` skips the low `n` bits of the field's
/// value, and `not` inverts a single bit.
macro_rules! bit_fields {
    (@is_inverted) => { false };
    (@is_inverted not) => { true };
    ($($field:ident $(>> $shift:literal)? [$high:literal, $low:literal] $($not:ident)?),*) => {
        &const {
            [$(BitField::new(Field::$field, 0 $(| $shift)?, [$high, $low], bit_fields!(@is_inverted $($not)?))),*]
        }
    };
}
pub(super) use bit_fields;

bitflags::bitflags! {
    /// The layouts within one format. An instruction has exactly one; a [`FieldGroup`] applies to a set of them.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Variant: u16 {
        const BASIC = 1 << 0;
        const SDWA = 1 << 1;
        const DPP = 1 << 2;
        /// A VOP2 instruction whose second source is the literal, such as `v_madmk_f32`.
        const LITERAL_SRC1 = 1 << 3;
        /// A SOPK instruction that reads its register operand.
        const REGISTER_SRC0 = 1 << 4;
        /// VOP3B.
        const CARRY_OUT = 1 << 5;
        const VOP3P = 1 << 6;
        const MFMA = 1 << 7;
        const TWO_OFFSETS = 1 << 8;
    }
}

impl Variant {
    /// Returns the variant of `op` when it is encoded in `format` and `form`.
    pub fn from_instruction(op: Opcode, format: Format, form: Form) -> Variant {
        let info = op.info();
        match (format, form) {
            (_, Form::Sdwa(_)) => Variant::SDWA,
            (_, Form::Dpp(_)) => Variant::DPP,
            (Format::Vop2, _) if info.src[1].allows == AllowedOperands::LITERAL => Variant::LITERAL_SRC1,
            (Format::Sopk, _) if info.src[1].exists() => Variant::REGISTER_SRC0,
            (Format::Vop3, _) if info.format == Format::Vop3p => Variant::VOP3P,
            (Format::Vop3, _) if info.format == Format::Mfma => Variant::MFMA,
            (Format::Vop3, _) if info.dst[1].exists() => Variant::CARRY_OUT,
            (Format::Ds, _) if info.has_flag(Flags::TWO_OFFSETS) => Variant::TWO_OFFSETS,
            _ => Variant::BASIC,
        }
    }
}

/// Bit fields, and the conditions under which an instruction has them.
#[derive(Clone, Copy)]
pub struct FieldGroup {
    bit_fields: &'static [BitField],
    variants: Variant,
    required_features: Features,
}

impl FieldGroup {
    pub const fn new(bit_fields: &'static [BitField]) -> FieldGroup {
        FieldGroup { bit_fields, variants: Variant::all(), required_features: Features::empty() }
    }

    pub const fn with_variants(self, variants: Variant) -> FieldGroup {
        FieldGroup { variants, ..self }
    }

    pub const fn with_features(self, required_features: Features) -> FieldGroup {
        FieldGroup { required_features, ..self }
    }
}

/// One row of an encoding table.
pub struct FormatLayout {
    pub format: Format,
    /// The bits of the first dword that identify the format.
    pub mask: u32,
    /// The value of those bits.
    pub marker: u32,
    /// The highest and the lowest bit of the opcode in the first dword.
    pub opcode_bits: [u32; 2],
    /// Excludes the literal and the SDWA or DPP dword.
    pub dwords: usize,
    pub groups: &'static [FieldGroup],
}

/// The fields of a decoded instruction.
pub struct Unpacked {
    pub values: FieldValues,
    /// For each field, the bits that the layout encodes.
    pub encoded_bits: FieldValues,
    /// Whether a bit outside every field is set.
    pub has_unknown_bits: bool,
}

impl FormatLayout {
    fn get_opcode_mask(&self) -> u32 {
        let [high, low] = self.opcode_bits;
        (2 << high) - (1 << low)
    }

    pub fn extract_opcode(&self, first_word: u32) -> u16 {
        ((first_word & self.get_opcode_mask()) >> self.opcode_bits[1]) as u16
    }

    /// Returns the length of an instruction of `variant`, excluding its literal.
    pub fn count_dwords(&self, variant: Variant) -> usize {
        self.dwords + usize::from(variant.intersects(Variant::SDWA | Variant::DPP))
    }

    fn visit_bit_fields(&self, variant: Variant, features: Features, mut visit: impl FnMut(BitField)) {
        for group in self.groups {
            if group.variants.contains(variant) && features.contains(group.required_features) {
                group.bit_fields.iter().copied().for_each(&mut visit);
            }
        }
    }

    /// Returns the instruction without its literal and, for each field, the bits that the layout encodes. An inverted
    /// bit stays zero unless `is_present` holds for its field.
    pub fn pack_fields(
        &self,
        opcode_number: u16,
        variant: Variant,
        features: Features,
        values: &FieldValues,
        is_present: impl Fn(Field) -> bool,
    ) -> (Encoded, FieldValues) {
        let (mut words, mut encoded_bits) = ([0; MAX_INST_DWORDS], FieldValues::ZERO);
        words[0] = self.marker | u32::from(opcode_number) << self.opcode_bits[1];
        self.visit_bit_fields(variant, features, |bits| {
            encoded_bits[bits.field] |= bits.get_mask() << bits.shift;
            if !bits.is_inverted || is_present(bits.field) {
                let value = (values[bits.field] >> bits.shift ^ u32::from(bits.is_inverted)) & bits.get_mask();
                words[usize::from(bits.dword_index)] |= value << bits.position;
            }
        });
        (Encoded { words, len: self.count_dwords(variant) }, encoded_bits)
    }

    /// Decodes the fields of the instruction whose dwords, without the literal, are `words`.
    pub fn unpack_fields(&self, words: &[u32], variant: Variant, features: Features) -> Unpacked {
        let (mut values, mut encoded_bits) = (FieldValues::ZERO, FieldValues::ZERO);
        let mut known_bits = [0; MAX_INST_DWORDS];
        known_bits[0] = self.mask | self.get_opcode_mask();
        self.visit_bit_fields(variant, features, |bits| {
            let dword_index = usize::from(bits.dword_index);
            let value = (words[dword_index] >> bits.position ^ u32::from(bits.is_inverted)) & bits.get_mask();
            values[bits.field] |= value << bits.shift;
            encoded_bits[bits.field] |= bits.get_mask() << bits.shift;
            known_bits[dword_index] |= bits.get_mask() << bits.position;
        });
        let has_unknown_bits = words.iter().zip(known_bits).any(|(word, known)| word & !known != 0);
        Unpacked { values, encoded_bits, has_unknown_bits }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// No supported GPU has a format of three dwords, so this row describes the global loads of gfx12.
    const THREE_DWORDS: FormatLayout = FormatLayout {
        format: Format::Global,
        mask: 0xff00_0000,
        marker: 0xee00_0000,
        opcode_bits: [21, 14],
        dwords: 3,
        groups: &[FieldGroup::new(bit_fields!(Src2[6, 0], Dst0[39, 32], Src0[71, 64], Offset[95, 72]))],
    };

    #[test]
    fn an_instruction_of_three_dwords_round_trips_and_takes_a_literal() {
        // What llvm-mc gives for `global_load_b32 v1, v2, s[4:5] offset:16` on gfx1200.
        let expected = [0xee05_0004, 0x0000_0001, 0x0000_1002];
        let mut values = FieldValues::ZERO;
        (values[Field::Dst0], values[Field::Src0], values[Field::Src2], values[Field::Offset]) = (1, 2, 4, 16);
        let features = Features::empty();
        let (mut encoded, _) = THREE_DWORDS.pack_fields(20, Variant::BASIC, features, &values, |_| true);
        assert_eq!(encoded.words(), expected);

        let unpacked = THREE_DWORDS.unpack_fields(&expected, Variant::BASIC, features);
        assert_eq!(THREE_DWORDS.extract_opcode(expected[0]), 20);
        assert!(unpacked.values == values && !unpacked.has_unknown_bits);
        assert!(THREE_DWORDS.unpack_fields(&[expected[0], 1 << 8, 0], Variant::BASIC, features).has_unknown_bits);

        encoded.push_literal(7);
        assert_eq!((&encoded.words()[3..], encoded.get_literal_offset()), (&[7][..], 12));
    }
}

//! Constant operands: inline constants, which an operand code represents, and literals, which take a dword.

use std::fmt;

use super::{Features, OperandKind, OperandType, Subtarget};

const ZERO: u16 = 128;
const MAX_INTEGER: u16 = 192;
const MINUS_ONE: u16 = 193;
const MIN_INTEGER: u16 = 208;
const FIRST_FLOAT: u16 = 240;

/// 0.5, 1, 2 and 4, each with its negation, and then 1/(2π).
const INLINE_F16: [u64; 9] = [0x3800, 0xb800, 0x3c00, 0xbc00, 0x4000, 0xc000, 0x4400, 0xc400, 0x3118];
const INLINE_F32: [u64; 9] = [
    0x3f00_0000,
    0xbf00_0000,
    0x3f80_0000,
    0xbf80_0000,
    0x4000_0000,
    0xc000_0000,
    0x4080_0000,
    0xc080_0000,
    0x3e22_f983,
];
const INLINE_F64: [u64; 9] = [
    0x3fe0 << 48,
    0xbfe0 << 48,
    0x3ff0 << 48,
    0xbff0 << 48,
    0x4000 << 48,
    0xc000 << 48,
    0x4010 << 48,
    0xc010 << 48,
    0x3fc4_5f30_6dc9_c882,
];

/// Whether `value` is in the range of the integer inline constants.
pub fn is_inline_integer(value: i64) -> bool {
    (-16..=64).contains(&value)
}

fn truncate_to_operand(value: u64, ty: OperandType) -> u64 {
    value & u64::MAX >> (64 - ty.bits().max(1))
}

impl Subtarget {
    /// Whether `bits` is an inline constant for an operand of type `ty`. Bits above the operand's width must be zero.
    pub fn is_inline_constant(&self, bits: u64, ty: OperandType) -> bool {
        self.encode_inline_constant(bits, ty).is_some()
    }

    /// Whether a literal can represent `bits` for an operand of type `ty`.
    pub fn is_literal(&self, bits: u64, ty: OperandType) -> bool {
        encode_literal(bits, ty).is_some()
    }

    fn get_inline_floats(&self, ty: OperandType) -> &'static [u64] {
        let floats = match ty.kind {
            OperandKind::Float16 | OperandKind::PackedFloat16 => &INLINE_F16,
            _ if ty.bits() == 64 => &INLINE_F64,
            _ => &INLINE_F32,
        };
        &floats[..floats.len() - usize::from(!self.has_features(Features::INV_2PI))]
    }

    /// Returns the operand code of `bits`, if it is an inline constant for type `ty`.
    pub(super) fn encode_inline_constant(&self, bits: u64, ty: OperandType) -> Option<u16> {
        if truncate_to_operand(bits, ty) != bits || ty.bits() == 16 && !self.has_features(Features::INSTS_16BIT) {
            return None;
        }
        match (bits, truncate_to_operand(bits.wrapping_neg(), ty)) {
            (0..=64, _) => Some(ZERO + bits as u16),
            (_, negated @ 1..=16) => Some(MAX_INTEGER + negated as u16),
            _ => self
                .get_inline_floats(ty)
                .iter()
                .position(|&float| float == bits)
                .map(|index| FIRST_FLOAT + index as u16),
        }
    }

    /// Returns the value of the operand code `code` for type `ty`, if it is an inline constant.
    pub(super) fn decode_inline_constant(&self, code: u16, ty: OperandType) -> Option<u64> {
        let value = match code {
            ZERO..=MAX_INTEGER => u64::from(code - ZERO),
            MINUS_ONE..=MIN_INTEGER => u64::from(code - MAX_INTEGER).wrapping_neg(),
            _ => *self.get_inline_floats(ty).get(usize::from(code.checked_sub(FIRST_FLOAT)?))?,
        };
        Some(truncate_to_operand(value, ty))
    }
}

pub(super) fn encode_literal(bits: u64, ty: OperandType) -> Option<u32> {
    match ty.kind {
        OperandKind::Float64 => (bits as u32 == 0).then_some((bits >> 32) as u32),
        // The references disagree on which operands sign-extend a literal, so only values with a clear sign bit are
        // encoded.
        OperandKind::Signed64 => i32::try_from(bits).ok().map(|word| word as u32),
        _ => u32::try_from(bits).ok().filter(|_| truncate_to_operand(bits, ty) == bits),
    }
}

pub(super) fn decode_literal(word: u32, ty: OperandType) -> u64 {
    match ty.kind {
        OperandKind::Float64 => u64::from(word) << 32,
        OperandKind::Signed64 => word as i32 as u64,
        _ => truncate_to_operand(word.into(), ty),
    }
}

/// Writes the inline constant `code` as assembly text.
pub(super) fn write_inline_constant(out: &mut dyn fmt::Write, code: u16, ty: OperandType) -> fmt::Result {
    let inverse_two_pi = if ty.bits() == 64 { "0.15915494309189532" } else { "0.15915494" };
    let floats = ["0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0", inverse_two_pi];
    match code {
        ..=MAX_INTEGER => write!(out, "{}", code - ZERO),
        MINUS_ONE..=MIN_INTEGER => write!(out, "-{}", code - MAX_INTEGER),
        _ => out.write_str(floats[usize::from(code - FIRST_FLOAT)]),
    }
}

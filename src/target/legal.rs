//! The forms, operand kinds and offsets that are legal on a subtarget.

use std::ops::RangeInclusive;

use super::{AllowedOperands, Features, Flags, Form, Format, Opcode, Subtarget};

/// The VOP3 opcode number of the VOP2 opcode 0. That of the VOPC opcode 0 is 0.
pub(super) const VOP2_BASE: u16 = 256;
const VOP2_END: u16 = 320;
const VOP1_COUNT: u16 = 128;

impl Subtarget {
    /// Returns the format and the opcode number of the 32-bit encoding of `op`, if it is a VALU opcode that has one.
    pub(super) fn get_e32_encoding(&self, op: Opcode) -> Option<(Format, u16)> {
        match self.get_opcode_number(op).filter(|_| op.format().is_valu())? {
            number @ ..VOP2_BASE => Some((Format::Vopc, number)),
            number @ ..VOP2_END => Some((Format::Vop2, number - VOP2_BASE)),
            number => number
                .checked_sub(self.encoding_family().vop1_base)
                .filter(|&number| number < VOP1_COUNT)
                .map(|number| (Format::Vop1, number)),
        }
    }

    /// Whether `op` has only a 32-bit encoding, which is then used for every [`Form`].
    pub fn is_e32_only(&self, op: Opcode) -> bool {
        op.has_flag(Flags::E32_ONLY)
            || matches!(op, Opcode::v_readlane_b32 | Opcode::v_writelane_b32) && self.get_e32_encoding(op).is_some()
    }

    /// Whether `op` has both [`Form::E32`] and [`Form::E64`].
    pub fn has_e32_form(&self, op: Opcode) -> bool {
        self.get_e32_encoding(op).is_some() && !self.is_e32_only(op)
    }

    /// Whether the `blgp` field of the MFMA `op` holds a negation bit for each source.
    pub fn negates_with_blgp(&self, op: Opcode) -> bool {
        op.has_flag(Flags::DGEMM) && self.has_features(Features::DGEMM_NEGATION)
    }

    /// Returns the operand kinds that are legal as result `index` of `op`.
    pub fn get_allowed_dst(&self, op: Opcode, index: usize) -> AllowedOperands {
        self.restrict_banks(op, op.info().dst[index].allows, true)
    }

    /// Returns the operand kinds that are legal as source `index` of `op` in `form`. It ignores the constant bus limit
    /// and [`Subtarget::needs_vcc`].
    pub fn get_allowed_src(&self, op: Opcode, form: Form, index: usize) -> AllowedOperands {
        let ty = op.info().src[index];
        let allowed = self.restrict_banks(op, ty.allows, index == 2);
        if !op.format().is_valu() || ty.is_mask() || allowed == AllowedOperands::LITERAL {
            return allowed;
        }
        match (op, form) {
            (Opcode::v_accvgpr_write_b32, _) if !self.has_features(Features::UNIFIED_REGISTERS) => {
                AllowedOperands::VGPR | AllowedOperands::INLINE
            }
            (Opcode::v_writelane_b32, _) => allowed - AllowedOperands::LITERAL,
            _ if self.is_e32_only(op) && op.info().src.iter().any(|ty| ty.allows == AllowedOperands::LITERAL) => {
                // The mandatory literal occupies the constant bus.
                allowed & (AllowedOperands::VGPR | AllowedOperands::INLINE)
            }
            _ if self.is_e32_only(op) => allowed,
            (_, Form::E32) if index == 0 => allowed,
            (_, Form::Sdwa(_)) if self.has_features(Features::SDWA_SCALAR) => allowed - AllowedOperands::LITERAL,
            (_, Form::E32 | Form::Sdwa(_) | Form::Dpp(_)) => allowed & AllowedOperands::VGPR,
            (_, Form::E64 | Form::Matrix { .. } | Form::ReplaySafe) => allowed - AllowedOperands::LITERAL,
        }
    }

    /// Without a unified file, memory data is in VGPRs and accumulators are in AGPRs.
    fn restrict_banks(&self, op: Opcode, allowed: AllowedOperands, may_accumulate: bool) -> AllowedOperands {
        match op.format() {
            _ if self.has_features(Features::UNIFIED_REGISTERS) => allowed,
            Format::Mfma if may_accumulate => allowed & AllowedOperands::AGPR,
            format if format.is_memory() => allowed - AllowedOperands::AGPR,
            _ => allowed,
        }
    }

    /// Returns the range of `offset` that generated code may use: in bytes, or in elements for an LDS access with two
    /// offsets.
    ///
    /// Scalar and scratch accesses can encode negative ones too, but those fault with some addresses.
    pub fn get_offset_range(&self, op: Opcode) -> RangeInclusive<i32> {
        match op.format() {
            Format::Smem => 0..=self.encoding_family().max_smem_offset,
            Format::Ds if op.has_flag(Flags::TWO_OFFSETS) => 0..=255,
            Format::Ds => 0..=0xffff,
            Format::Flat if self.has_features(Features::GLOBAL_INSTS) => 0..=4095,
            Format::Global => -4096..=4095,
            Format::Scratch => 0..=self.scratch_offset_limit() as i32 - 1,
            Format::Mubuf => 0..=4095,
            _ => 0..=0,
        }
    }

    /// Whether `offset` is in [`Subtarget::get_offset_range`] and, for a scalar load, a multiple of 4.
    pub fn is_legal_offset(&self, op: Opcode, offset: i64) -> bool {
        i32::try_from(offset).is_ok_and(|offset| self.get_offset_range(op).contains(&offset))
            && (op.format() != Format::Smem || offset % 4 == 0)
    }
}

//! The instruction decoder.

use std::sync::OnceLock;

use super::fields::{DPP_EXTENSION, Field, FieldValues, SDWA_EXTENSION};
use super::layout::{Unpacked, Variant};
use super::operand_code;
use crate::target::constant::decode_literal;
use crate::target::generation::PROCESSOR_COUNT;
use crate::target::legal::VOP2_BASE;
use crate::target::{
    AllowedOperands, Dpp, Features, Flags, Form, Format, Inst, Opcode, Operand, OperandKind, OperandType, Sdwa,
    SdwaSelect, Subtarget,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("the code ends inside an instruction")]
    Truncated,
    #[error("unknown instruction {0:#010x}")]
    Unknown(u32),
    #[error("{} has an operand or modifier that is not supported", .0.name())]
    Unsupported(Opcode),
}

/// Decodes the instruction at the start of `words`, and returns it with its length in dwords.
pub fn decode(words: &[u32], target: &Subtarget) -> Result<(Inst, usize), DecodeError> {
    let &first_word = words.first().ok_or(DecodeError::Truncated)?;
    let (family, unknown) = (target.encoding_family(), DecodeError::Unknown(first_word));
    let layout = family.formats.iter().find(|layout| first_word & layout.mask == layout.marker).ok_or(unknown)?;
    let (format, number) = (layout.format, layout.extract_opcode(first_word));
    let base = match format {
        Format::Vop1 => family.vop1_base,
        Format::Vop2 => VOP2_BASE,
        _ => 0,
    };
    let op = get_decode_table(target)[get_opcode_key(format, base + number)].ok_or(unknown)?;
    let is_e32 = format.is_valu() && format != Format::Vop3;
    if is_e32 && target.get_e32_encoding(op) != Some((format, number)) || !is_e32 && target.is_e32_only(op) {
        return Err(unknown);
    }
    let form = match first_word & 0x1ff {
        _ if !is_e32 || target.is_e32_only(op) => Form::E64,
        SDWA_EXTENSION if target.has_features(Features::SDWA) => Form::Sdwa(Sdwa::default()),
        DPP_EXTENSION if target.has_features(Features::DPP) => Form::Dpp(Dpp::default()),
        _ => Form::E32,
    };

    let variant = Variant::from_instruction(op, format, form);
    let (words, rest) = words.split_at_checked(layout.count_dwords(variant)).ok_or(DecodeError::Truncated)?;
    let Unpacked { values, encoded_bits, has_unknown_bits } =
        layout.unpack_fields(words, variant, target.generation().features);
    // Such a bit may be a modifier that has no field, such as `gds`, `lds` or `tfe`.
    if has_unknown_bits {
        return Err(DecodeError::Unsupported(op));
    }
    let next_word = rest.first().copied().unwrap_or(0);
    let mut decoder = Decoder { op, target, values, encoded_bits, next_word, has_literal: false };
    let inst = decoder.decode_instruction(form);
    if decoder.has_literal && rest.is_empty() {
        return Err(DecodeError::Truncated);
    }
    Ok((inst.ok_or(DecodeError::Unsupported(op))?, words.len() + usize::from(decoder.has_literal)))
}

const NUMBERS_PER_FORMAT: usize = 1024;

/// Returns the index of an opcode in the decode table. All VALU formats share the numbers of VOP3.
fn get_opcode_key(format: Format, number: u16) -> usize {
    let format = if format.is_valu() { Format::Vop3 } else { format };
    format as usize * NUMBERS_PER_FORMAT + usize::from(number)
}

/// Returns the opcodes of `target`, indexed by [`get_opcode_key`].
fn get_decode_table(target: &Subtarget) -> &'static [Option<Opcode>] {
    static TABLES: [OnceLock<Vec<Option<Opcode>>>; PROCESSOR_COUNT] = [const { OnceLock::new() }; PROCESSOR_COUNT];
    TABLES[target.find_processor_index()].get_or_init(|| {
        let mut table = vec![None; get_opcode_key(Format::Mubuf, 0) + NUMBERS_PER_FORMAT];
        for &op in Opcode::ALL {
            if let Some(number) = target.get_opcode_number(op) {
                table[get_opcode_key(op.format(), number)] = Some(op);
            }
        }
        table
    })
}

struct Decoder<'a> {
    op: Opcode,
    target: &'a Subtarget,
    values: FieldValues,
    /// For each field, the bits that the layout encodes.
    encoded_bits: FieldValues,
    /// The dword after the fields, which belongs to the instruction if `has_literal` is set.
    next_word: u32,
    has_literal: bool,
}

impl Decoder<'_> {
    fn decode_instruction(&mut self, form: Form) -> Option<Inst> {
        let (op, info, target) = (self.op, self.op.info(), self.target);
        let is_absent = self.decode_format_specific_fields(form);
        let mut inst = Inst::new(op, &[], &[]).with_mods(self.values.decode_mods(form)?);
        // In reverse, because the scalar address determines the width of the vector address.
        for (index, field) in Field::SRCS.into_iter().enumerate().rev() {
            if info.src[index].exists() && !is_absent[index] && !inst.is_src_implied(index) {
                let allowed = target.get_allowed_src(op, form, index);
                inst.src[index] =
                    self.decode_operand(field, inst.get_src_type(index), inst.get_src_width(index), allowed)?;
            }
        }
        for (index, field) in Field::DSTS.into_iter().enumerate() {
            if inst.is_dst_implied(index) {
                inst.dst[index] = inst.src[info.get_tied_source().unwrap_or(0)];
            } else if inst.has_dst(index) {
                let allowed = target.get_allowed_dst(op, index);
                inst.dst[index] = self.decode_operand(field, info.dst[index], inst.get_dst_width(index), allowed)?;
            }
        }
        for index in 0..inst.src.len() {
            if inst.is_src_implied(index) {
                inst.src[index] = inst.dst[0];
            }
        }
        Some(inst)
    }

    fn take_literal(&mut self) -> u32 {
        self.has_literal = true;
        self.next_word
    }

    fn decode_operand(
        &mut self,
        field: Field,
        ty: OperandType,
        width: u16,
        allowed: AllowedOperands,
    ) -> Option<Operand> {
        let code = self.values[field] | operand_code::get_implied_bits(ty, allowed, self.encoded_bits[field]);
        match ty.kind {
            OperandKind::Field | OperandKind::Label => return Some(Operand::Imm(code.into())),
            OperandKind::SignedField => return Some(Operand::Imm((code as i16 as u32).into())),
            _ => {}
        }
        if allowed == AllowedOperands::LITERAL
            || code == operand_code::LITERAL && allowed.contains(AllowedOperands::LITERAL)
        {
            return Some(Operand::Imm(decode_literal(self.take_literal(), ty)));
        }
        if let Some(reg) = operand_code::decode_register(code, width, self.target) {
            return allowed.has_bank(reg.bank()).then_some(reg.into());
        }
        let constant = self.target.decode_inline_constant(code as u16 & 0x1ff, ty);
        constant.filter(|_| allowed.contains(AllowedOperands::INLINE) || ty.is_mask()).map(Operand::Imm)
    }

    /// Converts the values that a format represents in its own way. Returns whether each source is absent.
    fn decode_format_specific_fields(&mut self, form: Form) -> [bool; 4] {
        let (info, values) = (self.op.info(), &mut self.values);
        let mut is_absent = [false; 4];
        match info.format {
            Format::Smem if info.src[0].exists() => is_absent[1] = !self.decode_scalar_offset(),
            Format::Vop3p => {
                let source_mask = if info.has_flag(Flags::OP_SEL) { self.op.get_source_mask() } else { 0 };
                values[Field::OpSelHi] &= u32::from(source_mask);
            }
            Format::Global | Format::Scratch => {
                values[Field::Offset] = sign_extend(values[Field::Offset], self.encoded_bits[Field::Offset]);
                is_absent[2] = values[Field::Src2] == operand_code::NO_SCALAR_ADDRESS;
                is_absent[0] = match self.encoded_bits[Field::HasVectorAddress] {
                    0 => info.format == Format::Scratch && !is_absent[2],
                    _ => values[Field::HasVectorAddress] == 0,
                };
            }
            Format::Mubuf => is_absent[0] = values[Field::Offen] | values[Field::Idxen] | values[Field::Addr64] == 0,
            _ if matches!(form, Form::Sdwa(_)) => {
                if !info.src[1].exists() {
                    values[Field::Src1Sel] = SdwaSelect::Dword as u32;
                }
                if info.format == Format::Vopc {
                    values[Field::DstSel] = SdwaSelect::Dword as u32;
                    let code = values[Field::Dst0].checked_sub(operand_code::EXPLICIT_MASK_BIT);
                    values[Field::Dst0] = code.unwrap_or(operand_code::VCC);
                }
            }
            _ => {}
        }
        is_absent
    }

    /// Converts a scalar load's offset to bytes. Returns whether the load has an offset register.
    fn decode_scalar_offset(&mut self) -> bool {
        let family = self.target.encoding_family();
        let has_literal_form = family.max_inline_smem_offset.is_some();
        let has_offset_register = self.values[Field::HasOffsetRegister] != 0;
        let value = std::mem::take(&mut self.values[Field::Offset]);
        let offset = match (self.values[Field::HasImmediateOffset] != 0, has_literal_form) {
            (true, true) => value,
            (true, false) => sign_extend(value, self.encoded_bits[Field::Offset]),
            (false, true) if value == operand_code::LITERAL => self.take_literal(),
            (false, _) => {
                if !has_offset_register {
                    self.values[Field::Src1] = value & 0xff;
                }
                return true;
            }
        };
        self.values[Field::Offset] = offset.wrapping_mul(family.smem_offset_unit as u32);
        has_offset_register
    }
}

/// Extends the sign of `value`, whose width is that of the low bit mask `encoded_bits`.
fn sign_extend(value: u32, encoded_bits: u32) -> u32 {
    let shift = encoded_bits.leading_zeros();
    ((value << shift) as i32 >> shift) as u32
}

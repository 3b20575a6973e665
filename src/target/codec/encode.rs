//! The instruction encoder.

use super::fields::{Field, FieldValues};
use super::layout::{Encoded, FormatLayout, Variant};
use super::{operand_code, rules};
use crate::target::constant::encode_literal;
use crate::target::{
    AllowedOperands, Features, Flags, Form, Format, Inst, Opcode, Operand, OperandKind, OperandType, Reg, RegRange,
    Subtarget,
};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot encode `{text}` for {gpu}: {kind}")]
pub struct EncodeError {
    text: String,
    gpu: &'static str,
    pub kind: EncodeErrorKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EncodeErrorKind {
    #[error("the GPU has no such instruction")]
    Opcode,
    #[error("the instruction has no such form")]
    Form,
    #[error("the instruction does not accept these modifiers")]
    Modifier,
    #[error("result {0} is missing or invalid")]
    Result(usize),
    #[error("source {0} is missing or invalid")]
    Source(usize),
    #[error("a tuple of registers is misaligned")]
    Misaligned,
    #[error("a source must be in the same register as the result")]
    Tie,
    #[error("its data must be all in VGPRs or all in AGPRs")]
    MixedBanks,
    #[error("it reads {use_count} scalar registers or literals; the constant bus limit is {slot_count}")]
    ConstantBus { use_count: usize, slot_count: usize },
    #[error("it has two different literals")]
    TwoLiterals,
    #[error("the offset {0} is out of range")]
    Offset(i32),
}

pub fn encode(inst: &Inst, target: &Subtarget) -> Result<Encoded, EncodeError> {
    let encoder = Encoder { inst, target, values: FieldValues::from_mods(&inst.mods), literal: None };
    encoder.encode_instruction().map_err(|kind| EncodeError {
        text: inst.display(target).to_string(),
        gpu: target.name(),
        kind,
    })
}

/// Returns the size of `inst` in bytes. For a pseudo-instruction it is an upper bound on the size of the expansion.
pub fn get_encoded_size(inst: &Inst, target: &Subtarget) -> u32 {
    if inst.op == Opcode::p_address {
        return inst.expand_address().iter().map(|inst| get_encoded_size(inst, target)).sum();
    }
    if inst.op.has_flag(Flags::META) {
        return 0;
    }
    let dwords = find_layout(inst, target).map_or(1, |(layout, _)| layout.count_dwords(get_variant(inst, layout)));
    let has_literal = (0..inst.src.len()).any(|index| inst.needs_literal(index, target))
        || get_offset_literal(inst, target).is_some();
    4 * (dwords as u32 + u32::from(has_literal))
}

/// Returns the layout that encodes `inst`, and the opcode's number in that format.
fn find_layout(inst: &Inst, target: &Subtarget) -> Option<(&'static FormatLayout, u16)> {
    let op = inst.op;
    let (format, number) = match inst.mods.form {
        _ if !op.format().is_valu() => (op.format(), target.get_opcode_number(op)?),
        Form::E64 | Form::Matrix { .. } if !target.is_e32_only(op) => (Format::Vop3, target.get_opcode_number(op)?),
        _ => target.get_e32_encoding(op)?,
    };
    Some((target.encoding_family().formats.iter().find(|layout| layout.format == format)?, number))
}

fn get_variant(inst: &Inst, layout: &FormatLayout) -> Variant {
    Variant::from_instruction(inst.op, layout.format, inst.mods.form)
}

/// Returns the literal of a scalar load whose offset does not fit the offset field.
fn get_offset_literal(inst: &Inst, target: &Subtarget) -> Option<u32> {
    let family = target.encoding_family();
    let max_inline_offset = family.max_inline_smem_offset.filter(|_| inst.op.format() == Format::Smem)?;
    let offset = u32::try_from(inst.mods.offset / family.smem_offset_unit).ok()?;
    (offset > max_inline_offset && inst.src[1] == Operand::None).then_some(offset)
}

struct Encoder<'a> {
    inst: &'a Inst,
    target: &'a Subtarget,
    values: FieldValues,
    /// The operand that needs a literal, and the literal's value.
    literal: Option<(Operand, u32)>,
}

impl Encoder<'_> {
    fn encode_instruction(mut self) -> Result<Encoded, EncodeErrorKind> {
        let (inst, target) = (self.inst, self.target);
        let (op, info) = (inst.op, inst.op.info());
        target.get_opcode_number(op).ok_or(EncodeErrorKind::Opcode)?;
        rules::validate_instruction(inst, target)?;
        let (layout, number) = find_layout(inst, target).ok_or(EncodeErrorKind::Form)?;

        // For each operand that has a code: its field, its type, its allowed kinds, and the error if it is invalid.
        let mut operands = [None; Field::OPERAND_COUNT];
        for (index, field) in Field::DSTS.into_iter().enumerate().filter(|&(index, _)| inst.dst[index] != Operand::None)
        {
            let (allowed, error) = (target.get_allowed_dst(op, index), EncodeErrorKind::Result(index));
            let reg = inst.dst[index].as_reg().filter(|&reg| reg != Reg::M0 || info.format.is_salu()).ok_or(error)?;
            self.values[field] = self.encode_register(reg, inst.get_dst_width(index), allowed, error)?;
            operands[field as usize] =
                (!inst.is_dst_implied(index)).then_some((field, info.dst[index], allowed, error));
        }
        for (index, field) in Field::SRCS.into_iter().enumerate() {
            if info.src[index].exists() && inst.src[index] != Operand::None && !inst.is_src_implied(index) {
                let (ty, allowed) = (inst.get_src_type(index), target.get_allowed_src(op, inst.mods.form, index));
                self.values[field] = self.encode_source(index, ty, allowed)?;
                operands[field as usize] = Some((field, ty, allowed, EncodeErrorKind::Source(index)));
            }
        }
        self.encode_format_specific_fields();

        let is_present = |field: Field| operands[field as usize].is_some();
        let (mut encoded, encoded_bits) = layout.pack_fields(
            number,
            get_variant(inst, layout),
            target.generation().features,
            &self.values,
            is_present,
        );
        for (field, ty, allowed, error) in operands.into_iter().flatten() {
            let implied_bits = operand_code::get_implied_bits(ty, allowed, encoded_bits[field]);
            if self.values[field] & !encoded_bits[field] != implied_bits {
                return Err(error);
            }
        }
        if self.values.has_unencoded_modifier(&encoded_bits) {
            return Err(EncodeErrorKind::Modifier);
        }
        if let Some((_, literal)) = self.literal {
            encoded.push_literal(literal);
        }
        Ok(encoded)
    }

    fn encode_register(
        &self,
        reg: Reg,
        width: u16,
        allowed: AllowedOperands,
        error: EncodeErrorKind,
    ) -> Result<u32, EncodeErrorKind> {
        let is_allowed = match reg {
            // These are valid only where an inline constant is.
            Reg::SCC | Reg::SHARED_BASE | Reg::PRIVATE_BASE => {
                allowed.contains(AllowedOperands::SGPR | AllowedOperands::INLINE)
            }
            _ if RegRange::EXEC.contains(reg) && self.inst.op.format().is_memory() => false,
            _ => allowed.has_bank(reg.bank()),
        };
        let code = operand_code::get_register_code(reg, width, self.target).filter(|_| is_allowed).ok_or(error)?;
        let is_aligned = reg.is_special() || code % self.target.get_tuple_alignment(reg.bank(), width.into()) == 0;
        if is_aligned { Ok(code) } else { Err(EncodeErrorKind::Misaligned) }
    }

    fn encode_source(
        &mut self,
        index: usize,
        ty: OperandType,
        allowed: AllowedOperands,
    ) -> Result<u32, EncodeErrorKind> {
        let (operand, error) = (self.inst.src[index], EncodeErrorKind::Source(index));
        let literal = match (operand, ty.kind) {
            (Operand::Reg(reg), _) => return self.encode_register(reg, self.inst.get_src_width(index), allowed, error),
            (Operand::Imm(bits), OperandKind::Field | OperandKind::Label) => {
                return u16::try_from(bits).map(u32::from).or(Err(error));
            }
            (Operand::Imm(bits), OperandKind::SignedField) => {
                let value = u32::try_from(bits).ok().and_then(|bits| i16::try_from(bits as i32).ok());
                return value.map(|value| u32::from(value as u16)).ok_or(error);
            }
            (Operand::Imm(bits), _) => match self.target.encode_inline_constant(bits, ty) {
                Some(code) if allowed.contains(AllowedOperands::INLINE) => return Ok(code.into()),
                _ => encode_literal(bits, ty),
            },
            (Operand::Symbol { .. }, _) => (ty.bits() == 32).then_some(0),
            (Operand::None | Operand::Label(_), _) => None,
        };
        let literal = literal.filter(|_| allowed.contains(AllowedOperands::LITERAL)).ok_or(error)?;
        if *self.literal.get_or_insert((operand, literal)) != (operand, literal) {
            return Err(EncodeErrorKind::TwoLiterals);
        }
        Ok(if allowed == AllowedOperands::LITERAL { 0 } else { operand_code::LITERAL })
    }

    /// Converts the values that a format represents in its own way, such as absent operands and signed offsets.
    fn encode_format_specific_fields(&mut self) {
        let (inst, info, values) = (self.inst, self.inst.op.info(), &mut self.values);
        let is_absent = |index: usize| info.src[index].exists() && inst.src[index] == Operand::None;
        match info.format {
            Format::Smem if info.src[0].exists() => self.encode_scalar_offset(),
            Format::Vop3p => {
                let source_mask = if info.has_flag(Flags::OP_SEL) { inst.op.get_source_mask() } else { 0 };
                values[Field::OpSelHi] |= u32::from(7 & !source_mask);
            }
            Format::Global | Format::Scratch => {
                values[Field::Offset] &= 0x1fff;
                if is_absent(2) {
                    values[Field::Src2] = operand_code::NO_SCALAR_ADDRESS;
                }
                let has_enable_bit =
                    info.format == Format::Scratch && self.target.has_features(Features::ARCHITECTED_SCRATCH);
                values[Field::HasVectorAddress] = u32::from(has_enable_bit && !is_absent(0));
            }
            Format::Mubuf if is_absent(3) => values[Field::Src3] = operand_code::ZERO,
            _ if matches!(inst.mods.form, Form::Sdwa(_)) => {
                if !info.src[1].exists() {
                    values[Field::Src1Sel] = 0;
                }
                if info.format == Format::Vopc {
                    values[Field::DstSel] = 0;
                    if self.target.has_features(Features::SDWA_SCALAR) {
                        values[Field::Dst0] = match values[Field::Dst0] {
                            operand_code::VCC => 0,
                            code => code | operand_code::EXPLICIT_MASK_BIT,
                        };
                    }
                }
            }
            _ => {}
        }
    }

    fn encode_scalar_offset(&mut self) {
        let values = &mut self.values;
        if let Some(literal) = get_offset_literal(self.inst, self.target) {
            self.literal = Some((Operand::None, literal));
            values[Field::Offset] = operand_code::LITERAL;
            return;
        }
        values[Field::Offset] /= self.target.encoding_family().smem_offset_unit as u32;
        match (self.inst.src[1], values[Field::Offset]) {
            (Operand::None, _) => values[Field::HasImmediateOffset] = 1,
            (_, 0) => values[Field::Offset] = std::mem::take(&mut values[Field::Src1]),
            _ => (values[Field::HasImmediateOffset], values[Field::HasOffsetRegister]) = (1, 1),
        }
    }
}

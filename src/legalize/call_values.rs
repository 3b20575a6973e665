//! The dwords in which the calling convention passes a scalar or a vector.
//!
//! Each scalar and each vector element has its own dwords. The exception is 16-bit elements, which are packed in pairs
//! on GPUs with 16-bit instructions. The other GPUs pass 16-bit floats as singles.

use super::{ElementType, Float, FloatFormat, Int, Legalizer, Parts, ValueType, convert, float, integer, vector};
use crate::ir::Value;
use crate::target::{Features, Subtarget};

/// The `signext` or `zeroext` attribute of an argument or a result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extension {
    None,
    Sign,
    Zero,
}

fn is_passed_packed(target: &Subtarget, ty: ValueType) -> bool {
    ty.element.count_bits() == 16 && ty.element_count > 1 && target.has_features(Features::INSTS_16BIT)
}

pub fn count_dwords(target: &Subtarget, ty: ValueType) -> usize {
    if is_passed_packed(target, ty) { ty.count_registers() } else { ty.element_count * ty.element.count_limbs() }
}

/// Converts the `registers` of an outgoing value of type `ty` to the dwords that pass it.
pub fn encode_value(legalizer: &mut Legalizer, ty: ValueType, registers: &[Value], extension: Extension) -> Parts {
    if is_passed_packed(&legalizer.target, ty) {
        return registers.into();
    }
    let elements = vector::convert_registers_to_elements(legalizer, ty, registers.into());
    let encode_limbs = |limbs| encode_element(legalizer, ty.element, limbs, extension);
    elements.chunks(ty.element.count_limbs()).flat_map(encode_limbs).collect()
}

fn encode_element(legalizer: &mut Legalizer, element: ElementType, limbs: &[Value], extension: Extension) -> Parts {
    let (bits, signed) = (Int { bits: element.count_bits(), limbs: limbs.into() }, extension == Extension::Sign);
    match element {
        ElementType::Int(1) => Parts::from([legalizer.select(limbs[0], if signed { -1 } else { 1 }, 0)]),
        ElementType::Int(_) if extension != Extension::None => integer::extend_to_limbs(legalizer, &bits, signed).limbs,
        ElementType::Float(format @ (FloatFormat::Half | FloatFormat::Bfloat))
            if !legalizer.has_features(Features::INSTS_16BIT) =>
        {
            let narrow = float::from_bits(legalizer, &bits, format);
            Parts::from([convert::convert_float(legalizer, narrow, FloatFormat::Single).value])
        }
        _ => bits.limbs,
    }
}

/// Converts the `dwords` of an incoming value of type `ty` to its registers. The bits above a narrow value are
/// unspecified, regardless of its attributes.
pub fn decode_value(legalizer: &mut Legalizer, ty: ValueType, dwords: &[Value]) -> Parts {
    if is_passed_packed(&legalizer.target, ty) {
        return dwords.into();
    }
    let elements = dwords.iter().map(|&dword| decode_limb(legalizer, ty.element, dword)).collect();
    vector::convert_elements_to_registers(legalizer, ty, elements)
}

fn decode_limb(legalizer: &mut Legalizer, element: ElementType, dword: Value) -> Value {
    match element {
        ElementType::Int(1) => integer::truncate_to_bool(legalizer, dword),
        _ if legalizer.has_features(Features::INSTS_16BIT) => dword,
        ElementType::Float(FloatFormat::Bfloat) => legalizer.lshr(dword, 16),
        ElementType::Float(FloatFormat::Half) => {
            convert::convert_float(legalizer, Float::from_single(dword), FloatFormat::Half).value
        }
        _ => dword,
    }
}

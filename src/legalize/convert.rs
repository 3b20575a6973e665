//! Conversions among floats and integers, and rounding to integral values.

use super::{Float, FloatFormat, Int, Legalizer, Parts, bits, float, integer, overflow, vector};
use crate::ir::{Op, Predicate, Value};
use crate::target::Opcode::*;
use crate::target::{Condition, Mods};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    Down,
    Up,
    TowardZero,
    NearestEven,
    /// To nearest, with ties away from zero.
    NearestAway,
}

/// Converts `a` to `format`, with a single rounding to nearest.
pub fn convert_float(legalizer: &mut Legalizer, a: Float, format: FloatFormat) -> Float {
    use FloatFormat::*;
    if a.format == format {
        return a;
    }
    let is_normal_or_zero = |number: &f64| *number == 0.0 || number.abs() >= f64::from(f32::MIN_POSITIVE);
    if let Some(number) = float::get_constant(legalizer, a).filter(is_normal_or_zero)
        && format.decode_bits(format.encode_number(number)) == number
    {
        return float::build_constant(legalizer, format, number);
    }
    let source = float::get_source(legalizer, a);
    let value = match (a.format, format) {
        (Half, Single) => legalizer.valu(v_cvt_f32_f16, &[source]),
        (Bfloat, Single) => legalizer.shl(source, 16),
        (Double, Single) => legalizer.valu(v_cvt_f32_f64, &[source]),
        (Single, Half) => legalizer.valu(v_cvt_f16_f32, &[source]),
        (Single, Bfloat) => round_to_bfloat(legalizer, a),
        (Single, Double) => legalizer.valu(v_cvt_f64_f32, &[source]),
        _ => {
            let mut single = convert_float(legalizer, a, Single);
            if a.format == Double {
                let restored = convert_float(legalizer, single, Double);
                let error = float::fsub(legalizer, a, restored);
                single = round_to_odd(legalizer, single, error);
            }
            return convert_float(legalizer, single, format);
        }
    };
    Float { format, value }
}

/// Returns `a` as a half from one `v_fma_mixlo_f16`, if `a` is a single FMA and the target has that instruction.
pub fn fuse_fma_into_half(legalizer: &mut Legalizer, a: Float) -> Option<Float> {
    let sources: [Value; 3] = legalizer.match_op(a.value, Op::Valu(v_fma_f32, Mods::default()))?;
    legalizer
        .target
        .has_opcode(v_fma_mixlo_f16)
        .then(|| Float { format: FloatFormat::Half, value: legalizer.valu(v_fma_mixlo_f16, &sources) })
}

fn round_to_bfloat(legalizer: &mut Legalizer, a: Float) -> Value {
    let last_bit = legalizer.bit_field(a.value, 16, 1, false);
    let biased = legalizer.add(a.value, last_bit);
    let rounded = legalizer.add(biased, 0x7fff);
    let (is_nan, quieted) = (float::compare(legalizer, Condition::UNORDERED, a, a), legalizer.or(a.value, 0x40_0000));
    let result = legalizer.select(is_nan, quieted, rounded);
    legalizer.lshr(result, 16)
}

/// Rounds the exact sum `nearest + error` to odd. Rounding the result to a lower precision is then equal to rounding
/// the exact sum.
pub fn round_to_odd(legalizer: &mut Legalizer, nearest: Float, error: Float) -> Float {
    let is_inexact = float::compare_with_constant(legalizer, Condition::LESS | Condition::GREATER, error, 0.0);
    let (bits, error) = (float::to_bits(legalizer, nearest), float::to_bits(legalizer, error));
    let signs = legalizer.xor(bits.limbs[bits.limbs.len() - 1], error.limbs[error.limbs.len() - 1]);
    let adjustment = legalizer.ashr(signs, 31);
    let mut odd = integer::add(
        legalizer,
        &bits,
        &Int { bits: bits.bits, limbs: smallvec::from_elem(adjustment, bits.limbs.len()) },
    );
    odd.limbs[0] = legalizer.or(odd.limbs[0], 1);
    let result = integer::select(legalizer, is_inexact, &odd, &bits);
    float::from_bits(legalizer, &result, nearest.format)
}

pub fn round_to_integral(legalizer: &mut Legalizer, rounding: Rounding, a: Float) -> Float {
    let opcodes = match rounding {
        Rounding::Down => [v_floor_f16, v_floor_f32, v_floor_f64],
        Rounding::Up => [v_ceil_f16, v_ceil_f32, v_ceil_f64],
        Rounding::TowardZero => [v_trunc_f16, v_trunc_f32, v_trunc_f64],
        Rounding::NearestEven => [v_rndne_f16, v_rndne_f32, v_rndne_f64],
        Rounding::NearestAway => {
            let x = float::promote_to_native(legalizer, a);
            let truncated = round_to_integral(legalizer, Rounding::TowardZero, x);
            let fraction = float::fsub(legalizer, x, truncated);
            let fraction = float::fabs(legalizer, fraction);
            let rounds_away =
                float::compare_with_constant(legalizer, Condition::GREATER | Condition::EQUAL, fraction, 0.5);
            let zero = float::build_constant(legalizer, x.format, 0.0);
            let step = float::select_constant(legalizer, rounds_away, 1.0, zero);
            let step = float::copy_sign(legalizer, step, x);
            let sum = float::fadd(legalizer, truncated, step);
            return convert_float(legalizer, sum, a.format);
        }
    };
    float::apply_opcode(legalizer, opcodes, [a])
}

/// Returns the fractional and the integral part of `a`, both with the sign of `a`.
pub fn modf(legalizer: &mut Legalizer, a: Float) -> [Float; 2] {
    let integral = round_to_integral(legalizer, Rounding::TowardZero, a);
    let (fraction, is_integral) =
        (float::fsub(legalizer, a, integral), float::compare(legalizer, Condition::EQUAL, a, integral));
    let fraction = float::select_constant(legalizer, is_integral, 0.0, fraction);
    [float::copy_sign(legalizer, fraction, a), integral]
}

fn promote_to_single(legalizer: &mut Legalizer, a: Float) -> Float {
    if a.format == FloatFormat::Double { a } else { convert_float(legalizer, a, FloatFormat::Single) }
}

/// Saturates an `a` that is out of range, and converts a NaN to zero.
fn convert_float_to_dword(legalizer: &mut Legalizer, a: Float, signed: bool) -> Value {
    let opcode = match (a.format, signed) {
        (FloatFormat::Double, true) => v_cvt_i32_f64,
        (FloatFormat::Double, false) => v_cvt_u32_f64,
        (_, true) => v_cvt_i32_f32,
        (_, false) => v_cvt_u32_f32,
    };
    legalizer.valu(opcode, &[a.value])
}

/// Rounds toward zero. The result is unspecified if `a` is out of range.
pub fn convert_float_to_int(legalizer: &mut Legalizer, a: Float, bits: u32, signed: bool) -> Int {
    let x = promote_to_single(legalizer, a);
    let max_bits = match a.format {
        FloatFormat::Half => 32,
        FloatFormat::Bfloat | FloatFormat::Single => 128,
        FloatFormat::Double => 1024,
    };
    if bits.min(max_bits) <= 32 {
        let dword = convert_float_to_dword(legalizer, x, signed);
        return integer::extend_or_truncate(legalizer, &Int::from_dword(dword), bits, signed);
    }
    // The format represents each limb, and the remainder after it, exactly.
    let mut remainder = if signed { float::fabs(legalizer, x) } else { x };
    let mut limbs = Parts::new();
    for limb_index in (1..bits.min(max_bits).div_ceil(32) as i32).rev() {
        let scaled = float::mul_by_constant(legalizer, remainder, 2f64.powi(-32 * limb_index));
        let limb = round_to_integral(legalizer, Rounding::TowardZero, scaled);
        limbs.push(convert_float_to_dword(legalizer, limb, false));
        let weight = float::build_constant(legalizer, x.format, -(2f64.powi(32 * limb_index)));
        remainder = float::fma(legalizer, limb, weight, remainder);
    }
    limbs.push(convert_float_to_dword(legalizer, remainder, false));
    limbs.reverse();
    let magnitude = integer::extend_or_truncate(legalizer, &Int::from_limbs(&limbs), bits, false);
    if !signed {
        return magnitude;
    }
    let source = float::to_bits(legalizer, x);
    let sign = integer::build_sign_mask(legalizer, &source);
    integer::negate_if(legalizer, sign, &magnitude)
}

/// Rounds toward zero, saturates an `a` that is out of range, and converts a NaN to zero.
pub fn convert_float_to_int_saturating(legalizer: &mut Legalizer, a: Float, bits: u32, signed: bool) -> Int {
    let x = promote_to_single(legalizer, a);
    let [min, max] = overflow::build_bounds(legalizer, bits, signed);
    if bits <= 32 {
        let [min, max] = [min, max].map(|bound| integer::extend_to_limbs(legalizer, &bound, signed).get_low_limb());
        let dword = convert_float_to_dword(legalizer, x, signed);
        let clamped_below = legalizer.build_binary(Op::Max { signed }, dword, min);
        return Int::from_limb(legalizer.build_binary(Op::Min { signed }, clamped_below, max), bits);
    }
    let limit = 2f64.powi((bits - u32::from(signed)) as i32);
    let zero = integer::build_constant(legalizer, bits, 0);
    let special_cases = [
        (Condition::GREATER | Condition::EQUAL, limit, max),
        (Condition::LESS | Condition::EQUAL, if signed { -limit } else { 0.0 }, min),
        (Condition::UNORDERED, 0.0, zero),
    ];
    let converted = convert_float_to_int(legalizer, a, bits, signed);
    special_cases.into_iter().fold(converted, |otherwise, (condition, number, bound)| {
        let is_special = float::compare_with_constant(legalizer, condition, x, number);
        integer::select(legalizer, is_special, &bound, &otherwise)
    })
}

/// `format` is `Single` or `Double`.
fn convert_dword_to_float(legalizer: &mut Legalizer, dword: Value, format: FloatFormat, signed: bool) -> Float {
    if let Some([condition, a, b]) = legalizer.match_op(dword, Op::Select)
        && [a, b].iter().all(|&arm| legalizer.get_constant(arm).is_some())
    {
        let [a, b] = [a, b].map(|arm| convert_dword_to_float(legalizer, arm, format, signed));
        return float::select(legalizer, condition, a, b);
    }
    if let Some(bits) = legalizer.get_constant(dword) {
        return float::build_constant(
            legalizer,
            format,
            if signed { f64::from(bits as i32) } else { f64::from(bits as u32) },
        );
    }
    if format == FloatFormat::Single && legalizer.get_known_bits(dword).fits_in(8, false) {
        let (source, byte) = vector::find_byte_source(legalizer, dword);
        let opcode = [v_cvt_f32_ubyte0, v_cvt_f32_ubyte1, v_cvt_f32_ubyte2, v_cvt_f32_ubyte3][byte as usize];
        return Float::from_single(legalizer.valu(opcode, &[source]));
    }
    let opcode = match (format, signed) {
        (FloatFormat::Double, true) => v_cvt_f64_i32,
        (FloatFormat::Double, false) => v_cvt_f64_u32,
        (_, true) => v_cvt_f32_i32,
        (_, false) => v_cvt_f32_u32,
    };
    Float { format, value: legalizer.valu(opcode, &[dword]) }
}

/// Converts `a` to `format`, with a single rounding to nearest.
pub fn convert_int_to_float(legalizer: &mut Legalizer, a: &Int, format: FloatFormat, signed: bool) -> Float {
    // An integer that a single must round always overflows a half, but a bfloat needs an exact intermediate value.
    let intermediate_format = if format == FloatFormat::Double || format == FloatFormat::Bfloat && a.bits > 24 {
        FloatFormat::Double
    } else {
        FloatFormat::Single
    };
    let mut x = integer::extend_to_limbs(legalizer, a, signed);
    if x.bits == 64 {
        let merged = integer::merge_limbs(legalizer, &x);
        if legalizer.get_known_bits(merged).fits_in(32, signed) {
            x = x.truncate_to(32);
        }
    }
    let fits_16_bits = x.bits == 32 && a.bits > 1 && legalizer.get_known_bits(x.get_low_limb()).fits_in(16, signed);
    if fits_16_bits && format == FloatFormat::Half && float::is_native(legalizer, format) {
        let source = legalizer.simplify_demanded_bits(x.get_low_limb(), 0xffff);
        return Float { format, value: legalizer.valu(if signed { v_cvt_f16_i16 } else { v_cvt_f16_u16 }, &[source]) };
    }
    let wide = match x.limbs[..] {
        [dword] => convert_dword_to_float(legalizer, dword, intermediate_format, signed),
        [low, high] if format == FloatFormat::Double => convert_pair_to_double(legalizer, low, high, signed),
        _ if !signed => convert_wide_int_to_float(legalizer, &x, intermediate_format, format),
        _ => {
            let magnitude = integer::abs(legalizer, &x);
            let magnitude = convert_wide_int_to_float(legalizer, &magnitude, intermediate_format, format);
            let sign = float::from_bits(
                legalizer,
                &Int::from_limbs(&x.limbs[x.limbs.len() - intermediate_format.count_bits() as usize / 32..]),
                intermediate_format,
            );
            float::copy_sign(legalizer, magnitude, sign)
        }
    };
    convert_float(legalizer, wide, format)
}

fn convert_pair_to_double(legalizer: &mut Legalizer, low: Value, high: Value, signed: bool) -> Float {
    let (low, high) = (
        convert_dword_to_float(legalizer, low, FloatFormat::Double, false),
        convert_dword_to_float(legalizer, high, FloatFormat::Double, signed),
    );
    let weight = float::build_constant(legalizer, FloatFormat::Double, 2f64.powi(32));
    float::fma(legalizer, high, weight, low)
}

/// Converts the leading bits of the unsigned `x` to `intermediate_format`. They exceed the precision of `format`, and
/// the lowest is a sticky bit.
fn convert_wide_int_to_float(
    legalizer: &mut Legalizer,
    x: &Int,
    intermediate_format: FloatFormat,
    format: FloatFormat,
) -> Float {
    let kept_limb_count = if format == FloatFormat::Double { 2 } else { 1 };
    let dropped_limb_count = x.limbs.len() - kept_limb_count;
    let zero_count = bits::count_leading_zeros(legalizer, &Int::from_limbs(&x.limbs[kept_limb_count..]), true);
    let limbs = bits::shift_by_dword(legalizer, Op::Shl, x, zero_count).limbs;
    let is_inexact =
        integer::compare_with_constant(legalizer, Predicate::Ne, &Int::from_limbs(&limbs[..dropped_limb_count]), 0);
    let sticky = legalizer.select(is_inexact, 1, 0);
    let low = legalizer.or(limbs[dropped_limb_count], sticky);
    let leading = match kept_limb_count {
        1 => convert_dword_to_float(legalizer, low, intermediate_format, false),
        _ => convert_pair_to_double(legalizer, low, limbs[dropped_limb_count + 1], false),
    };
    let dropped_bit_count = legalizer.const_dword(32 * dropped_limb_count as u32);
    let exponent = legalizer.sub(dropped_bit_count, zero_count);
    float::ldexp(legalizer, leading, exponent)
}

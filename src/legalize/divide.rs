//! Exact division of integers of any width.
//!
//! Up to 64 bits, a divisor `y` is replaced by an integer reciprocal `z` near 2^N / y, and the quotient is the high
//! half of `x z`. For a constant divisor, `z` is rounded up and has enough fraction bits to make the result exact
//! (Granlund and Montgomery, "Division by Invariant Integers using Multiplication"). Otherwise `z` starts as a float
//! reciprocal, scaled down by more than its error so that it never exceeds 2^N / y, and Newton's method reduces its
//! error to at most 2. The quotient is then at most 2 too small, and is corrected with the remainder.

use super::{Float, FloatFormat, Int, Legalizer, Parts, bits, convert, float, integer};
use crate::ir::{Op, Predicate, Value, make_low_mask, sign_extend};
use crate::target::Opcode;

const LSHR: Op = Op::Shr { signed: false };
const ASHR: Op = Op::Shr { signed: true };
/// The widest quotient that needs no Newton step: the relative error of the first estimate is at most 2^-20.
const MAX_ESTIMATE_BITS: u32 = 19;

/// Returns the quotient and the remainder, which are unspecified if `b` is zero.
pub fn div_rem(legalizer: &mut Legalizer, a: &Int, b: &Int, signed: bool) -> [Int; 2] {
    let (x, y) = (integer::extend_to_limbs(legalizer, a, signed), integer::extend_to_limbs(legalizer, b, signed));
    let signed = signed && [&x, &y].iter().any(|number| integer::count_active_bits(legalizer, number) == number.bits);
    let results = if signed { divide_signed(legalizer, &x, &y) } else { divide_unsigned(legalizer, &x, &y, x.bits) };
    results.map(|result| result.truncate_to(a.bits))
}

/// Returns the signed quotient of `a`, which must be a multiple of `b`.
pub fn sdiv_exact(legalizer: &mut Legalizer, a: &Int, b: &Int) -> Int {
    match integer::get_constant(legalizer, b)
        .filter(|&divisor| divisor.is_power_of_two() && sign_extend(divisor, b.bits) > 0)
    {
        Some(divisor) => bits::shift_by_constant(legalizer, ASHR, a, divisor.trailing_zeros()),
        None => div_rem(legalizer, a, b, true)[0].clone(),
    }
}

fn append_remainder(legalizer: &mut Legalizer, quotient: Int, x: &Int, y: &Int) -> [Int; 2] {
    let product = integer::mul(legalizer, &quotient, y);
    [quotient, integer::sub(legalizer, x, &product)]
}

fn divide_signed(legalizer: &mut Legalizer, x: &Int, y: &Int) -> [Int; 2] {
    let count_signed_bits = |legalizer: &mut Legalizer, number: &Int| {
        let merged = integer::merge_limbs(legalizer, number);
        if number.bits <= 64 { legalizer.get_known_bits(merged).count_significant_bits() } else { number.bits }
    };
    let (x_bits, y_bits) = (count_signed_bits(legalizer, x), count_signed_bits(legalizer, y));
    if let Some(divisor) =
        integer::get_constant(legalizer, y).map(|bits| sign_extend(bits, y.bits)).filter(|&divisor| divisor != 0)
    {
        // Only a division by -1 has a quotient wider than its dividend.
        if x.bits == 64 && x_bits.max(y_bits) <= 32 && divisor != -1 {
            return divide_signed(legalizer, &x.truncate_to(32), &y.truncate_to(32))
                .map(|half| integer::extend_or_truncate(legalizer, &half, 64, true));
        }
        let quotient = divide_by_signed_constant(legalizer, x, divisor.unsigned_abs());
        let quotient = if divisor < 0 { integer::negate(legalizer, &quotient) } else { quotient };
        return append_remainder(legalizer, quotient, x, y);
    }
    let (x_sign, y_sign) = (integer::build_sign_mask(legalizer, x), integer::build_sign_mask(legalizer, y));
    let bits = x_bits.max(y_bits).next_multiple_of(32);
    let (dividend, divisor) =
        (integer::abs(legalizer, &x.truncate_to(bits)), integer::abs(legalizer, &y.truncate_to(bits)));
    let results = divide_unsigned(legalizer, &dividend, &divisor, x_bits - 1);
    let [quotient, remainder] = results.map(|result| integer::extend_or_truncate(legalizer, &result, x.bits, false));
    let sign = legalizer.xor(x_sign, y_sign);
    [integer::negate_if(legalizer, sign, &quotient), integer::negate_if(legalizer, x_sign, &remainder)]
}

/// `x` is at most 2^`max_exponent`.
fn divide_unsigned(legalizer: &mut Legalizer, x: &Int, y: &Int, max_exponent: u32) -> [Int; 2] {
    let (x_bits, y_bits) = (integer::count_active_bits(legalizer, x), integer::count_active_bits(legalizer, y));
    let bits = x_bits.max(y_bits).max(1).next_multiple_of(32);
    if bits < x.bits {
        let results = divide_unsigned(legalizer, &x.truncate_to(bits), &y.truncate_to(bits), max_exponent);
        return results.map(|result| integer::extend_or_truncate(legalizer, &result, x.bits, false));
    }
    if let Some(exponent) = match_power_of_two(legalizer, y) {
        let mask = integer::add_constant(legalizer, y, -1);
        return [
            bits::shift_by_dword(legalizer, LSHR, x, exponent),
            integer::apply_bitwise_op(legalizer, Op::And, x, &mask),
        ];
    }
    if let Some(divisor) = integer::get_constant(legalizer, y).filter(|&divisor| divisor != 0) {
        let quotient = divide_by_constant(legalizer, x, divisor, x_bits);
        return append_remainder(legalizer, quotient, x, y);
    }
    if bits > 64 {
        divide_bit_by_bit(legalizer, x, y)
    } else {
        divide_by_reciprocal(legalizer, x, y, max_exponent.min(x_bits))
    }
}

/// Returns the exponent of `y` if it is a constant power of two or a dword `1 << n`.
fn match_power_of_two(legalizer: &mut Legalizer, y: &Int) -> Option<Value> {
    if let (32, Some([one, exponent])) = (y.bits, legalizer.match_op(y.get_low_limb(), Op::Shl)) {
        return (legalizer.get_constant(one) == Some(1)).then_some(exponent);
    }
    let one_count = count_ones_if_constant(legalizer, y)?;
    (one_count == 1).then(|| bits::count_trailing_zeros(legalizer, y, false))
}

fn count_ones_if_constant(legalizer: &Legalizer, y: &Int) -> Option<u32> {
    y.limbs.iter().map(|&limb| legalizer.get_constant(limb).map(u64::count_ones)).sum()
}

/// Returns the high half of the unsigned product of `a` and `b`.
fn mul_high(legalizer: &mut Legalizer, a: &Int, b: &Int) -> Int {
    match a.limbs.len() {
        1 => Int::from_dword(legalizer.build_binary(Op::MulHigh { signed: false }, a.get_low_limb(), b.get_low_limb())),
        limb_count => {
            Int::from_limbs(&integer::multiply_limbs(legalizer, &a.limbs, &b.limbs, 2 * limb_count)[limb_count..])
        }
    }
}

fn mul_high_by_constant(legalizer: &mut Legalizer, a: &Int, factor: u64) -> Int {
    let factor = integer::build_constant(legalizer, a.bits, factor.into());
    mul_high(legalizer, a, &factor)
}

/// `x` has at most `x_bits` active bits, and `divisor` is not a power of two.
fn divide_by_constant(legalizer: &mut Legalizer, x: &Int, divisor: u64, x_bits: u32) -> Int {
    if let Some((factor, shift)) = find_magic_number(divisor, x.bits, make_low_mask(x_bits)) {
        let high = mul_high_by_constant(legalizer, x, factor);
        return bits::shift_by_constant(legalizer, LSHR, &high, shift);
    }
    let zero_count = divisor.trailing_zeros();
    if zero_count > 0 {
        let shifted = bits::shift_by_constant(legalizer, LSHR, x, zero_count);
        return divide_by_constant(legalizer, &shifted, divisor >> zero_count, x_bits - zero_count);
    }
    // The factor has `x.bits + 1` bits. Its top bit adds `x`, in the form of an average that cannot overflow.
    let shift = divisor.ilog2();
    let factor = (((2u128 << shift) - u128::from(divisor)) << x.bits) / u128::from(divisor) + 1;
    let high = mul_high_by_constant(legalizer, x, factor as u64);
    let difference = integer::sub(legalizer, x, &high);
    let half_difference = bits::shift_by_constant(legalizer, LSHR, &difference, 1);
    let average = integer::add(legalizer, &high, &half_difference);
    bits::shift_by_constant(legalizer, LSHR, &average, shift)
}

fn divide_by_signed_constant(legalizer: &mut Legalizer, x: &Int, divisor: u64) -> Int {
    if divisor == 1 {
        return x.clone();
    }
    let sign = integer::build_sign_mask(legalizer, x);
    if divisor.is_power_of_two() {
        let bias = match divisor {
            2 => bits::shift_by_constant(legalizer, LSHR, x, x.bits - 1),
            _ => {
                let bias = integer::build_constant(legalizer, x.bits, (divisor - 1).into());
                integer::apply_mask(legalizer, Op::And, &bias, sign)
            }
        };
        let biased = integer::add(legalizer, x, &bias);
        return bits::shift_by_constant(legalizer, ASHR, &biased, divisor.ilog2());
    }
    let (factor, shift) = find_magic_number(divisor, x.bits, 1 << (x.bits - 1))
        .expect("a magic number exists for every signed dividend, whose magnitude has one bit fewer");
    let high = if x.bits == 32 {
        let high = legalizer.build_binary(Op::MulHigh { signed: true }, x.get_low_limb(), factor);
        Int::from_dword(if factor >> 31 == 1 { legalizer.add(high, x.get_low_limb()) } else { high })
    } else {
        let (high, factor) =
            (mul_high_by_constant(legalizer, x, factor), integer::build_constant(legalizer, x.bits, factor.into()));
        let excess = integer::apply_mask(legalizer, Op::And, &factor, sign);
        integer::sub(legalizer, &high, &excess)
    };
    let floor = bits::shift_by_constant(legalizer, ASHR, &high, shift);
    let sign = integer::extend_or_truncate(legalizer, &Int::from_dword(sign), x.bits, true);
    integer::sub(legalizer, &floor, &sign)
}

/// Returns an integer just below 2^N / `y`, where N is the width of `y`: 32 or 64.
fn estimate_reciprocal(legalizer: &mut Legalizer, y: &Int) -> Int {
    let limb_weight = 2f64.powi(32);
    let to_float = |legalizer: &mut Legalizer, limb| Float::from_single(legalizer.valu(Opcode::v_cvt_f32_u32, &[limb]));
    let mut divisor = to_float(legalizer, y.get_low_limb());
    if let [_, high] = y.limbs[..] {
        let (high, weight) =
            (to_float(legalizer, high), float::build_constant(legalizer, FloatFormat::Single, limb_weight));
        divisor = float::fma(legalizer, high, weight, divisor);
    }
    let reciprocal = Float::from_single(legalizer.valu(Opcode::v_rcp_iflag_f32, &[divisor.value]));
    let margin = if y.bits == 32 { 2f64.powi(-21) } else { 2f64.powi(-20) };
    let scaled = float::mul_by_constant(legalizer, reciprocal, 2f64.powi(y.bits as i32) * (1.0 - margin));
    let estimate = convert::convert_float_to_int(legalizer, scaled, y.bits, false);
    Int {
        bits: y.bits,
        limbs: estimate.limbs.iter().map(|&limb| legalizer.build_unary(Op::PreferScalar, limb)).collect(),
    }
}

fn divide_by_reciprocal(legalizer: &mut Legalizer, x: &Int, y: &Int, max_exponent: u32) -> [Int; 2] {
    let mut reciprocal = estimate_reciprocal(legalizer, y);
    let negated = integer::negate(legalizer, y);
    let step_count = if max_exponent <= MAX_ESTIMATE_BITS { 0 } else { x.limbs.len() };
    for _ in 0..step_count {
        let error = integer::mul(legalizer, &negated, &reciprocal);
        let step = mul_high(legalizer, &reciprocal, &error);
        reciprocal = integer::add(legalizer, &reciprocal, &step);
    }
    let estimate = mul_high(legalizer, x, &reciprocal);
    let [mut quotient, mut remainder] = append_remainder(legalizer, estimate, x, y);
    // A dividend below 2^(N - 1) halves the maximum error.
    for _ in 0..if max_exponent < x.bits { 1 } else { 2 } {
        let is_too_small = integer::compare(legalizer, Predicate::GeU, &remainder, y);
        let (next, reduced) = (integer::add_constant(legalizer, &quotient, 1), integer::sub(legalizer, &remainder, y));
        quotient = integer::select(legalizer, is_too_small, &next, &quotient);
        remainder = match x.bits {
            32 => integer::build_min_max(legalizer, Op::Min { signed: false }, &reduced, &remainder),
            _ => integer::select(legalizer, is_too_small, &reduced, &remainder),
        };
    }
    [quotient, remainder]
}

/// Restoring division: each iteration shifts one bit of `x` into the remainder, and one quotient bit into `x`.
fn divide_bit_by_bit(legalizer: &mut Legalizer, x: &Int, y: &Int) -> [Int; 2] {
    let limb_count = x.limbs.len();
    let mut initial = integer::extend_or_truncate(legalizer, x, 2 * x.bits, false).limbs;
    initial.push(legalizer.const_dword(x.bits));
    let final_state = legalizer.build_loop(&initial, |legalizer, state| {
        let shifted = bits::shift_by_constant(legalizer, Op::Shl, &Int::from_limbs(&state[..2 * limb_count]), 1).limbs;
        let remainder = Int::from_limbs(&shifted[limb_count..]);
        let (is_subtracted, reduced) =
            (integer::compare(legalizer, Predicate::GeU, &remainder, y), integer::sub(legalizer, &remainder, y));
        let mut next = Parts::from(&shifted[..limb_count]);
        let bit = legalizer.select(is_subtracted, 1, 0);
        next[0] = legalizer.or(next[0], bit);
        next.extend(integer::select(legalizer, is_subtracted, &reduced, &remainder).limbs);
        let remaining_bits = legalizer.sub(state[2 * limb_count], 1);
        next.push(remaining_bits);
        (next, legalizer.compare(Predicate::Ne, remaining_bits, 0))
    });
    [Int::from_limbs(&final_state[..limb_count]), Int::from_limbs(&final_state[limb_count..2 * limb_count])]
}

/// Returns a factor of `bits` bits and the smallest shift such that `x * factor >> (bits + shift)` equals `x / divisor`
/// for every `x` up to `max`.
fn find_magic_number(divisor: u64, bits: u32, max: u64) -> Option<(u64, u32)> {
    (0..=divisor.ilog2()).find_map(|shift| {
        let power = 1u128 << (bits + shift);
        let factor = power / u128::from(divisor) + 1;
        let excess = factor * u128::from(divisor) - power;
        (excess * u128::from(max) < power).then_some((factor as u64, shift))
    })
}

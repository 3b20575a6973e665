//! Exponentials, logarithms and powers in single precision, built from `v_exp_f32` and `v_log_f32`.
//!
//! Those instructions work in base 2 and do not support denormals. Narrower formats are promoted to `Single`.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_10, LOG2_E, LOG10_2};

use smallvec::SmallVec;

use super::{
    FastMathFlags, Float, FloatFormat, Int, Legalizer, Parts, Rounding, convert, float, float_divide, integer,
};
use crate::ir::{Predicate, Value};
use crate::target::Condition;
use crate::target::Opcode::{self, *};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    Two,
    E,
    Ten,
}

/// Applies `compute` to `a` as a single. The last argument of `compute` is whether single denormals may occur.
fn compute_in_single(
    legalizer: &mut Legalizer,
    a: Float,
    compute: impl FnOnce(&mut Legalizer, Float, bool) -> Float,
) -> Float {
    let x = convert::convert_float(legalizer, a, FloatFormat::Single);
    let result = compute(legalizer, x, legalizer.float_mode.has_f32_denormals && a.format != FloatFormat::Half);
    convert::convert_float(legalizer, result, a.format)
}

fn apply_unary_opcode(legalizer: &mut Legalizer, opcode: Opcode, x: Float) -> Float {
    x.with_value(legalizer.valu(opcode, &[x.value]))
}

/// Returns the rounded product of `x` and `factor`, and its rounding error.
fn mul_with_error(legalizer: &mut Legalizer, x: Float, factor: f64) -> (Float, Float) {
    let [high, low] =
        [factor, factor - f64::from(factor as f32)].map(|part| float::build_constant(legalizer, x.format, part));
    let product = float::fmul(legalizer, high, x);
    let negated = float::fneg(legalizer, product);
    let error = float::fma(legalizer, x, high, negated);
    (product, float::fma(legalizer, x, low, error))
}

/// Returns the integer nearest to the product of `x` and `factor`, and the remaining fraction.
fn reduce_argument(legalizer: &mut Legalizer, x: Float, factor: f64) -> (Float, Float) {
    let (product, error) = mul_with_error(legalizer, x, factor);
    let integral = convert::round_to_integral(legalizer, Rounding::NearestEven, product);
    let fraction = float::fsub(legalizer, product, integral);
    (integral, float::fadd(legalizer, fraction, error))
}

fn exp2(legalizer: &mut Legalizer, x: Float, has_denormals: bool) -> Float {
    if !has_denormals {
        return apply_unary_opcode(legalizer, v_exp_f32, x);
    }
    let is_small = float::compare_with_constant(legalizer, Condition::LESS, x, -126.0);
    let zero = float::build_constant(legalizer, x.format, 0.0);
    let bias = float::select_constant(legalizer, is_small, 64.0, zero);
    let biased = float::fadd(legalizer, x, bias);
    let (power, exponent) = (apply_unary_opcode(legalizer, v_exp_f32, biased), legalizer.select(is_small, -64, 0));
    float::ldexp(legalizer, power, exponent)
}

pub fn exp(legalizer: &mut Legalizer, base: Base, a: Float, flags: FastMathFlags) -> Float {
    if base == Base::Two && a.format == FloatFormat::Half && float::is_native(legalizer, a.format) {
        return a.with_value(legalizer.valu(v_exp_f16, &[a.value]));
    }
    compute_in_single(legalizer, a, |legalizer, x, has_denormals| {
        let factor = match base {
            Base::Two => return exp2(legalizer, x, has_denormals),
            Base::E => LOG2_E,
            Base::Ten => LOG2_10,
        };
        if flags.allows_approximation || a.format != FloatFormat::Single {
            let scaled = float::mul_by_constant(legalizer, x, factor);
            return exp2(legalizer, scaled, has_denormals);
        }
        let (integral, fraction) = reduce_argument(legalizer, x, factor);
        let (power, exponent) =
            (apply_unary_opcode(legalizer, v_exp_f32, fraction), legalizer.valu(v_cvt_i32_f32, &[integral.value]));
        let result = float::ldexp(legalizer, power, exponent);
        let underflows = float::compare_with_constant(legalizer, Condition::LESS, x, -151.0 / factor);
        let result = float::select_constant(legalizer, underflows, 0.0, result);
        let overflows = float::compare_with_constant(legalizer, Condition::GREATER, x, 129.0 / factor);
        float::select_constant(legalizer, overflows, f64::INFINITY, result)
    })
}

/// Returns log2(`x`) times `factor`.
fn compute_scaled_log2(
    legalizer: &mut Legalizer,
    x: Float,
    factor: f64,
    has_denormals: bool,
    is_precise: bool,
) -> Float {
    let is_small =
        has_denormals.then(|| float::compare_with_constant(legalizer, Condition::LESS, x, f32::MIN_POSITIVE.into()));
    let normal = is_small.map_or(x, |is_small| {
        let exponent = legalizer.select(is_small, 32, 0);
        float::ldexp(legalizer, x, exponent)
    });
    let mut result = apply_unary_opcode(legalizer, v_log_f32, normal);
    if factor != 1.0 && is_precise {
        let (product, error) = mul_with_error(legalizer, result, factor);
        let (sum, magnitude) = (float::fadd(legalizer, product, error), float::fabs(legalizer, result));
        let is_finite = float::compare_with_constant(legalizer, Condition::LESS, magnitude, f64::INFINITY);
        result = float::select(legalizer, is_finite, sum, result);
    } else if factor != 1.0 {
        result = float::mul_by_constant(legalizer, result, factor);
    }
    is_small.map_or(result, |is_small| {
        let zero = float::build_constant(legalizer, x.format, 0.0);
        let excess = float::select_constant(legalizer, is_small, 32.0 * factor, zero);
        float::fsub(legalizer, result, excess)
    })
}

pub fn log(legalizer: &mut Legalizer, base: Base, a: Float, flags: FastMathFlags) -> Float {
    let factor = match base {
        Base::Two if a.format == FloatFormat::Half && float::is_native(legalizer, a.format) => {
            return a.with_value(legalizer.valu(v_log_f16, &[a.value]));
        }
        Base::Two => 1.0,
        Base::E => LN_2,
        Base::Ten => LOG10_2,
    };
    let is_precise = !flags.allows_approximation && a.format == FloatFormat::Single;
    compute_in_single(legalizer, a, |legalizer, x, has_denormals| {
        compute_scaled_log2(legalizer, x, factor, has_denormals, is_precise)
    })
}

/// Evaluates a polynomial in `x` by Horner's rule. `coefficients` starts with the constant term.
pub fn evaluate_polynomial(legalizer: &mut Legalizer, coefficients: &[f64], x: Float) -> Float {
    let (&leading_coefficient, lower_coefficients) = coefficients.split_last().expect("a polynomial has a coefficient");
    lower_coefficients.iter().rfold(
        float::build_constant(legalizer, x.format, leading_coefficient),
        |sum, &coefficient| {
            let coefficient = float::build_constant(legalizer, x.format, coefficient);
            float::fmuladd(legalizer, sum, x, coefficient)
        },
    )
}

/// Returns the rounded sum and its rounding error. `larger` is zero, or no smaller in magnitude than `smaller`.
fn add_with_error(legalizer: &mut Legalizer, larger: Float, smaller: Float) -> (Float, Float) {
    let sum = float::fadd(legalizer, larger, smaller);
    let negated_addend = float::fsub(legalizer, larger, sum);
    (sum, float::fadd(legalizer, negated_addend, smaller))
}

/// Returns log2 of a positive finite `x` as the sum of two singles, with a relative error near 2^-29.
///
/// With x = m 2^k and s = (m - 1) / (m + 1), the logarithm is k + 2 atanh(s) / ln 2.
fn compute_extended_log2(legalizer: &mut Legalizer, x: Float) -> (Float, Float) {
    /// (atanh(s) - s) / s^3 as a polynomial in s^2.
    const ATANH_COEFFICIENTS: [f64; 5] = [1.0 / 3.0, 1.0 / 5.0, 1.0 / 7.0, 1.0 / 9.0, 1.0 / 11.0];
    let [one, two, factor] = [1.0, 2.0, 2.0 * LOG2_E].map(|number| float::build_constant(legalizer, x.format, number));
    let (fraction, exponent) = float::frexp(legalizer, x);
    let is_low = float::compare_with_constant(legalizer, Condition::LESS, fraction, FRAC_1_SQRT_2);
    let adjustment = legalizer.select(is_low, 1, 0);
    let (significand, exponent) = (float::ldexp(legalizer, fraction, adjustment), legalizer.sub(exponent, adjustment));

    let (numerator, denominator) = (float::fsub(legalizer, significand, one), float::fadd(legalizer, significand, one));
    let reciprocal = apply_unary_opcode(legalizer, v_rcp_f32, denominator);
    let ratio = float::fmul(legalizer, numerator, reciprocal);
    let residual = float::compute_residual(legalizer, ratio, two, numerator);
    let residual = float::compute_residual(legalizer, ratio, numerator, residual);
    let (ratio_error, square) = (float::fmul(legalizer, residual, reciprocal), float::fmul(legalizer, ratio, ratio));

    let (cube, series) =
        (float::fmul(legalizer, square, ratio), evaluate_polynomial(legalizer, &ATANH_COEFFICIENTS, square));
    let correction = float::fmuladd(legalizer, ratio_error, square, ratio_error);
    let tail = float::fma(legalizer, cube, series, correction);
    let (product, product_error) = mul_with_error(legalizer, ratio, 2.0 * LOG2_E);
    let tail = float::fma(legalizer, tail, factor, product_error);

    let exponent = x.with_value(legalizer.valu(v_cvt_f32_i32, &[exponent]));
    let (sum, sum_error) = add_with_error(legalizer, exponent, product);
    let tail = float::fadd(legalizer, sum_error, tail);
    add_with_error(legalizer, sum, tail)
}

/// Returns `base` to the power `exponent` within OpenCL's 16 ulp. `base` is not negative.
fn compute_precise_power(legalizer: &mut Legalizer, base: Float, exponent: Float) -> Float {
    let (logarithm, logarithm_error) = compute_extended_log2(legalizer, base);
    let is_positive = float::compare_with_constant(legalizer, Condition::GREATER, base, 0.0);
    let is_finite = float::compare_with_constant(legalizer, Condition::LESS, base, f64::INFINITY);
    let (is_regular, special_logarithm) =
        (legalizer.and(is_positive, is_finite), apply_unary_opcode(legalizer, v_log_f32, base));
    let logarithm = float::select(legalizer, is_regular, logarithm, special_logarithm);

    let product = multiply_absorbing_zero(legalizer, exponent, logarithm);
    let negated = float::fneg(legalizer, product);
    let error = float::fma(legalizer, exponent, logarithm, negated);
    let error = float::fma(legalizer, exponent, logarithm_error, error);
    let integral = convert::round_to_integral(legalizer, Rounding::NearestEven, product);
    let fraction = float::fsub(legalizer, product, integral);
    let (fraction, error_magnitude) = (float::fadd(legalizer, fraction, error), float::fabs(legalizer, error));
    // Otherwise `product` is zero, NaN or far out of range, and determines the result alone.
    let is_error_valid = float::compare_with_constant(legalizer, Condition::LESS, error_magnitude, 1.0);
    let argument = float::select(legalizer, is_error_valid, fraction, product);
    let (power, scale) =
        (apply_unary_opcode(legalizer, v_exp_f32, argument), legalizer.valu(v_cvt_i32_f32, &[integral.value]));
    float::ldexp(legalizer, power, scale)
}

/// Returns a product that is zero whenever a factor is, so that x^0 and 1^y are 1 for every x and y.
fn multiply_absorbing_zero(legalizer: &mut Legalizer, a: Float, b: Float) -> Float {
    a.with_value(legalizer.valu(v_mul_legacy_f32, &[a.value, b.value]))
}

fn build_integral_test(legalizer: &mut Legalizer, x: Float) -> Value {
    let truncated = convert::round_to_integral(legalizer, Rounding::TowardZero, x);
    float::compare(legalizer, Condition::EQUAL, truncated, x)
}

pub fn pow(legalizer: &mut Legalizer, a: Float, b: Float, flags: FastMathFlags) -> Float {
    const NEGATIVE_FINITE: u32 = 0x18;
    let y = convert::convert_float(legalizer, b, FloatFormat::Single);
    compute_in_single(legalizer, a, |legalizer, x, has_denormals| {
        let absolute = float::fabs(legalizer, x);
        let magnitude = if flags.allows_approximation || a.format != FloatFormat::Single {
            let logarithm = compute_scaled_log2(legalizer, absolute, 1.0, has_denormals, false);
            let exponent = multiply_absorbing_zero(legalizer, y, logarithm);
            exp2(legalizer, exponent, has_denormals)
        } else {
            compute_precise_power(legalizer, absolute, y)
        };
        let half = float::mul_by_constant(legalizer, y, 0.5);
        let (is_integer, is_even) = (build_integral_test(legalizer, y), build_integral_test(legalizer, half));
        let (is_odd, signed) = (legalizer.xor(is_integer, is_even), float::copy_sign(legalizer, magnitude, x));
        let is_odd = legalizer.and(is_odd, is_integer);
        let result = float::select(legalizer, is_odd, signed, magnitude);
        let classes = legalizer.const_dword(NEGATIVE_FINITE);
        let (is_negative, is_fraction) = (float::build_class_test(legalizer, x, classes), legalizer.not(is_integer));
        let is_invalid = legalizer.and(is_negative, is_fraction);
        float::select_constant(legalizer, is_invalid, f64::NAN, result)
    })
}

/// Returns `a`, of any format, to the power of the signed dword `exponent`, by repeated squaring.
pub fn powi(legalizer: &mut Legalizer, a: Float, exponent: Value) -> Float {
    let count = integer::abs(legalizer, &Int::from_dword(exponent)).get_low_limb();
    let one = float::build_constant(legalizer, a.format, 1.0);
    let power = if let Some(count) = legalizer.get_constant(count) {
        let (mut power, mut square) = (None, a);
        for bit in 0..u64::BITS - count.leading_zeros() {
            if count >> bit & 1 == 1 {
                power = Some(power.map_or(square, |power| float::fmul(legalizer, power, square)));
            }
            square = float::fmul(legalizer, square, square);
        }
        power.unwrap_or(one)
    } else {
        let mut initial: Parts = SmallVec::from([count]);
        initial.extend([one, a].into_iter().flat_map(|float| legalizer.split_dwords(float.value)));
        let dword_count = initial.len() / 2;
        let final_state = legalizer.build_loop(&initial, |legalizer, state| {
            let [power, square] = [1, 1 + dword_count]
                .map(|start| a.with_value(legalizer.reg_sequence(&state[start..start + dword_count])));
            let (is_set, product) =
                (integer::truncate_to_bool(legalizer, state[0]), float::fmul(legalizer, power, square));
            let floats = [float::select(legalizer, is_set, product, power), float::fmul(legalizer, square, square)];
            let mut next: Parts = SmallVec::from([legalizer.lshr(state[0], 1)]);
            next.extend(floats.into_iter().flat_map(|float| legalizer.split_dwords(float.value)));
            let has_more_bits = legalizer.compare(Predicate::Ne, next[0], 0);
            (next, has_more_bits)
        });
        a.with_value(legalizer.reg_sequence(&final_state[1..=dword_count]))
    };
    let (is_negative, inverse) = (
        legalizer.compare(Predicate::LtS, exponent, 0),
        float_divide::fdiv(legalizer, one, power, FastMathFlags::default()),
    );
    float::select(legalizer, is_negative, inverse, power)
}

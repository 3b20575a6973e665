//! Sine and cosine within OpenCL's 4 ulp for every argument.
//!
//! `v_sin_f32` and `v_cos_f32` have only an absolute error bound, so they are used only with `afn`. Otherwise the
//! argument is reduced modulo pi/2 (Cody-Waite below 2^17, Payne-Hanek above) and the result is a Taylor polynomial.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, TAU};

use super::{FastMathFlags, Float, FloatFormat, Int, Legalizer, Parts, Rounding, convert, elementary, float, integer};
use crate::ir::{Op, Predicate, Value};
use crate::target::Opcode::*;

/// Three singles whose sum is pi/2 within 2^-76.
const HALF_PI_TERMS: [f64; 3] = [1.570_796_370_506_286_6, -4.371_138_828_673_793e-8, -1.715_124_510_005_881_9e-15];

/// The smallest magnitude that uses the Payne-Hanek reduction. It exceeds every half.
const MIN_LARGE_ARGUMENT: f32 = 131_072.0;

/// floor(2^199 * 2/pi), least significant dword first.
const TWO_OVER_PI_DWORDS: [u32; 7] =
    [0x21c8_20ff, 0xb14a_cc9e, 0x9a6e_e06d, 0x13ab_e8fa, 0x220a_94fe, 0x7cc1_b727, 0x51];

/// (sin(r) - r) / r^3 and (cos(r) - 1) / r^2 as polynomials in r^2, constant term first.
const SINE_COEFFICIENTS: [f64; 4] = [-1.0 / 6.0, 1.0 / 120.0, -1.0 / 5040.0, 1.0 / 362_880.0];
const COSINE_COEFFICIENTS: [f64; 4] = [-0.5, 1.0 / 24.0, -1.0 / 720.0, 1.0 / 40_320.0];

const SIGN_BIT: u32 = 1 << 31;

/// An angle as `quadrant * pi/2 + remainder`. Only the low two bits of `quadrant` are meaningful.
struct ReducedAngle {
    quadrant: Value,
    remainder: Float,
}

/// Returns the sine and the cosine of `angle`. DCE removes an unused result.
pub fn sin_cos(legalizer: &mut Legalizer, angle: Float, flags: FastMathFlags) -> [Float; 2] {
    let single = convert::convert_float(legalizer, angle, FloatFormat::Single);
    let results = if flags.allows_approximation {
        let turns = float::mul_by_constant(legalizer, single, 1.0 / TAU);
        let fraction = legalizer.valu(v_fract_f32, &[turns.value]);
        [v_sin_f32, v_cos_f32].map(|opcode| legalizer.valu(opcode, &[fraction]))
    } else {
        let magnitude = float::fabs(legalizer, single);
        let mut reduced = reduce_small_angle(legalizer, magnitude);
        if angle.format != FloatFormat::Half {
            reduced = reduce_angle_if_large(legalizer, magnitude, reduced);
        }
        let [sine, cosine] = evaluate_sin_cos(legalizer, reduced);
        let sign = legalizer.and(single.value, SIGN_BIT);
        [legalizer.xor(sine, sign), cosine]
    };
    results.map(|result| convert::convert_float(legalizer, Float::from_single(result), angle.format))
}

/// Cody-Waite reduction. An infinite `magnitude` gives a NaN remainder.
fn reduce_small_angle(legalizer: &mut Legalizer, magnitude: Float) -> ReducedAngle {
    let quotient = float::mul_by_constant(legalizer, magnitude, FRAC_2_PI);
    let multiple = convert::round_to_integral(legalizer, Rounding::NearestEven, quotient);
    let remainder = HALF_PI_TERMS.into_iter().fold(magnitude, |remainder, term| {
        let term = float::build_constant(legalizer, FloatFormat::Single, -term);
        float::fma(legalizer, multiple, term, remainder)
    });
    ReducedAngle { quadrant: legalizer.valu(v_cvt_i32_f32, &[multiple.value]), remainder }
}

/// Returns the Payne-Hanek reduction where `magnitude` is finite and large, and `otherwise` elsewhere.
fn reduce_angle_if_large(legalizer: &mut Legalizer, magnitude: Float, otherwise: ReducedAngle) -> ReducedAngle {
    let excess = legalizer.sub(magnitude.value, MIN_LARGE_ARGUMENT.to_bits());
    let is_large = legalizer.compare(Predicate::LtU, excess, f32::INFINITY.to_bits() - MIN_LARGE_ARGUMENT.to_bits());
    let merged = legalizer.build_if(is_large, &[otherwise.quadrant, otherwise.remainder.value], |legalizer| {
        let reduced = reduce_large_angle(legalizer, magnitude.value);
        Parts::from([reduced.quadrant, reduced.remainder.value])
    });
    ReducedAngle { quadrant: merged[0], remainder: Float::from_single(merged[1]) }
}

/// Payne-Hanek reduction: the significand times a 96-bit window of 2/pi is the angle in quadrants, modulo 4, with
/// 94 fraction bits. No single is within 2^-31 of a multiple of pi/2, so the upper 64 bits suffice.
fn reduce_large_angle(legalizer: &mut Legalizer, bits: Value) -> ReducedAngle {
    let (biased_exponent, fraction) = (legalizer.lshr(bits, 23), legalizer.and(bits, (1 << 23) - 1));
    let significand = legalizer.or(fraction, 1 << 23);
    let window_offset = legalizer.xor(biased_exponent, 0xff);
    let mut dwords: Vec<Value> = TWO_OVER_PI_DWORDS.iter().map(|&dword| legalizer.const_dword(dword)).collect();
    for step in [2, 1] {
        let bit = legalizer.and(window_offset, 32 * step as u32);
        let is_set = legalizer.compare(Predicate::Ne, bit, 0);
        dwords = dwords.windows(step + 1).map(|window| legalizer.select(is_set, window[step], window[0])).collect();
    }
    let shift = legalizer.and(window_offset, 31);
    let window = [0, 1, 2].map(|index| legalizer.funnel_shr(dwords[index + 1], dwords[index], shift));

    let carry = legalizer.build_binary(Op::MulHigh { signed: false }, significand, window[0]);
    let (middle, carry) = (legalizer.mul_wide(significand, window[1], false), legalizer.extend_to_b64(carry, false));
    let sum = legalizer.add(middle, carry);
    let ([low, high], top) = (legalizer.split_halves(sum), legalizer.mul(significand, window[2]));
    let high = legalizer.add(high, top);

    let rounded = legalizer.add(high, 1 << 29);
    let signed_fraction = Parts::from([legalizer.shl(low, 2), legalizer.funnel_shr(high, low, 30)]);
    let signed_fraction = legalizer.reg_sequence(&signed_fraction);
    let signed_fraction: Int = integer::split_into_limbs(legalizer, signed_fraction, 64);
    let remainder = convert::convert_int_to_float(legalizer, &signed_fraction, FloatFormat::Double, true);
    let remainder = float::mul_by_constant(legalizer, remainder, FRAC_PI_2 / 2f64.powi(64));
    ReducedAngle {
        quadrant: legalizer.lshr(rounded, 30),
        remainder: convert::convert_float(legalizer, remainder, FloatFormat::Single),
    }
}

/// Returns the bits of the sine and the cosine.
fn evaluate_sin_cos(legalizer: &mut Legalizer, ReducedAngle { quadrant, remainder }: ReducedAngle) -> [Value; 2] {
    let square = float::fmul(legalizer, remainder, remainder);
    let (cube, one) =
        (float::fmul(legalizer, square, remainder), float::build_constant(legalizer, FloatFormat::Single, 1.0));
    let [sine_tail, cosine_tail] = [SINE_COEFFICIENTS, COSINE_COEFFICIENTS]
        .map(|coefficients| elementary::evaluate_polynomial(legalizer, &coefficients, square));
    let (sine, cosine) =
        (float::fmuladd(legalizer, cube, sine_tail, remainder), float::fmuladd(legalizer, square, cosine_tail, one));
    // cos(x) is sin(x + pi/2).
    [0, 1].map(|quadrant_offset| {
        let quadrant = legalizer.add(quadrant, quadrant_offset);
        let (is_odd, shifted) = (integer::truncate_to_bool(legalizer, quadrant), legalizer.shl(quadrant, 30));
        let (value, sign) = (float::select(legalizer, is_odd, cosine, sine), legalizer.and(shifted, SIGN_BIT));
        legalizer.xor(value.value, sign)
    })
}

//! Floating-point division, remainder and square root. Results are correctly rounded unless the fast-math flags permit
//! a shorter sequence.

use smallvec::SmallVec;

use super::{FastMathFlags, Float, FloatFormat, Legalizer, Parts, Rounding, convert, float};
use crate::ir::{Op, Predicate, Ty};
use crate::target::Condition;
use crate::target::Opcode::*;

/// Returns the result of `v_rcp`, which flushes single denormals.
pub fn estimate_reciprocal(legalizer: &mut Legalizer, a: Float) -> Float {
    float::apply_opcode(legalizer, [v_rcp_f16, v_rcp_f32, v_rcp_f64], [a])
}

pub fn fdiv(legalizer: &mut Legalizer, a: Float, b: Float, flags: FastMathFlags) -> Float {
    if let Some(divisor) = float::get_constant(legalizer, b) {
        let inverse = b.format.decode_bits(b.format.encode_number(1.0 / divisor));
        let min_normal = if b.format == FloatFormat::Half { 2f64.powi(-14) } else { f32::MIN_POSITIVE.into() };
        let is_normal = |number: f64| number.is_finite() && number.abs() >= min_normal;
        let is_power_of_two = divisor.to_bits() << 12 == 0;
        if is_normal(divisor) && is_normal(inverse) && (is_power_of_two || flags.allows_reciprocal) {
            return float::mul_by_constant(legalizer, a, inverse);
        }
    }
    match a.format {
        FloatFormat::Double if flags.allows_approximation => {
            let reciprocal = estimate_reciprocal(legalizer, b);
            refine_quotient(legalizer, a, b, reciprocal, 2, 1).0
        }
        FloatFormat::Double => divide_with_scaling(legalizer, a, b),
        _ if flags.allows_approximation || flags.allows_reciprocal && a.format == FloatFormat::Half => {
            let reciprocal = estimate_reciprocal(legalizer, b);
            mul_by_reciprocal(legalizer, a, reciprocal)
        }
        FloatFormat::Single => divide_singles(legalizer, a, b, flags),
        FloatFormat::Half | FloatFormat::Bfloat => {
            let [x, y] = [a, b].map(|arg| convert::convert_float(legalizer, arg, FloatFormat::Single));
            let quotient = if a.format == FloatFormat::Half {
                // A quotient of halves cannot overflow or underflow a single, and is at least 2^-23 from any tie.
                let reciprocal = estimate_reciprocal(legalizer, y);
                let quotient = refine_quotient(legalizer, x, y, reciprocal, 0, 1).0;
                fix_up_quotient(legalizer, quotient, x, y)
            } else {
                divide_singles(legalizer, x, y, flags)
            };
            convert::convert_float(legalizer, quotient, a.format)
        }
    }
}

fn mul_by_reciprocal(legalizer: &mut Legalizer, a: Float, reciprocal: Float) -> Float {
    match float::get_constant(legalizer, a) {
        Some(1.0) => reciprocal,
        Some(-1.0) => float::fneg(legalizer, reciprocal),
        _ => float::fmul(legalizer, a, reciprocal),
    }
}

/// Replaces `quotient` by the IEEE 754 result if `a` or `b` is zero, infinite or a NaN.
fn fix_up_quotient(legalizer: &mut Legalizer, quotient: Float, a: Float, b: Float) -> Float {
    float::apply_opcode(legalizer, [v_div_fixup_f16, v_div_fixup_f32, v_div_fixup_f64], [quotient, b, a])
}

/// Applies Newton steps to `reciprocal`, and then to the quotient. Returns the quotient and the refined reciprocal.
fn refine_quotient(
    legalizer: &mut Legalizer,
    a: Float,
    b: Float,
    mut reciprocal: Float,
    reciprocal_steps: u32,
    quotient_steps: u32,
) -> (Float, Float) {
    let one = float::build_constant(legalizer, a.format, 1.0);
    for _ in 0..reciprocal_steps {
        let error = float::compute_residual(legalizer, b, reciprocal, one);
        reciprocal = float::fma(legalizer, error, reciprocal, reciprocal);
    }
    let mut quotient = mul_by_reciprocal(legalizer, a, reciprocal);
    for _ in 0..quotient_steps {
        let error = float::compute_residual(legalizer, b, quotient, a);
        quotient = float::fma(legalizer, error, reciprocal, quotient);
    }
    (quotient, reciprocal)
}

fn divide_singles(legalizer: &mut Legalizer, a: Float, b: Float, flags: FastMathFlags) -> Float {
    let is_unit = float::get_constant(legalizer, a).is_some_and(|number| number.abs() == 1.0);
    let uses_reciprocal = flags.max_ulp_error >= 1.0 && (is_unit || flags.allows_reciprocal);
    if uses_reciprocal && !legalizer.float_mode.has_f32_denormals {
        let reciprocal = estimate_reciprocal(legalizer, b);
        return mul_by_reciprocal(legalizer, a, reciprocal);
    }
    if !uses_reciprocal && flags.max_ulp_error < 2.5 && legalizer.float_mode.has_f32_denormals {
        if !legalizer.float_mode.has_mixed_f32_denormals {
            return divide_with_scaling(legalizer, a, b);
        }
        // Only the conversions operate on denormals, and a double has enough precision for the double rounding to be
        // exact.
        let [x, y] = [a, b].map(|arg| convert::convert_float(legalizer, arg, FloatFormat::Double));
        let quotient = divide_with_scaling(legalizer, x, y);
        return convert::convert_float(legalizer, quotient, FloatFormat::Single);
    }
    // A division of the fractions has no denormal intermediate value.
    let (y, y_exponent) = float::frexp(legalizer, b);
    let reciprocal = estimate_reciprocal(legalizer, y);
    if uses_reciprocal {
        let exponent = legalizer.negate(y_exponent);
        let reciprocal = float::ldexp(legalizer, reciprocal, exponent);
        return mul_by_reciprocal(legalizer, a, reciprocal);
    }
    let (x, x_exponent) = float::frexp(legalizer, a);
    let exponent = legalizer.sub(x_exponent, y_exponent);
    if flags.max_ulp_error >= 2.5 {
        let quotient = float::fmul(legalizer, x, reciprocal);
        return float::ldexp(legalizer, quotient, exponent);
    }
    let quotient = refine_quotient(legalizer, x, y, reciprocal, 1, 2).0;
    let quotient = float::ldexp(legalizer, quotient, exponent);
    fix_up_quotient(legalizer, quotient, a, b)
}

/// Builds the `v_div_scale`, `v_div_fmas`, `v_div_fixup` sequence, which requires denormals.
fn divide_with_scaling(legalizer: &mut Legalizer, a: Float, b: Float) -> Float {
    let (scale_opcode, fmas_opcode, reciprocal_steps, quotient_steps) = match a.format {
        FloatFormat::Double => (v_div_scale_f64, v_div_fmas_f64, 2, 0),
        _ => (v_div_scale_f32, v_div_fmas_f32, 1, 1),
    };
    let [y, x] = [b, a].map(|arg| arg.with_value(legalizer.valu(scale_opcode, &[arg.value, b.value, a.value])));
    let was_scaled = legalizer.build_node(Op::ValuFlag, Ty::Bool, &[x.value]);
    let reciprocal = estimate_reciprocal(legalizer, y);
    let (quotient, reciprocal) = refine_quotient(legalizer, x, y, reciprocal, reciprocal_steps, quotient_steps);
    let error = float::compute_residual(legalizer, y, quotient, x);
    let quotient =
        a.with_value(legalizer.valu(fmas_opcode, &[error.value, reciprocal.value, quotient.value, was_scaled]));
    fix_up_quotient(legalizer, quotient, a, b)
}

/// Returns the exact remainder of a division that rounds toward zero. Each iteration computes `STEP_BITS` quotient
/// bits.
pub fn frem(legalizer: &mut Legalizer, a: Float, b: Float) -> Float {
    const STEP_BITS: u32 = 12;
    let format = if a.format == FloatFormat::Double { FloatFormat::Double } else { FloatFormat::Single };
    let [x, y] = [a, b].map(|arg| convert::convert_float(legalizer, arg, format));
    let [x_magnitude, y_magnitude] = [x, y].map(|arg| float::fabs(legalizer, arg));
    let ((start, x_exponent), (divisor, y_exponent)) =
        (float::frexp(legalizer, x_magnitude), float::frexp(legalizer, y_magnitude));
    let reciprocal = estimate_reciprocal(legalizer, divisor);
    let mut initial: Parts = SmallVec::from([legalizer.sub(x_exponent, y_exponent)]);
    initial.extend(legalizer.split_dwords(start.value));
    let final_state = legalizer.build_loop(&initial, |legalizer, state| {
        let step = legalizer.build_binary(Op::Min { signed: true }, state[0], STEP_BITS);
        let remainder = x.with_value(legalizer.reg_sequence(&state[1..]));
        let remainder = float::ldexp(legalizer, remainder, step);
        let quotient = float::fmul(legalizer, remainder, reciprocal);
        let quotient = convert::round_to_integral(legalizer, Rounding::NearestEven, quotient);
        let remainder = float::compute_residual(legalizer, quotient, divisor, remainder);
        let (is_negative, restored) = (
            float::compare_with_constant(legalizer, Condition::LESS, remainder, 0.0),
            float::fadd(legalizer, remainder, divisor),
        );
        let remainder = float::select(legalizer, is_negative, restored, remainder);
        let remaining_bits = legalizer.sub(state[0], step);
        let mut next = legalizer.split_dwords(remainder.value);
        next.insert(0, remaining_bits);
        (next, legalizer.compare(Predicate::GtS, remaining_bits, 0))
    });
    let remainder = x.with_value(legalizer.reg_sequence(&final_state[1..]));
    let remainder = float::ldexp(legalizer, remainder, y_exponent);
    let remainder = float::copy_sign(legalizer, remainder, x);
    let is_small = float::compare(legalizer, Condition::LESS, x_magnitude, y_magnitude);
    let remainder = float::select(legalizer, is_small, x, remainder);
    let is_x_invalid =
        float::compare_with_constant(legalizer, Condition::EQUAL | Condition::UNORDERED, x_magnitude, f64::INFINITY);
    let is_y_invalid = float::compare_with_constant(legalizer, Condition::EQUAL | Condition::UNORDERED, y, 0.0);
    let is_invalid = legalizer.or(is_x_invalid, is_y_invalid);
    let remainder = float::select_constant(legalizer, is_invalid, f64::NAN, remainder);
    convert::convert_float(legalizer, remainder, a.format)
}

pub fn sqrt(legalizer: &mut Legalizer, a: Float, flags: FastMathFlags) -> Float {
    let x = float::promote_to_native(legalizer, a);
    let estimate_root =
        |legalizer: &mut Legalizer, x| float::apply_opcode(legalizer, [v_sqrt_f16, v_sqrt_f32, v_sqrt_f64], [x]);
    let root = match x.format {
        FloatFormat::Double => compute_scaled_root(legalizer, x, -767, 256, compute_double_root),
        FloatFormat::Single if !flags.allows_approximation && flags.max_ulp_error < 1.0 => {
            compute_scaled_root(legalizer, x, -64, 64, |legalizer, x| {
                let root = estimate_root(legalizer, x);
                round_root(legalizer, x, root)
            })
        }
        FloatFormat::Single if !flags.allows_approximation && legalizer.float_mode.has_f32_denormals => {
            compute_scaled_root(legalizer, x, -126, 32, estimate_root)
        }
        _ => estimate_root(legalizer, x),
    };
    convert::convert_float(legalizer, root, a.format)
}

/// Returns `compute_root` of `x`. An `x` below 2^`threshold` is first scaled by 2^`exponent`.
fn compute_scaled_root(
    legalizer: &mut Legalizer,
    x: Float,
    threshold: i32,
    exponent: i32,
    compute_root: impl Fn(&mut Legalizer, Float) -> Float,
) -> Float {
    let is_small = float::compare_with_constant(legalizer, Condition::LESS, x, 2f64.powi(threshold));
    let (input_exponent, result_exponent) =
        (legalizer.select(is_small, exponent, 0), legalizer.select(is_small, -exponent / 2, 0));
    let scaled = float::ldexp(legalizer, x, input_exponent);
    let root = compute_root(legalizer, scaled);
    float::ldexp(legalizer, root, result_exponent)
}

/// Rounds the single `root` of `x`, which is within 1 ulp, to nearest. Neither comparison holds for zero or infinity.
fn round_root(legalizer: &mut Legalizer, x: Float, root: Float) -> Float {
    let candidates = [(-1, Condition::LESS | Condition::EQUAL), (1, Condition::GREATER)];
    candidates.into_iter().fold(root, |nearest, (step, condition)| {
        let candidate = root.with_value(legalizer.add(root.value, step));
        let error = float::compute_residual(legalizer, candidate, root, x);
        let is_nearer = float::compare_with_constant(legalizer, condition, error, 0.0);
        float::select(legalizer, is_nearer, candidate, nearest)
    })
}

/// Applies one Goldschmidt iteration and two Newton steps to `v_rsq_f64`.
fn compute_double_root(legalizer: &mut Legalizer, x: Float) -> Float {
    const ZEROS_AND_INFINITY: u32 = 0x260;
    let inverse = x.with_value(legalizer.valu(v_rsq_f64, &[x.value]));
    let (root, half_inverse) = (float::fmul(legalizer, x, inverse), float::mul_by_constant(legalizer, inverse, 0.5));
    let half = float::build_constant(legalizer, x.format, 0.5);
    let error = float::compute_residual(legalizer, half_inverse, root, half);
    let [mut root, half_inverse] = [root, half_inverse].map(|factor| float::fma(legalizer, factor, error, factor));
    for _ in 0..2 {
        let error = float::compute_residual(legalizer, root, root, x);
        root = float::fma(legalizer, error, half_inverse, root);
    }
    let classes = legalizer.const_dword(ZEROS_AND_INFINITY);
    let is_fixed_point = float::build_class_test(legalizer, x, classes);
    float::select(legalizer, is_fixed_point, x, root)
}

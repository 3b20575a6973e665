//! Floating-point arithmetic, comparison and classification.
//!
//! A format without native instructions is promoted to `Single`, and the result is rounded again. The double rounding
//! is exact for sums, products, quotients and square roots, because `Single` has more than twice the precision.

use half::{bf16, f16};

use super::{Int, Legalizer, bits, convert, integer};
use crate::ir::{FloatWidth, Op, Predicate, Ty, Value, make_low_mask};
use crate::target::Opcode::{self, *};
use crate::target::{Condition, Features, Mods};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatFormat {
    Half,
    Bfloat,
    Single,
    Double,
}

impl FloatFormat {
    pub fn count_bits(self) -> u32 {
        match self {
            FloatFormat::Half | FloatFormat::Bfloat => 16,
            FloatFormat::Single => 32,
            FloatFormat::Double => 64,
        }
    }

    /// Returns the bits of `number`, rounded to nearest.
    pub fn encode_number(self, number: f64) -> u64 {
        match self {
            FloatFormat::Half => f16::from_f64(number).to_bits().into(),
            FloatFormat::Bfloat => bf16::from_f64(number).to_bits().into(),
            FloatFormat::Single => (number as f32).to_bits().into(),
            FloatFormat::Double => number.to_bits(),
        }
    }

    pub fn decode_bits(self, bits: u64) -> f64 {
        match self {
            FloatFormat::Half => f16::from_bits(bits as u16).to_f64(),
            FloatFormat::Bfloat => bf16::from_bits(bits as u16).to_f64(),
            FloatFormat::Single => f32::from_bits(bits as u32).into(),
            FloatFormat::Double => f64::from_bits(bits),
        }
    }

    fn to_width(self) -> FloatWidth {
        match self {
            FloatFormat::Half | FloatFormat::Bfloat => FloatWidth::Half,
            FloatFormat::Single => FloatWidth::Single,
            FloatFormat::Double => FloatWidth::Double,
        }
    }

    /// Selects among the half, single and double opcodes of an instruction.
    pub(super) fn select_opcode(self, [half, single, double]: [Opcode; 3]) -> Opcode {
        match self {
            FloatFormat::Half => half,
            FloatFormat::Bfloat | FloatFormat::Single => single,
            FloatFormat::Double => double,
        }
    }
}

/// A float of `format`. `value` is a `B64` for a double, and a `B32` otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Float {
    pub format: FloatFormat,
    pub value: Value,
}

impl Float {
    pub fn from_single(value: Value) -> Float {
        Float { format: FloatFormat::Single, value }
    }

    /// Returns `value` as a float of the same format.
    pub fn with_value(self, value: Value) -> Float {
        Float { value, ..self }
    }
}

/// The deviations from IEEE 754 that an operation permits.
#[derive(Clone, Copy, Debug, Default)]
pub struct FastMathFlags {
    pub no_nans: bool,
    /// `arcp`: a division may be a multiplication by the reciprocal.
    pub allows_reciprocal: bool,
    /// `afn`: any approximation is permitted.
    pub allows_approximation: bool,
    /// `!fpmath`: the maximum error in ulp.
    pub max_ulp_error: f32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MinMax {
    pub is_max: bool,
    /// Whether a NaN operand is returned rather than ignored.
    pub propagates_nan: bool,
}

/// The mask bits of `v_cmp_class`.
mod class {
    pub const SIGNALLING_NAN: u32 = 1;
    pub const QUIET_NAN: u32 = 2;
    pub const NEGATIVE: u32 = 0x3c;
    pub const POSITIVE: u32 = 0x3c0;
}

pub(super) fn build_constant(legalizer: &mut Legalizer, format: FloatFormat, number: f64) -> Float {
    let ty = if format == FloatFormat::Double { Ty::B64 } else { Ty::B32 };
    Float { format, value: legalizer.constant(ty, format.encode_number(number)) }
}

pub(super) fn get_constant(legalizer: &Legalizer, a: Float) -> Option<f64> {
    legalizer.get_constant(a.value).map(|bits| a.format.decode_bits(bits))
}

pub(super) fn to_bits(legalizer: &mut Legalizer, a: Float) -> Int {
    integer::split_into_limbs(legalizer, a.value, a.format.count_bits())
}

pub(super) fn from_bits(legalizer: &mut Legalizer, bits: &Int, format: FloatFormat) -> Float {
    Float { format, value: integer::merge_limbs(legalizer, bits) }
}

pub(super) fn is_native(legalizer: &Legalizer, format: FloatFormat) -> bool {
    format != FloatFormat::Bfloat && (format != FloatFormat::Half || legalizer.has_features(Features::INSTS_16BIT))
}

/// Converts `a` to `Single` if its format has no native instructions.
pub(super) fn promote_to_native(legalizer: &mut Legalizer, a: Float) -> Float {
    if is_native(legalizer, a.format) { a } else { convert::convert_float(legalizer, a, FloatFormat::Single) }
}

/// Returns the value of `a`, skipping operations that affect only the bits above a 16-bit format.
pub(super) fn get_source(legalizer: &Legalizer, a: Float) -> Value {
    if a.format.count_bits() == 16 { legalizer.simplify_demanded_bits(a.value, 0xffff) } else { a.value }
}

fn build_sources<const N: usize>(legalizer: &mut Legalizer, args: [Float; N]) -> [Value; N] {
    args.map(|arg| match legalizer.get_constant(arg.value) {
        Some(bits) if arg.format.count_bits() == 16 => legalizer.const_dword(bits as u32 & 0xffff),
        _ => get_source(legalizer, arg),
    })
}

/// Applies the half, single or double entry of `opcodes` to `args`, which all have one format.
pub(super) fn apply_opcode<const N: usize>(legalizer: &mut Legalizer, opcodes: [Opcode; 3], args: [Float; N]) -> Float {
    let promoted = args.map(|arg| promote_to_native(legalizer, arg));
    let sources = build_sources(legalizer, promoted);
    let result = promoted[0].with_value(legalizer.valu(promoted[0].format.select_opcode(opcodes), &sources));
    convert::convert_float(legalizer, result, args[0].format)
}

pub(super) fn fneg(legalizer: &mut Legalizer, a: Float) -> Float {
    a.with_value(legalizer.build_unary(Op::FloatNeg(a.format.to_width()), a.value))
}

pub(super) fn fabs(legalizer: &mut Legalizer, a: Float) -> Float {
    a.with_value(legalizer.build_unary(Op::FloatAbs(a.format.to_width()), a.value))
}

pub(super) fn fadd(legalizer: &mut Legalizer, a: Float, b: Float) -> Float {
    apply_opcode(legalizer, [v_add_f16, v_add_f32, v_add_f64], [a, b])
}

pub(super) fn fsub(legalizer: &mut Legalizer, a: Float, b: Float) -> Float {
    if a.format != FloatFormat::Double {
        return apply_opcode(legalizer, [v_sub_f16, v_sub_f32, v_sub_f32], [a, b]);
    }
    let negated = fneg(legalizer, b);
    fadd(legalizer, a, negated)
}

pub(super) fn fmul(legalizer: &mut Legalizer, a: Float, b: Float) -> Float {
    apply_opcode(legalizer, [v_mul_f16, v_mul_f32, v_mul_f64], [a, b])
}

pub(super) fn mul_by_constant(legalizer: &mut Legalizer, a: Float, factor: f64) -> Float {
    let factor = build_constant(legalizer, a.format, factor);
    fmul(legalizer, factor, a)
}

/// Returns `a b + c`, rounded once.
pub(super) fn fma(legalizer: &mut Legalizer, a: Float, b: Float, c: Float) -> Float {
    if is_native(legalizer, a.format) {
        return apply_opcode(legalizer, [v_fma_f16, v_fma_f32, v_fma_f64], [a, b, c]);
    }
    let [x, y, z] = [a, b, c].map(|arg| convert::convert_float(legalizer, arg, FloatFormat::Double));
    let mut sum = fma(legalizer, x, y, z);
    // Only bfloat has the exponent range for an addend below the double's ulp that still breaks a tie.
    if a.format == FloatFormat::Bfloat {
        let product = fmul(legalizer, x, y);
        let rounded_addend = fsub(legalizer, sum, product);
        let addend_error = fsub(legalizer, z, rounded_addend);
        let rounded_product = fsub(legalizer, sum, rounded_addend);
        let product_error = fsub(legalizer, product, rounded_product);
        let error = fadd(legalizer, addend_error, product_error);
        sum = convert::round_to_odd(legalizer, sum, error);
    }
    convert::convert_float(legalizer, sum, a.format)
}

/// Returns `c - a b`, rounded once.
pub(super) fn compute_residual(legalizer: &mut Legalizer, a: Float, b: Float, c: Float) -> Float {
    let negated = fneg(legalizer, a);
    fma(legalizer, negated, b, c)
}

/// Returns whether `v_mad` has exactly the result of a separate multiplication and addition in `format`.
pub fn has_exact_mad(legalizer: &Legalizer, format: FloatFormat) -> bool {
    match format {
        FloatFormat::Half => !legalizer.float_mode.has_f16_denormals && legalizer.target.has_opcode(v_mad_f16),
        FloatFormat::Single => !legalizer.float_mode.has_f32_denormals && legalizer.target.has_opcode(v_mad_f32),
        FloatFormat::Bfloat | FloatFormat::Double => false,
    }
}

/// Returns whether a fused multiply-add is the fastest multiply-add in `format`.
pub fn has_fast_fma(legalizer: &Legalizer, format: FloatFormat) -> bool {
    !has_exact_mad(legalizer, format)
        && is_native(legalizer, format)
        && (format != FloatFormat::Single || legalizer.has_features(Features::FAST_FMA))
}

/// Returns `a b + c`, rounded once or twice.
pub(super) fn fmuladd(legalizer: &mut Legalizer, a: Float, b: Float, c: Float) -> Float {
    if has_exact_mad(legalizer, a.format) {
        return apply_opcode(legalizer, [v_mad_f16, v_mad_f32, v_mad_f32], [a, b, c]);
    }
    if has_fast_fma(legalizer, a.format) {
        return fma(legalizer, a, b, c);
    }
    let product = fmul(legalizer, a, b);
    fadd(legalizer, product, c)
}

pub(super) fn compare(legalizer: &mut Legalizer, condition: Condition, a: Float, b: Float) -> Value {
    if condition.is_empty() || condition.is_all() {
        return legalizer.const_bool(condition.is_all());
    }
    let args = [a, b].map(|arg| promote_to_native(legalizer, arg));
    let opcode = args[0].format.select_opcode([v_cmp_f_f16, v_cmp_f_f32, v_cmp_f_f64]).with_condition(condition);
    let sources = build_sources(legalizer, args);
    legalizer.valu(opcode.expect("every condition has a compare"), &sources)
}

pub(super) fn compare_with_constant(legalizer: &mut Legalizer, condition: Condition, a: Float, number: f64) -> Value {
    let b = build_constant(legalizer, a.format, number);
    compare(legalizer, condition, a, b)
}

pub(super) fn select(legalizer: &mut Legalizer, condition: Value, a: Float, b: Float) -> Float {
    a.with_value(legalizer.select(condition, a.value, b.value))
}

/// Selects `x` or `bound`. If `condition` is `x > bound` and `bound` is constant, as in a ReLU, builds a maximum.
pub(super) fn select_or_max(legalizer: &mut Legalizer, condition: Value, x: Float, bound: Float) -> Float {
    let greater_opcode = x.format.select_opcode([v_cmp_gt_f16, v_cmp_gt_f32, v_cmp_gt_f64]);
    // `v_max` orders +0 above -0, and may flush a denormal.
    let is_exact_bound = |number: f64| number.to_bits() == 0 || number.abs() >= 2f64.powi(-14);
    let is_maximum = is_native(legalizer, x.format)
        && get_constant(legalizer, bound).is_some_and(is_exact_bound)
        && is_known_quiet(legalizer, x)
        && legalizer.match_op(condition, Op::Valu(greater_opcode, Mods::default()))
            == Some(build_sources(legalizer, [x, bound]));
    if is_maximum {
        apply_opcode(legalizer, [v_max_f16, v_max_f32, v_max_f64], [x, bound])
    } else {
        select(legalizer, condition, x, bound)
    }
}

/// Returns `number` if `condition` is true, and `otherwise` if not.
pub(super) fn select_constant(legalizer: &mut Legalizer, condition: Value, number: f64, otherwise: Float) -> Float {
    let number = build_constant(legalizer, otherwise.format, number);
    select(legalizer, condition, number, otherwise)
}

/// Quiets a signalling NaN, and flushes a denormal if the float mode does.
pub(super) fn canonicalize(legalizer: &mut Legalizer, a: Float) -> Float {
    mul_by_constant(legalizer, a, 1.0)
}

/// Returns whether `a` may be a signalling NaN, for which `v_min` and `v_max` return a NaN instead of the other
/// operand.
pub(super) fn may_be_signalling_nan(legalizer: &Legalizer, a: Float) -> bool {
    legalizer.float_mode.is_ieee && !is_known_quiet(legalizer, a)
}

/// Returns whether `a` is a constant number or an arithmetic result, neither of which is a signalling NaN.
fn is_known_quiet(legalizer: &Legalizer, a: Float) -> bool {
    let is_quiet = |value: Value| match legalizer.function[value].op {
        Op::Const(bits) => !a.format.decode_bits(bits).is_nan(),
        Op::Valu(opcode, _) => {
            let result = opcode.info().dst[0];
            result.is_float() && result.bits() == a.format.count_bits() && a.format != FloatFormat::Bfloat
        }
        _ => false,
    };
    let node = &legalizer.function[a.value];
    match node.op {
        Op::Extract(_) if a.format == FloatFormat::Single => match legalizer.function[node.args[0]].op {
            Op::Valu(opcode, _) => matches!(opcode, v_pk_add_f32 | v_pk_mul_f32 | v_pk_fma_f32),
            Op::CrossLane(opcode, _) => opcode.name().starts_with("v_mfma_f32"),
            _ => false,
        },
        Op::FloatNeg(width) | Op::FloatAbs(width) => width == a.format.to_width() && is_quiet(node.args[0]),
        Op::Select => is_quiet(node.args[1]) && is_quiet(node.args[2]),
        _ => is_quiet(a.value),
    }
}

pub(super) fn build_min_max(
    legalizer: &mut Legalizer,
    kind: MinMax,
    a: Float,
    b: Float,
    flags: FastMathFlags,
) -> Float {
    let [x, y] = [a, b].map(|arg| {
        let arg = promote_to_native(legalizer, arg);
        if kind.propagates_nan || flags.no_nans || !may_be_signalling_nan(legalizer, arg) {
            arg
        } else {
            canonicalize(legalizer, arg)
        }
    });
    let opcodes = if kind.is_max { [v_max_f16, v_max_f32, v_max_f64] } else { [v_min_f16, v_min_f32, v_min_f64] };
    let mut result = apply_opcode(legalizer, opcodes, [x, y]);
    if kind.propagates_nan && !flags.no_nans {
        let is_nan = compare(legalizer, Condition::UNORDERED, x, y);
        result = select_constant(legalizer, is_nan, f64::NAN, result);
    }
    convert::convert_float(legalizer, result, a.format)
}

/// `magnitude` and `sign` have the same format.
pub(super) fn copy_sign(legalizer: &mut Legalizer, magnitude: Float, sign: Float) -> Float {
    let (mut bits, sign) = (to_bits(legalizer, magnitude), to_bits(legalizer, sign));
    let top_index = bits.limbs.len() - 1;
    let mask = legalizer.const_dword(make_low_mask(bits.count_top_bits() - 1) as u32);
    bits.limbs[top_index] = bits::select_bits(legalizer, mask, bits.limbs[top_index], sign.limbs[top_index]);
    from_bits(legalizer, &bits, magnitude.format)
}

/// Returns `a` times 2^`exponent`, where `exponent` is a signed dword.
pub(super) fn ldexp(legalizer: &mut Legalizer, a: Float, exponent: Value) -> Float {
    // The wider format represents the result exactly unless the narrow format rounds it to zero.
    let wide = match a.format {
        FloatFormat::Half | FloatFormat::Single => convert::convert_float(legalizer, a, FloatFormat::Single),
        FloatFormat::Bfloat | FloatFormat::Double => convert::convert_float(legalizer, a, FloatFormat::Double),
    };
    let opcode = wide.format.select_opcode([v_ldexp_f16, v_ldexp_f32, v_ldexp_f64]);
    let result = wide.with_value(legalizer.valu(opcode, &[wide.value, exponent]));
    convert::convert_float(legalizer, result, a.format)
}

/// Returns the fraction of `a`, whose magnitude is in [0.5, 1), and the corresponding exponent.
pub(super) fn frexp(legalizer: &mut Legalizer, a: Float) -> (Float, Value) {
    let wide =
        if a.format == FloatFormat::Double { a } else { convert::convert_float(legalizer, a, FloatFormat::Single) };
    let opcode = wide.format.select_opcode([v_frexp_exp_i16_f16, v_frexp_exp_i32_f32, v_frexp_exp_i32_f64]);
    (
        apply_opcode(legalizer, [v_frexp_mant_f16, v_frexp_mant_f32, v_frexp_mant_f64], [a]),
        legalizer.valu(opcode, &[wide.value]),
    )
}

/// Returns a `Bool` that is true if the class of `a` is in `classes`, a mask of `v_cmp_class`.
pub(super) fn build_class_test(legalizer: &mut Legalizer, a: Float, classes: Value) -> Value {
    if is_native(legalizer, a.format) {
        let source = get_source(legalizer, a);
        return legalizer
            .valu(a.format.select_opcode([v_cmp_class_f16, v_cmp_class_f32, v_cmp_class_f64]), &[source, classes]);
    }
    if a.format == FloatFormat::Bfloat {
        let wide = convert::convert_float(legalizer, a, FloatFormat::Single);
        return build_class_test(legalizer, wide, classes);
    }
    // A conversion would quiet NaNs and normalize denormals. Each entry is the smallest magnitude of a class of halves,
    // and the mask bits of that class for both signs.
    let thresholds =
        [(1, 0x90), (0x400, 0x108), (0x7c00, 0x204), (0x7c01, class::SIGNALLING_NAN), (0x7e00, class::QUIET_NAN)];
    let (magnitude, zeros) = (legalizer.and(a.value, 0x7fff), legalizer.const_dword(0x60));
    let by_magnitude = thresholds.into_iter().fold(zeros, |below, (start, class)| {
        let is_at_least = legalizer.compare(Predicate::GeU, magnitude, start);
        legalizer.select(is_at_least, class, below)
    });
    let is_negative = integer::compare_with_constant(legalizer, Predicate::LtS, &Int::from_limb(a.value, 16), 0);
    let by_sign = legalizer.select(is_negative, !class::POSITIVE, !class::NEGATIVE);
    let class = legalizer.and(by_magnitude, by_sign);
    let matched = legalizer.and(class, classes);
    legalizer.compare(Predicate::Ne, matched, 0)
}

//! A trait over the three floating-point formats, and the operations with GPU-specific edge cases.

use half::f16;

/// A half-precision value, held as a double so that each operation rounds only once, when its result is stored.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Half(pub f64);

impl Half {
    pub fn from_bits(bits: u16) -> Half {
        Half(f16::from_bits(bits).to_f32().into())
    }

    pub fn to_bits(self) -> u16 {
        // Rounding to odd in the conversion to f32 prevents a double rounding error.
        let nearest = self.0 as f32;
        let is_inexact = f64::from(nearest) != self.0 && nearest.is_finite();
        let toward_zero = nearest.to_bits() - u32::from(is_inexact && f64::from(nearest).abs() > self.0.abs());
        f16::from_f32(f32::from_bits(toward_zero | u32::from(is_inexact))).to_bits()
    }

    pub fn round_toward_zero(value: f32) -> u16 {
        let nearest = f16::from_f32(value);
        nearest.to_bits() - u16::from(nearest.to_f32().abs() > value.abs())
    }
}

pub fn from_bfloat(bits: u16) -> f32 {
    f32::from_bits(u32::from(bits) << 16)
}

pub trait Float: Copy {
    const FRACTION_BITS: u32;
    const EXPONENT_BITS: u32;
    const BIAS: i32 = (1 << (Self::EXPONENT_BITS - 1)) - 1;
    const SIGN: u64 = 1 << (Self::FRACTION_BITS + Self::EXPONENT_BITS);
    const QUIET: u64 = 1 << (Self::FRACTION_BITS - 1);

    fn bits(self) -> u64;
    fn with_bits(bits: u64) -> Self;
    fn as_f64(self) -> f64;
    fn round_from_f64(value: f64) -> Self;

    /// The exponent field, with its bias.
    fn exponent(self) -> i32 {
        ((self.bits() & !Self::SIGN) >> Self::FRACTION_BITS) as i32
    }

    fn is_denormal(self) -> bool {
        self.exponent() == 0 && self.bits() & !Self::SIGN != 0
    }

    fn is_signalling(self) -> bool {
        self.as_f64().is_nan() && self.bits() & Self::QUIET == 0
    }

    fn to_quiet_nan(self) -> Self {
        Self::with_bits(self.bits() | Self::QUIET)
    }

    fn flush_denormal(self) -> Self {
        if self.exponent() == 0 { Self::with_bits(self.bits() & Self::SIGN) } else { self }
    }
}

impl Float for f32 {
    const FRACTION_BITS: u32 = 23;
    const EXPONENT_BITS: u32 = 8;

    fn bits(self) -> u64 {
        self.to_bits().into()
    }
    fn with_bits(bits: u64) -> Self {
        f32::from_bits(bits as u32)
    }
    fn as_f64(self) -> f64 {
        self.into()
    }
    fn round_from_f64(value: f64) -> Self {
        value as f32
    }
}

impl Float for f64 {
    const FRACTION_BITS: u32 = 52;
    const EXPONENT_BITS: u32 = 11;

    fn bits(self) -> u64 {
        self.to_bits()
    }
    fn with_bits(bits: u64) -> Self {
        f64::from_bits(bits)
    }
    fn as_f64(self) -> f64 {
        self
    }
    fn round_from_f64(value: f64) -> Self {
        value
    }
}

/// Preserves the bits, for operations that must distinguish signalling from quiet NaNs.
impl Float for f16 {
    const FRACTION_BITS: u32 = 10;
    const EXPONENT_BITS: u32 = 5;

    fn bits(self) -> u64 {
        self.to_bits().into()
    }
    fn with_bits(bits: u64) -> Self {
        f16::from_bits(bits as u16)
    }
    fn as_f64(self) -> f64 {
        self.to_f32().into()
    }
    fn round_from_f64(value: f64) -> Self {
        f16::from_bits(Half(value).to_bits())
    }
}

/// Returns the minimum, with -0 less than +0. A quiet NaN operand is ignored. As in IEEE mode, a signalling NaN is
/// quieted and returned.
pub fn min<F: Float>(a: F, b: F) -> F {
    select_min_max(a, b, a.as_f64().total_cmp(&b.as_f64()).is_le())
}

pub fn max<F: Float>(a: F, b: F) -> F {
    select_min_max(a, b, a.as_f64().total_cmp(&b.as_f64()).is_ge())
}

fn select_min_max<F: Float>(a: F, b: F, is_first_selected: bool) -> F {
    match (a.as_f64().is_nan(), b.as_f64().is_nan()) {
        (false, false) if is_first_selected => a,
        (true, _) if a.is_signalling() => a.to_quiet_nan(),
        (_, true) if b.is_signalling() => b.to_quiet_nan(),
        (false, true) => a,
        _ => b,
    }
}

pub fn compute_median<F: Float>(a: F, b: F, c: F) -> F {
    if [a, b, c].iter().any(|value| value.as_f64().is_nan()) {
        min(min(a, b), c)
    } else {
        max(min(a, b), min(max(a, b), c))
    }
}

/// Whether `value` is in one of `classes`, the ten-bit mask of `v_cmp_class`.
pub fn is_in_class<F: Float>(value: F, classes: u32) -> bool {
    let class = if value.as_f64().is_nan() {
        u32::from(!value.is_signalling())
    } else {
        let magnitude = match value.as_f64() {
            0.0 => 0,
            _ if value.is_denormal() => 1,
            wide => 2 + u32::from(wide.is_infinite()),
        };
        if value.bits() & F::SIGN == 0 { 6 + magnitude } else { 5 - magnitude }
    };
    classes >> class & 1 != 0
}

pub fn ldexp<F: Float>(value: F, exponent: i32) -> F {
    F::round_from_f64(libm::ldexp(value.as_f64(), exponent))
}

/// Returns the mantissa and the exponent. An infinity or a NaN gives itself and 0.
pub fn frexp<F: Float>(value: F) -> (F, i32) {
    let (mantissa, exponent) = libm::frexp(value.as_f64());
    (F::round_from_f64(mantissa), exponent)
}

/// The fractional part, which never rounds up to 1.
pub fn fract<F: Float>(value: F) -> F {
    let fraction = F::round_from_f64(value.as_f64() - value.as_f64().floor());
    if fraction.as_f64() == 1.0 { F::with_bits(fraction.bits() - 1) } else { fraction }
}

/// Multiplies as Direct3D 9 does: the product of zero and any value is zero.
pub fn multiply_legacy(a: f32, b: f32) -> f32 {
    if a == 0.0 || b == 0.0 { 0.0 } else { a * b }
}

/// Returns 53-bit segment `segment` of 2/π for range reduction, after the bits that the exponent of `angle` makes
/// irrelevant.
pub fn compute_trig_preop(angle: f64, segment: u32) -> f64 {
    #[rustfmt::skip]
    const TWO_OVER_PI: [u64; 19] = [
        0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561, 0xb7246e3a424dd2e0,
        0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4,
        0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
        0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b0000,
    ];
    let skipped_bits = (segment & 31) as i32 * 53 + (angle.exponent() - 1077).max(0);
    let get_word = |index: i32| u128::from(TWO_OVER_PI.get(index as usize).copied().unwrap_or(0));
    let window = (get_word(skipped_bits / 64) << 64 | get_word(skipped_bits / 64 + 1)) << (skipped_bits % 64);
    let exponent_bias = if angle.exponent() >= 1968 { 128 } else { 0 };
    libm::ldexp((window >> (128 - 53)) as f64, exponent_bias - 53 - skipped_bits)
}

/// `v_div_scale`, `v_div_fmas` and `v_div_fixup`. They scale the operands so that the Newton iterations encounter no
/// denormal and no overflow, undo the scaling in the last iteration, and handle the special values.
pub mod division {
    use super::Float;

    /// Returns the exponent by which `scale_operand` scales, and the exponent difference from which it scales the
    /// quotient.
    const fn get_scale_limits<F: Float>() -> (i32, i32) {
        if F::EXPONENT_BITS == 8 { (64, 96) } else { (128, 768) }
    }

    /// Scales `value`, which is `denominator` or `numerator`. Also returns whether the quotient must be rescaled.
    pub fn scale_operand<F: Float>(value: F, denominator: F, numerator: F) -> (F, bool) {
        let (scale_exponent, max_difference) = get_scale_limits::<F>();
        let exponent_difference = numerator.exponent() - denominator.exponent();
        let has_tiny_reciprocal = denominator.exponent() >= 2 * F::BIAS - 1;
        let (numerator_shift, denominator_shift) = match (has_tiny_reciprocal, exponent_difference <= -max_difference) {
            _ if exponent_difference >= max_difference => (0, scale_exponent),
            _ if denominator.exponent() == 0 => (scale_exponent, scale_exponent),
            (true, true) => (0, -scale_exponent),
            (true, false) => (-scale_exponent, -scale_exponent),
            (false, true) => (scale_exponent, 0),
            _ if numerator.exponent() <= F::FRACTION_BITS as i32 + 1 => (scale_exponent, scale_exponent),
            _ => (0, 0),
        };
        let shift = if value.bits() == denominator.bits() { denominator_shift } else { numerator_shift };
        let has_zero = numerator.as_f64() == 0.0 || denominator.as_f64() == 0.0;
        let scaled = if has_zero { F::round_from_f64(-f64::NAN) } else { super::ldexp(value, shift) };
        (scaled, numerator_shift != denominator_shift)
    }

    /// Computes `a * b + quotient`, rescaled if `is_scaled` is set, and rounded once.
    pub fn compute_fmas<F: Float>(a: F, b: F, quotient: F, is_scaled: bool) -> F {
        let (scale_exponent, _) = get_scale_limits::<F>();
        let shift = match is_scaled {
            false => 0,
            true if quotient.exponent() > F::BIAS => scale_exponent,
            true => -scale_exponent,
        };
        let (a, b, c) = (a.as_f64(), b.as_f64(), quotient.as_f64());
        let sum = a.mul_add(b, c);
        let scale_and_round = |sum| F::round_from_f64(libm::ldexp(sum, shift));
        // Double rounding is wrong only if `sum` is the midpoint of two results. The sign of `error` then selects one.
        let error = a.mul_add(b, c - sum);
        let adjacent = scale_and_round(if error > 0.0 { sum.next_up() } else { sum.next_down() });
        let midpoint =
            libm::ldexp(adjacent.as_f64(), -shift - 1) + libm::ldexp(scale_and_round(sum).as_f64(), -shift - 1);
        let is_adjacent = adjacent.bits().abs_diff(scale_and_round(sum).bits()) == 1;
        let was_exact = libm::ldexp(scale_and_round(sum).as_f64(), -shift) == sum;
        if error != 0.0 && is_adjacent && !was_exact && midpoint == sum { adjacent } else { scale_and_round(sum) }
    }

    pub fn fix_up_quotient<F: Float>(quotient: F, denominator: F, numerator: F) -> F {
        let (n, d) = (numerator.as_f64().abs(), denominator.as_f64().abs());
        let underflow_difference = -F::BIAS - F::FRACTION_BITS as i32;
        let magnitude = match () {
            _ if n.is_nan() => return numerator.to_quiet_nan(),
            _ if d.is_nan() => return denominator.to_quiet_nan(),
            _ if n == d && (n == 0.0 || n.is_infinite()) => return F::round_from_f64(-f64::NAN),
            _ if d == 0.0 || n.is_infinite() => f64::INFINITY,
            _ if n == 0.0
                || d.is_infinite()
                || numerator.exponent() - denominator.exponent() < underflow_difference =>
            {
                0.0
            }
            _ if !quotient.as_f64().is_finite() => f64::INFINITY,
            _ => quotient.as_f64().abs(),
        };
        F::with_bits(F::round_from_f64(magnitude).bits() | (numerator.bits() ^ denominator.bits()) & F::SIGN)
    }
}

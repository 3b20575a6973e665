//! The results of the instructions that the manuals specify only within an error bound.

use std::f64::consts::TAU;

use super::float::Float;

/// What `v_rcp`, `v_rsq`, `v_sqrt`, `v_exp`, `v_log`, `v_sin` and `v_cos` return.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Approximation {
    /// The correctly rounded result.
    #[default]
    Exact,
    /// The smallest magnitude within the documented error.
    Low,
    /// The largest magnitude within the documented error.
    High,
}

impl Approximation {
    /// Returns a single-precision result within 1 ULP of `exact`.
    pub(super) fn approximate_f32(self, exact: f64) -> f32 {
        let nearest = exact as f32;
        match self {
            _ if !nearest.is_normal() || follows_power_of_two(nearest.to_bits().into(), f32::FRACTION_BITS) => nearest,
            Approximation::Low if nearest.as_f64().abs() > exact.abs() => f32::from_bits(nearest.to_bits() - 1),
            Approximation::High if nearest.as_f64().abs() < exact.abs() => f32::from_bits(nearest.to_bits() + 1),
            _ => nearest,
        }
    }

    /// Returns a double-precision result within 2^29 ULP of `nearest`. Powers of two stay exact.
    pub(super) fn approximate_f64(self, nearest: f64) -> f64 {
        const MAX_ERROR_ULPS: u64 = (1 << 29) - 1;
        let bits = nearest.to_bits();
        match self {
            _ if !nearest.is_normal() || bits.trailing_zeros() >= f64::FRACTION_BITS => nearest,
            _ if follows_power_of_two(bits, f64::FRACTION_BITS) => nearest,
            Approximation::Exact => nearest,
            Approximation::Low => f64::from_bits(bits - MAX_ERROR_ULPS),
            Approximation::High => f64::from_bits((bits + MAX_ERROR_ULPS).min(f64::MAX.copysign(nearest).to_bits())),
        }
    }
}

/// Whether `bits` is 1 ULP above a power of two. That is the reciprocal of a fraction of all ones, which Newton's
/// method cannot reach from any other estimate. The standard division sequence rounds correctly only if the hardware
/// returns it exactly, so it is never perturbed.
fn follows_power_of_two(bits: u64, fraction_bits: u32) -> bool {
    bits % (1 << fraction_bits) == 1
}

/// Returns the sine of `turns` revolutions, which is exact at every multiple of 1/4.
pub fn compute_sine(turns: f64) -> f64 {
    if turns == 0.0 {
        return turns;
    }
    let reduced = turns - turns.round();
    let folded = if reduced.abs() > 0.25 { 0.5f64.copysign(reduced) - reduced } else { reduced };
    libm::sin(folded * TAU)
}

pub fn compute_cosine(turns: f64) -> f64 {
    compute_sine(0.25 - (turns - turns.round()).abs())
}

//! Compares an operation's result with the expected one, within the case's tolerance.

use num_bigint::{BigInt, BigUint};

use super::types::{FloatFormat, ValueType, truncate_bits};

/// The error allowed in a float result. Any NaN matches any other.
#[derive(Clone, Copy, Default)]
pub struct Tolerance {
    pub max_ulps: u32,
    /// For results below this magnitude, the error is measured in ULPs of this number.
    pub floor: Option<f64>,
    pub ignores_zero_sign: bool,
}

impl Tolerance {
    pub fn accepts_value(self, ty: &ValueType, actual: &BigUint, expected: &BigUint) -> bool {
        let Some(format) = ty.float_format else { return actual == expected };
        (0..ty.element_count).all(|index| {
            let [actual, expected] = [actual, expected].map(|value| {
                let bits = truncate_bits(value >> (index * ty.element_bits), ty.element_bits);
                DecodedFloat::new(bits.try_into().expect("a float has at most 64 bits"), format)
            });
            self.accepts_float(actual, expected)
        })
    }

    fn accepts_float(self, actual: DecodedFloat, expected: DecodedFloat) -> bool {
        if actual.is_nan() || expected.is_nan() {
            return actual.is_nan() && expected.is_nan();
        }
        if actual.is_zero() && expected.is_zero() {
            return actual.is_negative == expected.is_negative || self.ignores_zero_sign;
        }
        let floor_exponent =
            self.floor.map_or(0, |floor| expected.format.get_bias().saturating_add_signed(floor.log2() as i64));
        let max_error = BigUint::from(self.max_ulps) << (expected.exponent.max(floor_exponent).max(1) - 1);
        *(actual.to_fixed_point() - expected.to_fixed_point()).magnitude() <= max_error
    }
}

#[derive(Clone, Copy)]
struct DecodedFloat {
    format: FloatFormat,
    is_negative: bool,
    /// The biased exponent.
    exponent: u64,
    fraction: u64,
}

impl DecodedFloat {
    fn new(bits: u64, format: FloatFormat) -> DecodedFloat {
        DecodedFloat {
            format,
            is_negative: bits >> (format.exponent_bits + format.fraction_bits) != 0,
            exponent: bits >> format.fraction_bits & format.get_max_exponent(),
            fraction: bits & ((1 << format.fraction_bits) - 1),
        }
    }

    fn is_nan(self) -> bool {
        self.exponent == self.format.get_max_exponent() && self.fraction != 0
    }

    fn is_zero(self) -> bool {
        self.exponent == 0 && self.fraction == 0
    }

    /// Returns the value in units of the smallest denormal. Infinity is one ULP above the largest finite number.
    fn to_fixed_point(self) -> BigInt {
        let significand = self.fraction | u64::from(self.exponent != 0) << self.format.fraction_bits;
        let magnitude = BigInt::from(significand) << self.exponent.saturating_sub(1);
        if self.is_negative { -magnitude } else { magnitude }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const EXACT: Tolerance = Tolerance { max_ulps: 0, floor: None, ignores_zero_sign: false };
    const TWO_ULPS: Tolerance = Tolerance { max_ulps: 2, ..EXACT };

    fn accepts_bits(tolerance: Tolerance, ty: &str, actual: u64, expected: u64) -> bool {
        tolerance.accepts_value(&ty.parse().expect("the type is valid"), &actual.into(), &expected.into())
    }

    #[test]
    fn the_error_is_measured_in_ulps_of_the_expected_value() {
        assert!(accepts_bits(TWO_ULPS, "half", 0x3c02, 0x3c00) && !accepts_bits(TWO_ULPS, "half", 0x3c03, 0x3c00));
        assert!(accepts_bits(TWO_ULPS, "half", 0x3bfc, 0x3c00) && !accepts_bits(TWO_ULPS, "half", 0x3bfb, 0x3c00));
        assert!(accepts_bits(TWO_ULPS, "half", 0x8001, 0x0001) && !accepts_bits(TWO_ULPS, "half", 0xbc00, 0x3c00));
        assert!(!accepts_bits(TWO_ULPS, "<2 x half>", 0x3c03_3c00, 0x3c00_3c00));
        assert!(!accepts_bits(EXACT, "double", 1, 2) && !accepts_bits(TWO_ULPS, "i16", 1, 2));
        let with_floor = Tolerance { floor: Some(1.0), ..TWO_ULPS };
        assert!(accepts_bits(with_floor, "half", 0x1800, 0) && !accepts_bits(with_floor, "half", 0x1801, 0));
    }

    #[test]
    fn nans_match_only_nans_and_zeros_keep_their_sign() {
        assert!(accepts_bits(EXACT, "half", 0x7e00, 0xfe01) && !accepts_bits(TWO_ULPS, "half", 0x7c01, 0x7c00));
        assert!(!accepts_bits(TWO_ULPS, "half", 0x8000, 0));
        assert!(accepts_bits(Tolerance { ignores_zero_sign: true, ..EXACT }, "half", 0x8000, 0));
    }
}

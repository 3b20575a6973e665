//! Generates random operands that favour edge values.

use num_bigint::{BigInt, BigUint};

use super::types::{FloatFormat, ValueType, truncate_bits};
use crate::random::Rng;

/// Returns `value_count` values of `ty`, each with random bits in its padding.
pub fn generate_column(rng: &mut Rng, ty: &ValueType, value_count: usize) -> Vec<u8> {
    let generate_value = |_| {
        let mut bits = sample_wide_bits(rng, 32);
        for _ in 0..ty.element_count {
            let element = match ty.float_format {
                Some(format) => generate_float(rng, format).into(),
                None => generate_integer(rng, ty.element_bits),
            };
            bits = bits << ty.element_bits | element;
        }
        let mut bytes = bits.to_bytes_le();
        bytes.resize(ty.get_stride(), 0);
        bytes
    };
    (0..value_count).flat_map(generate_value).collect()
}

fn sample_wide_bits(rng: &mut Rng, bit_width: u32) -> BigUint {
    truncate_bits(BigUint::new((0..bit_width.div_ceil(32)).map(|_| rng.sample_bits() as u32).collect()), bit_width)
}

fn generate_integer(rng: &mut Rng, bit_width: u32) -> BigUint {
    let one = BigInt::from(1);
    let (power, offset) = (&one << rng.sample_below(bit_width), rng.choose(&[-1, 0, 1]));
    let value: BigInt = match rng.sample_below(7) {
        0 | 1 => rng.choose(&[BigInt::ZERO, &one << (bit_width - 1), -&power, power]) + offset,
        2 | 3 => {
            let significant_bits = rng.sample_range(1..=bit_width);
            BigInt::from(sample_wide_bits(rng, significant_bits)) * rng.choose(&[1, -1])
        }
        // Ties and near ties, for conversions to floats.
        4 => power * (2 * rng.sample_below(1 << 12) + 1) + offset,
        _ => sample_wide_bits(rng, bit_width).into(),
    };
    // `BigInt`'s bitwise operations use two's complement.
    let mask: BigInt = (one << bit_width) - 1u8;
    (value & mask).into_parts().1
}

fn generate_float(rng: &mut Rng, format: FloatFormat) -> u64 {
    let (max_exponent, fraction_bits) = (format.get_max_exponent(), format.fraction_bits);
    let exponent = match rng.sample_below(8) {
        0 => rng.sample_range(0..=max_exponent as u32).into(),
        1 => rng.choose(&[0, 1, max_exponent - 1]),
        2 => rng.choose(&[0, max_exponent]),
        _ => {
            let radius = rng.choose(&[2, 8, 8, 30, 70]);
            let exponent = format.get_bias() + u64::from(rng.sample_range(0..=2 * radius));
            exponent.saturating_sub(radius.into()).min(max_exponent - 1)
        }
    };
    let mut fraction = match rng.sample_below(4) {
        0 => 0,
        1 => generate_integer(rng, fraction_bits).try_into().expect("a fraction has at most 52 bits"),
        _ => rng.sample_bits() as u64 >> (64 - fraction_bits),
    };
    // NaNs are quiet, because the result for a signalling NaN is often unspecified.
    if exponent == max_exponent && fraction != 0 {
        fraction |= 1 << (fraction_bits - 1);
    }
    (u64::from(rng.sample_below(2)) << format.exponent_bits | exponent) << fraction_bits | fraction
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_contains_the_edge_values() -> anyhow::Result<()> {
        let edge_values: [(&str, &[u128]); 2] =
            [("i65", &[0, 1, 1 << 64, (1 << 64) - 1, (1 << 65) - 1]), ("half", &[0, 0x8000, 0x7c00, 0xfc00, 0x3c00])];
        for (text, expected_values) in edge_values {
            let ty = text.parse()?;
            let column = generate_column(&mut Rng::new(0, text), &ty, 1024);
            for &expected in expected_values {
                assert!(
                    (0..1024).any(|index| ty.read_value(&column, index) == expected.into()),
                    "{text} {expected:#x}"
                );
            }
        }
        Ok(())
    }
}

//! The types of the operands and results of operation cases.

use std::fmt::{self, Display};
use std::str::FromStr;

use anyhow::{Context, Error, Result};
use num_bigint::BigUint;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FloatFormat {
    pub exponent_bits: u32,
    pub fraction_bits: u32,
}

impl FloatFormat {
    pub fn get_bias(self) -> u64 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    /// Returns the biased exponent of infinities and NaNs.
    pub fn get_max_exponent(self) -> u64 {
        (1 << self.exponent_bits) - 1
    }
}

/// An integer or float type, or a vector of one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ValueType {
    text: String,
    pub element_name: String,
    pub element_count: u32,
    pub element_bits: u32,
    /// `None` for integers.
    pub float_format: Option<FloatFormat>,
}

impl ValueType {
    pub fn is_vector(&self) -> bool {
        self.text.starts_with('<')
    }

    pub fn get_bit_width(&self) -> u32 {
        self.element_count * self.element_bits
    }

    /// Returns the size in bytes of one value in a buffer, where it is padded to whole dwords.
    pub fn get_stride(&self) -> usize {
        4 * self.get_bit_width().div_ceil(32) as usize
    }

    /// Returns the value at `index` in `column`, without its padding.
    pub fn read_value(&self, column: &[u8], index: usize) -> BigUint {
        let stride = self.get_stride();
        truncate_bits(BigUint::from_bytes_le(&column[index * stride..][..stride]), self.get_bit_width())
    }
}

/// Returns the low `bit_width` bits of `value`.
pub fn truncate_bits(value: BigUint, bit_width: u32) -> BigUint {
    value & ((BigUint::from(1u8) << bit_width) - 1u8)
}

impl FromStr for ValueType {
    type Err = Error;

    fn from_str(text: &str) -> Result<ValueType> {
        let text = text.trim();
        let parse_type = || {
            let (element_count, element_name) = match text.strip_prefix('<') {
                Some(vector) => vector.strip_suffix('>')?.split_once(" x ")?,
                None => ("1", text),
            };
            let field_widths = match element_name {
                "half" => Some((5, 10)),
                "bfloat" => Some((8, 7)),
                "float" => Some((8, 23)),
                "double" => Some((11, 52)),
                _ => None,
            };
            let element_bits = match field_widths {
                Some((exponent_bits, fraction_bits)) => 1 + exponent_bits + fraction_bits,
                None => element_name.strip_prefix('i')?.parse().ok().filter(|&bits| bits > 0)?,
            };
            Some(ValueType {
                text: text.to_owned(),
                element_name: element_name.to_owned(),
                element_count: element_count.parse().ok()?,
                element_bits,
                float_format: field_widths
                    .map(|(exponent_bits, fraction_bits)| FloatFormat { exponent_bits, fraction_bits }),
            })
        };
        parse_type().with_context(|| format!("'{text}' is not an integer, float or vector type"))
    }
}

impl Display for ValueType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

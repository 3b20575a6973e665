//! The scalar types of arguments and buffer elements.

use half::{bf16, f16};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScalarType {
    /// A signed integer with this size in bytes.
    Int(usize),
    Half,
    BFloat,
    Float,
    Double,
}

impl ScalarType {
    /// Parses a type name from LLVM IR, OpenCL C or the name of a Triton variant.
    pub fn from_name(name: &str) -> Option<ScalarType> {
        Some(match name {
            "i1" | "i8" | "char" | "uchar" => ScalarType::Int(1),
            "i16" | "short" | "ushort" => ScalarType::Int(2),
            "i32" | "int" | "uint" => ScalarType::Int(4),
            "i64" | "long" | "ulong" => ScalarType::Int(8),
            "half" | "f16" => ScalarType::Half,
            "bfloat" | "bf16" => ScalarType::BFloat,
            "float" | "f32" => ScalarType::Float,
            "double" => ScalarType::Double,
            _ => return None,
        })
    }

    pub fn get_size(self) -> usize {
        match self {
            ScalarType::Int(bytes) => bytes,
            ScalarType::Half | ScalarType::BFloat => 2,
            ScalarType::Float => 4,
            ScalarType::Double => 8,
        }
    }

    /// Returns the relative error allowed in an inexact kernel: a few ULPs for the 16-bit types, and some dozens for
    /// the others, whose chains of operations are longer.
    pub fn get_tolerance(self) -> f64 {
        match self {
            ScalarType::Int(_) => 0.0,
            ScalarType::BFloat => (-6f64).exp2(),
            ScalarType::Half => (-8f64).exp2(),
            ScalarType::Float => (-17f64).exp2(),
            ScalarType::Double => (-46f64).exp2(),
        }
    }

    pub fn append_value(self, number: f64, bytes: &mut Vec<u8>) {
        match self {
            ScalarType::Int(size) => bytes.extend(&(number as i64).to_le_bytes()[..size]),
            ScalarType::Half => bytes.extend(f16::from_f64(number).to_le_bytes()),
            ScalarType::BFloat => bytes.extend(bf16::from_f64(number).to_le_bytes()),
            ScalarType::Float => bytes.extend((number as f32).to_le_bytes()),
            ScalarType::Double => bytes.extend(number.to_le_bytes()),
        }
    }

    /// Returns the element at `index` in `buffer`.
    pub fn read_value(self, buffer: &[u8], index: usize) -> f64 {
        let mut bytes = [0; 8];
        bytes[..self.get_size()].copy_from_slice(&buffer[index * self.get_size()..][..self.get_size()]);
        let bits = u64::from_le_bytes(bytes);
        match self {
            ScalarType::Int(size) => ((bits as i64) << (64 - 8 * size) >> (64 - 8 * size)) as f64,
            ScalarType::Half => f16::from_bits(bits as u16).to_f64(),
            ScalarType::BFloat => bf16::from_bits(bits as u16).to_f64(),
            ScalarType::Float => f32::from_bits(bits as u32).into(),
            ScalarType::Double => f64::from_bits(bits),
        }
    }

    /// Returns the indices of the elements whose bits differ between `left` and `right`.
    pub fn find_differences(self, left: &[u8], right: &[u8]) -> Vec<usize> {
        if left == right {
            return Vec::new();
        }
        let pairs = left.chunks_exact(self.get_size()).zip(right.chunks_exact(self.get_size()));
        pairs.enumerate().filter(|(_, (left, right))| left != right).map(|(index, _)| index).collect()
    }
}

/// Whether `actual` is within `tolerance` of `expected`. A small result may come from cancellation, so the error is
/// also measured relative to `median_magnitude`. Any NaN matches any other.
pub fn is_close(actual: f64, expected: f64, median_magnitude: f64, tolerance: f64) -> bool {
    let error = (actual - expected).abs();
    (actual.is_nan() && expected.is_nan())
        || (tolerance > 0.0
            && (actual == expected || (error.is_finite() && error <= tolerance * expected.abs().max(median_magnitude))))
}

/// Returns the median magnitude of the finite `numbers`.
pub fn compute_median_magnitude(numbers: impl Iterator<Item = f64>) -> f64 {
    let mut magnitudes: Vec<f64> = numbers.filter(|number| number.is_finite()).map(f64::abs).collect();
    magnitudes.sort_by(f64::total_cmp);
    magnitudes.get(magnitudes.len() / 2).copied().unwrap_or(0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn elements_round_trip() {
        for element in [
            ScalarType::Int(1),
            ScalarType::Int(8),
            ScalarType::Half,
            ScalarType::BFloat,
            ScalarType::Float,
            ScalarType::Double,
        ] {
            let mut buffer = Vec::new();
            [5.0, -3.0].iter().for_each(|&number| element.append_value(number, &mut buffer));
            assert_eq!([element.read_value(&buffer, 0), element.read_value(&buffer, 1)], [5.0, -3.0]);
        }
    }

    #[test]
    fn the_tolerance_accepts_only_rounding_errors() {
        let tolerance = ScalarType::Float.get_tolerance();
        assert!(is_close(1.000001, 1.0, 0.0, tolerance) && is_close(1e-7, 0.0, 1.0, tolerance));
        assert!(!is_close(1.001, 1.0, 1.0, tolerance));
        assert!(!is_close(f64::NAN, 1.0, 1.0, tolerance) && !is_close(1.0, f64::INFINITY, 1.0, tolerance));
        assert!(!is_close(-0.0, 0.0, 1.0, 0.0));
    }
}

//! Checks the corpus's matrix products against the host's.
//!
//! Both compilers' code runs on the same emulator, so comparing them cannot detect a wrong MFMA lane layout in it.

use super::scalar_type::{ScalarType, compute_median_magnitude, is_close};
use super::signature::{Kernel, Parameter};
use crate::toolchain::{Argument, Launch};

/// A matrix in one of the arguments.
#[derive(Clone, Copy)]
struct Matrix {
    argument_index: usize,
    row_stride: usize,
    column_stride: usize,
}

/// `c = alpha * a * b + beta * c`, where `a` is `m` by `k` and `b` is `k` by `n`.
pub struct MatrixProduct {
    sizes: [usize; 3],
    matrices: [Matrix; 3],
    factors: [f64; 2],
    /// The launch covers all of `c`. Otherwise only the modified elements are checked.
    is_fully_written: bool,
}

/// The approximate maximum number of result elements that are checked.
const MAX_SAMPLE_COUNT: usize = 5000;

fn get_argument_bytes(launch: &Launch, argument_index: usize) -> &[u8] {
    match &launch.arguments[argument_index] {
        Argument::Value(bytes) | Argument::Buffer(bytes) => bytes,
        Argument::Lds(_) => &[],
    }
}

fn get_argument_type(kernel: &Kernel, argument_index: usize) -> ScalarType {
    match kernel.parameters[argument_index] {
        Parameter::Value { element, .. } | Parameter::Buffer(element) => element,
        Parameter::Lds => ScalarType::Int(4),
    }
}

impl MatrixProduct {
    /// Returns the product that `launch` computes, if it multiplies real-valued matrices.
    pub fn from_launch(kernel: &Kernel, launch: &Launch) -> Option<MatrixProduct> {
        let read_scalar = |argument_index| {
            get_argument_type(kernel, argument_index).read_value(get_argument_bytes(launch, argument_index), 0)
        };
        let read_sizes = |first_index: usize| [0, 1, 2].map(|index| read_scalar(first_index + index) as usize);
        let create_row_major_matrix =
            |argument_index, row_stride| Matrix { argument_index, row_stride, column_stride: 1 };
        let create_column_major_matrix =
            |argument_index, column_stride| Matrix { argument_index, row_stride: 1, column_stride };
        let create_row_major_product =
            |sizes @ [_, n, k]: [usize; 3], [a, b, c]: [usize; 3], is_fully_written| MatrixProduct {
                sizes,
                matrices: [create_row_major_matrix(a, k), create_row_major_matrix(b, n), create_row_major_matrix(c, n)],
                factors: [1.0, 0.0],
                is_fully_written,
            };
        match (kernel.module.as_str(), kernel.name.as_str()) {
            (module, "Xgemm") if !module.contains("zgemm") => {
                let sizes @ [m, n, _] = read_sizes(0);
                let matrices =
                    [create_column_major_matrix(5, m), create_row_major_matrix(6, n), create_column_major_matrix(7, m)];
                Some(MatrixProduct {
                    sizes,
                    matrices,
                    factors: [read_scalar(3), read_scalar(4)],
                    is_fully_written: false,
                })
            }
            (_, "matmul") => Some(create_row_major_product(read_sizes(3), [0, 1, 2], true)),
            ("matmul_f32_odd", _) => Some(create_row_major_product([127, 253, 61], [1, 2, 0], false)),
            ("matmul_i8", _) => Some(create_row_major_product([256; 3], [1, 2, 0], false)),
            (module, _) if module.starts_with("matmul_") => Some(create_row_major_product([1024; 3], [1, 2, 0], false)),
            _ => None,
        }
    }

    /// Describes the first sampled element in `buffers` that differs from the host's product.
    pub fn find_mismatch(&self, kernel: &Kernel, launch: &Launch, buffers: &[Vec<u8>]) -> Option<String> {
        let ([m, n, k], [a, b, c], [alpha, beta]) = (self.sizes, self.matrices, self.factors);
        let read_element = |matrix: Matrix, buffer: &[u8], row: usize, column: usize| {
            get_argument_type(kernel, matrix.argument_index)
                .read_value(buffer, row * matrix.row_stride + column * matrix.column_stride)
        };
        let read_input = |matrix: Matrix, row, column| {
            read_element(matrix, get_argument_bytes(launch, matrix.argument_index), row, column)
        };
        let earlier_buffers =
            launch.arguments[..c.argument_index].iter().filter(|argument| matches!(argument, Argument::Buffer(_)));
        let (result, ty) = (&buffers[earlier_buffers.count()], get_argument_type(kernel, c.argument_index));

        let written_indices = if self.is_fully_written {
            (0..m * n).collect()
        } else {
            ty.find_differences(result, get_argument_bytes(launch, c.argument_index))
        };
        let get_coordinates =
            |index: usize| if c.row_stride == 1 { (index % m, index / m) } else { (index / n, index % n) };
        // An odd stride visits every lane of a tile.
        let coordinates: Vec<_> = written_indices
            .iter()
            .step_by((written_indices.len() / MAX_SAMPLE_COUNT) | 1)
            .map(|&index| get_coordinates(index))
            .collect();
        let compute_element = |&(row, column): &(usize, usize)| {
            alpha * (0..k).map(|inner| read_input(a, row, inner) * read_input(b, inner, column)).sum::<f64>()
                + beta * read_input(c, row, column)
        };
        let expected: Vec<f64> = coordinates.iter().map(compute_element).collect();
        let median_magnitude = compute_median_magnitude(expected.iter().copied());
        coordinates.iter().zip(expected).find_map(|(&(row, column), expected)| {
            let actual = read_element(c, result, row, column);
            let is_correct = actual == expected || is_close(actual, expected, median_magnitude, ty.get_tolerance());
            (!is_correct)
                .then(|| format!("element ({row}, {column}) is {actual}, and the host's product has {expected}"))
        })
    }
}

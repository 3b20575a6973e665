//! The Rust types that represent one lane's operands, so that an instruction's semantics are an ordinary closure.

use half::f16;

use crate::emulator::float::Half;
use crate::emulator::wave::{MAX_WAVE_SIZE, Row};

/// An operand of all lanes, low dword first. A narrow one uses only the first rows.
pub type Column = [Row; 4];

/// The properties of an operand that the modifiers and the float mode depend on.
#[derive(Clone, Copy)]
pub struct OperandLayout {
    /// 1 for a bit of a lane mask.
    pub bits: u32,
    pub is_float: bool,
}

impl OperandLayout {
    pub fn count_dwords(self) -> usize {
        self.bits.div_ceil(32) as usize
    }
}

pub trait Lane: Copy {
    const LAYOUT: OperandLayout;
    fn get(column: &Column, lane: usize) -> Self;
    fn set(self, column: &mut Column, lane: usize);
}

macro_rules! implement_lane {
    ($($ty:ty, $bits:literal, $is_float:literal, $from_bits:expr, $to_bits:expr;)*) => {$(
        impl Lane for $ty {
            const LAYOUT: OperandLayout = OperandLayout { bits: $bits, is_float: $is_float };

            #[inline(always)]
            fn get(column: &Column, lane: usize) -> Self {
                let high = if $bits == 64 { u64::from(column[1][lane]) << 32 } else { 0 };
                $from_bits(u64::from(column[0][lane]) | high)
            }

            #[inline(always)]
            fn set(self, column: &mut Column, lane: usize) {
                let bits = u64::from($to_bits(self));
                column[0][lane] = bits as u32;
                if $bits == 64 {
                    column[1][lane] = (bits >> 32) as u32;
                }
            }
        }
    )*};
}

implement_lane! {
    bool, 1, false, |bits| bits != 0, u8::from;
    u16, 16, false, |bits| bits as u16, u16::from;
    i16, 16, false, |bits| bits as i16, i16::cast_unsigned;
    u32, 32, false, |bits| bits as u32, u32::from;
    i32, 32, false, |bits| bits as i32, i32::cast_unsigned;
    u64, 64, false, u64::from, u64::from;
    i64, 64, false, u64::cast_signed, i64::cast_unsigned;
    f16, 16, true, |bits| f16::from_bits(bits as u16), f16::to_bits;
    Half, 16, true, |bits| Half::from_bits(bits as u16), Half::to_bits;
    f32, 32, true, |bits| f32::from_bits(bits as u32), f32::to_bits;
    f64, 64, true, f64::from_bits, f64::to_bits;
}

impl<const DWORDS: usize> Lane for [u32; DWORDS] {
    const LAYOUT: OperandLayout = OperandLayout { bits: 32 * DWORDS as u32, is_float: false };

    fn get(column: &Column, lane: usize) -> Self {
        std::array::from_fn(|dword| column[dword][lane])
    }

    fn set(self, column: &mut Column, lane: usize) {
        column.iter_mut().zip(self).for_each(|(row, value)| row[lane] = value);
    }
}

/// The row of a result's column that holds its carry.
pub const CARRY_ROW: usize = 2;

/// A result with a carry.
impl<T: Lane> Lane for (T, bool) {
    const LAYOUT: OperandLayout = T::LAYOUT;

    fn get(column: &Column, lane: usize) -> Self {
        (T::get(column, lane), column[CARRY_ROW][lane] != 0)
    }

    #[inline(always)]
    fn set(self, column: &mut Column, lane: usize) {
        self.0.set(column, lane);
        column[CARRY_ROW][lane] = self.1.into();
    }
}

/// A function from one lane's sources to its result.
pub trait Operation<Sources> {
    const SOURCES: &[OperandLayout];
    const RESULT: OperandLayout;
    /// Runs on every lane, active or not, so that the loop has no branch and can be vectorized.
    fn apply_to_lanes(&self, sources: &[Column; 4], result: &mut Column);
}

macro_rules! implement_operation {
    ($(($($source:ident $index:literal),+))*) => {$(
        impl<$($source: Lane,)+ R: Lane, F: Fn($($source),+) -> R> Operation<($($source,)+)> for F {
            const SOURCES: &[OperandLayout] = &[$($source::LAYOUT),+];
            const RESULT: OperandLayout = R::LAYOUT;

            fn apply_to_lanes(&self, sources: &[Column; 4], result: &mut Column) {
                for lane in 0..MAX_WAVE_SIZE {
                    self($($source::get(&sources[$index], lane)),+).set(result, lane);
                }
            }
        }
    )*};
}

implement_operation! { (A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) }

//! Register pressure, for the cost models of the passes before allocation.

use std::ops::{Add, AddAssign, Sub, SubAssign};

/// Ordered by vector registers first, which have the higher cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct RegisterPressure {
    pub vector: i32,
    pub scalar: i32,
}

impl RegisterPressure {
    pub const ZERO: RegisterPressure = RegisterPressure { vector: 0, scalar: 0 };

    fn combine_banks(self, other: RegisterPressure, combine_counts: impl Fn(i32, i32) -> i32) -> RegisterPressure {
        RegisterPressure {
            vector: combine_counts(self.vector, other.vector),
            scalar: combine_counts(self.scalar, other.scalar),
        }
    }

    pub fn max_per_bank(self, other: RegisterPressure) -> RegisterPressure {
        self.combine_banks(other, i32::max)
    }

    pub fn min_per_bank(self, other: RegisterPressure) -> RegisterPressure {
        self.combine_banks(other, i32::min)
    }

    pub fn fits_within(self, budget: RegisterPressure) -> bool {
        self.vector <= budget.vector && self.scalar <= budget.scalar
    }
}

impl Add for RegisterPressure {
    type Output = RegisterPressure;

    fn add(self, other: RegisterPressure) -> RegisterPressure {
        self.combine_banks(other, i32::add)
    }
}

impl Sub for RegisterPressure {
    type Output = RegisterPressure;

    fn sub(self, other: RegisterPressure) -> RegisterPressure {
        self.combine_banks(other, i32::sub)
    }
}

impl AddAssign for RegisterPressure {
    fn add_assign(&mut self, other: RegisterPressure) {
        *self = *self + other;
    }
}

impl SubAssign for RegisterPressure {
    fn sub_assign(&mut self, other: RegisterPressure) {
        *self = *self - other;
    }
}

impl std::iter::Sum for RegisterPressure {
    fn sum<I: Iterator<Item = RegisterPressure>>(counts: I) -> RegisterPressure {
        counts.fold(RegisterPressure::ZERO, RegisterPressure::add)
    }
}

//! A seeded random number generator. Changing the draws of any method changes the kernel that each seed generates.

use std::ops::RangeInclusive;

pub struct Rng(fastrand::Rng);

impl Rng {
    /// Generators with the same `seed` and different `stream_name`s are independent.
    pub fn new(seed: u64, stream_name: &str) -> Rng {
        let mix_byte = |state: u64, byte| fastrand::Rng::with_seed(state ^ u64::from(byte)).u64(..);
        Rng(fastrand::Rng::with_seed(stream_name.bytes().fold(fastrand::Rng::with_seed(seed).u64(..), mix_byte)))
    }

    /// Returns true with probability `percent` / 100.
    pub fn sample_bool(&mut self, percent: u32) -> bool {
        self.sample_below(100) < percent
    }

    pub fn sample_below(&mut self, end: u32) -> u32 {
        self.0.u32(..end)
    }

    pub fn sample_range(&mut self, range: RangeInclusive<u32>) -> u32 {
        self.0.u32(range)
    }

    /// Samples `range` with a bias towards its start.
    pub fn sample_skewed(&mut self, range: RangeInclusive<u32>) -> u32 {
        let end = self.sample_range(range.clone());
        self.sample_range(*range.start()..=end)
    }

    pub fn sample_bits(&mut self) -> u128 {
        self.0.u128(..)
    }

    /// Returns a number in `-1.0..1.0`.
    pub fn sample_fraction(&mut self) -> f64 {
        2.0 * self.0.f64() - 1.0
    }

    pub fn choose<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(..choices.len())].clone()
    }

    pub fn choose_weighted<T: Clone>(&mut self, choices: &[(u32, T)]) -> T {
        let mut remaining_weight = self.sample_below(choices.iter().map(|(weight, _)| weight).sum());
        let chosen = choices
            .iter()
            .find(|(weight, _)| remaining_weight.checked_sub(*weight).map(|rest| remaining_weight = rest).is_none());
        chosen.expect("the sample is below the sum of the weights").1.clone()
    }
}

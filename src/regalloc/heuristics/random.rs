//! A baseline for experiments, which also exercises rare paths in tests.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::{Candidate, SpillHeuristic};

/// Evicts a pseudorandom value. It is stateless, so the result does not depend on thread scheduling.
pub struct Random {
    pub seed: u64,
}

impl SpillHeuristic for Random {
    fn score(&self, candidate: &Candidate) -> f64 {
        let first_hash = FxBuildHasher.hash_one((self.seed, candidate.id, candidate.position));
        FxBuildHasher.hash_one(first_hash) as f64
    }
}

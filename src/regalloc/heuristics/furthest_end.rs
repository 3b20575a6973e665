//! The rule of Poletto and Sarkar's linear scan.

use super::{Candidate, SpillHeuristic};

/// Evicts the value whose interval ends last.
pub struct FurthestEnd;

impl SpillHeuristic for FurthestEnd {
    fn score(&self, candidate: &Candidate) -> f64 {
        candidate.interval_end.into()
    }
}

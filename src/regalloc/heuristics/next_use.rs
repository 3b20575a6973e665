//! Belady's rule, as Braun and Hack apply it to programs with loops.

use super::{Candidate, SpillHeuristic};

/// Evicts the value whose next use is furthest away.
pub struct NextUse;

impl SpillHeuristic for NextUse {
    fn score(&self, candidate: &Candidate) -> f64 {
        candidate.next_use.into()
    }
}

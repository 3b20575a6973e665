//! Spill weights, normalized as in LLVM's `CalcSpillWeights`.

use super::{Candidate, SpillHeuristic};

/// Added to every interval length, so that short intervals are ranked by their uses rather than by the schedule.
const LENGTH_BIAS: f64 = 25.0;

/// Evicts the value with the lowest use density. A rematerializable value has half the weight.
pub struct Weight;

impl SpillHeuristic for Weight {
    fn score(&self, candidate: &Candidate) -> f64 {
        let density = f64::from(candidate.weighted_uses) / (f64::from(candidate.interval_length) + LENGTH_BIAS);
        if candidate.rematerialisable { -density / 2.0 } else { -density }
    }
}

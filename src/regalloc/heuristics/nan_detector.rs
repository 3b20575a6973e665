//! Reports a score that is not a number, since such a score does not rank its candidate.

use std::sync::OnceLock;

use super::{Candidate, FEATURES, SpillHeuristic};
use crate::error::{Error, Result};

/// Forwards to a heuristic, and records the first candidate for which it returns NaN.
pub struct NanDetector<'a> {
    heuristic: &'a dyn SpillHeuristic,
    first_invalid: OnceLock<Candidate>,
}

impl<'a> NanDetector<'a> {
    pub fn new(heuristic: &'a dyn SpillHeuristic) -> NanDetector<'a> {
        NanDetector { heuristic, first_invalid: OnceLock::new() }
    }

    /// Fails if any score was NaN, with `heuristic_name` and the features of the candidate.
    pub fn check_scores(&self, heuristic_name: &str) -> Result<()> {
        let Some(candidate) = self.first_invalid.get() else { return Ok(()) };
        let features = FEATURES.map(|(name, get_feature)| format!("{name}={}", get_feature(candidate)));
        Err(Error::invalid(format_args!(
            "the score of the spill heuristic '{}' is not a number (NaN) for the candidate with {}",
            heuristic_name.escape_debug(),
            features.join(", ")
        )))
    }
}

impl SpillHeuristic for NanDetector<'_> {
    fn score(&self, candidate: &Candidate) -> f64 {
        let score = self.heuristic.score(candidate);
        if score.is_nan() {
            self.first_invalid.get_or_init(|| *candidate);
        }
        score
    }
}

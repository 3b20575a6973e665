//! Belady's MIN rule, weighted by the cost of each eviction.

use super::{Candidate, SpillHeuristic};
use crate::regalloc::stats::get_access_cost;

/// Evicts the value with the highest ratio of next-use distance to the cost of its reload and any store.
pub struct Cost;

impl SpillHeuristic for Cost {
    fn score(&self, candidate: &Candidate) -> f64 {
        let eviction_cost = match candidate {
            Candidate { rematerialisable: true, .. } => 1,
            Candidate { stored: true, .. } => get_access_cost(candidate.bank),
            _ => 2 * get_access_cost(candidate.bank),
        };
        f64::from(candidate.next_use) / eviction_cost as f64
    }
}

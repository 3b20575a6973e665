//! Spill heuristics, which select the values to evict.

mod cost;
mod formula;
mod furthest_end;
mod nan_detector;
mod next_use;
mod random;
#[cfg(test)]
mod tests;
mod weight;

use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

pub use self::formula::FEATURES;
use self::formula::Formula;
pub use self::nan_detector::NanDetector;
use crate::error::Error;
use crate::target::Bank;

/// Ranks the values that can be evicted when the pressure of a bank exceeds its capacity.
///
/// Every candidate is legal, so no heuristic can cause wrong code.
pub trait SpillHeuristic: Send + Sync {
    /// The candidate with the highest score is evicted. A NaN fails the compilation.
    fn score(&self, candidate: &Candidate) -> f64;
}

/// A value that could be evicted. Distances are in instructions.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Candidate {
    /// Identifies the value within its function.
    pub id: u32,
    /// The program point of the decision.
    pub position: u32,
    /// The bank whose pressure exceeds its capacity.
    pub bank: Bank,
    /// The distance to the next use, along a back edge if necessary. Each loop exit before the use adds 100,000.
    pub next_use: u32,
    /// The distance to the end of the live interval.
    pub interval_end: u32,
    /// The distance from the definition to the end of the live interval.
    pub interval_length: u32,
    /// The number of operands that read the value.
    pub uses: u32,
    /// The number of uses, each multiplied by 8 for every enclosing loop.
    pub weighted_uses: f32,
    /// The loop depth at the decision.
    pub loop_depth: u32,
    /// Whether an earlier eviction has stored the value, so that this one needs no store.
    pub stored: bool,
    /// Whether the value can be rematerialized, so that it needs no slot.
    pub rematerialisable: bool,
    /// Whether the innermost loop that contains the decision uses the value.
    pub used_in_loop: bool,
}

/// A [`SpillHeuristic`] with a name, or a set of them of which the allocation with the lowest cost is selected.
///
/// It is parsed from the name of a built-in one, from `random:SEED`, or from a formula over the fields of
/// [`Candidate`], such as `next_use / (1 + weighted_uses)`.
#[derive(Clone)]
pub struct Heuristic {
    name: Arc<str>,
    summary: &'static str,
    rules: Vec<Arc<dyn SpillHeuristic>>,
}

/// The built-in heuristics, with the default first.
static BUILT_IN: LazyLock<Vec<Heuristic>> = LazyLock::new(|| {
    let with_summary = |summary, heuristic| Heuristic { summary, ..heuristic };
    let mut heuristics = vec![
        with_summary("the furthest next use for the cost of reload and store", Heuristic::new("cost", cost::Cost)),
        with_summary("the furthest next use (Belady; Braun and Hack)", Heuristic::new("next-use", next_use::NextUse)),
        with_summary(
            "the interval that ends last (Poletto and Sarkar)",
            Heuristic::new("furthest-end", furthest_end::FurthestEnd),
        ),
        with_summary("the lowest density of loop-weighted uses, as in LLVM", Heuristic::new("weight", weight::Weight)),
        with_summary("any value; random:SEED sets the seed", Heuristic::new("random", random::Random { seed: 0 })),
    ];
    let rules = heuristics.iter().flat_map(|heuristic| heuristic.rules.clone()).collect();
    heuristics.push(Heuristic {
        name: "best".into(),
        summary: "tries the others and keeps the cheapest result",
        rules,
    });
    heuristics
});

impl Heuristic {
    /// Wraps a user-defined `heuristic`. Reports refer to it as `name`.
    pub fn new(name: &str, heuristic: impl SpillHeuristic + 'static) -> Heuristic {
        Heuristic { name: name.into(), summary: "", rules: vec![Arc::new(heuristic)] }
    }

    /// Returns the built-in heuristics, with the default first.
    pub fn built_in() -> Vec<Heuristic> {
        BUILT_IN.clone()
    }

    /// Returns its name, or the text of its formula.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns a short description of a built-in heuristic, and an empty string for any other.
    pub fn summary(&self) -> &str {
        self.summary
    }

    /// Returns the rules to try; there is at least one. Among rules of equal cost, the first is selected.
    pub(crate) fn rules(&self) -> &[Arc<dyn SpillHeuristic>] {
        &self.rules
    }

    pub(crate) fn with_single_rule(&self, rule: &Arc<dyn SpillHeuristic>) -> Heuristic {
        Heuristic { rules: vec![rule.clone()], ..self.clone() }
    }
}

impl Default for Heuristic {
    fn default() -> Heuristic {
        BUILT_IN[0].clone()
    }
}

impl fmt::Debug for Heuristic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Heuristic").field(&self.name).finish()
    }
}

impl FromStr for Heuristic {
    type Err = Error;

    fn from_str(text: &str) -> Result<Heuristic, Error> {
        let text = text.trim();
        if let Some(heuristic) = BUILT_IN.iter().find(|heuristic| heuristic.name() == text) {
            return Ok(heuristic.clone());
        }
        if let Some(seed) = text.strip_prefix("random:") {
            let seed = seed.parse().map_err(|_| {
                Error::invalid(format_args!(
                    "the seed in random:SEED must be a whole number, not '{}'",
                    seed.escape_debug()
                ))
            })?;
            return Ok(Heuristic::new(text, random::Random { seed }));
        }
        Formula::parse(text).map(|formula| Heuristic::new(text, formula)).map_err(|cause| {
            let names: Vec<_> = BUILT_IN.iter().map(Heuristic::name).collect();
            Error::invalid(format_args!(
                "'{}'{} is neither a spill heuristic nor a formula: {cause}\n  heuristics: {}\n  features: {}",
                text.escape_debug(),
                crate::spelling::format_suggestion(text, names.iter().copied()),
                names.join(", "),
                FEATURES.map(|(name, _)| name).join(", "),
            ))
        })
    }
}

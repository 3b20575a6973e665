//! A heuristic that is written as arithmetic over a candidate's features.

mod parser;

use super::{Candidate, SpillHeuristic};

type FeatureGetter = fn(&Candidate) -> f64;
type UnaryFunction = fn(f64) -> f64;
type BinaryFunction = fn(f64, f64) -> f64;

/// The features' names in formulas and in the decision log.
pub const FEATURES: [(&str, FeatureGetter); 10] = [
    ("bank", |candidate| (candidate.bank as u8).into()),
    ("next_use", |candidate| candidate.next_use.into()),
    ("interval_end", |candidate| candidate.interval_end.into()),
    ("interval_length", |candidate| candidate.interval_length.into()),
    ("uses", |candidate| candidate.uses.into()),
    ("weighted_uses", |candidate| candidate.weighted_uses.into()),
    ("loop_depth", |candidate| candidate.loop_depth.into()),
    ("stored", |candidate| candidate.stored.into()),
    ("rematerialisable", |candidate| candidate.rematerialisable.into()),
    ("used_in_loop", |candidate| candidate.used_in_loop.into()),
];

/// An expression tree. Names are resolved by the parser, so evaluation neither allocates nor compares strings.
pub enum Formula {
    Constant(f64),
    Feature(FeatureGetter),
    Unary(UnaryFunction, Box<Formula>),
    /// A left fold. Operator chains are flat, so the depth of the tree is bounded by the nesting of the text.
    Fold(Box<Formula>, Vec<(BinaryFunction, Formula)>),
}

impl SpillHeuristic for Formula {
    fn score(&self, candidate: &Candidate) -> f64 {
        match self {
            Formula::Constant(value) => *value,
            Formula::Feature(get_feature) => get_feature(candidate),
            Formula::Unary(function, operand) => function(operand.score(candidate)),
            Formula::Fold(first, rest) => rest
                .iter()
                .fold(first.score(candidate), |left, (function, right)| function(left, right.score(candidate))),
        }
    }
}

//! `gvn`: dominator-based value numbering (Briggs, Cooper and Simpson), comparable to LLVM's EarlyCSE.
//!
//! The same traversal applies the rewrites of `simplify-phis`, `bdce`, `indvars` and `slsr`, and simplifies the users
//! of each replaced value.

use super::bdce::DemandedBits;
use super::rewriter::Rewriter;
use super::slsr::StrengthReducer;
use crate::ir::{Function, Preserved, Replacements};
use crate::statistics::Statistics;

/// The rewrites that earlier passes have requested of [`number_values`].
#[derive(Default)]
pub struct PendingRewrites {
    pub(super) replacements: Replacements,
    pub(super) demanded_bits: Option<DemandedBits>,
    pub(super) reduces_strength: bool,
}

pub fn number_values(
    function: &mut Function,
    rewrites: &mut PendingRewrites,
    statistics: &mut Statistics,
) -> Preserved {
    let PendingRewrites { replacements, demanded_bits, reduces_strength } = std::mem::take(rewrites);
    let dominators = function.require_dominators();
    let mut reducer = reduces_strength.then(|| StrengthReducer::new(&dominators));
    let mut narrowed_count = 0;
    let replaced_count = function.with_builder(|builder| {
        Rewriter::new(&dominators, replacements).rewrite_function(builder, |builder, value| {
            let narrowed = demanded_bits.as_ref().and_then(|demanded_bits| demanded_bits.narrow_node(builder, value));
            narrowed_count += usize::from(narrowed.is_some());
            narrowed.or_else(|| reducer.as_mut()?.reduce_node(builder, value)).into()
        })
    });
    statistics.add("redundant or simplified nodes replaced", replaced_count);
    statistics.add_for_pass("bdce", "nodes narrowed", narrowed_count);
    statistics.add_for_pass("slsr", "multiplications replaced", reducer.map_or(0, |reducer| reducer.reduced_count));
    Preserved::CanonicalCfg
}

//! `simplify-phis`: removes trivial and duplicate phis, as LLVM's InstSimplify and `EliminateDuplicatePHINodes` do.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::PendingRewrites;
use crate::ir::{Function, Op, Replacements, Ty, Value};
use crate::statistics::Statistics;

/// Each iteration removes the chains of phis that run in its direction. Phis that remain are redundant but correct.
const MAX_ITERATIONS: usize = 6;

pub fn simplify_phis(function: &mut Function, rewrites: &mut PendingRewrites, statistics: &mut Statistics) {
    let (dominators, replacements) = (function.require_dominators(), &mut rewrites.replacements);
    let phi_lists = dominators.preorder().iter().map(|&block| &function.blocks[block].phis);
    let mut remaining_phis: Vec<Value> = phi_lists.clone().flatten().copied().collect();
    let phi_count = remaining_phis.len();
    for _ in 0..MAX_ITERATIONS {
        let old_count = remaining_phis.len();
        remaining_phis.retain(|&phi| {
            find_unique_value(function, phi, replacements).map(|value| replacements.insert(phi, value)).is_none()
        });
        if remaining_phis.len() == old_count {
            break;
        }
        remaining_phis.reverse();
    }
    statistics.add("trivial phis removed", phi_count - remaining_phis.len());

    for phis in phi_lists.filter(|phis| phis.len() > 1) {
        let mut phis_by_args: FxHashMap<(Ty, SmallVec<Value, 4>), Value> = FxHashMap::default();
        for &phi in phis {
            if !replacements.contains(phi) {
                let args = function[phi].args.iter().map(|&arg| replacements.resolve_value(arg)).collect();
                let first_phi = *phis_by_args.entry((function[phi].ty, args)).or_insert(phi);
                if first_phi != phi {
                    replacements.insert(phi, first_phi);
                    statistics.increment("duplicate phis removed");
                }
            }
        }
    }
}

/// Returns the only value that `phi` can have. Only a constant may replace an undefined argument, because another value
/// need not be defined on that edge.
fn find_unique_value(function: &Function, phi: Value, replacements: &mut Replacements) -> Option<Value> {
    let (mut unique_value, mut undef) = (None, None);
    for &arg in &function[phi].args {
        match replacements.resolve_value(arg) {
            arg if arg == phi => {}
            arg if matches!(function[arg].op, Op::Undef) => undef = Some(arg),
            arg if *unique_value.get_or_insert(arg) != arg => return None,
            _ => {}
        }
    }
    match unique_value {
        Some(value) => (undef.is_none() || function.get_constant(value).is_some()).then_some(value),
        None => undef,
    }
}

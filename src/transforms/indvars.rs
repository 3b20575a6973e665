//! `indvars`: proves by induction that the low bits of a loop counter are zero, as LLVM's `computeKnownBits` does for
//! a simple recurrence. The known bits of the arguments alone cannot show this.

use super::PendingRewrites;
use crate::ir::{Builder, Function, KnownBits, Op, Ty, Value};
use crate::statistics::Statistics;

/// Replaces each aligned induction variable by a new phi with those known bits, so that its users are simplified again.
pub fn align_induction_variables(function: &mut Function, rewrites: &mut PendingRewrites, statistics: &mut Statistics) {
    function.with_builder(|builder| {
        for block in builder.function.blocks.keys() {
            builder.switch_to_block(block);
            for index in 0..builder.function.blocks[block].phis.len() {
                let phi = builder.function.blocks[block].phis[index];
                if builder.get_type(phi) != Ty::B32 || rewrites.replacements.contains(phi) {
                    continue;
                }
                let zero_counts =
                    builder.function[phi].args.iter().map(|&arg| count_inductive_zeros(builder, phi, arg));
                let zero_count = zero_counts.min().unwrap_or(0);
                if zero_count > builder.get_known_bits(phi).count_trailing_zeros() {
                    let args = builder.function[phi].args.clone();
                    let aligned_phi = builder.phi(Ty::B32, &args);
                    builder.assume_known_bits(aligned_phi, KnownBits::with_trailing_zeros(Ty::B32, zero_count));
                    rewrites.replacements.insert(phi, aligned_phi);
                    statistics.increment("induction variables proved aligned");
                }
            }
        }
    });
}

/// The trailing zeros of the argument `arg` of `phi`, under the hypothesis that `phi` has at least as many.
fn count_inductive_zeros(builder: &Builder, phi: Value, arg: Value) -> u32 {
    let step = match builder.match_op(arg, Op::Add).or(builder.match_op(arg, Op::Sub)) {
        Some([counter, step] | [step, counter]) if counter == phi => step,
        _ => arg,
    };
    builder.get_known_bits(step).count_trailing_zeros()
}

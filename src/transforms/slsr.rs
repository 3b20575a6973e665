//! `slsr`: straight-line strength reduction, after LLVM's pass of that name.
//!
//! An unrolled loop computes `(base + constant) * stride + addend` for a series of constants. Each such candidate is
//! rewritten as the sum of its *basis*, which is the previous candidate of the series, and a step.

use rustc_hash::FxHashMap;

use super::PendingRewrites;
use crate::ir::{Block, Builder, Dominators, Op, Ty, Value};

/// The latest product of a series.
#[derive(Clone, Copy)]
struct Candidate {
    value: Value,
    block: Block,
    constant: u32,
    /// The difference between `constant` and the constant of the previous product.
    delta: u32,
}

/// A value as `basis + step`.
#[derive(Clone, Copy)]
struct Recurrence {
    basis: Value,
    step: Value,
}

/// Must receive the nodes in the preorder of the dominator tree.
pub struct StrengthReducer<'d> {
    dominators: &'d Dominators,
    /// Keyed by the base and the stride.
    candidates: FxHashMap<(Value, Value), Candidate>,
    /// Has an entry for every value of a series, which is `None` for the first.
    recurrences: FxHashMap<Value, Option<Recurrence>>,
    /// Keyed by a value of a series and an addend.
    sums: FxHashMap<(Value, Value), (Value, Block)>,
    pub reduced_count: usize,
}

pub fn enable_strength_reduction(rewrites: &mut PendingRewrites) {
    rewrites.reduces_strength = true;
}

impl<'d> StrengthReducer<'d> {
    pub fn new(dominators: &'d Dominators) -> Self {
        let (candidates, recurrences, sums) = Default::default();
        StrengthReducer { dominators, candidates, recurrences, sums, reduced_count: 0 }
    }

    /// Returns the replacement of `value`, if it belongs to a series.
    pub fn reduce_node(&mut self, builder: &mut Builder, value: Value) -> Option<Value> {
        let node = &builder.function[value];
        let (replacement, recurrence) = match (&node.op, node.ty, &node.args[..]) {
            (Op::Mul, _, &[a, b]) if builder.get_constant(b).is_none() => self.reduce_product(builder, a, b),
            (Op::Add, Ty::B32, &[a, b]) if builder.get_constant(b).is_none() => {
                self.reduce_sum(builder, a, b).or_else(|| self.reduce_sum(builder, b, a))?
            }
            _ => return None,
        };
        self.recurrences.entry(replacement).or_insert(recurrence);
        Some(replacement)
    }

    fn reduce_product(&mut self, builder: &mut Builder, a: Value, b: Value) -> (Value, Option<Recurrence>) {
        let block = builder.current_block();
        let factorings = [(a, b), (b, a)].map(|(sum, stride)| (split_constant_addend(builder, sum), stride));
        for ((base, constant), stride) in factorings {
            let Some(basis) = self.candidates.get_mut(&(base, stride)) else { continue };
            let delta = constant.wrapping_sub(basis.constant);
            // A step other than the stride needs an instruction, so it is used only if it repeats the previous step.
            if self.dominators.dominates(basis.block, block) && (delta == 1 || delta == basis.delta) {
                let recurrence = Recurrence { basis: basis.value, step: builder.mul(stride, delta) };
                *basis = Candidate { value: builder.add(recurrence.basis, recurrence.step), block, constant, delta };
                self.reduced_count += 1;
                return (basis.value, Some(recurrence));
            }
        }
        let value = builder.mul(a, b);
        for ((base, constant), stride) in factorings {
            let delta = self.candidates.get(&(base, stride)).map_or(0, |basis| constant.wrapping_sub(basis.constant));
            self.candidates.insert((base, stride), Candidate { value, block, constant, delta });
        }
        (value, None)
    }

    fn reduce_sum(&mut self, builder: &mut Builder, term: Value, addend: Value) -> Option<(Value, Option<Recurrence>)> {
        let recurrence = self.recurrences.get(&term)?.and_then(|recurrence| {
            let &(basis, block) = self.sums.get(&(recurrence.basis, addend))?;
            self.dominators.dominates(block, builder.current_block()).then_some(Recurrence { basis, ..recurrence })
        });
        let value = match recurrence {
            Some(recurrence) => builder.add(recurrence.basis, recurrence.step),
            None => builder.add(term, addend),
        };
        self.sums.insert((term, addend), (value, builder.current_block()));
        Some((value, recurrence))
    }
}

/// Splits the dword `value` into a base and a constant, which may be 0.
fn split_constant_addend(builder: &Builder, value: Value) -> (Value, u32) {
    let is_disjoint = |&(base, bits): &(Value, u64)| builder.get_known_bits(base).get_max_value() & bits == 0;
    let disjoint_or = builder.match_op_with_constant(value, Op::Or).filter(is_disjoint);
    let sum = builder.match_op_with_constant(value, Op::Add).or(disjoint_or);
    sum.map_or((value, 0), |(base, constant)| (base, constant as u32))
}

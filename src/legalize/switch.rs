//! Lowers a `switch` to a binary search tree of comparisons, as LLVM's `LowerSwitch` does.

use super::{Int, Legalizer, integer};
use crate::ir::{Block, Predicate, Terminator, Value, get_bit_width, make_low_mask};

/// The maximum number of ranges for which single values are tested sequentially.
const MAX_CHAIN_RANGES: usize = 7;

/// The selector values `first..=last`, which branch to `target`.
#[derive(Clone, Copy)]
struct Range {
    first: u64,
    last: u64,
    target: Block,
}

/// Terminates the current block. Without a `default`, `selector` always equals a case. Every target gets an edge.
pub fn lower_switch(legalizer: &mut Legalizer, selector: &Int, cases: &[(Int, Block)], default: Option<Block>) {
    let (selector, mut case_values): (Value, Vec<(u64, Block)>) = if selector.bits <= 64 {
        let extended = integer::extend_to_limbs(legalizer, selector, false);
        (
            integer::merge_limbs(legalizer, &extended),
            cases
                .iter()
                .filter_map(|(case, target)| Some((integer::get_constant(legalizer, case)?, *target)))
                .collect(),
        )
    } else {
        let default_index = legalizer.const_dword(cases.len() as u32);
        let case_index = cases.iter().zip(0u32..).fold(default_index, |otherwise, ((case, _), case_index)| {
            let is_equal = integer::compare(legalizer, Predicate::Eq, selector, case);
            legalizer.select(is_equal, case_index, otherwise)
        });
        (case_index, (0..).zip(cases.iter().map(|&(_, target)| target)).collect())
    };
    case_values.sort_unstable();
    let max = make_low_mask(get_bit_width(legalizer.get_type(selector)));
    let ranges = compute_ranges(&case_values, default, max);
    match ranges[..] {
        [] => legalizer.terminate_block(Terminator::Unreachable),
        [only] => legalizer.terminate_block(Terminator::Jump(only.target)),
        _ => build_search_tree(legalizer, selector, ranges),
    }
}

/// `ranges` has at least two entries. The recursion depth is logarithmic in their number.
fn build_search_tree(legalizer: &mut Legalizer, selector: Value, mut ranges: Vec<Range>) {
    let is_isolated_value =
        |window: &[Range]| window[1].first == window[1].last && window[0].target == window[2].target;
    let isolated_index =
        if ranges.len() <= MAX_CHAIN_RANGES { ranges.windows(3).position(is_isolated_value) } else { None };
    let (condition, taken) = match isolated_index {
        Some(index) => {
            let taken: Vec<Range> = ranges.drain(index + 1..index + 3).collect();
            ranges[index].last = taken[1].last;
            (legalizer.compare(Predicate::Eq, selector, taken[0].first), vec![taken[0]])
        }
        None => {
            let upper = ranges.split_off(ranges.len() / 2);
            (legalizer.compare(Predicate::GeU, selector, upper[0].first), upper)
        }
    };
    let subtrees = [taken, ranges]
        .map(|subtree| (if let [only] = subtree[..] { only.target } else { legalizer.create_block() }, subtree));
    legalizer.terminate_block(Terminator::Branch { condition, if_true: subtrees[0].0, if_false: subtrees[1].0 });
    for (block, subtree) in subtrees.into_iter().filter(|(_, subtree)| subtree.len() > 1) {
        legalizer.switch_to_block(block);
        build_search_tree(legalizer, selector, subtree);
    }
}

/// Returns ranges that cover the sorted `cases`, and with a `default` also the gaps up to `max`. Adjacent ranges have
/// different targets.
fn compute_ranges(cases: &[(u64, Block)], default: Option<Block>, max: u64) -> Vec<Range> {
    let mut ranges: Vec<Range> = Vec::new();
    let mut push_range = |first, last, target| match ranges.last_mut() {
        Some(previous) if previous.target == target => previous.last = last,
        _ => ranges.push(Range { first, last, target }),
    };
    let mut next = Some(0);
    for &(value, target) in cases {
        if let Some((default, next)) = default.zip(next).filter(|&(_, next)| next < value) {
            push_range(next, value - 1, default);
        }
        push_range(value, value, target);
        next = (value < max).then(|| value + 1);
    }
    if let Some((default, next)) = default.zip(next) {
        push_range(next, max, default);
    }
    ranges
}

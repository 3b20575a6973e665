//! Sequentializes a parallel copy into moves and cycles (compare Boissinot et al., "Revisiting Out-of-SSA Translation
//! for Correctness, Code Quality, and Efficiency", 2009).

use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::regalloc::assign::Move;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CopyStep<L> {
    Move(Move<L>),
    /// A cycle: each location receives the old value of the next, and the last receives that of the first.
    Rotate(Vec<L>),
}

/// Returns steps that are equivalent to executing all `moves` simultaneously. Their destinations must be distinct.
pub fn sequentialize_moves<L: Copy + Ord + Hash>(moves: &mut [Move<L>]) -> Vec<CopyStep<L>> {
    moves.sort_unstable_by_key(|copy| copy.to);
    let mut reader_counts: FxHashMap<L, u32> = FxHashMap::default();
    moves.iter().for_each(|copy| *reader_counts.entry(copy.from).or_default() += 1);
    let find_writer = |location: L| moves.binary_search_by_key(&location, |copy| copy.to).ok();
    let mut is_emitted = vec![false; moves.len()];
    let mut steps = Vec::with_capacity(moves.len());
    // Breadth-first order keeps the moves of adjacent registers together, so that they can be merged.
    let mut ready_indices: Vec<usize> =
        (0..moves.len()).filter(|&index| !reader_counts.contains_key(&moves[index].to)).collect();
    while let Some(&index) = ready_indices.get(steps.len()) {
        is_emitted[index] = true;
        steps.push(CopyStep::Move(moves[index]));
        let remaining_readers = reader_counts.entry(moves[index].from).or_default();
        *remaining_readers -= 1;
        ready_indices.extend(find_writer(moves[index].from).filter(|_| *remaining_readers == 0));
    }
    for first_index in 0..moves.len() {
        let mut cycle = Vec::new();
        let mut next_index = Some(first_index);
        while let Some(index) = next_index.filter(|&index| !is_emitted[index]) {
            is_emitted[index] = true;
            cycle.push(moves[index].to);
            next_index = find_writer(moves[index].from);
        }
        steps.extend((cycle.len() > 1).then_some(CopyStep::Rotate(cycle)));
    }
    steps
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sequentializes_every_mapping_of_five_locations() {
        for mapping_index in 0..5usize.pow(5) {
            let expected: Vec<usize> = (0..5).map(|location| mapping_index / 5usize.pow(location) % 5).collect();
            let mut moves: Vec<_> = expected
                .iter()
                .enumerate()
                .filter(|(to, from)| to != *from)
                .map(|(to, &from)| Move { to, from })
                .collect();
            let mut locations: Vec<usize> = (0..5).collect();
            for step in sequentialize_moves(&mut moves) {
                match step {
                    CopyStep::Move(Move { to, from }) => locations[to] = locations[from],
                    CopyStep::Rotate(cycle) => cycle.windows(2).for_each(|pair| locations.swap(pair[0], pair[1])),
                }
            }
            assert_eq!(locations, expected);
        }
    }
}

//! Computes the features by which a heuristic ranks eviction candidates. Next-use distances follow Braun and Hack,
//! "Register Spilling and Live-Range Splitting for SSA-Form Programs" (2009).

use cranelift_entity::SecondaryMap;

use crate::mir::{Position, RegClass, Value, VirtualFunction};
use crate::regalloc::Analysis;
use crate::regalloc::heuristics::Candidate;
use crate::target::Bank;

/// The distance, in positions, that each loop exit adds to a next-use distance.
const LOOP_EXIT_DISTANCE: Position = 200_000;
/// The number of enclosing loops that a query examines. It bounds the time in deep loop nests, whose outer levels
/// barely affect the ranking.
const MAX_LOOP_LEVELS: usize = 6;

pub struct CandidateFeatures<'a> {
    analysis: &'a Analysis,
    bank: Bank,
    weighted_uses: SecondaryMap<Value, f32>,
    /// For a phi argument, the distance from the phi to the first use of its result.
    phi_use_distances: SecondaryMap<Value, Position>,
}

impl<'a> CandidateFeatures<'a> {
    pub fn new(function: &VirtualFunction, analysis: &'a Analysis, bank: Bank) -> CandidateFeatures<'a> {
        let Analysis { indexes, liveness, .. } = analysis;
        let mut weighted_uses = SecondaryMap::with_capacity(function.values.len());
        for (value, _) in function.values.iter().filter(|(_, class)| **class == RegClass::Reg(bank)) {
            weighted_uses[value] = liveness
                .get_uses(value)
                .iter()
                .map(|&use_position| indexes.get_block_weight(indexes.get_block_at(use_position)))
                .sum();
        }
        let mut phi_use_distances: SecondaryMap<Value, Position> = SecondaryMap::new();
        for (block, data) in function.blocks.iter().rev() {
            for phi in &data.phis {
                let Some(&first_use) = liveness.get_uses(phi.result).first() else { continue };
                let chained_distance = if first_use == indexes.get_block_exit(indexes.get_block_at(first_use)) {
                    phi_use_distances[phi.result]
                } else {
                    0
                };
                for &argument in phi.args.iter().flatten() {
                    phi_use_distances[argument] =
                        (first_use - indexes.get_block_start(block) + chained_distance).min(LOOP_EXIT_DISTANCE);
                }
            }
        }
        CandidateFeatures { analysis, bank, weighted_uses, phi_use_distances }
    }

    pub fn create_candidate(
        &self,
        value: Value,
        position: Position,
        stored: bool,
        rematerialisable: bool,
    ) -> Candidate {
        let Analysis { indexes, liveness, .. } = self.analysis;
        let bounds = liveness.get_interval_bounds(value);
        let innermost = indexes.iter_enclosing_loops(indexes.get_block_at(position)).next();
        Candidate {
            id: value.as_u32(),
            position: position / 2,
            bank: self.bank,
            next_use: self.compute_next_use_distance(value, position) / 2,
            interval_end: bounds.end.saturating_sub(position) / 2,
            interval_length: (bounds.end - bounds.start) / 2,
            uses: liveness.get_uses(value).len() as u32,
            weighted_uses: self.weighted_uses[value],
            loop_depth: innermost.map_or(0, |inner| inner.depth),
            stored,
            rematerialisable,
            used_in_loop: innermost.is_some_and(|inner| liveness.is_used_within(value, inner.start, inner.end)),
        }
    }

    /// Returns the distance in positions from `position` to the next use of `value`.
    pub fn compute_next_use_distance(&self, value: Value, position: Position) -> Position {
        let Analysis { indexes, liveness, .. } = self.analysis;
        let uses = liveness.get_uses(value);
        let next_index = uses.partition_point(|&use_position| use_position <= position);
        let next_use = uses.get(next_index).copied();
        let add_phi_distance =
            |use_position: Position| match use_position == indexes.get_block_exit(indexes.get_block_at(use_position)) {
                true => use_position + self.phi_use_distances[value],
                false => use_position,
            };
        let mut exit_distance = 0;
        for enclosing in indexes.iter_enclosing_loops(indexes.get_block_at(position)).take(MAX_LOOP_LEVELS) {
            if next_use.is_some_and(|next_use| next_use < enclosing.end) {
                break;
            }
            if liveness.get_interval_bounds(value).start < enclosing.start
                && next_index > 0
                && uses[next_index - 1] >= enclosing.start
            {
                let first_use = uses[uses.partition_point(|&use_position| use_position < enclosing.start)];
                return exit_distance + (enclosing.end - position) + (add_phi_distance(first_use) - enclosing.start);
            }
            exit_distance += LOOP_EXIT_DISTANCE;
        }
        exit_distance + next_use.map_or(LOOP_EXIT_DISTANCE, |next_use| add_phi_distance(next_use) - position)
    }
}

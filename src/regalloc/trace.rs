//! A trace of the spill scan's decisions, for `explain`, `sweep` and the decision log. Nothing is recorded unless the
//! caller supplies a trace.
//!
//! Program points refer to the function before any spill code was inserted.

use super::heuristics::Candidate;
use super::spill::is_inserted_inst;
use super::stats::SpillAction;
use crate::mir::{Position, SlotIndexes, Value, VirtualFunction};

/// A candidate with its score.
pub type ScoredCandidate = (Candidate, f64);

/// One selection of values to evict.
pub struct EvictionDecision {
    pub program_point: u32,
    pub candidate_count: usize,
    /// Empty unless the trace was created by [`SpillTrace::with_candidates`].
    pub candidates: Vec<ScoredCandidate>,
    pub evicted: Vec<Candidate>,
}

/// A store, reload or rematerialization that was inserted.
pub struct SpillCode {
    pub action: SpillAction,
    pub value: Value,
    pub program_point: u32,
}

#[derive(Default)]
pub struct SpillTrace {
    keeps_candidates: bool,
    /// The number of allocatable registers in each bank.
    pub capacities: [usize; 3],
    pub decisions: Vec<EvictionDecision>,
    pub spill_code: Vec<SpillCode>,
    pending_candidates: Vec<ScoredCandidate>,
    /// Maps the program points of the function being scanned, which may contain another bank's spill code, to the
    /// original ones.
    original_points: Vec<u32>,
}

impl SpillTrace {
    pub fn with_candidates() -> SpillTrace {
        SpillTrace { keeps_candidates: true, ..SpillTrace::default() }
    }

    /// Discards the records of an abandoned allocation attempt.
    pub(super) fn clear(&mut self) {
        *self = SpillTrace { keeps_candidates: self.keeps_candidates, ..SpillTrace::default() };
    }

    pub(super) fn begin_scan(&mut self, original: &VirtualFunction, indexes: &SlotIndexes, scanned: &VirtualFunction) {
        self.original_points.clear();
        for (block, data) in &scanned.blocks {
            self.original_points.push(indexes.get_block_start(block) / 2);
            let (originals, mut next_index) = (&original.blocks[block].insts, 0);
            for inst in &data.insts {
                let is_inserted = is_inserted_inst(original, inst);
                let skipped_count = if is_inserted {
                    None
                } else {
                    originals[next_index..].iter().position(|original_inst| original_inst == inst)
                };
                self.original_points.push(indexes.get_position(block, next_index + skipped_count.unwrap_or(0)) / 2);
                next_index += skipped_count.map_or(0, |skipped_count| skipped_count + 1);
            }
            self.original_points.push(indexes.get_block_exit(block) / 2);
        }
    }

    pub(super) fn record_candidate(&mut self, candidate: Candidate, score: f64) {
        self.pending_candidates.push((candidate, score));
    }

    /// Records that `victims` were selected from the candidates recorded since the previous decision.
    pub(super) fn record_decision(&mut self, victims: &[Value]) {
        let candidates = std::mem::take(&mut self.pending_candidates);
        let Some((first_candidate, _)) = candidates.first() else { return };
        let is_victim = |candidate: &Candidate| victims.contains(&Value::from_u32(candidate.id));
        self.decisions.push(EvictionDecision {
            program_point: self.original_points[first_candidate.position as usize],
            candidate_count: candidates.len(),
            evicted: candidates.iter().map(|(candidate, _)| *candidate).filter(is_victim).collect(),
            candidates: if self.keeps_candidates { candidates } else { Vec::new() },
        });
    }

    pub(super) fn record_spill_code(&mut self, action: SpillAction, value: Value, position: Position) {
        self.spill_code.push(SpillCode { action, value, program_point: self.original_points[position as usize / 2] });
    }
}

//! The memory operations that may be outstanding at a program point, and the counts that retire them.

use std::ops::Index;

use crate::target::{Counter, RegRange, RegSet, Subtarget, Waitcnt};

/// The destination of an outstanding operation.
#[derive(Clone, Copy)]
struct PendingResult {
    range: RegRange,
    /// A lower bound on the number of later operations on the same counter.
    younger_count: u8,
}

/// The operations that may be outstanding on one counter.
#[derive(Clone, Default)]
pub struct CounterState {
    results: Vec<PendingResult>,
    /// The union of the ranges of `results`.
    registers: RegSet,
    has_outstanding: bool,
    /// Whether some operation can complete out of order, so that only a count of zero retires an operation.
    is_out_of_order: bool,
    has_flat_access: bool,
}

impl CounterState {
    pub fn has_outstanding(&self) -> bool {
        self.has_outstanding
    }

    pub fn is_in_order(&self) -> bool {
        !self.is_out_of_order
    }

    pub fn has_pending_results(&self) -> bool {
        !self.results.is_empty()
    }

    /// Returns the count that retires every pending result in `range`, or `None` if there is none.
    pub fn get_count_for_range(&self, range: RegRange) -> Option<u8> {
        if self.registers.overlaps(range) { self.get_count_where(|pending| pending.overlaps(range)) } else { None }
    }

    /// Returns the count that retires every pending result whose range satisfies `is_needed`.
    pub fn get_count_where(&self, is_needed: impl Fn(RegRange) -> bool) -> Option<u8> {
        let needed_results = self.results.iter().filter(|pending| is_needed(pending.range));
        needed_results.map(|pending| if self.is_out_of_order { 0 } else { pending.younger_count }).min()
    }

    /// Returns whether the state changed.
    fn insert_result(&mut self, result: PendingResult) -> bool {
        match self.results.iter_mut().find(|pending| pending.range == result.range) {
            Some(pending) if pending.younger_count <= result.younger_count => return false,
            Some(pending) => *pending = result,
            None => self.results.push(result),
        }
        self.registers.extend([result.range]);
        true
    }

    fn apply_wait(&mut self, count: u8) {
        if count == 0 {
            (self.has_outstanding, self.is_out_of_order, self.has_flat_access) = (false, false, false);
        }
        if !self.is_out_of_order {
            self.results.retain(|pending| pending.younger_count < count);
            self.registers = RegSet::from_ranges(self.results.iter().map(|pending| pending.range));
        }
    }

    fn join_with(&mut self, other: &CounterState) -> bool {
        let has_changed = join_flag(&mut self.has_outstanding, other.has_outstanding)
            | join_flag(&mut self.is_out_of_order, other.is_out_of_order)
            | join_flag(&mut self.has_flat_access, other.has_flat_access);
        other.results.iter().fold(has_changed, |has_changed, &result| self.insert_result(result) | has_changed)
    }
}

/// Sets `flag` if `other` is set, and returns whether `flag` changed.
fn join_flag(flag: &mut bool, other: bool) -> bool {
    other && !std::mem::replace(flag, true)
}

#[derive(Clone, Default)]
pub struct Scoreboard {
    counters: [CounterState; Counter::MEMORY.len()],
    pub has_scalar_load: bool,
    /// Whether an outstanding scalar load reads memory that a vector store may overwrite.
    pub has_clobberable_scalar_load: bool,
    /// Whether the VCCZ flag may disagree with VCC.
    pub is_vccz_stale: bool,
}

impl Index<Counter> for Scoreboard {
    type Output = CounterState;

    fn index(&self, counter: Counter) -> &CounterState {
        &self.counters[counter as usize]
    }
}

impl Scoreboard {
    /// Records an operation that increments `counter` and writes `result`.
    pub fn issue_operation(
        &mut self,
        counter: Counter,
        result: Option<RegRange>,
        is_in_order: bool,
        target: &Subtarget,
    ) {
        // A wait for the counter's maximum has no effect, so counts saturate below it.
        let (state, max_younger_count) = (&mut self.counters[counter as usize], target.get_max_count(counter) - 1);
        for pending in &mut state.results {
            pending.younger_count = max_younger_count.min(pending.younger_count + 1);
        }
        if let Some(range) = result {
            state.insert_result(PendingResult { range, younger_count: 0 });
        }
        state.has_outstanding = true;
        state.is_out_of_order |= !is_in_order;
    }

    pub fn record_flat_access(&mut self) {
        self.counters.iter_mut().for_each(|state| state.has_flat_access = true);
    }

    /// Returns whether a flat access is outstanding on either counter.
    pub fn has_flat_access(&self) -> bool {
        self.counters.iter().any(|state| state.has_flat_access)
    }

    /// Returns whether a flat access is retired on `vmcnt` but may be outstanding on `lgkmcnt`.
    pub fn has_flat_access_in_lgkm_only(&self) -> bool {
        self[Counter::Lgkm].has_flat_access && !self[Counter::Vm].has_flat_access
    }

    pub fn apply_wait(&mut self, wait: Waitcnt, target: &Subtarget) {
        for counter in Counter::MEMORY.into_iter().filter(|&counter| wait[counter] < target.get_max_count(counter)) {
            self.counters[counter as usize].apply_wait(wait[counter]);
        }
        if wait[Counter::Lgkm] == 0 {
            (self.has_scalar_load, self.has_clobberable_scalar_load) = (false, false);
        }
    }

    /// Adds the operations of `other`, and returns whether `self` changed.
    pub fn join_with(&mut self, other: &Scoreboard) -> bool {
        let has_changed = join_flag(&mut self.has_scalar_load, other.has_scalar_load)
            | join_flag(&mut self.has_clobberable_scalar_load, other.has_clobberable_scalar_load)
            | join_flag(&mut self.is_vccz_stale, other.is_vccz_stale);
        let state_pairs = self.counters.iter_mut().zip(&other.counters);
        state_pairs.fold(has_changed, |has_changed, (state, other)| state.join_with(other) | has_changed)
    }
}

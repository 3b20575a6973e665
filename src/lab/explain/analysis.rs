//! Derives a function's pressure peaks and spilled values from its liveness and the allocator's trace.
//!
//! Program point `n` has the positions `2n`, where it reads, and `2n + 1`, where it writes.

use std::cmp::Reverse;
use std::fmt;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::names::ValueNames;
use super::{BankPressure, EvictionReason, LiveValue, Location, LoopRange, SpillCause, SpillCodeCounts, SpilledValue};
use crate::driver::staged::AllocationSummary;
use crate::mir::{Block, RegClass, Value, VirtualFunction};
use crate::regalloc::heuristics::Candidate;
use crate::regalloc::{PressureProfile, SpillAction, SpillTrace, get_access_cost};
use crate::target::Bank;

/// The number of program points in which to search for a source line.
const MAX_LINE_SEARCH_DISTANCE: u32 = 16;

pub struct AllocationAnalysis {
    /// Without spill code.
    pub function: VirtualFunction,
    pub names: ValueNames,
    pub profile: PressureProfile,
    pub trace: SpillTrace,
}

/// The spill code of the dwords of one IR value.
#[derive(Default)]
struct SpillAccumulator {
    dwords: Vec<Value>,
    counts: SpillCodeCounts,
    cost: u64,
    /// The loop depth and the program point of the first of the most deeply nested spill instructions.
    deepest_point: (u32, Reverse<u32>),
}

impl fmt::Debug for AllocationAnalysis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AllocationAnalysis").finish_non_exhaustive()
    }
}

impl AllocationAnalysis {
    pub fn new(
        AllocationSummary { root_function, root_info, root_trace, .. }: AllocationSummary,
    ) -> AllocationAnalysis {
        AllocationAnalysis {
            names: ValueNames::new(&root_function, &root_info),
            profile: PressureProfile::new(&root_function),
            function: root_function,
            trace: root_trace,
        }
    }

    pub fn count_points(&self) -> u32 {
        self.profile.indexes.get_function_end() / 2
    }

    fn get_block(&self, point: u32) -> Block {
        self.profile.indexes.get_block_at(2 * point)
    }

    pub fn get_loop_depth(&self, point: u32) -> u32 {
        self.profile.indexes.get_loop_depth(self.get_block(point))
    }

    /// Returns the source line of the result of the instruction at `point`.
    pub fn get_source_line(&self, point: u32) -> Option<&str> {
        let block = self.get_block(point);
        let index = (point - self.profile.indexes.get_block_start(block) / 2).checked_sub(1)?;
        let inst = self.function.blocks[block].insts.get(index as usize)?;
        self.names.get_source_line(*self.function.get_values(inst.dst[0]).first()?)
    }

    fn get_location(&self, point: u32) -> Location {
        let mut nearby_points = point..self.count_points().min(point + MAX_LINE_SEARCH_DISTANCE);
        Location { point, source_line: nearby_points.find_map(|point| self.get_source_line(point)).map(String::from) }
    }

    fn find_innermost_loop(&self, point: u32) -> Option<LoopRange> {
        let innermost = self.profile.indexes.iter_enclosing_loops(self.get_block(point)).next()?;
        let start = self.get_location(innermost.start / 2);
        Some(LoopRange { start, last_point: innermost.end / 2 - 1, depth: innermost.depth })
    }

    /// Returns `None` if the function does not use `bank`.
    pub fn analyze_pressure(&self, bank: Bank) -> Option<BankPressure> {
        let profile = &self.profile.pressures[bank as usize];
        let (point, &peak) = (0..).zip(profile).min_by_key(|(_, pressure)| Reverse(**pressure))?;
        Some(BankPressure {
            bank,
            profile: profile.clone(),
            capacity: self.trace.capacities[bank as usize] as u32,
            peak,
            peak_location: self.get_location(point),
            peak_loop: self.find_innermost_loop(point),
            live_values: self.list_live_values(bank, point),
        })
    }

    /// Returns the values that are live where `point` reads or where it writes, whichever has more.
    fn list_live_values(&self, bank: Bank, point: u32) -> Vec<LiveValue> {
        let (liveness, classes) = (&self.profile.liveness, &self.function.values);
        let [live_in, live_out] = [2 * point, 2 * point + 1].map(|position| {
            let is_live =
                |&value: &Value| classes[value] == RegClass::Reg(bank) && liveness.is_live_at(value, position);
            classes.keys().filter(is_live).collect::<Vec<_>>()
        });
        let mut dwords_by_name: IndexMap<String, Vec<Value>> = IndexMap::new();
        for value in if live_in.len() >= live_out.len() { live_in } else { live_out } {
            dwords_by_name.entry(self.names.format_name_with_origin(value)).or_default().push(value);
        }
        let create_live_value = |(name, dwords): (String, Vec<Value>)| {
            let iter_bounds = || dwords.iter().map(|&value| liveness.get_interval_bounds(value));
            LiveValue {
                name,
                dword_count: dwords.len(),
                first_point: iter_bounds().map(|bounds| bounds.start / 2).fold(u32::MAX, u32::min),
                last_point: iter_bounds().map(|bounds| (bounds.end - 1) / 2).fold(0, u32::max),
                use_count: dwords.iter().map(|&value| liveness.get_uses(value).len()).sum(),
                source_line: self.names.get_source_line(dwords[0]).map(String::from),
            }
        };
        let mut live_values: Vec<_> = dwords_by_name.into_iter().map(create_live_value).collect();
        live_values.sort_by_key(|value| Reverse((value.dword_count, value.last_point - value.first_point)));
        live_values
    }

    /// Returns the values in descending order of cost.
    pub fn list_spilled_values(&self) -> Vec<SpilledValue> {
        let mut spills = self.accumulate_spill_code();
        spills.sort_by_cached_key(|_, spill| Reverse(spill.cost));
        let mut first_evictions = FxHashMap::default();
        for decision in &self.trace.decisions {
            for victim in &decision.evicted {
                first_evictions.entry(victim.id).or_insert((decision, victim));
            }
        }
        let create_spilled_value = |((name, bank), spill): ((String, Bank), SpillAccumulator)| {
            let SpillAccumulator { dwords, counts, cost, deepest_point: (_, Reverse(deepest_point)) } = spill;
            let evictions = dwords.iter().filter_map(|value| first_evictions.get(&value.as_u32()));
            let cause = match evictions.min_by_key(|(decision, _)| decision.program_point) {
                Some((decision, victim)) => SpillCause::Evicted {
                    location: self.get_location(decision.program_point),
                    pressure: self.profile.pressures[victim.bank as usize][decision.program_point as usize],
                    candidate_count: decision.candidate_count,
                    reason: self.classify_eviction(victim, decision.program_point),
                },
                None if counts.rematerializations > 0 => SpillCause::RematerializedAtUses,
                None => SpillCause::InMemoryAtJoin,
            };
            let source_line = self.names.get_source_line(dwords[0]).map(String::from);
            SpilledValue {
                name,
                bank,
                counts,
                cost,
                source_line,
                deepest_loop: self.find_innermost_loop(deepest_point),
                cause,
            }
        };
        spills.into_iter().map(create_spilled_value).collect()
    }

    /// Sums the traced spill code by the name and the bank of its value.
    fn accumulate_spill_code(&self) -> IndexMap<(String, Bank), SpillAccumulator> {
        let mut spills: IndexMap<_, SpillAccumulator> = IndexMap::new();
        for code in &self.trace.spill_code {
            let RegClass::Reg(bank) = self.function.values[code.value] else { continue };
            let spill = spills.entry((self.names.format_name_with_origin(code.value), bank)).or_default();
            if !spill.dwords.contains(&code.value) {
                spill.dwords.push(code.value);
            }
            let (count, unit_cost) = match code.action {
                SpillAction::Store => (&mut spill.counts.stores, get_access_cost(bank)),
                SpillAction::Reload => (&mut spill.counts.reloads, get_access_cost(bank)),
                SpillAction::Rematerialize | SpillAction::Move => (&mut spill.counts.rematerializations, 1),
            };
            *count += 1;
            let point = code.program_point;
            spill.cost += unit_cost * self.profile.indexes.get_block_weight(self.get_block(point)) as u64;
            spill.deepest_point = spill.deepest_point.max((self.get_loop_depth(point), Reverse(point)));
        }
        spills
    }

    fn classify_eviction(&self, victim: &Candidate, point: u32) -> EvictionReason {
        let uses = self.profile.liveness.get_uses(Value::from_u32(victim.id));
        match uses.iter().map(|position| position / 2).find(|&use_point| use_point > point) {
            _ if victim.rematerialisable => EvictionReason::Rematerializable,
            _ if victim.loop_depth > 0 && !victim.used_in_loop => EvictionReason::UnusedInLoop,
            Some(use_point) => EvictionReason::NextUseDistance(use_point - point),
            None => EvictionReason::NextUseInLaterIteration,
        }
    }
}

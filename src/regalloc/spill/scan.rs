//! The spill scan within a block: decides the evictions and reloads at each instruction.

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;

use super::candidates::CandidateFeatures;
use super::{OutOfRegisters, Reload, SpillConfig, SpillDecisions};
use crate::mir::{Block, CfgKind, FixedOperands, Loop, Position, RegClass, VReg, Value, VirtualFunction, VirtualInst};
use crate::regalloc::constraints::InstConstraints;
use crate::regalloc::remat::{self, RematSource};
use crate::regalloc::{Analysis, precolored};
use crate::target::Bank;

/// The minimum SGPR capacity at which keeping the two dwords of the kernel argument pointer live is profitable.
const MIN_SGPRS_FOR_ARGUMENT_REMAT: usize = 10;

/// The values that are in registers, each with its current SSA name.
#[derive(Default)]
pub(super) struct ActiveSet {
    pub entries: Vec<(Value, Value)>,
    /// Each value's index in `entries` plus 1, or 0 if it is inactive.
    indices: SecondaryMap<Value, u32>,
}

impl ActiveSet {
    pub fn get_name(&self, value: Value) -> Option<Value> {
        Some(self.entries[self.indices[value].checked_sub(1)? as usize].1)
    }

    pub fn insert(&mut self, value: Value, name: Value) {
        self.entries.push((value, name));
        self.indices[value] = self.entries.len() as u32;
    }

    pub fn remove(&mut self, value: Value) {
        if let Some(index) = std::mem::take(&mut self.indices[value]).checked_sub(1) {
            self.entries.swap_remove(index as usize);
            if let Some(&(moved_value, _)) = self.entries.get(index as usize) {
                self.indices[moved_value] = index + 1;
            }
        }
    }

    pub fn take(&mut self) -> Vec<(Value, Value)> {
        for &(value, _) in &self.entries {
            self.indices[value] = 0;
        }
        std::mem::take(&mut self.entries)
    }
}

pub(super) struct SpillScan<'a> {
    pub function: &'a VirtualFunction,
    pub analysis: &'a Analysis,
    pub config: SpillConfig<'a>,
    pub cfg: CfgKind,
    pub features: CandidateFeatures<'a>,
    pub decisions: SpillDecisions,
    pub active: ActiveSet,
    /// The active set at the end of each block.
    pub exit_sets: SecondaryMap<Block, Vec<(Value, Value)>>,
    pub loop_peaks: SecondaryMap<Loop, usize>,
    /// For each loop header, the index in `decisions.phis` and the original value of each of its phis.
    pub header_phis: SecondaryMap<Block, Vec<(usize, Value)>>,
    /// The header and latch of the outermost loop that evicts the value and does not use it.
    pub spilled_across_loop: SecondaryMap<Value, Option<(Block, Block)>>,
    is_stored: SecondaryMap<Value, bool>,
    /// The kernel argument pointer stays active before this position, so that arguments can be rematerialized.
    argument_pointer_end: Position,
    ranking: Vec<(f64, Value)>,
}

pub(super) fn scan_function(
    function: &VirtualFunction,
    analysis: &Analysis,
    config: SpillConfig,
) -> Result<SpillDecisions, OutOfRegisters> {
    let mut scan = SpillScan {
        function,
        analysis,
        config,
        cfg: RegClass::Reg(config.bank).get_cfg_kind(),
        features: CandidateFeatures::new(function, analysis, config.bank),
        decisions: SpillDecisions {
            operands: function.operands.clone(),
            reloads: Vec::new(),
            phis: Vec::new(),
            aliases: SecondaryMap::new(),
            evictions: Vec::new(),
            remat_sources: SecondaryMap::new(),
            name_count: function.values.len(),
        },
        active: ActiveSet::default(),
        exit_sets: SecondaryMap::new(),
        loop_peaks: analysis.get_pressure(function, config.bank).compute_loop_peaks(function, &analysis.indexes),
        header_phis: SecondaryMap::new(),
        spilled_across_loop: SecondaryMap::new(),
        is_stored: SecondaryMap::new(),
        argument_pointer_end: 0,
        ranking: Vec::new(),
    };
    if config.rematerialize {
        scan.select_remat_sources();
    }
    for (block, data) in &function.blocks {
        if scan.cfg == CfgKind::Logical && !function.is_logical(block) {
            continue;
        }
        scan.enter_block(block)?;
        for (index, inst) in data.insts.iter().enumerate() {
            scan.visit_inst(inst, analysis.indexes.get_position(block, index))?;
        }
        scan.leave_block(block);
    }
    Ok(scan.decisions)
}

impl SpillScan<'_> {
    fn select_remat_sources(&mut self) {
        let Analysis { indexes, liveness, .. } = self.analysis;
        let pressure = self.analysis.get_pressure(self.function, self.config.bank);
        let has_capacity = self.config.bank == Bank::Sgpr
            && pressure.get_min_capacity(self.config.allowed) >= MIN_SGPRS_FOR_ARGUMENT_REMAT;
        let mut remat_sources =
            remat::find_remat_sources(self.function, self.config.argument_pointer.filter(|_| has_capacity));
        let is_argument = |remat_source: &Option<RematSource>| matches!(remat_source, Some(RematSource::Argument(_)));
        let iter_arguments =
            || remat_sources.iter().filter(|(_, remat_source)| is_argument(remat_source)).map(|(value, _)| value);
        let peak_position = pressure.peak_position;
        if iter_arguments().filter(|&value| liveness.is_live_at(value, peak_position)).count() > 2 {
            let end = iter_arguments().map(|value| liveness.get_interval_bounds(value).end).max().unwrap_or(1);
            let outermost = indexes.iter_enclosing_loops(indexes.get_block_at(end - 1)).last();
            self.argument_pointer_end = outermost.map_or(end + 1, |outermost| outermost.end);
        } else {
            remat_sources
                .values_mut()
                .filter(|remat_source| is_argument(remat_source))
                .for_each(|remat_source| *remat_source = None);
        }
        self.decisions.remat_sources = remat_sources;
    }

    fn is_retained_pointer(&self, value: Value, position: Position) -> bool {
        position < self.argument_pointer_end && self.config.argument_pointer.is_some_and(|pair| pair.contains(&value))
    }

    pub fn is_live(&self, value: Value, position: Position) -> bool {
        self.analysis.liveness.is_live_at(value, position) || self.is_retained_pointer(value, position)
    }

    pub fn is_in_bank(&self, value: Value) -> bool {
        self.function.values[value] == RegClass::Reg(self.config.bank)
    }

    pub fn create_name(&mut self) -> Value {
        self.decisions.name_count += 1;
        Value::new(self.decisions.name_count - 1)
    }

    fn visit_inst(&mut self, inst: &VirtualInst, position: Position) -> Result<(), OutOfRegisters> {
        let function = self.function;
        if let Some(fixed) = function.get_fixed_operands(inst) {
            return self.visit_precolored_inst(inst, fixed, position);
        }
        let constraints = InstConstraints::new(function, inst, self.config.bank);
        if constraints.is_empty() { Ok(()) } else { self.visit_operands(&constraints, position, self.config.capacity) }
    }

    /// Evicts and reloads at a precolored instruction, across which only unblocked registers keep values.
    fn visit_precolored_inst(
        &mut self,
        inst: &VirtualInst,
        fixed: &FixedOperands,
        position: Position,
    ) -> Result<(), OutOfRegisters> {
        let function = self.function;
        if let Some(VReg::Values(sources)) = inst.src[0].as_reg() {
            let mut continues_tuple = false;
            for operand in sources.to_range().take(fixed.sources.len()) {
                let value = function.operands[operand];
                if self.is_in_bank(value) {
                    let active_name = self.active.get_name(value);
                    let name = active_name.unwrap_or_else(|| self.reload_value(value, position, continues_tuple));
                    self.decisions.operands[operand] = name;
                    continues_tuple = active_name.is_none();
                }
            }
        }
        let active_values = self.active.entries.iter().map(|&(value, _)| value);
        let constraints = InstConstraints::new(function, inst, self.config.bank);
        let is_needed = |value: Value| {
            self.is_live(value, position + 1) || constraints.iter_source_values(function).any(|source| source == value)
        };
        let dead_values: Vec<Value> = active_values.filter(|&value| !is_needed(value)).collect();
        dead_values.into_iter().for_each(|value| self.active.remove(value));
        // Stores precede reloads, so the reloaded sources can use the registers that these evictions free.
        let capacity = (self.config.allowed - precolored::get_blocked_registers(fixed, self.config.bank)).len();
        if !constraints.is_empty() {
            self.visit_operands(&constraints, position, capacity)?;
        }
        while self.active.entries.len() > capacity {
            self.select_excess_values(position, capacity)?
                .into_iter()
                .for_each(|victim| self.evict_value(victim, position));
        }
        for (value, _) in function.iter_precolored_results(inst) {
            if self.is_in_bank(value) && self.is_live(value, position + 2) {
                self.active.insert(value, value);
            }
        }
        Ok(())
    }

    /// Evicts and reloads so that the operands and the remaining active values fit in `capacity` registers.
    fn visit_operands(
        &mut self,
        constraints: &InstConstraints,
        position: Position,
        capacity: usize,
    ) -> Result<(), OutOfRegisters> {
        let function = self.function;
        if !self.should_defer_definition(constraints, position) {
            let evicted_sources = self.evict_for_operands(constraints, position, capacity)?;
            for constraint in &constraints.sources {
                let mut continues_tuple = false;
                for operand in constraint.tuple.to_range() {
                    let value = function.operands[operand];
                    let active_name = self.active.get_name(value);
                    let name = active_name.unwrap_or_else(|| self.reload_value(value, position, continues_tuple));
                    self.decisions.operands[operand] = name;
                    continues_tuple = active_name.is_none();
                }
            }
            evicted_sources.into_iter().for_each(|value| self.evict_value(value, position));
            for value in constraints.iter_result_values(function) {
                if self.is_live(value, position + 2) {
                    self.active.insert(value, value);
                }
            }
        }
        for value in constraints.iter_source_values(function) {
            if !self.is_live(value, position + 1) {
                self.active.remove(value);
            }
        }
        Ok(())
    }

    /// Returns whether the results can be rematerialized at their uses, and defining them here would evict other
    /// values.
    fn should_defer_definition(&self, constraints: &InstConstraints, position: Position) -> bool {
        let is_live_after = |value: Value| self.is_live(value, position + 2);
        let iter_results = || constraints.iter_result_values(self.function);
        iter_results().any(|value| self.decisions.remat_sources[value].is_some())
            && self.active.entries.len() + iter_results().count() > self.config.capacity
            && iter_results().all(|value| self.decisions.remat_sources[value].is_some() || !is_live_after(value))
    }

    /// Evicts values until the instruction fits in `capacity` registers. Returns the sources to evict after they are
    /// read, whose registers the results take.
    fn evict_for_operands(
        &mut self,
        constraints: &InstConstraints,
        position: Position,
        capacity: usize,
    ) -> Result<SmallVec<Value, 4>, OutOfRegisters> {
        let function = self.function;
        let mut inactive_sources: SmallVec<Value, 8> = SmallVec::new();
        for value in constraints.iter_source_values(function) {
            if self.active.get_name(value).is_none() && !inactive_sources.contains(&value) {
                inactive_sources.push(value);
            }
        }
        let mut evicted_sources: SmallVec<Value, 4> = SmallVec::new();
        loop {
            let is_killed = |value: Value| evicted_sources.contains(&value) || !self.is_live(value, position + 1);
            let demand = constraints.compute_demand(function, is_killed);
            let active_count = self.active.entries.len() + inactive_sources.len();
            if active_count + demand <= capacity {
                return Ok(evicted_sources);
            }
            let excess = active_count + demand - capacity;
            let is_source = |value: Value| constraints.iter_source_values(function).any(|source| source == value);
            // A single-dword result can take the register of a source, so the sources are candidates too.
            let may_evict_source = excess == 1
                && demand == 1
                && constraints.compute_demand(function, |_| true) == 0
                && !constraints.sources.iter().any(|constraint| constraint.tied);
            let live_sources: SmallVec<Value, 8> =
                constraints.iter_source_values(function).filter(|&value| !is_killed(value)).collect();
            self.ranking.clear();
            self.score_active_values(position, |value| !is_source(value));
            if may_evict_source || self.ranking.is_empty() {
                live_sources.iter().for_each(|&value| self.score_candidate(value, position));
            }
            let victims = self.select_victims(excess)?;
            if is_source(victims[0]) {
                evicted_sources.push(victims[0]);
            } else {
                victims.into_iter().for_each(|victim| self.evict_value(victim, position));
            }
        }
    }

    fn score_candidate(&mut self, value: Value, position: Position) {
        if !self.is_retained_pointer(value, position) {
            let is_rematerializable = self.decisions.remat_sources[value].is_some();
            let candidate = self.features.create_candidate(value, position, self.is_stored[value], is_rematerializable);
            // An argument pointer that was only retained for rematerialization is dead here, and is evicted first.
            let score =
                if self.is_live(value, position | 1) { self.config.heuristic.score(&candidate) } else { f64::MAX };
            if let Some(trace) = self.config.trace {
                trace.borrow_mut().record_candidate(candidate, score);
            }
            self.ranking.push((if score.is_nan() { f64::NEG_INFINITY } else { score }, value));
        }
    }

    fn score_active_values(&mut self, position: Position, is_eligible: impl Fn(Value) -> bool) {
        for index in 0..self.active.entries.len() {
            let (value, _) = self.active.entries[index];
            if is_eligible(value) {
                self.score_candidate(value, position);
            }
        }
    }

    /// Returns the scored values with the highest scores: at least one, and at most `count`.
    fn select_victims(&mut self, count: usize) -> Result<SmallVec<Value, 4>, OutOfRegisters> {
        let count = count.min(self.ranking.len());
        let last_index = count.checked_sub(1).ok_or(OutOfRegisters)?;
        self.ranking.select_nth_unstable_by(last_index, |a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        let victims: SmallVec<_, _> = self.ranking[..count].iter().map(|&(_, value)| value).collect();
        if let Some(trace) = self.config.trace {
            trace.borrow_mut().record_decision(&victims);
        }
        Ok(victims)
    }

    /// Selects the active values to evict so that the rest fit in `capacity` registers.
    pub fn select_excess_values(
        &mut self,
        position: Position,
        capacity: usize,
    ) -> Result<SmallVec<Value, 4>, OutOfRegisters> {
        let excess = self.active.entries.len().saturating_sub(capacity);
        if excess == 0 {
            return Ok(SmallVec::new());
        }
        self.ranking.clear();
        self.score_active_values(position, |_| true);
        self.select_victims(excess)
    }

    pub fn evict_value(&mut self, value: Value, position: Position) {
        let Analysis { indexes, liveness, .. } = self.analysis;
        self.active.remove(value);
        self.record_eviction(value, position);
        let definition_position = liveness.get_interval_bounds(value).start;
        let loops_without_use = indexes.iter_enclosing_loops(indexes.get_block_at(position));
        let loops_without_use = loops_without_use.take_while(|enclosing| {
            definition_position < enclosing.start && !liveness.is_used_within(value, enclosing.start, enclosing.end)
        });
        if let Some(outermost) = loops_without_use.last() {
            self.spilled_across_loop[value] = Some((outermost.header, outermost.latch));
        }
    }

    pub fn record_eviction(&mut self, value: Value, position: Position) {
        if self.decisions.remat_sources[value].is_none() {
            self.is_stored[value] = true;
            self.decisions.evictions.push((value, position));
        }
    }

    pub fn reload_value(&mut self, value: Value, position: Position, continues_tuple: bool) -> Value {
        let name = self.create_name();
        self.decisions.reloads.push(Reload { position, value, name, continues_tuple });
        self.active.insert(value, name);
        name
    }
}

//! The spill scan at block boundaries: computes each block's initial active set, and the phis and reloads on its
//! incoming edges.

use smallvec::SmallVec;

use super::OutOfRegisters;
use super::scan::SpillScan;
use crate::mir::{Block, Loop, Phi, Value};
use crate::regalloc::Analysis;

impl SpillScan<'_> {
    pub(super) fn enter_block(&mut self, block: Block) -> Result<(), OutOfRegisters> {
        let preds = self.function.blocks[block].get_preds(self.cfg);
        match preds {
            [] => self.enter_function(),
            [pred] if self.iter_bank_phis(block).next().is_none() => {
                self.inherit_active_set(*pred, block);
                Ok(())
            }
            _ => match self.analysis.indexes.get_loop_with_header(block) {
                Some(current_loop) => self.enter_loop(block, current_loop),
                None => self.enter_join(block),
            },
        }
    }

    pub(super) fn leave_block(&mut self, block: Block) {
        if let &[header] = self.function.blocks[block].get_succs(self.cfg)
            && header <= block
        {
            self.close_loop(header);
        }
        self.exit_sets[block] = self.active.take();
    }

    fn iter_bank_phis(&self, block: Block) -> impl Iterator<Item = &Phi> {
        self.function.blocks[block].phis.iter().filter(|phi| self.is_in_bank(phi.result))
    }

    fn enter_function(&mut self) -> Result<(), OutOfRegisters> {
        for &(input, _) in &self.function.inputs {
            if self.is_in_bank(input) && self.is_live(input, 2) {
                self.active.insert(input, input);
            }
        }
        if self.active.entries.len() > self.config.capacity { Err(OutOfRegisters) } else { Ok(()) }
    }

    /// Returns whether `value`, which is active at the end of `pred`, should be active at the start of `block`.
    fn should_stay_active(&self, value: Value, pred: Block, block: Block) -> bool {
        // A value spilled across a loop stays spilled at its exits; otherwise every iteration would reload it for an
        // early exit.
        let exits_spill_loop = |(header, latch): (Block, Block)| header <= pred && pred <= latch && latch < block;
        self.is_live(value, self.analysis.indexes.get_block_start(block))
            && !self.spilled_across_loop[value].is_some_and(exits_spill_loop)
    }

    fn inherit_active_set(&mut self, pred: Block, block: Block) {
        for entry_index in 0..self.exit_sets[pred].len() {
            let (value, name) = self.exit_sets[pred][entry_index];
            if self.should_stay_active(value, pred, block) {
                self.active.insert(value, self.decisions.resolve_alias(name));
            }
        }
    }

    /// Activates the values that are active in every predecessor, and the phis whose argument is active in at least
    /// half.
    fn enter_join(&mut self, block: Block) -> Result<(), OutOfRegisters> {
        let function = self.function;
        let preds = function.blocks[block].get_preds(self.cfg);
        let start = self.analysis.indexes.get_block_start(block);
        let phis: SmallVec<&Phi, 8> =
            function.blocks[block].phis.iter().filter(|phi| self.is_in_bank(phi.result)).collect();
        let mut active_counts: SmallVec<usize, 8> = smallvec::from_elem(0, phis.len());
        // The values that are active in all predecessors so far, each with its name, or `None` if the names differ.
        let mut common_values: Vec<(Value, Option<Value>)> = Vec::new();
        for (index, &pred) in preds.iter().enumerate() {
            self.restore_exit_set(pred);
            if index == 0 {
                common_values.extend(self.active.entries.iter().map(|&(value, name)| (value, Some(name))));
            }
            common_values.retain_mut(|(value, name)| {
                let pred_name = self.active.get_name(*value);
                *name = name.filter(|_| *name == pred_name);
                pred_name.is_some() && self.should_stay_active(*value, pred, block)
            });
            for (phi, active_count) in phis.iter().zip(&mut active_counts) {
                *active_count +=
                    usize::from(phi.args[index].is_none_or(|argument| self.active.get_name(argument).is_some()));
            }
            self.active.take();
        }
        let mut merged_values: Vec<Value> = Vec::new();
        for (value, name) in common_values {
            merged_values.extend(name.is_none().then_some(value));
            let name = name.unwrap_or_else(|| self.create_name());
            self.active.insert(value, name);
        }
        for (phi, active_count) in phis.iter().zip(active_counts) {
            if 2 * active_count >= preds.len() {
                self.active.insert(phi.result, phi.result);
            }
            merged_values.push(phi.result);
        }
        self.connect_forward_edges(block, preds, merged_values, start).map(drop)
    }

    /// Keeps the preheader's active set, and adds the values that the loop uses while the loop's peak pressure fits the
    /// capacity.
    fn enter_loop(&mut self, header: Block, current_loop: Loop) -> Result<(), OutOfRegisters> {
        let Analysis { indexes, liveness, .. } = self.analysis;
        let preheader = self.function.blocks[header].get_preds(self.cfg)[0];
        let loop_data = indexes.loops[current_loop];
        self.inherit_active_set(preheader, header);
        let (mut reload_candidates, mut unused_count) = (Vec::new(), 0);
        for value in liveness.iter_loop_live_ins(indexes, current_loop).filter(|&value| self.is_in_bank(value)) {
            if !liveness.is_used_within(value, loop_data.start, loop_data.end) {
                unused_count += 1;
            } else if self.active.get_name(value).is_none() {
                reload_candidates.push(value);
            }
        }
        let excess = self.loop_peaks[current_loop].saturating_sub(unused_count + self.config.capacity);
        reload_candidates.sort_by_cached_key(|&value| self.features.compute_next_use_distance(value, loop_data.start));
        reload_candidates.truncate(reload_candidates.len().saturating_sub(excess));
        let mut merged_values: Vec<Value> =
            self.active.take().into_iter().map(|(value, _)| value).chain(reload_candidates).collect();
        for &value in &merged_values {
            let name = self.create_name();
            self.active.insert(value, name);
        }
        for result in self.iter_bank_phis(header).map(|phi| phi.result).collect::<Vec<_>>() {
            self.active.insert(result, result);
            merged_values.push(result);
        }
        self.header_phis[header] = self.connect_forward_edges(header, &[preheader], merged_values, loop_data.start)?;
        Ok(())
    }

    /// Reduces the active set to the capacity, creates a phi for each active value in `merged_values`, and adds the
    /// arguments from `preds`. Returns each phi's index in `decisions.phis` with its original value.
    fn connect_forward_edges(
        &mut self,
        block: Block,
        preds: &[Block],
        merged_values: Vec<Value>,
        start: u32,
    ) -> Result<Vec<(usize, Value)>, OutOfRegisters> {
        for value in self.select_excess_values(start, self.config.capacity)? {
            self.active.remove(value);
        }
        let mut phis = Vec::new();
        for value in merged_values {
            match self.active.get_name(value) {
                Some(result) => {
                    phis.push((self.decisions.phis.len(), value));
                    self.decisions.phis.push((block, Phi { result, args: SmallVec::new() }));
                }
                None if self.analysis.liveness.get_interval_bounds(value).start == start + 1 => {
                    self.record_eviction(value, start)
                }
                None => {}
            }
        }
        for &pred in preds {
            for entry_index in 0..self.exit_sets[pred].len() {
                let (value, _) = self.exit_sets[pred][entry_index];
                if self.active.get_name(value).is_none() && self.is_live(value, start) {
                    self.record_eviction(value, self.analysis.indexes.get_block_exit(pred));
                }
            }
        }
        let entry_set = self.active.take();
        for (index, &pred) in preds.iter().enumerate().filter(|_| !phis.is_empty()) {
            self.restore_exit_set(pred);
            self.add_phi_arguments(block, index, &phis);
            self.active.take();
        }
        for (value, name) in entry_set {
            if self.is_live(value, start + 2) {
                self.active.insert(value, name);
            }
        }
        Ok(phis)
    }

    fn restore_exit_set(&mut self, block: Block) {
        for entry_index in 0..self.exit_sets[block].len() {
            let (value, name) = self.exit_sets[block][entry_index];
            self.active.insert(value, self.decisions.resolve_alias(name));
        }
    }

    /// Adds to each of `phis` its argument from predecessor `pred_index`, whose exit set is the active set. An inactive
    /// argument is reloaded.
    fn add_phi_arguments(&mut self, block: Block, pred_index: usize, phis: &[(usize, Value)]) {
        let data = &self.function.blocks[block];
        let exit = self.analysis.indexes.get_block_exit(data.get_preds(self.cfg)[pred_index]);
        // The original phis of `block` are last in `phis`, in their original order.
        let mut original_phis = data.phis.iter();
        for &(phi_index, value) in phis {
            let is_original = self.decisions.phis[phi_index].1.result == value;
            let source = match is_original.then(|| original_phis.find(|original| original.result == value)).flatten() {
                Some(original) => original.args[pred_index],
                None => Some(value),
            };
            let name = source
                .map(|source| self.active.get_name(source).unwrap_or_else(|| self.reload_value(source, exit, false)));
            self.decisions.phis[phi_index].1.args.push(name);
        }
    }

    fn close_loop(&mut self, header: Block) {
        let phis = std::mem::take(&mut self.header_phis[header]);
        // A value that is inactive at the header was evicted before the loop, so the values dropped here are already
        // stored.
        self.add_phi_arguments(header, 1, &phis);
        for (phi_index, value) in phis {
            let Phi { result, args } = &self.decisions.phis[phi_index].1;
            if *result != value && args[1].map(|name| self.decisions.resolve_alias(name)) == Some(*result) {
                self.decisions.aliases[*result] = args[0];
            }
        }
    }
}

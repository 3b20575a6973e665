//! Inserts an `s_waitcnt` before each instruction that depends on an outstanding memory operation.
//!
//! The technique is forward dataflow over a scoreboard, as in LLVM's `SIInsertWaitcnts` and ACO's `insert_waitcnt`.
//! Each wait is as late as possible and has the largest safe counts. The exception is a value that is loaded before a
//! loop and used in it, whose wait is hoisted to the preheader.

mod scoreboard;
#[cfg(test)]
mod tests;

use self::scoreboard::Scoreboard;
use super::dataflow::{self, InsertionPass, get_branch_target};
use crate::mir::PhysicalFunction;
use crate::statistics::Statistics;
use crate::target::{
    Aliasing, Counter, Features, Flags, Format, Inst, Opcode, Operand, RegRange, RegSet, Subtarget, Waitcnt,
};

pub fn insert_waits(function: &mut PhysicalFunction, target: &Subtarget, statistics: &mut Statistics) {
    let count_waits =
        |function: &PhysicalFunction| function.iter_insts().filter(|inst| inst.op == Opcode::s_waitcnt).count();
    let explicit_count = count_waits(function);
    dataflow::rewrite_function(function, &WaitInserter { target, preheader_uses: find_preheader_uses(function) });
    statistics.add("s_waitcnt instructions inserted", count_waits(function).saturating_sub(explicit_count));
}

/// The registers that the blocks of a loop access.
struct LoopAccesses {
    header: usize,
    accessed: RegSet,
    loaded: RegSet,
}

/// Returns, for each block that falls through to a loop header, the registers that the loop accesses but never loads.
fn find_preheader_uses(function: &PhysicalFunction) -> Vec<Option<RegSet>> {
    let mut latches = vec![None; function.blocks.len()];
    for (index, block) in function.blocks.iter().enumerate() {
        for header in block.insts.iter().rev().map_while(get_branch_target).filter(|&header| header <= index) {
            latches[header] = Some(index);
        }
    }
    let mut preheader_uses = vec![None; function.blocks.len()];
    // The loops that enclose the current block, innermost last.
    let mut loop_stack: Vec<LoopAccesses> = Vec::new();
    for (index, block) in function.blocks.iter().enumerate() {
        if latches[index].is_some() {
            loop_stack.push(LoopAccesses { header: index, accessed: RegSet::default(), loaded: RegSet::default() });
        }
        if let Some(innermost) = loop_stack.last_mut() {
            for inst in &block.insts {
                innermost.accessed.extend(inst.iter_src_ranges().chain(inst.iter_dst_ranges()));
                innermost.loaded.extend(inst.get_dst_range(0).filter(|_| inst.op.format().is_memory()));
            }
        }
        while let Some(inner) = loop_stack.pop_if(|inner| latches[inner.header] <= Some(index)) {
            if let Some(outer) = loop_stack.last_mut() {
                outer.accessed |= &inner.accessed;
                outer.loaded |= &inner.loaded;
            }
            if inner.header > 0 && function.blocks[inner.header - 1].falls_through() {
                preheader_uses[inner.header - 1] = Some(inner.accessed - inner.loaded);
            }
        }
    }
    preheader_uses
}

struct WaitInserter<'a> {
    target: &'a Subtarget,
    preheader_uses: Vec<Option<RegSet>>,
}

impl WaitInserter<'_> {
    /// Builds a wait from the count of each counter. `get_count` returns `None` for a counter that needs no wait.
    fn build_wait(&self, get_count: impl Fn(Counter) -> Option<u8>) -> Waitcnt {
        let mut wait = Waitcnt::no_wait(self.target);
        for counter in Counter::MEMORY {
            if let Some(count) = get_count(counter) {
                wait[counter] = count;
            }
        }
        wait
    }

    /// Returns whether `counter` must be zero before `inst`, regardless of the registers that `inst` accesses.
    fn must_drain_counter(&self, scoreboard: &Scoreboard, inst: &Inst, counter: Counter) -> bool {
        match (inst.op, inst.src[0], counter) {
            (Opcode::p_wait, Operand::Imm(counter_bits), _) => counter_bits >> counter as u8 & 1 != 0,
            (Opcode::s_setpc_b64, ..) => true,
            (Opcode::s_barrier, ..) => !self.target.has_features(Features::BACK_OFF_BARRIER),
            (op, _, Counter::Vm) => matches!(op, Opcode::buffer_wbinvl1 | Opcode::buffer_wbinvl1_vol),
            (op, ..) if op.has_flag(Flags::READS_VCC) => {
                scoreboard.has_scalar_load && self.target.has_features(Features::VCCZ_BUG)
            }
            (op, ..) => {
                let may_access_global = op.format().is_vmem() && op.format() != Format::Scratch;
                scoreboard.has_clobberable_scalar_load && may_access_global && op.has_flag(Flags::STORE | Flags::ATOMIC)
            }
        }
    }

    /// Returns the largest value of `counter` at which `inst` can execute, or `None` if any value is safe.
    fn compute_required_count(&self, scoreboard: &Scoreboard, inst: &Inst, counter: Counter) -> Option<u8> {
        let state = &scoreboard[counter];
        if state.has_outstanding() && self.must_drain_counter(scoreboard, inst, counter) {
            return Some(0);
        }
        if !state.has_pending_results() {
            return None;
        }
        // Vector loads write their results in order, so a write-after-write dependence between two needs no wait.
        let format = inst.op.format();
        let writes_in_order =
            counter == Counter::Vm && state.is_in_order() && format.is_vmem() && format != Format::Flat;
        let overwritten = inst.iter_dst_ranges().filter(|_| !writes_in_order);
        let count = inst.iter_reads().chain(overwritten).filter_map(|range| state.get_count_for_range(range)).min()?;
        // As in LLVM, both counters are treated as out of order while a flat access is outstanding on either.
        Some(if scoreboard.has_flat_access() { 0 } else { count })
    }

    /// Appends `wait` to `output`, merging it with an immediately preceding wait.
    fn emit_wait(&self, scoreboard: &mut Scoreboard, mut wait: Waitcnt, output: &mut Vec<Inst>) {
        if wait == Waitcnt::no_wait(self.target) {
            return;
        }
        if let Some(previous) = output.last().and_then(|inst| Waitcnt::from_inst(inst, self.target)) {
            wait = wait.combine_with(previous);
            output.pop();
        }
        scoreboard.apply_wait(wait, self.target);
        output.push(wait.to_inst(self.target));
    }

    fn record_inst(&self, scoreboard: &mut Scoreboard, inst: &Inst) {
        use Opcode::*;
        let (format, result) = (inst.op.format(), inst.get_dst_range(0));
        let (counters, is_in_order): (&[Counter], bool) = match format {
            // The hardware might not count an invalidation, and omitting an operation only makes later waits stricter.
            _ if matches!(inst.op, buffer_wbinvl1 | buffer_wbinvl1_vol | buffer_invl2 | buffer_inv) => (&[], true),
            _ if matches!(inst.op, s_sendmsg | s_sendmsghalt) => (&[Counter::Lgkm], false),
            Format::Smem => (&[Counter::Lgkm], false),
            Format::Ds => (&[Counter::Lgkm], true),
            Format::Flat => (&[Counter::Vm, Counter::Lgkm], false),
            Format::Global | Format::Scratch | Format::Mubuf => (&[Counter::Vm], true),
            _ => (&[], true),
        };
        for &counter in counters {
            scoreboard.issue_operation(counter, result, is_in_order, self.target);
        }
        if format == Format::Flat {
            scoreboard.record_flat_access();
        }
        if format == Format::Smem {
            scoreboard.has_scalar_load = true;
            scoreboard.has_clobberable_scalar_load |=
                inst.op.has_flag(Flags::LOAD) && inst.mods.aliasing != Aliasing::Invariant;
        }
        if let Some(written) = inst.iter_dst_ranges().find(|range| range.overlaps(RegRange::VCC)) {
            // Only an ALU write of the whole mask updates VCCZ.
            scoreboard.is_vccz_stale = written != self.target.lane_mask().vcc || format == Format::Smem;
        }
        scoreboard.is_vccz_stale |= scoreboard.has_scalar_load && self.target.has_features(Features::VCCZ_BUG);
    }
}

impl InsertionPass for WaitInserter<'_> {
    type State = Scoreboard;

    fn join_states(scoreboard: &mut Scoreboard, other: &Scoreboard) -> bool {
        scoreboard.join_with(other)
    }

    fn rewrite_inst(&self, scoreboard: &mut Scoreboard, inst: &Inst, output: &mut Vec<Inst>) {
        if let Some(explicit_wait) = Waitcnt::from_inst(inst, self.target) {
            return self.emit_wait(scoreboard, explicit_wait, output);
        }
        let mut wait = self.build_wait(|counter| self.compute_required_count(scoreboard, inst, counter));
        if wait[Counter::Vm] == 0 && scoreboard.has_flat_access_in_lgkm_only() {
            // Retiring the flat access now lets later waits use nonzero counts again.
            wait[Counter::Lgkm] = 0;
        }
        self.emit_wait(scoreboard, wait, output);
        if inst.op.has_flag(Flags::READS_VCC) && std::mem::take(&mut scoreboard.is_vccz_stale) {
            let lane_mask = self.target.lane_mask();
            output.push(Inst::new(lane_mask.mov, &[lane_mask.vcc.first.into()], &[lane_mask.vcc.first.into()]));
        }
        if !matches!(inst.op, Opcode::p_wait | Opcode::p_sched_barrier | Opcode::p_undefined) {
            self.record_inst(scoreboard, inst);
            output.push(*inst);
        }
        // A callee drains all counters at its entry, and again before it returns.
        if inst.op == Opcode::s_swappc_b64 {
            *scoreboard = Scoreboard::default();
        }
    }

    fn insert_before_branches(&self, block_index: usize, scoreboard: &mut Scoreboard, output: &mut Vec<Inst>) {
        if let Some(uses) = &self.preheader_uses[block_index] {
            let wait = self.build_wait(|counter| scoreboard[counter].get_count_where(|range| uses.overlaps(range)));
            self.emit_wait(scoreboard, wait, output);
        }
    }
}

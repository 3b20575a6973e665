//! Inserts `s_nop` between dependent instructions that the hardware does not interlock.
//!
//! The rules are the manually inserted wait states of the ISA manuals; the pass corresponds to LLVM's
//! `GCNHazardRecognizer` and ACO's `insert_NOPs`. Each intervening instruction counts as one wait state, and `s_nop n`
//! counts as `n + 1`.

mod clauses;
mod external;
mod matrix;
mod rules;
#[cfg(test)]
mod tests;

use self::rules::{DPP_WAIT_STATES, HazardRecognizer, is_dpp};
use super::dataflow::{self, InsertionPass};
use super::shift_bug;
use crate::mir::{FunctionInfo, PhysicalFunction};
use crate::statistics::Statistics;
use crate::target::{Flags, Inst, Opcode, Operand, Subtarget, convention};

pub fn resolve_hazards(
    function: &mut PhysicalFunction,
    target: &Subtarget,
    info: &FunctionInfo,
    statistics: &mut Statistics,
) {
    shift_bug::rewrite_final_code(function, target);
    let initial_count = function.count_insts();
    dataflow::rewrite_function(function, &HazardRecognizer::new(function, target, info));
    statistics.add("s_nop instructions inserted", function.count_insts() - initial_count);
    if target.xnack().may_be_on() {
        clauses::break_unsafe_clauses(function, statistics);
    }
}

fn create_nop(wait_states: u8) -> Inst {
    Inst::new(Opcode::s_nop, &[], &[Operand::Imm(u64::from(wait_states) - 1)])
}

/// An earlier instruction with which a later one may still have a hazard.
#[derive(Clone, Copy)]
pub struct HazardSource {
    inst: Inst,
    /// A lower bound on the wait states since `inst`.
    elapsed: u8,
    /// The value of `elapsed` from which it causes no hazard.
    max_wait_states: u8,
    /// Whether a following instruction has disabled the hardware's interlock on its result.
    is_interlock_disabled: bool,
}

/// Returns the source that represents a VGPR write just before the return of one of the module's own functions.
fn create_callee_source() -> HazardSource {
    let inst = Inst::new(Opcode::p_return, &[], &[]);
    HazardSource { inst, elapsed: 1, max_wait_states: DPP_WAIT_STATES, is_interlock_disabled: false }
}

fn advance_wait_states(sources: &mut Vec<HazardSource>, wait_states: u8) {
    sources.retain_mut(|source| {
        source.elapsed += wait_states;
        source.elapsed < source.max_wait_states
    });
}

impl InsertionPass for HazardRecognizer<'_> {
    type State = Vec<HazardSource>;

    fn get_entry_state(&self) -> Vec<HazardSource> {
        Vec::from_iter(self.has_external_callers.then(|| external::create_source(Opcode::s_swappc_b64, self.target)))
    }

    fn join_states(sources: &mut Vec<HazardSource>, other_sources: &Vec<HazardSource>) -> bool {
        let mut has_changed = false;
        for other in other_sources {
            let is_same = |source: &&mut HazardSource| {
                source.inst == other.inst && source.is_interlock_disabled == other.is_interlock_disabled
            };
            match sources.iter_mut().find(is_same) {
                Some(source) if source.elapsed <= other.elapsed => continue,
                Some(source) => *source = *other,
                None => sources.push(*other),
            }
            has_changed = true;
        }
        has_changed
    }

    fn rewrite_inst(&self, sources: &mut Vec<HazardSource>, inst: &Inst, output: &mut Vec<Inst>) {
        if inst.op.has_flag(Flags::META) {
            return output.push(*inst);
        }
        let is_return = inst.op == Opcode::s_setpc_b64 && inst.src[0] == convention::RETURN_ADDRESS.into();
        let compute_required = |source: &HazardSource| match inst.op {
            // The caller either is external code, or assumes that this function can reach some.
            _ if is_return && external::is_source(source) => 0,
            _ if is_return && self.leaves_dpp_hazard_to_callers => {
                self.compute_max_wait_states_with(&source.inst, 0).saturating_sub(1)
            }
            // The code after a jump is unknown, except that a function starts with an `s_waitcnt`.
            Opcode::s_swappc_b64 => source.max_wait_states.saturating_sub(2),
            Opcode::s_setpc_b64 => source.max_wait_states.saturating_sub(1),
            _ if external::is_source(source) => external::compute_wait_states(inst, self.target),
            _ if source.inst.op == Opcode::p_return => DPP_WAIT_STATES * u8::from(is_dpp(inst)),
            _ => self.compute_wait_states(source, inst),
        };
        let deficits = sources.iter().map(|source| compute_required(source).saturating_sub(source.elapsed));
        let (mut deficit, max_nop_wait_states) = (deficits.max().unwrap_or(0), self.target.max_nop_wait_states());
        while deficit > 0 {
            let wait_states = deficit.min(max_nop_wait_states);
            output.push(create_nop(wait_states));
            advance_wait_states(sources, wait_states);
            deficit -= wait_states;
        }
        output.push(*inst);
        if matrix::disables_interlock(inst, self.target) {
            sources.iter_mut().for_each(|source| source.is_interlock_disabled = true);
        }
        match (inst.op, inst.src[0]) {
            (Opcode::s_nop, Operand::Imm(count)) => advance_wait_states(sources, count as u8 % max_nop_wait_states + 1),
            _ => advance_wait_states(sources, 1),
        }
        if inst.op == Opcode::s_swappc_b64 {
            sources.clear();
            sources.push(match self.has_external_callees {
                true => external::create_source(Opcode::s_setpc_b64, self.target),
                false => create_callee_source(),
            });
        }
        let max_wait_states = self.compute_max_wait_states(inst);
        if max_wait_states > 0 {
            sources.push(HazardSource { inst: *inst, elapsed: 0, max_wait_states, is_interlock_disabled: false });
        }
    }
}

//! Checks the wait states along the path that a wave executes.

use std::collections::VecDeque;

use smallvec::SmallVec;

use super::rules::{RULES, Rule};
use crate::emulator::error::{FaultCause, FaultKind};
use crate::emulator::program::{DecodedInst, InstId, Program};
use crate::emulator::wave::iter_set_bits;
use crate::target::{Flags, Format, Inst, Opcode, Operand, RegRange, Subtarget};

/// The number of earlier clause members that are compared with the next instruction, which is llc's look-ahead.
const CLAUSE_WINDOW: usize = 5;

/// The rules that apply to one subtarget, each with its number of wait states.
pub struct HazardRules {
    target: Subtarget,
    rules: Vec<(&'static Rule, u8)>,
    /// A bit for each of `rules` that is enforced across a call or a return.
    jump_rule_mask: u64,
}

/// The precomputed hazard properties of an instruction. The masks have a bit for each rule that matches it as the first
/// or the second instruction.
#[derive(Clone, Copy, Default)]
pub struct HazardInfo {
    first_mask: u64,
    second_mask: u64,
    /// The maximum number of wait states that a later instruction can need after it.
    max_wait_states: u8,
    /// The number of wait states that it provides.
    wait_states: u8,
}

impl HazardRules {
    pub fn new(target: Subtarget) -> Self {
        let rules = RULES.iter().map(|rule| (rule, rule.wait_states[target.encoding() as usize]));
        let rules: Vec<_> = rules.filter(|&(_, wait_states)| wait_states > 0).collect();
        let jump_rule_mask = (0..).zip(&rules).map(|(bit, (rule, _))| u64::from(rule.crosses_jumps) << bit).sum();
        HazardRules { target, rules, jump_rule_mask }
    }

    pub fn compute_hazard_info(&self, inst: &Inst) -> HazardInfo {
        let wait_states = match (inst.op, inst.src[0]) {
            (Opcode::s_nop, Operand::Imm(count)) => (count as u8 & 15) + 1,
            _ => 1,
        };
        let mut info = HazardInfo { wait_states, ..HazardInfo::default() };
        for (bit, &(rule, wait_states)) in self.rules.iter().enumerate() {
            info.second_mask |= u64::from((rule.matches_second)(inst)) << bit;
            if (rule.matches_first)(inst) {
                info.first_mask |= 1 << bit;
                info.max_wait_states = info.max_wait_states.max(wait_states);
            }
        }
        info
    }
}

/// The matrix core executes in order, so of two MFMAs on one register only the later one can cause a hazard.
fn supersedes(later: &Inst, earlier: &Inst) -> bool {
    let ranges_overlap = |a: Option<RegRange>, b: Option<RegRange>| a.zip(b).is_some_and(|(a, b)| a.overlaps(b));
    ranges_overlap(later.get_dst_range(0), earlier.get_dst_range(0))
        || ranges_overlap(later.get_src_range(2), earlier.get_src_range(2))
}

struct HazardSource {
    id: InstId,
    first_mask: u64,
    /// The value of the tracker's `clock` after the instruction.
    issue_time: u64,
    expiry_time: u64,
}

/// The recent instructions of a wave that can still cause a hazard.
#[derive(Default)]
pub struct HazardTracker {
    sources: VecDeque<HazardSource>,
    /// In wait states.
    clock: u64,
    /// The consecutive scalar or vector memory instructions that end with the last instruction.
    clause: VecDeque<InstId>,
}

impl HazardTracker {
    /// Keeps only the rules that are enforced across a call or a return.
    pub fn cross_jump(&mut self, hazards: &HazardRules) {
        self.sources.iter_mut().for_each(|earlier| earlier.first_mask &= hazards.jump_rule_mask);
    }

    #[inline]
    pub fn record_instruction(&mut self, program: &Program, id: InstId) -> Result<(), FaultCause> {
        let decoded = &program.insts[id];
        let HazardInfo { first_mask, second_mask, max_wait_states, wait_states } = decoded.hazard_info;
        while self.sources.front().is_some_and(|oldest| oldest.expiry_time <= self.clock) {
            self.sources.pop_front();
        }
        if self.sources.iter().any(|earlier| earlier.first_mask & second_mask != 0) {
            self.check_wait_states(program, decoded)?;
        }
        self.clock += u64::from(wait_states);
        if first_mask != 0 {
            self.sources.push_back(HazardSource {
                id,
                first_mask,
                issue_time: self.clock,
                expiry_time: self.clock + u64::from(max_wait_states),
            });
        }
        let format = decoded.inst.op.format();
        if (format == Format::Smem || format.is_vmem()) && program.hazards.target.xnack().may_be_on() {
            return self.extend_clause(program, id);
        }
        self.clause.clear();
        Ok(())
    }

    fn check_wait_states(&self, program: &Program, decoded: &DecodedInst) -> Result<(), FaultCause> {
        let hazards = &program.hazards;
        let mut satisfied: SmallVec<(usize, &Inst), 4> = SmallVec::new();
        for earlier in self.sources.iter().rev() {
            let (first, elapsed) = (&program.insts[earlier.id], self.clock - earlier.issue_time);
            for bit in iter_set_bits(earlier.first_mask & decoded.hazard_info.second_mask) {
                let (rule, max_wait_states) = hazards.rules[bit];
                if elapsed >= max_wait_states.into() || !(rule.is_dependent)(&first.inst, &decoded.inst) {
                    continue;
                }
                let required = rule.exact_wait_states.map_or(max_wait_states, |compute_exact| {
                    compute_exact(&hazards.target, &first.inst, &decoded.inst)
                });
                let is_superseded =
                    satisfied.iter().any(|&(rule_index, later)| rule_index == bit && supersedes(later, &first.inst));
                if elapsed < required.into() && !is_superseded {
                    let (text, address, description) =
                        (first.inst.display(&hazards.target), first.address, rule.description);
                    let detail =
                        format!("{elapsed} of {required} wait states have passed since `{text}` at {address:#x}");
                    return Err(FaultCause::new(FaultKind::MissedWaitState, format!("{detail} ({description})")));
                }
                satisfied.push((bit, &first.inst));
            }
        }
        Ok(())
    }

    /// After a page fault XNACK replays a whole clause, so none of its loads may overwrite an address in it.
    fn extend_clause(&mut self, program: &Program, id: InstId) -> Result<(), FaultCause> {
        let get_inst = |id: &InstId| &program.insts[*id].inst;
        let is_scalar = |id: &InstId| get_inst(id).op.format() == Format::Smem;
        if self.clause.back().is_some_and(|last| is_scalar(last) != is_scalar(&id)) {
            self.clause.clear();
        } else if self.clause.len() > CLAUSE_WINDOW {
            self.clause.pop_front();
        }
        let follows_load = self.clause.iter().any(|earlier| get_inst(earlier).get_dst_range(0).is_some());
        self.clause.push_back(id);
        if !follows_load || !get_inst(&id).op.has_flag(Flags::LOAD) {
            return Ok(());
        }
        for member in &self.clause {
            let addresses = (0..4).filter(|&source| source != 1 || is_scalar(member));
            for address in addresses.filter_map(|source| get_inst(member).get_src_range(source)) {
                if self
                    .clause
                    .iter()
                    .filter_map(|load| get_inst(load).get_dst_range(0))
                    .any(|data| data.overlaps(address))
                {
                    let detail = format!("adjacent loads overwrite {address}, an address that XNACK may need again");
                    return Err(FaultCause::new(FaultKind::MissedWaitState, detail));
                }
            }
        }
        Ok(())
    }
}

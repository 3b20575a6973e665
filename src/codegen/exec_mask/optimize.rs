//! Removes dead scalar instructions, most of them mask arithmetic, and redundant EXEC updates from allocated code.
//!
//! Lowering sets the exact EXEC in every block, in case the allocator inserts copies or spill code there. The pass
//! corresponds to LLVM's `SIOptimizeExecMasking` and `DeadMachineInstructionElim`. Dead instructions are found by
//! strong liveness of the physical scalar registers: a read counts only if its instruction is not dead itself.

use crate::codegen::branch_folding::{CfgBlock, MachineCfg, edit_cfg};
use crate::mir::PhysicalFunction;
use crate::statistics::Statistics;
use crate::target::{Bank, BankSet, Flags, Inst, LaneMask, Opcode, Operand, Reg, RegRange, Subtarget, convention};

/// Removing a mask can empty a block, which makes a branch redundant, which makes another mask dead.
const MAX_ITERATIONS: usize = 3;

const EXEC: Operand = Operand::Reg(Reg::EXEC);

pub fn optimize_exec_masking(function: &mut PhysicalFunction, target: &Subtarget, statistics: &mut Statistics) {
    let count_insts = |cfg: &MachineCfg| cfg.blocks.iter().map(|block| block.insts.len()).sum::<usize>();
    edit_cfg(function, |cfg| {
        for _ in 0..MAX_ITERATIONS {
            let initial_count = count_insts(cfg);
            cfg.blocks.iter_mut().for_each(|block| cancel_exec_inversions(&mut block.insts, target.lane_mask()));
            let intermediate_count = count_insts(cfg);
            statistics.add("EXEC inversions removed", initial_count - intermediate_count);
            eliminate_dead_insts(cfg, target, statistics);
            if count_insts(cfg) == initial_count {
                break;
            }
            cfg.simplify_blocks();
        }
    });
}

fn collect_sgprs(ranges: impl IntoIterator<Item = RegRange>) -> BankSet {
    BankSet::from_bank_ranges(Bank::Sgpr, ranges)
}

/// Returns the scalar registers that the target of `jump`, a call or a return, may read.
fn compute_jump_live_outs(jump: &Inst, target: &Subtarget) -> BankSet {
    let sgprs = (0..target.count_addressable(Bank::Sgpr) as u16).map(Reg::sgpr);
    let is_live = |&reg: &Reg| match jump.op {
        Opcode::s_setpc_b64 if convention::is_tail_call(jump) => {
            reg <= convention::STACK_POINTER || convention::is_callee_saved(reg)
        }
        Opcode::s_setpc_b64 => convention::is_callee_saved(reg),
        _ => reg <= convention::STACK_POINTER,
    };
    collect_sgprs(sgprs.filter(is_live).map(RegRange::from_reg).chain([RegRange::EXEC]))
}

/// The effect of one instruction on the scalar registers.
#[derive(Clone, Copy)]
struct ScalarEffect {
    reads: BankSet,
    writes: BankSet,
    is_removable: bool,
}

impl ScalarEffect {
    fn new(inst: &Inst, target: &Subtarget) -> ScalarEffect {
        let writes = collect_sgprs(inst.iter_writes());
        let is_pure =
            inst.op.format().is_salu() && !inst.op.has_flag(Flags::SIDE_EFFECTS | Flags::BRANCH | Flags::RELATIVE);
        // Memory instructions read FLAT_SCRATCH without listing it.
        let is_removable =
            is_pure && !writes.is_empty() && writes.is_disjoint(&collect_sgprs([RegRange::FLAT_SCRATCH]));
        let implicit_reads = match inst.op {
            Opcode::s_swappc_b64 | Opcode::s_setpc_b64 => compute_jump_live_outs(inst, target),
            op if op.has_flag(Flags::PRECOLORED) => BankSet::from_range(0..256),
            _ => BankSet::default(),
        };
        ScalarEffect { reads: collect_sgprs(inst.iter_reads()) | implicit_reads, writes, is_removable }
    }

    fn is_dead(&self, live_after: BankSet) -> bool {
        self.is_removable && self.writes.is_disjoint(&live_after)
    }

    /// Returns the registers that are live before the instruction. The reads of a dead instruction are ignored, so a
    /// mask that is only used to compute its own value in the next iteration is dead too.
    fn compute_live_before(&self, live_after: BankSet) -> BankSet {
        if self.is_dead(live_after) { live_after } else { (live_after - self.writes) | self.reads }
    }
}

fn eliminate_dead_insts(cfg: &mut MachineCfg, target: &Subtarget, statistics: &mut Statistics) {
    let compute_effects = |block: &CfgBlock| block.insts.iter().map(|inst| ScalarEffect::new(inst, target)).collect();
    let effects: Vec<Vec<ScalarEffect>> = cfg.blocks.iter().map(compute_effects).collect();
    let live_outs = compute_live_outs(cfg, &effects);
    let lane_mask = target.lane_mask();
    for ((CfgBlock { insts, .. }, effects), live_out) in cfg.blocks.iter_mut().zip(effects).zip(live_outs) {
        let (mut live, mut dead_indices) = (live_out.unwrap_or_default(), Vec::new());
        for (index, (inst, effect)) in insts.iter_mut().zip(effects).enumerate().rev() {
            if effect.is_dead(live) {
                dead_indices.push(index);
            } else if inst.op == lane_mask.and_saveexec && collect_sgprs(inst.iter_dst_ranges()).is_disjoint(&live) {
                *inst = Inst::new(lane_mask.and, &[EXEC], &[EXEC, inst.src[0]]);
                statistics.increment("dead saves of EXEC removed");
            }
            live = effect.compute_live_before(live);
        }
        statistics.add("dead scalar instructions removed", dead_indices.len());
        let mut indices = 0..;
        insts.retain(|_| {
            let index = indices.next();
            dead_indices.pop_if(|dead_index| Some(*dead_index) == index).is_none()
        });
    }
}

/// Returns the registers that are live before each block's branches. `effects` has an entry for each instruction.
fn compute_live_outs(cfg: &MachineCfg, effects: &[Vec<ScalarEffect>]) -> Vec<Option<BankSet>> {
    let mut live_ins = vec![BankSet::default(); cfg.blocks.len()];
    let mut live_outs = vec![None; cfg.blocks.len()];
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for (index, block) in cfg.blocks.iter().enumerate().rev() {
            let branch_reads = block.branch.map(|(op, _)| collect_sgprs(Inst::new(op, &[], &[]).iter_reads()));
            let live_out =
                block.iter_successors().fold(branch_reads.unwrap_or_default(), |live, next| live | live_ins[next]);
            if live_outs[index].replace(live_out) != Some(live_out) {
                live_ins[index] =
                    effects[index].iter().rfold(live_out, |live, effect| effect.compute_live_before(live));
                has_changed = true;
            }
        }
    }
    live_outs
}

/// Removes each pair of XORs that switch EXEC to the other successor of a branch and back. That removes only a write of
/// SCC, which is never live across the block boundaries at which they were inserted.
fn cancel_exec_inversions(insts: &mut Vec<Inst>, lane_mask: &LaneMask) {
    let is_inversion = |inst: &Inst| inst.op == lane_mask.xor && inst.dst[0] == EXEC && inst.src[0] == EXEC;
    if !insts.iter().any(is_inversion) {
        return;
    }
    let mut output: Vec<Inst> = Vec::with_capacity(insts.len());
    for inst in insts.drain(..) {
        match output[..] {
            [.., previous] if is_inversion(&inst) && previous == inst => _ = output.pop(),
            // The other successor only saves its EXEC, which one XOR can compute directly.
            [.., first, save]
                if is_inversion(&inst)
                    && first == inst
                    && save.op == lane_mask.mov
                    && save.src[0] == EXEC
                    && ![EXEC, inst.src[1]].contains(&save.dst[0]) =>
            {
                output.truncate(output.len() - 2);
                output.push(Inst { dst: save.dst, ..inst });
            }
            _ => output.push(inst),
        }
    }
    *insts = output;
}

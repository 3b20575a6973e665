//! Peephole optimizations on allocated code. They correspond to LLVM's `SIPreEmitPeephole` and `SIShrinkInstructions`.

use crate::mir::PhysicalFunction;
use crate::statistics::Statistics;
use crate::target::{self, Flags, Form, Inst, LaneMask, Opcode, Operand, Reg, Subtarget};

/// Replaces pairs of adjacent instructions by one instruction.
pub fn optimize_peepholes(function: &mut PhysicalFunction, target: &Subtarget, statistics: &mut Statistics) {
    for insts in function.blocks.iter_mut().map(|block| &mut block.insts) {
        statistics.add("branches converted to s_cbranch_vccnz", try_branch_on_vcc(insts, target.lane_mask()).into());
        let inst_count = insts.len();
        insts.dedup_by(|second, first| combine_moves(first, second, target).map(|move64| *first = move64).is_some());
        statistics.add("64-bit moves formed", inst_count - insts.len());
    }
}

/// Converts each instruction to its shortest encoding.
pub fn shrink_instructions(function: &mut PhysicalFunction, target: &Subtarget, statistics: &mut Statistics) {
    let mut shrunk_count = 0;
    for inst in function.blocks.iter_mut().flat_map(|block| &mut block.insts) {
        let shrunk = target::shrink_instruction(*inst, target);
        shrunk_count += usize::from((shrunk.op, shrunk.mods.form) != (inst.op, inst.mods.form));
        *inst = shrunk;
    }
    statistics.add("instructions shrunk", shrunk_count);
}

/// Replaces a comparison of VCC with 0 and a branch on SCC at the end of `insts` by a branch on VCC. Returns whether
/// `insts` changed.
fn try_branch_on_vcc(insts: &mut Vec<Inst>, lane_mask: &LaneMask) -> bool {
    let Some(body_end) = insts.iter().rposition(|inst| !inst.op.has_flag(Flags::BRANCH)) else { return false };
    let vcc = Operand::Reg(lane_mask.vcc.first);
    let ([.., definition, compare], [branch, ..]) = insts.split_at_mut(body_end + 1) else { return false };
    // A write of half of VCC leaves VCCZ stale, so VCC must be the result of a VALU instruction.
    let is_match = branch.op == Opcode::s_cbranch_scc1
        && *compare == Inst::new(lane_mask.cmp_lg, &[], &[vcc, Operand::Imm(0)])
        && definition.op.format().is_valu()
        && definition.dst[0] == vcc;
    if is_match {
        branch.op = Opcode::s_cbranch_vccnz;
        insts.remove(body_end);
    }
    is_match
}

/// Returns the 64-bit move that is equivalent to `first` and `second`, which may move the halves in either order.
fn combine_moves(first: &Inst, second: &Inst, target: &Subtarget) -> Option<Inst> {
    let op = match first.op {
        Opcode::s_mov_b32 => Opcode::s_mov_b64,
        Opcode::v_mov_b32 => Opcode::v_mov_b64,
        _ => return None,
    };
    let is_move = |inst: &Inst| inst.op == first.op && matches!(inst.mods.form, Form::E64 | Form::E32);
    let [low, high] = if first.dst[0].as_reg()? < second.dst[0].as_reg()? { [first, second] } else { [second, first] };
    let is_aligned_pair = |low: Reg, high: Reg| {
        low.number().is_multiple_of(2) && low.offset_by(1) == high && (!low.is_special() || low == Reg::VCC)
    };
    let source = match (low.src[0], high.src[0]) {
        (Operand::Reg(low), Operand::Reg(high)) if is_aligned_pair(low, high) => Operand::Reg(low),
        (Operand::Imm(low), Operand::Imm(high)) if target.is_inline_constant(high << 32 | low, op.info().src[0]) => {
            Operand::Imm(high << 32 | low)
        }
        _ => return None,
    };
    let is_legal = target.has_opcode(op)
        && is_move(low)
        && is_move(high)
        && is_aligned_pair(low.dst[0].as_reg()?, high.dst[0].as_reg()?);
    let spill_mark = low.spill_mark.filter(|_| low.spill_mark == high.spill_mark);
    is_legal.then(|| Inst { spill_mark, ..Inst::new(op, &[low.dst[0]], &[source]) })
}

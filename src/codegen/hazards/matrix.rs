//! The wait states around MFMA and dot product instructions, for which the hardware has few interlocks.
//!
//! `first` is the earlier instruction, `written` its vector result, and `second` the later instruction.

use super::HazardSource;
use super::rules::{overlaps_operand, reads_range, select_max};
use crate::target::{ACCUMULATOR_SOURCE, Bank, Features, Flags, Inst, Opcode, RegRange, Subtarget};

fn is_agpr_move(inst: &Inst) -> bool {
    matches!(inst.op, Opcode::v_accvgpr_read_b32 | Opcode::v_accvgpr_write_b32)
}

pub fn is_matrix_inst(inst: &Inst) -> bool {
    inst.is_mfma() || is_agpr_move(inst)
}

fn reads_as_factor(inst: &Inst, range: RegRange) -> bool {
    overlaps_operand(range, inst.get_src_range(0)) || overlaps_operand(range, inst.get_src_range(1))
}

/// Returns whether `inst`, between a VALU write and a memory access that reads the result, disables their interlock.
pub fn disables_interlock(inst: &Inst, target: &Subtarget) -> bool {
    target.has_features(Features::ACCVGPR_VMEM_HAZARD) && is_agpr_move(inst)
        || target.has_features(Features::DGEMM_VMEM_HAZARD) && inst.op.has_flag(Flags::DGEMM)
}

/// Returns an upper bound of [`compute_wait_states`] after `first`, except for the rules on any vector register write.
pub fn compute_max_wait_states(first: &Inst, target: &Subtarget) -> u8 {
    match first.op {
        op if op.has_flag(Flags::DGEMM) => 2 * target.get_mfma_passes(op) + 2,
        op if first.is_mfma() => target.get_mfma_passes(op) + 3,
        op if target.has_features(Features::UNIFIED_REGISTERS) => select_max([(op.has_flag(Flags::DOT), 3)]),
        op => select_max([(op == Opcode::v_accvgpr_write_b32, 3)]),
    }
}

/// Returns the wait states that are required between the vector instruction of `source` and `second`.
pub fn compute_wait_states(source: &HazardSource, second: &Inst, target: &Subtarget) -> u8 {
    let first = &source.inst;
    let written = first.get_dst_range(0).filter(|range| range.first.bank() != Bank::Sgpr);
    let Some(written) = written.filter(|_| target.has_features(Features::MFMA) && first.op.format().is_valu()) else {
        return 0;
    };
    let is_read = first.iter_dst_ranges().any(|range| range.first.bank() != Bank::Sgpr && reads_range(second, range));
    let wait_states = if !target.has_features(Features::UNIFIED_REGISTERS) {
        check_separate_agprs(first, written, is_read, second, target)
    } else if first.is_mfma() && second.is_mfma() {
        check_mfma_after_mfma(first, written, second, target)
    } else if first.is_mfma() {
        check_other_after_mfma(first, written, second, target)
    } else if first.op.has_flag(Flags::DOT) {
        let is_accessed = is_read || overlaps_operand(written, second.get_dst_range(0));
        select_max([(if first.op == second.op { reads_as_factor(second, written) } else { is_accessed }, 3)])
    } else {
        select_max([(is_read && second.is_mfma(), 2)])
    };
    wait_states.max(select_max([(source.is_interlock_disabled && is_read && second.op.format().is_memory(), 2)]))
}

/// Returns the wait states on a target where only MFMAs and `v_accvgpr_*` access AGPRs.
fn check_separate_agprs(first: &Inst, written: RegRange, is_read: bool, second: &Inst, target: &Subtarget) -> u8 {
    let accumulator = second.get_src_range(ACCUMULATOR_SOURCE).filter(|_| second.is_mfma());
    if first.is_mfma() {
        let passes = target.get_mfma_passes(first.op);
        let overwritten = second.get_dst_range(0).filter(|_| second.op == Opcode::v_accvgpr_write_b32);
        let overwrites_accumulator =
            overwritten.is_some_and(|range| overlaps_operand(range, first.get_src_range(ACCUMULATOR_SOURCE)));
        return select_max([
            (second.is_mfma() && reads_as_factor(second, written), 4),
            (overlaps_operand(written, accumulator) && accumulator != Some(written), 2),
            (second.op == Opcode::v_accvgpr_read_b32 && is_read, passes + 2),
            (overlaps_operand(written, overwritten), passes - 1),
            (overwrites_accumulator, passes.saturating_sub(3)),
        ]);
    }
    if first.op == Opcode::v_accvgpr_write_b32 {
        let is_overwritten = second.op == first.op && overlaps_operand(written, second.get_dst_range(0));
        return select_max([
            (reads_as_factor(second, written) || is_overwritten, 3),
            (overlaps_operand(written, accumulator), 1),
        ]);
    }
    let is_agpr_to_memory = first.op == Opcode::v_accvgpr_read_b32 && second.op.format().is_memory();
    select_max([(is_read && (is_matrix_inst(second) || is_agpr_to_memory), 2)])
}

/// Returns whether `mfma` executes in the SGEMM pipeline of a target whose XDL pipeline is separate.
fn is_separate_sgemm(mfma: &Inst, target: &Subtarget) -> bool {
    target.has_features(Features::XDL_PIPELINE) && !mfma.op.has_flag(Flags::XDL | Flags::DGEMM)
}

/// Returns the wait states after which arithmetic can read the result of `mfma`.
fn get_result_latency(mfma: &Inst, target: &Subtarget) -> u8 {
    let has_short_latency = is_separate_sgemm(mfma, target) || mfma.op == Opcode::v_mfma_f64_4x4x4_4b_f64;
    target.get_mfma_passes(mfma.op) + 3 - u8::from(has_short_latency)
}

/// Returns the wait states between two MFMAs.
fn check_mfma_after_mfma(first: &Inst, written: RegRange, second: &Inst, target: &Subtarget) -> u8 {
    let passes = target.get_mfma_passes(first.op);
    let has_xdl = target.has_features(Features::XDL_PIPELINE);
    let (first_is_dgemm, second_is_dgemm) = (first.op.has_flag(Flags::DGEMM), second.op.has_flag(Flags::DGEMM));
    let accumulator = second.get_src_range(ACCUMULATOR_SOURCE);
    let accumulator_wait_states =
        if !overlaps_operand(written, accumulator) || first_is_dgemm && !second_is_dgemm && !has_xdl {
            0
        } else if accumulator == Some(written) {
            // The result is forwarded, except from the shortest instructions.
            let are_4x4_dgemms = first.op == Opcode::v_mfma_f64_4x4x4_4b_f64 && second.op == first.op;
            select_max([(are_4x4_dgemms, 4), (has_xdl && passes == 2, 2)])
        } else if has_xdl && second.op.has_flag(Flags::XDL) && !first.op.has_flag(Flags::XDL) {
            0
        } else if first_is_dgemm {
            get_result_latency(first, target) - 2
        } else {
            passes + u8::from(if has_xdl { first.op.has_flag(Flags::XDL) } else { second_is_dgemm })
        };
    accumulator_wait_states.max(select_max([(reads_as_factor(second, written), get_result_latency(first, target))]))
}

/// Returns the wait states between an MFMA and a vector instruction that is not one.
fn check_other_after_mfma(first: &Inst, written: RegRange, second: &Inst, target: &Subtarget) -> u8 {
    let passes = target.get_mfma_passes(first.op);
    let is_dgemm = first.op.has_flag(Flags::DGEMM);
    let is_read = reads_range(second, written);
    let is_overwritten = |range: RegRange| second.iter_dst_ranges().any(|result| result.overlaps(range));
    let reads_accumulator_late = !is_dgemm && !is_separate_sgemm(first, target);
    select_max([
        (is_read || is_overwritten(written), get_result_latency(first, target)),
        (is_dgemm && is_read && second.op.format().is_memory(), 2 * passes + passes / 4),
        (is_dgemm && matches!(second.op, Opcode::v_fma_f64 | Opcode::v_fmac_f64), 2),
        (reads_accumulator_late && first.get_src_range(ACCUMULATOR_SOURCE).is_some_and(is_overwritten), passes - 1),
    ])
}

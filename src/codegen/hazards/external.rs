//! Hazards from external code, which another compiler may have generated, before a function's entry or a call's return.
//!
//! gcnc resolves its own hazards before a jump to such code. llc does not, so its last instruction may be of any kind.

use super::HazardSource;
use super::matrix::is_matrix_inst;
use super::rules::{is_dpp, select_max};
use crate::target::{Bank, Features, Inst, Opcode, RegRange, Subtarget, convention};

/// The wait states after an MFMA of 16 passes.
const MAX_MFMA_WAIT_STATES: u8 = 19;
/// The wait states after a VALU instruction that writes an SGPR.
const MAX_VALU_WAIT_STATES: u8 = 5;

/// Returns the source that represents the unknown instructions before `jump`, in its state just after the jump.
pub fn create_source(jump: Opcode, target: &Subtarget) -> HazardSource {
    let max_wait_states = if target.has_features(Features::MFMA) { MAX_MFMA_WAIT_STATES } else { MAX_VALU_WAIT_STATES };
    HazardSource { inst: Inst::new(jump, &[], &[]), elapsed: 1, max_wait_states, is_interlock_disabled: false }
}

/// Returns whether `source` is a result of [`create_source`].
pub fn is_source(source: &HazardSource) -> bool {
    matches!(source.inst.op, Opcode::s_swappc_b64 | Opcode::s_setpc_b64)
}

/// Returns the largest number of wait states that any instruction can require before `second`.
pub fn compute_wait_states(second: &Inst, target: &Subtarget) -> u8 {
    use Opcode::*;
    let format = second.op.format();
    let accesses_bank =
        |bank| second.iter_src_ranges().chain(second.iter_dst_ranges()).any(|range| range.first.bank() == bank);
    // Only the SALU writes the stack pointer and the scratch descriptor.
    let may_be_valu_result = |range: RegRange| {
        let is_descriptor =
            target.with_calling_convention().has_buffer_scratch() && range.first == convention::SCRATCH_DESCRIPTOR;
        range.first.bank() == Bank::Sgpr && range.first != convention::STACK_POINTER && !is_descriptor
    };
    let may_depend_on_mfma =
        accesses_bank(Bank::Agpr) || target.has_features(Features::UNIFIED_REGISTERS) && accesses_bank(Bank::Vgpr);
    select_max([
        (format.is_vector() && may_depend_on_mfma, MAX_MFMA_WAIT_STATES),
        (is_dpp(second) || format.is_vmem() && second.iter_src_ranges().any(may_be_valu_result), MAX_VALU_WAIT_STATES),
        (matches!(second.op, v_readlane_b32 | v_writelane_b32) && second.get_src_range(1).is_some(), 4),
        (format.is_valu() && target.has_features(Features::FORWARDING_HAZARDS) || is_matrix_inst(second), 4),
        (matches!(second.op, s_getreg_b32 | s_setreg_b32 | s_setreg_imm32_b32), 2),
    ])
}

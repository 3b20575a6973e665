//! The registers that a function reserves for scratch access, and the kernel inputs that this enables.

use super::precolored;
use crate::mir::{FunctionInfo, VirtualFunction};
use crate::target::{Bank, Features, Reg, Subtarget};

/// The resources that are reserved for spill code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SpillReservation {
    /// Whether the inputs and registers for scratch access are enabled.
    pub has_scratch: bool,
    /// Whether an SGPR is reserved for the base address of spill slots.
    pub has_scratch_base: bool,
    /// Whether all SGPR spills use one VGPR, which is paged through scratch if necessary.
    pub has_single_lane_vgpr: bool,
}

impl SpillReservation {
    /// Predicts the reservation from the peak pressures, which usually saves an allocation attempt.
    pub fn predict_from_pressure(target: &Subtarget, info: &FunctionInfo, peaks: [usize; 3]) -> SpillReservation {
        let spills_vgprs = peaks[Bank::Vgpr as usize] > info.limits.vgprs as usize;
        let has_free_agprs = target.has_features(Features::MFMA) && !target.has_features(Features::UNIFIED_REGISTERS);
        let spills_to_scratch = spills_vgprs && !has_free_agprs;
        let has_stack = info.uses_calling_convention();
        let has_scratch_base =
            spills_to_scratch && !has_stack && needs_scratch_base(target, info.scratch_size.saturating_add(4));
        SpillReservation {
            has_scratch: spills_to_scratch || has_stack || info.scratch_size > 0,
            has_scratch_base,
            has_single_lane_vgpr: false,
        }
    }
}

/// Returns whether spill code needs a base register to address slots below the byte offset `end`.
pub fn needs_scratch_base(target: &Subtarget, end: u32) -> bool {
    end > target.scratch_offset_limit()
        || target.has_features(Features::SCRATCH_INSTS) && !target.has_features(Features::ARCHITECTED_SCRATCH)
}

/// Enables the kernel inputs for scratch access if `uses_scratch`, which renumbers the inputs after them. Returns the
/// number of preloaded SGPRs.
pub fn enable_scratch_inputs(
    function: &mut VirtualFunction,
    target: &Subtarget,
    info: &mut FunctionInfo,
    uses_scratch: bool,
) -> usize {
    // Hand-written MIR may omit these registers.
    info.set_convention_registers(target);
    if info.is_device_function {
        return 0;
    }
    let mut old_inputs = info.inputs;
    if uses_scratch && !target.has_features(Features::ARCHITECTED_SCRATCH) {
        let (placeholder_reg, uses_buffer) = (Some(Reg::sgpr(0)), target.has_buffer_scratch());
        let has_flat_access = info.has_flat_private_access || info.uses_calling_convention();
        info.inputs.private_segment_wave_offset = placeholder_reg;
        info.inputs.private_segment_buffer = placeholder_reg.filter(|_| uses_buffer);
        info.inputs.flat_scratch_init = placeholder_reg.filter(|_| !uses_buffer || has_flat_access);
        info.scratch_descriptor = info.inputs.private_segment_buffer;
    }
    let preloaded_count = info.inputs.assign_sgprs();
    if !info.uses_calling_convention() {
        info.scratch_descriptor = info
            .scratch_descriptor
            .map(|input_reg| precolored::relocate_descriptor(function, input_reg, preloaded_count));
    }
    let entry_pairs = old_inputs.get_entries_mut().into_iter().zip(info.inputs.get_entries_mut());
    let renamed_regs: Vec<(Reg, Reg)> = entry_pairs
        .filter_map(|((_, width, old), (_, _, new))| Some(((*old)?, (*new)?, width)))
        .flat_map(|(old, new, width)| (0..width).map(move |dword| (old.offset_by(dword), new.offset_by(dword))))
        .collect();
    for (_, reg) in &mut function.inputs {
        *reg = renamed_regs.iter().find(|(old, _)| old == reg).map_or(*reg, |(_, new)| *new);
    }
    preloaded_count.into()
}

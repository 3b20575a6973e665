//! The wait states that are required between an instruction `first` and a later instruction `second`.
//! [`matrix`] has the rules for the matrix cores.

use super::{HazardSource, matrix};
use crate::mir::{FunctionInfo, PhysicalFunction};
use crate::target::{Bank, Features, Flags, Form, Format, Inst, Opcode, Operand, RegRange, SdwaSelect, Subtarget};

/// The bits of the operand of `s_getreg_b32` and `s_setreg_b32` that identify the hardware register.
const HWREG_ID_MASK: u64 = 0x3f;

/// The wait states between a write of a VGPR and a DPP instruction that accesses it.
pub const DPP_WAIT_STATES: u8 = 2;

pub struct HazardRecognizer<'a> {
    pub target: &'a Subtarget,
    /// The maximum wait states that any write of a vector register requires in this function.
    vector_write_wait_states: u8,
    /// Whether another compiler's code may execute just before the entry, and just before a call returns.
    pub has_external_callers: bool,
    pub has_external_callees: bool,
    /// Whether a VGPR write needs no wait states before a return: every caller pads DPP, and the GPU has no MFMA.
    pub leaves_dpp_hazard_to_callers: bool,
}

/// Returns the maximum wait states among the `(condition, wait_states)` of `rules` whose condition holds, or 0.
pub fn select_max<const N: usize>(rules: [(bool, u8); N]) -> u8 {
    rules.into_iter().map(|(condition, wait_states)| if condition { wait_states } else { 0 }).max().unwrap_or(0)
}

pub fn overlaps_operand(range: RegRange, operand: Option<RegRange>) -> bool {
    operand.is_some_and(|operand| range.overlaps(operand))
}

/// Returns whether `inst` reads a register of `range`, as a source or as a destination that it writes only in part.
pub fn reads_range(inst: &Inst, range: RegRange) -> bool {
    inst.iter_src_ranges().any(|source| source.overlaps(range))
        || overlaps_operand(range, inst.get_dst_range(0)) && inst.preserves_dst()
}

pub fn is_dpp(inst: &Inst) -> bool {
    matches!(inst.mods.form, Form::Dpp(_))
}

/// Returns the ID of the hardware register that `inst` reads or writes.
fn get_hwreg_id(inst: &Inst) -> Option<u64> {
    match (inst.op, inst.src) {
        (Opcode::s_getreg_b32, [Operand::Imm(hwreg), ..])
        | (Opcode::s_setreg_b32 | Opcode::s_setreg_imm32_b32, [_, Operand::Imm(hwreg), ..]) => {
            Some(hwreg & HWREG_ID_MASK)
        }
        _ => None,
    }
}

fn is_setreg(inst: &Inst) -> bool {
    matches!(inst.op, Opcode::s_setreg_b32 | Opcode::s_setreg_imm32_b32)
}

/// Returns the data of a store of more than 64 bits, which is read late unless an offset register delays the store.
fn get_late_store_data(inst: &Inst) -> Option<RegRange> {
    let is_delayed = inst.op.format() == Format::Mubuf && inst.src[3].as_reg().is_some();
    inst.get_src_range(1).filter(|data| inst.op.format().is_vmem() && data.width > 2 && !is_delayed)
}

/// Returns whether `inst` writes its result at a bit offset within its destination.
fn has_dst_select(inst: &Inst) -> bool {
    match (inst.mods.form, inst.op.format()) {
        (Form::Sdwa(sdwa), _) => sdwa.dst != SdwaSelect::Dword,
        // LLVM applies the rule to a packed instruction with this bit. That is conservative, and untested on hardware.
        (_, Format::Vop3p) => {
            inst.mods.op_sel_hi & 1 != 0 && inst.op.has_flag(Flags::OP_SEL) || inst.op.has_flag(Flags::PRESERVES_DST)
        }
        _ => inst.mods.op_sel & if inst.op.rounds_stochastically() { 0b1100 } else { 0b1000 } != 0,
    }
}

impl<'a> HazardRecognizer<'a> {
    pub fn new(function: &PhysicalFunction, target: &'a Subtarget, info: &FunctionInfo) -> Self {
        // The code after a return or a tail call may start with DPP or an MFMA.
        let reads_early = |inst: &Inst| {
            is_dpp(inst)
                || matrix::is_matrix_inst(inst)
                || inst.op == Opcode::s_setpc_b64 && target.has_features(Features::DPP)
        };
        HazardRecognizer {
            target,
            vector_write_wait_states: select_max([
                (function.iter_insts().any(reads_early), 2),
                (target.has_features(Features::FORWARDING_HAZARDS), 1),
            ]),
            has_external_callers: info.is_device_function && !info.has_only_known_callers,
            has_external_callees: !info.has_only_known_callees,
            leaves_dpp_hazard_to_callers: info.has_only_known_callers && !target.has_features(Features::MFMA),
        }
    }

    /// Returns an upper bound of the wait states that any instruction requires after `first`.
    pub fn compute_max_wait_states(&self, first: &Inst) -> u8 {
        self.compute_max_wait_states_with(first, self.vector_write_wait_states)
    }

    /// Returns the same bound if a write of a vector register requires `vector_write_wait_states`.
    pub fn compute_max_wait_states_with(&self, first: &Inst, vector_write_wait_states: u8) -> u8 {
        let format = first.op.format();
        let writes_bank = |bank| first.iter_dst_ranges().any(|range| range.first.bank() == bank);
        if format.is_salu() {
            return select_max([(is_setreg(first), 2), (first.iter_writes().any(|range| range == RegRange::M0), 1)]);
        }
        select_max([
            (format.is_valu() && writes_bank(Bank::Sgpr), 5),
            (writes_bank(Bank::Vgpr) || writes_bank(Bank::Agpr), vector_write_wait_states),
            (get_late_store_data(first).is_some(), 2),
            (format.is_valu(), matrix::compute_max_wait_states(first, self.target)),
        ])
    }

    /// Returns the wait states that are required between the instruction of `source` and `second`.
    pub fn compute_wait_states(&self, source: &HazardSource, second: &Inst) -> u8 {
        let first = &source.inst;
        if first.op.format().is_salu() {
            return self.check_salu_write(first, second);
        }
        if !second.op.has_flag(Flags::READS_EXEC) || second.op.format().is_salu() {
            return 0;
        }
        let result_wait_states = first.iter_writes().map(|written| match written.first.bank() {
            Bank::Sgpr if first.op.format().is_valu() => self.check_valu_sgpr_write(written, second),
            Bank::Sgpr => 0,
            _ => self.check_vector_write(first, written, second),
        });
        let is_overwritten =
            |data| second.op.format().is_valu() && second.iter_dst_ranges().any(|range| range.overlaps(data));
        select_max([
            (true, result_wait_states.max().unwrap_or(0)),
            (get_late_store_data(first).is_some_and(is_overwritten), 1 + u8::from(self.has_forwarding_hazards())),
            (true, matrix::compute_wait_states(source, second, self.target)),
        ])
    }

    fn has_forwarding_hazards(&self) -> bool {
        self.target.has_features(Features::FORWARDING_HAZARDS)
    }

    /// Returns the wait states after `first` has written a hardware register or M0.
    fn check_salu_write(&self, first: &Inst, second: &Inst) -> u8 {
        if is_setreg(first) {
            let wait_states = if is_setreg(second) { self.target.setreg_wait_states() } else { 2 };
            return select_max([(get_hwreg_id(first) == get_hwreg_id(second), wait_states)]);
        }
        let has_movrel_hazard =
            second.op.has_flag(Flags::RELATIVE) && self.target.has_features(Features::MOVREL_HAZARD);
        u8::from(has_movrel_hazard || matches!(second.op, Opcode::s_sendmsg | Opcode::s_sendmsghalt))
    }

    /// Returns the wait states after a VALU instruction has written the scalar registers `written`.
    fn check_valu_sgpr_write(&self, written: RegRange, second: &Inst) -> u8 {
        use Opcode::*;
        let format = second.op.format();
        let is_exec = written.overlaps(RegRange::EXEC);
        let has_lane_select = matches!(second.op, v_readlane_b32 | v_writelane_b32);
        let uses_matrix_core = format == Format::Mfma
            || second.op == v_accvgpr_write_b32 && !self.target.has_features(Features::UNIFIED_REGISTERS);
        let reads_flat_scratch =
            written.overlaps(RegRange::FLAT_SCRATCH) && matches!(format, Format::Flat | Format::Scratch);
        select_max([
            (format.is_vmem() && (is_exec || reads_flat_scratch || reads_range(second, written)), 5),
            (is_exec && is_dpp(second), 5),
            (is_exec && uses_matrix_core, 4),
            (is_exec && (has_lane_select || second.op == v_readfirstlane_b32) && self.has_forwarding_hazards(), 4),
            (has_lane_select && overlaps_operand(written, second.get_src_range(1)), 4),
            (matches!(second.op, v_div_fmas_f32 | v_div_fmas_f64) && written.overlaps(RegRange::VCC), 4),
            (self.has_forwarding_hazards() && format.is_valu() && reads_range(second, written), 2),
        ])
    }

    /// Returns the wait states after `first` has written the vector registers `written`.
    fn check_vector_write(&self, first: &Inst, written: RegRange, second: &Inst) -> u8 {
        let is_read = reads_range(second, written);
        let is_accessed = is_read || overlaps_operand(written, second.get_dst_range(0));
        if is_accessed && is_dpp(second) {
            return DPP_WAIT_STATES;
        }
        let needs_forwarding = is_read && matches!(second.op, Opcode::v_readlane_b32 | Opcode::v_readfirstlane_b32)
            || is_read && first.op.has_flag(Flags::TRANS) && !second.op.has_flag(Flags::TRANS)
            || is_accessed && has_dst_select(first);
        let are_both_valu = first.op.format().is_valu() && second.op.format().is_valu();
        u8::from(needs_forwarding && are_both_valu && self.has_forwarding_hazards())
    }
}

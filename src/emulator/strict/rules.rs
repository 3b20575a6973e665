//! The table of instruction pairs that have no hardware interlock, and the wait states that each needs.

use crate::target::Opcode::*;
use crate::target::{Bank, Encoding, Features, Flags, Form, Format, Inst, Operand, RegRange, SdwaSelect, Subtarget};

type Predicate = fn(&Inst) -> bool;
type DependencyPredicate = fn(&Inst, &Inst) -> bool;
type WaitStateFunction = fn(&Subtarget, &Inst, &Inst) -> u8;

pub struct Rule {
    pub description: &'static str,
    /// The required wait states for each [`Encoding`]: gfx7, gfx8, gfx9, gfx90a, gfx942.
    pub wait_states: [u8; Encoding::COUNT],
    pub matches_first: Predicate,
    pub matches_second: Predicate,
    /// Whether the two instructions have the register dependency that causes the hazard.
    pub is_dependent: DependencyPredicate,
    /// Computes the wait states if they depend on the instructions. `wait_states` is then an upper bound.
    pub exact_wait_states: Option<WaitStateFunction>,
    /// Whether the rule is enforced across a call or a return, where llc inserts no wait states.
    pub crosses_jumps: bool,
}

const fn define_rule(
    description: &'static str,
    wait_states: [u8; Encoding::COUNT],
    matches_first: Predicate,
    matches_second: Predicate,
    is_dependent: DependencyPredicate,
) -> Rule {
    Rule {
        description,
        wait_states,
        matches_first,
        matches_second,
        is_dependent,
        exact_wait_states: None,
        crosses_jumps: false,
    }
}

impl Rule {
    const fn enforce_across_jumps(self) -> Rule {
        Rule { crosses_jumps: true, ..self }
    }

    const fn with_exact_wait_states(self, compute_wait_states: WaitStateFunction) -> Rule {
        Rule { exact_wait_states: Some(compute_wait_states), ..self }
    }
}

#[rustfmt::skip]
pub static RULES: &[Rule] = &[
    define_rule("a VALU writes an SGPR that a memory access reads", [0, 5, 5, 5, 5],
        writes_sgpr, is_vmem, reads_scalar),
    define_rule("a VALU writes a lane select", [4; 5],
        writes_sgpr, |inst| matches!(inst.op, v_readlane_b32 | v_writelane_b32), reads_in_source::<1>),
    define_rule("a VALU writes VCC for v_div_fmas", [4; 5],
        writes_sgpr, |inst| matches!(inst.op, v_div_fmas_f32 | v_div_fmas_f64), reads_in_source::<3>),
    define_rule("a VALU writes an SGPR that a VALU reads", [0, 0, 0, 0, 2], writes_sgpr, is_valu, reads_scalar),
    define_rule("a VALU writes a VGPR whose lane is read", [0, 0, 0, 0, 1], is_valu, reads_lane, reads_in_source::<0>),
    define_rule("a VALU writes EXEC before a lane access", [0, 0, 0, 0, 4],
        writes_exec, |inst| reads_lane(inst) || inst.op == v_writelane_b32, is_always_dependent),
    define_rule("a VALU writes a VGPR that DPP reads", [0, 2, 2, 2, 2], is_valu, is_dpp, reads_vector)
        .enforce_across_jumps(),
    define_rule("a VALU writes EXEC before DPP", [0, 5, 5, 5, 5], writes_exec, is_dpp, is_always_dependent)
        .enforce_across_jumps(),
    define_rule("a VALU overwrites the data of a wide store", [1, 1, 1, 1, 2],
        is_wide_store, is_valu, overwrites_source::<1>),
    define_rule("a VALU reads a transcendental result", [0, 0, 0, 0, 1],
        |inst| inst.op.has_flag(Flags::TRANS), |inst| is_valu(inst) && !inst.op.has_flag(Flags::TRANS), reads_vector),
    define_rule("a VALU reads a partly written VGPR", [0, 0, 0, 0, 1], writes_partial_vgpr, is_valu, reads_vector),
    define_rule("a message reads M0", [0, 1, 1, 1, 1],
        writes_m0, |inst| matches!(inst.op, s_sendmsg | s_sendmsghalt), is_always_dependent),
    define_rule("a relative move reads M0", [0, 0, 1, 1, 1],
        writes_m0, |inst| inst.op.has_flag(Flags::RELATIVE), is_always_dependent),
    define_rule("a hardware register is set, then read", [2; 5],
        is_setreg, |inst| inst.op == s_getreg_b32, is_same_hardware_register),
    define_rule("a hardware register is set twice", [1, 2, 2, 2, 2], is_setreg, is_setreg, is_same_hardware_register),

    define_rule("a VALU writes EXEC before the matrix core reads it", [0, 0, 4, 4, 4],
        writes_exec, is_mfma, is_always_dependent),
    define_rule("a VALU writes a VGPR that an MFMA reads", [0, 0, 2, 2, 2],
        |inst| is_non_mfma_valu(inst) && !inst.op.has_flag(Flags::DOT) && inst.op != v_accvgpr_write_b32,
        is_mfma, reads_vector),
    define_rule("an MFMA accumulates onto part of a result", [0, 0, 2, 17, 17], is_mfma, is_mfma, reads_in_source::<2>)
        .with_exact_wait_states(get_accumulate_wait_states),
    define_rule("an MFMA multiplies a result", [0, 0, 4, 19, 19], is_mfma, is_mfma, reads_factor)
        .with_exact_wait_states(get_multiply_wait_states),
    define_rule("an MFMA's result is read", [0, 0, 18, 19, 19], is_mfma, is_non_mfma_vector, reads_vector)
        .with_exact_wait_states(get_read_wait_states),
    define_rule("an MFMA's result is overwritten", [0, 0, 15, 19, 19], is_mfma, is_non_mfma_vector, overwrites_result)
        .with_exact_wait_states(get_write_wait_states),
    define_rule("an MFMA's addend is overwritten", [0, 0, 13, 15, 15],
        is_mfma, is_non_mfma_vector, overwrites_source::<2>)
        .with_exact_wait_states(get_addend_write_wait_states),
    define_rule("an AGPR is written, then accumulated onto", [0, 0, 1, 2, 2],
        is_agpr_write, is_mfma, reads_in_source::<2>),
    define_rule("an AGPR is written, then multiplied", [0, 0, 3, 2, 2], is_agpr_write, is_mfma, reads_factor),
    define_rule("an AGPR is written, then read", [0, 0, 3, 0, 0], is_agpr_write, is_agpr_read, reads_vector),
    define_rule("a VALU writes a VGPR that goes to an AGPR", [0, 0, 2, 0, 0], is_valu, is_agpr_write, reads_vector),
    define_rule("a memory access reads a copy of an AGPR", [0, 0, 2, 0, 0],
        is_agpr_read, is_vector_memory, reads_vector),
    define_rule("a dot product's result is used", [0, 0, 0, 3, 3],
        |inst| inst.op.has_flag(Flags::DOT), is_non_mfma_vector, uses_dot_result),
    define_rule("a double FMA follows a double MFMA", [0, 0, 0, 2, 2],
        |inst| inst.op.has_flag(Flags::DGEMM), |inst| matches!(inst.op, v_fma_f64 | v_fmac_f64), is_always_dependent),
];

fn is_valu(inst: &Inst) -> bool {
    inst.op.format().is_valu()
}

fn is_mfma(inst: &Inst) -> bool {
    inst.op.format() == Format::Mfma
}

fn is_non_mfma_valu(inst: &Inst) -> bool {
    is_valu(inst) && !is_mfma(inst)
}

fn is_vmem(inst: &Inst) -> bool {
    inst.op.format().is_vmem()
}

fn is_vector_memory(inst: &Inst) -> bool {
    is_vmem(inst) || inst.op.format() == Format::Ds
}

fn is_non_mfma_vector(inst: &Inst) -> bool {
    is_non_mfma_valu(inst) || is_vector_memory(inst)
}

fn is_agpr_write(inst: &Inst) -> bool {
    inst.op == v_accvgpr_write_b32
}

fn is_agpr_read(inst: &Inst) -> bool {
    inst.op == v_accvgpr_read_b32
}

fn is_dpp(inst: &Inst) -> bool {
    matches!(inst.mods.form, Form::Dpp(_))
}

fn is_setreg(inst: &Inst) -> bool {
    matches!(inst.op, s_setreg_b32 | s_setreg_imm32_b32)
}

/// A buffer store with an offset register reads its data early enough to have no hazard.
fn is_wide_store(inst: &Inst) -> bool {
    is_vmem(inst) && inst.get_src_range(1).is_some_and(|data| data.width > 2) && inst.src[3].as_reg().is_none()
}

fn reads_lane(inst: &Inst) -> bool {
    matches!(inst.op, v_readlane_b32 | v_readfirstlane_b32)
}

fn writes_sgpr(inst: &Inst) -> bool {
    is_valu(inst) && inst.iter_dst_ranges().any(|range| range.first.bank() == Bank::Sgpr)
}

fn writes_exec(inst: &Inst) -> bool {
    is_valu(inst) && inst.iter_writes().any(|written| written.overlaps(RegRange::EXEC))
}

fn writes_m0(inst: &Inst) -> bool {
    inst.op.format().is_salu() && writes_range(inst, Some(RegRange::M0))
}

fn writes_partial_vgpr(inst: &Inst) -> bool {
    match inst.mods.form {
        Form::Sdwa(sdwa) => sdwa.dst != SdwaSelect::Dword,
        _ => inst.op.format() == Format::Vop3 && inst.mods.op_sel & 8 != 0,
    }
}

fn writes_range(inst: &Inst, range: Option<RegRange>) -> bool {
    range.is_some_and(|range| inst.iter_dst_ranges().any(|written| written.overlaps(range)))
}

fn is_always_dependent(_: &Inst, _: &Inst) -> bool {
    true
}

fn reads_scalar(first: &Inst, second: &Inst) -> bool {
    second.iter_src_ranges().any(|range| range.first.bank() == Bank::Sgpr && writes_range(first, Some(range)))
}

fn reads_vector(first: &Inst, second: &Inst) -> bool {
    second.iter_src_ranges().any(|range| range.first.bank() != Bank::Sgpr && writes_range(first, Some(range)))
}

fn reads_in_source<const SOURCE: usize>(first: &Inst, second: &Inst) -> bool {
    writes_range(first, second.get_src_range(SOURCE))
}

fn reads_factor(first: &Inst, second: &Inst) -> bool {
    reads_in_source::<0>(first, second) || reads_in_source::<1>(first, second)
}

fn overwrites_source<const SOURCE: usize>(first: &Inst, second: &Inst) -> bool {
    writes_range(second, first.get_src_range(SOURCE))
}

fn overwrites_result(first: &Inst, second: &Inst) -> bool {
    writes_range(second, first.get_dst_range(0))
}

/// Only a chain of one opcode, through its addend, has its results forwarded.
fn uses_dot_result(first: &Inst, second: &Inst) -> bool {
    let is_accessed = reads_vector(first, second) || overwrites_result(first, second);
    if first.op == second.op { reads_factor(first, second) } else { is_accessed }
}

fn is_same_hardware_register(first: &Inst, second: &Inst) -> bool {
    let get_register_id = |operand| if let Operand::Imm(field) = operand { field & 63 } else { 0 };
    get_register_id(first.src[1]) == get_register_id(second.src[usize::from(is_setreg(second))])
}

/// The pipeline that executes an MFMA.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pipeline {
    /// That of gfx908, which has a separate AGPR file.
    Separate,
    Matrix,
    /// On gfx942, MFMAs of floats run on the vector ALU's multipliers.
    Single,
    Double,
}

fn get_pipeline(target: &Subtarget, inst: &Inst) -> (Pipeline, u8) {
    let pipeline = match () {
        _ if !target.has_features(Features::UNIFIED_REGISTERS) => Pipeline::Separate,
        _ if inst.op.has_flag(Flags::DGEMM) => Pipeline::Double,
        _ if target.has_features(Features::XDL_PIPELINE) && !inst.op.has_flag(Flags::XDL) => Pipeline::Single,
        _ => Pipeline::Matrix,
    };
    (pipeline, target.get_mfma_passes(inst.op))
}

fn is_f64_4x4x4(inst: &Inst) -> bool {
    inst.op == v_mfma_f64_4x4x4_4b_f64
}

fn get_accumulate_wait_states(target: &Subtarget, first: &Inst, second: &Inst) -> u8 {
    let ((writer, passes), (reader, _)) = (get_pipeline(target, first), get_pipeline(target, second));
    let has_xdl_pipeline = target.has_features(Features::XDL_PIPELINE);
    let is_in_place = first.get_dst_range(0) == second.get_src_range(2);
    match (writer, reader) {
        _ if is_in_place && is_f64_4x4x4(first) && is_f64_4x4x4(second) => 4,
        _ if is_in_place => 2 * u8::from(has_xdl_pipeline && passes == 2),
        (Pipeline::Separate, _) => 2,
        (Pipeline::Double | Pipeline::Single, Pipeline::Matrix) => 0,
        (Pipeline::Double, _) if is_f64_4x4x4(first) => 4,
        (Pipeline::Double, _) => 9,
        (Pipeline::Single, _) => passes,
        (Pipeline::Matrix, _) => passes + u8::from(has_xdl_pipeline || reader == Pipeline::Double),
    }
}

/// Returns the wait states until the result of `inst` is in the register file.
fn get_result_latency(target: &Subtarget, inst: &Inst) -> u8 {
    match get_pipeline(target, inst) {
        (Pipeline::Separate | Pipeline::Single, passes) => passes + 2,
        (Pipeline::Matrix, passes) => passes + 3,
        (Pipeline::Double, _) if is_f64_4x4x4(inst) => 6,
        (Pipeline::Double, _) => 11,
    }
}

fn get_multiply_wait_states(target: &Subtarget, first: &Inst, _: &Inst) -> u8 {
    if get_pipeline(target, first).0 == Pipeline::Separate { 4 } else { get_result_latency(target, first) }
}

fn get_read_wait_states(target: &Subtarget, first: &Inst, second: &Inst) -> u8 {
    match first.op.has_flag(Flags::DGEMM) && is_vector_memory(second) {
        true if is_f64_4x4x4(first) => 9,
        true => 18,
        false => get_result_latency(target, first),
    }
}

fn get_write_wait_states(target: &Subtarget, first: &Inst, _: &Inst) -> u8 {
    match get_pipeline(target, first) {
        (Pipeline::Separate, passes) => passes - 1,
        _ => get_result_latency(target, first),
    }
}

fn get_addend_write_wait_states(target: &Subtarget, first: &Inst, _: &Inst) -> u8 {
    match get_pipeline(target, first) {
        (Pipeline::Separate, passes) => passes.saturating_sub(3),
        (Pipeline::Matrix, passes) => passes - 1,
        (Pipeline::Single | Pipeline::Double, _) => 0,
    }
}

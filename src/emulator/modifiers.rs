//! The modifiers that the emulator models for each opcode. Any other modifier is a fault.
//!
//! This is an allowlist over every field of [`Mods`], so a new field or opcode is rejected until it is modelled. The
//! decoder rejects the bits that have no field there, such as `gds`, `lds` and `tfe`.

use super::error::{FaultCause, FaultKind};
use super::program::Handler;
use super::vector;
use crate::target::Opcode::{self, *};
use crate::target::{
    Dpp, Features, Flags, Form, Format, Inst, Mods, OperandKind, OperandType, Sdwa, SdwaSelect, Subtarget,
};

/// The bit of `op_sel` that selects the half of the result.
const RESULT_SELECT: u8 = 8;
/// The bit of a source mask for the addend of a dot product.
const ADDEND: u8 = 4;

/// Returns a fault that names the first modifier of `inst` that `handler` would not apply.
pub fn check_modifiers(inst: &Inst, handler: Handler, target: &Subtarget) -> Result<(), FaultCause> {
    let Mods {
        form,
        neg,
        abs,
        op_sel,
        op_sel_hi,
        omod,
        clamp,
        offset,
        offset1,
        glc,
        slc,
        sc1,
        offen,
        idxen,
        addr64,
        // These are not encoded.
        aliasing: _,
        line: _,
    } = inst.mods;
    let (op, format) = (inst.op, inst.op.format());
    let is_access = matches!(handler, Handler::Access(_));
    let is_buffer_access = is_access && format == Format::Mubuf;
    let takes_offset = is_access || matches!(handler, Handler::Crossbar | Handler::ScalarLoad);
    let sign_mask = if op == v_dot2c_f32_f16 { 0 } else { op.get_float_source_mask() };
    // In a packed instruction `abs` is `neg_hi`. The addend has no high half, but llc sets both bits to negate it.
    let abs_mask = if op.has_flag(Flags::DOT) { sign_mask & (neg | !ADDEND) } else { sign_mask };
    let is_form_modelled = match form {
        Form::E64 | Form::E32 | Form::ReplaySafe => true,
        Form::Sdwa(sdwa) => is_sdwa_modelled(op, sdwa),
        Form::Dpp(dpp) => is_dpp_modelled(op, dpp, target),
        Form::Matrix { cbsz, abid, blgp } => {
            matches!(handler, Handler::Matrix(matrix) if matrix.supports_controls(cbsz, abid, blgp, target))
        }
    };
    let violations = [
        (get_form_name(form), !is_form_modelled),
        ("neg", neg & !sign_mask != 0),
        (if format == Format::Vop3p { "neg_hi" } else { "abs" }, abs & !abs_mask != 0),
        ("op_sel", op_sel & !get_op_sel_mask(inst) != 0),
        ("op_sel_hi", op_sel_hi != 0 && format != Format::Vop3p),
        ("omod", omod != 0 && !(op.has_flag(Flags::CLAMP) && op.info().dst[0].is_float())),
        ("clamp", clamp && !is_clamp_modelled(op, target)),
        ("offset", offset != 0 && !takes_offset),
        ("offset1", offset1 != 0 && !op.has_flag(Flags::TWO_OFFSETS)),
        // Memory is coherent, which satisfies every cache policy.
        ("a cache policy", (glc || slc || sc1) && !format.is_memory()),
        ("offen or idxen", (offen || idxen) && (!is_buffer_access || addr64)),
        ("addr64", addr64 && !is_buffer_access),
    ];
    match violations.into_iter().find(|&(_, is_violated)| is_violated) {
        Some((name, _)) => {
            Err(FaultCause::new(FaultKind::UnknownInstruction, format!("{name} is not modelled for {}", op.name())))
        }
        None => check_float8_select(inst),
    }
}

fn get_form_name(form: Form) -> &'static str {
    match form {
        Form::E64 | Form::E32 | Form::ReplaySafe => "this encoding",
        Form::Sdwa(_) => "this SDWA selection",
        Form::Dpp(_) => "this DPP control",
        Form::Matrix { .. } => "this cbsz, abid or blgp",
    }
}

/// Returns the bit mask of the sources of `op` whose type satisfies `predicate`.
fn get_source_mask(op: Opcode, predicate: impl Fn(OperandKind) -> bool) -> u8 {
    (0..3).filter(|&index| predicate(op.info().src[index].kind)).map(|index| 1 << index).sum()
}

fn get_op_sel_mask(inst: &Inst) -> u8 {
    use OperandKind::*;
    let op = inst.op;
    match op {
        _ if !op.has_flag(Flags::OP_SEL) => 0,
        v_cvt_pk_fp8_f32 | v_cvt_pk_bf8_f32 => RESULT_SELECT,
        _ if op.rounds_stochastically() => 0b1100,
        // Only a source that `op_sel_hi` marks as a half has a half to select.
        _ if op.is_mixed() => inst.mods.op_sel_hi,
        _ => {
            let sources = get_source_mask(op, |kind| {
                matches!(kind, Int16 | Float16 | PackedInt16 | PackedFloat16 | PackedFloat32)
            });
            sources | if op.info().dst[0].bits() == 16 { RESULT_SELECT } else { 0 }
        }
    }
}

fn is_clamp_modelled(op: Opcode, target: &Subtarget) -> bool {
    const SATURATING_OPERATIONS: [&str; 7] = ["_add", "_sub", "_mad_", "_mul_i32_", "_mul_u32_", "sad_", "_dot"];
    let info = op.info();
    let has_float_result = info.dst[0].is_float()
        || matches!(info.src[0].kind, OperandKind::PackedFloat16 | OperandKind::PackedFloat32)
        || op == v_cvt_pkrtz_f16_f32;
    let can_saturate = || SATURATING_OPERATIONS.iter().any(|operation| info.name.contains(operation));
    info.has_flag(Flags::CLAMP) && (has_float_result || target.has_features(Features::INT_CLAMP) && can_saturate())
}

fn has_wide_operand(op: Opcode) -> bool {
    let is_wide = |ty: &OperandType| ty.dwords > 1 && !ty.is_mask();
    op.info().dst.iter().chain(&op.info().src).any(is_wide)
}

fn is_sdwa_modelled(op: Opcode, Sdwa { dst, dst_unused, src: _, sext }: Sdwa) -> bool {
    let integer_sources = get_source_mask(op, |kind| matches!(kind, OperandKind::Int16 | OperandKind::Int32));
    let is_supported = match op {
        v_cvt_pk_f32_fp8 | v_cvt_pk_f32_bf8 => dst == SdwaSelect::Dword,
        _ if op.has_flag(Flags::TIED) => dst == SdwaSelect::Dword && !op.has_flag(Flags::DOT),
        _ => !has_wide_operand(op),
    };
    is_supported && dst_unused <= 2 && sext & !integer_sources == 0
}

fn is_dpp_modelled(op: Opcode, dpp: Dpp, target: &Subtarget) -> bool {
    let is_supported = match Dpp::ROW_NEW_BROADCAST.contains(&dpp.control) {
        true => target.has_features(Features::DPP_64),
        false => !has_wide_operand(op),
    };
    is_supported && op.format() != Format::Vopc && vector::is_dpp_control(dpp.control)
}

/// The hardware converts byte 0, or word 0 for a pair, under any selection but an unsigned one of that width.
fn check_float8_select(inst: &Inst) -> Result<(), FaultCause> {
    use SdwaSelect::*;
    let Form::Sdwa(Sdwa { src: [select, _], sext, .. }) = inst.mods.form else { return Ok(()) };
    let (is_valid, expected) = match inst.op {
        v_cvt_f32_fp8 | v_cvt_f32_bf8 => (matches!(select, Byte0 | Byte1 | Byte2 | Byte3), "byte"),
        v_cvt_pk_f32_fp8 | v_cvt_pk_f32_bf8 => (matches!(select, Word0 | Word1), "word"),
        _ => return Ok(()),
    };
    if is_valid && sext == 0 {
        return Ok(());
    }
    let extension = if sext == 0 { "" } else { " with sext" };
    let detail = format!("src0_sel is {}{extension}; expected an unsigned {expected}", select.name());
    Err(FaultCause::new(FaultKind::InvalidOperand, detail))
}

//! The encoding constraints that the bit fields of a layout do not express.

use smallvec::SmallVec;

use super::encode::EncodeErrorKind;
use crate::target::{Bank, Dpp, Features, Flags, Form, Format, Inst, Opcode, Operand, Reg, SdwaSelect, Subtarget};

fn require_condition(condition: bool, error: EncodeErrorKind) -> Result<(), EncodeErrorKind> {
    if condition { Ok(()) } else { Err(error) }
}

pub fn validate_instruction(inst: &Inst, target: &Subtarget) -> Result<(), EncodeErrorKind> {
    let format = inst.op.format();
    require_condition(is_form_valid(inst, target), EncodeErrorKind::Form)?;
    require_condition(accepts_modifiers(inst, target), EncodeErrorKind::Modifier)?;
    check_operand_presence(inst, target)?;
    require_condition(satisfies_ties(inst), EncodeErrorKind::Tie)?;
    if let (Opcode::s_set_gpr_idx_on, [_, Operand::Imm(mode), ..])
    | (Opcode::s_set_gpr_idx_mode, [Operand::Imm(mode), ..]) = (inst.op, inst.src)
    {
        require_condition(mode < 16, EncodeErrorKind::Modifier)?;
    }
    if format.is_valu() {
        let (use_count, slot_count) = (count_constant_bus_uses(inst, target), target.constant_bus_slots());
        require_condition(use_count <= slot_count, EncodeErrorKind::ConstantBus { use_count, slot_count })?;
    }
    if format.is_memory() {
        let offset = inst.mods.offset;
        let is_negative_scratch_offset =
            format == Format::Scratch && offset < 0 && offset.unsigned_abs() <= target.scratch_offset_limit();
        let is_valid = target.is_legal_offset(inst.op, offset.into()) || is_negative_scratch_offset;
        require_condition(is_valid, EncodeErrorKind::Offset(offset))?;
    }
    // One bit encodes the bank of the result and of these sources.
    let data_sources: &[Operand] = match format {
        Format::Mfma => &inst.src[2..3],
        Format::Ds => &inst.src[1..3],
        _ if format.is_vmem() => &inst.src[1..2],
        _ => &[],
    };
    let mut banks = inst.dst[..1].iter().chain(data_sources).filter_map(|operand| Some(operand.as_reg()?.bank()));
    let first_bank = banks.next();
    require_condition(banks.all(|bank| Some(bank) == first_bank), EncodeErrorKind::MixedBanks)
}

fn is_form_valid(inst: &Inst, target: &Subtarget) -> bool {
    let (op, info) = (inst.op, inst.op.info());
    let is_wide = || info.dst.iter().chain(&info.src).any(|ty| ty.dwords > 1 && !ty.is_mask());
    let is_extensible = || target.has_e32_form(op) && info.src[0].exists() && !op.has_flag(Flags::RELATIVE);
    match inst.mods.form {
        Form::E64 => true,
        Form::ReplaySafe => info.format == Format::Smem,
        Form::E32 => target.get_e32_encoding(op).is_some(),
        Form::Matrix { .. } => info.format == Format::Mfma,
        Form::Sdwa(sdwa) => {
            let writes_dword = sdwa.dst == SdwaSelect::Dword && sdwa.dst_unused == 0;
            let is_selection_valid = match info.format {
                _ if op.converts_fp8() => writes_dword && sdwa.sext == 0,
                _ if is_wide() => false,
                _ if op.has_flag(Flags::TIED) => writes_dword && !target.has_features(Features::SDWA_SCALAR),
                Format::Vopc => writes_dword,
                _ => sdwa.dst_unused <= 2,
            };
            target.has_features(Features::SDWA) && is_extensible() && is_selection_valid
        }
        Form::Dpp(dpp) => {
            let is_broadcast = Dpp::ROW_NEW_BROADCAST.contains(&dpp.control);
            target.has_features(Features::DPP)
                && is_extensible()
                && info.format != Format::Vopc
                && dpp.get_control_name().is_some()
                && if is_broadcast { target.has_features(Features::DPP_64) } else { !is_wide() }
        }
    }
}

fn accepts_modifiers(inst: &Inst, target: &Subtarget) -> bool {
    let (info, mods) = (inst.op.info(), &inst.mods);
    if !info.format.is_valu() {
        let has_index_or_offset = mods.offen || mods.idxen;
        let has_cache_bits = mods.glc || mods.slc || mods.sc1;
        let has_address = has_index_or_offset || mods.addr64 || mods.offset != 0;
        let is_access = info.has_flag(Flags::LOAD | Flags::STORE | Flags::ATOMIC);
        let accepts_scope =
            info.format == Format::Mubuf && target.has_features(Features::SCOPED_CACHE_BITS) && !mods.slc;
        return !(mods.addr64 && has_index_or_offset)
            && (is_access || info.format == Format::Ds || !has_address && (accepts_scope || !has_cache_bits));
    }
    let (source_mask, float_mask) = (inst.op.get_source_mask(), inst.op.get_float_source_mask());
    let op_sel_mask = match info.format {
        _ if !info.has_flag(Flags::OP_SEL) => 0,
        Format::Vop3p => source_mask,
        _ if inst.op.rounds_stochastically() => 0b1100,
        _ => source_mask | 8,
    };
    let is_op_sel_hi_valid = match info.format {
        Format::Vop3p if !info.has_flag(Flags::OP_SEL) => matches!(mods.op_sel_hi, 0 | 7),
        Format::Vop3p if info.has_flag(Flags::DOT) && target.has_features(Features::DOT_FIXED_OP_SEL) => {
            (mods.op_sel, mods.op_sel_hi) == (0, 7)
        }
        Format::Vop3p => mods.op_sel_hi <= 7,
        _ => mods.op_sel_hi == 0,
    };
    let sext = if let Form::Sdwa(sdwa) = mods.form { sdwa.sext } else { 0 };
    let accepts_clamp =
        info.has_flag(Flags::CLAMP) && (info.dst[0].is_float() || target.has_features(Features::INT_CLAMP));
    (mods.neg | mods.abs) & !float_mask == 0
        && sext & !(source_mask & !float_mask) == 0
        && mods.op_sel & !op_sel_mask == 0
        && is_op_sel_hi_valid
        && (accepts_clamp || !mods.clamp)
        && (mods.omod == 0 || info.has_flag(Flags::CLAMP) && info.dst[0].is_float())
}

/// Checks that the optional operands of a memory instruction match its modifiers, and that all others are present.
fn check_operand_presence(inst: &Inst, target: &Subtarget) -> Result<(), EncodeErrorKind> {
    let (info, mods) = (inst.op.info(), &inst.mods);
    let is_present = |operand: Operand| operand != Operand::None;
    for (index, &operand) in inst.dst.iter().enumerate() {
        require_condition(is_present(operand) == inst.has_dst(index), EncodeErrorKind::Result(index))?;
    }
    if info.required_features.contains(Features::FLOAT_ATOMIC_ADD) && mods.glc {
        require_condition(target.has_features(Features::FLOAT_ATOMIC_ADD_RETURNS), EncodeErrorKind::Result(0))?;
    }
    for index in (0..info.src.len()).filter(|&index| info.src[index].exists()) {
        let is_expected = match (info.format, index) {
            (Format::Smem, 1) | (Format::Global | Format::Scratch, 2) | (Format::Mubuf, 3) => continue,
            (Format::Scratch, 0) if target.has_features(Features::ARCHITECTED_SCRATCH) => continue,
            (Format::Scratch, 0) => !is_present(inst.src[2]),
            (Format::Mubuf, 0) => mods.offen || mods.idxen || mods.addr64,
            _ => true,
        };
        require_condition(is_present(inst.src[index]) == is_expected, EncodeErrorKind::Source(index))?;
    }
    Ok(())
}

fn satisfies_ties(inst: &Inst) -> bool {
    let info = inst.op.info();
    if inst.op == Opcode::v_swap_b32 {
        return inst.dst == [inst.src[1], inst.src[0]];
    }
    let equals_result = |index: usize| inst.src[index] == inst.dst[0];
    // A source that the opcode does not define can only name the previous value of the result.
    let is_valid = |index: usize| info.src[index].exists() || inst.src[index] == Operand::None || equals_result(index);
    (0..inst.src.len()).all(is_valid)
        && (inst.dst[0] == Operand::None || info.get_tied_source().is_none_or(equals_result))
}

/// Returns the number of distinct scalar register tuples and literals that the VALU instruction `inst` reads.
fn count_constant_bus_uses(inst: &Inst, target: &Subtarget) -> usize {
    let mut uses: SmallVec<(Operand, u16), 5> = SmallVec::new();
    uses.extend(inst.op.has_flag(Flags::READS_M0).then_some((Reg::M0.into(), 1)));
    for (index, &operand) in inst.src.iter().enumerate().filter(|&(index, _)| inst.op.info().src[index].exists()) {
        let width = match operand {
            // M0 as the lane select does not use the constant bus.
            Operand::Reg(Reg::M0) if inst.op == Opcode::v_writelane_b32 => continue,
            Operand::Reg(reg) if reg.bank() == Bank::Sgpr => inst.get_src_width(index),
            _ if inst.needs_literal(index, target) => 0,
            _ => continue,
        };
        if !uses.contains(&(operand, width)) {
            uses.push((operand, width));
        }
    }
    uses.len()
}

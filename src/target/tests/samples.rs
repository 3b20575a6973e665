//! Sample instructions that together exercise every field of an opcode. Many are illegal.

use crate::target::{
    AllowedOperands, Bank, Dpp, Flags, Form, Format, Inst, Mods, Opcode, Operand, OperandKind, OperandType, Reg, Sdwa,
    SdwaSelect, Subtarget,
};

/// Returns a legal operand that differs for each `index`.
fn build_sample_operand(ty: OperandType, allowed: AllowedOperands, index: u16) -> Operand {
    let bank = [Bank::Vgpr, Bank::Agpr, Bank::Sgpr].into_iter().find(|&bank| allowed.has_bank(bank));
    match (ty.kind, bank) {
        (OperandKind::None, _) => Operand::None,
        (OperandKind::Mask, _) => Reg::VCC.into(),
        (_, Some(Bank::Sgpr)) => Reg::sgpr(16 * index).into(),
        (_, Some(bank)) => Reg::new(bank, 2 + 40 * index).into(),
        (_, None) => Operand::Imm(if allowed.is_empty() { 3 } else { 0x1234 }),
    }
}

/// Updates the operands that depend on other operands or on modifiers.
fn fix_dependent_operands(mut inst: Inst) -> Inst {
    let info = inst.op.info();
    if info.format.is_vmem() && info.has_flag(Flags::ATOMIC) && !inst.mods.glc {
        inst.dst[0] = Operand::None;
    } else if let Some(index) = info.get_tied_source() {
        inst.src[index] = inst.dst[0];
    }
    if inst.op == Opcode::v_swap_b32 {
        (inst.dst[1], inst.src[1]) = (inst.src[0], inst.dst[0]);
    }
    if info.format == Format::Mubuf && !(inst.mods.offen || inst.mods.idxen || inst.mods.addr64) {
        inst.src[0] = Operand::None;
    }
    inst
}

fn build_raw_sample(op: Opcode, form: Form, target: &Subtarget) -> Inst {
    let info = op.info();
    let dst = [0, 1].map(|index| build_sample_operand(info.dst[index], target.get_allowed_dst(op, index), 5));
    let mut src = [0, 1, 2, 3]
        .map(|index| build_sample_operand(info.src[index], target.get_allowed_src(op, form, index), index as u16 + 1));
    match op.format() {
        Format::Scratch => src[2] = Operand::None,
        _ if op == Opcode::v_writelane_b32 => src[1] = Operand::Imm(5),
        _ => {}
    }
    let op_sel_hi = if op.format() == Format::Vop3p && op.has_flag(Flags::OP_SEL) { op.get_source_mask() } else { 0 };
    Inst::new(op, &dst, &src).with_mods(Mods { form, op_sel_hi, ..Mods::default() })
}

/// Returns a legal instruction of `op` in `form` with default modifiers.
pub fn build_sample(op: Opcode, form: Form, target: &Subtarget) -> Inst {
    fix_dependent_operands(build_raw_sample(op, form, target))
}

pub fn list_forms(op: Opcode, target: &Subtarget) -> Vec<Form> {
    let dpp = Dpp { control: 0x151, row_mask: 0xa, bank_mask: 0x5, bound_control: false };
    let mut forms = vec![Form::E64];
    if target.has_e32_form(op) {
        forms.extend([Form::E32, Form::Sdwa(Sdwa::default()), Form::Dpp(dpp), Form::Dpp(Dpp { control: 0x1b, ..dpp })]);
    }
    if op.format() == Format::Mfma {
        forms.extend([Form::Matrix { cbsz: 1, abid: 2, blgp: 0 }, Form::Matrix { cbsz: 0, abid: 0, blgp: 5 }]);
    }
    forms
}

fn list_operand_variants() -> Vec<Operand> {
    let registers = [
        [Reg::sgpr(4), Reg::sgpr(7), Reg::sgpr(100), Reg::sgpr(102), Reg::vgpr(7), Reg::vgpr(254), Reg::agpr(8)],
        [Reg::VCC, Reg::VCC.offset_by(1), Reg::EXEC, Reg::M0, Reg::FLAT_SCRATCH, Reg::SHARED_BASE, Reg::SCC],
    ];
    let narrow = [0, 64, 65, 0xfff0, 0x3c00, 0x3118, 0xffff_fff0, 0xffff_8000, 0xc080_0000, 0x3e22_f983, 0x1234_5678];
    let wide = [u64::MAX, 5 << 32, 0x3ff0 << 48, 0x4008 << 48, 0x3fc4_5f30_6dc9_c882];
    let constants = narrow.into_iter().chain(wide).map(Operand::Imm);
    registers.into_iter().flatten().map(Operand::Reg).chain(constants).chain([Operand::None]).collect()
}

fn list_modifier_variants(base: Mods) -> Vec<Mods> {
    let mut variants = vec![
        Mods { clamp: true, ..base },
        Mods { glc: true, ..base },
        Mods { slc: true, ..base },
        Mods { sc1: true, ..base },
        Mods { offen: true, ..base },
        Mods { idxen: true, ..base },
        Mods { offen: true, idxen: true, offset: 12, glc: true, slc: true, sc1: true, ..base },
        Mods { addr64: true, ..base },
        Mods { offset1: 200, ..base },
        Mods { neg: 1, abs: 1, ..base },
    ];
    variants.extend([-4097, -4096, 252, 1020, 1024, 4095, 4096, 65535, 0xf_fffc].map(|offset| Mods { offset, ..base }));
    variants.extend((1..4).map(|omod| Mods { omod, ..base }));
    for bit in [1, 2, 4, 8] {
        variants.extend([Mods { neg: bit, ..base }, Mods { abs: bit, ..base }, Mods { op_sel: bit, ..base }]);
    }
    variants.extend([0, 1, 2].map(|op_sel_hi| Mods { op_sel_hi, ..base }));
    match base.form {
        Form::Sdwa(sdwa) => variants.extend(
            [
                Sdwa { dst: SdwaSelect::Word1, dst_unused: 2, ..sdwa },
                Sdwa { src: [SdwaSelect::Byte1, SdwaSelect::Dword], sext: 1, ..sdwa },
                Sdwa { src: [SdwaSelect::Word0, SdwaSelect::Byte3], sext: 2, ..sdwa },
                Sdwa { src: [SdwaSelect::Byte2, SdwaSelect::Dword], ..sdwa },
            ]
            .map(|sdwa| Mods { form: Form::Sdwa(sdwa), ..base }),
        ),
        Form::Dpp(dpp) => variants.extend(
            [0x100, 0x101, 0x11f, 0x128, 0x130, 0x134, 0x138, 0x13c, 0x140, 0x141, 0x142, 0x143]
                .map(|control| Mods { form: Form::Dpp(Dpp { control, bound_control: true, ..dpp }), ..base }),
        ),
        _ => {}
    }
    variants
}

/// Returns copies of the sample in which one operand or modifier differs, or several that can only change together.
pub fn generate_variants(op: Opcode, form: Form, target: &Subtarget) -> Vec<Inst> {
    let (base, info) = (build_raw_sample(op, form, target), op.info());
    let mut variants: Vec<Inst> =
        list_modifier_variants(base.mods).into_iter().map(|mods| base.with_mods(mods)).collect();
    let mut add_variant = |modify: &dyn Fn(&mut Inst)| {
        let mut inst = base;
        modify(&mut inst);
        variants.push(inst);
    };
    for operand in list_operand_variants() {
        for index in (0..2).filter(|&index| info.dst[index].exists()) {
            add_variant(&|inst| inst.dst[index] = operand);
        }
        for index in (0..4).filter(|&index| info.src[index].exists()) {
            add_variant(&|inst| inst.src[index] = operand);
        }
    }
    if info.src[2].exists() {
        add_variant(&|inst| (inst.src[0], inst.src[2]) = (Operand::None, Reg::sgpr(6).into()));
        add_variant(&|inst| (inst.dst[0], inst.src[2]) = (Reg::agpr(32).into(), Reg::agpr(64).into()));
    }
    if info.format == Format::Smem {
        for offset in [1020, 1024, 0xf_fffc] {
            add_variant(&|inst| (inst.src[1], inst.mods.offset) = (Operand::None, offset));
        }
    }
    add_variant(&|inst| (inst.src[0], inst.mods.neg) = (Operand::Imm(1), 1));
    variants.into_iter().map(fix_dependent_operands).collect()
}

//! Equivalent rewrites of one instruction: commutation, shrinking (as in LLVM's `SIShrinkInstructions`) and the
//! expansion of pseudo-instructions.

use super::operand_type::shorthand::B32;
use super::{AllowedOperands, Flags, Form, Format, Inst, Mods, Opcode, Operand, Reg, Subtarget, SymbolPart};

/// The operand of `s_trap` that terminates the dispatch.
const ABORT_TRAP_ID: u64 = 2;

impl<R: Copy> Inst<R> {
    /// Swaps the first two sources, without checking that they are legal at their new indices.
    pub fn commute_sources(&self, target: &Subtarget) -> Option<Self> {
        let swap_bits = |mask: u8| mask & !3 | mask >> 1 & 1 | mask << 1 & 2;
        let mut inst = Inst { op: self.op.commute_sources().filter(|&op| target.has_opcode(op))?, ..*self };
        inst.src.swap(0, 1);
        let Mods { form, neg, abs, op_sel, op_sel_hi, .. } = &mut inst.mods;
        for mask in [neg, abs, op_sel, op_sel_hi] {
            *mask = swap_bits(*mask);
        }
        match form {
            Form::Dpp(_) => return None,
            Form::Sdwa(sdwa) => (sdwa.src, sdwa.sext) = ([sdwa.src[1], sdwa.src[0]], swap_bits(sdwa.sext)),
            _ => {}
        }
        Some(inst)
    }
}

impl Inst {
    /// Expands `p_address`. The three instructions must stay adjacent, because the addends are relative to the first.
    pub fn expand_address(&self) -> [Inst; 3] {
        let low = self.dst[0];
        let high = low.map(|reg| reg.offset_by(1));
        let get_symbol_half = |is_high: bool, offset: i32| match self.src[0] {
            Operand::Symbol { symbol, part, addend } => {
                let parts = match part {
                    SymbolPart::Low | SymbolPart::High => [SymbolPart::Low, SymbolPart::High],
                    SymbolPart::GotLow | SymbolPart::GotHigh => [SymbolPart::GotLow, SymbolPart::GotHigh],
                };
                Operand::Symbol { symbol, part: parts[usize::from(is_high)], addend: addend.wrapping_add(offset) }
            }
            _ => Operand::None,
        };
        [
            Inst::new(Opcode::s_getpc_b64, &[low], &[]),
            Inst::new(Opcode::s_add_u32, &[low], &[low, get_symbol_half(false, 4)]),
            Inst::new(Opcode::s_addc_u32, &[high], &[high, get_symbol_half(true, 12)]),
        ]
    }

    /// Expands `p_trap`. The trap handler does not return, so `s[0:1]` may hold a live value or the scratch descriptor.
    pub fn expand_trap(&self) -> [Inst; 2] {
        [
            Inst::new(Opcode::s_mov_b64, &[Reg::sgpr(0).into()], &self.src[..1]),
            Inst::new(Opcode::s_trap, &[], &[Operand::Imm(ABORT_TRAP_ID)]),
        ]
        .map(|inst| inst.with_mods(self.mods))
    }
}

/// Returns the smallest instruction that has the same effect as `inst` on every register, including SCC.
pub fn shrink_instruction(inst: Inst, target: &Subtarget) -> Inst {
    let smaller = match inst.op.format() {
        Format::Sop1 | Format::Sop2 | Format::Sopc if (0..2).any(|index| inst.needs_literal(index, target)) => {
            convert_to_sopk(&inst).or_else(|| convert_to_sopk(&inst.commute_sources(target)?))
        }
        format if format.is_valu() && matches!(inst.mods.form, Form::E64 | Form::E32) => {
            let inst = convert_to_mac(&inst, target).unwrap_or(inst);
            convert_to_e32(&inst, target).or_else(|| convert_to_e32(&inst.commute_sources(target)?, target))
        }
        _ => None,
    };
    let inst = smaller.unwrap_or(inst);
    eliminate_literal(&inst, target).unwrap_or(inst)
}

fn convert_to_e32(inst: &Inst, target: &Subtarget) -> Option<Inst> {
    let info = inst.op.info();
    let mut operands = info.dst.iter().zip(inst.dst).chain(info.src.iter().zip(inst.src));
    let is_src1_legal = || match inst.src[1] {
        Operand::Reg(reg) => target.get_allowed_src(inst.op, Form::E32, 1).has_bank(reg.bank()),
        _ => false,
    };
    let is_legal = target.has_e32_form(inst.op)
        && Mods { form: Form::E64, ..inst.mods } == Mods::default()
        && (!info.src[1].exists() || is_src1_legal())
        && operands.all(|(ty, operand)| !ty.is_mask() || operand == Reg::VCC.into());
    is_legal.then(|| inst.with_mods(Mods { form: Form::E32, ..inst.mods }))
}

/// Converts a multiply-add whose addend is its result register to the opcode with a tied accumulator.
fn convert_to_mac(inst: &Inst, target: &Subtarget) -> Option<Inst> {
    let op = match inst.op {
        Opcode::v_mad_f32 => Opcode::v_mac_f32,
        Opcode::v_fma_f32 => Opcode::v_fmac_f32,
        Opcode::v_fma_f64 => Opcode::v_fmac_f64,
        _ => return None,
    };
    (target.has_opcode(op) && inst.dst[0] == inst.src[2]).then_some(Inst { op, ..*inst })
}

/// Converts `inst` to SOPK if its last source is a 16-bit constant.
fn convert_to_sopk(inst: &Inst) -> Option<Inst> {
    use Opcode::*;
    let last = usize::from(inst.op != s_mov_b32);
    let Operand::Imm(bits) = inst.src[last] else { return None };
    let (signed, unsigned) = match inst.op {
        s_mov_b32 => (Some(s_movk_i32), None),
        s_add_i32 => (Some(s_addk_i32), None),
        s_mul_i32 => (Some(s_mulk_i32), None),
        s_cmp_eq_i32 | s_cmp_eq_u32 => (Some(s_cmpk_eq_i32), Some(s_cmpk_eq_u32)),
        s_cmp_lg_i32 | s_cmp_lg_u32 => (Some(s_cmpk_lg_i32), Some(s_cmpk_lg_u32)),
        s_cmp_gt_i32 => (Some(s_cmpk_gt_i32), None),
        s_cmp_ge_i32 => (Some(s_cmpk_ge_i32), None),
        s_cmp_lt_i32 => (Some(s_cmpk_lt_i32), None),
        s_cmp_le_i32 => (Some(s_cmpk_le_i32), None),
        s_cmp_gt_u32 => (None, Some(s_cmpk_gt_u32)),
        s_cmp_ge_u32 => (None, Some(s_cmpk_ge_u32)),
        s_cmp_lt_u32 => (None, Some(s_cmpk_lt_u32)),
        s_cmp_le_u32 => (None, Some(s_cmpk_le_u32)),
        _ => return None,
    };
    let value = u32::try_from(bits).ok()?;
    let op =
        signed.filter(|_| i16::try_from(value as i32).is_ok()).or(unsigned.filter(|_| u16::try_from(value).is_ok()))?;
    let is_register_legal = last == 0 || inst.src[0].as_reg().is_some_and(|reg| reg != Reg::SCC);
    (is_register_legal && (!op.has_flag(Flags::TIED) || inst.dst[0] == inst.src[0])).then_some(Inst { op, ..*inst })
}

/// Replaces the move of a literal by the bit reversal or the complement of an inline constant.
fn eliminate_literal(inst: &Inst, target: &Subtarget) -> Option<Inst> {
    let Operand::Imm(bits) = inst.src[0] else { return None };
    let value = u32::try_from(bits).ok()?;
    let candidates: &[(Opcode, u32)] = match inst.op {
        Opcode::s_mov_b32 => &[(Opcode::s_brev_b32, value.reverse_bits())],
        Opcode::v_mov_b32 => &[(Opcode::v_bfrev_b32, value.reverse_bits()), (Opcode::v_not_b32, !value)],
        _ => return None,
    };
    let takes_literal = target.get_allowed_src(inst.op, inst.mods.form, 0).contains(AllowedOperands::LITERAL);
    let &(op, source) = candidates.iter().find(|&&(_, source)| target.is_inline_constant(source.into(), B32))?;
    (takes_literal && inst.needs_literal(0, target))
        .then(|| Inst::new(op, &inst.dst, &[Operand::Imm(source.into())]).with_mods(inst.mods))
}

//! The arithmetic of the scalar ALU. The control instructions are in `control.rs`.

use super::bits::{count_leading_signs, count_leading_zeros, find_lowest_set_bit, make_low_mask, sign_extend};
use super::wave::Wave;
use crate::target::Opcode::{self, *};
use crate::target::{Flags, Inst, Reg};

/// An instruction's inputs, zero-extended, so that one closure serves both widths.
pub struct Inputs {
    a: u64,
    /// EXEC, for an instruction that writes it.
    b: u64,
    /// The result's register before the instruction.
    old_value: u64,
    scc: bool,
    /// The width of `a`.
    bits: u32,
    /// The new SCC, unless it is whether the result is nonzero.
    new_scc: Option<bool>,
}

pub type Semantics = fn(&mut Inputs) -> u64;

pub fn execute_scalar(wave: &mut Wave, inst: &Inst, semantics: Semantics) {
    let info = inst.op.info();
    let [a, b] = [0, 1].map(|index| wave.get_uniform(inst.src[index], info.src[index].dwords));
    let b = if info.has_flag(Flags::WRITES_EXEC) { wave.get_exec() } else { b };
    let dwords = info.dst[0].dwords;
    let (old_value, bits) = (wave.get_uniform(inst.dst[0], dwords), info.src[0].bits().max(32));
    let mut inputs = Inputs { a, b, old_value, scc: wave.get_scc(), bits, new_scc: None };
    let result = semantics(&mut inputs) & if dwords == 1 { u32::MAX.into() } else { u64::MAX };
    let saves_exec = info.has_flag(Flags::WRITES_EXEC) && !matches!(inst.op, s_andn1_wrexec_b64 | s_andn2_wrexec_b64);
    wave.set_uniform(inst.dst[0], dwords, if saves_exec { b } else { result });
    if info.has_flag(Flags::WRITES_EXEC) {
        wave.set_pair(Reg::EXEC, result);
    }
    if info.has_flag(Flags::WRITES_SCC) {
        wave.set_scalar(Reg::SCC, inputs.new_scc.unwrap_or(result != 0).into());
    }
}

impl Inputs {
    fn to_signed(&self) -> (i64, i64) {
        (sign_extend(self.a, self.bits), sign_extend(self.b, self.bits))
    }

    fn get_shift_amount(&self) -> u64 {
        self.b & u64::from(self.bits - 1)
    }

    fn get_field_width(&self) -> u32 {
        (self.b >> 16 & 127) as u32
    }

    fn record_carry(&mut self, exact: u64) -> u64 {
        self.new_scc = Some(exact >> 32 != 0);
        exact
    }

    fn record_overflow(&mut self, operation: fn(i64, i64) -> i64) -> u64 {
        let exact = operation(self.to_signed().0, self.to_signed().1);
        self.new_scc = Some(i32::try_from(exact).is_err());
        exact as u64
    }

    fn select_operand(&mut self, is_first_selected: bool) -> u64 {
        self.new_scc = Some(is_first_selected);
        if is_first_selected { self.a } else { self.b }
    }

    /// Sums `get_bits(quad)` over the indices of the nonzero four-bit groups of `a`.
    fn map_nonzero_quads(&self, get_bits: fn(u64) -> u64) -> u64 {
        (0..16).filter(|quad| self.a >> (4 * quad) & 15 != 0).map(get_bits).sum()
    }
}

pub fn get_semantics(op: Opcode) -> Option<Semantics> {
    get_bitwise_semantics(op).or_else(|| get_arithmetic_semantics(op)).or_else(|| get_comparison_semantics(op))
}

fn get_bitwise_semantics(op: Opcode) -> Option<Semantics> {
    Some(match op {
        s_mov_b32 | s_mov_b64 | s_movk_i32 | s_movrels_b32 | s_movrels_b64 | s_movreld_b32 | s_movreld_b64 => |x| x.a,
        s_cmov_b32 | s_cmov_b64 | s_cmovk_i32 => |x| if x.scc { x.a } else { x.old_value },
        s_cselect_b32 | s_cselect_b64 => |x| if x.scc { x.a } else { x.b },
        s_not_b32 | s_not_b64 => |x| !x.a,
        s_and_b32 | s_and_b64 | s_and_saveexec_b64 => |x| x.a & x.b,
        s_or_b32 | s_or_b64 | s_or_saveexec_b64 => |x| x.a | x.b,
        s_xor_b32 | s_xor_b64 | s_xor_saveexec_b64 => |x| x.a ^ x.b,
        s_nand_b32 | s_nand_b64 | s_nand_saveexec_b64 => |x| !(x.a & x.b),
        s_nor_b32 | s_nor_b64 | s_nor_saveexec_b64 => |x| !(x.a | x.b),
        s_xnor_b32 | s_xnor_b64 | s_xnor_saveexec_b64 => |x| !(x.a ^ x.b),
        s_andn2_b32 | s_andn2_b64 | s_andn2_saveexec_b64 | s_andn2_wrexec_b64 => |x| x.a & !x.b,
        s_orn2_b32 | s_orn2_b64 | s_orn2_saveexec_b64 => |x| x.a | !x.b,
        s_andn1_saveexec_b64 | s_andn1_wrexec_b64 => |x| !x.a & x.b,
        s_orn1_saveexec_b64 => |x| !x.a | x.b,
        s_lshl_b32 | s_lshl_b64 => |x| x.a << x.get_shift_amount(),
        s_lshr_b32 | s_lshr_b64 => |x| x.a >> x.get_shift_amount(),
        s_ashr_i32 | s_ashr_i64 => |x| (x.to_signed().0 >> x.get_shift_amount()) as u64,
        s_bfe_u32 | s_bfe_u64 => |x| x.a >> x.get_shift_amount() & make_low_mask(x.get_field_width()),
        s_bfe_i32 | s_bfe_i64 => {
            |x| sign_extend((x.to_signed().0 >> x.get_shift_amount()) as u64, x.get_field_width()) as u64
        }
        s_bfm_b32 => |x| make_low_mask(x.a as u32 & 31) << (x.b & 31),
        s_bfm_b64 => |x| make_low_mask(x.a as u32 & 63) << (x.b & 63),
        s_bitset0_b32 => |x| x.old_value & !(1 << (x.a & 31)),
        s_bitset0_b64 => |x| x.old_value & !(1 << (x.a & 63)),
        s_bitset1_b32 => |x| x.old_value | 1 << (x.a & 31),
        s_bitset1_b64 => |x| x.old_value | 1 << (x.a & 63),
        s_brev_b32 | s_brev_b64 => |x| x.a.reverse_bits() >> (64 - x.bits),
        s_bcnt0_i32_b32 | s_bcnt0_i32_b64 => |x| (x.bits - x.a.count_ones()).into(),
        s_bcnt1_i32_b32 | s_bcnt1_i32_b64 => |x| x.a.count_ones().into(),
        s_ff0_i32_b32 | s_ff0_i32_b64 => |x| find_lowest_set_bit(!x.a & make_low_mask(x.bits)).into(),
        s_ff1_i32_b32 | s_ff1_i32_b64 => |x| find_lowest_set_bit(x.a).into(),
        s_flbit_i32_b32 | s_flbit_i32_b64 => |x| count_leading_zeros(x.a, x.bits).into(),
        s_flbit_i32 | s_flbit_i32_i64 => |x| count_leading_signs(x.to_signed().0, x.bits).into(),
        s_sext_i32_i8 => |x| x.a as i8 as u64,
        s_sext_i32_i16 => |x| x.a as i16 as u64,
        s_pack_ll_b32_b16 => |x| x.a & 0xffff | x.b << 16,
        s_pack_lh_b32_b16 => |x| x.a & 0xffff | x.b & 0xffff_0000,
        s_pack_hh_b32_b16 => |x| x.a >> 16 | x.b & 0xffff_0000,
        s_wqm_b32 | s_wqm_b64 => |x| x.map_nonzero_quads(|quad| 15 << (4 * quad)),
        s_quadmask_b32 | s_quadmask_b64 => |x| x.map_nonzero_quads(|quad| 1 << quad),
        s_bitreplicate_b64_b32 => |x| (0..32).map(|bit| ((x.a >> bit & 1) * 3) << (2 * bit)).sum(),
        _ => return None,
    })
}

fn get_arithmetic_semantics(op: Opcode) -> Option<Semantics> {
    Some(match op {
        s_add_u32 => |x| x.record_carry(x.a + x.b),
        s_addc_u32 => |x| x.record_carry(x.a + x.b + u64::from(x.scc)),
        s_sub_u32 => |x| x.record_carry(x.a.wrapping_sub(x.b)),
        s_subb_u32 => |x| x.record_carry(x.a.wrapping_sub(x.b + u64::from(x.scc))),
        s_lshl1_add_u32 => |x| x.record_carry((x.a << 1) + x.b),
        s_lshl2_add_u32 => |x| x.record_carry((x.a << 2) + x.b),
        s_lshl3_add_u32 => |x| x.record_carry((x.a << 3) + x.b),
        s_lshl4_add_u32 => |x| x.record_carry((x.a << 4) + x.b),
        s_add_i32 | s_addk_i32 => |x| x.record_overflow(|a, b| a + b),
        s_sub_i32 => |x| x.record_overflow(|a, b| a - b),
        s_mul_i32 | s_mulk_i32 => |x| x.a * x.b,
        s_mul_hi_u32 => |x| (x.a * x.b) >> 32,
        s_mul_hi_i32 => |x| (x.to_signed().0 * x.to_signed().1) as u64 >> 32,
        s_abs_i32 => |x| x.to_signed().0.unsigned_abs(),
        s_absdiff_i32 => |x| (x.a.wrapping_sub(x.b) as i32).unsigned_abs().into(),
        s_min_u32 => |x| x.select_operand(x.a < x.b),
        s_max_u32 => |x| x.select_operand(x.a >= x.b),
        s_min_i32 => |x| x.select_operand(x.to_signed().0 < x.to_signed().1),
        s_max_i32 => |x| x.select_operand(x.to_signed().0 >= x.to_signed().1),
        _ => return None,
    })
}

/// A comparison has no result register, so the returned value only sets SCC.
fn get_comparison_semantics(op: Opcode) -> Option<Semantics> {
    Some(match op {
        s_cmp_eq_i32 | s_cmp_eq_u32 | s_cmp_eq_u64 | s_cmpk_eq_i32 | s_cmpk_eq_u32 => |x| (x.a == x.b).into(),
        s_cmp_lg_i32 | s_cmp_lg_u32 | s_cmp_lg_u64 | s_cmpk_lg_i32 | s_cmpk_lg_u32 => |x| (x.a != x.b).into(),
        s_cmp_gt_u32 | s_cmpk_gt_u32 => |x| (x.a > x.b).into(),
        s_cmp_ge_u32 | s_cmpk_ge_u32 => |x| (x.a >= x.b).into(),
        s_cmp_lt_u32 | s_cmpk_lt_u32 => |x| (x.a < x.b).into(),
        s_cmp_le_u32 | s_cmpk_le_u32 => |x| (x.a <= x.b).into(),
        s_cmp_gt_i32 | s_cmpk_gt_i32 => |x| (x.to_signed().0 > x.to_signed().1).into(),
        s_cmp_ge_i32 | s_cmpk_ge_i32 => |x| (x.to_signed().0 >= x.to_signed().1).into(),
        s_cmp_lt_i32 | s_cmpk_lt_i32 => |x| (x.to_signed().0 < x.to_signed().1).into(),
        s_cmp_le_i32 | s_cmpk_le_i32 => |x| (x.to_signed().0 <= x.to_signed().1).into(),
        s_bitcmp0_b32 | s_bitcmp0_b64 => |x| !x.a >> x.get_shift_amount() & 1,
        s_bitcmp1_b32 | s_bitcmp1_b64 => |x| x.a >> x.get_shift_amount() & 1,
        _ => return None,
    })
}

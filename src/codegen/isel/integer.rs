//! Selects 32-bit and 64-bit integer operations for the scalar or the vector unit.

use smallvec::SmallVec;

use super::context::SelectionContext;
use super::dwords::{Dword, Dwords, make_const32, make_const64};
use super::emitter::Emitter;
use super::{combine, sdwa};
use crate::error::{Error, Result};
use crate::ir::{Op, Ty, Value};
use crate::target::Opcode::{self, *};
use crate::target::{Features, Mods, Subtarget};

pub fn select_integer(context: &mut SelectionContext, value: Value) -> Result<Dwords> {
    let node = &context.function[value];
    let result = if node.ty == Ty::B64 {
        select_int64(context, value)
    } else if context.is_vector(value) {
        combine::combine_valu(context, value).or_else(|| select_valu_int32(context, value))
    } else {
        combine::combine_salu(context, value).or_else(|| select_salu_int32(context, value))
    };
    result.ok_or_else(|| Error::internal(format_args!("no instruction for {node:?}")))
}

fn select_opcode_by_sign(signed: bool, signed_op: Opcode, unsigned_op: Opcode) -> Opcode {
    if signed { signed_op } else { unsigned_op }
}

/// Returns the dwords of the first three arguments of `value`; an absent argument has none.
fn get_arguments(context: &SelectionContext, value: Value) -> [Dwords; 3] {
    let arguments = &context.function[value].args;
    [0, 1, 2].map(|index| arguments.get(index).map(|&argument| context.get_dwords(argument)).unwrap_or_default())
}

fn select_salu_int32(context: &mut SelectionContext, value: Value) -> Option<Dwords> {
    let (node, [a, b, c]) = (&context.function[value], get_arguments(context, value));
    let op = match node.op {
        Op::Xor if context.match_not(value).is_some() => return Some(context.emitter.emit_op(s_not_b32, [a])),
        Op::Add => s_add_i32,
        Op::Sub => s_sub_i32,
        Op::Mul | Op::Mul24 { .. } => s_mul_i32,
        Op::MulHigh { signed } => select_opcode_by_sign(signed, s_mul_hi_i32, s_mul_hi_u32),
        Op::And => s_and_b32,
        Op::Or => s_or_b32,
        Op::Xor => s_xor_b32,
        Op::Shl => s_lshl_b32,
        Op::Shr { signed } => select_opcode_by_sign(signed, s_ashr_i32, s_lshr_b32),
        Op::Min { signed } => select_opcode_by_sign(signed, s_min_i32, s_min_u32),
        Op::Max { signed } => select_opcode_by_sign(signed, s_max_i32, s_max_u32),
        Op::PopCount => s_bcnt1_i32_b32,
        Op::LeadingZeros => s_flbit_i32_b32,
        Op::TrailingZeros => s_ff1_i32_b32,
        Op::BitReverse => s_brev_b32,
        Op::BitField { offset, width, signed } => {
            return Some(emit_salu_bit_field(&mut context.emitter, a, offset, width, signed));
        }
        Op::Pack16 => return Some(select_salu_pack(context, node.args[0], node.args[1])),
        Op::FunnelShr => return Some(emit_salu_funnel_shift(&mut context.emitter, a, b, c)),
        _ => return None,
    };
    Some(if b.is_empty() { context.emitter.emit_op(op, [a]) } else { context.emitter.emit_op(op, [a, b]) })
}

/// Extracts the `width` bits at `offset` from the scalar `source`.
pub fn emit_salu_bit_field(emitter: &mut Emitter, source: Dwords, offset: u8, width: u8, signed: bool) -> Dwords {
    match (offset, width, signed) {
        (0, 8, true) => emitter.emit_op(s_sext_i32_i8, [source]),
        (0, 16, true) => emitter.emit_op(s_sext_i32_i16, [source]),
        _ => {
            let field = make_const32(u32::from(width) << 16 | u32::from(offset));
            emitter.emit_op(select_opcode_by_sign(signed, s_bfe_i32, s_bfe_u32), [source, field])
        }
    }
}

fn emit_salu_funnel_shift(emitter: &mut Emitter, high: Dwords, low: Dwords, amount: Dwords) -> Dwords {
    let amount = match amount[0] {
        Dword::Const(bits) => make_const32(bits & 31),
        _ => emitter.emit_op(s_and_b32, [amount, make_const32(31)]),
    };
    Dwords::from([emitter.emit_op(s_lshr_b64, [Dwords::from([low[0], high[0]]), amount])[0]])
}

fn select_salu_pack(context: &mut SelectionContext, low: Value, high: Value) -> Dwords {
    if context.target.has_opcode(s_pack_ll_b32_b16) {
        return match (context.match_half(low), context.match_half(high)) {
            ((low, true), (high, true)) => context.emitter.emit_op(s_pack_hh_b32_b16, [low, high]),
            (_, (high, true)) => context.emitter.emit_op(s_pack_lh_b32_b16, [context.get_dwords(low), high]),
            _ => context.emit_on_values(s_pack_ll_b32_b16, [low, high]),
        };
    }
    let low = context.emitter.emit_op(s_and_b32, [context.get_dwords(low), make_const32(0xffff)]);
    let high = context.emitter.emit_op(s_lshl_b32, [context.get_dwords(high), make_const32(16)]);
    context.emitter.emit_op(s_or_b32, [low, high])
}

fn select_valu_int32(context: &mut SelectionContext, value: Value) -> Option<Dwords> {
    let (node, [a, b, c]) = (&context.function[value], get_arguments(context, value));
    let op = match node.op {
        Op::Xor if context.match_not(value).is_some() => return Some(context.emitter.emit_op(v_not_b32, [a])),
        Op::Add => get_valu_add_opcode(context.target),
        Op::Sub if context.target.has_features(Features::ADD_NO_CARRY) => v_sub_u32,
        Op::Sub => v_sub_co_u32,
        Op::Mul => v_mul_lo_u32,
        Op::Mul24 { signed } => select_opcode_by_sign(signed, v_mul_i32_i24, v_mul_u32_u24),
        Op::MulHigh { signed } => select_opcode_by_sign(signed, v_mul_hi_i32, v_mul_hi_u32),
        Op::And => v_and_b32,
        Op::Or => v_or_b32,
        Op::Xor => v_xor_b32,
        Op::Shl => v_lshlrev_b32,
        Op::Shr { signed } => select_opcode_by_sign(signed, v_ashrrev_i32, v_lshrrev_b32),
        Op::Min { signed } => select_opcode_by_sign(signed, v_min_i32, v_min_u32),
        Op::Max { signed } => select_opcode_by_sign(signed, v_max_i32, v_max_u32),
        Op::PopCount => return Some(context.emitter.emit_op(v_bcnt_u32_b32, [a, make_const32(0)])),
        Op::LeadingZeros => v_ffbh_u32,
        Op::TrailingZeros => v_ffbl_b32,
        Op::BitReverse => v_bfrev_b32,
        Op::BitField { offset, width, signed } => {
            let op = select_opcode_by_sign(signed, v_bfe_i32, v_bfe_u32);
            return Some(context.emitter.emit_op(op, [a, make_const32(offset.into()), make_const32(width.into())]));
        }
        Op::Pack16 => return Some(select_valu_pack(context, node.args[0], node.args[1])),
        Op::FunnelShr => return Some(context.emitter.emit_op(v_alignbit_b32, [a, b, c])),
        _ => return None,
    };
    let mut arguments = node.args.clone();
    if matches!(node.op, Op::Shl | Op::Shr { .. }) {
        arguments.reverse();
    }
    sdwa::try_select_sdwa(context, op, &arguments, Mods::default()).or_else(|| {
        let mut sources: SmallVec<Dwords, 2> = arguments.iter().map(|&argument| context.get_dwords(argument)).collect();
        Some(context.emitter.emit_op_with_mods(op, &mut sources, Mods::default()))
    })
}

fn get_valu_add_opcode(target: &Subtarget) -> Opcode {
    if target.has_features(Features::ADD_NO_CARRY) { v_add_u32 } else { v_add_co_u32 }
}

fn select_valu_pack(context: &mut SelectionContext, low: Value, high: Value) -> Dwords {
    let (op, sources) = match (context.match_half(low), context.match_half(high)) {
        ((low, true), (high, false)) => (v_alignbit_b32, [high, low, make_const32(16)]),
        ((low, false), (high, true)) => (v_bfi_b32, [make_const32(0xffff), low, high]),
        ((low, are_high_halves), (high, _)) if context.target.has_opcode(v_perm_b32) => {
            (v_perm_b32, [high, low, make_const32(if are_high_halves { 0x0706_0302 } else { 0x0504_0100 })])
        }
        _ => {
            let shifted = context.emitter.emit_op(v_lshlrev_b32, [make_const32(16), context.get_dwords(low)]);
            (v_alignbit_b32, [context.get_dwords(high), shifted, make_const32(16)])
        }
    };
    context.emitter.emit_op(op, sources)
}

fn select_int64(context: &mut SelectionContext, value: Value) -> Option<Dwords> {
    let (node, is_vector) = (&context.function[value], context.is_vector(value));
    let &[lhs, rhs] = &node.args[..] else { return None };
    if node.op == Op::Add
        && is_vector
        && let Some(sum) = combine::combine_add64(context, lhs, rhs)
    {
        return Some(sum);
    }
    let (a, b, emitter) = (context.get_dwords(lhs), context.get_dwords(rhs), &mut context.emitter);
    Some(match node.op {
        Op::Add => emit_add64(emitter, a, b),
        Op::Sub => emit_carry_chain(emitter, a, b, [s_sub_u32, s_subb_u32], [v_sub_co_u32, v_subb_co_u32]),
        Op::MulWide { signed } if is_vector => emitter.emit_op(get_mad64_opcode(signed), [a, b, make_const64(0)]),
        Op::MulWide { signed } => {
            let low = emitter.emit_op(s_mul_i32, [a.clone(), b.clone()]);
            Dwords::from([
                low[0],
                emitter.emit_op(select_opcode_by_sign(signed, s_mul_hi_i32, s_mul_hi_u32), [a, b])[0],
            ])
        }
        Op::Shl => emit_shift64(emitter, is_vector, a, b, [s_lshl_b64, v_lshlrev_b64, v_lshl_b64]),
        Op::Shr { signed: false } => emit_shift64(emitter, is_vector, a, b, [s_lshr_b64, v_lshrrev_b64, v_lshr_b64]),
        Op::Shr { signed: true } => emit_shift64(emitter, is_vector, a, b, [s_ashr_i64, v_ashrrev_i64, v_ashr_i64]),
        _ => return None,
    })
}

pub fn get_mad64_opcode(signed: bool) -> Opcode {
    select_opcode_by_sign(signed, v_mad_i64_i32, v_mad_u64_u32)
}

fn emit_shift64(
    emitter: &mut Emitter,
    is_vector: bool,
    source: Dwords,
    amount: Dwords,
    [salu_op, reversed_valu_op, valu_op]: [Opcode; 3],
) -> Dwords {
    match (is_vector, emitter.target().has_opcode(reversed_valu_op)) {
        (false, _) => emitter.emit_op(salu_op, [source, amount]),
        (true, true) => emitter.emit_op(reversed_valu_op, [amount, source]),
        (true, false) => emitter.emit_op(valu_op, [source, amount]),
    }
}

/// Adds `offset` to the 32-bit or 64-bit `base`, on the scalar unit if `base` is scalar.
pub fn emit_add_offset(emitter: &mut Emitter, base: Dwords, offset: i32) -> Dwords {
    match base[..] {
        _ if offset == 0 => base,
        [Dword::Const(bits)] => make_const32(bits.wrapping_add_signed(offset)),
        [_] => {
            let op = if emitter.is_scalar(&base) { s_add_i32 } else { get_valu_add_opcode(emitter.target()) };
            emitter.emit_op(op, [base, make_const32(offset as u32)])
        }
        _ => emit_add64(emitter, base, make_const64(i64::from(offset) as u64)),
    }
}

/// Adds the 64-bit values `a` and `b`. Uses the scalar unit if `a` and `b` are both scalar.
fn emit_add64(emitter: &mut Emitter, a: Dwords, b: Dwords) -> Dwords {
    let is_in_one_bank = |dwords: &Dwords| {
        emitter.is_scalar(dwords)
            || dwords.iter().all(|&dword| !emitter.is_scalar(&[dword]) || dword == Dword::Const(0))
    };
    let is_vector = !(emitter.is_scalar(&a) && emitter.is_scalar(&b));
    if is_vector && emitter.target().has_opcode(v_lshl_add_u64) && is_in_one_bank(&a) && is_in_one_bank(&b) {
        return emitter.emit_op(v_lshl_add_u64, [a, make_const32(0), b]);
    }
    emit_carry_chain(emitter, a, b, [s_add_u32, s_addc_u32], [v_add_co_u32, v_addc_co_u32])
}

/// Emits a 64-bit addition or subtraction. `salu_ops` and `valu_ops` each hold the opcodes for the low and the high
/// dword.
fn emit_carry_chain(
    emitter: &mut Emitter,
    a: Dwords,
    b: Dwords,
    salu_ops: [Opcode; 2],
    valu_ops: [Opcode; 2],
) -> Dwords {
    let [low_sources, [a_high, b_high]] = [0, 1].map(|half| [Dwords::from([a[half]]), Dwords::from([b[half]])]);
    if emitter.is_scalar(&a) && emitter.is_scalar(&b) {
        let low = emitter.emit_op(salu_ops[0], low_sources);
        return Dwords::from([low[0], emitter.emit_op(salu_ops[1], [a_high, b_high])[0]]);
    }
    let low = emitter.emit_op(valu_ops[0], low_sources);
    let carry = emitter.second_result().clone();
    Dwords::from([low[0], emitter.emit_op(valu_ops[1], [a_high, b_high, carry])[0]])
}

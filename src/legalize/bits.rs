//! Shifts, funnel shifts, reversals and bit counts of integers of any width.

use super::{Int, Legalizer, Parts, divide, integer, vector};
use crate::ir::{Op, Predicate, Value};
use crate::target::Opcode;

/// `op` is an `Op::Shl` or an `Op::Shr`. The result is unspecified if `amount` is at least the width of `a`.
pub fn shift(legalizer: &mut Legalizer, op: Op, a: &Int, amount: &Int) -> Int {
    let amount = integer::extend_to_limbs(legalizer, &amount.truncate_to(amount.bits.min(32)), false).get_low_limb();
    shift_by_dword(legalizer, op, a, amount)
}

pub fn shift_by_constant(legalizer: &mut Legalizer, op: Op, a: &Int, amount: u32) -> Int {
    let amount = legalizer.const_dword(amount);
    shift_by_dword(legalizer, op, a, amount)
}

pub fn shift_by_dword(legalizer: &mut Legalizer, op: Op, a: &Int, amount: Value) -> Int {
    let constant = legalizer.get_constant(amount).map(|amount| amount as u32 % a.bits);
    let signed = op == Op::Shr { signed: true };
    if let (Op::Shr { .. }, Some(amount), ..=32) = (op, constant, a.bits) {
        return Int::from_limb(legalizer.bit_field(a.get_low_limb(), amount, a.bits - amount, signed), a.bits);
    }
    let source = if op == Op::Shl { a.clone() } else { integer::extend_to_limbs(legalizer, a, signed) };
    if source.limbs.len() <= 2 {
        // Separate dwords would have to be moved into a pair for a 64-bit shift.
        let merged = integer::merge_limbs(legalizer, &source);
        if constant.is_none()
            || legalizer.function[merged].op != Op::RegSequence
            || legalizer.get_known_bits(merged).count_significant_bits() <= 33
        {
            let shifted = legalizer.build_binary(op, merged, amount);
            return integer::split_into_limbs(legalizer, shifted, a.bits);
        }
    }
    let fill = if signed { integer::build_sign_mask(legalizer, &source) } else { legalizer.const_dword(0) };
    let mut limbs = source.limbs;
    if op == Op::Shl {
        limbs.reverse();
    }
    let get_limb = |limbs: &Parts, index: usize| limbs.get(index).copied().unwrap_or(fill);
    for stage in (0..).map(|bit| 1 << bit).take_while(|&stage| stage < a.limbs.len()) {
        let bit = legalizer.and(amount, 32 * stage as u32);
        let is_set = legalizer.compare(Predicate::Ne, bit, 0);
        limbs = (0..limbs.len())
            .map(|index| legalizer.select(is_set, get_limb(&limbs, index + stage), limbs[index]))
            .collect();
    }
    let shift_limb = |index: usize| match op {
        Op::Shl => funnel_shl(legalizer, limbs[index], get_limb(&limbs, index + 1), amount),
        _ => legalizer.funnel_shr(get_limb(&limbs, index + 1), limbs[index], amount),
    };
    let mut limbs: Parts = (0..limbs.len()).map(shift_limb).collect();
    if op == Op::Shl {
        limbs.reverse();
    }
    Int { bits: a.bits, limbs }
}

/// Returns the high dword of `high:low << amount`.
fn funnel_shl(legalizer: &mut Legalizer, high: Value, low: Value, amount: Value) -> Value {
    if legalizer.get_constant(amount).is_some_and(|amount| amount % 32 == 0) {
        return high;
    }
    if legalizer.get_constant(amount).is_some() || high == low {
        let complement = legalizer.negate(amount);
        return legalizer.funnel_shr(high, low, complement);
    }
    let (shifted_high, shifted_low, complement) =
        (legalizer.lshr(high, 1), legalizer.funnel_shr(high, low, 1), legalizer.not(amount));
    legalizer.funnel_shr(shifted_high, shifted_low, complement)
}

/// Returns the high half of `high:low << amount` if `is_left`, and otherwise the low half of `high:low >> amount`.
/// `amount` is taken modulo the width.
pub fn funnel_shift(legalizer: &mut Legalizer, is_left: bool, high: &Int, low: &Int, amount: &Int) -> Int {
    let bits = high.bits;
    let amount = if bits >= 32 && bits.is_power_of_two() {
        amount.get_low_limb()
    } else {
        let (amount, width) = (
            integer::extend_or_truncate(legalizer, amount, bits.max(32), false),
            integer::build_constant(legalizer, bits.max(32), bits.into()),
        );
        divide::div_rem(legalizer, &amount, &width, false)[1].get_low_limb()
    };
    let shift_pair = |legalizer: &mut Legalizer, high, low| match is_left {
        true => funnel_shl(legalizer, high, low, amount),
        false => legalizer.funnel_shr(high, low, amount),
    };
    match bits {
        32 => Int::from_dword(shift_pair(legalizer, high.get_low_limb(), low.get_low_limb())),
        64 => {
            let limbs = [low.limbs[0], low.limbs[1], high.limbs[0], high.limbs[1]];
            let bit = legalizer.and(amount, 32);
            let uses_high_limbs = legalizer.compare(if is_left { Predicate::Eq } else { Predicate::Ne }, bit, 0);
            let [a, b, c] = [0, 1, 2].map(|index| legalizer.select(uses_high_limbs, limbs[index + 1], limbs[index]));
            Int::from_limbs(&[shift_pair(legalizer, b, a), shift_pair(legalizer, c, b)])
        }
        _ => {
            let amount = if bits.is_power_of_two() { legalizer.and(amount, bits - 1) } else { amount };
            let (high, low) = (
                integer::extend_or_truncate(legalizer, high, 2 * bits, false),
                integer::extend_or_truncate(legalizer, low, 2 * bits, false),
            );
            let high = shift_by_constant(legalizer, Op::Shl, &high, bits);
            let concatenated = integer::apply_bitwise_op(legalizer, Op::Or, &high, &low);
            if !is_left {
                return shift_by_dword(legalizer, Op::Shr { signed: false }, &concatenated, amount).truncate_to(bits);
            }
            let shifted = shift_by_dword(legalizer, Op::Shl, &concatenated, amount);
            shift_by_constant(legalizer, Op::Shr { signed: false }, &shifted, bits).truncate_to(bits)
        }
    }
}

/// Reverses the order of the limbs of `a`, and applies `reverse_limb` to each.
fn reverse_limbs(legalizer: &mut Legalizer, a: &Int, reverse_limb: impl Fn(&mut Legalizer, Value) -> Value) -> Int {
    let limbs: Parts = a.limbs.iter().rev().map(|&limb| reverse_limb(legalizer, limb)).collect();
    shift_by_constant(legalizer, Op::Shr { signed: false }, &Int::from_limbs(&limbs), 32 - a.count_top_bits())
        .truncate_to(a.bits)
}

pub fn reverse_bits(legalizer: &mut Legalizer, a: &Int) -> Int {
    reverse_limbs(legalizer, a, |legalizer, limb| legalizer.build_unary(Op::BitReverse, limb))
}

pub fn reverse_bytes(legalizer: &mut Legalizer, a: &Int) -> Int {
    if a.bits == 16 {
        let bytes = [legalizer.lshr(a.get_low_limb(), 8), a.get_low_limb()];
        return Int::from_limb(vector::pack_bytes(legalizer, &bytes), 16);
    }
    reverse_limbs(legalizer, a, |legalizer, limb| match legalizer.get_constant(limb) {
        Some(bits) => legalizer.const_dword((bits as u32).swap_bytes()),
        None if legalizer.target.has_opcode(Opcode::v_perm_b32) => {
            let selector = legalizer.const_dword(0x0001_0203);
            legalizer.valu(Opcode::v_perm_b32, &[limb, limb, selector])
        }
        None => {
            let (even, odd) = (legalizer.funnel_shr(limb, limb, 24), legalizer.funnel_shr(limb, limb, 8));
            let mask = legalizer.const_dword(0x00ff_00ff);
            select_bits(legalizer, mask, even, odd)
        }
    })
}

/// Returns the bits of `a` where `mask` is set, and the bits of `b` elsewhere.
pub fn select_bits(legalizer: &mut Legalizer, mask: Value, a: Value, b: Value) -> Value {
    let inverse = legalizer.not(mask);
    let (x, y) = (legalizer.and(a, mask), legalizer.and(b, inverse));
    if legalizer.get_constant(x).is_some() || legalizer.get_constant(y).is_some() {
        return legalizer.or(x, y);
    }
    legalizer.valu(Opcode::v_bfi_b32, &[mask, a, b])
}

/// Returns the population count of `a` as a dword.
pub fn count_ones(legalizer: &mut Legalizer, a: &Int) -> Value {
    let zero = legalizer.const_dword(0);
    integer::extend_to_limbs(legalizer, a, false).limbs.into_iter().fold(zero, |sum, limb| {
        let count = legalizer.build_unary(Op::PopCount, limb);
        legalizer.add(count, sum)
    })
}

/// Returns a dword, which is unspecified for a zero `a` unless `may_be_zero`.
pub fn count_leading_zeros(legalizer: &mut Legalizer, a: &Int, may_be_zero: bool) -> Value {
    let mut limbs = integer::extend_to_limbs(legalizer, a, false).limbs;
    limbs.reverse();
    let count = find_first_set_bit(legalizer, Op::LeadingZeros, &limbs, may_be_zero.then_some(32 * limbs.len() as u32));
    legalizer.sub(count, 32 - a.count_top_bits())
}

/// Returns a dword, which is unspecified for a zero `a` unless `may_be_zero`.
pub fn count_trailing_zeros(legalizer: &mut Legalizer, a: &Int, may_be_zero: bool) -> Value {
    find_first_set_bit(legalizer, Op::TrailingZeros, &a.limbs, may_be_zero.then_some(a.bits))
}

/// Scans `limbs` in order with `op`. For a zero limb `op` returns all ones, which the `or` with the limb's position
/// preserves, so the minimum is the position of the first set bit.
fn find_first_set_bit(legalizer: &mut Legalizer, op: Op, limbs: &[Value], max_count: Option<u32>) -> Value {
    let mut min_count = legalizer.const_dword(max_count.unwrap_or(u32::MAX));
    for (&limb, position) in limbs.iter().zip((0..).step_by(32)) {
        let count = legalizer.build_unary(op, limb);
        let count = legalizer.or(count, position);
        min_count = legalizer.build_binary(Op::Min { signed: false }, count, min_count);
    }
    min_count
}

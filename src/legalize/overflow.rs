//! Integer arithmetic with overflow detection or saturation.

use super::{Int, Legalizer, bits, integer};
use crate::ir::{Op, Predicate, Value};
use crate::target::{Features, Mods, Opcode};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OverflowOp {
    Add,
    Sub,
    Mul,
    Shl,
}

/// Returns the wrapped result of `op`, and a `Bool` that is true on overflow.
pub fn compute_with_overflow(
    legalizer: &mut Legalizer,
    op: OverflowOp,
    signed: bool,
    a: &Int,
    b: &Int,
) -> (Int, Value) {
    match op {
        OverflowOp::Add | OverflowOp::Sub => {
            let is_add = op == OverflowOp::Add;
            let result = if is_add { integer::add(legalizer, a, b) } else { integer::sub(legalizer, a, b) };
            let predicate = match (signed, is_add) {
                (false, true) => Predicate::LtU,
                (false, false) => Predicate::GtU,
                (true, true) => Predicate::LtS,
                (true, false) => Predicate::GtS,
            };
            let is_reversed = integer::compare(legalizer, predicate, &result, a);
            let is_b_negative = if signed {
                integer::compare_with_constant(legalizer, Predicate::LtS, b, 0)
            } else {
                legalizer.const_bool(false)
            };
            (result, legalizer.xor(is_reversed, is_b_negative))
        }
        OverflowOp::Mul => {
            let bits = (2 * a.bits).next_multiple_of(32);
            let (x, y) = (
                integer::extend_or_truncate(legalizer, a, bits, signed),
                integer::extend_or_truncate(legalizer, b, bits, signed),
            );
            let product = integer::mul(legalizer, &x, &y);
            let result = product.truncate_to(a.bits);
            let restored = integer::extend_or_truncate(legalizer, &result, bits, signed);
            (result, integer::compare(legalizer, Predicate::Ne, &restored, &product))
        }
        OverflowOp::Shl => {
            let result = bits::shift(legalizer, Op::Shl, a, b);
            let restored = bits::shift(legalizer, Op::Shr { signed }, &result, b);
            (result, integer::compare(legalizer, Predicate::Ne, &restored, a))
        }
    }
}

/// Returns the minimum and the maximum integer of `bits` bits.
pub fn build_bounds(legalizer: &mut Legalizer, bits: u32, signed: bool) -> [Int; 2] {
    let (zero, ones) = (integer::build_constant(legalizer, bits, 0), integer::build_constant(legalizer, bits, -1));
    if !signed {
        return [zero, ones];
    }
    let min = bits::shift_by_constant(legalizer, Op::Shl, &ones, bits - 1);
    let max = integer::apply_bitwise_op(legalizer, Op::Xor, &min, &ones);
    [min, max]
}

/// `op` must not be `Mul`.
pub fn compute_saturating_op(legalizer: &mut Legalizer, op: OverflowOp, signed: bool, a: &Int, b: &Int) -> Int {
    let [min, max] = build_bounds(legalizer, a.bits, signed);
    let is_add = op == OverflowOp::Add;
    if op != OverflowOp::Shl {
        if a.bits < 32 {
            let [x, y, min, max] =
                [a, b, &min, &max].map(|number| integer::extend_to_limbs(legalizer, number, signed).get_low_limb());
            let exact = legalizer.build_binary(if is_add { Op::Add } else { Op::Sub }, x, y);
            let clamped_below = legalizer.build_binary(Op::Max { signed: true }, exact, min);
            return Int::from_limb(legalizer.build_binary(Op::Min { signed: true }, clamped_below, max), a.bits);
        }
        let opcode = if is_add { Opcode::v_add_i32 } else { Opcode::v_sub_i32 };
        if a.bits == 32 && signed && legalizer.has_features(Features::INT_CLAMP) && legalizer.target.has_opcode(opcode)
        {
            return Int::from_dword(legalizer.valu_with_mods(
                opcode,
                Mods { clamp: true, ..Mods::default() },
                &[a.get_low_limb(), b.get_low_limb()],
            ));
        }
        if a.bits == 32 && !signed {
            let max_step = if is_add { legalizer.not(a.get_low_limb()) } else { a.get_low_limb() };
            let step = legalizer.build_binary(Op::Min { signed: false }, max_step, b.get_low_limb());
            return Int::from_dword(legalizer.build_binary(
                if is_add { Op::Add } else { Op::Sub },
                a.get_low_limb(),
                step,
            ));
        }
    }
    let (result, overflowed) = compute_with_overflow(legalizer, op, signed, a, b);
    let bound = if signed {
        // A signed result overflows toward the bound that has the sign of `a`.
        let mask = integer::build_sign_mask(legalizer, a);
        integer::apply_mask(legalizer, Op::Xor, &max, mask)
    } else if op == OverflowOp::Sub {
        min
    } else {
        max
    };
    integer::select(legalizer, overflowed, &bound, &result)
}

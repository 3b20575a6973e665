//! Integers of any width as dword limbs: extension, addition, multiplication and comparison.
//!
//! This corresponds to integer promotion and expansion in LLVM's `DAGTypeLegalizer`.

use smallvec::SmallVec;

use super::{Legalizer, Parts};
use crate::ir::{Op, Predicate, Ty, Value, make_low_mask, sign_extend};
use crate::target::is_inline_integer;

/// An integer of `bits` bits, least significant limb first. The bits of the top limb above that width are unspecified.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Int {
    pub bits: u32,
    pub limbs: Parts,
}

impl Int {
    pub fn from_dword(value: Value) -> Int {
        Int::from_limb(value, 32)
    }

    pub fn from_limb(value: Value, bits: u32) -> Int {
        Int { bits, limbs: SmallVec::from([value]) }
    }

    /// Returns an integer of 32 bits for each of `limbs`.
    pub fn from_limbs(limbs: &[Value]) -> Int {
        Int { bits: 32 * limbs.len() as u32, limbs: limbs.into() }
    }

    pub fn get_low_limb(&self) -> Value {
        self.limbs[0]
    }

    /// Returns the number of significant bits in the top limb.
    pub(super) fn count_top_bits(&self) -> u32 {
        (self.bits - 1) % 32 + 1
    }

    pub fn truncate_to(&self, bits: u32) -> Int {
        Int { bits, limbs: self.limbs[..bits.div_ceil(32) as usize].into() }
    }
}

/// Returns the low `bits` bits of `number`.
pub fn build_constant(legalizer: &mut Legalizer, bits: u32, number: i128) -> Int {
    if bits < 32 {
        // Small negative numbers stay inline constants.
        let signed = sign_extend(number as u64, bits);
        let padded =
            if signed < 0 && is_inline_integer(signed) { signed as u64 } else { number as u64 & make_low_mask(bits) };
        return Int::from_limb(legalizer.const_dword(padded as u32), bits);
    }
    let build_limb = |index: u32| legalizer.const_dword((number >> (32 * index).min(127)) as u32);
    Int { bits, limbs: (0..bits.div_ceil(32)).map(build_limb).collect() }
}

/// Returns the unsigned value of `a` if it is a constant of at most 64 bits.
pub fn get_constant(legalizer: &Legalizer, a: &Int) -> Option<u64> {
    let bits = match a.limbs[..] {
        [low] => legalizer.get_constant(low)?,
        [low, high] => legalizer.get_constant(low)? | legalizer.get_constant(high)? << 32,
        _ => return None,
    };
    Some(bits & make_low_mask(a.bits))
}

/// Returns the limbs of `a` as one value.
pub fn merge_limbs(legalizer: &mut Legalizer, a: &Int) -> Value {
    legalizer.merge_parts(&a.limbs)
}

/// Returns the low `bits` bits of `value` as an integer.
pub(super) fn split_into_limbs(legalizer: &mut Legalizer, value: Value, bits: u32) -> Int {
    if bits <= 32 { Int::from_limb(value, bits) } else { Int { bits, limbs: legalizer.split_dwords(value) } }
}

/// Extends `a` to a multiple of 32 bits.
pub(super) fn extend_to_limbs(legalizer: &mut Legalizer, a: &Int, signed: bool) -> Int {
    let mut limbs = a.limbs.clone();
    if a.count_top_bits() < 32 {
        let top_index = limbs.len() - 1;
        limbs[top_index] = legalizer.bit_field(limbs[top_index], 0, a.count_top_bits(), signed);
    }
    Int { bits: 32 * limbs.len() as u32, limbs }
}

/// Converts `a` to a width of `bits`.
pub fn extend_or_truncate(legalizer: &mut Legalizer, a: &Int, bits: u32, signed: bool) -> Int {
    if bits <= a.bits {
        return a.truncate_to(bits);
    }
    let mut limbs = extend_to_limbs(legalizer, a, signed).limbs;
    let limb_count = bits.div_ceil(32) as usize;
    if limb_count > limbs.len() {
        let fill = if signed { legalizer.ashr(limbs[limbs.len() - 1], 31) } else { legalizer.const_dword(0) };
        limbs.resize(limb_count, fill);
    }
    Int { bits, limbs }
}

/// Returns the number of bits up to the highest bit of `a` that may be set.
pub(super) fn count_active_bits(legalizer: &Legalizer, a: &Int) -> u32 {
    let get_end_bit = |(index, &limb): (usize, &Value)| match legalizer.get_known_bits(limb).count_active_bits() {
        0 => 0,
        bits => 32 * index as u32 + bits,
    };
    a.limbs.iter().enumerate().map(get_end_bit).max().unwrap_or(0).min(a.bits)
}

/// Applies `op` to each pair of limbs of `a` and `b`.
pub(super) fn apply_bitwise_op(legalizer: &mut Legalizer, op: Op, a: &Int, b: &Int) -> Int {
    Int { bits: a.bits, limbs: a.limbs.iter().zip(&b.limbs).map(|(&a, &b)| legalizer.build_binary(op, a, b)).collect() }
}

/// Applies `op` to each limb of `a` and the dword `mask`.
pub(super) fn apply_mask(legalizer: &mut Legalizer, op: Op, a: &Int, mask: Value) -> Int {
    Int { bits: a.bits, limbs: a.limbs.iter().map(|&limb| legalizer.build_binary(op, limb, mask)).collect() }
}

pub(super) fn select(legalizer: &mut Legalizer, condition: Value, a: &Int, b: &Int) -> Int {
    Int {
        bits: a.bits,
        limbs: a.limbs.iter().zip(&b.limbs).map(|(&a, &b)| legalizer.select(condition, a, b)).collect(),
    }
}

pub fn add(legalizer: &mut Legalizer, a: &Int, b: &Int) -> Int {
    add_or_sub(legalizer, Op::Add, a, b)
}

pub fn sub(legalizer: &mut Legalizer, a: &Int, b: &Int) -> Int {
    add_or_sub(legalizer, Op::Sub, a, b)
}

pub(super) fn add_constant(legalizer: &mut Legalizer, a: &Int, offset: i128) -> Int {
    let offset = build_constant(legalizer, a.bits, offset);
    add(legalizer, a, &offset)
}

pub(super) fn negate(legalizer: &mut Legalizer, a: &Int) -> Int {
    let zero = build_constant(legalizer, a.bits, 0);
    sub(legalizer, &zero, a)
}

/// Adds or subtracts two limbs at a time, and derives each carry from a comparison.
fn add_or_sub(legalizer: &mut Legalizer, op: Op, a: &Int, b: &Int) -> Int {
    if let ([x], [y]) = (&a.limbs[..], &b.limbs[..]) {
        return Int::from_limb(legalizer.build_binary(op, *x, *y), a.bits);
    }
    let carry_predicate = if op == Op::Add { Predicate::LtU } else { Predicate::GtU };
    let mut limbs = Parts::new();
    let mut carry: Option<Value> = None;
    for (x, y) in a.limbs.chunks(2).zip(b.limbs.chunks(2)) {
        let (left, right) = (legalizer.reg_sequence(x), legalizer.reg_sequence(y));
        let partial = legalizer.build_binary(op, left, right);
        let mut sum = partial;
        if let Some(carry) = carry {
            let carry_in = legalizer.select(carry, 1, 0);
            let carry_in = if x.len() == 2 { legalizer.extend_to_b64(carry_in, false) } else { carry_in };
            sum = legalizer.build_binary(op, partial, carry_in);
        }
        limbs.extend(legalizer.split_dwords(sum));
        if limbs.len() < a.limbs.len() {
            let (partial_carry, sum_carry) =
                (legalizer.compare(carry_predicate, partial, left), legalizer.compare(carry_predicate, sum, partial));
            carry = Some(legalizer.or(partial_carry, sum_carry));
        }
    }
    Int { bits: a.bits, limbs }
}

pub fn mul(legalizer: &mut Legalizer, a: &Int, b: &Int) -> Int {
    match a.limbs.len() {
        1 => return Int::from_limb(legalizer.mul(a.get_low_limb(), b.get_low_limb()), a.bits),
        2 => {
            let (x, y) = (merge_limbs(legalizer, a), merge_limbs(legalizer, b));
            if let Some(factor) = legalizer.get_constant(y).filter(|factor| factor.is_power_of_two()) {
                let product = legalizer.shl(x, factor.trailing_zeros());
                return split_into_limbs(legalizer, product, a.bits);
            }
            if let Some(signed) = legalizer.find_common_extension(x, y, 32) {
                let product = legalizer.mul_wide(a.get_low_limb(), b.get_low_limb(), signed);
                return split_into_limbs(legalizer, product, a.bits);
            }
        }
        _ => {}
    }
    Int { bits: a.bits, limbs: multiply_limbs(legalizer, &a.limbs, &b.limbs, a.limbs.len()) }
}

/// Returns the low `limb_count` limbs of the unsigned product of `a` and `b`, by long multiplication. No step
/// overflows: (2^32 - 1)^2 + 2 (2^32 - 1) < 2^64.
pub(super) fn multiply_limbs(legalizer: &mut Legalizer, a: &[Value], b: &[Value], limb_count: usize) -> Parts {
    let zero = legalizer.const_dword(0);
    let mut product: Parts = smallvec::from_elem(zero, limb_count);
    for (row, &x) in a.iter().enumerate() {
        let mut carry = zero;
        for (column, &y) in b.iter().enumerate().take(limb_count - row) {
            let terms = [product[row + column], carry];
            if row + column + 1 == limb_count {
                let low = legalizer.mul(x, y);
                product[row + column] = terms.into_iter().fold(low, |sum, term| legalizer.add(sum, term));
            } else {
                let mut sum = legalizer.mul_wide(x, y, false);
                for term in terms {
                    let term = legalizer.extend_to_b64(term, false);
                    sum = legalizer.add(sum, term);
                }
                [product[row + column], carry] = legalizer.split_halves(sum);
            }
        }
        if let Some(next) = product.get_mut(row + b.len()) {
            *next = carry;
        }
    }
    product
}

/// Extends `a` and `b` with the lowest-cost extension that preserves the result of `predicate`.
fn extend_for_compare(legalizer: &mut Legalizer, predicate: Predicate, a: &Int, b: &Int) -> [Int; 2] {
    let is_extended = |a: &Int, signed| {
        let top = a.limbs[a.limbs.len() - 1];
        legalizer.get_constant(top).is_some() || legalizer.get_known_bits(top).fits_in(a.count_top_bits(), signed)
    };
    let count_extensions = |signed| [a, b].iter().filter(|a| !is_extended(a, signed)).count();
    let signed = predicate.is_signed() || a.count_top_bits() < 32 && count_extensions(true) < count_extensions(false);
    [extend_to_limbs(legalizer, a, signed), extend_to_limbs(legalizer, b, signed)]
}

pub fn compare(legalizer: &mut Legalizer, predicate: Predicate, a: &Int, b: &Int) -> Value {
    let [a, b] = extend_for_compare(legalizer, predicate, a, b);
    let last_index = (a.limbs.len() - 1) / 2;
    let mut low_result: Option<Value> = None;
    for (index, (x, y)) in a.limbs.chunks(2).zip(b.limbs.chunks(2)).enumerate() {
        let (x, y) = (legalizer.reg_sequence(x), legalizer.reg_sequence(y));
        let chunk_result =
            legalizer.compare(if index == last_index { predicate } else { predicate.to_unsigned() }, x, y);
        low_result = Some(match (low_result, predicate) {
            (None, _) => chunk_result,
            (Some(low_result), Predicate::Eq) => legalizer.and(low_result, chunk_result),
            (Some(low_result), Predicate::Ne) => legalizer.or(low_result, chunk_result),
            (Some(low_result), _) => {
                let is_equal = legalizer.compare(Predicate::Eq, x, y);
                legalizer.select(is_equal, low_result, chunk_result)
            }
        });
    }
    low_result.expect("an integer has a limb")
}

pub(super) fn compare_with_constant(legalizer: &mut Legalizer, predicate: Predicate, a: &Int, number: i128) -> Value {
    let b = build_constant(legalizer, a.bits, number);
    compare(legalizer, predicate, a, &b)
}

/// Returns -1, 0 or 1 if `a` is less than, equal to or greater than `b`.
pub(super) fn compare_three_way(legalizer: &mut Legalizer, a: &Int, b: &Int, signed: bool) -> Value {
    let predicate = if signed { Predicate::LtS } else { Predicate::LtU };
    let (is_less, is_greater) = (compare(legalizer, predicate, a, b), compare(legalizer, predicate.to_swapped(), a, b));
    let otherwise = legalizer.select(is_greater, 1, 0);
    legalizer.select(is_less, -1, otherwise)
}

/// `op` is an `Op::Min` or an `Op::Max`.
pub(super) fn build_min_max(legalizer: &mut Legalizer, op: Op, a: &Int, b: &Int) -> Int {
    let predicate = match op {
        Op::Min { signed: true } => Predicate::LtS,
        Op::Min { signed: false } => Predicate::LtU,
        Op::Max { signed: true } => Predicate::GtS,
        _ => Predicate::GtU,
    };
    if a.bits <= 32 {
        let [x, y] = extend_for_compare(legalizer, predicate, a, b);
        return Int::from_limb(legalizer.build_binary(op, x.get_low_limb(), y.get_low_limb()), a.bits);
    }
    let condition = compare(legalizer, predicate, a, b);
    select(legalizer, condition, a, b)
}

/// Returns a dword of all ones if `a` is negative, and zero otherwise.
pub(super) fn build_sign_mask(legalizer: &mut Legalizer, a: &Int) -> Value {
    legalizer.bit_field(a.limbs[a.limbs.len() - 1], a.count_top_bits() - 1, 1, true)
}

/// Negates `a` if `mask` is all ones. `mask` is zero otherwise.
pub(super) fn negate_if(legalizer: &mut Legalizer, mask: Value, a: &Int) -> Int {
    let flipped = apply_mask(legalizer, Op::Xor, a, mask);
    sub(legalizer, &flipped, &Int { bits: a.bits, limbs: smallvec::from_elem(mask, a.limbs.len()) })
}

pub(super) fn abs(legalizer: &mut Legalizer, a: &Int) -> Int {
    let mask = build_sign_mask(legalizer, a);
    if a.bits > 32 || legalizer.get_constant(mask).is_some() {
        return negate_if(legalizer, mask, a);
    }
    let value = extend_to_limbs(legalizer, a, true).get_low_limb();
    let negated = legalizer.negate(value);
    Int::from_limb(legalizer.build_binary(Op::Max { signed: true }, value, negated), a.bits)
}

/// Converts `bit` to the dword 0 or 1 if it is a `Bool`. A dword is returned unchanged.
pub fn extend_bool(legalizer: &mut Legalizer, bit: Value) -> Value {
    if legalizer.get_type(bit) == Ty::Bool { legalizer.select(bit, 1, 0) } else { bit }
}

/// Converts bit 0 of `bit` to a `Bool` if it is a dword. A `Bool` is returned unchanged.
pub(super) fn truncate_to_bool(legalizer: &mut Legalizer, bit: Value) -> Value {
    if legalizer.get_type(bit) == Ty::Bool {
        return bit;
    }
    let masked = legalizer.and(bit, 1);
    legalizer.compare(Predicate::Ne, masked, 0)
}

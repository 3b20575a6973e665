//! Simplifies sums, products, minima and maxima.

use super::Builder;
use crate::ir::{Op, Predicate, Ty, Value};

impl Builder<'_> {
    pub(super) fn simplify_add(&mut self, ty: Ty, a: Value, b: Value) -> Option<Value> {
        if let Some(constant) = self.get_constant(b) {
            if constant == 0 {
                return Some(a);
            }
            if let Some((inner, inner_constant)) = self.match_op_with_constant(a, Op::Add) {
                return Some(self.add(inner, inner_constant.wrapping_add(constant)));
            }
            if let Some([minuend, subtrahend]) = self.match_op(a, Op::Sub)
                && self.get_constant(minuend).is_some()
            {
                let minuend = self.add(minuend, b);
                return Some(self.sub(minuend, subtrahend));
            }
        }
        for (a, b) in [(a, b), (b, a)] {
            match self.match_op(a, Op::Sub) {
                Some([minuend, subtrahend]) if subtrahend == b => return Some(minuend),
                Some([minuend, subtrahend]) if self.get_constant(minuend) == Some(0) => {
                    return Some(self.sub(b, subtrahend));
                }
                _ => {}
            }
        }
        if ty == Ty::B64 { self.narrow_add_sub(Op::Add, a, b) } else { None }
    }

    pub(super) fn simplify_sub(&mut self, ty: Ty, a: Value, b: Value) -> Option<Value> {
        if a == b {
            return Some(self.constant(ty, 0));
        }
        if let Some(constant) = self.get_constant(b) {
            return Some(self.add(a, constant.wrapping_neg()));
        }
        match self.match_op(a, Op::Add) {
            Some([first, second]) if first == b => return Some(second),
            Some([first, second]) if second == b => return Some(first),
            _ => {}
        }
        match self.match_op(b, Op::Sub) {
            Some([minuend, subtrahend]) if minuend == a => return Some(subtrahend),
            Some([minuend, subtrahend]) if self.get_constant(minuend) == Some(0) => {
                return Some(self.add(a, subtrahend));
            }
            _ => {}
        }
        if ty == Ty::B64 { self.narrow_add_sub(Op::Sub, a, b) } else { None }
    }

    /// Splits a `B64` addition or subtraction into dwords, if the low dwords cannot carry.
    fn narrow_add_sub(&mut self, op: Op, a: Value, b: Value) -> Option<Value> {
        let get_low_dword = |bits: u64| bits & 0xffff_ffff;
        let (known_a, known_b) = (self.get_known_bits(a), self.get_known_bits(b));
        let never_carries = match op {
            Op::Add => get_low_dword(known_a.get_max_value()) + get_low_dword(known_b.get_max_value()) <= 0xffff_ffff,
            _ => get_low_dword(known_a.ones) >= get_low_dword(known_b.get_max_value()),
        };
        // An aligned base plus a small offset is not split, because an access can encode the offset.
        let is_profitable =
            known_a.fits_in(32, false) && known_b.fits_in(32, false) || get_low_dword(known_b.get_max_value()) == 0;
        if !(never_carries && is_profitable) {
            return None;
        }
        let (a, b) = (self.split_halves(a), self.split_halves(b));
        let dwords = [0, 1].map(|index| self.build_binary(op, a[index], b[index]));
        Some(self.reg_sequence(&dwords))
    }

    pub(super) fn simplify_mul(&mut self, op: Op, a: Value, b: Value) -> Option<Value> {
        if let Some(factor) = self.get_constant(b) {
            if factor.is_power_of_two() {
                return Some(self.shl(a, factor.trailing_zeros()));
            }
            if factor == 0xffff_ffff {
                return Some(self.negate(a));
            }
            if let Some((inner, inner_factor)) = self.match_mul_by_constant(a) {
                return Some(self.mul(inner, inner_factor * factor));
            }
        }
        let signed = self.find_common_extension(a, b, 24).filter(|_| op == Op::Mul)?;
        Some(self.build_binary(Op::Mul24 { signed }, a, b))
    }

    /// The arguments of a dword product with a constant.
    pub(super) fn match_mul_by_constant(&self, value: Value) -> Option<(Value, u64)> {
        let node = &self.function[value];
        matches!(node.op, Op::Mul | Op::Mul24 { .. }).then(|| Some((node.args[0], self.get_constant(node.args[1])?)))?
    }

    /// Returns `Some(signed)` if `a` and `b` are both zero extensions, or both sign extensions, of `bits` bits.
    pub fn find_common_extension(&self, a: Value, b: Value, bits: u32) -> Option<bool> {
        [false, true].into_iter().find(|&signed| {
            self.get_known_bits(a).fits_in(bits, signed) && self.get_known_bits(b).fits_in(bits, signed)
        })
    }

    pub(super) fn simplify_mul_high(&mut self, signed: bool, a: Value, b: Value) -> Option<Value> {
        let factor =
            self.get_constant(b).filter(|&factor| factor.is_power_of_two() && (2..1 << 31).contains(&factor))?;
        Some(self.build_binary(Op::Shr { signed }, a, 32 - factor.trailing_zeros()))
    }

    pub(super) fn simplify_mul_wide(&mut self, signed: bool, a: Value, b: Value) -> Option<Value> {
        if let Some(factor) = self.get_constant(b).filter(|&factor| factor.is_power_of_two() && factor < 1 << 31) {
            let wide = self.extend_to_b64(a, signed);
            return Some(self.shl(wide, factor.trailing_zeros()));
        }
        if signed && self.find_common_extension(a, b, 31) == Some(false) {
            return Some(self.mul_wide(a, b, false));
        }
        self.compute_known_bits(&Op::MulWide { signed }, Ty::B64, &[a, b]).fits_in(32, false).then(|| {
            let product = self.mul(a, b);
            self.extend_to_b64(product, false)
        })
    }

    pub(super) fn simplify_min_max(&mut self, op: Op, a: Value, b: Value) -> Option<Value> {
        let selects_first = match op {
            Op::Min { signed: true } => Predicate::LeS,
            Op::Min { signed: false } => Predicate::LeU,
            Op::Max { signed: true } => Predicate::GeS,
            _ => Predicate::GeU,
        };
        [(a, b), (b, a)]
            .into_iter()
            .find(|&(a, b)| self.evaluate_compare(selects_first, a, b) == Some(true))
            .map(|(a, _)| a)
    }
}

//! Simplifies comparisons and selects.

use super::Builder;
use crate::ir::fold::evaluate_op;
use crate::ir::{Op, Predicate, Ty, Value};
use crate::target::is_inline_integer;

impl Builder<'_> {
    /// Returns the result of the comparison if the known bits determine it.
    pub fn evaluate_compare(&self, predicate: Predicate, a: Value, b: Value) -> Option<bool> {
        if a == b {
            return Some(predicate.evaluate_constants(0, 0, 32));
        }
        let (a, b) = (self.get_known_bits(a), self.get_known_bits(b));
        let [(a_min, a_max), (b_min, b_max)] = [a, b].map(|known| match predicate.is_signed() {
            true => (i128::from(known.get_signed_range().0), i128::from(known.get_signed_range().1)),
            false => (known.ones.into(), known.get_max_value().into()),
        });
        let to_result =
            |is_always_true: bool, is_always_false: bool| (is_always_true || is_always_false).then_some(is_always_true);
        match predicate.to_unsigned() {
            Predicate::LtU => to_result(a_max < b_min, a_min >= b_max),
            Predicate::LeU => to_result(a_max <= b_min, a_min > b_max),
            Predicate::GtU => to_result(a_min > b_max, a_max <= b_min),
            Predicate::GeU => to_result(a_min >= b_max, a_max < b_min),
            _ => (a.ones & b.zeros | a.zeros & b.ones != 0).then_some(predicate == Predicate::Ne),
        }
    }

    pub(super) fn simplify_compare(&mut self, predicate: Predicate, a: Value, b: Value) -> Option<Value> {
        if self.get_constant(a).is_some() {
            return Some(self.compare(predicate.to_swapped(), b, a));
        }
        if let Some(result) = self.evaluate_compare(predicate, a, b) {
            return Some(self.const_bool(result));
        }
        if self.get_type(a) == Ty::B64 {
            return self.narrow_compare(predicate, a, b);
        }
        // A three-way comparison is a select between a constant and a select of constants.
        if let Some([condition, if_true, if_false]) = self.match_op(a, Op::Select)
            && self.get_constant(b).is_some()
            && [if_true, if_false]
                .iter()
                .all(|&arm| self.get_constant(arm).is_some() || self.match_select_of_constants(arm).is_some())
        {
            let [if_true, if_false] = [if_true, if_false].map(|arm| self.compare(predicate, arm, b));
            return Some(self.select(condition, if_true, if_false));
        }
        if matches!(predicate, Predicate::Eq | Predicate::Ne) && self.get_constant(b) == Some(0) {
            let [a, b] = self.match_op(a, Op::Xor).filter(|&[_, b]| self.get_constant(b).is_some())?;
            return Some(self.compare(predicate, a, b));
        }
        None
    }

    /// Compares two `B64` by one dword, if the other cannot affect the result.
    fn narrow_compare(&mut self, predicate: Predicate, a: Value, b: Value) -> Option<Value> {
        use Predicate::*;
        let (index, predicate) =
            match (self.find_common_extension(a, b, 32), predicate, self.get_constant(b).map(|b| b as u32)) {
                (Some(false), ..) => (0, predicate.to_unsigned()),
                (Some(true), ..) => (0, predicate),
                (_, LtU | LtS | GeU | GeS, Some(0)) | (_, GtU | GtS | LeU | LeS, Some(u32::MAX)) => (1, predicate),
                _ if self.have_equal_dword(a, b, 0) => (1, predicate),
                _ if self.have_equal_dword(a, b, 1) => (0, predicate.to_unsigned()),
                _ => return None,
            };
        let (a, b) = (self.extract(a, index), self.extract(b, index));
        Some(self.compare(predicate, a, b))
    }

    fn have_equal_dword(&self, a: Value, b: Value, index: u8) -> bool {
        let get_dword = |source| self.match_op::<2>(source, Op::RegSequence).map(|dwords| dwords[usize::from(index)]);
        get_dword(a).is_some() && get_dword(a) == get_dword(b)
            || self.get_known_dword(a, index).is_some_and(|bits| Some(bits) == self.get_known_dword(b, index))
    }

    /// The condition and the arms of a select between two constants.
    fn match_select_of_constants(&self, value: Value) -> Option<(Value, u64, u64)> {
        let [condition, if_true, if_false] = self.match_op(value, Op::Select)?;
        Some((condition, self.get_constant(if_true)?, self.get_constant(if_false)?))
    }

    /// Applies an operation with a constant to both arms of a select of constants, if they stay inline constants.
    pub(super) fn fold_into_select(&mut self, op: &Op, ty: Ty, a: Value, b: Value) -> Option<Value> {
        let constant = self.get_constant(b).filter(|_| ty == Ty::B32)?;
        let (condition, if_true, if_false) = self.match_select_of_constants(a)?;
        let fold_arm =
            |arm| evaluate_op(op, ty, ty, [arm, constant, 0]).filter(|&bits| is_inline_integer((bits as i32).into()));
        Some(self.select(condition, fold_arm(if_true)?, fold_arm(if_false)?))
    }

    pub(super) fn simplify_select(&mut self, ty: Ty, condition: Value, a: Value, b: Value) -> Option<Value> {
        if a == b || self.get_constant(condition) == Some(1) || self.is_undef(b) || self.is_undef(condition) {
            return Some(a);
        }
        if self.get_constant(condition) == Some(0) || self.is_undef(a) {
            return Some(b);
        }
        if let Some((inverse, _)) = self.match_op_with_constant(condition, Op::Xor) {
            return Some(self.select(inverse, b, a));
        }
        if ty == Ty::Bool {
            return self.convert_select_to_logic(condition, a, b);
        }
        match (self.match_op(a, Op::Select), self.match_op(b, Op::Select)) {
            (Some([inner, a, _]), _) if inner == condition => return Some(self.select(condition, a, b)),
            (_, Some([inner, _, b])) if inner == condition => return Some(self.select(condition, a, b)),
            _ => {}
        }
        let node = &self.function[condition];
        let predicate = match node.op {
            Op::Compare(predicate) if *node.args == [a, b] => predicate,
            Op::Compare(predicate) if *node.args == [b, a] => predicate.to_swapped(),
            _ => return None,
        };
        let signed = predicate.is_signed();
        Some(match predicate.to_unsigned() {
            Predicate::Eq => b,
            Predicate::Ne => a,
            Predicate::LtU | Predicate::LeU => self.build_binary(Op::Min { signed }, a, b),
            _ => self.build_binary(Op::Max { signed }, a, b),
        })
    }

    fn convert_select_to_logic(&mut self, condition: Value, a: Value, b: Value) -> Option<Value> {
        let (op, is_inverted, other) = match (self.get_constant(a), self.get_constant(b)) {
            (Some(1), _) => (Op::Or, false, b),
            (_, Some(0)) => (Op::And, false, a),
            (Some(_), _) => (Op::And, true, b),
            (_, Some(_)) => (Op::Or, true, a),
            _ if a == condition => (Op::Or, false, b),
            _ if b == condition => (Op::And, false, a),
            _ => return None,
        };
        let condition = if is_inverted { self.not(condition) } else { condition };
        Some(self.build_binary(op, condition, other))
    }
}

//! Simplifies logic, shifts and bit fields.

use super::Builder;
use crate::ir::known_bits::{get_bit_width, make_low_mask};
use crate::ir::{Op, Ty, Value};

const LSHR: Op = Op::Shr { signed: false };
const ASHR: Op = Op::Shr { signed: true };
/// The maximum number of operations that [`Builder::simplify_demanded_bits`] bypasses.
const MAX_DEMANDED_BITS_DEPTH: usize = 6;

impl Builder<'_> {
    /// Returns an existing dword that equals `value` in the bits of `mask`, bypassing operations on the other bits.
    pub fn simplify_demanded_bits(&self, mut value: Value, mask: u64) -> Value {
        for _ in 0..MAX_DEMANDED_BITS_DEPTH {
            let node = &self.function[value];
            let find_other_operand = |is_neutral: &dyn Fn(Value) -> bool| {
                [(0, 1), (1, 0)].into_iter().find(|&(_, b)| is_neutral(node.args[b])).map(|(a, _)| node.args[a])
            };
            let inner = match node.op {
                Op::And => find_other_operand(&|arg| mask & !self.get_known_bits(arg).ones == 0),
                Op::Or | Op::Xor => find_other_operand(&|arg| mask & self.get_known_bits(arg).get_max_value() == 0),
                Op::BitField { offset: 0, width, .. } if mask >> width == 0 => Some(node.args[0]),
                Op::Pack16 if mask >> 16 == 0 => Some(node.args[0]),
                _ => None,
            };
            match inner {
                Some(inner) => value = inner,
                None => break,
            }
        }
        value
    }

    /// Rebuilds `op(a, constant)` as one operation if `a` is also an `op` with a constant.
    fn merge_constants(&mut self, op: Op, a: Value, constant: Value) -> Option<Value> {
        let [inner, inner_constant] =
            self.match_op(a, op).filter(|&[_, inner_constant]| self.get_constant(inner_constant).is_some())?;
        let merged = self.build_binary(op, inner_constant, constant);
        Some(self.build_binary(op, inner, merged))
    }

    fn are_complements(&self, ty: Ty, a: Value, b: Value) -> bool {
        let ones = make_low_mask(get_bit_width(ty));
        self.match_op_with_constant(a, Op::Xor) == Some((b, ones))
            || self.match_op_with_constant(b, Op::Xor) == Some((a, ones))
    }

    pub(super) fn simplify_and(&mut self, ty: Ty, a: Value, b: Value) -> Option<Value> {
        let (known_a, known_b) = (self.get_known_bits(a), self.get_known_bits(b));
        if a == b || known_a.get_max_value() & !known_b.ones == 0 {
            return Some(a);
        }
        if known_b.get_max_value() & !known_a.ones == 0 {
            return Some(b);
        }
        if self.are_complements(ty, a, b) {
            return Some(self.constant(ty, 0));
        }
        let mask = self.get_constant(b)?;
        let simplified = self.simplify_demanded_bits(a, mask);
        if simplified != a {
            return Some(self.and(simplified, b));
        }
        if let Some(merged) = self.merge_constants(Op::And, a, b) {
            return Some(merged);
        }
        let width = mask.trailing_ones();
        let (inner, offset, field_width) = self.match_bit_field(a).filter(|_| mask == make_low_mask(width))?;
        (width <= field_width).then(|| self.bit_field(inner, offset, width, false))
    }

    /// The source, offset and width of the field whose extension `value` is.
    fn match_bit_field(&self, value: Value) -> Option<(Value, u32, u32)> {
        let node = &self.function[value];
        match node.op {
            Op::Shr { .. } => {
                let offset = self.get_constant(node.args[1])? as u32 % 32;
                Some((node.args[0], offset, 32 - offset))
            }
            Op::BitField { offset, width, .. } => Some((node.args[0], offset.into(), width.into())),
            _ => None,
        }
    }

    pub(super) fn simplify_or(&mut self, ty: Ty, a: Value, b: Value) -> Option<Value> {
        let (known_a, known_b) = (self.get_known_bits(a), self.get_known_bits(b));
        if a == b || known_b.get_max_value() & !known_a.ones == 0 {
            return Some(a);
        }
        if known_a.get_max_value() & !known_b.ones == 0 {
            return Some(b);
        }
        if self.are_complements(ty, a, b) {
            return Some(self.constant(ty, u64::MAX));
        }
        if self.get_constant(b).is_some() {
            return self.merge_constants(Op::Or, a, b);
        }
        self.combine_shifts(a, b).or_else(|| self.combine_shifts(b, a))
    }

    /// Recognizes `upper | lower` as a funnel shift or a pair of halves.
    fn combine_shifts(&mut self, upper: Value, lower: Value) -> Option<Value> {
        let (high, left_amount) = self.match_op_with_constant(upper, Op::Shl)?;
        if let Some((low, 0xffff)) = self.match_op_with_constant(lower, Op::And).filter(|_| left_amount == 16) {
            return Some(self.pack16(low, high));
        }
        let (low, right_amount) = self.match_op_with_constant(lower, LSHR)?;
        (left_amount + right_amount == 32).then(|| self.funnel_shr(high, low, right_amount))
    }

    pub(super) fn simplify_xor(&mut self, ty: Ty, a: Value, b: Value) -> Option<Value> {
        if a == b {
            return Some(self.constant(ty, 0));
        }
        if let Some(constant) = self.get_constant(b) {
            let node = &self.function[a];
            return match node.op {
                _ if constant == 0 => Some(a),
                Op::Compare(predicate) => Some(self.compare(predicate.to_inverse(), node.args[0], node.args[1])),
                _ => self.merge_constants(Op::Xor, a, b),
            };
        }
        match self.match_op(b, Op::Xor) {
            Some([first, second]) if first == a => Some(second),
            Some([first, second]) if second == a => Some(first),
            _ => None,
        }
    }

    pub(super) fn simplify_shift(&mut self, op: Op, ty: Ty, a: Value, amount: Value) -> Option<Value> {
        let width = u64::from(get_bit_width(ty));
        if op == ASHR && self.get_known_bits(a).is_non_negative() {
            return Some(self.lshr(a, amount));
        }
        match self.get_constant(amount) {
            Some(0) => Some(a),
            Some(amount) if amount >= width => Some(self.build_binary(op, a, amount % width)),
            Some(amount) if ty == Ty::B64 => self.narrow_shift(op, a, amount as u32),
            Some(amount) if op == Op::Shl => self.simplify_shl(a, amount as u32),
            Some(amount) => self.simplify_shr(op, a, amount as u32),
            None => {
                let simplified = self.simplify_demanded_bits(amount, width - 1);
                (simplified != amount).then(|| self.build_binary(op, a, simplified))
            }
        }
    }

    /// Narrows a `B64` shift by a constant to one dword, if no bit crosses into the other.
    fn narrow_shift(&mut self, op: Op, a: Value, amount: u32) -> Option<Value> {
        if let Some((inner, inner_amount)) =
            self.match_op_with_constant(a, op).filter(|&(_, inner_amount)| inner_amount as u32 + amount < 64)
        {
            return Some(self.build_binary(op, inner, inner_amount as u32 + amount));
        }
        let (signed, known) = (op == ASHR, self.get_known_bits(a));
        let low = match op {
            Op::Shl if amount >= 32 => {
                let low = self.extract(a, 0);
                let dwords = [self.const_dword(0), self.shl(low, amount - 32)];
                return Some(self.reg_sequence(&dwords));
            }
            Op::Shl if known.fits_in(32 - amount, false) => self.extract(a, 0),
            Op::Shl => return None,
            _ if amount >= 32 => self.extract(a, 1),
            _ if known.fits_in(32, signed) => self.extract(a, 0),
            _ => return None,
        };
        let low = self.build_binary(op, low, amount % 32);
        Some(self.extend_to_b64(low, signed))
    }

    fn simplify_shl(&mut self, a: Value, amount: u32) -> Option<Value> {
        let simplified = self.simplify_demanded_bits(a, make_low_mask(32 - amount));
        if simplified != a {
            return Some(self.shl(simplified, amount));
        }
        if let Some((inner, inner_amount)) =
            self.match_op_with_constant(a, Op::Shl).filter(|&(_, inner_amount)| inner_amount as u32 + amount < 32)
        {
            return Some(self.shl(inner, inner_amount as u32 + amount));
        }
        let (inner, offset, width) = self.match_bit_field(a)?;
        (offset == amount && offset + width == 32).then(|| self.and(inner, u32::MAX << amount))
    }

    fn simplify_shr(&mut self, op: Op, a: Value, amount: u32) -> Option<Value> {
        let signed = op == ASHR;
        if signed && self.get_known_bits(a).sign_bits == 32 {
            return Some(a);
        }
        if let Some((inner, inner_amount)) = self.match_op_with_constant(a, op) {
            let total_amount = inner_amount as u32 + amount;
            return (signed || total_amount < 32).then(|| self.build_binary(op, inner, total_amount.min(31)));
        }
        if let Some((inner, mask)) = self.match_op_with_constant(a, Op::And) {
            let width = (mask >> amount).trailing_ones();
            if !signed && width > 0 && mask >> amount == make_low_mask(width) {
                return Some(self.bit_field(inner, amount, width, false));
            }
        }
        if let Op::BitField { offset, width, signed: is_field_signed } = self.function[a].op
            && signed == is_field_signed
            && amount < width.into()
        {
            let inner = self.function[a].args[0];
            return Some(self.bit_field(inner, u32::from(offset) + amount, u32::from(width) - amount, signed));
        }
        self.extract_field_from_source(a, amount, 32 - amount, signed)
    }

    pub(super) fn simplify_bit_field(&mut self, a: Value, offset: u32, width: u32, signed: bool) -> Option<Value> {
        let known = self.get_known_bits(a);
        if offset + width == 32 || known.fits_in(offset + width, signed) {
            return Some(self.build_binary(Op::Shr { signed }, a, offset));
        }
        if signed && known.zeros >> (offset + width - 1) & 1 == 1 {
            return Some(self.bit_field(a, offset, width, false));
        }
        if offset == 0 && !signed {
            return Some(self.and(a, make_low_mask(width)));
        }
        if let Some((inner, inner_offset, _)) = self.match_bit_field(a).filter(|field| offset + width <= field.2) {
            return Some(self.bit_field(inner, inner_offset + offset, width, signed));
        }
        self.extract_field_from_source(a, offset, width, signed)
    }

    /// Extracts the field directly from the source of the mask, shift or pack `a`.
    fn extract_field_from_source(&mut self, a: Value, offset: u32, width: u32, signed: bool) -> Option<Value> {
        let simplified = self.simplify_demanded_bits(a, make_low_mask(width) << offset);
        if simplified != a {
            return Some(self.bit_field(simplified, offset, width, signed));
        }
        let (inner, shift_amount) = match self.match_op(a, Op::Pack16) {
            Some([_, high]) => (high, 16),
            None => self.match_op_with_constant(a, Op::Shl)?,
        };
        let offset = offset.checked_sub(shift_amount as u32)?;
        Some(self.bit_field(inner, offset, width, signed))
    }

    pub(super) fn simplify_funnel_shift(&mut self, high: Value, low: Value, amount: Value) -> Option<Value> {
        let Some(bits) = self.get_constant(amount) else {
            let simplified = self.simplify_demanded_bits(amount, 31);
            return (simplified != amount).then(|| self.funnel_shr(high, low, simplified));
        };
        let bits = bits as u32 % 32;
        if bits == 0 || self.get_known_bits(high).count_trailing_zeros() >= bits {
            return Some(self.lshr(low, bits));
        }
        if self.get_known_bits(low).fits_in(bits, false) {
            return Some(self.shl(high, 32 - bits));
        }
        (self.match_op_with_constant(high, ASHR) == Some((low, 31))).then(|| self.ashr(low, bits))
    }

    pub(super) fn simplify_pack(&mut self, low: Value, high: Value) -> Option<Value> {
        if self.is_undef(high) {
            return Some(low);
        }
        let simplified = [low, high].map(|half| self.simplify_demanded_bits(half, 0xffff));
        if let Some((source, 16, 16)) = self.match_bit_field(simplified[1])
            && (self.is_undef(low) || self.simplify_demanded_bits(source, 0xffff) == simplified[0])
        {
            return Some(source);
        }
        if self.is_undef(low) || self.get_known_bits(low).count_trailing_zeros() >= 16 {
            return Some(self.shl(high, 16));
        }
        if self.get_known_bits(high).count_trailing_zeros() >= 16 {
            return Some(self.and(low, 0xffff));
        }
        (simplified != [low, high]).then(|| self.pack16(simplified[0], simplified[1]))
    }
}

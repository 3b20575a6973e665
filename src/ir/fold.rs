//! Constant folding.

use super::known_bits::{get_bit_width, make_low_mask, sign_extend};
use super::{FloatWidth, Op, Predicate, Ty};

impl FloatWidth {
    /// Returns the mask of the sign bit, or of both sign bits of a packed pair.
    pub fn get_sign_mask(self) -> u64 {
        match self {
            FloatWidth::Half => 0x8000,
            FloatWidth::PackedHalf => 0x8000_8000,
            FloatWidth::Single => 1 << 31,
            FloatWidth::Double => 1 << 63,
        }
    }
}

impl Predicate {
    pub fn is_signed(self) -> bool {
        matches!(self, Predicate::LtS | Predicate::LeS | Predicate::GtS | Predicate::GeS)
    }

    /// The unsigned predicate with the same relation.
    pub fn to_unsigned(self) -> Predicate {
        use Predicate::*;
        [Eq, Ne, LtU, LeU, GtU, GeU, LtU, LeU, GtU, GeU][self as usize]
    }

    /// Evaluates the predicate on the `width`-bit integers `a` and `b`.
    pub fn evaluate_constants(self, a: u64, b: u64, width: u32) -> bool {
        let order = if self.is_signed() { sign_extend(a, width).cmp(&sign_extend(b, width)) } else { a.cmp(&b) };
        match self.to_unsigned() {
            Predicate::Eq => order.is_eq(),
            Predicate::Ne => order.is_ne(),
            Predicate::LtU => order.is_lt(),
            Predicate::LeU => order.is_le(),
            Predicate::GtU => order.is_gt(),
            _ => order.is_ge(),
        }
    }
}

/// Returns the result of `op` for up to three arguments, the first of type `arg_ty`, if it depends only on them.
pub fn evaluate_op(op: &Op, ty: Ty, arg_ty: Ty, [a, b, c]: [u64; 3]) -> Option<u64> {
    let width = get_bit_width(ty);
    let extend_dword = |bits: u64, signed: bool| if signed { sign_extend(bits, 32) } else { bits as i64 };
    let multiply_args = |signed| extend_dword(a, signed).wrapping_mul(extend_dword(b, signed)) as u64;
    let get_count_or_all_ones = |count: u32| if a == 0 { u64::MAX } else { count.into() };
    let bits = match *op {
        Op::Extract(index) => a >> (32 * index),
        Op::RegSequence if ty == Ty::B64 => a | b << 32,
        Op::Add => a.wrapping_add(b),
        Op::Sub => a.wrapping_sub(b),
        Op::Mul | Op::Mul24 { .. } => multiply_args(false),
        Op::MulHigh { signed } => multiply_args(signed) >> 32,
        Op::MulWide { signed } => multiply_args(signed),
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Shl => a << (b as u32 % width),
        Op::Shr { signed: false } => a >> (b as u32 % width),
        Op::Shr { signed: true } => (sign_extend(a, width) >> (b as u32 % width)) as u64,
        Op::FunnelShr => (a << 32 | b) >> (c % 32),
        Op::BitField { offset, width, signed: true } => sign_extend(a >> offset, width.into()) as u64,
        Op::BitField { offset, width, signed: false } => a >> offset & make_low_mask(width.into()),
        Op::Pack16 => a & 0xffff | b << 16,
        Op::Min { signed } => extend_dword(a, signed).min(extend_dword(b, signed)) as u64,
        Op::Max { signed } => extend_dword(a, signed).max(extend_dword(b, signed)) as u64,
        Op::PopCount => a.count_ones().into(),
        Op::LeadingZeros => get_count_or_all_ones((a as u32).leading_zeros()),
        Op::TrailingZeros => get_count_or_all_ones(a.trailing_zeros()),
        Op::BitReverse => (a as u32).reverse_bits().into(),
        Op::Compare(predicate) => predicate.evaluate_constants(a, b, get_bit_width(arg_ty)).into(),
        Op::Select => [c, b][a as usize],
        Op::FloatNeg(format) => a ^ format.get_sign_mask(),
        Op::FloatAbs(format) => a & !format.get_sign_mask(),
        Op::ReadFirstLane | Op::ReadLane | Op::PreferScalar | Op::TemporalDivergenceCopy | Op::Freeze => a,
        Op::Ballot if a == 0 => 0,
        _ => return None,
    };
    Some(bits & make_low_mask(width))
}

//! Known-bits analysis, after LLVM's `KnownBits`. The bits of a value follow from those of its arguments.

use super::{Function, Input, Op, Ty, Value};
use crate::target::{Subtarget, convention};

/// The known bits of a `Bool`, a `B32` or a `B64`. Nothing is known about wider values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KnownBits {
    pub zeros: u64,
    pub ones: u64,
    /// The number of leading bits that equal the sign bit, including the sign bit.
    pub sign_bits: u8,
    width: u8,
}

/// The mask of the lowest `bits` bits.
pub const fn make_low_mask(bits: u32) -> u64 {
    if bits >= 64 { u64::MAX } else { (1 << bits) - 1 }
}

/// Sign-extends the lowest `bits` bits of `value`.
pub const fn sign_extend(value: u64, bits: u32) -> i64 {
    (value << (64 - bits)) as i64 >> (64 - bits)
}

/// The width of a `Bool`, `B32` or `B64`, and 64 for any other type.
pub fn get_bit_width(ty: Ty) -> u32 {
    match ty {
        Ty::Bool => 1,
        Ty::B32 => 32,
        _ => 64,
    }
}

/// An upper bound on the width of a private address on every GPU.
const PRIVATE_ADDRESS_BITS: u32 = 24;

impl KnownBits {
    fn new(width: u32, zeros: u64, ones: u64) -> Self {
        let (zeros, ones) = (zeros & make_low_mask(width), ones & make_low_mask(width));
        let count_leading_ones = |bits: u64| (bits << (64 - width)).leading_ones();
        KnownBits {
            zeros,
            ones,
            sign_bits: count_leading_ones(zeros).max(count_leading_ones(ones)).max(1) as u8,
            width: width as u8,
        }
    }

    pub fn new_unknown(ty: Ty) -> Self {
        Self::new(get_bit_width(ty), 0, 0)
    }

    /// A value whose lowest `zero_count` bits are zero.
    pub fn with_trailing_zeros(ty: Ty, zero_count: u32) -> Self {
        Self::new(get_bit_width(ty), make_low_mask(zero_count), 0)
    }

    fn from_constant(width: u32, bits: u64) -> Self {
        Self::new(width, !bits, bits)
    }

    fn from_max_value(width: u32, max: u64) -> Self {
        Self::new(width, !make_low_mask(64 - max.leading_zeros()), 0)
    }

    fn with_sign_bits(self, sign_bits: u32) -> Self {
        KnownBits { sign_bits: self.sign_bits.max(sign_bits.min(self.width()) as u8), ..self }
    }

    fn width(self) -> u32 {
        self.width.into()
    }

    pub fn get_constant(self) -> Option<u64> {
        (self.zeros | self.ones == make_low_mask(self.width())).then_some(self.ones)
    }

    /// The largest unsigned value, which is also the mask of the bits that may be set.
    pub fn get_max_value(self) -> u64 {
        !self.zeros & make_low_mask(self.width())
    }

    /// The smallest and the largest signed value.
    pub fn get_signed_range(self) -> (i64, i64) {
        let sign = 1 << (self.width() - 1);
        let min = sign_extend(self.ones | (sign & !self.zeros), self.width());
        let max = sign_extend(self.get_max_value() & !(sign & !self.ones), self.width());
        let bound = make_low_mask(self.count_significant_bits() - 1) as i64;
        (min.max(!bound), max.min(bound))
    }

    /// The number of bits needed for the value as an unsigned integer.
    pub fn count_active_bits(self) -> u32 {
        64 - self.get_max_value().leading_zeros()
    }

    /// The number of bits needed for the value as a signed integer.
    pub fn count_significant_bits(self) -> u32 {
        self.width() + 1 - u32::from(self.sign_bits)
    }

    /// Whether the value is the extension of its lowest `bits` bits.
    pub fn fits_in(self, bits: u32, signed: bool) -> bool {
        bits >= if signed { self.count_significant_bits() } else { self.count_active_bits() }
    }

    pub fn count_trailing_zeros(self) -> u32 {
        self.zeros.trailing_ones()
    }

    pub fn is_non_negative(self) -> bool {
        self.count_active_bits() < self.width()
    }

    /// The bits known in both: those of a value that is either `self` or `other`.
    pub fn intersect_with(self, other: Self) -> Self {
        self.combine_bitwise(other, self.zeros & other.zeros, self.ones & other.ones)
    }

    /// The bits known in either, when `self` and `other` describe the same value.
    pub fn union_with(self, other: Self) -> Self {
        Self::new(self.width(), self.zeros | other.zeros, self.ones | other.ones)
            .with_sign_bits(self.sign_bits.max(other.sign_bits).into())
    }

    fn combine_bitwise(self, other: Self, zeros: u64, ones: u64) -> Self {
        Self::new(self.width(), zeros, ones).with_sign_bits(self.sign_bits.min(other.sign_bits).into())
    }

    fn not(self) -> Self {
        KnownBits { zeros: self.ones, ones: self.zeros, ..self }
    }

    /// A bit of a sum is known where both terms are, and the smallest and largest sums agree on the carry into it.
    fn add(self, other: Self, carry: u64) -> Self {
        let max_sum = self.get_max_value().wrapping_add(other.get_max_value()).wrapping_add(carry);
        let min_sum = self.ones.wrapping_add(other.ones).wrapping_add(carry);
        let carries = !(max_sum ^ self.get_max_value() ^ other.get_max_value()) | (min_sum ^ self.ones ^ other.ones);
        let known_mask = (self.zeros | self.ones) & (other.zeros | other.ones) & carries;
        Self::new(self.width(), !min_sum & known_mask, min_sum & known_mask)
            .with_sign_bits(u32::from(self.sign_bits.min(other.sign_bits)) - 1)
    }

    fn multiply(self, other: Self) -> Self {
        let width = self.width();
        let high = Self::from_max_value(width, self.get_max_value().saturating_mul(other.get_max_value()));
        Self::new(width, high.zeros | make_low_mask(self.count_trailing_zeros() + other.count_trailing_zeros()), 0)
            .with_sign_bits((width + 1).saturating_sub(self.count_significant_bits() + other.count_significant_bits()))
    }

    fn shift_left(self, amount: u32) -> Self {
        Self::new(self.width(), self.zeros << amount | make_low_mask(amount), self.ones << amount)
            .with_sign_bits(u32::from(self.sign_bits).saturating_sub(amount))
    }

    /// `bits` bits from `offset`, extended to `width`.
    fn extract_field(self, offset: u32, bits: u32, signed: bool, width: u32) -> Self {
        let (zeros, ones) = (self.zeros >> offset, self.ones >> offset);
        if signed {
            let significant_bits = bits.min(self.count_significant_bits().saturating_sub(offset).max(1));
            Self::new(width, sign_extend(zeros, bits) as u64, sign_extend(ones, bits) as u64)
                .with_sign_bits(width + 1 - significant_bits)
        } else {
            Self::new(width, zeros | !make_low_mask(bits), ones & make_low_mask(bits))
        }
    }

    /// Concatenates `bits` bits of `low` and of `high`.
    fn concatenate_halves(low: Self, high: Self, bits: u32) -> Self {
        let concatenate_masks = |low: u64, high: u64| low & make_low_mask(bits) | high << bits;
        Self::new(2 * bits, concatenate_masks(low.zeros, high.zeros), concatenate_masks(low.ones, high.ones))
    }

    /// The known bits of the result of `op`. `get_known_bits` returns those of an argument.
    pub fn from_op(
        function: &Function,
        op: &Op,
        ty: Ty,
        args: &[Value],
        get_known_bits: impl Fn(Value) -> KnownBits,
    ) -> Self {
        let width = get_bit_width(ty);
        let get_arg = |index: usize| get_known_bits(args[index]);
        let get_shift_amount =
            |index: usize| get_arg(index).get_constant().map(|shift_amount| shift_amount as u32 % width);
        let compute_wide_product =
            |signed| get_arg(0).extract_field(0, 32, signed, 64).multiply(get_arg(1).extract_field(0, 32, signed, 64));
        match *op {
            Op::Const(bits) => Self::from_constant(width, bits),
            Op::Extract(index) if function[args[0]].ty == Ty::B64 => {
                get_arg(0).extract_field(32 * u32::from(index), 32, true, 32)
            }
            Op::RegSequence if ty == Ty::B64 => {
                let high = &function[args[1]];
                let is_sign_extension = high.op == Op::Shr { signed: true }
                    && high.args[0] == args[0]
                    && function.get_constant(high.args[1]) == Some(31);
                let sign_bits = if is_sign_extension { 32 + get_arg(0).sign_bits } else { get_arg(1).sign_bits };
                Self::concatenate_halves(get_arg(0), get_arg(1), 32).with_sign_bits(sign_bits.into())
            }
            Op::Phi => args
                .iter()
                .map(|&arg| get_known_bits(arg))
                .reduce(Self::intersect_with)
                .unwrap_or(Self::new_unknown(ty)),
            Op::Input(Input::WorkItemId(axis)) => {
                let size = function.max_group_size.map_or(Subtarget::MAX_GROUP_SIZE, |sizes| sizes[usize::from(axis)]);
                Self::from_max_value(32, size.saturating_sub(1).into())
            }
            Op::StackAddress(slot) => {
                let alignment_mask = u64::from(function.stack_slots[slot].align.saturating_sub(1));
                Self::new(32, !make_low_mask(PRIVATE_ADDRESS_BITS) | alignment_mask, 0)
            }
            Op::Input(Input::FrameBase) | Op::StackPointer => {
                Self::new(32, !make_low_mask(PRIVATE_ADDRESS_BITS) | u64::from(convention::STACK_ALIGN - 1), 0)
            }
            Op::Add => get_arg(0).add(get_arg(1), 0),
            Op::Sub => get_arg(0).add(get_arg(1).not(), 1),
            Op::Mul | Op::Mul24 { .. } => get_arg(0).multiply(get_arg(1)),
            Op::MulHigh { signed } => compute_wide_product(signed).extract_field(32, 32, true, 32),
            Op::MulWide { signed } => compute_wide_product(signed),
            Op::And => get_arg(0).combine_bitwise(
                get_arg(1),
                get_arg(0).zeros | get_arg(1).zeros,
                get_arg(0).ones & get_arg(1).ones,
            ),
            Op::Or => get_arg(0).combine_bitwise(
                get_arg(1),
                get_arg(0).zeros & get_arg(1).zeros,
                get_arg(0).ones | get_arg(1).ones,
            ),
            Op::Xor => {
                let (a, b) = (get_arg(0), get_arg(1));
                a.combine_bitwise(b, a.zeros & b.zeros | a.ones & b.ones, a.zeros & b.ones | a.ones & b.zeros)
            }
            Op::Shl => match get_shift_amount(1) {
                Some(shift_amount) => get_arg(0).shift_left(shift_amount),
                None => {
                    let max_active_bits = get_arg(0).count_active_bits() + get_arg(1).get_max_value() as u32 % width;
                    Self::new(
                        width,
                        !make_low_mask(max_active_bits) | make_low_mask(get_arg(0).count_trailing_zeros()),
                        0,
                    )
                }
            },
            Op::Shr { signed } => match get_shift_amount(1) {
                Some(shift_amount) => get_arg(0).extract_field(shift_amount, width - shift_amount, signed, width),
                None if signed => {
                    Self::from_max_value(width, get_arg(0).get_max_value()).with_sign_bits(get_arg(0).sign_bits.into())
                }
                None => Self::from_max_value(width, get_arg(0).get_max_value()),
            },
            Op::FunnelShr => match get_shift_amount(2) {
                Some(shift_amount) => {
                    Self::concatenate_halves(get_arg(1), get_arg(0), 32).extract_field(shift_amount, 32, false, 32)
                }
                None => Self::new_unknown(ty),
            },
            Op::BitField { offset, width, signed } => get_arg(0).extract_field(offset.into(), width.into(), signed, 32),
            Op::Pack16 => Self::concatenate_halves(get_arg(0), get_arg(1), 16),
            Op::Min { signed: false } => {
                let (common, bound) = (
                    get_arg(0).intersect_with(get_arg(1)),
                    Self::from_max_value(32, get_arg(0).get_max_value().min(get_arg(1).get_max_value())),
                );
                Self::new(32, common.zeros | bound.zeros, common.ones)
            }
            Op::Max { signed: true } if get_arg(0).is_non_negative() || get_arg(1).is_non_negative() => {
                let max_value = get_arg(0).get_signed_range().1.max(get_arg(1).get_signed_range().1);
                Self::from_max_value(32, max_value as u64)
            }
            Op::Min { .. } | Op::Max { .. } => get_arg(0).intersect_with(get_arg(1)),
            Op::PopCount => Self::from_max_value(32, 32),
            Op::LeadingZeros | Op::TrailingZeros => Self::new_unknown(ty).with_sign_bits(27),
            Op::Select => get_arg(1).intersect_with(get_arg(2)),
            Op::ReadFirstLane | Op::PreferScalar | Op::TemporalDivergenceCopy | Op::Freeze => get_arg(0),
            Op::Load(access) if access.bytes < 4 => {
                Self::new_unknown(ty).extract_field(0, 8 * u32::from(access.bytes), access.signed, 32)
            }
            _ => Self::new_unknown(ty),
        }
    }
}

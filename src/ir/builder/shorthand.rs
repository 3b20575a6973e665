//! Builder methods for the common operations. Any operand but the first may be an integer constant.

use super::Builder;
use crate::ir::{Op, Predicate, Ty, Value};

/// A value, or the bits of a constant whose type the operation determines.
pub trait Operand: Copy {
    fn to_value(self, builder: &mut Builder, ty: Ty) -> Value;
}

impl Operand for Value {
    fn to_value(self, _: &mut Builder, _: Ty) -> Value {
        self
    }
}

macro_rules! impl_constant_operands {
    ($($number:ty),*) => {$(
        impl Operand for $number {
            fn to_value(self, builder: &mut Builder, ty: Ty) -> Value {
                builder.constant(ty, self as u64)
            }
        }
    )*};
}
impl_constant_operands!(i32, u32, i64, u64);

macro_rules! define_binary_operations {
    ($($name:ident => $op:expr),*) => {$(
        pub fn $name(&mut self, a: Value, b: impl Operand) -> Value {
            self.build_binary($op, a, b)
        }
    )*};
}

impl Builder<'_> {
    pub fn const_dword(&mut self, bits: u32) -> Value {
        self.constant(Ty::B32, bits.into())
    }

    pub fn const_bool(&mut self, value: bool) -> Value {
        self.constant(Ty::Bool, value.into())
    }

    /// An operation whose value has the type of its argument.
    pub fn build_unary(&mut self, op: Op, a: Value) -> Value {
        self.build_node(op, self.get_type(a), &[a])
    }

    /// An operation whose value has the type of its first argument.
    pub fn build_binary(&mut self, op: Op, a: Value, b: impl Operand) -> Value {
        let ty = self.get_type(a);
        let b = b.to_value(self, if matches!(op, Op::Shl | Op::Shr { .. }) { Ty::B32 } else { ty });
        self.build_node(op, ty, &[a, b])
    }

    define_binary_operations!(
        add => Op::Add, sub => Op::Sub, mul => Op::Mul, and => Op::And, or => Op::Or, xor => Op::Xor, shl => Op::Shl,
        lshr => Op::Shr { signed: false }, ashr => Op::Shr { signed: true }, pack16 => Op::Pack16
    );

    pub fn not(&mut self, a: Value) -> Value {
        self.xor(a, -1)
    }

    pub fn negate(&mut self, a: Value) -> Value {
        let zero = self.constant(self.get_type(a), 0);
        self.sub(zero, a)
    }

    pub fn mul_wide(&mut self, a: Value, b: impl Operand, signed: bool) -> Value {
        let b = b.to_value(self, Ty::B32);
        self.build_node(Op::MulWide { signed }, Ty::B64, &[a, b])
    }

    pub fn funnel_shr(&mut self, high: Value, low: Value, amount: impl Operand) -> Value {
        let amount = amount.to_value(self, Ty::B32);
        self.build_node(Op::FunnelShr, Ty::B32, &[high, low, amount])
    }

    /// `width` bits from `offset`, extended to a dword.
    pub fn bit_field(&mut self, a: Value, offset: u32, width: u32, signed: bool) -> Value {
        self.build_unary(Op::BitField { offset: offset as u8, width: width as u8, signed }, a)
    }

    pub fn compare(&mut self, predicate: Predicate, a: Value, b: impl Operand) -> Value {
        let b = b.to_value(self, self.get_type(a));
        self.build_node(Op::Compare(predicate), Ty::Bool, &[a, b])
    }

    /// Selects between two values of any width, a dword at a time. Constants are dwords.
    pub fn select(&mut self, condition: Value, if_true: impl Operand, if_false: impl Operand) -> Value {
        let if_true = if_true.to_value(self, Ty::B32);
        let ty = self.get_type(if_true);
        let if_false = if_false.to_value(self, ty);
        if ty.count_dwords() <= 1 {
            return self.build_node(Op::Select, ty, &[condition, if_true, if_false]);
        }
        let select_dword = |index| {
            let (if_true, if_false) = (self.extract(if_true, index), self.extract(if_false, index));
            self.build_node(Op::Select, Ty::B32, &[condition, if_true, if_false])
        };
        let dwords: smallvec::SmallVec<Value, 4> = (0..ty.count_dwords()).map(select_dword).collect();
        self.reg_sequence(&dwords)
    }

    pub fn extract(&mut self, source: Value, index: usize) -> Value {
        self.build_node(Op::Extract(index as u8), Ty::B32, &[source])
    }

    /// The low and the high dword of a `B64`.
    pub fn split_halves(&mut self, source: Value) -> [Value; 2] {
        [self.extract(source, 0), self.extract(source, 1)]
    }

    pub fn reg_sequence(&mut self, dwords: &[Value]) -> Value {
        self.build_node(Op::RegSequence, Ty::Dwords(dwords.len() as u8), dwords)
    }

    /// Sign- or zero-extends the dword `low`.
    pub fn extend_to_b64(&mut self, low: Value, signed: bool) -> Value {
        let high = if signed { self.ashr(low, 31) } else { self.const_dword(0) };
        self.reg_sequence(&[low, high])
    }
}

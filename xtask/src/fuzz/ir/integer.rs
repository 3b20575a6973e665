//! Generates random integer operations, guarded so that none produces poison.

use super::Generator;
use super::builder::Value;
use super::types::{I1, Scalar, Type};

impl Generator {
    pub(super) fn generate_integer_operation(&mut self, ty: Type, depth: u32) -> Value {
        let left = self.generate_value(ty, depth);
        let kind = if ty.get_element_bits() == 1 { 0 } else { self.rng.sample_below(40) };
        match kind {
            0..16 => {
                let op = self.rng.choose(&["add", "add", "add", "sub", "sub", "mul", "and", "or", "xor", "xor"]);
                let right = self.generate_operand(ty, depth);
                if self.rng.sample_bool(20) {
                    self.emit_binary(op, &right, &left)
                } else {
                    self.emit_binary(op, &left, &right)
                }
            }
            16..22 => {
                let (op, amount) = (self.rng.choose(&["shl", "lshr", "ashr"]), self.generate_shift_amount(ty, depth));
                self.emit_binary(op, &left, &amount)
            }
            22..25 => self.narrow_value(&left),
            25..28 => self.generate_narrow_arithmetic(&left, depth),
            // A wide division expands to many instructions for each element.
            28..30 if ty.element_count * ty.get_element_bits() <= 128 => self.generate_division(&left, depth),
            30..33 => self.generate_isel_pattern(&left, depth),
            _ => self.generate_integer_intrinsic(&left, depth),
        }
    }

    fn generate_shift_amount(&mut self, ty: Type, depth: u32) -> Value {
        if self.rng.sample_bool(60) {
            let amount =
                if self.rng.sample_bool(40) { 8 * self.rng.sample_below(16) } else { self.rng.sample_below(128) };
            return Value::from_bits(ty, amount % ty.get_element_bits());
        }
        let amount = self.generate_value(ty, depth);
        self.emit_modulo(&amount, ty.get_element_bits())
    }

    /// Returns `value` with its high bits known to be zeros or sign bits.
    fn narrow_value(&mut self, value: &Value) -> Value {
        let width = value.ty.get_element_bits();
        let kept_bits = if self.rng.sample_bool(70) {
            self.rng.choose(&[8, 16, 23, 24, 25, 31, 32, 33])
        } else {
            self.rng.sample_range(1..=width)
        };
        let dropped_bits = width.saturating_sub(kept_bits).max(1);
        match self.rng.sample_below(4) {
            0 => self.emit_binary_constant("and", value, u128::MAX >> (128 - width + dropped_bits)),
            1 => self.emit_binary_constant("lshr", value, dropped_bits),
            2 => self.emit_binary_constant("ashr", value, dropped_bits),
            _ => {
                let low = self.emit_cast("trunc", value, value.ty.with_scalar(Scalar::Int(width - dropped_bits)));
                self.emit_cast("sext", &low, value.ty)
            }
        }
    }

    /// Generates a product or a sum for which a narrower instruction may be selected.
    fn generate_narrow_arithmetic(&mut self, left: &Value, depth: u32) -> Value {
        let right = self.generate_operand(left.ty, depth);
        if left.ty.get_element_bits() > 2 && self.rng.sample_bool(25) {
            let (left, right) =
                (self.emit_binary_constant("lshr", left, 2u32), self.emit_binary_constant("lshr", &right, 2u32));
            let op = self.rng.choose(&["add nuw", "add nsw", "add nuw nsw", "sub nsw"]);
            return self.emit_binary(op, &left, &right);
        }
        let (left, right) = (self.narrow_value(left), self.narrow_value(&right));
        let product = self.emit_binary("mul", &left, &right);
        if self.rng.sample_bool(50) {
            return product;
        }
        let addend = self.generate_operand(left.ty, depth);
        self.emit_binary("add", &product, &addend)
    }

    fn generate_division(&mut self, dividend: &Value, depth: u32) -> Value {
        let ty = dividend.ty;
        let dividend = if self.rng.sample_bool(30) { self.narrow_value(dividend) } else { dividend.clone() };
        let op = self.rng.choose(&["udiv", "urem", "sdiv", "srem"]);
        if ty.get_element_bits() >= 8 && self.rng.sample_bool(40) {
            let magnitude = (self.rng.sample_bits()
                >> (129 - ty.get_element_bits())
                >> self.rng.sample_below(ty.get_element_bits()))
            .max(2);
            let magnitude = self.rng.choose(&[magnitude, magnitude, 1 << magnitude.ilog2(), 3, 7, 10]);
            let divisor = if self.rng.sample_bool(20) { magnitude.wrapping_neg() } else { magnitude };
            return self.emit_binary_constant(op, &dividend, divisor);
        }
        let divisor = self.generate_value(ty, depth);
        let divisor = if self.rng.sample_bool(60) { self.narrow_value(&divisor) } else { divisor };
        let one = Value::from_bits(ty, 1u32);
        let safe_divisor = if op.starts_with('u') {
            if self.rng.sample_bool(50) {
                self.emit_binary("or", &divisor, &one)
            } else {
                self.emit_intrinsic(ty, "umax", &[&divisor, &one])
            }
        } else {
            // Neither 0 nor -1.
            let next = self.emit_binary("add", &divisor, &one);
            let is_unsafe = self.emit_compare("ule", &next, &one);
            self.emit_select(&is_unsafe, &one, &divisor)
        };
        self.emit_binary(op, &dividend, &safe_divisor)
    }

    /// Generates a pattern that instruction selection tends to match as one instruction.
    fn generate_isel_pattern(&mut self, left: &Value, depth: u32) -> Value {
        let ty = left.ty;
        let right = self.generate_value(ty, depth);
        match self.rng.sample_below(7) {
            0 if ty.get_element_bits() <= 64 && ty.element_count <= 4 => {
                let (wide, extension) =
                    (ty.with_scalar(Scalar::Int(2 * ty.get_element_bits())), self.rng.choose(&["zext", "sext"]));
                let (left, right) = (self.emit_cast(extension, left, wide), self.emit_cast(extension, &right, wide));
                let product = self.emit_binary("mul", &left, &right);
                let high = self.emit_binary_constant("lshr", &product, ty.get_element_bits());
                self.emit_cast("trunc", &high, ty)
            }
            1 => {
                let mask = self.generate_operand(ty, depth);
                let inverse = self.emit_binary_constant("xor", &mask, u128::MAX);
                let (left, right) = (self.emit_binary("and", left, &mask), self.emit_binary("and", &right, &inverse));
                let op = self.rng.choose(&["or", "or disjoint", "xor", "add"]);
                self.emit_binary(op, &left, &right)
            }
            2 => {
                let (op, amount) = (self.rng.choose(&["lshr", "ashr", "shl"]), self.generate_shift_amount(ty, 0));
                let shifted = self.emit_binary(op, left, &amount);
                self.narrow_value(&shifted)
            }
            3 => {
                let amount = self.generate_shift_amount(ty, 0);
                let (shifted, op) = (self.emit_binary("shl", left, &amount), self.rng.choose(&["add", "or", "xor"]));
                self.emit_binary(op, &shifted, &right)
            }
            4 => {
                let (inverse, op) =
                    (self.emit_binary_constant("xor", &right, u128::MAX), self.rng.choose(&["and", "or", "xor"]));
                self.emit_binary(op, left, &inverse)
            }
            5 => {
                let predicate = self.rng.choose(&["ult", "ugt", "slt", "sge"]);
                let condition = self.emit_compare(predicate, left, &right);
                self.emit_select(&condition, left, &right)
            }
            _ => {
                let (low, high) = (self.generate_operand(ty, 0), self.generate_operand(ty, 0));
                let clamps = ["smin", "smax", "umin", "umax"];
                let (first, second) = (self.rng.choose(&clamps), self.rng.choose(&clamps));
                let clamped = self.emit_intrinsic(ty, first, &[left, &low]);
                self.emit_intrinsic(ty, second, &[&clamped, &high])
            }
        }
    }

    fn generate_integer_intrinsic(&mut self, left: &Value, depth: u32) -> Value {
        let ty = left.ty;
        let is_poison_flag = Value::from_bits(I1, 0u32);
        match self.rng.sample_below(12) {
            0 if ty.get_element_bits().is_multiple_of(16) => self.emit_intrinsic(ty, "bswap", &[left]),
            0 | 1 => {
                let name = self.rng.choose(&["ctpop", "bitreverse"]);
                self.emit_intrinsic(ty, name, &[left])
            }
            2 | 3 => {
                let name = self.rng.choose(&["abs", "ctlz", "cttz"]);
                self.emit_intrinsic(ty, name, &[left, &is_poison_flag])
            }
            4 | 5 => {
                let low = if self.rng.sample_bool(50) { left.clone() } else { self.generate_value(ty, depth) };
                let (amount, name) = (self.generate_operand(ty, depth), self.rng.choose(&["fshl", "fshr"]));
                self.emit_intrinsic(ty, name, &[left, &low, &amount])
            }
            6 => {
                let (right, name) = (
                    self.generate_operand(ty, depth),
                    self.rng.choose(&["uadd", "sadd", "usub", "ssub", "umul", "smul"]),
                );
                let flag_type = ty.with_scalar(Scalar::Int(1));
                let pair_type = format!("{{ {ty}, {flag_type} }}");
                let result_pair =
                    self.emit_untyped(format_args!("call {pair_type} @llvm.{name}.with.overflow({left}, {right})"));
                let result = self.emit_value(ty, format_args!("extractvalue {pair_type} {result_pair}, 0"));
                let overflow = self.emit_value(flag_type, format_args!("extractvalue {pair_type} {result_pair}, 1"));
                let carry = self.convert_value(&overflow, ty);
                self.emit_binary("add", &result, &carry)
            }
            _ => {
                let names =
                    ["smin", "smax", "umin", "umax", "uadd.sat", "sadd.sat", "usub.sat", "ssub.sat", "scmp", "ucmp"];
                let (right, name) = (self.generate_operand(ty, depth), self.rng.choose(&names));
                self.emit_intrinsic(ty, name, &[left, &right])
            }
        }
    }
}

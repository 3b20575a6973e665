//! Generates random float operations, each with exactly one correct result.
//!
//! IEEE 754 leaves the bits of a NaN and the sign of `minnum(0, -0)` unspecified, so neither may reach the output.

use super::Generator;
use super::builder::Value;
use super::types::{Scalar, Type};

impl Generator {
    pub(super) fn generate_float_operation(&mut self, ty: Type, depth: u32) -> Value {
        let left = self.generate_value(ty, depth);
        // The host rounds the rarer bfloat operations twice.
        let kind_count = if ty.scalar == Scalar::BFloat { 20 } else { 32 };
        match self.rng.sample_below(kind_count) {
            0..14 => {
                let (op, right) = (self.rng.choose(&["fadd", "fsub", "fmul"]), self.generate_operand(ty, depth));
                if self.rng.sample_bool(20) {
                    self.emit_binary(op, &right, &left)
                } else {
                    self.emit_binary(op, &left, &right)
                }
            }
            14 | 15 => self.emit_value(ty, format_args!("fneg {left}")),
            16 | 17 => self.emit_intrinsic(ty, "fabs", &[&left]),
            18 => {
                let sign = self.generate_value(ty, depth);
                let sign = self.replace_nan(&sign, 1.0);
                self.emit_intrinsic(ty, "copysign", &[&left, &sign])
            }
            19..22 if ty.element_count <= 4 => {
                let op = if self.rng.sample_bool(8) { "frem" } else { "fdiv" };
                let (first, second) = (self.generate_operand(ty, depth), left);
                if self.rng.sample_bool(50) {
                    self.emit_binary(op, &first, &second)
                } else {
                    self.emit_binary(op, &second, &first)
                }
            }
            22 if ty.element_count <= 4 => {
                let magnitude = if self.rng.sample_bool(80) { self.emit_intrinsic(ty, "fabs", &[&left]) } else { left };
                self.emit_intrinsic(ty, "sqrt", &[&magnitude])
            }
            19..26 if ty.scalar != Scalar::BFloat => {
                let (factor, addend) = (self.generate_operand(ty, depth), self.generate_operand(ty, depth));
                self.emit_intrinsic(ty, "fma", &[&left, &factor, &addend])
            }
            26 | 27 => {
                let name = self.rng.choose(&["floor", "ceil", "trunc", "rint", "nearbyint", "round", "roundeven"]);
                self.emit_intrinsic(ty, name, &[&left])
            }
            28 => {
                let exponent = self.generate_value(ty.with_scalar(Scalar::Int(32)), 0);
                let shift = self.rng.choose(&[0u32, 20, 24, 27, 28]);
                let exponent = self.emit_binary_constant("ashr", &exponent, shift);
                self.emit_intrinsic(ty, "ldexp", &[&left, &exponent])
            }
            _ => self.generate_min_max(&left, depth),
        }
    }

    fn generate_min_max(&mut self, left: &Value, depth: u32) -> Value {
        let ty = left.ty;
        let right = self.generate_operand(ty, depth);
        let name = self.rng.choose(&[
            "minnum",
            "maxnum",
            "minnum",
            "maxnum",
            "minimum",
            "maximum",
            "minimumnum",
            "maximumnum",
        ]);
        if !matches!(name, "minnum" | "maxnum") {
            return self.emit_intrinsic(ty, name, &[left, &right]);
        }
        // Targets differ in their handling of signalling NaNs. Adding zero turns a negative zero into a positive one.
        let (left, right) = (self.replace_nan(left, f64::NAN), self.replace_nan(&right, f64::NAN));
        let extremum = self.emit_intrinsic(ty, name, &[&left, &right]);
        self.emit_binary("fadd", &extremum, &Value::from_float(ty, 0.0))
    }

    fn replace_nan(&mut self, value: &Value, replacement: f64) -> Value {
        let is_nan = self.emit_compare("uno", value, value);
        self.emit_select(&is_nan, &Value::from_float(value.ty, replacement), value)
    }

    /// Replaces a NaN by a fixed number, so that the bits of `value` are defined.
    pub(super) fn canonicalize_nan(&mut self, value: &Value) -> Value {
        if value.ty.is_float() { self.replace_nan(value, -3.0) } else { value.clone() }
    }

    /// Returns the bits of `value` as integers of the same width.
    pub(super) fn emit_bitcast_to_int(&mut self, value: &Value) -> Value {
        let defined = self.canonicalize_nan(value);
        self.emit_cast("bitcast", &defined, value.ty.as_int())
    }

    /// Converts `value` to `ty` element by element. At least one of the two is a float type.
    pub(super) fn convert_float(&mut self, value: &Value, ty: Type) -> Value {
        let source_type = value.ty;
        let involves_scalar = |scalar| source_type.scalar == scalar || ty.scalar == scalar;
        if source_type.is_float() != ty.is_float()
            && source_type.get_element_bits() == ty.get_element_bits()
            && self.rng.sample_bool(30)
        {
            return if ty.is_int() { self.emit_bitcast_to_int(value) } else { self.emit_cast("bitcast", value, ty) };
        }
        // The host converts bfloat exactly only to and from float.
        if involves_scalar(Scalar::BFloat) && !involves_scalar(Scalar::Float) {
            let float = self.convert_value(value, ty.with_scalar(Scalar::Float));
            return self.convert_value(&float, ty);
        }
        if source_type.is_int() {
            let op = self.rng.choose(&["sitofp", "uitofp"]);
            return self.emit_cast(op, value, ty);
        }
        if ty.is_float() {
            return self.emit_cast(
                if ty.get_element_bits() < source_type.get_element_bits() { "fptrunc" } else { "fpext" },
                value,
                ty,
            );
        }
        let op = self.rng.choose(&["fptosi", "fptoui"]);
        if self.rng.sample_bool(30) {
            return self.emit_intrinsic(ty, &format!("{op}.sat"), &[value]);
        }
        let magnitude = self.emit_intrinsic(source_type, "fabs", &[value]);
        let (operand, bits) =
            if op == "fptosi" { (value, ty.get_element_bits() - 1) } else { (&magnitude, ty.get_element_bits()) };
        let is_in_range = self.emit_compare("olt", &magnitude, &Value::from_float(source_type, f64::from(bits).exp2()));
        let in_range_operand = self.emit_select(&is_in_range, operand, &Value::from_float(source_type, 0.0));
        self.emit_cast(op, &in_range_operand, ty)
    }
}

//! Emits instructions as text.

use std::fmt::{self, Display};

use super::Generator;
use super::types::{I32, Scalar, Type};

/// An operand. It displays with its type, as most instructions require.
#[derive(Clone, Debug, PartialEq)]
pub struct Value {
    pub ty: Type,
    pub name: String,
}

impl Value {
    pub fn new(ty: Type, name: impl Into<String>) -> Value {
        Value { ty, name: name.into() }
    }

    pub fn from_bits(ty: Type, bits: impl Into<u128>) -> Value {
        Value::new(ty, ty.format_literal(bits.into()))
    }

    pub fn from_float(ty: Type, number: f64) -> Value {
        Value::new(ty, ty.format_float_literal(number))
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.ty, self.name)
    }
}

impl Generator {
    /// Returns a name that starts with `prefix` and is unique in the function.
    pub(super) fn create_name(&mut self, prefix: &str) -> String {
        self.name_count += 1;
        format!("{prefix}{}", self.name_count)
    }

    pub(super) fn emit_line(&mut self, instruction: impl Display) {
        self.cost += self.estimate_block_frequency();
        self.lines.push(format!("  {instruction}"));
    }

    /// Emits an instruction whose type [`Type`] cannot represent, and returns its result's name.
    pub(super) fn emit_untyped(&mut self, instruction: impl Display) -> String {
        let name = self.create_name("%v");
        self.emit_line(format_args!("{name} = {instruction}"));
        name
    }

    pub(super) fn emit_value(&mut self, ty: Type, instruction: impl Display) -> Value {
        Value::new(ty, self.emit_untyped(instruction))
    }

    pub(super) fn emit_binary(&mut self, op: &str, left: &Value, right: &Value) -> Value {
        self.emit_value(left.ty, format_args!("{op} {left}, {}", right.name))
    }

    pub(super) fn emit_binary_constant(&mut self, op: &str, left: &Value, bits: impl Into<u128>) -> Value {
        self.emit_binary(op, left, &Value::from_bits(left.ty, bits))
    }

    pub(super) fn emit_compare(&mut self, predicate: &str, left: &Value, right: &Value) -> Value {
        let op = if left.ty.is_float() { "fcmp" } else { "icmp" };
        self.emit_value(left.ty.with_scalar(Scalar::Int(1)), format_args!("{op} {predicate} {left}, {}", right.name))
    }

    pub(super) fn emit_select(&mut self, condition: &Value, if_true: &Value, if_false: &Value) -> Value {
        self.emit_value(if_true.ty, format_args!("select {condition}, {if_true}, {if_false}"))
    }

    /// Emits nothing if `value` already has the type `ty`.
    pub(super) fn emit_cast(&mut self, op: &str, value: &Value, ty: Type) -> Value {
        if value.ty == ty { value.clone() } else { self.emit_value(ty, format_args!("{op} {value} to {ty}")) }
    }

    /// Truncates the integer `value` to `ty`, or widens it with the opcode `extension`.
    pub(super) fn emit_resize(&mut self, extension: &str, value: &Value, ty: Type) -> Value {
        self.emit_cast(if ty.get_element_bits() < value.ty.get_element_bits() { "trunc" } else { extension }, value, ty)
    }

    /// Calls an intrinsic. LLVM's parser declares it and completes its name.
    pub(super) fn emit_intrinsic(&mut self, ty: Type, intrinsic: &str, arguments: &[&Value]) -> Value {
        let arguments: Vec<_> = arguments.iter().map(ToString::to_string).collect();
        self.emit_value(ty, format_args!("call {ty} @llvm.{intrinsic}({})", arguments.join(", ")))
    }

    pub(super) fn emit_extract_element(&mut self, vector: &Value, index: &Value) -> Value {
        self.emit_value(vector.ty.get_element_type(), format_args!("extractelement {vector}, {index}"))
    }

    pub(super) fn emit_byte_offset(&mut self, pointer: &Value, bytes: &Value) -> Value {
        let flags = self.rng.choose(&["", "inbounds "]);
        self.emit_value(pointer.ty, format_args!("getelementptr {flags}i8, {pointer}, {bytes}"))
    }

    pub(super) fn emit_constant_offset(&mut self, pointer: &Value, bytes: u32) -> Value {
        if bytes == 0 { pointer.clone() } else { self.emit_byte_offset(pointer, &Value::from_bits(I32, bytes)) }
    }
}

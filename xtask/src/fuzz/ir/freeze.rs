//! Frozen `undef` and `poison` values, whose uses must agree.
//!
//! The output receives only the difference between two uses, which is zero whichever value the `freeze` chose.

use super::builder::Value;
use super::types::{I1, I32, Type};
use super::{Generator, TrackedValue};

impl Generator {
    pub(super) fn emit_freeze_check(&mut self) {
        let ty = if self.rng.sample_bool(40) { I1 } else { self.choose_type() };
        let is_uniform = self.rng.sample_bool(60);
        let frozen = self.with_uniformity(is_uniform, |this| this.generate_frozen_value(ty));
        let frozen = self.emit_cast("bitcast", &frozen, ty.as_int());
        let (condition, if_true, if_false) = if self.rng.sample_bool(60) {
            let element_index = Value::from_bits(I32, self.rng.sample_below(ty.element_count));
            let element =
                if ty.element_count > 1 { self.emit_extract_element(&frozen, &element_index) } else { frozen };
            let bit_index = self.rng.sample_below(ty.get_element_bits());
            let shifted = if bit_index == 0 { element } else { self.emit_binary_constant("lshr", &element, bit_index) };
            (self.emit_cast("trunc", &shifted, I1), self.generate_value(I32, 1), self.generate_operand(I32, 0))
        } else {
            (self.generate_value(I1, 1), frozen, self.generate_operand(ty.as_int(), 0))
        };
        let selected = self.emit_select(&condition, &if_true, &if_false);
        let merged = self.merge_values(&condition, &if_true, &if_false);
        let difference = self.emit_binary("xor", &selected, &merged);
        let word = self.emit_hash(&difference);
        self.mix_into_memory(&word);
        self.mix_into_variable(TrackedValue { value: difference, is_uniform: false });
    }

    fn generate_frozen_value(&mut self, ty: Type) -> Value {
        let value = self.generate_undefined_value(ty, 2);
        if self.rng.sample_bool(80) {
            return self.emit_value(ty, format_args!("freeze {value}"));
        }
        let aggregate = format!("{{ i8, [2 x {ty}] }}");
        let partial = self.emit_untyped(format_args!("insertvalue {aggregate} poison, {value}, 1, 1"));
        let (frozen, index) =
            (self.emit_untyped(format_args!("freeze {aggregate} {partial}")), self.rng.sample_below(2));
        self.emit_value(ty, format_args!("extractvalue {aggregate} {frozen}, 1, {index}"))
    }

    /// Returns a value that is undefined on some paths or in some elements, from at most `depth` nested operations.
    fn generate_undefined_value(&mut self, ty: Type, depth: u32) -> Value {
        if depth == 0 || self.rng.sample_bool(15) {
            return self.generate_undefined_leaf(ty);
        }
        let undefined = self.generate_undefined_value(ty, depth - 1);
        match self.rng.sample_below(6) {
            0 if ty.element_count > 1 => {
                let (element, index) =
                    (self.generate_operand(ty.get_element_type(), 0), self.generate_index(ty.element_count));
                self.emit_value(ty, format_args!("insertelement {undefined}, {element}, {index}"))
            }
            1 if ty.is_int() => {
                let (operand, opcode) =
                    (self.generate_operand(ty, 0), self.rng.choose(&["add nsw", "xor", "and", "or"]));
                self.emit_binary(opcode, &undefined, &operand)
            }
            _ => {
                let (condition, defined) = (self.generate_value(I1, 1), self.generate_operand(ty, 1));
                let [if_true, if_false] =
                    if self.rng.sample_bool(50) { [&defined, &undefined] } else { [&undefined, &defined] };
                self.select_or_merge(&condition, if_true, if_false)
            }
        }
    }

    /// Returns `undef`, `poison`, or a load from an alloca that is written on one path at most.
    fn generate_undefined_leaf(&mut self, ty: Type) -> Value {
        if self.rng.sample_bool(55) {
            return Value::new(ty, self.rng.choose(&["undef", "poison"]));
        }
        let slot = self.allocate_entry_slot(ty);
        if self.rng.sample_bool(50) {
            let (condition, value) = (self.generate_value(I1, 1), self.generate_operand(ty, 0));
            self.emit_if_then(&condition, |this| this.emit_line(format_args!("store {value}, {slot}, align 16")));
        }
        self.emit_value(ty, format_args!("load {ty}, {slot}, align 16"))
    }
}

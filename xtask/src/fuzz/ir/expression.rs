//! Generates random values of a given type, and conversions between types.

use super::builder::Value;
use super::types::{I1, I32, I64, Scalar, Type};
use super::{Generator, TrackedValue};

impl Generator {
    /// Generates an expression of `ty` that is at most `depth` operations deep.
    pub(super) fn generate_value(&mut self, ty: Type, depth: u32) -> Value {
        let is_uniform = self.is_uniform || self.rng.sample_bool(10);
        self.with_uniformity(is_uniform, |this| {
            if ty.is_pointer() {
                return this.generate_pointer(ty);
            }
            if depth == 0 || this.rng.sample_bool(10) {
                return this.generate_leaf(ty);
            }
            let value = this.generate_operation(ty, depth - 1);
            this.scope.temporaries.push(TrackedValue { value: value.clone(), is_uniform });
            value
        })
    }

    /// Calls `generate`, restricted to uniform sources if `is_uniform`.
    pub(super) fn with_uniformity<T>(&mut self, is_uniform: bool, generate: impl FnOnce(&mut Self) -> T) -> T {
        let was_uniform = std::mem::replace(&mut self.is_uniform, is_uniform);
        let result = generate(self);
        self.is_uniform = was_uniform;
        result
    }

    /// Generates a value, or in 30% of cases a constant.
    pub(super) fn generate_operand(&mut self, ty: Type, depth: u32) -> Value {
        if self.rng.sample_bool(30) {
            Value::new(ty, ty.generate_literal(&mut self.rng))
        } else {
            self.generate_value(ty, depth)
        }
    }

    pub(super) fn choose_type(&mut self) -> Type {
        self.rng.choose(&self.value_types)
    }

    /// Generates an integer below `end`, which is at most 2^7.
    pub(super) fn generate_index(&mut self, end: u32) -> Value {
        if self.rng.sample_bool(40) {
            return Value::from_bits(I32, self.rng.sample_below(end));
        }
        let ty = self.rng.choose_weighted(&[(6, I32), (2, I64), (1, Type::from_int_width(8))]);
        let value = self.generate_value(ty, 0);
        self.emit_modulo(&value, end)
    }

    /// Reduces each element of the integer `value` modulo `end`.
    pub(super) fn emit_modulo(&mut self, value: &Value, end: u32) -> Value {
        if end.is_power_of_two() {
            self.emit_binary_constant("and", value, end - 1)
        } else {
            self.emit_binary_constant("urem", value, end)
        }
    }

    /// Returns a value in scope whose type satisfies `predicate`.
    pub(super) fn choose_existing_value(&mut self, predicate: impl Fn(Type) -> bool) -> Option<Value> {
        let recent_temporaries = &self.scope.temporaries[self.scope.temporaries.len().saturating_sub(12)..];
        let is_usable =
            |tracked: &&TrackedValue| predicate(tracked.value.ty) && (tracked.is_uniform || !self.is_uniform);
        let candidates: Vec<&TrackedValue> =
            self.scope.variables.iter().chain(recent_temporaries).filter(is_usable).collect();
        (!candidates.is_empty()).then(|| self.rng.choose(&candidates).value.clone())
    }

    fn generate_leaf(&mut self, ty: Type) -> Value {
        let reused = match self.rng.sample_below(20) {
            0..15 => self.choose_existing_value(|other| other == ty).or_else(|| self.choose_existing_value(|_| true)),
            15..17 => self.choose_existing_value(|_| true),
            _ => None,
        };
        match reused {
            Some(value) => self.convert_value(&value, ty),
            None => self.generate_input_value(ty),
        }
    }

    /// Generates a value from a kernel argument, an id or the input buffer.
    pub(super) fn generate_input_value(&mut self, ty: Type) -> Value {
        if ty.element_count == 1 && self.rng.sample_bool(25) {
            let ids = if self.is_uniform { &["%group"][..] } else { &["%group", "%item", "%item", "%item"] };
            let arguments = super::ARGUMENTS.map(|(ty, name)| Value::new(ty, name));
            let candidates: Vec<_> = ids.iter().map(|&id| Value::new(I32, id)).chain(arguments).collect();
            let value = self.rng.choose(&candidates);
            return self.convert_value(&value, ty);
        }
        // Random bits give mostly floats with extreme exponents, and the large ones would dominate any sum.
        let as_integer = ty.is_float() && self.rng.sample_bool(50);
        let value = self.load_input(if as_integer { ty.with_scalar(Scalar::Int(16)) } else { ty });
        self.convert_value(&value, ty)
    }

    fn generate_operation(&mut self, ty: Type, depth: u32) -> Value {
        match self.rng.sample_below(20) {
            0 | 1 => {
                let is_elementwise = ty.element_count > 1 && self.rng.sample_bool(60);
                let condition = if is_elementwise {
                    self.generate_comparison(ty.element_count, depth)
                } else {
                    self.generate_value(I1, depth)
                };
                let (if_true, if_false) = (self.generate_operand(ty, depth), self.generate_operand(ty, depth));
                self.emit_select(&condition, &if_true, &if_false)
            }
            2..5 => {
                let other = self.choose_type();
                let value = self.generate_value(other, depth);
                self.convert_value(&value, ty)
            }
            5 => self.generate_load(ty),
            6 if self.rng.sample_bool(30) => self.generate_identity_operation(ty, depth),
            7..12 if ty.element_count > 1 => self.generate_vector_operation(ty, depth),
            7..17 if ty.scalar == Scalar::Int(1) => self.generate_comparison(ty.element_count, depth),
            _ if ty.is_int() => self.generate_integer_operation(ty, depth),
            _ => self.generate_float_operation(ty, depth),
        }
    }

    /// Passes a value through an aggregate or a `freeze`.
    fn generate_identity_operation(&mut self, ty: Type, depth: u32) -> Value {
        let value = self.generate_value(ty, depth);
        if self.rng.sample_bool(30) {
            return self.emit_value(ty, format_args!("freeze {value}"));
        }
        let (aggregate_type, condition) = (format!("{{ i8, [2 x {ty}] }}"), self.generate_value(I1, 0));
        let filled = self.emit_untyped(format_args!("insertvalue {aggregate_type} zeroinitializer, {value}, 1, 1"));
        let selected = self.emit_untyped(format_args!(
            "select {condition}, {aggregate_type} {filled}, {aggregate_type} zeroinitializer"
        ));
        self.emit_value(ty, format_args!("extractvalue {aggregate_type} {selected}, 1, 1"))
    }

    fn generate_vector_operation(&mut self, ty: Type, depth: u32) -> Value {
        let vector = self.generate_value(ty, depth);
        if self.rng.sample_bool(50) {
            let other = self.generate_operand(ty, depth);
            return self.generate_shuffle(&vector, &other, ty.element_count);
        }
        let (element, index) =
            (self.generate_operand(ty.get_element_type(), depth), self.generate_index(ty.element_count));
        self.emit_value(ty, format_args!("insertelement {vector}, {element}, {index}"))
    }

    fn generate_shuffle(&mut self, left: &Value, right: &Value, element_count: u32) -> Value {
        let mask: Vec<_> =
            (0..element_count).map(|_| format!("i32 {}", self.rng.sample_below(2 * left.ty.element_count))).collect();
        self.emit_value(
            Type { element_count, ..left.ty },
            format_args!("shufflevector {left}, {right}, <{element_count} x i32> <{}>", mask.join(", ")),
        )
    }

    pub(super) fn generate_comparison(&mut self, element_count: u32, depth: u32) -> Value {
        let ty = Type { element_count, ..self.choose_type() };
        let ty = if ty.element_count * ty.get_element_bits() > 512 { ty.with_scalar(Scalar::Int(16)) } else { ty };
        let left = self.generate_value(ty, depth);
        if ty.is_float() && self.rng.sample_bool(15) {
            let classes = Value::from_bits(I32, self.rng.sample_below(256) << 2 | self.rng.choose(&[0, 3]));
            return self.emit_intrinsic(ty.with_scalar(Scalar::Int(1)), "is.fpclass", &[&left, &classes]);
        }
        if ty.is_int() && self.rng.sample_bool(35) {
            let mask = self.rng.choose(&[1u128, 1, 3]) << self.rng.sample_below(ty.get_element_bits());
            let (masked, predicate) = (self.emit_binary_constant("and", &left, mask), self.rng.choose(&["eq", "ne"]));
            return self.emit_compare(predicate, &masked, &Value::from_bits(ty, 0u32));
        }
        let predicates = match ty.is_float() {
            true => {
                &["oeq", "ogt", "oge", "olt", "ole", "one", "ord", "ueq", "ugt", "uge", "ult", "ule", "une", "uno"][..]
            }
            false => &["eq", "ne", "ugt", "uge", "ult", "ule", "sgt", "sge", "slt", "sle"],
        };
        let (right, predicate) = (self.generate_operand(ty, depth), self.rng.choose(predicates));
        self.emit_compare(predicate, &left, &right)
    }

    /// Converts `value`, which may have any type, to the non-pointer type `ty`.
    pub(super) fn convert_value(&mut self, value: &Value, ty: Type) -> Value {
        let source_type = value.ty;
        if source_type == ty {
            return value.clone();
        }
        let intermediate = if source_type.is_pointer() {
            self.emit_dword_load(value)
        } else if source_type.element_count == ty.element_count {
            return self.convert_elements(value, ty);
        } else if source_type.element_count * source_type.get_element_bits() == ty.element_count * ty.get_element_bits()
            && self.rng.sample_bool(70)
        {
            let bits = self.emit_bitcast_to_int(value);
            self.emit_cast("bitcast", &bits, ty)
        } else if source_type.element_count == 1 {
            let element = self.convert_value(value, ty.get_element_type());
            let (base_vector, index) = (ty.generate_literal(&mut self.rng), self.generate_index(ty.element_count));
            let vector = self.emit_value(ty, format_args!("insertelement {ty} {base_vector}, {element}, {index}"));
            if self.rng.sample_bool(50) { self.generate_shuffle(&vector, &vector, ty.element_count) } else { vector }
        } else if ty.element_count > 1 && ty.element_count * source_type.get_element_bits() <= 512 {
            self.generate_shuffle(value, value, ty.element_count)
        } else {
            self.convert_to_scalar(value)
        };
        self.convert_value(&intermediate, ty)
    }

    fn convert_to_scalar(&mut self, vector: &Value) -> Value {
        let ty = vector.ty;
        match self.rng.sample_below(8) {
            0 if ty.is_int() => {
                let op = self.rng.choose(&["add", "mul", "and", "or", "xor", "smin", "smax", "umin", "umax"]);
                self.emit_intrinsic(ty.get_element_type(), &format!("vector.reduce.{op}"), &[vector])
            }
            1 | 2 if ty.element_count * ty.get_element_bits() <= 128 => {
                let bits = self.emit_bitcast_to_int(vector);
                self.emit_cast("bitcast", &bits, Type::from_int_width(ty.element_count * ty.get_element_bits()))
            }
            _ => {
                let index = self.generate_index(ty.element_count);
                self.emit_extract_element(vector, &index)
            }
        }
    }

    fn convert_elements(&mut self, value: &Value, ty: Type) -> Value {
        if value.ty.is_float() || ty.is_float() {
            return self.convert_float(value, ty);
        }
        let extension = self.rng.choose(&["zext", "sext"]);
        self.emit_resize(extension, value, ty)
    }

    /// Hashes all bits of `value` into an i32.
    pub(super) fn emit_hash(&mut self, value: &Value) -> Value {
        if value.ty.is_pointer() {
            return self.emit_dword_load(value);
        }
        let bits = self.emit_bitcast_to_int(value);
        let mut words = Vec::new();
        for element_index in 0..bits.ty.element_count {
            let scalar = if bits.ty.element_count == 1 {
                bits.clone()
            } else {
                self.emit_extract_element(&bits, &Value::from_bits(I32, element_index))
            };
            for bit_offset in (0..scalar.ty.get_element_bits()).step_by(32) {
                let shifted = if bit_offset == 0 {
                    scalar.clone()
                } else {
                    self.emit_binary_constant("lshr", &scalar, bit_offset)
                };
                let extension = self.rng.choose(&["zext", "sext"]);
                words.push(self.emit_resize(extension, &shifted, I32));
            }
        }
        self.combine_hashes(words)
    }

    pub(super) fn emit_combined_hash(&mut self, values: &[Value]) -> Value {
        let hashes = values.iter().map(|value| self.emit_hash(value)).collect();
        self.combine_hashes(hashes)
    }

    fn combine_hashes(&mut self, words: Vec<Value>) -> Value {
        let mixed = words.into_iter().reduce(|sum, word| {
            let scaled = self.emit_binary_constant("mul", &sum, 31u32);
            self.emit_binary("add", &scaled, &word)
        });
        mixed.unwrap_or_else(|| Value::from_bits(I32, 0u32))
    }
}

//! Generates random memory accesses, always to memory that is initialized and that no other work-item writes.

use super::builder::Value;
use super::types::{AddressSpace, I1, I32, I64, Scalar, Type};
use super::{Generator, TrackedValue};
use crate::fuzz::kernel::{HALF_SLICE_BYTES, INPUT_BYTES, SHARED_WORD_OFFSET};

/// The size of every writable region, so that one pointer can refer to any of them.
pub const REGION_BYTES: u32 = HALF_SLICE_BYTES;

/// A contiguous range of memory.
#[derive(Clone)]
pub struct Region {
    pub start: Value,
    pub size: u32,
    pub align: u32,
}

impl Region {
    pub fn from_writable_start(start: Value) -> Region {
        Region { start, size: REGION_BYTES, align: 16 }
    }

    /// Returns the region that a result of [`Generator::generate_pointer`] points to.
    fn from_pointer(pointer: Value) -> Region {
        match pointer.ty.scalar {
            Scalar::Pointer(AddressSpace::Flat) => Region::from_writable_start(pointer),
            _ => Region { start: pointer, size: INPUT_BYTES / 2, align: 4 },
        }
    }
}

/// A private array that is only ever indexed by element, and so can be promoted to registers.
#[derive(Clone)]
pub struct Array {
    pub start: Value,
    pub element: Type,
    pub length: u32,
}

#[derive(Default)]
pub struct Memory {
    /// The prefix of the names in `globals`.
    pub function_name: String,
    /// The module's variables and helper functions.
    pub globals: String,
    pub readable: Vec<Region>,
    pub writable: Vec<Region>,
    /// The number of leading regions in `writable` that remain visible after the function returns.
    pub caller_region_count: usize,
    pub arrays: Vec<Array>,
}

impl Generator {
    pub(super) fn emit_element_address(&mut self, Array { start, element, length }: &Array, index: &Value) -> Value {
        self.emit_value(
            start.ty,
            format_args!("getelementptr inbounds [{length} x {element}], {start}, i32 0, {index}"),
        )
    }

    /// Returns a global pointer into the first half of the input, or a flat pointer to the start of a writable region.
    pub(super) fn generate_pointer(&mut self, ty: Type) -> Value {
        if self.rng.sample_bool(50)
            && let Some(pointer) = self.choose_existing_value(|other| other == ty)
        {
            return pointer;
        }
        if self.rng.sample_bool(25) {
            let (condition, if_true, if_false) =
                (self.generate_value(I1, 1), self.generate_pointer(ty), self.generate_pointer(ty));
            return self.emit_select(&condition, &if_true, &if_false);
        }
        if ty.scalar == Scalar::Pointer(AddressSpace::Flat) {
            let region = self.rng.choose(&self.memory.writable);
            return self.emit_cast("addrspacecast", &region.start, ty);
        }
        self.generate_address(&Region { size: INPUT_BYTES / 2, ..self.memory.readable[0].clone() }, 4, 4)
    }

    pub(super) fn emit_dword_load(&mut self, pointer: &Value) -> Value {
        self.emit_value(I32, format_args!("load i32, {pointer}, align 4"))
    }

    fn choose_region(&mut self, is_writable: bool) -> Region {
        let space = if is_writable { AddressSpace::Flat } else { AddressSpace::Global };
        match self.choose_existing_value(|ty| ty == Type::from_address_space(space)) {
            Some(pointer) if self.rng.sample_bool(40) => Region::from_pointer(pointer),
            _ => self.rng.choose(if is_writable { &self.memory.writable } else { &self.memory.readable }),
        }
    }

    /// Usually returns the maximum alignment of an access of `size` bytes in `region`, and sometimes a lower one.
    fn choose_alignment(&mut self, region: &Region, size: u32) -> u32 {
        let max_align = size.next_power_of_two().min(region.align);
        if self.rng.sample_bool(80) { max_align } else { 1 << self.rng.sample_range(0..=max_align.ilog2()) }
    }

    /// Generates the address of `size` bytes in `region`, from a variable offset and a constant one.
    fn generate_address(&mut self, region: &Region, size: u32, align: u32) -> Value {
        let max_offset = region.size - size;
        let mut address = region.start.clone();
        let mut offset_mask = 0;
        if max_offset >= align && self.rng.sample_bool(65) {
            offset_mask = ((1 << self.rng.sample_range(align..=max_offset).ilog2()) - 1) & !(align - 1);
            let raw_offset = self.generate_variable_offset();
            let masked = self.emit_binary_constant("and", &raw_offset, offset_mask);
            let offset = if self.rng.sample_bool(30) { self.emit_cast("zext", &masked, I64) } else { masked };
            address = self.emit_byte_offset(&address, &offset);
        }
        let constant_offset = self.rng.sample_skewed(0..=(max_offset - offset_mask) / align) * align;
        if self.rng.sample_bool(90) {
            return self.emit_constant_offset(&address, constant_offset);
        }
        let end_address = self.emit_constant_offset(&address, max_offset - offset_mask);
        self.emit_byte_offset(
            &end_address,
            &Value::from_bits(I32, constant_offset.wrapping_sub(max_offset - offset_mask)),
        )
    }

    fn generate_variable_offset(&mut self) -> Value {
        let reused =
            if self.rng.sample_bool(60) { self.choose_existing_value(|ty| ty == I32 || ty == I64) } else { None };
        reused.unwrap_or_else(|| {
            let id = if self.is_uniform { self.rng.choose(&["%a", "%group"]) } else { "%item" };
            let factor = self.rng.choose(&[4u32, 16, 20, 148]);
            self.emit_binary_constant("mul", &Value::new(I32, id), factor)
        })
    }

    fn choose_volatility(&mut self) -> &'static str {
        if self.rng.sample_bool(4) { "volatile " } else { "" }
    }

    /// Returns the type with which a value of `ty` is loaded and stored.
    fn get_storage_type(ty: Type) -> Type {
        let bits = if ty.element_count == 1 {
            ty.get_element_bits().next_multiple_of(8)
        } else {
            ty.get_element_bits().next_power_of_two().max(8)
        };
        let element_count = ty.element_count.min(8 * REGION_BYTES / bits);
        Type { element_count, ..if ty.is_storable() { ty } else { ty.with_scalar(Scalar::Int(bits)) } }
    }

    fn load_from_region(&mut self, region: &Region, ty: Type) -> Value {
        let storage_type = Self::get_storage_type(ty);
        let align = self.choose_alignment(region, storage_type.get_byte_size());
        let (address, volatile) =
            (self.generate_address(region, storage_type.get_byte_size(), align), self.choose_volatility());
        let value =
            self.emit_value(storage_type, format_args!("load {volatile}{storage_type}, {address}, align {align}"));
        self.convert_value(&value, ty)
    }

    pub(super) fn load_input(&mut self, ty: Type) -> Value {
        let region = self.choose_region(false);
        self.load_from_region(&region, ty)
    }

    pub(super) fn generate_load(&mut self, ty: Type) -> Value {
        if self.is_uniform || self.rng.sample_bool(20) {
            return self.load_input(ty);
        }
        if self.memory.arrays.is_empty() || self.rng.sample_bool(40) {
            let region = self.choose_region(true);
            return self.load_from_region(&region, ty);
        }
        let array = self.rng.choose(&self.memory.arrays);
        let value = self.load_element(&array);
        self.convert_value(&value, ty)
    }

    pub(super) fn load_element(&mut self, array: &Array) -> Value {
        let index = self.generate_index(array.length);
        let address = self.emit_element_address(array, &index);
        self.emit_value(
            array.element,
            format_args!("load {}, {address}, align {}", array.element, get_element_alignment(array.element)),
        )
    }

    pub(super) fn generate_store(&mut self) {
        if !self.memory.arrays.is_empty() && self.rng.sample_bool(50) {
            let array = self.rng.choose(&self.memory.arrays);
            let (value, index) = (self.generate_operand(array.element, 2), self.generate_index(array.length));
            let address = self.emit_element_address(&array, &index);
            return self
                .emit_line(format_args!("store {value}, {address}, align {}", get_element_alignment(array.element)));
        }
        let (ty, region) = (Self::get_storage_type(self.choose_type()), self.choose_region(true));
        let (value, align) = (self.generate_operand(ty, 2), self.choose_alignment(&region, ty.get_byte_size()));
        let (value, address, volatile) = (
            self.canonicalize_nan(&value),
            self.generate_address(&region, ty.get_byte_size(), align),
            self.choose_volatility(),
        );
        self.emit_line(format_args!("store {volatile}{value}, {address}, align {align}"));
    }

    /// Generates loads and stores at adjacent addresses, in any order, as candidates for the load/store vectorizer.
    pub(super) fn generate_adjacent_accesses(&mut self) {
        let is_writable = self.rng.sample_bool(60);
        let is_uniform = !is_writable && self.rng.sample_bool(50);
        self.with_uniformity(is_uniform, |this| {
            let (region, ty) =
                (this.choose_region(is_writable), Type::from_int_width(this.rng.choose(&[8, 16, 32, 32, 32, 64])));
            let count = this.rng.sample_range(2..=8);
            let start_align = this.choose_alignment(&region, count * ty.get_byte_size());
            let start = this.generate_address(&region, count * ty.get_byte_size(), start_align);
            let (is_sequential, store_percent) =
                (this.rng.sample_bool(60), if is_writable { this.rng.choose(&[0, 50, 100]) } else { 0 });
            for access_index in 0..count {
                let offset =
                    ty.get_byte_size() * if is_sequential { access_index } else { this.rng.sample_below(count) };
                let (address, align) =
                    (this.emit_constant_offset(&start, offset), 1 << (start_align | offset).trailing_zeros());
                if this.rng.sample_bool(store_percent) {
                    let value = this.generate_operand(ty, 0);
                    this.emit_line(format_args!("store {value}, {address}, align {align}"));
                } else {
                    let value = this.emit_value(ty, format_args!("load {ty}, {address}, align {align}"));
                    this.mix_into_variable(TrackedValue { value, is_uniform });
                }
            }
        });
    }

    /// Generates a memset, memcpy or memmove with a constant or variable length.
    pub(super) fn generate_memory_intrinsic(&mut self) {
        let max_length = self.rng.sample_range(1..=REGION_BYTES / 2);
        let length = if self.rng.sample_bool(70) {
            Value::from_bits(I32, max_length)
        } else {
            self.generate_index(max_length.next_power_of_two().min(16))
        };
        let length = self.emit_resize("zext", &length, I64);
        let generate_pointer_operand = |this: &mut Self, is_writable| {
            let region = this.choose_region(is_writable);
            let align = this.choose_alignment(&region, max_length);
            let address = this.generate_address(&region, max_length.next_power_of_two(), align);
            format!("{} align {align} {}", address.ty, address.name)
        };
        let destination = generate_pointer_operand(self, true);
        let (name, source) = match self.rng.sample_below(3) {
            0 => ("memset", self.generate_operand(Type::from_int_width(8), 1).to_string()),
            1 => ("memcpy", generate_pointer_operand(self, false)),
            _ => ("memmove", generate_pointer_operand(self, true)),
        };
        self.emit_line(format_args!("call void @llvm.{name}({destination}, {source}, {length}, i1 false)"));
    }

    pub(super) fn generate_atomic(&mut self) {
        let scope = self.rng.choose(&["", "syncscope(\"agent\") ", "syncscope(\"workgroup\") "]);
        let ordering = self.rng.choose(&["monotonic", "monotonic", "acquire", "seq_cst"]);
        if self.rng.sample_bool(20) {
            let value = self.generate_operand(I32, 1);
            let shared = self.emit_constant_offset(
                &Value::new(Type::from_address_space(AddressSpace::Global), "%out"),
                SHARED_WORD_OFFSET,
            );
            self.emit_untyped(format_args!("atomicrmw add {shared}, {value} {ordering}"));
            return;
        }
        let (ty, region) = (
            Type::from_int_width(self.rng.choose_weighted(&[(8, 32), (4, 64), (1, 16), (1, 8)])),
            self.choose_region(true),
        );
        let (value, address) =
            (self.generate_operand(ty, 1), self.generate_address(&region, ty.get_byte_size(), ty.get_byte_size()));
        let suffix = format!("{scope}{ordering}");
        let old_value = if self.rng.sample_bool(20) {
            let current =
                self.emit_value(ty, format_args!("load atomic {ty}, {address} {suffix}, align {}", ty.get_byte_size()));
            let (condition, other) = (self.generate_value(I1, 1), self.generate_operand(ty, 0));
            let expected = self.emit_select(&condition, &current, &other);
            let pair = self.emit_untyped(format_args!("cmpxchg {address}, {expected}, {value} {suffix} monotonic"));
            let field = self.rng.sample_below(2);
            self.emit_value(
                if field == 0 { ty } else { I1 },
                format_args!("extractvalue {{ {ty}, i1 }} {pair}, {field}"),
            )
        } else {
            let ops = [
                "xchg",
                "add",
                "sub",
                "and",
                "nand",
                "or",
                "xor",
                "max",
                "min",
                "umax",
                "umin",
                "uinc_wrap",
                "udec_wrap",
            ];
            let op = self.rng.choose(&ops);
            self.emit_value(ty, format_args!("atomicrmw {op} {address}, {value} {suffix}"))
        };
        if self.rng.sample_bool(70) {
            self.mix_into_variable(TrackedValue { value: old_value, is_uniform: false });
        }
    }
}

/// Returns an alignment that array elements of type `element` have in both the GPU's and the host's data layout.
pub fn get_element_alignment(element: Type) -> u32 {
    if element.is_storable() { element.get_byte_size().next_power_of_two().min(8) } else { 1 }
}

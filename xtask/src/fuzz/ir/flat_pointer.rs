//! Flat pointers that leave their object, escape, are compared and are subtracted.
//!
//! Only offsets between pointers reach the output, because the addresses differ between the GPU and the host.

use super::builder::Value;
use super::memory::REGION_BYTES;
use super::types::{AddressSpace, I1, I32, I64, Type};
use super::{Generator, TrackedValue};

const FLAT: Type = Type::from_address_space(AddressSpace::Flat);

impl Generator {
    pub(super) fn emit_pointer_arithmetic(&mut self) {
        let base = self.choose_flat_base();
        let result = match self.rng.sample_below(8) {
            0 => self.emit_reverse_loop(&base),
            1 => self.emit_nullable_difference(&base),
            _ => self.emit_displaced_use(&base),
        };
        let word = self.emit_hash(&result);
        self.mix_into_memory(&word);
        self.mix_into_variable(TrackedValue { value: result, is_uniform: false });
    }

    /// Returns a flat pointer to the start of a writable region, preferably in LDS or private memory.
    fn choose_flat_base(&mut self) -> Value {
        let spaces: Vec<_> =
            [AddressSpace::Lds, AddressSpace::Private].into_iter().filter(|&space| self.has_region_in(space)).collect();
        if spaces.is_empty() || self.rng.sample_bool(20) {
            return self.generate_pointer(FLAT);
        }
        let space = self.rng.choose(&spaces);
        let start = self.choose_region_in(space);
        self.emit_cast("addrspacecast", &start, FLAT)
    }

    /// Returns an `i64` of magnitude below 2^40, so that no address overflows as a signed number.
    fn generate_displacement(&mut self) -> Value {
        if self.rng.sample_bool(40) {
            let bytes = self.rng.choose(&[-1i64, -4, -24, -4096, -70_000, 24, 1 << 32, -(1 << 32), (1 << 32) - 4]);
            return Value::from_bits(I64, bytes as u64);
        }
        let ty = self.rng.choose(&[Type::from_int_width(8), I32, Type::from_int_width(40)]);
        let (value, extension) = (self.generate_value(ty, 1), self.rng.choose(&["sext", "sext", "zext"]));
        self.emit_resize(extension, &value, I64)
    }

    /// Emits a `getelementptr` without `inbounds`.
    fn displace_pointer(&mut self, pointer: &Value, bytes: &Value) -> Value {
        self.emit_value(FLAT, format_args!("getelementptr i8, {pointer}, {bytes}"))
    }

    fn subtract_pointers(&mut self, left: &Value, right: &Value) -> Value {
        let [left, right] = [left, right].map(|pointer| self.emit_cast("ptrtoint", pointer, I64));
        self.emit_binary("sub", &left, &right)
    }

    /// Returns a pointer equal to `pointer`, which may have passed through memory, an integer or a call.
    fn escape_pointer(&mut self, pointer: &Value) -> Value {
        match self.rng.sample_below(8) {
            0 | 1 => {
                let (slot, volatile) = (self.allocate_entry_slot(FLAT), self.rng.choose(&["", "volatile "]));
                self.emit_line(format_args!("store {volatile}{pointer}, {slot}, align 8"));
                self.emit_value(FLAT, format_args!("load {volatile}ptr, {slot}, align 8"))
            }
            2 => {
                let bits = self.emit_cast("ptrtoint", pointer, I64);
                self.emit_cast("inttoptr", &bits, FLAT)
            }
            3 => self.emit_value(FLAT, format_args!("freeze {pointer}")),
            4 | 5 if self.signature.is_some() || !self.callee_groups.is_empty() => {
                let callee = self.create_name(&format!("@{}.identity", self.memory.function_name));
                self.memory.globals += &format!("define hidden ptr {callee}(ptr %p) noinline {{\n  ret ptr %p\n}}\n");
                self.emit_value(FLAT, format_args!("call ptr {callee}({pointer})"))
            }
            _ => pointer.clone(),
        }
    }

    /// Moves `base` out of its object, and then compares it, subtracts it, masks it, or moves it back and loads.
    fn emit_displaced_use(&mut self, base: &Value) -> Value {
        let mut displacement = self.generate_displacement();
        let mut pointer = self.displace_pointer(base, &displacement);
        if self.rng.sample_bool(40) {
            let (condition, other_displacement) = (self.generate_value(I1, 1), self.generate_displacement());
            let other = self.displace_pointer(base, &other_displacement);
            pointer = self.select_or_merge(&condition, &pointer, &other);
            displacement = self.emit_select(&condition, &displacement, &other_displacement);
        }
        let pointer = self.escape_pointer(&pointer);
        match self.rng.sample_below(5) {
            0 => {
                let predicate = self.rng.choose(&["eq", "ne", "slt", "sle", "sgt", "sge"]);
                self.emit_compare(predicate, &pointer, base)
            }
            1 => self.subtract_pointers(&pointer, base),
            2 => {
                // Every region is aligned to 16 bytes.
                let mask = Value::from_bits(I64, u64::MAX << self.rng.sample_range(1..=4));
                let aligned = self.emit_intrinsic(FLAT, "ptrmask", &[&pointer, &mask]);
                self.subtract_pointers(&aligned, base)
            }
            _ => {
                let offset = Value::from_bits(I64, 4 * self.rng.sample_below(REGION_BYTES / 4));
                let correction = self.emit_binary("sub", &offset, &displacement);
                let address = self.displace_pointer(&pointer, &correction);
                self.emit_dword_load(&address)
            }
        }
    }

    /// Displaces a pointer that is `base` or null, and subtracts the two or compares the result with null.
    fn emit_nullable_difference(&mut self, base: &Value) -> Value {
        let (condition, null) = (self.generate_value(I1, 1), Value::new(FLAT, "null"));
        let start = self.select_or_merge(&condition, base, &null);
        if self.rng.sample_bool(30) {
            let displacement = Value::from_bits(I64, self.rng.sample_below(3));
            let end = self.displace_pointer(&start, &displacement);
            return self.emit_compare("eq", &end, &null);
        }
        let displacement = self.generate_displacement();
        let end = self.displace_pointer(&start, &displacement);
        let end = self.escape_pointer(&end);
        self.subtract_pointers(&end, &start)
    }

    /// Sums dwords from a random index downwards, until the pointer is below `base`.
    fn emit_reverse_loop(&mut self, base: &Value) -> Value {
        let index = self.generate_index(4);
        let last = self.emit_value(FLAT, format_args!("getelementptr i32, {base}, {index}"));
        let [header, exit, previous, next_sum] =
            ["reverse", "exit", "%previous", "%sum"].map(|prefix| self.create_name(prefix));
        let preheader = self.block.clone();
        self.emit_line(format_args!("br label %{header}"));
        self.start_block(&header);
        let cursor =
            self.emit_value(FLAT, format_args!("phi ptr [ {}, %{preheader} ], [ {previous}, %{header} ]", last.name));
        let sum = self.emit_value(I32, format_args!("phi i32 [ 0, %{preheader} ], [ {next_sum}, %{header} ]"));
        let element = self.emit_dword_load(&cursor);
        self.emit_line(format_args!("{next_sum} = add {sum}, {}", element.name));
        self.emit_line(format_args!("{previous} = getelementptr i32, {cursor}, i64 -1"));
        let continues = self.emit_compare("uge", &Value::new(FLAT, previous), base);
        self.emit_line(format_args!("br {continues}, label %{header}, label %{exit}"));
        self.start_block(&exit);
        Value::new(I32, next_sum)
    }
}

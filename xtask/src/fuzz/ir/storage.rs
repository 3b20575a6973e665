//! The memory of a function: its own allocations, and the regions that its caller passes.

use super::Generator;
use super::builder::Value;
use super::memory::{Array, REGION_BYTES, Region, get_element_alignment};
use super::types::{AddressSpace, I32, Type};
use crate::fuzz::kernel::{HALF_SLICE_BYTES, INPUT_BYTES, MAX_GROUP_SIZE};

const TABLE_WORD_COUNT: u32 = 32;

/// The kinds of memory that a function may allocate in addition to small private arrays.
#[derive(Clone, Copy, Default)]
pub struct StorageOptions {
    pub may_have_lds: bool,
    pub may_be_large: bool,
}

impl Generator {
    /// Declares and initializes a function's memory.
    pub(super) fn set_up_memory(&mut self, function_name: &str, slice: Option<Value>, storage_options: StorageOptions) {
        self.memory.function_name = function_name.to_owned();
        let input = Value::new(Type::from_address_space(AddressSpace::Global), "%in");
        self.memory.readable = vec![Region { start: input, size: INPUT_BYTES, align: 16 }; 3];
        if let Some(slice) = slice {
            let working_memory = self.emit_constant_offset(&slice, HALF_SLICE_BYTES);
            self.add_caller_region(working_memory);
        }
        let is_required = |space| {
            !self.has_region_in(space) && self.callee_groups.iter().any(|group| group.signature.takes_region_in(space))
        };
        let needs_private = is_required(AddressSpace::Private) || self.memory.writable.is_empty();
        let needs_lds = is_required(AddressSpace::Lds) && self.signature.is_none();
        if self.rng.sample_bool(15) {
            let words: Vec<_> =
                (0..TABLE_WORD_COUNT).map(|_| format!("i32 {}", self.rng.sample_bits() as i32)).collect();
            let space = self.rng.choose(&[AddressSpace::Constant, AddressSpace::Global]);
            let table =
                format!("addrspace({}) constant [{TABLE_WORD_COUNT} x i32] [{}]", space as u32, words.join(", "));
            self.memory.globals += &format!("@{function_name}.table = internal {table}, align 16\n");
            let start = Value::new(Type::from_address_space(space), format!("@{function_name}.table"));
            self.memory.readable.push(Region { start, size: 4 * TABLE_WORD_COUNT, align: 16 });
        }
        if storage_options.may_be_large && self.rng.sample_bool(8) {
            // The padding moves the rest of the frame beyond the range of an immediate offset.
            let words = self.rng.sample_range(1000..=2200);
            let padding = self.emit_alloca(&format!("[{words} x i32]"));
            self.emit_line(format_args!("store volatile i32 0, {padding}"));
        }
        if needs_private || self.rng.sample_bool(25) {
            let start = if self.may_grow_stack && self.rng.sample_bool(20) {
                self.emit_dynamic_alloca().0
            } else {
                self.emit_alloca(&format!("[{REGION_BYTES} x i8]"))
            };
            self.add_writable_region(start);
        }
        // The LDS of all functions that a kernel can reach must fit in one group's LDS.
        let lds_percent = if self.signature.is_none() { 20 } else { 10 };
        if needs_lds || storage_options.may_have_lds && self.rng.sample_bool(lds_percent) {
            let ty = format!("[{MAX_GROUP_SIZE} x [{REGION_BYTES} x i8]]");
            self.memory.globals +=
                &format!("@{function_name}.lds = internal addrspace(3) global {ty} poison, align 16\n");
            let pointer = Type::from_address_space(AddressSpace::Lds);
            let start = self.emit_value(
                pointer,
                format_args!("getelementptr inbounds {ty}, {pointer} @{function_name}.lds, i32 0, i32 %item"),
            );
            self.add_writable_region(start);
        }
        for _ in 0..self.rng.choose_weighted(&[(6, 0), (3, 1), (1, 2)]) {
            self.add_array();
        }
    }

    fn emit_alloca(&mut self, ty: &str) -> Value {
        self.emit_value(
            Type::from_address_space(AddressSpace::Private),
            format_args!("alloca {ty}, align 16, addrspace(5)"),
        )
    }

    /// Returns an uninitialized alloca of the entry block.
    pub(super) fn allocate_entry_slot(&mut self, ty: Type) -> Value {
        let name = self.create_name("%slot");
        self.entry_allocas += &format!("  {name} = alloca {ty}, align 16, addrspace(5)\n");
        Value::new(Type::from_address_space(AddressSpace::Private), name)
    }

    fn add_writable_region(&mut self, start: Value) {
        if self.rng.sample_bool(50) {
            let ty = Type { element_count: REGION_BYTES / 4, ..I32 };
            let contents = self.load_input(ty);
            self.emit_line(format_args!("store {contents}, {start}, align 16"));
        } else {
            let byte = self.generate_operand(Type::from_int_width(8), 0);
            self.emit_line(format_args!(
                "call void @llvm.memset({} align 16 {}, {byte}, i32 {REGION_BYTES}, i1 false)",
                start.ty, start.name
            ));
        }
        self.memory.writable.push(Region::from_writable_start(start));
    }

    /// Adds an initialized region that outlives the function.
    pub(super) fn add_caller_region(&mut self, start: Value) {
        self.memory.writable.push(Region::from_writable_start(start));
        self.memory.caller_region_count += 1;
    }

    /// Makes the region at `start` writable while `generate` runs, and then hashes its contents into memory.
    pub(super) fn with_writable_region(&mut self, start: Value, generate: impl FnOnce(&mut Self)) {
        self.add_writable_region(start.clone());
        generate(self);
        self.memory.writable.pop();
        let contents = self.load_region(&start);
        let word = self.emit_hash(&contents);
        self.mix_into_memory(&word);
    }

    fn list_regions_in(&self, space: AddressSpace) -> Vec<Value> {
        let starts = self.memory.writable.iter().map(|region| region.start.clone());
        starts.filter(|start| space == AddressSpace::Flat || start.ty == Type::from_address_space(space)).collect()
    }

    pub(super) fn has_region_in(&self, space: AddressSpace) -> bool {
        !self.list_regions_in(space).is_empty()
    }

    pub(super) fn choose_region_in(&mut self, space: AddressSpace) -> Value {
        self.rng.choose(&self.list_regions_in(space))
    }

    /// Mixes `word` into memory that the caller or the host reads.
    pub(super) fn mix_into_memory(&mut self, word: &Value) {
        let region = self.rng.choose(&self.memory.writable[..self.memory.caller_region_count.max(1)]);
        let offset = 4 * self.rng.sample_below(REGION_BYTES / 4);
        let address = self.emit_constant_offset(&region.start, offset);
        let old_word = self.emit_dword_load(&address);
        let new_word = self.emit_combined_hash(&[old_word, word.clone()]);
        self.emit_line(format_args!("store {new_word}, {address}, align 4"));
    }

    /// Loads a value of `ty` from a different part of the input in each lane.
    pub(super) fn load_divergent_input(&mut self, ty: Type) -> Value {
        let offset = self.emit_binary_constant("mul", &Value::new(I32, "%item"), 16u32);
        let row = self.emit_byte_offset(&self.memory.readable[0].start.clone(), &offset);
        let column = 16 * self.rng.sample_below(INPUT_BYTES / 32);
        let address = self.emit_constant_offset(&row, column);
        self.emit_value(ty, format_args!("load {ty}, {address}, align 16"))
    }

    fn load_region(&mut self, start: &Value) -> Value {
        let ty = Type { element_count: REGION_BYTES / 4, ..I32 };
        self.emit_value(ty, format_args!("load {ty}, {start}, align 16"))
    }

    fn add_array(&mut self) {
        let element = self.choose_type();
        let element = if element.element_count > 4 { element.get_element_type() } else { element };
        let length = self.rng.sample_skewed(2..=20).div_ceil(element.element_count);
        let array = Array { start: self.emit_alloca(&format!("[{length} x {element}]")), element, length };
        for index in 0..length {
            let (value, address) =
                (self.generate_operand(element, 0), self.emit_element_address(&array, &Value::from_bits(I32, index)));
            self.emit_line(format_args!("store {value}, {address}, align {}", get_element_alignment(element)));
        }
        self.memory.arrays.push(array);
    }

    /// Loads a sample of the memory that does not outlive the function.
    pub(super) fn sample_memory(&mut self) -> Vec<Value> {
        let mut samples = Vec::new();
        for region in self.memory.writable.clone().iter().skip(self.memory.caller_region_count) {
            samples.push(self.load_region(&region.start));
        }
        for array in self.memory.arrays.clone() {
            samples.extend([self.load_element(&array), self.load_element(&array)]);
        }
        samples
    }
}

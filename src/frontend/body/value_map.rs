//! Maps each imported LLVM value to its IR values.

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::derived_pointers::DerivationId;
use super::pointers::Pointer;
use crate::frontend::llvm::Value;
use crate::ir;

/// A range of [`ValueMap::pool`].
#[derive(Clone, Copy)]
pub struct PartRange {
    start: u32,
    end: u32,
}

/// The representation of an LLVM value.
#[derive(Clone, Copy)]
pub enum Entry {
    Void,
    /// An aggregate has the registers of its members in order.
    Registers(PartRange),
    /// A vector of 8- or 16-bit elements that is not packed yet, because its users may only extract elements.
    Elements(PartRange),
    /// A pointer whose address determines its value.
    Pointer(Pointer),
    /// A pointer whose segment address is valid only for accesses.
    DerivedPointer(Pointer, DerivationId),
}

pub struct ValueMap {
    entries: FxHashMap<Value, Entry>,
    /// The parts of all entries.
    pool: Vec<ir::Value>,
}

impl ValueMap {
    pub fn with_capacity(entry_count: usize) -> ValueMap {
        ValueMap { entries: FxHashMap::with_capacity_and_hasher(entry_count, FxBuildHasher), pool: Vec::new() }
    }

    pub fn get(&self, value: Value) -> Option<Entry> {
        self.entries.get(&value).copied()
    }

    pub fn insert(&mut self, value: Value, entry: Entry) {
        self.entries.insert(value, entry);
    }

    pub fn get_parts(&self, range: PartRange) -> &[ir::Value] {
        &self.pool[range.start as usize..range.end as usize]
    }

    pub fn add_registers(&mut self, registers: &[ir::Value]) -> Entry {
        Entry::Registers(self.add_parts(registers))
    }

    pub fn add_elements(&mut self, elements: &[ir::Value]) -> Entry {
        Entry::Elements(self.add_parts(elements))
    }

    fn add_parts(&mut self, parts: &[ir::Value]) -> PartRange {
        let start = self.pool.len() as u32;
        self.pool.extend_from_slice(parts);
        PartRange { start, end: self.pool.len() as u32 }
    }
}

//! The dependence DAG of each block, with the values that each of its nodes defines and reads.

use std::ops::{Index, IndexMut, Range};

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};

use crate::ir::RegisterPressure;
use crate::mir::Block;

/// A scheduling unit: one instruction, or all those from a write of SCC to its last read.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Unit(u32);
entity_impl!(Unit);

/// A value within one region.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct RegionValue(u32);
entity_impl!(RegionValue);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UnitKind {
    Alu,
    Load,
    /// A store, or any other instruction that is ordered with memory accesses.
    SideEffect,
    /// No unit moves across it.
    Barrier,
}

pub struct UnitData {
    pub kind: UnitKind,
    /// The cycles from its issue until its vector results, and its scalar results, are available.
    pub latencies: [u8; 2],
    /// The length of the longest path that ends at it.
    pub depth: u32,
    /// Indices in its block.
    pub insts: Range<u32>,
    /// Indices in [`Dag::values`], [`Dag::sources`] and [`Dag::preds`].
    pub results: Range<u32>,
    pub sources: Range<u32>,
    pub preds: Range<u32>,
}

pub struct ValueData {
    /// Its contribution to the pressure.
    pub weight: RegisterPressure,
    pub producer: PackedOption<Unit>,
    /// The number of units that read it, other than `producer`.
    pub user_count: u32,
    pub is_live_out: bool,
}

/// The instructions of a block before its terminators, which include its writes of EXEC.
pub struct Region {
    pub block: Block,
    pub live_in: RegisterPressure,
    /// Indices in [`Dag::units`] and [`Dag::values`].
    pub units: Range<u32>,
    pub values: Range<u32>,
}

#[derive(Default)]
pub struct Dag {
    pub regions: Vec<Region>,
    pub units: PrimaryMap<Unit, UnitData>,
    pub values: PrimaryMap<RegionValue, ValueData>,
    pub sources: Vec<RegionValue>,
    pub preds: Vec<Unit>,
}

fn to_usize_range(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

impl UnitData {
    pub fn get_inst_range(&self) -> Range<usize> {
        to_usize_range(&self.insts)
    }

    pub fn iter_results(&self) -> impl Iterator<Item = RegionValue> + use<> {
        self.results.clone().map(RegionValue)
    }

    pub fn get_latency(&self, result: &ValueData) -> u32 {
        self.latencies[result.weight.scalar as usize].into()
    }
}

impl Region {
    pub fn iter_units(&self) -> impl DoubleEndedIterator<Item = Unit> + ExactSizeIterator + use<> {
        self.units.clone().map(Unit)
    }

    pub fn map_units<T>(&self, create_entry: impl FnMut(Unit) -> T) -> RegionMap<Unit, T> {
        RegionMap { first_key: Unit(self.units.start), entries: self.iter_units().map(create_entry).collect() }
    }

    pub fn map_values<T>(&self, create_entry: impl FnMut(RegionValue) -> T) -> RegionMap<RegionValue, T> {
        let entries = self.values.clone().map(RegionValue).map(create_entry).collect();
        RegionMap { first_key: RegionValue(self.values.start), entries }
    }
}

/// A dense map over the units or the values of one region.
pub struct RegionMap<K, T> {
    first_key: K,
    entries: Vec<T>,
}

impl<K: EntityRef, T> Index<K> for RegionMap<K, T> {
    type Output = T;

    fn index(&self, key: K) -> &T {
        &self.entries[key.index() - self.first_key.index()]
    }
}

impl<K: EntityRef, T> IndexMut<K> for RegionMap<K, T> {
    fn index_mut(&mut self, key: K) -> &mut T {
        &mut self.entries[key.index() - self.first_key.index()]
    }
}

impl Index<Unit> for Dag {
    type Output = UnitData;

    fn index(&self, unit: Unit) -> &UnitData {
        &self.units[unit]
    }
}

impl Index<RegionValue> for Dag {
    type Output = ValueData;

    fn index(&self, value: RegionValue) -> &ValueData {
        &self.values[value]
    }
}

impl Dag {
    /// Returns the distinct values that `unit` reads, other than its own results.
    pub fn get_sources(&self, unit: Unit) -> &[RegionValue] {
        &self.sources[to_usize_range(&self.units[unit].sources)]
    }

    /// Returns the distinct predecessors of `unit`, in order of decreasing depth.
    pub fn get_preds(&self, unit: Unit) -> &[Unit] {
        &self.preds[to_usize_range(&self.units[unit].preds)]
    }

    /// Returns the pressure of the results that are live after `unit`.
    pub fn sum_live_results(&self, unit: Unit) -> RegisterPressure {
        let results = self[unit].iter_results().map(|value| &self[value]);
        results.filter(|result| result.is_live_out || result.user_count > 0).map(|result| result.weight).sum()
    }

    /// Returns the use count of each value of `region`, where being live out counts as one use.
    pub fn count_uses(&self, region: &Region) -> RegionMap<RegionValue, u32> {
        region.map_values(|value| self[value].user_count + u32::from(self[value].is_live_out))
    }
}

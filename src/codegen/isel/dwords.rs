//! The representation of selected values, and the map from IR values to it.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::ir::{Function, Op, Ty, Value};
use crate::mir;
use crate::target::{LaneMask, Reg, RegRange};

/// One dword of a selected value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dword {
    Value(mir::Value),
    Const(u32),
    Fixed(Reg),
}

/// The dwords of a value, least significant first. A boolean is a lane mask.
pub type Dwords = SmallVec<Dword, 4>;

pub fn make_const32(bits: u32) -> Dwords {
    Dwords::from([Dword::Const(bits)])
}

pub fn make_const64(bits: u64) -> Dwords {
    Dwords::from([Dword::Const(bits as u32), Dword::Const((bits >> 32) as u32)])
}

/// Returns the lane mask in which every bit equals `is_set`.
pub fn make_const_mask(lane_mask: &LaneMask, is_set: bool) -> Dwords {
    smallvec::from_elem(Dword::Const(if is_set { u32::MAX } else { 0 }), lane_mask.width.into())
}

pub fn make_fixed(range: RegRange) -> Dwords {
    range.regs().map(Dword::Fixed).collect()
}

/// The dwords of each IR value that has been selected. Constants need no entry.
pub struct ValueMap<'a> {
    function: &'a Function,
    lane_mask: &'static LaneMask,
    /// The index in `dwords` of each value's first dword.
    start_indices: SecondaryMap<Value, u32>,
    dwords: Vec<Dword>,
}

impl<'a> ValueMap<'a> {
    pub fn new(function: &'a Function, lane_mask: &'static LaneMask) -> Self {
        let node_count = function.nodes.len();
        let start_indices = SecondaryMap::with_capacity(node_count);
        ValueMap { function, lane_mask, start_indices, dwords: Vec::with_capacity(2 * node_count) }
    }

    /// `dwords` holds the result of `value`, followed by its flag result if it has one.
    pub fn insert(&mut self, value: Value, dwords: &[Dword]) {
        self.start_indices[value] = self.dwords.len() as u32;
        self.dwords.extend_from_slice(dwords);
    }

    pub fn get(&self, value: Value) -> Dwords {
        let node = &self.function[value];
        let width = if node.ty == Ty::Bool { self.lane_mask.width.into() } else { node.ty.count_dwords() };
        match (node.op, node.ty) {
            (Op::Const(bits), Ty::Bool) => make_const_mask(self.lane_mask, bits & 1 != 0),
            (Op::Const(bits), Ty::B32) => make_const32(bits as u32),
            (Op::Const(bits), _) => make_const64(bits),
            (Op::Undef, _) => smallvec::from_elem(Dword::Const(0), width),
            _ => Dwords::from(&self.dwords[self.start_indices[value] as usize..][..width]),
        }
    }

    /// Returns the lane mask that is the second result of `value`.
    pub fn get_flag(&self, value: Value) -> Dwords {
        let start = self.start_indices[value] as usize + self.function[value].ty.count_dwords();
        Dwords::from(&self.dwords[start..][..self.lane_mask.width.into()])
    }
}

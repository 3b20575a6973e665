//! The dependences between the memory accesses of a region.
//!
//! Accesses that may alias form a chain, in which the stores keep their order and each load stays between two stores.

use std::ops::Range;

use super::dag::Unit;
use crate::mir::{VReg, VirtualFunction, VirtualInst};
use crate::target::{Aliasing, Flags, Format, Operand};

/// The maximum number of disjoint stores above which one load can be hoisted.
const MAX_BYPASSED_STORES: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Segment {
    Global,
    Local,
    Private,
}

impl Segment {
    fn from_inst(inst: &VirtualInst) -> Segment {
        match inst.op.format() {
            Format::Ds => Segment::Local,
            Format::Scratch => Segment::Private,
            Format::Mubuf if matches!(inst.src[2], Operand::Reg(VReg::Fixed(_))) => Segment::Private,
            _ => Segment::Global,
        }
    }
}

struct Chain<'a> {
    /// The segment and the alias class.
    key: (Segment, u8),
    stores: Vec<(Unit, &'a VirtualInst)>,
    /// The loads since the last store.
    loads: Vec<Unit>,
}

pub struct MemoryDependences<'a> {
    function: &'a VirtualFunction,
    /// Whether the region has a flat access, in which case all accesses share one chain.
    has_flat_access: bool,
    /// For each segment, whether the region accesses an unknown object in it.
    has_unknown_object: [bool; 3],
    /// The chains since `last_barrier`.
    chains: Vec<Chain<'a>>,
    last_barrier: Option<Unit>,
}

impl<'a> MemoryDependences<'a> {
    pub fn new(function: &'a VirtualFunction, insts: &[VirtualInst]) -> Self {
        let mut has_unknown_object = [false; 3];
        for inst in insts.iter().filter(|inst| inst.mods.aliasing == Aliasing::Class(0)) {
            has_unknown_object[Segment::from_inst(inst) as usize] = true;
        }
        let has_flat_access = insts.iter().any(|inst| inst.op.format() == Format::Flat);
        MemoryDependences { function, has_flat_access, has_unknown_object, chains: Vec::new(), last_barrier: None }
    }

    /// Adds `unit`, the next access or memory barrier, and appends the units on which it depends to `preds`.
    pub fn add_access(&mut self, unit: Unit, inst: &'a VirtualInst, preds: &mut Vec<Unit>) {
        preds.extend(self.last_barrier);
        let segment = Segment::from_inst(inst);
        let key = match inst.mods.aliasing {
            Aliasing::Invariant => return,
            Aliasing::Ordered => {
                for chain in self.chains.drain(..) {
                    preds.extend(chain.stores.last().map(|&(store, _)| store).into_iter().chain(chain.loads));
                }
                self.last_barrier = Some(unit);
                return;
            }
            Aliasing::Class(_) if self.has_flat_access => (Segment::Global, 0),
            Aliasing::Class(_) if self.has_unknown_object[segment as usize] => (segment, 0),
            Aliasing::Class(class) => (segment, class),
        };
        let index = self.chains.iter().position(|chain| chain.key == key).unwrap_or_else(|| {
            self.chains.push(Chain { key, stores: Vec::new(), loads: Vec::new() });
            self.chains.len() - 1
        });
        let chain = &mut self.chains[index];
        if inst.op.has_flag(Flags::STORE | Flags::ATOMIC) {
            preds.extend(chain.stores.last().map(|&(store, _)| store).into_iter().chain(chain.loads.drain(..)));
            chain.stores.push((unit, inst));
        } else {
            let dependence = chain.stores.iter().rev().enumerate().find(|&(bypassed_count, &(_, store))| {
                bypassed_count == MAX_BYPASSED_STORES || !are_disjoint(self.function, inst, store)
            });
            preds.extend(dependence.map(|(_, &(store, _))| store));
            chain.loads.push(unit);
        }
    }
}

/// Returns whether `load` and `store` access disjoint offsets from the same address in every lane.
fn are_disjoint(function: &VirtualFunction, load: &VirtualInst, store: &VirtualInst) -> bool {
    let is_same_source = |index: usize| match (load.src[index], store.src[index]) {
        (a @ Operand::Reg(VReg::Values(_)), b) => function.get_values(a) == function.get_values(b),
        (a, b) => a == b,
    };
    let get_byte_range = |inst: &VirtualInst, dword_count: u16| -> Range<i32> {
        inst.mods.offset..inst.mods.offset + 4 * i32::from(dword_count)
    };
    let (loaded, stored) = (get_byte_range(load, load.get_dst_width(0)), get_byte_range(store, store.get_src_width(1)));
    // LDS is excluded: lanes communicate through it, so one lane's store may be another lane's load.
    matches!(load.op.format(), Format::Global | Format::Scratch | Format::Flat)
        && load.op.format() == store.op.format()
        && is_same_source(0)
        && is_same_source(2)
        && (loaded.end <= stored.start || stored.end <= loaded.start)
}

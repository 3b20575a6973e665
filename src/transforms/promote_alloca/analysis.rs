//! Computes the possible offsets of each private access in its slot, and selects the slots that are profitable to
//! promote.

use std::iter::StepBy;
use std::ops::Range;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::ir::{Access, AddressSpace, Builder, Dominators, Op, RegisterLimits, StackSlot, Ty, Value};

/// The size in dwords of the largest slot that is promoted if all its indices are constant. The allocator may spill it.
const MAX_CONSTANT_INDEXED_DWORDS: u32 = 512;
/// The number of selects that have the same cost as one dword loaded from or stored to scratch.
const SELECTS_PER_DWORD: u32 = 8;
/// A step larger than any promoted slot, which therefore denotes a constant offset.
const MAX_STEP: u32 = 1 << 20;

pub struct PromotionPlan {
    pub slots: Vec<StackSlot>,
    /// Keyed by the load or store.
    pub access_offsets: FxHashMap<Value, SlotOffsets>,
}

/// The non-empty set of byte offsets in a slot at which an access may start.
pub struct SlotOffsets {
    pub slot: StackSlot,
    pub first: u32,
    last: u32,
    /// A power of two.
    pub step: u32,
    access_size: u32,
}

impl SlotOffsets {
    /// One offset for each dword in which the access may start. The offsets are exact if `step` is at least 4.
    pub fn iter_starts(&self) -> StepBy<Range<u32>> {
        let first = if self.step >= 4 { self.first } else { self.first & !3 };
        (first..self.last + 1).step_by(self.step.max(4) as usize)
    }

    /// Whether each dword of the data overlaps two dwords of the slot.
    pub fn is_straddling(&self) -> bool {
        self.first % 4 + self.access_size.min(4) > 4
    }

    /// The indices of the dwords of the slot that the access may touch.
    pub fn iter_dwords(&self) -> impl Iterator<Item = usize> {
        let count = self.access_size.div_ceil(4) + u32::from(self.is_straddling());
        self.iter_starts().flat_map(move |start| (start / 4..start / 4 + count).map(|dword| dword as usize))
    }
}

/// The address of `slot`, plus `offset`, plus a variable multiple of `step` that is at most `max_variable_offset`.
#[derive(Clone, Copy)]
struct SlotPointer {
    slot: StackSlot,
    offset: i32,
    step: u32,
    max_variable_offset: u32,
}

impl SlotPointer {
    fn add_term(self, builder: &Builder, term: Value) -> SlotPointer {
        let known = builder.get_known_bits(term);
        match builder.get_constant(term) {
            Some(bits) => SlotPointer { offset: self.offset.wrapping_add(bits as i32), ..self },
            None => SlotPointer {
                step: self.step.min(1 << known.count_trailing_zeros().min(31)),
                max_variable_offset: self.max_variable_offset.saturating_add(known.get_max_value() as u32),
                ..self
            },
        }
    }

    /// Returns `None` if `access` is outside `slot_size`, or straddles dwords at only some of its offsets.
    fn compute_offsets(self, access: &Access, slot_size: u32) -> Option<SlotOffsets> {
        let (offset, access_size) = (i64::from(self.offset) + i64::from(access.offset), u32::from(access.bytes));
        let align = u32::from(access.align);
        let (step, phase) = if align > self.step { (align, 0) } else { (self.step, offset) };
        let (mut min_offset, mut max_offset) = (0, i64::from(slot_size) - i64::from(access_size));
        if self.max_variable_offset < MAX_STEP {
            (min_offset, max_offset) = (offset.max(0), max_offset.min(offset + i64::from(self.max_variable_offset)));
        }
        let first = min_offset + (phase - min_offset).rem_euclid(step.into());
        let is_within_dword = i64::from(step) >= first % i64::from(step) + i64::from(access_size);
        (first <= max_offset && (step >= 4 || is_within_dword)).then(|| {
            let (first, last) = (first as u32, max_offset as u32);
            SlotOffsets { slot: self.slot, first, last: last - (last - first) % step, step, access_size }
        })
    }
}

#[derive(Clone, Default)]
struct SlotUsage {
    is_used: bool,
    is_escaped: bool,
    accessed_dword_count: u32,
    select_count: u32,
}

/// Returns `None` if no slot is to be promoted.
pub fn plan_promotion(builder: &Builder, dominators: &Dominators, limits: RegisterLimits) -> Option<PromotionPlan> {
    let function = &*builder.function;
    let mut pointers = SecondaryMap::<Value, Option<SlotPointer>>::new();
    let mut usages = SecondaryMap::<StackSlot, SlotUsage>::new();
    let mut access_offsets = FxHashMap::default();
    for &value in dominators.preorder().iter().flat_map(|&block| &function.blocks[block].body) {
        let node = &function[value];
        if let Op::StackAddress(slot) = node.op {
            pointers[value] = Some(SlotPointer { slot, offset: 0, step: MAX_STEP, max_variable_offset: 0 });
            usages[slot].is_used = true;
        }
        for (arg_index, &arg) in node.args.iter().enumerate() {
            let Some(pointer) = pointers[arg] else { continue };
            let usage = &mut usages[pointer.slot];
            match &node.op {
                Op::Add if node.ty == Ty::B32 && pointers[node.args[1 - arg_index]].is_none() => {
                    pointers[value] = Some(pointer.add_term(builder, node.args[1 - arg_index]));
                }
                Op::Freeze => pointers[value] = Some(pointer),
                Op::Load(access) | Op::Store(access)
                    if arg_index == 0 && access.space == AddressSpace::Private && !access.is_ordered() =>
                {
                    let Some(offsets) = pointer.compute_offsets(access, function.stack_slots[pointer.slot].size) else {
                        usage.is_escaped = true;
                        continue;
                    };
                    let dword_count = offsets.access_size.div_ceil(4);
                    // A store also needs a comparison for each start, and a sub-dword store merges bits.
                    let cost_per_start =
                        dword_count + if node.ty != Ty::Void { 0 } else { 1 + u32::from(offsets.access_size < 4) };
                    let select_count = (offsets.iter_starts().len() as u32 - 1).saturating_mul(cost_per_start);
                    usage.select_count = usage.select_count.saturating_add(select_count);
                    usage.accessed_dword_count += dword_count;
                    access_offsets.insert(value, offsets);
                }
                _ => usage.is_escaped = true,
            }
        }
    }
    let phi_args = function.blocks.values().flat_map(|data| &data.phis).flat_map(|&phi| &function[phi].args);
    let escaped_slots = phi_args.filter_map(|&arg| pointers[arg]).map(|pointer| pointer.slot);
    escaped_slots.chain(function.stack_arguments).for_each(|slot| usages[slot].is_escaped = true);

    let count_dwords = |slot| function.stack_slots[slot].size.div_ceil(4);
    let mut slots: Vec<StackSlot> = function.stack_slots.keys().collect();
    slots.sort_by_key(|&slot| count_dwords(slot));
    let mut register_budget = limits.vgprs / 2;
    slots.retain(|&slot| match usages[slot] {
        SlotUsage { is_used: false, .. } | SlotUsage { is_escaped: true, .. } => false,
        SlotUsage { select_count: 0, .. } => count_dwords(slot) <= MAX_CONSTANT_INDEXED_DWORDS,
        SlotUsage { select_count, accessed_dword_count, .. } => {
            let is_profitable =
                select_count / SELECTS_PER_DWORD <= accessed_dword_count && count_dwords(slot) <= register_budget;
            register_budget -= if is_profitable { count_dwords(slot) } else { 0 };
            is_profitable
        }
    });
    (!slots.is_empty()).then_some(PromotionPlan { slots, access_offsets })
}

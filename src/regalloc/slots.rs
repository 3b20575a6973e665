//! Spill slot assignment by interval graph coloring: values whose live intervals do not overlap share a slot (compare
//! LLVM's `StackSlotColoring`).

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::SecondaryMap;

use super::Analysis;
use super::bundles::Bundles;
use crate::mir::{LiveRange, RegClass, Value, VirtualFunction};
use crate::target::Subtarget;

#[derive(Default)]
pub struct SpillSlots {
    /// The slot of each value. The most frequently accessed slots have the lowest numbers, which are the cheapest to
    /// access.
    pub numbers: SecondaryMap<Value, u32>,
    /// The number of slots, including the temporaries.
    pub count: u32,
    /// The first of the two temporary slots for slot-to-slot copies on edges. It equals `count` if there is no such
    /// copy.
    pub first_temporary: u32,
}

impl SpillSlots {
    pub fn new(function: &VirtualFunction, analysis: &Analysis, target: &Subtarget, class: RegClass) -> SpillSlots {
        let Analysis { indexes, liveness, .. } = analysis;
        let values: Vec<Value> =
            function.values.iter().filter(|(_, value_class)| **value_class == class).map(|(value, _)| value).collect();
        if values.is_empty() {
            return SpillSlots::default();
        }
        // A phi and its arguments share a slot unless they interfere; each other value forms a singleton group.
        let bundles = Bundles::new(function, indexes, liveness, target, class);
        let mut groups: Vec<(LiveRange, usize)> =
            bundles.iter().map(|(index, bundle)| (bundle.compute_bounds(), index)).collect();
        let get_group = |index: usize| {
            bundles.get_value_offset(values[index]).map_or(bundles.len() + index, |offset| offset.bundle)
        };
        let unbundled_indices = (0..values.len()).filter(|&index| get_group(index) >= bundles.len());
        groups.extend(unbundled_indices.map(|index| (liveness.get_interval_bounds(values[index]), get_group(index))));
        groups.sort_unstable_by_key(|&(bounds, group)| (bounds.start, group));

        let mut group_slots = vec![0; bundles.len() + values.len()];
        let mut active_slots: BinaryHeap<Reverse<(u32, usize)>> = BinaryHeap::new();
        // The lowest free slot is used first, so that adjacent stores can be merged.
        let mut free_slots: BinaryHeap<Reverse<usize>> = BinaryHeap::new();
        for (bounds, group) in groups {
            while let Some(&Reverse((_, slot))) = active_slots.peek().filter(|Reverse((end, _))| *end <= bounds.start) {
                active_slots.pop();
                free_slots.push(Reverse(slot));
            }
            let slot = free_slots.pop().map_or(active_slots.len(), |Reverse(slot)| slot);
            active_slots.push(Reverse((bounds.end, slot)));
            group_slots[group] = slot;
        }

        let mut frequencies = vec![0.0f32; active_slots.len() + free_slots.len()];
        for (index, &value) in values.iter().enumerate() {
            let accesses = liveness.get_uses(value).iter().copied().chain([liveness.get_interval_bounds(value).start]);
            frequencies[group_slots[get_group(index)]] +=
                accesses.map(|position| indexes.get_block_weight(indexes.get_block_at(position))).sum::<f32>();
        }
        let mut slots_by_frequency: Vec<usize> = (0..frequencies.len()).collect();
        slots_by_frequency.sort_by(|&a, &b| frequencies[b].total_cmp(&frequencies[a]));
        let mut ranks = vec![0; frequencies.len()];
        slots_by_frequency.iter().enumerate().for_each(|(rank, &slot)| ranks[slot] = rank as u32);

        let mut slots =
            SpillSlots { count: ranks.len() as u32, first_temporary: ranks.len() as u32, ..SpillSlots::default() };
        for (index, &value) in values.iter().enumerate() {
            slots.numbers[value] = ranks[group_slots[get_group(index)]];
        }
        let mut phi_moves = function.blocks.keys().flat_map(|block| function.iter_phi_moves(block));
        if phi_moves.any(|(to, from)| function.values[to] == class && slots.numbers[to] != slots.numbers[from]) {
            slots.count += 2;
        }
        slots
    }
}

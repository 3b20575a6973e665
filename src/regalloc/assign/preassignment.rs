//! Preassignment: reserves registers for bundles before the assignment scan, by first fit in order of decreasing width.

use std::cmp::Reverse;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::mir::{LiveRange, Position, SlotIndexes, Tuple, Value, VirtualFunction};
use crate::regalloc::bundles::{Bundle, BundleOffset, Bundles, Column};
use crate::regalloc::precolored;
use crate::target::{Bank, BankSet, Reg};

/// A lane mask that is live for this many positions is not preassigned to VCC, since it would exclude many others.
const MAX_VCC_INTERVAL_LENGTH: Position = 48;

/// The number of positions in one word of a reservation bit set.
const WORD_BITS: Position = u64::BITS;

pub struct Preassignment<'a> {
    bundles: Bundles<'a>,
    /// The first register of each bundle.
    bases: Vec<Option<isize>>,
    /// For each register, a bit set of the positions at which it is reserved. It is empty until the first reservation.
    reserved: Vec<Vec<u64>>,
}

impl<'a> Preassignment<'a> {
    pub fn new(
        function: &VirtualFunction,
        indexes: &SlotIndexes,
        bundles: Bundles<'a>,
        bank: Bank,
        allowed: BankSet,
    ) -> Preassignment<'a> {
        let (bases, word_count) =
            (vec![None; bundles.len()], indexes.get_function_end() as usize / WORD_BITS as usize + 1);
        let mut reservations = Reservations { reserved: vec![Vec::new(); 256], word_count, allowed, bases };
        let mut order: Vec<(usize, &Bundle)> = bundles.iter().collect();
        order.sort_by_cached_key(|(_, bundle)| (Reverse(bundle.columns.len()), bundle.compute_bounds().start));
        reservations.reserve_precolored(function, indexes, &bundles, bank);
        for (index, bundle) in order {
            let bounds = bundle.compute_bounds();
            let prefers_vcc = bundle.is_mask && bounds.end - bounds.start < MAX_VCC_INTERVAL_LENGTH;
            let vcc = prefers_vcc.then_some(Reg::VCC.number().into());
            vcc.into_iter().chain(allowed.iter()).any(|base| reservations.try_reserve_bundle(index, bundle, base));
        }
        Preassignment { bundles, bases: reservations.bases, reserved: reservations.reserved }
    }

    fn resolve_register(&self, offset: Option<BundleOffset>) -> Option<usize> {
        let offset = offset?;
        usize::try_from(self.bases[offset.bundle]? + offset.column).ok().filter(|&number| number < 256)
    }

    pub fn get_value_register(&self, value: Value) -> Option<usize> {
        self.resolve_register(self.bundles.get_value_offset(value))
    }

    pub fn get_tuple_register(&self, tuple: Tuple) -> Option<usize> {
        self.resolve_register(self.bundles.get_tuple_offset(tuple))
    }

    /// Sets the base of the bundle of `value`, if it has none, so that `value` is in register `number`.
    pub fn set_bundle_base(&mut self, value: Value, number: usize) {
        if let Some(offset) = self.bundles.get_value_offset(value) {
            self.bases[offset.bundle].get_or_insert(number as isize - offset.column);
        }
    }

    /// Returns the first position in `ranges`, at or after `from`, at which register `number` is reserved.
    pub fn find_first_conflict(&self, number: usize, ranges: &[LiveRange], from: Position) -> Option<Position> {
        let remaining = &ranges[ranges.partition_point(|range| range.end <= from)..];
        remaining.iter().find_map(|range| find_first_set(&self.reserved[number], range.start.max(from), range.end))
    }
}

struct Reservations {
    reserved: Vec<Vec<u64>>,
    word_count: usize,
    allowed: BankSet,
    bases: Vec<Option<isize>>,
}

impl Reservations {
    fn set_reserved(&mut self, number: usize, position: Position, is_reserved: bool) {
        self.reserved[number].resize(self.word_count, 0);
        let (word, bit) =
            (&mut self.reserved[number][position as usize / WORD_BITS as usize], 1 << (position % WORD_BITS));
        *word = if is_reserved { *word | bit } else { *word & !bit };
    }

    /// Reserves the registers that precolored instructions block, and tries to preassign the bundles of their operands
    /// and of the inputs to the fixed registers.
    fn reserve_precolored(&mut self, function: &VirtualFunction, indexes: &SlotIndexes, bundles: &Bundles, bank: Bank) {
        let is_in_bank = |(_, reg): &(Value, Reg)| reg.bank() == bank;
        // For each bundle and preferred base, the reservations that its own operands cause and that do not conflict
        // with it.
        let mut preferences: IndexMap<(usize, usize), Vec<(usize, Position)>, FxBuildHasher> = IndexMap::default();
        let mut add_preference = |(value, reg): (Value, Reg), own_reservation: Option<Position>| {
            let number = usize::from(reg.number());
            if let Some(offset) = bundles.get_value_offset(value)
                && let Some(base) = number.checked_add_signed(-offset.column)
            {
                preferences
                    .entry((offset.bundle, base))
                    .or_default()
                    .extend(own_reservation.map(|position| (number, position)));
            }
        };
        function.inputs.iter().copied().filter(is_in_bank).for_each(|input| add_preference(input, None));
        for (position, inst, fixed) in precolored::iter_precolored_insts(function, indexes) {
            let (write_position, blocked) =
                (position + 1, precolored::get_blocked_registers(fixed, bank) & self.allowed);
            blocked.iter().for_each(|number| self.set_reserved(number, write_position, true));
            let sources = function.iter_precolored_sources(inst).filter(is_in_bank);
            sources
                .for_each(|source| add_preference(source, fixed.preserves_source(source.1).then_some(write_position)));
            function
                .iter_precolored_results(inst)
                .filter(is_in_bank)
                .for_each(|result| add_preference(result, Some(write_position)));
        }
        for ((index, base), own_reservations) in preferences {
            own_reservations.iter().for_each(|&(number, position)| self.set_reserved(number, position, false));
            bundles.get(index).into_iter().for_each(|bundle| _ = self.try_reserve_bundle(index, bundle, base));
            own_reservations.iter().for_each(|&(number, position)| self.set_reserved(number, position, true));
        }
    }

    /// Reserves the registers from `base` for bundle `index` if they are free. Returns whether the bundle has a base.
    fn try_reserve_bundle(&mut self, index: usize, bundle: &Bundle, base: usize) -> bool {
        if self.bases[index].is_some() {
            return true;
        }
        let is_free = |(column, bits): (&Column, &Vec<u64>)| {
            column.iter().all(|(range, _)| find_first_set(bits, range.start, range.end).is_none())
        };
        let can_reserve = base & (bundle.align - 1) == bundle.phase
            && self.allowed.contains_all(base..base + bundle.columns.len())
            && bundle.columns.iter().zip(&self.reserved[base..]).all(is_free);
        if can_reserve {
            self.bases[index] = Some(base as isize);
            for (column, bits) in bundle.columns.iter().zip(&mut self.reserved[base..]) {
                bits.resize(self.word_count, 0);
                for (word, mask) in column.iter().flat_map(|(range, _)| iter_word_masks(range.start, range.end)) {
                    bits[word] |= mask;
                }
            }
        }
        can_reserve
    }
}

/// Iterates over the words of a bit set that the non-empty range `start..end` covers, each with the mask of its bits in
/// the range.
fn iter_word_masks(start: Position, end: Position) -> impl Iterator<Item = (usize, u64)> {
    let (first_word, last_word) = (start as usize / WORD_BITS as usize, (end as usize - 1) / WORD_BITS as usize);
    (first_word..last_word + 1).map(move |word| {
        let start_mask = if word == first_word { u64::MAX << (start % WORD_BITS) } else { u64::MAX };
        let end_mask = if word == last_word { u64::MAX >> (WORD_BITS - 1 - (end - 1) % WORD_BITS) } else { u64::MAX };
        (word, start_mask & end_mask)
    })
}

fn find_first_set(bits: &[u64], start: Position, end: Position) -> Option<Position> {
    if bits.is_empty() {
        return None;
    }
    iter_word_masks(start, end).find_map(|(word, mask)| {
        let set_bits = bits[word] & mask;
        (set_bits != 0).then(|| WORD_BITS * word as Position + set_bits.trailing_zeros())
    })
}

//! Coalescing: merges values that save a copy by having the same register or consecutive registers (compare regalloc2's
//! bundles).
//!
//! A bundle has one column per register, and values share a column if their live intervals do not overlap. Bundles are
//! only hints: the assignment scan is correct for any registers that are assigned to them.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::constraints::{InstConstraints, get_alignment};
use super::precolored;
use crate::mir::{Block, LiveRange, Liveness, Position, RegClass, SlotIndexes, Tuple, Value, VirtualFunction};
use crate::target::Subtarget;

/// Partially overlapping tuples widen a bundle. Beyond this width, finding registers for it costs more than a copy.
const MAX_MERGED_WIDTH: usize = 4;

/// The live ranges of the values that share one register, in ascending order.
pub type Column = SmallVec<(LiveRange, Value), 2>;

#[derive(Clone, Debug)]
pub struct Bundle {
    pub columns: SmallVec<Column, 2>,
    /// The first register's number is `phase` modulo `align`.
    pub align: usize,
    pub phase: usize,
    /// Whether a vector instruction writes it as a lane mask, which has a shorter encoding in VCC.
    pub is_mask: bool,
    range_count: usize,
}

/// A column of a bundle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BundleOffset {
    pub bundle: usize,
    pub column: isize,
}

pub struct Bundles<'a> {
    liveness: &'a Liveness,
    /// A union-find forest. A merged bundle is an `Err` that holds the new offset of its first column.
    nodes: Vec<Result<Bundle, BundleOffset>>,
    value_offsets: Vec<Option<(u32, u8)>>,
    /// The bundle and column of each source tuple, indexed by the start of its operand range.
    tuple_offsets: Vec<Option<(u32, u8)>>,
}

enum Affinity {
    Tuple { tuple: Tuple, position: Position, align: usize, tied_to: Option<Value> },
    Phi { result: Value, argument: Value },
}

impl<'a> Bundles<'a> {
    pub fn new(
        function: &VirtualFunction,
        indexes: &SlotIndexes,
        liveness: &'a Liveness,
        target: &Subtarget,
        class: RegClass,
    ) -> Bundles<'a> {
        let mut bundles = Bundles {
            liveness,
            nodes: Vec::new(),
            value_offsets: vec![None; function.values.len()],
            tuple_offsets: vec![None; function.operands.len()],
        };
        let mut affinities: Vec<(u32, Affinity)> = Vec::new();
        for block in function.blocks.keys() {
            // Deeper loops have priority. Within a loop phis do, because a failed phi coalescing causes many copies.
            let priority = 2 * indexes.get_loop_depth(block);
            let phis = function.iter_phi_moves(block).filter(|(result, _)| function.values[*result] == class);
            affinities.extend(phis.map(|(result, argument)| (priority + 1, Affinity::Phi { result, argument })));
            if let RegClass::Reg(_) = class {
                bundles.collect_tuple_affinities(function, indexes, target, class, block, |affinity, is_tied| {
                    affinities.push((priority + u32::from(is_tied), affinity));
                });
            }
        }
        if class == RegClass::SGPR {
            bundles.join_input_pairs(function);
        }
        for (_, inst, _) in precolored::iter_precolored_insts(function, indexes) {
            let operands = function.iter_precolored_sources(inst).chain(function.iter_precolored_results(inst));
            operands
                .filter(|&(value, _)| function.values[value] == class)
                .for_each(|(value, _)| _ = bundles.get_or_insert_offset(value));
        }
        affinities.sort_by_key(|(priority, _)| std::cmp::Reverse(*priority));
        for (_, affinity) in affinities {
            match affinity {
                Affinity::Phi { result, argument } => {
                    let offsets = [result, argument].map(|value| bundles.get_or_insert_offset(value));
                    bundles.merge_columns(offsets[0], offsets[1]);
                }
                Affinity::Tuple { tuple, position, align, tied_to } => {
                    bundles.coalesce_tuple(function, tuple, position, align, tied_to);
                }
            }
        }
        bundles
    }

    /// Creates a bundle for each result tuple in `block`, and passes the affinity of each source tuple to
    /// `add_affinity`.
    fn collect_tuple_affinities(
        &mut self,
        function: &VirtualFunction,
        indexes: &SlotIndexes,
        target: &Subtarget,
        class: RegClass,
        block: Block,
        mut add_affinity: impl FnMut(Affinity, bool),
    ) {
        let RegClass::Reg(bank) = class else { return };
        for (index, inst) in
            function.blocks[block].insts.iter().enumerate().filter(|(_, inst)| InstConstraints::has_tuples(inst))
        {
            let constraints = InstConstraints::new(function, inst, bank);
            for result in constraints.results.iter().filter(|constraint| constraint.is_tuple_or_tied()) {
                let values = &function.operands[result.tuple.to_range()];
                let bundle = self.add_bundle(values, get_alignment(target, bank, result));
                if let Ok(bundle) = &mut self.nodes[bundle] {
                    bundle.is_mask = class == RegClass::SGPR && inst.op.format().is_valu();
                }
            }
            for (source, constraint) in constraints.iter_source_tuples(function) {
                let result = (0..constraints.results.len())
                    .find(|&result| constraint.tied && constraints.find_tied_source(result) == Some(source));
                let tied_to =
                    result.map(|result| function.operands[constraints.results[result].tuple.to_range().start]);
                let (position, align) = (indexes.get_position(block, index), get_alignment(target, bank, &constraint));
                add_affinity(Affinity::Tuple { tuple: constraint.tuple, position, align, tied_to }, constraint.tied);
            }
        }
    }

    /// Bundles the aligned pairs of input SGPRs, so that pointers stay in their input registers.
    fn join_input_pairs(&mut self, function: &VirtualFunction) {
        for pair in function.inputs.windows(2) {
            let [(low, low_reg), (high, high_reg)] = [pair[0], pair[1]];
            if function.values[low] == RegClass::SGPR && low_reg.number() % 2 == 0 && high_reg == low_reg.offset_by(1) {
                self.add_bundle(&[low, high], 2);
            }
        }
    }

    fn add_bundle(&mut self, values: &[Value], align: usize) -> usize {
        let bundle = self.nodes.len();
        let create_column =
            |&value: &Value| self.liveness.get_ranges(value).iter().map(|&range| (range, value)).collect();
        let columns: SmallVec<Column, 2> = values.iter().map(create_column).collect();
        let range_count = columns.iter().map(|column| column.len()).sum();
        self.nodes.push(Ok(Bundle { columns, align, phase: 0, is_mask: false, range_count }));
        for (column, value) in values.iter().enumerate() {
            self.value_offsets[value.index()] = Some((bundle as u32, column as u8));
        }
        bundle
    }

    fn resolve_packed_offset(&self, (bundle, column): (u32, u8)) -> BundleOffset {
        self.resolve_offset(BundleOffset { bundle: bundle as usize, column: column.into() })
    }

    fn resolve_offset(&self, mut offset: BundleOffset) -> BundleOffset {
        while let Err(new_offset) = &self.nodes[offset.bundle] {
            offset = BundleOffset { bundle: new_offset.bundle, column: new_offset.column + offset.column };
        }
        offset
    }

    pub fn get_value_offset(&self, value: Value) -> Option<BundleOffset> {
        self.value_offsets[value.index()].map(|offset| self.resolve_packed_offset(offset))
    }

    /// Returns the bundle and column at which the source `tuple` starts.
    pub fn get_tuple_offset(&self, tuple: Tuple) -> Option<BundleOffset> {
        self.tuple_offsets[tuple.to_range().start].map(|offset| self.resolve_packed_offset(offset))
    }

    fn get_or_insert_offset(&mut self, value: Value) -> BundleOffset {
        self.get_value_offset(value).unwrap_or_else(|| BundleOffset { bundle: self.add_bundle(&[value], 1), column: 0 })
    }

    /// Returns the highest bundle index plus 1.
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn get(&self, index: usize) -> Option<&Bundle> {
        self.nodes[index].as_ref().ok()
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, &Bundle)> {
        self.nodes.iter().enumerate().filter_map(|(index, node)| Some((index, node.as_ref().ok()?)))
    }

    /// Creates a bundle that is live only at `position` for `tuple`, and merges its values into it. A value that cannot
    /// be merged is copied into the tuple later.
    fn coalesce_tuple(
        &mut self,
        function: &VirtualFunction,
        tuple: Tuple,
        position: Position,
        align: usize,
        tied_to: Option<Value>,
    ) {
        let values = &function.operands[tuple.to_range()];
        let use_range = LiveRange { start: position, end: position + 1 };
        let columns = values.iter().map(|&value| SmallVec::from([(use_range, value)])).collect();
        let tuple_offset = BundleOffset { bundle: self.nodes.len(), column: 0 };
        self.nodes.push(Ok(Bundle { columns, align, phase: 0, is_mask: false, range_count: values.len() }));
        self.tuple_offsets[tuple.to_range().start] = Some((tuple_offset.bundle as u32, 0));
        if let Some(result) = tied_to {
            let result = self.get_or_insert_offset(result);
            self.merge_columns(tuple_offset, result);
        }
        for (column, &value) in values.iter().enumerate() {
            let member = self.get_or_insert_offset(value);
            self.merge_columns(BundleOffset { column: column as isize, ..tuple_offset }, member);
        }
    }

    /// Merges the columns `first` and `second`, unless their bundles interfere.
    fn merge_columns(&mut self, first: BundleOffset, second: BundleOffset) {
        let (mut into, mut from) = (self.resolve_offset(first), self.resolve_offset(second));
        let (Ok(into_bundle), Ok(from_bundle)) = (&self.nodes[into.bundle], &self.nodes[from.bundle]) else { return };
        let (mut larger, mut smaller) = (into_bundle, from_bundle);
        if larger.range_count < smaller.range_count {
            (into, from, larger, smaller) = (from, into, smaller, larger);
        }
        let shift = into.column - from.column;
        if into.bundle == from.bundle || !larger.can_merge(smaller, shift) {
            return;
        }
        // Offsets into a bundle must stay valid, so adding columns before its first creates a new bundle index.
        let prepended_count = (-shift).max(0);
        if prepended_count > 0 {
            let new_offset = BundleOffset { bundle: self.nodes.len(), column: prepended_count };
            let node = std::mem::replace(&mut self.nodes[into.bundle], Err(new_offset));
            self.nodes.push(node);
            into.bundle = new_offset.bundle;
        }
        let new_offset = BundleOffset { bundle: into.bundle, column: shift + prepended_count };
        let smaller = std::mem::replace(&mut self.nodes[from.bundle], Err(new_offset));
        if let (Ok(larger), Ok(smaller)) = (&mut self.nodes[into.bundle], smaller) {
            larger.merge_bundle(smaller, prepended_count as usize, new_offset.column as usize);
        }
    }
}

impl Bundle {
    /// Returns the range from the first position at which any column is live to the last.
    pub fn compute_bounds(&self) -> LiveRange {
        let start = self.columns.iter().filter_map(|column| column.first()).map(|(range, _)| range.start).min();
        let end = self.columns.iter().filter_map(|column| column.last()).map(|(range, _)| range.end).max();
        LiveRange { start: start.unwrap_or(0), end: end.unwrap_or(0) }
    }

    /// Returns whether `other` can be merged with its first column at the offset `shift`.
    fn can_merge(&self, other: &Bundle, shift: isize) -> bool {
        let (width_before, other_width) = (self.columns.len() as isize, other.columns.len() as isize);
        let width = width_before.max(shift + other_width) - shift.min(0);
        let misalignment = self.phase as isize + shift - other.phase as isize;
        width <= width_before.max(other_width).max(MAX_MERGED_WIDTH as isize)
            && misalignment.rem_euclid(self.align.min(other.align) as isize) == 0
            && other.columns.iter().enumerate().all(|(index, column)| {
                let existing = usize::try_from(index as isize + shift).ok().and_then(|index| self.columns.get(index));
                existing
                    .is_none_or(|existing| column.iter().all(|&(range, value)| is_column_free(existing, range, value)))
            })
    }

    /// Prepends `prepended_count` empty columns, and then merges `other` starting at column `first_column`.
    fn merge_bundle(&mut self, other: Bundle, prepended_count: usize, first_column: usize) {
        self.columns.splice(0..0, std::iter::repeat_n(Column::new(), prepended_count));
        self.columns.resize(self.columns.len().max(first_column + other.columns.len()), Column::new());
        let (align, phase, start_column) = if other.align > self.align {
            (other.align, other.phase, first_column)
        } else {
            (self.align, self.phase, prepended_count)
        };
        (self.align, self.phase) =
            (align, (phase as isize - start_column as isize).rem_euclid(align as isize) as usize);
        self.is_mask |= other.is_mask;
        self.range_count += other.range_count;
        for (existing, column) in self.columns[first_column..].iter_mut().zip(other.columns) {
            for (range, value) in column {
                // Overlapping ranges belong to the same value: its live interval, and the ranges of tuples that use it.
                let first_index = existing.partition_point(|(other, _)| other.end <= range.start);
                let overlap_count =
                    existing[first_index..].iter().take_while(|(other, _)| other.start < range.end).count();
                let join_ranges = |merged: LiveRange, (part, _): (LiveRange, Value)| LiveRange {
                    start: merged.start.min(part.start),
                    end: merged.end.max(part.end),
                };
                let merged = existing.drain(first_index..first_index + overlap_count).fold(range, join_ranges);
                existing.insert(first_index, (merged, value));
            }
        }
    }
}

fn is_column_free(column: &Column, range: LiveRange, value: Value) -> bool {
    let first_index = column.partition_point(|(other, _)| other.end <= range.start);
    column[first_index..]
        .iter()
        .take_while(|(other, _)| other.start < range.end)
        .all(|(_, occupant)| *occupant == value)
}

//! Live intervals with holes, and use positions (compare LLVM's `LiveIntervals`). The scheduler and the register
//! allocator use this analysis; the allocation checker must not.
//!
//! Each value is traced backwards from its uses along its own CFG. So a vector value that only the `else` arm uses has
//! a hole across the `then` arm, and a scalar value does not.

use cranelift_entity::{EntityRef, SecondaryMap};

use super::{Block, Loop, Position, SlotIndexes, Value, VirtualFunction};

/// The half-open range of positions `start..end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LiveRange {
    pub start: Position,
    pub end: Position,
}

const UNDEFINED: Position = Position::MAX;

pub struct Liveness {
    /// The index in `ranges` of each value's first range, followed by `ranges.len()`.
    range_starts: Vec<u32>,
    ranges: Vec<LiveRange>,
    use_starts: Vec<u32>,
    uses: Vec<Position>,
    /// For each loop, the live-in values that are not also live-in values of its parent.
    loop_live_ins: SecondaryMap<Loop, Vec<Value>>,
}

impl Liveness {
    pub fn new(function: &VirtualFunction, indexes: &SlotIndexes) -> Liveness {
        let (definitions, use_list) = collect_definitions_and_uses(function, indexes);
        let (use_starts, uses) = group_by_value(function.values.len(), &use_list);
        let mut liveness = Liveness {
            range_starts: Vec::with_capacity(function.values.len() + 1),
            ranges: Vec::with_capacity(function.values.len()),
            use_starts,
            uses,
            loop_live_ins: SecondaryMap::new(),
        };
        let mut live_blocks = LiveBlocks { ends: vec![0; function.blocks.len()], blocks: Vec::new() };
        for (value, &definition) in function.values.keys().zip(&definitions) {
            liveness.range_starts.push(liveness.ranges.len() as u32);
            if definition == UNDEFINED {
                continue;
            }
            // A dead result still needs a register at its definition.
            let end = liveness.get_uses(value).last().map_or((definition | 1) + 1, |last| last + 1);
            if end <= indexes.get_block_end(indexes.get_block_at(definition)) {
                liveness.ranges.push(LiveRange { start: definition, end });
            } else {
                liveness.add_ranges_across_blocks(value, definition, function, indexes, &mut live_blocks);
            }
        }
        liveness.range_starts.push(liveness.ranges.len() as u32);
        liveness
    }

    fn add_ranges_across_blocks(
        &mut self,
        value: Value,
        start: Position,
        function: &VirtualFunction,
        indexes: &SlotIndexes,
        live_blocks: &mut LiveBlocks,
    ) {
        let (defining_block, cfg) = (indexes.get_block_at(start), function.values[value].get_cfg_kind());
        let mut covered_end = 0;
        for &position in self.get_uses(value) {
            if position >= covered_end {
                covered_end =
                    live_blocks.extend_range(indexes, defining_block, indexes.get_block_at(position), position + 1);
            }
        }
        let mut visited_count = 0;
        while let Some(&block) = live_blocks.blocks.get(visited_count) {
            visited_count += 1;
            for &pred in
                function.blocks[block].get_preds(cfg).iter().filter(|&&pred| block != defining_block && pred < block)
            {
                live_blocks.extend_range(indexes, defining_block, pred, indexes.get_block_end(pred));
            }
        }
        live_blocks.blocks.sort_unstable();
        let first_range_index = self.ranges.len();
        for block in live_blocks.blocks.drain(..) {
            let start = if block == defining_block { start } else { indexes.get_block_start(block) };
            let end = std::mem::take(&mut live_blocks.ends[block.index()]);
            match self.ranges[first_range_index..].last_mut() {
                Some(last) if last.end == start => last.end = end,
                _ => self.ranges.push(LiveRange { start, end }),
            }
            if let Some(target_loop) = indexes.get_loop_with_header(block).filter(|_| block != defining_block) {
                self.loop_live_ins[target_loop].push(value);
            }
        }
    }

    /// Returns the ranges of `value` in ascending order; none if it has no definition.
    pub fn get_ranges(&self, value: Value) -> &[LiveRange] {
        &self.ranges[self.range_starts[value.index()] as usize..self.range_starts[value.index() + 1] as usize]
    }

    /// Returns the range from the definition of `value` to the end of its last live range.
    pub fn get_interval_bounds(&self, value: Value) -> LiveRange {
        match self.get_ranges(value) {
            [] => LiveRange { start: 0, end: 0 },
            [only] => *only,
            [first, .., last] => LiveRange { start: first.start, end: last.end },
        }
    }

    /// Returns the use positions of `value` in ascending order. A phi uses its argument at the predecessor's exit.
    pub fn get_uses(&self, value: Value) -> &[Position] {
        &self.uses[self.use_starts[value.index()] as usize..self.use_starts[value.index() + 1] as usize]
    }

    pub fn is_used_within(&self, value: Value, start: Position, end: Position) -> bool {
        let uses = self.get_uses(value);
        uses.get(uses.partition_point(|&position| position < start)).is_some_and(|&position| position < end)
    }

    pub fn is_live_at(&self, value: Value, position: Position) -> bool {
        match self.get_ranges(value) {
            [only] => only.start <= position && position < only.end,
            ranges => {
                let next_index = ranges.partition_point(|range| range.end <= position);
                ranges.get(next_index).is_some_and(|range| range.start <= position)
            }
        }
    }

    /// Iterates over the values that are defined before `target_loop` and are live in it.
    pub fn iter_loop_live_ins(&self, indexes: &SlotIndexes, target_loop: Loop) -> impl Iterator<Item = Value> {
        let enclosing = std::iter::successors(Some(target_loop), |&inner| indexes.loops[inner].parent);
        enclosing.flat_map(|enclosing| self.loop_live_ins[enclosing].iter().copied())
    }
}

/// The blocks in which one value is live. If the value is defined before a loop, the header represents the whole loop.
struct LiveBlocks {
    /// For each block, the end of the live range that starts in it; 0 if the value is not live there.
    ends: Vec<Position>,
    blocks: Vec<Block>,
}

impl LiveBlocks {
    /// Makes the value live from the start of `block` to at least `end`, and returns the end of that range.
    fn extend_range(&mut self, indexes: &SlotIndexes, defining_block: Block, block: Block, end: Position) -> Position {
        let target_loop =
            indexes.iter_enclosing_loops(block).take_while(|enclosing| defining_block < enclosing.header).last();
        let (block, end) = target_loop.map_or((block, end), |target_loop| (target_loop.header, target_loop.end));
        let range_end = &mut self.ends[block.index()];
        if *range_end == 0 {
            self.blocks.push(block);
        }
        *range_end = end.max(*range_end);
        *range_end
    }
}

fn collect_definitions_and_uses(
    function: &VirtualFunction,
    indexes: &SlotIndexes,
) -> (Vec<Position>, Vec<(Value, Position)>) {
    let mut definitions = vec![UNDEFINED; function.values.len()];
    let mut uses = Vec::with_capacity(function.operands.len());
    for &(input, _) in &function.inputs {
        definitions[input.index()] = 1;
    }
    for (block, data) in &function.blocks {
        for phi in &data.phis {
            definitions[phi.result.index()] = indexes.get_block_start(block) + 1;
        }
        for (index, inst) in data.insts.iter().enumerate() {
            let position = indexes.get_position(block, index);
            for &source in &inst.src {
                uses.extend(function.get_values(source).iter().map(|&value| (value, position)));
            }
            let write_position = position + Position::from(!inst.is_early_clobber());
            for &result in inst.dst.iter().flat_map(|&result| function.get_values(result)) {
                definitions[result.index()] = write_position;
            }
        }
        uses.extend(function.iter_phi_moves(block).map(|(_, argument)| (argument, indexes.get_block_exit(block))));
    }
    (definitions, uses)
}

/// Groups `use_list` by value with a stable counting sort. Returns each value's start index, and the positions.
fn group_by_value(value_count: usize, use_list: &[(Value, Position)]) -> (Vec<u32>, Vec<Position>) {
    let mut starts = vec![0u32; value_count + 1];
    for (value, _) in use_list {
        starts[value.index()] += 1;
    }
    for index in 1..=value_count {
        starts[index] += starts[index - 1];
    }
    let mut positions = vec![0; use_list.len()];
    for &(value, position) in use_list.iter().rev() {
        starts[value.index()] -= 1;
        positions[starts[value.index()] as usize] = position;
    }
    (starts, positions)
}

//! Proves each block's live-in requirements by propagating them backwards to the definitions of their values.
//!
//! A requirement that depends on itself through a cycle holds by induction on the path length, so the result equals the
//! greatest fixed point of a forward dataflow analysis. Only the requirements of actual operands are propagated, and a
//! requirement skips any region that does not write its location, so the work is proportional to the moves rather than
//! to the live sets.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashSet;

use super::error::{CheckErrorKind, ErrorSite, SymbolicValue};
use super::locations::{Change, Content, Location, LocationId, LocationState};
use super::symbols::{Definition, SymbolicValues};
use crate::mir::{Block, CfgKind, Dominators, VirtualFunction};

/// The requirement that `location` holds `expected` at the start of `block`, after its phis.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct LiveInRequirement {
    pub block: Block,
    pub location: LocationId,
    pub expected: SymbolicValue,
}

pub struct DataflowProver<'a> {
    function: &'a VirtualFunction,
    symbols: &'a SymbolicValues,
    locations: &'a LocationState,
    /// Sorted by location, and then by block.
    changes: Vec<Change>,
    /// The index in `changes` of each location's first change.
    change_starts: Vec<u32>,
    /// Indexed by [`CfgKind`].
    cfgs: [CfgInfo; 2],
    visited: FxHashSet<LiveInRequirement>,
    worklist: Vec<LiveInRequirement>,
}

/// The dominators and loops of one CFG, which bound the blocks on paths from a dominator to a block.
struct CfgInfo {
    dominators: Dominators,
    loops: Vec<Loop>,
    /// For each block, the innermost loop whose range in the layout contains it.
    innermost_loops: Vec<Option<u32>>,
}

struct Loop {
    header: Block,
    /// The last block of the loop: a later block can reach the header only through a block that precedes the header.
    last: Block,
    parent: Option<u32>,
}

impl CfgInfo {
    fn new(function: &VirtualFunction, cfg: CfgKind) -> Result<Self, (ErrorSite, CheckErrorKind)> {
        let dominators = Dominators::new(function, cfg);
        let mut loops: Vec<Loop> = Vec::new();
        let mut outermost: Vec<usize> = Vec::new();
        for (header, data) in function.blocks.iter().rev() {
            let latches = data.get_preds(cfg).iter().copied().filter(|&pred| pred >= header);
            let Some(mut last) = latches.clone().max() else { continue };
            if let Some(latch) = latches.clone().find(|&latch| !dominators.dominates(header, latch)) {
                return Err((ErrorSite::at_block_start(header), CheckErrorKind::IrreducibleLoop { header, latch }));
            }
            while let Some(inner) = outermost.pop_if(|inner| loops[*inner].header <= last) {
                last = last.max(loops[inner].last);
                loops[inner].parent = Some(loops.len() as u32);
            }
            outermost.push(loops.len());
            loops.push(Loop { header, last, parent: None });
        }
        let mut innermost_loops = vec![None; function.blocks.len()];
        for (index, candidate) in loops.iter().enumerate().rev() {
            innermost_loops[candidate.header.index()..=candidate.last.index()].fill(Some(index as u32));
        }
        Ok(CfgInfo { dominators, loops, innermost_loops })
    }

    /// Returns the earliest dominator of `block`, not before `lower_bound`, from which no path to `block` includes
    /// `upper_bound` or a later block.
    fn find_skip_target(&self, block: Block, lower_bound: Block, upper_bound: Option<Block>) -> Block {
        let get_loop = |index: Option<u32>| index.map(|index| &self.loops[index as usize]);
        let loops =
            std::iter::successors(get_loop(self.innermost_loops[block.index()]), |inner| get_loop(inner.parent));
        let writing_loop = upper_bound.and_then(|upper_bound| {
            loops.take_while(|enclosing| enclosing.header > lower_bound).find(|enclosing| enclosing.last >= upper_bound)
        });
        self.dominators.find_earliest_dominator(block, writing_loop.map_or(lower_bound, |enclosing| enclosing.header))
    }
}

impl<'a> DataflowProver<'a> {
    /// `changes` must be sorted by block.
    pub fn new(
        function: &'a VirtualFunction,
        symbols: &'a SymbolicValues,
        locations: &'a LocationState,
        changes: &[Change],
    ) -> Result<Self, (ErrorSite, CheckErrorKind)> {
        let mut change_starts = vec![0u32; locations.len() + 1];
        for change in changes {
            change_starts[change.location.index()] += 1;
        }
        for location in 1..change_starts.len() {
            change_starts[location] += change_starts[location - 1];
        }
        let mut sorted = changes.to_vec();
        for change in changes.iter().rev() {
            let start = &mut change_starts[change.location.index()];
            *start -= 1;
            sorted[*start as usize] = *change;
        }
        let cfgs = [CfgInfo::new(function, CfgKind::Logical)?, CfgInfo::new(function, CfgKind::Linear)?];
        let visited = FxHashSet::with_capacity_and_hasher(changes.len(), Default::default());
        Ok(DataflowProver {
            function,
            symbols,
            locations,
            changes: sorted,
            change_starts,
            cfgs,
            visited,
            worklist: Vec::new(),
        })
    }

    pub fn prove_requirement(&mut self, requirement: LiveInRequirement) -> Result<(), CheckErrorKind> {
        self.worklist.push(requirement);
        while let Some(requirement) = self.worklist.pop() {
            if self.visited.insert(requirement) {
                self.propagate_requirement(requirement)?;
            }
        }
        Ok(())
    }

    /// Replaces a requirement with requirements at earlier program points.
    fn propagate_requirement(&mut self, requirement: LiveInRequirement) -> Result<(), CheckErrorKind> {
        let LiveInRequirement { block, location: id, expected } = requirement;
        let location = self.locations.get_location(id);
        let cfg = location.get_cfg_kind();
        let preds = self.function.blocks[block].get_preds(cfg);
        let missing_error = Err(CheckErrorKind::MissingOnEdge { location, expected, block, at_start: true });
        let mut lower_bound = Block::new(0);
        if let SymbolicValue::Value(value) = expected {
            match self.symbols.get_definition(value) {
                _ if self.function.values[value].get_cfg_kind() != cfg => return missing_error,
                Definition::Instruction(defining_block) if defining_block == block => return missing_error,
                Definition::Phi(defining_block, index) if defining_block == block => {
                    let args = &self.function.blocks[block].phis[index as usize].args;
                    let mut defined_arguments = preds.iter().zip(args).filter_map(|(&pred, arg)| Some((pred, (*arg)?)));
                    return defined_arguments
                        .try_for_each(|(pred, arg)| self.require_at_end(pred, id, self.symbols.get_symbol(arg)));
                }
                Definition::Instruction(defining_block) | Definition::Phi(defining_block, _) => {
                    lower_bound = defining_block
                }
                Definition::Input => {}
            }
        }
        if block.index() == 0 {
            let is_input = |&(value, reg)| (SymbolicValue::Value(value), Location::Reg(reg)) == (expected, location);
            let is_entry_value = matches!(location, Location::Reg(reg) if expected == SymbolicValue::EntryValue(reg));
            return if is_entry_value || self.function.inputs.iter().any(is_input) { Ok(()) } else { missing_error };
        }

        let changes = self.get_changes(id);
        let (before, after) = changes.split_at(changes.partition_point(|change| change.block < block));
        let lower_bound = before.last().map_or(lower_bound, |change| lower_bound.max(change.block));
        let upper_bound = after.first().map(|change| change.block);
        match self.cfgs[cfg as usize].find_skip_target(block, lower_bound, upper_bound) {
            dominator if dominator != block => self.require_at_end(dominator, id, expected),
            _ if preds.is_empty() => missing_error,
            _ => preds.iter().try_for_each(|&pred| self.require_at_end(pred, id, expected)),
        }
    }

    fn require_at_end(&mut self, block: Block, id: LocationId, expected: SymbolicValue) -> Result<(), CheckErrorKind> {
        let changes = self.get_changes(id);
        let change = changes.binary_search_by_key(&block, |change| change.block);
        match change.map_or(Content::LiveIn(id), |index| changes[index].content) {
            Content::LiveIn(location) if !self.symbols.is_defined_in(expected, block) => {
                self.worklist.push(LiveInRequirement { block, location, expected });
                Ok(())
            }
            content if content == Content::Known(expected) => Ok(()),
            _ => Err(CheckErrorKind::MissingOnEdge {
                location: self.locations.get_location(id),
                expected,
                block,
                at_start: false,
            }),
        }
    }

    fn get_changes(&self, location: LocationId) -> &[Change] {
        &self.changes[self.change_starts[location.index()] as usize..self.change_starts[location.index() + 1] as usize]
    }
}

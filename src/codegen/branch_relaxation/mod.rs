//! Branch relaxation: routes each branch whose target is out of range through branch islands.
//!
//! It corresponds to LLVM's `BranchRelaxation`, but uses branch islands as linkers do: chains of `s_branch` at
//! regularly spaced sites. They need no register, and they create no hazard, because they only lengthen instruction
//! sequences.

#[cfg(test)]
mod tests;

use std::cmp::Ordering;
use std::collections::BTreeMap;

use super::dataflow::get_branch_target;
use super::pseudos::expand_addresses;
use crate::mir::{PhysicalBlock, PhysicalFunction};
use crate::statistics::Statistics;
use crate::target::{Flags, Inst, Opcode, Operand, Subtarget, get_encoded_size};

/// The maximum distance of a branch in either direction, in bytes.
const MAX_BRANCH_DISTANCE: u64 = 4 * i16::MAX as u64;
/// The bytes of code between two sites. The rest of a branch's range is reserved for the islands at those sites.
const SITE_SPACING: u64 = MAX_BRANCH_DISTANCE / 2;
const BRANCH_SIZE: u64 = 4;
/// The size of `p_address`, the largest instruction.
const MAX_INST_SIZE: u64 = 20;

/// Relaxes the out-of-range branches of `function`, and then expands `p_address`, once no site can be inserted inside
/// its expansion.
pub fn relax_branches(function: &mut PhysicalFunction, target: &Subtarget, statistics: &mut Statistics) {
    if function.count_insts() as u64 * MAX_INST_SIZE > MAX_BRANCH_DISTANCE
        && function.blocks.iter().map(|block| compute_block_size(block, target)).sum::<u64>() > MAX_BRANCH_DISTANCE
    {
        let sites = split_blocks_at_sites(function, target);
        let mut islands = Islands { trampolines: vec![BTreeMap::new(); sites.len()], sites };
        let far_branches = islands.route_far_branches(function, target);
        statistics.add("branches relaxed", far_branches.len());
        statistics.add("trampolines inserted", islands.trampolines.iter().map(BTreeMap::len).sum());
        islands.insert_islands(function, &far_branches);
    }
    expand_addresses(function, statistics);
}

fn compute_block_size(block: &PhysicalBlock, target: &Subtarget) -> u64 {
    block.insts.iter().map(|inst| u64::from(get_encoded_size(inst, target))).sum()
}

fn make_label(block_index: usize) -> Operand {
    Operand::Label(block_index as u32)
}

/// Splits blocks so that one starts about every [`SITE_SPACING`] bytes, and returns the indices of those blocks.
fn split_blocks_at_sites(function: &mut PhysicalFunction, target: &Subtarget) -> Vec<usize> {
    let (mut sites, mut new_indices, mut bytes_since_site) = (Vec::new(), Vec::new(), 0);
    for block in std::mem::take(&mut function.blocks) {
        new_indices.push(function.blocks.len());
        let mut fragment = PhysicalBlock::default();
        for inst in block.insts {
            let follows_branch = fragment.insts.last().is_some_and(|last| last.op.has_flag(Flags::BRANCH));
            if bytes_since_site >= SITE_SPACING && !follows_branch {
                if !fragment.insts.is_empty() {
                    function.blocks.push(std::mem::take(&mut fragment));
                }
                sites.push(function.blocks.len());
                bytes_since_site = 0;
            }
            bytes_since_site += u64::from(get_encoded_size(&inst, target));
            fragment.insts.push(inst);
        }
        function.blocks.push(fragment);
    }
    for inst in function.blocks.iter_mut().flat_map(|block| &mut block.insts) {
        if let Some(destination) = get_branch_target(inst) {
            inst.src[0] = make_label(new_indices[destination]);
        }
    }
    sites
}

struct Islands {
    /// The indices of the blocks before which an island may be inserted.
    sites: Vec<usize>,
    /// For each site, a map from the final destination of each of its trampolines to that trampoline's block index.
    trampolines: Vec<BTreeMap<usize, usize>>,
}

/// A block index and an instruction index.
type ProgramPoint = (usize, usize);

impl Islands {
    /// Returns the number of sites before the start of the block `block_index`.
    fn get_region(&self, block_index: usize) -> usize {
        self.sites.partition_point(|&site| site <= block_index)
    }

    /// Returns the first site between `region` and the block `destination`.
    fn find_first_site(&self, region: usize, destination: usize) -> Option<usize> {
        match self.get_region(destination).cmp(&region) {
            Ordering::Less => Some(region - 1),
            Ordering::Equal => None,
            Ordering::Greater => Some(region),
        }
    }

    /// Returns the first site between `site` and the block `destination`.
    fn find_next_site(&self, site: usize, destination: usize) -> Option<usize> {
        self.find_first_site(site + usize::from(self.sites[site] <= destination), destination)
    }

    /// Returns the site before the block `block_index`, if it has trampolines.
    fn find_island(&self, block_index: usize) -> Option<usize> {
        self.sites.binary_search(&block_index).ok().filter(|&site| !self.trampolines[site].is_empty())
    }

    /// Creates the trampolines for the branches that are out of range, and returns those branches in order. Trampolines
    /// can put other branches out of range, so it iterates to a fixed point.
    fn route_far_branches(&mut self, function: &PhysicalFunction, target: &Subtarget) -> Vec<ProgramPoint> {
        let sizes: Vec<u64> = function.blocks.iter().map(|block| compute_block_size(block, target)).collect();
        let mut near_branches: Vec<(ProgramPoint, usize)> = Vec::new();
        for (block_index, block) in function.blocks.iter().enumerate() {
            let get_branch = |(index, inst)| Some(((block_index, index), get_branch_target(inst)?));
            near_branches.extend(block.insts.iter().enumerate().rev().map_while(get_branch));
        }
        let mut far_branches = Vec::new();
        loop {
            let mut end = 0;
            let compute_start = |(block_index, size): (usize, &u64)| {
                let island_branch_count =
                    self.find_island(block_index).map_or(0, |site| self.trampolines[site].len() + 1);
                end += island_branch_count as u64 * BRANCH_SIZE + size;
                end - size
            };
            let starts: Vec<u64> = sizes.iter().enumerate().map(compute_start).collect();
            // A branch is one of the last two instructions of its block.
            let is_far = |&mut ((block_index, _), destination): &mut (ProgramPoint, usize)| {
                (starts[block_index] + sizes[block_index]).abs_diff(starts[destination]) + BRANCH_SIZE
                    > MAX_BRANCH_DISTANCE
            };
            let previous_count = far_branches.len();
            for (point, destination) in near_branches.extract_if(.., is_far) {
                far_branches.push(point);
                let mut next_site = self.find_first_site(self.get_region(point.0), destination);
                while let Some(site) = next_site.filter(|&site| self.trampolines[site].insert(destination, 0).is_none())
                {
                    next_site = self.find_next_site(site, destination);
                }
            }
            if far_branches.len() == previous_count {
                far_branches.sort_unstable();
                return far_branches;
            }
        }
    }

    /// Assigns block indices to the trampolines, and returns the new index of each of the `block_count` original
    /// blocks.
    fn renumber_blocks(&mut self, block_count: usize) -> Vec<usize> {
        let mut indices = 0..;
        let assign_index = |block_index: usize| {
            if let Some(site) = self.find_island(block_index) {
                // The first block of an island jumps over it.
                indices.next();
                self.trampolines[site]
                    .values_mut()
                    .zip(&mut indices)
                    .for_each(|(trampoline, index)| *trampoline = index);
            }
            indices.next().unwrap_or_default()
        };
        (0..block_count).map(assign_index).collect()
    }

    fn insert_islands(mut self, function: &mut PhysicalFunction, far_branches: &[ProgramPoint]) {
        let new_indices = self.renumber_blocks(function.blocks.len());
        let resolve_label = |site: Option<usize>, destination: usize| {
            make_label(site.map_or(new_indices[destination], |site| self.trampolines[site][&destination]))
        };
        let create_jump = |label| PhysicalBlock { insts: vec![Inst::new(Opcode::s_branch, &[], &[label])] };
        for (block_index, mut block) in std::mem::take(&mut function.blocks).into_iter().enumerate() {
            if let Some(site) = self.find_island(block_index) {
                let is_fallthrough = function.blocks.last().is_none_or(PhysicalBlock::falls_through);
                let bypass = is_fallthrough.then(|| create_jump(resolve_label(None, block_index)));
                function.blocks.push(bypass.unwrap_or_default());
                for &destination in self.trampolines[site].keys() {
                    function
                        .blocks
                        .push(create_jump(resolve_label(self.find_next_site(site, destination), destination)));
                }
            }
            for (index, inst) in block.insts.iter_mut().enumerate() {
                if let Some(destination) = get_branch_target(inst) {
                    let is_far = far_branches.binary_search(&(block_index, index)).is_ok();
                    let site = self.find_first_site(self.get_region(block_index), destination).filter(|_| is_far);
                    inst.src[0] = resolve_label(site, destination);
                }
            }
            function.blocks.push(block);
        }
    }
}

//! Pending masks: the inactive lanes whose next block is a later block in the layout.

use smallvec::SmallVec;

use crate::codegen::isel::{Dword, Dwords, SelectionContext};
use crate::ir::{Block, Ty, Value};
use crate::mir::{self, Phi};
use crate::target::Bank;

/// The masks that have been accumulated for one block.
#[derive(Clone, PartialEq)]
struct PendingMask {
    block: Block,
    /// The pending lanes of `block`; then, for each of its boolean phis, the lanes in which the phi is true.
    masks: SmallVec<Dwords, 1>,
}

/// The pending masks at one program point, in the layout order of their blocks.
#[derive(Clone, Default, PartialEq)]
pub struct PendingMasks(Vec<PendingMask>);

pub fn is_empty_mask(mask: &Dwords) -> bool {
    mask[0] == Dword::Const(0)
}

pub fn iter_boolean_phis<'a>(context: &SelectionContext<'a>, block: Block) -> impl Iterator<Item = Value> + use<'a> {
    let function = context.function;
    function.blocks[block].phis.iter().copied().filter(move |&phi| function[phi].ty == Ty::Bool)
}

impl PendingMasks {
    /// Merges the masks of the edges into the current machine block, with a phi for each mask that differs. Each edge
    /// is paired with the block in which its constant arguments are materialized.
    pub fn merge_edges<'a>(
        context: &mut SelectionContext,
        edges: impl Iterator<Item = (mir::Block, &'a PendingMasks)> + Clone,
    ) -> PendingMasks {
        let mut merged = edges.clone().next().map(|(_, pending)| pending.clone()).unwrap_or_default();
        if edges.clone().all(|(_, pending)| *pending == merged) {
            return merged;
        }
        edges.clone().flat_map(|(_, pending)| pending.iter_blocks()).for_each(|block| merged.insert(context, block));
        let empty_mask = context.get_empty_mask();
        for PendingMask { block, masks } in &mut merged.0 {
            let find_entry = |(copy_block, pending): (mir::Block, &'a PendingMasks)| {
                (copy_block, pending.search_block(context, *block).ok().map(|index| &pending.0[index]))
            };
            let entries: Vec<(mir::Block, Option<&PendingMask>)> = edges.clone().map(find_entry).collect();
            for (mask_index, mask) in masks.iter_mut().enumerate() {
                let arguments = entries.iter().map(|&(copy_block, entry)| {
                    (copy_block, entry.map_or(&empty_mask, |entry| &entry.masks[mask_index]))
                });
                if arguments.clone().any(|(_, argument)| argument != mask) {
                    *mask = emit_mask_phi(context, arguments);
                }
            }
        }
        merged
    }

    pub fn iter_blocks(&self) -> impl Iterator<Item = Block> {
        self.0.iter().map(|entry| entry.block)
    }

    /// Returns the earliest block that has pending lanes.
    pub fn get_first_block(&self) -> Option<Block> {
        self.iter_blocks().next()
    }

    fn search_block(&self, context: &SelectionContext, block: Block) -> Result<usize, usize> {
        let layout_indices = &context.uniformity.layout_indices;
        self.0.binary_search_by_key(&layout_indices[block], |entry| layout_indices[entry.block])
    }

    /// Returns the index of the entry of `block`, inserting one with empty masks if there is none.
    fn get_or_insert_index(&mut self, context: &SelectionContext, block: Block) -> usize {
        self.search_block(context, block).unwrap_or_else(|index| {
            let masks = smallvec::from_elem(context.get_empty_mask(), 1 + iter_boolean_phis(context, block).count());
            self.0.insert(index, PendingMask { block, masks });
            index
        })
    }

    /// Records that `block` may have pending lanes.
    pub fn insert(&mut self, context: &SelectionContext, block: Block) {
        self.get_or_insert_index(context, block);
    }

    /// Removes and returns the masks of `block`: that of its lanes, and then one for each boolean phi.
    pub fn remove(&mut self, context: &SelectionContext, block: Block) -> SmallVec<Dwords, 1> {
        let index = self.get_or_insert_index(context, block);
        self.0.remove(index).masks
    }

    /// Returns the mask of the pending lanes of `block`.
    pub fn get_lanes_mut(&mut self, context: &SelectionContext, block: Block) -> &mut Dwords {
        let index = self.get_or_insert_index(context, block);
        &mut self.0[index].masks[0]
    }

    /// Adds `lanes` to the pending lanes of `block`.
    pub fn accumulate_lanes(&mut self, context: &mut SelectionContext, block: Block, lanes: Dwords) {
        let mask = self.get_lanes_mut(context, block);
        accumulate_mask(context, mask, lanes);
    }

    /// Adds `lanes` to the lanes in which the boolean phi `phi_index` of `block` is true.
    pub fn accumulate_phi(&mut self, context: &mut SelectionContext, block: Block, phi_index: usize, lanes: Dwords) {
        let index = self.get_or_insert_index(context, block);
        accumulate_mask(context, &mut self.0[index].masks[1 + phi_index], lanes);
    }
}

fn accumulate_mask(context: &mut SelectionContext, mask: &mut Dwords, lanes: Dwords) {
    if is_empty_mask(&lanes) {
        return;
    }
    *mask = if is_empty_mask(mask) {
        context.emitter.snapshot_mask(lanes)
    } else {
        context.emitter.emit_op(context.lane_mask.or, [mask.clone(), lanes])
    };
}

/// Adds a phi of lane masks to the current machine block. An argument that is not in virtual registers is copied in
/// the block that is paired with it.
pub fn emit_mask_phi<'a>(
    context: &mut SelectionContext,
    arguments: impl IntoIterator<Item = (mir::Block, &'a Dwords)>,
) -> Dwords {
    let emitter = &mut context.emitter;
    let results = emitter.create_values(Bank::Sgpr, context.lane_mask.width.into());
    let mut phis: SmallVec<Phi, 2> = results.iter().map(|&result| Phi { result, args: SmallVec::new() }).collect();
    for (copy_block, mask) in arguments {
        let get_value = |dword: &Dword| if let Dword::Value(value) = *dword { Some(value) } else { None };
        let values = mask.iter().map(get_value).collect::<Option<_>>().unwrap_or_else(|| {
            emitter.insert_before_terminators(copy_block, |emitter| emitter.emit_copy(mask, Bank::Sgpr))
        });
        phis.iter_mut().zip(values).for_each(|(phi, value)| phi.args.push(Some(value)));
    }
    emitter.get_phis_mut(emitter.current_block()).extend(phis);
    results.into_iter().map(Dword::Value).collect()
}

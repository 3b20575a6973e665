//! Imports phis. A phi in a block with a back edge gets its arguments after the last block is imported.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::block_order::BlockOrder;
use super::pointers::{self, Origin, Pointer};
use super::types::{is_address, list_register_types};
use super::value_map::Entry;
use super::{Importer, make_unsupported_error};
use crate::error::Result;
use crate::frontend::llvm::{LLVMOpcode, TypeKind, Value};
use crate::ir::{self, Block, Ty};
use crate::legalize::{Legalizer, Parts};

/// The maximum number of instructions that are traversed backwards from the next value of an induction variable.
const MAX_INDUCTION_DEPTH: u32 = 4;

struct PendingPhi {
    inst: Value,
    block: Block,
    /// Present if `parts` is the address of a pointer with this origin, rather than the registers of `inst`.
    origin: Option<Origin>,
    parts: Parts,
}

pub struct PhiTable<'a> {
    order: &'a BlockOrder,
    pending: Vec<PendingPhi>,
    /// For an IR block that ends an LLVM block, the IR block that starts the same LLVM block.
    start_blocks: SecondaryMap<Block, Option<Block>>,
    /// The incoming value of the current phi for each start block.
    incoming_values: SecondaryMap<Block, Option<Value>>,
}

impl<'a> PhiTable<'a> {
    pub fn new(order: &'a BlockOrder) -> PhiTable<'a> {
        PhiTable { order, pending: Vec::new(), start_blocks: SecondaryMap::new(), incoming_values: SecondaryMap::new() }
    }

    /// Records that `exit` branches to successors of the LLVM block that starts at `start`.
    pub fn record_exit_block(&mut self, exit: Block, start: Block) {
        self.start_blocks[exit] = Some(start);
    }

    /// Builds a phi without arguments for each of `types` in the current block. They receive the incoming values of
    /// `inst` in [`complete_pending_phis`].
    pub fn add_pending_phi(
        &mut self,
        legalizer: &mut Legalizer,
        inst: Value,
        origin: Option<Origin>,
        types: &[Ty],
    ) -> Parts {
        let parts: Parts = types.iter().map(|&ty| legalizer.phi(ty, &[])).collect();
        self.pending.push(PendingPhi { inst, block: legalizer.current_block(), origin, parts: parts.clone() });
        parts
    }

    fn load_incoming_values(&mut self, inst: Value) {
        for (block, value) in inst.incoming() {
            if let Some(start) = self.order.find_ir_block(block) {
                self.incoming_values[start] = Some(value);
            }
        }
    }

    fn get_incoming_value(&self, predecessor: Block) -> Option<Value> {
        self.incoming_values[self.start_blocks[predecessor]?]
    }
}

pub fn import_phi(importer: &mut Importer, inst: Value) -> Result<Entry> {
    let block = importer.legalizer.current_block();
    let origin = if is_address(inst.ty()) { Some(pointers::infer_merged_origin(importer, inst)?) } else { None };
    let types = match origin {
        Some(origin) => smallvec::from_elem(Ty::B32, origin.get_address_type().count_dwords()),
        None => list_register_types(importer.context.layout, inst.ty())?,
    };
    let parts: Parts = if importer.phis.order.has_back_edge(block) {
        let parts = importer.phis.add_pending_phi(&mut importer.legalizer, inst, origin, &types);
        if inst.ty().kind() == TypeKind::Int(32) {
            let counts =
                inst.incoming().map(|(_, value)| count_trailing_zeros(importer, value, inst, MAX_INDUCTION_DEPTH));
            let zero_count = counts.min().unwrap_or(0).min(31);
            importer.legalizer.assume_trailing_zeros(parts[0], zero_count);
        }
        parts
    } else {
        let incoming_parts = import_incoming_values(importer, inst, block, origin)?;
        let build_phi = |(index, &ty)| {
            let args: SmallVec<ir::Value, 8> = incoming_parts.iter().map(|parts: &Parts| parts[index]).collect();
            if args.iter().all(|&arg| arg == args[0]) { args[0] } else { importer.legalizer.phi(ty, &args) }
        };
        types.iter().enumerate().map(build_phi).collect()
    };
    Ok(match origin {
        Some(origin) => {
            let pointer = Pointer { address: importer.legalizer.reg_sequence(&parts), origin };
            importer.derived_pointers.add_pointer(inst, importer.legalizer.current_block(), pointer, None)
        }
        None => importer.values.add_registers(&parts),
    })
}

pub fn complete_pending_phis(importer: &mut Importer) -> Result<()> {
    // An incoming value may be a derived pointer, whose materialization adds pending phis.
    while !importer.phis.pending.is_empty() {
        for PendingPhi { inst, block, origin, parts } in std::mem::take(&mut importer.phis.pending) {
            let incoming_parts = import_incoming_values(importer, inst, block, origin)?;
            for (index, &phi) in parts.iter().enumerate() {
                importer.legalizer.function.nodes[phi].args = incoming_parts.iter().map(|parts| parts[index]).collect();
            }
        }
    }
    Ok(())
}

/// Returns the number of low bits of the dword `value` that are zero, assuming that `phi` has at least as many.
fn count_trailing_zeros(importer: &Importer, value: Value, phi: Value, depth: u32) -> u32 {
    use LLVMOpcode::*;
    if let Some(bits) = value.as_u64() {
        return bits.trailing_zeros();
    }
    if let Some(Entry::Registers(range)) = importer.values.get(value) {
        return importer.legalizer.get_known_bits(importer.values.get_parts(range)[0]).count_trailing_zeros();
    }
    let counts = (0..2).map(|index| count_trailing_zeros(importer, value.get_operand(index), phi, depth - 1));
    match value.get_instruction_opcode().filter(|_| depth > 0) {
        _ if value == phi => Some(u32::MAX),
        Some(LLVMAdd | LLVMSub | LLVMOr) => counts.min(),
        Some(LLVMMul | LLVMAnd) => counts.max(),
        _ => None,
    }
    .unwrap_or(0)
}

/// Returns the parts of the phi `inst` for each predecessor of `block`. Any conversion is built in that predecessor.
fn import_incoming_values(
    importer: &mut Importer,
    inst: Value,
    block: Block,
    origin: Option<Origin>,
) -> Result<SmallVec<Parts, 4>> {
    importer.phis.load_incoming_values(inst);
    let mut incoming_parts = SmallVec::new();
    for index in 0..importer.legalizer.function.blocks[block].preds.len() {
        let predecessor = importer.legalizer.function.blocks[block].preds[index];
        let value = importer.phis.get_incoming_value(predecessor).ok_or_else(|| make_unsupported_error(inst))?;
        importer.legalizer.switch_to_block(predecessor);
        incoming_parts.push(match origin {
            Some(origin) => {
                let address = pointers::get_address_for_merge(importer, value, origin)?;
                importer.legalizer.split_dwords(address)
            }
            None => importer.get_registers(value)?,
        });
    }
    importer.legalizer.switch_to_block(block);
    Ok(incoming_parts)
}

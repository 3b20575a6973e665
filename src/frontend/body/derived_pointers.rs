//! Computes the bits of pointers whose segment address is valid only for accesses.
//!
//! A flat pointer into LDS or private memory is accessed through a 32-bit address. Pointer arithmetic may leave the
//! segment, and then that address no longer determines the 64-bit value. The value is computed when a use first needs
//! it, in the block that defines the pointer, so a pointer that is only accessed needs no 64-bit node and no aperture.

use cranelift_entity::{PrimaryMap, entity_impl};
use smallvec::SmallVec;

use super::gep::add_gep_offset;
use super::pointers::{Origin, Pointer, is_segment, mask_address};
use super::value_map::{Entry, ValueMap};
use super::{Importer, make_unsupported_error};
use crate::error::Result;
use crate::frontend::llvm::{LLVMOpcode, Value};
use crate::ir::{self, AddressSpace, Block, Op, Ty};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct DerivationId(u32);
entity_impl!(DerivationId);

#[derive(Clone, Copy)]
struct Derivation {
    /// The instruction or constant expression that computes the pointer from other pointers.
    definition: Value,
    block: Block,
    /// The pointer's value in the address space of its type, once it is materialized.
    bits: Option<ir::Value>,
}

#[derive(Default)]
pub struct DerivedPointers {
    derivations: PrimaryMap<DerivationId, Derivation>,
}

impl DerivedPointers {
    /// Returns the entry of `definition`, which is imported in `block` and accessed through `pointer`. `source` is the
    /// entry of its pointer operand, if it has exactly one.
    pub fn add_pointer(&mut self, definition: Value, block: Block, pointer: Pointer, source: Option<Entry>) -> Entry {
        let is_access_only = is_segment(pointer.origin.space)
            && (matches!(source, Some(Entry::DerivedPointer(..)))
                || Origin::from_type(definition.ty()).space == AddressSpace::Flat);
        if !is_access_only {
            return Entry::Pointer(pointer);
        }
        Entry::DerivedPointer(pointer, self.derivations.push(Derivation { definition, block, bits: None }))
    }

    /// Returns `None` for a phi, because its arguments are imported after the last block.
    fn find_unmaterialized_operand(&self, values: &ValueMap, definition: Value) -> Option<DerivationId> {
        if definition.get_instruction_opcode() == Some(LLVMOpcode::LLVMPHI) {
            return None;
        }
        definition.operands().find_map(|operand| match values.get(operand) {
            Some(Entry::DerivedPointer(_, id)) if self.derivations[id].bits.is_none() => Some(id),
            _ => None,
        })
    }
}

/// Returns the value of the derived pointer `id`. A chain of derivations is followed without recursion.
pub fn materialize_pointer(importer: &mut Importer, mut id: DerivationId) -> Result<ir::Value> {
    let current_block = importer.legalizer.current_block();
    let mut users: SmallVec<DerivationId, 8> = SmallVec::new();
    loop {
        let Derivation { definition, block, bits } = importer.derived_pointers.derivations[id];
        if let Some(bits) = bits {
            let Some(user) = users.pop() else {
                importer.legalizer.switch_to_block(current_block);
                return Ok(bits);
            };
            id = user;
        } else if let Some(operand) =
            importer.derived_pointers.find_unmaterialized_operand(&importer.values, definition)
        {
            users.push(std::mem::replace(&mut id, operand));
        } else {
            importer.legalizer.switch_to_block(block);
            importer.derived_pointers.derivations[id].bits = Some(compute_pointer_bits(importer, definition)?);
        }
    }
}

fn compute_pointer_bits(importer: &mut Importer, definition: Value) -> Result<ir::Value> {
    use LLVMOpcode::*;
    let opcode = definition.get_instruction_opcode().or_else(|| definition.get_constant_opcode());
    if opcode == Some(LLVMPHI) {
        let parts = importer.phis.add_pending_phi(&mut importer.legalizer, definition, None, &[Ty::B32; 2]);
        return Ok(importer.legalizer.reg_sequence(&parts));
    }
    let first_operand = importer.get_value(definition.get_operand(0))?;
    Ok(match opcode.ok_or_else(|| make_unsupported_error(definition))? {
        LLVMGetElementPtr => offset_pointer_bits(importer, definition, first_operand)?,
        LLVMSelect => {
            let if_true = importer.get_value(definition.get_operand(1))?;
            let if_false = importer.get_value(definition.get_operand(2))?;
            importer.legalizer.select(first_operand, if_true, if_false)
        }
        LLVMFreeze => importer.legalizer.build_unary(Op::Freeze, first_operand),
        // `llvm.ptrmask`.
        LLVMCall if definition.count_arguments() == 2 => {
            mask_address(importer, first_operand, definition.get_operand(1))?
        }
        // `addrspacecast` and `llvm.amdgcn.addrspacecast.nonnull`.
        opcode => {
            let may_be_null = opcode == LLVMAddrSpaceCast
                && importer.inputs.find_aperture_space(&importer.legalizer, first_operand).is_none();
            let source = Pointer { address: first_operand, origin: Origin::from_type(definition.get_operand(0).ty()) };
            importer.convert_address(source, Origin::from_type(definition.ty()).space, may_be_null)
        }
    })
}

/// Applies the indices of `gep` to `base`. The high dword is reused if the low dword cannot carry.
fn offset_pointer_bits(importer: &mut Importer, gep: Value, base: ir::Value) -> Result<ir::Value> {
    let Some([low, high]) = importer.legalizer.match_op(base, Op::RegSequence) else {
        return add_gep_offset(importer, gep, base);
    };
    let zero = importer.legalizer.constant(Ty::B64, 0);
    let offset = add_gep_offset(importer, gep, zero)?;
    let known_low = importer.legalizer.get_known_bits(low);
    let (min_offset, max_offset) = importer.legalizer.get_known_bits(offset).get_signed_range();
    let fits_dword = |low: u64, offset| low.checked_add_signed(offset).is_some_and(|sum| sum <= u32::MAX.into());
    if fits_dword(known_low.ones, min_offset) && fits_dword(known_low.get_max_value(), max_offset) {
        let low = add_gep_offset(importer, gep, low)?;
        return Ok(importer.legalizer.reg_sequence(&[low, high]));
    }
    add_gep_offset(importer, gep, base)
}

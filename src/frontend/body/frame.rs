//! The stack frame: imports `alloca`, `llvm.stacksave` and `llvm.stackrestore`.
//!
//! Each lane has its own top of the dynamic stack, so divergent lanes cannot free each other's memory. The wave's stack
//! pointer, above which callees write in all lanes, is the maximum that any lane has reached.

use rustc_hash::FxHashSet;

use super::pointers::{AliasClasses, Pointer};
use super::types::get_alloc_size;
use super::value_map::Entry;
use super::{Importer, make_unsupported_error};
use crate::error::{Error, Result};
use crate::frontend::llvm::{LLVMOpcode, Value, space};
use crate::ir::{self, AddressSpace, Op, StackSlotData, Ty};
use crate::legalize::instructions::expand_to_constant;
use crate::legalize::{Int, Legalizer, MemoryOperand, integer, memory, wave};
use crate::target::convention::STACK_ALIGN;

/// The maximum size of a stack slot, which exceeds the private memory of a lane on every GPU.
const MAX_SLOT_BYTES: u64 = 1 << 20;

pub struct Frame {
    has_stack: bool,
    dynamic_allocas: FxHashSet<Value>,
    /// The slot that holds the lane's top of the dynamic stack, if there are `dynamic_allocas`.
    stack_top_slot: Option<MemoryOperand>,
}

impl Frame {
    /// Initializes the dynamic stack in the current block, if there are `dynamic_allocas`.
    pub fn new(
        legalizer: &mut Legalizer,
        alias_classes: &mut AliasClasses,
        has_stack: bool,
        dynamic_allocas: FxHashSet<Value>,
    ) -> Result<Frame> {
        let mut stack_top_slot = None;
        if !dynamic_allocas.is_empty() {
            let slot = allocate_stack_slot(legalizer, alias_classes, 4, 4)?.to_memory_operand(4);
            let stack_pointer = legalizer.build_node(Op::StackPointer, Ty::B32, &[]);
            memory::store(legalizer, slot, 4, &[stack_pointer]);
            stack_top_slot = Some(slot);
        }
        Ok(Frame { has_stack, dynamic_allocas, stack_top_slot })
    }

    /// Returns whether the function, a caller or a callee may have private memory.
    pub fn has_stack(&self) -> bool {
        self.has_stack
    }
}

/// Returns whether the address of `alloca` is only used for accesses. Its address from an earlier loop iteration is
/// then dead, so all iterations can share one slot.
pub fn is_only_accessed(alloca: Value) -> bool {
    use LLVMOpcode::*;
    let is_memory_intrinsic = |name: String| name.starts_with("lifetime.") || name.starts_with("mem");
    let mut worklist = vec![alloca];
    while let Some(pointer) = worklist.pop() {
        for user in pointer.users() {
            match user.get_instruction_opcode() {
                Some(LLVMGetElementPtr | LLVMAddrSpaceCast) => worklist.push(user),
                Some(LLVMLoad) => {}
                Some(LLVMStore) if user.get_operand(0) != pointer => {}
                Some(LLVMCall) if user.get_callee().get_intrinsic_name().is_some_and(is_memory_intrinsic) => {}
                _ => return false,
            }
        }
    }
    true
}

pub fn allocate_stack_slot(
    legalizer: &mut Legalizer,
    alias_classes: &mut AliasClasses,
    size: u64,
    align: u32,
) -> Result<Pointer> {
    if size.max(align.into()) > MAX_SLOT_BYTES {
        return Err(Error::unsupported(format!("a private variable of {size} bytes aligned to {align}")));
    }
    let slot = legalizer.function.stack_slots.push(StackSlotData { size: size as u32, align });
    let address = legalizer.build_node(Op::StackAddress(slot), Ty::B32, &[]);
    Ok(Pointer::from_private_address(address, alias_classes.allocate_class()))
}

pub fn import_alloca(importer: &mut Importer, inst: Value) -> Result<Entry> {
    if !matches!(inst.ty().get_address_space(), Some(space::FLAT | space::PRIVATE)) {
        return Err(make_unsupported_error(inst));
    }
    let ((ty, align), count) = (inst.get_allocated_type_and_align(), importer.get_int(inst.get_operand(0))?);
    let (size, legalizer) = (get_alloc_size(importer.context.layout, ty)?, &mut importer.legalizer);
    let Some(stack_top_slot) = importer.frame.stack_top_slot.filter(|_| importer.frame.dynamic_allocas.contains(&inst))
    else {
        let count = integer::get_constant(legalizer, &count).ok_or_else(|| make_unsupported_error(inst))?;
        return allocate_stack_slot(legalizer, &mut importer.alias_classes, size.saturating_mul(count), align)
            .map(Entry::Pointer);
    };
    if size.max(align.into()) > MAX_SLOT_BYTES {
        return Err(make_unsupported_error(inst));
    }
    let address = grow_dynamic_stack(legalizer, stack_top_slot, &count, size as u32, align);
    // Dynamic allocas reuse each other's memory, so they cannot have their own alias classes.
    Ok(Entry::Pointer(Pointer::from_private_address(address, AliasClasses::UNKNOWN)))
}

/// Allocates `count` elements of `size` bytes, and returns their address.
fn grow_dynamic_stack(
    legalizer: &mut Legalizer,
    stack_top_slot: MemoryOperand,
    count: &Int,
    size: u32,
    align: u32,
) -> ir::Value {
    let count = integer::extend_or_truncate(legalizer, count, 32, false).get_low_limb();
    let (bytes, old_top) = (legalizer.mul(count, size), memory::load(legalizer, stack_top_slot, 4)[0]);
    let address = if align > STACK_ALIGN { align_up(legalizer, old_top, align) } else { old_top };
    let bytes = align_up(legalizer, bytes, STACK_ALIGN);
    let new_top = legalizer.add(address, bytes);
    memory::store(legalizer, stack_top_slot, 4, &[new_top]);
    let old_stack_pointer = legalizer.build_node(Op::StackPointer, Ty::B32, &[]);
    let new_stack_pointer = wave::reduce_max(legalizer, new_top, old_stack_pointer);
    legalizer.build_node(Op::SetStackPointer, Ty::Void, &[new_stack_pointer]);
    address
}

fn align_up(legalizer: &mut Legalizer, value: ir::Value, align: u32) -> ir::Value {
    let biased = legalizer.add(value, align - 1);
    legalizer.and(biased, !(align - 1))
}

/// Without dynamic allocas the result is never restored, and is zero.
pub fn import_stack_save(importer: &mut Importer, call: Value) -> Result<Entry> {
    let Some(stack_top_slot) = importer.frame.stack_top_slot else {
        return importer.legalize_instruction(call, |call| expand_to_constant(call, 32, 0));
    };
    let stack_top = memory::load(&mut importer.legalizer, stack_top_slot, 4)[0];
    Ok(Entry::Pointer(Pointer::from_private_address(stack_top, AliasClasses::UNKNOWN)))
}

pub fn import_stack_restore(importer: &mut Importer, call: Value) -> Result<Entry> {
    if let Some(stack_top_slot) = importer.frame.stack_top_slot {
        let saved = importer.get_pointer(call.get_operand(0))?;
        let stack_top = importer.convert_address(saved, AddressSpace::Private, false);
        memory::store(&mut importer.legalizer, stack_top_slot, 4, &[stack_top]);
    }
    Ok(Entry::Void)
}

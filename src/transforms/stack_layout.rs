//! `stack-layout`: assigns a scratch offset to each stack slot that is still used, and replaces its address by that
//! offset. Compare the frame index elimination of LLVM's PrologEpilogInserter.

use cranelift_entity::SecondaryMap;

use super::rewriter::{NodeAction, rewrite_function};
use crate::ir::{
    AddressSpace, Builder, Dominators, Function, Input, Op, Preserved, StackSlot, StackSlotData, Ty, Value,
};
use crate::statistics::Statistics;
use crate::target::convention::STACK_ALIGN;

/// The frame size saturates at this value, which exceeds the emitter's limit and cannot overflow when spill slots are
/// added.
const MAX_FRAME_SIZE: u64 = 1 << 30;

pub struct StackFrame {
    /// The size in bytes per lane.
    pub size: u32,
    /// Whether a flat access may reach a stack slot.
    pub has_flat_access: bool,
}

/// Appends the used slots to `frame`, and removes all slots from `function`.
pub fn lay_out_stack(
    function: &mut Function,
    is_device_function: bool,
    frame: &mut StackFrame,
    statistics: &mut Statistics,
) -> Preserved {
    if function.stack_slots.is_empty() {
        return Preserved::All;
    }
    let dominators = function.require_dominators();
    let mut used_slots = Vec::from_iter(function.stack_arguments);
    let mut has_flat_access = false;
    for value in function.iter_body_nodes() {
        match &function[value].op {
            Op::StackAddress(slot) => used_slots.push(*slot),
            // The template is conservatively assumed to contain a flat instruction.
            Op::InlineAsm { has_side_effects, .. } => has_flat_access |= has_side_effects,
            op => has_flat_access |= op.get_access().is_some_and(|access| access.space == AddressSpace::Flat),
        }
    }
    // The small slots follow the arguments, which maximizes the number of accesses with an immediate offset.
    used_slots
        .sort_unstable_by_key(|&slot| (Some(slot) != function.stack_arguments, function.stack_slots[slot].size, slot));
    used_slots.dedup();
    statistics.add("stack slots allocated", used_slots.len());

    // The builder reads the slots of dead nodes when it first computes known bits, so it must exist before the slots
    // are removed.
    function.with_builder(|builder| {
        if !used_slots.is_empty() {
            frame.has_flat_access |= has_flat_access;
            assign_offsets(builder, &dominators, &used_slots, is_device_function, &mut frame.size);
        }
    });
    function.stack_slots.clear();
    function.stack_arguments = None;
    Preserved::CanonicalCfg.with_change_count(used_slots.len())
}

fn assign_offsets(
    builder: &mut Builder,
    dominators: &Dominators,
    slots: &[StackSlot],
    is_device_function: bool,
    frame_size: &mut u32,
) {
    // For each slot, its offset and the alignment to which its address must still be rounded down.
    let mut addresses = SecondaryMap::<StackSlot, (u32, u32)>::new();
    let mut end = u64::from(*frame_size);
    for &slot in slots {
        let StackSlotData { size, align } = builder.function.stack_slots[slot];
        // The frame of a device function has only the alignment that the calling convention guarantees.
        let needs_realignment =
            is_device_function && align > STACK_ALIGN && Some(slot) != builder.function.stack_arguments;
        let start = match needs_realignment {
            true => end.next_multiple_of(STACK_ALIGN.into()) + u64::from(align - STACK_ALIGN),
            false => end.next_multiple_of(align.max(4).into()),
        };
        addresses[slot] = (start as u32, if needs_realignment { align } else { 1 });
        end = start + u64::from(size.max(1));
    }
    *frame_size = end.next_multiple_of(4).min(MAX_FRAME_SIZE) as u32;

    let base = if is_device_function { insert_frame_base(builder) } else { builder.const_dword(0) };
    rewrite_function(builder, dominators, |builder, value| {
        let Op::StackAddress(slot) = builder.function[value].op else { return NodeAction::Keep };
        let (offset, align) = addresses[slot];
        let [offset, mask] = [offset, align.wrapping_neg()].map(|bits| builder.const_dword(bits));
        let address = builder.add(base, offset);
        NodeAction::Replace(builder.and(address, mask))
    });
}

fn insert_frame_base(builder: &mut Builder) -> Value {
    let entry = builder.function.get_entry_block();
    builder.switch_to_block(entry);
    let base = builder.build_node(Op::Input(Input::FrameBase), Ty::B32, &[]);
    builder.function.blocks[entry].body.rotate_right(1);
    base
}

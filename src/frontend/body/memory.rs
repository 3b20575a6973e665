//! Imports loads, stores, atomics and fences.

use super::types::{convert_type, flatten_type};
use super::value_map::Entry;
use super::{Importer, make_unsupported_error};
use crate::error::Result;
use crate::frontend::attributes::read_u32;
use crate::frontend::llvm::{AtomicOrdering, AtomicRmwBinOp, LLVMOpcode, Type, Value, space};
use crate::ir::{AddressSpace, Op, Ordering, Predicate, Scope, Ty};
use crate::legalize::{AtomicRmw, Int, MemoryOperand, MinMax, Parts, RmwOp, atomic, integer, memory};

fn convert_ordering(ordering: AtomicOrdering) -> Ordering {
    use AtomicOrdering::*;
    match ordering {
        LLVMAtomicOrderingNotAtomic => Ordering::NotAtomic,
        LLVMAtomicOrderingUnordered | LLVMAtomicOrderingMonotonic => Ordering::Relaxed,
        LLVMAtomicOrderingAcquire => Ordering::Acquire,
        LLVMAtomicOrderingRelease => Ordering::Release,
        LLVMAtomicOrderingAcquireRelease => Ordering::AcquireRelease,
        LLVMAtomicOrderingSequentiallyConsistent => Ordering::SequentiallyConsistent,
    }
}

/// A `one-as` scope, which orders one address space, is treated as the scope that orders all.
fn read_scope(inst: Value) -> Result<Scope> {
    const SCOPES: [([&str; 2], Scope); 6] = [
        (["workgroup", "workgroup-one-as"], Scope::WorkGroup),
        (["agent", "agent-one-as"], Scope::Agent),
        (["", "one-as"], Scope::System),
        (["wavefront", "wavefront-one-as"], Scope::Wave),
        (["singlethread", "singlethread-one-as"], Scope::WorkItem),
        (["cluster", "cluster-one-as"], Scope::Agent),
    ];
    let entry = SCOPES.into_iter().find(|(names, _)| names.iter().any(|name| inst.has_sync_scope(name)));
    entry.map(|(_, scope)| scope).ok_or_else(|| make_unsupported_error(inst))
}

/// Returns the operand with which `inst` accesses a value of type `ty` at `pointer`.
fn get_memory_operand(
    importer: &mut Importer,
    inst: Value,
    pointer: Value,
    ty: Type,
    ordering: Ordering,
) -> Result<MemoryOperand> {
    let mut operand = importer.get_pointer(pointer)?.to_memory_operand(inst.get_access_align());
    let (access, kinds) = (&mut operand.access, &importer.metadata_kinds);
    access.volatile = inst.is_volatile();
    access.nontemporal = inst.get_metadata(kinds.nontemporal).is_some();
    let is_simple_load = inst.get_instruction_opcode() == Some(LLVMOpcode::LLVMLoad)
        && !access.volatile
        && ordering == Ordering::NotAtomic;
    access.invariant = is_simple_load && (access.invariant || inst.get_metadata(kinds.invariant_load).is_some());
    let is_unclobbered = importer.context.kernel.is_some() && inst.get_metadata(kinds.noclobber).is_some();
    access.unclobbered = access.invariant || is_simple_load && is_unclobbered;
    if ordering != Ordering::NotAtomic {
        let bytes = convert_type(ty)?.count_bytes();
        if !matches!(bytes, 1 | 2 | 4 | 8) || u32::from(access.align) < bytes {
            return Err(make_unsupported_error(inst));
        }
        // Private memory is not visible to other work-items.
        if access.space != AddressSpace::Private {
            (access.ordering, access.scope) = (ordering, read_scope(inst)?);
        }
    }
    Ok(operand)
}

/// Returns the registers of the value of type `ty` at `operand`.
pub fn load_value(importer: &mut Importer, operand: MemoryOperand, ty: Type) -> Result<Parts> {
    let mut registers = Parts::new();
    for (member, offset) in flatten_type(importer.context.layout, ty)? {
        registers.extend(memory::load_registers(&mut importer.legalizer, operand.with_offset(offset), member));
    }
    Ok(registers)
}

pub fn store_value(importer: &mut Importer, operand: MemoryOperand, value: Value) -> Result<()> {
    let (registers, mut start) = (importer.get_registers(value)?, 0);
    for (member, offset) in flatten_type(importer.context.layout, value.ty())? {
        let member_registers = &registers[start..][..member.count_registers()];
        memory::store_registers(&mut importer.legalizer, operand.with_offset(offset), member, member_registers);
        start += member_registers.len();
    }
    Ok(())
}

pub fn import_load(importer: &mut Importer, inst: Value) -> Result<Entry> {
    // The device libraries select their code paths by loading constant integer variables.
    if let Some(initializer) = inst.get_operand(0).strip_pointer_casts().get_definitive_initializer()
        && initializer.ty() == inst.ty()
        && initializer.as_u64().is_some()
        && !inst.is_volatile()
    {
        return importer.get_entry(initializer);
    }
    let mut operand =
        get_memory_operand(importer, inst, inst.get_operand(0), inst.ty(), convert_ordering(inst.get_ordering()))?;
    let extends_sign =
        |user: Value| matches!(user.get_instruction_opcode(), Some(LLVMOpcode::LLVMSExt | LLVMOpcode::LLVMSIToFP));
    operand.access.signed = inst.users().next().is_some_and(extends_sign);
    let registers = load_value(importer, operand, inst.ty())?;
    Ok(importer.values.add_registers(&registers))
}

pub fn import_store(importer: &mut Importer, inst: Value) -> Result<Entry> {
    let value = inst.get_operand(0);
    let operand =
        get_memory_operand(importer, inst, inst.get_operand(1), value.ty(), convert_ordering(inst.get_ordering()))?;
    store_value(importer, operand, value)?;
    Ok(Entry::Void)
}

/// Returns whether the flat address that `inst` accesses may be in private memory.
fn may_access_private_memory(importer: &Importer, inst: Value) -> bool {
    let excluded_spaces = inst.get_metadata(importer.metadata_kinds.noalias_addrspace);
    let bounds = excluded_spaces.map(Value::get_metadata_operands).unwrap_or_default();
    let excludes_private = |range: &[Option<Value>; 2]| match range.map(read_u32) {
        [Some(start), Some(end)] => (start..end).contains(&space::PRIVATE),
        _ => false,
    };
    importer.frame.has_stack() && !bounds.as_chunks().0.iter().any(excludes_private)
}

/// Builds the atomic `inst`, which applies `op` with `value` at `operand`. Returns the old bits.
fn build_atomic(importer: &mut Importer, inst: Value, operand: MemoryOperand, op: RmwOp, value: Value) -> Result<Int> {
    let has_metadata = |name| inst.get_metadata(inst.get_metadata_kind(name)).is_some();
    let rmw = AtomicRmw {
        op,
        ty: convert_type(value.ty())?,
        value: importer.get_int(value)?,
        is_result_used: inst.users().next().is_some(),
        is_coarse_grained: has_metadata("amdgpu.no.fine.grained.memory"),
        is_on_device: has_metadata("amdgpu.no.remote.memory"),
        may_flush_denormals: has_metadata("amdgpu.ignore.denormal.mode"),
    };
    if operand.access.space != AddressSpace::Flat || !may_access_private_memory(importer, inst) {
        return Ok(atomic::build_atomic(&mut importer.legalizer, operand, &rmw));
    }
    let legalizer = &mut importer.legalizer;
    let ([low, high], aperture) =
        (legalizer.split_halves(operand.address), importer.inputs.get_aperture(legalizer, AddressSpace::Private));
    let is_private = legalizer.compare(Predicate::Eq, high, aperture);
    Ok(atomic::build_flat_or_private_atomic(legalizer, operand, low, is_private, &rmw))
}

pub fn import_atomic_rmw(importer: &mut Importer, inst: Value) -> Result<Entry> {
    use AtomicRmwBinOp::*;
    let make_min_max = |is_max, propagates_nan| RmwOp::FloatMinMax(MinMax { is_max, propagates_nan });
    let op = match inst.get_atomicrmw_operation() {
        LLVMAtomicRMWBinOpXchg => RmwOp::Swap,
        LLVMAtomicRMWBinOpAdd => RmwOp::Integer(Op::Add),
        LLVMAtomicRMWBinOpSub => RmwOp::Integer(Op::Sub),
        LLVMAtomicRMWBinOpAnd => RmwOp::Integer(Op::And),
        LLVMAtomicRMWBinOpNand => RmwOp::Nand,
        LLVMAtomicRMWBinOpOr => RmwOp::Integer(Op::Or),
        LLVMAtomicRMWBinOpXor => RmwOp::Integer(Op::Xor),
        LLVMAtomicRMWBinOpMax => RmwOp::Integer(Op::Max { signed: true }),
        LLVMAtomicRMWBinOpMin => RmwOp::Integer(Op::Min { signed: true }),
        LLVMAtomicRMWBinOpUMax => RmwOp::Integer(Op::Max { signed: false }),
        LLVMAtomicRMWBinOpUMin => RmwOp::Integer(Op::Min { signed: false }),
        LLVMAtomicRMWBinOpFAdd => RmwOp::FloatAdd,
        LLVMAtomicRMWBinOpFSub => RmwOp::FloatSub,
        LLVMAtomicRMWBinOpFMax => make_min_max(true, false),
        LLVMAtomicRMWBinOpFMin => make_min_max(false, false),
        LLVMAtomicRMWBinOpFMaximum => make_min_max(true, true),
        LLVMAtomicRMWBinOpFMinimum => make_min_max(false, true),
        LLVMAtomicRMWBinOpUIncWrap => RmwOp::IncrementWrap,
        LLVMAtomicRMWBinOpUDecWrap => RmwOp::DecrementWrap,
        LLVMAtomicRMWBinOpUSubCond => RmwOp::SubConditional,
        LLVMAtomicRMWBinOpUSubSat => RmwOp::SubSaturating,
    };
    let operand =
        get_memory_operand(importer, inst, inst.get_operand(0), inst.ty(), convert_ordering(inst.get_ordering()))?;
    let old = build_atomic(importer, inst, operand, op, inst.get_operand(1))?;
    Ok(importer.add_bits(convert_type(inst.ty())?, &old.limbs))
}

pub fn import_compare_exchange(importer: &mut Importer, inst: Value) -> Result<Entry> {
    let ordering = match inst.get_cmpxchg_orderings().map(convert_ordering) {
        [_, failure @ Ordering::SequentiallyConsistent] | [Ordering::Relaxed, failure] => failure,
        [Ordering::Release, Ordering::Acquire] => Ordering::AcquireRelease,
        [success, _] => success,
    };
    let operand = get_memory_operand(importer, inst, inst.get_operand(0), inst.get_operand(1).ty(), ordering)?;
    let expected = importer.get_int(inst.get_operand(1))?;
    let mut old = build_atomic(importer, inst, operand, RmwOp::CompareSwap(expected.clone()), inst.get_operand(2))?;
    let succeeded = integer::compare(&mut importer.legalizer, Predicate::Eq, &old, &expected);
    old.limbs.push(succeeded);
    Ok(importer.values.add_registers(&old.limbs))
}

pub fn import_fence(importer: &mut Importer, inst: Value) -> Result<Entry> {
    // `!mmra` is one tag or a list of tags, which may restrict the fence to some address spaces.
    let operands =
        inst.get_metadata(importer.metadata_kinds.mmra).map(Value::get_metadata_operands).unwrap_or_default();
    let is_single_tag = operands.first().copied().flatten().and_then(Value::get_metadata_string).is_some();
    let tags = match is_single_tag {
        true => vec![operands],
        false => operands.into_iter().flatten().map(Value::get_metadata_operands).collect(),
    };
    let has_space_tag = |space: &str| {
        let get_string = |tag: &[Option<Value>], index: usize| tag.get(index).copied().flatten()?.get_metadata_string();
        let is_space_tag = |tag: &&Vec<_>| get_string(tag, 0).as_deref() == Some("amdgpu-synchronize-as");
        tags.iter().filter(is_space_tag).any(|tag| get_string(tag, 1).as_deref() == Some(space))
    };
    let (global, local) = (has_space_tag("global"), has_space_tag("local"));
    let (ordering, scope) = (convert_ordering(inst.get_ordering()), read_scope(inst)?);
    let op = Op::Fence { ordering, scope, global: global || !local, local: local || !global };
    importer.legalizer.build_node(op, Ty::Void, &[]);
    Ok(Entry::Void)
}

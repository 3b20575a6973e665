//! Atomic read-modify-write operations: one instruction if the target has it, and otherwise a compare-and-swap loop, as
//! in LLVM's `AtomicExpandPass`.

use super::{
    ElementType, FastMathFlags, FloatFormat, Int, Legalizer, MemoryOperand, MinMax, OverflowOp, Parts, ValueType, bits,
    float, integer, memory, overflow, vector,
};
use crate::ir::{Access, AddressSpace, AtomicOp, Op, Ordering, Predicate, Scope, Ty, Value};
use crate::target::Features;
use crate::target::Opcode::*;

#[derive(Clone, Debug)]
pub enum RmwOp {
    Swap,
    /// Holds the expected value.
    CompareSwap(Int),
    /// Holds `Add`, `Sub`, `And`, `Or`, `Xor`, `Min` or `Max`.
    Integer(Op),
    Nand,
    IncrementWrap,
    DecrementWrap,
    /// Subtracts unless the result would wrap.
    SubConditional,
    SubSaturating,
    FloatAdd,
    FloatSub,
    FloatMinMax(MinMax),
}

/// A naturally aligned atomic operation of 8 to 64 bits.
#[derive(Clone, Debug)]
pub struct AtomicRmw {
    pub op: RmwOp,
    pub ty: ValueType,
    /// The bits of the value operand.
    pub value: Int,
    pub is_result_used: bool,
    /// Whether the memory is known to be coarse-grained, where every float atomic is supported.
    pub is_coarse_grained: bool,
    /// Whether the memory is known to belong to this device.
    pub is_on_device: bool,
    pub may_flush_denormals: bool,
}

/// Performs `atomic` at `operand`, and returns the old bits.
pub fn build_atomic(legalizer: &mut Legalizer, operand: MemoryOperand, atomic: &AtomicRmw) -> Int {
    let (bits, bytes) = (atomic.ty.count_bits(), atomic.ty.count_bytes());
    if operand.access.space == AddressSpace::Private {
        let operand = MemoryOperand { access: Access { ordering: Ordering::NotAtomic, ..operand.access }, ..operand };
        let old = Int { bits, limbs: memory::load(legalizer, operand, bytes) };
        let new = compute_new_value(legalizer, atomic, &old);
        memory::store(legalizer, operand, bytes, &new.limbs);
        return old;
    }
    if let Some(op) = select_native_op(legalizer, operand.access, atomic) {
        let mut args = operand.to_args();
        args.push(integer::merge_limbs(legalizer, &atomic.value));
        if let RmwOp::CompareSwap(expected) = &atomic.op {
            args.push(integer::merge_limbs(legalizer, expected));
        }
        let old = legalizer.build_node(Op::Atomic(op, operand.to_access(bytes)), Ty::Dwords(bytes as u8 / 4), &args);
        return integer::split_into_limbs(legalizer, old, bits);
    }
    if bits >= 32 {
        return build_compare_swap_loop(legalizer, operand, bytes, |legalizer, old| {
            compute_new_value(legalizer, atomic, old)
        });
    }
    let mut address = legalizer.split_dwords(operand.address);
    let byte = legalizer.and(address[0], 3);
    address[0] = legalizer.and(address[0], !3);
    let dword_operand = MemoryOperand {
        address: legalizer.reg_sequence(&address),
        access: Access { align: 4, ..operand.access },
        ..operand
    };
    let (shift, ones) = (legalizer.shl(byte, 3), legalizer.const_dword((1 << bits) - 1));
    let mask = legalizer.shl(ones, shift);
    let old = build_compare_swap_loop(legalizer, dword_operand, 4, |legalizer, old| {
        let field = Int::from_limb(legalizer.lshr(old.get_low_limb(), shift), bits);
        let new = compute_new_value(legalizer, atomic, &field).get_low_limb();
        let shifted = legalizer.shl(new, shift);
        Int::from_dword(bits::select_bits(legalizer, mask, shifted, old.get_low_limb()))
    });
    Int::from_limb(legalizer.lshr(old.get_low_limb(), shift), bits)
}

fn build_compare_swap_loop(
    legalizer: &mut Legalizer,
    operand: MemoryOperand,
    bytes: u32,
    compute_update: impl FnOnce(&mut Legalizer, &Int) -> Int,
) -> Int {
    let initial = memory::load(
        legalizer,
        MemoryOperand { access: Access { ordering: Ordering::NotAtomic, ..operand.access }, ..operand },
        bytes,
    );
    let observed = legalizer.build_loop(&initial, |legalizer, old| {
        let new = compute_update(legalizer, &Int::from_limbs(old));
        let args = [operand.address, integer::merge_limbs(legalizer, &new), legalizer.reg_sequence(old)];
        let swap = Op::Atomic(AtomicOp::CompareSwap, operand.to_access(bytes));
        let observed = legalizer.build_node(swap, Ty::Dwords(old.len() as u8), &args);
        (legalizer.split_dwords(observed), legalizer.compare(Predicate::Ne, observed, args[2]))
    });
    Int::from_limbs(&observed)
}

/// Returns the operation that performs `atomic` in one instruction, if the target has one.
pub(super) fn select_native_op(legalizer: &Legalizer, access: Access, atomic: &AtomicRmw) -> Option<AtomicOp> {
    use AtomicOp::*;
    let is_scalar = atomic.ty.element_count == 1;
    let op = match (&atomic.op, atomic.ty.element) {
        _ if atomic.ty.count_bits() < 32 => return None,
        (RmwOp::Swap, _) => Swap,
        (RmwOp::CompareSwap(_), _) => CompareSwap,
        (RmwOp::FloatAdd, ElementType::Float(FloatFormat::Half)) if atomic.ty.element_count == 2 => PackedHalfAdd,
        (RmwOp::FloatAdd, ElementType::Float(FloatFormat::Bfloat)) if atomic.ty.element_count == 2 => PackedBfloatAdd,
        _ if !is_scalar => return None,
        // LLVM canonicalizes an addition of 0 to `or`, which PCIe does not support.
        (RmwOp::Integer(Op::Or | Op::Xor | Op::Sub), _)
            if matches!(access.space, AddressSpace::Flat | AddressSpace::Global)
                && integer::get_constant(legalizer, &atomic.value) == Some(0) =>
        {
            Add
        }
        (RmwOp::Integer(Op::Add), _) => Add,
        (RmwOp::Integer(Op::Sub), _) => Sub,
        (RmwOp::Integer(Op::And), _) => And,
        (RmwOp::Integer(Op::Or), _) => Or,
        (RmwOp::Integer(Op::Xor), _) => Xor,
        (RmwOp::Integer(Op::Min { signed }), _) => [MinU, MinS][usize::from(*signed)],
        (RmwOp::Integer(Op::Max { signed }), _) => [MaxU, MaxS][usize::from(*signed)],
        (RmwOp::IncrementWrap, _) => IncrementWrap,
        (RmwOp::DecrementWrap, _) => DecrementWrap,
        (RmwOp::FloatAdd, _) => FloatAdd,
        (RmwOp::FloatMinMax(MinMax { is_max, propagates_nan: false }), _) => [FloatMin, FloatMax][usize::from(*is_max)],
        _ => return None,
    };
    let is_float = matches!(op, FloatAdd | FloatMin | FloatMax | PackedHalfAdd | PackedBfloatAdd);
    let is_native = match op {
        // PCIe supports these three operations.
        Swap | CompareSwap | Add => true,
        _ if is_float => has_float_atomic(legalizer, op, access, atomic),
        _ => {
            access.space == AddressSpace::Local
                || atomic.is_on_device
                || is_atomic_in_remote_memory(legalizer, access, atomic)
        }
    };
    is_native.then_some(op)
}

/// Returns whether an operation that PCIe does not support is atomic even if the memory belongs to the host or another
/// device.
fn is_atomic_in_remote_memory(legalizer: &Legalizer, access: Access, atomic: &AtomicRmw) -> bool {
    atomic.is_coarse_grained || legalizer.has_features(Features::FINE_GRAINED_ATOMICS) && access.scope < Scope::System
}

fn has_float_atomic(legalizer: &Legalizer, op: AtomicOp, access: Access, atomic: &AtomicRmw) -> bool {
    let is_double = atomic.ty.count_bits() == 64;
    let [local, flat, global, buffer] = match op {
        AtomicOp::FloatAdd if is_double => {
            [ds_add_f64, flat_atomic_add_f64, global_atomic_add_f64, buffer_atomic_add_f64].map(Some)
        }
        AtomicOp::FloatAdd => [ds_add_f32, flat_atomic_add_f32, global_atomic_add_f32, buffer_atomic_add_f32].map(Some),
        AtomicOp::PackedHalfAdd => {
            [ds_pk_add_f16, flat_atomic_pk_add_f16, global_atomic_pk_add_f16, buffer_atomic_pk_add_f16].map(Some)
        }
        AtomicOp::PackedBfloatAdd => {
            [Some(ds_pk_add_bf16), Some(flat_atomic_pk_add_bf16), Some(global_atomic_pk_add_bf16), None]
        }
        _ if is_double => [ds_min_f64, flat_atomic_min_f64, global_atomic_min_f64, buffer_atomic_min_f64].map(Some),
        _ => [Some(ds_min_f32), None, None, None],
    };
    let opcode = match access.space {
        AddressSpace::Local => return local.is_some_and(|opcode| legalizer.target.has_opcode(opcode)),
        AddressSpace::Flat => flat,
        AddressSpace::Buffer => buffer,
        AddressSpace::Global | AddressSpace::Private => global,
    };
    let has_fine_grained_atomics = legalizer.has_features(Features::FINE_GRAINED_ATOMICS);
    let is_memory_supported =
        is_atomic_in_remote_memory(legalizer, access, atomic) || has_fine_grained_atomics && atomic.is_on_device;
    let flushes_denormals =
        op == AtomicOp::FloatAdd && !is_double && !legalizer.has_features(Features::ATOMIC_FADD_DENORMALS);
    opcode.is_some_and(|opcode| legalizer.target.has_opcode(opcode))
        && is_memory_supported
        && (!flushes_denormals || atomic.may_flush_denormals || !legalizer.float_mode.has_f32_denormals)
        && (!atomic.is_result_used || legalizer.has_features(Features::FLOAT_ATOMIC_ADD_RETURNS))
}

/// Returns the bits that `atomic` stores in memory that holds `old`.
fn compute_new_value(legalizer: &mut Legalizer, atomic: &AtomicRmw, old: &Int) -> Int {
    let AtomicRmw { ty, value: operand, .. } = atomic;
    let [old_elements, operand_elements] =
        [old, operand].map(|bits| vector::unpack_elements(legalizer, *ty, &bits.limbs));
    let mut elements = Parts::new();
    for (old, operand) in
        old_elements.chunks(ty.element.count_limbs()).zip(operand_elements.chunks(ty.element.count_limbs()))
    {
        let [old, operand] = [old, operand].map(|limbs| Int { bits: ty.element.count_bits(), limbs: limbs.into() });
        elements.extend(compute_new_element(legalizer, atomic, &old, &operand).limbs);
    }
    Int { bits: old.bits, limbs: vector::pack_elements(legalizer, *ty, &elements) }
}

fn compute_new_element(legalizer: &mut Legalizer, atomic: &AtomicRmw, old: &Int, operand: &Int) -> Int {
    let (condition, if_true, if_false) = match (&atomic.op, atomic.ty.element) {
        (RmwOp::Integer(Op::Add), _) => return integer::add(legalizer, old, operand),
        (RmwOp::Integer(Op::Sub), _) => return integer::sub(legalizer, old, operand),
        (RmwOp::Integer(op @ (Op::Min { .. } | Op::Max { .. })), _) => {
            return integer::build_min_max(legalizer, *op, old, operand);
        }
        (RmwOp::Integer(op), _) => return integer::apply_bitwise_op(legalizer, *op, old, operand),
        (RmwOp::Nand, _) => {
            let (conjunction, ones) =
                (integer::apply_bitwise_op(legalizer, Op::And, old, operand), legalizer.const_dword(u32::MAX));
            return integer::apply_mask(legalizer, Op::Xor, &conjunction, ones);
        }
        (RmwOp::SubSaturating, _) => {
            return overflow::compute_saturating_op(legalizer, OverflowOp::Sub, false, old, operand);
        }
        (float_op @ (RmwOp::FloatAdd | RmwOp::FloatSub | RmwOp::FloatMinMax(_)), ElementType::Float(format)) => {
            let [a, b] = [old, operand].map(|bits| float::from_bits(legalizer, bits, format));
            let result = match float_op {
                RmwOp::FloatMinMax(kind) => float::build_min_max(legalizer, *kind, a, b, FastMathFlags::default()),
                RmwOp::FloatSub => float::fsub(legalizer, a, b),
                _ => float::fadd(legalizer, a, b),
            };
            return float::to_bits(legalizer, result);
        }
        (RmwOp::CompareSwap(expected), _) => {
            (integer::compare(legalizer, Predicate::Eq, old, expected), operand.clone(), old.clone())
        }
        (RmwOp::SubConditional, _) => (
            integer::compare(legalizer, Predicate::GeU, old, operand),
            integer::sub(legalizer, old, operand),
            old.clone(),
        ),
        (RmwOp::IncrementWrap, _) => (
            integer::compare(legalizer, Predicate::LtU, old, operand),
            integer::add_constant(legalizer, old, 1),
            integer::build_constant(legalizer, old.bits, 0),
        ),
        (RmwOp::DecrementWrap, _) => {
            // Zero wraps to all ones, which is never below the operand.
            let decremented = integer::add_constant(legalizer, old, -1);
            (integer::compare(legalizer, Predicate::LtU, &decremented, operand), decremented, operand.clone())
        }
        _ => return operand.clone(),
    };
    integer::select(legalizer, condition, &if_true, &if_false)
}

/// [`build_atomic`] for a flat `operand` that may be in private memory, which flat atomics do not support. `is_private`
/// is the `Bool` that tests for it, and `private_address` is the low dword of the address.
pub fn build_flat_or_private_atomic(
    legalizer: &mut Legalizer,
    operand: MemoryOperand,
    private_address: Value,
    is_private: Value,
    atomic: &AtomicRmw,
) -> Int {
    let private_operand = MemoryOperand::new(AddressSpace::Private, private_address, operand.access.align.into());
    let is_non_private = legalizer.not(is_private);
    let undef_dwords: Parts = smallvec::from_elem(legalizer.undef(Ty::B32), atomic.value.limbs.len());
    let old = legalizer
        .build_if(is_private, &undef_dwords, |legalizer| build_atomic(legalizer, private_operand, atomic).limbs);
    let limbs = legalizer.build_if(is_non_private, &old, |legalizer| build_atomic(legalizer, operand, atomic).limbs);
    Int { limbs, ..atomic.value }
}

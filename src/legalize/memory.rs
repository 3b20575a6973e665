//! Splits loads and stores into accesses that are legal on the target.

use smallvec::SmallVec;

use super::{Int, Legalizer, Parts, ValueType, integer, vector};
use crate::ir::{Access, AddressSpace, Input, Op, Ordering, Ty, Value};
use crate::target::{Features, Subtarget};

const MAX_ALIGN: u32 = 128;

/// Returns whether one instruction can access `bytes` bytes at alignment `align`. In LDS that may be a two-address
/// instruction.
fn is_legal_access(target: &Subtarget, space: AddressSpace, bytes: u32, align: u32) -> bool {
    let is_natural = align >= bytes.min(4);
    match space {
        AddressSpace::Global | AddressSpace::Buffer => is_natural || target.has_features(Features::UNALIGNED_GLOBAL),
        AddressSpace::Local if !is_natural => target.has_features(Features::UNALIGNED_LDS),
        AddressSpace::Local => align >= if bytes == 12 { 16 } else { bytes / 2 } || bytes <= 4,
        // Buffer scratch interleaves the lanes dword by dword.
        AddressSpace::Private if target.has_buffer_scratch() => is_natural && bytes <= 4,
        AddressSpace::Flat if !target.has_features(Features::SCRATCH_INSTS) => is_natural && bytes <= 4,
        AddressSpace::Private | AddressSpace::Flat => is_natural || target.has_features(Features::UNALIGNED_SCRATCH),
    }
}

/// The address and the attributes of a load or store of any size.
#[derive(Clone, Copy, Debug)]
pub struct MemoryOperand {
    pub address: Value,
    /// The resource and the scalar offset of a buffer access.
    pub buffer: Option<[Value; 2]>,
    /// `bytes` is ignored, and `signed` is only a hint.
    pub access: Access,
}

impl MemoryOperand {
    pub fn new(space: AddressSpace, address: Value, align: u32) -> MemoryOperand {
        MemoryOperand { address, buffer: None, access: Access::new(space, 0, align.clamp(1, MAX_ALIGN) as u8) }
    }

    /// Returns the operand that is `offset` bytes higher.
    pub fn with_offset(mut self, offset: u32) -> MemoryOperand {
        self.access.offset += offset as i32;
        self.with_stride(offset)
    }

    /// Limits the alignment to the one that holds after any multiple of `stride` is added.
    pub(super) fn with_stride(mut self, stride: u32) -> MemoryOperand {
        self.access.align = self.access.align.min(1 << (stride | MAX_ALIGN).trailing_zeros());
        self
    }

    /// Returns the address arguments of an `Op::Load`, `Op::Store` or `Op::Atomic`.
    pub(super) fn to_args(self) -> Parts {
        match self.buffer {
            Some([resource, scalar_offset]) => SmallVec::from([resource, self.address, scalar_offset]),
            None => SmallVec::from([self.address]),
        }
    }

    pub(super) fn to_access(self, bytes: u32) -> Access {
        Access { bytes: bytes as u8, ..self.access }
    }
}

/// Returns the byte offset and the access of each legal part of `bytes` bytes at `operand`.
fn split_access(
    legalizer: &Legalizer,
    operand: MemoryOperand,
    bytes: u32,
) -> impl Iterator<Item = (u32, Access)> + use<> {
    let (target, zero_count) =
        (legalizer.target, legalizer.get_known_bits(operand.address).count_trailing_zeros().min(MAX_ALIGN.ilog2()));
    let zero_count = if operand.buffer.is_some() { 0 } else { zero_count };
    let mut start = 0;
    std::iter::from_fn(move || {
        let mut access = operand.with_offset(start).access;
        access.align = access.align.max(1 << zero_count.min(access.offset.trailing_zeros()));
        let is_legal_size = |&size: &u32| {
            size <= bytes - start
                && start.is_multiple_of(size.min(4))
                && (access.ordering != Ordering::NotAtomic
                    || is_legal_access(&target, access.space, size, access.align.into()))
        };
        let size = [16, 12, 8, 4, 2, 1].into_iter().find(is_legal_size)?;
        start += size;
        Some((start - size, Access { bytes: size as u8, signed: access.signed && size == bytes && size < 4, ..access }))
    })
}

/// Returns the dwords that hold `bytes` bytes at `operand`.
pub fn load(legalizer: &mut Legalizer, operand: MemoryOperand, bytes: u32) -> Parts {
    if let Some((base, start)) = match_launch_data(legalizer, operand) {
        return load_launch_data(legalizer, base, start, bytes);
    }
    let mut dwords = Parts::new();
    for (start, access) in split_access(legalizer, operand, bytes) {
        let loaded = legalizer.build_node(Op::Load(access), Ty::Dwords(access.bytes.div_ceil(4)), &operand.to_args());
        match dwords.last_mut().filter(|_| start % 4 != 0) {
            Some(partial) => {
                let shifted = legalizer.shl(loaded, 8 * (start % 4));
                *partial = legalizer.or(*partial, shifted);
            }
            None => dwords.extend(legalizer.split_dwords(loaded)),
        }
    }
    dwords
}

/// Returns the base input and the offset if `operand` is at a constant offset in the kernarg segment or the dispatch
/// packet.
fn match_launch_data(legalizer: &Legalizer, operand: MemoryOperand) -> Option<(Value, u32)> {
    let (base, offset) = legalizer.match_op_with_constant(operand.address, Op::Add).unwrap_or((operand.address, 0));
    let start = u32::try_from(offset.wrapping_add(operand.access.offset as u64))
        .ok()
        .filter(|&start| start < Input::LAUNCH_DATA_OFFSET_LIMIT)?;
    let is_input = legalizer.function[base].op.is_launch_data_pointer();
    (is_input && !operand.access.volatile).then_some((base, start))
}

/// Loads single aligned dwords, which scalar loads support and the load/store vectorizer merges.
fn load_launch_data(legalizer: &mut Legalizer, base: Value, start: u32, bytes: u32) -> Parts {
    const SEGMENT_ALIGN: u32 = 16;
    let mut segment = MemoryOperand::new(AddressSpace::Global, base, SEGMENT_ALIGN);
    (segment.access.invariant, segment.access.unclobbered) = (true, true);
    let load_dword =
        |index: u32| legalizer.build_node(Op::Load(segment.with_offset(4 * index).to_access(4)), Ty::B32, &[base]);
    let dwords: Parts = (start / 4..(start + bytes).div_ceil(4)).map(load_dword).collect();
    (0..bytes)
        .step_by(4)
        .map(|offset| vector::extract_bits(legalizer, &dwords, 8 * (start % 4 + offset), 8 * (bytes - offset).min(4)))
        .collect()
}

/// Stores the first `bytes` bytes of `dwords` at `operand`.
pub fn store(legalizer: &mut Legalizer, operand: MemoryOperand, bytes: u32, dwords: &[Value]) {
    for (start, access) in split_access(legalizer, operand, bytes) {
        let (first, size) = (start as usize / 4, u32::from(access.bytes));
        let data: Parts = if size < 4 {
            let shifted = vector::extract_bits(legalizer, dwords, 8 * start, 8 * size);
            SmallVec::from([legalizer.simplify_demanded_bits(shifted, (1 << (8 * size)) - 1)])
        } else {
            dwords[first..first + size as usize / 4].into()
        };
        let mut args = operand.to_args();
        args.push(legalizer.reg_sequence(&data));
        legalizer.build_node(Op::Store(access), Ty::Void, &args);
    }
}

/// Returns the registers of the value of type `ty` at `operand`.
pub fn load_registers(legalizer: &mut Legalizer, operand: MemoryOperand, ty: ValueType) -> Parts {
    let dwords = load(legalizer, operand, ty.count_bytes());
    vector::convert_bits_to_registers(legalizer, ty, &dwords)
}

/// Stores the `registers` of a value of type `ty` at `operand`. The padding bits of the last byte are zero.
pub fn store_registers(legalizer: &mut Legalizer, operand: MemoryOperand, ty: ValueType, registers: &[Value]) {
    let mut bits = Int { bits: ty.count_bits(), limbs: vector::convert_registers_to_bits(legalizer, ty, registers) };
    if !bits.bits.is_multiple_of(8) && ty.get_register_type() != Ty::Bool {
        bits = integer::extend_to_limbs(legalizer, &bits, false);
    }
    store(legalizer, operand, ty.count_bytes(), &bits.limbs);
}

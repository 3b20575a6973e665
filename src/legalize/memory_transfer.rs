//! Expands `memcpy`, `memmove` and `memset` into loads, stores and loops, as LLVM's `LowerMemIntrinsics` does.

use super::{Int, Legalizer, MemoryOperand, Parts, integer, memory};
use crate::ir::{Op, Predicate, Value};

/// The maximum constant length that is expanded without a loop.
const MAX_UNROLLED_BYTES: u64 = 512;
/// The number of bytes that straight-line code loads before it stores them.
const BATCH_BYTES: u32 = 64;
/// The number of bytes that one iteration of the main loop transfers.
const CHUNK_BYTES: u32 = 16;

#[derive(Clone, Copy)]
enum Source {
    Memory(MemoryOperand),
    /// A dword of four equal bytes.
    Fill(Value),
}

/// `destination` and `source` are equal or disjoint.
pub fn copy_memory(legalizer: &mut Legalizer, destination: MemoryOperand, source: MemoryOperand, length: &Int) {
    transfer_range(legalizer, destination, Source::Memory(source), length);
}

pub fn fill_memory(legalizer: &mut Legalizer, destination: MemoryOperand, byte: Value, length: &Int) {
    let byte = legalizer.and(byte, 0xff);
    let pattern = legalizer.mul(byte, 0x0101_0101);
    transfer_range(legalizer, destination, Source::Fill(pattern), length);
}

/// `destination` and `source` may overlap. `is_destination_higher` is a `Bool` that compares their addresses.
pub fn move_memory(
    legalizer: &mut Legalizer,
    destination: MemoryOperand,
    source: MemoryOperand,
    length: &Int,
    is_destination_higher: Value,
) {
    let source = Source::Memory(source);
    if let Some(bytes) = integer::get_constant(legalizer, length).filter(|&bytes| bytes <= BATCH_BYTES.into()) {
        return transfer_bytes(legalizer, destination, source, 0, bytes as u32);
    }
    let [zero, chunks_end, end] = compute_loop_bounds(legalizer, length);
    legalizer.build_if(is_destination_higher, &[], |legalizer| {
        build_transfer_loop(legalizer, destination, source, end, chunks_end, -1);
        build_transfer_loop(legalizer, destination, source, chunks_end, zero, -(CHUNK_BYTES as i32));
        Parts::new()
    });
    let is_destination_lower = legalizer.not(is_destination_higher);
    legalizer.build_if(is_destination_lower, &[], |legalizer| {
        build_transfer_loop(legalizer, destination, source, zero, chunks_end, CHUNK_BYTES as i32);
        build_transfer_loop(legalizer, destination, source, chunks_end, end, 1);
        Parts::new()
    });
}

/// Returns the offsets 0, the end of the last full chunk, and `length`. They are `B32` if `length` fits, or else `B64`.
fn compute_loop_bounds(legalizer: &mut Legalizer, length: &Int) -> [Value; 3] {
    let bits = if integer::count_active_bits(legalizer, length) <= 32 { 32 } else { 64 };
    let (end, mask) = (
        integer::extend_or_truncate(legalizer, length, bits, false),
        integer::build_constant(legalizer, bits, -i128::from(CHUNK_BYTES)),
    );
    [integer::build_constant(legalizer, bits, 0), integer::apply_bitwise_op(legalizer, Op::And, &end, &mask), end]
        .map(|bound| integer::merge_limbs(legalizer, &bound))
}

fn transfer_range(legalizer: &mut Legalizer, destination: MemoryOperand, source: Source, length: &Int) {
    let constant_length = integer::get_constant(legalizer, length).filter(|&bytes| bytes <= i32::MAX as u64);
    let [zero, chunks_end, end] = compute_loop_bounds(legalizer, length);
    let mut start = 0;
    if constant_length.is_none_or(|bytes| bytes > MAX_UNROLLED_BYTES) {
        build_transfer_loop(legalizer, destination, source, zero, chunks_end, CHUNK_BYTES as i32);
        start = legalizer.get_constant(chunks_end).unwrap_or(0) as u32;
    }
    let Some(bytes) = constant_length else {
        return build_transfer_loop(legalizer, destination, source, chunks_end, end, 1);
    };
    for start in (start..bytes as u32).step_by(BATCH_BYTES as usize) {
        transfer_bytes(legalizer, destination, source, start, BATCH_BYTES.min(bytes as u32 - start));
    }
}

fn transfer_bytes(legalizer: &mut Legalizer, destination: MemoryOperand, source: Source, start: u32, bytes: u32) {
    let dwords = match source {
        Source::Memory(source) => memory::load(legalizer, source.with_offset(start), bytes),
        Source::Fill(pattern) => smallvec::from_elem(pattern, bytes.div_ceil(4) as usize),
    };
    memory::store(legalizer, destination.with_offset(start), bytes, &dwords);
}

/// Transfers the offsets between `start` and `end`, `step` bytes at a time. A negative `step` descends.
fn build_transfer_loop(
    legalizer: &mut Legalizer,
    destination: MemoryOperand,
    source: Source,
    start: Value,
    end: Value,
    step: i32,
) {
    let (is_needed, initial) = (legalizer.compare(Predicate::Ne, start, end), legalizer.split_dwords(start));
    legalizer.build_if(is_needed, &[], |legalizer| {
        legalizer.build_loop(&initial, |legalizer, offset| {
            let offset = legalizer.reg_sequence(offset);
            let next = legalizer.add(offset, step);
            let offset = legalizer.split_dwords(if step < 0 { next } else { offset });
            let mut add_offset = |operand: MemoryOperand| {
                let offset = integer::extend_or_truncate(
                    legalizer,
                    &Int::from_limbs(&offset),
                    32 * legalizer.get_type(operand.address).count_dwords() as u32,
                    false,
                );
                let offset = integer::merge_limbs(legalizer, &offset);
                MemoryOperand {
                    address: legalizer.add(operand.address, offset),
                    ..operand.with_stride(step.unsigned_abs())
                }
            };
            let destination = add_offset(destination);
            let source = if let Source::Memory(source) = source { Source::Memory(add_offset(source)) } else { source };
            transfer_bytes(legalizer, destination, source, 0, step.unsigned_abs());
            (legalizer.split_dwords(next), legalizer.compare(Predicate::Ne, next, end))
        });
        Parts::new()
    });
}

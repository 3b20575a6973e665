//! Loads, stores and atomics, in LDS, scratch and global memory.

mod address;
mod atomic;

pub use address::BufferResource;
use address::{AddressGenerator, LaneAddresses};

use zerocopy::IntoBytes;

use super::bits::sign_extend;
use super::error::{FaultCause, FaultKind};
use super::memory::{self, LDS_BASE, Memory};
use super::wave::{MAX_WAVE_SIZE, Row, Wave, iter_set_bits};
use crate::target::{Flags, Format, Inst, Opcode, Reg, Subtarget};

const _: () = assert!(cfg!(target_endian = "little"), "rows are copied to and from memory without byte swapping");

/// The addresses and the data of one instruction. The storage is reused between instructions.
pub struct AccessBuffers {
    addresses: LaneAddresses,
    rows: [Row; 4],
}

impl Default for AccessBuffers {
    fn default() -> Self {
        AccessBuffers { addresses: LaneAddresses::default(), rows: [[0; MAX_WAVE_SIZE]; 4] }
    }
}

/// The address spaces that an instruction's active lanes accessed.
#[derive(Clone, Copy, Default)]
pub struct AccessedSpaces {
    pub lds: bool,
    /// Global memory or scratch.
    pub memory: bool,
    pub scratch_dwords: u64,
}

#[derive(Clone, Copy)]
enum Transfer {
    Load {
        is_signed: bool,
    },
    Store,
    Atomic(atomic::Semantics),
    /// `ds_append` or `ds_consume`: adds the number of active lanes multiplied by this factor.
    Count(i64),
}

/// The operation that a vector memory instruction performs at each lane's address.
#[derive(Clone, Copy)]
pub struct Access {
    transfer: Transfer,
    /// The size in bytes of the access, or of each element if there are two offsets.
    size: usize,
    /// For a `d16` access, the bit offset of the register half that it uses.
    half_shift: Option<u32>,
    /// For an LDS access with two offsets, their unit in bytes.
    pair_unit: Option<usize>,
}

impl Access {
    pub fn from_opcode(op: Opcode) -> Option<Access> {
        let info = op.info();
        let (name, half_shift) = match info.name.split_once("_d16") {
            Some((name, suffix)) => (name, Some(if suffix.is_empty() { 0 } else { 16 })),
            None => (info.name, None),
        };
        let element = name.rsplit('_').next()?;
        let transfer = match op {
            Opcode::ds_append => Transfer::Count(1),
            Opcode::ds_consume => Transfer::Count(-1),
            _ if info.has_flag(Flags::ATOMIC) => Transfer::Atomic(atomic::get_semantics(op)?),
            _ if info.has_flag(Flags::LOAD) => {
                Transfer::Load { is_signed: matches!(element, "sbyte" | "sshort" | "i8" | "i16") }
            }
            _ if info.has_flag(Flags::STORE) => Transfer::Store,
            _ => return None,
        };
        let size = match element {
            "byte" | "ubyte" | "sbyte" | "b8" | "u8" | "i8" => 1,
            "short" | "ushort" | "sshort" | "b16" | "u16" | "i16" => 2,
            _ if !info.dst[0].exists() => 4 * usize::from(info.src[1].dwords),
            _ => (4 * usize::from(info.dst[0].dwords)) >> u32::from(info.has_flag(Flags::TWO_OFFSETS)),
        };
        let pair_unit = info.has_flag(Flags::TWO_OFFSETS).then(|| size * if name.contains("st64") { 64 } else { 1 });
        Some(Access { transfer, size, half_shift, pair_unit })
    }

    pub fn execute_access(
        &self,
        wave: &mut Wave,
        inst: &Inst,
        target: Subtarget,
        memory: &mut Memory,
        buffers: &mut AccessBuffers,
    ) -> Result<AccessedSpaces, FaultCause> {
        let (exec, dwords) = (wave.get_exec(), self.size.div_ceil(4));
        let offsets = match self.pair_unit {
            Some(unit) => &[inst.mods.offset, inst.mods.offset1.into()].map(|offset| offset * unit as i32)[..],
            None => &[inst.mods.offset],
        };
        let (AccessBuffers { addresses, rows }, mut accessed) = (buffers, AccessedSpaces::default());
        for (element, &offset) in offsets.iter().enumerate().filter(|_| exec != 0) {
            AddressGenerator { wave, inst, target, size: self.size }.compute_addresses(offset, addresses)?;
            accessed = classify_access(addresses, inst, exec, dwords * offsets.len());
            let rows = &mut rows[element * dwords..][..dwords];
            match self.transfer {
                Transfer::Load { .. } => load_rows(memory, addresses, exec, self.size, rows)?,
                Transfer::Store => {
                    (0..).zip(&mut *rows).for_each(|(dword, row)| wave.read_row(inst.src[1 + element], dword, row));
                    if let Some(shift) = self.half_shift {
                        rows[0].iter_mut().for_each(|value| *value >>= shift);
                    }
                    store_rows(memory, addresses, exec, self.size, rows)?;
                }
                Transfer::Atomic(operation) => self.execute_atomic(wave, inst, memory, addresses, operation, rows)?,
                Transfer::Count(factor) => {
                    let address = LDS_BASE + u64::from(wave.get_scalar(Reg::M0) as u16) + offset as u64;
                    let update = factor * i64::from(exec.count_ones());
                    rows[0].fill(memory.update_atomically(address, 4, |old| old.wrapping_add_signed(update))? as u32);
                }
            }
        }
        if let Transfer::Load { is_signed } = self.transfer {
            self.extend_loaded_value(&mut rows[0], is_signed, wave, inst, target);
        }
        wave.write_rows(inst.dst[0], &rows[..dwords * offsets.len()], exec);
        Ok(accessed)
    }

    /// Extends the loaded bytes or 16-bit values in `row` to dwords.
    fn extend_loaded_value(&self, row: &mut Row, is_signed: bool, wave: &Wave, inst: &Inst, target: Subtarget) {
        if is_signed {
            row.iter_mut().for_each(|value| *value = sign_extend((*value).into(), 8 * self.size as u32) as u32);
        }
        if let Some(shift) = self.half_shift {
            // With ECC a register cannot be written in part.
            let preserved_mask = if target.sramecc().may_be_on() { 0 } else { !(0xffff << shift) };
            let old = wave.get_operand_row(inst.dst[0]);
            row.iter_mut().zip(old).for_each(|(new, old)| *new = (*new & 0xffff) << shift | old & preserved_mask);
        }
    }

    fn execute_atomic(
        &self,
        wave: &Wave,
        inst: &Inst,
        memory: &mut Memory,
        addresses: &LaneAddresses,
        operation: atomic::Semantics,
        results: &mut [Row],
    ) -> Result<(), FaultCause> {
        let dwords = results.len() as u16;
        results.fill([0; MAX_WAVE_SIZE]);
        let second = match inst.op.format() {
            Format::Ds => inst.src[2].as_reg(),
            _ => inst.src[1].as_reg().filter(|_| inst.get_src_width(1) > dwords).map(|data| data.offset_by(dwords)),
        };
        for lane in
            iter_set_bits(wave.get_exec()).filter(|&lane| addresses.count_bytes_in_range(lane, self.size) == self.size)
        {
            let [data, second] = [inst.src[1].as_reg(), second].map(|reg| {
                let get_dword =
                    |dword| reg.map_or(0, |reg| u64::from(wave.get_row(reg.offset_by(dword))[lane]) << (32 * dword));
                (0..dwords).map(get_dword).sum()
            });
            let update = |old| operation(atomic::Operands { old, data, second, bits: 8 * self.size as u32 });
            let old = memory
                .update_atomically(addresses.get_address(lane), self.size, update)
                .map_err(|cause| cause.with_lane(lane))?;
            (0..).zip(&mut *results).for_each(|(dword, row)| row[lane] = (old >> (32 * dword)) as u32);
        }
        Ok(())
    }
}

fn classify_access(addresses: &LaneAddresses, inst: &Inst, exec: u64, dwords: usize) -> AccessedSpaces {
    // Only the lanes of a flat instruction can access different address spaces.
    let sampled_lanes = if inst.op.format() == Format::Flat { exec } else { exec.isolate_lowest_one() };
    let has_address =
        |predicate: fn(u64) -> bool| iter_set_bits(sampled_lanes).any(|lane| predicate(addresses.get_address(lane)));
    let scratch_dwords = if has_address(memory::is_scratch) { dwords as u64 } else { 0 };
    AccessedSpaces {
        lds: has_address(memory::is_lds),
        memory: has_address(|address| !memory::is_lds(address)),
        scratch_dwords,
    }
}

/// Calls `$function` with the access size as a const generic argument, so that its copies compile to moves.
macro_rules! with_size {
    ($size:expr, $function:ident $arguments:tt) => {
        match $size {
            1 => $function::<1> $arguments,
            2 => $function::<2> $arguments,
            4 => $function::<4> $arguments,
            8 => $function::<8> $arguments,
            12 => $function::<12> $arguments,
            _ => $function::<16> $arguments,
        }
    };
}

fn iter_row_addresses(first: u64, stride: u64) -> impl Iterator<Item = u64> {
    (0..).map(move |row| first.wrapping_add(row * stride))
}

fn load_rows(
    memory: &Memory,
    addresses: &LaneAddresses,
    exec: u64,
    size: usize,
    rows: &mut [Row],
) -> Result<(), FaultCause> {
    let stride = memory.get_scratch_stride();
    let copy_row = |(row, address): (&mut Row, u64)| {
        memory.get(address, size_of::<Row>()).map(|bytes| row.as_mut_bytes().copy_from_slice(bytes))
    };
    let row_result = addresses
        .as_rows(size)
        .and_then(|first| rows.iter_mut().zip(iter_row_addresses(first, stride)).try_for_each(copy_row));
    row_result.map_or_else(|| with_size!(size, load_lanes(memory, addresses, exec, rows)), Ok)
}

fn load_lanes<const SIZE: usize>(
    memory: &Memory,
    addresses: &LaneAddresses,
    exec: u64,
    rows: &mut [Row],
) -> Result<(), FaultCause> {
    // Fast path: all lanes are usually in the region of the first active lane.
    let (base, region_bytes) = memory.get_linear_region(addresses.get_address(exec.trailing_zeros() as usize));
    for lane in iter_set_bits(exec) {
        let (address, size, mut bytes) =
            (addresses.get_address(lane), addresses.count_bytes_in_range(lane, SIZE), [0; 16]);
        match (
            region_bytes.get(address.wrapping_sub(base) as usize..).and_then(<[u8]>::first_chunk::<SIZE>),
            bytes.first_chunk_mut(),
        ) {
            (Some(source), Some(destination)) if size == SIZE => *destination = *source,
            _ => memory.read(address, &mut bytes[..size]).map_err(|cause| cause.with_lane(lane))?,
        }
        for (dword, row) in rows[..SIZE.div_ceil(4)].iter_mut().enumerate() {
            row[lane] = u32::from_le_bytes(bytes.as_chunks().0[dword]);
        }
    }
    Ok(())
}

fn store_rows(
    memory: &mut Memory,
    addresses: &LaneAddresses,
    exec: u64,
    size: usize,
    rows: &[Row],
) -> Result<(), FaultCause> {
    let stride = memory.get_scratch_stride();
    let copy_row = |(row, address): (&Row, u64)| {
        let bytes = memory.get_mut(address, size_of::<Row>())?;
        if exec == u64::MAX {
            bytes.copy_from_slice(row.as_bytes());
        } else {
            iter_set_bits(exec).for_each(|lane| bytes.as_chunks_mut().0[lane] = row[lane].to_le_bytes());
        }
        Some(())
    };
    let row_result = addresses
        .as_rows(size)
        .and_then(|first| rows.iter().zip(iter_row_addresses(first, stride)).try_for_each(copy_row));
    row_result.map_or_else(|| with_size!(size, store_lanes(memory, addresses, exec, rows)), Ok)
}

fn store_lanes<const SIZE: usize>(
    memory: &mut Memory,
    addresses: &LaneAddresses,
    exec: u64,
    rows: &[Row],
) -> Result<(), FaultCause> {
    for lane in iter_set_bits(exec) {
        let (address, mut bytes) = (addresses.get_address(lane), [0; 16]);
        for (dword, row) in rows[..SIZE.div_ceil(4)].iter().enumerate() {
            bytes.as_chunks_mut().0[dword] = row[lane].to_le_bytes();
        }
        match addresses.count_bytes_in_range(lane, SIZE) {
            size if size == SIZE => memory.write(address, &bytes[..SIZE]),
            size => memory.write(address, &bytes[..size]),
        }
        .map_err(|cause| cause.with_lane(lane))?;
    }
    Ok(())
}

/// Executes `s_load` or `s_buffer_load`.
pub fn execute_scalar_load(
    wave: &mut Wave,
    inst: &Inst,
    target: &Subtarget,
    memory: &Memory,
) -> Result<(), FaultCause> {
    let offset = wave.get_uniform(inst.src[1], 1).wrapping_add_signed(inst.mods.offset.into());
    let mut bytes = [0; 4 * 16];
    let size = 4 * u64::from(inst.get_dst_width(0));
    let (base, in_range) = match inst.get_src_width(0) {
        2 => (wave.get_uniform(inst.src[0], 2), size),
        _ => {
            let resource = BufferResource::from_operand(wave, inst.src[0]);
            (resource.base, resource.compute_size().saturating_sub(offset).min(size) & !3)
        }
    };
    let address = base.wrapping_add(offset);
    memory::require_alignment(address, 4, "a scalar load")?;
    // A naturally aligned load lies in one page, so it cannot be replayed with a part of its result written.
    if target.xnack().may_be_on() && !address.is_multiple_of(size) {
        check_replay(inst, address, size)?;
    }
    memory.read(address, &mut bytes[..in_range as usize])?;
    for (reg, &dword) in inst.iter_dst_ranges().flat_map(|range| range.regs()).zip(bytes.as_chunks().0) {
        wave.set_scalar(reg, u32::from_le_bytes(dword));
    }
    Ok(())
}

/// XNACK replays a load after a page fault, so its result must not overlap its base or offset.
fn check_replay(inst: &Inst, address: u64, size: u64) -> Result<(), FaultCause> {
    match inst.iter_src_ranges().find(|&source| inst.iter_dst_ranges().any(|result| result.overlaps(source))) {
        None => Ok(()),
        Some(source) => {
            let detail = format!(
                "the load overwrites {source}, which an XNACK replay reads again, and {address:#x} is not aligned to \
                 its {size} bytes"
            );
            Err(FaultCause::new(FaultKind::InvalidOperand, detail))
        }
    }
}

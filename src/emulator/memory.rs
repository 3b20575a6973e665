//! The address space: buffers, the code object, LDS and scratch, each a bounded region far from the others.

use std::ops::Range;

use super::error::{FaultCause, FaultKind};

/// Each region has its own slot of this many address bits, so an out-of-bounds address is in no other region.
const SLOT_BITS: u32 = 36;
const LDS_SLOT: usize = 1;
const SCRATCH_SLOT: usize = 2;
const FIRST_BUFFER_SLOT: usize = 7;
/// A buffer resource holds 48 bits of address.
pub const MAX_BUFFERS: usize = (1 << (48 - SLOT_BITS)) - FIRST_BUFFER_SLOT;
/// The value of the bytes that a widened load reads beyond the end of its region.
const PADDING: u8 = 0xa5;

pub const IMAGE_BASE: u64 = get_slot_center(3) - 4096;
pub const KERNARG_ADDRESS: u64 = get_slot_center(4);
pub const PACKET_ADDRESS: u64 = get_slot_center(5);
pub const QUEUE_ADDRESS: u64 = get_slot_center(6);
/// The address of LDS offset 0.
pub const LDS_BASE: u64 = get_slot_center(LDS_SLOT);
/// The origin of the flat scratch offsets of gfx7 and gfx8.
pub const SCRATCH_ORIGIN: u64 = get_slot_center(SCRATCH_SLOT) - (1 << 20);
/// The queue's scratch memory starts just below a multiple of 4 GiB, so adding a wave's offset needs the carry.
pub const SCRATCH_BASE: u64 = get_slot_center(SCRATCH_SLOT) - 1024;
/// The high dword of a flat pointer to LDS.
pub const SHARED_APERTURE: u32 = 0x1_0000;
/// The high dword of a flat pointer to scratch.
pub const PRIVATE_APERTURE: u32 = 0x2_0000;

/// Exceeds every scratch size. A larger offset would leave the slot of the scratch region.
pub const SCRATCH_OFFSET_LIMIT: u64 = 1 << 24;

const fn get_slot_center(slot: usize) -> u64 {
    (2 * slot as u64 + 1) << (SLOT_BITS - 1)
}

fn get_slot_index(address: u64) -> usize {
    (address >> SLOT_BITS) as usize
}

/// Returns the address of the buffer of argument `argument_index`. The buffer crosses a multiple of 4 GiB, so a dropped
/// carry faults.
pub fn get_buffer_address(argument_index: usize, bytes: usize) -> u64 {
    let alignment = if bytes >= 8192 { 4096 } else { 256 };
    get_slot_center(FIRST_BUFFER_SLOT + argument_index) - (bytes / 2).next_multiple_of(alignment) as u64
}

/// Returns the distance in bytes between consecutive dwords of one lane's scratch memory, which holds dword 0 of every
/// lane, then dword 1, and so on.
pub fn get_scratch_stride(wave_size: usize) -> u64 {
    4 * wave_size as u64
}

pub fn is_lds(address: u64) -> bool {
    get_slot_index(address) == LDS_SLOT
}

pub fn is_scratch(address: u64) -> bool {
    get_slot_index(address) == SCRATCH_SLOT
}

#[derive(Default)]
pub struct Region {
    /// The region's name in fault messages.
    pub name: String,
    pub base: u64,
    pub bytes: Vec<u8>,
    pub writable: Range<usize>,
    /// The launch determines the size, so an access beyond the end is reported as a stack overflow.
    pub is_dynamic_stack: bool,
}

impl Region {
    pub fn new_writable(name: String, base: u64, bytes: Vec<u8>) -> Self {
        Region { name, base, writable: 0..bytes.len(), bytes, is_dynamic_stack: false }
    }

    pub fn new_read_only(name: &str, base: u64, bytes: Vec<u8>) -> Self {
        Region { name: name.into(), base, writable: 0..0, bytes, is_dynamic_stack: false }
    }

    fn get_byte_range(&self, address: u64, size: usize) -> Range<usize> {
        let start = address.wrapping_sub(self.base) as usize;
        start..start.wrapping_add(size)
    }
}

pub struct Memory {
    regions: Vec<Region>,
    wave_size: usize,
    /// Increases whenever memory may have changed.
    pub version: u64,
}

impl Memory {
    pub fn new(wave_size: u32) -> Memory {
        Memory { regions: Vec::new(), wave_size: wave_size as usize, version: 0 }
    }

    /// See [`get_scratch_stride`].
    pub fn get_scratch_stride(&self) -> u64 {
        get_scratch_stride(self.wave_size)
    }

    pub fn map_region(&mut self, region: Region) {
        let slot = get_slot_index(region.base);
        self.regions.resize_with(self.regions.len().max(slot + 1), Region::default);
        self.regions[slot] = region;
    }

    /// Returns all bytes of the region at `base`.
    pub fn get_region_bytes_mut(&mut self, base: u64) -> &mut Vec<u8> {
        &mut self.regions[get_slot_index(base)].bytes
    }

    /// Swaps the mapped scratch region with `scratch`, so that a wave can access only its own.
    pub fn swap_scratch(&mut self, scratch: &mut Region) {
        std::mem::swap(&mut self.regions[SCRATCH_SLOT], scratch);
    }

    /// Returns the base and the bytes of the region that contains `address`. The bytes are empty for scratch, whose
    /// lanes are interleaved.
    pub fn get_linear_region(&self, address: u64) -> (u64, &[u8]) {
        let region = self.regions.get(get_slot_index(address)).filter(|_| !is_scratch(address));
        region.map_or((0, &[]), |region| (region.base, &region.bytes))
    }

    /// Returns the `size` bytes at `address`, if all are in one region.
    #[inline]
    pub fn get(&self, address: u64, size: usize) -> Option<&[u8]> {
        let region = self.regions.get(get_slot_index(address))?;
        region.bytes.get(region.get_byte_range(address, size))
    }

    /// Returns the `size` bytes at `address`, if all are writable.
    #[inline]
    pub fn get_mut(&mut self, address: u64, size: usize) -> Option<&mut [u8]> {
        self.version += 1;
        let region = self.regions.get_mut(get_slot_index(address))?;
        let range = region.get_byte_range(address, size);
        let is_writable = range.start >= region.writable.start && range.end <= region.writable.end;
        region.bytes.get_mut(range).filter(|_| is_writable)
    }

    /// Executes one lane's load. A naturally aligned load may extend beyond the end of the buffer in which it starts:
    /// it cannot cross a page, so compilers widen loads that way.
    #[inline]
    pub fn read(&self, address: u64, destination: &mut [u8]) -> Result<(), FaultCause> {
        match self.get(address, destination.len()) {
            Some(bytes) if !is_scratch(address) || is_within_dword(address, destination.len()) => {
                destination.copy_from_slice(bytes);
                Ok(())
            }
            _ => self.read_chunks(address, destination),
        }
    }

    fn read_chunks(&self, address: u64, destination: &mut [u8]) -> Result<(), FaultCause> {
        let (size, chunk_size) = (destination.len(), get_contiguous_size(address, destination.len()));
        let is_widened = address.is_multiple_of(size.next_power_of_two() as u64) && !is_scratch(address);
        for (index, chunk) in destination.chunks_mut(chunk_size).enumerate() {
            match self.get(get_byte_address(address, index * chunk_size, self.get_scratch_stride()), chunk_size) {
                Some(bytes) => chunk.copy_from_slice(bytes),
                None if is_widened && index > 0 => chunk.fill(PADDING),
                None => return Err(self.create_access_fault("load", address, size)),
            }
        }
        Ok(())
    }

    /// Executes one lane's store.
    #[inline]
    pub fn write(&mut self, address: u64, source: &[u8]) -> Result<(), FaultCause> {
        match self.get_mut(address, source.len()) {
            Some(bytes) if !is_scratch(address) || is_within_dword(address, source.len()) => {
                bytes.copy_from_slice(source);
                Ok(())
            }
            _ => self.write_chunks(address, source),
        }
    }

    fn write_chunks(&mut self, address: u64, source: &[u8]) -> Result<(), FaultCause> {
        let chunk_size = get_contiguous_size(address, source.len());
        for (index, chunk) in source.chunks(chunk_size).enumerate() {
            match self.get_mut(get_byte_address(address, index * chunk_size, self.get_scratch_stride()), chunk_size) {
                Some(bytes) => bytes.copy_from_slice(chunk),
                None => return Err(self.create_access_fault("store", address, source.len())),
            }
        }
        Ok(())
    }

    /// Applies `operation` to the `size` bytes (4 or 8) at `address`, and returns their previous value. An atomic on a
    /// byte or a half operates on the enclosing dword, so a dword may extend beyond its region if the bytes outside are
    /// unchanged.
    pub fn update_atomically(
        &mut self,
        address: u64,
        size: usize,
        operation: impl FnOnce(u64) -> u64,
    ) -> Result<u64, FaultCause> {
        require_alignment(address, size, "an atomic")?;
        let mut bytes = [0; 8];
        self.read(address, &mut bytes[..size])?;
        let (old, version) = (u64::from_le_bytes(bytes), self.version);
        let new = operation(old).to_le_bytes();
        let mapped_size = (1..=size).rfind(|&length| self.get(address, length).is_some()).unwrap_or(size);
        let is_widened = size == 4 && new[mapped_size..size] == bytes[mapped_size..size];
        self.write(address, &new[..if is_widened { mapped_size } else { size }])?;
        self.version = version + u64::from(new[..size] != bytes[..size]);
        Ok(old)
    }

    #[cold]
    fn create_access_fault(&self, access: &str, address: u64, size: usize) -> FaultCause {
        let detail = match self.regions.get(get_slot_index(address)).filter(|region| region.base != 0) {
            None => format!("{size}-byte {access} at {address:#x}, which is in no buffer"),
            Some(Region { name, base, bytes, is_dynamic_stack, .. }) => {
                let (offset, length) = (address.wrapping_sub(*base) as i64, bytes.len());
                if is_scratch(address) {
                    let (offset, length) = (
                        offset.div_euclid(self.get_scratch_stride() as i64) * 4 + (offset & 3),
                        length / self.wave_size,
                    );
                    if *is_dynamic_stack && (0..SCRATCH_OFFSET_LIMIT as i64).contains(&offset) {
                        let detail = format!(
                            "{size}-byte {access} at offset {offset} of a stack of {length} bytes per lane, \
                             which --stack can enlarge"
                        );
                        return FaultCause::new(FaultKind::StackOverflow, detail);
                    }
                    format!("{size}-byte {access} at offset {offset} of {name}, which has {length} bytes per lane")
                } else if self.get(address, size).is_some() {
                    format!("{size}-byte {access} at offset {offset} of {name}, which is read-only there")
                } else {
                    format!("{size}-byte {access} at offset {offset} of {name}, which has {length} bytes")
                }
            }
        };
        FaultCause::new(FaultKind::OutOfBounds, detail)
    }
}

fn is_within_dword(address: u64, size: usize) -> bool {
    (address & 3) as usize + size <= 4
}

/// Returns the size of the chunks of an access that are contiguous in memory and are bounds-checked together.
fn get_contiguous_size(address: u64, size: usize) -> usize {
    if is_scratch(address) && (address | size as u64).is_multiple_of(4) { 4 } else { 1 }
}

/// Returns the address of byte `index` of the access at `address`.
fn get_byte_address(address: u64, index: usize, scratch_stride: u64) -> u64 {
    if is_scratch(address) {
        let offset = (address & 3) + index as u64;
        (address & !3) + offset / 4 * scratch_stride + offset % 4
    } else {
        address.wrapping_add(index as u64)
    }
}

pub fn require_alignment(address: u64, alignment: usize, access: &str) -> Result<(), FaultCause> {
    match address % alignment as u64 {
        0 => Ok(()),
        remainder => {
            let detail = format!(
                "{access} needs an alignment of {alignment} bytes; the address modulo {alignment} is {remainder}"
            );
            Err(FaultCause::new(FaultKind::Misaligned, detail))
        }
    }
}

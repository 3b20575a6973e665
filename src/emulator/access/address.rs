//! Computes the per-lane addresses of a memory instruction. LDS and scratch offsets become addresses in their regions.

use crate::emulator::error::{FaultCause, FaultKind};
use crate::emulator::memory::{
    self, LDS_BASE, PRIVATE_APERTURE, SCRATCH_OFFSET_LIMIT, SCRATCH_ORIGIN, SHARED_APERTURE,
};
use crate::emulator::wave::{MAX_WAVE_SIZE, Wave, iter_set_bits};
use crate::target::{Features, Format, Inst, Operand, Reg, Subtarget};

/// Reused between instructions, because it is too large to return by value.
pub struct LaneAddresses {
    /// The address of lane 0, if the lanes access consecutive dwords, as in a spill. `addresses` may then be stale.
    contiguous_base: Option<u64>,
    addresses: [u64; MAX_WAVE_SIZE],
    /// For a buffer access, the number of in-range bytes of each lane. The other bytes load zeros and are not stored.
    in_range: Option<[u8; MAX_WAVE_SIZE]>,
}

impl Default for LaneAddresses {
    fn default() -> Self {
        LaneAddresses { contiguous_base: None, addresses: [0; MAX_WAVE_SIZE], in_range: None }
    }
}

impl LaneAddresses {
    #[inline(always)]
    fn fill_addresses(&mut self, get_address: impl Fn(usize) -> u64) {
        for (lane, lane_address) in self.addresses.iter_mut().enumerate() {
            *lane_address = get_address(lane);
        }
        let first = self.addresses[0];
        self.contiguous_base =
            (1..MAX_WAVE_SIZE).all(|lane| self.addresses[lane] == first.wrapping_add(4 * lane as u64)).then_some(first);
    }

    #[inline(always)]
    fn fill_scratch(&mut self, wave: &Wave, base: u64, inst: &Inst, get_offset: impl Fn(usize) -> u64) {
        match inst.src[0] {
            Operand::None => self.contiguous_base = Some(compute_scratch_address(wave, base, 0, get_offset(0))),
            _ => self.fill_addresses(|lane| compute_scratch_address(wave, base, lane, get_offset(lane))),
        }
    }

    #[inline]
    pub fn get_address(&self, lane: usize) -> u64 {
        self.contiguous_base.map_or(self.addresses[lane], |first| first.wrapping_add(4 * lane as u64))
    }

    #[inline]
    pub fn count_bytes_in_range(&self, lane: usize, size: usize) -> usize {
        self.in_range.as_ref().map_or(size, |bytes| bytes[lane].into())
    }

    /// Returns the first address, if each dword of an access of `size` bytes is a contiguous row in memory.
    pub fn as_rows(&self, size: usize) -> Option<u64> {
        let is_dword_strided = |first| size == 4 || size > 4 && memory::is_scratch(first);
        self.contiguous_base
            .filter(|&first| is_dword_strided(first) && first.is_multiple_of(4) && self.in_range.is_none())
    }
}

/// The fields of a buffer resource.
pub struct BufferResource {
    pub base: u64,
    stride: u64,
    record_count: u64,
    /// In a swizzled buffer, the number of records whose dwords are interleaved.
    interleave: Option<u64>,
    adds_lane: bool,
    /// Where `adds_lane` is set, these bits extend the stride instead.
    data_format: u64,
}

impl BufferResource {
    pub fn from_operand(wave: &Wave, operand: Operand) -> BufferResource {
        let [low, high] = [0, 2].map(|dword| operand.as_reg().map_or(0, |reg| wave.get_pair(reg.offset_by(dword))));
        BufferResource {
            base: low & ((1 << 48) - 1),
            stride: low >> 48 & 0x3fff,
            record_count: high & 0xffff_ffff,
            interleave: (low >> 63 != 0).then_some(8 << (high >> 53 & 3)),
            adds_lane: high >> 55 & 1 != 0,
            data_format: high >> 47 & 15,
        }
    }

    /// Encodes the resource that the runtime passes for scratch: swizzled by dwords, and indexed by the lane.
    pub fn encode_scratch(base: u64, wave_size: u32) -> [u32; 4] {
        let index_stride = (wave_size / 8).ilog2();

        [base as u32, (base >> 32) as u32 | 1 << 31, u32::MAX, 0x008a_4fac | index_stride << 21]
    }

    pub fn compute_size(&self) -> u64 {
        self.record_count * self.stride.max(1)
    }
}

/// The operands of one access.
pub struct AddressGenerator<'a> {
    pub wave: &'a Wave,
    pub inst: &'a Inst,
    pub target: Subtarget,
    pub size: usize,
}

impl AddressGenerator<'_> {
    /// `offset` is the instruction's immediate, in bytes.
    pub fn compute_addresses(&self, offset: i32, lane_addresses: &mut LaneAddresses) -> Result<(), FaultCause> {
        let (wave, inst, signed_offset) = (self.wave, self.inst, i64::from(offset));
        let [low, high] = [0, 1].map(|dword| match inst.src[0] {
            Operand::Reg(reg) if dword < inst.get_src_width(0) => wave.get_row(reg.offset_by(dword)),
            _ => &[0; MAX_WAVE_SIZE],
        });
        let get_vector_address = |lane: usize| u64::from(low[lane]) | u64::from(high[lane]) << 32;
        lane_addresses.in_range = None;
        match inst.op.format() {
            Format::Ds => {
                lane_addresses.fill_addresses(|lane| LDS_BASE + u64::from(low[lane].wrapping_add_signed(offset)))
            }
            Format::Global => {
                let base = wave.get_uniform(inst.src[2], 2).wrapping_add_signed(signed_offset);
                lane_addresses.fill_addresses(|lane| base.wrapping_add(get_vector_address(lane)))
            }
            // The registers are unsigned and their sum does not wrap, so a negative addend is out of bounds.
            Format::Scratch => {
                let (base, start) = (
                    self.get_flat_scratch_base()?,
                    wave.get_uniform(inst.src[2], 1).wrapping_add_signed(signed_offset),
                );
                lane_addresses.fill_scratch(wave, base, inst, |lane| start.wrapping_add(get_vector_address(lane)))
            }
            Format::Flat => {
                let accesses_scratch = iter_set_bits(wave.get_exec()).any(|lane| high[lane] == PRIVATE_APERTURE);
                let scratch = if accesses_scratch { self.get_flat_scratch_base()? } else { 0 };
                // The aperture is chosen before the offset is added.
                lane_addresses.fill_addresses(|lane| {
                    match (high[lane], u64::from(low[lane]).wrapping_add_signed(signed_offset)) {
                        (SHARED_APERTURE, aperture_offset) => LDS_BASE.wrapping_add(aperture_offset),
                        (PRIVATE_APERTURE, aperture_offset) => {
                            compute_scratch_address(wave, scratch, lane, aperture_offset)
                        }
                        _ => get_vector_address(lane).wrapping_add_signed(signed_offset),
                    }
                })
            }
            _ => self.compute_buffer_addresses(get_vector_address, offset as u32, lane_addresses)?,
        }
        self.check_alignment_and_m0(lane_addresses)
    }

    fn get_flat_scratch_base(&self) -> Result<u64, FaultCause> {
        let pair = self.wave.get_pair(Reg::FLAT_SCRATCH);
        let is_address = self.target.has_features(Features::SCRATCH_INSTS);
        let base = if is_address { pair } else { SCRATCH_ORIGIN + (pair >> 32) * 256 };
        if memory::is_scratch(base) {
            Ok(base)
        } else {
            Err(FaultCause::new(
                FaultKind::OutOfBounds,
                format!("FLAT_SCRATCH is {pair:#x}, which is not the wave's scratch"),
            ))
        }
    }

    fn compute_buffer_addresses(
        &self,
        get_vector_address: impl Fn(usize) -> u64,
        immediate: u32,
        lane_addresses: &mut LaneAddresses,
    ) -> Result<(), FaultCause> {
        let (mods, size) = (&self.inst.mods, self.size as u64);
        let resource = BufferResource::from_operand(self.wave, self.inst.src[2]);
        // A resource with no records gives zeros whether it is bound or not.
        if resource.data_format == 0 && !resource.adds_lane && (resource.record_count != 0 || mods.addr64) {
            let detail = "the buffer resource has DATA_FORMAT 0, which means unbound to a vector access";
            return Err(FaultCause::new(FaultKind::InvalidOperand, detail));
        }
        // The scalar offset is neither swizzled nor checked against the range.
        let base = resource.base + self.wave.get_uniform(self.inst.src[3], 1);
        if mods.addr64 {
            lane_addresses.fill_addresses(|lane| (base + u64::from(immediate)).wrapping_add(get_vector_address(lane)));
            return Ok(());
        }
        let get_index = |lane: usize| {
            u64::from(get_vector_address(lane) as u32) * u64::from(mods.idxen)
                + lane as u64 * u64::from(resource.adds_lane)
        };
        let get_unwrapped_offset = |lane: usize| {
            let register = if mods.idxen { get_vector_address(lane) >> 32 } else { get_vector_address(lane) };
            register * u64::from(mods.offen) + u64::from(immediate)
        };
        let get_offset = |lane: usize| get_unwrapped_offset(lane) & 0xffff_ffff;
        if resource.interleave == Some(self.wave.size as u64)
            && resource.adds_lane
            && !mods.idxen
            && memory::is_scratch(base)
        {
            // GPUs without `scratch_*` instructions bounds-check the register alone, so it must not be negative.
            let offset_wraps = self.target.has_features(Features::SCRATCH_INSTS);
            lane_addresses.fill_scratch(self.wave, base, self.inst, |lane| {
                if offset_wraps { get_offset(lane) } else { get_unwrapped_offset(lane) }
            });
            return Ok(());
        }
        if resource.interleave.is_some() && size > 4 {
            return Err(FaultCause::new(
                FaultKind::UnknownInstruction,
                "a wide access to a swizzled buffer is not modelled",
            ));
        }
        lane_addresses.fill_addresses(|lane| match (resource.interleave, get_index(lane), get_offset(lane)) {
            (None, index, offset) => base + index * resource.stride + offset,
            (Some(group), index, offset) => {
                base + (index / group * resource.stride + offset / 4 * 4) * group + index % group * 4 + offset % 4
            }
        });
        let in_range = std::array::from_fn(|lane| {
            let in_range_size = match resource.stride {
                0 => resource.record_count.saturating_sub(get_offset(lane)).min(size),
                _ => size * u64::from(get_index(lane) < resource.record_count),
            };
            (in_range_size - in_range_size % size.min(4)) as u8
        });
        lane_addresses.in_range = Some(in_range).filter(|bytes| bytes.iter().any(|&bytes| u64::from(bytes) < size));
        Ok(())
    }

    /// Before gfx9, LDS and scratch ignore the low bits of a misaligned address, and M0 bounds LDS.
    fn check_alignment_and_m0(&self, lane_addresses: &LaneAddresses) -> Result<(), FaultCause> {
        if self.target.has_features(Features::UNALIGNED_LDS | Features::UNALIGNED_SCRATCH) {
            return Ok(());
        }
        let is_ds = self.inst.op.format() == Format::Ds;
        let alignment = if is_ds { self.size.next_power_of_two() } else { self.size.min(4) };
        let limit = u64::from(self.wave.get_scalar(Reg::M0) & 0x1_ffff);
        // All lanes of a contiguous scratch row have the same alignment.
        let is_spill = lane_addresses.contiguous_base.is_some_and(memory::is_scratch);
        for lane in iter_set_bits(self.wave.get_exec()).take(if is_spill { 1 } else { MAX_WAVE_SIZE }) {
            let address = lane_addresses.get_address(lane);
            if memory::is_lds(address) || memory::is_scratch(address) {
                memory::require_alignment(address, alignment, "this access").map_err(|cause| cause.with_lane(lane))?;
            }
            if is_ds && self.target.has_features(Features::LDS_NEEDS_M0) && address - LDS_BASE >= limit {
                let detail = format!("LDS offset {} is beyond the limit of {limit} in M0", address - LDS_BASE);
                return Err(FaultCause::new(FaultKind::OutOfBounds, detail).with_lane(lane));
            }
        }
        Ok(())
    }
}

fn compute_scratch_address(wave: &Wave, base: u64, lane: usize, offset: u64) -> u64 {
    let offset = offset.min(SCRATCH_OFFSET_LIMIT);
    base + offset / 4 * memory::get_scratch_stride(wave.size) + 4 * lane as u64 + offset % 4
}

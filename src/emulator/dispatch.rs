//! Models the runtime and the packet processor: the dispatch packet, the queue, and the initial state of each wave.

use super::access::BufferResource;
use super::arguments::KernargSegment;
use super::bits::make_low_mask;
use super::launch::Launch;
use super::memory::{
    KERNARG_ADDRESS, PACKET_ADDRESS, PRIVATE_APERTURE, QUEUE_ADDRESS, Region, SCRATCH_BASE, SCRATCH_ORIGIN,
    SHARED_APERTURE,
};
use super::uninitialized::UninitializedFill;
use super::wave::{Mode, RegisterCounts, Wave};
use crate::error::{Error, Result};
use crate::metadata::{Descriptor, UserSgprs};
use crate::target::{Bank, Features, Reg, ResourceUsage, Subtarget};

/// The hardware's limit per lane.
const MAX_SCRATCH_BYTES: u64 = 128 << 10;
/// Firmware that preloads arguments skips the code that would load them.
const PRELOAD_PROLOGUE_BYTES: u64 = 256;

/// The state that the waves of a launch share.
pub struct Dispatch {
    pub target: Subtarget,
    pub counts: RegisterCounts,
    pub occupancy: u32,
    pub waves_per_group: u32,
    descriptor: Descriptor,
    descriptor_address: u64,
    lds_bytes: u32,
    /// Per lane.
    scratch_bytes: u32,
    user_sgprs: Vec<u32>,
}

impl Dispatch {
    pub fn new(
        target: Subtarget,
        descriptor: Descriptor,
        descriptor_address: u64,
        launch: &Launch,
        segment: &KernargSegment,
    ) -> Result<Dispatch> {
        let fixed_size = u64::from(descriptor.private_segment_fixed_size);
        if fixed_size > MAX_SCRATCH_BYTES {
            return Err(Error::invalid(format!(
                "{fixed_size} bytes of scratch are beyond the limit of {MAX_SCRATCH_BYTES}"
            )));
        }
        if descriptor.round_modes != 0 {
            return Err(Error::unsupported("a rounding mode other than to nearest even"));
        }
        let dynamic_total = (fixed_size + u64::from(launch.dynamic_stack)).max(launch.min_stack.into());
        let stack_bytes = if descriptor.uses_dynamic_stack { dynamic_total } else { fixed_size };
        let scratch_bytes = stack_bytes.next_multiple_of(4).min(MAX_SCRATCH_BYTES) as u32;
        let sgprs = (u32::from(descriptor.sgpr_blocks) + 1) * target.sgpr_granule();
        let total_vgprs = (u32::from(descriptor.vgpr_blocks) + 1) * target.vgpr_granule();
        let (vgprs, agprs) = if target.has_features(Features::UNIFIED_REGISTERS) {
            let vgprs = total_vgprs.min(4 * (u32::from(descriptor.accum_offset) + 1));
            (vgprs, total_vgprs - vgprs)
        } else {
            (total_vgprs, total_vgprs)
        };
        let agprs = agprs.min(target.count_addressable(Bank::Agpr));
        let (item_count, lds_bytes) = (launch.count_items_in_group() as u32, segment.lds_bytes);
        if target.get_occupancy_with_vgprs(total_vgprs) < target.get_min_waves_for_group(item_count) {
            return Err(Error::invalid(format!(
                "a group of {item_count} work-items with {total_vgprs} VGPRs fits no compute unit"
            )));
        }
        let waves_per_group = target.count_waves_in_group(item_count);
        launch.check_wave_count(waves_per_group)?;
        let mut dispatch = Dispatch {
            waves_per_group,
            target,
            counts: RegisterCounts { sgprs: sgprs as u16, vgprs: vgprs as u16, agprs: agprs as u16 },
            occupancy: target
                .compute_occupancy(&ResourceUsage {
                    sgprs,
                    vgprs: total_vgprs,
                    lds_bytes,
                    group_size: item_count..=item_count,
                })
                .waves,
            descriptor,
            descriptor_address,
            lds_bytes,
            scratch_bytes: if descriptor.enable_private_segment { scratch_bytes } else { 0 },
            user_sgprs: Vec::new(),
        };
        dispatch.user_sgprs = dispatch.collect_user_sgprs(&segment.bytes)?;
        Ok(dispatch)
    }

    fn collect_user_sgprs(&self, kernargs: &[u8]) -> Result<Vec<u32>> {
        let split_dwords = |value: u64| [value as u32, (value >> 32) as u32];
        let mut sgprs = Vec::new();
        for input in self.descriptor.user_sgprs {
            match input {
                UserSgprs::PRIVATE_SEGMENT_BUFFER => {
                    sgprs.extend(BufferResource::encode_scratch(SCRATCH_BASE, self.target.wave_size()))
                }
                UserSgprs::DISPATCH_PTR => sgprs.extend(split_dwords(PACKET_ADDRESS)),
                UserSgprs::QUEUE_PTR => sgprs.extend(split_dwords(QUEUE_ADDRESS)),
                UserSgprs::KERNARG_SEGMENT_PTR => sgprs.extend(split_dwords(KERNARG_ADDRESS)),
                UserSgprs::DISPATCH_ID => sgprs.extend(split_dwords(0)),
                UserSgprs::FLAT_SCRATCH_INIT if self.target.has_features(Features::SCRATCH_INSTS) => {
                    sgprs.extend(split_dwords(SCRATCH_BASE))
                }
                UserSgprs::FLAT_SCRATCH_INIT => {
                    sgprs.extend([(SCRATCH_BASE - SCRATCH_ORIGIN) as u32, self.scratch_bytes])
                }
                _ => sgprs.push(self.scratch_bytes),
            }
        }
        let (preload_offset, preload_length) =
            (self.descriptor.kernarg_preload_offset, self.descriptor.kernarg_preload_length);
        let preloaded = kernargs.as_chunks().0.get(preload_offset.into()..);
        let preloaded = preloaded.and_then(|rest| rest.get(..preload_length.into()));
        let preloaded = preloaded.ok_or_else(|| {
            Error::invalid(format!(
                "the descriptor preloads {preload_length} dwords from dword {preload_offset}, beyond the arguments"
            ))
        })?;
        sgprs.extend(preloaded.iter().map(|&dword| u32::from_le_bytes(dword)));
        if sgprs.len() > self.descriptor.user_sgpr_count.into() {
            return Err(Error::invalid(format!(
                "the descriptor enables {} user SGPRs, but its user SGPR count is {}",
                sgprs.len(),
                self.descriptor.user_sgpr_count
            )));
        }
        Ok(sgprs)
    }

    /// The `hsa_kernel_dispatch_packet_t`.
    pub fn build_packet(&self, launch: &Launch) -> Vec<u8> {
        const KERNEL_DISPATCH: u16 = 2;
        let [width, height, depth] = launch.group_size.map(|size| size as u16);
        let [x, y, z] = [0, 1, 2].map(|axis| launch.groups[axis] * launch.group_size[axis]);
        let halves = [KERNEL_DISPATCH, launch.dimensions.into(), width, height, depth, 0].map(u16::to_le_bytes);
        let dwords = [x, y, z, self.scratch_bytes, self.lds_bytes].map(u32::to_le_bytes);
        let pointers = [self.descriptor_address, KERNARG_ADDRESS, 0, 0].map(u64::to_le_bytes);
        [halves.as_flattened(), dwords.as_flattened(), pointers.as_flattened()].concat()
    }

    /// The `amd_queue_t`, of which kernels read only the apertures.
    pub fn build_queue() -> Vec<u8> {
        let mut queue = vec![0; 256];
        queue[0x40..0x48].copy_from_slice([SHARED_APERTURE, PRIVATE_APERTURE].map(u32::to_le_bytes).as_flattened());
        queue
    }

    /// Creates the registers and the scratch memory of wave `index` of work-group `group`.
    pub fn start_wave(
        &self,
        launch: &Launch,
        group: [u32; 3],
        index: u32,
        initial_fill: &mut UninitializedFill,
    ) -> (Wave, Region) {
        let (descriptor, target) = (&self.descriptor, &self.target);
        let mode = u32::from(descriptor.mode.to_denormal_bits()) << 4
            | (Mode::DX10_CLAMP * u32::from(descriptor.mode.dx10_clamp))
            | (Mode::IEEE * u32::from(descriptor.mode.ieee));
        let prologue_size = PRELOAD_PROLOGUE_BYTES * u64::from(descriptor.kernarg_preload_length > 0);
        let entry = (self.descriptor_address + prologue_size).wrapping_add_signed(descriptor.entry_offset);
        let mut wave = Wave::new(target.wave_size(), self.counts, Mode(mode), entry, initial_fill);

        let scratch_size = self.scratch_bytes * target.wave_size();
        let scratch_offset = (index + 1) * scratch_size.next_multiple_of(1024);
        let scratch_base = SCRATCH_BASE + u64::from(scratch_offset);
        let is_architected = target.has_features(Features::ARCHITECTED_SCRATCH);
        let system_sgprs = [
            descriptor.workgroup_id[0].then_some(group[0]),
            descriptor.workgroup_id[1].then_some(group[1]),
            descriptor.workgroup_id[2].then_some(group[2]),
            descriptor.workgroup_info.then(|| u32::from(index == 0) << 31 | self.waves_per_group),
            (descriptor.enable_private_segment && !is_architected).then_some(scratch_offset),
        ];
        let system_sgprs = (descriptor.user_sgpr_count.into()..).zip(system_sgprs.into_iter().flatten());
        for (number, value) in (0..).zip(self.user_sgprs.iter().copied()).chain(system_sgprs) {
            wave.set_scalar(Reg::sgpr(number), value);
        }
        if is_architected {
            wave.set_pair(Reg::FLAT_SCRATCH, scratch_base);
        }
        wave.set_pair(Reg::SHARED_BASE, u64::from(SHARED_APERTURE) << 32);
        wave.set_pair(Reg::PRIVATE_BASE, u64::from(PRIVATE_APERTURE) << 32);
        self.set_work_items(&mut wave, launch, index * target.wave_size());
        let scratch =
            Region::new_writable("scratch".into(), scratch_base, initial_fill.generate_bytes(scratch_size as usize));
        (wave, Region { is_dynamic_stack: descriptor.uses_dynamic_stack, ..scratch })
    }

    fn set_work_items(&self, wave: &mut Wave, launch: &Launch, first: u32) {
        let [width, height, depth] = launch.group_size;
        let lane_count = (width * height * depth - first).min(self.target.wave_size());
        wave.set_mask(Reg::EXEC.into(), make_low_mask(lane_count));
        let id_count = usize::from(self.descriptor.workitem_id.min(2)) + 1;
        for (lane, item) in (first..first + lane_count).enumerate() {
            let ids = &[item % width, item / width % height, item / width / height][..id_count];
            if self.target.has_features(Features::PACKED_WORKITEM_IDS) {
                wave.get_row_mut(Reg::vgpr(0))[lane] =
                    ids.iter().rfold(0, |packed, id| packed << Subtarget::PACKED_ID_BITS | id);
            } else {
                (0..).zip(ids).for_each(|(number, &id)| wave.get_row_mut(Reg::vgpr(number))[lane] = id);
            }
        }
    }
}

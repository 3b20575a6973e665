//! Register budgets, and the occupancy that results from a kernel's registers, LDS and work-group size.

use std::ops::RangeInclusive;

use super::{Bank, Features, Reg, RegRange, Subtarget};

const SIMDS_PER_CU: u32 = 4;
/// A work-group of more than one wave allocates one barrier.
const BARRIERS_PER_CU: u32 = 16;
/// The SGPRs that each wave allocates for the HSA trap handler, in addition to its `.sgpr_count`.
const TRAP_HANDLER_SGPRS: u32 = 16;

/// The resources that a kernel allocates while it runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResourceUsage {
    /// The value of `.sgpr_count`, which includes the extra SGPRs.
    pub sgprs: u32,
    /// The value of `.vgpr_count`; see [`Subtarget::compute_vgpr_count`].
    pub vgprs: u32,
    pub lds_bytes: u32,
    /// The allowed numbers of work-items per work-group.
    pub group_size: RangeInclusive<u32>,
}

/// The resource that limits occupancy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OccupancyLimiter {
    /// The occupancy is the hardware's maximum.
    WaveSlots,
    /// The wave slots are not a multiple of the waves per work-group.
    GroupSize,
    /// The LDS of a work-group.
    Lds,
    /// The VGPRs of a wave, including AGPRs.
    Vgprs,
    /// The SGPRs of a wave.
    Sgprs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Occupancy {
    /// Waves per SIMD.
    pub waves: u32,
    pub limited_by: OccupancyLimiter,
}

impl Subtarget {
    /// Returns the number of registers of `bank` that instructions can name, excluding the special registers.
    pub fn count_addressable(&self, bank: Bank) -> u32 {
        match bank {
            Bank::Sgpr => self.generation().addressable_sgprs,
            Bank::Agpr if !self.has_features(Features::MFMA) => 0,
            Bank::Vgpr | Bank::Agpr => 256,
        }
    }

    /// Returns the alignment, in registers, of a tuple of `width` dwords in `bank`.
    pub fn get_tuple_alignment(&self, bank: Bank, width: u32) -> u32 {
        match (bank, width) {
            (_, 0 | 1) => 1,
            (Bank::Sgpr, 2) => 2,
            (Bank::Sgpr, _) => 4,
            _ => 1 + u32::from(self.has_features(Features::ALIGNED_VGPRS)),
        }
    }

    /// Whether `reg` exists and the register allocator may assign it.
    pub fn can_allocate(&self, reg: Reg) -> bool {
        RegRange::VCC.contains(reg) || u32::from(reg.number()) < self.count_addressable(reg.bank())
    }

    /// Returns the SGPRs that `.sgpr_count` adds to the numbered ones: VCC, XNACK_MASK and FLAT_SCRATCH, in that order.
    pub fn count_extra_sgprs(&self, uses_vcc: bool, uses_flat_scratch: bool) -> u32 {
        if uses_flat_scratch || self.has_features(Features::ARCHITECTED_SCRATCH) {
            self.generation().flat_scratch_extra_sgprs
        } else if self.xnack().may_be_on() {
            4
        } else {
            2 * u32::from(uses_vcc)
        }
    }

    /// Returns the `.vgpr_count` of a kernel that uses `vgprs` VGPRs and `agprs` AGPRs.
    pub fn compute_vgpr_count(&self, vgprs: u32, agprs: u32) -> u32 {
        if self.has_features(Features::UNIFIED_REGISTERS) && agprs > 0 {
            self.compute_accum_offset(vgprs) + agprs
        } else {
            vgprs.max(agprs)
        }
    }

    /// Returns the offset of the first AGPR in a unified register file that holds `vgprs` VGPRs.
    pub fn compute_accum_offset(&self, vgprs: u32) -> u32 {
        vgprs.max(1).next_multiple_of(4)
    }

    /// Returns the maximum `.sgpr_count` that allows `waves` waves per SIMD.
    pub fn get_sgpr_budget(&self, waves: u32) -> u32 {
        let generation = self.generation();
        let available_count = generation.sgpr_file_size / waves.clamp(1, self.max_waves()) - TRAP_HANDLER_SGPRS;
        (available_count - available_count % generation.sgpr_allocation_granule).min(generation.max_sgpr_count)
    }

    /// Returns the maximum `.vgpr_count` that allows `waves` waves per SIMD.
    pub fn get_vgpr_budget(&self, waves: u32) -> u32 {
        let available_count = self.generation().vgpr_file_size / waves.clamp(1, self.max_waves());
        available_count - available_count % self.vgpr_granule()
    }

    /// Returns the waves per SIMD that one work-group of `group_size` work-items needs to fit a compute unit.
    pub fn get_min_waves_for_group(&self, group_size: u32) -> u32 {
        self.count_waves_in_group(group_size).div_ceil(SIMDS_PER_CU)
    }

    pub fn count_waves_in_group(&self, group_size: u32) -> u32 {
        group_size.div_ceil(self.wave_size()).max(1)
    }

    pub fn get_occupancy_with_sgprs(&self, sgprs: u32) -> u32 {
        let sgprs = sgprs.min(self.get_sgpr_budget(1));
        self.find_max_waves(|waves| sgprs <= self.get_sgpr_budget(waves))
    }

    pub fn get_occupancy_with_vgprs(&self, vgprs: u32) -> u32 {
        self.find_max_waves(|waves| vgprs <= self.get_vgpr_budget(waves))
    }

    fn find_max_waves(&self, is_within_budget: impl Fn(u32) -> bool) -> u32 {
        (1..=self.max_waves()).rev().find(|&waves| is_within_budget(waves)).unwrap_or(1)
    }

    /// Returns the waves per SIMD when whole work-groups fill a compute unit. As in LLVM, only the two bounds of
    /// `group_size` are evaluated.
    pub fn get_occupancy_with_lds(&self, lds_bytes: u32, group_size: RangeInclusive<u32>) -> u32 {
        let slot_count = self.max_waves() * SIMDS_PER_CU;
        let max_group_count =
            (self.lds_size() / self.lds_granule()).checked_div(lds_bytes.div_ceil(self.lds_granule()));
        let count_groups = |group_waves: u32| {
            let barrier_count = if group_waves == 1 { slot_count } else { BARRIERS_PER_CU };
            (slot_count / group_waves).min(barrier_count).min(max_group_count.unwrap_or(slot_count))
        };
        let [min_waves, max_waves] =
            [*group_size.start(), *group_size.end()].map(|size| self.count_waves_in_group(size));
        let mut resident_waves = count_groups(max_waves) * max_waves;
        if count_groups(min_waves) * min_waves > resident_waves {
            // The same number of work-groups can each have more waves, up to `slot_count` in total.
            resident_waves = count_groups(min_waves) * max_waves.min(slot_count / count_groups(min_waves));
        }
        resident_waves.div_ceil(SIMDS_PER_CU).clamp(1, self.max_waves())
    }

    pub fn compute_occupancy(&self, usage: &ResourceUsage) -> Occupancy {
        let bounds = [
            (self.get_occupancy_with_lds(0, usage.group_size.clone()), OccupancyLimiter::GroupSize),
            (self.get_occupancy_with_lds(usage.lds_bytes, usage.group_size.clone()), OccupancyLimiter::Lds),
            (self.get_occupancy_with_vgprs(usage.vgprs), OccupancyLimiter::Vgprs),
            (self.get_occupancy_with_sgprs(usage.sgprs), OccupancyLimiter::Sgprs),
        ];
        let mut occupancy = Occupancy { waves: self.max_waves(), limited_by: OccupancyLimiter::WaveSlots };
        for (waves, limited_by) in bounds {
            if waves < occupancy.waves {
                occupancy = Occupancy { waves, limited_by };
            }
        }
        occupancy
    }
}

//! Divides the register limits between allocatable registers and the registers that spill code needs.

use std::ops::Range;

use super::reservation::{SpillReservation, enable_scratch_inputs, needs_scratch_base};
use super::{LimitTooSmall, precolored};
use crate::mir::{FunctionInfo, SpillLayout, VirtualFunction};
use crate::target::{Bank, BankSet, Features, Reg, RegRange, Subtarget, convention};

/// The number of VGPRs that lane VGPRs leave for ordinary values. Only an MFMA needs more for its operands.
const MIN_VALUE_VGPRS: usize = 8;

pub struct RegisterBudget {
    target: Subtarget,
    reservation: SpillReservation,
    /// The number of numbered SGPRs that are available for values. VCC is allocatable in addition.
    sgpr_count: usize,
    /// The numbers, below `sgpr_count`, of the SGPRs that hold the scratch descriptor.
    descriptor: Range<usize>,
    /// The number of SGPRs that `.sgpr_count` includes beyond the allocatable ones.
    extra_sgpr_count: usize,
    /// The lowest SGPR number that the scratch base register may have.
    min_scratch_base: usize,
    vgpr_count: usize,
    agpr_count: usize,
    /// The number of VGPRs that are reserved as temporaries for AGPR copies.
    temporary_count: usize,
    vector_limit: usize,
    frame_size: u32,
    /// The stack pointer and the stack extent register, if the function has them.
    stack_sgprs: BankSet,
    is_device_function: bool,
    /// The VGPRs that are inputs or that a precolored instruction blocks. None of them can be a lane VGPR.
    fixed_vgprs: BankSet,
    /// Whether unused AGPRs can be spill slots: no call, caller or inline assembly uses them.
    has_agpr_slots: bool,
}

/// The VGPRs that are reserved for scalar spill slots.
#[derive(Clone, Copy)]
pub struct LaneVgprs {
    count: usize,
    /// The number of the first; `None` if they are allocated directly above the VGPRs in use.
    first: Option<usize>,
}

/// The locations of the spill slots, and the registers that spill code uses to access them.
pub struct SpillLocations {
    pub layout: SpillLayout,
    /// The first vector slots are these AGPRs, and the rest are in scratch.
    pub agpr_slots: Range<u16>,
    /// The scratch address of the last lane VGPR's first page, if there are more scalar slots than lanes.
    pub lane_pages: Option<u32>,
    /// The first of the temporaries for AGPR copies.
    pub temporary_vgpr: Reg,
    /// Whether scratch addresses are relative to the stack pointer.
    pub has_stack: bool,
    /// The first register of the scratch descriptor, on GPUs that access scratch through a buffer.
    pub descriptor: Reg,
    pub scratch_size: u32,
}

impl RegisterBudget {
    pub fn new(
        function: &mut VirtualFunction,
        target: &Subtarget,
        info: &mut FunctionInfo,
        reservation: SpillReservation,
        peaks: [usize; 3],
    ) -> Result<RegisterBudget, LimitTooSmall> {
        let preloaded_count = enable_scratch_inputs(function, target, info, reservation.has_scratch);
        let [input_sgprs, input_vgprs] = [Bank::Sgpr, Bank::Vgpr].map(|bank| {
            let inputs = function.inputs.iter().filter(|(_, reg)| reg.bank() == bank);
            inputs.map(|(_, reg)| usize::from(reg.number()) + 1).max().unwrap_or(0)
        });
        let base_count = usize::from(reservation.has_scratch_base);
        let extra_sgprs = target.count_extra_sgprs(true, info.has_flat_scratch()) as usize;
        let stack_numbers = usize::from(convention::STACK_POINTER.number());
        let stack_numbers = match info.uses_calling_convention() {
            true => stack_numbers..stack_numbers + 1 + usize::from(info.has_dynamic_stack),
            false => 0..0,
        };
        let numbered_count = (info.limits.sgprs as usize).checked_sub(extra_sgprs).ok_or(LimitTooSmall(Bank::Sgpr))?;
        let numbered_count = numbered_count.min(target.count_addressable(Bank::Sgpr) as usize);
        let descriptor = info.scratch_descriptor.map_or(0..0, |first| RegRange { first, width: 4 }.indices());
        let make_range = |bank, numbers: Range<usize>| RegRange {
            first: Reg::new(bank, numbers.start as u16),
            width: numbers.len() as u16,
        };
        precolored::exclude_from_clobbers(function, make_range(Bank::Sgpr, descriptor.clone()), None);
        precolored::exclude_from_clobbers(
            function,
            make_range(Bank::Sgpr, numbered_count.saturating_sub(base_count)..numbered_count),
            None,
        );
        let blocked_sgprs = precolored::collect_registers(function, Bank::Sgpr, precolored::get_blocked_registers)
            & BankSet::from_range(0..numbered_count);
        let min_scratch_base = input_sgprs.max(descriptor.end).max(blocked_sgprs.get_upper_bound());
        if numbered_count < preloaded_count.max(min_scratch_base + base_count).max(stack_numbers.end) {
            return Err(LimitTooSmall(Bank::Sgpr));
        }

        let vector_limit = info.limits.vgprs as usize;
        let [_, vgpr_peak, agpr_peak] = peaks;
        let agpr_limit = info.agpr_limit.map(|agpr_limit| agpr_limit as usize);
        let (vgprs, agprs, temporaries) = match (target.has_features(Features::UNIFIED_REGISTERS), agpr_limit) {
            _ if agpr_peak == 0 => ((vector_limit - agpr_limit.unwrap_or(0)).min(256), 0, 0),
            (_, Some(agpr_limit)) => ((vector_limit - agpr_limit).min(256), agpr_limit.min(256), 1),
            (true, _) => {
                // Each bank is guaranteed half of the register file, and can use what the other does not need.
                let preferred_count = (vgpr_peak + 4).max(vector_limit.saturating_sub(agpr_peak));
                let vgprs =
                    preferred_count.min((vector_limit / 2).max(vector_limit.saturating_sub(agpr_peak))).min(256) & !3;
                (vgprs, (vector_limit - vgprs).min(256), 1)
            }
            (false, _) => (vector_limit.min(256), vector_limit.min(256), 2),
        };
        if vgprs < input_vgprs.max(1) + temporaries {
            return Err(LimitTooSmall(Bank::Vgpr));
        }
        let first_temporary = vgprs - temporaries;
        precolored::exclude_from_clobbers(
            function,
            make_range(Bank::Vgpr, first_temporary..vgprs),
            Some(Reg::vgpr(first_temporary as u16 - 1)),
        );
        let mut fixed_vgprs = precolored::collect_registers(function, Bank::Vgpr, precolored::get_blocked_registers);
        let inputs =
            function.inputs.iter().filter(|(_, reg)| reg.bank() == Bank::Vgpr && !function.fixed_operands.is_empty());
        inputs.for_each(|(_, reg)| fixed_vgprs.insert(reg.number().into()));
        Ok(RegisterBudget {
            target: *target,
            reservation,
            sgpr_count: numbered_count - base_count,
            descriptor,
            extra_sgpr_count: extra_sgprs + base_count,
            min_scratch_base,
            vgpr_count: vgprs,
            agpr_count: agprs,
            temporary_count: temporaries,
            vector_limit,
            frame_size: info.scratch_size,
            has_agpr_slots: stack_numbers.is_empty()
                && precolored::collect_registers(function, Bank::Agpr, precolored::get_blocked_registers).is_empty(),
            stack_sgprs: BankSet::from_range(stack_numbers),
            is_device_function: info.is_device_function,
            fixed_vgprs,
        })
    }

    /// Returns the allocatable SGPRs within the limit and, if it is given, within the occupancy `waves`.
    pub fn get_allocatable_sgprs(&self, waves: Option<u32>) -> BankSet {
        let occupancy_limit =
            waves.map_or(usize::MAX, |waves| self.target.get_sgpr_budget(waves) as usize - self.extra_sgpr_count);

        (BankSet::from_range(0..self.sgpr_count.min(occupancy_limit))
            - BankSet::from_range(self.descriptor.clone())
            - self.stack_sgprs)
            | BankSet::from_range(RegRange::VCC.indices())
    }

    pub fn get_allocatable_vgprs(&self, lanes: LaneVgprs, waves: Option<u32>) -> BankSet {
        let end = self.clamp_to_occupancy(self.vgpr_count, waves).saturating_sub(self.temporary_count);
        match lanes.first {
            Some(first) => BankSet::from_range(0..end) - BankSet::from_range(first..first + lanes.count),
            None => BankSet::from_range(0..end.saturating_sub(lanes.count)),
        }
    }

    pub fn get_allocatable_agprs(&self, waves: Option<u32>) -> BankSet {
        BankSet::from_range(0..self.clamp_to_occupancy(self.agpr_count, waves))
    }

    fn clamp_to_occupancy(&self, limit: usize, waves: Option<u32>) -> usize {
        waves.map_or(limit, |waves| limit.min(self.target.get_vgpr_budget(waves) as usize))
    }

    /// Returns the occupancy that the peak pressures of the three banks allow.
    pub fn compute_occupancy(&self, [sgprs, vgprs, agprs]: [usize; 3], lanes: LaneVgprs) -> u32 {
        let sgprs = self.descriptor.len() + sgprs.saturating_sub(RegRange::VCC.width.into()) + self.extra_sgpr_count;
        let vgprs = self.target.compute_vgpr_count((vgprs + lanes.count + self.temporary_count) as u32, agprs as u32);
        self.target.get_occupancy_with_sgprs(sgprs as u32).min(self.target.get_occupancy_with_vgprs(vgprs))
    }

    /// Returns the callee-saved registers of `bank`; none in a kernel.
    pub fn get_callee_saved(&self, bank: Bank) -> BankSet {
        let mut callee_saved = BankSet::default();
        let numbers = (0..256).take_while(|_| self.is_device_function);
        numbers
            .filter(|&number| convention::is_callee_saved(Reg::new(bank, number as u16)))
            .for_each(|number| callee_saved.insert(number));
        callee_saved
    }

    /// Iterates over the registers of `bank` that the function must save if it writes `written`.
    pub fn iter_registers_to_save(&self, bank: Bank, mut written: BankSet) -> impl Iterator<Item = Reg> + use<> {
        let extent_number = convention::STACK_EXTENT.number().into();
        if bank == Bank::Sgpr && self.stack_sgprs.contains(extent_number) {
            written.insert(extent_number);
        }
        (written & self.get_callee_saved(bank)).iter().map(move |number| Reg::new(bank, number as u16))
    }

    /// Reserves lane VGPRs for `slot_count` scalar slots. If precolored instructions block high VGPRs, it uses the
    /// lowest gap between the blocked ones.
    pub fn reserve_lane_vgprs(&self, slot_count: u32) -> Result<LaneVgprs, LimitTooSmall> {
        let max_count = (self.vgpr_count / 2).min(self.vgpr_count.saturating_sub(MIN_VALUE_VGPRS));
        let max_count = if self.reservation.has_single_lane_vgpr { 1 } else { max_count.max(1) };
        let count = (slot_count.div_ceil(self.target.wave_size()) as usize).min(max_count);
        let end = self.vgpr_count - self.temporary_count;
        let are_fixed_vgprs_low = self.fixed_vgprs.get_upper_bound() < convention::MIN_VGPRS as usize;
        if count == 0 || are_fixed_vgprs_low && self.fixed_vgprs.get_upper_bound() + count <= end {
            return Ok(LaneVgprs { count, first: None });
        }
        let unblocked_vgprs = BankSet::from_range(0..end) - self.fixed_vgprs;
        let find_gap =
            |count| unblocked_vgprs.find_tuples(count, 1).next().map(|first| LaneVgprs { count, first: Some(first) });
        (1..=count).rev().find_map(find_gap).ok_or(LimitTooSmall(Bank::Vgpr))
    }

    fn locate_lane_vgprs(&self, [_, vgprs, _]: [u16; 3], lanes: LaneVgprs) -> Range<usize> {
        let min_first = if lanes.count == 0 { 0 } else { self.fixed_vgprs.get_upper_bound() };
        let first = lanes.first.unwrap_or(min_first.max(vgprs.into()));
        first..first + lanes.count
    }

    /// Returns the numbers of the temporaries for AGPR copies, which are above all other VGPRs.
    pub fn locate_temporaries(&self, counts: [u16; 3], lanes: LaneVgprs) -> Range<usize> {
        let first = self.locate_lane_vgprs(counts, lanes).end.max(counts[Bank::Vgpr as usize].into());
        first..first + self.temporary_count
    }

    /// Assigns the slots to the registers directly above those in use (`counts` per bank), and then to scratch. If that
    /// needs more than the current reservation, returns the required one as the error.
    pub fn assign_spill_locations(
        &self,
        counts: [u16; 3],
        lanes: LaneVgprs,
        slot_counts: [u32; 2],
    ) -> Result<SpillLocations, SpillReservation> {
        let ([sgprs, _, agprs], [scalar_slots, vector_slots]) = (counts, slot_counts);
        let unpaged_vgpr_count = scalar_slots.div_ceil(self.target.wave_size());
        let Range { start, end } = self.locate_lane_vgprs(counts, lanes);
        let lane_vgprs = start as u16..end.min(start + unpaged_vgpr_count as usize) as u16;
        let temporaries = self.locate_temporaries(counts, lanes);
        let total_vgpr_count = temporaries.end as u32;
        let agpr_limit = match self.target.has_features(Features::UNIFIED_REGISTERS) {
            _ if !self.has_agpr_slots => 0,
            true => (self.vector_limit as u32).saturating_sub(self.target.compute_accum_offset(total_vgpr_count)),
            false => self.vector_limit as u32,
        };
        let free_agpr_count = agpr_limit.min(self.target.count_addressable(Bank::Agpr)).saturating_sub(agprs.into());
        let agpr_slots = agprs..agprs + free_agpr_count.min(vector_slots) as u16;

        let scratch_start = self.frame_size.next_multiple_of(4);
        let first_page = scratch_start + 4 * (vector_slots - agpr_slots.len() as u32);
        let page_count = if unpaged_vgpr_count > lane_vgprs.len() as u32 {
            unpaged_vgpr_count + 1 - lane_vgprs.len() as u32
        } else {
            0
        };
        let end = first_page + 4 * page_count;
        let uses_scratch = end > scratch_start;
        let has_stack = !self.stack_sgprs.is_empty();
        let has_base = uses_scratch && !has_stack && needs_scratch_base(&self.target, end);
        let required = SpillReservation {
            has_scratch: self.reservation.has_scratch || uses_scratch,
            has_scratch_base: self.reservation.has_scratch_base || has_base,
            ..self.reservation
        };
        if required != self.reservation {
            return Err(required);
        }
        let base = Reg::sgpr(sgprs.max(self.min_scratch_base as u16));
        Ok(SpillLocations {
            temporary_vgpr: Reg::vgpr(temporaries.start as u16),
            has_stack,
            descriptor: Reg::sgpr(self.descriptor.start as u16),
            layout: SpillLayout { lane_vgprs, scratch_start, scratch_base: has_base.then_some(base) },
            agpr_slots,
            lane_pages: (page_count > 0).then_some(first_page),
            scratch_size: if uses_scratch { end } else { self.frame_size },
        })
    }
}

//! Checks that the registers in use are aligned, unreserved and within the limits.

use std::ops::Range;

use super::error::CheckErrorKind;
use super::locations::Location;
use crate::mir::{FunctionInfo, RegisterLimits};
use crate::target::{Bank, Reg, RegRange, Subtarget, convention};

pub struct RegisterUsage<'a> {
    target: &'a Subtarget,
    limits: RegisterLimits,
    lane_vgprs: Range<u16>,
    /// The descriptor and the stack pointer.
    scratch_sgprs: [Option<RegRange>; 2],
    /// The highest register number so far plus 1, indexed by [`Bank`].
    counts: [u32; 3],
    uses_vcc: bool,
    uses_flat_scratch: bool,
}

impl<'a> RegisterUsage<'a> {
    pub fn new(target: &'a Subtarget, info: &FunctionInfo, lane_vgprs: Range<u16>) -> Result<Self, CheckErrorKind> {
        let mut usage = RegisterUsage {
            target,
            limits: info.limits,
            lane_vgprs,
            scratch_sgprs: [
                info.scratch_descriptor.map(|first| RegRange { first, width: 4 }),
                info.uses_calling_convention().then_some(RegRange::from_reg(convention::STACK_POINTER)),
            ],
            counts: [0; 3],
            uses_vcc: false,
            uses_flat_scratch: info.has_flat_scratch(),
        };
        let inputs = info.inputs.iter_enabled().map(|(_, range)| range);
        let extent_register = info.has_dynamic_stack.then_some(RegRange::from_reg(convention::STACK_EXTENT));
        inputs
            .chain(usage.scratch_sgprs.into_iter().flatten())
            .chain(extent_register)
            .try_for_each(|range| usage.count_registers(range))?;
        Ok(usage)
    }

    pub fn is_lane_vgpr(&self, reg: Reg) -> bool {
        reg.bank() == Bank::Vgpr && self.lane_vgprs.contains(&reg.number())
    }

    /// Checks and counts `range`, whose lanes hold scalar values.
    pub fn check_lane_vgprs(&mut self, range: RegRange) -> Result<(), CheckErrorKind> {
        match range.regs().find(|&reg| !self.is_lane_vgpr(reg)) {
            Some(reg) => Err(CheckErrorKind::Reserved(Location::Reg(reg))),
            None => self.count_registers(range),
        }
    }

    /// Checks and counts `range`, which holds ordinary values.
    pub fn check_registers(&mut self, range: RegRange) -> Result<(), CheckErrorKind> {
        let RegRange { first, width } = range;
        let alignment = self.target.get_tuple_alignment(first.bank(), width.into());
        if u32::from(first.number()) & (alignment - 1) != 0 {
            return Err(CheckErrorKind::MisalignedTuple { range, alignment });
        }
        if RegRange::VCC.contains(first) && width <= RegRange::VCC.width {
            let was_counted = std::mem::replace(&mut self.uses_vcc, true);
            return if was_counted { Ok(()) } else { self.check_limits() };
        }
        if self.is_reserved(range) {
            Err(CheckErrorKind::Reserved(Location::Reg(first)))
        } else {
            self.count_registers(range)
        }
    }

    pub fn overlaps_scratch_sgprs(&self, range: RegRange) -> bool {
        self.scratch_sgprs.iter().flatten().any(|reserved| reserved.overlaps(range))
    }

    pub fn is_reserved(&self, range: RegRange) -> bool {
        let (start, end) = (range.first.number(), range.first.number() + range.width);
        match range.first.bank() {
            Bank::Sgpr => self.overlaps_scratch_sgprs(range),
            Bank::Vgpr => start.max(self.lane_vgprs.start) < end.min(self.lane_vgprs.end),
            Bank::Agpr => false,
        }
    }

    /// Iterates over the registers of each bank up to the highest one used so far.
    pub fn iter_used(&self) -> impl Iterator<Item = Reg> {
        let banks = Bank::ALL.into_iter().zip(self.counts);
        banks.flat_map(|(bank, count)| (0..count as u16).map(move |number| Reg::new(bank, number)))
    }

    fn count_registers(&mut self, RegRange { first, width }: RegRange) -> Result<(), CheckErrorKind> {
        let (count, end) = (&mut self.counts[first.bank() as usize], u32::from(first.number() + width));
        if end <= *count {
            return Ok(());
        }
        if end > self.target.count_addressable(first.bank()) {
            return Err(CheckErrorKind::Reserved(Location::Reg(first)));
        }
        *count = end;
        self.check_limits()
    }

    fn check_limits(&self) -> Result<(), CheckErrorKind> {
        let [sgprs, vgprs, agprs] = self.counts;
        let counts = [
            (
                Bank::Sgpr,
                sgprs + self.target.count_extra_sgprs(self.uses_vcc, self.uses_flat_scratch),
                self.limits.sgprs,
            ),
            (Bank::Vgpr, self.target.compute_vgpr_count(vgprs, agprs), self.limits.vgprs),
        ];
        let excess = counts.into_iter().find(|(_, count, limit)| count > limit);
        excess.map_or(Ok(()), |(bank, count, limit)| Err(CheckErrorKind::OverLimit { bank, count, limit }))
    }
}

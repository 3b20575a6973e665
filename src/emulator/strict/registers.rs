//! Checks register operands against the allocation in the kernel descriptor.

use crate::emulator::error::{FaultCause, FaultKind};
use crate::emulator::wave::RegisterCounts;
use crate::target::{Bank, Inst, Reg, RegRange, Subtarget};

pub struct RegisterBudget {
    target: Subtarget,
    counts: RegisterCounts,
    /// The numbered SGPRs that the decoded instructions use. VCC and FLAT_SCRATCH occupy the last SGPRs of the
    /// allocation.
    sgprs: u32,
    uses_vcc: bool,
    uses_flat_scratch: bool,
}

impl RegisterBudget {
    pub fn new(target: Subtarget, counts: RegisterCounts) -> Self {
        RegisterBudget { target, counts, sgprs: 0, uses_vcc: false, uses_flat_scratch: false }
    }

    pub fn check_instruction(&mut self, inst: &Inst) -> Result<(), FaultCause> {
        inst.iter_dst_ranges().chain(inst.iter_src_ranges()).try_for_each(|range| self.check_range(range))
    }

    fn check_range(&mut self, range: RegRange) -> Result<(), FaultCause> {
        let (bank, first) = (range.first.bank(), u32::from(range.first.number()));
        let end = first + u32::from(range.width);
        let (required_count, allocated_count, name) = match bank {
            Bank::Sgpr => {
                self.uses_vcc |= range.overlaps(RegRange::VCC);
                self.uses_flat_scratch |= range.overlaps(RegRange { first: Reg::FLAT_SCRATCH, width: 2 });
                self.sgprs = self.sgprs.max(if range.first.is_special() { 0 } else { end });
                let extra_count = self.target.count_extra_sgprs(self.uses_vcc, self.uses_flat_scratch);
                (self.sgprs + extra_count, self.counts.sgprs, "SGPRs, the extra ones included")
            }
            Bank::Vgpr => (end, self.counts.vgprs, "VGPRs"),
            Bank::Agpr => (end, self.counts.agprs, "AGPRs"),
        };
        if required_count > allocated_count.into() {
            let detail = format!(
                "with {range} the kernel needs {required_count} {name}, and its descriptor gives {allocated_count}"
            );
            return Err(FaultCause::new(FaultKind::RegisterOutOfRange, detail));
        }
        let alignment = self.target.get_tuple_alignment(bank, range.width.into());
        if !range.first.is_special() && !first.is_multiple_of(alignment) {
            return Err(FaultCause::new(
                FaultKind::Misaligned,
                format!("{range} must start at a multiple of {alignment}"),
            ));
        }
        Ok(())
    }
}

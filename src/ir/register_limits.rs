//! The register limits of a function.

use crate::target::Subtarget;

/// For each register file, the minimum of all the limits that apply to a function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegisterLimits {
    /// Bounds `.sgpr_count`, which includes the extra SGPRs.
    pub sgprs: u32,
    /// Bounds `.vgpr_count`: VGPRs and AGPRs together if the register file is unified, and otherwise each of them.
    pub vgprs: u32,
}

impl RegisterLimits {
    /// Whether neither limit is below that of `other`.
    pub fn covers(self, other: RegisterLimits) -> bool {
        self.sgprs >= other.sgprs && self.vgprs >= other.vgprs
    }

    /// The limits that allow all registers of `target`.
    pub fn from_target(target: &Subtarget) -> RegisterLimits {
        RegisterLimits { sgprs: target.get_sgpr_budget(1), vgprs: target.get_vgpr_budget(1) }
    }
}

//! Computes a function's own register limits, and the smallest feasible limits when allocation fails.

use crate::error::{Error, ErrorKind, Result};
use crate::ir;
use crate::mir::RegisterLimits;
use crate::target::{Bank, Features, Subtarget};

/// Returns the limits that `attributes` impose regardless of the callers.
pub fn compute_attribute_limits(attributes: &ir::Attributes, target: &Subtarget) -> RegisterLimits {
    let waves = attributes.min_waves.unwrap_or(1);
    let limits = RegisterLimits { sgprs: target.get_sgpr_budget(waves), vgprs: target.get_vgpr_budget(waves) };
    let vgprs = attributes.num_vgpr.map(|count| count.saturating_mul(get_vgpr_attribute_scale(target)));
    clamp_limits(limits, attributes.num_sgpr, vgprs)
}

/// Returns the limits of a kernel or an externally callable function: at most `requested`, and low enough for its
/// largest work-group to fit on a compute unit.
pub fn compute_entry_point_limits(
    attributes: &ir::Attributes,
    target: &Subtarget,
    requested: RegisterLimits,
) -> RegisterLimits {
    let waves = target.get_min_waves_for_group(attributes.group_size.1);
    let limits =
        clamp_limits(compute_attribute_limits(attributes, target), Some(requested.sgprs), Some(requested.vgprs));
    clamp_limits(limits, Some(target.get_sgpr_budget(waves)), Some(target.get_vgpr_budget(waves)))
}

pub fn clamp_limits(limits: RegisterLimits, sgprs: Option<u32>, vgprs: Option<u32>) -> RegisterLimits {
    RegisterLimits {
        sgprs: limits.sgprs.min(sgprs.unwrap_or(u32::MAX)),
        vgprs: limits.vgprs.min(vgprs.unwrap_or(u32::MAX)),
    }
}

/// Returns the number of registers for each unit of `amdgpu-num-vgpr`: as in LLVM, 2 in a unified register file.
pub fn get_vgpr_attribute_scale(target: &Subtarget) -> u32 {
    1 + u32::from(target.has_features(Features::UNIFIED_REGISTERS))
}

/// Raises the limit that `try_allocation` reports as exceeded, one register at a time from `requested`, and returns an
/// error with the first limits that succeed.
///
/// Allocation fails only under very low limits, so the linear search is short.
pub fn explain_failure(
    requested: RegisterLimits,
    target: &Subtarget,
    mut try_allocation: impl FnMut(RegisterLimits) -> Result<()>,
) -> Error {
    let mut raised_limits = requested;
    while let Err(error) = try_allocation(raised_limits) {
        match error.get_exceeded_bank() {
            Some(Bank::Sgpr) if raised_limits.sgprs < target.get_sgpr_budget(1) => raised_limits.sgprs += 1,
            Some(Bank::Vgpr | Bank::Agpr) if raised_limits.vgprs < target.get_vgpr_budget(1) => {
                raised_limits.vgprs += 1
            }
            Some(_) => return Error::unsupported("an instruction that needs more registers than the GPU has"),
            None => return error,
        }
    }
    let scale = get_vgpr_attribute_scale(target);
    let attribute = if scale > 1 {
        format!(" (\"amdgpu-num-vgpr\"=\"{}\")", raised_limits.vgprs.div_ceil(scale))
    } else {
        String::new()
    };
    let (bank, limit, smallest, remark) =
        match (raised_limits.sgprs > requested.sgprs, raised_limits.vgprs > requested.vgprs) {
            (true, false) => (Bank::Sgpr, requested.sgprs, raised_limits.sgprs, String::new()),
            (true, true) => (
                Bank::Sgpr,
                requested.sgprs,
                raised_limits.sgprs,
                format!(", with {} VGPRs{attribute}", raised_limits.vgprs),
            ),
            (false, true) => (Bank::Vgpr, requested.vgprs, raised_limits.vgprs, attribute),
            (false, false) => {
                return Error::internal(format!("allocation first failed and then succeeded with {requested:?}"));
            }
        };
    ErrorKind::ImpossibleLimit { bank, limit, smallest, remark }.into()
}

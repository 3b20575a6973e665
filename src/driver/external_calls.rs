//! Makes a kernel's limits cover the registers that a function in another object may use.

use crate::codegen::limits;
use crate::error::{Error, ErrorKind, Result};
use crate::ir::Attributes;
use crate::metadata::Kernel;
use crate::mir::RegisterLimits;
use crate::target::{Bank, Features, Subtarget, convention};

/// Fails if `attributes` give a limit below the budget of a function without attributes. `option_limits` lowers that
/// budget, because it applies to the functions of every object that is compiled with the same options.
///
/// In a unified register file, that function may use its whole budget as VGPRs, or half of it as AGPRs. One
/// `accum_offset` covers both only with twice the registers, so this halves the maximum group size where necessary.
pub fn reserve_registers(
    attributes: &mut Attributes,
    metadata: &mut Kernel,
    option_limits: RegisterLimits,
    min_call_limits: RegisterLimits,
    target: &Subtarget,
) -> Result<()> {
    if !option_limits.covers(min_call_limits) {
        return Ok(());
    }
    let function_vgprs = target.get_vgpr_budget(target.get_min_waves_for_group(Subtarget::MAX_GROUP_SIZE));
    let is_vgpr_only = attributes.has_no_agpr_attribute && min_call_limits.vgprs == convention::MIN_VGPRS;
    let needs_both_banks =
        target.has_features(Features::UNIFIED_REGISTERS) && !is_vgpr_only && option_limits.vgprs >= 2 * function_vgprs;
    if needs_both_banks {
        limit_group_size(attributes, metadata, Subtarget::MAX_GROUP_SIZE / 2)?;
    }
    let required = limits::clamp_limits(option_limits, None, Some(function_vgprs * (1 + u32::from(needs_both_banks))));
    let actual = limits::compute_entry_point_limits(attributes, target, option_limits);
    let (bank, limit, min_limit, flag) = match actual {
        RegisterLimits { vgprs, .. } if vgprs < required.vgprs => (Bank::Vgpr, vgprs, required.vgprs, "--max-vgpr"),
        RegisterLimits { sgprs, .. } if sgprs < required.sgprs => (Bank::Sgpr, sgprs, required.sgprs, "--max-sgpr"),
        _ => return Ok(()),
    };
    let remark =
        format!("; a function in another object may use that many, unless every object is compiled with {flag}");
    Err(ErrorKind::ImpossibleLimit { bank, limit, smallest: min_limit, remark }.into())
}

fn limit_group_size(attributes: &mut Attributes, metadata: &mut Kernel, max_size: u32) -> Result<()> {
    let required_size = metadata.reqd_workgroup_size.iter().flatten().product::<u32>().max(attributes.group_size.0);
    if required_size > max_size {
        return Err(Error::invalid(format!(
            "a group of {required_size} work-items leaves too few registers for a function in another object, which \
             may use AGPRs or only VGPRs; give the kernel \"amdgpu-agpr-alloc\"=\"0\" if no callee uses AGPRs, or \
             compile every object with --max-vgpr 128"
        )));
    }
    attributes.group_size.1 = attributes.group_size.1.min(max_size);
    metadata.max_flat_workgroup_size = attributes.group_size.1;
    Ok(())
}

//! The resources that a launch must provide for a function and its callees, and the kernel descriptor that requests
//! them. It corresponds to LLVM's `SIProgramInfo`.

use super::EncodedFunction;
use super::usage::FunctionUsage;
use crate::error::{Error, Result};
use crate::metadata::{CodeObjectVersion, Descriptor, UserSgprs};
use crate::mir::{FunctionInfo, KernelInputs, SpillCounts};
use crate::target::{Bank, Features, Reg, Subtarget};

/// Code object version 4 cannot mark a stack as dynamic. These are the sizes per lane that LLVM then assumes.
const ASSUMED_CALL_STACK_SIZE: u32 = 16384;
const ASSUMED_DYNAMIC_FRAME_SIZE: u32 = 4096;
/// By default, libomptarget gives a kernel with a dynamic stack this many bytes in total, whatever its fixed size.
const OPENMP_STACK_SIZE: u32 = 16384;
/// By default, HIP gives such a kernel the larger of this many bytes and its fixed size.
const HIP_STACK_SIZE: u32 = 1024;

pub struct ProgramInfo {
    pub usage: FunctionUsage,
    /// `sgpr_count`, `vgpr_count`, `scratch_size` and `spills` have the values of the metadata note.
    pub sgpr_count: u32,
    pub vgpr_count: u32,
    pub scratch_size: u32,
    pub spills: SpillCounts,
    /// In waves per SIMD.
    pub occupancy: u32,
    /// `None` for a device function.
    pub descriptor: Option<Descriptor>,
}

impl ProgramInfo {
    /// `usage` includes the callees of `function`.
    pub fn new(
        function: &EncodedFunction,
        mut usage: FunctionUsage,
        spills: SpillCounts,
        target: &Subtarget,
        version: CodeObjectVersion,
        force_dynamic_stack: bool,
    ) -> Result<ProgramInfo> {
        let info = &function.info;
        let (scratch_size, is_dynamic) = compute_stack_size(function, &usage, target, version, force_dynamic_stack)?;
        let mut descriptor =
            (!info.is_device_function).then(|| create_descriptor(info, target, scratch_size, is_dynamic));
        if let Some(descriptor) = &mut descriptor {
            let last_id_vgpr =
                if target.has_features(Features::PACKED_WORKITEM_IDS) { 0 } else { descriptor.workitem_id };
            usage.sgprs = usage.sgprs.max(count_input_sgprs(descriptor, &info.inputs, target)?);
            usage.vgprs = usage.vgprs.max(u32::from(last_id_vgpr) + 1);
            set_register_blocks(descriptor, &usage, target);
        }
        let (sgpr_count, vgpr_count) = (usage.compute_sgpr_count(target), usage.compute_vgpr_count(target));
        for (bank, count, limit) in
            [(Bank::Sgpr, sgpr_count, info.limits.sgprs), (Bank::Vgpr, vgpr_count, info.limits.vgprs)]
        {
            if count > limit {
                return Err(Error::limit_too_low(bank));
            }
        }
        let occupancy = target
            .get_occupancy_with_sgprs(sgpr_count)
            .min(target.get_occupancy_with_vgprs(vgpr_count))
            .min(function.max_waves);
        Ok(ProgramInfo { usage, sgpr_count, vgpr_count, scratch_size, spills, occupancy, descriptor })
    }
}

/// Returns `.private_segment_fixed_size` and `.uses_dynamic_stack`.
///
/// No runtime adds a dynamic stack to the fixed size, so that includes a reserve for the frames of unknown size. A
/// stack that would not fit libomptarget's default is static, unless `force_dynamic_stack` is set.
fn compute_stack_size(
    function: &EncodedFunction,
    usage: &FunctionUsage,
    target: &Subtarget,
    version: CodeObjectVersion,
    force_dynamic_stack: bool,
) -> Result<(u32, bool)> {
    let (known_size, max_size) = (usage.known_stack_size, target.get_max_scratch_per_lane());
    if known_size > max_size {
        let gpu = target.name();
        let message = format!("it needs {known_size} bytes of scratch for each lane; {gpu} has {max_size}");
        return Err(Error::invalid(message));
    }
    let assumed_size = u32::from(usage.has_unknown_depth) * ASSUMED_CALL_STACK_SIZE
        + u32::from(usage.has_dynamic_frame) * ASSUMED_DYNAMIC_FRAME_SIZE;
    let (reserved_size, is_dynamic) = match usage.has_dynamic_stack() {
        _ if version < CodeObjectVersion::V5 => (assumed_size, false),
        false => (0, false),
        true if function.info.is_device_function => (0, true),
        true if force_dynamic_stack || usage.stack_size <= OPENMP_STACK_SIZE - HIP_STACK_SIZE => (HIP_STACK_SIZE, true),
        true => (OPENMP_STACK_SIZE, false),
    };
    // The known size fits, so the clamp shortens only the estimate for recursion and for unknown callees.
    Ok((usage.stack_size.saturating_add(reserved_size).min(max_size), is_dynamic))
}

fn set_register_blocks(descriptor: &mut Descriptor, usage: &FunctionUsage, target: &Subtarget) {
    let encode_block_count = |count: u32, granule: u32| (count.saturating_sub(1) / granule) as u8;
    descriptor.sgpr_blocks = encode_block_count(usage.compute_sgpr_count(target), target.sgpr_granule());
    descriptor.vgpr_blocks = encode_block_count(usage.compute_vgpr_count(target), target.vgpr_granule());
    if target.has_features(Features::UNIFIED_REGISTERS) {
        descriptor.accum_offset = encode_block_count(target.compute_accum_offset(usage.vgprs), 4);
    }
}

fn list_user_sgprs(inputs: &KernelInputs) -> [(UserSgprs, Option<Reg>); 6] {
    [
        (UserSgprs::PRIVATE_SEGMENT_BUFFER, inputs.private_segment_buffer),
        (UserSgprs::DISPATCH_PTR, inputs.dispatch_ptr),
        (UserSgprs::QUEUE_PTR, inputs.queue_ptr),
        (UserSgprs::KERNARG_SEGMENT_PTR, inputs.kernarg_segment_ptr),
        (UserSgprs::DISPATCH_ID, inputs.dispatch_id),
        (UserSgprs::FLAT_SCRATCH_INIT, inputs.flat_scratch_init),
    ]
}

/// Returns the descriptor without its register counts and its kernarg size.
fn create_descriptor(
    info: &FunctionInfo,
    target: &Subtarget,
    scratch_size: u32,
    uses_dynamic_stack: bool,
) -> Descriptor {
    let inputs = &info.inputs;
    let user_sgprs: UserSgprs =
        list_user_sgprs(inputs).into_iter().filter_map(|(input, reg)| reg.map(|_| input)).collect();
    Descriptor {
        group_segment_fixed_size: info.lds_size,
        private_segment_fixed_size: scratch_size,
        uses_dynamic_stack,
        mode: info.mode,
        is_wave32: target.wave_size() == 32,
        enable_private_segment: scratch_size > 0 || uses_dynamic_stack || inputs.private_segment_wave_offset.is_some(),
        user_sgpr_count: user_sgprs.count_dwords(),
        user_sgprs,
        workgroup_id: inputs.workgroup_id.map(|reg| reg.is_some()),
        workitem_id: inputs.workitem_id.iter().rposition(Option::is_some).unwrap_or(0) as u8,
        ..Descriptor::default()
    }
}

/// Returns the number of SGPRs that the hardware initializes. Fails if it puts an input in another register than
/// `inputs` does.
fn count_input_sgprs(descriptor: &Descriptor, inputs: &KernelInputs, target: &Subtarget) -> Result<u32> {
    let user_sgprs = list_user_sgprs(inputs).map(|(input, reg)| (reg, input.count_dwords()));
    let system_sgprs = inputs.workgroup_id.into_iter().chain([inputs.private_segment_wave_offset]).map(|reg| (reg, 1));
    let mut next_sgpr = 0;
    for (reg, width) in user_sgprs.into_iter().chain(system_sgprs) {
        match reg {
            Some(reg) if reg == Reg::sgpr(next_sgpr) => next_sgpr += u16::from(width),
            Some(reg) => {
                return Err(Error::internal(format!(
                    "a kernel input is assigned to s{}; expected s{next_sgpr}",
                    reg.number()
                )));
            }
            None => {}
        }
    }
    let has_unused_wave_offset = descriptor.enable_private_segment
        && inputs.private_segment_wave_offset.is_none()
        && !target.has_features(Features::ARCHITECTED_SCRATCH);
    Ok(u32::from(next_sgpr) + u32::from(has_unused_wave_offset))
}

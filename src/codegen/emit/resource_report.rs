//! Reports each function's resource usage: to the library's caller, and as text with the keys that `llc` prints.

use std::fmt::{self, Write};

use super::program_info::ProgramInfo;
use super::{EncodedFunction, EncodedModule};
use crate::metadata;
use crate::target::{Features, Subtarget};

/// The resource usage of a compiled kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelFigures {
    /// The name, mangled as in the IR.
    pub name: String,
    /// The note's `.sgpr_count`, which [`Options::max_sgprs`](crate::Options::max_sgprs) bounds.
    pub sgprs: u32,
    /// The note's `.vgpr_count`, which [`Options::max_vgprs`](crate::Options::max_vgprs) bounds.
    pub vgprs: u32,
    /// Accumulation registers; 0 on GPUs that have none.
    pub agprs: u32,
    /// The static count of SGPR stores to spill locations.
    pub sgpr_spills: u32,
    /// The static count of VGPR stores to spill locations.
    pub vgpr_spills: u32,
    /// The scratch size per work-item.
    pub scratch_bytes: u32,
    /// The static LDS size per work-group.
    pub lds_bytes: u32,
    /// The size of the kernel's own machine code.
    pub code_bytes: u64,
    /// The maximum number of waves per SIMD.
    pub occupancy: u32,
}

impl EncodedModule {
    pub fn collect_kernel_usage(&self) -> Vec<KernelFigures> {
        let create_kernel_usage =
            |((kernel, program_info), entry): ((&EncodedFunction, &ProgramInfo), &metadata::Kernel)| KernelFigures {
                name: entry.name.clone(),
                sgprs: entry.sgpr_count,
                vgprs: entry.vgpr_count,
                agprs: entry.agpr_count.unwrap_or(0),
                sgpr_spills: entry.sgpr_spill_count.unwrap_or(0),
                vgpr_spills: entry.vgpr_spill_count.unwrap_or(0),
                scratch_bytes: entry.private_segment_fixed_size,
                lds_bytes: entry.group_segment_fixed_size,
                code_bytes: kernel.get_code_size(),
                occupancy: program_info.occupancy,
            };
        let kernels =
            self.functions.iter().zip(&self.program_infos).filter(|(function, _)| !function.info.is_device_function);
        kernels.zip(&self.get_metadata().kernels).map(create_kernel_usage).collect()
    }
}

/// Writes the line `{prefix}{name}{separator}{value}` for each of `entries` that has a value.
pub fn write_entries<T: fmt::Display>(
    output: &mut String,
    [prefix, separator]: [&str; 2],
    entries: impl IntoIterator<Item = (&'static str, Option<T>)>,
) -> fmt::Result {
    let mut present_entries = entries.into_iter().filter_map(|(name, value)| Some((name, value?)));
    present_entries.try_for_each(|(name, value)| writeln!(output, "{prefix}{name}{separator}{value}"))
}

/// Writes the comments that follow `function` in assembly text.
pub fn write_resource_comments(
    output: &mut String,
    function: &EncodedFunction,
    program_info: &ProgramInfo,
    target: &Subtarget,
) -> fmt::Result {
    let kind = if function.info.is_device_function { "Function" } else { "Kernel" };
    writeln!(output, "; {kind} info:\n; codeLenInByte = {}", function.get_code_size())?;
    let agprs = target.has_features(Features::MFMA).then_some(program_info.usage.agprs);
    let usage_entries = [
        ("TotalNumSgprs", Some(program_info.sgpr_count)),
        ("NumVgprs", Some(program_info.usage.vgprs)),
        ("NumAgprs", agprs),
        ("TotalNumVgprs", agprs.and(Some(program_info.vgpr_count))),
        ("ScratchSize", Some(program_info.scratch_size)),
        ("SGPRs Spill", Some(program_info.spills.sgprs)),
        ("VGPRs Spill", Some(program_info.spills.vgprs)),
    ];
    write_entries(output, ["; ", ": "], usage_entries)?;
    let Some(descriptor) = &program_info.descriptor else { return Ok(()) };
    let descriptor_entries = [
        ("FloatMode", Some(descriptor.mode.to_denormal_bits() << 4)),
        ("IeeeMode", Some(descriptor.mode.ieee.into())),
        ("SGPRBlocks", Some(descriptor.sgpr_blocks)),
        ("VGPRBlocks", Some(descriptor.vgpr_blocks)),
    ];
    write_entries(output, ["; ", ": "], descriptor_entries)?;
    writeln!(output, "; LDSByteSize: {} bytes/workgroup (compile time only)", function.info.lds_size)?;
    writeln!(output, "; Occupancy: {}", program_info.occupancy)
}

/// Returns the output of `llc -pass-remarks-analysis=kernel-resource-usage`, extended to device functions.
pub fn format_remarks(module: &EncodedModule) -> String {
    const PREFIX: &str = "remark: <unknown>:0:0:";
    let mut text = String::new();
    for (function, program_info) in module.functions.iter().zip(&module.program_infos) {
        let format_count = |value: u32| Some(value.to_string());
        let format_if_kernel = |value: u32| format_count(value).filter(|_| !function.info.is_device_function);
        let usage_entries = [
            ("TotalSGPRs", format_count(program_info.sgpr_count)),
            ("VGPRs", format_count(program_info.usage.vgprs)),
            ("AGPRs", format_count(program_info.usage.agprs).filter(|_| module.target.has_features(Features::MFMA))),
            ("ScratchSize [bytes/lane]", format_count(program_info.scratch_size)),
            ("Dynamic Stack", Some(if program_info.usage.has_dynamic_stack() { "True" } else { "False" }.to_owned())),
            ("Occupancy [waves/SIMD]", format_if_kernel(program_info.occupancy)),
            ("SGPRs Spill", format_count(program_info.spills.sgprs)),
            ("VGPRs Spill", format_count(program_info.spills.vgprs)),
            ("LDS Size [bytes/block]", format_if_kernel(function.info.lds_size)),
        ];
        let _ = writeln!(text, "{PREFIX} Function Name: {}", function.name.escape_debug());
        let _ = write_entries(&mut text, [&format!("{PREFIX}     "), ": "], usage_entries);
    }
    text
}

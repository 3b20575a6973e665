//! Runs batches of random kernels on the host oracle.

use std::path::Path;

use anyhow::Result;

use super::kernel::{self, INPUT_BYTES, MAX_GROUP_SIZE, OUTPUT_BYTES, SHARED_WORD_OFFSET, SLICE_BYTES, Workload};
use crate::host::HostProgram;
use crate::toolchain::ToolResult;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HostMode {
    Sequential,
    /// Optimized, with the work-items isolated and in reverse order. Only undefined behaviour or a race changes the
    /// output.
    Adversarial,
}

/// Returns the output of each workload's kernel. `module` defines all of the kernels.
pub fn run_workloads(
    module: &str,
    workloads: &[Workload],
    mode: HostMode,
    directory: &Path,
) -> Result<ToolResult<Vec<Vec<u8>>>> {
    let input: Vec<u8> = workloads.iter().flat_map(|workload| &workload.input).copied().collect();
    let program = HostProgram {
        module,
        driver: &generate_driver(workloads, mode),
        input: &input,
        output_size: workloads.len() * OUTPUT_BYTES as usize,
        is_optimized: mode == HostMode::Adversarial,
        // A reduced kernel may never terminate.
        timeout_seconds: 2 + 2 * workloads.len(),
    };
    Ok(program.compute_output(directory)?.map(|output| output.chunks(OUTPUT_BYTES as usize).map(Vec::from).collect()))
}

fn generate_driver(workloads: &[Workload], mode: HostMode) -> String {
    let format_launch = |Workload { seed, group_count, group_size, .. }: &Workload| {
        let (kernel, is_adversarial) = (kernel::format_name(*seed), mode == HostMode::Adversarial);
        format!("  call void @host.launch(ptr @{kernel}, i32 {group_count}, i32 {group_size}, i1 {is_adversarial})\n")
    };
    let launches: String = workloads.iter().map(format_launch).collect();
    let constants = [
        ("INPUT_BYTES", INPUT_BYTES),
        ("OUTPUT_BYTES", OUTPUT_BYTES),
        ("SLICE_BYTES", SLICE_BYTES),
        ("MAX_GROUP_SIZE", MAX_GROUP_SIZE),
        ("SHARED_WORD_OFFSET", SHARED_WORD_OFFSET),
    ];
    let template = include_str!("driver.ll").to_owned();
    let driver = constants.iter().fold(template, |text, (name, value)| text.replace(name, &value.to_string()));
    format!("{driver}\ndefine i32 @main() {{\n{launches}  ret i32 0\n}}\n")
}

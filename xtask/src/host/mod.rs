//! The host oracle: runs a kernel's LLVM IR on the CPU with `lli`, one work-item at a time.
//!
//! The result is the GPU's only if no work-item reads what another writes, and if the kernel calls no GPU intrinsic
//! other than those in `runtime.ll`.

mod retarget;

use std::fmt::Write;
use std::fs;
use std::path::Path;

use anyhow::{Error, Result, bail, ensure};
use xshell::{Shell, cmd};

use crate::toolchain::{Argument, Launch, TIMEOUT_SECONDS, ToolResult};
use crate::workspace::find_llvm_tool;

/// An AMDGPU module and the driver that calls its kernels.
pub struct HostProgram<'a> {
    pub module: &'a str,
    /// Host IR that defines `@main`, and may call the functions of `runtime.ll`.
    pub driver: &'a str,
    pub input: &'a [u8],
    pub output_size: usize,
    /// Runs `opt -O2` first and keeps `undef` and `poison`, which exposes undefined behaviour.
    pub is_optimized: bool,
    pub timeout_seconds: usize,
}

impl HostProgram<'_> {
    /// Returns the program's standard output. Its IR is written to `directory`.
    pub fn compute_output(&self, directory: &Path) -> Result<ToolResult<Vec<u8>>> {
        let (shell, lli, source_path) = (Shell::new()?, find_llvm_tool("lli")?, directory.join("host.ll"));
        let module = retarget::retarget_to_host(self.module);
        let module = if self.is_optimized { module } else { retarget::replace_undefined_constants(&module) };
        fs::write(&source_path, module + include_str!("runtime.ll") + self.driver)?;
        if self.is_optimized {
            // The triple gives `opt` the data layout that lli uses.
            let (opt, architecture) = (find_llvm_tool("opt")?, std::env::consts::ARCH);
            cmd!(shell, "{opt} -mtriple={architecture}-linux-gnu -O2 {source_path} -o {source_path}").quiet().run()?;
        }
        // The CPU is generic because some processors' bfloat instructions flush denormals.
        let flags = ["--jit-kind=mcjit", "-O0", "-mcpu=generic", "-disable-symbolication"];
        let seconds = self.timeout_seconds.to_string();
        let command = cmd!(shell, "timeout {seconds} {lli} {flags...} {source_path}");
        let output = command.stdin(self.input).ignore_status().output()?;
        if !output.status.success() || output.stdout.len() != self.output_size {
            let log = String::from_utf8_lossy(&output.stderr);
            return Ok(Err(format!("lli failed ({}): {}", output.status, log.lines().next().unwrap_or_default())));
        }
        Ok(Ok(output.stdout))
    }
}

/// Runs `launch` of a kernel in `module`, and returns the final contents of its buffers. The grid must be
/// one-dimensional, and each argument a buffer or an integer.
pub fn launch_kernel(module: &str, launch: &Launch, directory: &Path) -> Result<Vec<Vec<u8>>> {
    let input: Vec<u8> = launch.iter_buffers().flatten().copied().collect();
    let program = HostProgram {
        module,
        driver: &generate_driver(launch)?,
        input: &input,
        output_size: input.len(),
        is_optimized: false,
        timeout_seconds: TIMEOUT_SECONDS,
    };
    let mut output = program.compute_output(directory)?.map_err(Error::msg)?;
    Ok(launch.iter_buffers().map(|buffer| output.drain(..buffer.len()).collect()).collect())
}

/// Returns a `@main` that reads the buffers of `launch`, calls the kernel for each work-item, and writes the buffers.
fn generate_driver(launch: &Launch) -> Result<String> {
    let Launch { kernel_name, group_counts: [group_count, 1, 1], group_size: [group_size, 1, 1], .. } = launch else {
        bail!("the grid {:?} x {:?} is not one-dimensional", launch.group_counts, launch.group_size);
    };
    let ([mut globals, mut reads, mut writes], mut operands) = (<[String; 3]>::default(), Vec::new());
    for (index, argument) in launch.arguments.iter().enumerate() {
        operands.push(match argument {
            Argument::Buffer(bytes) => {
                let (name, size) = (format!("@host.buffer{index}"), bytes.len());
                writeln!(globals, "{name} = global [{size} x i8] zeroinitializer, align 256")?;
                writeln!(reads, "  call void @host.read_input(ptr {name}, i64 {size})")?;
                writeln!(writes, "  call void @host.write_output(ptr {name}, i64 {size})")?;
                format!("ptr {name}")
            }
            Argument::Value(bytes) => {
                ensure!(bytes.len() <= 8, "argument {index} has {} bytes; the maximum is 8", bytes.len());
                format!("i{} {}", 8 * bytes.len(), bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)))
            }
            Argument::Lds(_) => bail!("argument {index} is an LDS pointer, which the host does not support"),
        });
    }
    let (operands, work_item_count) = (operands.join(", "), group_count * group_size);
    Ok(format!(
        "{globals}
define i32 @main() {{
entry:
{reads}  br label %loop
loop:
  %index = phi i32 [ 0, %entry ], [ %next, %loop ]
  call void @host.select_work_item(i32 %index, i32 {group_size})
  call void @{kernel_name}({operands})
  %next = add i32 %index, 1
  %done = icmp eq i32 %next, {work_item_count}
  br i1 %done, label %exit, label %loop
exit:
{writes}  ret i32 0
}}
"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_work_item_gets_its_ids_and_the_arguments() -> Result<()> {
        let module = "define amdgpu_kernel void @k(ptr addrspace(1) %buffer, i16 %addend) {
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %address = getelementptr [3 x i16], ptr addrspace(1) %buffer, i32 %group, i32 %item
  atomicrmw add ptr addrspace(1) %address, i16 %addend monotonic
  ret void
}";
        let arguments = vec![Argument::Buffer((0..14).collect()), Argument::Value(vec![100, 0])];
        let launch = Launch {
            kernel_name: "k".into(),
            group_counts: [2, 1, 1],
            group_size: [3, 1, 1],
            arguments,
            flags: Vec::new(),
        };
        let buffers = launch_kernel(module, &launch, tempfile::tempdir()?.path())?;
        assert_eq!(buffers, [[100, 1, 102, 3, 104, 5, 106, 7, 108, 9, 110, 11, 12, 13]]);
        Ok(())
    }
}

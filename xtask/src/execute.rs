//! Compiles test kernels, runs them on the emulator, and compares the output with the host's.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rayon::prelude::*;

use crate::limits::RegisterLimits;
use crate::outcome::{Outcome, OutcomeCounts};
use crate::random::Rng;
use crate::toolchain::{Argument, Compiler, Launch, ToolResult, Toolchain, find_dword_mismatch};
use crate::{code_object, host};

const BUFFER_DWORD_COUNT: usize = 4096;
const GROUP_SIZE: u32 = 128;
const SCALAR_ARGUMENT: u32 = 37;
const EDGE_VALUES: [u32; 5] = [0, 1, 0x7fff_ffff, 0x8000_0000, u32::MAX];

const CASE_FORMAT: &str = "\
A case is a file with one kernel, @k(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %n), launched as one group of 128
work-items with %n = 37. Both buffers hold 4096 dwords. %out starts as zeros; %in is random in one launch, and has edge
values in another. The only GPU intrinsic is workitem.id.x, and no work-item reads what another writes, so the same IR
run on the host, one work-item at a time, gives the expected output.";

#[derive(clap::Args)]
#[command(after_help = CASE_FORMAT)]
pub struct ExecuteTask {
    /// LLVM IR files
    #[arg(required = true)]
    pub cases: Vec<PathBuf>,
    /// The GPUs to test, separated by commas
    #[arg(long, value_delimiter = ',', default_value = "gfx900")]
    pub gpus: Vec<String>,
    #[command(flatten)]
    pub limits: RegisterLimits,
    /// An additional compiler flag, as in --flag=-O0; may be repeated
    #[arg(long = "flag", value_name = "FLAG", allow_hyphen_values = true)]
    pub flags: Vec<String>,
    /// Run llc's code instead, which tests the emulator. Cases that llc rejects are skipped
    #[arg(long)]
    pub llc: bool,
}

/// A launch, and the final contents of its buffers on the host.
struct ReferenceRun {
    launch: Launch,
    expected_buffers: Vec<Vec<u8>>,
}

impl ExecuteTask {
    pub fn run_cases(&self, toolchain: &Toolchain) -> Result<()> {
        self.run_cases_with_limits(toolchain, &[self.limits])
    }

    /// Runs each case on each GPU under each of `limit_sets`, which replace `self.limits`.
    pub fn run_cases_with_limits(&self, toolchain: &Toolchain, limit_sets: &[RegisterLimits]) -> Result<()> {
        let run_case = |path| self.run_case(toolchain, path, limit_sets).with_context(|| path.display().to_string());
        let outcomes = self.cases.par_iter().map(|path| run_case(path.as_path())).collect::<Result<Vec<_>>>()?;
        OutcomeCounts::new(&outcomes.concat()).report_result("execute")
    }

    fn run_case(&self, toolchain: &Toolchain, path: &Path, limit_sets: &[RegisterLimits]) -> Result<Vec<Outcome>> {
        let module = fs::read_to_string(path)?;
        let references = run_on_host(&module)?;
        let run_configuration = |(limits, gpu): (&RegisterLimits, &String)| {
            self.check_module(toolchain, &limits.inject_attributes(&module), gpu, &references).map(|result| {
                result.unwrap_or_else(|message| {
                    let flags: String = limits.iter().map(|(bank, limit)| format!(" --{bank} {limit}")).collect();
                    println!("{} on {gpu}{flags}: {message}", path.display());
                    Outcome::Failed
                })
            })
        };
        let configurations =
            limit_sets.par_iter().flat_map(|limits| self.gpus.par_iter().map(move |gpu| (limits, gpu)));
        configurations.map(run_configuration).collect()
    }

    /// Compiles `module` for `gpu`, checks its register counts, links it and compares each launch with `references`.
    fn check_module(
        &self,
        toolchain: &Toolchain,
        module: &str,
        gpu: &str,
        references: &[ReferenceRun],
    ) -> Result<ToolResult<Outcome>> {
        let directory = tempfile::tempdir()?;
        let [source_path, object_path, linked_path] =
            ["case.ll", "k.o", "k.hsaco"].map(|name| directory.path().join(name));
        fs::write(&source_path, module)?;
        let compiler = Compiler::from_llc_flag(self.llc);
        if let Err(message) = toolchain.compile_object(compiler, &source_path, gpu, &self.flags, &object_path)? {
            return Ok(if self.llc { Ok(Outcome::Skipped) } else { Err(message) });
        }
        let metadata =
            code_object::read_kernel_metadata(&object_path)?.remove("k").context("the note has no kernel k")?;
        if let Some(message) =
            RegisterLimits::from_attributes(module).find_violation(&metadata, gpu).filter(|_| !self.llc)
        {
            return Ok(Err(message));
        }
        if let Err(message) = toolchain.link_objects(&[object_path], &linked_path)? {
            return Ok(Err(message));
        }
        for ReferenceRun { launch, expected_buffers } in references {
            let result = toolchain.launch_kernel(&linked_path, launch, directory.path())?;
            if let Err(message) = result.and_then(|output| compare_buffers(&output.buffers, expected_buffers)) {
                return Ok(Err(message));
            }
        }
        Ok(Ok(Outcome::Passed))
    }
}

/// Runs `module` on the host twice: with random input, and with input drawn from [`EDGE_VALUES`].
fn run_on_host(module: &str) -> Result<Vec<ReferenceRun>> {
    let (mut rng, directory) = (Rng::new(1, "execute"), tempfile::tempdir()?);
    let run_with_input = |uses_edge_values| {
        let mut sample_dword = || if uses_edge_values { rng.choose(&EDGE_VALUES) } else { rng.sample_bits() as u32 };
        let input = (0..BUFFER_DWORD_COUNT).flat_map(|_| sample_dword().to_le_bytes()).collect();
        let arguments = vec![
            Argument::Buffer(vec![0; 4 * BUFFER_DWORD_COUNT]),
            Argument::Buffer(input),
            Argument::Value(SCALAR_ARGUMENT.to_le_bytes().into()),
        ];
        let launch = Launch {
            kernel_name: "k".into(),
            group_counts: [1; 3],
            group_size: [GROUP_SIZE, 1, 1],
            arguments,
            flags: Vec::new(),
        };
        Ok(ReferenceRun { expected_buffers: host::launch_kernel(module, &launch, directory.path())?, launch })
    };
    [false, true].into_iter().map(run_with_input).collect()
}

fn compare_buffers(actual_buffers: &[Vec<u8>], expected_buffers: &[Vec<u8>]) -> ToolResult<()> {
    for (name, (actual, expected)) in ["out", "in"].iter().zip(actual_buffers.iter().zip(expected_buffers)) {
        if let Some((index, actual, expected)) = find_dword_mismatch(actual, expected) {
            return Err(format!("{name}[{index}] is {actual:#x}; expected {expected:#x}"));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_difference_in_either_buffer_is_reported() {
        let (zeros, changed) = (vec![0; 8], vec![0, 0, 0, 0, 0, 1, 0, 0]);
        let compare_with_zeros =
            |actual: [&Vec<u8>; 2]| compare_buffers(&actual.map(Vec::clone), &[zeros.clone(), zeros.clone()]);
        assert_eq!(compare_with_zeros([&zeros, &zeros]), Ok(()));
        assert_eq!(compare_with_zeros([&changed, &zeros]), Err("out[1] is 0x100; expected 0x0".into()));
        assert_eq!(compare_with_zeros([&zeros, &changed]), Err("in[1] is 0x100; expected 0x0".into()));
    }
}

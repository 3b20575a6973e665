//! Compiles HIP and OpenCL programs with clang and gcnc, runs them on the emulator, and compares them with the same
//! source on the host.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use rayon::prelude::*;
use xshell::{Shell, cmd};

use crate::random::Rng;
use crate::toolchain::{Argument, Compiler, Launch, ToolResult, Toolchain};
use crate::workspace::{self, find_llvm_tool};

/// As in `tests/programs/support/grid.h`.
const GROUP_COUNT: u32 = 2;
const GROUP_SIZE: u32 = 96;
const ROW_LENGTH: usize = 16;
const OUTPUT_LENGTH: usize = (GROUP_COUNT * GROUP_SIZE + 1) as usize * ROW_LENGTH;
const INPUT_LENGTH: usize = 1024;

/// OpenCL allows an error of 16 ULPs in its least accurate functions.
const TOLERANCE_ULPS: f64 = 16.0;

pub const DEFAULT_GPUS: &str = "gfx803,gfx900,gfx942";

/// Flags for clang, and for gcnc.
const BUILD_FLAGS: [(&str, &str); 4] =
    [("-O0", ""), ("-O2", ""), ("-O2 -g", ""), ("-O2 -Xclang -disable-llvm-passes", "--opt")];

#[derive(clap::Args)]
pub struct ProgramsTask {
    /// HIP or OpenCL source files [default: those in tests/programs]
    pub files: Vec<PathBuf>,
    /// The GPUs to test, separated by commas
    #[arg(long, value_delimiter = ',', default_value = DEFAULT_GPUS)]
    pub gpus: Vec<String>,
    /// Run llc's code instead, which tests the emulator and the programs
    #[arg(long)]
    pub llc: bool,
}

struct Program {
    path: PathBuf,
    library_directory: PathBuf,
    /// The host's output: words, then floats, then doubles.
    expected: Vec<u8>,
}

impl ProgramsTask {
    pub fn run_programs(&self, toolchain: &Toolchain) -> Result<()> {
        let mut files = self.files.clone();
        if files.is_empty() {
            files = workspace::create_shell()?.read_dir("tests/programs")?;
            files.retain(|path| path.is_file());
        }
        let directory = workspace::create_output_directory("programs")?;
        let programs =
            files.into_par_iter().map(|path| Program::run_on_host(path, &directory)).collect::<Result<Vec<_>>>()?;
        let mut trials = Vec::new();
        for program in &programs {
            trials.extend(
                self.gpus
                    .iter()
                    .flat_map(|gpu| (0..BUILD_FLAGS.len()).map(move |build_index| (program, gpu, build_index))),
            );
        }
        let run_trial = |&(program, gpu, build_index): &(&Program, &String, usize)| {
            let directory = directory.join(format!("{}-{gpu}-{build_index}", program.get_name()));
            fs::create_dir_all(&directory)?;
            let Err(message) = self.check_program(toolchain, program, gpu, BUILD_FLAGS[build_index], &directory)?
            else {
                return Ok(0);
            };
            println!(
                "{} on {gpu} at {}: {message}\n    see {}",
                program.get_name(),
                BUILD_FLAGS[build_index].0,
                directory.display()
            );
            Ok(1)
        };
        let failure_count: usize = trials.par_iter().map(run_trial).sum::<Result<_>>()?;
        println!("programs: {} passed, {failure_count} failed", trials.len() - failure_count);
        ensure!(failure_count == 0, "{failure_count} builds differ from the host");
        Ok(())
    }

    fn check_program(
        &self,
        toolchain: &Toolchain,
        program: &Program,
        gpu: &str,
        (clang_flags, gcnc_flags): (&str, &str),
        directory: &Path,
    ) -> Result<ToolResult<()>> {
        let (shell, clang, source) = (Shell::new()?, find_llvm_tool("clang")?, &program.path);
        let (ir_path, object_path) = (directory.join("program.ll"), directory.join("program.o"));
        let language = if is_opencl(source) {
            format!("-x cl -cl-std=CL1.2 -cl-no-stdinc -target amdgcn-amd-amdhsa -mcpu={gpu}")
        } else {
            format!("-x hip -std=c++17 --cuda-device-only --offload-arch={gpu} -nogpuinc")
        };
        let flags = language.split(' ').chain(clang_flags.split(' '));
        cmd!(shell, "{clang} {flags...} -nogpulib -ffp-contract=off -S -emit-llvm {source} -o {ir_path}")
            .quiet()
            .run()?;

        let library_directory = &program.library_directory;
        let format_link_flag = |name| format!("--link={}", library_directory.join(name).display());
        let mut flags = ["ocml.bc", "ockl.bc", "opencl.bc"].map(format_link_flag).to_vec();
        flags.extend(gcnc_flags.split_whitespace().map(String::from));
        let result = if self.llc {
            link_for_llc(&ir_path, gpu, library_directory, !gcnc_flags.is_empty())?;
            toolchain.compile_object(Compiler::Llc, &ir_path, gpu, &[], &object_path)?
        } else {
            toolchain.compile_object(Compiler::Gcnc, &ir_path, gpu, &flags, &object_path)?
        };
        if result.is_err() {
            return Ok(result);
        }
        let outputs = [4, 4, 8].map(|bytes| vec![0; bytes * OUTPUT_LENGTH]);
        let launch = Launch {
            kernel_name: "test".into(),
            group_counts: [GROUP_COUNT, 1, 1],
            group_size: [GROUP_SIZE, 1, 1],
            arguments: outputs.into_iter().chain([generate_input()]).map(Argument::Buffer).collect(),
            flags: Vec::new(),
        };
        Ok(toolchain
            .launch_kernel(&object_path, &launch, directory)?
            .and_then(|output| compare_outputs(&output.buffers[..3].concat(), &program.expected)))
    }
}

impl Program {
    fn run_on_host(path: PathBuf, directory: &Path) -> Result<Program> {
        let (shell, clang) = (Shell::new()?, find_llvm_tool("clang")?);
        let mut program =
            Program { path, library_directory: workspace::find_device_libraries()?, expected: Vec::new() };
        let (source, executable) = (&program.path, directory.join(program.get_name() + ".host"));
        let (object, runner_path) =
            (executable.with_extension("o"), workspace::get_root().join("tests/programs/support/host.c"));
        let language = if is_opencl(source) {
            "-x cl -cl-std=CL1.2 -cl-no-stdinc -Wno-psabi"
        } else {
            "-x c++ -std=c++17 -fno-rtti -fno-exceptions"
        };
        let language = language.split(' ');
        cmd!(shell, "{clang} {language...} -ffp-contract=off -fPIC -c {source} -o {object}").quiet().run()?;
        cmd!(shell, "{clang} {runner_path} {object} -pthread -lm -o {executable}").quiet().run()?;
        program.expected = cmd!(shell, "{executable}").stdin(generate_input()).output()?.stdout;
        ensure!(
            program.expected.len() == 16 * OUTPUT_LENGTH,
            "the host's output has {} bytes; expected {}: grid.h and programs.rs disagree",
            program.expected.len(),
            16 * OUTPUT_LENGTH
        );
        ensure!(program.expected.iter().any(|&byte| byte != 0), "{} writes nothing", program.get_name());
        Ok(program)
    }

    fn get_name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }
}

fn is_opencl(source: &Path) -> bool {
    source.extension().is_some_and(|extension| extension == "cl")
}

fn generate_input() -> Vec<u8> {
    let mut rng = Rng::new(0, "programs");
    (0..INPUT_LENGTH).flat_map(|_| (rng.sample_bits() as u32).to_le_bytes()).collect()
}

/// Performs the equivalent of `--link` and `--opt` on `ir_path` with LLVM's tools.
fn link_for_llc(ir_path: &Path, gpu: &str, library_directory: &Path, is_optimized: bool) -> Result<()> {
    let (shell, link, opt) = (Shell::new()?, find_llvm_tool("llvm-link")?, find_llvm_tool("opt")?);
    // Older libraries support only gfx940, which they treat like gfx942.
    let isa = gpu.replace("gfx942", "gfx940").replace("gfx", "oclc_isa_version_");
    let names = "opencl ocml ockl oclc_abi_version_500 oclc_wavefrontsize64_on oclc_finite_only_off \
                 oclc_unsafe_math_off oclc_daz_opt_off oclc_correctly_rounded_sqrt_on";
    let paths = names.split(' ').chain([isa.as_str()]).map(|name| library_directory.join(format!("{name}.bc")));
    cmd!(shell, "{link} --suppress-warnings --only-needed --internalize {ir_path} {paths...} -o {ir_path}")
        .quiet()
        .run()?;
    let passes = if is_optimized { "default<O2>" } else { "function(sccp,simplifycfg),globaldce" };
    Ok(cmd!(shell, "{opt} -mcpu={gpu} -passes={passes} -S {ir_path} -o {ir_path}").quiet().run()?)
}

fn compare_outputs(actual: &[u8], expected: &[u8]) -> ToolResult<()> {
    let decode_outputs = |bytes: &[u8]| -> [Vec<f64>; 3] {
        let (words, rest) = bytes.split_at(4 * OUTPUT_LENGTH);
        let (floats, doubles) = rest.split_at(4 * OUTPUT_LENGTH);
        [
            words.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word).into()).collect(),
            floats.as_chunks().0.iter().map(|&float| f32::from_le_bytes(float).into()).collect(),
            doubles.as_chunks().0.iter().map(|&double| f64::from_le_bytes(double)).collect(),
        ]
    };
    let output_types = [("word", 0.0), ("float", f32::EPSILON.into()), ("double", f64::EPSILON)];
    for ((name, ulp), (actual, expected)) in
        output_types.into_iter().zip(decode_outputs(actual).into_iter().zip(decode_outputs(expected)))
    {
        let is_close =
            |index: usize| (actual[index] - expected[index]).abs() <= TOLERANCE_ULPS * ulp * expected[index].abs();
        if let Some(index) = (0..OUTPUT_LENGTH).find(|&index| !is_close(index)) {
            let (actual, expected) = (actual[index], expected[index]);
            return Err(format!(
                "{name} {} of row {} is {actual}; expected {expected}",
                index % ROW_LENGTH,
                index / ROW_LENGTH
            ));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_floats_may_differ_and_only_within_the_tolerance() {
        let create_output = |offset: usize, bits: u32| {
            let mut bytes = vec![0; 16 * OUTPUT_LENGTH];
            bytes[offset..][..4].copy_from_slice(&bits.to_le_bytes());
            bytes
        };
        let (one, first_float) = (1f32.to_bits(), 4 * OUTPUT_LENGTH);
        assert!(compare_outputs(&create_output(0, one + 1), &create_output(0, one)).is_err());
        assert!(compare_outputs(&create_output(first_float, one + 16), &create_output(first_float, one)).is_ok());
        assert!(compare_outputs(&create_output(first_float, one + 17), &create_output(first_float, one)).is_err());
        assert!(
            compare_outputs(&create_output(first_float, f32::NAN.to_bits()), &create_output(first_float, one)).is_err()
        );
    }
}

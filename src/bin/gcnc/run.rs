//! `gcnc run`: launches a kernel on the emulator.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::builder::{OsStringValueParser, PossibleValuesParser, TypedValueParser};
use gcnc::emulator::{Approximation, Argument, Executable, Launch, Stats};

use crate::flags::CodeFlags;
use crate::kernel_argument::KernelArgument;
use crate::{directory, files, output, overlap};

#[derive(clap::Args)]
pub struct Args {
    /// An object, an .hsaco, or IR or MIR to compile first; - is standard input
    code: PathBuf,
    /// The kernel to launch
    #[arg(long, value_name = "NAME")]
    kernel: String,
    /// The number of work-groups
    #[arg(long, value_name = "X[,Y,Z]", value_parser = parse_extent)]
    groups: Extent,
    /// The number of work-items in a group
    #[arg(long, value_name = "X[,Y,Z]", value_parser = parse_extent)]
    group_size: Extent,
    /// One for each explicit argument: i32:37, f32:1.5, in:FILE, out:BYTES:FILE, inout:FILE:FILE, lds:BYTES, bytes:HEX
    #[arg(long = "arg", value_name = "ARG", num_args = 1..)]
    #[arg(value_parser = OsStringValueParser::new().try_map(|text| KernelArgument::parse(&text)))]
    arguments: Vec<KernelArgument>,
    /// Dynamic LDS for each group
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    lds: u32,
    /// Stack for each work-item, beyond the fixed size, if the kernel uses a dynamic stack [default: 16384 in total]
    #[arg(long, value_name = "BYTES")]
    stack: Option<u32>,
    /// Print libomptarget's line for the launch, as LIBOMPTARGET_KERNEL_TRACE=1 does
    #[arg(long)]
    trace: bool,
    /// The trip count that the trace shows
    #[arg(long, value_name = "N", default_value_t = 0)]
    trip_count: u64,
    /// Print what was executed, and an estimate of the cycles
    #[arg(long)]
    stats: bool,
    /// Stop after N instructions, counted over all waves
    #[arg(long, value_name = "N", default_value_t = Launch::DEFAULT_MAX_STEPS)]
    max_steps: u64,
    /// Seeds the fill pattern of uninitialized registers, LDS and scratch
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Bias v_rcp and the other approximate instructions to a bound of their documented error
    #[arg(long, value_name = "EDGE", default_value = "exact", value_parser = create_approximation_parser())]
    approximation: Approximation,
    #[command(flatten)]
    code_flags: CodeFlags,
}

#[derive(Clone, Copy)]
struct Extent {
    sizes: [u32; 3],
    dimensions: u8,
}

/// Returns the first three of `sizes`, with 1 for each missing axis.
pub fn pad_extent(sizes: &[u32]) -> [u32; 3] {
    [0, 1, 2].map(|axis| sizes.get(axis).copied().unwrap_or(1))
}

fn parse_extent(text: &str) -> Result<Extent> {
    let sizes = text.split(',').map(str::parse).collect::<Result<Vec<u32>, _>>()?;
    ensure!(sizes.len() <= 3 && !sizes.contains(&0), "expected one to three numbers, each at least 1");
    Ok(Extent { sizes: pad_extent(&sizes), dimensions: sizes.len() as u8 })
}

fn create_approximation_parser() -> impl TypedValueParser<Value = Approximation> {
    PossibleValuesParser::new(["exact", "low", "high"]).map(|name| match name.as_str() {
        "low" => Approximation::Low,
        "high" => Approximation::High,
        _ => Approximation::Exact,
    })
}

fn load_code_object(args: &Args) -> Result<Vec<u8>> {
    let bytes = files::read_file(&args.code)?;
    let has_object_extension = directory::has_extension(&args.code, &["o", "hsaco", "co"]);
    if bytes.starts_with(b"\x7fELF") || has_object_extension {
        ensure!(
            !args.code_flags.has_non_default_flag(),
            "{} is already compiled, so code generation flags cannot apply",
            args.code.display()
        );
        return Ok(bytes);
    }
    Ok(gcnc::compile(&bytes, &args.code_flags.to_options(&args.code)?)?.bytes)
}

/// A buffer may be written to the file that it was read from, but to no other input.
fn check_output_paths(args: &Args) -> Result<()> {
    let outputs =
        args.arguments.iter().filter_map(KernelArgument::get_output_path).chain(args.stats.then_some(Path::new("-")));
    overlap::check_outputs(args.code_flags.link.iter().chain([&args.code]), outputs)?;
    for (index, argument) in args.arguments.iter().enumerate() {
        let other_arguments = args.arguments[..index].iter().chain(&args.arguments[index + 1..]);
        if let Some(output) = argument.get_output_path() {
            overlap::check_outputs(other_arguments.filter_map(KernelArgument::get_input_path), [output])?;
        }
    }
    Ok(())
}

pub fn run_kernel(args: Args) -> Result<ExitCode> {
    check_output_paths(&args)?;
    let executable = Executable::load(&load_code_object(&args)?).with_context(|| args.code.display().to_string())?;
    let mut launch = Launch::new(args.kernel, args.groups.sizes, args.group_size.sizes);
    launch.dimensions = args.groups.dimensions.max(args.group_size.dimensions);
    launch.dynamic_lds = args.lds;
    if let Some(stack_bytes) = args.stack {
        (launch.dynamic_stack, launch.min_stack) = (stack_bytes, 0);
    }
    launch.max_steps = args.max_steps;
    launch.seed = args.seed;
    launch.approximation = args.approximation;

    let mut remaining_bytes = Launch::MAX_BUFFER_BYTES;
    let mut arguments = args
        .arguments
        .iter()
        .map(|argument| argument.load_argument(&mut remaining_bytes))
        .collect::<Result<Vec<_>>>()?;
    let trace_level =
        std::env::var("LIBOMPTARGET_KERNEL_TRACE").ok().and_then(|trace_level| trace_level.trim().parse::<u32>().ok());
    if args.trace || trace_level.is_some_and(|trace_level| trace_level != 0) {
        output::print_stderr(&(executable.trace(&launch, args.trip_count)? + "\n"));
    }
    let stats = executable.run(&launch, &mut arguments)?;
    output::write_files(args.arguments.iter().zip(&arguments).filter_map(
        |(specification, argument)| match argument {
            Argument::Buffer(bytes) => Some((specification.get_output_path()?, &bytes[..])),
            _ => None,
        },
    ))?;
    if args.stats {
        let Stats { waves, instructions, scratch_dwords, lane_moves, occupancy, estimated_cycles, .. } = stats;
        output::print_stdout(format!(
            "waves: {waves}\ninstructions: {instructions}\nscratch dwords: {scratch_dwords}\n\
             lane moves: {lane_moves}\noccupancy: {occupancy}\nestimated cycles: {estimated_cycles}\n"
        ))?;
    }
    Ok(ExitCode::SUCCESS)
}

//! Compiles the modules of `llvm-stress`, which are valid IR that no front end would generate.
//!
//! They have undefined behaviour, so they are not run. Each must compile, or get an error that names the unsupported
//! construct.

use std::fs;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use xshell::cmd;

use crate::random::Rng;
use crate::toolchain::{Compiler, Toolchain};
use crate::workspace::{self, ALL_GPUS};

const SIZES: [u32; 4] = [30, 100, 300, 1000];
/// llvm-stress uses only the standard widths. Each substitution preserves their order, so casts stay valid.
const TYPE_SUBSTITUTIONS: [(&str, &str); 7] =
    [("i8", "i8"), ("i8", "i3"), ("i16", "i11"), ("i16", "i24"), ("i64", "i33"), ("i64", "i65"), ("i64", "i128")];

#[derive(clap::Args)]
pub struct StressTask {
    /// The number of seeds
    #[arg(long, default_value_t = 500)]
    pub count: u32,
    /// The first seed
    #[arg(long, default_value_t = 0)]
    pub seed: u32,
}

enum Outcome {
    Compiled,
    Unsupported(String),
    Failed(String),
}

impl StressTask {
    pub fn compile_modules(&self, toolchain: &Toolchain) -> Result<()> {
        let seeds = (self.seed..self.seed + self.count).into_par_iter();
        let outcomes = seeds.map(|seed| compile_seed(seed, toolchain)).collect::<Result<Vec<_>>>()?;
        let (mut compiled_count, mut unsupported_constructs, mut failure_count) = (0, Vec::new(), 0);
        for outcome in outcomes.into_iter().flatten() {
            match outcome {
                Outcome::Compiled => compiled_count += 1,
                Outcome::Unsupported(construct) => unsupported_constructs.push(construct),
                Outcome::Failed(message) => {
                    failure_count += 1;
                    println!("{message}");
                }
            }
        }
        unsupported_constructs.sort();
        unsupported_constructs
            .chunk_by(String::eq)
            .for_each(|group| println!("{:5} unsupported: {}", group.len(), group[0]));
        println!(
            "llvm-stress: {compiled_count} compiled, {} unsupported, {failure_count} failed",
            unsupported_constructs.len()
        );
        ensure!(failure_count == 0, "{failure_count} modules neither compile nor get an 'unsupported' error");
        ensure!(
            compiled_count > unsupported_constructs.len(),
            "only {compiled_count} modules compile, which is at most half"
        );
        Ok(())
    }
}

/// Compiles the function of `seed` as a device function, as a kernel, and as a kernel's callee. Only failing files are
/// kept.
fn compile_seed(seed: u32, toolchain: &Toolchain) -> Result<Vec<Outcome>> {
    let mut rng = Rng::new(seed.into(), "stress");
    let (size, (standard_type, unusual_type)) = (rng.choose(&SIZES), rng.choose(&TYPE_SUBSTITUTIONS));
    let gpu = rng.choose(&ALL_GPUS.split(',').collect::<Vec<_>>());
    let generator_flags = [format!("-seed={seed}"), format!("-size={size}")];
    let (shell, generator) = (workspace::create_shell()?, workspace::find_llvm_tool("llvm-stress")?);
    let mut function = cmd!(shell, "{generator} {generator_flags...}").read()?;
    if !function.lines().any(|line| line.contains("bitcast") && line.contains(standard_type)) {
        function = function.replace(standard_type, unusual_type);
    }
    let kernel = function.replacen("define void", "define amdgpu_kernel void", 1);
    let signature =
        regex!(r"define void (@\w+)(\(.*\))").captures(&function).context("llvm-stress wrote no function")?;
    let (_, [name, parameters]) = signature.extract();
    let caller =
        format!("define amdgpu_kernel void @k{parameters} {{\n  call void {name}{parameters}\n  ret void\n}}\n");
    let called = function.replacen("define void", "define internal void", 1) + "\n" + &caller;
    let limits = if rng.sample_bool(50) { "--max-sgpr=24 --max-vgpr=16" } else { "" };

    let compile_module = |(form, module, limits): (&str, String, &str)| {
        let path = workspace::create_output_directory("stress")?.join(format!("{seed}-{form}.ll"));
        fs::write(&path, module)?;
        let flags: Vec<_> = limits.split_whitespace().chain(["-verify-machineinstrs"]).map(String::from).collect();
        let outcome = match toolchain.compile_object(Compiler::Gcnc, &path, gpu, &flags, "/dev/null".as_ref())? {
            Ok(()) => Outcome::Compiled,
            Err(message) => match regex!(r"^gcnc: error: in function '\w+': unsupported: (.+)").captures(&message) {
                Some(captures) => Outcome::Unsupported(captures[1].to_owned()),
                None => {
                    let command = format!("gcnc {} -mcpu={gpu} {}", path.display(), flags.join(" "));
                    return Ok(Outcome::Failed(format!("{command}\n    {message}")));
                }
            },
        };
        fs::remove_file(path)?;
        Ok(outcome)
    };
    [("function", function, ""), ("kernel", kernel, limits), ("called", called, limits)]
        .into_iter()
        .map(compile_module)
        .collect()
}

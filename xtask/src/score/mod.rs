//! Compiles directories of LLVM IR with gcnc and with `llc -O2`, alternating file by file, and compares the results.
//!
//! LLVM's tools read every metric from the objects, or for gfx7 from the assembly. Time is the user and system time of
//! the whole process. Quality is compared on the kernels that both compile and for which llc satisfies the limits.

mod metrics;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;
use std::{fs, io, mem};

use anyhow::{Context, Error, Result, ensure};

use self::metrics::{CompiledKernel, METRIC_NAMES, Metrics};
use crate::limits::RegisterLimits;
use crate::toolchain::{Compiler, ToolResult, Toolchain};
use crate::{code_object, workspace};

#[derive(clap::Args)]
pub struct ScoreTask {
    /// Directories of .ll files, each with a name that ends in its GPU, such as opencl-gfx900
    #[arg(required = true)]
    pub directories: Vec<PathBuf>,
    #[command(flatten)]
    pub options: ScoreOptions,
}

#[derive(clap::Args)]
pub struct ScoreOptions {
    #[command(flatten)]
    pub limits: RegisterLimits,
    /// Fail unless a ratio to llc is within a bound, such as 'speedup>=10' 'instructions<=1.1'
    #[arg(long = "need", value_name = "METRIC<=RATIO", num_args = 0..)]
    requirements: Vec<Requirement>,
    /// Print a line for each kernel
    #[arg(long, short)]
    verbose: bool,
}

#[derive(Clone)]
struct Requirement {
    metric_name: String,
    is_upper_bound: bool,
    bound: f64,
}

impl FromStr for Requirement {
    type Err = Error;

    fn from_str(text: &str) -> Result<Requirement> {
        let captures =
            regex!(r"^(\w+)([<>])=(.+)$").captures(text).context("expected METRIC<=RATIO or METRIC>=RATIO")?;
        let (_, [name, operator, bound]) = captures.extract();
        ensure!(
            name == "speedup" || METRIC_NAMES.contains(&name),
            "the metrics are speedup, {}",
            METRIC_NAMES.join(", ")
        );
        Ok(Requirement { metric_name: name.to_owned(), is_upper_bound: operator == "<", bound: bound.parse()? })
    }
}

impl Requirement {
    fn find_violation(&self, ratios: &BTreeMap<&str, f64>) -> Option<String> {
        let (Requirement { metric_name, bound, .. }, ratio) = (self, ratios[self.metric_name.as_str()]);
        let (is_satisfied, operator) =
            if self.is_upper_bound { (ratio <= *bound, "<=") } else { (ratio >= *bound, ">=") };
        (!is_satisfied).then(|| format!("{metric_name} is {ratio:.2}; expected {operator} {bound}"))
    }
}

/// One compiler's sums over all files.
#[derive(Default)]
struct Totals {
    file_count: u64,
    /// The number of kernels that satisfy the register limits.
    within_limits_count: u64,
    /// The number of kernels with fewer waves per SIMD than the other compiler's.
    lower_occupancy_count: u64,
    cpu_time: Duration,
    metrics: Metrics,
}

impl Totals {
    fn add_kernel(&mut self, kernel: &CompiledKernel, other_kernel: &CompiledKernel) {
        self.lower_occupancy_count += u64::from(kernel.compute_occupancy() < other_kernel.compute_occupancy());
        self.metrics.iter_mut().zip(kernel.compute_metrics()).for_each(|(sum, value)| *sum += value);
    }
}

#[derive(Default)]
struct ScoreReport {
    gcnc: Totals,
    llc: Totals,
    errors: Vec<String>,
}

struct CompiledModule<'a> {
    cpu_time: Duration,
    kernels: BTreeMap<String, CompiledKernel<'a>>,
}

/// Prints the score of `directories`. Returns an error if gcnc fails on a file, emits an inconsistent kernel, exceeds a
/// limit or misses a requirement.
pub fn score_directories(toolchain: &Toolchain, directories: &[PathBuf], options: &ScoreOptions) -> Result<()> {
    let mut report = ScoreReport::default();
    for directory in directories {
        let directory = fs::canonicalize(directory).with_context(|| format!("cannot find {}", directory.display()))?;
        let name = directory.file_name().unwrap_or_default().to_string_lossy();
        let (_, gpu) =
            name.rsplit_once('-').with_context(|| format!("the directory name '{name}' does not end in -GPU"))?;
        for path in workspace::list_files(&directory, "ll")? {
            report.add_file(toolchain, &path, gpu, options).with_context(|| path.display().to_string())?;
        }
    }
    let ratios = report.compute_ratios();
    report.print_table(&ratios);
    let mut errors = report.errors;
    errors.extend((report.gcnc.file_count == 0).then(|| "no file was compiled".into()));
    errors.extend(options.requirements.iter().filter_map(|requirement| requirement.find_violation(&ratios)));
    errors.iter().for_each(|error| println!("{error}"));
    let summary = ["speedup", "instructions", "waves", "lane_moves", "scratch_dwords"]
        .map(|name| format!("{name} {:.2}", ratios[name]));
    println!("{} errors; {}", errors.len(), summary.join(", "));
    ensure!(errors.is_empty(), "score: {} checks failed", errors.len());
    Ok(())
}

impl ScoreReport {
    fn add_file(&mut self, toolchain: &Toolchain, path: &Path, gpu: &str, options: &ScoreOptions) -> Result<()> {
        let (directory, module_name) = (tempfile::tempdir()?, path.file_stem().unwrap_or_default().display());
        let source_path = directory.path().join("in.ll");
        fs::write(&source_path, options.limits.inject_attributes(&fs::read_to_string(path)?))?;
        let gcnc_module = compile_module(toolchain, Compiler::Gcnc, &source_path, gpu)?;
        let llc_module = compile_module(toolchain, Compiler::Llc, &source_path, gpu)?;
        self.gcnc.file_count += u64::from(gcnc_module.is_ok());
        self.llc.file_count += u64::from(llc_module.is_ok());
        let gcnc_module = match gcnc_module {
            Ok(module) => module,
            Err(message) => {
                self.errors.push(format!("{module_name}: {message}"));
                return Ok(());
            }
        };
        for (name, kernel) in &gcnc_module.kernels {
            let violation = options.limits.find_violation(&kernel.metadata, gpu);
            self.gcnc.within_limits_count += u64::from(violation.is_none());
            let messages = violation.into_iter().chain(kernel.check_consistency().err());
            self.errors.extend(messages.map(|message| format!("{module_name}:{name}: {message}")));
        }
        let Ok(llc_module) = llc_module else { return Ok(()) };
        self.gcnc.cpu_time += gcnc_module.cpu_time;
        self.llc.cpu_time += llc_module.cpu_time;
        for (name, llc_kernel) in &llc_module.kernels {
            let Some(gcnc_kernel) = gcnc_module.kernels.get(name) else {
                self.errors.push(format!("{module_name}:{name} is missing from gcnc's object"));
                continue;
            };
            if options.limits.find_violation(&llc_kernel.metadata, gpu).is_some() {
                continue;
            }
            self.llc.within_limits_count += 1;
            self.gcnc.add_kernel(gcnc_kernel, llc_kernel);
            self.llc.add_kernel(llc_kernel, gcnc_kernel);
            if options.verbose {
                let rows = iter_metric_rows(gcnc_kernel.compute_metrics(), llc_kernel.compute_metrics());
                let fields: Vec<_> = rows.map(|(metric, gcnc, llc)| format!("{metric}={gcnc}/{llc}")).collect();
                println!("{module_name}:{name} {}", fields.join(" "));
            }
        }
        Ok(())
    }

    /// Returns gcnc's sum of each metric divided by llc's, and `speedup`.
    fn compute_ratios(&self) -> BTreeMap<&'static str, f64> {
        let speedup = self.llc.cpu_time.div_duration_f64(self.gcnc.cpu_time.max(Duration::from_millis(1)));
        let rows = iter_metric_rows(self.gcnc.metrics, self.llc.metrics);
        let ratios = rows.map(|(name, gcnc, llc)| (name, if gcnc == llc { 1.0 } else { gcnc as f64 / llc as f64 }));
        ratios.chain([("speedup", speedup)]).collect()
    }

    fn print_table(&self, ratios: &BTreeMap<&str, f64>) {
        let ScoreReport { gcnc, llc, .. } = self;
        let counts = [
            ("files", gcnc.file_count, llc.file_count),
            ("within_limits", gcnc.within_limits_count, llc.within_limits_count),
            ("milliseconds", gcnc.cpu_time.as_millis() as u64, llc.cpu_time.as_millis() as u64),
            ("fewer_waves", gcnc.lower_occupancy_count, llc.lower_occupancy_count),
        ];
        println!("{:18}{:>9}{:>9}{:>8}", "", "gcnc", "llc", "ratio");
        for (name, gcnc, llc) in counts.into_iter().chain(iter_metric_rows(gcnc.metrics, llc.metrics)) {
            println!(
                "{name:18}{gcnc:9}{llc:9}{}",
                ratios.get(name).map(|ratio| format!("{ratio:8.2}")).unwrap_or_default()
            );
        }
    }
}

/// Iterates over each metric's name, gcnc's value and llc's value.
fn iter_metric_rows(gcnc: Metrics, llc: Metrics) -> impl Iterator<Item = (&'static str, u64, u64)> {
    METRIC_NAMES.into_iter().enumerate().map(move |(index, name)| (name, gcnc[index], llc[index]))
}

fn compile_module<'a>(
    toolchain: &Toolchain,
    compiler: Compiler,
    source_path: &Path,
    gpu: &'a str,
) -> Result<ToolResult<CompiledModule<'a>>> {
    let (object_path, start_time) = (source_path.with_file_name(format!("{compiler:?}.o")), read_child_cpu_time()?);
    if let Err(message) = toolchain.compile_object(compiler, source_path, gpu, &["-O2".into()], &object_path)? {
        return Ok(Err(message));
    }
    let cpu_time = read_child_cpu_time()? - start_time;
    let metadata = code_object::read_kernel_metadata(&object_path)?;
    let mut descriptors = code_object::read_kernel_descriptors(&object_path)?;
    let mut disassembly = if gpu.starts_with("gfx7") {
        let assembly = toolchain.compile_to_assembly(compiler, source_path, gpu)?.map_err(Error::msg)?;
        code_object::parse_assembly(&assembly, |name| metadata.contains_key(name))
    } else {
        code_object::disassemble_functions(&object_path)?
    };
    let create_kernel = |(name, metadata): (String, _)| {
        let descriptor =
            descriptors.remove(&name).with_context(|| format!("{compiler:?} emits no descriptor for {name}"))?;
        let instructions =
            disassembly.remove(&name).with_context(|| format!("{compiler:?} emits no code for {name}"))?;
        Ok((name, CompiledKernel { gpu, metadata, descriptor, instructions }))
    };
    Ok(Ok(CompiledModule { cpu_time, kernels: metadata.into_iter().map(create_kernel).collect::<Result<_>>()? }))
}

/// Returns the user and system time of all terminated child processes. Scoring runs them one at a time.
fn read_child_cpu_time() -> io::Result<Duration> {
    // SAFETY: `rusage` consists of integers, so zero is a valid value.
    let mut usage: libc::rusage = unsafe { mem::zeroed() };
    // SAFETY: `usage` is valid for writes.
    if unsafe { libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage) } != 0 {
        return Err(io::Error::last_os_error());
    }
    Ok([usage.ru_utime, usage.ru_stime]
        .map(|time| Duration::new(time.tv_sec as u64, 1000 * time.tv_usec as u32))
        .iter()
        .sum())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_requirement_bounds_a_ratio_from_either_side() -> Result<()> {
        let ratios = BTreeMap::from([("speedup", 12.0)]);
        let is_satisfied =
            |text: &str| text.parse::<Requirement>().map(|parsed| parsed.find_violation(&ratios).is_none());
        assert!(is_satisfied("speedup>=10")? && is_satisfied("speedup<=12")?);
        assert!(!is_satisfied("speedup>=13")? && !is_satisfied("speedup<=11")?);
        assert!(is_satisfied("size<=1").is_err());
        Ok(())
    }
}

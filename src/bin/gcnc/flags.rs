//! The flags that decide what code is generated, for every command that compiles.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::ArgAction;
use gcnc::{CodeObjectVersion, Heuristic, Library, OptLevel, Options};

use crate::{files, output};

/// More threads only add contention, and starting thousands takes minutes.
const MAX_JOBS_PER_PROCESSOR: usize = 4;

#[derive(clap::Args)]
#[command(next_help_heading = "Code generation")]
pub struct CodeFlags {
    /// The GPU, as gfx900 or gfx90a:xnack- [default: the one that the module names]
    #[arg(long, value_name = "GPU")]
    pub mcpu: Option<String>,
    /// Target features, as -xnack,+sramecc; the GPU determines all others
    #[arg(long, value_name = "FEATURES", allow_hyphen_values = true, action = ArgAction::Append)]
    mattr: Vec<String>,
    /// Only amdgcn-amd-amdhsa is supported
    #[arg(long, value_name = "TRIPLE")]
    mtriple: Option<String>,
    /// Accepted as in llc
    #[arg(long, value_name = "ARCH", value_parser = ["amdgcn"])]
    march: Option<String>,
    /// Link the definitions that the module needs from this library, such as ocml.bc; may be repeated
    #[arg(long, value_name = "LIB.bc", action = ArgAction::Append)]
    pub link: Vec<PathBuf>,
    /// Run LLVM's middle-end optimizer first
    #[arg(long)]
    opt: bool,
    /// The level of --opt; without that, every level gives the same code [default: 2]
    #[arg(short = 'O', value_name = "LEVEL", value_parser = ["0", "1", "2", "3"])]
    level: Option<String>,
    /// The code object version: 4, 5 or 6. It must not contradict the module [default: the module's, or 6]
    #[arg(long, value_name = "N", value_parser = parse_version)]
    amdhsa_code_object_version: Option<CodeObjectVersion>,
    /// With fast, fuse multiplications and additions even where their flags do not allow it; with off, do not fuse
    /// llvm.fmuladd
    #[arg(long, value_name = "MODE", value_parser = ["fast", "on", "off"], default_value = "on")]
    fp_contract: String,
    /// Bound every kernel's .sgpr_count
    #[arg(long, value_name = "N")]
    max_sgpr: Option<u32>,
    /// Bound every kernel's .vgpr_count
    #[arg(long, value_name = "N")]
    max_vgpr: Option<u32>,
    /// Let the runtime size every stack of unknown depth, even one that exceeds its default
    #[arg(long)]
    force_dynamic_stack: bool,
    /// The heuristic that selects the values to spill: a name, or a formula whose highest score is evicted
    #[arg(long, value_name = "NAME|FORMULA", allow_hyphen_values = true)]
    pub spill_heuristic: Option<Heuristic>,
    /// Spill constants and kernel arguments like any other value, instead of rematerializing them
    #[arg(long)]
    no_remat: bool,
    /// Do not run the register allocation checker
    #[arg(long)]
    no_check: bool,
    /// Do not run this optional pass; may be repeated [default: $GCNC_SKIP_PASS]
    #[arg(long, value_name = "PASS", action = ArgAction::Append)]
    skip_pass: Vec<String>,
    /// Compile N functions in parallel; 0 is one for each processor [default: 1, but 0 in explain, sweep and tune]
    #[arg(short, long, value_name = "N")]
    jobs: Option<usize>,
}

fn parse_version(text: &str) -> Result<CodeObjectVersion> {
    Ok(text.parse::<u32>()?.try_into()?)
}

/// `digit` is what follows `-O`. The default is 2.
pub fn parse_optimization_level(digit: Option<&str>) -> OptLevel {
    match digit {
        Some("0") => OptLevel::O0,
        Some("1") => OptLevel::O1,
        Some("3") => OptLevel::O3,
        _ => OptLevel::O2,
    }
}

fn resolve_thread_count(jobs: usize) -> usize {
    let count_processors = || std::thread::available_parallelism().map_or(1, usize::from);
    match jobs {
        0 => count_processors(),
        1 => 1,
        _ => jobs.min(MAX_JOBS_PER_PROCESSOR * count_processors()),
    }
}

impl CodeFlags {
    /// Most features are ignored, so a misspelled `xnack` or `sramecc` would otherwise have no diagnostic.
    fn warn_about_misspelled_features(&self) {
        for feature in self.mattr.iter().flat_map(|list| list.split(',')).map(str::trim) {
            let closest = gcnc::internal::find_closest_match(feature, ["+xnack", "-xnack", "+sramecc", "-sramecc"]);
            if let Some(closest) = closest.filter(|&closest| closest != feature) {
                output::print_warning(format_args!("the feature '{feature}' is ignored (did you mean '{closest}'?)"));
            }
        }
    }

    /// Fails if the target id in `-mcpu` and the last mention of a feature in `-mattr` disagree.
    fn check_target_features(&self) -> Result<()> {
        let target_id = self.mcpu.as_deref().unwrap_or_default();
        for setting in target_id.split(':').skip(1) {
            let Some((name, sign)) = setting.split_at_checked(setting.len().saturating_sub(1)) else { continue };
            let mut features = self.mattr.iter().flat_map(|list| list.split(',')).map(str::trim);
            if let Some(feature) = features.rfind(|feature| feature.strip_prefix(['+', '-']) == Some(name))
                && !feature.starts_with(sign)
            {
                bail!("-mattr={feature} contradicts -mcpu={target_id}");
            }
        }
        Ok(())
    }

    /// Whether any flag that affects the generated code is set.
    pub fn has_non_default_flag(&self) -> bool {
        self.mcpu.is_some()
            || !self.mattr.is_empty()
            || self.amdhsa_code_object_version.is_some()
            || self.fp_contract != "on"
            || self.max_sgpr.or(self.max_vgpr).is_some()
            || self.spill_heuristic.is_some()
            || self.no_remat
            || !self.skip_pass.is_empty()
            || self.force_dynamic_stack
            || self.opt
            || !self.link.is_empty()
    }

    pub fn to_options(&self, input: &Path) -> Result<Options> {
        self.warn_about_misspelled_features();
        self.check_target_features()?;
        let mut options = Options::default();
        let name = if files::is_standard_stream(input) { "<stdin>".into() } else { input.to_string_lossy() };
        options.source_name = Some(name.into_owned());
        options.gpu = self.mcpu.clone();
        options.features = self.mattr.join(",");
        options.triple = self.mtriple.clone();
        options.code_object_version = self.amdhsa_code_object_version.unwrap_or_default();
        options.require_code_object_version = self.amdhsa_code_object_version.is_some();
        for path in &self.link {
            options.libraries.push(Library::new(path.to_string_lossy(), files::read_file(path)?));
        }
        options.optimize = self.opt.then(|| parse_optimization_level(self.level.as_deref()));
        options.contract_floats = self.fp_contract == "fast";
        options.split_fmuladd = self.fp_contract == "off";
        options.max_sgprs = self.max_sgpr;
        options.max_vgprs = self.max_vgpr;
        options.force_dynamic_stack = self.force_dynamic_stack;
        options.spill_heuristic = self.spill_heuristic.clone().unwrap_or_default();
        options.skip_rematerialisation = self.no_remat;
        options.skip_check = self.no_check;
        options.passes.skip = self.skip_pass.clone();
        if self.skip_pass.is_empty() {
            options.passes.skip.extend(std::env::var("GCNC_SKIP_PASS").ok().filter(|names| !names.is_empty()));
        }
        options.threads = resolve_thread_count(self.jobs.unwrap_or(1));
        #[cfg(all(feature = "llvm", target_os = "linux"))]
        {
            options.bitcode_guard = Some(&crate::crash_guard::CrashGuard);
        }
        Ok(options)
    }

    /// As [`to_options`](Self::to_options), but `--jobs` defaults to all processors.
    #[cfg(feature = "lab")]
    pub fn to_parallel_options(&self, input: &Path) -> Result<Options> {
        let mut options = self.to_options(input)?;
        options.threads = resolve_thread_count(self.jobs.unwrap_or(0));
        Ok(options)
    }
}

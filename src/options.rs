//! The options of a compilation.

use std::fmt;
use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::FxBuildHasher;

use crate::error::{Error, Result};
use crate::metadata::CodeObjectVersion;
use crate::regalloc::heuristics::Heuristic;
use crate::target::Subtarget;
use crate::target::triple::{is_amdgpu_triple, parse_triple_gpu};

/// The settings of one compilation. Start from [`Options::default`] and set fields.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The name of the input in messages.
    pub source_name: Option<String>,
    /// A processor (`gfx900`) or a target id (`gfx90a:xnack-`). By default, the one that the kernels name.
    pub gpu: Option<String>,
    /// Features such as `-xnack,+sramecc`, which override those that the kernels name.
    pub features: String,
    /// Overrides the module's triple, which may then be that of any AMDGPU operating system. One that names a GPU,
    /// such as `amdgpu9.42-amd-amdhsa`, is the default of `gpu` and must not contradict it.
    pub triple: Option<String>,
    /// Used unless the module has an `amdhsa_code_object_version` flag.
    pub code_object_version: CodeObjectVersion,
    /// Fail if the module declares another version than `code_object_version`.
    pub require_code_object_version: bool,
    /// Libraries from which the module links the functions and variables that it needs.
    pub libraries: Vec<Library>,
    /// Run LLVM's middle end on the module, after linking, as `opt` does at this level.
    pub optimize: Option<OptLevel>,
    /// The format of the output.
    pub file_type: FileType,
    /// Let a [`FileType::Hsaco`] leave undefined symbols to the loader. By default each is an error, unless it is weak.
    pub allow_undefined: bool,
    /// Set `.uses_dynamic_stack` for every stack of unknown size, even one that exceeds libomptarget's default size.
    pub force_dynamic_stack: bool,
    /// Fuse multiplications and additions even where their flags do not allow it.
    pub contract_floats: bool,
    /// Round the product in `llvm.fmuladd`, as `-fp-contract=off` does in `llc`.
    pub split_fmuladd: bool,
    /// Bounds every kernel's `.sgpr_count`.
    pub max_sgprs: Option<u32>,
    /// Bounds every kernel's `.vgpr_count`.
    pub max_vgprs: Option<u32>,
    /// Selects the values to spill.
    pub spill_heuristic: Heuristic,
    /// Spill constants and kernel arguments like any other value, instead of rematerializing them.
    pub skip_rematerialisation: bool,
    /// Do not run the register allocation checker.
    pub skip_check: bool,
    /// For the command: wraps each read of bitcode.
    #[doc(hidden)]
    pub bitcode_guard: Option<&'static dyn BitcodeGuard>,
    /// The maximum number of functions to compile in parallel; below 2, no thread is started. The output is the same
    /// for any value.
    pub threads: usize,
    /// Leak the parsed LLVM module, which is faster than freeing it.
    pub skip_free: bool,
    /// The passes to run. If they stop before the end of the pipeline, the output is the code as text.
    pub passes: PassSelection,
    /// What [`compile_with_log`](crate::compile_with_log) logs, and what is verified between passes.
    pub diagnostics: Diagnostics,
    /// Preserve the names and source lines of values, for `explain`.
    pub(crate) keep_labels: bool,
}

/// LLVM IR to link, such as AMD's `ocml.bc`. A clone shares the bytes.
#[derive(Clone)]
pub struct Library {
    pub(crate) name: String,
    pub(crate) bytes: Arc<[u8]>,
}

impl Library {
    /// `name` is for messages. `bytes` is text or bitcode; of bitcode, only the functions that are needed are parsed.
    pub fn new(name: impl Into<String>, bytes: impl Into<Arc<[u8]>>) -> Library {
        Library { name: name.into(), bytes: bytes.into() }
    }
}

/// Shows a hash of the contents, so that a sweep's configuration hash changes with the library.
impl fmt::Debug for Library {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Library").field("name", &self.name).field("hash", &FxBuildHasher.hash_one(&self.bytes)).finish()
    }
}

/// A pipeline of LLVM's middle end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OptLevel {
    /// Only inlines what is `alwaysinline`.
    O0,
    /// As `opt -O1`.
    O1,
    /// As `opt -O2`.
    #[default]
    O2,
    /// As `opt -O3`.
    O3,
}

/// Lets the owner of the process handle a crash of LLVM's bitcode reader.
pub trait BitcodeGuard: fmt::Debug + Sync {
    /// Calls `read` once, on this thread. It reads the bitcode files `input_names`; all inputs total `input_bytes`.
    fn guard_read(&self, input_names: &str, input_bytes: usize, read: &mut dyn FnMut());
}

/// The format of a compilation's output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileType {
    /// Text for `llvm-mc`.
    Assembly,
    /// A relocatable ELF file.
    Object,
    /// A shared ELF file that the HSA runtime can load.
    #[default]
    Hsaco,
    /// No output, although every pass runs.
    Null,
}

/// A part of the pipeline, by the names of its passes. `NAME,N` is the run of a repeated pass with the index `N`, from
/// 0.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PassSelection {
    /// The first pass to run.
    pub start_before: Option<String>,
    /// The last pass that has already run on the input.
    pub start_after: Option<String>,
    /// The first pass not to run.
    pub stop_before: Option<String>,
    /// The last pass to run.
    pub stop_after: Option<String>,
    /// Run only these, in this order. `none` is a pass that does nothing.
    pub only: Vec<String>,
    /// Omit the fields that have their default values from printed MIR.
    pub simplify_mir: bool,
    /// Optional passes not to run.
    pub skip: Vec<String>,
    /// Log each function before these passes.
    pub print_before: Vec<String>,
    /// Log each function after these passes.
    pub print_after: Vec<String>,
}

impl PassSelection {
    /// Whether the result is the code as text, rather than a code object.
    pub fn prints_text(&self) -> bool {
        self.stop_before.is_some() || self.stop_after.is_some() || !self.only.is_empty()
    }
}

/// Debugging and profiling options. None of them changes the output.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Diagnostics {
    /// Log each kernel and function after each pass.
    pub print_after_all: bool,
    /// Log each kernel and function before each pass.
    pub print_before_all: bool,
    /// Log the counters of each pass, summed over the module.
    pub statistics: bool,
    /// Log the time that each pass took.
    pub time_passes: bool,
    /// Verify each kernel and function after each pass.
    pub verify_passes: bool,
    /// Log the registers, spills and scratch of each kernel and function, and a kernel's LDS and occupancy.
    pub resource_remarks: bool,
    /// Log the metadata note as YAML.
    pub dump_metadata: bool,
    /// Log whether the note round-trips through YAML and MessagePack.
    pub verify_metadata: bool,
}

impl Options {
    /// Checks the effective triple. `input_triple` may be empty.
    pub(crate) fn check_triple(&self, input_triple: &str) -> Result<()> {
        let triple = match &self.triple {
            Some(triple) if input_triple.is_empty() || is_amdgpu_triple(input_triple) => triple,
            _ if input_triple.is_empty() => return Ok(()),
            _ => input_triple,
        };
        if is_amdgpu_triple(triple) && triple.split('-').any(|part| part == "amdhsa") {
            return Ok(());
        }
        Err(Error::unsupported(format!(
            "the triple '{}'; gcnc compiles for {}",
            triple.escape_debug(),
            Subtarget::TRIPLE
        )))
    }

    /// Returns the effective target. `input_gpu` and `input_features` come from the input.
    pub(crate) fn resolve_target(&self, input_gpu: Option<&str>, input_features: &str) -> Result<Subtarget> {
        let triple_gpu = self.get_triple_gpu();
        let gpu = self.gpu.as_deref().or(triple_gpu.as_deref()).or(input_gpu);
        let gpu = gpu.ok_or_else(|| Error::invalid("the input names no GPU; choose one, as in -mcpu=gfx900"))?;
        if self.features.contains("+wavefrontsize32") {
            return Err(Error::unsupported("waves of 32 lanes"));
        }
        // A target id in `gpu` overrides `input_features`.
        let input_features = if self.gpu.as_ref().is_some_and(|id| id.contains(':')) { "" } else { input_features };
        let target = Subtarget::new(gpu, &format!("{input_features},{}", self.features)).map_err(Error::invalid)?;
        if let Some(triple_gpu) = triple_gpu.filter(|name| name != target.name()) {
            return Err(Error::invalid(format!("-mtriple names {triple_gpu}, but -mcpu names {}", target.name())));
        }
        Ok(target)
    }

    /// Returns the processor that [`Options::triple`] names.
    pub(crate) fn get_triple_gpu(&self) -> Option<String> {
        parse_triple_gpu(self.triple.as_deref()?)
    }
}

//! Compiles one function and its callees in stages whose results can be reused.
//!
//! | Result | Depends on | Shared by |
//! |---|---|---|
//! | [`CachedFunction`] | The source and the options | All limits |
//! | [`SelectedCode`] | The register limits too | All heuristics |
//! | [`AllocatedCode`], [`EncodedCode`] | The spill heuristic too | |
//!
//! The requested function is the *root*. Each stage runs on the calling thread.

use std::cell::RefCell;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::compilation::Compilation;
use super::from_ir::requires_inlining;
use super::input::{ImportedModule, PreparedModule};
use super::limit_error::complete_limit_error;
use crate::codegen::emit::EncodedModule;
use crate::codegen::{AllocationRecord, FunctionState, Instrumentation, PassPipeline, Timings, limits};
use crate::error::{Error, Result};
use crate::metadata;
use crate::mir::{FunctionInfo, RegisterLimits, VirtualFunction};
use crate::options::{Options, PassSelection};
use crate::regalloc::{SpillStats, SpillTrace};
use crate::target::Subtarget;

/// A kernel or device function of a module that is imported once.
pub struct CachedFunction {
    module: Arc<CachedModule>,
    index: usize,
}

struct CachedModule {
    imported: ImportedModule,
    /// With propagated limits.
    prepared: PreparedModule,
    /// Prepared for limits under which every kernel requires inlining.
    inlined: OnceLock<Result<PreparedModule>>,
    pipeline: PassPipeline,
    options: Options,
}

/// The root and the functions that it can reach, before register allocation.
pub struct SelectedCode {
    compilation: Compilation,
    root_index: usize,
}

/// How much the allocator records about the root's spills.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TraceLevel {
    Off,
    /// The evictions and the spill code.
    Decisions,
    /// Also every candidate of each eviction, with its score.
    Candidates,
}

/// The same functions after register allocation.
pub struct AllocatedCode<'a> {
    selected: &'a SelectedCode,
    functions: Vec<FunctionState>,
    pub summary: AllocationSummary,
}

pub struct AllocationSummary {
    /// The allocator's input, without spill code.
    pub root_function: VirtualFunction,
    pub root_info: FunctionInfo,
    pub root_spill_stats: SpillStats,
    /// Empty under [`TraceLevel::Off`].
    pub root_trace: SpillTrace,
    /// The sum over the root and its callees.
    pub total_spill_stats: SpillStats,
    /// The sum over the root and its callees, excluding the checker.
    pub total_duration: Duration,
}

/// A code object with the root and its callees.
pub struct EncodedCode {
    pub module: EncodedModule,
    /// A kernel's entry in the note, or a device function's resource usage in the same form.
    pub root_metadata: metadata::Kernel,
    pub allocation: AllocationSummary,
}

struct AllocatedFunction {
    state: FunctionState,
    record: AllocationRecord,
    trace: SpillTrace,
}

impl AsRef<FunctionInfo> for AllocatedFunction {
    fn as_ref(&self) -> &FunctionInfo {
        self.state.info()
    }
}

/// Imports `source`, and returns its kernels and device functions. The stages ignore the stop points of `options`.
pub fn load_functions(source: &[u8], options: &Options) -> Result<Vec<CachedFunction>> {
    let imported = ImportedModule::from_source(source, options, &mut Timings::default())?;
    let prepared = imported.clone().prepare_module(options)?.with_propagated_limits();
    let selection = PassSelection { stop_before: None, stop_after: None, only: Vec::new(), ..options.passes.clone() };
    let pipeline = PassPipeline::new(&selection, prepared.stopped_after.clone())?;
    let function_count = prepared.functions.len();
    let module =
        Arc::new(CachedModule { imported, prepared, inlined: OnceLock::new(), pipeline, options: options.clone() });
    Ok((0..function_count).map(|index| CachedFunction { module: module.clone(), index }).collect())
}

impl CachedModule {
    /// Kernels have the same indices as in `prepared`.
    fn get_inlined_module(&self) -> Result<&PreparedModule> {
        let prepare_module =
            || self.imported.clone().prepare_module(&Options { max_vgprs: Some(0), ..self.options.clone() });
        self.inlined.get_or_init(prepare_module).as_ref().map_err(Error::clone)
    }

    fn create_compilation(&self, module: PreparedModule) -> Compilation {
        Compilation::new(module, self.pipeline.clone(), 1)
    }
}

impl CachedFunction {
    fn get_state(&self) -> &FunctionState {
        &self.module.prepared.functions[self.index]
    }

    pub fn name(&self) -> &str {
        self.get_state().name()
    }

    pub fn target(&self) -> &Subtarget {
        &self.module.prepared.target
    }

    /// The tightest of the limits of its attributes, the options and its callers.
    pub fn limits(&self) -> RegisterLimits {
        self.get_state().info().limits
    }

    pub fn is_kernel(&self) -> bool {
        !self.get_state().info().is_device_function
    }

    /// Returns its own limits, lowered to `max_sgprs` and `max_vgprs`.
    pub fn clamp_limits(&self, max_sgprs: Option<u32>, max_vgprs: Option<u32>) -> RegisterLimits {
        limits::clamp_limits(self.limits(), max_sgprs, max_vgprs)
    }

    /// Yields its own name, and those of the functions that it can reach.
    pub fn iter_reachable_names(&self) -> impl Iterator<Item = &str> {
        let PreparedModule { functions, call_graph, .. } = &self.module.prepared;
        call_graph.find_reachable_functions(self.index).into_iter().map(|index| functions[index].name())
    }

    /// Runs the passes before register allocation. `limits` replaces the root's own.
    pub fn select_instructions(&self, limits: RegisterLimits, options: &Options) -> Result<SelectedCode> {
        let mut module = &self.module.prepared;
        if self.is_kernel() && requires_inlining(self.get_state().info().has_calls, limits, module.min_call_limits) {
            module = self.module.get_inlined_module()?;
        }
        let indices = module.call_graph.find_reachable_functions(self.index);
        let (module, root_index) = module.extract_functions(&indices, self.index, limits);
        let mut compilation = self.module.create_compilation(module);
        compilation.functions = compilation.context.run_passes(
            compilation.functions,
            options,
            &mut Instrumentation::default(),
            PassPipeline::run_before_allocation,
        )?;
        Ok(SelectedCode { compilation, root_index })
    }

    /// Runs all the stages.
    pub fn compile_function(
        &self,
        limits: RegisterLimits,
        options: &Options,
        trace_level: TraceLevel,
    ) -> Result<EncodedCode> {
        self.select_instructions(limits, options)?.allocate_registers(options, trace_level)?.encode_module(options)
    }

    /// Converts an error of a stage under the function's own limits to the one that [`super::compile`] returns.
    pub fn complete_error(&self, error: Error) -> Error {
        let CachedModule { imported, options, .. } = &*self.module;
        complete_limit_error(
            error,
            || imported.clone().prepare_module(options),
            |module| self.module.create_compilation(module).check_compiles(options),
        )
    }
}

impl SelectedCode {
    pub fn get_root_info(&self) -> &FunctionInfo {
        self.compilation.functions[self.root_index].info()
    }

    /// Allocates a copy of each function with the heuristic of `options`.
    pub fn allocate_registers(&self, options: &Options, trace_level: TraceLevel) -> Result<AllocatedCode<'_>> {
        let Compilation { context, functions, .. } = &self.compilation;
        let allocate_function = |index: usize, function: FunctionState, instrumentation: &mut Instrumentation| {
            let trace = match trace_level {
                TraceLevel::Decisions if index == self.root_index => Some(RefCell::default()),
                TraceLevel::Candidates if index == self.root_index => Some(RefCell::new(SpillTrace::with_candidates())),
                _ => None,
            };
            let (state, record) =
                context.pipeline.run_allocation(function, &context.target, options, trace.as_ref(), instrumentation)?;
            let record = record.ok_or_else(|| state.make_form_error("the register allocator"))?;
            Ok(AllocatedFunction { state, record, trace: trace.unwrap_or_default().into_inner() })
        };
        let mut instrumentation = Instrumentation::default();
        let mut allocated = context.map_functions(functions.clone(), &mut instrumentation, allocate_function)?;

        let mut total_spill_stats = SpillStats::default();
        allocated.iter().for_each(|function| total_spill_stats.merge_from(&function.record.spill_stats));
        let root = allocated.remove(self.root_index);
        let summary = AllocationSummary {
            root_function: root.record.virtual_function,
            root_info: root.state.info().clone(),
            root_spill_stats: root.record.spill_stats,
            root_trace: root.trace,
            total_spill_stats,
            total_duration: instrumentation.timings.get_duration("regalloc"),
        };
        let mut functions: Vec<_> = allocated.into_iter().map(|function| function.state).collect();
        functions.insert(self.root_index, root.state);
        Ok(AllocatedCode { selected: self, functions, summary })
    }
}

impl AllocatedCode<'_> {
    /// Runs the passes after register allocation, and encodes the functions.
    pub fn encode_module(self, options: &Options) -> Result<EncodedCode> {
        let SelectedCode { compilation: Compilation { context, module_info, .. }, root_index } = self.selected;
        let module = context.encode_functions(
            module_info.clone(),
            self.functions,
            options,
            &mut Instrumentation::default(),
            PassPipeline::run_after_allocation,
        )?;
        Ok(EncodedCode { root_metadata: module.get_metadata_entry(*root_index), module, allocation: self.summary })
    }
}

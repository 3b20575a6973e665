//! Runs passes on the functions of a module, bottom-up in the call graph, and encodes the result.
//!
//! Callees are compiled first, so that each call clobbers only the registers that its callee writes. This corresponds
//! to LLVM's interprocedural register allocation (IPRA).

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::input::PreparedModule;
use crate::codegen::emit::{EncodedFunction, EncodedModule};
use crate::codegen::{ClobberMasks, FunctionState, Instrumentation, PassPipeline};
use crate::error::{Error, Result};
use crate::ir::{CallGraph, ModuleInfo};
use crate::mir::{self, Body, FunctionInfo, text};
use crate::options::Options;
use crate::target::Subtarget;

/// A module whose register limits are final, and the passes to run on it.
pub struct Compilation {
    pub context: ModuleContext,
    pub module_info: ModuleInfo,
    pub functions: Vec<FunctionState>,
}

/// The state that all stages share and none modifies.
pub struct ModuleContext {
    pub target: Subtarget,
    pub pipeline: PassPipeline,
    call_graph: CallGraph,
    /// For each function, the occupancy that its LDS and work-group size allow. The passes overwrite the original.
    max_waves: Vec<u32>,
    /// Below 2, no thread is started.
    thread_count: usize,
}

impl Compilation {
    pub fn new(module: PreparedModule, pipeline: PassPipeline, thread_count: usize) -> Compilation {
        let PreparedModule { target, module_info, functions, call_graph, .. } = module.with_propagated_limits();
        let max_waves = functions.iter().map(|function| function.info().occupancy).collect();
        let context = ModuleContext { target, pipeline, call_graph, max_waves, thread_count };
        Compilation { context, module_info, functions }
    }

    /// Runs the whole pipeline, which must end in machine code.
    pub fn encode_module(self, options: &Options, instrumentation: &mut Instrumentation) -> Result<EncodedModule> {
        let Compilation { context, module_info, functions } = self;
        context.encode_functions(module_info, functions, options, instrumentation, PassPipeline::run_passes)
    }

    /// Runs the whole pipeline, and returns text from which compilation can resume.
    pub fn print_module(self, options: &Options, instrumentation: &mut Instrumentation) -> Result<String> {
        let Compilation { context, module_info, functions } = self;
        let functions = context.run_passes(functions, options, instrumentation, PassPipeline::run_passes)?;
        let header = text::print_header(Some(&module_info), context.pipeline.stops_after.as_deref());
        let documents = functions.iter().map(|function| function.to_text(&context.target, options.passes.get_detail()));
        Ok([header].into_iter().chain(documents).collect())
    }

    /// Runs the whole pipeline, and discards the result.
    pub fn check_compiles(self, options: &Options) -> Result<()> {
        let instrumentation = &mut Instrumentation::default();
        if self.context.pipeline.emits_code {
            return self.encode_module(options, instrumentation).map(drop);
        }
        self.context.run_passes(self.functions, options, instrumentation, PassPipeline::run_passes).map(drop)
    }
}

/// A method of [`PassPipeline`] that runs some or all of its passes on one function.
pub type Stage = fn(&PassPipeline, FunctionState, &Subtarget, &Options, &mut Instrumentation) -> Result<FunctionState>;

impl ModuleContext {
    /// Runs `stage` on each of `functions`.
    pub fn run_passes(
        &self,
        functions: Vec<FunctionState>,
        options: &Options,
        instrumentation: &mut Instrumentation,
        stage: Stage,
    ) -> Result<Vec<FunctionState>> {
        self.map_functions(functions, instrumentation, |_, function, instrumentation| {
            stage(&self.pipeline, function, &self.target, options, instrumentation)
        })
    }

    /// Runs `last_stage` on each of `functions` and encodes it, and then computes the descriptors and the metadata.
    pub fn encode_functions(
        &self,
        module_info: ModuleInfo,
        functions: Vec<FunctionState>,
        options: &Options,
        instrumentation: &mut Instrumentation,
        last_stage: Stage,
    ) -> Result<EncodedModule> {
        let encoded_functions =
            self.map_functions(functions, instrumentation, |index, function, instrumentation| {
                match last_stage(&self.pipeline, function, &self.target, options, instrumentation)? {
                    FunctionState::Machine(mir::Function { name, info, body: Body::Physical(code) }) => {
                        let encode =
                            |_: &mut _| EncodedFunction::new(name, code, info, self.max_waves[index], &self.target);
                        instrumentation.timings.measure_time("encode", encode)
                    }
                    function => Err(function.make_form_error("the encoder")),
                }
            })?;
        EncodedModule::new(self.target, module_info, encoded_functions, &self.call_graph, options)
    }

    /// Calls `transform` with each function and its index, callees first, and gives each caller the clobber masks from
    /// its callees' results.
    ///
    /// The results, the log and the first error are in index order at any thread count.
    pub fn map_functions<T: Send + AsRef<FunctionInfo>>(
        &self,
        functions: Vec<FunctionState>,
        instrumentation: &mut Instrumentation,
        transform: impl Fn(usize, FunctionState, &mut Instrumentation) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let run_transform = |(index, function): (usize, FunctionState)| {
            let (name, mut instrumentation) = (function.name().to_owned(), Instrumentation::default());
            let result = transform(index, function, &mut instrumentation);
            (index, (result.map_err(|error| error.with_function(&name)), instrumentation))
        };
        let thread_count = self.thread_count.min(functions.len());
        let pool = (thread_count > 1).then(|| rayon::ThreadPoolBuilder::new().num_threads(thread_count).build());
        let pool = pool.transpose().map_err(Error::internal)?;

        let mut pending_functions: Vec<_> = functions.into_iter().map(Some).collect();
        let (mut clobber_masks, mut results) = (ClobberMasks::new(&self.call_graph), BTreeMap::new());
        for indices in clobber_masks.group_by_level() {
            let mut level: Vec<_> =
                indices.into_iter().filter_map(|index| Some((index, pending_functions[index].take()?))).collect();
            level.iter_mut().for_each(|(index, function)| clobber_masks.annotate_function(*index, function.info_mut()));
            let level_results: Vec<_> = match &pool {
                Some(pool) => pool.install(|| level.into_par_iter().with_max_len(1).map(run_transform).collect()),
                None => level.into_iter().map(run_transform).collect(),
            };
            for (index, (result, _)) in &level_results {
                result.iter().for_each(|function| clobber_masks.record_mask(*index, function.as_ref()));
            }
            results.extend(level_results);
        }
        let merge_result = |(result, function_instrumentation)| {
            instrumentation.merge_from(function_instrumentation);
            result
        };
        results.into_values().map(merge_result).collect()
    }
}

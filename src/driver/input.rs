//! The first two stages: importing LLVM IR or MIR, and preparing its functions for the passes.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{from_ir, from_mir};
use crate::codegen::{self, FunctionState, Timings};
use crate::error::{Error, Result};
use crate::ir::{self, CallGraph, ModuleInfo};
use crate::mir::RegisterLimits;
use crate::options::Options;
use crate::source;
use crate::target::Subtarget;

/// A module after parsing and import.
#[derive(Clone)]
pub enum ImportedModule {
    Ir(ir::Module),
    /// The calls in gcnc's own text format are never inlined, so reading it also prepares it.
    Mir(PreparedModule),
}

/// A module whose calls are final, and whose functions each have their own register limits.
#[derive(Clone)]
pub struct PreparedModule {
    pub target: Subtarget,
    pub module_info: ModuleInfo,
    /// The kernels among them are in the order of the note's.
    pub functions: Vec<FunctionState>,
    pub call_graph: CallGraph,
    /// A function with lower limits requires its calls to be inlined. Zero for MIR.
    pub min_call_limits: RegisterLimits,
    /// For each function that requires inlining but still has calls, by name: the reason.
    pub inline_failures: FxHashMap<String, String>,
    /// The `stoppedAfter` pass of MIR.
    pub stopped_after: Option<String>,
}

impl ImportedModule {
    pub fn from_source(source: &[u8], options: &Options, timings: &mut Timings) -> Result<ImportedModule> {
        let name = options.source_name.as_deref().unwrap_or("<input>");
        let source = source::validate_input(source, name)?;
        let module = if name.ends_with(".mir") || has_yaml_prefix(source) {
            if options.optimize.is_some() || !options.libraries.is_empty() {
                return Err(Error::invalid(format!("{name} is MIR, but --opt and --link apply only to LLVM IR")));
            }
            ImportedModule::Mir(timings.measure_time("parse", |_| from_mir::read_mir(source, name, options))?)
        } else {
            ImportedModule::Ir(import_llvm_ir(source, name, options, timings)?)
        };
        let module_info = match &module {
            ImportedModule::Ir(module) => &module.info,
            ImportedModule::Mir(module) => &module.module_info,
        };
        let [declared, requested] = [module_info.code_object_version, options.code_object_version].map(u32::from);
        if options.require_code_object_version && declared != requested {
            return Err(Error::invalid(format!(
                "{name} declares code object version {declared}, which contradicts \
                 --amdhsa-code-object-version={requested}"
            )));
        }
        Ok(module)
    }

    /// Applies the register limits of `options` and of the attributes, and inlines calls where the limits require it.
    pub fn prepare_module(self, options: &Options) -> Result<PreparedModule> {
        match self {
            ImportedModule::Ir(module) => from_ir::prepare_module(module, options),
            ImportedModule::Mir(module) => Ok(module),
        }
    }
}

impl PreparedModule {
    /// Lowers the limits of each function to those of all its callers.
    pub fn with_propagated_limits(mut self) -> PreparedModule {
        codegen::propagate_register_limits(&mut self.functions, &self.call_graph, &self.target);
        self
    }

    /// Copies the functions at the ascending `indices` into a new module, in which the one at `root_index` has
    /// `root_limits`. Also returns the root's new index.
    pub fn extract_functions(
        &self,
        indices: &[usize],
        root_index: usize,
        root_limits: RegisterLimits,
    ) -> (PreparedModule, usize) {
        let mut functions: Vec<_> = indices.iter().map(|&index| self.functions[index].clone()).collect();
        let new_root_index = indices.partition_point(|&index| index < root_index);
        functions[new_root_index].info_mut().set_limits(root_limits);
        let names: FxHashSet<_> = functions.iter().map(FunctionState::name).collect();
        let mut module_info = self.module_info.clone();
        module_info.retain_functions(|name| names.contains(name));
        let module = PreparedModule {
            module_info,
            functions,
            call_graph: self.call_graph.extract_subgraph(indices),
            inline_failures: FxHashMap::default(),
            stopped_after: self.stopped_after.clone(),
            ..*self
        };
        (module, new_root_index)
    }
}

/// No line of LLVM IR starts with any of these prefixes.
fn has_yaml_prefix(source: &[u8]) -> bool {
    ["---", "#", "name:", "version:"].iter().any(|prefix| source.trim_ascii_start().starts_with(prefix.as_bytes()))
}

#[cfg(feature = "llvm")]
fn import_llvm_ir(source: &[u8], name: &str, options: &Options, timings: &mut Timings) -> Result<ir::Module> {
    timings.measure_time("parse", |timings| {
        crate::frontend::with_module(source, name, options, |module, layout| {
            timings.measure_time("import", |_| crate::frontend::import_module(module, layout, options))
        })
    })
}

#[cfg(not(feature = "llvm"))]
fn import_llvm_ir(_: &[u8], _: &str, _: &Options, _: &mut Timings) -> Result<ir::Module> {
    Err(Error::unsupported("LLVM IR, in a build without the `llvm` feature"))
}

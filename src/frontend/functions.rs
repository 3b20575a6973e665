//! Imports the kernels and the device functions that are reachable, and builds the context for each body.

use std::cell::RefCell;

use cranelift_entity::EntityRef;

use super::context::{FunctionContext, KernelContext};
use super::globals::Globals;
use super::llvm::Value;
use super::signature::SignatureReader;
use super::{attributes, body};
use crate::elf::Binding;
use crate::error::{Error, Result};
use crate::ir;
use crate::legalize::arguments::{self, ImplicitUses, KernelSources};
use crate::legalize::lds::ModuleLdsLayout;
use crate::legalize::{FloatMode, Legalizer};
use crate::metadata;
use crate::options::Options;
use crate::target::{Subtarget, SymbolId};

pub struct FunctionImporter<'a> {
    /// The kernels come first. Function `i` has symbol `i`.
    pub functions: &'a [Value],
    pub signatures: SignatureReader<'a>,
    pub globals: &'a Globals,
    pub lds: &'a ModuleLdsLayout,
    /// Whether any kernel flushes f32 denormals.
    pub has_flushing_kernel: bool,
    pub options: &'a Options,
    pub sources: &'a RefCell<ir::SourceMap>,
}

/// An imported function, before the implicit inputs are appended to its calls.
struct ImportedFunction {
    definition: ir::FunctionDefinition,
    implicit_uses: ImplicitUses,
    float_mode: FloatMode,
    kernel: Option<(KernelSources, metadata::Kernel)>,
}

impl FunctionImporter<'_> {
    /// Returns the reachable functions in the order of `functions`, and the metadata of the kernels.
    pub fn import_functions(&self) -> Result<(Vec<ir::FunctionDefinition>, Vec<metadata::Kernel>)> {
        let mut imported: Vec<Option<ImportedFunction>> = self.functions.iter().map(|_| None).collect();
        let (mut required_roots, mut optional_roots) = (Vec::new(), Vec::new());
        for (index, function) in self.functions.iter().enumerate() {
            let is_exported = self.globals.symbols[index].binding != Binding::Local;
            if function.is_kernel() || is_exported && !function.is_discardable() {
                required_roots.push(SymbolId::new(index));
            } else if is_exported {
                optional_roots.push(SymbolId::new(index));
            }
        }
        required_roots
            .extend(self.globals.symbols.iter().flat_map(|symbol| symbol.definition.list_referenced_symbols()));
        self.import_reachable_functions(required_roots, &mut imported)?;
        // A library's `linkonce` function may target another GPU. Every other module that calls it also defines it.
        for root in optional_roots {
            self.import_reachable_functions(vec![root], &mut imported).ok();
        }

        let implicit_uses = imported.iter_mut().map(|slot| match slot {
            Some(function) => std::mem::take(&mut function.implicit_uses),
            None => ImplicitUses::default(),
        });
        let implicit_uses: Vec<_> = implicit_uses.collect();
        let required_inputs = arguments::compute_required_inputs(&implicit_uses);
        let (mut definitions, mut kernels) = (Vec::new(), Vec::new());
        for ((slot, uses), &inputs) in imported.into_iter().zip(&implicit_uses).zip(&required_inputs) {
            let Some(ImportedFunction { mut definition, float_mode, kernel, .. }) = slot else { continue };
            uses.check_register_conflicts(inputs).map_err(|error| error.with_function(&definition.name))?;
            let (sources, kernel_metadata) = kernel.unzip();
            if !uses.calls.is_empty() {
                let mut legalizer = Legalizer::new(&mut definition.body, *self.signatures.target, float_mode);
                arguments::append_implicit_arguments(&mut legalizer, &uses.calls, &required_inputs, sources);
            }
            definitions.push(definition);
            kernels.extend(kernel_metadata);
        }
        Ok((definitions, kernels))
    }

    /// Imports the functions that are reachable from `roots`. After an error, `imported` is unchanged.
    ///
    /// References come from the imported bodies, so those in blocks that a constant branch makes unreachable are
    /// ignored.
    fn import_reachable_functions(
        &self,
        roots: Vec<SymbolId>,
        imported: &mut [Option<ImportedFunction>],
    ) -> Result<()> {
        let mut added_indices = Vec::new();
        let has_device_functions = self.functions.len() > self.lds.kernels.len();
        let result = ir::visit_reachable_symbols(roots, |symbol, references| {
            let index = symbol.index();
            if let Some(slot @ None) = imported.get_mut(index) {
                let name = &self.globals.symbols[index].name;
                let function = slot.insert(self.import_function(index).map_err(|error| error.with_function(name))?);
                added_indices.push(index);
                if has_device_functions {
                    references.extend(function.definition.body.list_referenced_symbols());
                }
            }
            Ok(())
        });
        if result.is_err() {
            added_indices.into_iter().for_each(|index| imported[index] = None);
        }
        result.map(drop)
    }

    fn import_function(&self, index: usize) -> Result<ImportedFunction> {
        let (function, name) = (self.functions[index], &self.globals.symbols[index].name);
        let SignatureReader { target, layout, version, .. } = self.signatures;
        function.check_calling_convention()?;
        let attributes = attributes::read_attributes(function)?;
        let lds = self.lds.kernels.get(index);
        let arguments = match lds {
            Some(lds) => Some(
                self.signatures.read_signature(function, lds.has_dynamic_lds)?.lay_out_arguments(target, version)?,
            ),
            None => None,
        };
        let kernel = arguments.as_ref().zip(lds).map(|(arguments, lds)| {
            let lds_kernel_id = self.get_lds_kernel_id(index);
            KernelContext {
                arguments,
                sources: KernelSources { hidden_offset: arguments.hidden_offset, lds_kernel_id },
                lds,
            }
        });
        let (is_kernel, max_group_size) = (kernel.is_some(), attributes.group_size.1);
        let context = FunctionContext {
            function,
            kernel,
            target,
            layout,
            version,
            max_group_size: if is_kernel { max_group_size } else { Subtarget::MAX_GROUP_SIZE },
            required_group_size: if is_kernel { read_required_group_size(function, max_group_size)? } else { None },
            float_mode: derive_float_mode(attributes.mode, !is_kernel && self.may_run_with_flushed_denormals(function)),
            contract_floats: self.options.contract_floats,
            split_fmuladd: self.options.split_fmuladd,
            keep_labels: self.options.keep_labels,
            sources: function.has_debug_info().then_some(self.sources),
            lds: self.lds,
            globals: self.globals,
        };
        let (body, implicit_uses) = body::import_body(&context)?;
        let definition = ir::FunctionDefinition {
            name: name.clone(),
            is_kernel,
            is_interposable: function.is_interposable(),
            attributes,
            line: context.intern_source_line(function),
            explicit_kernarg_size: arguments.as_ref().map_or(0, |arguments| arguments.explicit_size),
            kernarg_align: arguments.as_ref().map_or(1, |arguments| arguments.align),
            lds_size: lds.map_or(0, |lds| lds.size),
            body,
        };
        let (float_mode, sources) = (context.float_mode, kernel.map(|kernel| kernel.sources));
        let kernel_metadata =
            arguments.map(|arguments| self.signatures.read_kernel_metadata(function, name, arguments, max_group_size));
        Ok(ImportedFunction {
            definition,
            implicit_uses,
            float_mode,
            kernel: sources.zip(kernel_metadata.transpose()?),
        })
    }

    /// Returns the id of kernel `index`. If LLVM has already lowered the module's LDS, its tables define the ids.
    fn get_lds_kernel_id(&self, index: usize) -> u32 {
        let node = self.functions[index].get_attached_metadata("llvm.amdgcn.lds.kernel.id");
        node.filter(|_| !self.lds.has_table)
            .and_then(|node| attributes::read_u32(*node.first()?))
            .unwrap_or(index as u32)
    }

    /// Whether `function`, a device function, may run in a kernel that flushes f32 denormals. A device function
    /// inherits the float mode.
    fn may_run_with_flushed_denormals(&self, function: Value) -> bool {
        let has_unknown_callers = function.get_binding() != Binding::Local || self.lds.kernels.is_empty();
        self.has_flushing_kernel || has_unknown_callers && attributes::has_dynamic_denormals(function)
    }
}

fn derive_float_mode(mode: metadata::FloatMode, may_be_flushed: bool) -> FloatMode {
    FloatMode {
        is_ieee: mode.ieee,
        has_f32_denormals: mode.f32_input_denormals || mode.f32_output_denormals,
        has_mixed_f32_denormals: mode.f32_input_denormals != mode.f32_output_denormals || may_be_flushed,
        has_f16_denormals: mode.f64_f16_input_denormals || mode.f64_f16_output_denormals,
    }
}

fn read_required_group_size(kernel: Value, max_group_size: u32) -> Result<Option<[u32; 3]>> {
    let Some(sizes @ [x, y, z]) = attributes::read_dimensions(kernel, "reqd_work_group_size")? else { return Ok(None) };
    if (1..=max_group_size).contains(&x.saturating_mul(y).saturating_mul(z)) {
        return Ok(Some(sizes));
    }
    Err(Error::invalid(format!(
        "the required work-group size is {x} x {y} x {z}; expected 1 to {max_group_size} work-items"
    )))
}

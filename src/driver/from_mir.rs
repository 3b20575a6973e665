//! Prepares a MIR file for the passes, and derives the fields that a hand-written file omits.

use cranelift_entity::EntityRef;
use rustc_hash::{FxHashMap, FxHashSet};

use super::input::PreparedModule;
use crate::codegen::{FunctionState, limits};
use crate::elf::{Binding, Visibility};
use crate::error::{Error, Result};
use crate::ir::{CallGraph, Definition, ModuleInfo, Symbol};
use crate::metadata::{self, Metadata};
use crate::mir::text::{self, ParseError};
use crate::mir::{self, Body};
use crate::options::Options;
use crate::source;
use crate::target::{Inst, Operand, Subtarget, SymbolId};

pub fn read_mir(source: &[u8], name: &str, options: &Options) -> Result<PreparedModule> {
    let source = &*String::from_utf8_lossy(source);
    let convert_error =
        |ParseError { line, message }| source::create_syntax_error_on_line(source, name, line, &message);
    let mut file = text::parse::<ModuleInfo>(source).map_err(convert_error)?;
    let mut module_info = file.module.take().unwrap_or_else(|| {
        let code_object_version = options.code_object_version;
        let note = Metadata { version: code_object_version.to_note_version(), ..Metadata::default() };
        ModuleInfo { code_object_version, note, ..ModuleInfo::default() }
    });

    let saved_gpu = module_info.note.target_id();
    options.check_triple("")?;
    let mut target = options.resolve_target(saved_gpu, "")?;
    if let Some(saved_gpu) = saved_gpu {
        // The code was generated for the saved target, so the options must agree with it.
        let saved_target = Subtarget::new(saved_gpu, "").map_err(Error::invalid)?;
        if target != saved_target && Ok(target) != Subtarget::new(saved_target.name(), "") {
            return Err(Error::invalid(format!("{name} is for {saved_target}, not {target}")));
        }
        target = saved_target;
    }
    module_info.note.target = Some(target.format_target_id());

    let mut functions = FunctionState::parse_functions(&file, &target).map_err(convert_error)?;
    synchronize_symbols(&mut module_info, &functions, &target);
    module_info.validate_symbols()?;
    for function in &mut functions {
        let info = function.info_mut();
        info.set_limits(limits::clamp_limits(info.limits, options.max_sgprs, options.max_vgprs));
        let result = match function {
            FunctionState::Machine(function) => complete_symbol_uses(function, &module_info),
            FunctionState::Ir { .. } => function.complete_ir_info(&module_info, &target),
        };
        result.map_err(|error| error.with_function(function.name()))?;
    }
    let named_uses: Vec<_> = functions.iter().map(|function| (function.name(), &function.info().symbol_uses)).collect();
    let call_graph = CallGraph::new(&module_info, &named_uses);
    let (min_call_limits, inline_failures) = Default::default();
    Ok(PreparedModule {
        target,
        module_info,
        functions,
        call_graph,
        min_call_limits,
        inline_failures,
        stopped_after: file.stopped_after,
    })
}

/// Makes the symbols and the note of `module_info` agree with `functions`, since the file may be hand-edited.
fn synchronize_symbols(module_info: &mut ModuleInfo, functions: &[FunctionState], target: &Subtarget) {
    let mut kernel_metadata: FxHashMap<_, _> =
        module_info.note.kernels.drain(..).map(|metadata| (metadata.name.clone(), metadata)).collect();
    let mut symbol_indices = FxHashMap::default();
    for (index, symbol) in module_info.symbols.iter_mut().enumerate() {
        if matches!(symbol.definition, Definition::Kernel | Definition::Function) {
            symbol.definition = Definition::External;
            symbol_indices.insert(symbol.name.clone(), index);
        }
    }
    for (name, info) in functions.iter().map(|function| (function.name(), function.info())) {
        if !info.is_device_function {
            module_info.note.kernels.push(kernel_metadata.remove(name).unwrap_or_else(|| metadata::Kernel {
                kernarg_segment_size: info.explicit_kernarg_size,
                kernarg_segment_align: info.max_kernarg_align.max(4),
                ..metadata::Kernel::new(name, Subtarget::MAX_GROUP_SIZE, target.wave_size())
            }));
        }
        let definition = if info.is_device_function { Definition::Function } else { Definition::Kernel };
        match symbol_indices.get(name) {
            Some(&index) => module_info.symbols[index].definition = definition,
            None => module_info.symbols.push(Symbol {
                name: name.to_owned(),
                binding: Binding::Global,
                visibility: Visibility::Default,
                definition,
            }),
        }
    }
}

/// Assumes that a function symbol that the text does not list has its address taken, and that a call without listed
/// callees is indirect.
fn complete_symbol_uses(function: &mut mir::Function, module_info: &ModuleInfo) -> Result<()> {
    let referenced_symbols = match &function.body {
        Body::Virtual(body) => collect_symbols(body.blocks.values().flat_map(|block| &block.insts)),
        Body::Physical(body) => collect_symbols(body.blocks.iter().flat_map(|block| &block.insts)),
    };
    let uses = &mut function.info.symbol_uses;
    let mut listed_symbols: FxHashSet<_> = uses.callees.iter().chain(&uses.taken_addresses).copied().collect();
    let max_symbol = listed_symbols.iter().chain(&referenced_symbols).max();
    if let Some(symbol) = max_symbol.filter(|symbol| symbol.index() >= module_info.symbols.len()) {
        return Err(Error::invalid(format!("the module has no symbol @{}", symbol.index())));
    }
    uses.taken_addresses.extend(
        referenced_symbols
            .into_iter()
            .filter(|&symbol| module_info.is_function(symbol) && listed_symbols.insert(symbol)),
    );
    uses.has_indirect_call |= function.info.has_calls && uses.callees.is_empty();
    Ok(())
}

fn collect_symbols<'a, R: 'a>(insts: impl Iterator<Item = &'a Inst<R>>) -> Vec<SymbolId> {
    let symbols = insts.flat_map(|inst| &inst.src).filter_map(|source| match source {
        Operand::Symbol { symbol, .. } => Some(*symbol),
        _ => None,
    });
    symbols.collect()
}

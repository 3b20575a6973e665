//! Collects the module's symbols: kernels, device functions, aliases, and variables in global and constant memory.

use cranelift_entity::EntityRef;
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::llvm::{DataLayout, Module, Value, space};
use super::signature::RUNTIME_HANDLE_SECTION;
use super::{GlobalLocation, aliases, constructors, initializer};
use crate::elf::{Binding, StructorArray, Visibility};
use crate::error::{Error, Result};
use crate::ir::{Definition, Symbol, Variable};
use crate::target::SymbolId;

pub type ValueSet = IndexSet<Value, FxBuildHasher>;

#[derive(Default)]
pub struct Globals {
    /// The defined functions come first, in the order of the argument of [`collect_globals`].
    pub symbols: Vec<Symbol>,
    pub locations: FxHashMap<Value, GlobalLocation>,
    pub lds_variables: ValueSet,
}

/// Declares and defines the symbols of `module`. `functions` are its defined kernels and device functions.
pub fn collect_globals(functions: &[Value], module: Module, layout: DataLayout) -> Result<Globals> {
    let mut globals = Globals::default();
    for &function in functions {
        globals.declare_symbol(function, if function.is_kernel() { Definition::Kernel } else { Definition::Function });
    }
    for function in module.functions().filter(|function| is_external(*function)) {
        globals.declare_symbol(function, Definition::External);
    }
    let (mut definitions, mut structor_lists) = (Vec::new(), Vec::new());
    for variable in module.variables().filter(|variable| is_needed(*variable)) {
        if let Some(array) = constructors::classify_array(variable) {
            structor_lists.push((array, variable));
        } else if is_in_memory(variable) {
            if variable.is_thread_local() {
                return Err(Error::unsupported(format!(
                    "the thread-local variable '{}'",
                    variable.name().escape_debug()
                )));
            }
            definitions.extend((!variable.is_declaration()).then_some((globals.symbols.len(), variable)));
            globals.declare_symbol(variable, Definition::External);
        } else if variable.ty().get_address_space() == Some(space::LOCAL) {
            globals.lds_variables.insert(variable);
        }
        // A variable in any other address space gets no location, so a function that uses it is rejected.
    }
    for alias in aliases::list_remaining_aliases(module) {
        definitions.push((globals.symbols.len(), alias));
        globals.declare_symbol(alias, Definition::External);
    }
    // A definition may reference any symbol, so definitions follow all declarations.
    for (index, global) in definitions {
        globals.symbols[index].definition = match global.is_variable() {
            true => Definition::Variable(globals.define_variable(global, layout)?),
            false => globals.define_alias(global, layout)?,
        };
    }
    for (array, list) in structor_lists {
        globals.add_array_entries(array, list, layout)?;
    }
    Ok(globals)
}

/// Whether `variable` is in global or constant memory.
pub fn is_in_memory(variable: Value) -> bool {
    matches!(variable.ty().get_address_space(), Some(space::FLAT | space::GLOBAL | space::CONSTANT))
}

fn is_external(function: Value) -> bool {
    function.is_declaration() && function.users().next().is_some() && !function.name().starts_with("llvm.")
}

fn is_runtime_handle(global: Value) -> bool {
    global.get_section().is_some_and(|section| section == RUNTIME_HANDLE_SECTION)
}

fn is_needed(variable: Value) -> bool {
    let is_visible = variable.get_binding() != Binding::Local && !variable.is_declaration();
    let is_annotation = variable.get_section().is_some_and(|section| section == "llvm.metadata")
        || matches!(&*variable.name(), "llvm.used" | "llvm.compiler.used");
    !is_annotation && (is_visible || is_runtime_handle(variable) || variable.users().next().is_some())
}

impl Globals {
    fn declare_symbol(&mut self, global: Value, definition: Definition) {
        let name = match global.name() {
            name if name.is_empty() => format!("__unnamed_{}", self.symbols.len()),
            name => name.trim_start_matches('\x01').to_owned(),
        };
        let binding = match global.get_binding() {
            Binding::Local if is_runtime_handle(global) => Binding::Global,
            // There are no section groups, so comdat members that two objects define must not conflict.
            Binding::Global if global.is_in_shared_comdat() => Binding::Weak,
            binding => binding,
        };
        let visibility = global.get_visibility();
        // The loader may bind a default-visibility symbol to a definition elsewhere. It also supplies variables of
        // any visibility, and null for a weak symbol that nothing defines.
        let through_got = binding != Binding::Local && visibility == Visibility::Default
            || global.is_declaration() && (binding == Binding::Weak || global.is_variable());
        self.locations
            .insert(global, GlobalLocation::Symbol { symbol: SymbolId::new(self.symbols.len()), through_got });
        self.symbols.push(Symbol { name, binding, visibility, definition });
    }

    fn define_alias(&self, alias: Value, layout: DataLayout) -> Result<Definition> {
        let build_error =
            |construct| Error::unsupported(format!("{construct} in the alias '{}'", alias.name().escape_debug()));
        let (of, offset) = initializer::resolve_aliasee(alias, layout, &self.locations).map_err(build_error)?;
        Ok(Definition::Alias { of, offset: offset as u64 })
    }

    /// Adds each entry of `list` as a separate variable, in the section of `array` for its priority.
    fn add_array_entries(&mut self, array: StructorArray, list: Value, layout: DataLayout) -> Result<()> {
        for (index, (priority, function)) in constructors::list_entries(list).enumerate() {
            let section = Some(array.format_section_name(priority));
            let mut entry = Variable { size: 8, align: 8, writable: true, section, bytes: vec![], pointers: vec![] };
            initializer::write_initializer(&mut entry, function, layout, &self.locations)
                .map_err(|construct| Error::unsupported(format!("{construct} in {}", list.name())))?;
            self.symbols.push(Symbol {
                name: format!(".L{}.{index}", array.name()),
                binding: Binding::Local,
                visibility: Visibility::Default,
                definition: Definition::Variable(entry),
            });
        }
        Ok(())
    }

    fn define_variable(&self, global: Value, layout: DataLayout) -> Result<Variable> {
        let build_error = |construct: &str| {
            Error::unsupported(format!("{construct} in the variable '{}'", global.name().escape_debug()))
        };
        let ty = global.get_value_type();
        let mut variable = Variable {
            size: layout.try_get_alloc_size(ty).ok_or_else(|| build_error(&format!("the type {ty}")))?,
            align: layout.get_variable_align(global),
            writable: !global.is_constant_variable(),
            section: global.get_section().map(String::from),
            bytes: Vec::new(),
            pointers: Vec::new(),
        };
        if let Some(value) = global.get_initializer() {
            initializer::write_initializer(&mut variable, value, layout, &self.locations)
                .map_err(|construct| build_error(&construct))?;
        }
        Ok(variable)
    }
}

//! Dead function elimination: removes unreachable functions and their symbols (LLVM's GlobalDCE).

use std::convert::Infallible;

use cranelift_entity::{EntityRef, EntitySet};
use rustc_hash::FxHashSet;

use super::{Definition, Function, Module, Op, visit_reachable_symbols};
use crate::elf::Binding;
use crate::target::SymbolId;

impl Definition {
    /// Returns the symbols whose addresses this definition contains.
    pub fn list_referenced_symbols(&self) -> Vec<SymbolId> {
        match self {
            Definition::Variable(variable) => variable.pointers.iter().map(|pointer| pointer.symbol).collect(),
            Definition::Alias { of, .. } => vec![*of],
            Definition::External | Definition::Kernel | Definition::Function => Vec::new(),
        }
    }

    fn renumber_symbols(&mut self, renumber_symbol: impl Fn(SymbolId) -> SymbolId) {
        match self {
            Definition::Variable(variable) => {
                variable.pointers.iter_mut().for_each(|pointer| pointer.symbol = renumber_symbol(pointer.symbol));
            }
            Definition::Alias { of, .. } => *of = renumber_symbol(*of),
            Definition::External | Definition::Kernel | Definition::Function => {}
        }
    }
}

impl Function {
    /// Returns the symbol of each [`Op::Address`] node, with duplicates.
    pub fn list_referenced_symbols(&self) -> impl Iterator<Item = SymbolId> {
        self.iter_body_nodes().filter_map(|value| match self[value].op {
            Op::Address { symbol, .. } => Some(symbol),
            _ => None,
        })
    }
}

impl Module {
    /// Removes the local functions and the external symbols that no live code or data references, and the symbols of
    /// functions that were not imported. The remaining symbols keep their order and are renumbered.
    pub fn remove_unused_functions(&mut self) {
        let Some(used) = self.find_used_symbols() else { return };
        let symbols = &mut self.info.symbols;
        let is_used = |index| used.contains(SymbolId::new(index));
        if (0..symbols.len()).all(is_used) {
            return;
        }
        let assign_index = |next: &mut usize, index| Some(std::mem::replace(next, *next + usize::from(is_used(index))));
        let new_indices: Vec<usize> = (0..symbols.len()).scan(0, assign_index).collect();
        let renumber_symbol = |symbol: SymbolId| SymbolId::new(new_indices[symbol.index()]);

        let mut old_indices = 0..;
        symbols.retain(|_| old_indices.next().is_some_and(is_used));
        symbols.iter_mut().for_each(|symbol| symbol.definition.renumber_symbols(renumber_symbol));
        let names: FxHashSet<&str> = symbols.iter().map(|symbol| &*symbol.name).collect();
        self.functions.retain(|function| names.contains(&*function.name));
        for node in self.functions.iter_mut().flat_map(|function| function.body.nodes.values_mut()) {
            if let Op::Address { symbol, .. } = &mut node.op {
                *symbol = renumber_symbol(*symbol);
            }
        }
    }

    /// Returns the symbols that are reachable from kernels, exported functions, variables and aliases, or `None` if
    /// every symbol is one of those roots.
    fn find_used_symbols(&self) -> Option<EntitySet<SymbolId>> {
        let function_indices = self.map_symbols_to_functions();
        let is_root = |&id: &SymbolId| match self.info.get_symbol(id) {
            symbol if matches!(symbol.definition, Definition::Function) => {
                symbol.binding != Binding::Local && function_indices[id.index()].is_some()
            }
            symbol => !matches!(symbol.definition, Definition::External),
        };
        let roots: Vec<SymbolId> = (0..function_indices.len()).map(SymbolId::new).filter(is_root).collect();
        if roots.len() == function_indices.len() {
            return None;
        }
        let Ok(used) = visit_reachable_symbols::<Infallible>(roots, |id, references| {
            references.extend(self.info.get_symbol(id).definition.list_referenced_symbols());
            if let Some(index) = function_indices[id.index()] {
                references.extend(self.functions[index].body.list_referenced_symbols());
            }
            Ok(())
        });
        Some(used)
    }
}

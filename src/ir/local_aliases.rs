//! Binds calls of a `linkonce_odr` or `weak_odr` function to this module's definition, through a local alias (as LLVM
//! does with `.Lname$local` for `dso_local` symbols).
//!
//! The linker keeps one object's definition under the function's name. All definitions are equivalent, but another may
//! use more registers or stack than this module's kernels allocate. So only uses of the address go through the name.

use cranelift_entity::EntityRef;

use super::{Definition, Module, Op, Symbol, Ty};
use crate::elf::{Binding, Visibility};
use crate::target::SymbolId;

impl Module {
    pub fn redirect_calls_to_local_aliases(&mut self) {
        let aliases = self.add_local_aliases();
        let bodies = self.functions.iter_mut().map(|function| &mut function.body);
        for body in bodies.filter(|body| !body.call_sites.is_empty()) {
            for block in body.blocks.keys() {
                for value in std::mem::take(&mut body.blocks[block].body) {
                    if let Op::Call(_) = body[value].op
                        && let Op::Address { symbol, offset: 0, .. } = body[body[value].args[0]].op
                        && let Some(symbol) = aliases[symbol.index()]
                    {
                        let callee = body.add_node(Op::Address { symbol, offset: 0, through_got: false }, Ty::B64, &[]);
                        body.nodes[value].args[0] = callee;
                        body.blocks[block].body.push(callee);
                    }
                    body.blocks[block].body.push(value);
                }
            }
        }
    }

    /// Adds an alias of each weak device function that is not interposable. Returns the alias of each earlier symbol.
    fn add_local_aliases(&mut self) -> Vec<Option<SymbolId>> {
        let mut aliases = Vec::new();
        for (symbol_index, function_index) in self.map_symbols_to_functions().into_iter().enumerate() {
            let (symbols, function) = (&mut self.info.symbols, function_index.map(|index| &self.functions[index]));
            let needs_alias = symbols[symbol_index].binding == Binding::Weak
                && function.is_some_and(|function| !function.is_kernel && !function.is_interposable);
            aliases.push(needs_alias.then(|| SymbolId::new(symbols.len())));
            if needs_alias {
                symbols.push(Symbol {
                    name: format!(".L{}.own", symbols[symbol_index].name),
                    binding: Binding::Local,
                    visibility: Visibility::Default,
                    definition: Definition::Alias { of: SymbolId::new(symbol_index), offset: 0 },
                });
            }
        }
        aliases
    }
}

//! Global aliases: uses are replaced by the aliasee where possible, and exported aliases become symbols.

use super::llvm::{Module, Value};
use crate::elf::Binding;

/// Replaces the uses of each alias by its aliasee, unless the linker may interpose either of the two.
pub fn resolve_aliases(module: Module) {
    for (alias, aliasee) in module.aliases() {
        if !has_symbol(alias) || !alias.is_interposable() && !find_base_object(alias).is_interposable() {
            alias.replace_uses_with(aliasee);
        }
    }
}

/// Returns the aliases that need a symbol: those that are exported or still used.
pub fn list_remaining_aliases(module: Module) -> impl Iterator<Item = Value> {
    let is_needed = |alias: Value| alias.get_binding() != Binding::Local || alias.users().next().is_some();
    module.aliases().map(|(alias, _)| alias).filter(move |&alias| has_symbol(alias) && is_needed(alias))
}

/// Whether the base object of `alias` has a symbol. An LDS variable has no address outside its kernel.
fn has_symbol(alias: Value) -> bool {
    let base_object = find_base_object(alias);
    base_object.is_function() || base_object.is_variable() && super::globals::is_in_memory(base_object)
}

/// Returns the function or variable that the alias `value` points into.
fn find_base_object(mut value: Value) -> Value {
    while !value.is_function()
        && !value.is_variable()
        && let Some(operand) = value.operands().next()
    {
        value = operand;
    }
    value
}

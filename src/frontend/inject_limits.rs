//! Writes register limits into a module as attributes, for other compilers to read.

use inkwell::attributes::AttributeLoc;

use super::{llvm, with_module};
use crate::error::Result;
use crate::options::Options;

/// Returns `source` as IR text, with each attribute in `limits` set on every kernel that does not have a lower value.
pub fn inject_limits(source: &[u8], name: &str, options: &Options, limits: &[(&str, u32)]) -> Result<Vec<u8>> {
    with_module(source, name, options, |module, _| {
        let functions = module.get_functions().zip(llvm::Module::new(module).functions());
        for (function, view) in functions.filter(|(_, view)| view.is_kernel()) {
            for &(key, limit) in limits {
                let existing_limit = view
                    .get_string_attribute(key)
                    .and_then(|existing_limit| existing_limit.parse().ok())
                    .filter(|&existing_limit: &u32| existing_limit > 0);
                let value = limit.min(existing_limit.unwrap_or(limit)).to_string();
                let attribute = module.get_context().create_string_attribute(key, &value);
                function.add_attribute(AttributeLoc::Function, attribute);
            }
        }
        Ok(module.print_to_string().to_bytes().to_vec())
    })
}

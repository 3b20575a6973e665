//! The intrinsic table: maps the name of an intrinsic to its expansion. Each submodule has the entries of one category.
//!
//! The front end handles the intrinsics that depend on pointer origins, the frame or the implicit inputs.

mod alu;
mod buffer;
mod float;
mod integer;
mod vector;
mod wave;

use std::rc::Rc;

use super::{Legalized, Operation};
use crate::error::Result;

/// Expands one call of an intrinsic.
pub type Expansion = Rc<dyn Fn(&mut dyn Operation) -> Result<Legalized>>;

/// The properties of the calling function that select among expansions.
#[derive(Clone, Copy)]
pub struct ExpansionOptions {
    /// The maximum number of work-items in a work-group.
    pub max_group_size: u32,
    /// Whether `llvm.fmuladd` must round its product.
    pub split_fmuladd: bool,
}

/// Looks up `name`, which excludes the `llvm.` prefix and the overloaded types.
pub fn find_expansion(name: &str, options: ExpansionOptions) -> Option<Expansion> {
    match name.strip_prefix("amdgcn.") {
        Some(name) => wave::find_expansion(name, options)
            .or_else(|| buffer::find_expansion(name))
            .or_else(|| alu::find_expansion(name)),
        None => float::find_expansion(name, options)
            .or_else(|| integer::find_expansion(name))
            .or_else(|| vector::find_expansion(name))
            .or_else(|| wave::find_generic_expansion(name)),
    }
}

fn make_expansion(expand: impl Fn(&mut dyn Operation) -> Result<Legalized> + 'static) -> Expansion {
    Rc::new(expand)
}

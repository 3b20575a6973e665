//! The module-level information that the import of one function's body needs.

use std::cell::RefCell;

use super::globals::Globals;
use super::llvm::{DataLayout, Value};
use crate::ir::SourceMap;
use crate::legalize::FloatMode;
use crate::legalize::arguments::{ArgumentLayout, KernelSources};
use crate::legalize::lds::{KernelLdsLayout, LdsAddress, ModuleLdsLayout};
use crate::metadata::CodeObjectVersion;
use crate::target::{SourceLine, Subtarget, SymbolId};

pub struct FunctionContext<'a> {
    pub function: Value,
    /// `None` in a device function.
    pub kernel: Option<KernelContext<'a>>,
    pub target: &'a Subtarget,
    pub layout: DataLayout<'a>,
    pub version: CodeObjectVersion,
    /// The maximum number of work-items in a work-group.
    pub max_group_size: u32,
    /// The work-group size in each dimension, if `!reqd_work_group_size` fixes it.
    pub required_group_size: Option<[u32; 3]>,
    pub float_mode: FloatMode,
    /// Whether multiplications and additions may be fused regardless of their fast-math flags.
    pub contract_floats: bool,
    /// Whether `llvm.fmuladd` must round its product.
    pub split_fmuladd: bool,
    pub keep_labels: bool,
    /// `None` if `function` has no debug information.
    pub sources: Option<&'a RefCell<SourceMap>>,
    pub lds: &'a ModuleLdsLayout,
    pub globals: &'a Globals,
}

#[derive(Clone, Copy)]
pub struct KernelContext<'a> {
    /// Parameter `i` is `arguments.arguments[i]`.
    pub arguments: &'a ArgumentLayout,
    pub sources: KernelSources,
    pub lds: &'a KernelLdsLayout,
}

/// How code obtains the address of a global value.
#[derive(Clone, Copy, Debug)]
pub enum GlobalLocation {
    Lds(LdsAddress),
    Symbol { symbol: SymbolId, through_got: bool },
}

impl FunctionContext<'_> {
    /// Adds the source position of `value`, an instruction or a function, to `sources`, and returns its handle.
    pub fn intern_source_line(&self, value: Value) -> SourceLine {
        let Some(sources) = self.sources else { return SourceLine::default() };
        let Some((path, line, column)) = value.get_source_position() else { return SourceLine::default() };
        sources.borrow_mut().insert_position(path, line, column)
    }

    /// Returns the location of the global `value`, or `None` if this function cannot address it.
    pub fn find_global(&self, value: Value) -> Option<GlobalLocation> {
        let Some(index) = self.globals.lds_variables.get_index_of(&value) else {
            return self.globals.locations.get(&value).copied();
        };
        let address = match self.kernel {
            Some(kernel) => LdsAddress::Fixed(*kernel.lds.addresses.get(&index)?),
            None => *self.lds.device_function_addresses.get(&index)?,
        };
        Some(GlobalLocation::Lds(address))
    }
}

//! A module: its functions, and the symbols and metadata that accompany their code in the code object.

use cranelift_entity::EntityRef;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::{Function, SourceMap};
use crate::elf::{Binding, Visibility};
use crate::error::{Error, Result};
use crate::metadata::{CodeObjectVersion, FloatMode, Metadata};
use crate::target::{SourceLine, Subtarget, SymbolId};

#[derive(Clone, Debug)]
pub struct Module {
    pub target: Subtarget,
    pub info: ModuleInfo,
    /// The kernels, in the order of the note, and then the device functions.
    pub functions: Vec<FunctionDefinition>,
}

/// The parts of a code object that do not depend on code generation.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ModuleInfo {
    pub code_object_version: CodeObjectVersion,
    /// Indexed by [`SymbolId`].
    pub symbols: Vec<Symbol>,
    /// The metadata note, without the resource usage: registers, spills and scratch.
    pub note: Metadata,
    /// MIR has no source lines.
    #[serde(skip)]
    pub sources: SourceMap,
    /// Whether another object or the host can supply the callee of an indirect call. MIR holds only the resulting
    /// limits.
    #[serde(skip)]
    pub has_external_function_pointers: bool,
}

/// A kernel or a device function.
#[derive(Clone, Debug)]
pub struct FunctionDefinition {
    pub name: String,
    pub is_kernel: bool,
    /// Whether the linker may replace it with a function that is not equivalent.
    pub is_interposable: bool,
    pub attributes: Attributes,
    /// The source line of its definition.
    pub line: SourceLine,
    pub explicit_kernarg_size: u32,
    pub kernarg_align: u32,
    /// The bytes of LDS per work-group, excluding dynamic LDS.
    pub lds_size: u32,
    pub body: Function,
}

/// The function attributes that affect code generation.
#[derive(Clone, Copy, Debug)]
pub struct Attributes {
    pub num_sgpr: Option<u32>,
    /// The attribute's value, not doubled for a unified register file.
    pub num_vgpr: Option<u32>,
    pub min_waves: Option<u32>,
    /// The minimum and maximum number of work-items in a work-group.
    pub group_size: (u32, u32),
    pub mode: FloatMode,
    /// Whether `"amdgpu-agpr-alloc"="0"` declares that no callee needs AGPRs.
    pub has_no_agpr_attribute: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Symbol {
    pub name: String,
    pub binding: Binding,
    pub visibility: Visibility,
    pub definition: Definition,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Definition {
    /// Undefined: the linker or the loader resolves it.
    External,
    /// The kernel of the same name.
    Kernel,
    /// The device function of the same name.
    Function,
    Variable(Variable),
    /// The address `offset` bytes into this module's definition of `of`, which is not an alias.
    Alias {
        of: SymbolId,
        offset: u64,
    },
}

/// A variable in global or constant memory.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Variable {
    pub size: u64,
    pub align: u32,
    pub writable: bool,
    /// The section that the input specifies.
    pub section: Option<String>,
    /// The leading bytes of its initializer. The remaining bytes are zero.
    pub bytes: Vec<u8>,
    /// Sorted by offset.
    pub pointers: Vec<Pointer>,
}

/// An 8-byte field of a variable that holds the address `symbol + addend`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pointer {
    pub offset: u64,
    pub symbol: SymbolId,
    pub addend: i64,
}

impl Module {
    /// Returns, for each symbol, the index of its function in `functions`.
    pub(super) fn map_symbols_to_functions(&self) -> Vec<Option<usize>> {
        let indices_by_name: FxHashMap<&str, usize> =
            self.functions.iter().map(|function| &*function.name).zip(0..).collect();
        self.info.symbols.iter().map(|symbol| indices_by_name.get(&*symbol.name).copied()).collect()
    }
}

impl ModuleInfo {
    pub fn get_symbol(&self, id: SymbolId) -> &Symbol {
        &self.symbols[id.index()]
    }

    /// Returns the aliasee of `id` and the offset into it, or `(id, 0)` if `id` is not an alias.
    pub fn resolve_alias(&self, id: SymbolId) -> (SymbolId, u64) {
        match self.get_symbol(id).definition {
            Definition::Alias { of, offset } => (of, offset),
            _ => (id, 0),
        }
    }

    /// Whether `id` is a device function that the module defines, or an alias of one.
    pub fn is_function(&self, id: SymbolId) -> bool {
        matches!(self.get_symbol(self.resolve_alias(id).0).definition, Definition::Function)
    }

    pub fn variables(&self) -> impl Iterator<Item = &Variable> + Clone {
        self.symbols.iter().filter_map(|symbol| match &symbol.definition {
            Definition::Variable(variable) => Some(variable),
            _ => None,
        })
    }

    /// Makes each function for whose name `is_kept` is false, and its aliases, an undefined weak symbol.
    pub fn retain_functions(&mut self, is_kept: impl Fn(&str) -> bool) {
        let is_removed = |id: usize| {
            let Symbol { name, definition, .. } = self.get_symbol(self.resolve_alias(SymbolId::new(id)).0);
            matches!(definition, Definition::Kernel | Definition::Function) && !is_kept(name)
        };
        for id in (0..self.symbols.len()).filter(|&id| is_removed(id)).collect::<Vec<_>>() {
            (self.symbols[id].binding, self.symbols[id].definition) = (Binding::Weak, Definition::External);
        }
        self.note.kernels.retain(|kernel| is_kept(&kernel.name));
    }

    fn is_defined_location(&self, id: SymbolId, offset: u64) -> bool {
        match self.symbols.get(id.index()).map(|symbol| &symbol.definition) {
            Some(Definition::Kernel | Definition::Function) => offset == 0,
            Some(Definition::Variable(variable)) => offset <= variable.size,
            _ => false,
        }
    }

    /// Fails if a code object cannot represent these symbols.
    pub fn validate_symbols(&self) -> Result<()> {
        let build_error =
            |name: &str, reason: &str| Err(Error::invalid(format!("the symbol '{}' {reason}", name.escape_debug())));
        let descriptors: Vec<_> = self.note.kernels.iter().map(|kernel| format!("{}.kd", kernel.name)).collect();
        let mut defined: FxHashSet<_> = descriptors.iter().collect();
        for Symbol { name, definition, .. } in &self.symbols {
            match definition {
                _ if name.is_empty() || name.contains(['\0', char::REPLACEMENT_CHARACTER]) => {
                    return build_error(name, "has a name that is empty, contains NUL or is not UTF-8");
                }
                Definition::External => {}
                _ if !defined.insert(name) => return build_error(name, "is defined twice"),
                Definition::Variable(variable) if !variable.is_within_size_limit() => {
                    return build_error(name, &format!("is too large: {} bytes", variable.size));
                }
                Definition::Variable(variable) if !variable.is_well_formed(self.symbols.len()) => {
                    let Variable { size, align, .. } = variable;
                    let reason = format!("has a malformed value, alignment or section (size {size}, align {align})");
                    return build_error(name, &reason);
                }
                &Definition::Alias { of, offset } if !self.is_defined_location(of, offset) => {
                    let reason = format!("is an alias of a location that the module does not define ({of} + {offset})");
                    return build_error(name, &reason);
                }
                _ => {}
            }
        }
        Ok(())
    }
}

impl Variable {
    /// The maximum size of a variable that is stored in the file. A zero-filled variable is not stored.
    pub const MAX_STORED_SIZE: u64 = 1 << 31;
    const MAX_SIZE: u64 = 1 << 40;
    const MAX_ALIGN: u32 = 1 << 24;

    /// Whether the variable belongs in `.bss`.
    pub fn is_zero_filled(&self) -> bool {
        self.writable && self.bytes.is_empty() && self.pointers.is_empty() && self.section.is_none()
    }

    fn is_within_size_limit(&self) -> bool {
        self.size <= if self.is_zero_filled() { Variable::MAX_SIZE } else { Variable::MAX_STORED_SIZE }
    }

    fn is_well_formed(&self, symbol_count: usize) -> bool {
        let pointers_end = self.pointers.iter().try_fold(0, |previous_end, pointer| {
            pointer
                .offset
                .checked_add(8)
                .filter(|_| pointer.offset >= previous_end && pointer.symbol.index() < symbol_count)
        });
        pointers_end.is_some_and(|end| end.max(self.bytes.len() as u64) <= self.size)
            && self.align.is_power_of_two()
            && self.align <= Variable::MAX_ALIGN
            && !self.section.as_ref().is_some_and(|name| name.contains('\0'))
    }
}

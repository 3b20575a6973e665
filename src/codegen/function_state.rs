//! The state of a function between passes: IR, virtual machine code or physical machine code.

use cranelift_entity::EntityRef;

use super::pass::CodeForm;
use crate::error::{Error, Result};
use crate::ir::{self, ModuleInfo, Op};
use crate::mir::text::{self, Detail, ParseError};
use crate::mir::{self, Body, FunctionInfo};
use crate::target::Subtarget;

/// A kernel or device function between two passes.
#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "there is only one value for each function")]
pub enum FunctionState {
    Ir { name: String, info: FunctionInfo, body: ir::Function },
    Machine(mir::Function),
}

impl FunctionState {
    /// Parses and verifies the functions of `file`.
    pub fn parse_functions<M>(file: &text::File<M>, target: &Subtarget) -> Result<Vec<FunctionState>, ParseError> {
        file.parse_functions(target, |name, info, body| FunctionState::Ir { name, info, body }, FunctionState::Machine)
    }

    pub fn name(&self) -> &str {
        match self {
            FunctionState::Ir { name, .. } | FunctionState::Machine(mir::Function { name, .. }) => name,
        }
    }

    pub fn info(&self) -> &FunctionInfo {
        match self {
            FunctionState::Ir { info, .. } | FunctionState::Machine(mir::Function { info, .. }) => info,
        }
    }

    pub fn info_mut(&mut self) -> &mut FunctionInfo {
        match self {
            FunctionState::Ir { info, .. } | FunctionState::Machine(mir::Function { info, .. }) => info,
        }
    }

    pub(super) fn get_form(&self) -> CodeForm {
        match self {
            FunctionState::Ir { .. } => CodeForm::Ir,
            FunctionState::Machine(mir::Function { body: Body::Virtual(_), .. }) => CodeForm::Virtual,
            FunctionState::Machine(_) => CodeForm::Physical,
        }
    }

    /// Returns the error for a `consumer`, such as a pass, that does not take this form of code.
    pub fn make_form_error(&self, consumer: &str) -> Error {
        let form = match self.get_form() {
            CodeForm::Ir => "IR",
            CodeForm::Virtual => "machine code before register allocation",
            CodeForm::Physical => "machine code after register allocation",
        };
        Error::invalid(format!("{consumer} does not take {form}"))
    }

    /// For IR that was parsed from text: checks its symbols, and derives from the body the fields of `info` that a
    /// hand-written file omits.
    pub fn complete_ir_info(&mut self, module: &ModuleInfo, target: &Subtarget) -> Result<()> {
        let FunctionState::Ir { info, body, .. } = self else { return Ok(()) };
        let listed_symbols = info.symbol_uses.callees.iter().chain(&info.symbol_uses.taken_addresses).copied();
        if let Some(symbol) =
            body.list_referenced_symbols().chain(listed_symbols).find(|id| id.index() >= module.symbols.len())
        {
            return Err(Error::invalid(format!("the module has no symbol @{}", symbol.index())));
        }
        if body.origin != ir::Origin::EditedText {
            return Ok(());
        }
        info.symbol_uses = ir::collect_references(body, module);
        info.has_calls |= info.symbol_uses.has_indirect_call || !info.symbol_uses.callees.is_empty();
        let needs_dynamic_stack = |op: Op| op == Op::SetStackPointer || op == Op::StackPointer && !info.has_calls;
        info.has_dynamic_stack |= body.iter_body_nodes().any(|value| needs_dynamic_stack(body[value].op));
        info.set_convention_registers(target);
        Ok(())
    }

    /// Returns the function as one YAML document, from which compilation can resume.
    pub fn to_text(&self, target: &Subtarget, detail: Detail) -> String {
        self.format_document(target, detail, true)
    }

    /// As [`to_text`](Self::to_text), without the cached analyses of IR.
    pub(super) fn to_dump(&self, target: &Subtarget, detail: Detail) -> String {
        self.format_document(target, detail, false)
    }

    fn format_document(&self, target: &Subtarget, detail: Detail, has_analyses: bool) -> String {
        match self {
            FunctionState::Ir { name, info, body } => {
                text::print_ir_function(name, info, body, target, detail, has_analyses)
            }
            FunctionState::Machine(function) => text::print_function(function, target, detail),
        }
    }

    pub(super) fn verify_code(&self, target: &Subtarget) -> Result<(), String> {
        match self {
            FunctionState::Ir { body, .. } => ir::verify_function(body).map_err(|error| error.to_string()),
            FunctionState::Machine(function) => {
                mir::verify_function(function, target).map_err(|error| error.to_string())
            }
        }
    }
}

impl AsRef<FunctionInfo> for FunctionState {
    fn as_ref(&self) -> &FunctionInfo {
        self.info()
    }
}

//! The text form of machine IR: YAML in LLVM's style, described in `docs/mir.md`.
//!
//! The first document may hold the module-level information. Each of the others is a function.

mod function_info;
mod inline_asm;
mod live_ins;
mod llvm_syntax;
mod parse_body;
mod parse_inst;
mod precolored;
mod print_body;
mod registers;
#[cfg(test)]
mod tests;

use std::fmt::{self, Write};

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_saphyr::Spanned;

pub use print_body::{InstText, format_operand, format_virtual_inst};
pub use registers::RegName;

use self::function_info::{FrameText, InfoText};
use super::{Body, Function, FunctionInfo};
use crate::ir;
use crate::ir::text::{modifiers, parse_integer};
use crate::target::Subtarget;

const VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    Full,
    /// Omits the entries that have their default values.
    Simplified,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct ParseError {
    /// The line number, starting at 1.
    pub line: u64,
    pub message: String,
}

/// A file whose YAML is parsed. Parsing its function bodies requires a target, which may come from `module`.
pub struct File<M> {
    /// Absent from a file that holds only functions.
    pub module: Option<M>,
    /// The last pass that ran, if all the passes before it ran too.
    pub stopped_after: Option<String>,
    documents: Vec<Document<M>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Document<M> {
    version: Option<Spanned<u32>>,
    stopped_after: Option<String>,
    module: Option<M>,
    name: Option<Spanned<String>>,
    #[serde(rename = "isSSA")]
    is_ssa: Option<bool>,
    /// Liveness is always computed, so LLVM's flag and its list of live-ins have no effect.
    #[serde(rename = "tracksRegLiveness")]
    _tracks_reg_liveness: Option<bool>,
    #[serde(rename = "liveins")]
    _live_ins: Option<Vec<IgnoredAny>>,
    #[serde(default)]
    registers: Vec<llvm_syntax::RegisterDeclaration>,
    frame_info: Option<FrameText>,
    machine_function_info: Option<InfoText>,
    /// The cached analyses of a body that is IR.
    analyses: Option<String>,
    body: Option<Spanned<String>>,
    /// The number of the document's first line.
    #[serde(skip)]
    line: u64,
}

/// The key that all versions share, so that the error for a newer file names its version and not an unknown key.
#[derive(Deserialize)]
struct VersionHeader {
    version: Option<Spanned<u32>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Header<'a, M> {
    version: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    stopped_after: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    module: Option<&'a M>,
}

/// Returns the first YAML document of a file.
pub fn print_header<M: Serialize>(module: Option<&M>, stopped_after: Option<&str>) -> String {
    format!("---\n{}...\n", format_yaml(&Header { version: VERSION, stopped_after, module }))
}

/// Returns the YAML document of `function`.
pub fn print_function(function: &Function, target: &Subtarget, detail: Detail) -> String {
    let mut text = String::new();
    write_function(&mut text, function, target, detail).expect("writing to a String cannot fail");
    text
}

/// Returns a YAML document whose body is IR. Resuming from it reproduces the same code only with `has_analyses`.
pub fn print_ir_function(
    name: &str,
    info: &FunctionInfo,
    function: &ir::Function,
    target: &Subtarget,
    detail: Detail,
    has_analyses: bool,
) -> String {
    let body = function.to_string();
    let analyses = has_analyses.then(|| ("analyses", ir::text::print_analyses(function, &body)));
    let write_document = |out: &mut String| {
        write_name(out, name)?;
        function_info::write_info(out, info, target, detail)?;
        for (key, lines) in analyses.into_iter().chain([("body", body)]) {
            write_entry(out, 0, key, '|')?;
            lines.lines().try_for_each(|line| writeln!(out, "  {line}"))?;
        }
        writeln!(out, "...")
    };
    let mut text = String::new();
    write_document(&mut text).expect("writing to a String cannot fail");
    text
}

/// Writes the start of a document and its `name` entry.
fn write_name(out: &mut String, name: &str) -> fmt::Result {
    let unquoted = format_yaml(&name);
    let scalar = if unquoted.trim_end() == name { unquoted } else { format_yaml(&serde_saphyr::DoubleQuoted(name)) };
    writeln!(out, "---")?;
    write_entry(out, 0, "name", scalar.trim_end())
}

fn write_function(out: &mut String, function: &Function, target: &Subtarget, detail: Detail) -> fmt::Result {
    write_name(out, &function.name)?;
    let is_ssa = matches!(function.body, Body::Virtual(_));
    if is_ssa || detail == Detail::Full {
        write_entry(out, 0, "isSSA", is_ssa)?;
    }
    function_info::write_info(out, &function.info, target, detail)?;
    write_entry(out, 0, "body", '|')?;
    print_body::write_body(out, &function.body, detail)?;
    writeln!(out, "...")
}

fn format_yaml(value: &impl Serialize) -> String {
    serde_saphyr::to_string(value).expect("the value is serializable as YAML")
}

/// Writes `key: value` at the nesting level `depth`, with `value` aligned as in LLVM's MIR.
fn write_entry(out: &mut String, depth: usize, key: &str, value: impl fmt::Display) -> fmt::Result {
    writeln!(
        out,
        "{:indent$}{key}:{:padding$}{value}",
        "",
        "",
        indent = 2 * depth,
        padding = 16usize.saturating_sub(key.len()).max(1)
    )
}

pub fn parse<M: DeserializeOwned>(text: &str) -> Result<File<M>, ParseError> {
    let spanned = read_documents::<Spanned<Document<M>>>(text).map_err(|error| {
        let documents = read_documents::<VersionHeader>(text).unwrap_or_default();
        documents
            .iter()
            .find_map(|document| check_version(&document.version).err())
            .or_else(|| detect_embedded_ir(text))
            .unwrap_or(error)
    })?;
    let mut file = File { module: None, stopped_after: None, documents: Vec::new() };
    for (index, spanned) in spanned.into_iter().enumerate() {
        let mut document = Document { line: get_line(&spanned), ..spanned.value };
        check_version(&document.version)?;
        if document.module.is_some() || document.stopped_after.is_some() {
            if index > 0 || document.version.is_none() {
                let message = "`module` and `stoppedAfter` belong in the first document, with a `version`";
                return Err(ParseError::at(document.line, message));
            }
            (file.module, file.stopped_after) = (document.module.take(), document.stopped_after.take());
        }
        let has_function = document.name.is_some() || document.body.is_some();
        if has_function || document.version.is_none() {
            file.documents.push(document);
        }
    }
    Ok(file)
}

/// Returns an error if `text` has the IR document with which LLVM's MIR files may start.
fn detect_embedded_ir(text: &str) -> Option<ParseError> {
    let (line, _) = (1..).zip(text.lines()).find(|(_, line)| line.trim_end() == "--- |")?;
    Some(ParseError::at(line, "an embedded LLVM IR module is not supported; remove this document"))
}

fn read_documents<T: DeserializeOwned>(text: &str) -> Result<Vec<T>, ParseError> {
    // A module's data may be large. Only aliases can expand a small file, and they keep their default limits.
    let budget = serde_saphyr::budget! {
        max_events: usize::MAX, max_nodes: usize::MAX, max_documents: usize::MAX, max_total_scalar_bytes: usize::MAX,
    };
    let options = serde_saphyr::options! { budget: budget, with_snippet: false };
    serde_saphyr::from_multiple_with_options(text, options).map_err(|error| {
        let message = error.to_string();
        let message = message.rsplit_once(" at line ").map_or(message.as_str(), |(message, _)| message);
        ParseError::at(error.location().map_or(1, |location| location.line()), message.replace(char::is_control, " "))
    })
}

fn check_version(version: &Option<Spanned<u32>>) -> Result<(), ParseError> {
    match version {
        Some(found) if found.value != VERSION => Err(ParseError::at(
            get_line(found),
            format!("MIR version {} is not supported; expected {VERSION}", found.value),
        )),
        _ => Ok(()),
    }
}

impl<M> File<M> {
    /// Parses and verifies each function, and converts it with `from_ir` or `from_machine`.
    pub fn parse_functions<T>(
        &self,
        target: &Subtarget,
        from_ir: impl Fn(String, FunctionInfo, ir::Function) -> T,
        from_machine: impl Fn(Function) -> T,
    ) -> Result<Vec<T>, ParseError> {
        let mut names = rustc_hash::FxHashSet::default();
        let functions = self.documents.iter().map(|document| {
            let (name, text) = document.get_name_and_body()?;
            let function = if ir::text::is_ir_body(&text.value) {
                let (info, function) = document.parse_ir(text, target)?;
                from_ir(name.clone(), info, function)
            } else {
                let (function, line_table) = document.parse_machine_function(target)?;
                super::verify_function(&function, &function.info.get_subtarget(target)).map_err(|error| {
                    ParseError::at(line_table.get_line(error.point).unwrap_or(document.line), error.kind.to_string())
                })?;
                from_machine(function)
            };
            match names.insert(name) {
                true => Ok(function),
                false => Err(ParseError::at(document.line, format!("the function {name:?} is defined twice"))),
            }
        });
        functions.collect()
    }

    /// Parses and verifies the functions of a file that holds no IR.
    #[cfg(test)]
    pub fn parse_machine_functions(&self, target: &Subtarget) -> Result<Vec<Function>, ParseError> {
        self.parse_functions(target, |name, _, _| panic!("{name} is IR"), std::convert::identity)
    }

    #[cfg(test)]
    pub fn parse_unverified_functions(&self, target: &Subtarget) -> Vec<Function> {
        self.documents.iter().map(|document| document.parse_machine_function(target).unwrap().0).collect()
    }
}

impl<M> Document<M> {
    fn get_name_and_body(&self) -> Result<(&String, &Spanned<String>), ParseError> {
        let create_error = |key| ParseError::at(self.line, format!("the function has no `{key}`"));
        let name = self.name.as_ref().filter(|name| !name.value.is_empty()).ok_or_else(|| create_error("name"))?;
        Ok((&name.value, self.body.as_ref().ok_or_else(|| create_error("body"))?))
    }

    fn parse_ir(&self, text: &Spanned<String>, target: &Subtarget) -> Result<(FunctionInfo, ir::Function), ParseError> {
        let info = function_info::parse_info(self.frame_info.as_ref(), self.machine_function_info.as_ref(), target)?;
        super::verify::check_info(&info, target).map_err(|error| ParseError::at(self.line, error.kind.to_string()))?;
        let function = ir::text::parse_function(text.value.trim_start(), self.analyses.as_deref(), target)
            .map_err(|error| ParseError::at(get_line(text) + error.line_index as u64, error.message))?;
        Ok((info, function))
    }

    fn parse_machine_function(&self, target: &Subtarget) -> Result<(Function, parse_body::LineTable), ParseError> {
        let (name, text) = self.get_name_and_body()?;
        let mut info =
            function_info::parse_info(self.frame_info.as_ref(), self.machine_function_info.as_ref(), target)?;
        let translated =
            llvm_syntax::translate_body(&text.value, get_line(text), self.is_ssa, &self.registers, target)?;
        let (mut body, line_table) = parse_body::parse_body(&translated, self.is_ssa)?;
        if let Body::Virtual(function) = &mut body {
            precolored::set_call_clobbers(function, target);
            live_ins::infer_inputs(&mut info, self.machine_function_info.as_ref(), &function.inputs, target);
        }
        Ok((Function { name: name.clone(), info, body }, line_table))
    }
}

impl ParseError {
    fn at(line: u64, message: impl Into<String>) -> Self {
        ParseError { line: line.max(1), message: message.into() }
    }
}

fn get_line<T>(spanned: &Spanned<T>) -> u64 {
    spanned.referenced.line()
}

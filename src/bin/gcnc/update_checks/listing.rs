//! Splits gcnc's output into functions, and converts their lines into FileCheck patterns.

use std::collections::HashMap;
use std::sync::LazyLock;

use indexmap::IndexMap;
use regex_lite::{Captures, Regex};

/// The FileCheck patterns of one function.
#[derive(PartialEq, Eq)]
pub struct FunctionPatterns {
    pub label: String,
    /// One for each line; empty for an empty line.
    pub body: Vec<String>,
    /// Whether `body` starts on the line after `label`.
    pub is_body_adjacent: bool,
}

static VIRTUAL_REGISTER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"%[0-9]+\b").expect("the pattern is valid"));

/// Returns the functions of an assembly listing, or of IR or MIR text, by name and in order.
pub fn split_functions(listing: &str) -> IndexMap<String, FunctionPatterns> {
    let mut functions = IndexMap::new();
    let mut lines = listing.lines();
    while let Some(line) = lines.next() {
        let symbol = line.trim_start().strip_prefix(".type").and_then(|rest| rest.trim().strip_suffix(",@function"));
        if let Some(symbol) = symbol {
            // An alias has a type but no label.
            let label = format!("{symbol}:");
            if lines.clone().next() == Some(&label) {
                let body = lines.by_ref().skip(1).take_while(|line| !line.starts_with(".Lfunc_end"));
                let (label, body) = (make_label_pattern(&label, listing), body.map(escape_line).collect());
                functions.insert(unquote_name(symbol), FunctionPatterns { label, body, is_body_adjacent: true });
            }
        } else if let Some(name) = line.strip_prefix("name: ") {
            let body = lines.by_ref().skip_while(|line| !line.starts_with("body:")).skip(1);
            let body = capture_virtual_registers(body.take_while(|&line| line != "...").map(escape_line).collect());
            let label = make_label_pattern(&format!("name: {}", name.trim()), listing);
            functions.insert(unquote_name(name), FunctionPatterns { label, body, is_body_adjacent: false });
        }
    }
    functions
}

pub fn unquote_name(name: &str) -> String {
    name.trim().trim_matches(['"', '\'']).into()
}

/// FileCheck matches substrings, so `label` is anchored if an earlier line of `listing` also contains it.
fn make_label_pattern(label: &str, listing: &str) -> String {
    let mut lines = listing.lines().map(|line| (line, line.split_whitespace().collect::<Vec<_>>().join(" ")));
    let first_match = lines.find(|(_, canonical)| canonical.contains(label));
    let is_unambiguous = first_match.is_some_and(|(line, canonical)| canonical == label && line == line.trim_start());
    if is_unambiguous { escape_line(label) } else { format!("{{{{^}}}}{}{{{{$}}}}", escape_line(label)) }
}

fn escape_line(line: &str) -> String {
    line.trim_end().replace('\t', "  ").replace("{{", "{{[{][{]}}").replace("[[", r"{{\[\[}}")
}

/// Replaces each virtual register by a FileCheck variable that is named after the opcode that defines it, so that the
/// checks are independent of the numbering.
fn capture_virtual_registers(lines: Vec<String>) -> Vec<String> {
    let mut opcodes: HashMap<&str, String> = HashMap::new();
    for (results, operation) in lines.iter().filter_map(|line| line.split_once(" = ")) {
        let opcode = operation.split(|character: char| !character.is_ascii_alphanumeric() && character != '_').next();
        let opcode = opcode.filter(|opcode| opcode.starts_with(char::is_alphabetic));
        if let Some(opcode) = opcode {
            let registers = VIRTUAL_REGISTER.find_iter(results);
            opcodes.extend(registers.map(|register| (register.as_str(), opcode.to_ascii_uppercase())));
        }
    }
    let mut variables: HashMap<String, String> = HashMap::new();
    let mut definition_counts: HashMap<&str, usize> = HashMap::new();
    let mut capture_register = |captures: &Captures| {
        if let Some(variable) = variables.get(&captures[0]) {
            return format!("[[{variable}]]");
        }
        let opcode = opcodes.get(&captures[0]).map_or("INPUT", String::as_str);
        let count = definition_counts.entry(opcode).or_default();
        let variable = format!("{opcode}_{count}");
        *count += 1;
        variables.insert(captures[0].into(), variable.clone());
        format!("[[{variable}:%[0-9]+]]")
    };
    lines.iter().map(|line| VIRTUAL_REGISTER.replace_all(line, &mut capture_register).into()).collect()
}

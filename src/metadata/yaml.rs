//! The note as YAML, in the dialect that LLVM prints and its assembler reads.

use std::fmt::Write;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Metadata;
use super::note::build_note_error;
use crate::error::{Error, Result};

impl Metadata {
    pub(crate) fn to_yaml(&self) -> Result<String> {
        let mut text = String::from("---\n");
        write_value(&mut text, &serde_json::to_value(self).map_err(Error::internal)?, 0);
        text.push_str("...\n");
        Ok(text)
    }

    pub(crate) fn from_yaml(text: &str) -> Result<Metadata> {
        parse_yaml(text)
    }
}

pub(super) fn parse_yaml<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_saphyr::from_str(text).map_err(|error| build_note_error(error.without_snippet()))
}

/// Writes `value` as complete lines at `indent`. The first line is already indented.
fn write_value(output: &mut String, value: &Value, indent: usize) {
    let start_line = |output: &mut String, index: usize| {
        if index > 0 {
            output.extend(std::iter::repeat_n(' ', indent));
        }
    };
    match value {
        Value::Object(map) => {
            for (index, (key, item)) in map.iter().enumerate() {
                start_line(output, index);
                let _ = if item.as_array().is_some_and(|items| !items.is_empty()) {
                    write!(output, "{key}:\n{:1$}", "", indent + 2)
                } else {
                    write!(output, "{key}: {:1$}", "", 15usize.saturating_sub(key.len()))
                };
                write_value(output, item, indent + 2);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                start_line(output, index);
                output.push_str("- ");
                write_value(output, item, indent + 2);
            }
        }
        Value::String(text) => {
            let tag = if needs_tag(text) { "!str " } else { "" };
            let _ = writeln!(output, "{tag}{}", quote_scalar(text));
        }
        scalar => {
            let _ = writeln!(output, "{scalar}");
        }
    }
}

/// Whether `text` needs a `!str` tag: without one, LLVM infers a scalar's type from its text even inside quotes.
fn needs_tag(text: &str) -> bool {
    const KEYWORDS: [&str; 11] = ["y", "n", "yes", "no", "true", "false", "on", "off", "null", "~", ""];
    let digits = text.trim_start().trim_start_matches(['+', '-']).to_ascii_lowercase();
    KEYWORDS.iter().any(|word| text.eq_ignore_ascii_case(word))
        || digits.parse::<f64>().is_ok()
        || ["0x", "0b", "0o", "nan(", ".inf", ".nan"].iter().any(|prefix| digits.starts_with(prefix))
}

/// Returns `text` as a YAML scalar, quoted if necessary.
pub(super) fn quote_scalar(text: &str) -> String {
    let mut output = String::new();
    // The text passes through the assembler's lexer, which removes comments and matches quotes at any position.
    let needs_escape =
        |character: char| !character.is_ascii() || character.is_control() || ";#/'\"".contains(character);
    if text.contains(needs_escape) {
        output.push('"');
        for character in text.chars() {
            let _ = match character {
                '\u{10000}'.. => write!(output, "\\U{:08X}", character as u32),
                _ if character == '\\' || needs_escape(character) => write!(output, "\\u{:04X}", character as u32),
                _ => output.write_char(character),
            };
        }
        output.push('"');
    } else if needs_tag(text)
        || text.starts_with([' ', '-', ','])
        || text.ends_with(' ')
        || text.contains(|character: char| !character.is_ascii_alphanumeric() && !"_-^., ".contains(character))
    {
        let _ = write!(output, "'{text}'");
    } else {
        output.push_str(text);
    }
    output
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::metadata::{Argument, Kernel};

    #[test]
    fn names_that_need_quoting_round_trip() {
        let names = ["true", "12", "0x1F", "n", "null", "", " a", "a: b", "it's \"x\"", "a\\n\n;", "é😀", "- x", "1e3"];
        let args = names.iter().map(|&name| Argument { name: Some(name.into()), ..Argument::default() }).collect();
        let note = Metadata { kernels: vec![Kernel { args, ..Kernel::default() }], ..Metadata::default() };
        assert_eq!(Metadata::from_yaml(&note.to_yaml().unwrap()).unwrap(), note);
    }
}

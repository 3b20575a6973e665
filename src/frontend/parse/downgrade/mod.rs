//! Reads the IR of LLVM 23 and later with LLVM 22.
//!
//! [`rewrite_text`] replaces the tokens that LLVM 22 cannot parse. It removes only hints and guarantees, without which
//! a program has the same results; any other construct that has no equivalent is an error. [`downgrade_module`] then
//! translates what LLVM 22 parses but does not interpret.

mod bitcode;
mod floats;
mod lexer;
mod module;
#[cfg(test)]
mod tests;

use std::ops::Range;

use inkwell::context::Context;
use rustc_hash::FxHashMap;

pub use bitcode::explain_bitcode_error;
use floats::FloatType;
use lexer::{Lexer, Token};
pub use module::{downgrade_module, read_triple_gpu, save_triple_gpu};

use crate::error::{Error, Result};
use crate::source;

/// The length of the prefix of a text in which [`has_newer_triple`] searches.
const HEADER_BYTES: usize = 1024;

const FAST_MATH_FLAGS: [&[u8]; 8] = [b"fast", b"nnan", b"ninf", b"nsz", b"arcp", b"contract", b"afn", b"reassoc"];

/// Whether `text` starts with a triple of LLVM 23 or later, so that parsing it unchanged is likely to fail.
pub fn has_newer_triple(text: &[u8]) -> bool {
    const PATTERN: &[u8] = b"triple = \"amdgpu";
    text[..text.len().min(HEADER_BYTES)].windows(PATTERN.len()).any(|window| window == PATTERN)
}

/// A replaced range of the original text, and the range of its replacement in the rewritten text.
struct Edit {
    original: Range<usize>,
    rewritten: Range<usize>,
}

/// IR text in the syntax of LLVM 22.
#[derive(Default)]
pub struct RewrittenText {
    pub text: Vec<u8>,
    /// In ascending order.
    edits: Vec<Edit>,
}

impl RewrittenText {
    /// Returns the offset in the original text of the byte at `offset`, or of the token that it replaces.
    fn find_original_offset(&self, offset: usize) -> usize {
        match self.edits[..self.edits.partition_point(|edit| edit.rewritten.start <= offset)].last() {
            None => offset,
            Some(edit) if offset < edit.rewritten.end => edit.original.start,
            Some(edit) => edit.original.end + (offset - edit.rewritten.end),
        }
    }

    /// Converts LLVM's `diagnostic` about this text, which follows the file name and starts with `:LINE:COLUMN: `, to
    /// an error about `original`. Returns `None` if it has no position.
    pub fn relocate_diagnostic(&self, diagnostic: &str, original: &[u8], name: &str) -> Option<Error> {
        let (position, message) = diagnostic.lines().next()?.strip_prefix(':')?.split_once(": ")?;
        let (line, column) = position.split_once(':')?;
        let [line_index, column_index] = [line, column].map(|number| number.parse::<usize>().ok()?.checked_sub(1));
        let preceding_lines = self.text.split_inclusive(|&byte| byte == b'\n').take(line_index?);
        let offset = preceding_lines.map(<[u8]>::len).sum::<usize>() + column_index?;
        let offset = self.find_original_offset(offset).min(original.len());
        Some(source::create_syntax_error_with_column(original, name, offset, message))
    }
}

/// Rewrites `source` in the syntax of LLVM 22. Returns `None` if no token changes. `name` is for messages.
pub fn rewrite_text(context: &Context, source: &[u8], name: &str) -> Result<Option<RewrittenText>> {
    let mut rewriter = Rewriter {
        context,
        source,
        name,
        lexer: Lexer::new(source),
        output: RewrittenText::default(),
        converted_literals: FxHashMap::default(),
    };
    rewriter.rewrite_tokens()?;
    let mut output = rewriter.output;
    let Some(last_edit) = output.edits.last() else { return Ok(None) };
    output.text.extend_from_slice(&source[last_edit.original.end..]);
    Ok(Some(output))
}

struct Rewriter<'a> {
    context: &'a Context,
    source: &'a [u8],
    name: &'a str,
    lexer: Lexer<'a>,
    /// The rewritten text up to the end of the last edit.
    output: RewrittenText,
    converted_literals: FxHashMap<(FloatType, &'a [u8]), Option<String>>,
}

impl Rewriter<'_> {
    fn rewrite_tokens(&mut self) -> Result<()> {
        // A literal has the last float type before it, not counting those in closed parentheses. After an alias such as
        // `%t = type float`, which LLVM never prints, that rule does not hold, and literals are left to the parser.
        let (mut float_type, mut has_float_alias) = (None, false);
        // For each open parenthesis, the token before it and `float_type` at that point.
        let mut open_parentheses: Vec<(&[u8], Option<FloatType>)> = Vec::new();
        // Whether the current attribute list has `denormal_fpenv`, which overrides the older string attributes.
        let mut has_denormal_attribute = false;
        let mut previous = Token { text: b"", start: 0 };
        while let Some(token) = self.lexer.next() {
            let is_argument_of = |keyword: &[u8]| open_parentheses.last().is_some_and(|open| open.0 == keyword);
            match token.text {
                b"denormal_fpenv" => {
                    self.rewrite_denormal_mode(token)?;
                    has_denormal_attribute = true;
                }
                b"{" | b"}" | b"define" | b"declare" => has_denormal_attribute = false,
                br#""denormal-fp-math""# | br#""denormal-fp-math-f32""# if has_denormal_attribute => {
                    if self.lexer.consume_token(b"=") && self.lexer.next().is_some() {
                        self.replace_from(token, "");
                    }
                }
                [b'%' | b'@' | b'!' | b'"', ..] | b"," | b"=" => {}
                b"(" => open_parentheses.push((previous.text, float_type)),
                b")" => float_type = open_parentheses.pop().and_then(|open| open.1),
                b"target_mem:" if is_argument_of(b"memory") => self.rewrite_target_memory(token),
                b"dialect:" if is_argument_of(b"!DICompileUnit") && previous.text == b"," => {
                    self.lexer.next();
                    self.replace_from(previous, "");
                }
                text if floats::is_literal_candidate(text) => {
                    if let Some(ty) = float_type.filter(|_| !has_float_alias) {
                        self.rewrite_literal(token, ty)?;
                    }
                }
                text => match FloatType::from_keyword(text) {
                    Some(ty) => {
                        float_type = Some(ty);
                        has_float_alias |= previous.text == b"type";
                    }
                    None => self.rewrite_keyword(token)?,
                },
            }
            previous = token;
        }
        Ok(())
    }

    fn rewrite_keyword(&mut self, token: Token) -> Result<()> {
        match token.text {
            // An attribute group must not become empty, so these become string attributes, which have no effect.
            b"flatten" | b"noipa" | b"nooutline" => {
                self.replace_from(token, &format!("\"{}\"", token.text.escape_ascii()));
            }
            b"nofreeobj" => self.replace_from(token, ""),
            // Without its size, `dead_on_return` would apply to more bytes.
            b"dead_on_return" | b"prefalign" => {
                if self.lexer.consume_argument().is_some() {
                    self.replace_from(token, "");
                }
            }
            b"sitofp" | b"uitofp" => self.remove_flags(&FAST_MATH_FLAGS),
            b"addrspacecast" => self.remove_flags(&[b"nonnull"]),
            b"elementwise" => return Err(self.build_unsupported_error(token, "the atomic flag")),
            b"fmaximumnum" | b"fminimumnum" => return Err(self.build_unsupported_error(token, "the atomic operation")),
            [b'b', width @ ..] if !width.is_empty() && width.iter().all(u8::is_ascii_digit) => {
                return Err(self.build_unsupported_error(token, "the byte type"));
            }
            _ => {}
        }
        Ok(())
    }

    fn rewrite_literal(&mut self, token: Token, ty: FloatType) -> Result<()> {
        if matches!(&token.text[1..], b"nan" | b"snan") {
            self.lexer.consume_argument();
        }
        let literal = &self.source[token.start..self.lexer.offset()];
        let replacement = match self.converted_literals.get(&(ty, literal)) {
            Some(replacement) => replacement.clone(),
            None => {
                let replacement = floats::convert_literal(self.context, ty, &String::from_utf8_lossy(literal));
                let replacement = replacement.map_err(|message| self.build_error(token, &message))?;
                self.converted_literals.insert((ty, literal), replacement.clone());
                replacement
            }
        };
        if let Some(replacement) = replacement {
            self.replace_from(token, &replacement);
        }
        Ok(())
    }

    /// Rewrites `denormal_fpenv(MODES, float: MODES)`, of which either argument is optional, as string attributes.
    fn rewrite_denormal_mode(&mut self, keyword: Token) -> Result<()> {
        let Some(attributes) = parse_denormal_arguments(&mut self.lexer) else {
            let message = "expected denormal_fpenv(OUTPUT|INPUT, float: OUTPUT|INPUT), where each mode is ieee, \
                           preservesign, positivezero or dynamic";
            return Err(self.build_error(keyword, message));
        };
        self.replace_from(keyword, &attributes);
        Ok(())
    }

    /// Rewrites `target_mem: ACCESS`, which stands for every target-specific location.
    fn rewrite_target_memory(&mut self, location: Token) {
        if let Some(access) = self.lexer.next() {
            let access = String::from_utf8_lossy(access.text);
            self.replace_from(location, &format!("target_mem0: {access}, target_mem1: {access}"));
        }
    }

    fn remove_flags(&mut self, flags: &[&[u8]]) {
        while let Some(flag) = self.lexer.consume_if(|text| flags.contains(&text)) {
            self.replace_from(flag, "");
        }
    }

    /// Replaces the tokens from `first` to the last one that was consumed.
    fn replace_from(&mut self, first: Token, replacement: &str) {
        let RewrittenText { text, edits } = &mut self.output;
        text.extend_from_slice(&self.source[edits.last().map_or(0, |edit| edit.original.end)..first.start]);
        let rewritten = text.len()..text.len() + replacement.len();
        text.extend_from_slice(replacement.as_bytes());
        edits.push(Edit { original: first.start..self.lexer.offset(), rewritten });
    }

    fn build_error(&self, token: Token, message: &str) -> Error {
        source::create_syntax_error_with_column(self.source, self.name, token.start, message)
    }

    fn build_unsupported_error(&self, token: Token, description: &str) -> Error {
        let keyword = String::from_utf8_lossy(token.text);
        self.build_error(token, &format!("{description} '{keyword}' of LLVM 23 and later is not supported"))
    }
}

/// Consumes the arguments of `denormal_fpenv`, and returns the equivalent string attributes.
fn parse_denormal_arguments(lexer: &mut Lexer) -> Option<String> {
    let parse_mode = |lexer: &mut Lexer| match lexer.next()?.text {
        b"ieee" => Some("ieee"),
        b"preservesign" => Some("preserve-sign"),
        b"positivezero" => Some("positive-zero"),
        b"dynamic" => Some("dynamic"),
        _ => None,
    };
    let parse_modes = |lexer: &mut Lexer| {
        let output = parse_mode(lexer)?;
        let input = if lexer.consume_token(b"|") { parse_mode(lexer)? } else { output };
        Some((output, input))
    };
    let consume_f32_label = |lexer: &mut Lexer| {
        lexer.consume_token(b"float:") || lexer.consume_token(b"float") && lexer.consume_token(b":")
    };
    lexer.consume_if(|text| text == b"(")?;
    let ((output, input), (f32_output, f32_input)) = if consume_f32_label(lexer) {
        (("ieee", "ieee"), parse_modes(lexer)?)
    } else {
        let default_modes = parse_modes(lexer)?;
        match lexer.consume_token(b",") {
            false => (default_modes, default_modes),
            true if consume_f32_label(lexer) => (default_modes, parse_modes(lexer)?),
            true => return None,
        }
    };
    lexer.consume_if(|text| text == b")")?;
    Some(format!(r#""denormal-fp-math"="{output},{input}" "denormal-fp-math-f32"="{f32_output},{f32_input}""#))
}

//! The size limit of an input, and the format of syntax errors.

use crate::error::{Error, ErrorKind, Result};

/// The largest LLVM IR or MIR that gcnc reads, in bytes.
pub const MAX_INPUT_BYTES: usize = 256 << 20;

/// The maximum number of bytes of a line that a message shows on either side of the caret.
const CONTEXT_BYTES: usize = 120;

/// Removes a UTF-8 byte-order mark.
pub fn strip_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

/// Returns `source` without its byte-order mark. Fails if it exceeds [`MAX_INPUT_BYTES`].
pub fn validate_input<'a>(source: &'a [u8], name: &str) -> Result<&'a [u8]> {
    if source.len() > MAX_INPUT_BYTES {
        return Err(Error::invalid(format!("{name} is larger than the limit of {} MiB", MAX_INPUT_BYTES >> 20)));
    }
    Ok(strip_bom(source))
}

/// Returns an error that shows the line of the byte at `offset`, with a caret under it.
pub fn create_syntax_error(source: &[u8], name: &str, offset: usize, message: &str) -> Error {
    format_syntax_error(source, name, offset, false, message)
}

/// Like [`create_syntax_error`], with the column after the line number, as in LLVM's diagnostics.
#[cfg(feature = "llvm")]
pub fn create_syntax_error_with_column(source: &[u8], name: &str, offset: usize, message: &str) -> Error {
    format_syntax_error(source, name, offset, true, message)
}

fn format_syntax_error(source: &[u8], name: &str, offset: usize, shows_column: bool, message: &str) -> Error {
    let (before, after) = source.split_at(offset);
    let line = 1 + before.iter().filter(|&&byte| byte == b'\n').count();
    let prefix = before.rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
    let column = if shows_column { format!(":{}", prefix.len() + 1) } else { String::new() };
    let suffix = after.split(|&byte| byte == b'\n').next().unwrap_or_default();
    let decode_text = |bytes| String::from_utf8_lossy(bytes).replace(char::is_control, " ");
    let prefix = decode_text(&prefix[prefix.len().saturating_sub(CONTEXT_BYTES)..]);
    let suffix = decode_text(&suffix[..suffix.len().min(CONTEXT_BYTES)]);
    let indent = " ".repeat(prefix.chars().count());
    ErrorKind::Syntax(format!("{name}:{line}{column}: {message}\n{prefix}{}\n{indent}^", suffix.trim_end())).into()
}

/// `line` counts from 1. The caret is under the text that `message` quotes, or else under the first token.
pub fn create_syntax_error_on_line(source: &str, name: &str, line: u64, message: &str) -> Error {
    let start: usize = source.split_inclusive('\n').take(line as usize - 1).map(str::len).sum();
    let text = source[start..].lines().next().unwrap_or_default();
    let quoted_offset = message.split(['"', '`']).nth(1).and_then(|token| text.find(token));
    create_syntax_error(
        source.as_bytes(),
        name,
        start + quoted_offset.unwrap_or(text.len() - text.trim_start().len()),
        message,
    )
}

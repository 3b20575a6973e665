//! Rejects input on which LLVM or the importer would exhaust the stack or memory.

use rustc_hash::FxHashMap;

use crate::error::{Error, Result};
use crate::frontend::llvm::{MAX_NESTING, Module, Value};
use crate::source;

/// LLVM's parser materializes every element of a `splat` or a shuffle mask, even in unused code.
const MAX_PARSED_ELEMENTS: u64 = 1 << 16;

/// The bytes that [`check_text`] handles.
static IS_DELIMITER: [bool; 256] = {
    let (mut table, delimiters, mut index) = ([false; 256], b"([{<)]}>\";/=", 0);
    while index < delimiters.len() {
        table[delimiters[index] as usize] = true;
        index += 1;
    }
    table
};

/// Checks `text` before LLVM parses it, and returns the number of types, globals and metadata nodes that it defines.
pub fn check_text(text: &[u8], name: &str) -> Result<usize> {
    let (mut depth, mut definition_count, mut rest) = (0usize, 0, text);
    let mut type_depths = FxHashMap::default();
    while let Some(skipped_count) = rest.iter().position(|&byte| IS_DELIMITER[usize::from(byte)]) {
        let (delimiter, offset) = (rest[skipped_count], text.len() - rest.len() + skipped_count);
        let build_error = |message: String| Err(source::create_syntax_error(text, name, offset, &message));
        rest = &rest[skipped_count + 1..];
        match delimiter {
            b'"' => rest = skip_terminator(rest, rest.iter().position(|&byte| byte == b'"'), 1),
            b';' => rest = skip_terminator(rest, rest.iter().position(|&byte| byte == b'\n' || byte == b'\r'), 1),
            b'/' if rest.starts_with(b"*") => {
                rest = skip_terminator(rest, rest.windows(2).position(|end| end == b"*/"), 2)
            }
            b'/' => {}
            b'=' if depth > 0 => {}
            b'=' => {
                definition_count += 1;
                if rest.trim_ascii_start().starts_with(b"type")
                    && record_type_depth(&text[..offset], rest, &mut type_depths) > MAX_NESTING
                {
                    return build_error(format!("types nest beyond the limit of {MAX_NESTING}"));
                }
            }
            b')' | b']' | b'}' | b'>' => depth = depth.saturating_sub(1),
            b'<' if parse_leading_number(rest) > MAX_PARSED_ELEMENTS => {
                return build_error(format!("the vector type is beyond the limit of {MAX_PARSED_ELEMENTS} elements"));
            }
            _ if depth == MAX_NESTING => {
                return build_error(format!("brackets nest beyond the limit of {MAX_NESTING}"));
            }
            _ => depth += 1,
        }
    }
    Ok(definition_count)
}

/// Records and returns the nesting depth of the type whose name ends `preceding_text` and whose body starts
/// `following_text`. LLVM takes time quadratic in that depth.
fn record_type_depth<'a>(
    preceding_text: &'a [u8],
    following_text: &[u8],
    depths: &mut FxHashMap<&'a [u8], usize>,
) -> usize {
    let body = following_text.split(|&byte| byte == b'\n').next().unwrap_or_default();
    // The name of a typed pointer includes its `*`, so it is not in `depths`.
    let member_names =
        body.split(|&byte| byte == b'%').filter_map(|text| text.split(|byte| b",]}".contains(byte)).next());
    let depth = 1 + member_names.filter_map(|name| depths.get(name.trim_ascii())).max().unwrap_or(&0);
    depths.insert(preceding_text.rsplit(|&byte| byte == b'%').next().unwrap_or_default().trim_ascii(), depth);
    depth
}

fn skip_terminator(text: &[u8], terminator_offset: Option<usize>, terminator_length: usize) -> &[u8] {
    terminator_offset.map_or(&[], |terminator_offset| &text[terminator_offset + terminator_length..])
}

fn parse_leading_number(text: &[u8]) -> u64 {
    let digits = text.trim_ascii_start().iter().take_while(|byte| byte.is_ascii_digit());
    digits.fold(0, |number, digit| number.saturating_mul(10).saturating_add(u64::from(digit - b'0')))
}

/// Checks the nesting depth of the constants in `module`. For text, [`check_text`] has already bounded it.
pub fn check_constants(module: Module, name: &str) -> Result<()> {
    let instructions = module.functions().flat_map(Value::blocks).flat_map(Value::instructions);
    let mut constants = instructions.chain(module.variables()).flat_map(Value::operands);
    let mut depths = FxHashMap::default();
    if constants.all(|constant| measure_depth(constant, MAX_NESTING, &mut depths).is_some()) {
        return Ok(());
    }
    Err(Error::invalid(format!("{name} has constants that nest beyond the limit of {MAX_NESTING}")))
}

/// Returns the nesting depth of the constant `value`, or `None` if it exceeds `max_depth`.
fn measure_depth(value: Value, max_depth: usize, depths: &mut FxHashMap<Value, usize>) -> Option<usize> {
    if !value.is_compound_constant() {
        return Some(0);
    }
    if let Some(&depth) = depths.get(&value) {
        return (depth <= max_depth).then_some(depth);
    }
    let max_depth = max_depth.checked_sub(1)?;
    let depth = 1 + value.operands().try_fold(0, |max_operand_depth, operand| {
        Some(measure_depth(operand, max_depth, depths)?.max(max_operand_depth))
    })?;
    depths.insert(value, depth);
    Some(depth)
}

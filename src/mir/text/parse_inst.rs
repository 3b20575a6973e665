//! Parses one instruction or phi, and the names in it.

use cranelift_entity::EntityRef;

use super::print_body::SYMBOL_PARTS;
use super::{RegName, modifiers, parse_integer, precolored, registers};
use crate::mir::{Block, RegClass, VReg, Value, VirtualFunction, VirtualInst};
use crate::target::{Bank, Flags, Mods, Opcode, Operand, SpillMark, SymbolId};

/// The exclusive bound of value numbers. Passes index tables by them, so a large number would exhaust memory.
const VALUE_LIMIT: u32 = 1 << 22;
const MAX_TUPLE_WIDTH: usize = 32;

pub type Parsed<T> = Result<T, String>;

pub enum Statement {
    Inst(VirtualInst),
    /// The result, and each argument with its predecessor block.
    Phi(Value, Vec<(Option<Value>, Block)>),
}

/// Returns the trimmed items of a comma-separated list.
pub fn split_list(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(move |_| !text.trim().is_empty())
}

pub fn format_mismatch(expected: &str, found: &str) -> String {
    format!("expected {expected}, found {found:?}")
}

pub fn parse_block(text: &str) -> Parsed<Block> {
    let number = text.strip_prefix("%bb.").and_then(|number| number.parse().ok()).filter(|&number| number < u32::MAX);
    number.map(Block::from_u32).ok_or_else(|| format_mismatch("a block such as %bb.1", text))
}

pub fn parse_value(function: &mut VirtualFunction, text: &str) -> Parsed<Value> {
    let number: Option<u32> = text.strip_prefix('%').and_then(|number| number.parse().ok());
    let number = number.ok_or_else(|| format_mismatch("a value such as %1", text))?;
    if number >= VALUE_LIMIT {
        return Err(format!("{text} is out of range: values are numbered below {VALUE_LIMIT}"));
    }
    let value = Value::from_u32(number);
    function
        .values
        .extend(std::iter::repeat_n(RegClass::SGPR, (value.index() + 1).saturating_sub(function.values.len())));
    Ok(value)
}

fn parse_tuple(function: &mut VirtualFunction, text: &str) -> Parsed<Vec<Value>> {
    let Some(list) = text.strip_prefix('[').and_then(|text| text.strip_suffix(']')) else {
        return Ok(vec![parse_value(function, text)?]);
    };
    let values = list.split_whitespace().map(|text| parse_value(function, text)).collect::<Parsed<Vec<_>>>()?;
    match values.len() {
        1..=MAX_TUPLE_WIDTH => Ok(values),
        width => Err(format!("a tuple has {width} values; expected 1 to {MAX_TUPLE_WIDTH}")),
    }
}

/// Parses `%1:vgpr` or `[%2 %3]:sgpr`.
pub fn parse_tuple_with_bank(function: &mut VirtualFunction, text: &str) -> Parsed<(Vec<Value>, Bank)> {
    let split = text.rsplit_once(':').and_then(|(values, bank)| Some((values, registers::parse_bank(bank)?)));
    let (values, bank) = split.ok_or_else(|| format_mismatch("a result such as %1:sgpr, %1:vgpr or %1:agpr", text))?;
    Ok((parse_tuple(function, values)?, bank))
}

fn parse_definition(function: &mut VirtualFunction, text: &str) -> Parsed<Vec<Value>> {
    let (values, bank) = parse_tuple_with_bank(function, text)?;
    for &value in &values {
        function.values[value] = RegClass::Reg(bank);
    }
    Ok(values)
}

/// Parses `%0 = $sgpr4`.
pub fn parse_live_in(function: &mut VirtualFunction, text: &str) -> Parsed<()> {
    let split = text.split_once('=').and_then(|(value, reg)| Some((value.trim(), registers::parse_range(reg.trim())?)));
    let (name, range) =
        split.filter(|(_, range)| range.width == 1).ok_or_else(|| format_mismatch("`%0 = $sgpr0`", text))?;
    let value = parse_value(function, name)?;
    function.values[value] = RegClass::Reg(range.first.bank());
    function.inputs.push((value, range.first));
    Ok(())
}

pub fn parse_statement(function: &mut VirtualFunction, line: &str) -> Parsed<Statement> {
    let (results, rest) = line.split_once('=').map_or(("", line), |(results, rest)| (results.trim(), rest.trim()));
    let (mnemonic, sources) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
    if mnemonic == "PHI" {
        parse_phi(function, results, sources)
    } else {
        parse_inst(function, mnemonic, results, sources).map(Statement::Inst)
    }
}

fn parse_phi(function: &mut VirtualFunction, result: &str, args: &str) -> Parsed<Statement> {
    let [result] = parse_definition(function, result)?[..] else {
        return Err(format_mismatch("one value as the result of a phi", result));
    };
    let items: Vec<&str> = split_list(args).collect();
    let args = items.chunks(2).map(|pair| match *pair {
        ["undef", predecessor] => Ok((None, parse_block(predecessor)?)),
        [arg, predecessor] => Ok((Some(parse_value(function, arg)?), parse_block(predecessor)?)),
        _ => Err(format!("the phi argument {} has no predecessor block", pair[0])),
    });
    Ok(Statement::Phi(result, args.collect::<Parsed<_>>()?))
}

fn parse_inst(function: &mut VirtualFunction, mnemonic: &str, results: &str, sources: &str) -> Parsed<VirtualInst> {
    let (name, form) = modifiers::split_suffix(mnemonic);
    let op = Opcode::from_name(&name.to_ascii_lowercase()).ok_or_else(|| format!("unknown opcode {mnemonic:?}"))?;
    let mut inst = VirtualInst::new(op, &[], &[]).with_mods(Mods { form, ..Mods::default() });
    let (modifiers, mut sources): (Vec<_>, Vec<_>) =
        split_list(sources).partition(|item| item.starts_with(char::is_alphabetic));
    let results: Vec<&str> = split_list(results).collect();
    if matches!(op, Opcode::p_asm | Opcode::p_text | Opcode::p_comment) {
        return Err(format!("{mnemonic} must be the first word of its line"));
    }
    if op.has_flag(Flags::PRECOLORED) {
        return precolored::parse_precolored_inst(function, op, &results, &sources);
    }
    if op == Opcode::s_endpgm && sources == ["0"] {
        sources.clear();
    }
    if results.len() > inst.dst.len() || sources.len() > inst.src.len() {
        return Err(format!(
            "{mnemonic} has too many operands: {} results and {} sources",
            results.len(),
            sources.len()
        ));
    }
    for modifier in modifiers {
        match SpillMark::from_name(modifier) {
            Some(mark) => inst.spill_mark = Some(mark),
            None => modifiers::parse_modifier(modifier, &mut inst.mods)?,
        }
    }
    for (index, &text) in results.iter().enumerate() {
        inst.dst[index] = match text.starts_with('$') {
            true => parse_physical_register(text, inst.get_dst_width(index))?,
            false => parse_definition(function, text).map(|values| function.create_operand(&values))?,
        };
    }
    // In reverse order, because a scalar address determines the width of the vector address before it.
    for (index, &text) in sources.iter().enumerate().rev() {
        inst.src[index] = match text.chars().next() {
            Some('$') => parse_physical_register(text, inst.get_src_width(index))?,
            Some('%') if text.starts_with("%bb") => Operand::Label(parse_block(text)?.as_u32()),
            Some('%' | '[') => parse_tuple(function, text).map(|values| function.create_operand(&values))?,
            Some('@') => parse_symbol(text).ok_or_else(|| format_mismatch("a symbol such as @1.lo(4)", text))?,
            _ => parse_constant(text, inst.get_src_type(index).bits())?,
        };
    }
    Ok(inst)
}

fn parse_physical_register(text: &str, width: u16) -> Parsed<Operand<VReg>> {
    if text == "$noreg" {
        return Ok(Operand::None);
    }
    let first = registers::parse_range(text).ok_or_else(|| format!("unknown register {text:?}"))?.first;
    match RegName::new(first, width).to_string() == text {
        true => Ok(Operand::Reg(VReg::Fixed(first))),
        false if width == 0 => Err(format!("the opcode takes no register at the position of {text}")),
        false => Err(format_mismatch(&format!("a register of {} bits", 32 * width), text)),
    }
}

/// Parses an immediate of `bits` bits. A negative number is converted to its two's complement.
fn parse_constant(text: &str, bits: u32) -> Parsed<Operand<VReg>> {
    let number = parse_integer(text).ok_or_else(|| format_mismatch("an operand", text))?;
    let range = 1i128 << bits;
    match (-range / 2..range).contains(&number) {
        true => Ok(Operand::Imm(number.rem_euclid(range) as u64)),
        false if bits == 0 => Err(format!("the opcode takes no source at the position of {text}")),
        false => Err(format!("{text} does not fit an operand of {bits} bits")),
    }
}

fn parse_symbol(text: &str) -> Option<Operand<VReg>> {
    let (symbol, rest) = text.strip_prefix('@')?.split_once('.')?;
    let (part, addend) = rest.strip_suffix(')')?.split_once('(')?;
    Some(Operand::Symbol {
        symbol: SymbolId::from_u32(symbol.parse().ok().filter(|&number| number < u32::MAX)?),
        part: SYMBOL_PARTS.iter().find(|(_, name)| *name == part)?.0,
        addend: addend.parse().ok()?,
    })
}

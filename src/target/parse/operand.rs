//! Parses registers and constants, before the operand type that the instruction expects is known.

use half::f16;

use super::cursor::Cursor;
use super::{ParseResult, fields};
use crate::target::constant::decode_literal;
use crate::target::syntax::SPECIAL_NAMES;
use crate::target::{Bank, OperandKind, OperandType, Reg, RegRange, Subtarget};

#[derive(Clone, Copy, PartialEq)]
pub enum OperandToken {
    Off,
    Registers(RegRange),
    Integer(i64),
    Float(f64),
}

/// An operand and its source modifiers.
#[derive(Clone, Copy)]
pub struct ParsedOperand {
    pub token: OperandToken,
    pub neg: bool,
    pub abs: bool,
    pub sext: bool,
    /// An integer in `lit(...)` is the literal's dword even if it could be an inline constant.
    is_literal: bool,
}

impl From<OperandToken> for ParsedOperand {
    fn from(token: OperandToken) -> Self {
        ParsedOperand { token, neg: false, abs: false, sext: false, is_literal: false }
    }
}

/// Parses `v7`, `s[4:7]` or `vcc_lo`. An aperture has two dwords.
pub fn parse_register_range(cursor: &mut Cursor) -> Option<RegRange> {
    cursor.try_parse(|cursor| {
        let word = cursor.parse_word()?;
        parse_special_register(word).or_else(|| parse_numbered_register(word, cursor))
    })
}

fn parse_special_register(word: &str) -> Option<RegRange> {
    SPECIAL_NAMES.iter().find_map(|&(full_range, name)| {
        let rest = word.strip_prefix(name).or_else(|| word.strip_prefix(name.strip_prefix("src_")?))?;
        match rest {
            "" => Some(full_range),
            "_lo" | "_hi" if full_range.width == 2 => {
                Some(RegRange { first: full_range.first.offset_by((rest == "_hi").into()), width: 1 })
            }
            _ => None,
        }
    })
}

fn parse_numbered_register(word: &str, cursor: &mut Cursor) -> Option<RegRange> {
    let prefix = word.trim_end_matches(|character: char| character.is_ascii_digit());
    let bank = match prefix {
        "s" => Bank::Sgpr,
        "v" => Bank::Vgpr,
        "a" | "acc" => Bank::Agpr,
        _ => return None,
    };
    let (first, last): (u8, u8) = match &word[prefix.len()..] {
        "" => {
            cursor.expect_symbol("[").ok()?;
            let first = cursor.parse_bounded(255).ok()?;
            let last = if cursor.consume_symbol(":") { cursor.parse_bounded(255).ok()? } else { first };
            cursor.expect_symbol("]").ok().map(|()| (first, last))?
        }
        digits => digits.parse().ok().map(|number| (number, number))?,
    };
    let width = u16::from(last.checked_sub(first)?) + 1;
    (!Reg::new(bank, last.into()).is_special()).then_some(RegRange { first: Reg::new(bank, first.into()), width })
}

/// Returns `None` at a modifier or at the end of the line.
pub fn parse_operand(cursor: &mut Cursor) -> ParseResult<Option<ParsedOperand>> {
    let mut operand = ParsedOperand::from(OperandToken::Off);
    let mut closing_symbols = Vec::new();
    let mut open_group =
        |is_open: bool, closing_symbol| is_open.then(|| closing_symbols.push(closing_symbol)).is_some();
    // Before a number, a minus sign is part of it.
    let consume_negation = |lookahead: &mut Cursor| {
        (lookahead.consume_symbol("-") && (lookahead.starts_with("|") || lookahead.is_at_name())).then_some(())
    };
    operand.sext = open_group(cursor.consume_call("sext"), ")");
    operand.neg = cursor.try_parse(consume_negation).is_some() || open_group(cursor.consume_call("neg"), ")");
    let has_bars = open_group(cursor.consume_symbol("|"), "|");
    operand.abs = has_bars || open_group(cursor.consume_call("abs"), ")");
    operand.is_literal = open_group(cursor.consume_call("lit"), ")");
    operand.token = if let Some(range) = parse_register_range(cursor) {
        OperandToken::Registers(range)
    } else if let Some(value) = cursor.parse_float() {
        OperandToken::Float(value)
    } else if let Some(bits) = fields::parse_named_operand(cursor)? {
        OperandToken::Integer(bits.into())
    } else if cursor.consume_word("off") {
        OperandToken::Off
    } else if closing_symbols.is_empty() && !operand.neg && (cursor.is_at_end() || cursor.is_at_name()) {
        return Ok(None);
    } else {
        OperandToken::Integer(if has_bars { cursor.parse_term() } else { cursor.parse_integer() }?)
    };
    closing_symbols.into_iter().rev().try_for_each(|closing_symbol| cursor.expect_symbol(closing_symbol))?;
    Ok(Some(operand))
}

/// Returns the low `bits` bits of `value`, if it fits them as a signed or an unsigned integer.
fn truncate_checked(value: i64, bits: u32) -> Option<u64> {
    (-1 << (bits - 1)..1 << bits).contains(&value).then_some(value as u64 & !(u64::MAX << bits))
}

impl ParsedOperand {
    /// Converts a constant to the value of an operand of type `ty`.
    pub fn to_bits(self, ty: OperandType, target: &Subtarget) -> Option<u64> {
        match (self.token, ty.kind) {
            (OperandToken::Integer(value), OperandKind::SignedField) => {
                truncate_checked(value, 16).map(|bits| (bits as i16 as u32).into())
            }
            (OperandToken::Integer(value), _) if ty.bits() < 64 => truncate_checked(value, ty.bits()),
            (OperandToken::Integer(value), _) if !self.is_literal && target.is_inline_constant(value as u64, ty) => {
                Some(value as u64)
            }
            (OperandToken::Integer(value), _) => {
                truncate_checked(value, 32).map(|word| decode_literal(word as u32, ty))
            }
            (OperandToken::Float(_), OperandKind::Int16 | OperandKind::Field | OperandKind::SignedField) => None,
            (OperandToken::Float(value), OperandKind::Float16 | OperandKind::PackedFloat16) => {
                Some(f16::from_f64(value)).filter(|half| half.is_finite()).map(|half| half.to_bits().into())
            }
            (OperandToken::Float(value), _) if ty.bits() == 32 => {
                Some(value as f32).filter(|single| single.is_finite()).map(|single| single.to_bits().into())
            }
            (OperandToken::Float(value), _) if target.is_inline_constant(value.to_bits(), ty) => Some(value.to_bits()),
            // As in LLVM, the low dword of a double is discarded.
            (OperandToken::Float(value), OperandKind::Float64) => Some(value.to_bits() >> 32 << 32),
            _ => None,
        }
    }
}

//! Parses the immediate operands that have a symbolic syntax: wait counts, hardware registers, messages and swizzles.

use super::ParseResult;
use super::cursor::Cursor;
use crate::target::{Counter, Subtarget, Waitcnt};

const HARDWARE_REGISTERS: [(&str, u16); 13] = [
    ("HW_REG_MODE", 1),
    ("HW_REG_STATUS", 2),
    ("HW_REG_TRAPSTS", 3),
    ("HW_REG_HW_ID", 4),
    ("HW_REG_GPR_ALLOC", 5),
    ("HW_REG_LDS_ALLOC", 6),
    ("HW_REG_IB_STS", 7),
    ("HW_REG_SH_MEM_BASES", 15),
    ("HW_REG_TBA_LO", 16),
    ("HW_REG_TBA_HI", 17),
    ("HW_REG_TMA_LO", 18),
    ("HW_REG_TMA_HI", 19),
    ("HW_REG_XCC_ID", 20),
];

/// The messages that a compute wave can send and that have no operation argument.
const MESSAGES: [(&str, u16); 5] = [
    ("MSG_INTERRUPT", 1),
    ("MSG_SAVEWAVE", 4),
    ("MSG_STALL_WAVE_GEN", 5),
    ("MSG_HALT_WAVES", 6),
    ("MSG_GET_DOORBELL", 10),
];

/// The number of lanes that the masks of a swizzle cover, for every wave size.
const SWIZZLE_GROUP_SIZE: u16 = 32;

fn parse_name_or_number(cursor: &mut Cursor, names: &[(&str, u16)], max_value: i64) -> ParseResult<u16> {
    match names.iter().find(|(name, _)| cursor.consume_word(name)) {
        Some(&(_, number)) => Ok(number),
        None => cursor.parse_bounded(max_value),
    }
}

fn parse_argument(cursor: &mut Cursor, max_value: u16) -> ParseResult<u16> {
    cursor.expect_symbol(",")?;
    cursor.parse_bounded(max_value.into())
}

/// Parses `hwreg(...)` or `sendmsg(...)`, if either is next.
pub fn parse_named_operand(cursor: &mut Cursor) -> ParseResult<Option<u16>> {
    let bits = if cursor.consume_call("hwreg") {
        let register = parse_name_or_number(cursor, &HARDWARE_REGISTERS, 63)?;
        let (offset, width) =
            if cursor.starts_with(",") { (parse_argument(cursor, 31)?, parse_argument(cursor, 32)?) } else { (0, 32) };
        register | offset << 6 | width.checked_sub(1).ok_or("the hwreg width is 0; expected 1 to 32")? << 11
    } else if cursor.consume_call("sendmsg") {
        parse_name_or_number(cursor, &MESSAGES, 15)?
    } else {
        return Ok(None);
    };
    cursor.expect_symbol(")").map(|()| Some(bits))
}

/// Parses `vmcnt(0) & lgkmcnt(1)`, or a number.
pub fn parse_counters(cursor: &mut Cursor, target: &Subtarget) -> ParseResult<u16> {
    if !cursor.is_at_name() {
        return cursor.parse_bounded(u16::MAX.into());
    }
    let mut wait = Waitcnt::no_wait(target);
    while let Some(word) = cursor.parse_word() {
        let counter = Counter::ALL.into_iter().find(|counter| counter.name() == word.trim_end_matches("_sat"));
        let counter = counter.ok_or_else(|| format!("unknown counter '{word}'"))?;
        let max_value = target.get_max_count(counter);
        cursor.expect_symbol("(")?;
        let value: u64 = cursor.parse_bounded(if word.ends_with("_sat") { i64::MAX } else { max_value.into() })?;
        wait[counter] = value.min(max_value.into()) as u8;
        cursor.expect_symbol(")")?;
        let _ = cursor.consume_symbol("&") || cursor.consume_symbol(",");
    }
    Ok(wait.to_bits(target))
}

/// Parses the four comma-separated lane selectors of a quad permutation.
pub fn parse_quad_perm(cursor: &mut Cursor) -> ParseResult<u16> {
    (1..4).try_fold(cursor.parse_bounded(3)?, |lanes: u16, lane| Ok(lanes | parse_argument(cursor, 3)? << (2 * lane)))
}

/// Parses the text after `swizzle(`.
pub fn parse_swizzle(cursor: &mut Cursor) -> ParseResult<u16> {
    const ALL_BITS: u16 = SWIZZLE_GROUP_SIZE - 1;
    let pack_masks = |and: u16, or: u16, xor: u16| and | or << 5 | xor << 10;
    let parse_group_size =
        |cursor: &mut Cursor, min_value: u16, max_value: u16| match parse_argument(cursor, max_value)? {
            size if size >= min_value && size.is_power_of_two() => Ok(size),
            size => Err(format!(
                "the swizzle group size is {size}; expected a power of two from {min_value} to {max_value}"
            )),
        };
    let bits = match cursor.parse_word() {
        Some("QUAD_PERM") => cursor.expect_symbol(",").and_then(|()| parse_quad_perm(cursor))? | 0x8000,
        Some("SWAP") => pack_masks(ALL_BITS, 0, parse_group_size(cursor, 1, SWIZZLE_GROUP_SIZE / 2)?),
        Some("REVERSE") => pack_masks(ALL_BITS, 0, parse_group_size(cursor, 2, SWIZZLE_GROUP_SIZE)? - 1),
        Some("BROADCAST") => {
            let size = parse_group_size(cursor, 2, SWIZZLE_GROUP_SIZE)?;
            pack_masks(SWIZZLE_GROUP_SIZE - size, parse_argument(cursor, size - 1)?, 0)
        }
        Some("BITMASK_PERM") => {
            cursor.expect_symbol(",")?;
            let pattern = cursor.parse_string()?;
            if pattern.len() != 5 || pattern.contains(|character| !"01pi".contains(character)) {
                return Err(format!(
                    "the swizzle pattern is {pattern:?}; expected five of the characters 0, 1, p and i"
                ));
            }
            let build_mask =
                |characters: &str| pattern.chars().fold(0, |mask, bit| mask << 1 | u16::from(characters.contains(bit)));
            pack_masks(build_mask("pi"), build_mask("1"), build_mask("i"))
        }
        mode => return Err(format!("unknown swizzle mode '{}'", mode.unwrap_or_default())),
    };
    cursor.expect_symbol(")").map(|()| bits)
}

//! The text form of the IR, as `docs/ir.md` describes it.

mod analyses;
mod declarations;
pub mod modifiers;
mod operations;
mod parse;
mod print;

use cranelift_entity::EntityRef;

pub use self::analyses::print_analyses;
pub use self::declarations::{
    format_role, format_scheduling_constraint, parse_role, parse_scheduling_constraint, quote_string,
};
pub use self::parse::{is_ir_body, parse_function};
use crate::target::{Bank, Reg};

/// Parses a decimal integer, or a hexadecimal one after `0x`.
pub fn parse_integer(text: &str) -> Option<i128> {
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    let magnitude = digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| u64::from_str_radix(hex, 16));
    Some(sign * i128::from(magnitude.ok()?))
}

/// Parses `prefix` followed by an index, as in `block3`.
fn parse_entity<E: EntityRef>(text: &str, prefix: &str) -> Option<E> {
    let index = text.strip_prefix(prefix)?.parse::<u32>().ok().filter(|&index| index < u32::MAX)?;
    Some(E::new(index as usize))
}

/// The prefixes of register names, as in assembly.
const BANK_PREFIXES: [(Bank, &str); 3] = [(Bank::Sgpr, "s"), (Bank::Vgpr, "v"), (Bank::Agpr, "a")];

fn format_register(reg: Reg) -> String {
    format!("{}{}", BANK_PREFIXES[reg.bank() as usize].1, reg.number())
}

fn parse_register(text: &str) -> Option<Reg> {
    let (bank, number) = BANK_PREFIXES.iter().find_map(|&(bank, prefix)| Some((bank, text.strip_prefix(prefix)?)))?;
    Some(Reg::new(bank, number.parse::<u8>().ok()?.into()))
}

/// Splits a comma-separated list into its non-empty, trimmed items.
fn split_items(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

/// Splits `text` into its first word and the rest.
fn split_first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

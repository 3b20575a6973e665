//! Parses the constraint string of inline assembly, in LLVM's notation.

use crate::ir::{make_low_mask, sign_extend};
use crate::target::inline_asm::Role;
use crate::target::{Bank, Opcode, RegRange, Subtarget, is_inline_integer, parse};

/// One alternative of an operand's constraint.
#[derive(Clone, Copy)]
pub enum ConstraintCode<'a> {
    Bank(Bank),
    Fixed(RegRange),
    /// The registers of the output with this index.
    Tied(usize),
    /// The letters of an immediate constraint.
    Immediate(&'a str),
}

/// The constraint of one operand, which has at least one code.
pub struct OperandConstraint<'a> {
    pub role: Role,
    codes: Vec<ConstraintCode<'a>>,
}

#[derive(Default)]
pub struct ConstraintList<'a> {
    pub outputs: Vec<OperandConstraint<'a>>,
    pub inputs: Vec<OperandConstraint<'a>>,
    pub clobbers: Vec<RegRange>,
    pub clobbers_memory: bool,
}

/// LLVM has verified that outputs, inputs and clobbers are in that order in `text`, and that they match the call.
pub fn parse_constraints(text: &str) -> Result<ConstraintList<'_>, String> {
    let mut list = ConstraintList::default();
    for item in text.split(',').filter(|item| !item.is_empty()) {
        if let Some(name) = item.strip_prefix('~') {
            // The actual writes are inferred from the template, so an unknown register name is ignored, as in LLVM.
            list.clobbers.extend(parse_register(name.trim_matches(['{', '}'])));
            list.clobbers_memory |= name == "{memory}";
            continue;
        }
        let (role, rest) = match item.strip_prefix('=') {
            Some(rest) => rest.strip_prefix('&').map_or((Role::Output, rest), |rest| (Role::EarlyClobber, rest)),
            None => (Role::Input, item.trim_start_matches('%')),
        };
        let codes = parse_codes(rest).ok_or_else(|| format!("the constraint '{}'", item.escape_debug()))?;
        if role == Role::Input { &mut list.inputs } else { &mut list.outputs }.push(OperandConstraint { role, codes });
    }
    Ok(list)
}

/// Also accepts LLVM's internal register names, such as `VGPR7`.
fn parse_register(name: &str) -> Option<RegRange> {
    parse::parse_registers(&name.to_ascii_lowercase().replacen("gpr", "", 1))
}

/// Returns the supported codes in `text`, or `None` if there is none.
fn parse_codes(mut text: &str) -> Option<Vec<ConstraintCode<'_>>> {
    let mut codes = Vec::new();
    while let Some(first) = text.chars().next() {
        let length = match first {
            // An indirect operand is the address of the value.
            '*' => return None,
            '{' => text.find('}')? + 1,
            '^' => 3,
            '0'..='9' => text.find(|character: char| !character.is_ascii_digit()).unwrap_or(text.len()),
            _ => first.len_utf8(),
        };
        let (code, rest) = text.split_at_checked(length)?;
        codes.extend(match code.trim_start_matches('^') {
            "s" | "r" => Some(ConstraintCode::Bank(Bank::Sgpr)),
            "v" | "VA" => Some(ConstraintCode::Bank(Bank::Vgpr)),
            "a" => Some(ConstraintCode::Bank(Bank::Agpr)),
            letters @ ("i" | "n" | "I" | "J" | "A" | "B" | "C" | "DA" | "DB") => {
                Some(ConstraintCode::Immediate(letters))
            }
            _ if first == '{' => Some(ConstraintCode::Fixed(parse_register(&code[1..length - 1])?)),
            digits => digits.parse().ok().map(ConstraintCode::Tied),
        });
        text = rest;
    }
    (!codes.is_empty()).then_some(codes)
}

impl<'a> OperandConstraint<'a> {
    /// Returns the first register code, or the first immediate code if there is none.
    pub fn get_register_code(&self) -> ConstraintCode<'a> {
        self.codes.iter().copied().find(|code| !matches!(code, ConstraintCode::Immediate(_))).unwrap_or(self.codes[0])
    }

    /// Returns the number to print for the constant `bits` of `width` bits, if an immediate code accepts it.
    pub fn match_immediate(&self, bits: u64, width: u32, target: &Subtarget) -> Option<i64> {
        let unsigned = bits & make_low_mask(width);
        let signed = if width == 1 { unsigned as i64 } else { sign_extend(bits, width) };
        let is_inline = |bits: u64, width: u32| {
            let opcode = match width {
                ..=16 => Opcode::v_add_f16,
                17..=32 => Opcode::v_add_f32,
                _ => Opcode::v_add_f64,
            };
            target.is_inline_constant(bits, opcode.info().src[0])
        };
        self.codes.iter().find_map(|code| {
            let ConstraintCode::Immediate(letters) = *code else { return None };
            let is_accepted = match letters {
                "i" | "n" => return Some(signed),
                "I" => is_inline_integer(signed),
                "J" => i16::try_from(signed).is_ok(),
                "B" => i32::try_from(signed).is_ok(),
                "C" => is_inline_integer(signed) || u32::try_from(unsigned).is_ok(),
                "DA" if width > 32 => is_inline(bits >> 32, 32) && is_inline(bits & make_low_mask(32), 32),
                "A" | "DA" => is_inline_integer(signed) || is_inline(unsigned, width),
                _ => true,
            };
            is_accepted.then_some(if is_inline_integer(signed) { signed } else { unsigned as i64 })
        })
    }
}

//! Parses straight-line assembly text in the syntax of `llvm-mc`: the inverse of
//! [`print_instruction`](super::print_instruction).
//!
//! The parser only assigns the operands and modifiers. The encoder validates the instruction.

mod cursor;
mod fields;
mod modifiers;
mod operand;

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use self::cursor::Cursor;
use self::operand::{OperandToken, ParsedOperand};
use super::generation::Encoding;
use super::syntax::OperandSlot;
use super::{Flags, Form, Format, Inst, Mods, Opcode, Operand, Reg, RegRange, Subtarget, encode, table};

type ParseResult<T> = Result<T, String>;

/// The alternative mnemonics that LLVM accepts.
const ALIASES: [(&str, Opcode); 3] = [
    ("v_accvgpr_read", Opcode::v_accvgpr_read_b32),
    ("v_accvgpr_write", Opcode::v_accvgpr_write_b32),
    ("v_mul_lo_i32", Opcode::v_mul_lo_u32),
];

/// A line of assembly text. Either part may be empty.
#[derive(Debug, PartialEq, Eq)]
pub struct Line {
    pub code: String,
    /// Without its leading delimiter.
    pub comment: Option<String>,
}

/// Splits `text` into lines, and each line into code and comment. A semicolon starts a comment; it is not a separator.
pub fn split_lines(mut text: &str) -> Vec<Line> {
    let mut lines = Vec::new();
    let mut code = String::new();
    while !text.is_empty() || !code.is_empty() {
        let (line, rest) = text.split_once(['\n', '\r']).unwrap_or((text, ""));
        let is_valid_here = |delimiter: &str| delimiter != "#" || line.trim_start().starts_with('#');
        let delimiters = [";", "//", "#", "/*"].into_iter().filter(|delimiter| is_valid_here(delimiter));
        let first = delimiters.filter_map(|delimiter| Some((line.find(delimiter)?, delimiter))).min();
        code.push_str(&line[..first.map_or(line.len(), |(start, _)| start)]);
        if let Some((start, "/*")) = first {
            // An unterminated comment stays in the code, where the parser rejects it.
            let rest = text[start + 2..].split_once("*/").map(|(_, rest)| rest);
            code.push_str(if rest.is_some() { " " } else { "/*" });
            text = rest.unwrap_or_default();
            continue;
        }
        let comment = first.map(|(start, delimiter)| line[start + delimiter.len()..].trim_end().to_owned());
        lines.push(Line { code: std::mem::take(&mut code).trim().to_owned(), comment });
        text = rest;
    }
    lines
}

/// Parses all of `text` as a register range: `v7`, `s[4:7]`, `vcc`.
pub fn parse_registers(text: &str) -> Option<RegRange> {
    let mut cursor = Cursor::new(text);
    operand::parse_register_range(&mut cursor).filter(|_| cursor.is_at_end())
}

/// Returns the register ranges that `code` names, even if it is not a valid instruction.
pub fn find_named_registers(code: &str) -> Vec<RegRange> {
    let (mut cursor, mut ranges) = (Cursor::new(code), Vec::new());
    while !cursor.is_at_end() {
        match operand::parse_register_range(&mut cursor) {
            Some(range) => ranges.push(range),
            None if cursor.parse_word().is_some() => {}
            None => cursor.skip_character(),
        }
    }
    ranges
}

/// Parses the opcode of `code`, ignoring its operands.
pub fn parse_opcode(code: &str, target: &Subtarget) -> Option<Opcode> {
    parse_mnemonic(&mut Cursor::new(code), code, target).ok().map(|(op, _)| op)
}

/// Parses the opcode and the suffix that selects a form.
fn parse_mnemonic(cursor: &mut Cursor, code: &str, target: &Subtarget) -> ParseResult<(Opcode, &'static str)> {
    let word = cursor.parse_word().filter(|_| !cursor.starts_with(":"));
    let word = match word {
        None if code.contains(':') => return Err("labels are not supported".to_owned()),
        None => return Err(cursor.format_expected_error("an instruction")),
        Some(word) if word.starts_with('.') => return Err("directives are not supported".to_owned()),
        Some(word) => word.to_ascii_lowercase(),
    };
    let (name, suffix) = ["_e32", "_e64", "_sdwa", "_dpp"]
        .into_iter()
        .find_map(|suffix| Some((word.strip_suffix(suffix)?, suffix)))
        .unwrap_or((&word, ""));
    let op = find_opcode(name, target).ok_or_else(|| format!("unknown instruction {name} on {}", target.name()))?;
    if op.has_flag(Flags::BRANCH) { Err("branches are not supported".to_owned()) } else { Ok((op, suffix)) }
}

/// Parses `code` as an instruction that `target` can encode.
pub fn parse_instruction(code: &str, target: &Subtarget) -> Result<Inst, String> {
    let mut cursor = Cursor::new(code);
    let (op, suffix) = parse_mnemonic(&mut cursor, code, target)?;
    let mut operands: SmallVec<ParsedOperand, 6> = SmallVec::new();
    if op == Opcode::s_waitcnt {
        operands.push(OperandToken::Integer(fields::parse_counters(&mut cursor, target)?.into()).into());
    }
    while let Some(operand) = operand::parse_operand(&mut cursor)? {
        operands.push(operand);
        cursor.consume_symbol(",");
    }
    let form = match suffix {
        "_sdwa" => modifiers::get_default_sdwa(op),
        "_dpp" => modifiers::get_default_dpp(),
        "_e32" if target.has_e32_form(op) => Form::E32,
        _ if operands.iter().any(|operand| operand.sext) => modifiers::get_default_sdwa(op),
        _ => Form::E64,
    };
    let mods = modifiers::parse_modifiers(&mut cursor, op, form, target)?;
    let inst = build_instruction(op, mods, operands, target)?;
    let e32_inst = inst.with_mods(Mods { form: Form::E32, ..inst.mods });
    if suffix.is_empty() && mods.form == Form::E64 && target.has_e32_form(op) && encode(&e32_inst, target).is_ok() {
        return Ok(e32_inst);
    }
    encode(&inst, target).map(|_| inst).map_err(|error| error.kind.to_string())
}

/// Prefers the opcode that `target` itself calls `name`, because `v_add_u32` differs between generations.
fn find_opcode(name: &str, target: &Subtarget) -> Option<Opcode> {
    static BY_MNEMONIC: LazyLock<FxHashMap<&str, SmallVec<Opcode, 2>>> = LazyLock::new(|| {
        let mut opcodes: FxHashMap<_, SmallVec<_, _>> =
            ALIASES.iter().map(|&(name, op)| (name, [op][..].into())).collect();
        for &op in Opcode::ALL.iter().filter(|op| op.format() != Format::Pseudo) {
            for encoding in Encoding::ALL {
                let ops = opcodes.entry(table::get_mnemonic(op, encoding)).or_default();
                ops.extend(Some(op).filter(|op| !ops.contains(op)));
            }
        }
        opcodes
    });
    let candidates = BY_MNEMONIC.get(name)?.iter().copied().filter(|&op| target.has_opcode(op));
    candidates.min_by_key(|&op| target.get_mnemonic(op) != name)
}

fn build_instruction(
    op: Opcode,
    mods: Mods,
    mut operands: SmallVec<ParsedOperand, 6>,
    target: &Subtarget,
) -> ParseResult<Inst> {
    let (info, mut inst) = (op.info(), Inst::new(op, &[], &[]).with_mods(mods));
    let mut slots: SmallVec<OperandSlot, 6> = inst.iter_operand_slots().collect();
    if info.format == Format::Smem && info.src[1].exists() {
        // The last operand is a register, a constant that is the offset, or absent.
        if let Some(&ParsedOperand { token: OperandToken::Integer(offset), .. }) = operands.get(2) {
            let bytes = offset.checked_mul(target.encoding_family().smem_offset_unit.into());
            let sum = bytes.and_then(|bytes| i32::try_from(bytes).ok()?.checked_add(mods.offset));
            inst.mods.offset = sum.ok_or_else(|| format!("the offset {offset} is out of range"))?;
            operands[2] = OperandToken::Off.into();
        }
        slots.truncate(operands.len().max(2));
    }
    // The result of a compare and the mask of a select may be omitted if they are VCC.
    if operands.len() + 1 == slots.len() && (info.format == Format::Vopc || op == Opcode::v_cndmask_b32) {
        let position = if info.format == Format::Vopc { 0 } else { operands.len() };
        operands.insert(position, OperandToken::Registers(RegRange::VCC).into());
    }
    if operands.len() != slots.len() {
        return Err(format!("it takes {} operands, not {}", slots.len(), operands.len()));
    }
    // In reverse, because the scalar address determines the width of the vector address.
    for (position, (&slot, operand)) in slots.iter().zip(&operands).enumerate().rev() {
        assign_operand(&mut inst, slot, operand, target)
            .map_err(|message| format!("operand {} {message}", position + 1))?;
    }
    if op == Opcode::v_swap_b32 {
        (inst.dst[1], inst.src[1]) = (inst.src[0], inst.dst[0]);
    } else if let Some(index) = info.get_tied_source() {
        if inst.is_src_implied(index) {
            inst.src[index] = inst.dst[0];
        } else if inst.is_dst_implied(0) {
            inst.dst[0] = inst.src[index];
        }
    } else if info.src[3].is_mask() {
        inst.src[3] = Reg::VCC.into();
    }
    Ok(inst)
}

fn assign_operand(inst: &mut Inst, slot: OperandSlot, operand: &ParsedOperand, target: &Subtarget) -> ParseResult<()> {
    let (ty, width) = match slot {
        OperandSlot::Result(index) => (inst.op.info().dst[index], inst.get_dst_width(index)),
        OperandSlot::Source(index) => (inst.get_src_type(index), inst.get_src_width(index)),
    };
    let value = match operand.token {
        OperandToken::Off => Operand::None,
        OperandToken::Registers(range) if range.width == width => range.first.into(),
        OperandToken::Registers(_) if width == 0 => return Err("must be a constant".to_owned()),
        OperandToken::Registers(range) => {
            return Err(format!("must have {} bits, not {}", 32 * width, 32 * range.width));
        }
        _ => Operand::Imm(operand.to_bits(ty, target).ok_or("cannot hold this constant")?),
    };
    let accepts_neg_abs = inst.op.format() != Format::Vop3p || inst.op.is_mixed();
    match (slot, &mut inst.mods.form) {
        (OperandSlot::Result(index), _) if !(operand.neg || operand.abs || operand.sext) => inst.dst[index] = value,
        (OperandSlot::Source(index), Form::Sdwa(sdwa)) if operand.sext => {
            sdwa.sext |= 1 << index;
            inst.src[index] = value;
        }
        (OperandSlot::Source(index), _) if !operand.sext && (accepts_neg_abs || !(operand.neg || operand.abs)) => {
            inst.src[index] = value;
        }
        _ => return Err("cannot take this modifier".to_owned()),
    }
    if let OperandSlot::Source(index) = slot {
        inst.mods.neg |= u8::from(operand.neg) << index;
        inst.mods.abs |= u8::from(operand.abs) << index;
    }
    Ok(())
}

//! Prints and parses inline assembly, whose first operand is a JSON string.
//!
//! Before allocation: `P_ASM "v_not_b32 $0, $1", ordered, out %3:vgpr, in %1:vgpr at $vgpr7, clobber $vgpr8`.
//! After it: `P_TEXT "v_not_b32 v0, v7"`, and after expansion `P_COMMENT " a comment"`.

use super::parse_inst::{self, Parsed};
use super::precolored::parse_single_register;
use super::{RegName, registers};
use crate::ir::text::{
    format_role, format_scheduling_constraint, parse_role, parse_scheduling_constraint, quote_string,
};
use crate::mir::{RegClass, Value, VirtualFunction, VirtualInst};
use crate::target::inline_asm::{Constraint, InlineAsm};
use crate::target::{Opcode, Operand};

fn format_opcode_and_string(op: Opcode, text: &str) -> String {
    format!("{} {}", op.name().to_ascii_uppercase(), quote_string(text))
}

/// Returns `None` unless `op` is `p_text` or `p_comment` and `index` is in `asm_strings`.
pub fn format_text_inst(op: Opcode, index: Operand, asm_strings: &[String]) -> Option<String> {
    match (op, index) {
        (Opcode::p_text | Opcode::p_comment, Operand::Imm(index)) => {
            Some(format_opcode_and_string(op, asm_strings.get(index as usize)?))
        }
        _ => None,
    }
}

pub fn format_inline_asm(
    function: &VirtualFunction,
    inst: &VirtualInst,
    asm: &InlineAsm,
    format_name: impl Fn(&[Value]) -> String,
) -> String {
    let mut items = vec![format_opcode_and_string(inst.op, &asm.template)];
    items.extend(format_scheduling_constraint(asm.order));
    for (operand, tuple) in function.collect_asm_operands(inst) {
        let role = format_role(operand.role);
        let (values, bank) =
            (format_name(&function.operands[tuple.to_range()]), registers::get_bank_name(operand.bank));
        let location = operand.fixed_reg.map_or(String::new(), |first| format!(" at {}", RegName::new(first, 1)));
        items.push(format!("{role} {values}:{bank}{location}"));
    }
    items.extend(asm.clobbers.iter().map(|reg| format!("clobber {}", RegName::new(reg, 1))));
    items.join(", ")
}

/// Returns the opcode, the string and the rest of `line`, or `None` if its opcode is not one of inline assembly.
fn split_line(line: &str) -> Option<Parsed<(Opcode, String, &str)>> {
    let (mnemonic, rest) = line.split_once(' ').unwrap_or((line, ""));
    let op = [Opcode::p_asm, Opcode::p_text, Opcode::p_comment]
        .into_iter()
        .find(|op| op.name().eq_ignore_ascii_case(mnemonic))?;
    let mut strings = serde_json::Deserializer::from_str(rest).into_iter::<String>();
    Some(match strings.next() {
        Some(Ok(string)) => Ok((op, string, &rest[strings.byte_offset()..])),
        _ => Err(parse_inst::format_mismatch(&format!("a JSON string after {mnemonic}"), rest)),
    })
}

/// Returns the byte index in `line` after the string of inline assembly, or the length of `line` if that is malformed.
pub fn find_operands(line: &str) -> Option<usize> {
    Some(line.len() - split_line(line)?.map_or(0, |(.., operands)| operands.len()))
}

/// Returns `None` if `line` is not inline assembly.
pub fn parse_line(
    function: &mut VirtualFunction,
    asm_strings: &mut Vec<String>,
    line: &str,
) -> Option<Parsed<VirtualInst>> {
    Some(split_line(line)?.and_then(|(op, string, operands)| match op {
        Opcode::p_asm => parse_operands(function, string, operands.trim_start_matches(',')),
        _ if !operands.is_empty() => Err(parse_inst::format_mismatch("the end of the line", operands)),
        _ => {
            asm_strings.push(string);
            Ok(VirtualInst::new(op, &[], &[Operand::Imm(asm_strings.len() as u64 - 1)]))
        }
    }))
}

fn parse_operands(function: &mut VirtualFunction, template: String, items: &str) -> Parsed<VirtualInst> {
    let (mut asm, mut values) = (InlineAsm { template, ..InlineAsm::default() }, Vec::new());
    for item in parse_inst::split_list(items) {
        let (word, rest) = item.split_once(' ').unwrap_or((item, ""));
        if let Some(role) = parse_role(word) {
            let (tuple, location) =
                rest.split_once(" at ").map_or((rest, None), |(tuple, location)| (tuple, Some(location)));
            let (operand_values, bank) = parse_inst::parse_tuple_with_bank(function, tuple)?;
            let operand = Constraint {
                role,
                bank,
                width: operand_values.len() as u16,
                fixed_reg: location.map(parse_single_register).transpose()?,
            };
            if operand.fixed_reg.is_some_and(|first| first.bank() != bank || first.number() + operand.width > 256) {
                return Err(format!("{rest}: the register has the wrong bank, or the tuple exceeds the bank"));
            }
            operand_values
                .iter()
                .filter(|_| operand.is_output())
                .for_each(|&value| function.values[value] = RegClass::Reg(bank));
            asm.operands.push(operand);
            values.push(operand_values);
        } else if word == "clobber" {
            asm.clobbers.insert(parse_single_register(rest)?);
        } else {
            let order = parse_scheduling_constraint(item);
            asm.order = order.ok_or_else(|| format!("unknown inline assembly operand {item:?}"))?;
        }
    }
    asm.check_size()?;
    Ok(function.create_inline_asm(asm, &values))
}

//! Prints and parses a precolored instruction: `%3:$vgpr0 = P_CALL @4, %1:$sgpr30, %2:$sgpr31`.
//!
//! Each value is followed by its register. A direct call starts with its callee's symbol.

use super::parse_inst::{self, Parsed};
use super::{RegName, inline_asm, registers};
use crate::mir::{FixedOperands, RegClass, Value, VirtualFunction, VirtualInst};
use crate::target::{Opcode, Operand, Reg, RegSet, Subtarget, SymbolId, convention};

pub fn format_precolored_inst(
    function: &VirtualFunction,
    inst: &VirtualInst,
    fixed_operands: &FixedOperands,
    format_name: impl Fn(&[Value]) -> String,
) -> String {
    if let Some(asm) = &fixed_operands.inline_asm {
        return inline_asm::format_inline_asm(function, inst, asm, format_name);
    }
    let format_operand = |(value, reg): (Value, Reg)| format!("{}:{}", format_name(&[value]), RegName::new(reg, 1));
    let results: Vec<String> = function.iter_precolored_results(inst).map(format_operand).collect();
    let callee = fixed_operands.callee.map(|symbol| format!("@{}", symbol.as_u32()));
    let sources: Vec<String> =
        callee.into_iter().chain(function.iter_precolored_sources(inst).map(format_operand)).collect();
    let equals = if results.is_empty() { "" } else { " = " };
    let text = format!("{}{equals}{} {}", results.join(", "), inst.op.name().to_ascii_uppercase(), sources.join(", "));
    text.trim_end().to_owned()
}

/// In allocated code, `results` and `sources` are empty.
pub fn parse_precolored_inst(
    function: &mut VirtualFunction,
    op: Opcode,
    results: &[&str],
    sources: &[&str],
) -> Parsed<VirtualInst> {
    let operand_count = results.len().max(sources.len());
    if operand_count > u8::MAX.into() {
        return Err(format!("too many operands: {operand_count} results or sources; the maximum is {}", u8::MAX));
    }
    let results = results.iter().map(|text| parse_operand(function, text)).collect::<Parsed<Vec<_>>>()?;
    results.iter().for_each(|&(value, reg)| function.values[value] = RegClass::Reg(reg.bank()));
    let symbol_number = sources.first().and_then(|text| text.strip_prefix('@')?.parse().ok());
    let callee = symbol_number.filter(|&number| number < u32::MAX && op == Opcode::p_call).map(SymbolId::from_u32);
    let sources = sources[usize::from(callee.is_some())..].iter().map(|text| parse_operand(function, text));
    let sources = sources.collect::<Parsed<Vec<_>>>()?;
    let inst = function.create_precolored_inst(op, &results, &sources, RegSet::default());
    function.set_last_callee(callee);
    Ok(inst)
}

/// Sets the clobbers of each call in `function`, which the text omits.
pub fn set_call_clobbers(function: &mut VirtualFunction, target: &Subtarget) {
    for inst in function.blocks.values().flat_map(|data| &data.insts).filter(|inst| inst.op == Opcode::p_call) {
        if let Operand::Imm(index) = inst.src[1] {
            function.fixed_operands[index as usize].clobbers = convention::get_call_clobbers(target);
        }
    }
}

fn parse_operand(function: &mut VirtualFunction, text: &str) -> Parsed<(Value, Reg)> {
    let (value, reg) =
        text.split_once(':').ok_or_else(|| format!("expected an operand such as %1:$vgpr0, found {text:?}"))?;
    Ok((parse_inst::parse_value(function, value)?, parse_single_register(reg)?))
}

pub fn parse_single_register(text: &str) -> Parsed<Reg> {
    let range = registers::parse_range(text).filter(|range| range.width == 1);
    range.map(|range| range.first).ok_or_else(|| format!("expected one register, found {text:?}"))
}

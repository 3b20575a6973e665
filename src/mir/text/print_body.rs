//! Prints blocks and instructions. Code that fails verification is printed too, for debugging.

use std::fmt::{self, Write};

use super::{Detail, RegName, inline_asm, modifiers, precolored, registers};
use crate::mir::{Block, BlockData, Body, CfgKind, RegClass, VReg, Value, VirtualFunction, VirtualInst};
use crate::target::{Inst, Opcode, Operand, SymbolPart};

pub const SYMBOL_PARTS: [(SymbolPart, &str); 4] = [
    (SymbolPart::Low, "lo"),
    (SymbolPart::High, "hi"),
    (SymbolPart::GotLow, "got_lo"),
    (SymbolPart::GotHigh, "got_hi"),
];

/// The keys of a block's successors and predecessors.
pub const EDGE_KEYS: [(CfgKind, &str, &str); 2] =
    [(CfgKind::Linear, "successors", "predecessors"), (CfgKind::Logical, "logical-successors", "logical-predecessors")];

/// Larger constants are usually bit masks or floats, and are printed in hexadecimal.
const MAX_DECIMAL_CONSTANT: u64 = 4096;

/// Displays an allocated instruction.
pub struct InstText<'a>(pub &'a Inst);

impl fmt::Display for InstText<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write_inst(f, self.0, |reg, width, _| RegName::new(reg, width).to_string())
    }
}

/// Formats an instruction before allocation. `format_name` returns the text of a tuple.
pub fn format_virtual_inst(
    function: &VirtualFunction,
    inst: &VirtualInst,
    format_name: impl Fn(&[Value]) -> String,
) -> String {
    if let Some(fixed_operands) = function.get_fixed_operands(inst) {
        return precolored::format_precolored_inst(function, inst, fixed_operands, format_name);
    }
    let mut text = String::new();
    let _ = write_inst(&mut text, inst, |reg, width, _| match reg {
        VReg::Fixed(reg) => RegName::new(reg, width).to_string(),
        VReg::Values(tuple) => format_name(&function.operands[tuple.to_range()]),
    });
    text
}

pub fn write_body(out: &mut String, body: &Body, detail: Detail) -> fmt::Result {
    let write_label =
        |out: &mut String, index: usize| writeln!(out, "{}  bb.{index}:", if index == 0 { "" } else { "\n" });
    match body {
        Body::Virtual(function) => function.blocks.keys().enumerate().try_for_each(|(index, block)| {
            write_label(out, index)?;
            write_virtual_block(out, function, block, detail)
        }),
        Body::Physical(function) => function.blocks.iter().enumerate().try_for_each(|(index, block)| {
            write_label(out, index)?;
            block.insts.iter().try_for_each(|inst| {
                let text = inline_asm::format_text_inst(inst.op, inst.src[0], &function.asm_strings);
                writeln!(out, "    {}", text.unwrap_or_else(|| InstText(inst).to_string()))
            })
        }),
    }
}

fn write_virtual_block(out: &mut String, function: &VirtualFunction, block: Block, detail: Detail) -> fmt::Result {
    let data = &function.blocks[block];
    write_edges(out, data, detail)?;
    if block.as_u32() == 0 && !function.inputs.is_empty() {
        let inputs = function.inputs.iter().map(|&(value, reg)| format!("{value} = {}", RegName::new(reg, 1)));
        write_list(out, "    liveins:", inputs)?;
    }
    for phi in &data.phis {
        let class = function.values[phi.result];
        let args = phi.args.iter().enumerate().map(|(index, arg)| {
            let pred =
                data.get_preds(class.get_cfg_kind()).get(index).map_or("?".to_owned(), |pred| format!("%{pred}"));
            format!("{}, {pred}", arg.map_or("undef".to_owned(), |value| value.to_string()))
        });
        write_list(out, &format!("    {}:{} = PHI", phi.result, get_class_name(class)), args)?;
    }
    for inst in &data.insts {
        out.push_str("    ");
        if let Some(fixed_operands) = function.get_fixed_operands(inst) {
            writeln!(
                out,
                "{}",
                precolored::format_precolored_inst(function, inst, fixed_operands, |values| format_tuple(
                    function, values, false
                ))
            )?;
            continue;
        }
        write_inst(out, inst, |reg, width, is_result| match reg {
            VReg::Fixed(reg) => RegName::new(reg, width).to_string(),
            VReg::Values(tuple) => format_tuple(function, &function.operands[tuple.to_range()], is_result),
        })?;
        out.push('\n');
    }
    Ok(())
}

fn write_edges(out: &mut String, data: &BlockData, detail: Detail) -> fmt::Result {
    let mut write_blocks =
        |key, blocks: &[Block]| write_list(out, &format!("    {key}:"), blocks.iter().map(|block| format!("%{block}")));
    let targets: Vec<Block> = data.iter_branch_targets().collect();
    let defaults = [targets.as_slice(), data.get_succs(CfgKind::Linear)];
    for ((cfg_kind, succs_key, preds_key), default) in EDGE_KEYS.into_iter().zip(defaults) {
        if data.get_succs(cfg_kind) != default || detail == Detail::Full && !default.is_empty() {
            write_blocks(succs_key, data.get_succs(cfg_kind))?;
        }
        if !data.get_preds(cfg_kind).is_sorted() {
            write_blocks(preds_key, data.get_preds(cfg_kind))?;
        }
    }
    Ok(())
}

fn write_list(out: &mut String, prefix: &str, items: impl Iterator<Item = String>) -> fmt::Result {
    out.push_str(prefix);
    write_items(out, items)?;
    writeln!(out)
}

fn write_items(out: &mut impl Write, items: impl Iterator<Item = String>) -> fmt::Result {
    items.enumerate().try_for_each(|(index, item)| write!(out, "{} {item}", if index == 0 { "" } else { "," }))
}

fn get_class_name(class: RegClass) -> &'static str {
    match class {
        RegClass::Reg(bank) => registers::get_bank_name(bank),
        RegClass::ScalarSlot => "scalar_slot",
        RegClass::VectorSlot => "vector_slot",
    }
}

fn format_tuple(function: &VirtualFunction, values: &[Value], is_result: bool) -> String {
    let text = match values {
        [value] => value.to_string(),
        _ => format!("[{}]", values.iter().map(Value::to_string).collect::<Vec<_>>().join(" ")),
    };
    match values.first().filter(|_| is_result) {
        Some(&value) => format!("{text}:{}", get_class_name(function.values[value])),
        None => text,
    }
}

/// `format_name` receives a register, its width in dwords, and whether it is a result.
fn write_inst<R: Copy>(
    out: &mut impl Write,
    inst: &Inst<R>,
    format_name: impl Fn(R, u16, bool) -> String,
) -> fmt::Result {
    let results = enumerate_operands(&inst.dst)
        .map(|(index, dst)| format_operand(dst, |reg| format_name(reg, inst.get_dst_width(index), true)));
    let results = results.collect::<Vec<_>>().join(", ");
    if !results.is_empty() {
        write!(out, "{results} = ")?;
    }
    write!(out, "{}{}", inst.op.name().to_ascii_uppercase(), modifiers::get_suffix(inst.mods.form))?;
    let sources = enumerate_operands(&inst.src)
        .map(|(index, src)| format_operand(src, |reg| format_name(reg, inst.get_src_width(index), false)));
    // LLVM gives `s_endpgm` an operand.
    let endpgm_operand = (inst.op == Opcode::s_endpgm).then(|| "0".to_owned());
    let spill_mark = inst.spill_mark.map(|mark| mark.as_str().to_owned());
    write_items(out, sources.chain(endpgm_operand).chain(modifiers::format_modifiers(inst.mods)).chain(spill_mark))
}

/// Enumerates `operands` without the trailing absent ones.
fn enumerate_operands<R: Copy>(operands: &[Operand<R>]) -> impl Iterator<Item = (usize, Operand<R>)> {
    let count = operands.iter().rposition(|operand| !matches!(operand, Operand::None)).map_or(0, |last| last + 1);
    operands[..count].iter().copied().enumerate()
}

pub fn format_operand<R>(operand: Operand<R>, format_name: impl FnOnce(R) -> String) -> String {
    match operand {
        Operand::None => "$noreg".to_owned(),
        Operand::Reg(reg) => format_name(reg),
        Operand::Imm(bits @ ..=MAX_DECIMAL_CONSTANT) => bits.to_string(),
        Operand::Imm(u64::MAX) => "-1".to_owned(),
        Operand::Imm(bits) => format!("{bits:#x}"),
        Operand::Label(block) => format!("%bb.{block}"),
        Operand::Symbol { symbol, part, addend } => {
            format!("@{}.{}({addend})", symbol.as_u32(), SYMBOL_PARTS[part as usize].1)
        }
    }
}

//! Selects inline assembly, which remains one instruction until after register allocation.

use super::context::SelectionContext;
use super::dwords::{Dword, Dwords};
use crate::codegen::exec_mask::ExecMaskLowering;
use crate::error::{Error, Result};
use crate::ir::{Op, Value};
use crate::mir;
use crate::target::inline_asm::{InlineAsm, Role};
use crate::target::{Bank, RegSet};

/// Selects `value`, whose inline assembly is `function.inline_asm[asm_index]`. An AGPR operand is created in VGPRs, and
/// [`assign_agprs`](crate::regalloc::assign_agprs) moves it.
pub fn select_inline_asm(
    context: &mut SelectionContext,
    exec_masks: &ExecMaskLowering,
    stack_registers: &RegSet,
    value: Value,
    asm_index: u32,
) -> Result<Dwords> {
    let original = &context.function.inline_asm[asm_index as usize];
    let mut remaining_arguments = &context.function[value].args[..];
    let mut arguments: Vec<&[Value]> = Vec::new();
    for operand in &original.operands {
        let operand_arguments;
        (operand_arguments, remaining_arguments) =
            remaining_arguments.split_at(if operand.is_output() { 0 } else { operand.width.into() });
        arguments.push(operand_arguments);
    }
    let (mut inline_asm, writes_inactive_lanes) =
        infer_constraints(context, &prepend_exec_copies(context, original, &arguments), &arguments)?;
    if writes_inactive_lanes && exec_masks.has_live_inactive_lanes(context) {
        return Err(Error::unsupported_inline_asm(
            "it writes inactive lanes at a point where they may hold live values",
        ));
    }
    exclude_stack_registers(&mut inline_asm, stack_registers)?;

    let mut operand_values: Vec<Vec<mir::Value>> = Vec::new();
    let mut results = Dwords::new();
    for (index, operand) in inline_asm.operands.iter().enumerate() {
        let bank = if operand.bank == Bank::Sgpr { Bank::Sgpr } else { Bank::Vgpr };
        operand_values.push(if operand.is_output() {
            let values = context.emitter.create_values(bank, operand.width.into());
            results.extend(values.iter().copied().map(Dword::Value));
            values.to_vec()
        } else if (operand.role, operand.width, operand.fixed_reg) == (Role::Input, 1, None) {
            let dwords = context.read_for_bank(arguments[index][0], bank);
            vec![context.emitter.get_or_copy_dword(dwords[0], bank)]
        } else {
            arguments[index].iter().map(|&argument| context.get_or_copy_unshared(argument, bank)).collect()
        });
    }
    context.emitter.emit_inline_asm(inline_asm, &operand_values);
    Ok(results)
}

/// A template may restore EXEC from an input that equals EXEC. Prepends a redundant copy of EXEC to each such input,
/// so that constraint inference can derive that equality. `arguments` holds the dwords of each operand.
fn prepend_exec_copies(context: &SelectionContext, original: &InlineAsm, arguments: &[&[Value]]) -> InlineAsm {
    let (function, lane_mask) = (context.function, context.lane_mask);
    let is_exec_dword = |(dword_index, &argument): (u8, &Value)| {
        let node = &function[argument];
        node.args.first().is_some_and(|&source| {
            node.op == Op::Extract(dword_index)
                && function[source].op == Op::Ballot
                && function.get_constant(function[source].args[0]) == Some(1)
                && context.is_local(source)
        })
    };
    let mut inline_asm = original.clone();
    for (index, operand) in original.operands.iter().enumerate() {
        let is_mask = (operand.role, operand.bank, operand.width) == (Role::Input, Bank::Sgpr, lane_mask.width);
        if is_mask && (0..).zip(arguments[index]).all(is_exec_dword) && original.template.contains("exec") {
            let (mnemonic, exec) = (context.target.get_mnemonic(lane_mask.mov), lane_mask.exec);
            inline_asm.template = format!("{mnemonic} ${index}, {exec}\n{}", inline_asm.template);
        }
    }
    inline_asm
}

/// Returns `original` with its inferred constraints, and whether it writes inactive lanes.
///
/// LLVM leaves a divergent input in VGPRs even under an SGPR constraint, and programs rely on that. Such an input is
/// read from the first active lane only if the template does not accept VGPRs.
fn infer_constraints(
    context: &SelectionContext,
    original: &InlineAsm,
    arguments: &[&[Value]],
) -> Result<(InlineAsm, bool)> {
    let analyze_template = |mut inline_asm: InlineAsm| {
        inline_asm.infer_constraints(context.target).map(|writes_inactive_lanes| (inline_asm, writes_inactive_lanes))
    };
    let mut with_vgprs = original.clone();
    for (operand, arguments) in with_vgprs.operands.iter_mut().zip(arguments) {
        let is_divergent = arguments.iter().any(|&argument| context.is_divergent(argument));
        if is_divergent && (operand.role, operand.bank, operand.fixed_reg) == (Role::Input, Bank::Sgpr, None) {
            operand.bank = Bank::Vgpr;
        }
    }
    if with_vgprs != *original
        && !original.parse_opcodes(context.target).is_empty()
        && let Ok(result) = analyze_template(with_vgprs)
    {
        return Ok(result);
    }
    analyze_template(original.clone()).map_err(Error::unsupported_inline_asm)
}

/// Removes `stack_registers` from the declared clobbers, since the template does not write them, and rejects an operand
/// that is fixed to one.
fn exclude_stack_registers(inline_asm: &mut InlineAsm, stack_registers: &RegSet) -> Result<()> {
    inline_asm.clobbers -= stack_registers;
    let mut fixed_ranges = inline_asm.operands.iter().filter_map(|operand| operand.get_fixed_range());
    match fixed_ranges.find(|&range| stack_registers.overlaps(range)) {
        Some(range) => Err(Error::unsupported_inline_asm(format_args!("{range} is reserved for the stack"))),
        None => Ok(()),
    }
}

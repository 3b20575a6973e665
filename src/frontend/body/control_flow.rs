//! Traverses the blocks, and imports their terminators.

use super::block_order::{BlockOrder, has_unreachable_default};
use super::{Importer, callee, instructions, make_unsupported_error, phis};
use crate::error::Result;
use crate::frontend::llvm::{LLVMOpcode, Value};
use crate::ir::{Block, Terminator};
use crate::legalize::{integer, switch};

/// Imports each block of `order` that has a predecessor when it is visited. Returns `false` if a skipped block gains a
/// predecessor later.
pub fn import_blocks(importer: &mut Importer, order: &BlockOrder, should_fold_branches: bool) -> Result<bool> {
    let is_unreachable = |importer: &Importer, block: Block| importer.legalizer.function.blocks[block].preds.is_empty();
    let mut skipped_blocks = Vec::new();
    for (&source_block, block) in order.blocks().iter().zip((0..).map(Block::from_u32)) {
        // The entry block continues in the current block, because importing the parameters may have created blocks.
        if block.as_u32() > 0 {
            if is_unreachable(importer, block) {
                skipped_blocks.push(block);
                continue;
            }
            importer.legalizer.switch_to_block(block);
        }
        let terminator = source_block.get_terminator();
        for inst in source_block.instructions().take_while(|&inst| inst != terminator) {
            importer.legalizer.function.lines.current = importer.context.intern_source_line(inst);
            let entry = match inst.get_instruction_opcode().ok_or_else(|| make_unsupported_error(inst))? {
                LLVMOpcode::LLVMPHI => phis::import_phi(importer, inst)?,
                opcode => instructions::import_instruction(importer, inst, opcode)?,
            };
            importer.define_value(inst, entry);
        }
        let (last_block, first_new_index) =
            (importer.legalizer.current_block(), importer.legalizer.function.blocks.len());
        importer.legalizer.function.lines.current = importer.context.intern_source_line(terminator);
        import_terminator(importer, terminator, order, should_fold_branches)?;
        importer.legalizer.function.lines.current = Default::default();
        importer.labeler.label_new_nodes(importer.legalizer.function, terminator);
        let new_blocks = (first_new_index as u32..importer.legalizer.function.blocks.len() as u32).map(Block::from_u32);
        for exit in new_blocks.chain([last_block]) {
            importer.phis.record_exit_block(exit, block);
        }
    }
    if !skipped_blocks.iter().all(|&block| is_unreachable(importer, block)) {
        return Ok(false);
    }
    phis::complete_pending_phis(importer)?;
    if importer.context.kernel.is_none() {
        callee::unify_returns(importer)?;
    }
    if !skipped_blocks.is_empty() {
        importer.legalizer.function.remove_unreachable_blocks();
    }
    Ok(true)
}

fn import_terminator(
    importer: &mut Importer,
    inst: Value,
    order: &BlockOrder,
    should_fold_branches: bool,
) -> Result<()> {
    let mut targets = inst.successors().map(|successor| order.find_ir_block(successor));
    let terminator = match inst.get_instruction_opcode() {
        Some(LLVMOpcode::LLVMRet) if importer.context.kernel.is_none() => return callee::import_return(importer, inst),
        Some(LLVMOpcode::LLVMRet) => Terminator::Return,
        Some(LLVMOpcode::LLVMUnreachable) => Terminator::Unreachable,
        Some(LLVMOpcode::LLVMBr) => match (targets.next().flatten(), targets.next().flatten()) {
            (Some(if_true), Some(if_false)) if if_true != if_false => {
                let condition = importer.get_value(inst.get_operand(0))?;
                match importer.legalizer.get_constant(condition).filter(|_| should_fold_branches) {
                    Some(constant) => Terminator::Jump(if constant == 1 { if_true } else { if_false }),
                    None => Terminator::Branch { condition, if_true, if_false },
                }
            }
            (target, _) => Terminator::Jump(target.ok_or_else(|| make_unsupported_error(inst))?),
        },
        Some(LLVMOpcode::LLVMSwitch) => {
            let default = targets.next().flatten().filter(|_| !has_unreachable_default(inst));
            let mut cases = Vec::with_capacity(targets.len());
            for (target, case) in targets.flatten().zip(inst.case_values()) {
                cases.push((importer.get_int(case)?, target));
            }
            let (selector, legalizer) = (importer.get_int(inst.get_operand(0))?, &mut importer.legalizer);
            let Some(constant) = integer::get_constant(legalizer, &selector).filter(|_| should_fold_branches) else {
                switch::lower_switch(legalizer, &selector, &cases, default);
                return Ok(());
            };
            let taken_case = cases.iter().find(|(case, _)| integer::get_constant(legalizer, case) == Some(constant));
            taken_case.map(|&(_, target)| target).or(default).map_or(Terminator::Unreachable, Terminator::Jump)
        }
        _ => return Err(make_unsupported_error(inst)),
    };
    importer.legalizer.terminate_block(terminator);
    Ok(())
}

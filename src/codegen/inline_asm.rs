//! Parses the text of inline assembly into instructions. The pass follows the optimizations of allocated code, which
//! would modify them, and precedes wait insertion and hazard resolution, which must analyze them.

use crate::error::{Error, Result};
use crate::mir::PhysicalFunction;
use crate::statistics::Statistics;
use crate::target::{Inst, Mods, Opcode, Operand, Subtarget, parse};

/// The comments that LLVM prints before and after each statement.
const DELIMITERS: [&str; 2] = [";#ASMSTART", ";#ASMEND"];

pub fn expand_inline_asm(
    function: &mut PhysicalFunction,
    target: &Subtarget,
    statistics: &mut Statistics,
) -> Result<()> {
    let PhysicalFunction { blocks, asm_strings } = function;
    if asm_strings.is_empty() {
        return Ok(());
    }
    for block in blocks {
        for inst in std::mem::take(&mut block.insts) {
            let (Opcode::p_text, Operand::Imm(text_index)) = (inst.op, inst.src[0]) else {
                block.insts.push(inst);
                continue;
            };
            statistics.increment("statements expanded");
            let [start, end] =
                DELIMITERS.map(|text| parse::Line { code: String::new(), comment: Some(text.to_owned()) });
            for line in [start].into_iter().chain(parse::split_lines(&asm_strings[text_index as usize])).chain([end]) {
                if !line.code.is_empty() {
                    let parsed = parse::parse_instruction(&line.code, target).map_err(|message| {
                        Error::unsupported_inline_asm(format!("in '{}': {message}", line.code.escape_debug()))
                    })?;
                    block.insts.push(parsed.with_mods(Mods { line: inst.mods.line, ..parsed.mods }));
                    statistics.increment("instructions parsed");
                }
                if let Some(comment) = line.comment.filter(|comment| !comment.is_empty()) {
                    let comment_index = Operand::Imm(asm_strings.len() as u64);
                    block.insts.push(Inst { op: Opcode::p_comment, ..inst }.with_operands(&[], &[comment_index]));
                    asm_strings.push(comment);
                }
            }
        }
    }
    Ok(())
}

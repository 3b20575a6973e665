//! Encodes a function's instructions, resolves its branches, and assigns a source line to each instruction.

use cranelift_entity::EntityRef;

use crate::elf::{Relocation, RelocationKind};
use crate::error::{Error, Result};
use crate::mir::PhysicalFunction;
use crate::target::{self, Flags, Operand, SourceLine, Subtarget, SymbolPart};

pub struct MachineCode {
    pub words: Vec<u32>,
    /// Their offsets are relative to the function's start, and their symbol indices are the module's.
    pub relocations: Vec<Relocation>,
    pub lines: Vec<LineChange>,
}

impl MachineCode {
    /// `first_line` is known only for a function with debug information.
    pub fn encode_function(
        function: &PhysicalFunction,
        first_line: SourceLine,
        target: &Subtarget,
    ) -> Result<MachineCode> {
        let mut words = Vec::with_capacity(2 * function.count_insts());
        let (mut block_starts, mut branches, mut relocations) = (Vec::new(), Vec::new(), Vec::new());
        let mut offsets = Vec::new();
        for block in &function.blocks {
            block_starts.push(words.len());
            for mut inst in block.insts.iter().copied() {
                offsets.extend(first_line.is_known().then_some(4 * words.len() as u64));
                if inst.op.has_flag(Flags::META) {
                    continue;
                }
                let first_relocation = relocations.len();
                for source in &mut inst.src {
                    match *source {
                        Operand::Label(block) => {
                            branches.push((words.len(), block as usize));
                            *source = Operand::Imm(0);
                        }
                        Operand::Symbol { symbol, part, addend } => relocations.push(Relocation {
                            offset: 4 * words.len() as u64,
                            kind: get_relocation_kind(part),
                            symbol: symbol.index(),
                            addend: addend.into(),
                        }),
                        _ => {}
                    }
                }
                let encoded = target::encode(&inst, target).map_err(Error::internal)?;
                for relocation in &mut relocations[first_relocation..] {
                    relocation.offset += encoded.get_literal_offset() as u64;
                }
                words.extend_from_slice(encoded.words());
            }
        }
        // A branch is one dword, whose low half is the distance from the following dword to its target.
        for (word_index, block_index) in branches {
            let distance = block_starts.get(block_index).map(|&start| start as isize - word_index as isize - 1);
            let Some(distance) = distance.and_then(|distance| i16::try_from(distance).ok()) else {
                return Err(Error::internal(format!(
                    "the branch at dword {word_index} cannot reach block {block_index}"
                )));
            };
            words[word_index] |= u32::from(distance as u16);
        }
        Ok(MachineCode { words, relocations, lines: compute_line_changes(function, first_line, &offsets) })
    }

    pub fn get_size(&self) -> usize {
        4 * self.words.len()
    }
}

fn get_relocation_kind(part: SymbolPart) -> RelocationKind {
    match part {
        SymbolPart::Low => RelocationKind::Rel32Low,
        SymbolPart::High => RelocationKind::Rel32High,
        SymbolPart::GotLow => RelocationKind::GotPcRel32Low,
        SymbolPart::GotHigh => RelocationKind::GotPcRel32High,
    }
}

/// The start of a sequence of instructions with the same source position.
#[derive(Clone, Copy)]
pub struct LineChange {
    /// The distance from the function's start, in instructions and in bytes.
    pub inst_index: usize,
    pub offset: u64,
    pub line: SourceLine,
}

/// `offsets` holds the byte offset of each instruction. An instruction without a line, such as a reload or a wait,
/// takes that of the next instruction in its block that has one. The prologue takes `first_line`.
fn compute_line_changes(function: &PhysicalFunction, first_line: SourceLine, offsets: &[u64]) -> Vec<LineChange> {
    if !first_line.is_known() {
        return Vec::new();
    }
    let mut changes = vec![LineChange { inst_index: 0, offset: 0, line: first_line }];
    let (mut inst_count, mut is_past_prologue) = (0, false);
    for block in &function.blocks {
        let mut first_unassigned = inst_count;
        for line in block.insts.iter().map(|inst| inst.mods.line) {
            inst_count += 1;
            if !line.is_known() {
                continue;
            }
            let inst_index = if is_past_prologue { first_unassigned } else { inst_count - 1 };
            changes.pop_if(|last| last.inst_index == inst_index);
            if changes.last().is_none_or(|last| last.line.index() != line.index()) {
                changes.push(LineChange { inst_index, offset: offsets[inst_index], line });
            }
            (first_unassigned, is_past_prologue) = (inst_count, true);
        }
    }
    changes
}

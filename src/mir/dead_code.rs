//! Dead machine instruction elimination by mark and sweep (compare LLVM's `DeadMachineInstructionElim`). It removes the
//! instructions and phis that instruction selection and AGPR assignment leave unused.

use cranelift_entity::{EntityRef, SecondaryMap};

use super::{Block, VReg, Value, VirtualFunction, VirtualInst};
use crate::target::{Flags, Format, Operand};

#[derive(Clone, Copy)]
enum Definition {
    Instruction(Block, u32),
    Phi(Block, u32),
}

fn has_side_effects(inst: &VirtualInst) -> bool {
    let effect_flags = Flags::STORE | Flags::ATOMIC | Flags::BRANCH | Flags::SIDE_EFFECTS | Flags::WRITES_EXEC;
    // IR dead code elimination has removed unused loads, so a vector load here is used or volatile.
    inst.op.has_flag(effect_flags)
        || inst.op.has_flag(Flags::LOAD) && inst.op.format() != Format::Smem
        || match inst.dst[0] {
            Operand::Reg(VReg::Values(_)) => false,
            Operand::None => !inst.op.has_flag(Flags::WRITES_SCC),
            _ => true,
        }
}

pub fn eliminate_dead_insts(function: &mut VirtualFunction) {
    let mut definitions: SecondaryMap<Value, Option<Definition>> = SecondaryMap::with_capacity(function.values.len());
    let mut worklist: Vec<Definition> = Vec::new();
    for (block, data) in &function.blocks {
        for (index, phi) in data.phis.iter().enumerate() {
            definitions[phi.result] = Some(Definition::Phi(block, index as u32));
        }
        for (index, inst) in data.insts.iter().enumerate() {
            let definition = Definition::Instruction(block, index as u32);
            inst.dst
                .iter()
                .flat_map(|&dst| function.get_values(dst))
                .for_each(|&value| definitions[value] = Some(definition));
            worklist.extend(has_side_effects(inst).then_some(definition));
        }
    }
    let mut is_live: Vec<Vec<bool>> = function.blocks.values().map(|data| vec![false; data.insts.len()]).collect();
    while let Some(definition) = worklist.pop() {
        match definition {
            Definition::Phi(block, index) => {
                let arguments = function.blocks[block].phis[index as usize].args.iter().flatten();
                worklist.extend(arguments.filter_map(|&argument| definitions[argument].take()));
            }
            Definition::Instruction(block, index)
                if !std::mem::replace(&mut is_live[block.index()][index as usize], true) =>
            {
                let (preceding, rest) = function.blocks[block].insts.split_at(index as usize);
                let sources = rest[0].src.iter().flat_map(|&source| function.get_values(source));
                worklist.extend(sources.filter_map(|&source| definitions[source].take()));
                if rest[0].op.has_flag(Flags::READS_SCC) {
                    let writer = preceding.iter().rposition(|inst| inst.op.has_flag(Flags::WRITES_SCC));
                    worklist.extend(writer.map(|writer| Definition::Instruction(block, writer as u32)));
                }
            }
            Definition::Instruction(..) => {}
        }
    }
    for (data, is_live) in function.blocks.values_mut().zip(is_live) {
        let mut is_live = is_live.into_iter();
        data.insts.retain(|_| is_live.next() == Some(true));
        data.phis.retain(|phi| definitions[phi.result].is_none());
    }
}

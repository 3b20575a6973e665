//! Rewrites the virtual function to physical registers, and lowers parallel copies and slot accesses to instructions
//! (compare LLVM's `VirtRegRewriter`).

mod callee_saves;
mod emitter;
mod moves;
mod parallel_copy;
mod spill_code;

pub use self::callee_saves::CalleeSaves;
use self::emitter::Emitter;
use super::assign::{Assignment, Move};
use super::budget::SpillLocations;
use super::remat::{self, ArgumentPointer};
use super::slots::SpillSlots;
use super::spill::is_inserted_inst;
use super::{SpillAction, SpillStats};
use crate::mir::{
    Allocation, Block, CfgKind, Origin, PhysicalBlock, PhysicalFunction, RegClass, SlotIndexes, VReg, VirtualFunction,
    VirtualInst,
};
use crate::target::inline_asm::InlineAsm;
use crate::target::{Bank, Flags, Inst, Opcode, Operand, Reg, SpillMark, Subtarget};

pub struct Rewriter<'a> {
    /// The function before spilling. Its operand list is a prefix of that of `function`.
    pub original: &'a VirtualFunction,
    pub function: &'a VirtualFunction,
    pub indexes: &'a SlotIndexes,
    /// The first register of each operand, by the index of its first value in [`VirtualFunction::operands`].
    pub registers: &'a [Reg],
    pub assignments: &'a [Assignment; 3],
    /// The scalar slots, then the vector slots.
    pub slots: [&'a SpillSlots; 2],
    pub saves: &'a CalleeSaves,
    pub argument_pointer: ArgumentPointer,
}

pub fn rewrite_function(
    rewriter: &Rewriter,
    target: &Subtarget,
    locations: SpillLocations,
) -> (Allocation, SpillStats) {
    let mut emitter = Emitter::new(target, locations);
    let (mut code, mut origins) = (PhysicalFunction::default(), Vec::new());
    let mut pending_moves = rewriter.assignments.each_ref().map(|assignment| &assignment.moves[..]);
    emitter.set_scratch_base();
    rewriter.saves.emit_saves(&mut emitter);
    for (block, data) in &rewriter.function.blocks {
        emitter.insts.reserve(data.insts.len());
        emitter.block_weight = rewriter.indexes.get_block_weight(block) as u64;
        let edge_code = [CfgKind::Logical, CfgKind::Linear].map(|cfg| (cfg, data.find_edge_code_index(cfg)));
        let scc_liveness = if emitter.may_change_scc() { compute_scc_liveness(&data.insts) } else { Vec::new() };
        for (index, inst) in data.insts.iter().enumerate() {
            emitter.is_scc_live = scc_liveness.get(index) == Some(&true);
            for (cfg, _) in edge_code.into_iter().filter(|(_, edge_index)| *edge_index == index) {
                rewriter.emit_edge_code(&mut emitter, block, cfg);
            }
            let position = rewriter.indexes.get_position(block, index);
            for moves in &mut pending_moves {
                let move_count = moves.iter().take_while(|(move_position, _)| *move_position == position).count();
                if move_count > 0 {
                    emitter.emit_parallel_copy(moves[..move_count].iter().map(|(_, copy)| *copy).collect());
                    *moves = &moves[move_count..];
                }
            }
            match rewriter.function.get_inline_asm(inst) {
                Some(inline_asm) => rewriter.rewrite_inline_asm(&mut emitter, inst, inline_asm, &mut code.asm_strings),
                None => rewriter.rewrite_inst(&mut emitter, inst),
            }
        }
        let (insts, block_origins) = emitter.finish_block();
        code.blocks.push(PhysicalBlock { insts });
        origins.push(block_origins);
    }
    (Allocation { code, origins, layout: emitter.locations.layout }, emitter.stats)
}

/// Returns whether SCC is live before each of `insts`.
fn compute_scc_liveness(insts: &[VirtualInst]) -> Vec<bool> {
    let mut is_live = vec![false; insts.len() + 1];
    for (index, inst) in insts.iter().enumerate().rev() {
        is_live[index] = inst.is_scc_live_before(is_live[index + 1]);
    }
    is_live
}

impl Rewriter<'_> {
    fn get_physical_operand(&self, operand: Operand<VReg>) -> Operand {
        operand.map(|reg| match reg {
            VReg::Values(tuple) => self.registers[tuple.to_range().start],
            VReg::Fixed(reg) => reg,
        })
    }

    fn get_slot_number(&self, operand: Operand<VReg>) -> Option<u32> {
        let &value = self.function.get_values(operand).first()?;
        match self.function.values[value] {
            RegClass::Reg(_) => None,
            RegClass::ScalarSlot => Some(self.slots[0].numbers[value]),
            RegClass::VectorSlot => Some(self.slots[1].numbers[value]),
        }
    }

    fn rewrite_inst(&self, emitter: &mut Emitter, inst: &VirtualInst) {
        if inst.op.is_function_exit() {
            self.saves.emit_restores(emitter);
        }
        let inst = &if inst.op.has_flag(Flags::PRECOLORED) { inst.without_fixed_operands() } else { *inst };
        let (dst, mut src) =
            (inst.dst.map(|dst| self.get_physical_operand(dst)), inst.src.map(|src| self.get_physical_operand(src)));
        let is_inserted = is_inserted_inst(self.original, inst);
        if is_inserted && let (Operand::Reg(to), Operand::Reg(from)) = (dst[0], src[0]) {
            if let Some(slot) = self.get_slot_number(inst.dst[0]) {
                return emitter.emit_spill(slot, from);
            } else if let Some(slot) = self.get_slot_number(inst.src[0]) {
                return emitter.emit_reload(to, slot);
            }
        }
        if is_inserted && let Operand::Reg(to) = dst[0] {
            emitter.count_dwords(SpillAction::Rematerialize, to.bank(), self.function.get_values(inst.dst[0]).len());
        }
        if !inst.op.info().src[3].exists() && !inst.op.has_flag(Flags::PRECOLORED) {
            src[3] = Operand::None;
        }
        let is_rematerializable = is_inserted || remat::is_rematerializable(self.original, inst, self.argument_pointer);
        let origin = if is_rematerializable { Origin::Inserted } else { Origin::Original };
        let spill_mark = is_inserted.then_some(SpillMark::Remat);
        emitter.emit_with_origin(Inst { op: inst.op, dst, src, mods: inst.mods, spill_mark }, origin);
    }

    fn rewrite_inline_asm(
        &self,
        emitter: &mut Emitter,
        inst: &VirtualInst,
        inline_asm: &InlineAsm,
        asm_strings: &mut Vec<String>,
    ) {
        let operands = self.function.collect_asm_operands(inst).into_iter();
        let first_regs: Vec<Reg> = operands
            .map(|(operand, tuple)| operand.fixed_reg.unwrap_or(self.registers[tuple.to_range().start]))
            .collect();
        let text_inst = Inst::new(Opcode::p_text, &[], &[Operand::Imm(asm_strings.len() as u64)]).with_mods(inst.mods);
        // Instruction selection and the verifier have rejected templates with invalid operand references.
        asm_strings.push(inline_asm.format_text(&first_regs).unwrap_or_default());
        inline_asm
            .create_markers(&first_regs)
            .into_iter()
            .chain([text_inst])
            .for_each(|expanded| emitter.emit_with_origin(expanded, Origin::Original));
    }

    fn emit_edge_code(&self, emitter: &mut Emitter, block: Block, cfg: CfgKind) {
        let (banks, class, slots): (&[Bank], _, _) = match cfg {
            CfgKind::Linear => (&[Bank::Sgpr], RegClass::ScalarSlot, self.slots[0]),
            CfgKind::Logical => (&[Bank::Vgpr, Bank::Agpr], RegClass::VectorSlot, self.slots[1]),
        };
        for &bank in banks {
            emitter.emit_parallel_copy(self.assignments[bank as usize].edge_moves[block].clone());
        }
        if slots.count > slots.first_temporary {
            let phis = self.function.iter_phi_moves(block).filter(|(result, _)| self.function.values[*result] == class);
            let moves = phis.map(|(to, from)| Move { to: slots.numbers[to], from: slots.numbers[from] });
            let assignment = &self.assignments[banks[0] as usize];
            let fallback = Reg::new(banks[0], assignment.used.iter().next().unwrap_or(0) as u16);
            let temporary = assignment.edge_temporaries[block].ok_or(fallback);
            emitter.emit_slot_copies(
                moves.filter(|copy| copy.to != copy.from).collect(),
                temporary,
                slots.first_temporary,
            );
        }
    }
}

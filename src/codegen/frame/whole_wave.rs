//! Saves and restores the vector registers that a device function writes in inactive lanes (LLVM's WWM registers).
//!
//! The caller may have live values in the inactive lanes of any register. The allocator has already saved the active
//! lanes of the callee-saved registers, except those that hold spilled SGPRs.

use crate::mir::{FunctionInfo, PhysicalFunction};
use crate::statistics::Statistics;
use crate::target::convention::{self, SCRATCH_DESCRIPTOR, STACK_POINTER};
use crate::target::{
    Bank, Direction, Features, Format, Inst, Opcode, Operand, Reg, RegRange, RegSet, Subtarget, parse,
};

/// Returns the instructions for the prologue and for the epilogue, and appends their slots to the frame in `info`.
pub fn build_saves_and_restores(
    function: &PhysicalFunction,
    target: &Subtarget,
    info: &mut FunctionInfo,
    statistics: &mut Statistics,
) -> (Vec<Inst>, Vec<Inst>) {
    let registers = find_whole_wave_writes(function, target);
    if registers.is_empty() {
        return Default::default();
    }
    statistics.add("whole-wave registers saved", registers.len());
    let start = info.scratch_size.next_multiple_of(4);
    let slots: Vec<(Reg, u32)> = registers.iter().zip((start..).step_by(4)).collect();
    let end = start + 4 * slots.len() as u32;
    let needs_temporary = !target.has_features(Features::UNIFIED_REGISTERS) && registers.iter().any(is_agpr);
    info.scratch_size = end + 4 * u32::from(needs_temporary);
    let base_offset = if info.scratch_size > target.scratch_offset_limit() { start } else { 0 };
    // The active lanes of a caller-saved register may hold a result, so only its inactive lanes are restored.
    let (callee_saved, caller_saved): (Vec<_>, Vec<_>) =
        slots.iter().partition(|(reg, _)| convention::is_callee_saved(*reg));
    let [saves, restores] = [Direction::Store, Direction::Load].map(|direction| {
        let temporary_slot = needs_temporary.then_some(end);
        let mut builder = SequenceBuilder { target, direction, base_offset, temporary_slot, insts: Vec::new() };
        builder.adjust_stack_pointer(Opcode::s_add_u32);
        builder.transfer_slots(target.lane_mask().or_saveexec, &callee_saved);
        builder.transfer_slots(target.lane_mask().xor_saveexec, &caller_saved);
        builder.adjust_stack_pointer(Opcode::s_sub_u32);
        builder.insts
    });
    (saves, restores)
}

/// Returns the vector registers that `function` may write in inactive lanes. Inline assembly that writes EXEC is
/// assumed to enable inactive lanes.
fn find_whole_wave_writes(function: &PhysicalFunction, target: &Subtarget) -> RegSet {
    let ignores_exec = |inst: &Inst| inst.op == Opcode::v_writelane_b32 || inst.op.format() == Format::Mfma;
    let mut registers = RegSet::from_ranges(
        function.iter_insts().filter(|inst| ignores_exec(inst)).filter_map(|inst| inst.get_dst_range(0)),
    );
    for text in &function.asm_strings {
        let lines = parse::split_lines(text);
        let insts: Vec<_> = lines.iter().filter_map(|line| parse::parse_instruction(&line.code, target).ok()).collect();
        let writes_exec = insts.iter().flat_map(Inst::iter_writes).any(|range| range.overlaps(RegRange::EXEC));
        let results = insts.iter().filter(|inst| writes_exec || ignores_exec(inst)).flat_map(Inst::iter_dst_ranges);
        registers.extend(results.filter(|range| range.first.bank() != Bank::Sgpr));
    }
    registers
}

fn is_agpr(reg: Reg) -> bool {
    reg.bank() == Bank::Agpr
}

/// Builds the saves or the restores, according to `direction`.
struct SequenceBuilder<'a> {
    target: &'a Subtarget,
    direction: Direction,
    /// The bytes per lane by which the stack pointer is advanced so that the slots' offsets can be encoded.
    base_offset: u32,
    /// If memory instructions cannot access AGPRs, the slot that preserves the VGPR through which they are moved.
    temporary_slot: Option<u32>,
    insts: Vec<Inst>,
}

impl SequenceBuilder<'_> {
    fn adjust_stack_pointer(&mut self, op: Opcode) {
        let (pointer, amount) = (STACK_POINTER.into(), self.base_offset.wrapping_mul(self.target.get_stack_scale()));
        self.insts.extend((amount > 0).then(|| Inst::new(op, &[pointer], &[pointer, Operand::Imm(amount.into())])));
    }

    /// Transfers each register of `slots` in the lanes that `saveexec_op` enables. VCC is dead at a function's entry
    /// and exit, so it holds the original EXEC.
    fn transfer_slots(&mut self, saveexec_op: Opcode, slots: &[(Reg, u32)]) {
        if slots.is_empty() {
            return;
        }
        let lane_mask = self.target.lane_mask();
        self.insts.push(Inst::new(saveexec_op, &[Reg::VCC.into()], &[Operand::Imm(lane_mask.all_lanes)]));
        let (indirect, direct): (Vec<_>, Vec<_>) =
            slots.iter().partition(|(reg, _)| is_agpr(*reg) && self.temporary_slot.is_some());
        direct.into_iter().for_each(|(reg, slot)| self.emit_access(self.direction, reg, slot));
        if let Some(temporary_slot) = self.temporary_slot.filter(|_| !indirect.is_empty()) {
            let temporary = Reg::vgpr(0);
            self.emit_access(Direction::Store, temporary, temporary_slot);
            for (reg, slot) in indirect {
                if self.direction == Direction::Store {
                    self.insts.push(Inst::new(Opcode::v_accvgpr_read_b32, &[temporary.into()], &[reg.into()]));
                }
                self.emit_access(self.direction, temporary, slot);
                if self.direction == Direction::Load {
                    self.insts.push(Inst::new(Opcode::v_accvgpr_write_b32, &[reg.into()], &[temporary.into()]));
                }
            }
            self.emit_access(Direction::Load, temporary, temporary_slot);
        }
        self.insts.push(Inst::new(lane_mask.mov, &[Reg::EXEC.into()], &[Reg::VCC.into()]));
    }

    fn emit_access(&mut self, direction: Direction, reg: Reg, slot: u32) {
        let offset = slot - self.base_offset;
        self.insts.push(self.target.build_scratch_access(
            direction,
            reg,
            SCRATCH_DESCRIPTOR,
            Some(STACK_POINTER),
            offset,
        ));
    }
}

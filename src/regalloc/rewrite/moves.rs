//! Emits copies between registers. None of them clobbers SCC or VCC.

use super::emitter::Emitter;
use super::parallel_copy::{CopyStep, sequentialize_moves};
use crate::regalloc::SpillAction;
use crate::regalloc::assign::Move;
use crate::target::{Bank, Features, Opcode, Operand, Reg};

impl Emitter<'_> {
    pub fn emit_parallel_copy(&mut self, mut moves: Vec<Move>) {
        if moves.is_empty() {
            return;
        }
        for copy in moves.iter().filter(|copy| copy.to != copy.from) {
            self.count_dwords(SpillAction::Move, copy.to.bank(), 1);
        }
        for step in sequentialize_moves(&mut moves) {
            match step {
                CopyStep::Move(Move { to, from }) => self.emit_copy(to, from),
                CopyStep::Rotate(cycle) => self.emit_rotation(&cycle),
            }
        }
    }

    pub fn emit_copy(&mut self, to: Reg, from: Reg) {
        let op = match (to.bank(), from.bank()) {
            (Bank::Sgpr, _) => Opcode::s_mov_b32,
            (Bank::Vgpr, Bank::Agpr) => Opcode::v_accvgpr_read_b32,
            (Bank::Vgpr, _) => Opcode::v_mov_b32,
            (Bank::Agpr, Bank::Agpr) if self.target.has_opcode(Opcode::v_accvgpr_mov_b32) => Opcode::v_accvgpr_mov_b32,
            (Bank::Agpr, Bank::Agpr) => {
                let temporary = self.locations.temporary_vgpr.offset_by(1);
                self.emit_copy(temporary, from);
                return self.emit_copy(to, temporary);
            }
            (Bank::Agpr, _) => Opcode::v_accvgpr_write_b32,
        };
        self.emit_inserted_inst(op, &[to.into()], &[from.into()]);
    }

    fn emit_rotation(&mut self, cycle: &[Reg]) {
        let temporary = match cycle[0].bank() {
            Bank::Sgpr => Reg::M0,
            Bank::Agpr => self.locations.temporary_vgpr,
            Bank::Vgpr => return cycle.windows(2).for_each(|pair| self.emit_swap(pair[0], pair[1])),
        };
        self.emit_copy(temporary, cycle[0]);
        cycle.windows(2).for_each(|pair| self.emit_copy(pair[0], pair[1]));
        self.emit_copy(cycle[cycle.len() - 1], temporary);
        if temporary == Reg::M0 {
            self.restore_m0();
        }
    }

    fn emit_swap(&mut self, first: Reg, second: Reg) {
        let (first, second) = (first.into(), second.into());
        if self.target.has_opcode(Opcode::v_swap_b32) {
            self.emit_inserted_inst(Opcode::v_swap_b32, &[first, second], &[second, first]);
        } else {
            [first, second, first]
                .into_iter()
                .for_each(|to| self.emit_inserted_inst(Opcode::v_xor_b32, &[to], &[first, second]));
        }
    }

    pub fn restore_m0(&mut self) {
        if self.target.has_features(Features::LDS_NEEDS_M0) {
            self.emit_inserted_inst(Opcode::s_mov_b32, &[Reg::M0.into()], &[Operand::Imm(u32::MAX.into())]);
        }
    }
}

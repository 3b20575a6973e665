//! Emits the stores to spill slots and the reloads from them.

use super::emitter::Emitter;
use super::parallel_copy::{CopyStep, sequentialize_moves};
use crate::mir::Origin;
use crate::regalloc::SpillAction;
use crate::regalloc::assign::Move;
use crate::target::convention::STACK_POINTER;
use crate::target::{Bank, Direction, Features, Inst, Opcode, Operand, Reg, SpillMark};

const SCRATCH_LOADS: [Opcode; 4] = [
    Opcode::scratch_load_dword,
    Opcode::scratch_load_dwordx2,
    Opcode::scratch_load_dwordx3,
    Opcode::scratch_load_dwordx4,
];
const SCRATCH_STORES: [Opcode; 4] = [
    Opcode::scratch_store_dword,
    Opcode::scratch_store_dwordx2,
    Opcode::scratch_store_dwordx3,
    Opcode::scratch_store_dwordx4,
];

impl Emitter<'_> {
    /// Stores `from` to `slot`, which is a scalar slot for an SGPR and otherwise a vector slot.
    pub fn emit_spill(&mut self, slot: u32, from: Reg) {
        self.count_dwords(SpillAction::Store, from.bank(), 1);
        if from.bank() == Bank::Sgpr {
            let (vgpr, lane, page) = self.prepare_lane(slot);
            self.emit_inserted_inst(Opcode::v_writelane_b32, &[vgpr.into()], &[from.into(), lane]);
            self.set_spill_mark(SpillMark::Spill);
            if let Some(address) = page {
                self.access_all_lanes(Direction::Store, vgpr, address);
            }
        } else {
            self.access_vector_slot(Direction::Store, from, slot);
        }
    }

    pub fn emit_reload(&mut self, to: Reg, slot: u32) {
        self.count_dwords(SpillAction::Reload, to.bank(), 1);
        if to.bank() == Bank::Sgpr {
            let (vgpr, lane, _) = self.prepare_lane(slot);
            self.emit_inserted_inst(Opcode::v_readlane_b32, &[to.into()], &[vgpr.into(), lane]);
            self.set_spill_mark(SpillMark::Reload);
        } else {
            self.access_vector_slot(Direction::Load, to, slot);
        }
    }

    /// Emits a parallel copy of slots through `temporary`: `Ok` holds a free register, and `Err` one that must be saved
    /// and restored. `first_temporary_slot` is the first of two temporary slots.
    pub fn emit_slot_copies(
        &mut self,
        mut moves: Vec<Move<u32>>,
        temporary: Result<Reg, Reg>,
        first_temporary_slot: u32,
    ) {
        let (Ok(reg) | Err(reg)) = temporary;
        let needs_save = temporary.is_err() && !moves.is_empty();
        if needs_save {
            self.emit_spill(first_temporary_slot + 1, reg);
        }
        let mut copy_slot = |to: u32, from: u32| {
            self.emit_reload(reg, from);
            self.emit_spill(to, reg);
        };
        for step in sequentialize_moves(&mut moves) {
            match step {
                CopyStep::Move(Move { to, from }) => copy_slot(to, from),
                CopyStep::Rotate(cycle) => {
                    copy_slot(first_temporary_slot, cycle[0]);
                    cycle.windows(2).for_each(|pair| copy_slot(pair[0], pair[1]));
                    copy_slot(cycle[cycle.len() - 1], first_temporary_slot);
                }
            }
        }
        if needs_save {
            self.emit_reload(reg, first_temporary_slot + 1);
        }
    }

    /// Returns the VGPR and the lane of the scalar `slot`. If the slot is paged, this loads its page and also returns
    /// the page's address.
    fn prepare_lane(&mut self, slot: u32) -> (Reg, Operand, Option<u32>) {
        let vgprs = self.locations.layout.lane_vgprs.clone();
        let (vgpr_index, lane) =
            (slot / self.target.wave_size(), Operand::Imm((slot % self.target.wave_size()).into()));
        let page = self.locations.lane_pages.zip((vgpr_index + 1).checked_sub(vgprs.len() as u32));
        let Some(address) = page.map(|(first, page)| first + 4 * page) else {
            return (Reg::vgpr(vgprs.start + vgpr_index as u16), lane, None);
        };
        let paged_vgpr = Reg::vgpr(vgprs.end - 1);
        if self.loaded_page.replace(address) != Some(address) {
            self.access_all_lanes(Direction::Load, paged_vgpr, address);
        }
        (paged_vgpr, lane, Some(address))
    }

    /// Accesses all lanes of `vgpr` by inverting EXEC twice, which needs no SGPR.
    fn access_all_lanes(&mut self, direction: Direction, vgpr: Reg, address: u32) {
        self.stats.scratch.add_weighted(2, self.block_weight);
        self.preserve_scc(|emitter| {
            emitter.with_scratch_offset(address, |emitter, offset| {
                for _ in 0..2 {
                    emitter.emit_with_origin(emitter.create_scratch_access(direction, vgpr, offset), Origin::Inserted);
                    emitter.emit_inserted_inst(
                        emitter.target.lane_mask().not,
                        &[Reg::EXEC.into()],
                        &[Reg::EXEC.into()],
                    );
                }
            });
        });
    }

    pub fn may_change_scc(&self) -> bool {
        self.locations.lane_pages.is_some()
            || self.locations.has_stack && self.locations.scratch_size > self.target.scratch_offset_limit()
    }

    /// Calls `emit`, and saves SCC in M0 around its code if SCC is live.
    fn preserve_scc(&mut self, emit: impl FnOnce(&mut Self)) {
        if !std::mem::take(&mut self.is_scc_live) {
            return emit(self);
        }
        self.emit_inserted_inst(Opcode::s_cselect_b32, &[Reg::M0.into()], &[Operand::Imm(1), Operand::Imm(0)]);
        emit(self);
        self.emit_inserted_inst(Opcode::s_cmp_lg_u32, &[], &[Reg::M0.into(), Operand::Imm(0)]);
        self.restore_m0();
        self.is_scc_live = true;
    }

    fn access_vector_slot(&mut self, direction: Direction, reg: Reg, slot: u32) {
        let Some(scratch_index) = slot.checked_sub(self.locations.agpr_slots.len() as u32) else {
            let agpr = Reg::agpr(self.locations.agpr_slots.start + slot as u16);
            let (to, from, mark) = match direction {
                Direction::Load => (reg, agpr, SpillMark::Reload),
                Direction::Store => (agpr, reg, SpillMark::Spill),
            };
            self.emit_copy(to, from);
            return self.set_spill_mark(mark);
        };
        self.stats.scratch.add_weighted(1, self.block_weight);
        let is_indirect = reg.bank() == Bank::Agpr && !self.target.has_features(Features::UNIFIED_REGISTERS);
        let data_reg = if is_indirect { self.locations.temporary_vgpr } else { reg };
        if is_indirect && direction == Direction::Store {
            self.emit_copy(data_reg, reg);
        }
        self.with_scratch_offset(self.locations.layout.scratch_start + 4 * scratch_index, |emitter, offset| {
            if !emitter.widen_last_access(direction, data_reg, offset) {
                emitter.emit_with_origin(emitter.create_scratch_access(direction, data_reg, offset), Origin::Inserted);
            }
        });
        if is_indirect && direction == Direction::Load {
            self.emit_copy(reg, data_reg);
        }
    }

    /// Widens the previous scratch access to include `data`, if both the register and `offset` directly follow it.
    /// Returns whether the access was widened.
    fn widen_last_access(&mut self, direction: Direction, data: Reg, offset: u32) -> bool {
        let align = self.target.get_tuple_alignment(Bank::Vgpr, 2) as u16;
        let opcodes = if direction == Direction::Load { SCRATCH_LOADS } else { SCRATCH_STORES };
        let Some(last_inst) = self.get_last_inserted() else { return false };
        let Some(width) = opcodes[..3].iter().position(|&op| op == last_inst.op).map(|index| index + 1) else {
            return false;
        };
        let first_reg =
            last_inst.dst[0].as_reg().or(last_inst.src[1].as_reg()).filter(|first_reg| first_reg.number() % align == 0);
        let is_adjacent = first_reg.is_some_and(|first_reg| first_reg.offset_by(width as u16) == data)
            && last_inst.mods.offset + 4 * width as i32 == offset as i32;
        if is_adjacent {
            last_inst.op = opcodes[width];
        }
        is_adjacent
    }

    fn create_scratch_access(&self, direction: Direction, data: Reg, offset: u32) -> Inst {
        let base = if self.locations.has_stack { Some(STACK_POINTER) } else { self.locations.layout.scratch_base };
        self.target.build_scratch_access(direction, data, self.locations.descriptor, base, offset)
    }

    /// Calls `access` with the offset of `address` from the base register. If the offset is out of range, the base
    /// register is adjusted around the access.
    fn with_scratch_offset(&mut self, address: u32, access: impl FnOnce(&mut Self, u32)) {
        let layout = &self.locations.layout;
        match if layout.scratch_base.is_some() { address - layout.scratch_start } else { address } {
            offset if offset < self.target.scratch_offset_limit() => access(self, offset),
            _ if self.locations.has_stack => self.preserve_scc(|emitter| {
                let (pointer, wave_offset) =
                    (STACK_POINTER.into(), address.wrapping_mul(emitter.target.get_stack_scale()));
                emitter.emit_inserted_inst(Opcode::s_add_u32, &[pointer], &[pointer, Operand::Imm(wave_offset.into())]);
                access(emitter, 0);
                emitter.emit_inserted_inst(
                    Opcode::s_add_u32,
                    &[pointer],
                    &[pointer, Operand::Imm(wave_offset.wrapping_neg().into())],
                );
            }),
            _ => {
                self.move_scratch_base(address);
                access(self, 0);
                self.set_scratch_base();
            }
        }
    }

    /// Sets the base register to the address of the first slot, which is its value between accesses.
    pub fn set_scratch_base(&mut self) {
        self.move_scratch_base(self.locations.layout.scratch_start);
    }

    fn move_scratch_base(&mut self, address: u32) {
        let scale = self.target.get_stack_scale();
        if let Some(base) = self.locations.layout.scratch_base {
            self.emit_inserted_inst(Opcode::s_mov_b32, &[base.into()], &[Operand::Imm((address * scale).into())]);
        }
    }
}

//! Builds the load or store of one register at a scratch offset that is the same in all lanes.

use super::{Inst, Mods, Opcode, Operand, Reg, SpillMark, Subtarget};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Load,
    Store,
}

impl Subtarget {
    /// The per-lane address is `base / get_stack_scale() + offset`. `offset` must be below `scratch_offset_limit()`.
    pub fn build_scratch_access(
        &self,
        direction: Direction,
        data: Reg,
        descriptor: Reg,
        base: Option<Reg>,
        offset: u32,
    ) -> Inst {
        let (none, data, descriptor) = (Operand::None, data.into(), descriptor.into());
        let absent = if self.has_buffer_scratch() { Operand::Imm(0) } else { none };
        let base = base.map_or(absent, Operand::Reg);
        let inst = match (self.has_buffer_scratch(), direction) {
            (false, Direction::Load) => Inst::new(Opcode::scratch_load_dword, &[data], &[none, none, base]),
            (false, Direction::Store) => Inst::new(Opcode::scratch_store_dword, &[], &[none, data, base]),
            (true, Direction::Load) => Inst::new(Opcode::buffer_load_dword, &[data], &[none, none, descriptor, base]),
            (true, Direction::Store) => Inst::new(Opcode::buffer_store_dword, &[], &[none, data, descriptor, base]),
        };
        let mark = if direction == Direction::Load { SpillMark::Reload } else { SpillMark::Spill };
        inst.with_mods(Mods { offset: offset as i32, ..Mods::default() }).with_spill_mark(mark)
    }
}

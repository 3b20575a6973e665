//! Saves the callee-saved registers that a function uses in spill slots, and restores them before each return.

use super::emitter::Emitter;
use crate::target::{Bank, Reg};

/// Each saved register with its slot.
#[derive(Default)]
pub struct CalleeSaves(Vec<(Reg, u32)>);

impl CalleeSaves {
    /// Assigns new slots to `regs`. `slot_counts` holds the numbers of scalar and vector slots, and is incremented.
    pub fn new(regs: impl Iterator<Item = Reg>, slot_counts: &mut [u32; 2]) -> CalleeSaves {
        let assign_slot = |reg: Reg| {
            let slot_count = &mut slot_counts[usize::from(reg.bank() != Bank::Sgpr)];
            *slot_count += 1;
            (reg, *slot_count - 1)
        };
        CalleeSaves(regs.map(assign_slot).collect())
    }

    /// Saves VGPRs before AGPRs, because an AGPR may be copied through a VGPR.
    pub fn emit_saves(&self, emitter: &mut Emitter) {
        self.0.iter().for_each(|&(reg, slot)| emitter.emit_spill(slot, reg));
    }

    pub fn emit_restores(&self, emitter: &mut Emitter) {
        for bank in [Bank::Agpr, Bank::Vgpr, Bank::Sgpr] {
            self.0.iter().filter(|(reg, _)| reg.bank() == bank).for_each(|&(reg, slot)| emitter.emit_reload(reg, slot));
        }
    }
}

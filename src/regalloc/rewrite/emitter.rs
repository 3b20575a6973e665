//! Collects the physical instructions of the current block, and counts the inserted code.

use crate::mir::Origin;
use crate::regalloc::budget::SpillLocations;
use crate::regalloc::{SpillAction, SpillStats};
use crate::target::{Bank, Inst, Opcode, Operand, SpillMark, Subtarget};

pub struct Emitter<'a> {
    pub target: &'a Subtarget,
    pub locations: SpillLocations,
    pub insts: Vec<Inst>,
    origins: Vec<Origin>,
    pub stats: SpillStats,
    /// The estimated execution frequency of the current block.
    pub block_weight: u64,
    /// Whether SCC is live at the insertion point. It is only computed if spill code may change SCC.
    pub is_scc_live: bool,
    /// The scratch address of the page that the last lane VGPR is known to hold.
    pub loaded_page: Option<u32>,
}

impl<'a> Emitter<'a> {
    pub fn new(target: &'a Subtarget, locations: SpillLocations) -> Emitter<'a> {
        let (insts, origins) = (Vec::new(), Vec::new());
        Emitter {
            target,
            locations,
            insts,
            origins,
            stats: SpillStats::default(),
            block_weight: 1,
            is_scc_live: false,
            loaded_page: None,
        }
    }

    pub fn count_dwords(&mut self, action: SpillAction, bank: Bank, dwords: usize) {
        self.stats.add_dwords(action, bank, dwords as u64, self.block_weight);
    }

    pub fn emit_with_origin(&mut self, inst: Inst, origin: Origin) {
        self.insts.push(inst);
        self.origins.push(origin);
    }

    pub fn emit_inserted_inst(&mut self, op: Opcode, dst: &[Operand], src: &[Operand]) {
        self.emit_with_origin(Inst::new(op, dst, src), Origin::Inserted);
    }

    /// Marks the most recently emitted instruction.
    pub fn set_spill_mark(&mut self, mark: SpillMark) {
        if let Some(inst) = self.insts.last_mut() {
            inst.spill_mark = Some(mark);
        }
    }

    /// Returns the last instruction if the allocator inserted it, so that it can be widened to cover the next register.
    pub fn get_last_inserted(&mut self) -> Option<&mut Inst> {
        self.insts.last_mut().filter(|_| self.origins.last() == Some(&Origin::Inserted))
    }

    pub fn finish_block(&mut self) -> (Vec<Inst>, Vec<Origin>) {
        self.loaded_page = None;
        (std::mem::take(&mut self.insts), std::mem::take(&mut self.origins))
    }
}

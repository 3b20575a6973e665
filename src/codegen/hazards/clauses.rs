//! Breaks the soft clauses that XNACK could not replay.
//!
//! A clause is a sequence of adjacent scalar accesses or adjacent vector accesses, and a page fault replays all of it.
//! In a clause of several instructions, none may therefore write a register that one of them reads, and no store may
//! follow a load.

use super::create_nop;
use crate::mir::PhysicalFunction;
use crate::statistics::Statistics;
use crate::target::{Flags, Format, Inst, RegSet};

#[derive(Default)]
struct Clause {
    is_scalar: bool,
    reads: RegSet,
    writes: RegSet,
}

impl Clause {
    /// Adds `inst`, and returns whether the clause can still be replayed.
    fn add_inst(&mut self, inst: &Inst) -> bool {
        let has_load = !self.writes.is_empty();
        self.reads.extend(inst.iter_src_ranges());
        self.reads.extend(inst.get_dst_range(0).filter(|_| inst.preserves_dst()));
        self.writes.extend(inst.iter_dst_ranges());
        !has_load || !inst.op.has_flag(Flags::STORE | Flags::ATOMIC) && self.reads.is_disjoint(&self.writes)
    }
}

pub fn break_unsafe_clauses(function: &mut PhysicalFunction, statistics: &mut Statistics) {
    // A clause continues into the next block, unless a branch instruction ends it.
    let mut clause: Option<Clause> = None;
    let mut break_indices = Vec::new();
    for block in &mut function.blocks {
        for (index, inst) in block.insts.iter().enumerate().filter(|(_, inst)| !inst.op.has_flag(Flags::META)) {
            let is_scalar = inst.op.format() == Format::Smem;
            if !is_scalar && !inst.op.format().is_vmem() {
                clause = None;
                continue;
            }
            if let Some(current_clause) = clause.as_mut().filter(|current_clause| current_clause.is_scalar == is_scalar)
            {
                if current_clause.add_inst(inst) {
                    continue;
                }
                break_indices.push(index);
            }
            clause.insert(Clause { is_scalar, ..Clause::default() }).add_inst(inst);
        }
        if !break_indices.is_empty() {
            statistics.add("clauses broken", break_indices.len());
            let mut remaining_indices = break_indices.drain(..).peekable();
            let prepend_nop =
                |(index, &inst)| remaining_indices.next_if_eq(&index).map(|_| create_nop(1)).into_iter().chain([inst]);
            block.insts = block.insts.iter().enumerate().flat_map(prepend_nop).collect();
        }
    }
}

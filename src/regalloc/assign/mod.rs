//! The assignment scan: assigns registers to the values of one bank. It may insert copies, but it never spills. It is a
//! linear scan over SSA form with lifetime holes (Wimmer and Franz, "Linear Scan Register Allocation on SSA Form",
//! 2010), decoupled from spilling as in ACO.
//!
//! [`preassignment`] first reserves registers for the bundles, widest first, so that single values do not fragment the
//! ranges that tuples need. [`scan`] then visits the positions in layout order. A value gets its preassigned register,
//! or else the lowest that is unreserved throughout its interval, and releases it in its holes. If an instruction's
//! operands violate its constraints, [`repair`] inserts a parallel copy.

mod preassignment;
mod precolored;
mod register_file;
mod repair;
mod scan;

use cranelift_entity::SecondaryMap;

use crate::mir::{Block, Position};
use crate::target::{Bank, BankSet, Reg};

pub use scan::assign_bank;

/// One move of a parallel copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Move<L = Reg> {
    pub to: L,
    pub from: L,
}

/// The register assignment of one bank.
#[derive(Default)]
pub struct Assignment {
    /// The moves before each instruction, in ascending order of position.
    pub moves: Vec<(Position, Move)>,
    /// The moves on each block's single outgoing edge.
    pub edge_moves: SecondaryMap<Block, Vec<Move>>,
    /// A register that is free after a block's edge moves.
    pub edge_temporaries: SecondaryMap<Block, Option<Reg>>,
    pub used: BankSet,
}

impl Assignment {
    /// Returns the highest register number in use plus 1, ignoring special registers.
    pub fn count_registers(&self, bank: Bank) -> u16 {
        let numbered = self.used.iter().filter(|&number| !Reg::new(bank, number as u16).is_special());
        numbered.last().map_or(0, |number| number as u16 + 1)
    }
}

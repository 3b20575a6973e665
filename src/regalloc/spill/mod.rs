//! The spill scan: splits live intervals until one bank's pressure is within its budget. It is Belady's MIN algorithm
//! extended to CFGs, after Braun and Hack, "Register Spilling and Live-Range Splitting for SSA-Form Programs" (2009),
//! with a replaceable eviction heuristic.
//!
//! [`scan`] visits the positions in layout order with the active set, the values that are in registers, and records
//! evictions and reloads. Each reload defines a new SSA name, so the result is in SSA form and the assignment scan is
//! independent of spilling. [`apply`] then inserts only the stores, reloads and phis that a use depends on. So a value
//! that is active at a loop header, but is evicted before its first use in the loop, occupies no register in the loop.

mod apply;
mod candidates;
mod edges;
mod scan;

use std::cell::RefCell;

use cranelift_entity::SecondaryMap;

pub use self::candidates::CandidateFeatures;
use super::heuristics::SpillHeuristic;
use super::remat::{ArgumentPointer, RematSource};
use super::{Analysis, OutOfRegisters, SpillTrace};
use crate::mir::{Block, Phi, Position, VReg, Value, VirtualFunction, VirtualInst};
use crate::target::{Bank, BankSet, Operand};

/// The parameters of the spill scan for one bank.
#[derive(Clone, Copy)]
pub struct SpillConfig<'a> {
    pub bank: Bank,
    pub allowed: BankSet,
    /// The number of registers in `allowed`.
    pub capacity: usize,
    pub heuristic: &'a dyn SpillHeuristic,
    pub rematerialize: bool,
    pub trace: Option<&'a RefCell<SpillTrace>>,
    pub argument_pointer: ArgumentPointer,
}

/// A reload or rematerialization of `value`, which defines the SSA name `name`.
#[derive(Clone, Copy)]
struct Reload {
    /// The position of the instruction that uses it, or of the block's exit.
    position: Position,
    value: Value,
    name: Value,
    /// Whether the previous reload is of the dword before it in one operand.
    continues_tuple: bool,
}

/// The result of the scan. Positions refer to the unmodified function.
struct SpillDecisions {
    /// The SSA name of each operand, in the order of [`VirtualFunction::operands`].
    operands: Vec<Value>,
    reloads: Vec<Reload>,
    /// The original and new phis that may be needed in registers. Their operands are SSA names.
    phis: Vec<(Block, Phi)>,
    /// Maps the result of each redundant loop phi to the name that replaces it.
    aliases: SecondaryMap<Value, Option<Value>>,
    /// The position of each eviction. A value's store must dominate all its evictions.
    evictions: Vec<(Value, Position)>,
    remat_sources: SecondaryMap<Value, Option<RematSource>>,
    /// The number of values, including the new SSA names.
    name_count: usize,
}

impl SpillDecisions {
    fn resolve_alias(&self, mut name: Value) -> Value {
        while let Some(alias) = self.aliases[name] {
            name = alias;
        }
        name
    }
}

/// Returns whether the spill scan inserted `inst` into a copy of `original`, in which case its result is a new operand.
pub fn is_inserted_inst(original: &VirtualFunction, inst: &VirtualInst) -> bool {
    matches!(inst.dst[0], Operand::Reg(VReg::Values(tuple)) if tuple.to_range().start >= original.operands.len())
}

/// Returns a copy of `function` in which the pressure of `config.bank` never exceeds `config.capacity`.
pub fn spill_bank(
    function: &VirtualFunction,
    analysis: &Analysis,
    config: SpillConfig,
) -> Result<VirtualFunction, OutOfRegisters> {
    let decisions = scan::scan_function(function, analysis, config)?;
    Ok(apply::apply_decisions(function, analysis, config, decisions))
}

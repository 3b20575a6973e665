//! The execution statistics of a launch, and a rough model of its cycles on one compute unit.

use super::strict::Queue;
use crate::target::{Flags, Format, Inst, Opcode, Operand, Subtarget};

const SIMD_COUNT: u64 = 4;
/// The minimum number of cycles between two instructions of a wave.
const ISSUE_CYCLES: u32 = 4;

/// Counts are of whole waves: an instruction counts once, however many lanes are active.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The waves in the grid.
    pub waves: u64,
    /// The instructions that they executed.
    pub instructions: u64,
    /// Dwords loaded from and stored to scratch.
    pub scratch_dwords: u64,
    /// Executions of `v_readlane_b32` and `v_writelane_b32`.
    pub lane_moves: u64,
    /// The waves that fit on a SIMD.
    pub occupancy: u32,
    /// From a simple model that has never been compared with hardware.
    pub estimated_cycles: u64,
}

pub fn get_latency(queue: Queue) -> u64 {
    match queue {
        Queue::Memory => 400,
        Queue::Lds | Queue::Scalar => 64,
    }
}

pub fn get_issue_cycles(inst: &Inst, target: &Subtarget) -> u32 {
    use Opcode::*;
    let info = inst.op.info();
    let is_double = info.src[0].is_float() && info.src[0].bits() == 64;
    let is_slow = matches!(inst.op, v_mul_lo_u32 | v_mul_hi_u32 | v_mul_hi_i32 | v_mad_u64_u32 | v_mad_i64_i32);
    ISSUE_CYCLES
        * match (inst.op, inst.src[0]) {
            (s_nop, Operand::Imm(count)) => (count as u32 & 15) + 1,
            _ if info.format == Format::Mfma => target.get_mfma_passes(inst.op).into(),
            _ if is_slow || is_double || info.has_flag(Flags::TRANS) => 4,
            _ => 1,
        }
}

/// Accumulates the cycles of the completed waves.
#[derive(Default)]
pub struct CycleTotals {
    issue_cycles: u64,
    lifetime_sum: u64,
    max_lifetime: u64,
}

impl CycleTotals {
    /// `lifetime` is the wave's cycles, including stalls, if no other wave competes for issue.
    pub fn add_wave(&mut self, issue_cycles: u64, lifetime: u64) {
        self.issue_cycles += issue_cycles;
        self.lifetime_sum += lifetime;
        self.max_lifetime = self.max_lifetime.max(lifetime);
    }

    /// Returns the maximum of three lower bounds: the issue cycles per SIMD, the lifetimes per wave slot, and the
    /// longest lifetime.
    pub fn estimate_cycles(&self, occupancy: u32) -> u64 {
        let slot_count = SIMD_COUNT * u64::from(occupancy.max(1));
        self.issue_cycles.div_ceil(SIMD_COUNT).max(self.lifetime_sum.div_ceil(slot_count)).max(self.max_lifetime)
    }
}

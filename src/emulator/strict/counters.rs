//! Tracks outstanding memory accesses. A load writes its result immediately, but no instruction may access those
//! registers until an `s_waitcnt` guarantees that the hardware would have completed it.

use std::collections::VecDeque;

use crate::emulator::error::{FaultCause, FaultKind};
use crate::emulator::program::DecodedInst;
use crate::target::{Counter, Flags, Reg, RegRange, Waitcnt};

/// The maximum number of outstanding accesses per queue. The hardware stalls before it issues more.
const CAPACITY: usize = 64;

/// The accesses of one queue complete in issue order, except for those of `Scalar`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Queue {
    Memory,
    Lds,
    Scalar,
}

struct OutstandingAccess {
    registers: Option<RegRange>,
    address: u64,
    ready_cycle: u64,
}

pub struct Counters {
    queues: [VecDeque<OutstandingAccess>; 3],
    /// For each register, the number of outstanding loads that write it.
    pending_write_counts: [u8; Reg::COUNT],
    /// A scalar load has been in flight since VCC was last written.
    is_vccz_stale: bool,
}

impl Default for Counters {
    fn default() -> Self {
        Counters { queues: Default::default(), pending_write_counts: [0; Reg::COUNT], is_vccz_stale: false }
    }
}

impl Counters {
    pub fn issue_access(&mut self, queue: Queue, decoded: &DecodedInst, ready_cycle: u64) {
        self.retire_accesses(queue, CAPACITY - 1);
        let registers = decoded.inst.get_dst_range(0);
        registers.iter().flat_map(|range| range.indices()).for_each(|index| self.pending_write_counts[index] += 1);
        self.queues[queue as usize].push_back(OutstandingAccess { registers, address: decoded.address, ready_cycle });
        self.is_vccz_stale |= queue == Queue::Scalar;
    }

    /// Retires the accesses that `count` waits for, and returns the cycle at which the last of them completes.
    pub fn apply_wait(&mut self, count: Waitcnt) -> u64 {
        // Scalar loads complete out of order, so only a count of zero retires any.
        let scalar_count = if count[Counter::Lgkm] == 0 { 0 } else { CAPACITY };
        let remaining_counts = [
            (Queue::Memory, count[Counter::Vm].into()),
            (Queue::Lds, count[Counter::Lgkm].into()),
            (Queue::Scalar, scalar_count),
        ];
        remaining_counts
            .into_iter()
            .fold(0, |cycle, (queue, remaining_count)| cycle.max(self.retire_accesses(queue, remaining_count)))
    }

    fn retire_accesses(&mut self, queue: Queue, remaining_count: usize) -> u64 {
        let (queue, mut cycle) = (&mut self.queues[queue as usize], 0);
        while queue.len() > remaining_count
            && let Some(access) = queue.pop_front()
        {
            access
                .registers
                .iter()
                .flat_map(|range| range.indices())
                .for_each(|index| self.pending_write_counts[index] -= 1);
            cycle = cycle.max(access.ready_cycle);
        }
        cycle
    }

    #[inline]
    pub fn check_pending_loads(&self, decoded: &DecodedInst) -> Result<(), FaultCause> {
        let is_pending = |range: &RegRange| self.pending_write_counts[range.indices()].iter().any(|&count| count != 0);
        if decoded.accessed_registers.iter().any(is_pending) { self.find_conflict(decoded) } else { Ok(()) }
    }

    #[cold]
    fn find_conflict(&self, decoded: &DecodedInst) -> Result<(), FaultCause> {
        for (queue, counter) in
            [(Queue::Memory, Counter::Vm), (Queue::Lds, Counter::Lgkm), (Queue::Scalar, Counter::Lgkm)]
        {
            let counter = counter.name();

            // A later load of the same queue may overwrite an earlier one's result, as it finishes later.
            let is_ordered = queue != Queue::Scalar && decoded.queue == Some(queue);
            for load in &self.queues[queue as usize] {
                let overlaps_load = |range: &RegRange| load.registers.is_some_and(|pending| pending.overlaps(*range));
                let read = decoded.inst.iter_src_ranges().find(overlaps_load).map(|range| (range, "read"));
                let written = decoded.accessed_registers.iter().copied().find(overlaps_load).filter(|_| !is_ordered);
                if let Some((range, access_kind)) = read.or(written.map(|range| (range, "used"))) {
                    let detail =
                        format!("{range} is {access_kind} with no {counter} wait for the load at {:#x}", load.address);
                    return Err(FaultCause::new(FaultKind::PendingLoad, detail));
                }
            }
        }
        Ok(())
    }

    /// For GPUs where a scalar load can corrupt VCCZ. Only writing VCC with no such load in flight repairs it.
    pub fn check_vccz(&mut self, decoded: &DecodedInst) -> Result<(), FaultCause> {
        if decoded.inst.iter_dst_ranges().any(|range| range == RegRange::VCC) {
            self.is_vccz_stale = !self.queues[Queue::Scalar as usize].is_empty();
        }
        if self.is_vccz_stale && decoded.inst.op.has_flag(Flags::READS_VCC) {
            let detail = "a scalar load may have corrupted VCCZ; wait for it, then write VCC again";
            return Err(FaultCause::new(FaultKind::PendingLoad, detail));
        }
        Ok(())
    }
}

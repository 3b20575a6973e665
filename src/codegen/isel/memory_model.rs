//! Emits the waits, cache bits and cache maintenance that order atomics, fences and volatile accesses.
//!
//! It implements the memory model of LLVM's `AMDGPUUsage`, as `SIMemoryLegalizer` does. The waves of a work-group share
//! one L1 cache, so below agent scope only `lgkmcnt` needs a wait.

use super::dwords::Dwords;
use super::emitter::Emitter;
use crate::ir::{Access, AddressSpace, Ordering, Scope};
use crate::mir::VirtualInst;
use crate::target::{CacheBits, CachePolicy, Counter, Format, Mods, Opcode, Operand, Subtarget};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AccessKind {
    Load,
    Store,
    Atomic { has_result: bool },
}

/// The scope of a release or an acquire, and the address spaces that it orders.
#[derive(Clone, Copy)]
struct Synchronization {
    scope: Scope,
    global: bool,
    local: bool,
}

pub struct MemoryModel {
    policy: &'static CachePolicy,
}

impl MemoryModel {
    pub fn new(target: &Subtarget) -> Self {
        MemoryModel { policy: target.cache_policy() }
    }

    /// Appends the vector memory instruction `inst`, whose sources are complete, with the synchronization that `access`
    /// requires. Returns its result.
    pub fn emit_access(
        &self,
        emitter: &mut Emitter,
        mut inst: VirtualInst,
        access: Access,
        kind: AccessKind,
    ) -> Dwords {
        let is_lds = inst.op.format() == Format::Ds;
        let scope = if is_lds { access.scope.min(Scope::WorkGroup) } else { access.scope };
        let synchronization = Synchronization { scope, global: true, local: true };
        inst.mods.aliasing = access.get_aliasing();
        if !is_lds {
            inst.mods.set_cache_bits(self.compute_cache_bits(access, kind));
        }
        if is_release(access.ordering) {
            self.emit_release(emitter, synchronization, kind != AccessKind::Load);
        }
        let result = if kind == (AccessKind::Atomic { has_result: false }) && !is_lds {
            emitter.append_inst(inst);
            Dwords::new()
        } else {
            emitter.emit_inst(inst.op, &inst.src, inst.mods)
        };
        if is_acquire(access.ordering) && kind != AccessKind::Store {
            self.emit_acquire(emitter, synchronization);
        } else if access.volatile && !is_lds && access.ordering == Ordering::NotAtomic {
            emit_wait(emitter, [Counter::Vm]);
        }
        result
    }

    /// `global` and `local` select the address spaces that the fence orders.
    pub fn emit_fence(&self, emitter: &mut Emitter, ordering: Ordering, scope: Scope, global: bool, local: bool) {
        let synchronization = Synchronization { scope, global, local };
        if is_release(ordering) {
            self.emit_release(emitter, synchronization, true);
        }
        if is_acquire(ordering) {
            self.emit_acquire(emitter, synchronization);
        }
        if scope < Scope::WorkGroup {
            // A wave observes its own accesses in order, so the fence constrains only the scheduler.
            emit_wait(emitter, []);
        }
    }

    fn compute_cache_bits(&self, access: Access, kind: AccessKind) -> CacheBits {
        let scope = match access.ordering {
            Ordering::NotAtomic if access.volatile => Scope::System,
            _ if access.ordering == Ordering::NotAtomic || access.space == AddressSpace::Private => Scope::WorkItem,
            _ => access.scope,
        };
        let requested = CacheBits::from_bits_truncate(access.cache_policy) & self.policy.supported;
        match kind {
            AccessKind::Atomic { has_result } => {
                let mut bits = self.policy[scope].atomic | requested;
                bits.set(CacheBits::GLC, has_result);
                bits
            }
            _ if access.nontemporal && !access.is_ordered() => self.policy.nontemporal | requested,
            AccessKind::Load => self.policy[scope].load | requested,
            AccessKind::Store => self.policy[scope].store | requested,
        }
    }

    fn emit_release(&self, emitter: &mut Emitter, synchronization: Synchronization, needs_writeback: bool) {
        let Synchronization { scope, global, .. } = synchronization;
        if let Some(op) = self.policy[scope].writeback.filter(|_| needs_writeback && global) {
            self.emit_cache_maintenance(emitter, op, scope);
        }
        wait_for_accesses(emitter, synchronization);
    }

    fn emit_acquire(&self, emitter: &mut Emitter, synchronization: Synchronization) {
        wait_for_accesses(emitter, synchronization);
        let Synchronization { scope, global, .. } = synchronization;
        for &op in self.policy[scope].invalidate.iter().filter(|_| global) {
            self.emit_cache_maintenance(emitter, op, scope);
        }
    }

    fn emit_cache_maintenance(&self, emitter: &mut Emitter, op: Opcode, scope: Scope) {
        let mut mods = Mods::default();
        mods.set_cache_bits(self.policy[scope].store);
        emitter.append_inst(VirtualInst::new(op, &[], &[]).with_mods(mods));
    }
}

fn is_acquire(ordering: Ordering) -> bool {
    matches!(ordering, Ordering::Acquire | Ordering::AcquireRelease | Ordering::SequentiallyConsistent)
}

fn is_release(ordering: Ordering) -> bool {
    matches!(ordering, Ordering::Release | Ordering::AcquireRelease | Ordering::SequentiallyConsistent)
}

fn wait_for_accesses(emitter: &mut Emitter, Synchronization { scope, global, local }: Synchronization) {
    if scope >= Scope::WorkGroup {
        let vm = (global && scope >= Scope::Agent).then_some(Counter::Vm);
        emit_wait(emitter, vm.into_iter().chain((local || global).then_some(Counter::Lgkm)));
    }
}

/// Appends a `p_wait` until each of `counters` is zero.
fn emit_wait(emitter: &mut Emitter, counters: impl IntoIterator<Item = Counter>) {
    let bits = counters.into_iter().fold(0, |bits, counter| bits | 1 << counter as u8);
    emitter.append_inst(VirtualInst::new(Opcode::p_wait, &[], &[Operand::Imm(bits)]));
}

//! The cache control bits and cache maintenance instructions of each synchronization scope.
//!
//! The tables follow the memory model in LLVM's `AMDGPUUsage`; LLVM implements it in `SIMemoryLegalizer`.

use std::ops::Index;

use super::{Mods, Opcode};

/// The set of work-items with which an atomic operation or a fence synchronizes, from the smallest to the largest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scope {
    WorkItem,
    Wave,
    WorkGroup,
    Agent,
    System,
}

bitflags::bitflags! {
    /// The cache control bits of a memory instruction. The values are those of a buffer intrinsic's `aux` operand.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct CacheBits: u8 {
        /// `sc0` on gfx942.
        const GLC = 1;
        /// `nt` on gfx942.
        const SLC = 2;
        const SC1 = 16;
    }
}

impl Mods {
    pub fn set_cache_bits(&mut self, bits: CacheBits) {
        [self.glc, self.slc, self.sc1] = [CacheBits::GLC, CacheBits::SLC, CacheBits::SC1].map(|bit| bits.contains(bit));
    }
}

/// How a generation makes global memory coherent. Indexing it with a [`Scope`] gives the entry for that scope.
#[derive(Debug)]
pub struct CachePolicy {
    /// The bits that vector memory instructions can encode.
    pub supported: CacheBits,
    /// The bits of a nontemporal load or store.
    pub nontemporal: CacheBits,
    work_group: ScopePolicy,
    agent: ScopePolicy,
    system: ScopePolicy,
}

/// The bits and instructions that make global memory accesses coherent at one scope.
#[derive(Clone, Copy, Debug)]
pub struct ScopePolicy {
    pub load: CacheBits,
    /// Also the bits of `writeback` and `invalidate`.
    pub store: CacheBits,
    /// Excludes `GLC`, which on an atomic requests the previous value.
    pub atomic: CacheBits,
    /// Precedes a release.
    pub writeback: Option<Opcode>,
    /// Follow an acquire, in this order.
    pub invalidate: &'static [Opcode],
}

impl Index<Scope> for CachePolicy {
    type Output = ScopePolicy;

    fn index(&self, scope: Scope) -> &ScopePolicy {
        match scope {
            Scope::WorkItem | Scope::Wave => &COHERENT,
            Scope::WorkGroup => &self.work_group,
            Scope::Agent => &self.agent,
            Scope::System => &self.system,
        }
    }
}

/// The entry of a scope whose work-items all share the first cache level.
const COHERENT: ScopePolicy = ScopePolicy {
    load: CacheBits::empty(),
    store: CacheBits::empty(),
    atomic: CacheBits::empty(),
    writeback: None,
    invalidate: &[],
};

const BYPASS_L1: ScopePolicy =
    ScopePolicy { load: CacheBits::GLC, invalidate: &[Opcode::buffer_wbinvl1_vol], ..COHERENT };

pub(super) const GFX7: CachePolicy = CachePolicy {
    supported: CacheBits::GLC.union(CacheBits::SLC),
    nontemporal: CacheBits::GLC.union(CacheBits::SLC),
    work_group: COHERENT,
    agent: BYPASS_L1,
    system: BYPASS_L1,
};

pub(super) const GFX90A: CachePolicy = CachePolicy {
    system: ScopePolicy {
        writeback: Some(Opcode::buffer_wbl2),
        invalidate: &[Opcode::buffer_invl2, Opcode::buffer_wbinvl1_vol],
        ..BYPASS_L1
    },
    ..GFX7
};

/// `sc0` and `sc1` together encode the scope.
pub(super) const GFX942: CachePolicy = CachePolicy {
    supported: CacheBits::all(),
    nontemporal: CacheBits::SLC,
    work_group: ScopePolicy { load: CacheBits::GLC, store: CacheBits::GLC, ..COHERENT },
    agent: ScopePolicy {
        load: CacheBits::SC1,
        store: CacheBits::SC1,
        atomic: CacheBits::empty(),
        writeback: Some(Opcode::buffer_wbl2),
        invalidate: &[Opcode::buffer_inv],
    },
    system: ScopePolicy {
        load: CacheBits::GLC.union(CacheBits::SC1),
        store: CacheBits::GLC.union(CacheBits::SC1),
        atomic: CacheBits::SC1,
        writeback: Some(Opcode::buffer_wbl2),
        invalidate: &[Opcode::buffer_inv],
    },
};

//! The cache of the analyses that several passes share, after LLVM's `FunctionAnalysisManager`.

use std::sync::Arc;

use cranelift_entity::EntitySet;

use super::builder::BuilderCache;
use super::uniformity::estimate_divergence;
use super::{Block, CanonicalCfg, Dominators, Function, Uniformity, UseLists, Value};

/// The analyses that are still valid after a pass. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[must_use = "pass it to `Analyses::retain`"]
pub enum Preserved {
    Nothing,
    /// No edge has changed.
    Dominators,
    /// No edge has changed, and a CFG that was canonical still is.
    CanonicalCfg,
    /// The function is unchanged, or the pass has updated the cache itself.
    All,
}

#[derive(Clone, Debug, Default)]
pub struct Analyses {
    pub dominators: Option<Arc<Dominators>>,
    pub cfg: Option<Arc<CanonicalCfg>>,
    /// The blocks whose bodies were empty when `cfg` was computed, which break ties in its layout. The text form stores
    /// this set instead of `cfg`.
    pub empty_blocks: Option<EntitySet<Block>>,
    divergence_estimate: Option<Arc<EntitySet<Value>>>,
    pub uniformity: Option<Box<CachedUniformity>>,
    /// Values that are divergent regardless of their arguments: those that compute temporal divergence copies.
    pub forced_divergent: Vec<Value>,
    /// Describes nodes rather than their positions, so no pass invalidates it.
    pub(super) builder: Option<BuilderCache>,
}

#[derive(Clone, Debug)]
pub struct CachedUniformity {
    pub uniformity: Uniformity,
    pub uses: UseLists,
    /// Whether every use after a divergent loop reads a temporal divergence copy.
    pub has_temporal_copies: bool,
    /// Whether every argument that must be in SGPRs is uniform.
    pub has_waterfall_loops: bool,
}

impl Preserved {
    /// Returns `self` if `change_count` is not 0, and otherwise [`Preserved::All`].
    pub fn with_change_count(self, change_count: usize) -> Preserved {
        if change_count > 0 { self } else { Preserved::All }
    }
}

impl Analyses {
    /// Invalidates the analyses that `preserved` does not include.
    pub fn retain(&mut self, preserved: Preserved) {
        if preserved < Preserved::All {
            (self.divergence_estimate, self.uniformity) = (None, None);
            self.forced_divergent.clear();
        }
        if preserved < Preserved::CanonicalCfg {
            (self.cfg, self.empty_blocks) = (None, None);
        }
        if preserved < Preserved::Dominators {
            self.dominators = None;
        }
    }
}

impl Function {
    /// Returns the cached dominator tree, or computes it. Removes unreachable blocks, so the tree covers all blocks.
    pub fn require_dominators(&mut self) -> Arc<Dominators> {
        if let Some(dominators) = &self.analyses.dominators {
            return dominators.clone();
        }
        let mut dominators = Dominators::new(self);
        if dominators.preorder().len() < self.blocks.len() {
            self.remove_unreachable_blocks();
            dominators = Dominators::new(self);
        }
        self.analyses.dominators.insert(Arc::new(dominators)).clone()
    }

    /// Returns the cached result of [`estimate_divergence`], or computes it.
    pub fn require_divergence_estimate(&mut self) -> Arc<EntitySet<Value>> {
        if let Some(divergent) = &self.analyses.divergence_estimate {
            return divergent.clone();
        }
        let dominators = self.require_dominators();
        let divergent = Arc::new(estimate_divergence(self, &dominators));
        self.analyses.divergence_estimate.insert(divergent).clone()
    }
}

//! Computes a kernel's occupancy from its metadata, and the resource bounds that would raise it.

use std::fmt;

use serde::Serialize;

use crate::metadata::Kernel;
use crate::target::{OccupancyLimiter, ResourceUsage, Subtarget};

/// A kernel's occupancy, and what limits it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OccupancyAnalysis {
    /// Waves per SIMD.
    pub waves: u32,
    /// The resource that limits `waves`.
    pub limiter: OccupancyLimiter,
    /// `None` if no reduction of registers or LDS would add a wave.
    pub next_wave: Option<NextWave>,
}

/// The upper bounds under which one more wave fits on a SIMD. A bound that the kernel already meets is `None`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct NextWave {
    /// The bound on the note's `.vgpr_count`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vgpr_count: Option<u32>,
    /// The bound on the note's `.sgpr_count`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sgpr_count: Option<u32>,
    /// The bound on the bytes of LDS.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group_segment_fixed_size: Option<u32>,
}

pub fn analyze_occupancy(target: &Subtarget, kernel: &Kernel) -> OccupancyAnalysis {
    // The note has no minimum group size. Front ends set it to the required size, or else to 1.
    let max_size = match kernel.max_flat_workgroup_size {
        0 => Subtarget::MAX_GROUP_SIZE,
        size => size.min(Subtarget::MAX_GROUP_SIZE),
    };
    let required_size =
        kernel.reqd_workgroup_size.iter().flatten().fold(1u32, |product, &size| product.saturating_mul(size));
    let usage = ResourceUsage {
        sgprs: kernel.sgpr_count,
        vgprs: kernel.vgpr_count,
        lds_bytes: kernel.group_segment_fixed_size,
        group_size: if required_size == max_size { max_size..=max_size } else { 1..=max_size },
    };
    let occupancy = target.compute_occupancy(&usage);
    let next_waves = occupancy.waves + 1;
    let fits_lds = |bytes| target.get_occupancy_with_lds(bytes, usage.group_size.clone()) >= next_waves;
    let lds_sizes = (1..=target.lds_size() / target.lds_granule()).rev().map(|count| count * target.lds_granule());
    let next_wave = fits_lds(0).then(|| NextWave {
        vgpr_count: (target.get_occupancy_with_vgprs(usage.vgprs) < next_waves)
            .then(|| target.get_vgpr_budget(next_waves)),
        sgpr_count: (target.get_occupancy_with_sgprs(usage.sgprs) < next_waves)
            .then(|| target.get_sgpr_budget(next_waves)),
        group_segment_fixed_size: lds_sizes.take_while(|_| !fits_lds(usage.lds_bytes)).find(|&bytes| fits_lds(bytes)),
    });
    OccupancyAnalysis { waves: occupancy.waves, limiter: occupancy.limited_by, next_wave }
}

impl fmt::Display for NextWave {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bounds = [("VGPRs", self.vgpr_count), ("SGPRs", self.sgpr_count), ("LDS", self.group_segment_fixed_size)];
        let bounds = bounds.map(|(name, bound)| Some(format!("{name} <= {}", bound?)));
        f.write_str(&bounds.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }
}

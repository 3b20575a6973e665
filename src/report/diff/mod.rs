//! Compares two reports, and classifies the changes that are regressions.

mod matching;

use std::{fmt, ptr};

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use self::matching::Matching;
use super::table::escape_control_characters;
use super::{KernelReport, Report};
use crate::error::{Error, Result};

/// The changes between two [`Report`]s. It displays as a line for each of `kernels`, and a summary.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Diff {
    /// The kernels that changed, or that only one report has.
    pub kernels: Vec<KernelDiff>,
    /// The number of kernels that both reports have, changed or not.
    pub compared_count: usize,
}

/// A kernel that differs between the reports.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KernelDiff {
    /// Which reports have it.
    pub status: DiffStatus,
    /// The kernel in the new report, or in the old one if it was removed.
    pub kernel: KernelReport,
    /// The old kernel that it was compared with. For an added kernel, the removed one that it appears to be renamed
    /// from.
    pub baseline: Option<KernelReport>,
    /// For an added kernel, only the spills, scratch and stack beyond those of `baseline`, or beyond 0.
    pub changes: Vec<MetricChange>,
}

/// Which of the two reports have a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiffStatus {
    /// Both, with different metrics.
    Changed,
    /// Only the new one.
    Added,
    /// Only the old one.
    Removed,
}

/// A quantity that a [`Diff`] compares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Metric {
    /// Waves per SIMD. A decrease is a regression.
    Occupancy,
    /// `.sgpr_spill_count`. An increase is a regression.
    SgprSpills,
    /// `.vgpr_spill_count`. An increase is a regression.
    VgprSpills,
    /// Bytes of scratch per lane. An increase is a regression.
    Scratch,
    /// 1 if the stack is dynamic, and else 0. An increase is a regression.
    DynamicStack,
    /// `.sgpr_count`.
    Sgprs,
    /// `.vgpr_count`.
    Vgprs,
    /// `.agpr_count`.
    Agprs,
    /// Bytes of LDS per work-group.
    Lds,
}

/// Two different values of a metric.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MetricChange {
    /// The quantity that changed.
    pub metric: Metric,
    /// Its value in the baseline.
    pub old_value: u32,
    /// Its value in the new report.
    pub new_value: u32,
}

impl Metric {
    const ALL: [Metric; 9] = {
        use Metric::*;
        [Occupancy, SgprSpills, VgprSpills, Scratch, DynamicStack, Sgprs, Vgprs, Agprs, Lds]
    };

    fn get_value(self, kernel: &KernelReport) -> Option<u32> {
        let metadata = &kernel.metadata;
        match self {
            Metric::Occupancy => kernel.occupancy,
            // A note may omit a spill count of 0.
            Metric::SgprSpills => metadata.sgpr_spill_count.or(Some(0)),
            Metric::VgprSpills => metadata.vgpr_spill_count.or(Some(0)),
            Metric::Scratch => Some(metadata.private_segment_fixed_size),
            Metric::DynamicStack => metadata.uses_dynamic_stack.map(u32::from),
            Metric::Sgprs => Some(metadata.sgpr_count),
            Metric::Vgprs => Some(metadata.vgpr_count),
            Metric::Agprs => metadata.agpr_count,
            Metric::Lds => Some(metadata.group_segment_fixed_size),
        }
    }
}

impl MetricChange {
    /// Whether spills, scratch or the stack increased, or the occupancy decreased.
    pub fn is_regression(&self) -> bool {
        match self.metric {
            Metric::Occupancy => self.new_value < self.old_value,
            Metric::SgprSpills | Metric::VgprSpills | Metric::Scratch | Metric::DynamicStack => {
                self.new_value > self.old_value
            }
            Metric::Sgprs | Metric::Vgprs | Metric::Agprs | Metric::Lds => false,
        }
    }
}

impl KernelDiff {
    fn new(status: DiffStatus, kernel: &KernelReport, baseline: Option<&KernelReport>) -> KernelDiff {
        let find_change = |metric: Metric| {
            let old_value = baseline.map_or(Some(0), |baseline| metric.get_value(baseline))?;
            let new_value = metric.get_value(kernel)?;
            (old_value != new_value).then_some(MetricChange { metric, old_value, new_value })
        };
        let is_listed = |change: &MetricChange| match status {
            DiffStatus::Changed => true,
            DiffStatus::Added => change.is_regression() && change.metric != Metric::Occupancy,
            DiffStatus::Removed => false,
        };
        let changes = Metric::ALL.into_iter().filter_map(find_change).filter(is_listed).collect();
        KernelDiff { status, kernel: kernel.clone(), baseline: baseline.cloned(), changes }
    }

    /// Whether any of its changes is a regression.
    pub fn is_regression(&self) -> bool {
        self.changes.iter().any(MetricChange::is_regression)
    }
}

impl Diff {
    /// Fails if the reports have kernels but none in common, since a regression check must not pass vacuously.
    pub fn new(old: &Report, new: &Report) -> Result<Diff> {
        let mut by_name = IndexMap::<_, Matching>::new();
        for kernel in &old.kernels {
            by_name.entry((kernel.get_processor(), &kernel.metadata.name)).or_default().old.push(kernel);
        }
        for kernel in &new.kernels {
            by_name.entry((kernel.get_processor(), &kernel.metadata.name)).or_default().new.push(kernel);
        }
        let mut renamed = Matching::default();
        for matching in by_name.values_mut() {
            matching.match_moved_kernels();
            renamed.old.extend(&matching.old);
            renamed.new.extend(&matching.new);
        }
        renamed.match_renamed_kernels();
        let predecessors: FxHashMap<_, _> = renamed.pairs.iter().map(|&(old, new)| (ptr::from_ref(new), old)).collect();

        let (mut kernels, mut compared_count) = (Vec::new(), 0);
        for Matching { old, new, pairs } in by_name.into_values() {
            compared_count += pairs.len();
            let compared = pairs.into_iter().map(|(old, new)| KernelDiff::new(DiffStatus::Changed, new, Some(old)));
            kernels.extend(compared.filter(|kernel| !kernel.changes.is_empty()));
            kernels.extend(old.into_iter().map(|kernel| KernelDiff::new(DiffStatus::Removed, kernel, None)));
            for kernel in new {
                kernels.push(KernelDiff::new(
                    DiffStatus::Added,
                    kernel,
                    predecessors.get(&ptr::from_ref(kernel)).copied(),
                ));
            }
        }
        if compared_count == 0 && !kernels.is_empty() {
            return Err(Error::invalid("the two reports have no kernel with the same name and GPU"));
        }
        Ok(Diff { kernels, compared_count })
    }

    /// The number of kernels that gained spills or scratch, or lost occupancy. An added kernel that has spills or
    /// scratch counts.
    pub fn regressions(&self) -> usize {
        self.kernels.iter().filter(|kernel| kernel.is_regression()).count()
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Metric::Occupancy => "occupancy",
            Metric::SgprSpills => "SGPR spills",
            Metric::VgprSpills => "VGPR spills",
            Metric::Scratch => "scratch",
            Metric::DynamicStack => "dynamic stack",
            Metric::Sgprs => "SGPRs",
            Metric::Vgprs => "VGPRs",
            Metric::Agprs => "AGPRs",
            Metric::Lds => "LDS",
        })
    }
}

impl fmt::Display for KernelDiff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let KernelDiff { status, kernel, baseline, changes } = self;
        let label = match status {
            _ if self.is_regression() => "regressed",
            DiffStatus::Changed => "changed",
            DiffStatus::Added => "added",
            DiffStatus::Removed => "removed",
        };
        let mut line = format!("{label:9}  {} ({}, {})", kernel.demangle_name(), kernel.gpu, kernel.file);
        if !changes.is_empty() {
            let origin = (*status == DiffStatus::Added)
                .then(|| baseline.as_ref().map_or("added".into(), |old| format!("replaces {}", old.demangle_name())));
            let format_change =
                |change: &MetricChange| format!("{} {} -> {}", change.metric, change.old_value, change.new_value);
            let details: Vec<_> = origin.into_iter().chain(changes.iter().map(format_change)).collect();
            line += &format!(": {}", details.join(", "));
        }
        f.write_str(&escape_control_characters(&line))
    }
}

impl fmt::Display for Diff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kernels.iter().try_for_each(|kernel| writeln!(f, "{kernel}"))?;
        let changed_count = self.kernels.iter().filter(|kernel| kernel.status == DiffStatus::Changed).count();
        writeln!(f, "{} compared, {changed_count} changed, {} regressed", self.compared_count, self.regressions())
    }
}

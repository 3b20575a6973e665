//! Finds the baseline's counterpart of each new kernel.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::ffi::OsStr;
use std::hash::Hash;
use std::path::Path;

use indexmap::IndexMap;

use super::Metric;
use crate::report::KernelReport;

/// Kernels of the two reports. Each call of a `match_` method moves some from `old` and `new` to `pairs`.
#[derive(Default)]
pub struct Matching<'a> {
    pub old: Vec<&'a KernelReport>,
    pub new: Vec<&'a KernelReport>,
    pub pairs: Vec<(&'a KernelReport, &'a KernelReport)>,
}

impl<'a> Matching<'a> {
    /// Pairs kernels that all have one name and GPU: by the longest common suffix of their paths, then by the prefix
    /// of their file names, then by their directories, then by their metrics. One side is empty afterwards.
    pub fn match_moved_kernels(&mut self) {
        let max_length = self.old.iter().map(|kernel| get_path_suffix(kernel, usize::MAX).len()).max().unwrap_or(0);
        for length in (1..=max_length).rev() {
            self.match_by_key(|kernel| get_path_suffix(kernel, length));
        }
        self.sort_by_spills();
        let get_directory_suffix = |kernel, length| get_path_suffix(kernel, length).into_iter().skip(1).collect();
        for length in (1..=max_length).rev() {
            let get_location =
                |kernel| -> (Vec<_>, _) { (get_directory_suffix(kernel, length), get_file_name_prefix(kernel)) };
            self.match_by_key(|kernel| (get_location(kernel), get_metrics(kernel)));
            self.match_by_key(get_location);
        }
        for length in (2..=max_length).rev() {
            self.match_by_key(|kernel| (get_directory_suffix(kernel, length), get_metrics(kernel)));
            self.match_by_key(|kernel| get_directory_suffix(kernel, length));
        }
        self.match_by_key(get_metrics);
        self.match_by_key(|_| ());
    }

    /// Pairs kernels of different names that have one GPU and signature, and the same metrics or file name.
    pub fn match_renamed_kernels(&mut self) {
        self.sort_by_spills();
        self.match_by_key(|kernel| (get_signature(kernel), get_path_suffix(kernel, 1), get_metrics(kernel)));
        self.match_by_key(|kernel| (get_signature(kernel), get_path_suffix(kernel, 1)));
        self.match_by_key(|kernel| (get_signature(kernel), get_metrics(kernel)));
    }

    /// Sorts both sides by descending spills, so that kernels with equal keys are paired in that order.
    fn sort_by_spills(&mut self) {
        for kernels in [&mut self.old, &mut self.new] {
            kernels.sort_by_key(|KernelReport { metadata, .. }| {
                Reverse((metadata.vgpr_spill_count, metadata.private_segment_fixed_size, metadata.sgpr_spill_count))
            });
        }
    }

    /// Pairs kernels with equal keys, in their order.
    fn match_by_key<K: Hash + Eq>(&mut self, get_key: impl Fn(&'a KernelReport) -> K) {
        let mut unmatched = IndexMap::<_, VecDeque<_>>::new();
        for kernel in self.old.drain(..) {
            unmatched.entry(get_key(kernel)).or_default().push_back(kernel);
        }
        self.new.retain(|&kernel| {
            let counterpart = unmatched.get_mut(&get_key(kernel)).and_then(VecDeque::pop_front);
            self.pairs.extend(counterpart.map(|counterpart| (counterpart, kernel)));
            counterpart.is_none()
        });
        self.old.extend(unmatched.into_values().flatten());
    }
}

fn get_path_suffix(kernel: &KernelReport, component_count: usize) -> Vec<&OsStr> {
    Path::new(&kernel.file).iter().rev().take(component_count).collect()
}

/// Returns `gemm` for `build/gemm-1f3.o`, since build systems append hashes to file names.
fn get_file_name_prefix(kernel: &KernelReport) -> Option<&str> {
    kernel.file.rsplit('/').next()?.split(['-', '.']).next()
}

fn get_metrics(kernel: &KernelReport) -> impl Hash + Eq + use<> {
    Metric::ALL.map(|metric| metric.get_value(kernel))
}

/// Returns the processor, and the offset and size of each explicit argument.
fn get_signature(kernel: &KernelReport) -> (&str, Vec<(u32, u32)>) {
    let explicit = kernel.metadata.args.iter().filter(|argument| !argument.value_kind.is_hidden());
    (kernel.get_processor(), explicit.map(|argument| (argument.offset, argument.size)).collect())
}

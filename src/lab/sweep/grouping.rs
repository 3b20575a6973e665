//! Partitions rows into the groups that can share a ranking.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::row::{CaseKey, SweepRow};

/// Rows of one GPU and configuration, in which every case has the same variants.
#[derive(Default)]
pub struct RowGroup<'a> {
    pub key: GroupKey<'a>,
    pub rows: Vec<&'a SweepRow>,
}

#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct GroupKey<'a> {
    pub gpu: &'a str,
    pub flags: &'a str,
    pub configuration: &'a str,
    /// The number of later measurements of the same kernel and limits, as after an edit of the input.
    pub later_revision_count: usize,
    variants: BTreeSet<&'a str>,
}

/// Returns at least one group. Of the revisions of one case, `rows` must hold the latest last.
pub fn group_rows(rows: &[SweepRow]) -> Vec<RowGroup<'_>> {
    let mut cases: IndexMap<CaseKey, Vec<&SweepRow>> = IndexMap::new();
    for row in rows {
        cases.entry(row.get_case_key()).or_default().push(row);
    }
    let mut revision_counts: FxHashMap<_, usize> = FxHashMap::default();
    let mut groups: BTreeMap<GroupKey, Vec<Vec<&SweepRow>>> = BTreeMap::new();
    for (case_key, rows) in cases.into_iter().rev() {
        let SweepRow { gpu, flags, configuration, .. } = rows[0];
        let revision_count =
            revision_counts.entry((CaseKey { fingerprint: "", ..case_key }, configuration)).or_default();
        let variants = rows.iter().map(|row| row.heuristic.as_str()).collect();
        let key = GroupKey { gpu, flags, configuration, later_revision_count: *revision_count, variants };
        *revision_count += 1;
        groups.entry(key).or_default().push(rows);
    }
    if groups.is_empty() {
        return vec![RowGroup::default()];
    }
    groups.into_iter().map(|(key, cases)| RowGroup { key, rows: cases.into_iter().rev().flatten().collect() }).collect()
}

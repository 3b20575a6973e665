//! Groups the accesses of a block whose addresses are adjacent, then pairs the remaining LDS accesses.
//!
//! Loads move up to the first member of their group, and stores move down to the last.

use cranelift_entity::EntitySet;
use smallvec::SmallVec;

use super::input_loads::is_input_load;
use super::{AccessGroup, is_extractable};
use crate::ir::{Access, AddressSpace, Builder, Op, Value};
use crate::target::{Features, Subtarget};

/// The maximum number of accesses that an access may move past.
const MAX_SEARCH_DISTANCE: usize = 96;
/// The size in bytes of the widest vector memory access.
const MAX_VECTOR_SIZE: i64 = 16;

pub struct GroupFinder<'a, 'f> {
    pub builder: &'a Builder<'f>,
    pub divergent: &'a EntitySet<Value>,
    pub target: &'a Subtarget,
    /// The size in bytes of the widest scalar load to create.
    pub max_scalar_size: u8,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum CandidateKind {
    Load,
    Store,
    /// Has been merged into another candidate.
    Merged,
}

struct Candidate {
    kind: CandidateKind,
    base: Value,
    group: AccessGroup,
}

impl Candidate {
    fn get_start(&self) -> i64 {
        self.group.access.offset.into()
    }

    fn get_size(&self) -> i64 {
        self.group.access.bytes.into()
    }

    /// The offset after the last byte, so the range of a pair includes its gap.
    fn get_end(&self) -> i64 {
        match self.group.access.stride {
            0 => self.get_start() + self.get_size(),
            stride => self.get_start() + i64::from(stride) + self.get_size() / 2,
        }
    }

    fn is_compatible_with(&self, other: &Candidate) -> bool {
        let get_flags = |access: &Access| (access.space, access.nontemporal, access.unclobbered, access.invariant);
        self.base == other.base
            && self.kind == other.kind
            && get_flags(&self.group.access) == get_flags(&other.group.access)
    }

    /// Whether the two accesses must keep their order.
    fn has_dependence_on(&self, other: &Candidate) -> bool {
        use CandidateKind::{Load, Store};
        let (a, b) = (&self.group.access, &other.group.access);
        if !matches!((self.kind, other.kind), (Store, Load | Store) | (Load, Store)) {
            return false;
        }
        if self.base == other.base && a.space == b.space && a.space != AddressSpace::Buffer {
            return self.get_start() < other.get_end() && other.get_start() < self.get_end();
        }
        a.space.may_alias(b.space) && a.get_aliasing().may_overlap(b.get_aliasing())
    }
}

impl GroupFinder<'_, '_> {
    pub fn find_groups(&self, groups: &mut Vec<AccessGroup>) {
        let function = &*self.builder.function;
        let mut candidates = Vec::new();
        for data in function.blocks.values() {
            for &value in &data.body {
                let node = &function[value];
                let (kind, access) = match node.op {
                    Op::Load(access) if !access.is_ordered() && !is_input_load(function, value) => {
                        (CandidateKind::Load, access)
                    }
                    Op::Store(access) if !access.is_ordered() => (CandidateKind::Store, access),
                    _ if node.op.has_side_effects() => {
                        self.group_region(&mut candidates, groups);
                        continue;
                    }
                    _ => continue,
                };
                let group = AccessGroup { access, members: SmallVec::from([(value, 0)]) };
                candidates.push(Candidate { kind, base: node.args[0], group });
            }
            self.group_region(&mut candidates, groups);
        }
    }

    /// Drains `candidates`, among which there is no barrier, into `groups`.
    fn group_region(&self, candidates: &mut Vec<Candidate>, groups: &mut Vec<AccessGroup>) {
        for kind in [CandidateKind::Load, CandidateKind::Store] {
            for merge_candidates in [Self::merge_adjacent_accesses, Self::merge_lds_pair] {
                for first_index in 0..candidates.len() {
                    let end_index = candidates.len().min(first_index + MAX_SEARCH_DISTANCE);
                    if candidates[first_index].kind == kind {
                        merge_candidates(self, &mut candidates[first_index..end_index]);
                    }
                }
                candidates.retain(|candidate| candidate.kind != CandidateKind::Merged);
            }
            candidates.reverse();
        }
        groups.extend(candidates.drain(..).map(|candidate| candidate.group).filter(|group| group.members.len() > 1));
    }

    fn is_scalar(&self, candidate: &Candidate) -> bool {
        candidate.kind == CandidateKind::Load
            && candidate.group.access.unclobbered
            && !self.divergent.contains(candidate.base)
    }

    /// Merges the first candidate with those that form a wider access with it.
    fn merge_adjacent_accesses(&self, candidates: &mut [Candidate]) -> Option<()> {
        let leader = &candidates[0];
        let max_size: i64 = match leader.group.access.space {
            AddressSpace::Buffer => return None,
            _ if self.is_scalar(leader) => self.max_scalar_size.into(),
            AddressSpace::Global | AddressSpace::Local => MAX_VECTOR_SIZE,
            AddressSpace::Private if !self.target.has_buffer_scratch() => MAX_VECTOR_SIZE,
            _ => return None,
        };
        if leader.get_size() >= max_size || !self.is_mergeable(leader) {
            return None;
        }
        let is_in_range = |other: &Candidate| {
            (other.get_start() - leader.get_start()).abs() < 2 * max_size && self.is_mergeable(other)
        };
        let mut member_indices: SmallVec<usize, 16> = find_movable_candidates(candidates, is_in_range).collect();
        if member_indices.is_empty() {
            return None;
        }
        member_indices.push(0);
        member_indices.sort_by_key(|&index| candidates[index].get_start());

        // Splitting from the lowest address makes the chains independent of the leader.
        let mut remaining = &member_indices[..];
        let (chain, access) = loop {
            let (length, access) = self.find_longest_chain(candidates, remaining, max_size);
            let (chain, rest) = remaining.split_at(length);
            if chain.contains(&0) {
                break (chain, access);
            }
            remaining = rest;
        };
        merge_into_leader(candidates, chain, access, |member| (member.get_start() - i64::from(access.offset)) as u8);
        Some(())
    }

    /// A pair is not contiguous, and variable bytes take more instructions to combine than to store separately.
    fn is_mergeable(&self, candidate: &Candidate) -> bool {
        let get_data = || self.builder.function[candidate.group.members[0].0].args[1];
        candidate.group.access.stride == 0
            && (candidate.kind == CandidateKind::Load
                || candidate.get_size() > 1
                || self.builder.get_constant(get_data()).is_some())
    }

    /// Returns the length of the longest prefix of `sorted_indices` that forms a legal access, and that access.
    fn find_longest_chain(&self, candidates: &[Candidate], sorted_indices: &[usize], max_size: i64) -> (usize, Access) {
        let first = &candidates[sorted_indices[0]];
        let mut longest_chain = (1, first.group.access);
        let mut access = first.group.access;
        let base_zero_count = self.builder.get_known_bits(first.base).count_trailing_zeros();
        access.align = access.align.max(1 << base_zero_count.min(access.offset.trailing_zeros()).min(7));
        let mut size = first.get_size();
        for (length, candidate) in (2..).zip(sorted_indices[1..].iter().map(|&index| &candidates[index])) {
            let (offset, other) = (candidate.get_start() - first.get_start(), &candidate.group.access);
            let is_contiguous = offset == size || offset < size && candidate.kind == CandidateKind::Load;
            size = size.max(offset + candidate.get_size());
            if !is_contiguous || size > max_size || !is_extractable(other, offset) {
                break;
            }
            access.bytes = size as u8;
            access.align = access.align.max(other.align.min(1 << offset.trailing_zeros().min(7)));
            access.signed = false;
            access.alias_class = get_common_alias_class(&access, other);
            if self.is_legal(&access, self.is_scalar(first)) {
                longest_chain = (length, access);
            }
        }
        longest_chain
    }

    fn is_legal(&self, access: &Access, is_scalar: bool) -> bool {
        match (access.space, access.bytes) {
            (AddressSpace::Local, 12) => access.align >= 16,
            (AddressSpace::Local, 16) => access.align >= 8,
            (_, 12) if is_scalar => false,
            (AddressSpace::Global, 4 | 8 | 12 | 16)
                if !is_scalar && self.target.has_features(Features::UNALIGNED_GLOBAL) =>
            {
                true
            }
            (_, 4 | 8 | 12 | 16 | 32 | 64) => access.align >= 4,
            _ => false,
        }
    }

    /// Merges the first candidate with the next one that the same two-address LDS instruction can reach.
    fn merge_lds_pair(&self, candidates: &mut [Candidate]) -> Option<()> {
        let (leader, size) = (&candidates[0], candidates[0].get_size());
        let is_element = |candidate: &Candidate| {
            let access = &candidate.group.access;
            candidate.get_size() == size && access.stride == 0 && access.align >= access.bytes
        };
        if leader.group.access.space != AddressSpace::Local || !matches!(size, 4 | 8) || !is_element(leader) {
            return None;
        }
        let get_stride = |other: &Candidate| u16::try_from((other.get_start() - leader.get_start()).abs()).ok();
        let is_legal_stride = |stride: u16| stride != 0 && Access::is_pair_encodable(0, stride.into(), size as i32);
        let partner_index = find_movable_candidates(candidates, |other| {
            is_element(other) && get_stride(other).is_some_and(is_legal_stride)
        })
        .next()?;
        let (a, b) = (&leader.group.access, &candidates[partner_index].group.access);
        let access = Access {
            bytes: 2 * a.bytes,
            align: a.bytes,
            offset: a.offset.min(b.offset),
            stride: get_stride(&candidates[partner_index])?,
            alias_class: get_common_alias_class(a, b),
            ..*a
        };
        let get_offset =
            |member: &Candidate| if member.get_start() == i64::from(access.offset) { 0 } else { size as u8 };
        merge_into_leader(candidates, &[0, partner_index], access, get_offset);
        Some(())
    }
}

fn get_common_alias_class(a: &Access, b: &Access) -> u8 {
    if a.alias_class == b.alias_class { a.alias_class } else { 0 }
}

/// The indices of the candidates that satisfy `predicate`, are compatible with the first, and can move to its position.
fn find_movable_candidates(
    candidates: &[Candidate],
    predicate: impl Fn(&Candidate) -> bool,
) -> impl Iterator<Item = usize> {
    (1..candidates.len()).filter(move |&index| {
        let candidate = &candidates[index];
        candidate.is_compatible_with(&candidates[0])
            && predicate(candidate)
            && !candidates[..index].iter().any(|other| candidate.has_dependence_on(other))
    })
}

/// Merges the candidates at `indices`, which include 0, into the first. `get_offset` returns the byte offset of each in
/// the data of `access`.
fn merge_into_leader(
    candidates: &mut [Candidate],
    indices: &[usize],
    access: Access,
    get_offset: impl Fn(&Candidate) -> u8,
) {
    let mut members = SmallVec::new();
    for index in std::iter::once(0).chain(indices.iter().copied().filter(|&index| index != 0)) {
        let candidate = &mut candidates[index];
        members
            .extend(candidate.group.members.iter().map(|&(member, offset)| (member, offset + get_offset(candidate))));
        if index != 0 {
            candidate.kind = CandidateKind::Merged;
        }
    }
    candidates[0].group = AccessGroup { access, members };
}

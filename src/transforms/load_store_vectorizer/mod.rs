//! `load-store-vectorizer`: merges accesses that have the same base into wider ones. Compare LLVM's
//! LoadStoreVectorizer, and SILoadStoreOptimizer for two-address LDS instructions.

mod adjacent;
mod input_loads;

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use self::adjacent::GroupFinder;
use self::input_loads::group_input_loads;
pub use self::input_loads::is_input_load;
use super::rewriter::{NodeAction, rewrite_function};
use crate::ir::{Access, Builder, Dominators, Function, Op, Preserved, RegisterLimits, Ty, Value};
use crate::statistics::Statistics;
use crate::target::Subtarget;

/// The lowest SGPR limit that allows the widest scalar loads, which need 16 aligned SGPRs at once.
const MIN_SGPRS_FOR_WIDE_LOADS: u32 = 48;

/// Accesses that are merged into one.
#[derive(Clone)]
struct AccessGroup {
    access: Access,
    /// Each access with its byte offset in the merged data. The merged access replaces the first.
    members: SmallVec<(Value, u8), 4>,
}

/// `kernarg_size` is the size of the explicit kernel arguments, all of which may be read speculatively.
pub fn vectorize_accesses(
    function: &mut Function,
    target: &Subtarget,
    limits: RegisterLimits,
    kernarg_size: u32,
    statistics: &mut Statistics,
) -> Preserved {
    let (dominators, divergent) = (function.require_dominators(), function.require_divergence_estimate());
    let max_scalar_size = if limits.sgprs >= MIN_SGPRS_FOR_WIDE_LOADS { 64 } else { 16 };
    function.with_builder(|builder| {
        let mut groups = group_input_loads(builder.function, max_scalar_size, kernarg_size);
        GroupFinder { builder: &*builder, divergent: &divergent, target, max_scalar_size }.find_groups(&mut groups);
        if groups.is_empty() {
            return Preserved::All;
        }
        let merged_counts = groups.iter().map(|group| group.members.len()).filter(|&count| count > 1);
        statistics.add("wide accesses created", merged_counts.clone().count());
        statistics.add("accesses merged", merged_counts.sum());
        merge_groups(builder, &dominators, &groups);
        Preserved::CanonicalCfg
    })
}

fn merge_groups(builder: &mut Builder, dominators: &Dominators, groups: &[AccessGroup]) {
    let mut memberships = SecondaryMap::<Value, Option<(u32, u8)>>::new();
    for (group_index, group) in (0..).zip(groups) {
        group.members.iter().for_each(|&(member, offset)| memberships[member] = Some((group_index, offset)));
    }
    let mut merged_loads: Vec<Option<Value>> = vec![None; groups.len()];
    rewrite_function(builder, dominators, |builder, value| {
        let Some((group_index, offset)) = memberships[value] else { return NodeAction::Keep };
        let (group, node) = (&groups[group_index as usize], &builder.function[value]);
        let (base, ty) = (node.args[0], Ty::Dwords(group.access.bytes.div_ceil(4)));
        match node.op {
            Op::Load(access) => {
                let build_load = || builder.build_node(Op::Load(group.access), ty, &[base]);
                let merged_load = *merged_loads[group_index as usize].get_or_insert_with(build_load);
                NodeAction::Replace(extract_member(builder, merged_load, offset.into(), &access))
            }
            _ if value == group.members[0].0 => {
                let data = combine_store_data(builder, group);
                NodeAction::Replace(builder.build_node(Op::Store(group.access), Ty::Void, &[base, data]))
            }
            _ => NodeAction::Remove,
        }
    });
}

/// Extracts the result of the load `access` from `merged_load`, in which it starts at the byte `offset`.
fn extract_member(builder: &mut Builder, merged_load: Value, offset: usize, access: &Access) -> Value {
    if access.bytes < 4 {
        let dword = builder.extract(merged_load, offset / 4);
        return builder.bit_field(dword, 8 * (offset as u32 % 4), 8 * u32::from(access.bytes), access.signed);
    }
    let dword_indices = offset / 4..(offset + usize::from(access.bytes)) / 4;
    let dwords: SmallVec<Value, 4> = dword_indices.map(|index| builder.extract(merged_load, index)).collect();
    builder.reg_sequence(&dwords)
}

fn combine_store_data(builder: &mut Builder, group: &AccessGroup) -> Value {
    let mut members = group.members.clone();
    members.sort_unstable_by_key(|&(_, offset)| offset);
    let mut dwords = SmallVec::<Value, 4>::new();
    for (member, offset) in members {
        let (data, bit_offset) = (builder.function[member].args[1], 8 * u32::from(offset % 4));
        match dwords.last_mut().filter(|_| bit_offset != 0) {
            Some(dword) if bit_offset == 16 => *dword = builder.pack16(*dword, data),
            Some(dword) => {
                let (low_bits, high_bits) =
                    (builder.bit_field(*dword, 0, bit_offset, false), builder.shl(data, bit_offset));
                *dword = builder.or(low_bits, high_bits);
            }
            None => dwords.extend((0..builder.get_type(data).count_dwords()).map(|index| builder.extract(data, index))),
        }
    }
    builder.reg_sequence(&dwords)
}

/// Whether the result of `access` can be extracted from wider data in which it starts at the byte `offset`.
fn is_extractable(access: &Access, offset: i64) -> bool {
    offset % i64::from(access.bytes.min(4)) == 0
}

//! `legalize-offsets`: where an instruction cannot encode the offset of an access, moves part of the offset into a new
//! base that adjacent accesses share. Compare `splitLargeGEPOffsets` in LLVM's CodeGenPrepare.

use std::ops::RangeInclusive;

use cranelift_entity::{EntitySet, SecondaryMap};

use super::rewriter::{NodeAction, rewrite_function};
use crate::ir::{Access, AddressSpace, Builder, Function, Op, Preserved, Value};
use crate::statistics::Statistics;
use crate::target::{Features, Opcode, Subtarget};

/// An access that cannot use its current base.
struct IllegalAccess<'a> {
    base: Value,
    access: &'a Access,
    value: Value,
    /// Whether the base must itself be an address that the block accesses.
    needs_valid_base: bool,
    offset_range: RangeInclusive<i32>,
}

pub fn legalize_offsets(function: &mut Function, target: &Subtarget, statistics: &mut Statistics) -> Preserved {
    let (dominators, divergent) = (function.require_dominators(), function.require_divergence_estimate());
    let rebased_count = function.with_builder(|builder| {
        let displacements = choose_displacements(builder, &divergent, target);
        if displacements.is_empty() {
            return 0;
        }
        rewrite_function(builder, &dominators, |builder, value| {
            let displacement = displacements[value];
            if displacement != 0 {
                let base = add_to_base(builder, &divergent, builder.function[value].args[0], displacement);
                let node = &mut builder.function.nodes[value];
                node.args[0] = base;
                node.op.get_access_mut().into_iter().for_each(|access| access.offset -= displacement);
            }
            NodeAction::Keep
        });
        displacements.values().filter(|&&displacement| displacement != 0).count()
    });
    statistics.add("accesses rebased", rebased_count);
    Preserved::CanonicalCfg.with_change_count(rebased_count)
}

/// For each access, the part of its offset to add to its base. Empty if all offsets are legal.
fn choose_displacements(
    builder: &Builder,
    divergent: &EntitySet<Value>,
    target: &Subtarget,
) -> SecondaryMap<Value, i32> {
    let mut displacements = SecondaryMap::<Value, i32>::new();
    let mut illegal_accesses = Vec::new();
    // On GPUs with scratch instructions, a buffer instruction adds the parts of a private address before checking it.
    let checks_private_base = !(target.has_buffer_scratch() && target.has_features(Features::SCRATCH_INSTS));
    for data in builder.function.blocks.values() {
        for &value in &data.body {
            let node = &builder.function[value];
            let Some(access) = node.op.get_access() else { continue };
            let base = node.args[0];
            // The hardware checks a private base alone, and selects the aperture of a flat access by its base alone.
            let may_fail_check = access.space == AddressSpace::Private
                && checks_private_base
                && !builder.get_known_bits(base).is_non_negative();
            let needs_valid_base = access.space == AddressSpace::Flat || may_fail_check;
            let is_scalar = access.space == AddressSpace::Global && !divergent.contains(base);
            if let Some(offset_range) = get_offset_range(target, access.space).filter(|_| !is_scalar)
                && (needs_valid_base || !is_encodable(access, 0, &offset_range))
            {
                illegal_accesses.push(IllegalAccess { base, access, value, needs_valid_base, offset_range });
            }
        }
        illegal_accesses.sort_by_key(|illegal_access| (illegal_access.base, illegal_access.access.offset));
        for group in illegal_accesses.chunk_by(|a, b| a.base == b.base && a.access.space == b.access.space) {
            let mut displacement = group[0].choose_displacement();
            for illegal_access in group {
                if !is_encodable(illegal_access.access, displacement, &illegal_access.offset_range) {
                    displacement = illegal_access.choose_displacement();
                }
                if displacement != 0 {
                    displacements[illegal_access.value] = displacement;
                }
            }
        }
        illegal_accesses.clear();
    }
    displacements
}

impl IllegalAccess<'_> {
    /// Prefers a multiple of the size of the offset range, which other blocks are likely to choose too.
    fn choose_displacement(&self) -> i32 {
        let range_size = self.offset_range.end() - self.offset_range.start() + 1;
        let aligned = self.access.offset.saturating_sub(*self.offset_range.start()) & -range_size;
        let must_be_exact =
            self.needs_valid_base || aligned < 0 || !is_encodable(self.access, aligned, &self.offset_range);
        if must_be_exact || self.access.space == AddressSpace::Local { self.access.offset } else { aligned }
    }
}

/// Returns `None` if the instructions for `space` have no offset, or if adding to the base would change their meaning.
fn get_offset_range(target: &Subtarget, space: AddressSpace) -> Option<RangeInclusive<i32>> {
    let opcode = match space {
        AddressSpace::Local => Opcode::ds_read_b32,
        AddressSpace::Private => Opcode::scratch_load_dword,
        AddressSpace::Global if target.has_features(Features::GLOBAL_INSTS) => Opcode::global_load_dword,
        AddressSpace::Flat if target.has_features(Features::GLOBAL_INSTS) => Opcode::flat_load_dword,
        _ => return None,
    };
    Some(target.get_offset_range(opcode))
}

/// Whether the instruction for `access` can encode its offset minus `displacement`.
fn is_encodable(access: &Access, displacement: i32, offset_range: &RangeInclusive<i32>) -> bool {
    let Some(offset) = access.offset.checked_sub(displacement).filter(|offset| offset_range.contains(offset)) else {
        return false;
    };
    let half_size = i32::from(access.bytes / 2);
    match access.stride {
        0 if access.space == AddressSpace::Local
            && matches!(access.bytes, 8 | 16)
            && i32::from(access.align) == half_size =>
        {
            Access::is_pair_encodable(offset, half_size, half_size)
        }
        0 => true,
        stride => Access::is_pair_encodable(offset, stride.into(), half_size),
    }
}

/// Preserves the form `uniform base + zero-extended dword`, which is an addressing mode of global instructions.
fn add_to_base(builder: &mut Builder, divergent: &EntitySet<Value>, base: Value, displacement: i32) -> Value {
    if let Some([a, b]) = builder.match_op(base, Op::Add) {
        for (uniform_base, index) in [(a, b), (b, a)] {
            if !divergent.contains(uniform_base)
                && builder.match_op_with_constant(index, Op::RegSequence).is_some_and(|(_, high)| high == 0)
            {
                let displaced_base = builder.add(uniform_base, displacement);
                return builder.add(displaced_base, index);
            }
        }
    }
    builder.add(base, displacement)
}

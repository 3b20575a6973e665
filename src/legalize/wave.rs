//! Operations on a wave: lane ids, lane masks, a reduction and traps.

use super::{Legalizer, Parts, integer};
use crate::ir::{Op, Predicate, Ty, Value};
use crate::target::{Mods, Opcode};

/// Returns the index of the work-item in its wave.
pub(super) fn get_lane_id(legalizer: &mut Legalizer) -> Value {
    let (all_lanes, zero) = (legalizer.const_dword(u32::MAX), legalizer.const_dword(0));
    let opcodes = [Opcode::v_mbcnt_lo_u32_b32, Opcode::v_mbcnt_hi_u32_b32];
    opcodes[..legalizer.target.lane_mask().width.into()]
        .iter()
        .fold(zero, |count, &opcode| legalizer.cross_lane(opcode, Mods::default(), &[all_lanes, count]))
}

/// Returns the mask of the active lanes in which `condition` is true.
pub(super) fn build_ballot(legalizer: &mut Legalizer, condition: Value) -> Value {
    let ty = Ty::Dwords(legalizer.target.lane_mask().width as u8);
    legalizer.build_node(Op::Ballot, ty, &[condition])
}

/// Returns the current lane's bit of the lane mask `mask` as a `Bool`.
pub(super) fn build_inverse_ballot(legalizer: &mut Legalizer, mask: Value) -> Value {
    let lane_id = get_lane_id(legalizer);
    let shifted = legalizer.lshr(mask, lane_id);
    let bit = legalizer.extract(shifted, 0);
    integer::truncate_to_bool(legalizer, bit)
}

/// Returns the mask of the active lanes, zero-extended to a `B64`.
pub fn read_exec(legalizer: &mut Legalizer) -> Value {
    let is_active = legalizer.const_bool(true);
    let mask = build_ballot(legalizer, is_active);
    if legalizer.get_type(mask) == Ty::B32 { legalizer.extend_to_b64(mask, false) } else { mask }
}

/// Returns the unsigned maximum of the uniform `lower_bound` and of `value` in all active lanes. Each iteration reads
/// the first lane that exceeds the current maximum.
pub fn reduce_max(legalizer: &mut Legalizer, value: Value, lower_bound: Value) -> Value {
    let first = legalizer.build_unary(Op::ReadFirstLane, value);
    let initial_max = legalizer.build_binary(Op::Max { signed: false }, first, lower_bound);
    let find_lanes_above = |legalizer: &mut Legalizer, bound| {
        let is_above = legalizer.compare(Predicate::GtU, value, bound);
        let mask = build_ballot(legalizer, is_above);
        (legalizer.split_dwords(mask), legalizer.compare(Predicate::Ne, mask, 0))
    };
    let (mask, is_any_above) = find_lanes_above(legalizer, initial_max);
    let read_next_lane = |legalizer: &mut Legalizer, mask: &[Value]| {
        let counts: Parts = mask.iter().map(|&dword| legalizer.build_unary(Op::TrailingZeros, dword)).collect();
        let lane = counts[1..].iter().zip(1u32..).fold(counts[0], |lane, (&count, index)| {
            let candidate = legalizer.or(count, 32 * index);
            legalizer.build_binary(Op::Min { signed: false }, lane, candidate)
        });
        let max = legalizer.build_binary(Op::ReadLane, value, lane);
        let (mut state, is_any_above) = find_lanes_above(legalizer, max);
        state.push(max);
        (state, is_any_above)
    };
    legalizer.build_if(is_any_above, &[initial_max], |legalizer| {
        Parts::from([legalizer.build_loop(&mask, read_next_lane)[mask.len()]])
    })[0]
}

/// Emits a trap that terminates the dispatch. `queue_pointer` is present if the target's trap handler requires it.
pub fn emit_trap(legalizer: &mut Legalizer, queue_pointer: Option<Value>) {
    const TRAP_ID: u16 = 2;
    match queue_pointer {
        Some(pointer) => legalizer.build_node(Op::ScalarIntrinsic(Opcode::p_trap, None), Ty::Void, &[pointer]),
        None => legalizer.scalar_intrinsic(Opcode::s_trap, Some(TRAP_ID)),
    };
}

//! Works around an erratum of gfx90a: a 64-bit shift is wrong if its amount is in the last VGPR that is allocated to
//! the wave. LLVM's `GCNHazardRecognizer` has the same workaround.
//!
//! The amount is swapped into a lower VGPR around the shift. The rewrite renames registers, so it runs before the
//! allocation checker.

use std::ops::Range;

use smallvec::SmallVec;

use crate::mir::{Allocation, Origin, PhysicalFunction};
use crate::target::{
    Bank, Counter, Features, Format, Inst, Opcode, Operand, Reg, RegRange, RegSet, Subtarget, Waitcnt,
};

/// Rewrites the shifts of an allocation, with swaps that the checker can prove.
pub fn rewrite_allocation(Allocation { code: function, origins, layout }: &mut Allocation, target: &Subtarget) {
    for (block_index, index, ShiftRewrite { swaps, shift }) in find_rewrites(function, &layout.lane_vgprs, target) {
        let iter_inserted_origins = || swaps.iter().map(|_| Origin::Inserted);
        origins[block_index]
            .splice(index..=index, iter_inserted_origins().chain([Origin::Original]).chain(iter_inserted_origins()));
        function.blocks[block_index].insts.splice(index..=index, swaps.iter().chain([&shift]).chain(&swaps).copied());
    }
}

/// Rewrites the shifts that the allocation checker does not verify: those of inline assembly, and of MIR that was
/// already allocated.
pub fn rewrite_final_code(function: &mut PhysicalFunction, target: &Subtarget) {
    for (block_index, index, ShiftRewrite { swaps, shift }) in find_rewrites(function, &(0..0), target) {
        // Waits are already inserted, and loads into the swapped registers may be outstanding.
        let wait = Waitcnt::no_wait(target).with_count(Counter::Vm, 0).with_count(Counter::Lgkm, 0).to_inst(target);
        let insts = [&wait].into_iter().chain(&swaps).chain([&shift]).chain(&swaps);
        function.blocks[block_index].insts.splice(index..=index, insts.copied());
    }
}

/// A shift with renamed operands, and the swaps that are inserted before and after it.
struct ShiftRewrite {
    swaps: SmallVec<Inst, 2>,
    shift: Inst,
}

/// Returns the block index, instruction index and rewrite of each affected shift, in reverse order.
fn find_rewrites(
    function: &PhysicalFunction,
    lane_vgprs: &Range<u16>,
    target: &Subtarget,
) -> Vec<(usize, usize, ShiftRewrite)> {
    if !target.has_features(Features::SHIFT64_BUG)
        || !function.iter_insts().any(|inst| get_affected_amount(inst, target).is_some())
    {
        return Vec::new();
    }
    let mut used_registers = RegSet::default();
    for inst in function.iter_insts().filter(|inst| inst.op.format() != Format::Pseudo) {
        used_registers.extend(inst.iter_src_ranges().chain(inst.iter_dst_ranges()));
    }
    // The next VGPR is in use only if the wave has another allocation granule.
    let is_last_allocated = |amount: &Reg| {
        u32::from(amount.number()) + 1 == target.count_addressable(Bank::Vgpr)
            || !used_registers.overlaps(RegRange::from_reg(amount.offset_by(1)))
    };
    let mut rewrites = Vec::new();
    for (block_index, block) in function.blocks.iter().enumerate().rev() {
        for (index, inst) in block.insts.iter().enumerate().rev() {
            let amount = get_affected_amount(inst, target).filter(is_last_allocated);
            let rewrite = amount.and_then(|amount| build_rewrite(inst, amount, lane_vgprs, target));
            rewrites.extend(rewrite.map(|rewrite| (block_index, index, rewrite)));
        }
    }
    rewrites
}

/// Returns the amount of a 64-bit shift, if it is in the last VGPR of an allocation granule.
fn get_affected_amount(inst: &Inst, target: &Subtarget) -> Option<Reg> {
    let is_shift = matches!(inst.op, Opcode::v_lshlrev_b64 | Opcode::v_lshrrev_b64 | Opcode::v_ashrrev_i64);
    inst.src[0].as_reg().filter(|&amount| is_shift && amount.bank() == Bank::Vgpr && is_granule_end(amount, target))
}

fn is_granule_end(vgpr: Reg, target: &Subtarget) -> bool {
    (u32::from(vgpr.number()) + 1).is_multiple_of(target.vgpr_granule())
}

/// Returns `None` only if `lane_vgprs` leave no lower VGPR to swap with.
fn build_rewrite(shift: &Inst, amount: Reg, lane_vgprs: &Range<u16>, target: &Subtarget) -> Option<ShiftRewrite> {
    let is_in_pair =
        |reg: Reg| shift.get_src_range(1).into_iter().chain(shift.iter_dst_ranges()).any(|pair| pair.contains(reg));
    // An amount that is half of the value or of the result moves with its pair.
    let width = 1 + u16::from(is_in_pair(amount));
    let high = RegRange { first: Reg::vgpr(amount.number() + 1 - width), width };
    let is_usable = |reg: Reg| {
        !lane_vgprs.contains(&reg.number()) && !is_granule_end(reg, target) && (width == 2 || !is_in_pair(reg))
    };
    let mut candidates =
        (0..high.first.number()).step_by(width.into()).map(|number| RegRange { first: Reg::vgpr(number), width });
    let low = candidates.find(|range| range.regs().all(is_usable))?;
    let rename_register = |reg: Reg| match [(high, low), (low, high)].into_iter().find(|(from, _)| from.contains(reg)) {
        Some((from, to)) => to.first.offset_by(reg.number() - from.first.number()),
        None => reg,
    };
    let build_swap = |(a, b): (Reg, Reg)| {
        let [a, b] = [a, b].map(Operand::Reg);
        Inst::new(Opcode::v_swap_b32, &[a, b], &[b, a])
    };
    Some(ShiftRewrite {
        swaps: high.regs().zip(low.regs()).map(build_swap).collect(),
        shift: shift.map(rename_register),
    })
}

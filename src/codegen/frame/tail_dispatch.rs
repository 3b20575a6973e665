//! Builds the waterfall loop that makes a function's divergent tail calls, after its epilogue has released the frame.
//!
//! A callee returns with the EXEC that it was called with, so a jump is possible only if all active lanes make the same
//! call. Otherwise each iteration calls one callee with its subset of the lanes. The other lanes' arguments and results
//! stay in their inactive lanes, and the scalar state is in a record of [`STACK_ALIGN`] bytes below the callee's frame.
//!
//! A callee may overwrite its stack arguments in every lane. So while other lanes have calls pending, the record
//! follows the arguments and the callee gets a copy; such a subset is chosen to have at most half of the lanes. The
//! last subset moves its arguments above the record instead. [`TailCallDispatch::compute_max_stack_size`] has the
//! bound.

use crate::mir::{PhysicalBlock, PhysicalFunction};
use crate::target::convention::{
    DISPATCH_TEMPORARIES, LANE_CALLEE_ADDRESS, RETURN_ADDRESS, SCRATCH_DESCRIPTOR, STACK_ALIGN, STACK_POINTER,
    TAIL_CALL_ADDRESS, TailCallDispatch,
};
use crate::target::{Direction, Inst, Opcode, Opcode::*, Operand, Reg, Subtarget};

/// Zero in the lanes of the selected subset.
const DIFFERENCE: Reg = DISPATCH_TEMPORARIES[0];
/// A temporary, whose lanes also pack the scalar state for the record.
const TEMPORARY: Reg = DISPATCH_TEMPORARIES[1];
/// The record's dwords: the packed scalar state, and the previous value of [`TEMPORARY`] in all lanes.
const STATE_OFFSET: u32 = 0;
const TEMPORARY_OFFSET: u32 = 4;

/// The two SGPRs of the callee's address, which are temporaries until the jump.
const SCALAR_LOW: Operand = Operand::Reg(TAIL_CALL_ADDRESS);
const SCALAR_HIGH: Operand = Operand::Reg(TAIL_CALL_ADDRESS.offset_by(1));
const VCC: Operand = Operand::Reg(Reg::VCC);
const EXEC: Operand = Operand::Reg(Reg::EXEC);
const ZERO: Operand = Operand::Imm(0);

/// Appends the blocks of the loop to `function`. The first of them is its entry.
pub fn append_dispatch_loop(function: &mut PhysicalFunction, dispatch: &TailCallDispatch, target: &Subtarget) {
    let mut builder = DispatchBuilder { blocks: &mut function.blocks, dispatch, target };
    let header = builder.start_block();
    builder.emit_inst(v_cmp_ne_u64, &[VCC], &[ZERO, LANE_CALLEE_ADDRESS.into()]);
    builder.emit_jump_if_vcc_is_zero(RETURN_ADDRESS);
    builder.select_subset();
    builder.emit_inst(v_cmp_ne_u32, &[VCC], &[ZERO, DIFFERENCE.into()]);
    builder.emit_jump_if_vcc_is_zero(TAIL_CALL_ADDRESS);
    if dispatch.get_preserved_size() > 0 {
        builder.call_minority_subset(header);
    }
    builder.call_subset(0, header);
}

struct DispatchBuilder<'a> {
    blocks: &'a mut Vec<PhysicalBlock>,
    dispatch: &'a TailCallDispatch,
    target: &'a Subtarget,
}

impl DispatchBuilder<'_> {
    /// Returns the index of the new block.
    fn start_block(&mut self) -> usize {
        self.blocks.push(PhysicalBlock::default());
        self.blocks.len() - 1
    }

    fn append_inst(&mut self, inst: Inst) {
        let index = self.blocks.len() - 1;
        self.blocks[index].insts.push(inst);
    }

    fn emit_inst(&mut self, op: Opcode, dst: &[Operand], src: &[Operand]) {
        self.append_inst(Inst::new(op, dst, src));
    }

    /// Emits the code of `emit_body`, preceded by the conditional branch `op` that skips it.
    fn emit_unless(&mut self, op: Opcode, emit_body: impl FnOnce(&mut Self)) {
        let branch_block = self.start_block() - 1;
        emit_body(self);
        let label = Operand::Label(self.start_block() as u32);
        self.blocks[branch_block].insts.push(Inst::new(op, &[], &[label]));
    }

    fn emit_jump_if_vcc_is_zero(&mut self, address: Reg) {
        self.emit_unless(s_cbranch_vccnz, |builder| builder.emit_inst(s_setpc_b64, &[], &[address.into()]));
    }

    /// Returns `size` bytes per lane in the units of the stack pointer.
    fn scale_size(&self, size: u32) -> Operand {
        Operand::Imm(size.wrapping_mul(self.target.get_stack_scale()).into())
    }

    fn adjust_stack_pointer(&mut self, op: Opcode, size: u32) {
        if size > 0 {
            self.emit_inst(op, &[STACK_POINTER.into()], &[STACK_POINTER.into(), self.scale_size(size)]);
        }
    }

    fn transfer_temporary(&mut self, direction: Direction, base: Reg, offset: u32) {
        self.append_inst(self.target.build_scratch_access(
            direction,
            TEMPORARY,
            SCRATCH_DESCRIPTOR,
            Some(base),
            offset,
        ));
    }

    /// Loads the SGPRs of the call of the first lane in VCC, and sets [`DIFFERENCE`].
    fn select_subset(&mut self) {
        let address = [0, 1].map(|half| (TAIL_CALL_ADDRESS.offset_by(half), LANE_CALLEE_ADDRESS.offset_by(half)));
        let arguments = self.dispatch.sgpr_sources.iter().copied().filter(|(sgpr, source)| sgpr != source);
        self.emit_inst(self.target.lane_mask().ff1, &[VCC], &[VCC]);
        for (index, (sgpr, vgpr)) in address.into_iter().chain(arguments).enumerate() {
            self.emit_inst(v_readlane_b32, &[sgpr.into()], &[vgpr.into(), VCC]);
            self.emit_inst(
                v_xor_b32,
                &[if index == 0 { DIFFERENCE } else { TEMPORARY }.into()],
                &[sgpr.into(), vgpr.into()],
            );
            if index > 0 {
                self.emit_inst(v_or_b32, &[DIFFERENCE.into()], &[DIFFERENCE.into(), TEMPORARY.into()]);
            }
        }
    }

    /// If lanes outside the selected subset have calls pending, calls a subset with at most half of the pending lanes.
    /// VCC holds the active lanes outside the selected subset.
    fn call_minority_subset(&mut self, header: usize) {
        let lane_mask = self.target.lane_mask();
        self.emit_inst(v_cmp_ne_u64, &[SCALAR_LOW], &[ZERO, LANE_CALLEE_ADDRESS.into()]);
        self.emit_inst(lane_mask.and, &[VCC], &[VCC, SCALAR_LOW]);
        self.emit_unless(s_cbranch_scc0, |builder| {
            builder.emit_inst(lane_mask.andn2, &[SCALAR_LOW], &[SCALAR_LOW, VCC]);
            builder.emit_inst(lane_mask.bcnt1, &[SCALAR_LOW], &[SCALAR_LOW]);
            builder.emit_inst(lane_mask.bcnt1, &[SCALAR_HIGH], &[VCC]);
            builder.emit_inst(s_cmp_gt_u32, &[], &[SCALAR_LOW, SCALAR_HIGH]);
            builder.emit_unless(s_cbranch_scc0, Self::select_subset);
            builder.call_subset(builder.dispatch.get_preserved_size(), header);
        });
    }

    /// Calls the selected subset's callee with the record at `record_offset`, and branches to the block `header`.
    fn call_subset(&mut self, record_offset: u32, header: usize) {
        let lane_mask = self.target.lane_mask();
        let all_lanes = Operand::Imm(lane_mask.all_lanes);
        let forwarded = self.dispatch.sgpr_sources.iter().filter(|(sgpr, source)| sgpr == source);
        let state = [SCALAR_LOW, SCALAR_HIGH, RETURN_ADDRESS.into(), RETURN_ADDRESS.offset_by(1).into()];
        let state: Vec<_> = state.into_iter().chain(forwarded.map(|&(sgpr, _)| sgpr.into())).zip(0..).collect();

        self.copy_stack_arguments(record_offset + STACK_ALIGN);
        self.adjust_stack_pointer(s_add_u32, record_offset);
        self.emit_inst(v_cmp_eq_u32, &[VCC], &[ZERO, DIFFERENCE.into()]);
        self.emit_inst(lane_mask.or_saveexec, &[SCALAR_LOW], &[all_lanes]);
        self.transfer_temporary(Direction::Store, STACK_POINTER, TEMPORARY_OFFSET);
        for &(sgpr, lane) in &state {
            self.emit_inst(v_writelane_b32, &[TEMPORARY.into()], &[sgpr, Operand::Imm(lane)]);
        }
        self.transfer_temporary(Direction::Store, STACK_POINTER, STATE_OFFSET);
        self.emit_inst(lane_mask.mov, &[EXEC], &[VCC]);
        for (half, sgpr) in (0..).zip([SCALAR_LOW, SCALAR_HIGH]) {
            self.emit_inst(v_readfirstlane_b32, &[sgpr], &[LANE_CALLEE_ADDRESS.offset_by(half).into()]);
        }

        self.adjust_stack_pointer(s_add_u32, STACK_ALIGN);
        self.emit_inst(s_swappc_b64, &[RETURN_ADDRESS.into()], &[TAIL_CALL_ADDRESS.into()]);
        self.adjust_stack_pointer(s_sub_u32, STACK_ALIGN);

        (0..2).for_each(|half| self.emit_inst(v_mov_b32, &[LANE_CALLEE_ADDRESS.offset_by(half).into()], &[ZERO]));
        self.emit_inst(lane_mask.mov, &[EXEC], &[all_lanes]);
        self.transfer_temporary(Direction::Load, STACK_POINTER, STATE_OFFSET);
        for &(sgpr, lane) in &state {
            self.emit_inst(v_readlane_b32, &[sgpr], &[TEMPORARY.into(), Operand::Imm(lane)]);
        }
        self.transfer_temporary(Direction::Load, STACK_POINTER, TEMPORARY_OFFSET);
        self.emit_inst(lane_mask.mov, &[EXEC], &[SCALAR_LOW]);
        self.adjust_stack_pointer(s_sub_u32, record_offset);
        self.emit_inst(s_branch, &[], &[Operand::Label(header as u32)]);
    }

    /// Copies the stack arguments `distance` bytes upwards. The ranges may overlap, so the last dword is copied first.
    fn copy_stack_arguments(&mut self, distance: u32) {
        let size = self.dispatch.stack_argument_size.next_multiple_of(4);
        if size == 0 {
            return;
        }
        self.emit_inst(s_add_u32, &[SCALAR_LOW], &[STACK_POINTER.into(), self.scale_size(size)]);
        let loop_block = self.start_block();
        self.emit_inst(s_sub_u32, &[SCALAR_LOW], &[SCALAR_LOW, self.scale_size(4)]);
        self.emit_inst(s_add_u32, &[SCALAR_HIGH], &[SCALAR_LOW, self.scale_size(distance)]);
        self.transfer_temporary(Direction::Load, TAIL_CALL_ADDRESS, 0);
        self.transfer_temporary(Direction::Store, TAIL_CALL_ADDRESS.offset_by(1), 0);
        self.emit_inst(s_cmp_lg_u32, &[], &[SCALAR_LOW, STACK_POINTER.into()]);
        self.emit_inst(s_cbranch_scc1, &[], &[Operand::Label(loop_block as u32)]);
        self.start_block();
    }
}

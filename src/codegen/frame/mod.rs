//! Frame lowering: inserts prologues and epilogues, and expands the instructions that depend on the frame's size.
//!
//! It corresponds to LLVM's `PrologEpilogInserter` and `SIFrameLowering`. The stack pointer holds the start of the
//! frame, and is advanced past it only during calls. No function therefore needs a frame pointer, and a leaf function
//! does not modify the stack pointer.

mod tail_dispatch;
mod whole_wave;

use crate::mir::{FunctionInfo, PhysicalFunction};
use crate::statistics::Statistics;
use crate::target::convention::{RETURN_ADDRESS, STACK_ALIGN, STACK_EXTENT, STACK_POINTER, TAIL_CALL_ADDRESS};
use crate::target::{Features, Flags, Format, Inst, Opcode, Operand, Reg, Subtarget, Waitcnt};

/// Without scratch instructions, FLAT_SCRATCH holds its offset in units of 256 bytes.
const FLAT_SCRATCH_UNIT_LOG2: u64 = 8;

pub fn lower_frame(
    function: &mut PhysicalFunction,
    target: &Subtarget,
    info: &mut FunctionInfo,
    statistics: &mut Statistics,
) {
    let (mut prologue, epilogue) = if info.is_device_function {
        let (saves, restores) = whole_wave::build_saves_and_restores(function, target, info, statistics);
        // The caller's memory accesses may be outstanding.
        ([Waitcnt::ZERO.to_inst(target)].into_iter().chain(saves).collect(), restores)
    } else {
        (build_kernel_prologue(target, info), Vec::new())
    };
    let may_access_lds = |inst: &Inst| matches!(inst.op.format(), Format::Ds | Format::Flat);
    if target.has_features(Features::LDS_NEEDS_M0) && function.iter_insts().any(may_access_lds) {
        initialize_m0(function, &mut prologue);
    }
    let has_tail_call = info.is_device_function && function.iter_insts().any(|inst| inst.op == Opcode::p_tail_call);
    if info.uses_calling_convention() {
        expand_stack_pseudos(function, target, info, &epilogue, statistics);
    }
    if let Some(dispatch) = info.tail_call_dispatch.as_ref().filter(|_| has_tail_call) {
        tail_dispatch::append_dispatch_loop(function, dispatch, target);
    }
    statistics.add("prologue instructions inserted", prologue.len());
    statistics.add("bytes of stack per lane", info.scratch_size as usize);
    if let Some(entry) = function.blocks.first_mut() {
        entry.insts.splice(..0, prologue);
    }
}

/// Returns the instructions that point a kernel's scratch registers at the wave's memory.
fn build_kernel_prologue(target: &Subtarget, info: &FunctionInfo) -> Vec<Inst> {
    let mut prologue = Vec::new();
    let mut emit_inst = |op, dst: Reg, sources: &[Operand]| prologue.push(Inst::new(op, &[dst.into()], sources));
    if let Some(wave_offset) = info.inputs.private_segment_wave_offset {
        let mut flat_scratch = info.inputs.flat_scratch_init.map(|init| (Reg::FLAT_SCRATCH, init));
        if let Some((dst, init)) = flat_scratch.take_if(|_| !target.has_features(Features::SCRATCH_INSTS)) {
            emit_inst(Opcode::s_mov_b32, dst, &[init.offset_by(1).into()]);
            emit_inst(Opcode::s_add_u32, init, &[init.into(), wave_offset.into()]);
            emit_inst(Opcode::s_lshr_b32, dst.offset_by(1), &[init.into(), Operand::Imm(FLAT_SCRATCH_UNIT_LOG2)]);
        }
        let descriptor = info.scratch_descriptor.map(|dst| (dst, info.inputs.private_segment_buffer.unwrap_or(dst)));
        if let Some((dst, source)) = descriptor.filter(|(dst, source)| dst != source) {
            emit_inst(Opcode::s_mov_b64, dst.offset_by(2), &[source.offset_by(2).into()]);
        }
        for (dst, base) in flat_scratch.into_iter().chain(descriptor) {
            emit_inst(Opcode::s_add_u32, dst, &[base.into(), wave_offset.into()]);
            emit_inst(Opcode::s_addc_u32, dst.offset_by(1), &[base.offset_by(1).into(), Operand::Imm(0)]);
        }
    }
    if info.uses_calling_convention() {
        emit_inst(Opcode::s_mov_b32, STACK_POINTER, &[Operand::Imm(0)]);
    }
    prologue
}

/// Sets M0, which bounds LDS addresses, to its maximum in `prologue` and after each call and inline assembly statement.
fn initialize_m0(function: &mut PhysicalFunction, prologue: &mut Vec<Inst>) {
    let initialization = Inst::new(Opcode::s_mov_b32, &[Reg::M0.into()], &[Operand::Imm(u32::MAX.into())]);
    prologue.push(initialization);
    let clobbers_m0 = |inst: &Inst| inst.op.has_flag(Flags::PRECOLORED) && !inst.op.is_function_exit();
    for block in function.blocks.iter_mut().filter(|block| block.insts.iter().any(clobbers_m0)) {
        let with_initialization = |&inst: &Inst| [Some(inst), clobbers_m0(&inst).then_some(initialization)];
        block.insts = block.insts.iter().flat_map(with_initialization).flatten().collect();
    }
}

/// Expands calls, returns, and the reads and writes of the top of the stack. `epilogue` precedes each function exit.
fn expand_stack_pseudos(
    function: &mut PhysicalFunction,
    target: &Subtarget,
    info: &mut FunctionInfo,
    epilogue: &[Inst],
    statistics: &mut Statistics,
) {
    use Opcode::*;
    if info.has_calls || info.has_dynamic_stack {
        info.scratch_size = info.scratch_size.checked_next_multiple_of(STACK_ALIGN).unwrap_or(u32::MAX);
    }
    let (pointer, extent, return_address) = (STACK_POINTER.into(), STACK_EXTENT.into(), RETURN_ADDRESS.into());
    let static_size = Operand::Imm(info.scratch_size.wrapping_mul(target.get_stack_scale()).into());
    let frame_size = if info.has_dynamic_stack { extent } else { static_size };
    let scale_log2 = Operand::Imm(target.get_stack_scale().ilog2().into());
    let dispatch_loop = Operand::Label(function.blocks.len() as u32);
    let is_pseudo = |inst: &Inst| inst.op.format() == Format::Pseudo;
    for block in function.blocks.iter_mut().filter(|block| block.insts.iter().any(is_pseudo)) {
        let mut insts = Vec::with_capacity(block.insts.len() + 4);
        // The index of the latest restore of the stack pointer, if nothing has read the stack pointer since.
        let mut unread_restore = None;
        for inst in std::mem::take(&mut block.insts) {
            let may_read_pointer =
                is_pseudo(&inst) && !matches!(inst.op, p_call | p_address) || inst.src.contains(&pointer);
            unread_restore = unread_restore.filter(|_| !may_read_pointer);
            let create_inst = |op, dst: &[Operand], src: &[Operand]| Inst { op, ..inst }.with_operands(dst, src);
            match (inst.op, inst.src[0]) {
                (p_call, _) if frame_size == Operand::Imm(0) => {
                    insts.push(create_inst(s_swappc_b64, &[return_address], &[return_address]));
                }
                (p_call, _) => {
                    if let Some(index) = unread_restore {
                        insts.remove(index);
                        statistics.increment("stack adjustments merged");
                    } else {
                        insts.push(create_inst(s_add_u32, &[pointer], &[pointer, frame_size]));
                    }
                    insts.push(create_inst(s_swappc_b64, &[return_address], &[return_address]));
                    unread_restore = Some(insts.len());
                    insts.push(create_inst(s_sub_u32, &[pointer], &[pointer, frame_size]));
                }
                (p_tail_call, _) if info.tail_call_dispatch.is_some() => {
                    insts.extend_from_slice(epilogue);
                    insts.push(create_inst(s_branch, &[], &[dispatch_loop]));
                }
                (p_return | p_tail_call, _) => {
                    let address = if inst.op == p_return { return_address } else { TAIL_CALL_ADDRESS.into() };
                    insts.extend_from_slice(epilogue);
                    insts.push(create_inst(s_setpc_b64, &[], &[address]));
                }
                (p_stack_top, _) => {
                    let top = inst.dst[0];
                    insts.push(create_inst(s_add_u32, &[top], &[pointer, frame_size]));
                    insts.extend(
                        target.has_buffer_scratch().then(|| create_inst(s_lshr_b32, &[top], &[top, scale_log2])),
                    );
                }
                (p_set_stack_top, Operand::None) => insts.push(create_inst(s_mov_b32, &[extent], &[static_size])),
                (p_set_stack_top, top) => {
                    insts.push(create_inst(s_lshl_b32, &[extent], &[top, scale_log2]));
                    insts.push(create_inst(s_sub_u32, &[extent], &[extent, pointer]));
                }
                _ => insts.push(inst),
            }
        }
        block.insts = insts;
    }
}

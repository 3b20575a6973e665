//! Verifies each instruction against the opcode table, and its uses of unallocatable registers.

use super::VerifyErrorKind::*;
use super::{ProgramPoint, VerifyError, VerifyResult, ensure};

use crate::mir::{Block, FixedOperands, FunctionInfo, RegClass, VReg, Value, VirtualFunction, VirtualInst};
use crate::target::convention::{RETURN_ADDRESS_PAIR, SCRATCH_DESCRIPTOR, STACK_POINTER};
use crate::target::inline_asm::InlineAsm;
use crate::target::{Bank, Flags, Format, Inst, Opcode, Operand, Reg, RegRange, Subtarget, encode};

pub fn check_virtual_insts(function: &VirtualFunction, info: &FunctionInfo, target: &Subtarget) -> VerifyResult {
    function.blocks.keys().try_for_each(|block| check_block(function, block, info, target))
}

fn check_block(function: &VirtualFunction, block: Block, info: &FunctionInfo, target: &Subtarget) -> VerifyResult {
    let mut has_block_exec = function.is_logical(block);
    let (mut has_scc, mut has_m0) = (false, false);
    for (index, inst) in function.blocks[block].insts.iter().enumerate() {
        let (point, op) = (ProgramPoint::Instruction(block, index), inst.op);
        check_convention(inst.op, info, point)?;
        ensure!(inst.op != Opcode::p_text && !inst.op.has_flag(Flags::META), point, RequiresPhysicalCode { op });
        if let Some(inline_asm) = function.get_inline_asm(inst) {
            check_inline_asm(function, inst, inline_asm, target, point)?;
        }
        if inst.op.has_flag(Flags::PRECOLORED) {
            check_fixed_operands(function, inst, info, target, point)?;
        } else {
            check_registers(function, inst, info, target, point)?;
            check_inst(&assign_placeholder_registers(function, inst, target), point, target)?;
        }

        let reads_register = |reg, flag| inst.op.has_flag(flag) || inst.src.contains(&Operand::Reg(VReg::Fixed(reg)));
        let writes_register = |reg, flag| inst.op.has_flag(flag) || inst.dst.contains(&Operand::Reg(VReg::Fixed(reg)));
        let has_implicit_registers =
            inst.op.has_flag(Flags::READS_VCC | Flags::RELATIVE) || inst.op == Opcode::v_swap_b32;
        ensure!(!has_implicit_registers, point, RequiresPhysicalCode { op });
        let is_masked = inst.op.format().is_vector() || inst.op.has_flag(Flags::PRECOLORED);
        ensure!(has_block_exec || !is_masked, point, WrongExecMask { op });
        ensure!(
            has_scc || !reads_register(Reg::SCC, Flags::READS_SCC),
            point,
            UndefinedImplicitSource { op, register: "SCC" }
        );
        ensure!(
            has_m0 || !reads_register(Reg::M0, Flags::READS_M0),
            point,
            UndefinedImplicitSource { op, register: "M0" }
        );
        has_block_exec &= !RegRange::EXEC.regs().any(|half| writes_register(half, Flags::WRITES_EXEC));
        has_scc |= inst.op.has_flag(Flags::WRITES_SCC);
        has_m0 |= writes_register(Reg::M0, Flags::WRITES_M0);
    }
    Ok(())
}

pub fn check_convention(op: Opcode, info: &FunctionInfo, point: ProgramPoint) -> VerifyResult {
    let (is_allowed, requirement) = match op {
        Opcode::p_return => (info.is_device_function, "isEntryFunction: false"),
        Opcode::p_tail_call => (info.is_device_function && info.has_calls, "hasCalls: true and isEntryFunction: false"),
        Opcode::p_call => (info.has_calls, "hasCalls: true"),
        Opcode::p_stack_top => (info.uses_calling_convention(), "a stack"),
        Opcode::p_set_stack_top => (info.has_dynamic_stack, "a dynamic stack"),
        _ => return Ok(()),
    };
    ensure!(is_allowed, point, WrongFunctionKind { op, requirement });
    Ok(())
}

fn check_inline_asm(
    function: &VirtualFunction,
    inst: &VirtualInst,
    inline_asm: &InlineAsm,
    target: &Subtarget,
    point: ProgramPoint,
) -> VerifyResult {
    let mut inferred = inline_asm.clone();
    inferred.infer_constraints(target).map_err(|message| VerifyError { point, kind: InvalidInlineAsm { message } })?;
    ensure!(inferred == *inline_asm, point, UndeclaredInlineAsmEffects);
    for (operand, tuple) in function.collect_asm_operands(inst) {
        for &value in &function.operands[tuple.to_range()] {
            ensure!(
                function.values[value] == RegClass::Reg(operand.bank),
                point,
                WrongOperandBank { value, expected: operand.bank }
            );
        }
    }
    Ok(())
}

fn check_fixed_operands(
    function: &VirtualFunction,
    inst: &VirtualInst,
    info: &FunctionInfo,
    target: &Subtarget,
    point: ProgramPoint,
) -> VerifyResult {
    let no_fixed_operands = FixedOperands::default();
    let fixed = function.get_fixed_operands(inst).unwrap_or(&no_fixed_operands);
    for (operand, regs) in [(inst.src[0], &fixed.sources), (inst.dst[0], &fixed.results)] {
        let is_complete = function.get_values(operand).len() == regs.len() || fixed.inline_asm.is_some();
        ensure!(
            is_complete,
            point,
            FixedRegisterCountMismatch { value_count: function.get_values(operand).len(), register_count: regs.len() }
        );
        for (index, (&value, &reg)) in function.get_values(operand).iter().zip(regs).enumerate() {
            ensure!(function.values[value] == RegClass::Reg(reg.bank()), point, WrongRegisterBank { value, reg });
            ensure!(!regs[..index].contains(&reg), point, DuplicateFixedRegister { reg });
        }
    }
    for reg in fixed.get_blocked_registers().iter() {
        let is_allocatable = target.can_allocate(reg);
        let is_stack = info.uses_calling_convention() && reg == STACK_POINTER;
        ensure!(is_allocatable && !is_stack, point, UnallocatableRegister { reg });
    }
    let is_jump = matches!(inst.op, Opcode::p_call | Opcode::p_return | Opcode::p_tail_call);
    let has_address = RETURN_ADDRESS_PAIR.regs().all(|half| fixed.sources.contains(&half));
    ensure!(!is_jump || has_address, point, MissingJumpAddress { expected: RETURN_ADDRESS_PAIR });
    Ok(())
}

fn check_registers(
    function: &VirtualFunction,
    inst: &VirtualInst,
    info: &FunctionInfo,
    target: &Subtarget,
    point: ProgramPoint,
) -> VerifyResult {
    // If the function has a stack, the allocator enables the descriptor, which is the first preloaded input.
    let has_buffer = (info.scratch_size > 0 || info.uses_calling_convention()) && target.has_buffer_scratch();
    let results = inst.dst.iter().enumerate().map(|(index, &dst)| (dst, inst.get_dst_width(index), true));
    let sources = inst.src.iter().enumerate().map(|(index, &src)| (src, inst.get_src_width(index), false));
    for (operand, width, is_result) in results.chain(sources) {
        match operand.as_reg() {
            Some(VReg::Values(tuple)) => {
                let (values, actual_width) = (function.get_values(operand), tuple.width());
                ensure!(
                    actual_width == usize::from(width),
                    point,
                    OperandWidthMismatch { expected_width: width, actual_width }
                );
                let has_one_bank = values.iter().all(|&value| function.values[value] == function.values[values[0]]);
                ensure!(has_one_bank, point, MixedBankTuple { values: values.to_vec() });
            }
            Some(VReg::Fixed(reg)) => {
                let is_descriptor = has_buffer && width == 4 && reg == SCRATCH_DESCRIPTOR;
                let is_stack = info.uses_calling_convention() && width == 1 && reg == STACK_POINTER;
                let is_reserved =
                    !is_result && (is_descriptor || is_stack) || reg.is_special() && !RegRange::VCC.contains(reg);
                ensure!(is_reserved, point, AllocatableFixedRegister { range: RegRange { first: reg, width } });
            }
            None => {}
        }
    }
    for index in inst.get_tied_sources() {
        let get_class = |operand| function.get_values(operand).first().map(|&value| function.values[value]);
        let (result, source) = (get_class(inst.dst[0]), get_class(inst.src[index]));
        ensure!(result.is_some() && result == source, point, InvalidTie { source_index: index });
    }
    Ok(())
}

/// Returns `virtual_inst` with registers that satisfy every allocation constraint, so that the encoder reports only the
/// errors that allocation cannot fix.
fn assign_placeholder_registers(function: &VirtualFunction, virtual_inst: &VirtualInst, target: &Subtarget) -> Inst {
    /// The width of the widest scalar tuple. Vector tuples do not use the constant bus, so they may overlap.
    const STRIDE: u16 = 16;
    let mut visited_tuples: Vec<&[Value]> = Vec::new();
    let mut inst = virtual_inst.map(|reg| match reg {
        VReg::Fixed(reg) => reg,
        VReg::Values(tuple) => {
            let values = &function.operands[tuple.to_range()];
            visited_tuples.push(values);
            let tuple_index = visited_tuples.iter().position(|&other| other == values).unwrap_or_default() as u16;
            match function.values[values[0]] {
                RegClass::Reg(bank @ (Bank::Vgpr | Bank::Agpr)) => Reg::new(bank, 2 * STRIDE * tuple_index),
                _ => Reg::sgpr(STRIDE * tuple_index),
            }
        }
    });
    for index in virtual_inst.get_tied_sources() {
        inst.src[index] = inst.dst[0];
    }
    let info = virtual_inst.op.info();
    let types = info.dst.iter().chain(&info.src);
    for ((operand, &original), &ty) in
        inst.dst.iter_mut().chain(&mut inst.src).zip(virtual_inst.dst.iter().chain(&virtual_inst.src)).zip(types)
    {
        let is_scalar =
            function.get_values(original).first().is_some_and(|&value| function.values[value] == RegClass::SGPR);
        if is_scalar && target.needs_vcc(virtual_inst, ty) {
            *operand = Reg::VCC.into();
        }
    }
    inst
}

/// Checks that `inst` is encodable once labels are resolved and pseudo-instructions are expanded.
pub fn check_inst(inst: &Inst, point: ProgramPoint, target: &Subtarget) -> VerifyResult {
    let (mut inst, op, gpu) = (*inst, inst.op, target.name());
    ensure!(inst.op.format() == Format::Pseudo || target.has_opcode(inst.op), point, UnsupportedOpcode { op, gpu });
    if inst.op.has_flag(Flags::BRANCH) {
        inst.src[0] = Operand::Imm(0);
    }
    let check_encoding = |inst: &Inst| match encode(inst, target) {
        Ok(_) => Ok(()),
        Err(error) => Err(VerifyError { point, kind: Unencodable { op, gpu, cause: error.kind } }),
    };
    match inst.op {
        Opcode::p_address => {
            let is_well_formed = matches!(
                (inst.dst, inst.src),
                (
                    [Operand::Reg(_), Operand::None],
                    [Operand::Symbol { .. }, Operand::None, Operand::None, Operand::None]
                )
            );
            ensure!(is_well_formed, point, InvalidAddressOperands { op });
            inst.expand_address().iter().try_for_each(check_encoding)
        }
        Opcode::p_trap => inst.expand_trap().iter().try_for_each(check_encoding),
        Opcode::p_undefined => check_encoding(&Inst::new(Opcode::v_mov_b32, &inst.dst[..1], &[Operand::Imm(0)])),
        Opcode::p_stack_top => check_encoding(&Inst::new(Opcode::s_mov_b32, &inst.dst[..1], &[Operand::Imm(0)])),
        Opcode::p_set_stack_top if inst.src[0] == Operand::None => Ok(()),
        Opcode::p_set_stack_top => check_encoding(&Inst::new(Opcode::s_mov_b32, &[Reg::M0.into()], &inst.src[..1])),
        Opcode::p_use | Opcode::p_def => {
            let reg = if inst.op == Opcode::p_use { inst.src[0] } else { inst.dst[0] }.as_reg();
            ensure!(reg.is_some_and(|reg| target.can_allocate(reg)), point, InvalidMarkerOperand { op });
            Ok(())
        }
        Opcode::p_asm => Err(VerifyError { point, kind: RequiresVirtualCode { op } }),
        Opcode::p_text | Opcode::p_comment => Ok(()),
        op if op.has_flag(Flags::PRECOLORED) => Ok(()),
        // The remaining pseudo-instructions take one immediate, as `s_nop` does.
        op if op.format() == Format::Pseudo => check_encoding(&Inst { op: Opcode::s_nop, ..inst }),
        _ => check_encoding(&inst),
    }
}

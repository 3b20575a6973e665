//! The machine verifier: checks the invariants of machine IR on which the passes rely (compare LLVM's
//! `MachineVerifier`).

mod cfg;
mod dominators;
mod error;
mod operands;
mod values;

pub use dominators::Dominators;
pub use error::{ProgramPoint, VerifyError, VerifyErrorKind};

use cranelift_entity::EntityRef;

use self::VerifyErrorKind::*;
use super::physical_function::{falls_through, is_unconditional_terminator};
use super::{Block, Body, Function, FunctionInfo, PhysicalFunction};
use crate::target::{Bank, Features, Flags, Inst, Opcode, Operand, Reg, RegRange, Subtarget};

/// The maximum scratch size per lane, in bytes. It exceeds every GPU's limit, and keeps a wave's offsets within 32
/// bits.
const MAX_SCRATCH_SIZE: u32 = 1 << 24;

type VerifyResult = Result<(), VerifyError>;

/// Returns an error of `$kind` at `$point` unless `$condition` holds.
macro_rules! ensure {
    ($condition:expr, $point:expr, $kind:expr) => {
        let is_satisfied: bool = $condition;
        if !is_satisfied {
            return Err($crate::mir::VerifyError { point: $point, kind: $kind });
        }
    };
}
use ensure;

pub fn verify_function(function: &Function, target: &Subtarget) -> VerifyResult {
    let target = &function.info.get_subtarget(target);
    check_info(&function.info, target)?;
    match &function.body {
        Body::Virtual(body) => {
            cfg::check_cfg(body)?;
            values::check_values(body, &function.info)?;
            operands::check_virtual_insts(body, &function.info, target)
        }
        Body::Physical(code) => check_physical_function(code, &function.info, target),
    }
}

pub fn check_info(info: &FunctionInfo, target: &Subtarget) -> VerifyResult {
    let point = ProgramPoint::Function;
    let (sgprs, vgprs) = (target.get_sgpr_budget(1), target.get_vgpr_budget(1));
    ensure!(
        info.limits.sgprs <= sgprs,
        point,
        LimitTooLarge { bank: Bank::Sgpr, limit: info.limits.sgprs, max_limit: sgprs, gpu: target.name() }
    );
    ensure!(
        info.limits.vgprs <= vgprs,
        point,
        LimitTooLarge { bank: Bank::Vgpr, limit: info.limits.vgprs, max_limit: vgprs, gpu: target.name() }
    );
    ensure!(
        info.lds_size <= target.lds_size(),
        point,
        LdsTooLarge { size: info.lds_size, max_size: target.lds_size() }
    );
    ensure!(
        info.scratch_size <= MAX_SCRATCH_SIZE,
        point,
        StackTooLarge { size: info.scratch_size, max_size: MAX_SCRATCH_SIZE }
    );
    ensure!(
        info.max_kernarg_align.is_power_of_two(),
        point,
        InvalidKernargAlignment { alignment: info.max_kernarg_align }
    );
    if let Some(first) = info.scratch_descriptor {
        let is_valid_range =
            first.number() % 4 == 0 && u32::from(first.number()) + 4 <= target.count_addressable(Bank::Sgpr);
        ensure!(is_valid_range, point, InvalidDescriptor { first });
    }

    let mut next_sgpr = Reg::sgpr(0);
    for (name, range) in info.inputs.iter_enabled().filter(|(_, range)| range.first.bank() == Bank::Sgpr) {
        ensure!(
            range.first == next_sgpr,
            point,
            MisplacedInput { name, expected: RegRange { first: next_sgpr, ..range }, actual: range }
        );
        next_sgpr = next_sgpr.offset_by(range.width);
    }
    for (axis, reg) in (0..).zip(info.inputs.workitem_id) {
        let expected_reg = Reg::vgpr(if target.has_features(Features::PACKED_WORKITEM_IDS) { 0 } else { axis });
        ensure!(reg.is_none_or(|reg| reg == expected_reg), point, MisplacedWorkitemId { axis, expected: expected_reg });
    }
    Ok(())
}

fn check_physical_function(code: &PhysicalFunction, info: &FunctionInfo, target: &Subtarget) -> VerifyResult {
    ensure!(!code.blocks.is_empty(), ProgramPoint::Function, NoBlocks);
    for (index, data) in code.blocks.iter().enumerate() {
        let block = Block::new(index);
        check_terminators(block, &data.insts, code.blocks.len())?;
        let is_last = index + 1 == code.blocks.len();
        ensure!(!is_last || !falls_through(&data.insts), ProgramPoint::Block(block), FallthroughAtEnd);
        for (index, inst) in data.insts.iter().enumerate() {
            operands::check_convention(inst.op, info, ProgramPoint::Instruction(block, index))?;
            operands::check_inst(inst, ProgramPoint::Instruction(block, index), target)?;
        }
    }
    Ok(())
}

/// Checks that branches occur only at the end of `block`, and that their targets are below `block_count`.
fn check_terminators<R: Copy>(block: Block, insts: &[Inst<R>], block_count: usize) -> VerifyResult {
    for (index, inst) in insts.iter().enumerate() {
        let point = ProgramPoint::Instruction(block, index);
        let is_last = match &insts[index + 1..] {
            [] => true,
            // Inline assembly may contain `s_endpgm` anywhere; a `p_comment` marks the end of its expansion.
            rest if inst.op == Opcode::s_endpgm && rest.iter().any(|later| later.op == Opcode::p_comment) => true,
            [next] => !is_unconditional_terminator(inst.op) && is_unconditional_terminator(next.op),
            _ => false,
        };
        let is_branch = inst.op.has_flag(Flags::BRANCH);
        ensure!(
            is_last || !is_branch && !is_unconditional_terminator(inst.op),
            point,
            MisplacedTerminator { op: inst.op }
        );
        let has_target = matches!(inst.src[0], Operand::Label(label) if (label as usize) < block_count);
        ensure!(!is_branch || has_target, point, InvalidBranchTarget { op: inst.op, block_count });
    }
    Ok(())
}

//! The scalar control instructions: branches, calls, barriers, traps and hardware register accesses.

use super::bits::make_low_mask;
use super::error::{FaultCause, FaultKind};
use super::memory::{PRIVATE_APERTURE, QUEUE_ADDRESS, SHARED_APERTURE};
use super::wave::{Mode, Wave};
use crate::target::Opcode::{self, *};
use crate::target::{Features, Inst, Operand, Reg, RegRange, Subtarget};

/// The effect of an instruction on the scheduling of its wave.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    Next,
    /// A branch was taken, so the wave may yield.
    Branch,
    /// A call, a return or another jump through a register.
    Jump,
    Barrier,
    End,
}

/// Executes an instruction. The program counter already points to the next one.
pub type Semantics = fn(&mut Wave, &Inst) -> Result<Flow, FaultCause>;

const MODE: u64 = 1;
const HW_ID: u64 = 4;
const SH_MEM_BASES: u64 = 15;
const XCC_ID: u64 = 20;
const ABORT_TRAP: u64 = 2;
const DEBUG_TRAP: u64 = 3;

pub fn get_semantics(op: Opcode) -> Option<Semantics> {
    Some(match op {
        s_nop | s_sleep | s_setprio | s_incperflevel | s_decperflevel | s_sendmsg => |_, _| Ok(Flow::Next),
        // There are no caches, so every access is coherent.
        s_icache_inv | s_dcache_inv | s_dcache_inv_vol | s_dcache_wb | s_dcache_wb_vol | buffer_wbinvl1
        | buffer_wbinvl1_vol | buffer_wbl2 | buffer_invl2 | buffer_inv => |_, _| Ok(Flow::Next),
        s_endpgm => |_, _| Ok(Flow::End),
        s_barrier => |_, _| Ok(Flow::Barrier),
        s_trap => |wave, inst| match wave.get_uniform(inst.src[0], 1) {
            DEBUG_TRAP => Ok(Flow::Next),
            _ => Err(FaultCause::new(FaultKind::Trap, "the kernel aborted")),
        },
        s_sethalt | s_sendmsghalt => |wave, inst| match (inst.op, wave.get_uniform(inst.src[0], 1) & 1) {
            (s_sethalt, 0) => Ok(Flow::Next),
            _ => Err(FaultCause::new(FaultKind::Trap, "the wave halted, and there is no debugger to resume it")),
        },
        s_branch => |wave, inst| branch_if(true, wave, inst),
        s_cbranch_scc0 => |wave, inst| branch_if(!wave.get_scc(), wave, inst),
        s_cbranch_scc1 => |wave, inst| branch_if(wave.get_scc(), wave, inst),
        s_cbranch_vccz => |wave, inst| branch_if(wave.get_mask(Reg::VCC.into()) == 0, wave, inst),
        s_cbranch_vccnz => |wave, inst| branch_if(wave.get_mask(Reg::VCC.into()) != 0, wave, inst),
        s_cbranch_execz => |wave, inst| branch_if(wave.get_exec() == 0, wave, inst),
        s_cbranch_execnz => |wave, inst| branch_if(wave.get_exec() != 0, wave, inst),
        s_getpc_b64 => |wave, inst| {
            wave.set_uniform(inst.dst[0], 2, wave.pc);
            Ok(Flow::Next)
        },
        s_setpc_b64 | s_swappc_b64 => |wave, inst| {
            let destination = wave.get_uniform(inst.src[0], 2);
            wave.set_uniform(inst.dst[0], 2, wave.pc);
            wave.pc = destination;
            Ok(Flow::Jump)
        },
        s_getreg_b32 => read_hardware_register,
        s_setreg_b32 | s_setreg_imm32_b32 => write_hardware_register,
        s_set_gpr_idx_on => |wave, inst| {
            wave.mode.0 |= Mode::GPR_INDEXING;
            let [index, operands] = [0, 1].map(|source| wave.get_uniform(inst.src[source], 1));
            set_m0_bits(wave, 0xf0ff, index & 0xff | operands << 12)
        },
        s_set_gpr_idx_off => |wave, _| {
            wave.mode.0 &= !Mode::GPR_INDEXING;
            Ok(Flow::Next)
        },
        s_set_gpr_idx_idx => |wave, inst| set_m0_bits(wave, 0xff, wave.get_uniform(inst.src[0], 1)),
        s_set_gpr_idx_mode => |wave, inst| set_m0_bits(wave, 0xf000, wave.get_uniform(inst.src[0], 1) << 12),
        _ => return None,
    })
}

/// Returns the SGPRs in which the trap handler takes the queue pointer, if `inst` is a trap that needs it.
pub fn get_queue_pointer_operand(inst: &Inst, target: &Subtarget) -> Option<RegRange> {
    let is_abort = inst.op == s_trap && inst.src[0] == Operand::Imm(ABORT_TRAP);
    (is_abort && !target.has_features(Features::DOORBELL_ID)).then_some(RegRange { first: Reg::sgpr(0), width: 2 })
}

/// The trap handler writes through its queue pointer, so any other value there corrupts memory.
pub fn check_queue_pointer(wave: &Wave, inst: &Inst, target: &Subtarget) -> Result<(), FaultCause> {
    match get_queue_pointer_operand(inst, target).map(|operand| wave.get_pair(operand.first)) {
        None | Some(QUEUE_ADDRESS) => Ok(()),
        Some(actual) => {
            let detail =
                format!("s[0:1] is {actual:#x}; the trap handler expects the queue pointer {QUEUE_ADDRESS:#x}");
            Err(FaultCause::new(FaultKind::InvalidOperand, detail))
        }
    }
}

fn branch_if(is_taken: bool, wave: &mut Wave, inst: &Inst) -> Result<Flow, FaultCause> {
    if !is_taken {
        return Ok(Flow::Next);
    }
    wave.pc = wave.pc.wrapping_add_signed(4 * i64::from(wave.get_uniform(inst.src[0], 1) as i16));
    Ok(Flow::Branch)
}

fn set_m0_bits(wave: &mut Wave, mask: u32, bits: u64) -> Result<Flow, FaultCause> {
    wave.set_scalar(Reg::M0, wave.get_scalar(Reg::M0) & !mask | bits as u32 & mask);
    Ok(Flow::Next)
}

/// Returns the register number, the bit offset and the bit mask of a `hwreg` operand.
fn decode_hwreg_operand(operand: u64) -> (u64, u64, u32) {
    let bit_offset = operand >> 6 & 31;
    (operand & 63, bit_offset, (make_low_mask((operand >> 11 & 31) as u32 + 1) << bit_offset) as u32)
}

fn create_unmodelled_register_fault(register: u64) -> FaultCause {
    FaultCause::new(
        FaultKind::UnknownInstruction,
        format!("this access to hardware register {register} is not modelled"),
    )
}

fn read_hardware_register(wave: &mut Wave, inst: &Inst) -> Result<Flow, FaultCause> {
    let (register, bit_offset, mask) = decode_hwreg_operand(wave.get_uniform(inst.src[0], 1));
    let value = match register {
        MODE => wave.mode.0,
        SH_MEM_BASES => SHARED_APERTURE & 0xffff_0000 | PRIVATE_APERTURE >> 16,
        // Every wave runs on the first compute unit.
        HW_ID | XCC_ID => 0,
        _ => return Err(create_unmodelled_register_fault(register)),
    };
    wave.set_uniform(inst.dst[0], 1, u64::from(value & mask) >> bit_offset);
    Ok(Flow::Next)
}

fn write_hardware_register(wave: &mut Wave, inst: &Inst) -> Result<Flow, FaultCause> {
    let (register, bit_offset, mask) = decode_hwreg_operand(wave.get_uniform(inst.src[1], 1));
    if register != MODE {
        return Err(create_unmodelled_register_fault(register));
    }
    wave.mode.0 = wave.mode.0 & !mask | (wave.get_uniform(inst.src[0], 1) << bit_offset) as u32 & mask;
    if wave.mode.has_bits(Mode::ROUNDING) {
        return Err(FaultCause::new(FaultKind::UnknownInstruction, "only rounding to nearest even is modelled"));
    }
    Ok(Flow::Next)
}

//! LLVM's calling convention for functions on AMDGPU, which lets gcnc's objects link with llc's.

use super::{Bank, Features, Inst, Opcode, Reg, RegRange, RegSet, Subtarget};

/// Four SGPRs, on GPUs without architected scratch.
pub const SCRATCH_DESCRIPTOR: Reg = Reg::sgpr(0);
pub const DISPATCH_PTR: Reg = Reg::sgpr(4);
pub const QUEUE_PTR: Reg = Reg::sgpr(6);
/// The address of the kernel's hidden arguments.
pub const IMPLICIT_ARG_PTR: Reg = Reg::sgpr(8);
pub const DISPATCH_ID: Reg = Reg::sgpr(10);
/// One for each axis.
pub const WORKGROUP_ID: Reg = Reg::sgpr(12);
/// Identifies the kernel whose LDS layout applies.
pub const LDS_KERNEL_ID: Reg = Reg::sgpr(15);
/// Packed, with the first axis in the lowest bits.
pub const WORKITEM_IDS: Reg = Reg::vgpr(31);
pub const RETURN_ADDRESS: Reg = Reg::sgpr(30);
pub const RETURN_ADDRESS_PAIR: RegRange = RegRange { first: RETURN_ADDRESS, width: 2 };
/// The offset of the first free byte of the stack, which grows upwards, multiplied by [`Subtarget::get_stack_scale`].
pub const STACK_POINTER: Reg = Reg::sgpr(32);
/// The stack pointer is always a multiple of this.
pub const STACK_ALIGN: u32 = 16;
/// llc's frame pointer. In a function with a dynamic stack, gcnc keeps the distance to the stack's top here.
pub const STACK_EXTENT: Reg = Reg::sgpr(33);

/// Two SGPRs that hold the callee's address in a tail call, while [`RETURN_ADDRESS`] keeps the caller's.
pub const TAIL_CALL_ADDRESS: Reg = Reg::sgpr(28);
/// Two VGPRs that pass each lane's callee to a [`TailCallDispatch`]. They are null in a lane that returns.
pub const LANE_CALLEE_ADDRESS: Reg = Reg::vgpr(32);
/// The caller-saved VGPRs that a [`TailCallDispatch`] overwrites.
pub const DISPATCH_TEMPORARIES: [Reg; 2] = [Reg::vgpr(34), Reg::vgpr(35)];
/// On gfx908, llc copies AGPRs through the highest VGPR of a function's budget, and does not save it. These are the
/// preserved registers that end the budgets for 5, 4, 2 and 1 waves.
const AGPR_COPY_VGPRS: [u16; 4] = [47, 63, 127, 255];

/// The minimum numbered registers of a function that makes calls, which leave a few callee-saved ones.
pub const MIN_SGPRS: u32 = 36;
pub const MIN_VGPRS: u32 = 41;

/// Describes the loop that makes the tail calls of a function whose lanes may have different callees.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TailCallDispatch {
    /// The bytes per lane of the arguments that are passed on the stack.
    pub stack_argument_size: u32,
    /// Whether two lanes can make different calls. Otherwise each lane either makes one fixed call or returns.
    pub has_multiple_targets: bool,
    /// Each SGPR argument, and the register that holds it at the function's exit: a VGPR, or the SGPR itself.
    pub sgpr_sources: Vec<(Reg, Reg)>,
}

impl TailCallDispatch {
    /// Returns the bytes per lane that keep the stack arguments of pending lanes during a call.
    pub fn get_preserved_size(&self) -> u32 {
        if self.has_multiple_targets { self.stack_argument_size.next_multiple_of(STACK_ALIGN) } else { 0 }
    }

    /// Returns the maximum bytes per lane that the loop occupies during a call.
    pub fn get_stack_size(&self) -> u32 {
        self.get_preserved_size() + STACK_ALIGN
    }

    /// Returns the maximum bytes per lane that nested loops occupy in total. Each call has fewer lanes than its caller,
    /// and at most half as many if it preserves stack arguments.
    pub fn compute_max_stack_size(&self, target: &Subtarget) -> u32 {
        (target.wave_size() - 1) * STACK_ALIGN + target.wave_size().ilog2() * self.get_preserved_size()
    }
}

/// Iterates over the VGPRs that can hold an SGPR argument for a [`TailCallDispatch`], in ascending order.
pub fn iter_dispatch_source_vgprs() -> impl Iterator<Item = Reg> {
    let reserved = WORKITEM_IDS..=DISPATCH_TEMPORARIES[1];
    (0..256).map(Reg::vgpr).filter(move |reg| !is_callee_saved(*reg) && !reserved.contains(reg))
}

impl Opcode {
    /// Whether the instruction exits the function after its epilogue: a return or a tail call.
    pub fn is_function_exit(self) -> bool {
        matches!(self, Opcode::p_return | Opcode::p_tail_call)
    }
}

/// Whether `inst` is the jump of a tail call.
pub fn is_tail_call(inst: &Inst) -> bool {
    inst.op == Opcode::s_setpc_b64 && inst.src[0] == TAIL_CALL_ADDRESS.into()
}

/// Whether a callee preserves `reg`. A callee also preserves the inactive lanes of every vector register.
pub fn is_callee_saved(reg: Reg) -> bool {
    let number = reg.number();
    match reg.bank() {
        Bank::Sgpr => !reg.is_special() && number >= 32 && (number % 16 < 8 || number >= 96),
        Bank::Vgpr => number >= 32 && number % 16 >= 8,
        Bank::Agpr => number >= 32,
    }
}

/// Returns the allocatable registers that a call may overwrite.
pub fn get_call_clobbers(target: &Subtarget) -> RegSet {
    let mut clobbers = RegSet::default();
    clobbers.extend([RegRange::VCC]);
    for bank in Bank::ALL {
        let has_descriptor = bank == Bank::Sgpr && target.with_calling_convention().has_buffer_scratch();
        let regs = (if has_descriptor { 4 } else { 0 }..target.count_addressable(bank) as u16)
            .map(|number| Reg::new(bank, number));
        regs.filter(|&reg| !is_callee_saved(reg)).for_each(|reg| clobbers.insert(reg));
    }
    if target.has_features(Features::MFMA) && !target.has_features(Features::UNIFIED_REGISTERS) {
        AGPR_COPY_VGPRS.into_iter().for_each(|number| clobbers.insert(Reg::vgpr(number)));
    }
    clobbers
}

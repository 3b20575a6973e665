//! Assigns each dword of a device function's arguments to a register or a stack offset (LLVM's `CC_AMDGPU_Func`).
//! Callers and callees share this code, so their assignments match.

use super::{ImplicitInput, ImplicitSet};
use crate::ir::ArgumentLocation;
use crate::target::{Reg, Subtarget, convention};

/// A larger result is returned in memory, whose private address is a hidden first argument.
pub const MAX_RESULT_DWORDS: usize = 32;

/// Assigns locations in argument order (LLVM's `CCState`).
pub struct ArgumentAssigner {
    /// Bit `i` is set if SGPR `i` is free.
    free_sgprs: u32,
    next_vgpr: Reg,
    /// The size of the stack arguments so far.
    pub stack_bytes: u32,
}

impl ArgumentAssigner {
    /// The SGPRs of implicit inputs that are not in `reserved` are available to `inreg` arguments.
    pub fn new(target: &Subtarget, reserved: ImplicitSet) -> ArgumentAssigner {
        let mut free_sgprs = (1 << convention::RETURN_ADDRESS.number()) - 1;
        if target.has_buffer_scratch() {
            free_sgprs &= !(0xf << convention::SCRATCH_DESCRIPTOR.number());
        }
        for reg in reserved.iter().flat_map(ImplicitInput::get_registers).filter(|&reg| reg != convention::WORKITEM_IDS)
        {
            free_sgprs &= !(1 << reg.number());
        }
        ArgumentAssigner { free_sgprs, next_vgpr: Reg::vgpr(0), stack_bytes: 0 }
    }

    /// Returns the location of the next dword. If no SGPR is free, `is_inreg` is ignored.
    pub fn assign_dword(&mut self, is_inreg: bool) -> ArgumentLocation {
        if is_inreg && self.free_sgprs != 0 {
            let number = self.free_sgprs.trailing_zeros();
            self.free_sgprs &= !(1 << number);
            return ArgumentLocation::Register(Reg::sgpr(number as u16));
        }
        if self.next_vgpr == convention::WORKITEM_IDS {
            return ArgumentLocation::Stack(self.allocate_stack(4, 4));
        }
        let reg = self.next_vgpr;
        self.next_vgpr = reg.offset_by(1);
        ArgumentLocation::Register(reg)
    }

    /// Allocates `size` bytes, rounded up to at least one whole dword, and returns their stack offset.
    pub fn allocate_stack(&mut self, size: u32, align: u32) -> u32 {
        let offset = self.stack_bytes.next_multiple_of(align);
        self.stack_bytes = offset + size.max(1).next_multiple_of(4);
        offset
    }
}

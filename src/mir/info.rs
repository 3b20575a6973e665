//! Properties of a function other than its instructions (compare LLVM's `SIMachineFunctionInfo`).

use std::collections::BTreeMap;

pub use crate::ir::{RegisterLimits, SymbolUses};
pub(crate) use crate::metadata::FloatMode;
use crate::target::convention::TailCallDispatch;
use crate::target::{Bank, Reg, RegRange, RegSet, SourceLine, Subtarget, SymbolId, convention};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FunctionInfo {
    /// Whether it is a device function rather than a kernel.
    pub is_device_function: bool,
    pub has_calls: bool,
    /// Whether it adjusts the stack pointer by an amount that is unknown at compile time.
    pub has_dynamic_stack: bool,
    /// Set by `lower-tail-calls` if lanes may disagree on their tail call.
    pub tail_call_dispatch: Option<TailCallDispatch>,
    pub symbol_uses: SymbolUses,
    /// The clobber mask of each callee that has already been allocated. It is not in the text form.
    pub callee_clobber_masks: BTreeMap<SymbolId, RegSet>,
    /// The registers that a device function clobbers, set by register allocation. It is not in the text form.
    pub clobber_mask: Option<RegSet>,
    /// Whether every caller is in the module. It is derived from the call graph, and is not in the text form.
    pub has_only_known_callers: bool,
    /// Whether every reachable function is in the module. It is not in the text form.
    pub has_only_known_callees: bool,
    pub explicit_kernarg_size: u32,
    pub max_kernarg_align: u32,
    /// Bytes of static LDS per work-group.
    pub lds_size: u32,
    /// Bytes of scratch per lane: private arrays and, after allocation, spill slots.
    pub scratch_size: u32,
    /// Whether a flat access may reach private memory.
    pub has_flat_private_access: bool,
    /// The scheduler's target occupancy, in waves per SIMD.
    pub occupancy: u32,
    pub limits: RegisterLimits,
    /// The part of `limits.vgprs` that is reserved for AGPRs, if functions that call each other share a unified
    /// register file. The remainder is for VGPRs.
    pub agpr_limit: Option<u32>,
    /// Whether external callees are known to use no AGPRs. It is only used to compute `agpr_limit`.
    pub assumes_no_agprs: bool,
    pub mode: FloatMode,
    pub inputs: KernelInputs,
    /// The first of the four SGPRs that hold the scratch buffer descriptor, on GPUs that need one.
    pub scratch_descriptor: Option<Reg>,
    /// `frame_pointer` and `stack_pointer` are only for the text form: the calling convention fixes both registers.
    pub frame_pointer: Option<Reg>,
    pub stack_pointer: Option<Reg>,
    pub spills: SpillCounts,
    /// The source location of the definition.
    pub line: SourceLine,
}

impl FunctionInfo {
    /// Returns whether the function has a stack as the calling convention defines it.
    pub fn uses_calling_convention(&self) -> bool {
        self.is_device_function || self.has_calls || self.has_dynamic_stack
    }

    /// Returns whether `.sgpr_count` includes FLAT_SCRATCH. For a device function, the calling kernel initializes it.
    pub fn has_flat_scratch(&self) -> bool {
        self.is_device_function || self.inputs.flat_scratch_init.is_some()
    }

    /// Replaces `limits`, and clears an `agpr_limit` that was computed for a different VGPR limit.
    pub fn set_limits(&mut self, limits: RegisterLimits) {
        self.agpr_limit = self.agpr_limit.filter(|_| limits.vgprs == self.limits.vgprs);
        self.limits = limits;
    }

    /// Sets the registers that the calling convention fixes. A stack or frame pointer that is already set is kept.
    pub fn set_convention_registers(&mut self, target: &Subtarget) {
        let has_frame_pointer = self.is_device_function || self.has_dynamic_stack;
        self.stack_pointer = self.stack_pointer.or(self.uses_calling_convention().then_some(convention::STACK_POINTER));
        self.frame_pointer = self.frame_pointer.or(has_frame_pointer.then_some(convention::STACK_EXTENT));
        if self.is_device_function {
            let has_descriptor = self.get_subtarget(target).has_buffer_scratch();
            self.scratch_descriptor = has_descriptor.then_some(convention::SCRATCH_DESCRIPTOR);
        }
    }

    /// Returns the subtarget for this function, which depends on whether it uses the calling convention.
    pub fn get_subtarget(&self, target: &Subtarget) -> Subtarget {
        if self.uses_calling_convention() { target.with_calling_convention() } else { *target }
    }
}

/// The inputs that the kernel descriptor enables, each with the register in which the hardware preloads it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KernelInputs {
    pub private_segment_buffer: Option<Reg>,
    pub dispatch_ptr: Option<Reg>,
    pub queue_ptr: Option<Reg>,
    pub kernarg_segment_ptr: Option<Reg>,
    pub dispatch_id: Option<Reg>,
    pub flat_scratch_init: Option<Reg>,
    pub workgroup_id: [Option<Reg>; 3],
    pub private_segment_wave_offset: Option<Reg>,
    /// All three are `v0` where the ids are packed.
    pub workitem_id: [Option<Reg>; 3],
}

impl KernelInputs {
    /// Returns LLVM's name, the width in dwords and the register of each input, in hardware order.
    pub fn get_entries_mut(&mut self) -> [(&'static str, u16, &mut Option<Reg>); 13] {
        let ([group_x, group_y, group_z], [item_x, item_y, item_z]) = (&mut self.workgroup_id, &mut self.workitem_id);
        [
            ("privateSegmentBuffer", 4, &mut self.private_segment_buffer),
            ("dispatchPtr", 2, &mut self.dispatch_ptr),
            ("queuePtr", 2, &mut self.queue_ptr),
            ("kernargSegmentPtr", 2, &mut self.kernarg_segment_ptr),
            ("dispatchID", 2, &mut self.dispatch_id),
            ("flatScratchInit", 2, &mut self.flat_scratch_init),
            ("workGroupIDX", 1, group_x),
            ("workGroupIDY", 1, group_y),
            ("workGroupIDZ", 1, group_z),
            ("privateSegmentWaveByteOffset", 1, &mut self.private_segment_wave_offset),
            ("workItemIDX", 1, item_x),
            ("workItemIDY", 1, item_y),
            ("workItemIDZ", 1, item_z),
        ]
    }

    /// Iterates over LLVM's name and the registers of each enabled input, in hardware order.
    pub fn iter_enabled(mut self) -> impl Iterator<Item = (&'static str, RegRange)> {
        self.get_entries_mut()
            .map(|(name, width, reg)| reg.map(|first| (name, RegRange { first, width })))
            .into_iter()
            .flatten()
    }

    /// Assigns consecutive SGPRs to the enabled scalar inputs, and returns the number of SGPRs assigned.
    pub fn assign_sgprs(&mut self) -> u16 {
        let mut next = 0;
        for (_, width, reg) in self.get_entries_mut() {
            if let Some(reg) = reg.as_mut().filter(|reg| reg.bank() == Bank::Sgpr) {
                *reg = Reg::sgpr(next);
                next += width;
            }
        }
        next
    }
}

/// The number of dword stores to spill locations that the allocator inserted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SpillCounts {
    pub sgprs: u32,
    pub vgprs: u32,
}

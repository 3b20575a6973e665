//! The boolean differences between processors, like LLVM's subtarget features.

bitflags::bitflags! {
    /// Capabilities and hardware bugs. [`Subtarget::has_opcode`](super::Subtarget::has_opcode) tells whether a single
    /// instruction exists.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Features: u64 {
        /// VALU instructions on 16-bit integers and halves.
        const INSTS_16BIT = 1 << 0;
        /// `v_pk_*` on pairs of 16-bit values.
        const PACKED_MATH = 1 << 1;
        /// `v_pk_*` on pairs of floats.
        const PACKED_F32 = 1 << 2;
        /// Opcodes with [`Flags::OP_SEL`](super::Flags::OP_SEL) select 16-bit halves, and preserve the other half of a
        /// 16-bit result.
        const OP_SEL = 1 << 3;
        const SDWA = 1 << 4;
        /// SDWA takes SGPRs, inline constants and `omod`, and its compares write any mask.
        const SDWA_SCALAR = 1 << 5;
        const DPP = 1 << 6;
        /// DPP has `row_newbcast`, which 64-bit operands may use too.
        const DPP_64 = 1 << 7;
        /// `clamp` saturates integer results.
        const INT_CLAMP = 1 << 8;
        /// `v_add_u32`, `v_sub_u32` and `v_subrev_u32`, which write no carry.
        const ADD_NO_CARRY = 1 << 9;
        /// 1/(2π) is an inline constant.
        const INV_2PI = 1 << 10;
        /// `v_fma_f32` runs at full rate.
        const FAST_FMA = 1 << 11;
        const MAD_MIX = 1 << 12;
        const FMA_MIX = 1 << 13;
        /// `v_fmac_f32` and `v_xnor_b32`.
        const FMAC = 1 << 14;
        const DOT = 1 << 15;
        /// Dot products accept only the default `op_sel` and `op_sel_hi`.
        const DOT_FIXED_OP_SEL = 1 << 47;
        /// `v_min` and `v_max` on floats follow the denormal mode.
        const MIN_MAX_DENORMALS = 1 << 16;

        /// `global_*` instructions, and offsets in `flat_*`.
        const GLOBAL_INSTS = 1 << 17;
        /// `scratch_*` instructions; FLAT_SCRATCH is an address.
        const SCRATCH_INSTS = 1 << 18;
        /// The hardware initializes FLAT_SCRATCH, and `scratch_*` accepts both address registers or neither.
        const ARCHITECTED_SCRATCH = 1 << 19;
        /// The apertures can be read as registers.
        const APERTURE_REGS = 1 << 20;
        /// Buffer instructions take 64-bit addresses.
        const ADDR64 = 1 << 21;
        /// A scalar load takes an offset register and an immediate at once.
        const SMEM_REG_AND_OFFSET = 1 << 22;
        /// Scalar loads have the `glc` bit.
        const SMEM_GLC = 1 << 56;
        /// M0 bounds every LDS access.
        const LDS_NEEDS_M0 = 1 << 23;
        const UNALIGNED_GLOBAL = 1 << 24;
        const UNALIGNED_LDS = 1 << 25;
        const UNALIGNED_SCRATCH = 1 << 26;
        /// Global and buffer atomics add floats, but return the previous value only with `FLOAT_ATOMIC_ADD_RETURNS`.
        const FLOAT_ATOMIC_ADD = 1 << 27;
        const FLOAT_ATOMIC_ADD_RETURNS = 1 << 28;
        /// Floating-point atomics work on fine-grained memory, if it is device memory or the scope is below the system.
        const FINE_GRAINED_ATOMICS = 1 << 45;
        /// Single-precision atomic adds outside LDS preserve denormals.
        const ATOMIC_FADD_DENORMALS = 1 << 46;
        /// Cache controls are `sc0`, `sc1` and `nt`, and name a scope.
        const SCOPED_CACHE_BITS = 1 << 29;
        /// `s_barrier` may be reached with memory accesses outstanding.
        const BACK_OFF_BARRIER = 1 << 30;

        /// Matrix cores and AGPRs.
        const MFMA = 1 << 31;
        /// MFMAs with [`Flags::XDL`](super::Flags::XDL) have their own pipeline, which changes pass counts and hazards.
        const XDL_PIPELINE = 1 << 44;
        /// The `blgp` field of a double-precision MFMA negates its sources.
        const DGEMM_NEGATION = 1 << 51;
        /// VGPRs and AGPRs share one file; memory instructions take AGPRs, and MFMAs accumulate in VGPRs too.
        const UNIFIED_REGISTERS = 1 << 32;
        /// Tuples of VGPRs and AGPRs start at even registers.
        const ALIGNED_VGPRS = 1 << 33;
        /// The three work-item ids arrive in `v0`, ten bits each.
        const PACKED_WORKITEM_IDS = 1 << 34;
        const KERNARG_PRELOAD = 1 << 35;
        /// Threadgroup split mode, in which the waves of a work-group may run on different compute units.
        const TGSPLIT = 1 << 49;
        /// The trap handler finds the queue by its doorbell id, and so needs no queue pointer.
        const DOORBELL_ID = 1 << 50;
        const SUPPORTS_XNACK = 1 << 36;
        const SUPPORTS_SRAMECC = 1 << 37;
        /// Instruction prefetch reads past the end of the code, which must therefore be padded.
        const DEEP_PREFETCH = 1 << 48;

        /// A scalar load in flight can corrupt VCCZ.
        const VCCZ_BUG = 1 << 38;
        /// A relative move needs a wait state after a SALU write of M0.
        const MOVREL_HAZARD = 1 << 39;
        /// VALU results are not forwarded to every reader: SGPRs, lane reads, transcendentals and partial writes.
        const FORWARDING_HAZARDS = 1 << 40;
        /// A 64-bit shift fails if its amount is in the last VGPR of the wave's allocation.
        const SHIFT64_BUG = 1 << 41;
        /// A `v_accvgpr_*` between a VALU write and a memory instruction that reads it disables their interlock.
        const ACCVGPR_VMEM_HAZARD = 1 << 42;
        /// A double-precision MFMA between a VALU write and a memory instruction that reads it does the same.
        const DGEMM_VMEM_HAZARD = 1 << 43;
    }
}

const fn union_features<const N: usize>(feature_sets: [Features; N]) -> Features {
    let (mut result, mut index) = (Features::empty(), 0);
    while index < N {
        result = result.union(feature_sets[index]);
        index += 1;
    }
    result
}

/// The features that the processors of a generation share.
impl Features {
    pub(super) const GFX7: Self =
        union_features([Self::ADDR64, Self::LDS_NEEDS_M0, Self::UNALIGNED_GLOBAL, Self::VCCZ_BUG]);
    const GFX8_AND_GFX9: Self = union_features([
        Self::INSTS_16BIT,
        Self::SDWA,
        Self::DPP,
        Self::INT_CLAMP,
        Self::SMEM_GLC,
        Self::INV_2PI,
        Self::UNALIGNED_GLOBAL,
    ]);
    pub(super) const GFX8: Self = union_features([Self::GFX8_AND_GFX9, Self::LDS_NEEDS_M0]);
    pub(super) const GFX9: Self = union_features([
        Self::GFX8_AND_GFX9,
        Self::PACKED_MATH,
        Self::OP_SEL,
        Self::SDWA_SCALAR,
        Self::ADD_NO_CARRY,
        Self::FAST_FMA,
        Self::MIN_MAX_DENORMALS,
        Self::GLOBAL_INSTS,
        Self::SCRATCH_INSTS,
        Self::APERTURE_REGS,
        Self::SMEM_REG_AND_OFFSET,
        Self::UNALIGNED_LDS,
        Self::UNALIGNED_SCRATCH,
        Self::SUPPORTS_XNACK,
        Self::MOVREL_HAZARD,
        Self::DOORBELL_ID,
    ]);
    pub(super) const GFX906: Self =
        union_features([Self::GFX9, Self::FMA_MIX, Self::FMAC, Self::DOT, Self::SUPPORTS_SRAMECC]);
    pub(super) const GFX908: Self = union_features([Self::GFX906, Self::MFMA, Self::FLOAT_ATOMIC_ADD]);
    pub(super) const GFX90A: Self = union_features([
        Self::GFX908,
        Self::PACKED_F32,
        Self::DPP_64,
        Self::FLOAT_ATOMIC_ADD_RETURNS,
        Self::BACK_OFF_BARRIER,
        Self::UNIFIED_REGISTERS,
        Self::ALIGNED_VGPRS,
        Self::PACKED_WORKITEM_IDS,
        Self::KERNARG_PRELOAD,
        Self::TGSPLIT,
        Self::DEEP_PREFETCH,
    ]);
    pub(super) const GFX942: Self = union_features([
        Self::GFX90A,
        Self::ARCHITECTED_SCRATCH,
        Self::SCOPED_CACHE_BITS,
        Self::FORWARDING_HAZARDS,
        Self::XDL_PIPELINE,
        Self::DGEMM_NEGATION,
        Self::DOT_FIXED_OP_SEL,
        Self::FINE_GRAINED_ATOMICS,
        Self::ATOMIC_FADD_DENORMALS,
    ]);
}

//! The supported processors and the hardware parameters of each generation.
//!
//! A difference between GPUs is a field of [`Generation`] if it is a value, and a flag of [`Features`] if it is a
//! boolean. Generations have no order, and no code compares them.

use super::cache_policy::{self, CachePolicy};
use super::codec::families::{self, EncodingFamily};
use super::lane_mask::{self, LaneMask};
use super::waitcnt::{self, WaitcntLayout};
use super::{Features, Subtarget};

/// A numbering of the opcodes. It selects a column of the opcode table and of the emulator's hazard table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Gfx7,
    Gfx8,
    Gfx9,
    Gfx90a,
    Gfx942,
}

impl Encoding {
    pub const ALL: [Encoding; 5] = [Self::Gfx7, Self::Gfx8, Self::Gfx9, Self::Gfx90a, Self::Gfx942];
    pub const COUNT: usize = Self::ALL.len();
}

/// The parameters that the processors of one generation share.
pub(super) struct Generation {
    pub encoding: Encoding,
    pub encoding_family: &'static EncodingFamily,
    pub features: Features,
    /// One entry for each supported wave size. The first is the default.
    pub lane_masks: &'static [LaneMask],
    pub cache_policy: &'static CachePolicy,
    pub waitcnt_layout: &'static WaitcntLayout,
    /// The maximum number of distinct SGPRs and literals that a VALU instruction reads.
    pub constant_bus_slots: usize,
    /// The maximum number of wait states that one `s_nop` provides.
    pub max_nop_wait_states: u8,
    /// The wait states between two `s_setreg` instructions that write the same hardware register.
    pub setreg_wait_states: u8,

    /// The maximum number of waves per SIMD.
    pub max_waves: u32,
    /// The number of SGPRs that instructions can name as `sN`.
    pub addressable_sgprs: u32,
    /// The extra SGPRs of a kernel that uses FLAT_SCRATCH, including VCC and XNACK_MASK.
    pub flat_scratch_extra_sgprs: u32,
    /// The maximum of `.sgpr_count`, which includes the extra SGPRs.
    pub max_sgpr_count: u32,
    /// The number of SGPRs per SIMD.
    pub sgpr_file_size: u32,
    /// The hardware allocates SGPRs in multiples of this count.
    pub sgpr_allocation_granule: u32,
    /// The kernel descriptor counts SGPRs in multiples of this count.
    pub sgpr_granule: u32,
    /// The number of vector registers per lane of a SIMD.
    pub vgpr_file_size: u32,
    /// The hardware allocates VGPRs, and the kernel descriptor counts them, in multiples of this count.
    pub vgpr_granule: u32,

    /// The bytes of LDS per compute unit, which is also the maximum for one work-group.
    pub lds_size: u32,
    /// The hardware allocates LDS in multiples of this many bytes.
    pub lds_granule: u32,
    /// The maximum bytes of scratch memory per wave.
    pub max_scratch_per_wave: u32,
    /// The exclusive upper bound of the immediate offset of a scratch access.
    pub scratch_offset_limit: u32,
}

const GFX7: Generation = Generation {
    encoding: Encoding::Gfx7,
    encoding_family: &families::GFX7,
    features: Features::GFX7,
    lane_masks: &[lane_mask::WAVE64],
    cache_policy: &cache_policy::GFX7,
    waitcnt_layout: &waitcnt::GFX7,
    constant_bus_slots: 1,
    max_nop_wait_states: 8,
    setreg_wait_states: 1,
    max_waves: 10,
    addressable_sgprs: 104,
    flat_scratch_extra_sgprs: 4,
    max_sgpr_count: 104,
    sgpr_file_size: 512,
    sgpr_allocation_granule: 8,
    sgpr_granule: 8,
    vgpr_file_size: 256,
    vgpr_granule: 4,
    lds_size: 64 << 10,
    lds_granule: 512,
    // The size is a 13-bit count of kibibytes.
    max_scratch_per_wave: ((1 << 13) - 1) << 10,
    scratch_offset_limit: 4096,
};

const GFX8: Generation = Generation {
    encoding: Encoding::Gfx8,
    encoding_family: &families::GFX8,
    features: Features::GFX8,
    setreg_wait_states: 2,
    addressable_sgprs: 102,
    flat_scratch_extra_sgprs: 6,
    max_sgpr_count: 108,
    sgpr_file_size: 800,
    sgpr_allocation_granule: 16,
    ..GFX7
};

const GFX9: Generation = Generation {
    encoding: Encoding::Gfx9,
    features: Features::GFX9,
    waitcnt_layout: &waitcnt::GFX9,
    max_nop_wait_states: 16,
    ..GFX8
};

const GFX90A: Generation = Generation {
    encoding: Encoding::Gfx90a,
    features: Features::GFX90A,
    cache_policy: &cache_policy::GFX90A,
    max_waves: 8,
    vgpr_file_size: 512,
    vgpr_granule: 8,
    ..GFX9
};

const GFX942: Generation = Generation {
    encoding: Encoding::Gfx942,
    features: Features::GFX942,
    cache_policy: &cache_policy::GFX942,
    ..GFX90A
};

pub(super) struct Processor {
    pub name: &'static str,
    /// `EF_AMDGPU_MACH`, which identifies the processor.
    pub machine: u32,
    /// Its `features` include the processor's own.
    pub generation: Generation,
}

impl Processor {
    const fn new(name: &'static str, machine: u32, generation: Generation, extra_features: Features) -> Processor {
        let features = generation.features.union(extra_features);
        Processor { name, machine, generation: Generation { features, ..generation } }
    }
}

impl PartialEq for Processor {
    fn eq(&self, other: &Processor) -> bool {
        self.machine == other.machine
    }
}

impl Eq for Processor {}

pub(super) const PROCESSOR_COUNT: usize = 18;

/// gfx802 and gfx805 are omitted: a hardware bug fixes their SGPR count at 96, so no SGPR limit could be satisfied.
pub(super) static PROCESSORS: [Processor; PROCESSOR_COUNT] = [
    Processor::new("gfx700", 0x22, GFX7, Features::empty()),
    Processor::new("gfx701", 0x23, GFX7, Features::FAST_FMA),
    Processor::new("gfx702", 0x24, GFX7, Features::FAST_FMA),
    Processor::new("gfx703", 0x25, GFX7, Features::empty()),
    Processor::new("gfx704", 0x26, GFX7, Features::empty()),
    Processor::new("gfx705", 0x3b, GFX7, Features::empty()),
    Processor::new("gfx801", 0x28, GFX8, Features::FAST_FMA.union(Features::SUPPORTS_XNACK)),
    Processor::new("gfx803", 0x2a, GFX8, Features::empty()),
    Processor::new("gfx810", 0x2b, GFX8, Features::SUPPORTS_XNACK),
    Processor::new("gfx900", 0x2c, GFX9, Features::MAD_MIX),
    Processor::new("gfx902", 0x2d, GFX9, Features::MAD_MIX),
    Processor::new("gfx904", 0x2e, GFX9, Features::FMA_MIX),
    Processor::new("gfx906", 0x2f, GFX9, Features::GFX906),
    Processor::new("gfx908", 0x30, GFX9, Features::GFX908.union(Features::ACCVGPR_VMEM_HAZARD)),
    Processor::new("gfx909", 0x31, GFX9, Features::MAD_MIX),
    Processor::new("gfx90a", 0x3f, GFX90A, Features::SHIFT64_BUG.union(Features::DGEMM_VMEM_HAZARD)),
    Processor::new("gfx90c", 0x32, GFX9, Features::MAD_MIX),
    Processor::new("gfx942", 0x4c, GFX942, Features::empty()),
];

/// Defines a getter on [`Subtarget`] for each listed field of [`Generation`].
macro_rules! define_getters {
    ($($field:ident: $ty:ty,)*) => {
        impl Subtarget {
            $(pub fn $field(&self) -> $ty {
                self.generation().$field
            })*
        }
    };
}

define_getters! {
    encoding: Encoding,
    cache_policy: &'static CachePolicy,
    constant_bus_slots: usize,
    max_nop_wait_states: u8,
    setreg_wait_states: u8,
    max_waves: u32,
    sgpr_granule: u32,
    vgpr_granule: u32,
    lds_size: u32,
    lds_granule: u32,
    scratch_offset_limit: u32,
}

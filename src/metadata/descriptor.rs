//! The 64-byte kernel descriptor, from which the hardware sets up each wave.

use bitflags::bitflags;

/// The fields that GCN processors read. Register counts are in the target's allocation blocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Descriptor {
    pub group_segment_fixed_size: u32,
    pub private_segment_fixed_size: u32,
    pub kernarg_size: u32,
    /// The byte offset from the descriptor to the first instruction.
    pub entry_offset: i64,
    /// The number of VGPR blocks minus 1.
    pub vgpr_blocks: u8,
    /// The number of SGPR blocks minus 1.
    pub sgpr_blocks: u8,
    /// The offset of the first AGPR in a unified register file, in blocks of 4, minus 1.
    pub accum_offset: u8,
    /// Two bits for single precision, then two for half and double. 0 rounds to nearest even.
    pub round_modes: u8,
    pub mode: FloatMode,
    /// Whether the wave has scratch memory. If so, an SGPR receives its scratch offset, unless the hardware adds that
    /// offset.
    pub enable_private_segment: bool,
    pub user_sgpr_count: u8,
    pub user_sgprs: UserSgprs,
    /// Which work-group ids follow the user SGPRs.
    pub workgroup_id: [bool; 3],
    pub workgroup_info: bool,
    /// The last dimension whose work-item id is initialized, from 0 to 2.
    pub workitem_id: u8,
    /// Whether waves have 32 lanes instead of 64.
    pub is_wave32: bool,
    pub uses_dynamic_stack: bool,
    /// The number of argument dwords that are copied to SGPRs after the other user SGPRs.
    pub kernarg_preload_length: u8,
    /// The index of the first preloaded dword.
    pub kernarg_preload_offset: u16,
}

bitflags! {
    /// The inputs that are loaded into the first SGPRs, in this order.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct UserSgprs: u8 {
        const PRIVATE_SEGMENT_BUFFER = 1;
        const DISPATCH_PTR = 2;
        const QUEUE_PTR = 4;
        const KERNARG_SEGMENT_PTR = 8;
        const DISPATCH_ID = 16;
        const FLAT_SCRATCH_INIT = 32;
        const PRIVATE_SEGMENT_SIZE = 64;
    }
}

impl UserSgprs {
    /// Returns the number of SGPRs that these inputs occupy.
    pub fn count_dwords(self) -> u8 {
        let get_width = |input| match input {
            UserSgprs::PRIVATE_SEGMENT_BUFFER => 4,
            UserSgprs::PRIVATE_SEGMENT_SIZE => 1,
            _ => 2,
        };
        self.iter().map(get_width).sum()
    }
}

/// How a wave's float instructions treat NaNs and denormals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatMode {
    pub ieee: bool,
    pub dx10_clamp: bool,
    pub f32_input_denormals: bool,
    pub f32_output_denormals: bool,
    pub f64_f16_input_denormals: bool,
    pub f64_f16_output_denormals: bool,
}

impl Default for FloatMode {
    fn default() -> Self {
        FloatMode {
            ieee: true,
            dx10_clamp: true,
            f32_input_denormals: true,
            f32_output_denormals: true,
            f64_f16_input_denormals: true,
            f64_f16_output_denormals: true,
        }
    }
}

impl FloatMode {
    /// Returns the MODE register's four denormal bits: two for f32, then two for f16 and f64.
    pub fn to_denormal_bits(self) -> u8 {
        u8::from(self.f32_input_denormals)
            | u8::from(self.f32_output_denormals) << 1
            | u8::from(self.f64_f16_input_denormals) << 2
            | u8::from(self.f64_f16_output_denormals) << 3
    }
}

/// A bit field: its dword index, its lowest bit and its width.
#[derive(Clone, Copy)]
struct Field(usize, u32, u32);

const GROUP_SEGMENT: Field = Field(0, 0, 32);
const PRIVATE_SEGMENT: Field = Field(1, 0, 32);
const KERNARG_SIZE: Field = Field(2, 0, 32);
const ENTRY_LOW: Field = Field(4, 0, 32);
const ENTRY_HIGH: Field = Field(5, 0, 32);
const ACCUM_OFFSET: Field = Field(11, 0, 6);
const VGPR_BLOCKS: Field = Field(12, 0, 6);
const SGPR_BLOCKS: Field = Field(12, 6, 4);
const ROUND_MODES: Field = Field(12, 12, 4);
const DENORMAL_MODES: Field = Field(12, 16, 4);
const DX10_CLAMP: Field = Field(12, 21, 1);
const IEEE_MODE: Field = Field(12, 23, 1);
const ENABLE_PRIVATE_SEGMENT: Field = Field(13, 0, 1);
const USER_SGPR_COUNT: Field = Field(13, 1, 5);
const WORKGROUP_ID: [Field; 3] = [Field(13, 7, 1), Field(13, 8, 1), Field(13, 9, 1)];
const WORKGROUP_INFO: Field = Field(13, 10, 1);
const WORKITEM_ID: Field = Field(13, 11, 2);
const USER_SGPRS: Field = Field(14, 0, 7);
const WAVEFRONT_SIZE32: Field = Field(14, 10, 1);
const DYNAMIC_STACK: Field = Field(14, 11, 1);
const PRELOAD_LENGTH: Field = Field(14, 16, 7);
const PRELOAD_OFFSET: Field = Field(14, 23, 9);

impl Descriptor {
    /// The size and the alignment of a descriptor, in bytes.
    pub const SIZE: usize = 64;
    /// The byte offset of `entry_offset`, for its relocation.
    pub const ENTRY_FIELD: usize = 4 * ENTRY_LOW.0;

    pub fn to_bytes(self) -> [u8; Descriptor::SIZE] {
        let fields: [(Field, u32); 24] = [
            (GROUP_SEGMENT, self.group_segment_fixed_size),
            (PRIVATE_SEGMENT, self.private_segment_fixed_size),
            (KERNARG_SIZE, self.kernarg_size),
            (ENTRY_LOW, self.entry_offset as u32),
            (ENTRY_HIGH, (self.entry_offset >> 32) as u32),
            (ACCUM_OFFSET, self.accum_offset.into()),
            (VGPR_BLOCKS, self.vgpr_blocks.into()),
            (SGPR_BLOCKS, self.sgpr_blocks.into()),
            (ROUND_MODES, self.round_modes.into()),
            (DENORMAL_MODES, self.mode.to_denormal_bits().into()),
            (DX10_CLAMP, self.mode.dx10_clamp.into()),
            (IEEE_MODE, self.mode.ieee.into()),
            (ENABLE_PRIVATE_SEGMENT, self.enable_private_segment.into()),
            (USER_SGPR_COUNT, self.user_sgpr_count.into()),
            (WORKGROUP_ID[0], self.workgroup_id[0].into()),
            (WORKGROUP_ID[1], self.workgroup_id[1].into()),
            (WORKGROUP_ID[2], self.workgroup_id[2].into()),
            (WORKGROUP_INFO, self.workgroup_info.into()),
            (WORKITEM_ID, self.workitem_id.into()),
            (USER_SGPRS, self.user_sgprs.bits().into()),
            (WAVEFRONT_SIZE32, self.is_wave32.into()),
            (DYNAMIC_STACK, self.uses_dynamic_stack.into()),
            (PRELOAD_LENGTH, self.kernarg_preload_length.into()),
            (PRELOAD_OFFSET, self.kernarg_preload_offset.into()),
        ];
        let mut dwords = [0u32; 16];
        for (Field(dword_index, low_bit, width), value) in fields {
            debug_assert!(u64::from(value) >> width == 0);
            dwords[dword_index] |= value << low_bit;
        }
        std::array::from_fn(|index| dwords[index / 4].to_le_bytes()[index % 4])
    }

    pub fn from_bytes(bytes: &[u8; Descriptor::SIZE]) -> Descriptor {
        let get_field = |Field(dword_index, low_bit, width)| {
            u32::from_le_bytes(bytes.as_chunks().0[dword_index]) >> low_bit & u32::MAX >> (32 - width)
        };
        let get_flag = |field| get_field(field) != 0;
        let get_denormal_bit = |bit: u32| get_field(DENORMAL_MODES) >> bit & 1 != 0;
        Descriptor {
            group_segment_fixed_size: get_field(GROUP_SEGMENT),
            private_segment_fixed_size: get_field(PRIVATE_SEGMENT),
            kernarg_size: get_field(KERNARG_SIZE),
            entry_offset: i64::from(get_field(ENTRY_HIGH) as i32) << 32 | i64::from(get_field(ENTRY_LOW)),
            vgpr_blocks: get_field(VGPR_BLOCKS) as u8,
            sgpr_blocks: get_field(SGPR_BLOCKS) as u8,
            accum_offset: get_field(ACCUM_OFFSET) as u8,
            round_modes: get_field(ROUND_MODES) as u8,
            mode: FloatMode {
                ieee: get_flag(IEEE_MODE),
                dx10_clamp: get_flag(DX10_CLAMP),
                f32_input_denormals: get_denormal_bit(0),
                f32_output_denormals: get_denormal_bit(1),
                f64_f16_input_denormals: get_denormal_bit(2),
                f64_f16_output_denormals: get_denormal_bit(3),
            },
            enable_private_segment: get_flag(ENABLE_PRIVATE_SEGMENT),
            user_sgpr_count: get_field(USER_SGPR_COUNT) as u8,
            user_sgprs: UserSgprs::from_bits_truncate(get_field(USER_SGPRS) as u8),
            workgroup_id: WORKGROUP_ID.map(get_flag),
            workgroup_info: get_flag(WORKGROUP_INFO),
            workitem_id: get_field(WORKITEM_ID) as u8,
            is_wave32: get_flag(WAVEFRONT_SIZE32),
            uses_dynamic_stack: get_flag(DYNAMIC_STACK),
            kernarg_preload_length: get_field(PRELOAD_LENGTH) as u8,
            kernarg_preload_offset: get_field(PRELOAD_OFFSET) as u16,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_round_trip() {
        let descriptor = Descriptor {
            private_segment_fixed_size: 36,
            entry_offset: -4096,
            vgpr_blocks: 63,
            sgpr_blocks: 12,
            mode: FloatMode { f32_output_denormals: false, ..FloatMode::default() },
            user_sgprs: UserSgprs::PRIVATE_SEGMENT_BUFFER | UserSgprs::KERNARG_SEGMENT_PTR,
            user_sgpr_count: 6,
            workgroup_id: [true, false, true],
            workitem_id: 2,
            kernarg_preload_offset: 511,
            ..Descriptor::default()
        };
        assert_eq!(Descriptor::from_bytes(&descriptor.to_bytes()), descriptor);
        assert_eq!(descriptor.user_sgprs.count_dwords(), descriptor.user_sgpr_count);
    }
}

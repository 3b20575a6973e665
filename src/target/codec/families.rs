//! The encoding table of each family of GPUs: its formats, their bit fields, and its special register codes.

use super::fields::Field;
use super::layout::{BitField, FieldGroup, FormatLayout, Variant, bit_fields};
use crate::target::{Features, Format, Reg, RegRange, Subtarget};

/// The instruction formats that several generations share. Opcode numbers are in the opcode table.
pub struct EncodingFamily {
    /// The first row whose marker matches applies, so a format precedes any whose marker is a prefix of its own.
    /// The VOP3 row also covers VOP3P and MFMA.
    pub(super) formats: &'static [FormatLayout],
    pub(super) special_registers: &'static [SpecialRegister],
    /// The VOP3 opcode number of the VOP1 opcode 0.
    pub vop1_base: u16,
    /// The bytes per unit of a scalar load's offset, both in the encoding and in assembly text.
    pub smem_offset_unit: i32,
    /// The maximum offset of a scalar load in bytes.
    pub max_smem_offset: i32,
    /// If a scalar load can hold its offset in a literal, the maximum offset that needs none, in offset units.
    pub(super) max_inline_smem_offset: Option<u32>,
}

impl Subtarget {
    pub(in crate::target) fn encoding_family(&self) -> &'static EncodingFamily {
        self.generation().encoding_family
    }
}

/// Maps a special register, whose [`Reg`] is the same on every GPU, to the operand code of one family.
pub(super) struct SpecialRegister {
    pub range: RegRange,
    pub code: u16,
    pub required_features: Features,
    /// Whether an operand can name one dword of `range`.
    pub is_divisible: bool,
}

impl SpecialRegister {
    const fn new(range: RegRange, code: u16) -> SpecialRegister {
        SpecialRegister { range, code, required_features: Features::empty(), is_divisible: true }
    }

    /// The hardware returns an aperture only to a 64-bit read.
    const fn new_aperture(first: Reg, code: u16) -> SpecialRegister {
        let range = RegRange { first, width: 2 };
        SpecialRegister { range, code, required_features: Features::APERTURE_REGS, is_divisible: false }
    }
}

/// Builds a [`FormatLayout`] from `format, mask, marker, [opcode bits], dwords;` and its [`FieldGroup`]s. A group is
/// `{bit fields}`, then optionally `for` the variants that have it, and `if` a required feature.
macro_rules! format_layout {
    ($format:ident, $mask:literal, $marker:literal, $opcode_bits:expr, $dwords:literal; $(
        {$($bit_fields:tt)*} $(for ($($variant:ident)|+))? $(if $required:ident)?
    ),* $(,)?) => {
        FormatLayout {
            format: Format::$format,
            mask: $mask,
            marker: $marker,
            opcode_bits: $opcode_bits,
            dwords: $dwords,
            groups: &[$(
                FieldGroup::new(bit_fields!($($bit_fields)*))
                    $(.with_variants(Variant::empty()$(.union(Variant::$variant))+))?
                    $(.with_features(Features::$required))?
            ),*],
        }
    };
}

/// Builds the row of VOP1, VOP2 or VOPC from its own groups and those of the first source, DPP and SDWA.
macro_rules! e32_layout {
    ($format:ident, $mask:literal, $marker:literal, $opcode_bits:expr; $($groups:tt)*) => {
        format_layout! { $format, $mask, $marker, $opcode_bits, 1;
            {Src0[8, 0]} for (BASIC | LITERAL_SRC1),
            {Extension[8, 0], Src0[39, 32], Neg[52, 52], Abs[53, 53]} for (DPP | SDWA),
            {DppControl[48, 40], BoundControl[51, 51], Neg >> 1[54, 54], Abs >> 1[55, 55], BankMask[59, 56],
                RowMask[63, 60]} for (DPP),
            {Src0Sel[50, 48], Sext[51, 51], Src1Sel[58, 56], Sext >> 1[59, 59], Neg >> 1[60, 60], Abs >> 1[61, 61]}
                for (SDWA),
            {Src0 >> 8[55, 55] not, Src1 >> 8[63, 63] not} for (SDWA) if SDWA_SCALAR,
            $($groups)*
        }
    };
}

const VOP1: FormatLayout = e32_layout! { Vop1, 0xfe00_0000, 0x7e00_0000, [16, 9];
    {Dst0[24, 17]},
    {DstSel[42, 40], DstUnused[44, 43], Clamp[45, 45]} for (SDWA),
    {Omod[47, 46]} for (SDWA) if SDWA_SCALAR,
};
const VOPC: FormatLayout = e32_layout! { Vopc, 0xfe00_0000, 0x7c00_0000, [24, 17];
    {Src1[16, 9]},
    {Dst0[47, 40]} for (SDWA) if SDWA_SCALAR,
};
const VOP2: FormatLayout = e32_layout! { Vop2, 0x8000_0000, 0x0000_0000, [30, 25];
    {Dst0[24, 17], Src1[16, 9]} for (BASIC | SDWA | DPP),
    {Dst0[24, 17], Src2[16, 9]} for (LITERAL_SRC1),
    {DstSel[42, 40], DstUnused[44, 43], Clamp[45, 45]} for (SDWA),
    {Omod[47, 46]} for (SDWA) if SDWA_SCALAR,
};
const SOP1: FormatLayout = format_layout! { Sop1, 0xff80_0000, 0xbe80_0000, [15, 8], 1; {Dst0[22, 16], Src0[7, 0]} };
const SOPC: FormatLayout = format_layout! { Sopc, 0xff80_0000, 0xbf00_0000, [22, 16], 1; {Src1[15, 8], Src0[7, 0]} };
const SOPP: FormatLayout = format_layout! { Sopp, 0xff80_0000, 0xbf80_0000, [22, 16], 1; {Src0[15, 0]} };
const SOPK: FormatLayout = format_layout! { Sopk, 0xf000_0000, 0xb000_0000, [27, 23], 1;
    {Dst0[22, 16], Src0[15, 0]} for (BASIC),
    {Dst0[22, 16], Src0[22, 16], Src1[15, 0]} for (REGISTER_SRC0),
};
const SOP2: FormatLayout = format_layout! { Sop2, 0xc000_0000, 0x8000_0000, [29, 23], 1;
    {Dst0[22, 16], Src1[15, 8], Src0[7, 0]},
};

pub static GFX7: EncodingFamily = EncodingFamily {
    formats: &[
        VOP1,
        VOPC,
        VOP2,
        SOP1,
        SOPC,
        SOPP,
        SOPK,
        SOP2,
        format_layout! { Vop3, 0xfc00_0000, 0xd000_0000, [25, 17], 2;
            {Dst0[7, 0], Src0[40, 32], Src1[49, 41], Src2[58, 50], Omod[60, 59], Neg[63, 61]},
            {Abs[10, 8], Clamp[11, 11]} for (BASIC),
            {Dst1[14, 8]} for (CARRY_OUT),
        },
        format_layout! { Smem, 0xf800_0000, 0xc000_0000, [26, 22], 1;
            {Dst0[21, 15], Src0 >> 1[14, 9], HasImmediateOffset[8, 8], Offset[7, 0]},
        },
        format_layout! { Ds, 0xfc00_0000, 0xd800_0000, [25, 18], 2;
            {Src0[39, 32], Src1[47, 40], Src2[55, 48], Dst0[63, 56]},
            {Offset[15, 0]} for (BASIC),
            {Offset[7, 0], Offset1[15, 8]} for (TWO_OFFSETS),
        },
        format_layout! { Flat, 0xfc00_0000, 0xdc00_0000, [24, 18], 2;
            {Glc[16, 16], Slc[17, 17], Src0[39, 32], Src1[47, 40], Dst0[63, 56]},
        },
        format_layout! { Mubuf, 0xfc00_0000, 0xe000_0000, [24, 18], 2;
            {Offset[11, 0], Offen[12, 12], Idxen[13, 13], Glc[14, 14], Addr64[15, 15], Src0[39, 32], Dst0[47, 40],
                Src1[47, 40], Src2 >> 2[52, 48], Slc[54, 54], Src3[63, 56]},
        },
    ],
    special_registers: &[
        SpecialRegister::new(RegRange::VCC, 106),
        SpecialRegister::new(RegRange::EXEC, 126),
        SpecialRegister::new(RegRange::M0, 124),
        SpecialRegister::new(RegRange::SCC, 253),
        SpecialRegister::new(RegRange::FLAT_SCRATCH, 104),
    ],
    vop1_base: 384,
    smem_offset_unit: 4,
    max_smem_offset: i32::MAX,
    max_inline_smem_offset: Some(255),
};

/// Builds the row of FLAT, SCRATCH or GLOBAL from its own groups and the common ones.
macro_rules! flat_layout {
    ($format:ident, $marker:literal; $($groups:tt)*) => {
        format_layout! { $format, 0xfc00_c000, $marker, [24, 18], 2;
            {Glc[16, 16], Slc[17, 17], Src0[39, 32], Src1[47, 40], Dst0[63, 56]},
            {Sc1[25, 25]} if SCOPED_CACHE_BITS,
            {Dst0 >> 9[55, 55], Src1 >> 9[55, 55]} if UNIFIED_REGISTERS,
            $($groups)*
        }
    };
}

/// gfx8 to gfx942.
pub static GFX8: EncodingFamily = EncodingFamily {
    formats: &[
        VOP1,
        VOPC,
        VOP2,
        SOP1,
        SOPC,
        SOPP,
        SOPK,
        SOP2,
        format_layout! { Vop3, 0xfc00_0000, 0xd000_0000, [25, 16], 2;
            {Dst0[7, 0], Src0[40, 32], Src1[49, 41], Src2[58, 50]},
            {Clamp[15, 15], Omod[60, 59], Neg[63, 61]} for (BASIC | CARRY_OUT),
            {Abs[10, 8]} for (BASIC),
            {OpSel[14, 11]} for (BASIC) if OP_SEL,
            {Dst1[14, 8]} for (CARRY_OUT),
            {Abs[10, 8], OpSel[13, 11], OpSelHi >> 2[14, 14], Clamp[15, 15], OpSelHi[60, 59], Neg[63, 61]} for (VOP3P),
            {Cbsz[10, 8], Abid[14, 11], Src0 >> 9[59, 59], Src1 >> 9[60, 60], Blgp[63, 61]} for (MFMA),
            {Dst0 >> 9[15, 15], Src2 >> 9[15, 15]} for (MFMA) if UNIFIED_REGISTERS,
        },
        format_layout! { Smem, 0xfc00_0000, 0xc000_0000, [25, 18], 2;
            {HasImmediateOffset[17, 17], Glc[16, 16], Dst0[12, 6], Src0 >> 1[5, 0], Offset[52, 32]},
            {HasOffsetRegister[14, 14], Src1[63, 57]} if SMEM_REG_AND_OFFSET,
        },
        format_layout! { Ds, 0xfc00_0000, 0xd800_0000, [24, 17], 2;
            {Src0[39, 32], Src1[47, 40], Src2[55, 48], Dst0[63, 56]},
            {Offset[15, 0]} for (BASIC),
            {Offset[7, 0], Offset1[15, 8]} for (TWO_OFFSETS),
            {Dst0 >> 9[25, 25], Src1 >> 9[25, 25], Src2 >> 9[25, 25]} if UNIFIED_REGISTERS,
        },
        flat_layout! { Flat, 0xdc00_0000; {Offset[11, 0]} if GLOBAL_INSTS },
        flat_layout! { Scratch, 0xdc00_4000;
            {Offset[12, 0], Src2[54, 48]},
            {HasVectorAddress[13, 13]} if ARCHITECTED_SCRATCH,
        },
        flat_layout! { Global, 0xdc00_8000; {Offset[12, 0], Src2[54, 48]} },
        format_layout! { Mubuf, 0xfc00_0000, 0xe000_0000, [24, 18], 2;
            {Offset[11, 0], Offen[12, 12], Idxen[13, 13], Glc[14, 14], Slc[17, 17], Src0[39, 32], Dst0[47, 40],
                Src1[47, 40], Src2 >> 2[52, 48], Src3[63, 56]},
            {Sc1[15, 15]} if SCOPED_CACHE_BITS,
            {Dst0 >> 9[55, 55], Src1 >> 9[55, 55]} if UNIFIED_REGISTERS,
        },
    ],
    special_registers: &[
        SpecialRegister::new(RegRange::VCC, 106),
        SpecialRegister::new(RegRange::EXEC, 126),
        SpecialRegister::new(RegRange::M0, 124),
        SpecialRegister::new(RegRange::SCC, 253),
        SpecialRegister::new(RegRange::FLAT_SCRATCH, 102),
        SpecialRegister {
            required_features: Features::SUPPORTS_XNACK,
            ..SpecialRegister::new(RegRange { first: Reg::XNACK_MASK, width: 2 }, 104)
        },
        SpecialRegister::new_aperture(Reg::SHARED_BASE, 235),
        SpecialRegister::new_aperture(Reg::PRIVATE_BASE, 237),
    ],
    vop1_base: 320,
    smem_offset_unit: 1,
    max_smem_offset: 0xf_ffff,
    max_inline_smem_offset: None,
};

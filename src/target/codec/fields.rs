//! An instruction as integers: a code for each operand and a value for each modifier.

use std::ops::{Index, IndexMut};

use crate::target::{Dpp, Form, Mods, Sdwa, SdwaSelect};

/// A value that an instruction encodes. A layout may split it over several bit ranges.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Dst0,
    Dst1,
    Src0,
    Src1,
    Src2,
    Src3,
    Neg,
    Abs,
    OpSel,
    OpSelHi,
    Omod,
    Clamp,
    Offset,
    Offset1,
    Glc,
    Slc,
    Sc1,
    Offen,
    Idxen,
    Addr64,
    /// The code that takes the bits of `Src0` to indicate an SDWA or DPP dword.
    Extension,
    DstSel,
    DstUnused,
    Src0Sel,
    Src1Sel,
    Sext,
    DppControl,
    RowMask,
    BankMask,
    BoundControl,
    Cbsz,
    Abid,
    Blgp,
    /// A scalar load's `Offset` is an immediate, not a register code.
    HasImmediateOffset,
    /// A scalar load adds a register to its immediate offset.
    HasOffsetRegister,
    HasVectorAddress,
}

impl Field {
    pub const DSTS: [Field; 2] = [Field::Dst0, Field::Dst1];
    pub const SRCS: [Field; 4] = [Field::Src0, Field::Src1, Field::Src2, Field::Src3];
    /// The operands precede the modifiers.
    pub const OPERAND_COUNT: usize = Field::DSTS.len() + Field::SRCS.len();
    const COUNT: usize = Field::HasVectorAddress as usize + 1;
}

/// The values of [`Field::Extension`].
pub const SDWA_EXTENSION: u32 = 249;
pub const DPP_EXTENSION: u32 = 250;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FieldValues([u32; Field::COUNT]);

impl Index<Field> for FieldValues {
    type Output = u32;

    fn index(&self, field: Field) -> &u32 {
        &self.0[field as usize]
    }
}

impl IndexMut<Field> for FieldValues {
    fn index_mut(&mut self, field: Field) -> &mut u32 {
        &mut self.0[field as usize]
    }
}

/// Defines the conversions between [`FieldValues`] and the members of [`Mods`] that every [`Form`] has.
macro_rules! define_common_modifiers {
    (integers: $($integer:ident $integer_field:ident),*; flags: $($flag:ident $flag_field:ident),*) => {
        impl FieldValues {
            fn set_common_mods(&mut self, mods: &Mods) {
                $(self[Field::$integer_field] = mods.$integer as u32;)*
                $(self[Field::$flag_field] = mods.$flag.into();)*
            }

            fn get_common_mods(&self, form: Form) -> Mods {
                Mods {
                    form,
                    $($integer: self[Field::$integer_field] as _,)*
                    $($flag: self[Field::$flag_field] != 0,)*
                    ..Mods::default()
                }
            }
        }
    };
}

define_common_modifiers! {
    integers: neg Neg, abs Abs, op_sel OpSel, op_sel_hi OpSelHi, omod Omod, offset Offset, offset1 Offset1;
    flags: clamp Clamp, glc Glc, slc Slc, sc1 Sc1, offen Offen, idxen Idxen, addr64 Addr64
}

impl FieldValues {
    pub const ZERO: FieldValues = FieldValues([0; Field::COUNT]);

    pub fn from_mods(mods: &Mods) -> FieldValues {
        let mut values = FieldValues::ZERO;
        values.set_common_mods(mods);
        match mods.form {
            Form::E64 | Form::E32 | Form::ReplaySafe => {}
            Form::Sdwa(sdwa) => {
                values[Field::Extension] = SDWA_EXTENSION;
                values[Field::DstSel] = sdwa.dst as u32;
                values[Field::DstUnused] = sdwa.dst_unused.into();
                values[Field::Src0Sel] = sdwa.src[0] as u32;
                values[Field::Src1Sel] = sdwa.src[1] as u32;
                values[Field::Sext] = sdwa.sext.into();
            }
            Form::Dpp(dpp) => {
                values[Field::Extension] = DPP_EXTENSION;
                values[Field::DppControl] = dpp.control.into();
                values[Field::RowMask] = dpp.row_mask.into();
                values[Field::BankMask] = dpp.bank_mask.into();
                values[Field::BoundControl] = dpp.bound_control.into();
            }
            Form::Matrix { cbsz, abid, blgp } => {
                [values[Field::Cbsz], values[Field::Abid], values[Field::Blgp]] = [cbsz, abid, blgp].map(u32::from);
            }
        }
        values
    }

    /// Returns the modifiers of an instruction with the variant of `form`, or `None` if an SDWA select is invalid.
    pub fn decode_mods(&self, form: Form) -> Option<Mods> {
        let get_byte = |field| self[field] as u8;
        let get_select = |field| SdwaSelect::ALL.get(self[field] as usize).copied();
        let [cbsz, abid, blgp] = [Field::Cbsz, Field::Abid, Field::Blgp].map(get_byte);
        Some(self.get_common_mods(match form {
            Form::Sdwa(_) => Form::Sdwa(Sdwa {
                dst: get_select(Field::DstSel)?,
                dst_unused: get_byte(Field::DstUnused),
                src: [get_select(Field::Src0Sel)?, get_select(Field::Src1Sel)?],
                sext: get_byte(Field::Sext),
            }),
            Form::Dpp(_) => Form::Dpp(Dpp {
                control: self[Field::DppControl] as u16,
                row_mask: get_byte(Field::RowMask),
                bank_mask: get_byte(Field::BankMask),
                bound_control: self[Field::BoundControl] != 0,
            }),
            _ if cbsz | abid | blgp != 0 => Form::Matrix { cbsz, abid, blgp },
            form => form,
        }))
    }

    /// Whether a modifier has a set bit that is clear in `encoded_bits`.
    pub fn has_unencoded_modifier(&self, encoded_bits: &FieldValues) -> bool {
        (Field::OPERAND_COUNT..Field::COUNT).any(|index| self.0[index] & !encoded_bits.0[index] != 0)
    }
}

//! The width and the scalar opcodes of lane masks for each wave size, as in LLVM's `LaneMaskConstants`.

use super::{Opcode, RegRange};

/// A lane mask has one bit per lane and is held in SGPRs. Each opcode is the variant whose operands have that width.
#[derive(Debug)]
pub struct LaneMask {
    /// In dwords.
    pub width: u16,
    /// The mask in which every lane's bit is set.
    pub all_lanes: u64,
    /// The part of EXEC that holds a mask.
    pub exec: RegRange,
    /// The part of VCC that holds a mask.
    pub vcc: RegRange,
    pub mov: Opcode,
    pub not: Opcode,
    pub and: Opcode,
    pub or: Opcode,
    pub xor: Opcode,
    pub andn2: Opcode,
    pub orn2: Opcode,
    pub nand: Opcode,
    pub nor: Opcode,
    pub xnor: Opcode,
    pub cselect: Opcode,
    /// gfx7 lacks this opcode.
    pub cmp_lg: Opcode,
    pub and_saveexec: Opcode,
    pub or_saveexec: Opcode,
    pub xor_saveexec: Opcode,
    /// Computes the index of the lowest set bit.
    pub ff1: Opcode,
    /// Counts the set bits.
    pub bcnt1: Opcode,
}

impl LaneMask {
    pub fn wave_size(&self) -> u32 {
        u32::BITS * u32::from(self.width)
    }
}

pub(super) const WAVE64: LaneMask = LaneMask {
    width: 2,
    all_lanes: u64::MAX,
    exec: RegRange::EXEC,
    vcc: RegRange::VCC,
    mov: Opcode::s_mov_b64,
    not: Opcode::s_not_b64,
    and: Opcode::s_and_b64,
    or: Opcode::s_or_b64,
    xor: Opcode::s_xor_b64,
    andn2: Opcode::s_andn2_b64,
    orn2: Opcode::s_orn2_b64,
    nand: Opcode::s_nand_b64,
    nor: Opcode::s_nor_b64,
    xnor: Opcode::s_xnor_b64,
    cselect: Opcode::s_cselect_b64,
    cmp_lg: Opcode::s_cmp_lg_u64,
    and_saveexec: Opcode::s_and_saveexec_b64,
    or_saveexec: Opcode::s_or_saveexec_b64,
    xor_saveexec: Opcode::s_xor_saveexec_b64,
    ff1: Opcode::s_ff1_i32_b64,
    bcnt1: Opcode::s_bcnt1_i32_b64,
};

#[cfg(test)]
mod tests {
    use crate::target::{Inst, Opcode, Reg, Subtarget};

    /// `Inst::get_dst_width` and `Inst::get_src_width` take the width of a lane mask from the opcode table, so they
    /// must change when a generation gains another wave size.
    #[test]
    fn instruction_operands_have_the_width_of_every_lane_mask() {
        let [compare, select] = [Opcode::v_cmp_eq_u32, Opcode::v_cndmask_b32].map(|op| Inst::<Reg>::new(op, &[], &[]));
        for target in Subtarget::iter_all() {
            for mask in target.generation().lane_masks {
                assert_eq!([compare.get_dst_width(0), select.get_src_width(2)], [mask.width; 2], "{target}");
            }
        }
    }
}

//! The names and the order of operands that the printer and the parser share.

use std::fmt;
use std::ops::RangeInclusive;

use super::{Bank, Dpp, Format, Inst, Opcode, Reg, RegRange};

pub(super) const SPECIAL_NAMES: [(RegRange, &str); 8] = [
    (RegRange::VCC, "vcc"),
    (RegRange::EXEC, "exec"),
    (RegRange::FLAT_SCRATCH, "flat_scratch"),
    (RegRange { first: Reg::XNACK_MASK, width: 2 }, "xnack_mask"),
    (RegRange::M0, "m0"),
    (RegRange::SCC, "src_scc"),
    (RegRange { first: Reg::SHARED_BASE, width: 2 }, "src_shared_base"),
    (RegRange { first: Reg::PRIVATE_BASE, width: 2 }, "src_private_base"),
];

/// Indexed by `omod`.
pub(super) const OUTPUT_MODIFIERS: [&str; 4] = ["", " mul:2", " mul:4", " div:2"];
/// Indexed by `dst_unused`.
pub(super) const DST_UNUSED_NAMES: [&str; 3] = ["UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE"];

/// The index in [`Inst::dst`] or [`Inst::src`] of an operand of the assembly text.
#[derive(Clone, Copy)]
pub(super) enum OperandSlot {
    Result(usize),
    Source(usize),
}

impl Inst {
    /// Iterates over the operands of the assembly text in order. They depend only on the opcode and the modifiers.
    pub(super) fn iter_operand_slots(&self) -> impl Iterator<Item = OperandSlot> {
        let info = self.op.info();
        let order: &[usize] = match info.format {
            Format::Mubuf => &[1, 0, 2, 3],
            _ if matches!(self.op, Opcode::s_setreg_b32 | Opcode::s_setreg_imm32_b32) => &[1, 0],
            // The text of `v_div_fmas` omits VCC, which is `src[3]`.
            _ => &[0, 1, 2],
        };

        let results = (0..2).filter(move |&index| self.has_dst(index) && !self.is_dst_implied(index));
        let sources = order.iter().copied().filter(|&index| info.src[index].exists() && !self.is_src_implied(index));
        results.map(OperandSlot::Result).chain(sources.map(OperandSlot::Source))
    }
}

impl fmt::Display for RegRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let number = self.first.number();
        if let Some((full_range, name)) = SPECIAL_NAMES.iter().find(|(full_range, _)| full_range.contains(self.first)) {
            let half = match self.first == full_range.first {
                true if self.width == 1 && full_range.width == 2 => "_lo",
                true => "",
                false => "_hi",
            };
            return write!(f, "{name}{half}");
        }
        let bank = match self.first.bank() {
            Bank::Sgpr => 's',
            Bank::Vgpr => 'v',
            Bank::Agpr => 'a',
        };
        match self.width {
            0 | 1 => write!(f, "{bank}{number}"),
            width => write!(f, "{bank}[{number}:{}]", number + width - 1),
        }
    }
}

impl Dpp {
    pub const ROW_NEW_BROADCAST: RangeInclusive<u16> = 0x150..=0x15f;

    /// Returns the name and the argument of `control`, unless it is reserved. The argument of `quad_perm` packs all
    /// four selectors.
    pub(super) fn get_control_name(self) -> Option<(&'static str, Option<u16>)> {
        let low = Some(self.control & 15);
        Some(match self.control {
            0..=0xff => ("quad_perm", Some(self.control)),
            0x101..=0x10f => ("row_shl", low),
            0x111..=0x11f => ("row_shr", low),
            0x121..=0x12f => ("row_ror", low),
            0x130 => ("wave_shl", Some(1)),
            0x134 => ("wave_rol", Some(1)),
            0x138 => ("wave_shr", Some(1)),
            0x13c => ("wave_ror", Some(1)),
            0x140 => ("row_mirror", None),
            0x141 => ("row_half_mirror", None),
            0x142 => ("row_bcast", Some(15)),
            0x143 => ("row_bcast", Some(31)),
            control if Dpp::ROW_NEW_BROADCAST.contains(&control) => ("row_newbcast", low),
            _ => return None,
        })
    }
}

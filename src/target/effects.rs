//! The widths of an instruction's operands, and the registers that it reads and writes.

use super::operand_type::shorthand::{F32, PF16};
use super::{
    AllowedOperands, Flags, Form, Format, Inst, Opcode, Operand, OperandKind, OperandType, Reg, SdwaSelect, Subtarget,
};

/// Consecutive registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RegRange {
    pub first: Reg,
    pub width: u16,
}

impl RegRange {
    pub const VCC: RegRange = RegRange { first: Reg::VCC, width: 2 };
    pub const EXEC: RegRange = RegRange { first: Reg::EXEC, width: 2 };
    pub const FLAT_SCRATCH: RegRange = RegRange { first: Reg::FLAT_SCRATCH, width: 2 };
    pub const M0: RegRange = RegRange { first: Reg::M0, width: 1 };
    pub const SCC: RegRange = RegRange { first: Reg::SCC, width: 1 };

    pub const fn from_reg(first: Reg) -> RegRange {
        RegRange { first, width: 1 }
    }

    pub fn regs(self) -> impl Iterator<Item = Reg> {
        (0..self.width).map(move |dword| self.first.offset_by(dword))
    }

    /// The [`Reg::index`] of each register.
    pub fn indices(self) -> std::ops::Range<usize> {
        self.first.index()..self.first.index() + usize::from(self.width)
    }

    pub fn contains(self, reg: Reg) -> bool {
        self.indices().contains(&reg.index())
    }

    pub fn overlaps(self, other: RegRange) -> bool {
        self.contains(other.first) || other.contains(self.first)
    }
}

impl<R: Copy> Inst<R> {
    /// Whether the opcode and the modifiers define `dst[index]`. An atomic outside LDS has a result only with `glc`.
    pub(super) fn has_dst(&self, index: usize) -> bool {
        let info = self.op.info();
        info.dst[index].exists() && (self.mods.glc || !(info.format.is_vmem() && info.has_flag(Flags::ATOMIC)))
    }

    /// Returns the width in dwords of a register in `dst[index]`.
    pub fn get_dst_width(&self, index: usize) -> u16 {
        self.op.info().dst[index].dwords.into()
    }

    /// Returns the width in dwords of a register in `src[index]`. A source that the opcode does not define holds the
    /// previous value of `dst[0]`.
    pub fn get_src_width(&self, index: usize) -> u16 {
        let (info, mods) = (self.op.info(), &self.mods);
        match (info.format, index) {
            (Format::Global, 0) if !matches!(self.src[2], Operand::None) => 1,
            (Format::Mubuf, 0) if mods.addr64 || mods.offen && mods.idxen => 2,
            _ if !info.src[index].exists() => self.get_dst_width(0),
            _ => info.src[index].dwords.into(),
        }
    }

    /// Returns the type of `src[index]`, with [`OperandKind::Mixed`] resolved by `op_sel_hi`.
    pub fn get_src_type(&self, index: usize) -> OperandType {
        match self.op.info().src[index] {
            OperandType { kind: OperandKind::Mixed, .. } if self.mods.op_sel_hi >> index & 1 != 0 => PF16,
            OperandType { kind: OperandKind::Mixed, .. } => F32,
            ty => ty,
        }
    }

    /// Whether `src[index]` is a constant or a symbol that is encoded as a literal.
    pub fn needs_literal(&self, index: usize, target: &Subtarget) -> bool {
        let ty = self.get_src_type(index);
        match self.src[index] {
            Operand::Symbol { .. } => true,
            Operand::Imm(_) if ty.allows.is_empty() => false,
            Operand::Imm(bits) => ty.allows == AllowedOperands::LITERAL || !target.is_inline_constant(bits, ty),
            _ => false,
        }
    }

    /// Whether assembly text and the encoding omit `dst[index]` because a source names the same register.
    pub(super) fn is_dst_implied(&self, index: usize) -> bool {
        match self.op.format() {
            Format::Mubuf => index == 0 && self.op.has_flag(Flags::TIED) && self.mods.glc,
            _ => index == 1 && self.op == Opcode::v_swap_b32,
        }
    }

    /// Whether assembly text and the encoding omit `src[index]` because `dst[0]` names the same register.
    pub(super) fn is_src_implied(&self, index: usize) -> bool {
        match self.op.format() {
            Format::Mubuf => false,
            _ => self.op.info().get_tied_source() == Some(index) || index == 1 && self.op == Opcode::v_swap_b32,
        }
    }

    /// Whether an active lane may preserve bits of the previous value of `dst[0]`, even if no source names it.
    pub fn preserves_dst(&self) -> bool {
        let writes_vector = self.op.format() != Format::Vopc;
        self.op.has_flag(Flags::PRESERVES_DST)
            || match self.mods.form {
                Form::Sdwa(sdwa) => writes_vector && sdwa.dst != SdwaSelect::Dword && sdwa.dst_unused == 2,
                Form::Dpp(dpp) => writes_vector && !(dpp.bound_control && dpp.row_mask & dpp.bank_mask == 15),
                _ => self.op.format() == Format::Vop3 && self.mods.op_sel & 8 != 0,
            }
    }
}

impl Inst {
    pub fn get_dst_range(&self, index: usize) -> Option<RegRange> {
        self.dst[index].as_reg().map(|first| RegRange { first, width: self.get_dst_width(index) })
    }

    pub fn get_src_range(&self, index: usize) -> Option<RegRange> {
        self.src[index].as_reg().map(|first| RegRange { first, width: self.get_src_width(index) })
    }

    /// Iterates over the explicit source registers.
    pub fn iter_src_ranges(&self) -> impl Iterator<Item = RegRange> {
        (0..self.src.len()).filter_map(|index| self.get_src_range(index))
    }

    /// Iterates over the explicit result registers.
    pub fn iter_dst_ranges(&self) -> impl Iterator<Item = RegRange> {
        (0..self.dst.len()).filter_map(|index| self.get_dst_range(index))
    }

    /// Iterates over the explicit and implicit registers that may be read. Every LDS or flat access counts as reading
    /// M0.
    pub fn iter_reads(&self) -> impl Iterator<Item = RegRange> {
        let info = self.op.info();
        let implicit = [
            info.has_flag(Flags::READS_SCC).then_some(RegRange::SCC),
            info.has_flag(Flags::READS_EXEC).then_some(RegRange::EXEC),
            info.has_flag(Flags::READS_VCC).then_some(RegRange::VCC),
            (info.has_flag(Flags::READS_M0) || matches!(info.format, Format::Ds | Format::Flat))
                .then_some(RegRange::M0),
            self.get_dst_range(0).filter(|_| self.preserves_dst()),
        ];
        self.iter_src_ranges().chain(implicit.into_iter().flatten())
    }

    /// Iterates over the explicit and implicit registers that are written.
    pub fn iter_writes(&self) -> impl Iterator<Item = RegRange> {
        let info = self.op.info();
        let implicit = [
            info.has_flag(Flags::WRITES_SCC).then_some(RegRange::SCC),
            info.has_flag(Flags::WRITES_EXEC).then_some(RegRange::EXEC),
            info.has_flag(Flags::WRITES_M0).then_some(RegRange::M0),
        ];
        self.iter_dst_ranges().chain(implicit.into_iter().flatten())
    }
}

//! One machine instruction, as the compiler builds it and the decoder returns it.

use super::{Format, Opcode, Reg, SourceLine, SpillMark};

/// The index of the source to which an MFMA or a dot product adds.
pub const ACCUMULATOR_SOURCE: usize = 2;

/// An instruction over registers of type `R`: physical by default, virtual before allocation.
///
/// An opcode's operands have the same indices in every [`Form`], so VCC is explicit even where the 32-bit encoding
/// implies it. SCC, EXEC and M0 are implicit and come from the opcode table.
///
/// | Format | `dst` | `src` |
/// |---|---|---|
/// | SOP1, SOP2, SOPC | result | sources |
/// | SOPK | result | the register if it is read, then the constant |
/// | SOPP | | the constant or label |
/// | SMEM | data | base, offset register |
/// | VALU | result or compare mask, carry | sources in assembly order; a carry or select mask is `src[2]` |
/// | DS | data | address, data, second data |
/// | FLAT, GLOBAL, SCRATCH | data | vector address, data, scalar address |
/// | MUBUF | data | vector address, data, resource, scalar offset |
///
/// An opcode with a tied accumulator, such as `v_mac`, repeats the result as `src[2]`. `v_div_fmas` has VCC as
/// `src[3]`.
#[derive(Clone, Copy, Debug, Eq)]
pub struct Inst<R = Reg> {
    pub op: Opcode,
    pub dst: [Operand<R>; 2],
    pub src: [Operand<R>; 4],
    pub mods: Mods,
    pub spill_mark: Option<SpillMark>,
}

/// Ignores `spill_mark`, so that a mark cannot change the generated code.
impl<R: PartialEq> PartialEq for Inst<R> {
    fn eq(&self, other: &Self) -> bool {
        let Inst { op, dst, src, mods, spill_mark: _ } = self;
        *op == other.op && *dst == other.dst && *src == other.src && *mods == other.mods
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Operand<R = Reg> {
    #[default]
    None,
    Reg(R),
    /// The operand's value, zero-extended from its width. The encoder chooses between an inline constant and a literal.
    /// A decoded branch has its 16-bit offset in dwords here.
    Imm(u64),
    /// A branch target: the index of a block.
    Label(u32),
    /// A literal with a relocation that is relative to the literal's own address.
    Symbol {
        symbol: SymbolId,
        part: SymbolPart,
        addend: i32,
    },
}

/// A global variable or function of the module.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct SymbolId(u32);
cranelift_entity::entity_impl!(SymbolId, "symbol");

/// The dword of a PC-relative offset that a symbol operand represents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SymbolPart {
    Low,
    High,
    /// Of the offset to the symbol's entry in the global offset table.
    GotLow,
    GotHigh,
}

/// The encoding of a VALU instruction. Other instructions have only [`Form::E64`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Form {
    /// VOP3 (`_e64`), or the opcode's only encoding.
    #[default]
    E64,
    /// VOP1, VOP2 or VOPC (`_e32`), for an opcode that has both.
    E32,
    Sdwa(Sdwa),
    Dpp(Dpp),
    /// The broadcast controls of an MFMA, if any is nonzero.
    Matrix {
        cbsz: u8,
        abid: u8,
        blgp: u8,
    },
    /// A scalar load of several dwords that may overwrite its sources: XNACK is off, or the address is a multiple of
    /// the size, so no page fault can replay it after it has written part of its result. It encodes as [`Form::E64`].
    ReplaySafe,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum SdwaSelect {
    Byte0,
    Byte1,
    Byte2,
    Byte3,
    Word0,
    Word1,
    #[default]
    Dword,
}

impl SdwaSelect {
    /// In the order of their encodings.
    pub(super) const ALL: [SdwaSelect; 7] =
        [Self::Byte0, Self::Byte1, Self::Byte2, Self::Byte3, Self::Word0, Self::Word1, Self::Dword];

    pub fn name(self) -> &'static str {
        ["BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD"][self as usize]
    }

    pub fn from_name(name: &str) -> Option<SdwaSelect> {
        SdwaSelect::ALL.into_iter().find(|select| select.name() == name)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sdwa {
    pub dst: SdwaSelect,
    /// The value of the unselected result bits: 0 for zeros, 1 for sign extension, 2 for their previous value.
    pub dst_unused: u8,
    pub src: [SdwaSelect; 2],
    /// A bit for each source that is sign-extended.
    pub sext: u8,
}

/// `bound_control` is first so that [`Form`] stores its discriminant in that byte's niche.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct Dpp {
    pub bound_control: bool,
    pub row_mask: u8,
    pub control: u16,
    pub bank_mask: u8,
}

/// The alias information of a memory access, which tells the scheduler what it may reorder. It is not encoded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Aliasing {
    /// Is not reordered with any other access.
    #[default]
    Ordered,
    /// Loads memory that nothing writes, so it may be reordered with any access.
    Invariant,
    /// May be reordered with accesses that are not `Ordered` and do not conflict. Different nonzero classes are
    /// different objects; class 0 may alias any.
    Class(u8),
}

impl Aliasing {
    /// Whether a store and another access in the same space must keep their order.
    pub fn may_overlap(self, other: Aliasing) -> bool {
        match (self, other) {
            (Aliasing::Invariant, _) | (_, Aliasing::Invariant) => false,
            (Aliasing::Class(a @ 1..), Aliasing::Class(b @ 1..)) => a == b,
            _ => true,
        }
    }
}

/// The modifiers of an instruction. The masks have one bit per source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Mods {
    pub form: Form,
    /// Also `neg_lo` of a packed instruction.
    pub neg: u8,
    /// Also `neg_hi` of a packed instruction.
    pub abs: u8,
    /// Bit 3 selects the result's half.
    pub op_sel: u8,
    pub op_sel_hi: u8,
    pub omod: u8,
    pub clamp: bool,
    /// In bytes; `offset0` of a two-address DS instruction, in its elements.
    pub offset: i32,
    /// In elements.
    pub offset1: u8,
    /// `sc0` on gfx942.
    pub glc: bool,
    /// `nt` on gfx942.
    pub slc: bool,
    pub sc1: bool,
    pub offen: bool,
    pub idxen: bool,
    pub addr64: bool,
    pub aliasing: Aliasing,
    pub line: SourceLine,
}

impl<R: Copy> Inst<R> {
    /// An instruction with no modifiers, whose other operands are absent.
    pub fn new(op: Opcode, dst: &[Operand<R>], src: &[Operand<R>]) -> Self {
        let mut inst =
            Inst { op, dst: [Operand::None; 2], src: [Operand::None; 4], mods: Mods::default(), spill_mark: None };
        inst.dst[..dst.len()].copy_from_slice(dst);
        inst.src[..src.len()].copy_from_slice(src);
        inst
    }

    pub fn is_mfma(&self) -> bool {
        self.op.format() == Format::Mfma
    }

    /// Replaces all operands with `dst` and `src`.
    pub fn with_operands(self, dst: &[Operand<R>], src: &[Operand<R>]) -> Self {
        let Inst { dst, src, .. } = Inst::new(self.op, dst, src);
        Inst { dst, src, ..self }
    }

    pub fn with_mods(self, mods: Mods) -> Self {
        Inst { mods, ..self }
    }

    pub fn with_spill_mark(self, mark: SpillMark) -> Self {
        Inst { spill_mark: Some(mark), ..self }
    }

    /// Converts each register operand with `convert`.
    pub fn map<S>(&self, mut convert: impl FnMut(R) -> S) -> Inst<S> {
        let mut convert_operand = |operand: Operand<R>| operand.map(&mut convert);
        Inst {
            op: self.op,
            dst: self.dst.map(&mut convert_operand),
            src: self.src.map(&mut convert_operand),
            mods: self.mods,
            spill_mark: self.spill_mark,
        }
    }
}

impl<R: Copy> Operand<R> {
    pub fn as_reg(self) -> Option<R> {
        match self {
            Operand::Reg(reg) => Some(reg),
            _ => None,
        }
    }

    /// Converts the register, if any, with `convert`.
    pub fn map<S>(self, convert: impl FnOnce(R) -> S) -> Operand<S> {
        match self {
            Operand::None => Operand::None,
            Operand::Reg(reg) => Operand::Reg(convert(reg)),
            Operand::Imm(bits) => Operand::Imm(bits),
            Operand::Label(block) => Operand::Label(block),
            Operand::Symbol { symbol, part, addend } => Operand::Symbol { symbol, part, addend },
        }
    }
}

impl From<Reg> for Operand {
    fn from(reg: Reg) -> Self {
        Operand::Reg(reg)
    }
}

#[cfg(test)]
mod tests {
    /// Every pass copies instructions, so their size affects the compile time.
    #[test]
    fn an_instruction_occupies_two_cache_lines() {
        assert_eq!(size_of::<super::Inst>(), 128);
    }
}

//! The properties of an opcode, and the relations between opcodes.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::operand_type::shorthand::NONE;
use super::table::ROWS;
use super::{Encoding, Features, Opcode, OperandKind, OperandType};

/// An instruction's format. VOP1, VOP2 and VOPC opcodes also have a VOP3 form, unless they are [`Flags::E32_ONLY`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    /// Expanded or dropped before encoding.
    Pseudo,
    Sop1,
    Sop2,
    Sopc,
    Sopk,
    Sopp,
    Smem,
    Vop1,
    Vop2,
    Vopc,
    Vop3,
    Vop3p,
    Mfma,
    Ds,
    Flat,
    Global,
    Scratch,
    Mubuf,
}

impl Format {
    pub const fn is_salu(self) -> bool {
        matches!(self, Format::Sop1 | Format::Sop2 | Format::Sopc | Format::Sopk | Format::Sopp)
    }

    /// Includes MFMAs.
    pub const fn is_valu(self) -> bool {
        matches!(self, Format::Vop1 | Format::Vop2 | Format::Vopc | Format::Vop3 | Format::Vop3p | Format::Mfma)
    }

    /// Vector memory, without LDS instructions.
    pub const fn is_vmem(self) -> bool {
        matches!(self, Format::Flat | Format::Global | Format::Scratch | Format::Mubuf)
    }

    /// Runs in the lanes that EXEC selects.
    pub const fn is_vector(self) -> bool {
        self.is_valu() || self.is_vmem() || matches!(self, Format::Ds)
    }

    pub const fn is_memory(self) -> bool {
        self.is_vmem() || matches!(self, Format::Smem | Format::Ds)
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Flags: u32 {
        const READS_SCC = 1 << 0;
        const WRITES_SCC = 1 << 1;
        /// Also set for every vector instruction, including `v_readlane_b32` and `v_writelane_b32`.
        const READS_EXEC = 1 << 2;
        const WRITES_EXEC = 1 << 3;
        /// Not set for LDS accesses, which read M0 only on GPUs with [`Features::LDS_NEEDS_M0`].
        const READS_M0 = 1 << 4;
        const WRITES_M0 = 1 << 5;
        /// As an implicit operand.
        const READS_VCC = 1 << 6;
        const LOAD = 1 << 7;
        const STORE = 1 << 8;
        /// Outside LDS, an atomic has a result exactly when `glc` is set.
        const ATOMIC = 1 << 9;
        const BRANCH = 1 << 10;
        /// Has an effect that neither its operands nor the other flags describe.
        const SIDE_EFFECTS = 1 << 11;
        /// The first two sources are commutative.
        const COMMUTES = 1 << 12;
        /// The result is tied to the source that [`OpInfo::get_tied_source`] returns.
        const TIED = 1 << 13;
        /// May preserve bits of the result's previous value, which a source that the opcode does not define may name.
        const PRESERVES_DST = 1 << 14;
        /// The result must not overlap a source, except that an MFMA may accumulate in place.
        const EARLY_CLOBBER = 1 << 15;
        /// Takes `neg` and `abs` on its float sources.
        const MODS = 1 << 16;
        const CLAMP = 1 << 17;
        const OP_SEL = 1 << 18;
        /// Has no VOP3, SDWA or DPP form.
        const E32_ONLY = 1 << 19;
        /// Transcendental.
        const TRANS = 1 << 20;
        const DOT = 1 << 21;
        /// An MFMA on elements narrower than a float.
        const XDL = 1 << 22;
        /// An MFMA on doubles.
        const DGEMM = 1 << 23;
        /// An LDS access at `offset` and `offset1`.
        const TWO_OFFSETS = 1 << 24;
        /// M0 is added to a register's number.
        const RELATIVE = 1 << 25;
        /// Takes any number of operands, each in a precolored register.
        const PRECOLORED = 1 << 26;
        /// A meta instruction: it remains in the final code, with a size of zero and no wait state.
        const META = 1 << 27;
    }
}

bitflags::bitflags! {
    /// The outcomes for which a vector compare is true.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Condition: u8 {
        const LESS = 1;
        const EQUAL = 2;
        const GREATER = 4;
        const UNORDERED = 8;
    }
}

/// A row of the opcode table.
#[derive(Debug)]
pub struct OpInfo {
    pub name: &'static str,
    pub format: Format,
    pub dst: [OperandType; 2],
    pub src: [OperandType; 4],
    pub flags: Flags,
    pub(super) numbers: [u16; Encoding::COUNT],
    pub(super) required_features: Features,
    pub(super) passes: [u8; 2],
}

const fn pad_operand_types<const N: usize>(types: &[OperandType]) -> [OperandType; N] {
    let mut padded_types = [NONE; N];
    padded_types.split_at_mut(types.len()).0.copy_from_slice(types);
    padded_types
}

impl OpInfo {
    pub(super) const ABSENT: u16 = u16::MAX;

    pub(super) const fn new(
        name: &'static str,
        format: Format,
        numbers: [u16; Encoding::COUNT],
        (dst, src): (&[OperandType], &[OperandType]),
        flags: Flags,
    ) -> OpInfo {
        let flags = if format.is_vector() { flags.union(Flags::READS_EXEC) } else { flags };
        let (dst, src) = (pad_operand_types(dst), pad_operand_types(src));
        OpInfo { name, format, dst, src, flags, numbers, required_features: Features::empty(), passes: [0; 2] }
    }

    pub(super) const fn with_required_features(self, required_features: Features) -> OpInfo {
        OpInfo { required_features, ..self }
    }

    pub(super) const fn with_passes(self, passes: [u8; 2]) -> OpInfo {
        OpInfo { passes, ..self }
    }

    /// Whether any of these flags is set.
    pub fn has_flag(&self, flags: Flags) -> bool {
        self.flags.intersects(flags)
    }

    /// Returns the index of the source whose first register is also that of `dst[0]`.
    pub fn get_tied_source(&self) -> Option<usize> {
        self.has_flag(Flags::TIED).then_some(match self.format {
            Format::Sopk => 0,
            Format::Mubuf => 1,
            _ => 2,
        })
    }
}

impl Opcode {
    pub fn info(self) -> &'static OpInfo {
        &ROWS[self as usize]
    }

    pub fn name(self) -> &'static str {
        self.info().name
    }

    pub fn format(self) -> Format {
        self.info().format
    }

    /// Whether any of these flags is set.
    pub fn has_flag(self, flags: Flags) -> bool {
        self.info().has_flag(flags)
    }

    pub fn from_name(name: &str) -> Option<Opcode> {
        static BY_NAME: LazyLock<FxHashMap<&str, Opcode>> =
            LazyLock::new(|| Opcode::ALL.iter().map(|&op| (op.name(), op)).collect());
        BY_NAME.get(name).copied()
    }

    /// Returns the condition of a vector compare other than `v_cmp_class`.
    pub fn get_condition(self) -> Option<Condition> {
        use Opcode::*;
        let is_compare =
            self.format() == Format::Vopc && !matches!(self, v_cmp_class_f16 | v_cmp_class_f32 | v_cmp_class_f64);
        let number = self.info().numbers[Encoding::Gfx9 as usize];
        is_compare.then(|| Condition::from_bits_truncate(number as u8) & self.get_possible_outcomes())
    }

    fn get_possible_outcomes(self) -> Condition {
        if self.info().src[0].is_float() { Condition::all() } else { !Condition::UNORDERED }
    }

    /// Returns the vector compare of the same operand type that tests `condition`.
    pub fn with_condition(self, condition: Condition) -> Option<Opcode> {
        // The table lists each type's compares in the order of their conditions' bits.
        let first = self as usize - usize::from(self.get_condition()?.bits());
        Some(Opcode::ALL[first + usize::from((condition & self.get_possible_outcomes()).bits())])
    }

    /// Returns the opcode that gives the same result with the first two sources swapped. A GPU may have only one of the
    /// two.
    pub fn commute_sources(self) -> Option<Opcode> {
        if self.has_flag(Flags::COMMUTES) {
            return Some(self);
        }
        if let Some(condition) = self.get_condition() {
            let mut swapped = condition;
            swapped.set(Condition::LESS, condition.contains(Condition::GREATER));
            swapped.set(Condition::GREATER, condition.contains(Condition::LESS));
            return self.with_condition(swapped);
        }
        find_paired_opcode(self, &COMMUTED)
    }

    /// Returns the scalar or vector compare with the opposite result.
    pub fn invert_compare(self) -> Option<Opcode> {
        match self.get_condition() {
            Some(condition) => self.with_condition(!condition),
            None => find_paired_opcode(self, &INVERTED_COMPARES),
        }
    }

    /// Returns the conditional branch with the opposite condition.
    pub fn invert_branch(self) -> Option<Opcode> {
        find_paired_opcode(self, &INVERTED_BRANCHES)
    }

    /// Returns a bit for each source that is not a lane mask or tied, as in the masks of [`Mods`](super::Mods).
    pub fn get_source_mask(self) -> u8 {
        self.filter_sources(|ty| ty.exists() && !ty.is_mask())
    }

    /// Returns a bit for each source that accepts `neg` and `abs`.
    pub fn get_float_source_mask(self) -> u8 {
        match self {
            Opcode::v_cndmask_b32 => self.get_source_mask(),
            _ if self.has_flag(Flags::MODS) => self.filter_sources(OperandType::is_float),
            _ => 0,
        }
    }

    fn filter_sources(self, predicate: impl Fn(OperandType) -> bool) -> u8 {
        let info = self.info();
        let is_selected = |&index: &usize| predicate(info.src[index]) && info.get_tied_source() != Some(index);
        (0..3).filter(is_selected).map(|index| 1 << index).sum()
    }

    /// Whether the opcode converts from 8-bit floats, which SDWA selects from the source.
    pub(super) fn converts_fp8(self) -> bool {
        use Opcode::*;
        matches!(self, v_cvt_f32_fp8 | v_cvt_f32_bf8 | v_cvt_pk_f32_fp8 | v_cvt_pk_f32_bf8)
    }

    /// Whether the opcode rounds stochastically. Bits 2 and 3 of `op_sel` then select the byte that it writes.
    pub fn rounds_stochastically(self) -> bool {
        matches!(self, Opcode::v_cvt_sr_fp8_f32 | Opcode::v_cvt_sr_bf8_f32)
    }

    /// Returns the bits of `op_sel` that assembly text lists.
    pub(super) fn get_op_sel_mask(self) -> u8 {
        match self.format() {
            Format::Vop3p => self.get_source_mask(),
            _ if self.rounds_stochastically() => 15,
            _ => self.get_source_mask() | 8,
        }
    }

    /// Whether `op_sel_hi` selects half or single precision for each source.
    pub fn is_mixed(self) -> bool {
        self.info().src[0].kind == OperandKind::Mixed
    }
}

fn find_paired_opcode(op: Opcode, pairs: &[(Opcode, Opcode)]) -> Option<Opcode> {
    pairs.iter().find_map(|&(a, b)| (op == a).then_some(b).or((op == b).then_some(a)))
}

macro_rules! define_opcode_pairs {
    ($name:ident: $($a:ident $b:ident),* $(,)?) => {
        const $name: [(Opcode, Opcode); [$(Opcode::$a),*].len()] = [$((Opcode::$a, Opcode::$b)),*];
    };
}

define_opcode_pairs! { COMMUTED:
    v_sub_f32 v_subrev_f32, v_sub_f16 v_subrev_f16, v_sub_u32 v_subrev_u32, v_sub_u16 v_subrev_u16,
    v_sub_co_u32 v_subrev_co_u32, v_subb_co_u32 v_subbrev_co_u32,
    v_lshl_b32 v_lshlrev_b32, v_lshr_b32 v_lshrrev_b32, v_ashr_i32 v_ashrrev_i32,
    v_lshl_b64 v_lshlrev_b64, v_lshr_b64 v_lshrrev_b64, v_ashr_i64 v_ashrrev_i64,
    s_cmp_gt_i32 s_cmp_lt_i32, s_cmp_ge_i32 s_cmp_le_i32, s_cmp_gt_u32 s_cmp_lt_u32, s_cmp_ge_u32 s_cmp_le_u32,
}

define_opcode_pairs! { INVERTED_COMPARES:
    s_cmp_eq_i32 s_cmp_lg_i32, s_cmp_gt_i32 s_cmp_le_i32, s_cmp_ge_i32 s_cmp_lt_i32,
    s_cmp_eq_u32 s_cmp_lg_u32, s_cmp_gt_u32 s_cmp_le_u32, s_cmp_ge_u32 s_cmp_lt_u32,
    s_cmpk_eq_i32 s_cmpk_lg_i32, s_cmpk_gt_i32 s_cmpk_le_i32, s_cmpk_ge_i32 s_cmpk_lt_i32,
    s_cmpk_eq_u32 s_cmpk_lg_u32, s_cmpk_gt_u32 s_cmpk_le_u32, s_cmpk_ge_u32 s_cmpk_lt_u32,
    s_cmp_eq_u64 s_cmp_lg_u64, s_bitcmp0_b32 s_bitcmp1_b32, s_bitcmp0_b64 s_bitcmp1_b64,
}

define_opcode_pairs! { INVERTED_BRANCHES:
    s_cbranch_scc0 s_cbranch_scc1, s_cbranch_vccz s_cbranch_vccnz, s_cbranch_execz s_cbranch_execnz,
}

//! The steps common to every VALU instruction: source selection, modifiers, the float mode, and the masked write.

use half::f16;

use super::cross_lane;
use super::lane::{CARRY_ROW, Column, Lane, OperandLayout, Operation};
use crate::emulator::approximate::Approximation;
use crate::emulator::float::Float;
use crate::emulator::wave::{self, MAX_WAVE_SIZE, Mode, Row, Wave};
use crate::target::{Features, Flags, Form, Format, Inst, Operand, OperandKind, SdwaSelect, Subtarget};

/// The operands of one instruction. The storage is reused between instructions.
pub struct OperandBuffers {
    sources: [Column; 4],
    result: Column,
}

impl Default for OperandBuffers {
    fn default() -> Self {
        OperandBuffers { sources: [[[0; MAX_WAVE_SIZE]; 4]; 4], result: [[0; MAX_WAVE_SIZE]; 4] }
    }
}

/// The bits of a dword that an operand occupies.
#[derive(Clone, Copy)]
pub struct BitField {
    pub shift: u32,
    pub bits: u32,
}

impl BitField {
    pub const fn from_half(is_high: bool) -> BitField {
        BitField { shift: 16 * is_high as u32, bits: 16 }
    }

    fn from_select(select: SdwaSelect) -> Option<BitField> {
        match select {
            SdwaSelect::Dword => None,
            SdwaSelect::Word0 | SdwaSelect::Word1 => Some(BitField::from_half(select == SdwaSelect::Word1)),
            byte => Some(BitField { shift: 8 * byte as u32, bits: 8 }),
        }
    }

    fn to_mask(self) -> u32 {
        ((1 << self.bits) - 1) << self.shift
    }

    fn extract_from(self, dword: u32, is_signed: bool) -> u32 {
        let left_aligned = dword << (32 - self.bits - self.shift);
        if is_signed { (left_aligned as i32 >> (32 - self.bits)) as u32 } else { left_aligned >> (32 - self.bits) }
    }
}

/// The execution state of one VALU instruction.
pub struct Alu<'a> {
    pub wave: &'a mut Wave,
    pub inst: &'a Inst,
    pub target: Subtarget,
    pub approximation: Approximation,
    buffers: &'a mut OperandBuffers,
    /// The lanes that are written: EXEC without the lanes that DPP disables.
    active_lanes: u64,
    /// Whether denormals are flushed, if the instruction ignores the mode.
    flush_override: Option<bool>,
    /// The destination bits of a narrow result, if the rest of its register is preserved.
    result_field: Option<BitField>,
    /// Whether this is the second element of a packed instruction.
    is_upper_element: bool,
}

impl<'a> Alu<'a> {
    pub fn new(
        wave: &'a mut Wave,
        inst: &'a Inst,
        target: Subtarget,
        approximation: Approximation,
        buffers: &'a mut OperandBuffers,
    ) -> Self {
        let active_lanes = wave.get_exec();
        Alu {
            wave,
            inst,
            target,
            approximation,
            buffers,
            active_lanes,
            flush_override: None,
            result_field: None,
            is_upper_element: false,
        }
    }

    pub fn with_denormals_flushed(&mut self) -> &mut Self {
        self.flush_override = Some(true);
        self
    }

    pub fn with_denormals_preserved(&mut self) -> &mut Self {
        self.flush_override = Some(false);
        self
    }

    /// For minimum and maximum, which preserve denormals before gfx9.
    pub fn with_min_max_denormals(&mut self) -> &mut Self {
        if self.target.has_features(Features::MIN_MAX_DENORMALS) { self } else { self.with_denormals_preserved() }
    }

    /// Writes the result to `field`, and preserves the rest of the register.
    pub fn with_result_field(&mut self, field: BitField) -> &mut Self {
        self.result_field = Some(field);
        self
    }

    /// Runs an operation on each lane, or on both elements of each lane if the instruction is packed.
    pub fn map<Sources, F: Operation<Sources>>(&mut self, operation: F) {
        self.execute_operation(F::SOURCES, F::RESULT, &|sources, result| operation.apply_to_lanes(sources, result));
    }

    /// Applies `saturating` if `clamp` is set, and `wrapping` otherwise.
    pub fn map_or_saturate<Sources>(&mut self, wrapping: impl Operation<Sources>, saturating: impl Operation<Sources>) {
        if self.inst.mods.clamp { self.map(saturating) } else { self.map(wrapping) }
    }

    /// Not generic, so that each opcode adds only its own loop to the program.
    fn execute_operation(
        &mut self,
        sources: &[OperandLayout],
        result: OperandLayout,
        apply: &dyn Fn(&[Column; 4], &mut Column),
    ) {
        let info = self.inst.op.info();
        let is_packed = matches!(
            info.src[0].kind,
            OperandKind::PackedInt16 | OperandKind::PackedFloat16 | OperandKind::PackedFloat32
        ) && !info.has_flag(Flags::DOT);
        if self.active_lanes != 0 {
            self.compute_result(sources, result, apply);
            if is_packed {
                let lower = self.buffers.result[0];
                self.is_upper_element = true;
                self.compute_result(sources, result, apply);
                let [first, second, ..] = &mut self.buffers.result;
                if result.bits == 16 {
                    first.iter_mut().zip(lower).for_each(|(upper, lower)| *upper = *upper << 16 | lower);
                } else {
                    (*first, *second) = (lower, *first);
                }
            }
        }
        self.write_result(OperandLayout { bits: result.bits << u32::from(is_packed), ..result });
    }

    fn compute_result(
        &mut self,
        sources: &[OperandLayout],
        result: OperandLayout,
        apply: &dyn Fn(&[Column; 4], &mut Column),
    ) {
        for (index, &layout) in sources.iter().enumerate() {
            self.fetch_source(index, layout);
        }
        apply(&self.buffers.sources, &mut self.buffers.result);
        if result.is_float {
            self.apply_output_modifiers(result);
        }
    }

    fn fetch_source(&mut self, index: usize, layout: OperandLayout) {
        let (operand, mods, info) = (self.inst.src[index], &self.inst.mods, self.inst.op.info());
        let column = &mut self.buffers.sources[index];
        if layout.bits == 1 {
            return wave::expand_mask(self.wave.get_mask(operand), &mut column[0]);
        }
        let is_bit_set = |mask: u8| mask >> index & 1 != 0;
        let kind = if info.format == Format::Vop3p { info.src[index].kind } else { OperandKind::None };
        let dwords = if kind == OperandKind::PackedFloat32 { 2 } else { layout.count_dwords() };
        for (dword, row) in column[..dwords].iter_mut().enumerate() {
            self.wave.read_row(operand, dword as u16, row);
        }
        let (mut negate, mut absolute) = (is_bit_set(mods.neg), is_bit_set(mods.abs));
        let mut extract_field =
            |field: BitField, is_signed| update_row(&mut column[0], |dword| field.extract_from(dword, is_signed));
        match (kind, mods.form) {
            (OperandKind::Mixed, _) if is_bit_set(mods.op_sel_hi) => {
                extract_field(BitField::from_half(is_bit_set(mods.op_sel)), false);
                update_row(&mut column[0], |half| f16::from_bits(half as u16).to_f32().to_bits());
            }
            (OperandKind::PackedInt16 | OperandKind::PackedFloat16, _) if info.has_flag(Flags::DOT) => {
                let [low, high] = [mods.op_sel, mods.op_sel_hi].map(|select| BitField::from_half(is_bit_set(select)));
                let signs = u32::from(negate) << 15 | u32::from(absolute) << 31;
                return update_row(&mut column[0], |pair| {
                    (low.extract_from(pair, false) | high.extract_from(pair, false) << 16) ^ signs
                });
            }
            // The addend of a dot product has no high half for `neg_hi` to negate.
            (OperandKind::Float32, _) => absolute = false,
            (OperandKind::PackedInt16 | OperandKind::PackedFloat16 | OperandKind::PackedFloat32, _) => {
                let high = is_bit_set(if self.is_upper_element { mods.op_sel_hi } else { mods.op_sel });
                if high && kind == OperandKind::PackedFloat32 {
                    column[0] = column[1];
                } else if high {
                    extract_field(BitField::from_half(true), false);
                }
                (negate, absolute) = (if self.is_upper_element { absolute } else { negate }, false);
            }
            (_, Form::Sdwa(sdwa)) if index < 2 => {
                if let Some(field) = BitField::from_select(sdwa.src[index]) {
                    extract_field(field, is_bit_set(sdwa.sext));
                }
            }
            (_, Form::Dpp(dpp)) if index == 0 => {
                self.active_lanes &= cross_lane::apply_dpp(dpp, self.active_lanes, &mut column[..dwords])
            }
            _ if layout.bits == 16 && is_bit_set(mods.op_sel) => extract_field(BitField::from_half(true), false),
            _ => {}
        }
        if negate || absolute {
            let sign = 1 << ((layout.bits - 1) % 32);
            let (clear, flip) = (sign * u32::from(absolute), sign * u32::from(negate));
            update_row(&mut column[layout.count_dwords() - 1], |top| top & !clear ^ flip);
        }
        if layout.is_float && self.flush_override.unwrap_or(self.wave.mode.get_flush_modes(layout.bits).0) {
            flush_denormals(column, layout);
        }
    }

    fn apply_output_modifiers(&mut self, layout: OperandLayout) {
        let (mods, mode, result) = (&self.inst.mods, self.wave.mode, &mut self.buffers.result);
        let flushes = self.flush_override.unwrap_or(mode.get_flush_modes(layout.bits).1);
        // The hardware ignores the output multiplier in IEEE mode, and where denormals are kept.
        let omod = if mode.has_bits(Mode::IEEE) || !mode.get_flush_modes(layout.bits).1 { 0 } else { mods.omod };
        if mods.clamp || omod != 0 {
            let apply_modifiers = |value: f64| {
                let scaled = value * [1.0, 2.0, 4.0, 0.5][usize::from(omod & 3)];
                if mods.clamp { clamp_to_unit(scaled, mode) } else { scaled }
            };
            match layout.bits {
                16 => update_floats::<f16>(result, |value| f16::round_from_f64(apply_modifiers(value.as_f64()))),
                32 => update_floats::<f32>(result, |value| f32::round_from_f64(apply_modifiers(value.as_f64()))),
                _ => update_floats::<f64>(result, apply_modifiers),
            }
        }
        if flushes {
            flush_denormals(result, layout);
        }
    }

    fn write_result(&mut self, layout: OperandLayout) {
        let (inst, result) = (self.inst, &mut self.buffers.result);
        if layout.bits == 1 {
            return self.wave.set_mask(inst.dst[0], wave::pack_mask(&result[0]) & self.active_lanes);
        }
        if inst.dst[1] != Operand::None {
            self.wave.set_mask(inst.dst[1], wave::pack_mask(&result[CARRY_ROW]) & self.active_lanes);
        }
        let Operand::Reg(first) = inst.dst[0] else { return };
        let rows = self.wave.get_rows_mut(first, layout.count_dwords());
        let mut merge_field = |field: BitField, result: &mut Row| {
            for (new, old) in result.iter_mut().zip(&mut rows[0]) {
                *new = *new << field.shift & field.to_mask() | *old & !field.to_mask();
            }
        };
        if let Form::Sdwa(sdwa) = inst.mods.form {
            match (BitField::from_select(sdwa.dst), sdwa.dst_unused) {
                (None, _) => {}
                (Some(field), 2) => merge_field(field, &mut result[0]),
                (Some(BitField { shift, bits }), unused) => update_row(&mut result[0], |value| {
                    BitField { shift: 0, bits }.extract_from(value, unused == 1) << shift
                }),
            }
        } else if let Some(field) = self.result_field {
            merge_field(field, &mut result[0]);
        } else if layout.bits == 16 && inst.op.has_flag(Flags::OP_SEL) && self.target.has_features(Features::OP_SEL) {
            merge_field(BitField::from_half(inst.mods.op_sel & 8 != 0), &mut result[0]);
        }
        for (row, new) in rows.iter_mut().zip(result) {
            wave::copy_masked_lanes(row, new, self.active_lanes);
        }
    }
}

/// Applies the `clamp` modifier to a float result.
pub fn clamp_to_unit(value: f64, mode: Mode) -> f64 {
    if value <= 0.0 || value.is_nan() && mode.has_bits(Mode::DX10_CLAMP) { 0.0 } else { value.clamp(0.0, 1.0) }
}

fn update_row(row: &mut Row, operation: impl Fn(u32) -> u32) {
    row.iter_mut().for_each(|value| *value = operation(*value));
}

fn update_floats<F: Lane>(column: &mut Column, operation: impl Fn(F) -> F) {
    (0..MAX_WAVE_SIZE).for_each(|lane| operation(F::get(column, lane)).set(column, lane));
}

fn flush_denormals(column: &mut Column, layout: OperandLayout) {
    match layout.bits {
        16 => update_floats(column, f16::flush_denormal),
        32 => update_row(&mut column[0], |bits| if bits & 0x7f80_0000 == 0 { bits & 1 << 31 } else { bits }),
        _ => update_floats(column, f64::flush_denormal),
    }
}

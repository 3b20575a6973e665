//! The matrix cores. An MFMA computes `D = A B + C` for several blocks of square `D` at once. It exists only on GPUs
//! whose waves have `MAX_WAVE_SIZE` lanes.
//!
//! Lane `i + size * (block + block_count * part)` holds row `i` of a block's `A` and column `i` of its `B`, for range
//! number `part` of `k`. Column `j` of `D` is in the lanes that are `j` modulo `size`; see
//! [`Mfma::get_result_position`].

use super::convert::Float8;
use crate::emulator::float::{Half, from_bfloat};
use crate::emulator::wave::{MAX_WAVE_SIZE, Row, Wave};
use crate::target::{Bank, Features, Form, Inst, Opcode, Operand, OperandKind, Subtarget};

/// The maximum number of values of `k` per lane.
const MAX_K_PER_LANE: usize = 8;

#[derive(Clone, Copy)]
enum Element {
    F64,
    F32,
    /// A float with ten significant fraction bits.
    Xf32,
    F16,
    Bf16,
    I8,
    Float8(Float8),
}

impl Element {
    fn from_name(name: &str) -> Option<Element> {
        Some(match name {
            "f64" => Element::F64,
            "f32" => Element::F32,
            "xf32" => Element::Xf32,
            "f16" => Element::F16,
            "bf16" => Element::Bf16,
            "i8" => Element::I8,
            "fp8" => Element::Float8(Float8::FP8),
            "bf8" => Element::Float8(Float8::BF8),
            _ => return None,
        })
    }

    fn extract_value(self, bits: u64, index: usize) -> f64 {
        match self {
            Element::F64 => f64::from_bits(bits),
            Element::F32 => f32::from_bits(bits as u32).into(),
            Element::Xf32 => f32::from_bits((bits >> (32 * index)) as u32 & !0x1fff).into(),
            Element::F16 => Half::from_bits((bits >> (16 * index)) as u16).0,
            Element::Bf16 => from_bfloat((bits >> (16 * index)) as u16).into(),
            Element::I8 => ((bits >> (8 * index)) as i8).into(),
            Element::Float8(format) => format.decode((bits >> (8 * index)) as u8).into(),
        }
    }
}

/// The shape and types of an MFMA.
#[derive(Clone, Copy)]
pub struct Mfma {
    size: usize,
    depth: usize,
    block_count: usize,
    inputs: [Element; 2],
}

impl Mfma {
    /// Parses the mnemonic of `op`, as in `v_mfma_f32_32x32x4_2b_f16` or `v_mfma_i32_16x16x16i8`.
    pub fn from_opcode(op: Opcode) -> Option<Mfma> {
        let (_, shape) = op.name().strip_prefix("v_mfma_")?.split_once('_')?;
        let (size, rest) = shape.split_once('x')?;
        let (_, rest) = rest.split_once('x')?;
        let (depth, types) = rest.split_at(rest.find(|character: char| !character.is_ascii_digit())?);
        let mut types = types.split('_').filter_map(Element::from_name);
        let a = types.next()?;
        let size: usize = size.parse().ok()?;
        let result_count =
            MAX_WAVE_SIZE * usize::from(op.info().dst[0].dwords) / if matches!(a, Element::F64) { 2 } else { 1 };
        let inputs = [a, types.next().unwrap_or(a)];
        Some(Mfma { size, depth: depth.parse().ok()?, block_count: result_count / (size * size), inputs })
    }

    /// Returns the block and the row of the result element that `lane` holds in register `element_index`, or in that
    /// register pair for doubles.
    fn get_result_position(&self, element_index: usize, lane: usize) -> (usize, usize) {
        let (group, group_count) = (lane / self.size, MAX_WAVE_SIZE / self.size);
        if matches!(self.inputs[0], Element::F64) {
            return (group % self.block_count, element_index * group_count + group / self.block_count);
        }
        // Four consecutive rows fill four registers; the next four go to the next group of lanes.
        let row = (element_index / 4 * group_count + group) * 4 + element_index % 4;
        (row / self.size, row % self.size)
    }

    /// Whether these broadcast controls have a defined meaning for this shape on `target`.
    pub fn supports_controls(&self, cbsz: u8, abid: u8, blgp: u8, target: &Subtarget) -> bool {
        match self.inputs[0] {
            Element::F64 => cbsz == 0 && abid == 0 && (blgp == 0 || target.has_features(Features::DGEMM_NEGATION)),
            _ => 1 << cbsz <= self.block_count && usize::from(abid) < 1 << cbsz,
        }
    }

    /// Ignores EXEC, as the hardware does.
    pub fn execute_mfma(&self, wave: &mut Wave, inst: &Inst) {
        let (cbsz, abid, blgp) = match inst.mods.form {
            Form::Matrix { cbsz, abid, blgp } => (cbsz, usize::from(abid), blgp),
            _ => (0, 0, 0),
        };
        let is_double = matches!(self.inputs[0], Element::F64);
        // For doubles the lane pattern is instead a bit for each source, which negates it.
        let get_sign = |source: u8| if is_double && blgp >> source & 1 != 0 { -1.0 } else { 1.0 };
        let broadcast = 1usize << cbsz;
        let a = self.unpack_source(wave, inst, 0, get_sign(0), |lane| {
            let block = lane / self.size % self.block_count;
            lane - block * self.size + (block / broadcast * broadcast + abid) * self.size
        });
        let b = self.unpack_source(wave, inst, 1, get_sign(1), |lane| {
            if is_double { lane } else { get_b_source_lane(blgp, lane) }
        });

        let dwords = usize::from(inst.op.info().dst[0].dwords);
        let mut rows = [[0; MAX_WAVE_SIZE]; 32];
        let rows = &mut rows[..dwords];
        for (dword, row) in rows.iter_mut().enumerate() {
            let is_in_registers = inst.src[2].as_reg().is_some_and(|reg| reg.bank() != Bank::Sgpr);
            let constant_dwords = if inst.op.info().src[2].kind == OperandKind::Float64 { 2 } else { 1 };
            wave.read_row(inst.src[2], if is_in_registers { dword } else { dword % constant_dwords } as u16, row);
        }
        for (element_index, result) in rows.chunks_exact_mut(1 + usize::from(is_double)).enumerate() {
            for lane in 0..MAX_WAVE_SIZE {
                let (block, row) = self.get_result_position(element_index, lane);
                let get_vector_range = |index: usize| (block * self.size + index) * self.depth..;
                let terms = a[get_vector_range(row)][..self.depth].iter().zip(&b[get_vector_range(lane % self.size)]);
                self.accumulate_products(result, lane, get_sign(2), terms.map(|(&a, &b)| (a, b)));
            }
        }
        if let Operand::Reg(first) = inst.dst[0] {
            wave.get_rows_mut(first, dwords).copy_from_slice(rows);
        }
    }

    /// Returns the values of a source, ordered by block, then by row of `A` or column of `B`, then by `k`.
    fn unpack_source(
        &self,
        wave: &Wave,
        inst: &Inst,
        source: usize,
        sign: f64,
        get_source_lane: impl Fn(usize) -> usize,
    ) -> [f64; MAX_WAVE_SIZE * MAX_K_PER_LANE] {
        let mut rows = [[0; MAX_WAVE_SIZE]; 2];
        for dword in 0..inst.get_src_width(source) {
            wave.read_row(inst.src[source], dword, &mut rows[usize::from(dword)]);
        }
        let vector_count = self.size * self.block_count;
        let k_per_lane = self.depth * vector_count / MAX_WAVE_SIZE;
        let mut values = [0.0; MAX_WAVE_SIZE * MAX_K_PER_LANE];
        for lane in 0..MAX_WAVE_SIZE {
            let source_lane = get_source_lane(lane);
            let bits = u64::from(rows[0][source_lane]) | u64::from(rows[1][source_lane]) << 32;
            let start = lane % vector_count * self.depth + lane / vector_count * k_per_lane;
            for (index, value) in values[start..][..k_per_lane].iter_mut().enumerate() {
                *value = sign * self.inputs[source].extract_value(bits, index);
            }
        }
        values
    }

    /// Floats and doubles take a fused step for each `k`. Narrower products are summed first and rounded once.
    fn accumulate_products(&self, result: &mut [Row], lane: usize, sign: f64, terms: impl Iterator<Item = (f64, f64)>) {
        let old = result[0][lane];
        result[0][lane] = match self.inputs[0] {
            Element::F64 => {
                let start = sign * f64::from_bits(u64::from(old) | u64::from(result[1][lane]) << 32);
                let sum = terms.fold(start, |sum, (a, b)| a.mul_add(b, sum)).to_bits();
                result[1][lane] = (sum >> 32) as u32;
                sum as u32
            }
            Element::F32 => terms.fold(f32::from_bits(old), |sum, (a, b)| (a as f32).mul_add(b as f32, sum)).to_bits(),
            Element::I8 => old.wrapping_add_signed(terms.map(|(a, b)| a * b).sum::<f64>() as i32),
            _ => (terms.fold(f32::from_bits(old).into(), |sum: f64, (a, b)| sum + a * b) as f32).to_bits(),
        };
    }
}

/// Returns the lane from which `lane` reads `B` under the lane group pattern `pattern`.
fn get_b_source_lane(pattern: u8, lane: usize) -> usize {
    match pattern {
        0 => lane,
        1 => lane % 32,
        2 => lane % 32 + 32,
        3 => (lane + 16) % MAX_WAVE_SIZE,
        quarter => lane % 16 + 16 * usize::from(quarter & 3),
    }
}

//! Scalar and vector types, conversions among the three representations of a vector, and dynamic indexing.
//!
//! - *Elements*: each element has its own limbs, or a `Bool`.
//! - *Bits*: the elements are contiguous in dwords, as in memory.
//! - *Registers*, the representation of long-lived values: bits for 8- and 16-bit elements, and elements otherwise.

use smallvec::SmallVec;

use super::{FloatFormat, Int, Legalizer, Parts, bits, integer};
use crate::ir::{Op, Predicate, Ty, Value};
use crate::target::Opcode;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ElementType {
    Int(u32),
    Float(FloatFormat),
}

impl ElementType {
    pub fn count_bits(self) -> u32 {
        match self {
            ElementType::Int(bits) => bits,
            ElementType::Float(format) => format.count_bits(),
        }
    }

    pub fn count_limbs(self) -> usize {
        self.count_bits().div_ceil(32) as usize
    }
}

/// The type of a vector. A scalar is a vector of one element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ValueType {
    pub element: ElementType,
    pub element_count: usize,
}

impl ValueType {
    pub fn get_register_type(self) -> Ty {
        if self.element == ElementType::Int(1) { Ty::Bool } else { Ty::B32 }
    }

    pub fn count_bits(self) -> u32 {
        self.element.count_bits() * self.element_count as u32
    }

    pub fn count_bytes(self) -> u32 {
        self.count_bits().div_ceil(8)
    }

    /// Returns whether several elements share a register.
    pub fn is_packed(self) -> bool {
        self.element_count > 1 && matches!(self.element.count_bits(), 8 | 16)
    }

    pub fn count_registers(self) -> usize {
        if self.is_packed() {
            self.count_bits().div_ceil(32) as usize
        } else {
            self.element_count * self.element.count_limbs()
        }
    }

    /// Returns whether the registers and the bits of this type are the same dwords.
    pub fn is_dense(self) -> bool {
        let bits = self.element.count_bits();
        bits > 1 && (self.element_count == 1 || self.is_packed() || bits.is_multiple_of(32))
    }
}

/// The `v_perm_b32` selector that produces a zero byte.
const ZERO_BYTE: u32 = 0x0c;

/// Converts `elements` to bits.
pub fn pack_elements(legalizer: &mut Legalizer, ty: ValueType, elements: &[Value]) -> Parts {
    let bits = ty.element.count_bits();
    match bits {
        8 if ty.element_count > 1 => return elements.chunks(4).map(|bytes| pack_bytes(legalizer, bytes)).collect(),
        16 => {
            return elements
                .chunks(2)
                .map(|pair| pair.get(1).map_or(pair[0], |&high| legalizer.pack16(pair[0], high)))
                .collect();
        }
        _ if ty.is_dense() => return elements.into(),
        _ => {}
    }
    let mut dwords: Parts = smallvec::from_elem(legalizer.const_dword(0), ty.count_bits().div_ceil(32) as usize);
    for (element, start) in elements.chunks(ty.element.count_limbs()).zip((0..).step_by(bits as usize)) {
        let element = Int { bits, limbs: element.iter().map(|&limb| integer::extend_bool(legalizer, limb)).collect() };
        for (limb, index) in integer::extend_to_limbs(legalizer, &element, false).limbs.into_iter().zip(start / 32..) {
            let low = legalizer.shl(limb, start as u32 % 32);
            dwords[index] = legalizer.or(dwords[index], low);
            if start % 32 != 0 && index + 1 < dwords.len() {
                let high = legalizer.lshr(limb, 32 - start as u32 % 32);
                dwords[index + 1] = legalizer.or(dwords[index + 1], high);
            }
        }
    }
    dwords
}

/// Converts the bits in `dwords` to elements.
pub(super) fn unpack_elements(legalizer: &mut Legalizer, ty: ValueType, dwords: &[Value]) -> Parts {
    (0..ty.element_count).flat_map(|index| unpack_element(legalizer, ty.element, dwords, index)).collect()
}

/// Returns element `index` of the bits in `dwords`.
pub(super) fn unpack_element(legalizer: &mut Legalizer, element: ElementType, dwords: &[Value], index: usize) -> Parts {
    let (bits, start) = (element.count_bits(), index as u32 * element.count_bits());
    if bits == 1 {
        let bit = legalizer.and(dwords[start as usize / 32], 1u32 << (start % 32));
        return SmallVec::from([legalizer.compare(Predicate::Ne, bit, 0)]);
    }
    (0..bits).step_by(32).map(|limb| extract_bits(legalizer, dwords, start + limb, (bits - limb).min(32))).collect()
}

/// Returns a dword whose low `count` bits are the bits of `dwords` from bit `start`.
pub(super) fn extract_bits(legalizer: &mut Legalizer, dwords: &[Value], start: u32, count: u32) -> Value {
    let (index, shift) = (start as usize / 32, start % 32);
    if shift + count > 32 {
        legalizer.funnel_shr(dwords[index + 1], dwords[index], shift)
    } else if legalizer.is_undef(dwords[index]) {
        dwords[index]
    } else {
        legalizer.lshr(dwords[index], shift)
    }
}

/// Returns the dword from which the low byte of `value` was extracted, and the index of the byte in that dword.
pub(super) fn find_byte_source(legalizer: &Legalizer, value: Value) -> (Value, u32) {
    let value = legalizer.simplify_demanded_bits(value, 0xff);
    let node = &legalizer.function[value];
    let offset = match node.op {
        Op::Shr { .. } => legalizer.get_constant(node.args[1]),
        Op::BitField { offset, width: 8.., .. } => Some(offset.into()),
        _ => None,
    };
    match offset {
        Some(offset @ (8 | 16 | 24)) => (node.args[0], offset as u32 / 8),
        _ => (value, 0),
    }
}

/// Packs the low bytes of up to four values into a dword.
pub(super) fn pack_bytes(legalizer: &mut Legalizer, bytes: &[Value]) -> Value {
    let mut sources = Parts::new();
    let (mut selector, mut constant, mut is_identity) = (0, 0, true);
    for byte_index in 0..4 {
        let mut byte_selector = ZERO_BYTE;
        if let Some(&byte) = bytes.get(byte_index as usize).filter(|&&byte| !legalizer.is_undef(byte)) {
            if let Some(bits) = legalizer.get_constant(byte) {
                constant |= (bits as u32 & 0xff) << (8 * byte_index);
            } else {
                let (source, index) = find_byte_source(legalizer, byte);
                if !sources.contains(&source) {
                    sources.push(source);
                }
                byte_selector = 4 * sources.iter().take_while(|&&other| other != source).count() as u32 + index;
            }
            is_identity &= byte_selector == byte_index;
        }
        selector |= byte_selector << (8 * byte_index);
    }
    match sources[..] {
        [] => legalizer.const_dword(constant),
        [source] if is_identity => source,
        [first] | [first, _] if legalizer.target.has_opcode(Opcode::v_perm_b32) => {
            let args = [sources[sources.len() - 1], first, legalizer.const_dword(selector)];
            let permuted = legalizer.valu(Opcode::v_perm_b32, &args);
            legalizer.or(permuted, constant)
        }
        _ if bytes.len() > 2 => {
            let (low, high) = (pack_bytes(legalizer, &bytes[..2]), pack_bytes(legalizer, &bytes[2..]));
            legalizer.pack16(low, high)
        }
        _ if bytes.len() == 1 => bytes[0],
        _ => {
            let (low, high) = (legalizer.and(bytes[0], 0xff), legalizer.shl(bytes[1], 8));
            legalizer.or(low, high)
        }
    }
}

/// Returns the element at the dword `index`. The result is unspecified if `index` is out of range.
pub(super) fn extract_dynamic_element(
    legalizer: &mut Legalizer,
    ty: ValueType,
    registers: &[Value],
    index: Value,
) -> Parts {
    if ty.is_packed() {
        let bit = legalizer.mul(index, ty.element.count_bits());
        let dword_vector = ValueType { element: ElementType::Int(32), element_count: registers.len() };
        let dword_index = legalizer.lshr(bit, 5);
        let dword = extract_dynamic_element(legalizer, dword_vector, registers, dword_index)[0];
        return SmallVec::from([legalizer.lshr(dword, bit)]);
    }
    let limb_count = ty.element.count_limbs();
    let mut result = Parts::from(&registers[..limb_count]);
    for (element, element_index) in registers.chunks(limb_count).zip(0u32..).skip(1) {
        let is_selected = legalizer.compare(Predicate::Eq, index, element_index);
        result = element.iter().zip(result).map(|(&limb, other)| legalizer.select(is_selected, limb, other)).collect();
    }
    result
}

/// Returns `registers` with `element` stored at the dword `index`.
pub(super) fn insert_dynamic_element(
    legalizer: &mut Legalizer,
    ty: ValueType,
    registers: &[Value],
    element: &[Value],
    index: Value,
) -> Parts {
    if ty.is_packed() {
        let bits = ty.element.count_bits();
        let (bit, ones) = (legalizer.mul(index, bits), legalizer.const_dword((1 << bits) - 1));
        let (dword_index, mask, shifted) =
            (legalizer.lshr(bit, 5), legalizer.shl(ones, bit), legalizer.shl(element[0], bit));
        let update_register = |(&dword, register_index): (&Value, u32)| {
            let is_selected = legalizer.compare(Predicate::Eq, dword_index, register_index);
            let mask = if registers.len() == 1 { mask } else { legalizer.select(is_selected, mask, 0) };
            bits::select_bits(legalizer, mask, shifted, dword)
        };
        return registers.iter().zip(0..).map(update_register).collect();
    }
    let update_register = |(dword_index, &old): (usize, &Value)| {
        let is_selected = legalizer.compare(Predicate::Eq, index, (dword_index / element.len()) as u32);
        legalizer.select(is_selected, element[dword_index % element.len()], old)
    };
    registers.iter().enumerate().map(update_register).collect()
}

/// Converts the bits in `dwords` to registers.
pub fn convert_bits_to_registers(legalizer: &mut Legalizer, ty: ValueType, dwords: &[Value]) -> Parts {
    if ty.is_dense() { dwords.into() } else { unpack_elements(legalizer, ty, dwords) }
}

pub fn convert_registers_to_bits(legalizer: &mut Legalizer, ty: ValueType, registers: &[Value]) -> Parts {
    if ty.is_dense() { registers.into() } else { pack_elements(legalizer, ty, registers) }
}

pub(super) fn convert_elements_to_registers(legalizer: &mut Legalizer, ty: ValueType, elements: Parts) -> Parts {
    if ty.is_packed() { pack_elements(legalizer, ty, &elements) } else { elements }
}

pub fn convert_registers_to_elements(legalizer: &mut Legalizer, ty: ValueType, registers: Parts) -> Parts {
    if ty.is_packed() { unpack_elements(legalizer, ty, &registers) } else { registers }
}

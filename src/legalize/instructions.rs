//! Expands the arithmetic, conversion and vector instructions of the source IR: into packed instructions if the target
//! has them, and otherwise element by element.

use smallvec::SmallVec;

use super::{
    ElementType, Float, FloatFormat, Int, Legalized, Legalizer, Operation, Parts, ValueType, bits, convert, divide,
    float, float_divide, integer, packed, vector,
};
use crate::error::Result;
use crate::ir::{FloatWidth, Op, Predicate, Value};
use crate::target::Opcode::{self, *};
use crate::target::{Condition, Mods};

#[derive(Clone, Copy)]
pub enum IntOp {
    Add,
    Sub,
    Mul,
    Shl,
    Shr {
        signed: bool,
    },
    Div {
        signed: bool,
    },
    /// A signed division without a remainder.
    ExactDiv,
    Rem {
        signed: bool,
    },
}

/// The float operations that have packed instructions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FloatOp {
    Add,
    Sub,
    Mul,
    Fma,
    /// Fused or unfused, whichever is faster.
    MultiplyAdd,
    /// Rounds the product before the addition.
    UnfusedMultiplyAdd,
}

/// Decodes LLVM's number of an `icmp` predicate.
pub fn decode_int_predicate(number: u64) -> Option<Predicate> {
    use Predicate::*;
    const ICMP_EQ: u64 = 32;
    [Eq, Ne, GtU, GeU, LtU, LeU, GtS, GeS, LtS, LeS].get(number.checked_sub(ICMP_EQ)? as usize).copied()
}

/// Decodes LLVM's number of an `fcmp` predicate.
pub fn decode_float_predicate(number: u8) -> Condition {
    let outcomes = [Condition::EQUAL, Condition::GREATER, Condition::LESS, Condition::UNORDERED];
    outcomes.into_iter().zip(0..).filter(|(_, bit)| number >> bit & 1 == 1).map(|(outcome, _)| outcome).collect()
}

pub fn expand_int_arithmetic(inst: &mut dyn Operation, op: IntOp) -> Result<Legalized> {
    let packed_form = match op {
        IntOp::Add => Some((v_pk_add_u16, [0, 1])),
        IntOp::Sub => Some((v_pk_sub_i16, [0, 1])),
        IntOp::Mul => Some((v_pk_mul_lo_u16, [0, 1])),
        IntOp::Shl => Some((v_pk_lshlrev_b16, [1, 0])),
        IntOp::Shr { signed: false } => Some((v_pk_lshrrev_b16, [1, 0])),
        IntOp::Shr { signed: true } => Some((v_pk_ashrrev_i16, [1, 0])),
        IntOp::Div { .. } | IntOp::ExactDiv | IntOp::Rem { .. } => None,
    };
    if let Some((opcode, operand_order)) = packed_form
        && let Some(result) = try_expand_packed_i16(inst, opcode, Mods::default(), operand_order)?
    {
        return Ok(result);
    }
    inst.map_ints(2, &mut |legalizer, args| {
        let (a, b) = (args[0], args[1]);
        match op {
            IntOp::Add => integer::add(legalizer, a, b),
            IntOp::Sub => integer::sub(legalizer, a, b),
            IntOp::Mul => integer::mul(legalizer, a, b),
            IntOp::Shl => bits::shift(legalizer, Op::Shl, a, b),
            IntOp::Shr { signed } => bits::shift(legalizer, Op::Shr { signed }, a, b),
            IntOp::Div { signed } => divide::div_rem(legalizer, a, b, signed)[0].clone(),
            IntOp::ExactDiv => divide::sdiv_exact(legalizer, a, b),
            IntOp::Rem { signed } => divide::div_rem(legalizer, a, b, signed)[1].clone(),
        }
    })
}

/// Applies the packed `opcode` to the two operands in `operand_order`, if they are vectors of `i16` and the target has
/// it.
pub(super) fn try_expand_packed_i16(
    inst: &mut dyn Operation,
    opcode: Opcode,
    mods: Mods,
    operand_order: [usize; 2],
) -> Result<Option<Legalized>> {
    let ty = inst.get_result_type()?;
    if ty.element_count == 1 || ty.element != ElementType::Int(16) || !inst.legalizer().target.has_opcode(opcode) {
        return Ok(None);
    }
    let operands = [inst.get_elements(operand_order[0])?, inst.get_elements(operand_order[1])?];
    Ok(Some(Legalized::Registers(packed::build_packed_op(inst.legalizer(), opcode, mods, &operands))))
}

/// `op` is `And`, `Or` or `Xor`. `is_disjoint` is the `disjoint` flag of an `or`.
pub fn expand_bitwise_op(inst: &mut dyn Operation, op: Op, is_disjoint: bool) -> Result<Legalized> {
    let (a, b) = (inst.get_registers(0)?, inst.get_registers(1)?);
    // The addition of a constant can be folded into an address offset.
    let is_offset = is_disjoint
        && inst.get_result_type()?.element == ElementType::Int(32)
        && b.iter().all(|&part| inst.legalizer().get_constant(part).is_some());
    let (op, legalizer) = (if is_offset { Op::Add } else { op }, inst.legalizer());
    Ok(Legalized::Registers(a.into_iter().zip(b).map(|(a, b)| legalizer.build_binary(op, a, b)).collect()))
}

pub fn expand_int_compare(inst: &mut dyn Operation, predicate: Predicate) -> Result<Legalized> {
    inst.map_ints(2, &mut |legalizer, args| Int::from_limb(integer::compare(legalizer, predicate, args[0], args[1]), 1))
}

/// Truncates or extends each element.
pub fn expand_int_cast(inst: &mut dyn Operation, signed: bool) -> Result<Legalized> {
    let bits = inst.get_result_type()?.element.count_bits();
    inst.map_ints(1, &mut |legalizer, args| integer::extend_or_truncate(legalizer, args[0], bits, signed))
}

/// Replaces each element of the result by `number`.
pub fn expand_to_constant(inst: &mut dyn Operation, bits: u32, number: i128) -> Result<Legalized> {
    inst.map_ints(0, &mut |legalizer, _| integer::build_constant(legalizer, bits, number))
}

/// Applies the unary `op` to each register of the first operand.
pub fn expand_per_register(inst: &mut dyn Operation, op: Op) -> Result<Legalized> {
    let (registers, legalizer) = (inst.get_registers(0)?, inst.legalizer());
    Ok(Legalized::Registers(registers.into_iter().map(|register| legalizer.build_unary(op, register)).collect()))
}

/// With `should_match_max`, a selection of floats becomes a maximum where [`float::select_or_max`] finds one.
pub fn expand_select(inst: &mut dyn Operation, should_match_max: bool) -> Result<Legalized> {
    let conditions = inst.get_registers(0)?;
    if should_match_max
        && let ValueType { element: ElementType::Float(format), element_count } = inst.get_result_type()?
        && element_count == conditions.len()
    {
        let mut conditions = conditions.into_iter();
        return inst.map_ints(3, &mut |legalizer, args| {
            let [a, b] = [1, 2].map(|index| float::from_bits(legalizer, args[index], format));
            let result = conditions.next().map_or(a, |condition| float::select_or_max(legalizer, condition, a, b));
            float::to_bits(legalizer, result)
        });
    }
    let is_per_element = conditions.len() > 1;
    let mut get_parts = |index| if is_per_element { inst.get_elements(index) } else { inst.get_registers(index) };
    let (a, b) = (get_parts(1)?, get_parts(2)?);
    let (parts_per_condition, legalizer) = (a.len() / conditions.len(), inst.legalizer());
    let select_part = |index: usize| legalizer.select(conditions[index / parts_per_condition], a[index], b[index]);
    let parts = (0..a.len()).map(select_part).collect();
    Ok(if is_per_element { Legalized::Elements(inst.get_result_type()?, parts) } else { Legalized::Registers(parts) })
}

/// Expands `fabs` if `clears_sign`, and otherwise `fneg`.
pub fn expand_sign_change(inst: &mut dyn Operation, clears_sign: bool) -> Result<Legalized> {
    if inst.get_result_type()?.is_packed() && inst.is_in_registers(0)? {
        let op = if clears_sign { Op::FloatAbs } else { Op::FloatNeg }(FloatWidth::PackedHalf);
        return expand_per_register(inst, op);
    }
    let change_sign = if clears_sign { float::fabs } else { float::fneg };
    inst.map_floats(1, &mut |legalizer, args| change_sign(legalizer, args[0]))
}

fn select_packed_opcode(legalizer: &Legalizer, op: FloatOp, format: FloatFormat) -> Option<Opcode> {
    let [half, single] = match op {
        FloatOp::Add | FloatOp::Sub => [v_pk_add_f16, v_pk_add_f32],
        FloatOp::Mul => [v_pk_mul_f16, v_pk_mul_f32],
        FloatOp::UnfusedMultiplyAdd => return None,
        FloatOp::MultiplyAdd if !float::has_fast_fma(legalizer, format) => return None,
        FloatOp::Fma | FloatOp::MultiplyAdd => [v_pk_fma_f16, v_pk_fma_f32],
    };
    match format {
        FloatFormat::Half => Some(half),
        FloatFormat::Single => Some(single),
        FloatFormat::Bfloat | FloatFormat::Double => None,
    }
    .filter(|&opcode| legalizer.target.has_opcode(opcode))
}

/// `negations` has an entry for each operand of `op`: whether that operand is negated first.
pub fn expand_float_arithmetic(inst: &mut dyn Operation, op: FloatOp, negations: &[bool]) -> Result<Legalized> {
    let ty = inst.get_result_type()?;
    let format = inst.require_float(ty)?;
    let packed_opcode = if ty.element_count > 1 { select_packed_opcode(inst.legalizer(), op, format) } else { None };
    let mut operands: SmallVec<Parts, 3> = SmallVec::new();
    for (index, &is_negated) in negations.iter().enumerate() {
        let is_negated = is_negated ^ (packed_opcode.is_some() && op == FloatOp::Sub && index == 1);
        let (elements, legalizer) = (inst.get_elements(index)?, inst.legalizer());
        let build_element = |limbs: &[Value]| {
            let value = legalizer.merge_parts(limbs);
            if is_negated { float::fneg(legalizer, Float { format, value }).value } else { value }
        };
        operands.push(elements.chunks(ty.element.count_limbs()).map(build_element).collect());
    }
    let legalizer = inst.legalizer();
    if let Some(opcode) = packed_opcode {
        return Ok(Legalized::Registers(packed::build_packed_op(legalizer, opcode, Mods::default(), &operands)));
    }
    let mut elements = Parts::new();
    for element_index in 0..ty.element_count {
        let get_arg = |index: usize| Float { format, value: operands[index][element_index] };
        let (a, b) = (get_arg(0), get_arg(1));
        let result = match op {
            FloatOp::Add => float::fadd(legalizer, a, b),
            FloatOp::Sub => float::fsub(legalizer, a, b),
            FloatOp::Mul => float::fmul(legalizer, a, b),
            FloatOp::Fma => float::fma(legalizer, a, b, get_arg(2)),
            FloatOp::MultiplyAdd => float::fmuladd(legalizer, a, b, get_arg(2)),
            FloatOp::UnfusedMultiplyAdd => {
                let product = float::fmul(legalizer, a, b);
                float::fadd(legalizer, product, get_arg(2))
            }
        };
        elements.extend(float::to_bits(legalizer, result).limbs);
    }
    Ok(Legalized::Elements(ty, elements))
}

pub fn expand_fdiv(inst: &mut dyn Operation) -> Result<Legalized> {
    let flags = inst.get_fast_math_flags();
    inst.map_floats(2, &mut |legalizer, args| float_divide::fdiv(legalizer, args[0], args[1], flags))
}

pub fn expand_frem(inst: &mut dyn Operation) -> Result<Legalized> {
    inst.map_floats(2, &mut |legalizer, args| float_divide::frem(legalizer, args[0], args[1]))
}

pub fn expand_float_compare(inst: &mut dyn Operation, condition: Condition) -> Result<Legalized> {
    let format = inst.get_operand_format(0)?;
    inst.map_ints(2, &mut |legalizer, args| {
        let [a, b] = [0, 1].map(|index| float::from_bits(legalizer, args[index], format));
        Int::from_limb(float::compare(legalizer, condition, a, b), 1)
    })
}

/// Converts between the types of the operand and the result, of which at least one is a float.
pub fn expand_float_cast(inst: &mut dyn Operation, signed: bool) -> Result<Legalized> {
    let (from, to) = (inst.get_operand_type(0)?.element, inst.get_result_type()?.element);
    expand_conversion(inst, from, to, signed)
}

/// Interprets the bits of the first operand as `from`, and converts them to `to`.
pub(super) fn expand_conversion(
    inst: &mut dyn Operation,
    from: ElementType,
    to: ElementType,
    signed: bool,
) -> Result<Legalized> {
    let may_fuse = to == ElementType::Float(FloatFormat::Half) && inst.can_contract_operand(0);
    inst.map_ints(1, &mut |legalizer, args| {
        let result = match (from, to) {
            (ElementType::Int(_), ElementType::Float(to)) => {
                convert::convert_int_to_float(legalizer, args[0], to, signed)
            }
            (ElementType::Float(from), ElementType::Float(to)) => {
                let source = float::from_bits(legalizer, args[0], from);
                let fused = if may_fuse { convert::fuse_fma_into_half(legalizer, source) } else { None };
                fused.unwrap_or_else(|| convert::convert_float(legalizer, source, to))
            }
            (ElementType::Float(from), ElementType::Int(bits)) => {
                let source = float::from_bits(legalizer, args[0], from);
                return convert::convert_float_to_int(legalizer, source, bits, signed);
            }
            (ElementType::Int(_), ElementType::Int(bits)) => {
                return integer::extend_or_truncate(legalizer, args[0], bits, signed);
            }
        };
        float::to_bits(legalizer, result)
    })
}

enum ElementIndex {
    Constant(usize),
    Dynamic(Value),
}

/// Reads operand `operand_index` as an index into a vector of type `ty`. An index out of range selects any element.
fn get_element_index(inst: &mut dyn Operation, operand_index: usize, ty: ValueType) -> Result<ElementIndex> {
    let (index, legalizer) = (inst.get_int(operand_index)?, inst.legalizer());
    let index = integer::extend_or_truncate(legalizer, &index, 32, false).get_low_limb();
    Ok(match legalizer.get_constant(index) {
        Some(constant) => ElementIndex::Constant(constant as usize % ty.element_count),
        None => ElementIndex::Dynamic(index),
    })
}

pub fn expand_extract_element(inst: &mut dyn Operation) -> Result<Legalized> {
    let ty = inst.get_operand_type(0)?;
    let limb_count = ty.element.count_limbs();
    Ok(Legalized::Registers(match (get_element_index(inst, 1, ty)?, inst.is_in_registers(0)?) {
        (ElementIndex::Constant(index), true) if ty.is_packed() => {
            let dwords = inst.get_registers(0)?;
            vector::unpack_element(inst.legalizer(), ty.element, &dwords, index)
        }
        (ElementIndex::Constant(index), _) => inst.get_elements(0)?[index * limb_count..][..limb_count].into(),
        (ElementIndex::Dynamic(index), _) => {
            let registers = inst.get_registers(0)?;
            vector::extract_dynamic_element(inst.legalizer(), ty, &registers, index)
        }
    }))
}

pub fn expand_insert_element(inst: &mut dyn Operation) -> Result<Legalized> {
    let (ty, element) = (inst.get_result_type()?, inst.get_registers(1)?);
    Ok(match get_element_index(inst, 2, ty)? {
        ElementIndex::Constant(index) => {
            let mut elements = inst.get_elements(0)?;
            elements[index * element.len()..][..element.len()].copy_from_slice(&element);
            Legalized::Elements(ty, elements)
        }
        ElementIndex::Dynamic(index) => {
            let registers = inst.get_registers(0)?;
            Legalized::Registers(vector::insert_dynamic_element(inst.legalizer(), ty, &registers, &element, index))
        }
    })
}

/// `mask` has the source index of each element, or `None` for `poison`.
pub fn expand_shuffle(inst: &mut dyn Operation, mask: impl Iterator<Item = Option<usize>>) -> Result<Legalized> {
    let (ty, mut sources) = (inst.get_result_type()?, inst.get_elements(0)?);
    sources.extend(inst.get_elements(1)?);
    let (limb_count, undef_value) = (ty.element.count_limbs(), inst.legalizer().undef(ty.get_register_type()));
    let mut elements = Parts::with_capacity(ty.element_count * limb_count);
    for source in mask {
        elements
            .extend((0..limb_count).map(|limb| source.map_or(undef_value, |index| sources[index * limb_count + limb])));
    }
    Ok(Legalized::Elements(ty, elements))
}

//! LLVM's intrinsics that permute and search the elements of a vector.

use super::{Expansion, make_expansion};
use crate::error::Result;
use crate::ir::Predicate;
use crate::legalize::{ElementType, Int, Legalized, Operation, OverflowOp, Parts, integer, overflow, vector};

pub fn find_expansion(name: &str) -> Option<Expansion> {
    Some(match name {
        "vector.reverse" => make_expansion(expand_reverse),
        "vector.extract" => make_expansion(expand_extract_subvector),
        "vector.insert" => make_expansion(expand_insert_subvector),
        "vector.interleave2" => make_expansion(expand_interleave),
        "vector.deinterleave2" => make_expansion(expand_deinterleave),
        "experimental.cttz.elts" => make_expansion(expand_count_trailing_zero_elements),
        "experimental.vector.extract.last.active" => make_expansion(expand_extract_last_active),
        "get.active.lane.mask" => make_expansion(expand_active_lane_mask),
        _ => return None,
    })
}

fn expand_reverse(call: &mut dyn Operation) -> Result<Legalized> {
    let (ty, elements) = (call.get_result_type()?, call.get_elements(0)?);
    Ok(Legalized::Elements(ty, elements.chunks(ty.element.count_limbs()).rev().flatten().copied().collect()))
}

fn expand_extract_subvector(call: &mut dyn Operation) -> Result<Legalized> {
    let (ty, elements) = (call.get_result_type()?, call.get_elements(0)?);
    let limb_count = ty.element.count_limbs();
    let start = call.get_immediate(1)? as usize * limb_count;
    Ok(Legalized::Elements(ty, elements[start..][..ty.element_count * limb_count].into()))
}

fn expand_insert_subvector(call: &mut dyn Operation) -> Result<Legalized> {
    let (ty, mut elements) = (call.get_result_type()?, call.get_elements(0)?);
    let (start, inserted) = (call.get_immediate(2)? as usize * ty.element.count_limbs(), call.get_elements(1)?);
    elements[start..][..inserted.len()].copy_from_slice(&inserted);
    Ok(Legalized::Elements(ty, elements))
}

fn expand_interleave(call: &mut dyn Operation) -> Result<Legalized> {
    let (ty, even, odd) = (call.get_result_type()?, call.get_elements(0)?, call.get_elements(1)?);
    let limb_count = ty.element.count_limbs();
    let pairs = even.chunks(limb_count).zip(odd.chunks(limb_count));
    Ok(Legalized::Elements(ty, pairs.flat_map(|(even, odd)| even.iter().chain(odd)).copied().collect()))
}

fn expand_deinterleave(call: &mut dyn Operation) -> Result<Legalized> {
    let (source, mut registers) = (call.get_elements(0)?, Parts::new());
    for (first_index, ty) in call.get_result_field_types()?.into_iter().enumerate() {
        let elements =
            source.chunks(ty.element.count_limbs()).skip(first_index).step_by(2).flatten().copied().collect();
        registers.extend(vector::convert_elements_to_registers(call.legalizer(), ty, elements));
    }
    Ok(Legalized::Registers(registers))
}

/// Returns a `Bool` for each element of operand `index` that is true if the element is not zero.
fn test_elements(call: &mut dyn Operation, index: usize) -> Result<Parts> {
    if call.get_operand_type(index)?.element == ElementType::Int(1) {
        return call.get_elements(index);
    }
    let (elements, legalizer) = (call.get_int_elements(index)?, call.legalizer());
    Ok(elements.iter().map(|element| integer::compare_with_constant(legalizer, Predicate::Ne, element, 0)).collect())
}

fn expand_count_trailing_zero_elements(call: &mut dyn Operation) -> Result<Legalized> {
    let (conditions, bits) = (test_elements(call, 0)?, call.get_result_type()?.element.count_bits());
    let legalizer = call.legalizer();
    let mut count = legalizer.const_dword(conditions.len() as u32);
    for (index, &is_set) in conditions.iter().enumerate().rev() {
        count = legalizer.select(is_set, index as u32, count);
    }
    Ok(Legalized::Registers(integer::extend_or_truncate(legalizer, &Int::from_dword(count), bits, false).limbs))
}

fn expand_extract_last_active(call: &mut dyn Operation) -> Result<Legalized> {
    let (elements, conditions, mut result) = (call.get_elements(0)?, test_elements(call, 1)?, call.get_registers(2)?);
    let legalizer = call.legalizer();
    for (element, is_active) in elements.chunks(result.len()).zip(conditions) {
        result = element.iter().zip(result).map(|(&new, old)| legalizer.select(is_active, new, old)).collect();
    }
    Ok(Legalized::Registers(result))
}

/// Element `i` of the result is `base + i < end`, where the sum does not wrap.
fn expand_active_lane_mask(call: &mut dyn Operation) -> Result<Legalized> {
    let (ty, base, end, legalizer) = (call.get_result_type()?, call.get_int(0)?, call.get_int(1)?, call.legalizer());
    let active_count = overflow::compute_saturating_op(legalizer, OverflowOp::Sub, false, &end, &base);
    let active_count = integer::extend_or_truncate(legalizer, &active_count, base.bits.max(32), false);
    let is_active = |index| integer::compare_with_constant(legalizer, Predicate::GtU, &active_count, index as i128);
    Ok(Legalized::Elements(ty, (0..ty.element_count).map(is_active).collect()))
}

//! Imports `getelementptr` as base + variable + constant, as LLVM's `SeparateConstOffsetFromGEP` does.
//!
//! Constants are extracted from the indices wherever wrapping cannot change the result, so that adjacent accesses share
//! a base and differ only in an offset that their instructions can encode.

use smallvec::SmallVec;

use super::types::{convert_type, get_alloc_size, is_address};
use super::value_map::Entry;
use super::{Importer, make_unsupported_error, pointers};
use crate::error::Result;
use crate::frontend::llvm::{LLVMOpcode, TypeKind, Value};
use crate::ir::{self, Op, get_bit_width, make_low_mask, sign_extend};
use crate::legalize::{Int, Parts, integer};

/// The maximum depth of an index expression that is searched for constants.
const MAX_DEPTH: u32 = 6;

/// The integer `value`, extended or truncated to the width of an address, times `scale`.
#[derive(Clone, Copy)]
struct Term {
    value: Value,
    signed: bool,
    scale: i64,
}

/// The sum of `terms` and `constant`, modulo 2^`bits`.
struct Offset {
    bits: u32,
    /// A term may have a dword that replaces its `value`.
    terms: SmallVec<(Term, Option<ir::Value>), 4>,
    constant: i64,
}

/// A dword index whose extension equals the extension of `variable` plus `constant`.
#[derive(Clone, Copy)]
struct SplitIndex {
    variable: ir::Value,
    constant: i64,
    /// Whether `variable` has no constant term left.
    is_complete: bool,
}

pub fn import_gep(importer: &mut Importer, gep: Value) -> Result<Entry> {
    if !is_address(gep.ty()) {
        return import_vector_gep(importer, gep);
    }
    pointers::map_address(importer, gep, |importer, address| add_gep_offset(importer, gep, address))
}

/// Adds the offset of the indices of `gep` to `address`, modulo the width of `address`.
pub fn add_gep_offset(importer: &mut Importer, gep: Value, address: ir::Value) -> Result<ir::Value> {
    let offset = Offset::from_gep(importer, gep, get_bit_width(importer.legalizer.get_type(address)))?;
    let (mut base, base_constant) = importer.legalizer.match_op_with_constant(address, Op::Add).unwrap_or((address, 0));
    let mut constant = base_constant.wrapping_add(offset.constant as u64);
    if let Some(variable) = offset.build_variable_sum(importer, 0)? {
        let variable = integer::merge_limbs(&mut importer.legalizer, &variable);
        base = match importer.legalizer.get_constant(base) {
            Some(bits) => {
                constant = constant.wrapping_add(bits);
                variable
            }
            None => importer.legalizer.add(base, variable),
        };
    }
    Ok(importer.legalizer.add(base, constant))
}

fn import_vector_gep(importer: &mut Importer, gep: Value) -> Result<Entry> {
    let ty = convert_type(gep.ty())?;
    let bits = Some(ty.element.count_bits()).filter(|&bits| bits <= 64).ok_or_else(|| make_unsupported_error(gep))?;
    let (bases, offset) = (importer.get_int_elements(gep.get_operand(0))?, Offset::from_gep(importer, gep, bits)?);
    let constant = integer::build_constant(&mut importer.legalizer, bits, offset.constant.into());
    let mut elements = Parts::new();
    for index in 0..ty.element_count {
        let mut address = bases.get(index).unwrap_or(&bases[0]).clone();
        if let Some(variable) = offset.build_variable_sum(importer, index)? {
            address = integer::add(&mut importer.legalizer, &address, &variable);
        }
        elements.extend(integer::add(&mut importer.legalizer, &address, &constant).limbs);
    }
    Ok(importer.values.add_registers(&elements))
}

impl Offset {
    fn new(bits: u32) -> Offset {
        Offset { bits, terms: SmallVec::new(), constant: 0 }
    }

    fn from_gep(importer: &mut Importer, gep: Value, bits: u32) -> Result<Offset> {
        let (mut offset, layout) = (Offset::new(bits), importer.context.layout);
        let mut ty = gep.get_gep_source_type().ok_or_else(|| make_unsupported_error(gep))?;
        // Rejects a type without a fixed size.
        get_alloc_size(layout, ty)?;
        for (operand_index, index) in gep.operands().enumerate().skip(1) {
            match ty.kind() {
                _ if operand_index == 1 => {}
                TypeKind::Array(element, _) | TypeKind::Vector(element, _) => ty = element,
                _ => {
                    let field_indices = importer.get_int_elements(index)?;
                    let field_index = integer::get_constant(&importer.legalizer, &field_indices[0]);
                    let field = field_index.and_then(|field_index| layout.get_field(ty, field_index as u32));
                    let (field_type, field_offset) = field.ok_or_else(|| make_unsupported_error(gep))?;
                    offset.add_constant(field_offset as i64, 1);
                    ty = field_type;
                    continue;
                }
            }
            if !index.is_zero() {
                offset.add_term(
                    importer,
                    Term { value: index, signed: true, scale: layout.get_alloc_size(ty) as i64 },
                    0,
                )?;
            }
        }
        Ok(offset)
    }

    fn add_constant(&mut self, constant: i64, scale: i64) {
        self.constant = self.constant.wrapping_add(constant.wrapping_mul(scale));
    }

    /// Adds `term`, and decomposes it if that exposes a constant. Returns whether it did.
    fn add_term(&mut self, importer: &mut Importer, term: Term, depth: u32) -> Result<bool> {
        if let Some(constant) = get_scalar_constant(importer, term.value, term.signed)? {
            self.add_constant(constant, term.scale);
            return Ok(true);
        }
        let is_extended_dword = self.bits == 64 && term.value.ty().kind() == TypeKind::Int(32);
        let split = if is_extended_dword { split_dword_index(importer, term)? } else { None };
        let (old_term_count, mut has_constant) = (self.terms.len(), false);
        if depth < MAX_DEPTH && split.is_none_or(|split| !split.is_complete) {
            for subterm in decompose_term(importer, term, self.bits)? {
                has_constant |= self.add_term(importer, subterm, depth + 1)?;
            }
        }
        if !has_constant {
            self.terms.truncate(old_term_count);
            self.terms.push((term, split.map(|split| split.variable)));
            self.add_constant(split.map_or(0, |split| split.constant), term.scale);
        }
        Ok(has_constant || split.is_some())
    }

    /// Returns the sum of `terms` for vector element `element_index`, or `None` if there are no terms.
    fn build_variable_sum(&self, importer: &mut Importer, element_index: usize) -> Result<Option<Int>> {
        let mut sum: Option<Int> = None;
        for &(Term { value, signed, scale }, replacement) in &self.terms {
            let elements = match replacement {
                Some(dword) => SmallVec::from([Int::from_dword(dword)]),
                None => importer.get_int_elements(value)?,
            };
            let (element, legalizer) = (elements.get(element_index).unwrap_or(&elements[0]), &mut importer.legalizer);
            let index = integer::extend_or_truncate(legalizer, element, self.bits, signed);
            let is_subtracted = scale < 0 && sum.is_some();
            let scale = integer::build_constant(
                legalizer,
                self.bits,
                if is_subtracted { -i128::from(scale) } else { scale.into() },
            );
            let product = integer::mul(legalizer, &index, &scale);
            sum = Some(match sum {
                Some(sum) if is_subtracted => integer::sub(legalizer, &sum, &product),
                Some(sum) => integer::add(legalizer, &sum, &product),
                None => product,
            });
        }
        Ok(sum)
    }
}

/// Returns the extended value of `value` if it is a scalar constant.
fn get_scalar_constant(importer: &mut Importer, value: Value, signed: bool) -> Result<Option<i64>> {
    if value.get_parent_block().is_some() || convert_type(value.ty())?.element_count > 1 {
        return Ok(None);
    }
    let int_value = importer.get_int(value)?;
    let constant = integer::get_constant(&importer.legalizer, &int_value);
    Ok(constant.map(|bits| if signed { sign_extend(bits, int_value.bits) } else { bits as i64 }))
}

/// Extracts as much of the constant from the dword `term` as its known bits permit, regardless of its wrap flags.
fn split_dword_index(importer: &mut Importer, term: Term) -> Result<Option<SplitIndex>> {
    let mut sum = Offset::new(32);
    sum.add_term(importer, Term { scale: 1, ..term }, 0)?;
    let constant = i64::from(sum.constant as i32);
    if constant == 0 {
        return Ok(None);
    }
    let Some(variable) = sum.build_variable_sum(importer, 0)?.map(|sum| sum.get_low_limb()) else { return Ok(None) };
    let known = importer.legalizer.get_known_bits(variable);
    let (min, max) = known.get_signed_range();
    let cannot_wrap = match term.signed {
        true => i32::try_from(min + constant).is_ok() && i32::try_from(max + constant).is_ok(),
        false => {
            u32::try_from(known.ones as i64 + constant).is_ok()
                && u32::try_from(known.get_max_value() as i64 + constant).is_ok()
        }
    };
    // The bits of `constant` within the trailing zeros of `variable` never carry.
    let extracted =
        if cannot_wrap { constant } else { constant & make_low_mask(known.count_trailing_zeros().min(31)) as i64 };
    Ok((extracted != 0).then(|| SplitIndex {
        variable: importer.legalizer.add(variable, constant - extracted),
        constant: extracted,
        is_complete: extracted == constant,
    }))
}

/// Returns terms whose sum is `term`, from the operands of its instruction, or no terms if it cannot be decomposed.
fn decompose_term(importer: &mut Importer, term: Term, address_bits: u32) -> Result<SmallVec<Term, 2>> {
    use LLVMOpcode::*;
    let (inst, mut terms) = (term.value, SmallVec::new());
    let Some(opcode) = inst.get_instruction_opcode().filter(|_| matches!(inst.ty().kind(), TypeKind::Int(_))) else {
        return Ok(terms);
    };
    // At the width of the address or above, wrapping and the kind of extension do not affect the result.
    let is_modular = convert_type(inst.ty())?.count_bits() >= address_bits;
    let make_term =
        |index, factor: i64| Term { value: inst.get_operand(index), scale: term.scale.wrapping_mul(factor), ..term };
    match opcode {
        LLVMSExt if is_modular || term.signed => terms.push(Term { signed: true, ..make_term(0, 1) }),
        LLVMZExt => {
            let source = inst.get_operand(0);
            let is_arithmetic = matches!(source.get_instruction_opcode(), Some(LLVMAdd | LLVMSub | LLVMShl | LLVMMul));
            let signed = is_arithmetic && inst.is_non_negative_zext() && !source.has_no_wrap_flag(false);
            terms.push(Term { signed, ..make_term(0, 1) });
        }
        LLVMTrunc if is_modular => terms.push(make_term(0, 1)),
        LLVMOr if inst.is_disjoint_or() => terms.extend([make_term(0, 1), make_term(1, 1)]),
        LLVMAdd | LLVMSub | LLVMShl | LLVMMul if is_modular || inst.has_no_wrap_flag(term.signed) => {
            match (opcode, get_scalar_constant(importer, inst.get_operand(1), term.signed)?) {
                (LLVMAdd, _) => terms.extend([make_term(0, 1), make_term(1, 1)]),
                (LLVMSub, _) => terms.extend([make_term(0, 1), make_term(1, -1)]),
                (LLVMShl, Some(amount @ 0..64)) => terms.push(make_term(0, 1 << amount)),
                (LLVMMul, Some(factor)) => terms.push(make_term(0, factor)),
                _ => {}
            }
        }
        _ => {}
    }
    Ok(terms)
}

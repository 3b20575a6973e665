//! Dispatches on the opcode of an instruction, and imports arithmetic, casts and aggregate operations.

use std::ops::Range;

use super::operands::count_uses;
use super::types::{convert_type, is_address, list_register_types};
use super::value_map::Entry;
use super::{Importer, callee, frame, gep, intrinsics, make_unsupported_error, memory, pointers};
use crate::error::Result;
use crate::frontend::llvm::LLVMOpcode::{self, *};
use crate::frontend::llvm::{DataLayout, FastMath, TypeKind, Value};
use crate::ir::{Op, Predicate};
use crate::legalize::inline_asm::expand_inline_asm;
use crate::legalize::instructions::{self, FloatOp, IntOp};
use crate::legalize::{ElementType, FloatFormat, float};

/// Imports a constant expression, or an instruction that is neither a phi nor a terminator.
pub fn import_instruction(importer: &mut Importer, inst: Value, opcode: LLVMOpcode) -> Result<Entry> {
    match opcode {
        _ if let Some(op) = get_int_op(inst, opcode) => {
            importer.legalize_instruction(inst, |inst| instructions::expand_int_arithmetic(inst, op))
        }
        LLVMAnd => import_bitwise_op(importer, inst, Op::And),
        LLVMOr => import_bitwise_op(importer, inst, Op::Or),
        LLVMXor => import_bitwise_op(importer, inst, Op::Xor),
        LLVMICmp => import_int_compare(importer, inst),
        LLVMSelect => import_select(importer, inst),
        LLVMFreeze if is_address(inst.ty()) => pointers::map_address(importer, inst, |importer, address| {
            Ok(importer.legalizer.build_unary(Op::Freeze, address))
        }),
        LLVMFreeze => importer.legalize_instruction(inst, |inst| instructions::expand_per_register(inst, Op::Freeze)),
        LLVMTrunc | LLVMZExt | LLVMSExt | LLVMPtrToInt | LLVMPtrToAddr | LLVMIntToPtr => {
            importer.legalize_instruction(inst, |inst| instructions::expand_int_cast(inst, opcode == LLVMSExt))
        }
        LLVMBitCast => import_bit_cast(importer, inst),
        LLVMFAdd | LLVMFSub => import_float_sum(importer, inst, opcode == LLVMFSub),
        LLVMFMul => importer
            .legalize_instruction(inst, |inst| instructions::expand_float_arithmetic(inst, FloatOp::Mul, &[false; 2])),
        LLVMFNeg => importer.legalize_instruction(inst, |inst| instructions::expand_sign_change(inst, false)),
        LLVMFDiv => importer.legalize_instruction(inst, instructions::expand_fdiv),
        LLVMFRem => importer.legalize_instruction(inst, instructions::expand_frem),
        LLVMFCmp => {
            let condition = instructions::decode_float_predicate(inst.get_float_predicate());
            importer.legalize_instruction(inst, |inst| instructions::expand_float_compare(inst, condition))
        }
        LLVMFPTrunc | LLVMFPExt | LLVMFPToUI | LLVMFPToSI | LLVMUIToFP | LLVMSIToFP => {
            let signed = matches!(opcode, LLVMFPToSI | LLVMSIToFP);
            importer.legalize_instruction(inst, |inst| instructions::expand_float_cast(inst, signed))
        }
        LLVMExtractElement => importer.legalize_instruction(inst, instructions::expand_extract_element),
        LLVMInsertElement => importer.legalize_instruction(inst, instructions::expand_insert_element),
        LLVMShuffleVector => importer
            .legalize_instruction(inst, |shuffle| instructions::expand_shuffle(shuffle, inst.get_shuffle_mask())),
        LLVMExtractValue => import_extract_value(importer, inst),
        LLVMInsertValue => import_insert_value(importer, inst),
        LLVMAlloca => frame::import_alloca(importer, inst),
        LLVMGetElementPtr => gep::import_gep(importer, inst),
        LLVMAddrSpaceCast => pointers::import_address_space_cast(importer, inst, true),
        LLVMLoad => memory::import_load(importer, inst),
        LLVMStore => memory::import_store(importer, inst),
        LLVMAtomicRMW => memory::import_atomic_rmw(importer, inst),
        LLVMAtomicCmpXchg => memory::import_compare_exchange(importer, inst),
        LLVMFence => memory::import_fence(importer, inst),
        LLVMCall if inst.get_callee().is_inline_assembly() => {
            let (template, constraints, has_side_effects) = inst.get_callee().get_inline_assembly();
            importer
                .legalize_instruction(inst, |call| expand_inline_asm(call, &template, &constraints, has_side_effects))
        }
        LLVMCall => intrinsics::import_call(importer, inst),
        LLVMVAArg => callee::import_va_arg(importer, inst),
        _ => Err(make_unsupported_error(inst)),
    }
}

fn get_int_op(inst: Value, opcode: LLVMOpcode) -> Option<IntOp> {
    Some(match opcode {
        LLVMAdd => IntOp::Add,
        LLVMSub => IntOp::Sub,
        LLVMMul => IntOp::Mul,
        LLVMShl => IntOp::Shl,
        LLVMLShr | LLVMAShr => IntOp::Shr { signed: opcode == LLVMAShr },
        LLVMSDiv if inst.is_exact_division() => IntOp::ExactDiv,
        LLVMUDiv | LLVMSDiv => IntOp::Div { signed: opcode == LLVMSDiv },
        LLVMURem | LLVMSRem => IntOp::Rem { signed: opcode == LLVMSRem },
        _ => return None,
    })
}

pub fn import_bitwise_op(importer: &mut Importer, inst: Value, op: Op) -> Result<Entry> {
    let is_disjoint = inst.is_disjoint_or();
    importer.legalize_instruction(inst, |inst| instructions::expand_bitwise_op(inst, op, is_disjoint))
}

fn import_int_compare(importer: &mut Importer, inst: Value) -> Result<Entry> {
    let predicate = instructions::decode_int_predicate(inst.get_int_predicate() as u64);
    let predicate = predicate.ok_or_else(|| make_unsupported_error(inst))?;
    if matches!(predicate, Predicate::Eq | Predicate::Ne)
        && let (Entry::Pointer(a), Entry::Pointer(b)) =
            (importer.get_entry(inst.get_operand(0))?, importer.get_entry(inst.get_operand(1))?)
        && a.origin.space == b.origin.space
    {
        let result = importer.legalizer.compare(predicate, a.address, b.address);
        return Ok(importer.values.add_registers(&[result]));
    }
    importer.legalize_instruction(inst, |inst| instructions::expand_int_compare(inst, predicate))
}

fn import_select(importer: &mut Importer, inst: Value) -> Result<Entry> {
    if is_address(inst.ty()) {
        return pointers::import_pointer_select(importer, inst);
    }
    let should_match_max = inst.get_operand(2).get_parent_block().is_none()
        && matches!(inst.ty().kind(), TypeKind::Vector(..) | TypeKind::Half | TypeKind::Float | TypeKind::Double);
    importer.legalize_instruction(inst, |inst| instructions::expand_select(inst, should_match_max))
}

fn import_bit_cast(importer: &mut Importer, inst: Value) -> Result<Entry> {
    let (source, ty) = (inst.get_operand(0), convert_type(inst.ty())?);
    let entry = importer.get_entry(source)?;
    let keeps_representation = match entry {
        Entry::Pointer(_) | Entry::DerivedPointer(..) => is_address(inst.ty()),
        _ => convert_type(source.ty())?.element_count == ty.element_count,
    };
    Ok(match entry {
        _ if !keeps_representation => {
            let bits = importer.get_int(source)?;
            importer.add_bits(ty, &bits.limbs)
        }
        Entry::Elements(_) => {
            let elements = importer.get_elements(source)?;
            importer.add_elements(inst, ty, &elements)
        }
        _ => entry,
    })
}

/// A term of a float sum.
#[derive(Clone, Copy)]
struct Term {
    value: Value,
    is_negated: bool,
}

/// Imports `fadd` or `fsub`, and contracts a product into it where that is permitted.
fn import_float_sum(importer: &mut Importer, inst: Value, is_subtraction: bool) -> Result<Entry> {
    let ElementType::Float(format) = convert_type(inst.ty())?.element else { return Err(make_unsupported_error(inst)) };
    let terms = [0, 1].map(|index| Term { value: inst.get_operand(index), is_negated: is_subtraction && index == 1 });
    // Of two products, the one with fewer uses is more likely to become dead.
    let (product, addend) = match terms.map(|term| match_contractible_product(importer, inst, term, format)) {
        [Some(first), Some(second)] if count_uses(first.value) > count_uses(second.value) => (second, terms[0]),
        [Some(first), _] => (first, terms[1]),
        [None, Some(second)] => (second, terms[0]),
        [None, None] => {
            let op = if is_subtraction { FloatOp::Sub } else { FloatOp::Add };
            return importer
                .legalize_instruction(inst, |inst| instructions::expand_float_arithmetic(inst, op, &[false; 2]));
        }
    };
    let operands = [product.value.get_operand(0), product.value.get_operand(1), addend.value];
    importer.legalize_with_operands(inst, &operands, |inst| {
        instructions::expand_float_arithmetic(
            inst,
            FloatOp::MultiplyAdd,
            &[product.is_negated, false, addend.is_negated],
        )
    })
}

/// Returns the `fmul` that `term` is, possibly under an `fneg`, if it and `sum` may become one instruction.
fn match_contractible_product(importer: &Importer, sum: Value, mut term: Term, format: FloatFormat) -> Option<Term> {
    if term.value.get_instruction_opcode()? == LLVMFNeg {
        term = Term { value: term.value.get_operand(0), is_negated: !term.is_negated };
    }
    let product = term.value;
    if product.get_instruction_opcode()? != LLVMFMul || product.get_parent_block() != sum.get_parent_block() {
        return None;
    }
    let may_contract =
        |inst: Value| importer.context.contract_floats || inst.get_fast_math_flags().contains(FastMath::CONTRACT);
    let is_permitted = match float::has_exact_mad(&importer.legalizer, format) {
        true => count_uses(product) == 1,
        false => float::has_fast_fma(&importer.legalizer, format) && may_contract(sum) && may_contract(product),
    };
    is_permitted.then_some(term)
}

/// Returns the range of the aggregate's registers that the indices of an `extractvalue` or `insertvalue` select.
fn find_member_registers(layout: DataLayout, inst: Value) -> Result<Range<usize>> {
    let count_registers = |ty| list_register_types(layout, ty).map(|types| types.len());
    let (mut ty, mut start) = (inst.get_operand(0).ty(), 0);
    for index in inst.get_aggregate_indices() {
        if let TypeKind::Array(element, _) = ty.kind() {
            start += index as usize * count_registers(element)?;
            ty = element;
        } else {
            start += ty.fields().take(index as usize).map(count_registers).sum::<Result<usize>>()?;
            ty = ty.fields().nth(index as usize).ok_or_else(|| make_unsupported_error(inst))?;
        }
    }
    Ok(start..start + count_registers(ty)?)
}

fn import_extract_value(importer: &mut Importer, inst: Value) -> Result<Entry> {
    let registers = importer.get_registers(inst.get_operand(0))?;
    Ok(importer.values.add_registers(&registers[find_member_registers(importer.context.layout, inst)?]))
}

fn import_insert_value(importer: &mut Importer, inst: Value) -> Result<Entry> {
    let mut registers = importer.get_registers(inst.get_operand(0))?;
    let member_range = find_member_registers(importer.context.layout, inst)?;
    registers[member_range].copy_from_slice(&importer.get_registers(inst.get_operand(1))?);
    Ok(importer.values.add_registers(&registers))
}

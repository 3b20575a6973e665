//! Selects the floating-point and cross-lane operations, whose nodes name an opcode, and folds source modifiers.

use cranelift_entity::EntitySet;
use smallvec::SmallVec;

use super::context::SelectionContext;
use super::dwords::{Dword, Dwords, make_const32};
use super::operands::{fits_constant_bus, legalize_sources};
use super::sdwa;
use crate::ir::{FloatWidth, Function, Op, Value};
use crate::target::Opcode::{self, *};
use crate::target::{Bank, Flags, Form, Mods, OperandKind};

#[derive(Default)]
pub struct ValuSelector {
    /// The packed operations that were split into two instructions, whose results need not be consecutive registers.
    scalarized: EntitySet<Value>,
}

impl ValuSelector {
    /// Selects an [`Op::Valu`] or [`Op::CrossLane`]. Returns its result, followed by its second result if it has one.
    pub fn select_operation(
        &mut self,
        context: &mut SelectionContext,
        value: Value,
        op: Opcode,
        mut mods: Mods,
    ) -> Dwords {
        let (function, node) = (context.function, &context.function[value]);
        if matches!(op, v_cvt_f32_fp8 | v_cvt_f32_bf8) {
            return sdwa::select_fp8_conversion(context, op, node.args[0]);
        }
        if let Some(result) = self.try_scalarize_packed_op(context, op, &node.args, mods) {
            self.scalarized.insert(value);
            return result;
        }
        let (op, arguments) = match_min3_max3(context, op, &node.args, mods).unwrap_or((op, node.args.clone()));
        let source_count = op.info().src.iter().take_while(|ty| ty.exists()).count().min(arguments.len());
        let arguments: SmallVec<Value, 4> =
            (0..source_count).map(|index| fold_neg_abs(function, op, index, arguments[index], &mut mods)).collect();
        if let Some(result) = sdwa::try_select_sdwa(context, op, &arguments, mods) {
            return result;
        }
        let mut sources: SmallVec<Dwords, 4> =
            (0..source_count).map(|index| fold_op_sel(context, op, index, arguments[index], &mut mods)).collect();
        // An additional argument is the value that the destination keeps where the instruction does not write it.
        let mut result = match node.args.get(source_count).filter(|&&old_value| function[old_value].op != Op::Undef) {
            None => context.emitter.emit_op_with_mods(op, &mut sources, mods),
            Some(&old_value) => {
                let mut operands = legalize_sources(&mut context.emitter, op, &sources, &mut mods);
                operands.resize(3, Default::default());
                operands.push(context.emitter.create_register_operand(&context.get_dwords(old_value), Bank::Vgpr));
                context.emitter.emit_inst(op, &operands, mods)
            }
        };
        result.extend(context.emitter.second_result());
        result
    }

    /// Emits a packed `f32` operation as two unpacked instructions, if any of `arguments` needs a move to form a pair.
    fn try_scalarize_packed_op(
        &self,
        context: &mut SelectionContext,
        op: Opcode,
        arguments: &[Value],
        mods: Mods,
    ) -> Option<Dwords> {
        let unpacked_op = match op {
            v_pk_add_f32 => v_add_f32,
            v_pk_mul_f32 => v_mul_f32,
            v_pk_fma_f32 => v_fma_f32,
            _ => return None,
        };
        if !arguments.iter().any(|&argument| self.needs_move_to_pair(context, argument)) {
            return None;
        }
        let mut result = Dwords::new();
        // A packed instruction keeps `neg_hi` in `abs`.
        for (op_sel, neg) in [(mods.op_sel, mods.neg), (mods.op_sel_hi, mods.abs)] {
            let get_element = |(index, &argument): (usize, &Value)| {
                Dwords::from([context.get_dwords(argument)[usize::from(op_sel >> index & 1)]])
            };
            let mut sources: SmallVec<Dwords, 3> = arguments.iter().enumerate().map(get_element).collect();
            let mods = Mods { neg, clamp: mods.clamp, ..Mods::default() };
            result.extend(context.emitter.emit_op_with_mods(unpacked_op, &mut sources, mods));
        }
        Some(result)
    }

    /// Returns whether a dword of `pair` is fixed at another position in some tuple. The allocator can pair any other
    /// dwords.
    fn needs_move_to_pair(&self, context: &SelectionContext, pair: Value) -> bool {
        let function = context.function;
        let (Op::RegSequence, &[low, high]) = (function[pair].op, &function[pair].args[..]) else { return false };
        let get_tuple_position = |dword: Value| match function[dword].op {
            Op::Extract(index) if !self.scalarized.contains(function[dword].args[0]) => {
                Some((function[dword].args[0], index))
            }
            _ => None,
        };
        match (get_tuple_position(low), get_tuple_position(high)) {
            (None, None) => false,
            (Some((tuple, index)), Some(next)) if index % 2 == 0 && next == (tuple, index + 1) => false,
            _ => context.is_vector(pair),
        }
    }
}

/// Returns the opcode and the arguments of the three-operand form of a nested minimum or maximum.
fn match_min3_max3(
    context: &SelectionContext,
    op: Opcode,
    arguments: &[Value],
    mods: Mods,
) -> Option<(Opcode, SmallVec<Value, 4>)> {
    let combined_op = match op {
        v_min_f32 => v_min3_f32,
        v_max_f32 => v_max3_f32,
        _ => return None,
    };
    [(0, 1), (1, 0)].into_iter().filter(|_| mods == Mods::default()).find_map(|(inner_index, other_index)| {
        // `max(x, x)` quiets a signaling NaN, which must precede the outer operation.
        let [a, b] = context.match_foldable(arguments[inner_index], Op::Valu(op, mods)).filter(|[a, b]| a != b)?;
        let sources = [a, b, arguments[other_index]];
        fits_constant_bus(&context.emitter, combined_op, &sources.map(|source| context.get_dwords(source)))
            .then(|| (combined_op, SmallVec::from(&sources)))
    })
}

/// Folds the negations and absolute values around `argument`, source `index` of `op`, into `mods`. Returns their
/// innermost operand.
fn fold_neg_abs(function: &Function, op: Opcode, index: usize, mut argument: Value, mods: &mut Mods) -> Value {
    let bit = 1 << index;
    let source_width = match op.info().src[index].kind {
        _ if !op.has_flag(Flags::MODS) || mods.form != Form::E64 => return argument,
        OperandKind::Float16 if mods.op_sel & bit == 0 => FloatWidth::Half,
        // In a dot product the `abs` bit is `neg_hi`, so the addend's sign is changed separately.
        OperandKind::Float32 if !op.has_flag(Flags::DOT) => FloatWidth::Single,
        OperandKind::Mixed if mods.op_sel_hi & bit == 0 => FloatWidth::Single,
        OperandKind::Float64 => FloatWidth::Double,
        OperandKind::PackedFloat16 => FloatWidth::PackedHalf,
        _ => return argument,
    };
    // The VOP3B encoding, which has a second result, has no `abs` field. In a dot product that field is `neg_hi`.
    let supports_abs = source_width != FloatWidth::PackedHalf && !op.info().dst[1].exists() && !op.has_flag(Flags::DOT);
    loop {
        match function[argument].op {
            Op::FloatNeg(width) if width == source_width && width == FloatWidth::PackedHalf => {
                (mods.neg, mods.abs) = (mods.neg ^ bit, mods.abs ^ bit);
            }
            Op::FloatNeg(width) if width == source_width => mods.neg ^= bit & !mods.abs,
            Op::FloatAbs(width) if width == source_width && supports_abs => mods.abs |= bit,
            _ => return argument,
        }
        argument = function[argument].args[0];
    }
}

/// Returns the dwords for `argument`, source `index` of `op`. If both halves of a packed source come from one dword,
/// that dword is returned and `mods` selects the halves.
fn fold_op_sel(context: &SelectionContext, op: Opcode, index: usize, argument: Value, mods: &mut Mods) -> Dwords {
    let (bit, node, dwords) = (1 << index, &context.function[argument], context.get_dwords(argument));
    let can_fold = matches!(op.info().src[index].kind, OperandKind::PackedFloat16 | OperandKind::PackedInt16)
        && op.has_flag(Flags::OP_SEL)
        && !op.has_flag(Flags::DOT)
        && mods.op_sel & bit == 0
        && mods.op_sel_hi & bit != 0;
    match (node.op, dwords[0]) {
        _ if !can_fold => dwords,
        (Op::Pack16, _) => {
            let [(low_source, low_is_high_half), (high_source, high_is_high_half)] =
                [0, 1].map(|half| context.match_half(node.args[half]));
            if low_source != high_source {
                return dwords;
            }
            mods.op_sel |= if low_is_high_half { bit } else { 0 };
            mods.op_sel_hi ^= if high_is_high_half { 0 } else { bit };
            low_source
        }
        (_, Dword::Const(bits)) if bits >> 16 == bits & 0xffff => {
            mods.op_sel_hi ^= bit;
            make_const32(bits & 0xffff)
        }
        _ => dwords,
    }
}

/// Selects a `v_cndmask_b32` of two dwords, folding negations and absolute values.
pub fn select_cndmask(context: &mut SelectionContext, condition: Value, if_true: Value, if_false: Value) -> Dwords {
    let mut mods = Mods::default();
    // The modifiers of `v_cndmask_b32` behave as those of any `f32` instruction.
    let [if_false, if_true] = [(0, if_false), (1, if_true)]
        .map(|(index, argument)| fold_neg_abs(context.function, v_add_f32, index, argument, &mut mods));
    let mut sources = [if_false, if_true, condition].map(|source| context.get_dwords(source));
    context.emitter.emit_op_with_mods(v_cndmask_b32, &mut sources, mods)
}

/// Selects an [`Op::FloatNeg`] or [`Op::FloatAbs`] as a bitwise operation on the most significant dword.
pub fn select_sign_change(context: &mut SelectionContext, value: Value, width: FloatWidth) -> Dwords {
    let node = &context.function[value];
    let sign_mask = (width.get_sign_mask() >> if width == FloatWidth::Double { 32 } else { 0 }) as u32;
    let (salu_op, valu_op, mask) = match node.op {
        Op::FloatNeg(_) => (s_xor_b32, v_xor_b32, sign_mask),
        _ => (s_and_b32, v_and_b32, !sign_mask),
    };
    let mut dwords = context.get_dwords(node.args[0]);
    let high = Dwords::from_iter(dwords.pop());
    let op = if context.emitter.is_scalar(&high) { salu_op } else { valu_op };
    dwords.extend(context.emitter.emit_op(op, [make_const32(mask), high]));
    dwords
}

pub fn select_read_lane(context: &mut SelectionContext, source: Value, lane: Value) -> Dwords {
    let lane = match context.read_first_lane(lane)[0] {
        Dword::Const(lane) => make_const32(lane % context.target.wave_size()),
        lane => Dwords::from([lane]),
    };
    let source = context.get_dwords(source);
    if context.emitter.is_scalar(&source) { source } else { context.emitter.emit_op(v_readlane_b32, [source, lane]) }
}

//! Patterns that cover two or more integer operations with one instruction. Each returns `None` if it does not match.

use super::context::SelectionContext;
use super::dwords::{Dwords, make_const32};
use super::emitter::Emitter;
use super::integer::get_mad64_opcode;
use super::operands::fits_constant_bus;
use crate::ir::{Op, Value};
use crate::target::Opcode::{self, *};

/// `(outer, inner, opcode)`, where `opcode` computes `outer(inner(a, b), c)` from the sources `a`, `b` and `c`.
const THREE_OPERAND_PATTERNS: [(Op, Op, Opcode); 13] = [
    (Op::Add, Op::Mul24 { signed: false }, v_mad_u32_u24),
    (Op::Add, Op::Mul24 { signed: true }, v_mad_i32_i24),
    (Op::Add, Op::Shl, v_lshl_add_u32),
    (Op::Add, Op::Add, v_add3_u32),
    (Op::Add, Op::Xor, v_xad_u32),
    (Op::Shl, Op::Add, v_add_lshl_u32),
    (Op::Or, Op::Shl, v_lshl_or_b32),
    (Op::Or, Op::And, v_and_or_b32),
    (Op::Or, Op::Or, v_or3_b32),
    (Op::Min { signed: true }, Op::Min { signed: true }, v_min3_i32),
    (Op::Min { signed: false }, Op::Min { signed: false }, v_min3_u32),
    (Op::Max { signed: true }, Op::Max { signed: true }, v_max3_i32),
    (Op::Max { signed: false }, Op::Max { signed: false }, v_max3_u32),
];

/// Indexed by the shift amount minus 1.
const SALU_SHIFT_ADDS: [Opcode; 4] = [s_lshl1_add_u32, s_lshl2_add_u32, s_lshl3_add_u32, s_lshl4_add_u32];

/// The maximum shift amount of `v_lshl_add_u64`.
const MAX_SHIFT_ADD64_AMOUNT: u64 = 4;
/// The base-2 logarithm of the largest inline constant.
const MAX_INLINE_SCALE_LOG2: u64 = 6;

fn list_commutations([a, b]: [Value; 2]) -> [[Value; 2]; 2] {
    [[a, b], [b, a]]
}

pub fn combine_salu(context: &mut SelectionContext, value: Value) -> Option<Dwords> {
    let node = &context.function[value];
    let &[lhs, rhs] = &node.args[..] else { return None };
    if let Some(inner) = context.match_not(value) {
        let patterns = [(Op::And, s_nand_b32), (Op::Or, s_nor_b32), (Op::Xor, s_xnor_b32)];
        let (sources, op) =
            patterns.into_iter().find_map(|(inner_op, op)| Some((context.match_foldable(inner, inner_op)?, op)))?;
        return context.emitter.is_scalar(&context.get_dwords(inner)).then(|| context.emit_on_values(op, sources));
    }
    list_commutations([lhs, rhs]).into_iter().find_map(|[inner, other]| {
        let (op, sources) = match node.op {
            Op::And => (s_andn2_b32, [other, context.match_not(inner)?]),
            Op::Or => (s_orn2_b32, [other, context.match_not(inner)?]),
            Op::Add => {
                let [shifted, amount] = context.match_foldable(inner, Op::Shl)?;
                let index = context.function.get_constant(amount)?.checked_sub(1)?;
                (*SALU_SHIFT_ADDS.get(index as usize)?, [shifted, other])
            }
            _ => return None,
        };
        context.target.has_opcode(op).then(|| context.emit_on_values(op, sources))
    })
}

pub fn combine_valu(context: &mut SelectionContext, value: Value) -> Option<Dwords> {
    let node = &context.function[value];
    let &[lhs, rhs] = &node.args[..] else { return None };
    combine_bit_select(context, node.op, [lhs, rhs]).or_else(|| combine_three_operands(context, value, [lhs, rhs]))
}

/// Emits `op` if the target has it and `sources` need no copy.
fn try_emit_without_copies(emitter: &mut Emitter, op: Opcode, sources: [Dwords; 3]) -> Option<Dwords> {
    let is_profitable = emitter.target().has_opcode(op) && fits_constant_bus(emitter, op, &sources);
    is_profitable.then(|| emitter.emit_op(op, sources))
}

/// Matches `value` as a foldable vector operation `op`. Only folding a vector operation saves time, because a scalar
/// one executes in parallel with the vector unit.
fn match_foldable_vector(context: &SelectionContext, value: Value, op: Op) -> Option<[Value; 2]> {
    context.match_foldable(value, op).filter(|_| context.is_vector(value))
}

fn combine_three_operands(context: &mut SelectionContext, value: Value, arguments: [Value; 2]) -> Option<Dwords> {
    if let Some(inner) = context.match_not(value) {
        let sources = context.match_foldable(inner, Op::Xor).filter(|_| context.target.has_opcode(v_xnor_b32))?;
        return Some(context.emit_on_values(v_xnor_b32, sources));
    }
    let outer_op = context.function[value].op;
    let commutations = &list_commutations(arguments)[..if outer_op == Op::Shl { 1 } else { 2 }];
    for (_, inner_op, op) in THREE_OPERAND_PATTERNS.into_iter().filter(|pattern| pattern.0 == outer_op) {
        for &[inner, c] in commutations {
            if let Some([a, b]) = match_foldable_vector(context, inner, inner_op)
                && let sources = [a, b, c].map(|source| context.get_dwords(source))
                && let Some(result) = try_emit_without_copies(&mut context.emitter, op, sources)
            {
                return Some(result);
            }
        }
    }
    let match_pop_count =
        |&[inner, addend]: &[Value; 2]| Some([match_foldable_vector(context, inner, Op::PopCount)?[0], addend]);
    let sources = commutations.iter().filter(|_| outer_op == Op::Add).find_map(match_pop_count)?;
    Some(context.emit_on_values(v_bcnt_u32_b32, sources))
}

/// Yields the arguments of `value` in both orders if its operation is `op`, regardless of its use count.
fn match_commutative(context: &SelectionContext, value: Value, op: Op) -> impl Iterator<Item = [Value; 2]> + use<> {
    let node = &context.function[value];
    (node.op == op).then(|| list_commutations([node.args[0], node.args[1]])).into_iter().flatten()
}

fn are_complements(context: &SelectionContext, mask: Value, other: Value) -> bool {
    let constants = context.function.get_constant(mask).zip(context.function.get_constant(other));
    context.match_not(other) == Some(mask) || constants.is_some_and(|(a, b)| a ^ b == u64::from(u32::MAX))
}

/// Matches the expressions that are equivalent to `v_bfi_b32`: `(mask & x) | (!mask & y)`.
fn combine_bit_select(context: &mut SelectionContext, op: Op, arguments: [Value; 2]) -> Option<Dwords> {
    for [lhs, rhs] in list_commutations(arguments) {
        let mut matched = None;
        for [p, q] in match_commutative(context, lhs, Op::And).filter(|_| matches!(op, Op::Or | Op::Xor | Op::Add)) {
            // ((x ^ rhs) & q) ^ rhs
            let inner_xor = match_commutative(context, p, Op::Xor).find(|&[_, y]| y == rhs && op == Op::Xor);
            matched = matched.or(inner_xor.map(|[x, _]| [q, x, rhs]));
            for [r, s] in match_commutative(context, rhs, Op::And) {
                // (p & q) | (!p & s)
                matched = matched.or(are_complements(context, p, r).then_some([p, q, s]));
                // The majority function, (p & q) | (s & (p | q)), is s where p and q differ.
                let is_majority = op == Op::Or && match_commutative(context, r, Op::Or).any(|pair| pair == [p, q]);
                if is_majority && context.is_vector(r) && context.users.count_uses(r) == 1 {
                    let mask = context.emit_on_values(v_xor_b32, [p, q]);
                    return Some(
                        context.emitter.emit_op(v_bfi_b32, [mask, context.get_dwords(s), context.get_dwords(p)]),
                    );
                }
            }
        }
        let sources = match (matched, op, context.match_not(lhs).filter(|_| context.is_vector(lhs))) {
            (Some(sources), ..) => sources.map(|source| context.get_dwords(source)),
            (_, Op::And, Some(mask)) => [context.get_dwords(mask), make_const32(0), context.get_dwords(rhs)],
            (_, Op::Or, Some(mask)) => [context.get_dwords(mask), context.get_dwords(rhs), make_const32(u32::MAX)],
            _ => continue,
        };
        if let Some(result) = try_emit_without_copies(&mut context.emitter, v_bfi_b32, sources) {
            return Some(result);
        }
    }
    None
}

/// Folds a multiplication or a shift into the 64-bit vector addition of `lhs` and `rhs`.
pub fn combine_add64(context: &mut SelectionContext, lhs: Value, rhs: Value) -> Option<Dwords> {
    list_commutations([lhs, rhs]).into_iter().find_map(|[inner, addend]| {
        let (function, node) = (context.function, &context.function[inner]);
        let (op, [a, b]) = match node.op {
            Op::MulWide { signed } => (get_mad64_opcode(signed), context.match_foldable(inner, node.op)?),
            Op::Shl if !context.target.has_opcode(v_lshl_add_u64) => {
                return combine_scaled_index(context, inner, addend);
            }
            // The shift adds no cost, so it is folded regardless of its use count.
            Op::Shl if function.get_constant(node.args[1]).is_some_and(|amount| amount <= MAX_SHIFT_ADD64_AMOUNT) => {
                (v_lshl_add_u64, [node.args[0], node.args[1]])
            }
            _ => return None,
        };
        (context.is_vector(inner) && context.target.has_opcode(op)).then(|| context.emit_on_values(op, [a, b, addend]))
    })
}

/// Selects `(extend(index) << amount) + addend` as one multiply-add instead of four instructions.
fn combine_scaled_index(context: &mut SelectionContext, shift: Value, addend: Value) -> Option<Dwords> {
    let function = context.function;
    let [extended, amount] = match_foldable_vector(context, shift, Op::Shl)?;
    let scale = 1 << function.get_constant(amount).filter(|&amount| amount <= MAX_INLINE_SCALE_LOG2)?;
    let (Op::RegSequence, &[index, high]) = (function[extended].op, &function[extended].args[..]) else { return None };
    let high = &function[high];
    let signed = high.op == (Op::Shr { signed: true })
        && high.args[0] == index
        && function.get_constant(high.args[1]) == Some(31);
    let sources = [context.get_dwords(index), make_const32(scale), context.get_dwords(addend)];
    (signed || high.op == Op::Const(0)).then(|| context.emitter.emit_op(get_mad64_opcode(signed), sources))
}

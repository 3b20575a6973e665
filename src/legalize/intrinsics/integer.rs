//! LLVM's integer intrinsics, and reductions of integer vectors.

use super::{Expansion, make_expansion};
use crate::error::Result;
use crate::ir::Op;
use crate::legalize::instructions::try_expand_packed_i16;
use crate::legalize::{ElementType, Int, Legalized, Legalizer, Operation, OverflowOp, bits, integer, overflow};
use crate::target::{Mods, Opcode};

pub fn find_expansion(name: &str) -> Option<Expansion> {
    Some(match name {
        "fshl" | "fshr" => {
            let is_left = name == "fshl";
            make_expansion(move |call| {
                call.map_ints(3, &mut |legalizer, args| {
                    bits::funnel_shift(legalizer, is_left, args[0], args[1], args[2])
                })
            })
        }
        "abs" => make_unary_expansion(integer::abs),
        "bswap" => make_unary_expansion(bits::reverse_bytes),
        "bitreverse" => make_unary_expansion(bits::reverse_bits),
        "ctpop" => make_unary_expansion(|legalizer, a| Int::from_dword(bits::count_ones(legalizer, a))),
        "ctlz" | "cttz" => {
            let count_zeros = if name == "ctlz" { bits::count_leading_zeros } else { bits::count_trailing_zeros };
            make_expansion(move |call| {
                let may_be_zero = call.get_immediate(1)? == 0;
                call.map_ints(1, &mut |legalizer, args| Int::from_dword(count_zeros(legalizer, args[0], may_be_zero)))
            })
        }
        "scmp" => make_expansion(|call| expand_three_way_compare(call, true)),
        "ucmp" => make_expansion(|call| expand_three_way_compare(call, false)),
        _ if let Some((op, packed_opcode)) = parse_min_max(name) => {
            make_expansion(move |call| match try_expand_packed_i16(call, packed_opcode, Mods::default(), [0, 1])? {
                Some(result) => Ok(result),
                None => {
                    call.map_ints(2, &mut |legalizer, args| integer::build_min_max(legalizer, op, args[0], args[1]))
                }
            })
        }
        _ if let Some((op, signed)) = name.strip_suffix(".sat").and_then(parse_overflow_op) => {
            make_expansion(move |call| expand_saturating_op(call, op, signed))
        }
        _ if let Some((op, signed)) = name.strip_suffix(".with.overflow").and_then(parse_overflow_op) => {
            make_expansion(move |call| {
                call.map_ints_to_pair(2, &mut |legalizer, args| {
                    let (result, overflowed) = overflow::compute_with_overflow(legalizer, op, signed, args[0], args[1]);
                    [result, Int::from_limb(overflowed, 1)]
                })
            })
        }
        _ => {
            let op = parse_reduction(name.strip_prefix("vector.reduce.")?)?;
            make_expansion(move |call| expand_reduction(call, op))
        }
    })
}

fn make_unary_expansion(compute: fn(&mut Legalizer, &Int) -> Int) -> Expansion {
    make_expansion(move |call| call.map_ints(1, &mut |legalizer, args| compute(legalizer, args[0])))
}

/// Returns the operation and its packed opcode.
fn parse_min_max(name: &str) -> Option<(Op, Opcode)> {
    Some(match name {
        "smin" => (Op::Min { signed: true }, Opcode::v_pk_min_i16),
        "smax" => (Op::Max { signed: true }, Opcode::v_pk_max_i16),
        "umin" => (Op::Min { signed: false }, Opcode::v_pk_min_u16),
        "umax" => (Op::Max { signed: false }, Opcode::v_pk_max_u16),
        _ => return None,
    })
}

/// Returns the operation of a name such as `sadd`, and whether it is signed.
fn parse_overflow_op(name: &str) -> Option<(OverflowOp, bool)> {
    let op = match name.strip_prefix(['s', 'u'])? {
        "add" => OverflowOp::Add,
        "sub" => OverflowOp::Sub,
        "mul" => OverflowOp::Mul,
        "shl" => OverflowOp::Shl,
        _ => return None,
    };
    Some((op, name.starts_with('s')))
}

fn parse_reduction(name: &str) -> Option<Op> {
    Some(match name {
        "add" => Op::Add,
        "mul" => Op::Mul,
        "and" => Op::And,
        "or" => Op::Or,
        "xor" => Op::Xor,
        _ => parse_min_max(name)?.0,
    })
}

fn expand_three_way_compare(call: &mut dyn Operation, signed: bool) -> Result<Legalized> {
    let bits = call.get_result_type()?.element.count_bits();
    call.map_ints(2, &mut |legalizer, args| {
        let order = integer::compare_three_way(legalizer, args[0], args[1], signed);
        integer::extend_or_truncate(legalizer, &Int::from_dword(order), bits, true)
    })
}

fn expand_saturating_op(call: &mut dyn Operation, op: OverflowOp, signed: bool) -> Result<Legalized> {
    let packed_opcodes = match op {
        OverflowOp::Add => Some([Opcode::v_pk_add_u16, Opcode::v_pk_add_i16]),
        OverflowOp::Sub => Some([Opcode::v_pk_sub_u16, Opcode::v_pk_sub_i16]),
        OverflowOp::Mul | OverflowOp::Shl => None,
    };
    let mods = Mods { clamp: true, ..Mods::default() };
    if let Some(opcodes) = packed_opcodes
        && let Some(result) = try_expand_packed_i16(call, opcodes[usize::from(signed)], mods, [0, 1])?
    {
        return Ok(result);
    }
    call.map_ints(2, &mut |legalizer, args| overflow::compute_saturating_op(legalizer, op, signed, args[0], args[1]))
}

fn expand_reduction(call: &mut dyn Operation, op: Op) -> Result<Legalized> {
    let is_boolean = call.get_result_type()?.element == ElementType::Int(1);
    let op = match op {
        _ if !is_boolean => op,
        Op::Add => Op::Xor,
        Op::Mul | Op::Min { signed: false } | Op::Max { signed: true } => Op::And,
        Op::Max { signed: false } | Op::Min { signed: true } => Op::Or,
        _ => op,
    };
    let elements = match is_boolean {
        true => call.get_elements(0)?.into_iter().map(|element| Int::from_limb(element, 1)).collect(),
        false => call.get_int_elements(0)?,
    };
    let legalizer = call.legalizer();
    let result = elements[1..].iter().fold(elements[0].clone(), |accumulator, element| match op {
        Op::Add => integer::add(legalizer, &accumulator, element),
        Op::Mul => integer::mul(legalizer, &accumulator, element),
        Op::Min { .. } | Op::Max { .. } => integer::build_min_max(legalizer, op, &accumulator, element),
        _ => integer::apply_bitwise_op(legalizer, op, &accumulator, element),
    });
    Ok(Legalized::Registers(result.limbs))
}

//! `bdce`: bit-tracking dead code elimination, after LLVM's DemandedBits analysis and BDCE pass.
//!
//! Removes masks, halves of 64-bit operations and dwords of loads that only define bits which no user reads.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::PendingRewrites;
use crate::ir::{Access, AddressSpace, Builder, Function, Node, Op, Ty, Value, get_bit_width, make_low_mask};
use crate::target::{Flags, Form};

const ALL_BITS: u64 = u64::MAX;
const LOW_DWORD: u64 = 0xffff_ffff;

/// The mask of the demanded bits of each value, or of the demanded dwords if the value is wider than `B64`.
pub struct DemandedBits(SecondaryMap<Value, u64>);

pub fn compute_demanded_bits(function: &mut Function, rewrites: &mut PendingRewrites) {
    let dominators = function.require_dominators();
    let mut masks = SecondaryMap::with_capacity(function.nodes.len());
    masks.resize(function.nodes.len());
    for data in function.blocks.values() {
        let phi_args = data.phis.iter().flat_map(|&phi| function[phi].args.iter().copied());
        phi_args.chain(data.terminator.get_condition()).for_each(|value| masks[value] = ALL_BITS);
    }
    for &value in dominators.preorder().iter().flat_map(|&block| &function.blocks[block].body).rev() {
        let node = &function[value];
        masks[value] &= make_low_mask(get_bit_width(node.ty));
        for (arg_index, &arg) in node.args.iter().enumerate() {
            masks[arg] |= compute_argument_mask(function, node, arg_index, masks[value]);
        }
    }
    rewrites.demanded_bits = Some(DemandedBits(masks));
}

impl DemandedBits {
    /// Returns a lower-cost value that equals `value` in its demanded bits.
    pub fn narrow_node(&self, builder: &mut Builder, value: Value) -> Option<Value> {
        let (node, mask) = (&builder.function[value], self.0[value]);
        match (node.op, node.ty) {
            (Op::Load(access), Ty::Dwords(2..)) => narrow_load(builder, value, access, mask),
            (_, Ty::B32) if mask != LOW_DWORD => {
                Some(builder.simplify_demanded_bits(value, mask)).filter(|&simplified| simplified != value)
            }
            (_, Ty::B64) if mask >> 32 == 0 => {
                let low = build_low_half(builder, value)?;
                Some(builder.extend_to_b64(low, false))
            }
            (_, Ty::B64) if mask & LOW_DWORD == 0 => {
                let dwords = [builder.const_dword(0), build_high_half(builder, value)?];
                Some(builder.reg_sequence(&dwords))
            }
            _ => None,
        }
    }
}

/// The bits of the argument at `arg_index` on which the bits `mask` of the result of `node` depend.
fn compute_argument_mask(function: &Function, node: &Node, arg_index: usize, mask: u64) -> u64 {
    let width = get_bit_width(node.ty);
    let get_constant = || function.get_constant(node.args[1]);
    // A carry propagates from every bit below the highest demanded one.
    let carry_mask = make_low_mask(64 - mask.leading_zeros());
    let compute_field_mask = |offset: u32, bit_count: u32, signed: bool| {
        let needs_sign = signed && mask & !make_low_mask(bit_count) != 0;
        (mask & make_low_mask(bit_count) | u64::from(needs_sign) << (bit_count - 1)) << offset
    };
    match (&node.op, arg_index) {
        (Op::Extract(dword), _) if function[node.args[0]].ty.count_dwords() <= 2 => mask << (32 * dword),
        (Op::Extract(dword), _) if *dword < 64 => 1 << dword,
        (Op::RegSequence, _) if node.ty == Ty::B64 => mask >> (32 * arg_index) & LOW_DWORD,
        (Op::Add | Op::Sub | Op::Mul, _) => carry_mask,
        (Op::And, 0) => mask & get_constant().unwrap_or(ALL_BITS),
        (Op::And | Op::Or | Op::Xor, _) | (Op::Select, 1..) => mask,
        (Op::Shl | Op::Shr { .. }, 1) | (Op::FunnelShr, 2) => u64::from(width - 1),
        (Op::Shl, _) => get_constant().map_or(carry_mask, |amount| mask >> (amount as u32 % width)),
        (Op::Shr { signed }, _) => get_constant().map_or(ALL_BITS, |amount| {
            compute_field_mask(amount as u32 % width, width - amount as u32 % width, *signed)
        }),
        (Op::BitField { offset, width, signed }, _) => compute_field_mask((*offset).into(), (*width).into(), *signed),
        (Op::Pack16, _) => mask >> (16 * arg_index) & 0xffff,
        (Op::Store(access), _) if access.bytes < 4 && arg_index + 1 == node.args.len() => {
            make_low_mask(8 * u32::from(access.bytes))
        }
        (Op::Valu(opcode, mods), 0..3) if matches!(mods.form, Form::E64 | Form::E32) && mods.op_sel == 0 => {
            let info = opcode.info();
            let reads_low_half = info.src[arg_index].bits() == 16 && !info.has_flag(Flags::TIED | Flags::PRESERVES_DST);
            if reads_low_half { 0xffff } else { ALL_BITS }
        }
        _ => ALL_BITS,
    }
}

/// Returns `amount` if it is a constant by which a `B64` shift moves bits between the halves.
fn get_crossing_amount(builder: &Builder, amount: Value) -> Option<u32> {
    builder.get_constant(amount).map(|amount| amount as u32).filter(|amount| (1..32).contains(amount))
}

fn build_low_half(builder: &mut Builder, value: Value) -> Option<Value> {
    let op = builder.function[value].op;
    let [a, b] = builder.match_op(value, op)?;
    Some(match op {
        Op::Add | Op::Sub => {
            let [a, b] = [a, b].map(|operand| builder.extract(operand, 0));
            builder.build_binary(op, a, b)
        }
        Op::MulWide { .. } => builder.mul(a, b),
        Op::Shl if builder.get_known_bits(b).get_max_value() < 32 => {
            let low = builder.extract(a, 0);
            builder.shl(low, b)
        }
        Op::Shr { .. } => {
            let (amount, [low, high]) = (get_crossing_amount(builder, b)?, builder.split_halves(a));
            builder.funnel_shr(high, low, amount)
        }
        _ => return None,
    })
}

fn build_high_half(builder: &mut Builder, value: Value) -> Option<Value> {
    let op = builder.function[value].op;
    let [a, b] = builder.match_op(value, op)?;
    Some(match op {
        Op::MulWide { signed } => builder.build_binary(Op::MulHigh { signed }, a, b),
        Op::Shl => {
            let (amount, [low, high]) = (get_crossing_amount(builder, b)?, builder.split_halves(a));
            builder.funnel_shr(high, low, 32 - amount)
        }
        Op::Shr { .. } => {
            let (amount, high) = (get_crossing_amount(builder, b)?, builder.extract(a, 1));
            builder.build_binary(op, high, amount)
        }
        _ => return None,
    })
}

/// Narrows the load `value` if `mask` demands at most two consecutive dwords of it.
fn narrow_load(builder: &mut Builder, value: Value, access: Access, mask: u64) -> Option<Value> {
    let dword_count = u32::from(access.bytes / 4);
    let used_dwords = match dword_count {
        2 => u64::from(mask & LOW_DWORD != 0) | u64::from(mask > LOW_DWORD) << 1,
        _ => mask & make_low_mask(dword_count),
    };
    let first_used_index = used_dwords.trailing_zeros();
    let used_count = used_dwords.checked_ilog2()? + 1 - first_used_index;
    let is_splittable = !access.is_ordered() && access.space != AddressSpace::Buffer && access.stride == 0;
    if used_count > 2 || used_count == dword_count || !is_splittable {
        return None;
    }
    let narrow_access = Access {
        bytes: 4 * used_count as u8,
        align: access.align.min(1 << (4 * first_used_index).trailing_zeros().min(7)),
        offset: access.offset.checked_add(4 * first_used_index as i32)?,
        ..access
    };
    let address = builder.function[value].args[0];
    let load = builder.build_node(Op::Load(narrow_access), Ty::Dwords(used_count as u8), &[address]);
    let build_dword = |index: u32| match index.checked_sub(first_used_index).filter(|&index| index < used_count) {
        Some(index) => builder.extract(load, index as usize),
        None => builder.const_dword(0),
    };
    let dwords: SmallVec<Value, 4> = (0..dword_count).map(build_dword).collect();
    Some(builder.reg_sequence(&dwords))
}

//! `fold-offsets`: moves the constant part of each address into the offset of its access, so that adjacent accesses
//! share one base. Compare LLVM's SeparateConstOffsetFromGEP.
//!
//! An offset may then be out of range, or a private base negative. `legalize-offsets` corrects both after
//! vectorization.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::rewriter::{NodeAction, rewrite_function};
use crate::ir::{AddressSpace, Builder, Dominators, Function, Op, Preserved, Ty, Value, get_bit_width, sign_extend};
use crate::statistics::Statistics;
use crate::target::{Opcode, Subtarget};

/// A value as the wrapping sum `base + constant`.
#[derive(Clone, Copy)]
struct Decomposition {
    base: Value,
    constant: i64,
}

pub fn fold_offsets(function: &mut Function, target: &Subtarget, statistics: &mut Statistics) -> Preserved {
    let dominators = function.require_dominators();
    let address_values = find_address_arithmetic(function, &dominators);
    let (mut decompositions, mut folded_count) = (Decompositions(SecondaryMap::new()), 0);
    function.with_builder(|builder| {
        rewrite_function(builder, &dominators, |builder, value| {
            if address_values.contains(value)
                && let Some(decomposition) = decompositions.decompose_node(builder, value)
            {
                // The base is built at the position of the value, so it has the same loop invariance and dominates the
                // same uses.
                let node = builder.function[value].clone();
                let rebuilt = builder.build_node(node.op, node.ty, &node.args);
                decompositions.0[rebuilt] = Some(decomposition);
                return NodeAction::Replace(rebuilt);
            }
            folded_count += usize::from(
                decompositions.fold_into_access(builder, target, value).is_some_and(|constant| constant != 0),
            );
            NodeAction::Keep
        });
    });
    statistics.add("offsets folded", folded_count);
    Preserved::CanonicalCfg
}

/// The index of the argument to which the offset of an access is added.
fn get_address_index(space: AddressSpace) -> usize {
    usize::from(space == AddressSpace::Buffer)
}

fn find_address_arithmetic(function: &Function, dominators: &Dominators) -> EntitySet<Value> {
    let mut address_values = EntitySet::with_capacity(function.nodes.len());
    for &value in dominators.preorder().iter().flat_map(|&block| &function.blocks[block].body).rev() {
        let node = &function[value];
        let args = match &node.op {
            Op::Add | Op::Sub if address_values.contains(value) => &node.args[..],
            Op::Or | Op::Shl | Op::Mul | Op::Mul24 { .. } | Op::MulWide { .. } | Op::RegSequence
                if address_values.contains(value) =>
            {
                &node.args[..1]
            }
            op => op.get_access().map_or(&[][..], |access| &node.args[get_address_index(access.space)..][..1]),
        };
        for &arg in args {
            address_values.insert(arg);
        }
    }
    address_values
}

struct Decompositions(SecondaryMap<Value, Option<Decomposition>>);

impl Decompositions {
    fn get_decomposition(&self, builder: &mut Builder, value: Value) -> Decomposition {
        let ty = builder.get_type(value);
        match builder.get_constant(value) {
            Some(bits) => {
                Decomposition { base: builder.constant(ty, 0), constant: sign_extend(bits, get_bit_width(ty)) }
            }
            None => self.0[value].unwrap_or(Decomposition { base: value, constant: 0 }),
        }
    }

    /// Returns the decomposition of the dword `value` if its sum cannot wrap, so that it commutes with extension.
    fn get_non_wrapping_decomposition(
        &self,
        builder: &mut Builder,
        value: Value,
        signed: bool,
    ) -> Option<Decomposition> {
        let decomposition = self.0[value]?;
        let known = builder.get_known_bits(decomposition.base);
        let ((min, max), range) = match signed {
            true => (known.get_signed_range(), i64::from(i32::MIN)..=i32::MAX.into()),
            false => ((known.ones as i64, known.get_max_value() as i64), 0..=u32::MAX.into()),
        };
        [min, max].iter().all(|bound| range.contains(&(bound + decomposition.constant))).then_some(decomposition)
    }

    fn decompose_node(&self, builder: &mut Builder, value: Value) -> Option<Decomposition> {
        let node = &builder.function[value];
        let (op, ty) = (node.op, node.ty);
        let [a, b] = *node.args else { return None };
        let (base, constant) = match op {
            Op::Or if builder.get_constant(b)? & builder.get_known_bits(a).get_max_value() != 0 => return None,
            Op::Add | Op::Sub | Op::Or => {
                let (a, b) = (self.get_decomposition(builder, a), self.get_decomposition(builder, b));
                match op {
                    _ if a.constant == 0 && b.constant == 0 => return None,
                    Op::Sub => (builder.sub(a.base, b.base), a.constant.wrapping_sub(b.constant)),
                    _ => (builder.add(a.base, b.base), a.constant.wrapping_add(b.constant)),
                }
            }
            Op::Shl => {
                let (amount, a) = (builder.get_constant(b)? as u32 % get_bit_width(ty), self.0[a]?);
                (builder.shl(a.base, b), a.constant << amount)
            }
            Op::Mul | Op::Mul24 { .. } => {
                let (factor, a) = (builder.get_constant(b)? as i64, self.0[a]?);
                (builder.mul(a.base, b), a.constant.wrapping_mul(factor))
            }
            Op::MulWide { signed } => {
                let (bits, a) = (builder.get_constant(b)?, self.get_non_wrapping_decomposition(builder, a, signed)?);
                let factor = if signed { sign_extend(bits, 32) } else { bits as i64 };
                (builder.mul_wide(a.base, b, signed), a.constant.wrapping_mul(factor))
            }
            Op::RegSequence if builder.match_op_with_constant(b, Op::Shr { signed: true }) == Some((a, 31)) => {
                let a = self.get_non_wrapping_decomposition(builder, a, true)?;
                (builder.extend_to_b64(a.base, true), a.constant)
            }
            Op::RegSequence => {
                let a = self.get_non_wrapping_decomposition(builder, a, false)?;
                (builder.reg_sequence(&[a.base, b]), a.constant)
            }
            _ => return None,
        };
        Some(Decomposition { base, constant: sign_extend(constant as u64, get_bit_width(ty)) })
    }

    /// If `value` is an access, returns the constant that was moved from its address to its offset.
    fn fold_into_access(&self, builder: &mut Builder, target: &Subtarget, value: Value) -> Option<i64> {
        let space = builder.function[value].op.get_access()?.space;
        let address = builder.function[value].args[get_address_index(space)];
        let Decomposition { base, constant } = match space {
            // The hardware checks the sum of the two offsets against the size of the buffer, without wrapping it.
            AddressSpace::Buffer => self
                .get_non_wrapping_decomposition(builder, address, false)
                .filter(|decomposition| target.is_legal_offset(Opcode::buffer_load_dword, decomposition.constant))?,
            _ if builder.get_type(address) == Ty::B64 => self.0[address]?,
            _ => self.get_decomposition(builder, address),
        };
        let node = &mut builder.function.nodes[value];
        let access = node.op.get_access_mut()?;
        access.offset = i32::try_from(constant).ok()?.checked_add(access.offset)?;
        node.args[get_address_index(space)] = base;
        Some(constant)
    }
}

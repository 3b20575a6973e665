//! Packed (`v_pk_*`) instructions, which operate on two vector elements at once.

use super::{Legalizer, Parts};
use crate::ir::{FloatWidth, Op, Ty, Value};
use crate::target::{Mods, Opcode};

/// A source register or register pair, and for each of the two elements whether it is in the high half.
struct Source {
    value: Value,
    reads_high: [bool; 2],
}

/// Applies `opcode` to pairs of elements of `operands`. Returns the registers of the result.
pub fn build_packed_op(legalizer: &mut Legalizer, opcode: Opcode, mods: Mods, operands: &[Parts]) -> Parts {
    let source_type = opcode.info().src[0];
    let width = if source_type.dwords == 2 { FloatWidth::Single } else { FloatWidth::Half };
    let element_count = operands[0].len();
    let mut registers = Parts::new();
    for first_index in (0..element_count).step_by(2) {
        let (mut mods, mut args) = (mods, Parts::new());
        for (source_index, elements) in operands.iter().enumerate() {
            let mut pair = [elements[first_index], elements[(first_index + 1).min(element_count - 1)]];
            for (element, negations) in pair.iter_mut().zip([&mut mods.neg, &mut mods.abs]) {
                if let Some([inner]) =
                    legalizer.match_op(*element, Op::FloatNeg(width)).filter(|_| source_type.is_float())
                {
                    *element = inner;
                    *negations ^= 1 << source_index;
                }
            }
            let source = if width == FloatWidth::Single {
                build_dword_pair(legalizer, pair)
            } else {
                build_half_pair(legalizer, pair)
            };
            mods.op_sel |= u8::from(source.reads_high[0]) << source_index;
            mods.op_sel_hi |= u8::from(source.reads_high[1]) << source_index;
            args.push(source.value);
        }
        let result = legalizer.valu_with_mods(opcode, mods, &args);
        registers.extend(legalizer.split_dwords(result).into_iter().take(element_count - first_index));
    }
    registers
}

fn build_half_pair(legalizer: &mut Legalizer, pair: [Value; 2]) -> Source {
    let [(low, first_reads_high), (high, second_reads_high)] = pair.map(|element| {
        let element = legalizer.simplify_demanded_bits(element, 0xffff);
        match legalizer.match_op_with_constant(element, Op::Shr { signed: false }) {
            Some((dword, 16)) => (dword, true),
            _ => (element, false),
        }
    });
    if low != high {
        return Source { value: legalizer.pack16(pair[0], pair[1]), reads_high: [false, true] };
    }
    let value = if legalizer.get_constant(low).is_some() { legalizer.and(low, 0xffff) } else { low };
    Source { value, reads_high: [first_reads_high, second_reads_high] }
}

fn build_dword_pair(legalizer: &mut Legalizer, pair: [Value; 2]) -> Source {
    let [first, second] = pair.map(|element| match legalizer.function[element].op {
        Op::Extract(index) => Some((legalizer.function[element].args[0], usize::from(index))),
        _ => None,
    });
    // Elements that already share an aligned register pair need no copy.
    if let (Some((tuple_value, first)), Some((other, second))) = (first, second)
        && tuple_value == other
        && first / 2 == second / 2
        && first | 1 < legalizer.get_type(tuple_value).count_dwords()
    {
        let parts = [first & !1, first | 1].map(|index| legalizer.extract(tuple_value, index));
        return Source { value: legalizer.reg_sequence(&parts), reads_high: [first % 2 == 1, second % 2 == 1] };
    }
    if pair[0] != pair[1] {
        return Source { value: legalizer.reg_sequence(&pair), reads_high: [false, true] };
    }
    let padding =
        if legalizer.get_constant(pair[0]).is_some() { legalizer.const_dword(0) } else { legalizer.undef(Ty::B32) };
    Source { value: legalizer.reg_sequence(&[pair[0], padding]), reads_high: [false, false] }
}

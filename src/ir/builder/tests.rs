//! Checks the builder's rules and known bits against direct evaluation.

use cranelift_entity::SecondaryMap;

use super::*;
use crate::ir::known_bits::sign_extend;
use crate::ir::{Input, Predicate};

struct Random(u64);

impl Random {
    fn generate_u64(&mut self) -> u64 {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        self.0
    }

    fn generate_index(&mut self, bound: usize) -> usize {
        (self.generate_u64() >> 20) as usize % bound
    }

    fn choose_element<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.generate_index(choices.len())]
    }

    /// A constant of a kind that the simplification rules match.
    fn generate_bits(&mut self) -> u64 {
        let (shift, width) = (self.generate_index(32) as u32, self.generate_index(33) as u32);
        let random_bits = self.generate_u64();
        let (boundary_value, byte_shift) =
            (self.choose_element(&[0, 1, 16, 31, 32, 0xffff, u64::MAX]), 8 * self.generate_index(4) as u64);
        self.choose_element(&[
            random_bits,
            shift.into(),
            1 << shift,
            make_low_mask(width),
            make_low_mask(width) << shift,
            boundary_value,
            boundary_value,
            byte_shift,
        ])
    }

    fn generate_operation(&mut self) -> (Op, Ty, Vec<Ty>) {
        use Predicate::*;
        let (signed, arithmetic_type) =
            (self.generate_index(2) == 0, self.choose_element(&[Ty::B32, Ty::B32, Ty::B64]));
        let logical_type = self.choose_element(&[Ty::B32, Ty::B32, Ty::B32, Ty::Bool]);
        let offset = self.generate_index(32) as u8 & self.choose_element(&[0, 24, 31]);
        let width =
            1 + (self.generate_index(32 - usize::from(offset)) as u8 | self.choose_element(&[0, 7])).min(31 - offset);
        let dword_ops = [Op::Mul, Op::MulHigh { signed }, Op::Pack16, Op::Min { signed }, Op::Max { signed }];
        match self.generate_index(16) {
            0 | 1 => (self.choose_element(&[Op::Add, Op::Sub]), arithmetic_type, vec![arithmetic_type; 2]),
            2..=4 => (self.choose_element(&[Op::And, Op::Or, Op::Xor]), logical_type, vec![logical_type; 2]),
            5..=7 => {
                (self.choose_element(&[Op::Shl, Op::Shr { signed }]), arithmetic_type, vec![arithmetic_type, Ty::B32])
            }
            8 | 9 => (self.choose_element(&dword_ops), Ty::B32, vec![Ty::B32; 2]),
            10 => (
                self.choose_element(&[Op::RegSequence, Op::RegSequence, Op::MulWide { signed }]),
                Ty::B64,
                vec![Ty::B32; 2],
            ),
            11 => (Op::BitField { offset, width, signed }, Ty::B32, vec![Ty::B32]),
            12 => (
                Op::Compare(self.choose_element(&[Eq, Ne, LtU, LeU, GtU, GeU, LtS, LeS, GtS, GeS])),
                Ty::Bool,
                vec![arithmetic_type; 2],
            ),
            13 => (Op::Select, logical_type, vec![Ty::Bool, logical_type, logical_type]),
            14 => (Op::Extract(signed.into()), Ty::B32, vec![Ty::B64]),
            _ if signed => (Op::FunnelShr, Ty::B32, vec![Ty::B32; 3]),
            _ => (self.choose_element(&[Op::PopCount, Op::LeadingZeros, Op::TrailingZeros]), Ty::B32, vec![Ty::B32]),
        }
    }
}

fn evaluate_node(function: &Function, op: &Op, ty: Ty, args: &[Value], values: &SecondaryMap<Value, u64>) -> u64 {
    let bits = std::array::from_fn(|index| args.get(index).map_or(0, |&arg| values[arg]));
    evaluate_op(op, ty, function[args[0]].ty, bits).unwrap()
}

#[test]
fn simplified_nodes_and_known_bits_agree_with_evaluation() {
    let mut random = Random(1);
    for _ in 0..20_000 {
        let mut function = Function::default();
        let mut builder = Builder::new(&mut function);
        let mut pool: Vec<_> =
            (0..3).map(|axis| builder.build_node(Op::Input(Input::WorkGroupId(axis)), Ty::B32, &[])).collect();
        let mut requested_nodes = Vec::new();
        for _ in 0..24 {
            let (op, ty, arg_types) = random.generate_operation();
            let choose_argument = |(index, &ty): (usize, &Ty)| {
                let recent_values: Vec<_> =
                    pool.iter().rev().copied().filter(|&value| builder.get_type(value) == ty).take(3).collect();
                let is_constant =
                    recent_values.is_empty() || random.generate_index(if index == 0 { 10 } else { 2 }) == 0;
                if is_constant {
                    builder.constant(ty, random.generate_bits())
                } else {
                    random.choose_element(&recent_values)
                }
            };
            let args: Vec<_> = arg_types.iter().enumerate().map(choose_argument).collect();
            let value = builder.build_node(op, ty, &args);
            assert_eq!(builder.get_type(value), ty);
            pool.extend(builder.get_constant(value).is_none().then_some(value));
            requested_nodes.push((op, ty, args, value));
        }
        for _ in 0..4 {
            let mut values = SecondaryMap::new();
            for (value, node) in &builder.function.nodes {
                let bits = match node.op {
                    Op::Const(bits) => bits,
                    Op::Input(_) => random.generate_bits() & 0xffff_ffff,
                    _ => evaluate_node(builder.function, &node.op, node.ty, &node.args, &values),
                };
                values[value] = bits;
                let (known, signed_value) = (builder.get_known_bits(value), sign_extend(bits, get_bit_width(node.ty)));
                let (min, max) = known.get_signed_range();
                let is_consistent =
                    bits & known.zeros == 0 && !bits & known.ones == 0 && (min..=max).contains(&signed_value);
                assert!(is_consistent, "{value} is {bits:#x}, not {known:x?}, in\n{}", builder.function);
            }
            for (op, ty, args, value) in &requested_nodes {
                let expected = evaluate_node(builder.function, op, *ty, args, &values);
                assert_eq!(values[*value], expected, "{op:?} of {args:?} became {value} in\n{}", builder.function);
            }
        }
    }
}

#[test]
fn idioms_simplify_to_single_operations() {
    let mut function = Function::default();
    let mut builder = Builder::new(&mut function);
    let x = builder.build_node(Op::Input(Input::WorkGroupId(0)), Ty::B32, &[]);
    let work_item_id = builder.build_node(Op::Input(Input::WorkItemId(0)), Ty::B32, &[]);

    let (shifted_left, shifted_right) = (builder.shl(x, 24), builder.lshr(x, 8));
    assert_eq!(builder.or(shifted_left, shifted_right), builder.funnel_shr(x, x, 8));
    let byte = builder.and(shifted_right, 0xff);
    assert_eq!(builder.function[byte].op, Op::BitField { offset: 8, width: 8, signed: false });
    let high = builder.lshr(x, 16);
    assert_eq!(builder.pack16(x, high), x);
    assert_eq!(builder.and(work_item_id, 0xffff), work_item_id);
    let product = builder.mul(work_item_id, byte);
    assert_eq!(builder.function[product].op, Op::Mul24 { signed: false });
    let wide = builder.extend_to_b64(x, true);
    assert_eq!(builder.compare(Predicate::LtS, wide, 5), builder.compare(Predicate::LtS, x, 5));
    assert_eq!(crate::ir::verify_function(builder.function), Ok(()));
}

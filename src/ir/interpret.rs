//! Interprets integer code for one lane, so that tests can check that a pass preserves semantics.

use std::collections::BTreeMap;

use cranelift_entity::{EntityRef, SecondaryMap};

use super::fold::evaluate_op;
use super::{Access, AddressSpace, Function, Input, Op, Terminator, Value, sign_extend};

/// Execution stops after this many volatile stores.
const MAX_TRACE_LENGTH: usize = 60;

/// The observable effects of an execution.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct ExecutionResult {
    /// The data of the volatile stores.
    pub trace: Vec<u32>,
    /// The bytes that were written, by space and address. Private memory is excluded.
    pub memory: BTreeMap<(u8, u64), u8>,
}

/// Memory starts with a fixed pattern. Panics if an access violates its alignment or `unclobbered` flag.
pub fn interpret_function(function: &Function, work_item: u32) -> ExecutionResult {
    let mut interpreter =
        Interpreter { function, work_item, values: SecondaryMap::new(), result: ExecutionResult::default() };
    let mut block = function.get_entry_block();
    while interpreter.result.trace.len() < MAX_TRACE_LENGTH {
        function.blocks[block]
            .body
            .iter()
            .for_each(|&value| interpreter.values[value] = interpreter.execute_node(value));
        let successor = match function.blocks[block].terminator {
            Terminator::Jump(target) => target,
            Terminator::Branch { condition, if_true, if_false } => {
                [if_false, if_true][interpreter.read_bits(condition) as usize]
            }
            Terminator::Return | Terminator::Unreachable => break,
        };
        let data = &function.blocks[successor];
        let pred_index = data.preds.iter().position(|&pred| pred == block).unwrap();
        let incoming: Vec<_> =
            data.phis.iter().map(|&phi| interpreter.read_dwords(function[phi].args[pred_index])).collect();
        data.phis.iter().zip(incoming).for_each(|(&phi, dwords)| interpreter.values[phi] = dwords);
        block = successor;
    }
    interpreter.result.memory.retain(|&(space, _), _| space != AddressSpace::Private as u8);
    interpreter.result
}

struct Interpreter<'f> {
    function: &'f Function,
    work_item: u32,
    values: SecondaryMap<Value, Vec<u32>>,
    result: ExecutionResult,
}

fn split_dwords(bits: u64) -> Vec<u32> {
    vec![bits as u32, (bits >> 32) as u32]
}

impl Interpreter<'_> {
    fn read_dwords(&self, value: Value) -> Vec<u32> {
        match self.function[value].op {
            Op::Const(bits) => split_dwords(bits),
            Op::Undef => split_dwords(0),
            _ => self.values[value].clone(),
        }
    }

    fn read_bits(&self, value: Value) -> u64 {
        let dwords = self.read_dwords(value);
        u64::from(dwords[0]) | u64::from(dwords.get(1).copied().unwrap_or(0)) << 32
    }

    fn execute_node(&mut self, value: Value) -> Vec<u32> {
        let node = &self.function[value];
        match node.op {
            Op::Input(Input::WorkItemId(_)) => vec![self.work_item],
            Op::Input(_) => split_dwords(1 << 40),
            Op::StackAddress(slot) => vec![(slot.index() as u32) << 12],
            Op::Extract(index) => vec![self.read_dwords(node.args[0])[usize::from(index)]],
            Op::RegSequence => node.args.iter().map(|&arg| self.read_dwords(arg)[0]).collect(),
            Op::Load(access) => self.execute_load(&access, node.args[0]),
            Op::Store(access) => {
                let data = self.read_dwords(node.args[1]);
                self.result.trace.extend(access.volatile.then_some(data[0]));
                let addresses = self.compute_byte_addresses(&access, node.args[0]);
                self.result.memory.extend(addresses.into_iter().zip(data.iter().flat_map(|dword| dword.to_le_bytes())));
                Vec::new()
            }
            Op::Fence { .. } | Op::ScalarIntrinsic(..) => Vec::new(),
            op => {
                let args = std::array::from_fn(|index| node.args.get(index).map_or(0, |&arg| self.read_bits(arg)));
                split_dwords(evaluate_op(&op, node.ty, self.function[node.args[0]].ty, args).unwrap())
            }
        }
    }

    fn execute_load(&self, access: &Access, base: Value) -> Vec<u32> {
        let read_byte = |address: (u8, u64)| {
            let written = self.result.memory.get(&address);
            assert!(written.is_none() || !access.unclobbered, "{access:?} reads a byte that was written");
            written.copied().unwrap_or((address.1.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8)
        };
        let read_dword = |addresses: &[(u8, u64)]| {
            let bits = addresses.iter().rev().fold(0, |bits, &address| bits << 8 | u64::from(read_byte(address)));
            if access.signed { sign_extend(bits, 8 * addresses.len() as u32) as u32 } else { bits as u32 }
        };
        self.compute_byte_addresses(access, base).chunks(4).map(read_dword).collect()
    }

    fn compute_byte_addresses(&self, access: &Access, base: Value) -> Vec<(u8, u64)> {
        let base = self.read_bits(base);
        assert!(access.space != AddressSpace::Private || base < 1 << 31, "{access:?} has a negative base");
        let sum = base.wrapping_add_signed(access.offset.into());
        let start =
            if matches!(access.space, AddressSpace::Local | AddressSpace::Private) { sum & 0xffff_ffff } else { sum };
        assert_eq!(start % u64::from(access.align), 0, "{access:?} is misaligned");
        let half_size = u64::from(access.bytes / 2);
        let gap = u64::from(access.stride).saturating_sub(half_size);
        let get_address =
            |byte| (access.space as u8, start.wrapping_add(if byte < half_size { byte } else { byte + gap }));
        (0..access.bytes.into()).map(get_address).collect()
    }
}

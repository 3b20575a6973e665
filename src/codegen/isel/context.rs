//! The interface that all selection components share: the IR and its analyses, the value map and the emitter.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::banks::find_vector_values;
use super::dwords::{Dword, Dwords, ValueMap, make_const_mask, make_fixed};
use super::emitter::Emitter;
use crate::ir::{Block, Function, Op, Ty, Uniformity, UseLists, Value};
use crate::mir;
use crate::target::{Bank, LaneMask, Opcode, Subtarget};

pub struct SelectionContext<'a> {
    pub function: &'a Function,
    pub uniformity: &'a Uniformity,
    pub users: &'a UseLists,
    pub target: &'a Subtarget,
    pub lane_mask: &'static LaneMask,
    pub emitter: Emitter<'a>,
    /// The block that is being selected.
    pub block: Block,
    values: ValueMap<'a>,
    vector_values: EntitySet<Value>,
    /// For each block that has a control-equivalent dominator, the outermost such dominator.
    control_leaders: SecondaryMap<Block, Option<Block>>,
}

impl<'a> SelectionContext<'a> {
    pub fn new(function: &'a Function, uniformity: &'a Uniformity, users: &'a UseLists, target: &'a Subtarget) -> Self {
        let mut control_leaders: SecondaryMap<Block, Option<Block>> = SecondaryMap::new();
        for &block in &uniformity.cfg.order {
            if let Some(dominator) = uniformity.control_equivalent_dominators[block] {
                control_leaders[block] = control_leaders[dominator].or(Some(dominator));
            }
        }
        SelectionContext {
            function,
            uniformity,
            users,
            target,
            lane_mask: target.lane_mask(),
            emitter: Emitter::new(target, function.nodes.len()),
            block: function.get_entry_block(),
            values: ValueMap::new(function, target.lane_mask()),
            vector_values: find_vector_values(function, uniformity, users, target),
            control_leaders,
        }
    }

    /// Records `dwords` as the result of `value`, and assigns its label to their registers.
    pub fn define_value(&mut self, value: Value, dwords: &[Dword]) {
        self.values.insert(value, dwords);
        if let Some(label) = self.function.labels.get(value) {
            self.emitter.label_dwords(dwords, label);
        }
    }

    pub fn get_dwords(&self, value: Value) -> Dwords {
        self.values.get(value)
    }

    /// Returns the lane mask that is the second result of `value`.
    pub fn get_flag(&self, value: Value) -> Dwords {
        self.values.get_flag(value)
    }

    pub fn get_exec(&self) -> Dwords {
        make_fixed(self.lane_mask.exec)
    }

    pub fn get_empty_mask(&self) -> Dwords {
        make_const_mask(self.lane_mask, false)
    }

    /// Returns whether `value` is in VGPRs, or is a boolean that a vector instruction computes.
    pub fn is_vector(&self, value: Value) -> bool {
        self.vector_values.contains(value)
    }

    pub fn is_divergent(&self, value: Value) -> bool {
        self.uniformity.divergent.contains(value)
    }

    /// Returns whether `value` is defined in the current block.
    pub fn is_local(&self, value: Value) -> bool {
        self.users.get_defining_block(value) == Some(self.block)
    }

    /// Returns the first block in the layout that always executes with the same EXEC as `block`.
    pub fn get_control_leader(&self, block: Block) -> Block {
        self.control_leaders[block].unwrap_or(block)
    }

    /// Emits the ALU instruction `op` on `sources`, and returns its first result.
    pub fn emit_on_values<const N: usize>(&mut self, op: Opcode, sources: [Value; N]) -> Dwords {
        self.emitter.emit_op(op, sources.map(|source| self.values.get(source)))
    }

    /// Returns `value` in SGPRs or constants, reading any VGPR from the first active lane.
    pub fn read_first_lane(&mut self, value: Value) -> Dwords {
        let dwords = self.get_dwords(value);
        let read_dword = |dword: Dword| match self.emitter.get_bank(dword) {
            Some(Bank::Vgpr) => self.emitter.emit_op(Opcode::v_readfirstlane_b32, [Dwords::from([dword])])[0],
            _ => dword,
        };
        dwords.into_iter().map(read_dword).collect()
    }

    /// Returns the dwords of `value` in a form that can be copied to `bank`.
    pub fn read_for_bank(&mut self, value: Value, bank: Bank) -> Dwords {
        if bank == Bank::Sgpr { self.read_first_lane(value) } else { self.get_dwords(value) }
    }

    /// Returns the one-dword `value` in a register of `bank`, for a precolored operand. A copy bypasses the copy cache,
    /// so that it can be allocated to the operand's register.
    pub fn get_or_copy_unshared(&mut self, value: Value, bank: Bank) -> mir::Value {
        let dwords = self.read_for_bank(value, bank);
        match dwords[0] {
            Dword::Value(register) if self.emitter.get_bank(dwords[0]) == Some(bank) => register,
            _ => self.emitter.emit_copy(&dwords, bank)[0],
        }
    }

    /// Returns the first two arguments of `value`, if its operation is `op` and it becomes dead when it is folded into
    /// its single user in the current block. A single argument is returned twice.
    pub fn match_foldable(&self, value: Value, op: Op) -> Option<[Value; 2]> {
        let node = &self.function[value];
        let is_foldable = node.op == op && self.users.count_uses(value) == 1 && self.is_local(value);
        is_foldable.then(|| [node.args[0], node.args[node.args.len().min(2) - 1]])
    }

    /// Returns `x` if `value` is the bitwise complement of `x`.
    pub fn match_not(&self, value: Value) -> Option<Value> {
        let node = &self.function[value];
        let all_ones = if node.ty == Ty::Bool { 1 } else { u32::MAX.into() };
        (node.op == Op::Xor && self.function.get_constant(node.args[1]) == Some(all_ones)).then(|| node.args[0])
    }

    /// Returns a dword that contains the low 16 bits of `value`, and whether they are its high half.
    pub fn match_half(&self, value: Value) -> (Dwords, bool) {
        let node = &self.function[value];
        let is_high = match node.op {
            Op::Shr { .. } => node.ty.count_dwords() == 1 && self.function.get_constant(node.args[1]) == Some(16),
            Op::BitField { offset, width, .. } => offset == 16 && width == 16,
            _ => false,
        };
        (self.get_dwords(if is_high { node.args[0] } else { value }), is_high)
    }
}

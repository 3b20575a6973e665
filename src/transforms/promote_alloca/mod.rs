//! `promote-alloca`: replaces stack slots by SSA values, one for each dword. A variable index becomes a tree of
//! selects. Compare LLVM's SROA and AMDGPUPromoteAlloca.

mod analysis;
mod ssa_builder;

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;

use self::analysis::{PromotionPlan, SlotOffsets, plan_promotion};
use self::ssa_builder::{SsaBuilder, Variable};
use super::rewriter::{NodeAction, Rewriter};
use crate::ir::{Access, Builder, Dominators, Function, Op, Predicate, Preserved, RegisterLimits, Replacements};
use crate::ir::{StackSlot, Value, make_low_mask};
use crate::statistics::Statistics;

/// Leaves dead and trivial phis.
pub fn promote_allocas(function: &mut Function, limits: RegisterLimits, statistics: &mut Statistics) -> Preserved {
    if function.stack_slots.is_empty() {
        return Preserved::All;
    }
    let dominators = function.require_dominators();
    function.with_builder(|builder| {
        let Some(plan) = plan_promotion(builder, &dominators, limits) else { return Preserved::All };
        statistics.add("stack slots promoted", plan.slots.len());
        promote_slots(builder, &dominators, plan);
        // The return block may now contain phis, which is not canonical.
        Preserved::Dominators
    })
}

fn promote_slots(
    builder: &mut Builder,
    dominators: &Dominators,
    PromotionPlan { slots, access_offsets }: PromotionPlan,
) {
    let mut first_variables = SecondaryMap::<StackSlot, Option<usize>>::new();
    let mut variable_count = 0;
    for slot in slots {
        first_variables[slot] = Some(variable_count);
        variable_count += builder.function.stack_slots[slot].size.div_ceil(4) as usize;
    }
    let find_promoted_access =
        |value: &Value| access_offsets.get(value).and_then(|offsets| Some((offsets, first_variables[offsets.slot]?)));
    let mut variables = SsaBuilder::new(variable_count, builder, dominators);
    for (block, data) in &builder.function.blocks {
        let stores = data.body.iter().filter(|&&value| matches!(builder.function[value].op, Op::Store(_)));
        for (offsets, first_variable) in stores.filter_map(find_promoted_access) {
            offsets
                .iter_dwords()
                .for_each(|dword| variables.declare_write(Variable::new(first_variable + dword), block));
        }
    }
    variables.insert_phis(builder);

    let mut rewriter = Rewriter::new(dominators, Replacements::default());
    for &block in dominators.preorder() {
        variables.enter_block(block);
        rewriter.rewrite_block(builder, block, |builder, value| {
            let (Op::Load(access) | Op::Store(access)) = builder.function[value].op else {
                // With the slot at address 0, each address is the offset in the slot.
                let is_promoted =
                    matches!(builder.function[value].op, Op::StackAddress(slot) if first_variables[slot].is_some());
                return is_promoted.then(|| builder.const_dword(0)).into();
            };
            let Some((offsets, first_variable)) = find_promoted_access(&value) else { return NodeAction::Keep };
            let (address, data) = (builder.function[value].args[0], builder.function[value].args.get(1).copied());
            let offset = builder.add(address, access.offset);
            let mut promoted =
                PromotedAccess { builder, variables: &mut variables, first_variable, offsets, access, offset };
            match data {
                Some(data) => {
                    promoted.build_store(data);
                    NodeAction::Remove
                }
                None => NodeAction::Replace(promoted.build_load()),
            }
        });
        variables.leave_block(builder.function);
    }
    rewriter.update_back_edges(builder);
}

struct PromotedAccess<'a, 'f, 'd> {
    builder: &'a mut Builder<'f>,
    variables: &'a mut SsaBuilder<'d>,
    /// The index of the variable for the first dword of the slot.
    first_variable: usize,
    offsets: &'a SlotOffsets,
    access: Access,
    /// The byte offset of the access from the start of the slot.
    offset: Value,
}

impl PromotedAccess<'_, '_, '_> {
    /// The variable for the dword that contains `byte_offset`.
    fn get_variable(&self, byte_offset: u32) -> Variable {
        Variable::new(self.first_variable + byte_offset as usize / 4)
    }

    /// The number of bits in each dword of the data.
    fn get_element_width(&self) -> u32 {
        8 * u32::from(self.access.bytes.min(4))
    }

    /// The offset of the data in its first dword, in bits.
    fn build_bit_offset(&mut self) -> Value {
        if self.offsets.step >= 4 {
            return self.builder.const_dword(8 * (self.offsets.first % 4));
        }
        let byte_offset = self.builder.and(self.offset, 3);
        self.builder.shl(byte_offset, 3)
    }

    fn build_load(&mut self) -> Value {
        let (bit_offset, width) = (self.build_bit_offset(), self.get_element_width());
        let starts: Vec<u32> = self.offsets.iter_starts().collect();
        let mut dwords = SmallVec::<Value, 4>::new();
        for byte_offset in (0..self.access.bytes.into()).step_by(4) {
            let low = self.select_dword(&starts, byte_offset);
            let bits = if self.offsets.is_straddling() {
                let high = self.select_dword(&starts, byte_offset + 4);
                self.builder.funnel_shr(high, low, bit_offset)
            } else {
                self.builder.lshr(low, bit_offset)
            };
            dwords.push(self.builder.bit_field(bits, 0, width, self.access.signed));
        }
        self.builder.reg_sequence(&dwords)
    }

    /// Reads the dword `displacement` bytes after the start of the access, which is one of `starts`, through a tree of
    /// selects on the bits of the offset.
    fn select_dword(&mut self, starts: &[u32], displacement: u32) -> Value {
        let [first, .., last] = *starts else {
            return self.variables.read_variable(self.get_variable(starts[0] + displacement));
        };
        let bit = 1 << (first ^ last).ilog2();
        let (clear_starts, set_starts) = starts.split_at(starts.partition_point(|start| start & bit == 0));
        let (if_clear, if_set) =
            (self.select_dword(clear_starts, displacement), self.select_dword(set_starts, displacement));
        let masked_offset = self.builder.and(self.offset, bit);
        let is_clear = self.builder.compare(Predicate::Eq, masked_offset, 0);
        self.builder.select(is_clear, if_clear, if_set)
    }

    fn build_store(&mut self, data: Value) {
        let bit_offset = self.build_bit_offset();
        let mask = self.builder.const_dword(make_low_mask(self.get_element_width()) as u32);
        let dword_offset = if self.offsets.step >= 4 { self.offset } else { self.builder.and(self.offset, !3) };
        for start in self.offsets.iter_starts() {
            let is_written = match self.offsets.iter_starts().len() {
                1 => self.builder.const_bool(true),
                _ => self.builder.compare(Predicate::Eq, dword_offset, start),
            };
            for byte_offset in (0..self.access.bytes.into()).step_by(4) {
                let dword = self.builder.extract(data, byte_offset as usize / 4);
                let bits = self.builder.and(dword, mask);
                let low = [bits, mask].map(|value| self.builder.shl(value, bit_offset));
                self.insert_bits(start + byte_offset, low, is_written);
                if self.offsets.is_straddling() {
                    let high = [bits, mask].map(|value| self.builder.lshr(value, 32 - 8 * (start % 4)));
                    self.insert_bits(start + byte_offset + 4, high, is_written);
                }
            }
        }
    }

    /// If `condition` is true, replaces the bits in `mask` of the dword at `byte_offset` by `bits`.
    fn insert_bits(&mut self, byte_offset: u32, [bits, mask]: [Value; 2], condition: Value) {
        let variable = self.get_variable(byte_offset);
        let old_value = self.variables.read_variable(variable);
        let merged = if self.builder.is_undef(old_value) {
            bits
        } else {
            let inverted_mask = self.builder.not(mask);
            let preserved_bits = self.builder.and(old_value, inverted_mask);
            self.builder.or(preserved_bits, bits)
        };
        let new_value = self.builder.select(condition, merged, old_value);
        self.variables.write_variable(variable, new_value);
    }
}

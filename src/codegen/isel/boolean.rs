//! Boolean lowering. A boolean is a lane mask, and a uniform one is moved to SCC for a scalar select or branch.
//!
//! It corresponds to the lane mask handling in ACO's instruction selection and in LLVM's `SILowerI1Copies`.

use cranelift_entity::SecondaryMap;

use super::context::SelectionContext;
use super::dwords::{Dword, Dwords, make_const_mask};
use super::{sdwa, valu};
use crate::ir::{Block, Op, Predicate, Ty, Value};
use crate::target::Mods;
use crate::target::Opcode::{self, *};

/// Indexed by [`Predicate`].
const SCALAR_COMPARES: [Opcode; 10] = [
    s_cmp_eq_u32,
    s_cmp_lg_u32,
    s_cmp_lt_u32,
    s_cmp_le_u32,
    s_cmp_gt_u32,
    s_cmp_ge_u32,
    s_cmp_lt_i32,
    s_cmp_le_i32,
    s_cmp_gt_i32,
    s_cmp_ge_i32,
];
/// Indexed by [`Predicate`], and then by the operands' dword count minus 1.
const VECTOR_COMPARES: [[Opcode; 2]; 10] = [
    [v_cmp_eq_u32, v_cmp_eq_u64],
    [v_cmp_ne_u32, v_cmp_ne_u64],
    [v_cmp_lt_u32, v_cmp_lt_u64],
    [v_cmp_le_u32, v_cmp_le_u64],
    [v_cmp_gt_u32, v_cmp_gt_u64],
    [v_cmp_ge_u32, v_cmp_ge_u64],
    [v_cmp_lt_i32, v_cmp_lt_i64],
    [v_cmp_le_i32, v_cmp_le_i64],
    [v_cmp_gt_i32, v_cmp_gt_i64],
    [v_cmp_ge_i32, v_cmp_ge_i64],
];

/// The known state of the bits of a lane mask that belong to inactive lanes.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum InactiveBits {
    #[default]
    Unknown,
    /// All bits of the mask are equal.
    Splat,
    /// They are zero in every block that has this control leader.
    Zero(Block),
}

impl InactiveBits {
    /// Returns the state of a mask that is a subset of the current block's EXEC.
    fn from_exec(context: &SelectionContext) -> Self {
        InactiveBits::Zero(context.get_control_leader(context.block))
    }
}

/// Selects the operations on booleans, and tracks which masks need no AND with EXEC.
#[derive(Default)]
pub struct BooleanLowering {
    inactive_bits: SecondaryMap<Value, InactiveBits>,
}

impl BooleanLowering {
    fn get_inactive_bits(&self, context: &SelectionContext, value: Value) -> InactiveBits {
        match context.function[value].op {
            Op::Const(_) | Op::Undef => InactiveBits::Splat,
            _ => self.inactive_bits[value],
        }
    }

    /// Records that the mask of `value` is a subset of the current block's EXEC.
    pub fn mark_masked_by_exec(&mut self, context: &SelectionContext, value: Value) {
        self.inactive_bits[value] = InactiveBits::from_exec(context);
    }

    fn is_masked_by_exec(&self, context: &SelectionContext, value: Value) -> bool {
        self.get_inactive_bits(context, value) == InactiveBits::from_exec(context)
    }

    /// Returns whether the mask of the uniform `condition` is zero exactly when it is false.
    fn is_zero_iff_false(&self, context: &SelectionContext, condition: Value) -> bool {
        self.get_inactive_bits(context, condition) == InactiveBits::Splat || self.is_masked_by_exec(context, condition)
    }

    pub fn select_compare(&mut self, context: &mut SelectionContext, value: Value, predicate: Predicate) -> Dwords {
        if context.is_vector(value) {
            let arguments = &context.function[value].args;
            let sources = [0, 1].map(|index| context.get_dwords(arguments[index]));
            self.mark_masked_by_exec(context, value);
            let op = VECTOR_COMPARES[predicate as usize][sources[0].len() - 1];
            let result = sdwa::try_select_sdwa(context, op, arguments, Mods::default());
            return result.unwrap_or_else(|| context.emitter.emit_op(op, sources));
        }
        self.copy_to_scc(context, value);
        self.inactive_bits[value] = InactiveBits::Splat;
        let lane_mask = context.lane_mask;
        context.emitter.emit_op(lane_mask.cselect, [true, false].map(|is_set| make_const_mask(lane_mask, is_set)))
    }

    /// Sets SCC to the uniform `condition`.
    pub fn copy_to_scc(&self, context: &mut SelectionContext, condition: Value) {
        if context.emitter.scc() == Some(condition) {
            return;
        }
        let (function, lane_mask) = (context.function, context.lane_mask);
        let node = &function[condition];
        // Repeating a compare from another block would keep its two operands live instead of its one mask.
        let should_repeat_compare = context.is_local(condition)
            || context.users.count_uses(condition) == 1
            || node.args.iter().any(|&argument| function.get_constant(argument).is_some());
        let (op, sources) = match node.op {
            Op::Compare(predicate) if !context.is_vector(condition) && should_repeat_compare => {
                let sources = [0, 1].map(|index| context.get_dwords(node.args[index]));
                let op = match (sources[0].len(), predicate) {
                    (1, _) => SCALAR_COMPARES[predicate as usize],
                    (_, Predicate::Eq) => s_cmp_eq_u64,
                    _ => s_cmp_lg_u64,
                };
                (op, sources)
            }
            _ if self.is_zero_iff_false(context, condition) && context.target.has_opcode(lane_mask.cmp_lg) => {
                (lane_mask.cmp_lg, [context.get_dwords(condition), context.get_empty_mask()])
            }
            _ => (lane_mask.and, [context.get_dwords(condition), context.get_exec()]),
        };
        context.emitter.emit_op(op, sources);
        context.emitter.record_scc(Some(condition));
    }

    /// Selects an AND, OR or XOR of booleans.
    pub fn select_logic(&mut self, context: &mut SelectionContext, value: Value) -> Dwords {
        let (node, lane_mask) = (&context.function[value], context.lane_mask);
        let (mut lhs, mut rhs) = (node.args[0], node.args[1]);
        if context.match_not(lhs).is_some() {
            (lhs, rhs) = (rhs, lhs);
        }
        let masked_state = InactiveBits::from_exec(context);
        self.inactive_bits[value] = match [lhs, rhs].map(|operand| self.get_inactive_bits(context, operand)) {
            [lhs_bits, rhs_bits] if lhs_bits == rhs_bits => lhs_bits,
            operand_bits if node.op == Op::And && operand_bits.contains(&masked_state) => masked_state,
            _ => InactiveBits::Unknown,
        };
        let result = match (node.op, context.match_not(value), context.match_not(rhs)) {
            (_, Some(negated), _) => context.emit_on_values(lane_mask.not, [negated]),
            (Op::And, _, Some(negated)) => context.emit_on_values(lane_mask.andn2, [lhs, negated]),
            (Op::Or, _, Some(negated)) => context.emit_on_values(lane_mask.orn2, [lhs, negated]),
            (Op::And, ..) => context.emit_on_values(lane_mask.and, [lhs, rhs]),
            (Op::Or, ..) => context.emit_on_values(lane_mask.or, [lhs, rhs]),
            _ => context.emit_on_values(lane_mask.xor, [lhs, rhs]),
        };
        context.emitter.record_scc(self.is_zero_iff_false(context, value).then_some(value));
        result
    }

    /// Selects an [`Op::Select`].
    pub fn select_conditional_move(&self, context: &mut SelectionContext, value: Value) -> Dwords {
        let (node, lane_mask) = (&context.function[value], context.lane_mask);
        let (condition, if_true, if_false) = match context.match_not(node.args[0]) {
            Some(negated) => (negated, node.args[2], node.args[1]),
            None => (node.args[0], node.args[1], node.args[2]),
        };
        if node.ty == Ty::Bool && context.is_divergent(condition) {
            let true_lanes = context.emit_on_values(lane_mask.and, [if_true, condition]);
            let false_lanes = context.emit_on_values(lane_mask.andn2, [if_false, condition]);
            context.emitter.emit_op(lane_mask.or, [true_lanes, false_lanes])
        } else if node.ty == Ty::Bool || !context.is_vector(value) {
            self.copy_to_scc(context, condition);
            let op = if node.ty == Ty::Bool { lane_mask.cselect } else { s_cselect_b32 };
            context.emit_on_values(op, [if_true, if_false])
        } else {
            valu::select_cndmask(context, condition, if_true, if_false)
        }
    }

    /// Returns the mask of the active lanes in which `condition` is true. The result may be EXEC itself.
    pub fn mask_with_exec(&self, context: &mut SelectionContext, condition: Value) -> Dwords {
        let mask = context.get_dwords(condition);
        match mask[0] {
            Dword::Const(0) => mask,
            Dword::Const(_) => context.get_exec(),
            _ if self.is_masked_by_exec(context, condition) => mask,
            _ => context.emitter.emit_op(context.lane_mask.and, [mask, context.get_exec()]),
        }
    }

    pub fn select_ballot(&self, context: &mut SelectionContext, value: Value) -> Dwords {
        let node = &context.function[value];
        let mask = self.mask_with_exec(context, node.args[0]);
        let mut result = context.emitter.snapshot_mask(mask);
        result.resize(node.ty.count_dwords(), Dword::Const(0));
        result
    }

    /// Inverts `condition` by changing the opcode that defines it, and returns whether that was possible. The current
    /// block's branch must be its only use.
    pub fn try_invert_condition(context: &mut SelectionContext, condition: Value) -> bool {
        let Dword::Value(first_register) = context.get_dwords(condition)[0] else { return false };
        let has_defining_inst =
            matches!(context.function[condition].op, Op::Compare(_) | Op::Valu(..) | Op::And | Op::Or | Op::Xor);
        if !has_defining_inst || context.users.count_uses(condition) > 1 || !context.is_local(condition) {
            return false;
        }
        let lane_mask = context.lane_mask;
        let Some(inst) = context.emitter.find_definition_mut(first_register) else { return false };
        let inverse = match inst.op {
            op if op == lane_mask.and => Some(lane_mask.nand),
            op if op == lane_mask.or => Some(lane_mask.nor),
            op if op == lane_mask.xor => Some(lane_mask.xnor),
            op if op == lane_mask.not => None,
            op if op == lane_mask.andn2 || op == lane_mask.orn2 => {
                inst.src.swap(0, 1);
                Some(if op == lane_mask.andn2 { lane_mask.orn2 } else { lane_mask.andn2 })
            }
            compare => compare.invert_compare(),
        };
        inverse.map(|inverse| inst.op = inverse).is_some()
    }
}

//! Instruction selection: translates `ir` to machine instructions in SSA form.
//!
//! The technique is macro expansion with maximal munch. Nodes are selected one at a time in layout order. A pattern
//! that covers several nodes inspects the operands of its root, and dead code elimination then removes the instructions
//! of the covered nodes.
//!
//! [`Selector`] dispatches each node to one component. A component owns its state, and reads the IR and appends
//! instructions through [`SelectionContext`]. The patterns that have no state are free functions.

mod banks;
mod boolean;
mod calls;
mod combine;
mod context;
mod dwords;
mod emitter;
mod inline_asm;
mod integer;
mod memory;
mod memory_model;
mod memory_opcodes;
mod operands;
mod phis;
mod sdwa;
mod valu;

pub(super) use self::boolean::BooleanLowering;
use self::calls::CallLowering;
pub(super) use self::context::SelectionContext;
use self::dwords::make_const32;
pub(super) use self::dwords::{Dword, Dwords};
use self::memory::MemorySelector;
use self::phis::PhiLowering;
use self::valu::ValuSelector;
use super::exec_mask::ExecMaskLowering;
use crate::error::{Error, Result};
use crate::ir::{Block, Function, Op, Terminator, Ty, Uniformity, UseLists, Value};
use crate::mir::{self, FunctionInfo, VirtualFunction};
use crate::regalloc;
use crate::statistics::Statistics;
use crate::target::{Bank, Features, Mods, Opcode, Operand, Subtarget};

/// Selects the instructions of `function`, and records in `info` the inputs and the scratch that they need.
pub fn select_instructions(
    function: &Function,
    uniformity: &Uniformity,
    users: &UseLists,
    target: &Subtarget,
    info: &mut FunctionInfo,
    statistics: &mut Statistics,
) -> Result<VirtualFunction> {
    let mut context = SelectionContext::new(function, uniformity, users, target);
    let mut selector = Selector {
        calls: CallLowering::new(&mut context, info),
        exec_masks: ExecMaskLowering::new(uniformity),
        booleans: BooleanLowering::default(),
        phis: PhiLowering::default(),
        valu: ValuSelector::default(),
        memory: MemorySelector::new(target, info),
        has_masked_mfma: false,
        context,
    };
    for &block in &uniformity.cfg.order {
        selector.select_block(block)?;
    }
    // A nonzero size enables a kernel's scratch inputs, which a private pointer from outside the kernel also needs.
    if selector.memory.has_private_access() && !info.uses_calling_convention() {
        info.scratch_size = info.scratch_size.max(4);
    }
    selector.exec_masks.report_statistics(statistics);

    let mut selected = selector.context.emitter.into_function();
    let count_insts = |function: &VirtualFunction| function.blocks.values().map(|data| data.insts.len()).sum::<usize>();
    let emitted_count = count_insts(&selected);
    mir::eliminate_dead_insts(&mut selected);
    statistics.add("instructions selected", count_insts(&selected));
    statistics.add("dead instructions removed", emitted_count - count_insts(&selected));
    regalloc::assign_agprs(&mut selected, target, selector.has_masked_mfma);
    Ok(selected)
}

struct Selector<'a> {
    context: SelectionContext<'a>,
    booleans: BooleanLowering,
    exec_masks: ExecMaskLowering,
    phis: PhiLowering,
    calls: CallLowering,
    valu: ValuSelector,
    memory: MemorySelector,
    /// Whether an MFMA, which ignores EXEC, executes while inactive lanes may hold live values.
    has_masked_mfma: bool,
}

impl Selector<'_> {
    fn select_block(&mut self, block: Block) -> Result<()> {
        let function = self.context.function;
        self.context.block = block;
        self.exec_masks.enter_block(&mut self.context, &mut self.booleans);
        self.phis.enter_block(&mut self.context);
        if block == function.get_entry_block() {
            self.calls.initialize_stack_top(&mut self.context);
        }
        self.has_masked_mfma = self.has_masked_mfma || self.exec_masks.has_masked_mfma(&self.context);
        for &value in &function.blocks[block].body {
            self.context.emitter.set_line(function.lines.get(value));
            let dwords = self.select_node(value)?;
            self.context.define_value(value, &dwords);
        }
        self.select_terminator(function.blocks[block].terminator);
        self.context.emitter.set_line(Default::default());
        Ok(())
    }

    /// Returns the dwords of the result of `value`.
    fn select_node(&mut self, value: Value) -> Result<Dwords> {
        let Selector { context, booleans, calls, memory, .. } = self;
        let node = &context.function[value];
        Ok(match node.op {
            Op::Extract(index) => Dwords::from([context.get_dwords(node.args[0])[usize::from(index)]]),
            Op::RegSequence => select_reg_sequence(context, value),
            Op::Const(_) | Op::Undef | Op::Freeze | Op::Phi | Op::StackAddress(_) => {
                return Err(Error::internal(format_args!("{:?} is not allowed in a block's body", node.op)));
            }
            Op::Input(input) => calls.select_input(context, input),
            Op::Address { symbol, offset, through_got } => {
                memory::select_symbol_address(context, symbol, offset, through_got)
            }
            Op::Compare(predicate) => booleans.select_compare(context, value, predicate),
            Op::Select => booleans.select_conditional_move(context, value),
            Op::And | Op::Or | Op::Xor if node.ty == Ty::Bool => booleans.select_logic(context, value),
            Op::Ballot => booleans.select_ballot(context, value),
            Op::FloatNeg(width) | Op::FloatAbs(width) => valu::select_sign_change(context, value, width),
            Op::Valu(op, mods) | Op::CrossLane(op, mods) => {
                if node.ty == Ty::Bool {
                    booleans.mark_masked_by_exec(context, value);
                }
                self.valu.select_operation(context, value, op, mods)
            }
            Op::ValuFlag => context.get_flag(node.args[0]),
            Op::ReadFirstLane => context.read_first_lane(node.args[0]),
            Op::PreferScalar if !context.is_vector(value) => context.read_first_lane(node.args[0]),
            Op::PreferScalar => context.get_dwords(node.args[0]),
            Op::ReadLane => valu::select_read_lane(context, node.args[0], node.args[1]),
            Op::TemporalDivergenceCopy => select_temporal_divergence_copy(context, node.args[0]),
            Op::Load(access) => memory.select_load(context, value, access)?,
            Op::Store(access) => memory.select_store(context, value, access)?,
            Op::Atomic(op, access) => memory.select_atomic(context, value, op, access)?,
            Op::Fence { ordering, scope, global, local } => {
                memory.model().emit_fence(&mut context.emitter, ordering, scope, global, local);
                Dwords::new()
            }
            Op::ScalarIntrinsic(Opcode::p_trap, _) => {
                let queue_pointer = context.read_first_lane(node.args[0]);
                context.emitter.emit_op(Opcode::p_trap, [queue_pointer])
            }
            Op::ScalarIntrinsic(op, immediate) => {
                select_scalar_intrinsic(context, op, immediate, node.args.first().copied())
            }
            Op::Call(site) => calls.select_call(context, value, site),
            Op::InlineAsm { index, .. } => {
                let stack_registers = calls.get_stack_registers(context.target);
                inline_asm::select_inline_asm(context, &self.exec_masks, &stack_registers, value, index)?
            }
            Op::ReturnValues => Dwords::new(),
            Op::StackPointer => context.emitter.emit_inst(Opcode::p_stack_top, &[], Mods::default()),
            Op::SetStackPointer => {
                calls::emit_set_stack_top(context, Some(node.args[0]));
                Dwords::new()
            }
            _ => integer::select_integer(context, value)?,
        })
    }

    fn select_terminator(&mut self, terminator: Terminator) {
        let Selector { context, booleans, exec_masks, phis, .. } = self;
        if let Terminator::Branch { condition, if_true, if_false } = terminator {
            phis.add_branch_edges(context, [if_true, if_false]);
            if context.is_divergent(condition) {
                return exec_masks.lower_divergent_branch(context, condition, [if_true, if_false]);
            }
        }
        exec_masks.save_exec_if_restored(context);
        match terminator {
            Terminator::Jump(successor) => self.select_jump(successor),
            Terminator::Branch { condition, if_true, if_false } => {
                exec_masks.lower_uniform_branch(context, booleans, condition, [if_true, if_false]);
            }
            Terminator::Return | Terminator::Unreachable => self.calls.select_return(context),
        }
    }

    fn select_jump(&mut self, successor: Block) {
        let Selector { context, booleans, exec_masks, phis, .. } = self;
        let preds = &context.function.blocks[successor].preds;
        let pred_index = preds.iter().position(|&pred| pred == context.block).unwrap_or(0);
        let mut arguments = phis.emit_arguments(context, successor, pred_index);
        match phis.get_machine_block(successor) {
            Some(header) => {
                arguments.extend(exec_masks.emit_back_edge_masks(context, successor).into_iter().map(Some));
                phis::emit_back_edge(context, header, arguments);
            }
            None => {
                phis.add_forward_edge(context, successor, arguments);
                exec_masks.lower_forward_jump(context, booleans, successor, pred_index);
            }
        }
    }
}

/// Concatenates the dwords of the arguments of `value`. An undefined dword of a divergent tuple needs a register but no
/// initialization.
fn select_reg_sequence(context: &mut SelectionContext, value: Value) -> Dwords {
    let mut dwords = Dwords::new();
    for &argument in &context.function[value].args {
        dwords.extend(if context.function[argument].op == Op::Undef && context.is_divergent(value) {
            context.emitter.emit_inst(Opcode::p_undefined, &[], Mods::default())
        } else {
            context.get_dwords(argument)
        });
    }
    dwords
}

/// Copies the non-constant dwords of `source` to VGPRs, where each lane keeps the value of its last iteration.
fn select_temporal_divergence_copy(context: &mut SelectionContext, source: Value) -> Dwords {
    let dwords = context.get_dwords(source);
    let copy_dword = |dword| match dword {
        Dword::Const(_) => dword,
        _ => Dword::Value(context.emitter.get_or_copy_dword(dword, Bank::Vgpr)),
    };
    dwords.into_iter().map(copy_dword).collect()
}

fn select_scalar_intrinsic(
    context: &mut SelectionContext,
    op: Opcode,
    immediate: Option<u16>,
    m0: Option<Value>,
) -> Dwords {
    if let Some(m0) = m0 {
        let m0 = context.read_first_lane(m0);
        context.emitter.set_m0(m0);
    }
    let source = immediate.map_or(Operand::None, |bits| Operand::Imm(bits.into()));
    let result = context.emitter.emit_inst(op, &[source], Mods::default());
    if m0.is_some() && context.target.has_features(Features::LDS_NEEDS_M0) {
        context.emitter.set_m0(make_const32(u32::MAX));
    }
    result
}

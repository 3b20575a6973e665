//! `lower-tail-calls`: lowers `musttail` calls to a jump from the function's exit block, as LLVM's `SI_TCRETURN` does.
//!
//! All lanes reconverge in that block with their arguments or results in place, so the frame is dead for every lane.
//! If the callee may differ between lanes, each lane passes it in VGPRs to a [`TailCallDispatch`], which follows the
//! epilogue.

use indexmap::IndexSet;

use super::waterfall::extract_dwords;
use crate::ir::{
    Access, ArgumentLocation, Block, BlockData, CallSite, Function, Input, Op, Preserved, Terminator, Ty, Value,
    compute_reverse_post_order,
};
use crate::statistics::Statistics;
use crate::target::convention::{self, LANE_CALLEE_ADDRESS, TAIL_CALL_ADDRESS, TailCallDispatch};
use crate::target::{Bank, Reg};

/// A predecessor of the exit block.
struct ExitEdge {
    block: Block,
    /// The `B64` address of the callee, or `None` for a return.
    callee: Option<Value>,
    /// The value that it passes in each register.
    operands: Vec<(Reg, Value)>,
    /// The bytes of arguments that it passes on the stack.
    stack_size: u32,
}

impl ExitEdge {
    fn get_operand(&self, reg: Reg) -> Option<Value> {
        self.operands.iter().find(|operand| operand.0 == reg).map(|operand| operand.1)
    }

    /// Passes the callee's address, or null for a return, in the two registers from `first`.
    fn pass_callee(&mut self, function: &mut Function, first: Reg) {
        let dwords = match self.callee {
            Some(callee) => extract_dwords(function, self.block, callee),
            None => vec![function.add_node(Op::Const(0), Ty::B32, &[]); 2],
        };
        self.operands.extend((0..).map(|half| first.offset_by(half)).zip(dwords));
    }
}

/// Sets `dispatch` unless every lane makes the same call.
pub fn lower_tail_calls(
    function: &mut Function,
    dispatch: &mut Option<TailCallDispatch>,
    statistics: &mut Statistics,
) -> Preserved {
    let sites = std::mem::take(&mut function.tail_call_sites);
    let mut edges: Vec<_> = sites.into_iter().filter_map(|site| remove_call(function, site)).collect();
    if edges.is_empty() {
        return Preserved::All;
    }
    statistics.add("tail calls lowered", edges.len());
    let is_direct = |callee: Value| matches!(function[callee].op, Op::Address { .. });
    let has_multiple_targets = !matches!(edges[..], [ExitEdge { callee: Some(callee), .. }] if is_direct(callee));
    let reachable_blocks = compute_reverse_post_order(function);
    edges.extend(remove_return(function).filter(|edge| reachable_blocks.contains(&edge.block)));
    if has_multiple_targets || edges.len() > 1 {
        let stack_argument_size = edges.iter().map(|edge| edge.stack_size).max().unwrap_or(0);
        let sgpr_sources = assign_sgpr_sources(function, &mut edges);
        *dispatch = Some(TailCallDispatch { stack_argument_size, has_multiple_targets, sgpr_sources });
        edges.iter_mut().for_each(|edge| edge.pass_callee(function, LANE_CALLEE_ADDRESS));
    } else {
        edges[0].pass_callee(function, TAIL_CALL_ADDRESS);
    }
    build_exit(function, &edges);
    function.remove_unreachable_blocks();
    Preserved::Nothing
}

/// Returns the block of the node with `op`, and its index in the block's body.
fn find_node(function: &Function, op: Op) -> Option<(Block, usize)> {
    let find_index = |data: &BlockData| data.body.iter().position(|&value| function[value].op == op);
    function.blocks.iter().find_map(|(block, data)| Some((block, find_index(data)?)))
}

/// Replaces the call at `site`, and the rest of its block, by the stores of its stack arguments.
fn remove_call(function: &mut Function, site: CallSite) -> Option<ExitEdge> {
    let (block, index) = find_node(function, Op::Call(site))?;
    let args = function[function.blocks[block].body[index]].args.clone();
    function.split_block(block, index);
    function.set_terminator(block, Terminator::Unreachable);

    let mut edge = ExitEdge { block, callee: Some(args[0]), operands: Vec::new(), stack_size: 0 };
    let mut frame_base = None;
    for (location, &argument) in function.call_sites[site].clone().into_iter().zip(&args[1..]) {
        match location {
            _ if function[argument].op == Op::Undef => {}
            ArgumentLocation::Register(reg) => edge.operands.push((reg, argument)),
            // The frame starts with the function's own stack arguments, which have all been loaded by now.
            ArgumentLocation::Stack(offset) => {
                let base = *frame_base.get_or_insert_with(|| insert_frame_base(function));
                let access = Access::for_stack_argument(offset);
                function.append_node(block, Op::Store(access), Ty::Void, &[base, argument]);
                edge.stack_size = edge.stack_size.max(offset.saturating_add(4));
            }
        }
    }
    Some(edge)
}

fn insert_frame_base(function: &mut Function) -> Value {
    let (entry, base) = (function.get_entry_block(), function.add_node(Op::Input(Input::FrameBase), Ty::B32, &[]));
    function.blocks[entry].body.insert(0, base);
    base
}

fn remove_return(function: &mut Function) -> Option<ExitEdge> {
    let (block, index) = find_node(function, Op::ReturnValues)?;
    let return_values = function.blocks[block].body.remove(index);
    let operands = (0..).map(Reg::vgpr).zip(function[return_values].args.iter().copied()).collect();
    Some(ExitEdge { block, callee: None, operands, stack_size: 0 })
}

/// Returns the input that every edge with an operand in `reg` passes there, if there is one. It dominates the exit.
fn find_forwarded_input(function: &Function, edges: &[ExitEdge], reg: Reg) -> Option<Value> {
    let mut values = edges.iter().filter_map(|edge| edge.get_operand(reg));
    let input = values.next()?;
    let is_in_same_bank =
        matches!(function[input].op, Op::Input(Input::Register(source)) if source.bank() == reg.bank());
    (is_in_same_bank && values.all(|value| value == input)).then_some(input)
}

fn collect_registers<'a>(edges: impl IntoIterator<Item = &'a ExitEdge>) -> IndexSet<Reg> {
    edges.into_iter().flat_map(|edge| &edge.operands).map(|&(reg, _)| reg).collect()
}

/// Moves each SGPR argument that is not a forwarded input to a free VGPR, because lanes may have computed it at
/// different call sites. Returns [`TailCallDispatch::sgpr_sources`].
fn assign_sgpr_sources(function: &mut Function, edges: &mut [ExitEdge]) -> Vec<(Reg, Reg)> {
    let argument_registers = collect_registers(edges.iter().filter(|edge| edge.callee.is_some()));
    let mut free_vgprs = convention::iter_dispatch_source_vgprs().filter(|reg| !argument_registers.contains(reg));
    let mut sources = Vec::new();
    for &sgpr in argument_registers.iter().filter(|reg| reg.bank() == Bank::Sgpr) {
        if find_forwarded_input(function, edges, sgpr).is_some() {
            sources.push((sgpr, sgpr));
            continue;
        }
        let vgpr = free_vgprs.next().expect("there are more caller-saved VGPRs than argument registers");
        for ExitEdge { block, operands, .. } in &mut *edges {
            for operand in operands.iter_mut().filter(|operand| operand.0 == sgpr) {
                *operand = (vgpr, function.append_node(*block, Op::ReadFirstLane, Ty::B32, &[operand.1]));
            }
        }
        sources.push((sgpr, vgpr));
    }
    sources
}

fn build_exit(function: &mut Function, edges: &[ExitEdge]) {
    let exit = function.blocks.push(BlockData { terminator: Terminator::Return, ..BlockData::default() });
    edges.iter().for_each(|edge| function.set_terminator(edge.block, Terminator::Jump(exit)));
    let registers = collect_registers(edges);
    let undef = function.add_node(Op::Undef, Ty::B32, &[]);
    let mut return_values = Vec::new();
    for &reg in &registers {
        let args: Vec<_> = edges.iter().map(|edge| edge.get_operand(reg).unwrap_or(undef)).collect();
        return_values.push(match (&args[..], find_forwarded_input(function, edges, reg)) {
            (&[value], _) | (_, Some(value)) => value,
            _ => {
                let phi = function.add_node(Op::Phi, Ty::B32, &args);
                function.blocks[exit].phis.push(phi);
                phi
            }
        });
    }
    function.append_node(exit, Op::ReturnValues, Ty::Void, &return_values);
    function.exit_registers = registers.into_iter().collect();
}

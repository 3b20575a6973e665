//! Builds the logical CFG and the machine phis of IR phis. [`exec_mask`](crate::codegen::exec_mask) builds the linear
//! CFG.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::context::SelectionContext;
use super::dwords::{Dword, Dwords};
use super::emitter::Emitter;
use crate::ir::{Block, Op, Terminator, Ty, Value};
use crate::mir::{self, Phi};
use crate::target::{Bank, Opcode};

/// The maximum number of phis whose argument copies are hoisted above a uniform branch to keep its edge block empty.
const MAX_HOISTED_PHI_COUNT: usize = 4;

/// One edge's argument for each machine phi of its target; `None` is undefined.
type PhiArguments = SmallVec<Option<mir::Value>, 4>;

/// One edge's argument for an IR phi.
struct PhiSource {
    bank: Bank,
    width: usize,
    /// `None` if the argument is undefined.
    dwords: Option<Dwords>,
}

#[derive(Default)]
pub struct PhiLowering {
    /// For each block that is not yet selected, its logical predecessors so far, with their arguments.
    incoming: SecondaryMap<Block, Vec<(mir::Block, PhiArguments)>>,
    machine_blocks: SecondaryMap<Block, Option<mir::Block>>,
}

impl PhiLowering {
    /// Returns the machine block that holds the body of `block`, if its selection has started.
    pub fn get_machine_block(&self, block: Block) -> Option<mir::Block> {
        self.machine_blocks[block]
    }

    /// Adds the logical edges and the phis of `context.block` to the emitter's current block.
    pub fn enter_block(&mut self, context: &mut SelectionContext) {
        let (block, machine_block) = (context.block, context.emitter.current_block());
        self.machine_blocks[block] = Some(machine_block);
        let incoming = std::mem::take(&mut self.incoming[block]);
        incoming.iter().for_each(|&(pred, _)| context.emitter.add_logical_edge(pred, machine_block));
        let mut phis = Vec::new();
        for &phi in &context.function.blocks[block].phis {
            let Some((bank, width)) = get_phi_registers(context, phi, block) else { continue };
            let results = context.emitter.create_values(bank, width);
            context.define_value(phi, &results.iter().copied().map(Dword::Value).collect::<Dwords>());
            for result in results {
                phis.push(Phi { result, args: incoming.iter().map(|(_, arguments)| arguments[phis.len()]).collect() });
            }
        }
        // A back edge lists the arguments of these phis before those of the phis for pending masks.
        context.emitter.get_phis_mut(machine_block).splice(..0, phis);
    }

    /// Records the edges of a conditional branch. Its `successors` have no phis, because no edge is critical.
    pub fn add_branch_edges(&mut self, context: &SelectionContext, successors: [Block; 2]) {
        for successor in successors {
            self.add_forward_edge(context, successor, PhiArguments::new());
        }
    }

    pub fn add_forward_edge(&mut self, context: &SelectionContext, successor: Block, arguments: PhiArguments) {
        self.incoming[successor].push((context.emitter.current_block(), arguments));
    }

    /// Returns the arguments for the phis of `successor` on its incoming edge `pred_index`, emitting copies as needed.
    pub fn emit_arguments(&self, context: &mut SelectionContext, successor: Block, pred_index: usize) -> PhiArguments {
        let sources = collect_sources(context, successor, pred_index);
        match self.find_hoist_block(context, successor) {
            Some(block) => context.emitter.insert_before_terminators(block, |emitter| emit_copies(emitter, sources)),
            None => emit_copies(&mut context.emitter, sources),
        }
    }

    /// Returns the predecessor of the current block, if the current block is an empty edge block that stays empty when
    /// the copies for the phis of `successor` are hoisted, and the hoisting is profitable.
    fn find_hoist_block(&self, context: &SelectionContext, successor: Block) -> Option<mir::Block> {
        let (blocks, loops) = (&context.function.blocks, &context.uniformity.cfg.loops);
        let &[pred] = &blocks[context.block].preds[..] else { return None };
        let Terminator::Branch { condition, .. } = blocks[pred].terminator else { return None };
        let phi_count = blocks[successor].phis.len();
        let is_profitable = blocks[context.block].body.is_empty()
            && phi_count > 0
            && loops.get_innermost_loop(pred) == loops.get_innermost_loop(context.block)
            && loops.get_loop_by_header(successor).is_none()
            && (context.is_divergent(condition) || phi_count <= MAX_HOISTED_PHI_COUNT);
        self.machine_blocks[pred].filter(|_| is_profitable)
    }
}

/// Ends the current block with a branch to the loop header `header`, and appends `arguments` to the header's phis.
pub fn emit_back_edge(context: &mut SelectionContext, header: mir::Block, arguments: PhiArguments) {
    let (latch, emitter) = (context.emitter.current_block(), &mut context.emitter);
    emitter.get_phis_mut(header).iter_mut().zip(arguments).for_each(|(phi, argument)| phi.args.push(argument));
    emitter.emit_unresolved_branch(Opcode::s_branch);
    emitter.add_logical_edge(latch, header);
    emitter.resolve_branch(latch, 1, header);
}

/// Returns the bank and the dword count of `phi`. A boolean phi in a reconvergence block has no registers of its own,
/// because EXEC mask lowering accumulates it with the block's pending mask.
fn get_phi_registers(context: &SelectionContext, phi: Value, block: Block) -> Option<(Bank, usize)> {
    match context.function[phi].ty {
        Ty::Bool if context.uniformity.reconvergence_blocks.contains(block) => None,
        Ty::Bool => Some((Bank::Sgpr, context.lane_mask.width.into())),
        ty => Some((if context.is_vector(phi) { Bank::Vgpr } else { Bank::Sgpr }, ty.count_dwords())),
    }
}

fn collect_sources(context: &SelectionContext, successor: Block, pred_index: usize) -> Vec<PhiSource> {
    let get_source = |&phi: &Value| {
        let (bank, width) = get_phi_registers(context, phi, successor)?;
        let argument = context.function[phi].args[pred_index];
        // An uninitialized VGPR differs between lanes, so a uniform phi in VGPRs needs a defined argument.
        let allows_undefined = bank == Bank::Sgpr || context.is_divergent(phi);
        let is_undefined = allows_undefined && context.function[argument].op == Op::Undef;
        Some(PhiSource { bank, width, dwords: (!is_undefined).then(|| context.get_dwords(argument)) })
    };
    context.function.blocks[successor].phis.iter().filter_map(get_source).collect()
}

/// Copies `sources` to the banks of their phis. Each copy bypasses the copy cache, so that it can be coalesced with its
/// phi.
fn emit_copies(emitter: &mut Emitter, sources: Vec<PhiSource>) -> PhiArguments {
    let mut arguments = PhiArguments::new();
    for PhiSource { bank, width, dwords } in sources {
        match dwords {
            None => arguments.extend(std::iter::repeat_n(None, width)),
            Some(dwords) if dwords.iter().all(|&dword| emitter.get_bank(dword) == Some(bank)) => {
                arguments.extend(dwords.into_iter().map(|dword| Some(emitter.get_or_copy_dword(dword, bank))));
            }
            Some(dwords) => arguments.extend(emitter.emit_copy(&dwords, bank).into_iter().map(Some)),
        }
    }
    arguments
}

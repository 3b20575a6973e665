//! `gcm`: global code motion of pure nodes, after Click (1995), limited by register pressure.
//!
//! Loop-invariant code motion (LICM) hoists nodes until each loop's register budget is exhausted. Sinking then moves
//! nodes towards their uses where that does not increase the number of live registers.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntitySet, SecondaryMap};

use super::canonicalize_cfg::require_canonical_cfg;
use super::load_store_vectorizer::is_input_load;
use crate::ir::{Block, CanonicalCfg, Function, Loop, Op, Preserved, RegisterLimits, RegisterPressure, Ty, Value};
use crate::statistics::Statistics;
use crate::target::Subtarget;

/// The maximum number of loops that a node is hoisted out of. Without it, deep loop nests take quadratic time.
const MAX_HOIST_DEPTH: usize = 4;

pub fn move_code(
    function: &mut Function,
    target: &Subtarget,
    limits: RegisterLimits,
    statistics: &mut Statistics,
) -> Preserved {
    let cfg = require_canonical_cfg(function);
    if cfg.order.len() < 3 {
        return Preserved::All;
    }
    let divergent = function.require_divergence_estimate();
    let mut code_motion = CodeMotion::new(function, &cfg, &divergent, target);
    if cfg.loops.iter().next().is_some() {
        let budget = RegisterPressure { scalar: limits.sgprs as i32 / 8, vector: limits.vgprs as i32 / 16 };
        statistics.add("nodes hoisted out of loops", code_motion.hoist_invariants(function, budget));
    }
    statistics.add("nodes sunk", code_motion.sink_nodes(function));
    // The return block may now contain code, which is not canonical.
    Preserved::Dominators
}

#[derive(Clone, Copy, Default)]
struct ValueInfo {
    defining_block: PackedOption<Block>,
    use_count: u32,
    /// The layout index of the last block that uses the value.
    last_use_index: u32,
}

struct CodeMotion<'a> {
    cfg: &'a CanonicalCfg,
    divergent: &'a EntitySet<Value>,
    lane_mask_width: i32,
    layout_indices: SecondaryMap<Block, u32>,
    values: SecondaryMap<Value, ValueInfo>,
}

/// Visits the uses at the end of each block: by its branch, and by the phis of its successor.
fn visit_edge_uses(function: &Function, mut visit: impl FnMut(Value, Block)) {
    for (block, data) in &function.blocks {
        data.terminator.get_condition().into_iter().for_each(|condition| visit(condition, block));
        for &phi in &data.phis {
            function[phi].args.iter().zip(&data.preds).for_each(|(&arg, &pred)| visit(arg, pred));
        }
    }
}

impl<'a> CodeMotion<'a> {
    fn new(function: &Function, cfg: &'a CanonicalCfg, divergent: &'a EntitySet<Value>, target: &Subtarget) -> Self {
        let mut layout_indices = SecondaryMap::with_capacity(cfg.order.len());
        let mut values = SecondaryMap::<Value, ValueInfo>::new();
        values.resize(function.nodes.len());
        for (index, &block) in (0..).zip(&cfg.order) {
            layout_indices[block] = index;
            function.blocks[block].iter_nodes().for_each(|value| values[value].defining_block = block.into());
        }
        let mut record_use = |value: Value, block: Block| {
            values[value].use_count += 1;
            values[value].last_use_index = values[value].last_use_index.max(layout_indices[block]);
        };
        visit_edge_uses(function, &mut record_use);
        for (block, data) in &function.blocks {
            data.body.iter().flat_map(|&value| &function[value].args).for_each(|&arg| record_use(arg, block));
        }
        CodeMotion { cfg, divergent, lane_mask_width: target.lane_mask().width.into(), layout_indices, values }
    }

    fn count_registers(&self, function: &Function, value: Value) -> RegisterPressure {
        match function[value].ty {
            _ if self.values[value].defining_block.is_none() => RegisterPressure::ZERO,
            Ty::Bool => RegisterPressure { scalar: self.lane_mask_width, vector: 0 },
            ty if self.divergent.contains(value) => RegisterPressure { scalar: 0, vector: ty.count_dwords() as i32 },
            ty => RegisterPressure { scalar: ty.count_dwords() as i32, vector: 0 },
        }
    }

    /// The registers of `value`, minus those of the arguments for which `is_killed` is true.
    fn compute_pressure_delta(
        &self,
        function: &Function,
        value: Value,
        is_killed: impl Fn(ValueInfo) -> bool,
    ) -> RegisterPressure {
        let node = &function[value];
        if matches!(node.op, Op::Extract(_) | Op::RegSequence) {
            return RegisterPressure::ZERO;
        }
        let killed_args = node.args.iter().filter(|&&arg| is_killed(self.values[arg]));
        self.count_registers(function, value) - killed_args.map(|&arg| self.count_registers(function, arg)).sum()
    }

    /// Adds at most `budget` to the pressure of each loop. Returns the number of hoisted nodes.
    fn hoist_invariants(&mut self, function: &mut Function, budget: RegisterPressure) -> usize {
        let loops = &self.cfg.loops;
        let (mut added_pressure, mut hoisted_count) = (SecondaryMap::<Loop, RegisterPressure>::new(), 0);
        for &block in self.cfg.order.iter().filter(|&&block| loops.get_innermost_loop(block).is_some()) {
            let mut body = std::mem::take(&mut function.blocks[block].body);
            body.retain(|&value| {
                let node = &function[value];
                // Instruction selection folds these into their users, or keeps their results in SCC.
                let is_folded = matches!(node.op, Op::FloatNeg(_) | Op::FloatAbs(_) | Op::Compare(_));
                if is_folded || !node.op.is_pure() {
                    return true;
                }
                let mut destination = block;
                for id in loops.iter_enclosing(block).take(MAX_HOIST_DEPTH) {
                    let mut arg_blocks = node.args.iter().filter_map(|&arg| self.values[arg].defining_block.expand());
                    if arg_blocks.any(|arg_block| loops.contains(id, arg_block)) {
                        break;
                    }
                    let pressure =
                        added_pressure[id] + self.compute_pressure_delta(function, value, |arg| arg.use_count == 1);
                    if !pressure.fits_within(budget) {
                        break;
                    }
                    added_pressure[id] = pressure;
                    destination = function.blocks[loops[id].header].preds[0];
                }
                if destination != block {
                    self.values[value].defining_block = destination.into();
                    function.blocks[destination].body.push(value);
                    hoisted_count += 1;
                }
                destination == block
            });
            function.blocks[block].body = body;
        }
        hoisted_count
    }

    /// Returns the number of sunk nodes.
    fn sink_nodes(&self, function: &mut Function) -> usize {
        let dominators = &self.cfg.dominators;
        // For each value, the nearest common dominator of the uses visited so far.
        let mut latest_blocks = SecondaryMap::<Value, PackedOption<Block>>::new();
        latest_blocks.resize(function.nodes.len());
        let record_use = |latest_block: &mut PackedOption<Block>, block: Block| {
            if *latest_block != block.into() {
                *latest_block =
                    latest_block.expand().map_or(block, |other| dominators.find_common_dominator(block, other)).into();
            }
        };
        visit_edge_uses(function, |value, block| record_use(&mut latest_blocks[value], block));

        let mut sunk_nodes = SecondaryMap::<Block, Vec<Value>>::new();
        for &block in self.cfg.order.iter().rev() {
            let mut body = std::mem::take(&mut function.blocks[block].body);
            body.reverse();
            body.retain(|&value| {
                let latest_block = latest_blocks[value].expand().filter(|&latest| latest != block);
                let destination = latest_block
                    .and_then(|latest| self.find_sink_destination(function, value, block, latest))
                    .unwrap_or(block);
                for &arg in function[value].args.iter().filter(|&&arg| self.values[arg].defining_block.is_some()) {
                    record_use(&mut latest_blocks[arg], destination);
                }
                if destination != block {
                    sunk_nodes[destination].push(value);
                }
                destination == block
            });
            body.reverse();
            function.blocks[block].body = body;
        }
        for (block, values) in sunk_nodes.iter().filter(|(_, values)| !values.is_empty()) {
            function.blocks[block].body.splice(..0, values.iter().rev().copied());
        }
        sunk_nodes.values().map(Vec::len).sum()
    }

    /// Returns the block into which `value` is to be sunk from `block`: `candidate` or one of its dominators.
    fn find_sink_destination(
        &self,
        function: &Function,
        value: Value,
        block: Block,
        mut candidate: Block,
    ) -> Option<Block> {
        let CanonicalCfg { dominators, loops, .. } = self.cfg;
        let is_input = is_input_load(function, value);
        if !is_input && !function[value].op.is_pure() || function[value].op == Op::ValuFlag {
            return None;
        }
        for _ in 0..2 * MAX_HOIST_DEPTH {
            match loops.get_innermost_loop(candidate) {
                Some(id) if !loops.contains(id, block) => candidate = function.blocks[loops[id].header].preds[0],
                // After its loop, the node would need temporal divergence copies of its arguments.
                enclosing_loop if enclosing_loop != loops.get_innermost_loop(block) => return None,
                _ if candidate == block => return None,
                // An empty edge block emits no code, so it is kept empty.
                _ if is_empty_edge(function, self.cfg, candidate) => candidate = dominators.get_idom(candidate)?,
                _ => {
                    let is_killed = |arg: ValueInfo| arg.last_use_index < self.layout_indices[candidate];
                    let delta = self.compute_pressure_delta(function, value, is_killed);
                    return (is_input || delta >= RegisterPressure::ZERO).then_some(candidate);
                }
            }
        }
        None
    }
}

fn is_empty_edge(function: &Function, cfg: &CanonicalCfg, block: Block) -> bool {
    let data = &function.blocks[block];
    data.body.is_empty()
        && data.preds.len() == 1
        && data.terminator.get_successors().iter().all(|&succ| !cfg.dominators.dominates(block, succ))
}

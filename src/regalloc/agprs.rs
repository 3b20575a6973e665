//! AGPR assignment: changes the register class of MFMA accumulators from VGPR to AGPR, and inserts the copies between
//! the banks.
//!
//! Instruction selection produces only VGPRs. That is optimal if MFMAs can accumulate in VGPRs and the addressable
//! VGPRs suffice, because other instructions can then read the results directly.

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Analysis;
use crate::mir::{
    Block, CfgKind, FunctionInfo, RegClass, SlotIndexes, VReg, Value, VirtualFunction, VirtualInst,
    eliminate_dead_insts,
};
use crate::target::{ACCUMULATOR_SOURCE, Bank, Features, Opcode, Operand, Subtarget};

/// VGPRs to keep free at the pressure peak, for copies to and from AGPRs and for points with nearly the same pressure.
const VGPR_HEADROOM: usize = 16;

/// Values that must be in one bank: the results and accumulator sources of MFMAs, and the phis that connect them.
#[derive(Default)]
struct AccumulatorChain {
    values: Vec<Value>,
    /// The loop-weighted number of copies that other instructions would need if the chain were in AGPRs.
    copy_cost: f32,
}

/// Moves to AGPRs the values of a newly selected function that cannot be in VGPRs. `has_masked_mfma` is whether an MFMA
/// can execute while some lanes are inactive.
pub fn assign_agprs(function: &mut VirtualFunction, target: &Subtarget, has_masked_mfma: bool) {
    if has_masked_mfma {
        isolate_masked_mfmas(function, target);
    } else {
        assign_required_agprs(function, target);
    }
    assign_inline_asm_agprs(function, target, has_masked_mfma);
}

/// Moves all accumulators to AGPRs if the MFMAs of `target` cannot accumulate in VGPRs.
fn assign_required_agprs(function: &mut VirtualFunction, target: &Subtarget) {
    if target.has_features(Features::MFMA) && !target.has_features(Features::UNIFIED_REGISTERS) && has_mfma(function) {
        let accumulators =
            find_chains(function, &SlotIndexes::new(function)).into_iter().flat_map(|chain| chain.values).collect();
        move_to_agprs(function, target, accumulators);
    }
}

/// With a unified register file and a limit above the addressable VGPRs, moves the chains with the lowest copy cost per
/// register to AGPRs until the remaining values fit. Returns whether `function` changed.
pub fn assign_agprs_under_pressure(
    function: &mut VirtualFunction,
    analysis: &Analysis,
    target: &Subtarget,
    info: &FunctionInfo,
) -> bool {
    let vgpr_count = target.count_addressable(Bank::Vgpr) as usize;
    if !target.has_features(Features::UNIFIED_REGISTERS)
        || info.limits.vgprs as usize <= vgpr_count
        || !has_mfma(function)
    {
        return false;
    }
    if info.uses_calling_convention() || function.values.values().any(|&class| class == RegClass::AGPR) {
        return false;
    }
    let peak_values = analysis.find_values_at_peak(function, Bank::Vgpr);
    let mut live_values = EntitySet::new();
    peak_values.iter().for_each(|&value| _ = live_values.insert(value));
    let count_live_values =
        |chain: &AccumulatorChain| chain.values.iter().filter(|&&value| live_values.contains(value)).count();
    let mut chains: Vec<(usize, AccumulatorChain)> =
        find_chains(function, &analysis.indexes).into_iter().map(|chain| (count_live_values(&chain), chain)).collect();
    chains.retain(|(live_count, _)| *live_count > 0 && peak_values.len() > vgpr_count);
    chains.sort_by(|(live_count, chain_a), (other_count, chain_b)| {
        (chain_a.copy_cost / *live_count as f32).total_cmp(&(chain_b.copy_cost / *other_count as f32))
    });
    let (mut moved_count, mut accumulators) = (0, Vec::new());
    for (live_count, chain) in chains {
        if peak_values.len() - moved_count + VGPR_HEADROOM > vgpr_count
            && moved_count + live_count <= info.limits.vgprs as usize - vgpr_count
        {
            moved_count += live_count;
            accumulators.extend(chain.values);
        }
    }
    move_to_agprs(function, target, accumulators);
    moved_count > 0
}

/// Keeps accumulators in VGPRs, and copies them through AGPRs that are not live across blocks.
///
/// An MFMA writes every lane regardless of EXEC, so a VGPR result could overwrite the values of inactive lanes.
fn isolate_masked_mfmas(function: &mut VirtualFunction, target: &Subtarget) {
    let mut results = Vec::new();
    for block in function.blocks.keys() {
        let mut agpr_values: FxHashMap<Value, Value> = FxHashMap::default();
        for mut inst in std::mem::take(&mut function.blocks[block].insts) {
            let mut reads = Vec::new();
            if inst.is_mfma() {
                if let Operand::Reg(VReg::Values(accumulator)) = inst.src[ACCUMULATOR_SOURCE] {
                    function.operands[accumulator.to_range()]
                        .iter_mut()
                        .for_each(|value| *value = *agpr_values.get(value).unwrap_or(value));
                }
                let first_index = results.len();
                for value in function.get_values(inst.dst[0]).to_vec() {
                    let agpr_value = function.values.push(RegClass::AGPR);
                    agpr_values.insert(value, agpr_value);
                    results.push(agpr_value);
                    reads.push(VirtualInst::new(
                        Opcode::v_accvgpr_read_b32,
                        &[function.create_operand(&[value])],
                        &[function.create_operand(&[agpr_value])],
                    ));
                }
                inst.dst[0] = function.create_operand(&results[first_index..]);
            }
            function.blocks[block].insts.extend([inst].into_iter().chain(reads));
        }
    }
    move_to_agprs(function, target, results);
}

/// Moves the inline assembly operands that have an AGPR constraint to AGPRs, with the phis that they reach. If
/// `has_masked_mfma`, results are instead copied to VGPRs immediately, as [`isolate_masked_mfmas`] requires.
fn assign_inline_asm_agprs(function: &mut VirtualFunction, target: &Subtarget, has_masked_mfma: bool) {
    let mut inline_asms = function.fixed_operands.iter().filter_map(|fixed| fixed.inline_asm.as_ref());
    if !inline_asms.any(|inline_asm| inline_asm.operands.iter().any(|operand| operand.bank == Bank::Agpr)) {
        return;
    }
    let mut worklist = Vec::new();
    for block in function.blocks.keys() {
        for inst in std::mem::take(&mut function.blocks[block].insts) {
            function.blocks[block].insts.push(inst);
            let outputs = function
                .collect_asm_operands(&inst)
                .into_iter()
                .filter(|(constraint, _)| constraint.is_output() && constraint.bank == Bank::Agpr);
            for operand_index in outputs.flat_map(|(_, tuple)| tuple.to_range()) {
                let value = function.operands[operand_index];
                if has_masked_mfma {
                    let agpr_value = function.values.push(RegClass::AGPR);
                    function.operands[operand_index] = agpr_value;
                    let read = VirtualInst::new(
                        Opcode::v_accvgpr_read_b32,
                        &[function.create_operand(&[value])],
                        &[function.create_operand(&[agpr_value])],
                    );
                    function.blocks[block].insts.push(read);
                } else {
                    worklist.push(value);
                }
            }
        }
    }
    let mut phi_users: SecondaryMap<Value, SmallVec<Value, 1>> = SecondaryMap::new();
    for phi in function.blocks.values().flat_map(|data| &data.phis) {
        phi.args.iter().flatten().for_each(|&argument| phi_users[argument].push(phi.result));
    }
    while let Some(value) = worklist.pop() {
        function.values[value] = RegClass::AGPR;
        worklist.extend(std::mem::take(&mut phi_users[value]));
    }
    insert_cross_bank_copies(function, target);
}

fn has_mfma(function: &VirtualFunction) -> bool {
    function.blocks.values().flat_map(|data| &data.insts).any(VirtualInst::is_mfma)
}

fn find_chains(function: &VirtualFunction, indexes: &SlotIndexes) -> Vec<AccumulatorChain> {
    let mut neighbors: SecondaryMap<Value, SmallVec<Value, 2>> = SecondaryMap::new();
    let mut add_edge = |first_value: Value, second_value: Value| {
        neighbors[first_value].push(second_value);
        neighbors[second_value].push(first_value);
    };
    let mut candidates: EntitySet<Value> = EntitySet::new();
    let mut copy_costs: SecondaryMap<Value, f32> = SecondaryMap::new();
    let mut results = Vec::new();
    for (block, data) in &function.blocks {
        for phi in &data.phis {
            candidates.insert(phi.result);
            phi.args.iter().flatten().for_each(|&argument| add_edge(phi.result, argument));
        }
        for inst in &data.insts {
            if inst.is_mfma() {
                let (result, accumulator) =
                    (function.get_values(inst.dst[0]), function.get_values(inst.src[ACCUMULATOR_SOURCE]));
                result.iter().chain(accumulator).for_each(|&value| add_edge(result[0], value));
                result.iter().for_each(|&value| _ = candidates.insert(value));
                results.push(result[0]);
            } else {
                let operands = inst.src.iter().chain(&inst.dst).flat_map(|&operand| function.get_values(operand));
                operands.for_each(|&value| copy_costs[value] += indexes.get_block_weight(block));
            }
        }
    }
    let mut chains = Vec::new();
    for first in results {
        let (mut chain, mut worklist) = (AccumulatorChain::default(), vec![first]);
        while let Some(value) = worklist.pop() {
            chain.copy_cost += copy_costs[value];
            if candidates.remove(value) {
                chain.values.push(value);
                worklist.extend(&neighbors[value]);
            }
        }
        chains.extend(Some(chain).filter(|chain| !chain.values.is_empty()));
    }
    chains
}

fn move_to_agprs(function: &mut VirtualFunction, target: &Subtarget, accumulators: Vec<Value>) {
    if accumulators.is_empty() {
        return;
    }
    accumulators.into_iter().for_each(|value| function.values[value] = RegClass::AGPR);
    insert_cross_bank_copies(function, target);
}

fn insert_cross_bank_copies(function: &mut VirtualFunction, target: &Subtarget) {
    let mut constants: SecondaryMap<Value, Option<u64>> = SecondaryMap::new();
    for inst in function.blocks.values().flat_map(|data| &data.insts).filter(|inst| inst.op == Opcode::v_mov_b32) {
        if let (&[value], Operand::Imm(bits)) = (function.get_values(inst.dst[0]), inst.src[0]) {
            constants[value] = Some(bits).filter(|&bits| target.is_inline_constant(bits, inst.op.info().src[0]));
        }
    }
    let mut inserter = CopyInserter { function, target, constants, insts: Vec::new() };
    for block in inserter.function.blocks.keys() {
        inserter.rewrite_block(block);
    }
    eliminate_dead_insts(function);
}

/// Inserts a copy wherever a value is not in the bank that its user requires.
struct CopyInserter<'a> {
    function: &'a mut VirtualFunction,
    target: &'a Subtarget,
    constants: SecondaryMap<Value, Option<u64>>,
    insts: Vec<VirtualInst>,
}

impl CopyInserter<'_> {
    fn rewrite_block(&mut self, block: Block) {
        let edge_code_index = self.function.blocks[block].find_edge_code_index(CfgKind::Logical);
        for (index, inst) in std::mem::take(&mut self.function.blocks[block].insts).into_iter().enumerate() {
            if index == edge_code_index {
                self.rewrite_phi_arguments(block);
            }
            for (source_index, source) in inst.src.into_iter().enumerate() {
                let Operand::Reg(VReg::Values(tuple)) = source else { continue };
                let is_all_agprs =
                    self.function.get_values(source).iter().all(|&value| self.function.values[value] == RegClass::AGPR);
                // The data operands of a memory instruction must all be in one bank.
                let may_use_agprs = inst.dst[0] == Operand::None && inst.op.format().is_vmem()
                    || inst.is_mfma()
                    || inst.op == Opcode::v_accvgpr_read_b32;
                let allowed = self.target.get_allowed_src(inst.op, inst.mods.form, source_index);
                let class = match self.function.get_values(inst.dst[0]) {
                    &[result, ..] if inst.is_mfma() && source_index == ACCUMULATOR_SOURCE => {
                        self.function.values[result]
                    }
                    _ if is_all_agprs && may_use_agprs && allowed.has_bank(Bank::Agpr) => RegClass::AGPR,
                    _ => RegClass::VGPR,
                };
                let banks: Vec<Bank> = match self.function.get_inline_asm(&inst) {
                    Some(inline_asm) => inline_asm
                        .iter_operands(false)
                        .flat_map(|(_, constraint)| vec![constraint.bank; constraint.width.into()])
                        .collect(),
                    None => self.function.iter_precolored_sources(&inst).map(|(_, reg)| reg.bank()).collect(),
                };
                for (index, operand) in tuple.to_range().enumerate() {
                    let class = banks.get(index).copied().map_or(class, RegClass::Reg);
                    self.function.operands[operand] = self.copy_to_class(self.function.operands[operand], class);
                }
            }
            self.insts.push(inst);
        }
        self.function.blocks[block].insts = std::mem::take(&mut self.insts);
    }

    fn rewrite_phi_arguments(&mut self, block: Block) {
        let &[successor] = self.function.blocks[block].get_succs(CfgKind::Logical) else { return };
        let Some(index) =
            self.function.blocks[successor].get_preds(CfgKind::Logical).iter().position(|&pred| pred == block)
        else {
            return;
        };
        let mut phis = std::mem::take(&mut self.function.blocks[successor].phis);
        for phi in &mut phis {
            let class = self.function.values[phi.result];
            if class.get_cfg_kind() == CfgKind::Logical {
                phi.args[index] = phi.args[index].map(|argument| self.copy_to_class(argument, class));
            }
        }
        self.function.blocks[successor].phis = phis;
    }

    fn copy_to_class(&mut self, value: Value, class: RegClass) -> Value {
        if [class, RegClass::SGPR].contains(&self.function.values[value]) {
            return value;
        }
        let op = if class == RegClass::AGPR { Opcode::v_accvgpr_write_b32 } else { Opcode::v_accvgpr_read_b32 };
        let source = self.constants[value]
            .filter(|_| class == RegClass::AGPR)
            .map_or_else(|| self.function.create_operand(&[value]), Operand::Imm);
        let copy = self.function.values.push(class);
        self.insts.push(VirtualInst::new(op, &[self.function.create_operand(&[copy])], &[source]));
        copy
    }
}

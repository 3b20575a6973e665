//! Rewrites the function according to the spill scan's decisions, omitting the stores, reloads and phis that no use
//! depends on.

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;

use super::{Reload, SpillConfig, SpillDecisions};
use crate::ir::Dominators;
use crate::mir::{
    Block, CfgKind, Liveness, Phi, Position, RegClass, SlotIndexes, VReg, Value, VirtualFunction, VirtualInst,
};
use crate::regalloc::remat::{self, RematSource};
use crate::regalloc::{Analysis, SpillAction};
use crate::target::{Aliasing, Bank, Form, Mods, Opcode, Operand};

/// The definition of an SSA name. Reloads and phis are omitted if they are unused.
#[derive(Clone, Copy, Default)]
enum NameSource {
    #[default]
    Instruction,
    Reload(Value),
    Phi(usize),
}

struct SpillInserter<'a> {
    old: &'a VirtualFunction,
    indexes: &'a SlotIndexes,
    liveness: &'a Liveness,
    config: SpillConfig<'a>,
    cfg: CfgKind,
    decisions: SpillDecisions,
    new: VirtualFunction,
    is_used: Vec<bool>,
    slots: SecondaryMap<Value, Option<Value>>,
    /// The phis whose results are defined in slots rather than registers.
    slot_phis: Vec<(Block, Phi)>,
    is_slot_phi: SecondaryMap<Value, bool>,
}

pub(super) fn apply_decisions(
    old: &VirtualFunction,
    analysis: &Analysis,
    config: SpillConfig,
    mut decisions: SpillDecisions,
) -> VirtualFunction {
    let mut operands = std::mem::take(&mut decisions.operands);
    operands.iter_mut().for_each(|name| *name = decisions.resolve_alias(*name));
    let mut new = old.clone_without_code();
    new.operands = operands;
    while new.values.len() < decisions.name_count {
        new.values.push(RegClass::Reg(config.bank));
    }
    let mut inserter = SpillInserter {
        old,
        indexes: &analysis.indexes,
        liveness: &analysis.liveness,
        config,
        cfg: RegClass::Reg(config.bank).get_cfg_kind(),
        is_used: vec![false; decisions.name_count],
        decisions,
        new,
        slots: SecondaryMap::new(),
        slot_phis: Vec::new(),
        is_slot_phi: SecondaryMap::new(),
    };
    inserter.mark_used_names();
    let stores = inserter.find_store_positions();
    inserter.trace_spill_code(&stores);
    inserter.write_phis();
    inserter.write_instructions(&stores);
    inserter.new
}

impl SpillInserter<'_> {
    /// Marks the names and creates the slots that the instructions transitively depend on.
    fn mark_used_names(&mut self) {
        let old = self.old;
        let mut sources = vec![NameSource::Instruction; self.decisions.name_count];
        for reload in &self.decisions.reloads {
            sources[reload.name.index()] = NameSource::Reload(reload.value);
        }
        for (index, (_, phi)) in self.decisions.phis.iter().enumerate() {
            sources[phi.result.index()] = NameSource::Phi(index);
        }
        let mut old_phis: SecondaryMap<Value, Option<(Block, &Phi)>> = SecondaryMap::new();
        let mut name_worklist: Vec<Value> = Vec::new();
        for (block, data) in &old.blocks {
            data.phis.iter().for_each(|phi| old_phis[phi.result] = Some((block, phi)));
            for &source in data.insts.iter().flat_map(|inst| &inst.src) {
                name_worklist.extend(self.new.get_values(source));
            }
        }
        // Register uses are propagated first: a phi that no instruction needs in a register can be defined in its slot.
        let mut slot_worklist: Vec<Value> = Vec::new();
        loop {
            while let Some(name) = name_worklist.pop() {
                if std::mem::replace(&mut self.is_used[name.index()], true) {
                    continue;
                }
                match sources[name.index()] {
                    NameSource::Reload(value) if self.decisions.remat_sources[value].is_none() => {
                        _ = self.get_or_create_slot(value, &mut slot_worklist)
                    }
                    NameSource::Phi(index) => {
                        let arguments = self.decisions.phis[index].1.args.iter().flatten();
                        name_worklist.extend(arguments.map(|&argument| self.decisions.resolve_alias(argument)));
                    }
                    _ => {}
                }
            }
            let Some(value) = slot_worklist.pop() else { return };
            match old_phis[value].filter(|_| !self.is_used[value.index()]) {
                Some((block, phi)) => self.keep_phi_in_slot(block, phi, &mut slot_worklist),
                None => name_worklist.push(value),
            }
        }
    }

    fn get_or_create_slot(&mut self, value: Value, slot_worklist: &mut Vec<Value>) -> Value {
        let class = if self.config.bank == Bank::Sgpr { RegClass::ScalarSlot } else { RegClass::VectorSlot };
        *self.slots[value].get_or_insert_with(|| {
            slot_worklist.push(value);
            self.new.values.push(class)
        })
    }

    fn keep_phi_in_slot(&mut self, block: Block, phi: &Phi, slot_worklist: &mut Vec<Value>) {
        let mut args = SmallVec::new();
        for (&argument, &pred) in phi.args.iter().zip(self.old.blocks[block].get_preds(self.cfg)) {
            self.decisions.evictions.extend(argument.map(|argument| (argument, self.indexes.get_block_exit(pred))));
            args.push(argument.map(|argument| self.get_or_create_slot(argument, slot_worklist)));
        }
        let result = self.get_or_create_slot(phi.result, slot_worklist);
        self.slot_phis.push((block, Phi { result, args }));
        self.is_slot_phi[phi.result] = true;
    }

    /// Returns one store position per spilled value: the latest that dominates all its evictions, hoisted out of every
    /// loop that does not contain the definition. The value is not yet evicted there, so it has its original name.
    fn find_store_positions(&self) -> Vec<(Position, Value)> {
        let indexes = self.indexes;
        let dominators = Dominators::new(&self.old.as_cfg(self.cfg));
        let mut store_positions: SecondaryMap<Value, Option<Position>> = SecondaryMap::new();
        for &(value, position) in &self.decisions.evictions {
            if self.slots[value].is_none() || self.is_slot_phi[value] {
                continue;
            }
            let store_position = store_positions[value].unwrap_or(position);
            let common_dominator =
                dominators.find_common_dominator(indexes.get_block_at(store_position), indexes.get_block_at(position));
            store_positions[value] = Some(store_position.min(position).min(indexes.get_block_exit(common_dominator)));
        }
        let mut stores = Vec::new();
        for (value, store_position) in store_positions.iter() {
            let Some(mut position) = *store_position else { continue };
            let enclosing = indexes.iter_enclosing_loops(indexes.get_block_at(position));
            if let Some(outermost) = enclosing
                .take_while(|enclosing| self.liveness.get_interval_bounds(value).start < enclosing.start)
                .last()
            {
                position = indexes.get_block_exit(self.old.blocks[outermost.header].get_preds(self.cfg)[0]);
            }
            stores.push((position, value));
        }
        stores.sort_unstable();
        stores
    }

    fn trace_spill_code(&self, stores: &[(Position, Value)]) {
        let Some(mut trace) = self.config.trace.map(|trace| trace.borrow_mut()) else { return };
        stores.iter().for_each(|&(position, value)| trace.record_spill_code(SpillAction::Store, value, position));
        for reload in self.decisions.reloads.iter().filter(|reload| self.is_used[reload.name.index()]) {
            let action = if self.decisions.remat_sources[reload.value].is_some() {
                SpillAction::Rematerialize
            } else {
                SpillAction::Reload
            };
            trace.record_spill_code(action, reload.value, reload.position);
        }
    }

    fn write_phis(&mut self) {
        for (block, data) in &self.old.blocks {
            let other_bank_phis =
                data.phis.iter().filter(|phi| self.old.values[phi.result] != RegClass::Reg(self.config.bank));
            self.new.blocks[block].phis.extend(other_bank_phis.cloned());
        }
        for (block, mut phi) in std::mem::take(&mut self.decisions.phis) {
            if self.is_used[phi.result.index()] {
                phi.args.iter_mut().flatten().for_each(|name| *name = self.decisions.resolve_alias(*name));
                self.new.blocks[block].phis.push(phi);
            }
        }
        for (block, phi) in self.slot_phis.drain(..) {
            self.new.blocks[block].phis.push(phi);
        }
    }

    fn write_instructions(&mut self, mut stores: &[(Position, Value)]) {
        let mut reloads = std::mem::take(&mut self.decisions.reloads);
        reloads.retain(|reload| self.is_used[reload.name.index()]);
        reloads.sort_by_key(|reload| reload.position);
        let mut reloads = &reloads[..];
        for (block, data) in &self.old.blocks {
            let mut insts = Vec::with_capacity(data.insts.len() + data.insts.len() / 4);
            let edge_code_index = data.find_edge_code_index(self.cfg);
            for (index, inst) in data.insts.iter().enumerate() {
                let position = if index == edge_code_index {
                    self.indexes.get_block_exit(block)
                } else {
                    self.indexes.get_position(block, index)
                };
                while let [(store_position, value), rest @ ..] = stores
                    && *store_position <= position
                {
                    insts.extend(self.slots[*value].map(|slot| self.create_slot_copy(slot, *value)));
                    stores = rest;
                }
                while reloads.first().is_some_and(|reload| reload.position <= position) {
                    let (inst, reload_count) = self.create_reload(reloads);
                    insts.push(inst);
                    reloads = &reloads[reload_count..];
                }
                if !self.is_dead_rematerializable(inst) {
                    insts.push(*inst);
                }
            }
            self.new.blocks[block].insts = insts;
        }
    }

    fn is_dead_rematerializable(&self, inst: &VirtualInst) -> bool {
        let is_unused =
            |value: &Value| self.old.values[*value] == RegClass::Reg(self.config.bank) && !self.is_used[value.index()];
        self.old.get_values(inst.dst[0]).iter().all(is_unused)
            && remat::is_rematerializable(self.old, inst, self.config.argument_pointer)
    }

    /// Creates a copy between a register and a slot.
    fn create_slot_copy(&mut self, to: Value, from: Value) -> VirtualInst {
        VirtualInst::new(Opcode::s_mov_b32, &[self.new.create_operand(&[to])], &[self.new.create_operand(&[from])])
    }

    /// Creates the instruction for the first of `reloads`, and returns it with the number of reloads that it covers.
    fn create_reload(&mut self, reloads: &[Reload]) -> (VirtualInst, usize) {
        let Reload { value, name, .. } = reloads[0];
        match (self.decisions.remat_sources[value], self.config.argument_pointer) {
            (Some(RematSource::Constant(bits)), _) => {
                let op = match self.config.bank {
                    Bank::Sgpr => Opcode::s_mov_b32,
                    Bank::Vgpr => Opcode::v_mov_b32,
                    Bank::Agpr => Opcode::v_accvgpr_write_b32,
                };
                let mut inst = VirtualInst::new(op, &[self.new.create_operand(&[name])], &[Operand::Imm(bits.into())]);
                if op == Opcode::v_mov_b32 {
                    // Only the E32 encoding can have a literal.
                    inst.mods.form = Form::E32;
                }
                (inst, 1)
            }
            (Some(RematSource::Argument(offset)), Some(pointer)) => {
                // A misaligned pair would be an early clobber, for which the spill scan has reserved no registers.
                let is_next_dword = |next: &&Reload| {
                    offset % 8 == 0
                        && next.continues_tuple
                        && self.decisions.remat_sources[next.value] == Some(RematSource::Argument(offset + 4))
                };
                let (op, result): (Opcode, Operand<VReg>) = match reloads.get(1).filter(is_next_dword) {
                    Some(next) => (Opcode::s_load_dwordx2, self.new.create_operand(&[name, next.name])),
                    None => (Opcode::s_load_dword, self.new.create_operand(&[name])),
                };
                let load = VirtualInst::new(op, &[result], &[self.new.create_operand(&pointer)]);
                let form = if op == Opcode::s_load_dwordx2 { Form::ReplaySafe } else { Form::E64 };
                (
                    load.with_mods(Mods { form, offset, aliasing: Aliasing::Invariant, ..Mods::default() }),
                    self.new.get_values(result).len(),
                )
            }
            _ => {
                let slot = self.slots[value].expect("mark_used_names creates a slot for every reloaded value");
                (self.create_slot_copy(name, slot), 1)
            }
        }
    }
}

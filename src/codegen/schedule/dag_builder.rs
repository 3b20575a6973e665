//! Partitions each block into scheduling units and computes their dependences.

use std::cmp::Reverse;
use std::ops::Range;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, SecondaryMap};

use super::dag::{Dag, Region, RegionValue, Unit, UnitData, UnitKind, ValueData};
use super::latency::get_latencies;
use super::memory::MemoryDependences;
use crate::ir::RegisterPressure;
use crate::mir::{
    Block, Liveness, RegClass, SlotIndexes, VReg, Value, VirtualFunction, VirtualInst, is_exit_terminator,
};
use crate::target::inline_asm::SchedulingConstraint;
use crate::target::{Features, Flags, Format, Opcode, Operand, Reg, Subtarget};

pub fn build_dag(function: &VirtualFunction, target: &Subtarget) -> Dag {
    let indexes = SlotIndexes::new(function);
    let liveness = Liveness::new(function, &indexes);
    let mut builder = DagBuilder {
        dag: Dag::default(),
        function,
        target,
        region_values: SecondaryMap::with_capacity(function.values.len()),
        referenced_values: Vec::new(),
    };
    let live_ins = builder.compute_live_in_pressures(&indexes, &liveness);
    for block in function.blocks.keys() {
        let end = indexes.get_position(block, builder.add_region(block, live_ins[block.index()]));
        for (value, region_value) in builder.referenced_values.drain(..) {
            builder.dag.values[region_value].is_live_out = liveness.is_live_at(value, end);
            builder.region_values[value] = None.into();
        }
    }
    builder.dag
}

struct DagBuilder<'a> {
    dag: Dag,
    function: &'a VirtualFunction,
    target: &'a Subtarget,
    /// The values that the current region defines or reads, as a map and as a list.
    region_values: SecondaryMap<Value, PackedOption<RegionValue>>,
    referenced_values: Vec<(Value, RegionValue)>,
}

impl DagBuilder<'_> {
    fn get_weight(&self, value: Value) -> RegisterPressure {
        let class = self.function.values[value];
        let is_vector =
            class == RegClass::VGPR || class == RegClass::AGPR && self.target.has_features(Features::UNIFIED_REGISTERS);
        RegisterPressure { vector: is_vector.into(), scalar: (class == RegClass::SGPR).into() }
    }

    /// Returns the pressure at the first instruction of each block, as the prefix sums of its changes.
    fn compute_live_in_pressures(&self, indexes: &SlotIndexes, liveness: &Liveness) -> Vec<RegisterPressure> {
        let mut pressures = vec![RegisterPressure::ZERO; self.function.blocks.len() + 1];
        let get_index_after =
            |block: Block, position| block.index() + usize::from(position > indexes.get_position(block, 0));
        for value in self.function.values.keys() {
            for range in liveness.get_ranges(value) {
                pressures[get_index_after(indexes.get_block_at(range.start), range.start)] += self.get_weight(value);
                pressures[get_index_after(indexes.get_block_at(range.end - 1), range.end)] -= self.get_weight(value);
            }
        }
        for index in 1..pressures.len() {
            pressures[index] = pressures[index] + pressures[index - 1];
        }
        pressures
    }

    /// Returns the index of the first instruction of `block` after the region.
    fn add_region(&mut self, block: Block, live_in: RegisterPressure) -> usize {
        let insts = &self.function.blocks[block].insts;
        let (first_unit, first_value) = (self.dag.units.next_key(), self.dag.values.next_key());
        let mut spans = partition_into_units(insts);
        let unit_count = spans.iter().position(|span| insts[span.clone()].iter().any(is_terminator));
        spans.truncate(unit_count.unwrap_or(spans.len()));
        let end = spans.last().map_or(0, |span| span.end);

        let mut memory = MemoryDependences::new(self.function, &insts[..end]);
        let mut last_barrier: Option<Unit> = None;
        let mut preds = Vec::new();
        for span in spans {
            let (unit, kind) = (self.dag.units.next_key(), classify_unit(self.function, &insts[span.clone()]));
            match kind {
                UnitKind::Alu => {}
                UnitKind::Load | UnitKind::SideEffect => memory.add_access(unit, &insts[span.start], &mut preds),
                UnitKind::Barrier => {
                    preds.extend((last_barrier.unwrap_or(first_unit).as_u32()..unit.as_u32()).map(Unit::from_u32));
                }
            }
            preds.extend(last_barrier);
            last_barrier = if kind == UnitKind::Barrier { Some(unit) } else { last_barrier };
            self.add_unit(kind, insts, span, &mut preds);
        }
        let units = first_unit.as_u32()..self.dag.units.len() as u32;
        let values = first_value.as_u32()..self.dag.values.len() as u32;
        self.dag.regions.push(Region { block, live_in, units, values });
        end
    }

    /// Adds the unit `block_insts[span]`. Drains `preds`, which holds its predecessors other than by data dependence.
    fn add_unit(&mut self, kind: UnitKind, block_insts: &[VirtualInst], span: Range<usize>, preds: &mut Vec<Unit>) {
        let (function, unit, insts) = (self.function, self.dag.units.next_key(), &block_insts[span.clone()]);
        let (first_result, first_source) = (self.dag.values.len() as u32, self.dag.sources.len());
        for &value in insts.iter().flat_map(|inst| inst.dst).flat_map(|result| function.get_values(result)) {
            self.add_value(value, Some(unit));
        }
        let results = first_result..self.dag.values.len() as u32;
        for &value in insts.iter().flat_map(|inst| inst.src).flat_map(|source| function.get_values(source)) {
            let source = self.region_values[value].expand().unwrap_or_else(|| self.add_value(value, None));
            let data = &mut self.dag.values[source];
            if data.producer != unit.into() && !self.dag.sources[first_source..].contains(&source) {
                data.user_count += 1;
                preds.extend(data.producer.expand());
                self.dag.sources.push(source);
            }
        }

        let dag = &mut self.dag;
        preds.sort_unstable_by_key(|&pred| (Reverse(dag.units[pred].depth), pred));
        preds.dedup();
        let (depth, first_pred) = (preds.first().map_or(0, |&pred| dag.units[pred].depth + 1), dag.preds.len());
        dag.preds.append(preds);
        dag.units.push(UnitData {
            kind,
            latencies: get_latencies(self.target, insts[insts.len() - 1].op),
            depth,
            insts: span.start as u32..span.end as u32,
            results,
            sources: first_source as u32..dag.sources.len() as u32,
            preds: first_pred as u32..dag.preds.len() as u32,
        });
    }

    fn add_value(&mut self, value: Value, producer: Option<Unit>) -> RegionValue {
        let data =
            ValueData { weight: self.get_weight(value), producer: producer.into(), user_count: 0, is_live_out: false };
        let region_value = self.dag.values.push(data);
        self.region_values[value] = region_value.into();
        self.referenced_values.push((value, region_value));
        region_value
    }
}

/// Splits `insts` at each point where SCC is dead.
fn partition_into_units(insts: &[VirtualInst]) -> Vec<Range<usize>> {
    let mut spans = Vec::with_capacity(insts.len());
    let (mut end, mut is_scc_live) = (insts.len(), false);
    for (index, inst) in insts.iter().enumerate().rev() {
        is_scc_live = inst.is_scc_live_before(is_scc_live);
        if !is_scc_live || index == 0 {
            spans.push(index..std::mem::replace(&mut end, index));
        }
    }
    spans.reverse();
    spans
}

fn is_terminator(inst: &VirtualInst) -> bool {
    inst.op.has_flag(Flags::BRANCH | Flags::WRITES_EXEC)
        || is_exit_terminator(inst.op)
        || inst.dst[0] == Operand::Reg(VReg::Fixed(Reg::EXEC))
}

fn classify_unit(function: &VirtualFunction, insts: &[VirtualInst]) -> UnitKind {
    match insts {
        [inst] => classify_inst(function, inst),
        _ if insts.iter().all(|inst| classify_inst(function, inst) == UnitKind::Alu) => UnitKind::Alu,
        _ => UnitKind::Barrier,
    }
}

fn classify_inst(function: &VirtualFunction, inst: &VirtualInst) -> UnitKind {
    let info = inst.op.info();
    let writes_fixed = inst.dst.iter().any(|result| matches!(result, Operand::Reg(VReg::Fixed(_))));
    match inst.op {
        Opcode::p_asm => match function.get_inline_asm(inst).map(|inline_asm| inline_asm.order) {
            Some(SchedulingConstraint::Free) => UnitKind::Alu,
            Some(SchedulingConstraint::Ordered) => UnitKind::SideEffect,
            _ => UnitKind::Barrier,
        },
        _ if writes_fixed || info.has_flag(Flags::WRITES_M0 | Flags::RELATIVE) => UnitKind::Barrier,
        Opcode::s_barrier | Opcode::p_wait | Opcode::s_waitcnt => UnitKind::SideEffect,
        _ if info.has_flag(Flags::SIDE_EFFECTS) && info.format != Format::Mubuf => UnitKind::Barrier,
        _ if info.has_flag(Flags::STORE | Flags::ATOMIC | Flags::SIDE_EFFECTS) => UnitKind::SideEffect,
        _ if info.has_flag(Flags::LOAD) => UnitKind::Load,
        _ => UnitKind::Alu,
    }
}

//! Appends machine instructions to the function under construction, and caches copies of constants and scalars.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::dwords::{Dword, Dwords};
use super::operands::{commute_literal, legalize_sources};
use crate::ir;
use crate::mir::{Block, CfgKind, Phi, RegClass, VReg, Value, VirtualFunction, VirtualInst};
use crate::target::inline_asm::InlineAsm;
use crate::target::{
    AllowedOperands, Bank, Flags, Form, Mods, Opcode, Operand, Reg, RegSet, SourceLine, Subtarget, SymbolId,
};

/// The maximum number of instructions between two uses of one cached copy. At a greater distance, the register costs
/// more than a second copy.
const MAX_SCALAR_REUSE_DISTANCE: usize = 256;
const MAX_VECTOR_REUSE_DISTANCE: usize = 64;

type Values = SmallVec<Value, 4>;

/// The copies in the current block, each with the instruction index of its latest use.
#[derive(Default)]
struct CopyCache {
    dwords: FxHashMap<(Dword, Bank), (Value, usize)>,
    constant_pairs: FxHashMap<[u32; 2], (Values, usize)>,
}

pub struct Emitter<'a> {
    target: &'a Subtarget,
    function: VirtualFunction,
    current_block: Block,
    copies: CopyCache,
    /// The boolean that SCC is known to hold.
    scc: Option<ir::Value>,
    /// The second result of the latest [`emit_inst`](Self::emit_inst); empty if it had none.
    second_result: Dwords,
    line: SourceLine,
}

impl<'a> Emitter<'a> {
    /// `node_count` is the size of the IR function.
    pub fn new(target: &'a Subtarget, node_count: usize) -> Self {
        let mut function = VirtualFunction::default();
        function.values.reserve(2 * node_count);
        function.operands.reserve(4 * node_count);
        Emitter {
            target,
            function,
            current_block: Block::from_u32(0),
            copies: CopyCache::default(),
            scc: None,
            second_result: Dwords::new(),
            line: SourceLine::default(),
        }
    }

    pub fn into_function(self) -> VirtualFunction {
        self.function
    }

    pub fn target(&self) -> &'a Subtarget {
        self.target
    }

    pub fn current_block(&self) -> Block {
        self.current_block
    }

    pub fn second_result(&self) -> &Dwords {
        &self.second_result
    }

    pub fn scc(&self) -> Option<ir::Value> {
        self.scc
    }

    /// Records that SCC holds `condition` until the next instruction that writes SCC.
    pub fn record_scc(&mut self, condition: Option<ir::Value>) {
        self.scc = condition;
    }

    /// Sets the source line of the instructions that follow.
    pub fn set_line(&mut self, line: SourceLine) {
        self.line = line;
    }

    /// Appends a block to the function and makes it the current block.
    pub fn start_block(&mut self) -> Block {
        self.current_block = self.function.blocks.push(Default::default());
        self.clear_copies();
        self.scc = None;
        self.current_block
    }

    /// Inserts the instructions that `emit` appends into the completed `block`, before its EXEC writes and branches.
    pub fn insert_before_terminators<T>(&mut self, block: Block, emit: impl FnOnce(&mut Self) -> T) -> T {
        let index = self.function.blocks[block].find_edge_code_index(CfgKind::Logical);
        let terminators = self.function.blocks[block].insts.split_off(index);
        let saved_state = (std::mem::replace(&mut self.current_block, block), std::mem::take(&mut self.copies));
        let result = emit(self);
        self.function.blocks[block].insts.extend(terminators);
        (self.current_block, self.copies) = saved_state;
        result
    }

    /// Appends a branch whose target [`resolve_branch`](Self::resolve_branch) sets later.
    pub fn emit_unresolved_branch(&mut self, op: Opcode) {
        self.append_inst(VirtualInst::new(op, &[], &[Operand::Label(0)]));
    }

    /// Sets the target of a branch in `source` and adds the linear edge. The last instruction has `index_from_end` 1.
    pub fn resolve_branch(&mut self, source: Block, index_from_end: usize, target: Block) {
        let insts = &mut self.function.blocks[source].insts;
        let index = insts.len() - index_from_end;
        insts[index].src[0] = Operand::Label(target.as_u32());
        self.function.add_edge(CfgKind::Linear, source, target);
    }

    pub fn add_logical_edge(&mut self, source: Block, target: Block) {
        self.function.add_edge(CfgKind::Logical, source, target);
    }

    pub fn get_phis_mut(&mut self, block: Block) -> &mut Vec<Phi> {
        &mut self.function.blocks[block].phis
    }

    /// Returns the instruction in the current block whose first result starts with `value`.
    pub fn find_definition_mut(&mut self, value: Value) -> Option<&mut VirtualInst> {
        let function = &self.function;
        let is_definition = |inst: &VirtualInst| function.get_values(inst.dst[0]).first() == Some(&value);
        let index = function.blocks[self.current_block].insts.iter().rposition(is_definition)?;
        Some(&mut self.function.blocks[self.current_block].insts[index])
    }

    pub fn create_values(&mut self, bank: Bank, count: usize) -> Values {
        (0..count).map(|_| self.function.values.push(RegClass::Reg(bank))).collect()
    }

    /// Returns a new value that is in `reg` at the function's entry.
    pub fn create_live_in(&mut self, reg: Reg) -> Value {
        let value = self.function.values.push(RegClass::Reg(reg.bank()));
        self.function.inputs.push((value, reg));
        value
    }

    /// Assigns `label` to each register in `dwords` that has none.
    pub fn label_dwords(&mut self, dwords: &[Dword], label: &Arc<ir::Label>) {
        for dword in dwords {
            if let Dword::Value(value) = *dword {
                self.function.labels.insert_if_absent(value, label);
            }
        }
    }

    /// Appends `inst`, whose operands are complete.
    pub fn append_inst(&mut self, mut inst: VirtualInst) {
        inst.mods.line = self.line;
        if inst.op.has_flag(Flags::WRITES_SCC) {
            self.scc = None;
        }
        self.function.blocks[self.current_block].insts.push(inst);
    }

    /// Appends `op` with legal `sources` and new values for its results, and returns the first result.
    pub fn emit_inst(&mut self, op: Opcode, sources: &[Operand<VReg>], mods: Mods) -> Dwords {
        let mut inst = VirtualInst::new(op, &[], sources).with_mods(mods);
        let mut results = [Dwords::new(), Dwords::new()];
        for (index, ty) in op.info().dst.iter().enumerate().filter(|(_, ty)| ty.exists()) {
            let bank = if ty.allows.contains(AllowedOperands::SGPR) { Bank::Sgpr } else { Bank::Vgpr };
            let values = self.create_values(bank, inst.get_dst_width(index).into());
            inst.dst[index] = self.function.create_operand(&values);
            results[index] = values.into_iter().map(Dword::Value).collect();
        }
        self.append_inst(inst);
        let [first_result, second_result] = results;
        self.second_result = second_result;
        first_result
    }

    /// Appends the ALU instruction `op` after any copies that legalize `sources`, and returns its first result.
    pub fn emit_op<const N: usize>(&mut self, op: Opcode, mut sources: [Dwords; N]) -> Dwords {
        self.emit_op_with_mods(op, &mut sources, Mods::default())
    }

    /// As [`emit_op`](Self::emit_op), with modifiers.
    pub fn emit_op_with_mods(&mut self, op: Opcode, sources: &mut [Dwords], mut mods: Mods) -> Dwords {
        let op = commute_literal(self.target, op, sources, &mods);
        let operands = legalize_sources(self, op, sources, &mut mods);
        self.emit_inst(op, &operands, mods)
    }

    /// Appends a call, a tail call or a return. `callee` is the symbol of a direct call.
    pub fn emit_precolored_inst(
        &mut self,
        op: Opcode,
        results: &[(Value, Reg)],
        sources: &[(Value, Reg)],
        clobbers: RegSet,
        callee: Option<SymbolId>,
    ) {
        let inst = self.function.create_precolored_inst(op, results, sources, clobbers);
        if callee.is_some() {
            self.function.set_last_callee(callee);
        }
        self.append_inst(inst);
    }

    /// `operand_values` holds the registers of each operand of `inline_asm`.
    pub fn emit_inline_asm(&mut self, inline_asm: InlineAsm, operand_values: &[Vec<Value>]) {
        let inst = self.function.create_inline_asm(inline_asm, operand_values);
        self.append_inst(inst);
    }

    /// Appends the SALU instruction `op` with EXEC as its result.
    pub fn set_exec(&mut self, op: Opcode, sources: &[Dwords]) {
        self.write_fixed_register(Reg::EXEC, op, sources);
    }

    pub fn set_m0(&mut self, source: Dwords) {
        self.write_fixed_register(Reg::M0, Opcode::s_mov_b32, &[source]);
    }

    fn write_fixed_register(&mut self, reg: Reg, op: Opcode, sources: &[Dwords]) {
        let sources = legalize_sources(self, op, sources, &mut Mods::default());
        self.append_inst(VirtualInst::new(op, &[Operand::Reg(VReg::Fixed(reg))], &sources));
    }

    /// Returns the bank of `dword`, or `None` for a constant.
    pub fn get_bank(&self, dword: Dword) -> Option<Bank> {
        match dword {
            Dword::Value(value) if self.function.values[value] != RegClass::SGPR => Some(Bank::Vgpr),
            Dword::Const(_) => None,
            _ => Some(Bank::Sgpr),
        }
    }

    /// Returns whether none of `dwords` is in a VGPR.
    pub fn is_scalar(&self, dwords: &[Dword]) -> bool {
        dwords.iter().all(|&dword| self.get_bank(dword) != Some(Bank::Vgpr))
    }

    pub fn clear_copies(&mut self) {
        self.copies.dwords.clear();
        self.copies.constant_pairs.clear();
    }

    fn get_next_index(&self) -> usize {
        self.function.blocks[self.current_block].insts.len()
    }

    pub fn find_cached_copy(&self, dword: Dword, bank: Bank) -> Option<Value> {
        let max_distance = if bank == Bank::Sgpr { MAX_SCALAR_REUSE_DISTANCE } else { MAX_VECTOR_REUSE_DISTANCE };
        let &(copy, last_use) = self.copies.dwords.get(&(dword, bank))?;
        (self.get_next_index() - last_use <= max_distance).then_some(copy)
    }

    /// Returns `dword` in a register of `bank`, using the copy cache. If `bank` is `Sgpr`, `dword` must be scalar.
    pub fn get_or_copy_dword(&mut self, dword: Dword, bank: Bank) -> Value {
        if let Dword::Value(value) = dword
            && self.get_bank(dword) == Some(bank)
        {
            return value;
        }
        let copy = self.find_cached_copy(dword, bank).unwrap_or_else(|| self.emit_copy(&[dword], bank)[0]);
        self.copies.dwords.insert((dword, bank), (copy, self.get_next_index()));
        copy
    }

    /// Copies `dwords` to new values of `bank`, bypassing the copy cache.
    pub fn emit_copy(&mut self, dwords: &[Dword], bank: Bank) -> Values {
        let (move32, move64) = match bank {
            Bank::Sgpr => (Opcode::s_mov_b32, Opcode::s_mov_b64),
            _ => (Opcode::v_mov_b32, Opcode::v_mov_b64),
        };
        let copies = self.create_values(bank, dwords.len());
        let source64 = match *dwords {
            [Dword::Fixed(low), Dword::Fixed(_)] => Some(Operand::Reg(VReg::Fixed(low))),
            [Dword::Const(low), Dword::Const(high)] if bank == Bank::Sgpr => {
                let bits = u64::from(high) << 32 | u64::from(low);
                // A literal must have the same value under zero extension and sign extension.
                let is_literal = bits <= i32::MAX as u64;
                (is_literal || self.target.is_inline_constant(bits, move64.info().src[0])).then_some(Operand::Imm(bits))
            }
            _ => None,
        };
        if let Some(source) = source64.filter(|_| self.target.has_opcode(move64)) {
            let result = self.function.create_operand(&copies);
            self.append_inst(VirtualInst::new(move64, &[result], &[source]));
            return copies;
        }
        for (&dword, &copy) in dwords.iter().zip(&copies) {
            let mut inst = VirtualInst::new(move32, &[self.function.create_operand(&[copy])], &[]);
            inst.src[0] = match dword {
                Dword::Value(value) => self.function.create_operand(&[value]),
                Dword::Const(bits) => Operand::Imm(bits.into()),
                Dword::Fixed(reg) => Operand::Reg(VReg::Fixed(reg)),
            };
            if let Dword::Const(bits) = dword
                && bank == Bank::Vgpr
                && !self.target.is_inline_constant(bits.into(), move32.info().src[0])
            {
                inst.mods.form = Form::E32;
            }
            self.append_inst(inst);
        }
        copies
    }

    /// Returns `mask` in a form that later writes of EXEC do not change.
    pub fn snapshot_mask(&mut self, mask: Dwords) -> Dwords {
        match mask[0] {
            Dword::Fixed(_) => self.emit_copy(&mask, Bank::Sgpr).into_iter().map(Dword::Value).collect(),
            _ => mask,
        }
    }

    /// Returns an SGPR pair that holds `halves`. Each 64-bit constant has its own SGPR pair, because a half that two
    /// pairs shared would need moves between them.
    fn get_or_copy_constant_pair(&mut self, halves: [u32; 2]) -> Values {
        let index = self.get_next_index();
        let pair = match self.copies.constant_pairs.remove(&halves) {
            Some((pair, last_use)) if index - last_use <= MAX_SCALAR_REUSE_DISTANCE => pair,
            _ => self.emit_copy(&halves.map(Dword::Const), Bank::Sgpr),
        };
        self.copies.constant_pairs.insert(halves, (pair.clone(), index));
        pair
    }

    /// Returns an operand that holds `dwords` in consecutive registers of `bank`.
    pub fn create_register_operand(&mut self, dwords: &[Dword], bank: Bank) -> Operand<VReg> {
        let values: Values = match *dwords {
            [Dword::Fixed(first), ..] if bank == Bank::Sgpr => return Operand::Reg(VReg::Fixed(first)),
            [Dword::Const(low), Dword::Const(high)] if bank == Bank::Sgpr => {
                self.get_or_copy_constant_pair([low, high])
            }
            [dword] => SmallVec::from([self.get_or_copy_dword(dword, bank)]),
            _ => {
                // A register cannot occur twice in a tuple, so a repeated constant is copied again.
                let get_value = |(index, &dword): (usize, &Dword)| match dword {
                    Dword::Const(_) if dwords[..index].contains(&dword) => self.emit_copy(&[dword], bank)[0],
                    _ => self.get_or_copy_dword(dword, bank),
                };
                dwords.iter().enumerate().map(get_value).collect()
            }
        };
        self.function.create_operand(&values)
    }
}

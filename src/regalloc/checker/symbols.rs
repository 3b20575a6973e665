//! The definition and the symbolic value of each SSA value.

use cranelift_entity::EntityRef;

use super::error::SymbolicValue;
use crate::mir::{Block, FunctionInfo, Value, VirtualFunction, VirtualInst};
use crate::target::{Form, Mods, Opcode, Operand};

#[derive(Clone, Copy)]
pub enum Definition {
    Input,
    /// The block, and the index among its phis.
    Phi(Block, u32),
    Instruction(Block),
}

/// A rematerializable value is identified by its content, and any other by its SSA value.
pub struct SymbolicValues {
    symbols: Vec<SymbolicValue>,
    definitions: Vec<Definition>,
    /// The two dwords of the kernel argument pointer.
    pub argument_pointer: Option<[Value; 2]>,
}

impl SymbolicValues {
    pub fn new(function: &VirtualFunction, info: &FunctionInfo) -> Self {
        let find_input =
            |reg| function.inputs.iter().find(|&&(_, input_reg)| input_reg == reg).map(|&(value, _)| value);
        let mut symbols = SymbolicValues {
            symbols: function.values.keys().map(SymbolicValue::Value).collect(),
            definitions: vec![Definition::Input; function.values.len()],
            argument_pointer: info
                .inputs
                .kernarg_segment_ptr
                .and_then(|reg| Some([find_input(reg)?, find_input(reg.offset_by(1))?])),
        };
        for (block, data) in function.blocks.iter() {
            for (index, phi) in (0..).zip(&data.phis) {
                symbols.definitions[phi.result.index()] = Definition::Phi(block, index);
            }
            for inst in &data.insts {
                for &value in inst.dst.iter().flat_map(|&dst| function.get_values(dst)) {
                    symbols.definitions[value.index()] = Definition::Instruction(block);
                }
                if symbols.is_rematerializable(function, inst) {
                    for (dword, value) in (0..).zip(function.get_values(inst.dst[0])) {
                        symbols.symbols[value.index()] = match inst.src[0] {
                            Operand::Imm(bits) => get_constant_dword(bits, dword),
                            _ => get_argument_dword(inst.mods.offset, dword),
                        };
                    }
                }
            }
        }
        symbols
    }

    /// Returns whether `inst` only defines a constant or loads kernel arguments. Such an instruction needs no
    /// counterpart in the allocated code.
    pub fn is_rematerializable(&self, function: &VirtualFunction, inst: &VirtualInst) -> bool {
        use Opcode::*;
        let is_constant_or_argument = match inst.op {
            s_mov_b32 | s_mov_b64 | v_mov_b32 | v_accvgpr_write_b32 => {
                matches!(inst.src[0], Operand::Imm(_)) && has_no_modifiers(inst.mods)
            }
            op if is_scalar_load(op) => {
                inst.src[1] == Operand::None
                    && self.argument_pointer.is_some_and(|pointer| function.get_values(inst.src[0]) == pointer)
            }
            _ => false,
        };
        is_constant_or_argument && !function.get_values(inst.dst[0]).is_empty()
    }

    pub fn get_symbol(&self, value: Value) -> SymbolicValue {
        self.symbols[value.index()]
    }

    pub fn get_definition(&self, value: Value) -> Definition {
        self.definitions[value.index()]
    }

    /// Returns whether an instruction of `block` defines `symbol`, so that a copy from before the block is stale.
    pub fn is_defined_in(&self, symbol: SymbolicValue, block: Block) -> bool {
        match symbol {
            SymbolicValue::Value(value) => {
                matches!(self.get_definition(value), Definition::Instruction(defining_block) if defining_block == block)
            }
            SymbolicValue::Constant(_)
            | SymbolicValue::Argument(_)
            | SymbolicValue::EntryValue(_)
            | SymbolicValue::StackExtent => false,
            SymbolicValue::Scc(_) | SymbolicValue::M0(_) | SymbolicValue::Unknown => true,
        }
    }
}

pub fn get_constant_dword(bits: u64, dword: u16) -> SymbolicValue {
    SymbolicValue::Constant((bits >> (32 * dword)) as u32)
}

pub fn get_argument_dword(offset: i32, dword: u16) -> SymbolicValue {
    SymbolicValue::Argument(offset.wrapping_add(4 * i32::from(dword)))
}

pub fn is_scalar_load(op: Opcode) -> bool {
    use Opcode::*;
    matches!(op, s_load_dword | s_load_dwordx2 | s_load_dwordx4 | s_load_dwordx8 | s_load_dwordx16)
}

/// Returns whether a move with `mods` copies its source unchanged.
pub fn has_no_modifiers(mods: Mods) -> bool {
    matches!(mods.form, Form::E64 | Form::E32 | Form::ReplaySafe)
        && mods.neg | mods.abs | mods.op_sel | mods.omod == 0
        && !mods.clamp
}

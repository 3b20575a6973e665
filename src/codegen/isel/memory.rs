//! Selects loads, stores and atomics, and their addressing modes.

use super::context::SelectionContext;
use super::dwords::{Dword, Dwords, make_const32};
use super::emitter::Emitter;
use super::integer::{emit_add_offset, emit_salu_bit_field};
use super::memory_model::{AccessKind, MemoryModel};
use super::memory_opcodes as opcodes;
use crate::error::{Error, Result};
use crate::ir::{Access, AddressSpace, AtomicOp, Function, Input, Op, Value};
use crate::mir::{FunctionInfo, VReg, VirtualInst};
use crate::target::convention::{SCRATCH_DESCRIPTOR, STACK_POINTER};
use crate::target::{Aliasing, Bank, Features, Form, Format, Mods, Opcode, Operand, Subtarget, SymbolId, SymbolPart};

/// The maximum size of one vector memory instruction, in bytes.
const MAX_VECTOR_ACCESS_SIZE: u8 = 16;
const MAX_SCALAR_LOAD_DWORDS: usize = 16;
/// The factor by which the `st64` forms of LDS instructions scale their offsets.
const ST64_SCALE: i32 = 64;
const SCRATCH_BUFFER: Operand<VReg> = Operand::Reg(VReg::Fixed(SCRATCH_DESCRIPTOR));

pub struct MemorySelector {
    model: MemoryModel,
    max_scalar_load_dwords: usize,
    /// Whether a private access other than to the frame has been selected.
    has_private_access: bool,
}

impl MemorySelector {
    pub fn new(target: &Subtarget, info: &FunctionInfo) -> Self {
        // Under the SGPR limit, a scalar load must leave registers for its address and for other live values.
        let budget_dwords = (info.limits.sgprs as usize).saturating_sub(12).max(4) / 2;
        MemorySelector {
            model: MemoryModel::new(target),
            max_scalar_load_dwords: budget_dwords.min(MAX_SCALAR_LOAD_DWORDS),
            has_private_access: false,
        }
    }

    pub fn model(&self) -> &MemoryModel {
        &self.model
    }

    pub fn has_private_access(&self) -> bool {
        self.has_private_access
    }

    pub fn select_load(&mut self, context: &mut SelectionContext, value: Value, access: Access) -> Result<Dwords> {
        if access.is_scalar_buffer_load() {
            return Ok(self.select_scalar_buffer_load(context, value, access));
        }
        if !context.is_vector(value) {
            return Ok(self.select_scalar_load(context, context.function[value].args[0], access));
        }
        let mut result = Dwords::new();
        for start in (0..access.bytes).step_by(MAX_VECTOR_ACCESS_SIZE.into()) {
            let bytes = (access.bytes - start).min(MAX_VECTOR_ACCESS_SIZE);
            let chunk = Access { bytes, offset: access.offset.wrapping_add(start.into()), ..access };
            let inst = match try_create_ds2(context, value, chunk, AccessKind::Load) {
                Some(inst) => inst,
                None => {
                    let op = opcodes::get_load(get_format(context.target, access.space), chunk);
                    let op = op.ok_or_else(|| make_unsupported_error("a load", access))?;
                    self.create_addressed_inst(context, op, value, chunk)
                }
            };
            result.extend(self.model.emit_access(&mut context.emitter, inst, chunk, AccessKind::Load));
        }
        Ok(result)
    }

    pub fn select_store(&mut self, context: &mut SelectionContext, value: Value, access: Access) -> Result<Dwords> {
        let stored = get_data_arguments(context.function, value, access)[0];
        let mut data = context.get_dwords(stored);
        let inst = if let Some(mut inst) = try_create_ds2(context, value, access, AccessKind::Store) {
            for (index, half) in data.chunks(data.len() / 2).enumerate() {
                inst.src[1 + index] = context.emitter.create_register_operand(half, Bank::Vgpr);
            }
            inst
        } else {
            let op = opcodes::get_store(get_format(context.target, access.space), access);
            let mut op = op.ok_or_else(|| make_unsupported_error("a store", access))?;
            if let Some(high_half_op) = opcodes::get_high_half_store(op, context.target)
                && let (source, true) = context.match_half(stored)
            {
                (op, data) = (high_half_op, source);
            }
            let mut inst = self.create_addressed_inst(context, op, value, access);
            inst.src[1] = context.emitter.create_register_operand(&data, Bank::Vgpr);
            inst
        };
        Ok(self.model.emit_access(&mut context.emitter, inst, access, AccessKind::Store))
    }

    pub fn select_atomic(
        &mut self,
        context: &mut SelectionContext,
        value: Value,
        atomic_op: AtomicOp,
        access: Access,
    ) -> Result<Dwords> {
        let (format, has_result) = (get_format(context.target, access.space), context.users.count_uses(value) > 0);
        let op = opcodes::get_atomic(format, atomic_op, access.bytes == 8, has_result, context.target);
        let op = op.ok_or_else(|| make_unsupported_error(&format!("an atomic {atomic_op:?}"), access))?;
        let mut inst = self.create_addressed_inst(context, op, value, access);
        let arguments = get_data_arguments(context.function, value, access);
        if format == Format::Ds {
            // An LDS compare-and-swap takes the expected value first.
            for (index, &argument) in arguments.iter().rev().enumerate() {
                inst.src[1 + index] =
                    context.emitter.create_register_operand(&context.get_dwords(argument), Bank::Vgpr);
            }
        } else {
            let data: Dwords = arguments.iter().flat_map(|&argument| context.get_dwords(argument)).collect();
            inst.src[1] = context.emitter.create_register_operand(&data, Bank::Vgpr);
        }
        Ok(self.model.emit_access(&mut context.emitter, inst, access, AccessKind::Atomic { has_result }))
    }

    /// Returns the vector memory instruction `op` with the address operands and the offset of `value`.
    fn create_addressed_inst(
        &mut self,
        context: &mut SelectionContext,
        op: Opcode,
        value: Value,
        access: Access,
    ) -> VirtualInst {
        let (function, arguments) = (context.function, &context.function[value].args);
        let is_legal = context.target.is_legal_offset(op, access.offset.into());
        // `addend` is the part of the offset that the instruction cannot encode.
        let (offset, addend) = if is_legal { (access.offset, 0) } else { (0, access.offset) };
        let mut inst = VirtualInst::new(op, &[], &[]).with_mods(Mods { offset, ..Mods::default() });
        let base = context.get_dwords(arguments[0]);
        match access.space {
            AddressSpace::Private if addend == 0 && function[arguments[0]].op == Op::Input(Input::FrameBase) => {
                let stack_pointer = Operand::Reg(VReg::Fixed(STACK_POINTER));
                match op.format() {
                    Format::Mubuf => inst.src[2..].copy_from_slice(&[SCRATCH_BUFFER, stack_pointer]),
                    _ => inst.src[2] = stack_pointer,
                }
            }
            AddressSpace::Private => {
                self.has_private_access = true;
                let address = emit_add_offset(&mut context.emitter, base, addend);
                set_private_address(&mut context.emitter, &mut inst, &address);
            }
            AddressSpace::Buffer => set_buffer_address(context, &mut inst, arguments, addend),
            _ if op.format() == Format::Global
                && let Some((scalar_base, lane_offset)) = match_saddr(context, arguments[0]) =>
            {
                let scalar_base = emit_add_offset(&mut context.emitter, scalar_base, addend);
                inst.src[0] = context.emitter.create_register_operand(&lane_offset, Bank::Vgpr);
                inst.src[2] = context.emitter.create_register_operand(&scalar_base, Bank::Sgpr);
            }
            _ => {
                let address = emit_add_offset(&mut context.emitter, base, addend);
                inst.src[0] = context.emitter.create_register_operand(&address, Bank::Vgpr);
            }
        }
        inst
    }

    fn select_scalar_load(&self, context: &mut SelectionContext, address: Value, access: Access) -> Dwords {
        let target = context.target;
        let allows_offset_register =
            target.has_features(Features::SMEM_REG_AND_OFFSET) || access.offset == 0 && access.bytes != 12;
        let (mut base, variable_offset) = match match_base_and_offset(context, address) {
            // The hardware ignores the low two bits of each term of the address, so each must be aligned.
            Some((base, offset)) if allows_offset_register && is_offset_dword_aligned(context, address) => {
                (base, Some(offset))
            }
            _ => (context.get_dwords(address), None),
        };
        let (emitter, mut offset) = (&mut context.emitter, access.offset);
        let is_legal = |start: i64| target.is_legal_offset(Opcode::s_load_dword, i64::from(offset) + start);
        if !is_legal(0) || !is_legal(4 * MAX_SCALAR_LOAD_DWORDS as i64) {
            base = emit_add_offset(emitter, base, std::mem::take(&mut offset));
        }
        let (mut result, dword_count) = (Dwords::new(), usize::from(access.bytes.div_ceil(4)));
        while result.len() < dword_count {
            let size_log2 = self.get_scalar_load_size_log2(dword_count - result.len());
            let offset_register = variable_offset
                .as_ref()
                .map_or(Operand::None, |offset| emitter.create_register_operand(offset, Bank::Sgpr));
            let sources = [emitter.create_register_operand(&base, Bank::Sgpr), offset_register];
            // The sizes are decreasing powers of two, so each load starts at a multiple of its own size.
            let form = get_scalar_load_form(target, size_log2, access.align);
            let offset = offset + 4 * result.len() as i32;
            let mods = Mods { form, offset, aliasing: access.get_aliasing(), ..Mods::default() };
            result.extend(emitter.emit_inst(opcodes::SCALAR_LOADS[size_log2], &sources, mods));
        }
        if access.bytes < 4 { emit_salu_bit_field(emitter, result, 0, 8 * access.bytes, access.signed) } else { result }
    }

    /// Selects the scalar buffer load `value`. Its arguments are uniform: a waterfall loop surrounds a load whose
    /// descriptor or offset is divergent.
    fn select_scalar_buffer_load(&self, context: &mut SelectionContext, value: Value, access: Access) -> Dwords {
        let (target, arguments) = (context.target, &context.function[value].args);
        let (descriptor, offset) = (context.read_first_lane(arguments[0]), context.read_first_lane(arguments[2]));
        let emitter = &mut context.emitter;
        let (mut result, dword_count) = (Dwords::new(), usize::from(access.bytes / 4));
        while result.len() < dword_count {
            let size_log2 = self.get_scalar_load_size_log2(dword_count - result.len());
            let (op, start) = (opcodes::SCALAR_BUFFER_LOADS[size_log2], access.offset + 4 * result.len() as i32);
            let (offset_register, immediate) = match offset[0] {
                Dword::Const(bytes) if target.is_legal_offset(op, i64::from(bytes) + i64::from(start)) => {
                    (Operand::None, bytes as i32 + start)
                }
                _ if target.has_features(Features::SMEM_REG_AND_OFFSET) => {
                    (emitter.create_register_operand(&offset, Bank::Sgpr), start)
                }
                _ => {
                    let sum = emit_add_offset(emitter, offset.clone(), start);
                    (emitter.create_register_operand(&sum, Bank::Sgpr), 0)
                }
            };
            let mods = Mods {
                offset: immediate,
                glc: access.cache_policy != 0,
                form: get_scalar_load_form(target, size_log2, access.align),
                aliasing: access.get_aliasing(),
                ..Mods::default()
            };
            let sources = [emitter.create_register_operand(&descriptor, Bank::Sgpr), offset_register];
            result.extend(emitter.emit_inst(op, &sources, mods));
        }
        result
    }

    /// Returns the base-2 logarithm of the dword count of the next scalar load, when `remaining_dwords` are left.
    fn get_scalar_load_size_log2(&self, remaining_dwords: usize) -> usize {
        remaining_dwords.min(self.max_scalar_load_dwords).ilog2() as usize
    }
}

/// Returns the address of `symbol` plus `offset`. With `through_got`, it is loaded from the global offset table.
pub fn select_symbol_address(
    context: &mut SelectionContext,
    symbol: SymbolId,
    offset: i32,
    through_got: bool,
) -> Dwords {
    let emitter = &mut context.emitter;
    let (part, addend) = if through_got { (SymbolPart::GotLow, 0) } else { (SymbolPart::Low, offset) };
    let address = emitter.emit_inst(Opcode::p_address, &[Operand::Symbol { symbol, part, addend }], Mods::default());
    if !through_got {
        return address;
    }
    let got_entry = emitter.create_register_operand(&address, Bank::Sgpr);
    let mods = Mods { form: Form::ReplaySafe, aliasing: Aliasing::Invariant, ..Mods::default() };
    let address = emitter.emit_inst(Opcode::s_load_dwordx2, &[got_entry], mods);
    emit_add_offset(emitter, address, offset)
}

fn make_unsupported_error(operation: &str, access: Access) -> Error {
    Error::unsupported(format_args!("{operation} of {} bytes in {:?} memory", access.bytes, access.space))
}

/// Returns the format of the vector memory instructions that access `space`.
fn get_format(target: &Subtarget, space: AddressSpace) -> Format {
    match space {
        AddressSpace::Local => Format::Ds,
        AddressSpace::Global if target.has_features(Features::GLOBAL_INSTS) => Format::Global,
        AddressSpace::Global | AddressSpace::Flat => Format::Flat,
        AddressSpace::Private if !target.has_buffer_scratch() => Format::Scratch,
        AddressSpace::Private | AddressSpace::Buffer => Format::Mubuf,
    }
}

/// Returns the arguments of the access `value` that follow its address.
fn get_data_arguments(function: &Function, value: Value, access: Access) -> &[Value] {
    &function[value].args[if access.space == AddressSpace::Buffer { 3 } else { 1 }..]
}

/// Returns the form of a scalar load of `1 << size_log2` dwords at a multiple of `align` bytes.
fn get_scalar_load_form(target: &Subtarget, size_log2: usize, align: u8) -> Form {
    let is_replay_safe = !target.xnack().may_be_on() || usize::from(align) >= 4 << size_log2;
    if size_log2 > 0 && is_replay_safe { Form::ReplaySafe } else { Form::E64 }
}

/// Returns a `ds_read2` or `ds_write2` without data operands, for an LDS access whose halves are not contiguous or that
/// is aligned only to half its size.
fn try_create_ds2(
    context: &mut SelectionContext,
    value: Value,
    access: Access,
    kind: AccessKind,
) -> Option<VirtualInst> {
    let element_size = i32::from(access.bytes / 2);
    let is_split = access.stride != 0 || matches!((access.bytes, access.align), (8, 4) | (16, 8));
    if access.space != AddressSpace::Local || !is_split {
        return None;
    }
    let stride = if access.stride == 0 { element_size } else { access.stride.into() };
    let find_scale = |first_offset: i32| {
        let can_encode = |scale: i32| {
            let offsets = [first_offset, first_offset + stride];
            offsets.iter().all(|&offset| offset % scale == 0 && u8::try_from(offset / scale).is_ok())
        };
        let scale = [element_size, ST64_SCALE * element_size].into_iter().find(|&scale| can_encode(scale))?;
        Some((first_offset, scale))
    };
    let (offset, scale) = find_scale(access.offset).or(find_scale(0))?;
    let base = context.get_dwords(context.function[value].args[0]);
    let address = emit_add_offset(&mut context.emitter, base, access.offset - offset);
    let op = opcodes::get_ds2(kind == AccessKind::Store, element_size == 8, scale != element_size);
    let mods = Mods { offset: offset / scale, offset1: ((offset + stride) / scale) as u8, ..Mods::default() };
    Some(VirtualInst::new(op, &[], &[context.emitter.create_register_operand(&address, Bank::Vgpr)]).with_mods(mods))
}

/// Matches `address` as the sum of a scalar base and a zero-extended dword, and returns those two.
fn match_base_and_offset(context: &SelectionContext, address: Value) -> Option<(Dwords, Dwords)> {
    let node = &context.function[address];
    let (Op::Add, &[lhs, rhs]) = (node.op, &node.args[..]) else { return None };
    [(lhs, rhs), (rhs, lhs)].into_iter().find_map(|(base, offset)| {
        let (base, offset) = (context.get_dwords(base), context.get_dwords(offset));
        (context.emitter.is_scalar(&base) && offset[1] == Dword::Const(0)).then(|| (base, Dwords::from([offset[0]])))
    })
}

/// Returns the scalar base and the per-lane offset of `address`, for the SADDR mode of a global instruction.
fn match_saddr(context: &SelectionContext, address: Value) -> Option<(Dwords, Dwords)> {
    let dwords = context.get_dwords(address);
    if context.emitter.is_scalar(&dwords) {
        Some((dwords, make_const32(0)))
    } else {
        match_base_and_offset(context, address)
    }
}

/// Returns whether each zero-extended term of the sum `address` is a left shift by at least 2.
fn is_offset_dword_aligned(context: &SelectionContext, address: Value) -> bool {
    let function = context.function;
    let is_aligned = |&term: &Value| {
        let Some(&low) = function[term].args.first().filter(|_| function[term].op == Op::RegSequence) else {
            return false;
        };
        function[low].op == Op::Shl
            && function.get_constant(function[low].args[1]).is_some_and(|amount| amount % 32 >= 2)
    };
    function[address].args.iter().filter(|&&term| context.get_dwords(term)[1] == Dword::Const(0)).all(is_aligned)
}

/// Sets the address operands of `inst`. `arguments` starts with the descriptor, the per-lane offset and the scalar
/// offset. `addend` is added to the second.
fn set_buffer_address(context: &mut SelectionContext, inst: &mut VirtualInst, arguments: &[Value], addend: i32) {
    let lane_offset = context.get_dwords(arguments[1]);
    let lane_offset = emit_add_offset(&mut context.emitter, lane_offset, addend);
    let (scalar_offset, descriptor) = (context.read_first_lane(arguments[2]), context.read_first_lane(arguments[0]));
    set_buffer_lane_offset(&mut context.emitter, inst, &lane_offset);
    inst.src[2] = context.emitter.create_register_operand(&descriptor, Bank::Sgpr);
    inst.src[3] = match scalar_offset[0] {
        // These are the non-negative inline constants.
        Dword::Const(bytes @ 0..=64) => Operand::Imm(bytes.into()),
        _ => context.emitter.create_register_operand(&scalar_offset, Bank::Sgpr),
    };
}

fn set_buffer_lane_offset(emitter: &mut Emitter, inst: &mut VirtualInst, lane_offset: &Dwords) {
    if *lane_offset != make_const32(0) {
        inst.src[0] = emitter.create_register_operand(lane_offset, Bank::Vgpr);
        inst.mods.offen = true;
    }
}

fn set_private_address(emitter: &mut Emitter, inst: &mut VirtualInst, address: &Dwords) {
    if inst.op.format() == Format::Mubuf {
        set_buffer_lane_offset(emitter, inst, address);
        (inst.src[2], inst.src[3]) = (SCRATCH_BUFFER, Operand::Imm(0));
    } else if !emitter.is_scalar(address) {
        inst.src[0] = emitter.create_register_operand(address, Bank::Vgpr);
    } else if *address != make_const32(0) || !emitter.target().has_features(Features::ARCHITECTED_SCRATCH) {
        inst.src[2] = emitter.create_register_operand(address, Bank::Sgpr);
    }
}

//! Call lowering, as in LLVM's `CallLowering`: the function's inputs, calls, returns and the stack pointer.

use super::context::SelectionContext;
use super::dwords::{Dword, Dwords, make_const32, make_fixed};
use super::memory::select_symbol_address;
use crate::ir::{ArgumentLocation, CallSite, Input, Op, Value};
use crate::mir::{self, FunctionInfo, KernelInputs, VReg, VirtualInst};
use crate::target::convention::{
    self, RETURN_ADDRESS, RETURN_ADDRESS_PAIR, SCRATCH_DESCRIPTOR, STACK_EXTENT, STACK_POINTER,
};
use crate::target::{Bank, Features, Mods, Opcode, Operand, Reg, RegRange, RegSet, Subtarget};

/// The maximum number of uses at which rematerializing a callee's address is cheaper than keeping it across calls.
const MAX_REMATERIALIZED_CALLEE_USES: usize = 2;

pub struct CallLowering {
    /// The registers of each kernel input that the function reads.
    kernel_inputs: Vec<(Input, RegRange)>,
    /// The values that are in registers at the entry, sorted by register.
    live_ins: Vec<(Reg, mir::Value)>,
    /// Whether one VGPR holds several work-item IDs, each of which must be extracted.
    has_packed_ids: bool,
    is_device_function: bool,
    uses_calling_convention: bool,
    has_dynamic_stack: bool,
}

impl CallLowering {
    /// Enables in `info` only the inputs that the function reads, and creates their live-in values.
    pub fn new(context: &mut SelectionContext, info: &mut FunctionInfo) -> Self {
        let (function, packs_ids) = (context.function, context.target.has_features(Features::PACKED_WORKITEM_IDS));
        let get_input = |value| if let Op::Input(input) = function[value].op { Some(input) } else { None };
        let used_inputs: Vec<Input> = function.iter_body_nodes().filter_map(get_input).collect();
        for &input in &used_inputs {
            if let Some((reg, _)) = get_input_field(&mut info.inputs, input) {
                *reg = Some(match input {
                    Input::WorkItemId(axis) => Reg::vgpr(if packs_ids { 0 } else { axis.into() }),
                    _ => Reg::sgpr(0),
                });
            }
        }
        info.inputs.assign_sgprs();

        let mut kernel_inputs = Vec::new();
        let mut registers = RegSet::from_ranges(info.is_device_function.then_some(RETURN_ADDRESS_PAIR));
        for input in used_inputs {
            if let Input::Register(reg) = input {
                registers.insert(reg);
            } else if let Some((&mut Some(first), width)) = get_input_field(&mut info.inputs, input) {
                registers.extend([RegRange { first, width }]);
                kernel_inputs.push((input, RegRange { first, width }));
            }
        }
        CallLowering {
            kernel_inputs,
            live_ins: registers.iter().map(|reg| (reg, context.emitter.create_live_in(reg))).collect(),
            has_packed_ids: packs_ids && info.inputs.workitem_id[1..].iter().any(Option::is_some),
            is_device_function: info.is_device_function,
            uses_calling_convention: info.uses_calling_convention(),
            has_dynamic_stack: info.has_dynamic_stack,
        }
    }

    fn get_live_ins(&self, range: RegRange) -> Dwords {
        self.live_ins.iter().filter(|&&(reg, _)| range.contains(reg)).map(|&(_, value)| Dword::Value(value)).collect()
    }

    pub fn select_input(&self, context: &mut SelectionContext, input: Input) -> Dwords {
        let range = match input {
            Input::Register(reg) => RegRange::from_reg(reg),
            Input::FrameBase => return select_frame_base(context),
            _ => match self.kernel_inputs.iter().find(|(enabled, _)| *enabled == input) {
                Some(&(_, range)) => range,
                None => return select_aperture(context, input),
            },
        };
        let dwords = self.get_live_ins(range);
        match input {
            Input::WorkItemId(axis) if self.has_packed_ids => {
                let [offset, width] = [u32::from(axis), 1].map(|count| make_const32(count * Subtarget::PACKED_ID_BITS));
                context.emitter.emit_op(Opcode::v_bfe_u32, [dwords, offset, width])
            }
            _ => dwords,
        }
    }

    /// Selects the call `value`. An earlier pass has stored the arguments that are passed on the stack.
    pub fn select_call(&self, context: &mut SelectionContext, value: Value, site: CallSite) -> Dwords {
        let (function, node) = (context.function, &context.function[value]);
        let mut sources = Vec::with_capacity(node.args.len() + 1);
        for (&argument, location) in node.args[1..].iter().zip(&function.call_sites[site]) {
            if let &ArgumentLocation::Register(reg) = location {
                sources.extend(precolor_source(context, argument, reg));
            }
        }
        let callee = node.args[0];
        let address = match function[callee].op {
            Op::Address { symbol, offset, through_got }
                if context.users.count_uses(callee) <= MAX_REMATERIALIZED_CALLEE_USES =>
            {
                select_symbol_address(context, symbol, offset, through_got)
            }
            _ => context.read_first_lane(callee),
        };
        sources.extend(precolor_jump_target(context, &address));
        let values = context.emitter.create_values(Bank::Vgpr, node.ty.count_dwords());
        let results: Vec<_> = values.iter().copied().zip(iter_result_registers()).collect();
        let direct_callee = match function[callee].op {
            Op::Address { symbol, offset: 0, through_got: false } => Some(symbol),
            _ => None,
        };
        let clobbers = convention::get_call_clobbers(context.target);
        context.emitter.emit_precolored_inst(Opcode::p_call, &results, &sources, clobbers, direct_callee);
        context.emitter.clear_copies();
        values.into_iter().map(Dword::Value).collect()
    }

    /// Ends the current block with `s_endpgm`, a return or a tail call.
    pub fn select_return(&self, context: &mut SelectionContext) {
        if !self.is_device_function {
            return context.emitter.append_inst(VirtualInst::new(Opcode::s_endpgm, &[], &[]));
        }
        let function = context.function;
        let mut nodes = function.blocks[context.block].body.iter().map(|&value| &function[value]);
        let results = nodes.find(|node| node.op == Op::ReturnValues).map_or(&[][..], |node| &node.args);
        let (op, registers) = match &function.exit_registers[..] {
            [] => (Opcode::p_return, iter_result_registers().take(results.len()).collect()),
            registers => (Opcode::p_tail_call, registers.to_vec()),
        };
        let mut sources: Vec<_> =
            results.iter().zip(registers).filter_map(|(&result, reg)| precolor_source(context, result, reg)).collect();
        sources.extend(precolor_jump_target(context, &self.get_live_ins(RETURN_ADDRESS_PAIR)));
        context.emitter.emit_precolored_inst(op, &[], &sources, RegSet::default(), None);
    }

    /// Sets the top of a dynamic stack to the end of the frame.
    pub fn initialize_stack_top(&self, context: &mut SelectionContext) {
        if self.has_dynamic_stack {
            emit_set_stack_top(context, None);
        }
    }

    /// Returns the registers that address this function's stack.
    pub fn get_stack_registers(&self, target: &Subtarget) -> RegSet {
        let ranges = [
            Some(RegRange::from_reg(STACK_POINTER)),
            self.has_dynamic_stack.then_some(RegRange::from_reg(STACK_EXTENT)),
            target.has_buffer_scratch().then_some(RegRange { first: SCRATCH_DESCRIPTOR, width: 4 }),
        ];
        RegSet::from_ranges(ranges.into_iter().flatten().filter(|_| self.uses_calling_convention))
    }
}

/// Sets the top of the stack to `address`, or to the end of the frame if that is `None`.
pub fn emit_set_stack_top(context: &mut SelectionContext, address: Option<Value>) {
    let source = address.map_or(Operand::None, |address| {
        let address = context.read_first_lane(address);
        context.emitter.create_register_operand(&address, Bank::Sgpr)
    });
    context.emitter.append_inst(VirtualInst::new(Opcode::p_set_stack_top, &[], &[source]));
}

/// Returns the field of `inputs` that holds the first register of `input`, and its dword count.
fn get_input_field(inputs: &mut KernelInputs, input: Input) -> Option<(&mut Option<Reg>, u16)> {
    Some(match input {
        Input::WorkItemId(axis) => (&mut inputs.workitem_id[usize::from(axis)], 1),
        Input::WorkGroupId(axis) => (&mut inputs.workgroup_id[usize::from(axis)], 1),
        Input::KernargPtr => (&mut inputs.kernarg_segment_ptr, 2),
        Input::DispatchPtr => (&mut inputs.dispatch_ptr, 2),
        Input::QueuePtr => (&mut inputs.queue_ptr, 2),
        Input::DispatchId => (&mut inputs.dispatch_id, 2),
        Input::SharedAperture | Input::PrivateAperture | Input::Register(_) | Input::FrameBase => return None,
    })
}

/// Returns the high dword of the base address of the aperture `input`.
fn select_aperture(context: &mut SelectionContext, input: Input) -> Dwords {
    let first = if input == Input::SharedAperture { Reg::SHARED_BASE } else { Reg::PRIVATE_BASE };
    let base = context.emitter.emit_copy(&make_fixed(RegRange { first, width: 2 }), Bank::Sgpr);
    Dwords::from([Dword::Value(base[1])])
}

/// Returns the private address of the start of the frame.
fn select_frame_base(context: &mut SelectionContext) -> Dwords {
    let pointer = Operand::Reg(VReg::Fixed(STACK_POINTER));
    match context.target.get_stack_scale().ilog2() {
        0 => context.emitter.emit_inst(Opcode::s_mov_b32, &[pointer], Mods::default()),
        shift => context.emitter.emit_inst(Opcode::s_lshr_b32, &[pointer, Operand::Imm(shift.into())], Mods::default()),
    }
}

fn iter_result_registers() -> impl Iterator<Item = Reg> {
    (0..).map(Reg::vgpr)
}

/// Returns the operand that passes `value` in `reg`, or `None` if `value` is undefined.
fn precolor_source(context: &mut SelectionContext, value: Value, reg: Reg) -> Option<(mir::Value, Reg)> {
    (context.function[value].op != Op::Undef).then(|| (context.get_or_copy_unshared(value, reg.bank()), reg))
}

/// Returns the operands that pass the jump target `address`. It is in the return address registers, because
/// `s_swappc_b64` exchanges the two in place.
fn precolor_jump_target(context: &mut SelectionContext, address: &Dwords) -> [(mir::Value, Reg); 2] {
    [0, 1].map(|half| {
        (context.emitter.get_or_copy_dword(address[usize::from(half)], Bank::Sgpr), RETURN_ADDRESS.offset_by(half))
    })
}

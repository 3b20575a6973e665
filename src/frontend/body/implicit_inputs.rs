//! Reads a function's implicit inputs and the values that depend on them, and records which inputs it needs.

use cranelift_entity::EntityRef;

use super::pointers::Pointer;
use crate::elf::Binding;
use crate::frontend::attributes::read_allowed_inputs;
use crate::frontend::llvm::Value;
use crate::frontend::{FunctionContext, GlobalLocation};
use crate::ir::{self, AddressSpace, Input, Op, Ty};
use crate::legalize::arguments::{ImplicitInput, ImplicitSet, ImplicitUses, PendingCall, find_hidden_offset};
use crate::legalize::lds::LdsAddress;
use crate::legalize::{Legalizer, memory, wave};
use crate::metadata::ValueKind;
use crate::target::{Features, Reg};

pub struct ImplicitInputs<'a> {
    context: &'a FunctionContext<'a>,
    uses: ImplicitUses,
    /// The apertures that have been read so far.
    apertures: Vec<(AddressSpace, ir::Value)>,
}

impl<'a> ImplicitInputs<'a> {
    pub fn new(context: &'a FunctionContext<'a>) -> ImplicitInputs<'a> {
        ImplicitInputs { context, uses: ImplicitUses::default(), apertures: Vec::new() }
    }

    pub fn into_uses(self) -> ImplicitUses {
        self.uses
    }

    pub fn read_input(&mut self, legalizer: &mut Legalizer, input: ImplicitInput) -> ir::Value {
        let sources = self.context.kernel.map(|kernel| kernel.sources);
        if sources.is_none() {
            self.uses.read_inputs = self.uses.read_inputs.with_input(input);
        }
        input.emit_value(legalizer, sources)
    }

    /// Returns the high dword of the flat addresses of `space`, which is LDS or private memory.
    pub fn get_aperture(&mut self, legalizer: &mut Legalizer, space: AddressSpace) -> ir::Value {
        if let Some(&(_, aperture)) = self.apertures.iter().find(|&&(other, _)| other == space) {
            return aperture;
        }
        let aperture = legalizer.build_in_entry(|legalizer| self.read_aperture(legalizer, space));
        self.apertures.push((space, aperture));
        aperture
    }

    fn read_aperture(&mut self, legalizer: &mut Legalizer, space: AddressSpace) -> ir::Value {
        let (input, argument, offset_in_queue) = match space {
            AddressSpace::Local => (Input::SharedAperture, ValueKind::HiddenSharedBase, 0x40),
            _ => (Input::PrivateAperture, ValueKind::HiddenPrivateBase, 0x44),
        };
        if legalizer.has_features(Features::APERTURE_REGS) {
            return legalizer.get_input(input);
        }
        let has_hidden_arguments = self.context.function.get_string_attribute("amdgpu-no-implicitarg-ptr").is_none();
        let hidden_argument = match self.context.kernel {
            Some(kernel) => {
                kernel.arguments.find_offset(argument).map(|offset| (legalizer.get_input(Input::KernargPtr), offset))
            }
            None => find_hidden_offset(argument, self.context.version)
                .filter(|_| has_hidden_arguments)
                .map(|offset| (self.read_input(legalizer, ImplicitInput::HiddenArguments), offset)),
        };
        let (base, offset) =
            hidden_argument.unwrap_or_else(|| (self.read_input(legalizer, ImplicitInput::QueuePtr), offset_in_queue));
        memory::load(legalizer, Pointer::from_launch_data(base, true).to_memory_operand(8).with_offset(offset), 4)[0]
    }

    /// Returns the segment whose aperture is the high dword of `flat_address`, if that is known.
    pub fn find_aperture_space(&self, legalizer: &Legalizer, flat_address: ir::Value) -> Option<AddressSpace> {
        let [_, high] = legalizer.match_op(flat_address, Op::RegSequence)?;
        self.apertures.iter().find(|&&(_, aperture)| aperture == high).map(|&(space, _)| space)
    }

    /// Returns the address of the LDS variable at `location`. Traps if no kernel allocates the variable.
    pub fn emit_lds_address(&mut self, legalizer: &mut Legalizer, location: LdsAddress) -> ir::Value {
        match location {
            LdsAddress::Fixed(address) => legalizer.const_dword(address),
            LdsAddress::Unallocated => {
                self.emit_trap(legalizer);
                legalizer.const_dword(0)
            }
            LdsAddress::InTable { table, row } => {
                let kernel_id = self.read_input(legalizer, ImplicitInput::LdsKernelId);
                legalizer.build_in_entry(|legalizer| {
                    let start = legalizer.build_node(
                        Op::Address { symbol: table, offset: 0, through_got: false },
                        Ty::B64,
                        &[],
                    );
                    let offset = legalizer.shl(kernel_id, 2);
                    let offset = legalizer.extend_to_b64(offset, false);
                    let column = Pointer::from_launch_data(legalizer.add(start, offset), true);
                    memory::load(legalizer, column.to_memory_operand(4).with_offset(row), 4)[0]
                })
            }
        }
    }

    /// Emits a trap that terminates the dispatch.
    pub fn emit_trap(&mut self, legalizer: &mut Legalizer) {
        let needs_queue_pointer = legalizer.target.trap_needs_queue_pointer();
        let queue_pointer = needs_queue_pointer.then(|| self.read_input(legalizer, ImplicitInput::QueuePtr));
        wave::emit_trap(legalizer, queue_pointer);
    }

    /// Records that `reg` holds a parameter, and therefore no implicit input.
    pub fn record_parameter_register(&mut self, reg: Reg) {
        self.uses.displaced_inputs = self.uses.displaced_inputs.union(ImplicitSet::from_register(reg));
    }

    /// Records the `node` of `call`. Its implicit arguments are appended once the inputs of every function are known.
    pub fn record_call(&mut self, legalizer: &Legalizer, call: Value, callee: Value, node: ir::Value) {
        let callee_index = match self.context.find_global(callee) {
            Some(GlobalLocation::Symbol { symbol, .. }) if callee.is_defined_function() => Some(symbol.index()),
            _ => None,
        };
        // The linker may choose another definition of a weak function, which may read more inputs.
        let assumed_inputs = match callee_index {
            Some(_) if callee.get_binding() != Binding::Weak => ImplicitSet::default(),
            _ => self.get_unknown_callee_inputs(legalizer, call),
        };
        self.uses.calls.push(PendingCall { node, callee: callee_index, assumed_inputs });
    }

    fn get_unknown_callee_inputs(&self, legalizer: &Legalizer, call: Value) -> ImplicitSet {
        let allowed = self.get_allowed_inputs(call).intersection(self.get_allowed_inputs(self.context.function));
        // LLVM's attributes do not cover all of gcnc's uses of the apertures, for which the queue is the fallback.
        let has_queue_pointer = !self.uses.displaced_inputs.contains(ImplicitInput::QueuePtr);
        if has_queue_pointer && !legalizer.has_features(Features::APERTURE_REGS) {
            allowed.with_input(ImplicitInput::QueuePtr)
        } else {
            allowed
        }
    }

    /// Returns the inputs that the attributes of `function_or_call` allow the function or the callee to read.
    fn get_allowed_inputs(&self, function_or_call: Value) -> ImplicitSet {
        let allowed = read_allowed_inputs(function_or_call);
        // The attributes were inferred before the LDS table existed.
        if self.context.lds.has_table { allowed.with_input(ImplicitInput::LdsKernelId) } else { allowed }
    }

    /// Returns the inputs whose registers are unavailable to the arguments of `function_or_call`. The attributes of the
    /// callee of an indirect call are unknown, so a function whose address is taken reserves all.
    pub fn get_reserved_inputs(&self, function_or_call: Value) -> ImplicitSet {
        if !function_or_call.is_defined_function() {
            return read_allowed_inputs(function_or_call);
        }
        let function = function_or_call;
        let has_inreg = (0..)
            .zip(function.parameters())
            .any(|(index, _)| function.get_parameter_attribute(index, "inreg").is_some());
        if has_inreg && !function.is_address_taken() { self.get_allowed_inputs(function) } else { ImplicitSet::ALL }
    }
}

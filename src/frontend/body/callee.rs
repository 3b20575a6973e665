//! The callee's side of call lowering: imports a device function's parameters, returns and variadic arguments.

use rustc_hash::FxHashMap;

use super::call_values::{self, Pointee, VARIADIC_ALIGN};
use super::frame::allocate_stack_slot;
use super::memory::{load_value, store_value};
use super::pointers::{AliasClasses, Origin, Pointer};
use super::types::{get_alloc_size, is_address};
use super::value_map::Entry;
use super::{Importer, make_unsupported_error};
use crate::error::Result;
use crate::frontend::llvm::Value;
use crate::ir::{self, AddressSpace, ArgumentLocation, Block, Input, Op, StackSlotData, Terminator, Ty};
use crate::legalize::arguments::ArgumentAssigner;
use crate::legalize::{Legalizer, MemoryOperand, Parts, integer, memory, memory_transfer};
use crate::target::convention::STACK_ALIGN;

/// The size of a `va_list`, which is a flat pointer to the next argument.
const VA_LIST_BYTES: u32 = 8;

/// The hidden parameters and the returned values of a device function.
#[derive(Default)]
pub struct CalleeState {
    result_address: Option<ir::Value>,
    variadic_address: Option<Parts>,
    /// The result dwords of each block that ends in `ret`.
    returned_dwords: FxHashMap<Block, Parts>,
}

impl CalleeState {
    /// Returns the private address of the result, if it is too large for registers.
    pub fn result_address(&self) -> Option<ir::Value> {
        self.result_address
    }

    /// Returns the flat address of the variadic arguments, if the function has any.
    pub fn variadic_address(&self) -> Option<Parts> {
        self.variadic_address.clone()
    }
}

pub fn import_parameters(importer: &mut Importer) -> Result<()> {
    let function = importer.context.function;
    let mut assigner = ArgumentAssigner::new(&importer.legalizer.target, importer.inputs.get_reserved_inputs(function));
    if call_values::is_returned_in_memory(importer, function.get_return_type())? {
        importer.callee_state.result_address = Some(read_dwords(importer, &mut assigner, 1, false)[0]);
    }
    for (parameter, index) in function.parameters().zip(0..) {
        let entry = import_parameter(importer, parameter, index, &mut assigner)?;
        importer.define_value(parameter, entry);
    }
    if function.count_fixed_parameters().is_some() {
        importer.callee_state.variadic_address = Some(read_dwords(importer, &mut assigner, 2, false));
    }
    if let Some(slot) = importer.legalizer.function.stack_arguments {
        importer.legalizer.function.stack_slots[slot].size = assigner.stack_bytes;
    }
    Ok(())
}

fn import_parameter(
    importer: &mut Importer,
    parameter: Value,
    index: u32,
    assigner: &mut ArgumentAssigner,
) -> Result<Entry> {
    let function = importer.context.function;
    if let Some(Pointee { bytes, align }) =
        call_values::find_pointee(importer.context.layout, function, index, "byval")?
    {
        let legalizer = &mut importer.legalizer;
        let argument = get_stack_argument_pointer(legalizer, assigner.allocate_stack(bytes, align));
        if align <= STACK_ALIGN {
            return Ok(Entry::Pointer(argument));
        }
        // Only the argument's offset from the stack pointer has the alignment `align`.
        let copy = allocate_stack_slot(legalizer, &mut importer.alias_classes, bytes.into(), align)?;
        let length = integer::build_constant(legalizer, 32, bytes.into());
        memory_transfer::copy_memory(
            legalizer,
            copy.to_memory_operand(align),
            argument.to_memory_operand(STACK_ALIGN),
            &length,
        );
        return Ok(Entry::Pointer(copy));
    }
    let (ty, has_attribute) = (parameter.ty(), |name| function.get_parameter_attribute(index, name).is_some());
    let dwords = read_dwords(importer, assigner, call_values::count_dwords(importer, ty)?, has_attribute("inreg"));
    let registers = call_values::decode_value(importer, ty, &dwords)?;
    if !is_address(ty) {
        return Ok(importer.values.add_registers(&registers));
    }
    // Unlike a kernel parameter, it may point into any address space, and to memory that the caller has written.
    let mut origin = Origin::from_type(ty);
    if has_attribute("noalias") {
        origin.alias_class = importer.alias_classes.allocate_class();
    }
    Ok(Entry::Pointer(Pointer { address: importer.legalizer.reg_sequence(&registers), origin }))
}

/// Reads the next `dword_count` argument dwords from the locations that `assigner` returns.
fn read_dwords(importer: &mut Importer, assigner: &mut ArgumentAssigner, dword_count: usize, is_inreg: bool) -> Parts {
    let read_dword = |_| match assigner.assign_dword(is_inreg) {
        ArgumentLocation::Register(reg) => {
            importer.inputs.record_parameter_register(reg);
            importer.legalizer.get_input(Input::Register(reg))
        }
        ArgumentLocation::Stack(offset) => {
            let operand = get_stack_argument_pointer(&mut importer.legalizer, offset).to_memory_operand(4);
            memory::load(&mut importer.legalizer, operand, 4)[0]
        }
    };
    (0..dword_count).map(read_dword).collect()
}

fn get_stack_argument_pointer(legalizer: &mut Legalizer, offset: u32) -> Pointer {
    let function = &mut *legalizer.function;
    let create_slot = || function.stack_slots.push(StackSlotData { size: 0, align: STACK_ALIGN });
    let slot = *function.stack_arguments.get_or_insert_with(create_slot);
    let start = legalizer.build_node(Op::StackAddress(slot), Ty::B32, &[]);
    Pointer::from_private_address(legalizer.add(start, offset), AliasClasses::UNKNOWN)
}

/// Imports a `ret`. Its block has no terminator until [`unify_returns`].
pub fn import_return(importer: &mut Importer, inst: Value) -> Result<()> {
    let dwords = match (inst.operands().next(), importer.callee_state.result_address) {
        (None, _) => Parts::new(),
        (Some(value), None) => {
            let extension = call_values::read_extension(|name| importer.context.function.has_return_attribute(name));
            call_values::encode_value(importer, value, extension)?
        }
        (Some(value), Some(address)) => {
            let align = importer.context.layout.get_abi_align(value.ty());
            store_value(importer, MemoryOperand::new(AddressSpace::Private, address, align), value)?;
            Parts::new()
        }
    };
    importer.callee_state.returned_dwords.insert(importer.legalizer.current_block(), dwords);
    Ok(())
}

/// Makes every block without successors branch to a single return block. That includes `unreachable`, which must not
/// end the wave, because the other lanes belong to the caller.
pub fn unify_returns(importer: &mut Importer) -> Result<()> {
    let dword_count = match importer.callee_state.result_address {
        Some(_) => 0,
        None => call_values::count_dwords(importer, importer.context.function.get_return_type())?,
    };
    let legalizer = &mut importer.legalizer;
    let function = &*legalizer.function;
    let is_exit = |&block: &Block| {
        let data = &function.blocks[block];
        data.terminator == Terminator::Unreachable && (block == function.get_entry_block() || !data.preds.is_empty())
    };
    let exits: Vec<Block> = function.blocks.keys().filter(is_exit).collect();
    let return_block = match exits[..] {
        [] => return Ok(()),
        [only] => only,
        _ => legalizer.create_block(),
    };
    for &exit in exits.iter().filter(|&&exit| exit != return_block) {
        legalizer.switch_to_block(exit);
        legalizer.terminate_block(Terminator::Jump(return_block));
    }
    legalizer.switch_to_block(return_block);
    let undef_dword = legalizer.undef(Ty::B32);
    let build_phi = |index| {
        let get_dword =
            |exit| importer.callee_state.returned_dwords.get(exit).map_or(undef_dword, |dwords: &Parts| dwords[index]);
        let args: Vec<ir::Value> = exits.iter().map(get_dword).collect();
        if let [only] = args[..] { only } else { legalizer.phi(Ty::B32, &args) }
    };
    let dwords: Parts = (0..dword_count).map(build_phi).collect();
    legalizer.build_node(Op::ReturnValues, Ty::Void, &dwords);
    legalizer.terminate_block(Terminator::Return);
    Ok(())
}

/// Returns the `va_list` that operand `index` of `inst` points to.
fn get_va_list(importer: &mut Importer, inst: Value, index: usize) -> Result<MemoryOperand> {
    Ok(importer.get_pointer(inst.get_operand(index))?.to_memory_operand(VARIADIC_ALIGN))
}

pub fn import_va_start(importer: &mut Importer, call: Value) -> Result<Entry> {
    let address = importer.callee_state.variadic_address().ok_or_else(|| make_unsupported_error(call))?;
    let va_list = get_va_list(importer, call, 0)?;
    memory::store(&mut importer.legalizer, va_list, VA_LIST_BYTES, &address);
    Ok(Entry::Void)
}

pub fn import_va_copy(importer: &mut Importer, call: Value) -> Result<Entry> {
    let source = get_va_list(importer, call, 1)?;
    let address = memory::load(&mut importer.legalizer, source, VA_LIST_BYTES);
    let destination = get_va_list(importer, call, 0)?;
    memory::store(&mut importer.legalizer, destination, VA_LIST_BYTES, &address);
    Ok(Entry::Void)
}

pub fn import_va_arg(importer: &mut Importer, inst: Value) -> Result<Entry> {
    let (va_list, legalizer) = (get_va_list(importer, inst, 0)?, &mut importer.legalizer);
    let address = memory::load(legalizer, va_list, VA_LIST_BYTES);
    let address = legalizer.reg_sequence(&address);
    let stride = get_alloc_size(importer.context.layout, inst.ty())?.next_multiple_of(VARIADIC_ALIGN.into());
    let next_address = legalizer.add(address, stride);
    let next_address = legalizer.split_dwords(next_address);
    memory::store(legalizer, va_list, VA_LIST_BYTES, &next_address);
    let registers = load_value(importer, MemoryOperand::new(AddressSpace::Flat, address, VARIADIC_ALIGN), inst.ty())?;
    Ok(importer.values.add_registers(&registers))
}

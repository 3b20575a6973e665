//! The caller's side of call lowering: imports calls of device functions.

use super::Importer;
use super::call_values::{self, Pointee, VARIADIC_ALIGN, find_pointee};
use super::frame::allocate_stack_slot;
use super::memory::{load_value, store_value};
use super::types::get_alloc_size;
use super::value_map::Entry;
use crate::error::{Error, Result};
use crate::frontend::llvm::Value;
use crate::ir::{self, AddressSpace, ArgumentLocation, Function, Op, Ty};
use crate::legalize::arguments::ArgumentAssigner;
use crate::legalize::{MemoryOperand, Parts, integer, memory, memory_transfer};
use crate::target::convention::TAIL_CALL_ADDRESS;

/// The arguments of a call, as they are assigned.
struct OutgoingArguments {
    assigner: ArgumentAssigner,
    locations: Vec<ArgumentLocation>,
    /// The arguments of the `Op::Call`: the callee's address, and a dword for each of `locations`.
    args: Vec<ir::Value>,
}

impl OutgoingArguments {
    fn add_dwords(&mut self, dwords: &[ir::Value], is_inreg: bool) {
        self.locations.extend(dwords.iter().map(|_| self.assigner.assign_dword(is_inreg)));
        self.args.extend_from_slice(dwords);
    }

    fn add_argument(&mut self, importer: &mut Importer, call: Value, index: u32) -> Result<()> {
        let argument = call.get_operand(index as usize);
        if let Some(Pointee { bytes, align }) = find_pointee(importer.context.layout, call, index, "byval")? {
            let source = importer.get_pointer(argument)?.to_memory_operand(call.get_argument_align(index as usize));
            let (start, dwords) =
                (self.assigner.allocate_stack(bytes, align), memory::load(&mut importer.legalizer, source, bytes));
            self.locations.extend((start..).step_by(4).take(dwords.len()).map(ArgumentLocation::Stack));
            self.args.extend(dwords);
            return Ok(());
        }
        let has_attribute = |name: &str| call.get_parameter_attribute(index, name).is_some();
        let dwords = call_values::encode_value(importer, argument, call_values::read_extension(has_attribute))?;
        self.add_dwords(&dwords, has_attribute("inreg"));
        Ok(())
    }

    /// Returns an error unless a tail call from `caller` can pass these arguments.
    fn check_tail_call(&self, caller: &Function) -> Result<()> {
        if self.locations.contains(&ArgumentLocation::Register(TAIL_CALL_ADDRESS)) {
            return Err(Error::unsupported(
                "a musttail call whose inreg arguments occupy s[28:29], which must hold the callee's address",
            ));
        }
        let incoming_bytes = caller.stack_arguments.map_or(0, |slot| caller.stack_slots[slot].size);
        if self.assigner.stack_bytes > incoming_bytes {
            return Err(Error::unsupported(format!(
                "a musttail call that passes {} bytes on the stack, from a function that receives {incoming_bytes}",
                self.assigner.stack_bytes
            )));
        }
        Ok(())
    }
}

/// Returns whether clang calls `name` for OpenCL's `enqueue_kernel` or for a query on a block.
fn is_device_enqueue(name: &str) -> bool {
    name.starts_with("__enqueue_kernel_") || name.starts_with("__get_kernel_") && name.ends_with("_impl")
}

fn check_callee(function: Value) -> Result<()> {
    let name = function.name();
    Err(Error::unsupported(match &*name {
        _ if is_device_enqueue(&name) => format!("device enqueue (the call to '{}')", name.escape_debug()),
        _ if function.is_kernel() => format!("the call to the kernel '{}'", name.escape_debug()),
        // No library defines it: llc expands each call into writes to a buffer.
        "printf" if function.is_declaration() => "OpenCL's printf".to_owned(),
        _ => return function.check_calling_convention(),
    }))
}

/// The function type of `call` determines the argument locations, even if the callee has another type.
pub fn import_function_call(importer: &mut Importer, call: Value) -> Result<Entry> {
    let (callee, ty, layout) = (call.get_callee().strip_pointer_casts(), call.ty(), importer.context.layout);
    call.check_calling_convention()?;
    if callee.is_function() {
        check_callee(callee)?;
    }
    let callee_pointer = importer.get_pointer(call.get_callee())?;
    let callee_address = importer.convert_address(callee_pointer, AddressSpace::Flat, true);
    let reserved_inputs = importer.inputs.get_reserved_inputs(if callee.is_defined_function() { callee } else { call });
    let assigner = ArgumentAssigner::new(&importer.legalizer.target, reserved_inputs);
    let mut arguments = OutgoingArguments { assigner, locations: Vec::new(), args: vec![callee_address] };

    let mut result_slot = None;
    if call_values::is_returned_in_memory(importer, ty)? {
        let (size, align) = (get_alloc_size(layout, ty)?, layout.get_abi_align(ty));
        let address = match importer.callee_state.result_address().filter(|_| call.is_must_tail_call()) {
            Some(address) => address,
            None => allocate_stack_slot(&mut importer.legalizer, &mut importer.alias_classes, size, align)?.address,
        };
        arguments.add_dwords(&[address], false);
        result_slot = Some(MemoryOperand::new(AddressSpace::Private, address, align));
    }
    for index in 0..call.count_fixed_parameters().unwrap_or(call.count_arguments()) {
        arguments.add_argument(importer, call, index as u32)?;
    }
    if let Some(fixed_count) = call.count_fixed_parameters() {
        arguments.add_dwords(&store_variadic_arguments(importer, call, fixed_count)?, false);
    }

    let result_dword_count = if result_slot.is_some() { 0 } else { call_values::count_dwords(importer, ty)? };
    let legalizer = &mut importer.legalizer;
    if call.is_must_tail_call() {
        arguments.check_tail_call(legalizer.function)?;
    }
    let site = legalizer.function.call_sites.push(arguments.locations);
    legalizer.function.tail_call_sites.extend(call.is_must_tail_call().then_some(site));
    let result_type = if result_dword_count == 0 { Ty::Void } else { Ty::Dwords(result_dword_count as u8) };
    let node = legalizer.build_node(Op::Call(site), result_type, &arguments.args);
    importer.inputs.record_call(legalizer, call, callee, node);
    let registers = match result_slot {
        _ if !call.has_result() => return Ok(Entry::Void),
        Some(slot) => load_value(importer, slot, ty)?,
        None => {
            let dwords = legalizer.split_dwords(node);
            call_values::decode_value(importer, ty, &dwords)?
        }
    };
    Ok(importer.values.add_registers(&registers))
}

/// Stores the arguments of `call` from `first_index` contiguously in a stack slot, and returns its flat address. A
/// `musttail` call forwards the caller's variadic arguments instead.
fn store_variadic_arguments(importer: &mut Importer, call: Value, first_index: usize) -> Result<Parts> {
    if let Some(address) = importer.callee_state.variadic_address().filter(|_| call.is_must_tail_call()) {
        return Ok(address);
    }
    let (layout, mut arguments, mut size) = (importer.context.layout, Vec::new(), 0);
    for index in first_index..call.count_arguments() {
        let pointee =
            find_pointee(layout, call, index as u32, "byval")?.or(find_pointee(layout, call, index as u32, "byref")?);
        arguments.push((index, size, pointee));
        let bytes = match pointee {
            Some(pointee) => pointee.bytes.into(),
            None => get_alloc_size(layout, call.get_operand(index).ty())?,
        };
        size += bytes.next_multiple_of(VARIADIC_ALIGN.into());
    }
    let slot = allocate_stack_slot(&mut importer.legalizer, &mut importer.alias_classes, size, VARIADIC_ALIGN)?;
    for (index, offset, pointee) in arguments {
        let (argument, destination) =
            (call.get_operand(index), slot.to_memory_operand(VARIADIC_ALIGN).with_offset(offset as u32));
        match pointee {
            Some(Pointee { bytes, .. }) => {
                let source = importer.get_pointer(argument)?.to_memory_operand(call.get_argument_align(index));
                let length = integer::build_constant(&mut importer.legalizer, 32, bytes.into());
                memory_transfer::copy_memory(&mut importer.legalizer, destination, source, &length);
            }
            None => store_value(importer, destination, argument)?,
        }
    }
    let address = importer.convert_address(slot, AddressSpace::Flat, false);
    Ok(importer.legalizer.split_dwords(address))
}

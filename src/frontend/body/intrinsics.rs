//! Dispatches calls, and imports the intrinsics that depend on pointer origins, the frame, the implicit inputs or
//! LLVM's own values. [`crate::legalize::intrinsics`] has the table of all the others.

use rustc_hash::FxHashMap;

use super::pointers::{self, Origin, Pointer};
use super::types::{convert_type, is_address};
use super::value_map::Entry;
use super::{Importer, callee, calls, frame, instructions, kernel_parameters, make_unsupported_error};
use crate::error::{Error, Result};
use crate::frontend::llvm::{TypeKind, Value};
use crate::frontend::{FunctionContext, GlobalLocation};
use crate::ir::{AddressSpace, Op, Predicate, Ty};
use crate::legalize::arguments::ImplicitInput;
use crate::legalize::instructions::expand_to_constant;
use crate::legalize::intrinsics::{Expansion, ExpansionOptions, find_expansion};
use crate::legalize::{MemoryOperand, Parts, ValueType, integer, memory, memory_transfer, wave};

type ImportFunction = fn(&mut Importer, Value) -> Result<Entry>;

#[derive(Clone)]
enum Handler {
    Legalizer(Expansion),
    Importer(ImportFunction),
    /// The intrinsic returns this implicit input.
    Input(ImplicitInput),
}

/// The handler of each intrinsic that has been called so far.
#[derive(Default)]
pub struct IntrinsicCache {
    handlers: FxHashMap<Value, Handler>,
}

impl IntrinsicCache {
    /// Returns the handler of the intrinsic that `call` calls, or `None` if it calls a function.
    fn get_handler(&mut self, context: &FunctionContext, call: Value) -> Result<Option<Handler>> {
        let callee = call.get_callee();
        if let Some(handler) = self.handlers.get(&callee) {
            return Ok(Some(handler.clone()));
        }
        if call.is_function_call() {
            return Ok(None);
        }
        let options = ExpansionOptions { max_group_size: context.max_group_size, split_fmuladd: context.split_fmuladd };
        let handler = callee.get_intrinsic_name().and_then(|name| {
            (find_implicit_input(&name).map(Handler::Input))
                .or_else(|| find_import_function(&name).map(Handler::Importer))
                .or_else(|| find_expansion(&name, options).map(Handler::Legalizer))
        });
        let handler = handler.ok_or_else(|| make_intrinsic_error(call))?;
        Ok(Some(self.handlers.entry(callee).or_insert(handler).clone()))
    }
}

pub fn import_call(importer: &mut Importer, call: Value) -> Result<Entry> {
    match importer.intrinsics.get_handler(importer.context, call)? {
        Some(Handler::Legalizer(expand)) => importer.legalize_instruction(call, |call| expand(call)),
        Some(Handler::Importer(import)) => import(importer, call),
        Some(Handler::Input(input)) => Ok(import_implicit_input(importer, call, input)),
        None => calls::import_function_call(importer, call),
    }
}

fn make_intrinsic_error(call: Value) -> Error {
    let name = call.get_callee().name();
    Error::unsupported(if name.starts_with("llvm.amdgcn.image.") {
        format!("image intrinsics ({})", name.escape_debug())
    } else {
        format!("the intrinsic {}", name.escape_debug())
    })
}

fn find_implicit_input(name: &str) -> Option<ImplicitInput> {
    Some(match name.strip_prefix("amdgcn.")? {
        "workitem.id.x" => ImplicitInput::WorkItemId(0),
        "workitem.id.y" => ImplicitInput::WorkItemId(1),
        "workitem.id.z" => ImplicitInput::WorkItemId(2),
        "workgroup.id.x" => ImplicitInput::WorkGroupId(0),
        "workgroup.id.y" => ImplicitInput::WorkGroupId(1),
        "workgroup.id.z" => ImplicitInput::WorkGroupId(2),
        "dispatch.id" => ImplicitInput::DispatchId,
        "lds.kernel.id" => ImplicitInput::LdsKernelId,
        "implicitarg.ptr" => ImplicitInput::HiddenArguments,
        "dispatch.ptr" => ImplicitInput::DispatchPtr,
        "queue.ptr" => ImplicitInput::QueuePtr,
        _ => return None,
    })
}

/// Looks up `name`, which excludes the `llvm.` prefix and the overloaded types.
fn find_import_function(name: &str) -> Option<ImportFunction> {
    Some(match name {
        "amdgcn.kernarg.segment.ptr" => import_kernarg_pointer,
        "amdgcn.groupstaticsize" => import_static_lds_size,
        "amdgcn.addrspacecast.nonnull" => |importer, call| pointers::import_address_space_cast(importer, call, false),
        "amdgcn.is.shared" => |importer, call| import_aperture_test(importer, call, AddressSpace::Local),
        "amdgcn.is.private" => |importer, call| import_aperture_test(importer, call, AddressSpace::Private),
        "memcpy" | "memcpy.inline" => |importer, call| import_memory_transfer(importer, call, TransferKind::Copy),
        "memmove" => |importer, call| import_memory_transfer(importer, call, TransferKind::Move),
        "memset" | "memset.inline" => |importer, call| import_memory_transfer(importer, call, TransferKind::Fill),
        "masked.load" | "masked.gather" => import_masked_load,
        "masked.store" | "masked.scatter" => import_masked_store,
        "ptrmask" => import_pointer_mask,
        "stacksave" => frame::import_stack_save,
        "stackrestore" => frame::import_stack_restore,
        "va_start" => callee::import_va_start,
        "va_copy" => callee::import_va_copy,
        "read_register" => import_read_register,
        "trap" | "ubsantrap" => |importer, _| {
            importer.inputs.emit_trap(&mut importer.legalizer);
            Ok(Entry::Void)
        },
        "is.constant" => |importer, call| {
            let operand = call.get_operand(0);
            Ok(add_bool_constant(importer, operand.is_zero() || operand.get_constant_bits().is_some()))
        },
        "allow.runtime.check" | "allow.ubsan.check" => |importer, _| Ok(add_bool_constant(importer, true)),
        "invariant.start" => {
            |importer, call| importer.legalize_instruction(call, |call| expand_to_constant(call, 32, 0))
        }
        "objectsize" => |importer, call| {
            importer.legalize_instruction(call, |call| {
                let unknown_size = if call.get_immediate(1)? == 1 { 0 } else { -1 };
                expand_to_constant(call, 64, unknown_size)
            })
        },
        "expect"
        | "expect.with.probability"
        | "annotation"
        | "ptr.annotation"
        | "ssa.copy"
        | "arithmetic.fence"
        | "launder.invariant.group"
        | "strip.invariant.group" => |importer, call| importer.get_entry(call.get_operand(0)),
        "assume"
        | "donothing"
        | "sideeffect"
        | "va_end"
        | "lifetime.start"
        | "lifetime.end"
        | "invariant.end"
        | "prefetch"
        | "experimental.noalias.scope.decl"
        | "var.annotation"
        | "fake.use"
        | "pseudoprobe"
        | "dbg.declare"
        | "dbg.value"
        | "dbg.label"
        | "dbg.assign"
        | "experimental.convergence.entry"
        | "experimental.convergence.anchor"
        | "experimental.convergence.loop" => |_, _| Ok(Entry::Void),
        _ => return None,
    })
}

fn add_bool_constant(importer: &mut Importer, constant: bool) -> Entry {
    importer.values.add_registers(&[importer.legalizer.const_bool(constant)])
}

fn import_implicit_input(importer: &mut Importer, call: Value, input: ImplicitInput) -> Entry {
    let value = importer.inputs.read_input(&mut importer.legalizer, input);
    match input {
        ImplicitInput::HiddenArguments | ImplicitInput::DispatchPtr => {
            Entry::Pointer(Pointer::from_launch_data(value, true))
        }
        ImplicitInput::QueuePtr => Entry::Pointer(Pointer::from_launch_data(value, false)),
        _ => importer.add_node(call, value),
    }
}

/// The result is null in a device function.
fn import_kernarg_pointer(importer: &mut Importer, call: Value) -> Result<Entry> {
    if importer.context.kernel.is_some() {
        return Ok(Entry::Pointer(kernel_parameters::get_kernarg_pointer(&mut importer.legalizer, 0)));
    }
    let null = importer.legalizer.constant(Ty::B64, 0);
    Ok(importer.add_node(call, null))
}

fn import_static_lds_size(importer: &mut Importer, call: Value) -> Result<Entry> {
    let Some(GlobalLocation::Lds(end)) = importer.context.find_global(call.get_callee()) else {
        return Err(make_unsupported_error(call));
    };
    let size = importer.inputs.emit_lds_address(&mut importer.legalizer, end);
    Ok(importer.add_node(call, size))
}

fn import_aperture_test(importer: &mut Importer, call: Value, space: AddressSpace) -> Result<Entry> {
    let is_in_aperture = pointers::test_aperture(importer, call.get_operand(0), space)?;
    Ok(importer.add_node(call, is_in_aperture))
}

fn import_pointer_mask(importer: &mut Importer, call: Value) -> Result<Entry> {
    let mask = call.get_operand(1);
    if is_address(call.ty()) {
        pointers::map_address(importer, call, |importer, address| pointers::mask_address(importer, address, mask))
    } else if convert_type(call.ty())? == convert_type(mask.ty())? {
        instructions::import_bitwise_op(importer, call, Op::And)
    } else {
        Err(make_intrinsic_error(call))
    }
}

fn import_read_register(importer: &mut Importer, call: Value) -> Result<Entry> {
    let name = call.get_operand(0).get_metadata_operands().first().and_then(|&name| name?.get_metadata_string());
    let exec = wave::read_exec(&mut importer.legalizer);
    let value = match (name.as_deref(), call.ty().kind()) {
        (Some("exec"), TypeKind::Int(64)) => exec,
        (Some("exec_lo"), TypeKind::Int(32)) => importer.legalizer.extract(exec, 0),
        (Some("exec_hi"), TypeKind::Int(32)) => importer.legalizer.extract(exec, 1),
        _ => return Err(make_intrinsic_error(call)),
    };
    Ok(importer.add_node(call, value))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum TransferKind {
    Copy,
    Move,
    Fill,
}

fn import_memory_transfer(importer: &mut Importer, call: Value, kind: TransferKind) -> Result<Entry> {
    let (length, volatile_flag) = (importer.get_int(call.get_operand(2))?, importer.get_int(call.get_operand(3))?);
    let is_volatile = integer::get_constant(&importer.legalizer, &volatile_flag) == Some(1);
    let make_operand = |pointer: Pointer, index| {
        let mut operand = pointer.to_memory_operand(call.get_argument_align(index));
        operand.access.volatile = is_volatile;
        operand
    };
    let destination = importer.get_pointer(call.get_operand(0))?;
    if kind == TransferKind::Fill {
        let byte = importer.get_value(call.get_operand(1))?;
        memory_transfer::fill_memory(&mut importer.legalizer, make_operand(destination, 0), byte, &length);
        return Ok(Entry::Void);
    }
    let source = importer.get_pointer(call.get_operand(1))?;
    let (destination_operand, source_operand) = (make_operand(destination, 0), make_operand(source, 1));
    let spaces = [destination.origin.space, source.origin.space];
    if kind == TransferKind::Move && (spaces[0] == spaces[1] || spaces.contains(&AddressSpace::Flat)) {
        let common_space = if spaces[0] == spaces[1] { spaces[0] } else { AddressSpace::Flat };
        let [a, b] = [destination, source].map(|pointer| importer.convert_address(pointer, common_space, false));
        let is_destination_higher = importer.legalizer.compare(Predicate::GtU, a, b);
        memory_transfer::move_memory(
            &mut importer.legalizer,
            destination_operand,
            source_operand,
            &length,
            is_destination_higher,
        );
    } else {
        memory_transfer::copy_memory(&mut importer.legalizer, destination_operand, source_operand, &length);
    }
    Ok(Entry::Void)
}

/// Returns the operand of each element of a vector of type `ty`. Argument `index` of `call` is a pointer to the first
/// element, or a vector of pointers.
fn get_element_operands(
    importer: &mut Importer,
    call: Value,
    index: usize,
    ty: ValueType,
) -> Result<Vec<MemoryOperand>> {
    let (pointers, align, bits) = (call.get_operand(index), call.get_argument_align(index), ty.element.count_bits());
    if bits % 8 != 0 || convert_type(pointers.ty())?.element.count_bits() > 64 {
        return Err(make_unsupported_error(call));
    }
    if is_address(pointers.ty()) {
        let first = importer.get_pointer(pointers)?.to_memory_operand(align);
        return Ok((0..ty.element_count as u32)
            .map(|element_index| first.with_offset(element_index * bits / 8))
            .collect());
    }
    let (origin, addresses) = (Origin::from_type(pointers.ty()), importer.get_int_elements(pointers)?);
    let make_operand = |address| {
        Pointer { address: integer::merge_limbs(&mut importer.legalizer, address), origin }.to_memory_operand(align)
    };
    Ok(addresses.iter().map(make_operand).collect())
}

fn import_masked_load(importer: &mut Importer, call: Value) -> Result<Entry> {
    let ty = convert_type(call.ty())?;
    let (operands, mask) = (get_element_operands(importer, call, 0, ty)?, importer.get_elements(call.get_operand(1))?);
    let (passthrough, mut elements) = (importer.get_int_elements(call.get_operand(2))?, Parts::new());
    for ((operand, is_enabled), default) in operands.into_iter().zip(mask).zip(passthrough) {
        let bytes = default.bits / 8;
        elements.extend(
            importer
                .legalizer
                .build_if(is_enabled, &default.limbs, |legalizer| memory::load(legalizer, operand, bytes)),
        );
    }
    Ok(importer.add_elements(call, ty, &elements))
}

fn import_masked_store(importer: &mut Importer, call: Value) -> Result<Entry> {
    let operands = get_element_operands(importer, call, 1, convert_type(call.get_operand(0).ty())?)?;
    let (mask, elements) =
        (importer.get_elements(call.get_operand(2))?, importer.get_int_elements(call.get_operand(0))?);
    for ((operand, is_enabled), element) in operands.into_iter().zip(mask).zip(elements) {
        importer.legalizer.build_if(is_enabled, &[], |legalizer| {
            memory::store(legalizer, operand, element.bits / 8, &element.limbs);
            Parts::new()
        });
    }
    Ok(Entry::Void)
}

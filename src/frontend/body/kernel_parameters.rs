//! Imports the parameters of a kernel, which are loaded from the kernarg segment.

use super::Importer;
use super::memory::load_value;
use super::pointers::{AliasClasses, Origin, Pointer};
use super::types::is_address;
use super::value_map::Entry;
use crate::error::Result;
use crate::frontend::llvm::{Type, Value};
use crate::ir::{AddressSpace, Input};
use crate::legalize::Legalizer;
use crate::legalize::arguments::ArgumentLayout;

/// Returns a pointer to `offset` in the kernarg segment.
pub fn get_kernarg_pointer(legalizer: &mut Legalizer, offset: u32) -> Pointer {
    let segment = legalizer.get_input(Input::KernargPtr);
    Pointer::from_launch_data(legalizer.add(segment, offset), true)
}

pub fn import_kernel_parameters(importer: &mut Importer, layout: &ArgumentLayout) -> Result<()> {
    let kernel = importer.context.function;
    for (parameter, index) in kernel.parameters().zip(0..).filter(|(parameter, _)| parameter.users().next().is_some()) {
        let argument = get_kernarg_pointer(&mut importer.legalizer, layout.arguments[index as usize].offset);
        let entry = if kernel.get_parameter_type_attribute(index, "byref").is_some() {
            Entry::Pointer(argument)
        } else {
            let registers = load_value(importer, argument.to_memory_operand(1), parameter.ty())?;
            if is_address(parameter.ty()) {
                let origin = get_kernel_parameter_origin(&mut importer.alias_classes, kernel, index, parameter.ty());
                Entry::Pointer(Pointer { address: importer.legalizer.reg_sequence(&registers), origin })
            } else {
                importer.values.add_registers(&registers)
            }
        };
        importer.define_value(parameter, entry);
    }
    Ok(())
}

/// A flat kernel argument points to global memory, because the host cannot address any other.
fn get_kernel_parameter_origin(alias_classes: &mut AliasClasses, kernel: Value, index: u32, ty: Type) -> Origin {
    let has_attribute = |name| kernel.get_parameter_attribute(index, name).is_some();
    // An LDS argument may overlap a dynamic LDS variable.
    let is_unaliased = has_attribute("noalias") && Origin::from_type(ty).space != AddressSpace::Local;
    let alias_class = if is_unaliased { alias_classes.allocate_class() } else { AliasClasses::SHARED };
    Origin::new(AddressSpace::Global, is_unaliased && has_attribute("readonly"), alias_class).with_type(ty)
}

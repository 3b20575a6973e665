//! Validates and completes the data layout that a module declares.

use std::collections::BTreeSet;

use inkwell::module::Module;
use inkwell::targets::TargetData;
use rustc_hash::FxHashSet;

use super::llvm::{DataLayout, Type, TypeKind, Value, space};
use crate::error::{Error, Result};

/// LLVM 22's layout for the target, which applies to a module that declares no size or alignment.
pub const DEFAULT_LAYOUT: &str = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-\
    p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-\
    v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9";

/// The pointers that differ from a flat pointer, which is LLVM's default for an address space that a layout omits.
const SPECIAL_POINTERS: &str =
    "p2:32:32-p3:32:32-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32";
/// The address spaces in which LLVM's passes create allocas and variables, and the non-integral address spaces.
const ADDRESS_SPACE_ROLES: &str = "A5-G1-ni:7:8:9";
/// LLVM's bitcode reader adds these address spaces to every layout, even an empty one.
const AUTO_UPGRADED_SPACES: [u32; 3] = [7, 8, 9];

/// Returns the layout in which `module` is compiled, or an error if the declared one contradicts the hardware.
pub fn resolve_layout(module: &Module) -> Result<String> {
    let declared = module.get_data_layout().as_str().to_string_lossy().into_owned();
    if declared == DEFAULT_LAYOUT {
        return Ok(declared);
    }
    declared.split('-').try_for_each(validate_specification)?;
    if collect_type_specifications(&declared).is_empty() {
        return Ok(DEFAULT_LAYOUT.to_owned());
    }
    // Of two specifications for the same type, LLVM uses the later.
    Ok(format!("{SPECIAL_POINTERS}-{declared}-{ADDRESS_SPACE_ROLES}"))
}

/// Returns the address space of `p[flags][space]:size:abi[:preferred[:index]]`, and `None` for other specifications.
fn parse_pointer_space(specification: &str) -> Option<u32> {
    let head = specification.strip_prefix('p')?.split([':', '(']).next()?;
    Some(head.trim_start_matches(char::is_alphabetic).parse().unwrap_or(space::FLAT))
}

fn validate_specification(specification: &str) -> Result<()> {
    let build_error =
        |reason: String| Err(Error::invalid(format!("the data layout has '{specification}', but {reason}")));
    if specification == "E" {
        return build_error("the GPU is little-endian".to_owned());
    }
    // The field at index 1 is the pointer's width, and that at index 4 the width of its `getelementptr` offsets.
    let (address_space, expected_bits, field_indices) = match parse_pointer_space(specification) {
        Some(number @ (space::FLAT | space::GLOBAL | space::CONSTANT)) => (number, 64, &[1, 4][..]),
        Some(number @ (space::LOCAL | space::PRIVATE)) => (number, 32, &[1, 4][..]),
        Some(number @ space::BUFFER_RESOURCE) => (number, 128, &[1][..]),
        _ => return Ok(()),
    };
    let mut widths = field_indices.iter().filter_map(|&index| specification.split(':').nth(index));
    if widths.any(|width| width.parse() != Ok(expected_bits)) {
        return build_error(format!("pointers in address space {address_space} have {expected_bits} bits"));
    }
    Ok(())
}

/// Returns the specifications that give a size or an alignment, except those of the auto-upgrade.
fn collect_type_specifications(layout: &str) -> BTreeSet<&str> {
    let is_upgraded = |text| parse_pointer_space(text).is_some_and(|number| AUTO_UPGRADED_SPACES.contains(&number));
    layout.split('-').filter(|&text| text.starts_with(['p', 'i', 'f', 'v', 'a']) && !is_upgraded(text)).collect()
}

/// Checks that `definitions`, which were written for `library_layout`, have the same semantics in `module_layout`.
pub fn check_compatibility(
    definitions: impl Iterator<Item = Value>,
    library_layout: &str,
    module_layout: &str,
) -> Result<(), String> {
    if collect_type_specifications(library_layout) == collect_type_specifications(module_layout) {
        return Ok(());
    }
    let target_data = [library_layout, module_layout].map(TargetData::create);
    let layouts = target_data.each_ref().map(DataLayout::new);
    let (mut visited_types, mut visited_constants) = (FxHashSet::default(), FxHashSet::default());
    for definition in definitions {
        let mut types = collect_memory_types(definition, &mut visited_constants);
        let describe_conflict = |ty: Type| {
            let name = definition.name();
            format!("'{}' uses the type {ty}, which the module's data layout lays out differently", name.escape_debug())
        };
        if layouts[0].get_variable_align(definition) > layouts[1].get_variable_align(definition) {
            return Err(describe_conflict(definition.get_value_type()));
        }
        while let Some(ty) = types.pop() {
            if !visited_types.insert(ty) || layouts[0].try_get_alloc_size(ty).is_none() {
                continue;
            }
            let has_same_field = |index| layouts[0].get_field(ty, index) == layouts[1].get_field(ty, index);
            if layouts[0].get_alloc_size(ty) != layouts[1].get_alloc_size(ty)
                || !(0..ty.fields().len() as u32).all(has_same_field)
            {
                return Err(describe_conflict(ty));
            }
            types.extend(ty.fields());
            if let TypeKind::Array(element, _) = ty.kind() {
                types.push(element);
            }
        }
    }
    Ok(())
}

/// Returns the types on whose size or field offsets a function, a variable or an alias depends.
fn collect_memory_types(definition: Value, visited_constants: &mut FxHashSet<Value>) -> Vec<Type> {
    use super::llvm::LLVMOpcode::*;
    let collect_pointee_types = |function_or_call: Value, count: usize| {
        let find_types =
            move |index| ["byval", "byref"].map(|name| function_or_call.get_parameter_type_attribute(index, name));
        (0..count as u32).flat_map(find_types).flatten()
    };
    let (mut types, mut worklist) = (Vec::new(), vec![definition]);
    if definition.is_function() {
        types.extend(collect_pointee_types(definition, definition.parameters().count()));
        worklist.extend(definition.blocks().flat_map(Value::instructions));
    } else {
        types.push(definition.get_value_type());
    }
    while let Some(value) = worklist.pop() {
        match value.get_instruction_opcode() {
            Some(LLVMAlloca) => types.push(value.get_allocated_type_and_align().0),
            Some(LLVMLoad | LLVMVAArg) => types.push(value.ty()),
            Some(LLVMStore) => types.push(value.get_operand(0).ty()),
            Some(LLVMCall) => types.extend(collect_pointee_types(value, value.count_arguments())),
            _ => types.extend(value.get_gep_source_type()),
        }
        let constants = value.operands().filter(|operand| operand.is_compound_constant());
        worklist.extend(constants.filter(|&constant| visited_constants.insert(constant)));
    }
    types
}

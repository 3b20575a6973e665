//! Converts the arguments and results of calls to and from dwords. Callers and callees share these functions.

use super::Importer;
use super::types::{MAX_AGGREGATE_BYTES, flatten_type, get_alloc_size};
use crate::error::{Error, Result};
use crate::frontend::llvm::{DataLayout, Type, TypeKind, Value};
use crate::ir;
use crate::legalize::Parts;
use crate::legalize::arguments::MAX_RESULT_DWORDS;
use crate::legalize::call_values::{self, Extension};

/// The alignment of each variadic argument, in bytes.
pub const VARIADIC_ALIGN: u32 = 4;

/// The memory that a `byval` or `byref` pointer passes.
#[derive(Clone, Copy)]
pub struct Pointee {
    pub bytes: u32,
    pub align: u32,
}

/// Returns the pointee of argument `index` of `function_or_call`, if that argument has `attribute`.
pub fn find_pointee(
    layout: DataLayout,
    function_or_call: Value,
    index: u32,
    attribute: &str,
) -> Result<Option<Pointee>> {
    let Some(ty) = function_or_call.get_parameter_type_attribute(index, attribute) else { return Ok(None) };
    let bytes = get_alloc_size(layout, ty)?;
    let align =
        function_or_call.get_parameter_attribute(index, "align").unwrap_or_else(|| layout.get_abi_align(ty).into());
    if bytes.max(align) > MAX_AGGREGATE_BYTES {
        return Err(Error::unsupported(format!("a {attribute} argument of {bytes} bytes aligned to {align}")));
    }
    Ok(Some(Pointee { bytes: bytes as u32, align: align as u32 }))
}

pub fn read_extension(has_attribute: impl Fn(&str) -> bool) -> Extension {
    match has_attribute("signext") {
        true => Extension::Sign,
        false if has_attribute("zeroext") => Extension::Zero,
        false => Extension::None,
    }
}

/// Returns the number of dwords that pass a value of type `ty`.
pub fn count_dwords(importer: &Importer, ty: Type) -> Result<usize> {
    if ty.kind() == TypeKind::Void {
        return Ok(0);
    }
    let members = flatten_type(importer.context.layout, ty)?;
    Ok(members.iter().map(|&(member, _)| call_values::count_dwords(&importer.legalizer.target, member)).sum())
}

pub fn is_returned_in_memory(importer: &Importer, ty: Type) -> Result<bool> {
    Ok(count_dwords(importer, ty)? > MAX_RESULT_DWORDS)
}

/// Returns the dwords that pass `value`.
pub fn encode_value(importer: &mut Importer, value: Value, extension: Extension) -> Result<Parts> {
    let (registers, mut dwords, mut start) = (importer.get_registers(value)?, Parts::new(), 0);
    for (member, _) in flatten_type(importer.context.layout, value.ty())? {
        let member_registers = &registers[start..][..member.count_registers()];
        dwords.extend(call_values::encode_value(&mut importer.legalizer, member, member_registers, extension));
        start += member_registers.len();
    }
    Ok(dwords)
}

/// Returns the registers of the value of type `ty` that is passed in `dwords`.
pub fn decode_value(importer: &mut Importer, ty: Type, dwords: &[ir::Value]) -> Result<Parts> {
    let (mut registers, mut start) = (Parts::new(), 0);
    for (member, _) in flatten_type(importer.context.layout, ty)? {
        let member_dwords = &dwords[start..][..call_values::count_dwords(&importer.legalizer.target, member)];
        registers.extend(call_values::decode_value(&mut importer.legalizer, member, member_dwords));
        start += member_dwords.len();
    }
    Ok(registers)
}

//! Converts a variable's initializer into bytes and relocations.

use inkwell::llvm_sys::LLVMOpcode::*;
use rustc_hash::FxHashMap;

use super::GlobalLocation;
use super::llvm::{DataLayout, TypeKind, Value, space};
use crate::ir::{Pointer, Variable};
use crate::target::SymbolId;

/// The error describes the unsupported constant.
type InitializerResult<T> = Result<T, String>;

/// Stores the constant `value` in the bytes and pointers of `variable`.
pub fn write_initializer(
    variable: &mut Variable,
    value: Value,
    layout: DataLayout,
    locations: &FxHashMap<Value, GlobalLocation>,
) -> InitializerResult<()> {
    if variable.size > Variable::MAX_STORED_SIZE && !value.is_zero() && !value.is_undefined() {
        return Err(format!("an initial value of more than 2 GiB ({} bytes)", variable.size));
    }
    InitializerWriter { variable, layout, locations }.write_constant(value, 0)
}

/// Returns the symbol of the function or variable that `alias` points into, and the byte offset.
pub fn resolve_aliasee(
    alias: Value,
    layout: DataLayout,
    locations: &FxHashMap<Value, GlobalLocation>,
) -> InitializerResult<(SymbolId, i64)> {
    let (mut value, mut offset) = (alias, 0i64);
    while !value.is_function() && !value.is_variable() {
        let aliasee = value.operands().next().ok_or_else(|| describe_constant(value))?;
        let (Some(base), addend) = split_address(aliasee, layout)? else { return Err(describe_constant(aliasee)) };
        (value, offset) = (base, offset.wrapping_add(addend));
    }
    Ok((get_symbol(value, locations)?, offset))
}

fn get_symbol(global: Value, locations: &FxHashMap<Value, GlobalLocation>) -> InitializerResult<SymbolId> {
    match locations.get(&global) {
        Some(&GlobalLocation::Symbol { symbol, .. }) => Ok(symbol),
        _ => Err(describe_constant(global)),
    }
}

struct InitializerWriter<'a> {
    variable: &'a mut Variable,
    layout: DataLayout<'a>,
    locations: &'a FxHashMap<Value, GlobalLocation>,
}

fn describe_constant(value: Value) -> String {
    if value.is_global() { format!("the address of '{}'", value.name().escape_debug()) } else { format!("`{value}`") }
}

impl InitializerWriter<'_> {
    /// Writes `value` at `bit_offset`. The unit is bits because vector elements are bit-packed.
    fn write_constant(&mut self, value: Value, bit_offset: u64) -> InitializerResult<()> {
        let (ty, layout) = (value.ty(), self.layout);
        if value.is_zero() || value.is_undefined() {
            return Ok(());
        }
        // A data layout may pad the elements of an array.
        let has_padding = match ty.kind() {
            TypeKind::Array(element, _) => 8 * layout.get_alloc_size(element) != layout.get_size_in_bits(element),
            _ => false,
        };
        if let Some(bytes) = value.get_raw_data().filter(|_| !has_padding) {
            self.write_bits(bytes.iter().copied(), bit_offset);
            return Ok(());
        }
        let mut write_element = |index: u64, offset: u64| {
            self.write_constant(
                value.get_element(index as u32).ok_or_else(|| describe_constant(value))?,
                bit_offset + offset,
            )
        };
        match ty.kind() {
            TypeKind::Array(element, count) => {
                (0..count).try_for_each(|index| write_element(index, 8 * index * layout.get_alloc_size(element)))
            }
            TypeKind::Vector(element, count) => {
                (0..count.into()).try_for_each(|index| write_element(index, index * layout.get_size_in_bits(element)))
            }
            TypeKind::Struct => {
                let offsets = (0..).map_while(|index| layout.get_field(ty, index));
                (0..).zip(offsets).try_for_each(|(index, (_, offset))| write_element(index, 8 * offset))
            }
            _ => self.write_scalar(value, bit_offset),
        }
    }

    fn write_scalar(&mut self, value: Value, bit_offset: u64) -> InitializerResult<()> {
        let width = self.layout.get_size_in_bits(value.ty());
        if let Some(words) = value.get_constant_bits() {
            self.write_bits(words.into_iter().flat_map(u64::to_le_bytes), bit_offset);
            return Ok(());
        }
        match split_address(value, self.layout)? {
            (None, integer) if width <= 64 => {
                self.write_bits((integer as u64 & u64::MAX >> (64 - width)).to_le_bytes(), bit_offset);
            }
            (Some(global), addend) if width == 64 => {
                let symbol = get_symbol(global, self.locations)?;
                self.variable.pointers.push(Pointer { offset: bit_offset / 8, symbol, addend });
            }
            _ => return Err(describe_constant(value)),
        }
        Ok(())
    }

    /// Stores only the set bits of `bytes`, so that the variable's bytes have no trailing zeros.
    fn write_bits(&mut self, bytes: impl IntoIterator<Item = u8>, bit_offset: u64) {
        for (index, byte) in (bit_offset as usize / 8..).zip(bytes) {
            let parts = (u16::from(byte) << (bit_offset % 8)).to_le_bytes();
            for (index, part) in (index..).zip(parts).filter(|&(_, part)| part != 0) {
                let stored = &mut self.variable.bytes;
                stored.resize(stored.len().max(index + 1), 0);
                stored[index] |= part;
            }
        }
    }
}

/// Decomposes `value`, a pointer or an integer cast from one, into a global value and an addend.
fn split_address(value: Value, layout: DataLayout) -> InitializerResult<(Option<Value>, i64)> {
    if value.is_global() {
        return Ok((Some(value), 0));
    }
    if let Some(integer) = value.as_i64().or(value.is_zero().then_some(0)) {
        return Ok((None, integer));
    }
    let operands: Vec<_> = value.operands().collect();
    let is_64_bit = |value: Value| layout.get_size_in_bits(value.ty()) == 64;
    let is_segment =
        |value: Value| matches!(value.ty().get_address_space(), Some(space::REGION | space::LOCAL | space::PRIVATE));
    let add_offset = |base: Value, offset: Option<i64>| {
        let (global, addend) = split_address(base, layout)?;
        Ok((global, addend.wrapping_add(offset.ok_or_else(|| describe_constant(value))?)))
    };
    match (value.get_constant_opcode(), &operands[..]) {
        // The null pointer of LDS and private memory is -1, since address 0 is valid there.
        (Some(LLVMAddrSpaceCast), &[null]) if null.is_zero() && is_64_bit(null) && is_segment(value) => Ok((None, -1)),
        (Some(LLVMAddrSpaceCast | LLVMBitCast | LLVMPtrToInt | LLVMIntToPtr), &[source])
            if is_64_bit(source) && is_64_bit(value) =>
        {
            split_address(source, layout)
        }
        (Some(LLVMIntToPtr), &[source]) => Ok((None, source.as_u64().ok_or_else(|| describe_constant(value))? as i64)),
        (Some(LLVMAdd), &[base, offset]) => add_offset(base, offset.as_i64()),
        (Some(LLVMSub), &[base, offset]) => add_offset(base, offset.as_i64().map(i64::wrapping_neg)),
        (Some(LLVMGetElementPtr), &[base, ref indices @ ..]) => {
            add_offset(base, compute_gep_offset(value, indices, layout))
        }
        _ => Err(describe_constant(value)),
    }
}

fn compute_gep_offset(gep: Value, indices: &[Value], layout: DataLayout) -> Option<i64> {
    let (mut kind, mut offset) = (TypeKind::Array(gep.get_gep_source_type()?, 0), 0i64);
    let mut ty = gep.ty();
    for index in indices {
        let index = index.as_i64()?;
        let step;
        (ty, step) = match kind {
            TypeKind::Array(element, _) | TypeKind::Vector(element, _) => {
                (element, index.wrapping_mul(layout.try_get_alloc_size(element)? as i64))
            }
            _ => layout.get_field(ty, index as u32).map(|(field, start)| (field, start as i64))?,
        };
        (kind, offset) = (ty.kind(), offset.wrapping_add(step));
    }
    Some(offset)
}

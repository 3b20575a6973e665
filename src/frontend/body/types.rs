//! Maps LLVM types to the legalizer's [`ValueType`]s.

use smallvec::SmallVec;

use crate::error::{Error, Result};
use crate::frontend::llvm::space::{BUFFER_RESOURCE, CONSTANT, FLAT, GLOBAL, LOCAL, PRIVATE};
use crate::frontend::llvm::{DataLayout, MAX_NESTING, Type, TypeKind};
use crate::ir::Ty;
use crate::legalize::{ElementType, FloatFormat, ValueType};

/// The size of an expansion is quadratic in the width of an integer and in the length of a vector.
const MAX_INT_BITS: u32 = 4096;
const MAX_ELEMENT_COUNT: usize = 4096;
pub const MAX_AGGREGATE_BYTES: u64 = 1 << 16;
/// The maximum size of a vector whose elements are wider than `MAX_NARROW_ELEMENT_BITS`.
const MAX_WIDE_VECTOR_BITS: u32 = 4 * MAX_INT_BITS;
const MAX_NARROW_ELEMENT_BITS: u32 = 128;

/// The scalars and vectors of a flattened type, each with its byte offset in memory.
pub type Members = SmallVec<(ValueType, u32), 1>;

fn make_type_error(ty: Type) -> Error {
    let limit = match ty.kind() {
        TypeKind::Int(bits) if bits > MAX_INT_BITS => format!("; the limit is {MAX_INT_BITS} bits"),
        TypeKind::Vector(element, count) if count as usize > get_max_element_count(element) => {
            format!("; the limit is {} elements of {element}", get_max_element_count(element))
        }
        TypeKind::Struct | TypeKind::Array(..) => {
            format!(
                "; an aggregate has a fixed size, up to {MAX_AGGREGATE_BYTES} bytes as a value, \
                 and nests up to {MAX_NESTING} deep"
            )
        }
        _ => String::new(),
    };
    Error::unsupported(format!("values of type {ty}{limit}"))
}

fn get_max_element_count(element: Type) -> usize {
    match element.kind() {
        TypeKind::Int(bits) if bits > MAX_NARROW_ELEMENT_BITS => (MAX_WIDE_VECTOR_BITS / bits).max(1) as usize,
        _ => MAX_ELEMENT_COUNT,
    }
}

/// Converts a scalar or vector type. A pointer becomes an integer.
pub fn convert_type(ty: Type) -> Result<ValueType> {
    let element = match ty.kind() {
        TypeKind::Int(bits @ ..=MAX_INT_BITS) => ElementType::Int(bits),
        TypeKind::Half => ElementType::Float(FloatFormat::Half),
        TypeKind::Bfloat => ElementType::Float(FloatFormat::Bfloat),
        TypeKind::Float => ElementType::Float(FloatFormat::Single),
        TypeKind::Double => ElementType::Float(FloatFormat::Double),
        TypeKind::Pointer(FLAT | GLOBAL | CONSTANT) => ElementType::Int(64),
        TypeKind::Pointer(LOCAL | PRIVATE) => ElementType::Int(32),
        TypeKind::Pointer(BUFFER_RESOURCE) => ElementType::Int(128),
        TypeKind::Vector(element, count) if count as usize <= get_max_element_count(element) => {
            return Ok(ValueType { element_count: count as usize, ..convert_type(element)? });
        }
        _ => return Err(make_type_error(ty)),
    };
    Ok(ValueType { element, element_count: 1 })
}

/// Returns the address space of a pointer or of a vector of pointers.
pub fn get_address_space(ty: Type) -> Option<u32> {
    match ty.kind() {
        TypeKind::Vector(element, _) => element.get_address_space(),
        _ => ty.get_address_space(),
    }
}

/// Returns whether `ty` is a scalar pointer to memory, which a buffer resource is not.
pub fn is_address(ty: Type) -> bool {
    matches!(ty.get_address_space(), Some(FLAT | GLOBAL | LOCAL | CONSTANT | PRIVATE))
}

pub fn flatten_type(layout: DataLayout, ty: Type) -> Result<Members> {
    let mut members = Members::new();
    let mut worklist: SmallVec<(Type, u64), 1> = SmallVec::from([(ty, 0)]);
    while let Some((ty, offset)) = worklist.pop() {
        let kind = ty.kind();
        if matches!(kind, TypeKind::Struct | TypeKind::Array(..)) {
            match layout.try_get_alloc_size(ty) {
                Some(0) => continue,
                Some(..=MAX_AGGREGATE_BYTES) => {}
                _ => return Err(make_type_error(ty)),
            }
        }
        match kind {
            TypeKind::Struct => {
                let fields = (0..ty.fields().len() as u32).rev().filter_map(|index| layout.get_field(ty, index));
                worklist.extend(fields.map(|(field, field_offset)| (field, offset + field_offset)));
            }
            TypeKind::Array(element, count) => {
                let stride = get_alloc_size(layout, element)?;
                worklist.extend((0..count).rev().map(|index| (element, offset + index * stride)));
            }
            _ => members.push((convert_type(ty)?, offset as u32)),
        }
    }
    Ok(members)
}

/// Returns the type of each register of a value of type `ty`.
pub fn list_register_types(layout: DataLayout, ty: Type) -> Result<SmallVec<Ty, 4>> {
    let members = flatten_type(layout, ty)?.into_iter();
    Ok(members
        .flat_map(|(member, _)| std::iter::repeat_n(member.get_register_type(), member.count_registers()))
        .collect())
}

/// Returns the stride of an array of `ty`, in bytes.
pub fn get_alloc_size(layout: DataLayout, ty: Type) -> Result<u64> {
    layout.try_get_alloc_size(ty).ok_or_else(|| make_type_error(ty))
}

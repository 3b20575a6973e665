//! Types, and their sizes in memory.

use std::fmt;

use inkwell::llvm_sys::LLVMTypeKind::*;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::LLVMTypeRef;
use inkwell::llvm_sys::target::{
    LLVMABIAlignmentOfType, LLVMABISizeOfType, LLVMOffsetOfElement, LLVMPreferredAlignmentOfGlobal,
    LLVMSizeOfTypeInBits,
};
use inkwell::targets::TargetData;
use rustc_hash::FxHashMap;

use super::Value;

/// The maximum nesting depth of types and of constants.
pub const MAX_NESTING: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Type(pub(super) LLVMTypeRef);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TypeKind {
    Void,
    /// Holds the width in bits.
    Int(u32),
    Half,
    Bfloat,
    Float,
    Double,
    /// Holds the address space.
    Pointer(u32),
    Vector(Type, u32),
    Array(Type, u64),
    /// See [`Type::fields`].
    Struct,
    Other,
}

impl Type {
    pub fn kind(self) -> TypeKind {
        unsafe {
            match LLVMGetTypeKind(self.0) {
                LLVMVoidTypeKind => TypeKind::Void,
                LLVMIntegerTypeKind => TypeKind::Int(LLVMGetIntTypeWidth(self.0)),
                LLVMHalfTypeKind => TypeKind::Half,
                LLVMBFloatTypeKind => TypeKind::Bfloat,
                LLVMFloatTypeKind => TypeKind::Float,
                LLVMDoubleTypeKind => TypeKind::Double,
                LLVMPointerTypeKind => TypeKind::Pointer(LLVMGetPointerAddressSpace(self.0)),
                LLVMVectorTypeKind => TypeKind::Vector(Type(LLVMGetElementType(self.0)), LLVMGetVectorSize(self.0)),
                LLVMArrayTypeKind => TypeKind::Array(Type(LLVMGetElementType(self.0)), LLVMGetArrayLength2(self.0)),
                LLVMStructTypeKind => TypeKind::Struct,
                _ => TypeKind::Other,
            }
        }
    }

    /// Returns the address space of a pointer type.
    pub fn get_address_space(self) -> Option<u32> {
        match self.kind() {
            TypeKind::Pointer(space) => Some(space),
            _ => None,
        }
    }

    /// Returns the field types of a structure. Any other type has none.
    pub fn fields(self) -> impl ExactSizeIterator<Item = Type> {
        let count = if self.kind() == TypeKind::Struct { unsafe { LLVMCountStructElementTypes(self.0) } } else { 0 };
        (0..count).map(move |index| Type(unsafe { LLVMStructGetTypeAtIndex(self.0, index) }))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&unsafe { super::take_message(LLVMPrintTypeToString(self.0)) })
    }
}

/// The data layout. Except for [`DataLayout::try_get_alloc_size`], its methods require a type with a fixed size.
#[derive(Clone, Copy)]
pub struct DataLayout<'a>(&'a TargetData);

impl<'a> DataLayout<'a> {
    pub fn new(data: &'a TargetData) -> DataLayout<'a> {
        DataLayout(data)
    }

    /// Returns the size of `ty` in bytes, with tail padding: the stride of an array.
    pub fn get_alloc_size(self, ty: Type) -> u64 {
        unsafe { LLVMABISizeOfType(self.0.as_mut_ptr(), ty.0) }
    }

    /// Returns the allocation size of `ty`, or `None` if it has no fixed size, nests deeper than [`MAX_NESTING`], or is
    /// so large that LLVM's arithmetic could overflow.
    pub fn try_get_alloc_size(self, ty: Type) -> Option<u64> {
        self.measure_type(ty, MAX_NESTING, &mut FxHashMap::default()).map(|(size, _)| size)
    }

    /// Returns the size and the nesting depth of `ty`. `cache` memoizes them for nested structures.
    fn measure_type(
        self,
        ty: Type,
        max_depth: usize,
        cache: &mut FxHashMap<Type, (u64, usize)>,
    ) -> Option<(u64, usize)> {
        const SIZE_LIMIT: u64 = 1 << 48;
        let (min_size, depth) = match ty.kind() {
            TypeKind::Array(element, count) => {
                let (size, depth) = self.measure_type(element, max_depth.checked_sub(1)?, cache)?;
                (size.checked_mul(count)?, depth + 1)
            }
            TypeKind::Struct => {
                if let Some(&measurement) = cache.get(&ty) {
                    return (measurement.1 <= max_depth).then_some(measurement);
                }
                let measurement = ty.fields().try_fold((0u64, 0), |(sum, struct_depth), field| {
                    let (size, depth) = self.measure_type(field, max_depth.checked_sub(1)?, cache)?;
                    Some((sum.checked_add(size)?, struct_depth.max(depth + 1)))
                })?;
                if measurement.0 >= SIZE_LIMIT || unsafe { LLVMTypeIsSized(ty.0) } == 0 {
                    return None;
                }
                if max_depth < MAX_NESTING {
                    cache.insert(ty, (self.get_alloc_size(ty), measurement.1));
                }
                measurement
            }
            TypeKind::Other if unsafe { LLVMGetTypeKind(ty.0) } == LLVMFP128TypeKind => (0, 0),
            TypeKind::Void | TypeKind::Other => return None,
            _ => (0, 0),
        };
        (min_size < SIZE_LIMIT).then(|| (self.get_alloc_size(ty), depth))
    }

    /// Returns the size of `ty` in bits, without tail padding.
    pub fn get_size_in_bits(self, ty: Type) -> u64 {
        unsafe { LLVMSizeOfTypeInBits(self.0.as_mut_ptr(), ty.0) }
    }

    pub fn get_abi_align(self, ty: Type) -> u32 {
        unsafe { LLVMABIAlignmentOfType(self.0.as_mut_ptr(), ty.0) }
    }

    /// Returns LLVM's preferred alignment of `variable`, on which its optimizer may already have relied.
    pub fn get_variable_align(self, variable: Value) -> u32 {
        if variable.is_variable() {
            unsafe { LLVMPreferredAlignmentOfGlobal(self.0.as_mut_ptr(), variable.0) }
        } else {
            1
        }
    }

    /// Returns the type and the byte offset of field `index` of the structure `ty`.
    pub fn get_field(self, ty: Type, index: u32) -> Option<(Type, u64)> {
        if index as usize >= ty.fields().len() {
            return None;
        }
        unsafe {
            Some((Type(LLVMStructGetTypeAtIndex(ty.0, index)), LLVMOffsetOfElement(self.0.as_mut_ptr(), ty.0, index)))
        }
    }
}

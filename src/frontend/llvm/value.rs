//! Queries on any value, on constants and on metadata.

use std::borrow::Cow;
use std::{fmt, ptr};

use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::LLVMValueRef;
use inkwell::llvm_sys::{LLVMOpcode, LLVMValueKind};
use smallvec::SmallVec;

use super::{Type, TypeKind, iterate_list};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Value(pub(super) LLVMValueRef);

impl Value {
    pub(super) fn from_nullable(raw: LLVMValueRef) -> Option<Value> {
        (!raw.is_null()).then_some(Value(raw))
    }

    /// `class_test` is one of the `LLVMIsA` functions.
    pub(super) fn is_a(self, class_test: unsafe extern "C" fn(LLVMValueRef) -> LLVMValueRef) -> bool {
        !unsafe { class_test(self.0) }.is_null()
    }

    pub fn ty(self) -> Type {
        Type(unsafe { LLVMTypeOf(self.0) })
    }

    pub fn name(self) -> Cow<'static, str> {
        let mut length = 0;
        unsafe { super::borrow_string(LLVMGetValueName2(self.0, &mut length), length) }
    }

    /// Returns the operands of an instruction or a compound constant.
    pub fn operands(self) -> impl ExactSizeIterator<Item = Value> {
        let count = if self.is_a(LLVMIsAUser) { unsafe { LLVMGetNumOperands(self.0) as u32 } } else { 0 };
        (0..count).map(move |index| Value(unsafe { LLVMGetOperand(self.0, index) }))
    }

    pub fn users(self) -> impl Iterator<Item = Value> {
        iterate_list(unsafe { LLVMGetFirstUse(self.0) }, LLVMGetNextUse).map(|item| Value(unsafe { LLVMGetUser(item) }))
    }

    /// Replaces all uses of this value with `other`. Does nothing if their types differ.
    pub fn replace_uses_with(self, other: Value) {
        if self.ty() == other.ty() && self != other {
            unsafe { LLVMReplaceAllUsesWith(self.0, other.0) };
        }
    }

    /// Returns the function that contains this instruction.
    pub fn get_parent_function(self) -> Option<Value> {
        self.is_a(LLVMIsAInstruction)
            .then(|| Value(unsafe { LLVMGetBasicBlockParent(LLVMGetInstructionParent(self.0)) }))
    }

    /// Whether this is `undef` or `poison`.
    pub fn is_undefined(self) -> bool {
        self.is_a(LLVMIsAUndefValue)
    }

    /// Whether this is a constant, of any type, whose bits are all zero.
    pub fn is_zero(self) -> bool {
        unsafe { LLVMIsNull(self.0) != 0 }
    }

    /// Returns the zero-extended value of a constant integer of up to 64 bits.
    pub fn as_u64(self) -> Option<u64> {
        let fits_in_u64 = self.is_a(LLVMIsAConstantInt) && matches!(self.ty().kind(), TypeKind::Int(..=64));
        fits_in_u64.then(|| unsafe { LLVMConstIntGetZExtValue(self.0) })
    }

    /// Returns the sign-extended value of a constant integer of up to 64 bits.
    pub fn as_i64(self) -> Option<i64> {
        self.as_u64().map(|_| unsafe { LLVMConstIntGetSExtValue(self.0) })
    }

    /// Returns the bits of a constant integer or float of any width, least significant word first.
    pub fn get_constant_bits(self) -> Option<SmallVec<u64, 2>> {
        if let Some(bits) = self.as_u64() {
            return Some(SmallVec::from([bits]));
        }
        let context = self.get_context();
        let to_integer = |width| Value(unsafe { LLVMConstBitCast(self.0, LLVMIntTypeInContext(context, width)) });
        match self.ty().kind() {
            TypeKind::Half | TypeKind::Bfloat if self.is_a(LLVMIsAConstantFP) => to_integer(16).get_constant_bits(),
            TypeKind::Float if self.is_a(LLVMIsAConstantFP) => to_integer(32).get_constant_bits(),
            TypeKind::Double if self.is_a(LLVMIsAConstantFP) => to_integer(64).get_constant_bits(),
            // The C API reads at most 64 bits, so a builder constant-folds a shift for each word.
            TypeKind::Int(width) if self.is_a(LLVMIsAConstantInt) => unsafe {
                let builder = LLVMCreateBuilderInContext(context);
                let extract_word = |shift: u32| {
                    let shifted =
                        LLVMBuildLShr(builder, self.0, LLVMConstInt(self.ty().0, shift.into(), 0), c"".as_ptr());
                    Value(LLVMConstTrunc(shifted, LLVMInt64TypeInContext(context))).as_u64()
                };
                let words = (0..width).step_by(64).map(extract_word).collect();
                LLVMDisposeBuilder(builder);
                words
            },
            _ => None,
        }
    }

    /// Returns element `index` of a constant vector, array or structure.
    pub fn get_element(self, index: u32) -> Option<Value> {
        let has_elements = matches!(self.ty().kind(), TypeKind::Vector(..) | TypeKind::Array(..) | TypeKind::Struct);
        let is_readable = has_elements && self.is_a(LLVMIsAConstant);
        is_readable.then(|| Value::from_nullable(unsafe { LLVMGetAggregateElement(self.0, index) })).flatten()
    }

    /// Returns the little-endian bytes of a `ConstantDataArray` or `ConstantDataVector`.
    pub fn get_raw_data(self) -> Option<&'static [u8]> {
        (self.is_a(LLVMIsAConstantDataSequential) && cfg!(target_endian = "little")).then(|| unsafe {
            let mut length = 0usize;
            // The binding declares the pointer to the length as an integer.
            let start = LLVMGetRawDataValues(self.0, (&raw mut length).expose_provenance());
            std::slice::from_raw_parts(start.cast(), length)
        })
    }

    /// Whether this constant has operands: it is an expression, or a vector, array or structure without raw data.
    pub fn is_compound_constant(self) -> bool {
        use LLVMValueKind::*;
        matches!(
            unsafe { LLVMGetValueKind(self.0) },
            LLVMConstantExprValueKind
                | LLVMConstantVectorValueKind
                | LLVMConstantArrayValueKind
                | LLVMConstantStructValueKind
        )
    }

    /// Returns the opcode of a constant expression.
    pub fn get_constant_opcode(self) -> Option<LLVMOpcode> {
        self.is_a(LLVMIsAConstantExpr).then(|| unsafe { LLVMGetConstOpcode(self.0) })
    }

    /// Returns the source element type of a `getelementptr` instruction or constant.
    pub fn get_gep_source_type(self) -> Option<Type> {
        let is_gep =
            self.is_a(LLVMIsAGetElementPtrInst) || self.get_constant_opcode() == Some(LLVMOpcode::LLVMGetElementPtr);
        is_gep.then(|| Type(unsafe { LLVMGetGEPSourceElementType(self.0) }))
    }

    /// Returns this constant pointer without its bitcasts and address space casts.
    pub fn strip_pointer_casts(self) -> Value {
        match self.get_constant_opcode() {
            Some(LLVMOpcode::LLVMAddrSpaceCast | LLVMOpcode::LLVMBitCast) => {
                self.operands().next().map_or(self, Value::strip_pointer_casts)
            }
            _ => self,
        }
    }

    pub fn get_metadata_string(self) -> Option<String> {
        let mut length = 0;
        let start = unsafe { LLVMGetMDString(self.0, &mut length) };
        (!start.is_null()).then(|| unsafe { super::borrow_string(start, length as usize) }.into_owned())
    }

    /// Returns the operands of a metadata node. Constant operands are unwrapped.
    pub fn get_metadata_operands(self) -> Vec<Option<Value>> {
        if unsafe { LLVMGetValueKind(self.0) } != LLVMValueKind::LLVMMetadataAsValueValueKind
            || !self.is_a(LLVMIsAMDNode)
        {
            return Vec::new();
        }
        let mut operands = vec![ptr::null_mut(); unsafe { LLVMGetMDNodeNumOperands(self.0) } as usize];
        unsafe { LLVMGetMDNodeOperands(self.0, operands.as_mut_ptr()) };
        operands.into_iter().map(Value::from_nullable).collect()
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(unsafe { super::take_message(LLVMPrintValueToString(self.0)) }.trim())
    }
}

//! Calls, and the attributes and conventions that they share with functions.

use std::borrow::Cow;

use inkwell::llvm_sys::LLVMAttributeFunctionIndex;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::{LLVMAttributeRef, LLVMTypeRef};

use super::{Type, Value};
use crate::error::{Error, Result};

/// `ccc`, `fastcc` and `coldcc`, which are the same convention on AMDGPU.
const FUNCTION_CONVENTIONS: [u32; 3] = [0, 8, 9];
/// `spir_func`.
const SPIR_FUNCTION_CONVENTION: u32 = 75;
/// `spir_kernel` and `amdgpu_kernel`.
const KERNEL_CONVENTIONS: [u32; 2] = [76, 91];
const GRAPHICS_CONVENTIONS: [(u32, &str); 11] = [
    (87, "amdgpu_vs"),
    (88, "amdgpu_gs"),
    (89, "amdgpu_ps"),
    (90, "amdgpu_cs"),
    (93, "amdgpu_hs"),
    (95, "amdgpu_ls"),
    (96, "amdgpu_es"),
    (100, "amdgpu_gfx"),
    (104, "amdgpu_cs_chain"),
    (105, "amdgpu_cs_chain_preserve"),
    (124, "amdgpu_gfx_whole_wave"),
];
/// The attribute index of the return value. Those of the parameters follow.
const RETURN_ATTRIBUTE_INDEX: u32 = 0;

impl Value {
    fn is_call(self) -> bool {
        self.is_a(LLVMIsACallInst)
    }

    /// Whether this is a call whose callee is neither an intrinsic nor inline assembly.
    pub fn is_function_call(self) -> bool {
        self.is_call() && {
            let callee = self.get_callee();
            let is_intrinsic = || unsafe { LLVMGetIntrinsicID(callee.0) } != 0 || callee.name().starts_with("llvm.");
            if callee.is_function() { !is_intrinsic() } else { !callee.is_inline_assembly() }
        }
    }

    pub fn is_must_tail_call(self) -> bool {
        use inkwell::llvm_sys::LLVMTailCallKind::LLVMTailCallKindMustTail;
        self.is_call() && unsafe { LLVMGetTailCallKind(self.0) } == LLVMTailCallKindMustTail
    }

    pub fn is_defined_function(self) -> bool {
        self.is_function() && !self.is_declaration()
    }

    /// Whether this function has a use other than as a callee.
    pub fn is_address_taken(self) -> bool {
        let is_argument = |call: Value| call.operands().take(call.count_arguments()).any(|operand| operand == self);
        self.users().any(|user| !user.is_call() || is_argument(user))
    }

    /// Returns the calling convention of a function or a call.
    fn get_calling_convention(self) -> Option<u32> {
        let function_convention = self.is_function().then(|| unsafe { LLVMGetFunctionCallConv(self.0) });
        function_convention.or_else(|| self.is_call().then(|| unsafe { LLVMGetInstructionCallConv(self.0) }))
    }

    pub fn is_kernel(self) -> bool {
        self.get_calling_convention().is_some_and(|number| KERNEL_CONVENTIONS.contains(&number))
    }

    /// Rejects a function or a call whose calling convention is neither a kernel's nor a device function's.
    pub fn check_calling_convention(self) -> Result<()> {
        let is_device_convention =
            |number: &u32| FUNCTION_CONVENTIONS.contains(number) || *number == SPIR_FUNCTION_CONVENTION;
        let Some(number) =
            self.get_calling_convention().filter(|number| !is_device_convention(number) && !self.is_kernel())
        else {
            return Ok(());
        };
        Err(Error::unsupported(match GRAPHICS_CONVENTIONS.iter().find(|(convention, _)| *convention == number) {
            Some((_, name)) => format!("graphics shaders (the calling convention {name})"),
            None => format!("the calling convention cc {number}"),
        }))
    }

    /// Returns the function type of a function or a call.
    fn get_function_type(self) -> LLVMTypeRef {
        assert!(self.is_call() || self.is_function());
        unsafe { if self.is_call() { LLVMGetCalledFunctionType(self.0) } else { LLVMGlobalGetValueType(self.0) } }
    }

    pub fn get_return_type(self) -> Type {
        Type(unsafe { LLVMGetReturnType(self.get_function_type()) })
    }

    /// Returns the number of parameters before the `...`, or `None` if the type is not variadic.
    pub fn count_fixed_parameters(self) -> Option<usize> {
        let ty = self.get_function_type();
        unsafe { (LLVMIsFunctionVarArg(ty) != 0).then(|| LLVMCountParamTypes(ty) as usize) }
    }

    /// Looks up an attribute on a function, or on a call and then on its callee.
    fn find_attribute(
        self,
        on_function: impl Fn(Value) -> LLVMAttributeRef,
        on_call: impl Fn(Value) -> LLVMAttributeRef,
    ) -> Option<LLVMAttributeRef> {
        let to_option = |attribute: LLVMAttributeRef| (!attribute.is_null()).then_some(attribute);
        if !self.is_call() {
            return self.is_function().then(|| to_option(on_function(self))).flatten();
        }
        let callee = Some(self.get_callee()).filter(|callee| callee.is_function());
        let callee = callee.filter(|callee| callee.get_function_type() == self.get_function_type());
        to_option(on_call(self)).or_else(|| to_option(on_function(callee?)))
    }

    fn get_string_attribute_at(self, attribute_index: u32, name: &str) -> Option<Cow<'static, str>> {
        let (start, size, mut length) = (name.as_ptr().cast(), name.len() as u32, 0);
        let attribute = self.find_attribute(
            |function| unsafe { LLVMGetStringAttributeAtIndex(function.0, attribute_index, start, size) },
            |call| unsafe { LLVMGetCallSiteStringAttribute(call.0, attribute_index, start, size) },
        )?;
        Some(unsafe { super::borrow_string(LLVMGetStringAttributeValue(attribute, &mut length), length as usize) })
    }

    /// Returns the value of the string attribute `name` of a function or a call.
    pub fn get_string_attribute(self, name: &str) -> Option<Cow<'static, str>> {
        self.get_string_attribute_at(LLVMAttributeFunctionIndex, name)
    }

    pub fn has_parameter_string_attribute(self, index: u32, name: &str) -> bool {
        self.get_string_attribute_at(index + 1, name).is_some()
    }

    fn find_enum_attribute(self, attribute_index: u32, name: &str) -> Option<LLVMAttributeRef> {
        let kind = unsafe { LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()) };
        self.find_attribute(
            |function| unsafe { LLVMGetEnumAttributeAtIndex(function.0, attribute_index, kind) },
            |call| unsafe { LLVMGetCallSiteEnumAttribute(call.0, attribute_index, kind) },
        )
    }

    pub fn has_return_attribute(self, name: &str) -> bool {
        self.find_enum_attribute(RETURN_ATTRIBUTE_INDEX, name).is_some()
    }

    /// Returns the integer of the attribute `name` of parameter `index`: 4 for `align 4`, and 0 for a flag such as
    /// `noalias`.
    pub fn get_parameter_attribute(self, index: u32, name: &str) -> Option<u64> {
        let attribute = self.find_enum_attribute(index + 1, name)?;
        unsafe { (LLVMIsEnumAttribute(attribute) != 0).then(|| LLVMGetEnumAttributeValue(attribute)) }
    }

    /// Returns the type of the attribute `name` of parameter `index`: `T` for `byref(T)`.
    pub fn get_parameter_type_attribute(self, index: u32, name: &str) -> Option<Type> {
        let attribute = self.find_enum_attribute(index + 1, name)?;
        unsafe { (LLVMIsTypeAttribute(attribute) != 0).then(|| Type(LLVMGetTypeAttributeValue(attribute))) }
    }

    /// Returns the `align` attribute of pointer argument `index` of a function or a call, or 1.
    pub fn get_argument_align(self, index: usize) -> u32 {
        self.get_parameter_attribute(index as u32, "align").map_or(1, |align| align.min(1 << 31) as u32)
    }
}

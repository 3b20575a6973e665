//! Function bodies: blocks, instructions and their flags.
//!
//! The importer calls these methods only after it has read the opcode, so a value of the wrong class is a bug, and
//! fails an assertion.

use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::{LLVMBasicBlockRef, LLVMContextRef, LLVMValueRef};
pub use inkwell::llvm_sys::{
    LLVMAtomicOrdering as AtomicOrdering, LLVMAtomicRMWBinOp as AtomicRmwBinOp, LLVMIntPredicate as IntPredicate,
    LLVMOpcode,
};

use super::{Type, Value, iterate_list};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug)]
    pub struct FastMath: u32 {
        const NO_NANS = 1 << 1;
        const RECIPROCAL = 1 << 4;
        const CONTRACT = 1 << 5;
        const APPROXIMATE = 1 << 6;
    }
}

/// The id of a metadata kind.
#[derive(Clone, Copy)]
pub struct MetadataKind(pub(super) u32);

const MEMORY_OPCODES: &[LLVMOpcode] =
    &[LLVMOpcode::LLVMLoad, LLVMOpcode::LLVMStore, LLVMOpcode::LLVMAtomicRMW, LLVMOpcode::LLVMAtomicCmpXchg];

fn wrap_block(block: LLVMBasicBlockRef) -> Value {
    Value(unsafe { LLVMBasicBlockAsValue(block) })
}

impl Value {
    pub(super) fn get_context(self) -> LLVMContextRef {
        unsafe { LLVMGetTypeContext(self.ty().0) }
    }

    fn expect_class(self, class_test: unsafe extern "C" fn(LLVMValueRef) -> LLVMValueRef) -> LLVMValueRef {
        assert!(self.is_a(class_test), "{self} is not of the expected class");
        self.0
    }

    fn has_opcode(self, opcodes: &[LLVMOpcode]) -> bool {
        self.get_instruction_opcode().is_some_and(|opcode| opcodes.contains(&opcode))
    }

    fn expect_opcode(self, opcodes: &[LLVMOpcode]) -> LLVMValueRef {
        assert!(self.has_opcode(opcodes), "{self} is none of {opcodes:?}");
        self.0
    }

    fn as_block(self) -> LLVMBasicBlockRef {
        unsafe { LLVMValueAsBasicBlock(self.expect_class(LLVMIsABasicBlock)) }
    }

    pub fn get_entry_block(self) -> Value {
        assert!(!self.is_declaration());
        wrap_block(unsafe { LLVMGetEntryBasicBlock(self.expect_class(LLVMIsAFunction)) })
    }

    /// Returns a function's blocks in layout order.
    pub fn blocks(self) -> impl Iterator<Item = Value> {
        iterate_list(unsafe { LLVMGetFirstBasicBlock(self.expect_class(LLVMIsAFunction)) }, LLVMGetNextBasicBlock)
            .map(wrap_block)
    }

    pub fn has_result(self) -> bool {
        unsafe { LLVMGetTypeKind(LLVMTypeOf(self.0)) != inkwell::llvm_sys::LLVMTypeKind::LLVMVoidTypeKind }
    }

    pub fn instructions(self) -> impl Iterator<Item = Value> {
        iterate_list(unsafe { LLVMGetFirstInstruction(self.as_block()) }, LLVMGetNextInstruction).map(Value)
    }

    /// Returns a block's terminator, which every block of a verified module has.
    pub fn get_terminator(self) -> Value {
        Value(unsafe { LLVMGetBasicBlockTerminator(self.as_block()) })
    }

    /// Returns a terminator's successors. For a switch, the default comes first.
    pub fn successors(self) -> impl DoubleEndedIterator<Item = Value> + ExactSizeIterator {
        let count = unsafe { LLVMGetNumSuccessors(self.expect_class(LLVMIsATerminatorInst)) };
        (0..count).map(move |index| wrap_block(unsafe { LLVMGetSuccessor(self.0, index) }))
    }

    /// Returns a switch's case values, which correspond to its successors after the first.
    pub fn case_values(self) -> impl Iterator<Item = Value> {
        let count = unsafe { LLVMGetNumSuccessors(self.expect_class(LLVMIsASwitchInst)) };
        (1..count).map(move |index| Value(unsafe { LLVMGetSwitchCaseValue(self.0, index) }))
    }

    /// Returns the parent block, if this is an instruction.
    pub fn get_parent_block(self) -> Option<Value> {
        self.is_a(LLVMIsAInstruction).then(|| wrap_block(unsafe { LLVMGetInstructionParent(self.0) }))
    }

    /// Returns the opcode, if this is an instruction.
    pub fn get_instruction_opcode(self) -> Option<LLVMOpcode> {
        self.is_a(LLVMIsAInstruction).then(|| unsafe { LLVMGetInstructionOpcode(self.0) })
    }

    pub fn get_operand(self, index: usize) -> Value {
        assert!(index < unsafe { LLVMGetNumOperands(self.expect_class(LLVMIsAUser)) } as usize);
        Value(unsafe { LLVMGetOperand(self.0, index as u32) })
    }

    /// Returns the incoming blocks of a phi, each with its value.
    pub fn incoming(self) -> impl Iterator<Item = (Value, Value)> {
        (0..unsafe { LLVMCountIncoming(self.expect_class(LLVMIsAPHINode)) }).map(move |index| unsafe {
            (wrap_block(LLVMGetIncomingBlock(self.0, index)), Value(LLVMGetIncomingValue(self.0, index)))
        })
    }

    pub fn has_no_wrap_flag(self, signed: bool) -> bool {
        self.has_opcode(&[LLVMOpcode::LLVMAdd, LLVMOpcode::LLVMSub, LLVMOpcode::LLVMMul, LLVMOpcode::LLVMShl])
            && unsafe { (if signed { LLVMGetNSW(self.0) } else { LLVMGetNUW(self.0) }) != 0 }
    }

    pub fn is_exact_division(self) -> bool {
        self.has_opcode(&[LLVMOpcode::LLVMSDiv, LLVMOpcode::LLVMUDiv]) && unsafe { LLVMGetExact(self.0) != 0 }
    }

    pub fn is_disjoint_or(self) -> bool {
        self.has_opcode(&[LLVMOpcode::LLVMOr]) && unsafe { LLVMGetIsDisjoint(self.0) != 0 }
    }

    pub fn is_non_negative_zext(self) -> bool {
        self.has_opcode(&[LLVMOpcode::LLVMZExt]) && unsafe { LLVMGetNNeg(self.0) != 0 }
    }

    pub fn get_fast_math_flags(self) -> FastMath {
        let has_flags = self.is_a(LLVMIsAInstruction) && unsafe { LLVMCanValueUseFastMathFlags(self.0) != 0 };
        FastMath::from_bits_truncate(if has_flags { unsafe { LLVMGetFastMathFlags(self.0) } } else { 0 })
    }

    pub fn get_int_predicate(self) -> IntPredicate {
        unsafe { LLVMGetICmpPredicate(self.expect_class(LLVMIsAICmpInst)) }
    }

    /// Returns the predicate of an `fcmp`. Bits 0 to 3 denote equal, greater, less and unordered.
    pub fn get_float_predicate(self) -> u8 {
        unsafe { LLVMGetFCmpPredicate(self.expect_class(LLVMIsAFCmpInst)) as u8 }
    }

    /// Returns the source index of each element of a `shufflevector`, or `None` for poison.
    pub fn get_shuffle_mask(self) -> impl Iterator<Item = Option<usize>> {
        let count = unsafe { LLVMGetNumMaskElements(self.expect_class(LLVMIsAShuffleVectorInst)) };
        (0..count).map(move |index| usize::try_from(unsafe { LLVMGetMaskValue(self.0, index) }).ok())
    }

    pub fn get_aggregate_indices(self) -> Vec<u32> {
        let inst = self.expect_opcode(&[LLVMOpcode::LLVMExtractValue, LLVMOpcode::LLVMInsertValue]);
        unsafe { std::slice::from_raw_parts(LLVMGetIndices(inst), LLVMGetNumIndices(inst) as usize) }.to_vec()
    }

    /// Returns the allocated type and the alignment of an `alloca`.
    pub fn get_allocated_type_and_align(self) -> (Type, u32) {
        unsafe { (Type(LLVMGetAllocatedType(self.expect_class(LLVMIsAAllocaInst))), LLVMGetAlignment(self.0).max(1)) }
    }

    pub fn get_access_align(self) -> u32 {
        unsafe { LLVMGetAlignment(self.expect_opcode(MEMORY_OPCODES)) }.max(1)
    }

    pub fn is_volatile(self) -> bool {
        unsafe { LLVMGetVolatile(self.expect_opcode(MEMORY_OPCODES)) != 0 }
    }

    pub fn get_ordering(self) -> AtomicOrdering {
        unsafe {
            LLVMGetOrdering(self.expect_opcode(&[
                LLVMOpcode::LLVMLoad,
                LLVMOpcode::LLVMStore,
                LLVMOpcode::LLVMAtomicRMW,
                LLVMOpcode::LLVMFence,
            ]))
        }
    }

    /// Returns the success and failure orderings of a `cmpxchg`.
    pub fn get_cmpxchg_orderings(self) -> [AtomicOrdering; 2] {
        let inst = self.expect_class(LLVMIsAAtomicCmpXchgInst);
        unsafe { [LLVMGetCmpXchgSuccessOrdering(inst), LLVMGetCmpXchgFailureOrdering(inst)] }
    }

    pub fn get_atomicrmw_operation(self) -> AtomicRmwBinOp {
        unsafe { LLVMGetAtomicRMWBinOp(self.expect_class(LLVMIsAAtomicRMWInst)) }
    }

    pub fn has_sync_scope(self, name: &str) -> bool {
        unsafe {
            LLVMIsAtomic(self.expect_class(LLVMIsAInstruction)) != 0
                && LLVMGetAtomicSyncScopeID(self.0)
                    == LLVMGetSyncScopeID(self.get_context(), name.as_ptr().cast(), name.len())
        }
    }

    pub fn get_callee(self) -> Value {
        Value(unsafe { LLVMGetCalledValue(self.expect_class(LLVMIsACallInst)) })
    }

    pub fn count_arguments(self) -> usize {
        unsafe { LLVMGetNumArgOperands(self.expect_class(LLVMIsACallInst)) as usize }
    }

    pub fn is_inline_assembly(self) -> bool {
        self.is_a(LLVMIsAInlineAsm)
    }

    /// Returns the template and the constraints of inline assembly, and whether it is marked `sideeffect`.
    pub fn get_inline_assembly(self) -> (String, String, bool) {
        let assembly = self.expect_class(LLVMIsAInlineAsm);
        let [template, constraints] =
            [LLVMGetInlineAsmAsmString, LLVMGetInlineAsmConstraintString].map(|get_string| unsafe {
                let mut length = 0;
                super::borrow_string(get_string(assembly, &mut length), length).into_owned()
            });
        (template, constraints, unsafe { LLVMGetInlineAsmHasSideEffects(assembly) != 0 })
    }

    /// Returns an intrinsic's name without the prefix `llvm.` and the overload suffixes.
    pub fn get_intrinsic_name(self) -> Option<String> {
        let id = self.is_function().then(|| unsafe { LLVMGetIntrinsicID(self.0) }).filter(|&id| id != 0)?;
        let name = self.name();
        let has_same_id = |prefix: &&str| unsafe { LLVMLookupIntrinsicID(prefix.as_ptr().cast(), prefix.len()) == id };
        let base_name = name.match_indices('.').skip(1).map(|(end, _)| &name[..end]).find(has_same_id).unwrap_or(&name);
        base_name.strip_prefix("llvm.").map(str::to_owned)
    }

    pub fn get_metadata_kind(self, name: &str) -> MetadataKind {
        MetadataKind(unsafe { LLVMGetMDKindIDInContext(self.get_context(), name.as_ptr().cast(), name.len() as u32) })
    }

    /// Returns an instruction's metadata node of `kind`.
    pub fn get_metadata(self, kind: MetadataKind) -> Option<Value> {
        Value::from_nullable(unsafe { LLVMGetMetadata(self.expect_class(LLVMIsAInstruction), kind.0) })
    }
}

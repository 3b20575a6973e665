//! Determines whether another object or the host can supply the callee of an indirect call.
//!
//! Each callee is traced backwards through SSA values, calls, variables and allocas. The analysis is flow-insensitive
//! and field-insensitive. Other memory, such as a buffer of C++ objects, is assumed to hold the module's own pointers.

use rustc_hash::{FxHashMap, FxHashSet};

use super::globals::is_in_memory;
use super::llvm::{LLVMOpcode, Module, Type, TypeKind, Value, space};
use crate::elf::Binding;

/// The maximum length of a traced chain of loads. A virtual call in unoptimized code needs four.
const MAX_LOAD_COUNT: u8 = 6;

/// Returns whether the callee of an indirect call in `module` may come from outside the module.
pub fn has_external_pointer_source(module: Module) -> bool {
    let is_pointer_slot =
        |variable: Value| is_externally_writable(variable) && has_flat_pointer(variable.get_value_type());
    module.variables().any(is_pointer_slot) || SourceTracer::new(module).has_external_source()
}

/// Whether another object or the host can set the value of `variable`. A declaration counts as an imported symbol.
fn is_externally_writable(variable: Value) -> bool {
    is_in_memory(variable)
        && variable.get_binding() != Binding::Local
        && !variable.is_declaration()
        && !variable.name().starts_with("llvm.")
        && variable.get_definitive_initializer().is_none()
}

fn has_flat_pointer(ty: Type) -> bool {
    let (mut worklist, mut visited) = (vec![ty], FxHashSet::default());
    while let Some(ty) = worklist.pop() {
        match ty.kind() {
            _ if !visited.insert(ty) => {}
            TypeKind::Pointer(space::FLAT) => return true,
            TypeKind::Array(element, _) | TypeKind::Vector(element, _) => worklist.push(element),
            _ => worklist.extend(ty.fields()),
        }
    }
    false
}

/// A callee may be the result of `load_count` dependent loads from `value`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Source {
    value: Value,
    load_count: u8,
    /// Whether the pointer passes through a variable, and so outlives the call that supplied it.
    is_persistent: bool,
}

struct SourceTracer {
    /// The function and the index of each parameter.
    parameters: FxHashMap<Value, (Value, usize)>,
    indirect_calls: Vec<Value>,
}

impl SourceTracer {
    fn new(module: Module) -> SourceTracer {
        let mut tracer = SourceTracer { parameters: FxHashMap::default(), indirect_calls: Vec::new() };
        let is_indirect_call = |inst: &Value| inst.is_function_call() && !inst.get_callee().is_function();
        for function in module.functions().filter(|function| !function.is_declaration()) {
            tracer.parameters.extend(function.parameters().zip((0..).map(|index| (function, index))));
            tracer.indirect_calls.extend(function.blocks().flat_map(Value::instructions).filter(is_indirect_call));
        }
        tracer
    }

    fn has_external_source(&self) -> bool {
        let create_root = |call: &Value| Source { value: call.get_callee(), load_count: 0, is_persistent: false };
        let mut worklist: Vec<_> = self.indirect_calls.iter().map(create_root).collect();
        let mut visited = FxHashSet::default();
        while let Some(source) = worklist.pop() {
            if source.load_count > MAX_LOAD_COUNT || !visited.insert(source) {
                continue;
            }
            if self.is_external(source) {
                return true;
            }
            self.push_predecessors(source, &mut worklist);
        }
        false
    }

    fn is_external(&self, Source { value, load_count, is_persistent }: Source) -> bool {
        let Some(&(function, index)) = self.parameters.get(&value) else {
            return load_count == 1 && value.is_variable() && is_externally_writable(value);
        };
        let has_attribute = |name| function.get_parameter_type_attribute(index as u32, name).is_some();
        let is_argument_value = load_count == u8::from(has_attribute("byref") || has_attribute("byval"));
        match function.is_kernel() {
            true => is_argument_value,
            false => function.get_binding() != Binding::Local && (is_argument_value || is_persistent),
        }
    }

    /// Appends to `worklist` the sources from which `source` is computed or loaded.
    fn push_predecessors(&self, source: Source, worklist: &mut Vec<Source>) {
        use LLVMOpcode::*;
        let Source { value, load_count, .. } = source;
        let create_source = |value| Source { value, ..source };
        if let Some(&(function, index)) = self.parameters.get(&value) {
            let direct_calls = function.users().filter(|user| user.is_function_call() && user.get_callee() == function);
            let indirect_calls = if function.is_address_taken() { &self.indirect_calls[..] } else { &[] };
            let calls = direct_calls.chain(indirect_calls.iter().copied());
            let arguments = calls.filter(|call| index < call.count_arguments()).map(|call| call.get_operand(index));
            worklist.extend(arguments.filter(|argument| argument.ty() == value.ty()).map(create_source));
            return;
        }
        match value.get_instruction_opcode() {
            None if value.is_variable() => push_contents(Source { is_persistent: true, ..source }, worklist),
            None if !value.is_compound_constant() => {}
            Some(LLVMAlloca) if load_count == 1 || is_pointer_array(value.get_allocated_type_and_align().0) => {
                push_contents(source, worklist);
            }
            // The fields of a C++ object would be confused with its virtual table pointer.
            Some(LLVMAlloca) => {}
            Some(LLVMLoad | LLVMAtomicRMW | LLVMAtomicCmpXchg) => {
                worklist.push(Source { load_count: load_count + 1, ..create_source(value.get_operand(0)) });
            }
            Some(LLVMCall) if value.get_callee().is_defined_function() => {
                let terminators = value.get_callee().blocks().map(Value::get_terminator);
                let returns = terminators.filter(|inst| inst.get_instruction_opcode() == Some(LLVMRet));
                worklist.extend(returns.flat_map(Value::operands).map(create_source));
            }
            // An index or a condition only selects among pointers.
            Some(LLVMGetElementPtr | LLVMExtractElement) => worklist.push(create_source(value.get_operand(0))),
            Some(LLVMInsertElement) => worklist.extend(value.operands().take(2).map(create_source)),
            Some(LLVMSelect) => worklist.extend(value.operands().skip(1).map(create_source)),
            Some(LLVMICmp | LLVMFCmp | LLVMMul) => {}
            _ => worklist.extend(value.operands().map(create_source)),
        }
    }
}

/// Appends to `worklist` the values that the variable or the alloca of `object` may hold.
fn push_contents(object: Source, worklist: &mut Vec<Source>) {
    use LLVMOpcode::*;
    let Some(load_count) = object.load_count.checked_sub(1) else { return };
    let create_content = |value| Source { value, load_count, ..object };
    worklist.extend(object.value.get_initializer().map(create_content));
    let (mut pointers, mut visited) = (vec![object.value], FxHashSet::default());
    while let Some(pointer) = pointers.pop() {
        for user in pointer.users().filter(|&user| visited.insert((pointer, user))) {
            match user.get_instruction_opcode().or_else(|| user.get_constant_opcode()) {
                Some(LLVMGetElementPtr | LLVMAddrSpaceCast | LLVMBitCast | LLVMPHI | LLVMSelect) => pointers.push(user),
                Some(LLVMStore) if user.get_operand(1) == pointer && can_hold_address(user.get_operand(0).ty()) => {
                    worklist.push(create_content(user.get_operand(0)))
                }
                Some(LLVMAtomicRMW | LLVMAtomicCmpXchg) => worklist.extend(user.operands().last().map(create_content)),
                Some(LLVMCall) if user.get_callee().is_defined_function() => {
                    let bindings = user.operands().zip(user.get_callee().parameters());
                    pointers
                        .extend(bindings.filter(|&(argument, _)| argument == pointer).map(|(_, parameter)| parameter));
                }
                Some(LLVMCall) if is_memory_copy(user) && user.get_operand(0) == pointer => {
                    worklist.push(Source { value: user.get_operand(1), ..object });
                }
                _ => {}
            }
        }
    }
}

fn can_hold_address(ty: Type) -> bool {
    !matches!(ty.kind(), TypeKind::Int(..64) | TypeKind::Half | TypeKind::Bfloat | TypeKind::Float | TypeKind::Double)
}

/// Whether `ty` is a pointer or an array of pointers.
fn is_pointer_array(ty: Type) -> bool {
    let element = if let TypeKind::Array(element, _) = ty.kind() { element } else { ty };
    element.get_address_space().is_some()
}

fn is_memory_copy(call: Value) -> bool {
    call.get_callee().get_intrinsic_name().is_some_and(|name| name.starts_with("memcpy") || name == "memmove")
}

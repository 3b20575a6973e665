//! The caller's side of a call, and dynamic allocas.

use super::builder::Value;
use super::memory::REGION_BYTES;
use super::signature::{Parameter, ParameterType, PassingMode, Signature};
use super::types::{AddressSpace, I1, I32, Type};
use super::{Generator, TrackedValue};

/// No call is added to a function whose [`Generator::cost`] would then exceed this.
const MAX_COST: u32 = 12_000;

/// Functions with the same signature, so that one function pointer can refer to any of them.
#[derive(Clone)]
pub struct FunctionGroup {
    pub name: String,
    pub signature: Signature,
    pub member_count: u32,
    /// The members call each other, and the first parameter is the remaining recursion depth.
    pub is_recursive: bool,
    /// The maximum cost of one call of a member.
    pub cost: u32,
}

impl FunctionGroup {
    pub fn format_member_name(&self, index: u32) -> String {
        format!("@{}.{index}", self.name)
    }

    /// Returns the name of the constant array of the members' addresses.
    pub fn format_table_name(&self) -> String {
        format!("@{}.members", self.name)
    }
}

impl Generator {
    pub(super) fn generate_call(&mut self) {
        if self.cycles.is_empty() && self.rng.sample_bool(40) {
            self.generate_recursive_call();
        }
        let max_cost = MAX_COST.saturating_sub(self.cost) / self.estimate_block_frequency();
        let candidates: Vec<_> =
            self.list_callable_groups().into_iter().filter(|group| group.cost <= max_cost).collect();
        if !candidates.is_empty() {
            let group = self.rng.choose(&candidates);
            self.generate_group_call(&group, None);
        }
    }

    /// Generates the pending recursive call, and one other call if the function has none yet.
    pub(super) fn generate_missing_calls(&mut self) {
        self.generate_recursive_call();
        if let Some(group) = self.list_callable_groups().pop().filter(|_| !self.has_called) {
            self.generate_group_call(&group, None);
        }
    }

    /// Returns the groups for whose pointer parameters a region is available.
    fn list_callable_groups(&self) -> Vec<FunctionGroup> {
        self.callee_groups.iter().filter(|group| self.has_regions_for(&group.signature)).cloned().collect()
    }

    fn has_regions_for(&self, signature: &Signature) -> bool {
        signature.parameters.iter().filter_map(Parameter::get_region_space).all(|space| self.has_region_in(space))
    }

    /// Calls the function's own group, at most once.
    fn generate_recursive_call(&mut self) {
        let Some(group) = self.pending_recursion.take() else { return };
        let depth = Value::new(I32, "%p0");
        let may_recurse = self.emit_compare("ne", &depth, &Value::from_bits(I32, 0u32));
        self.emit_if_then(&may_recurse, |this| {
            let next_depth = this.emit_binary_constant("sub", &depth, 1u32);
            this.generate_group_call(&group, Some(next_depth));
        });
    }

    pub(super) fn generate_group_call(&mut self, group: &FunctionGroup, depth: Option<Value>) {
        let signature = &group.signature;
        let mut arguments = Vec::new();
        if group.is_recursive {
            let depth = depth.unwrap_or_else(|| {
                let raw_depth = self.generate_operand(I32, 1);
                self.emit_modulo(&raw_depth, 4)
            });
            arguments.push(depth.name);
        }
        for parameter in &signature.parameters[arguments.len()..] {
            arguments.push(self.generate_argument(parameter));
        }
        let callee = self.generate_callee(group);
        let accesses_caller_frame =
            |parameter: &Parameter| parameter.is_in_memory() || parameter.get_region_space().is_some();
        let may_be_tail = !signature.parameters.iter().any(accesses_caller_frame) && self.rng.sample_bool(30);
        let result = self.emit_call(signature, &callee, &arguments, may_be_tail);
        self.cost += self.estimate_block_frequency() * group.cost;
        self.has_called = true;

        let mut outputs = Vec::new();
        if let Some((name, Parameter { ty, .. })) = result.zip(signature.result.as_ref()) {
            outputs = self.emit_leaf_extracts(ty, &name);
        }
        // An argument that was passed by value must be unchanged.
        for (parameter, address) in signature.parameters.iter().zip(&arguments) {
            if parameter.is_in_memory() {
                outputs.extend(self.emit_leaf_loads(&parameter.ty, address));
            }
        }
        let hash = self.emit_combined_hash(&outputs);
        self.mix_into_memory(&hash);
        self.scope
            .temporaries
            .extend(outputs.iter().map(|value| TrackedValue { value: value.clone(), is_uniform: false }));
        if let Some(value) = outputs.pop() {
            self.mix_into_variable(TrackedValue { value, is_uniform: false });
        }
    }

    /// Returns the result's name.
    pub(super) fn emit_call(
        &mut self,
        signature: &Signature,
        callee: &str,
        arguments: &[String],
        is_tail: bool,
    ) -> Option<String> {
        let call =
            format!("{}call {}", if is_tail { "tail " } else { "" }, signature.format_prototype(callee, arguments));
        if signature.result.is_none() {
            self.emit_line(call);
            return None;
        }
        Some(self.emit_untyped(call))
    }

    /// Returns a member's name, or a uniform or divergent function pointer.
    fn generate_callee(&mut self, group: &FunctionGroup) -> String {
        let [first, second] = [0; 2].map(|_| group.format_member_name(self.rng.sample_below(group.member_count)));
        if self.rng.sample_bool(if group.member_count == 1 { 85 } else { 30 }) {
            return first;
        }
        let is_uniform = self.rng.sample_bool(35);
        self.with_uniformity(is_uniform, |this| {
            if this.rng.sample_bool(40) {
                let condition = this.generate_value(I1, 1);
                return this.emit_untyped(format_args!("select {condition}, ptr {first}, ptr {second}"));
            }
            let raw_index = this.generate_value(I32, 1);
            let index = this.emit_modulo(&raw_index, group.member_count);
            let entry = this.emit_untyped(format_args!(
                "getelementptr ptr, ptr addrspace(4) {}, {index}",
                group.format_table_name()
            ));
            this.emit_untyped(format_args!("load ptr, ptr addrspace(4) {entry}, align 8"))
        })
    }

    fn generate_argument(&mut self, parameter: &Parameter) -> String {
        let Parameter { ty, passing } = parameter;
        let generate_leaf_value = |this: &mut Self, ty: Type| {
            if ty.is_pointer() { this.generate_pointer(ty) } else { this.generate_operand(ty, 0) }
        };
        match (*passing, parameter.get_region_space()) {
            (_, Some(AddressSpace::Flat)) => self.generate_pointer(Type::from_address_space(AddressSpace::Flat)).name,
            (_, Some(space)) => self.choose_region_in(space).name,
            (PassingMode::StructReturn, _) => self.allocate_temporary(ty, 4),
            (PassingMode::ByValue(align), _) => {
                let (address, value) =
                    (self.allocate_temporary(ty, align), self.emit_aggregate(ty, generate_leaf_value));
                self.emit_line(format_args!("store {ty} {value}, ptr addrspace(5) {address}, align 4"));
                address
            }
            (PassingMode::InRegister, _) => {
                // A variable may have become divergent, so only input values are used.
                let scope = std::mem::take(&mut self.scope);
                let value = self.with_uniformity(true, |this| this.emit_aggregate(ty, generate_leaf_value));
                self.scope = scope;
                value
            }
            _ => self.emit_aggregate(ty, generate_leaf_value),
        }
    }

    fn allocate_temporary(&mut self, ty: &ParameterType, align: u32) -> String {
        let name = self.create_name("%copy");
        self.entry_allocas += &format!("  {name} = alloca {ty}, align {align}, addrspace(5)\n");
        name
    }

    pub(super) fn emit_aggregate(
        &mut self,
        ty: &ParameterType,
        mut create_leaf: impl FnMut(&mut Self, Type) -> Value,
    ) -> String {
        ty.list_leaves().into_iter().fold("zeroinitializer".into(), |aggregate, (path, leaf_type)| {
            let element = create_leaf(self, leaf_type);
            if path.is_empty() {
                element.name
            } else {
                self.emit_untyped(format_args!("insertvalue {ty} {aggregate}, {element}{path}"))
            }
        })
    }

    pub(super) fn emit_leaf_extracts(&mut self, ty: &ParameterType, aggregate: &str) -> Vec<Value> {
        let extract_leaf = |(path, leaf_type): (String, Type)| match path.is_empty() {
            true => Value::new(leaf_type, aggregate),
            false => self.emit_value(leaf_type, format_args!("extractvalue {ty} {aggregate}{path}")),
        };
        ty.list_leaves().into_iter().map(extract_leaf).collect()
    }

    pub(super) fn emit_leaf_loads(&mut self, ty: &ParameterType, address: &str) -> Vec<Value> {
        let aggregate = self.emit_untyped(format_args!("load {ty}, ptr addrspace(5) {address}, align 4"));
        self.emit_leaf_extracts(ty, &aggregate)
    }

    /// Emits an alloca whose size may be divergent. Returns pointers to its first byte and its last word.
    pub(super) fn emit_dynamic_alloca(&mut self) -> (Value, Value) {
        let is_uniform = self.rng.sample_bool(50);
        let size_source = self.with_uniformity(is_uniform, |this| this.generate_operand(I32, 0));
        let extra_bytes = self.emit_binary_constant("and", &size_source, 0x7cu32);
        let last_offset = self.emit_binary_constant("add", &extra_bytes, REGION_BYTES);
        let (size, align) = (self.emit_binary_constant("add", &last_offset, 4u32), self.rng.choose(&[16, 16, 64, 256]));
        let start = self.emit_value(
            Type::from_address_space(AddressSpace::Private),
            format_args!("alloca i8, {size}, align {align}, addrspace(5)"),
        );
        let end = self.emit_byte_offset(&start, &last_offset);
        self.emit_line(format_args!("store {size_source}, {end}, align 4"));
        (start, end)
    }

    /// Keeps a dynamic alloca live across a call, and usually frees it. No pointer to it stays in scope.
    pub(super) fn generate_dynamic_alloca_use(&mut self) {
        let restores_stack = !self.cycles.is_empty() || self.rng.sample_bool(60);
        let saved_stack_pointer = restores_stack
            .then(|| self.emit_intrinsic(Type::from_address_space(AddressSpace::Private), "stacksave", &[]));
        let (start, end) = self.emit_dynamic_alloca();
        self.with_writable_region(start, |this| {
            this.generate_store();
            this.generate_call();
        });
        let last_word = self.emit_dword_load(&end);
        self.mix_into_memory(&last_word);
        if let Some(saved_stack_pointer) = saved_stack_pointer {
            self.emit_line(format_args!("call void @llvm.stackrestore({saved_stack_pointer})"));
        }
    }
}

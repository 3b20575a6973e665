//! Generates modules in which the kernel calls functions, and the callee's side of a call.
//!
//! A function loads the buffer pointers from two global variables that the kernel sets, so its signature is
//! unconstrained.

use super::builder::Value;
use super::call::FunctionGroup;
use super::signature::{Parameter, PassingMode, Signature};
use super::storage::StorageOptions;
use super::types::{AddressSpace, I32, Type};
use super::{ARGUMENTS, Generator, Statement, TrackedValue};
use crate::fuzz::kernel;
use crate::random::Rng;

/// Generates a kernel and up to four groups of functions, each of which may call the preceding groups. Unless the
/// module `is_splittable` into two objects, functions may be internal, use LDS, and have dynamic allocas, whose
/// addresses llc miscompiles before gfx942.
pub fn generate_module(seed: u64, is_splittable: bool) -> String {
    let (mut rng, kernel) = (Rng::new(seed, "functions"), kernel::format_name(seed));
    let (mut callee_groups, mut text) = (Vec::new(), format_buffer_variables(&kernel));
    for index in 0..rng.sample_skewed(1..=4) {
        let (mut signature, is_recursive) = (Signature::generate_random(&mut rng), rng.sample_bool(20));
        while is_splittable && signature.is_miscompiled_by_llc() {
            signature = Signature::generate_random(&mut rng);
        }
        if is_recursive {
            signature.parameters.retain(|parameter| parameter.passing != PassingMode::StructReturn);
            signature.parameters.insert(0, Parameter::from_type(I32));
        }
        let member_count = rng.choose_weighted(&[(6, 1), (3, 2), (u32::from(!is_recursive), 3)]);
        let mut group =
            FunctionGroup { name: format!("{kernel}.f{index}"), signature, member_count, is_recursive, cost: 0 };
        let mut cost = 0;
        for member in 0..member_count {
            let name = group.format_member_name(member);
            let mut generator = Generator::with_callees(Rng::new(seed, &name), &callee_groups, !is_splittable);
            let is_by_value = |parameter: &Parameter| matches!(parameter.passing, PassingMode::ByValue(_));
            if member > 0 && rng.sample_bool(25) && !group.signature.parameters.iter().any(is_by_value) {
                generator.emit_forwarding_call(&group);
                cost *= 2;
            } else {
                let has_ids = rng.sample_bool(70);
                generator.pending_recursion = is_recursive.then(|| group.clone());
                generator.generate_function(&kernel, &name, &group, has_ids, has_ids && !is_splittable);
            }
            // A call through a divergent pointer may run every member.
            cost += generator.cost;
            let linkages = ["hidden", "protected", "", "weak", "internal", "internal", "internal"];
            let linkage = rng.choose(&linkages[..if is_splittable { 4 } else { linkages.len() }]);
            text += &generator.format_function(linkage, &name, &group.signature);
        }
        group.cost = cost * if is_recursive { 4 * member_count } else { 1 };
        text += &format_function_table(&group);
        callee_groups.push(group);
    }
    let mut generator = Generator::with_callees(Rng::new(seed, "ir"), &callee_groups, !is_splittable);
    generator.store_buffer_pointers(&kernel);
    generator.generate_kernel(&kernel) + &text
}

/// Returns the variables that hold the buffer pointers. Both halves of a split module define them.
pub fn format_buffer_variables(kernel: &str) -> String {
    ["out", "in"]
        .map(|name| format!("@{kernel}.{name} = weak_odr hidden addrspace(1) global ptr addrspace(1) null\n"))
        .concat()
}

pub fn format_function_table(group: &FunctionGroup) -> String {
    let entries: Vec<_> =
        (0..group.member_count).map(|member| format!("ptr {}", group.format_member_name(member))).collect();
    format!(
        "{} = internal addrspace(4) constant [{} x ptr] [{}]\n",
        group.format_table_name(),
        group.member_count,
        entries.join(", ")
    )
}

fn list_parameter_names(signature: &Signature) -> Vec<String> {
    (0..signature.parameters.len()).map(|index| format!("%p{index}")).collect()
}

impl Generator {
    pub(super) fn with_callees(rng: Rng, callee_groups: &[FunctionGroup], may_grow_stack: bool) -> Generator {
        let mut generator = Generator::new(rng);
        let (call_weight, alloca_weight) = (generator.rng.choose(&[3, 6, 12]), generator.rng.choose(&[0, 0, 0, 2]));
        generator.statement_weights.extend([
            (call_weight, Statement::Call),
            (alloca_weight * u32::from(may_grow_stack), Statement::DynamicAlloca),
        ]);
        generator.may_grow_stack = may_grow_stack;
        generator.remaining_statement_count = generator.remaining_statement_count.div_ceil(2);
        generator.callee_groups = callee_groups.to_vec();
        generator
    }

    pub(super) fn store_buffer_pointers(&mut self, kernel: &str) {
        for name in ["out", "in"] {
            self.emit_line(format_args!("store ptr addrspace(1) %{name}, ptr addrspace(1) @{kernel}.{name}"));
        }
    }

    fn generate_function(
        &mut self,
        kernel: &str,
        name: &str,
        group: &FunctionGroup,
        has_ids: bool,
        may_have_lds: bool,
    ) {
        let slice = self.enter_function(kernel, &group.signature, has_ids);
        let may_be_large = !group.is_recursive;
        self.set_up_memory(&name[1..], slice, StorageOptions { may_have_lds, may_be_large });
        // About a third of the functions are small, and need no frame.
        if self.rng.sample_bool(35) {
            self.remaining_statement_count = self.rng.sample_below(3);
        } else {
            self.declare_variables();
        }
        self.generate_body();
    }

    /// Turns the parameters into variables and defines the values that a kernel starts with. If `has_ids`, reads the
    /// real work-item ids and returns the work-item's slice.
    pub(super) fn enter_function(&mut self, kernel: &str, signature: &Signature, has_ids: bool) -> Option<Value> {
        self.signature = Some(signature.clone());
        for name in ["out", "in"] {
            self.emit_line(format_args!("%{name} = load ptr addrspace(1), ptr addrspace(1) @{kernel}.{name}"));
        }
        for ((ty, name), offset) in ARGUMENTS.into_iter().zip((0..).step_by(8)) {
            let address =
                self.emit_constant_offset(&Value::new(Type::from_address_space(AddressSpace::Global), "%in"), offset);
            self.emit_line(format_args!("{name} = load {ty}, {address}, align 8"));
        }
        for (parameter, name) in signature.parameters.iter().zip(list_parameter_names(signature)) {
            self.receive_parameter(parameter, name);
        }
        if has_ids {
            return Some(self.emit_slice_address());
        }
        let first = self.scope.variables.first().map(|tracked| tracked.value.clone());
        let substitute_id = self.emit_combined_hash(first.as_slice());
        self.emit_line(format_args!("%item = and {substitute_id}, 127"));
        self.emit_line("%group = and i32 %a, 1");
        None
    }

    fn receive_parameter(&mut self, parameter: &Parameter, name: String) {
        let Parameter { ty, passing } = parameter;
        let leaves = match (passing, parameter.get_region_space()) {
            (_, Some(space)) => return self.add_caller_region(Value::new(Type::from_address_space(space), name)),
            (PassingMode::StructReturn, _) => return,
            (PassingMode::ByValue(_), _) => {
                let leaves = self.emit_leaf_loads(ty, &name);
                if self.rng.sample_bool(60) {
                    self.emit_line(format_args!("store {ty} zeroinitializer, ptr addrspace(5) {name}, align 4"));
                }
                leaves
            }
            _ => self.emit_leaf_extracts(ty, &name),
        };
        for value in leaves {
            self.add_variable(TrackedValue { value, is_uniform: *passing == PassingMode::InRegister });
        }
    }

    /// Forwards all parameters to the first member of `group`, which llc compiles as a tail call.
    fn emit_forwarding_call(&mut self, group: &FunctionGroup) {
        let signature = &group.signature;
        let result = self.emit_call(signature, &group.format_member_name(0), &list_parameter_names(signature), true);
        self.emit_return(result.zip(signature.result.as_ref()));
    }

    /// Emits the return of a result that depends on all `values`, and also mixes their hash into memory.
    pub(super) fn generate_return(&mut self, signature: &Signature, values: &[Value]) {
        let hash = self.emit_combined_hash(values);
        self.mix_into_memory(&hash);
        let mut generate_result =
            |parameter: &Parameter| self.emit_aggregate(&parameter.ty, |this, ty| this.generate_result_leaf(ty, &hash));
        let result = signature.result.as_ref().map(|result| (generate_result(result), result));
        if let Some(first) = signature.parameters.first().filter(|first| first.passing == PassingMode::StructReturn) {
            let value = generate_result(first);
            self.emit_line(format_args!("store {} {value}, ptr addrspace(5) %p0, align 4", first.ty));
        }
        self.emit_return(result);
    }

    fn generate_result_leaf(&mut self, ty: Type, hash: &Value) -> Value {
        if ty.is_pointer() {
            return self.generate_pointer(ty);
        }
        let other = self.generate_operand(ty, 0);
        if self.rng.sample_bool(25) {
            return other;
        }
        let factor = self.rng.sample_bits() as u32 | 1;
        let scaled_hash = self.emit_binary_constant("mul", hash, factor);
        let contribution = self.convert_value(&scaled_hash, ty);
        self.combine_values(&other, &contribution)
    }

    fn emit_return(&mut self, result: Option<(String, &Parameter)>) {
        match result {
            Some((name, result)) => self.emit_line(format_args!("ret {} {name}", result.ty)),
            None => self.emit_line("ret void"),
        }
    }

    pub(super) fn format_function(self, linkage: &str, name: &str, signature: &Signature) -> String {
        self.format_definition(&format!(
            "{linkage} {} noinline",
            signature.format_prototype(name, &list_parameter_names(signature))
        ))
    }
}

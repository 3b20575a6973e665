//! Generates well-defined kernels as LLVM IR.
//!
//! A kernel has variables that are live from its start to its end, where all of them are hashed into the output.
//! Statements assign them and access memory. Some variables are computed only from uniform sources, which creates SGPR
//! pressure. Each kernel samples its own types and statement weights (swarm testing), so rare features are combined
//! more often than with fixed weights.

mod builder;
mod call;
mod chain;
mod control;
mod expression;
mod flat_pointer;
mod float;
mod freeze;
mod function;
mod integer;
mod memory;
mod signature;
mod storage;
mod types;

use self::builder::Value;
use self::call::FunctionGroup;
pub use self::chain::generate_call_chain;
use self::control::{BranchTarget, Cycle};
use self::memory::Memory;
pub use self::signature::Signature;
use self::storage::StorageOptions;
use self::types::{AddressSpace, I1, I32, I64, Scalar, Type};
use super::kernel::{self, HALF_SLICE_BYTES, MAX_GROUP_SIZE, SLICE_BYTES};
use super::{CallMode, KernelBatch};
use crate::random::Rng;

const ARGUMENTS: [(Type, &str); 6] = [
    (I32, "%a"),
    (I64, "%b"),
    (Type::from_int_width(8), "%c"),
    (Type::from_int_width(16), "%d"),
    (Type::from_scalar(Scalar::Float), "%e"),
    (Type::from_scalar(Scalar::Double), "%f"),
];

pub fn generate_batch(seeds: &[u64], calls: Option<CallMode>) -> KernelBatch {
    let generate_module = |&seed: &u64| match calls {
        None => Generator::new(Rng::new(seed, "ir")).generate_kernel(&kernel::format_name(seed)),
        Some(calls) => function::generate_module(seed, calls == CallMode::Mixed),
    };
    let kernels: Vec<String> = seeds.iter().map(generate_module).collect();
    KernelBatch { module: kernels.concat(), kernels }
}

/// A value that later instructions may use.
#[derive(Clone, PartialEq)]
struct TrackedValue {
    value: Value,
    /// The value is computed from uniform sources. Divergent control flow may still make it divergent.
    is_uniform: bool,
}

/// The values that dominate the current point.
#[derive(Clone, Default)]
struct Scope {
    variables: Vec<TrackedValue>,
    temporaries: Vec<TrackedValue>,
}

#[derive(Clone, Copy)]
enum Statement {
    Assign,
    Swap,
    Store,
    AdjacentAccesses,
    MemoryIntrinsic,
    Atomic,
    Conditional,
    Switch,
    Loop,
    IrreducibleRegion,
    EarlyExit,
    Call,
    DynamicAlloca,
    PointerArithmetic,
    FreezeCheck,
}

struct Generator {
    rng: Rng,
    value_types: Vec<Type>,
    statement_weights: Vec<(u32, Statement)>,
    /// The percentage of variables and conditions that are uniform.
    uniform_percent: u32,
    remaining_statement_count: u32,
    /// None in a kernel.
    signature: Option<Signature>,
    /// The groups that the function may call.
    callee_groups: Vec<FunctionGroup>,
    /// The function's own group, until the recursive call is generated.
    pending_recursion: Option<FunctionGroup>,
    has_called: bool,
    may_grow_stack: bool,
    /// An approximate upper bound on the instructions that one call executes, including its callees.
    cost: u32,

    /// The allocas that go first in the entry block, such as those for arguments and results in memory.
    entry_allocas: String,
    lines: Vec<String>,
    name_count: u32,
    block: String,
    memory: Memory,
    scope: Scope,
    /// The variables that the innermost cycle has phis for.
    assignable_variables: Vec<usize>,
    cycles: Vec<Cycle>,
    /// The block that writes the results.
    end: Option<BranchTarget>,
    nesting_depth: u32,
    /// The current expression takes only uniform sources.
    is_uniform: bool,
    /// The current block is under a divergent branch.
    is_divergent: bool,
}

impl Generator {
    fn new(mut rng: Rng) -> Generator {
        use Statement::*;
        let value_types =
            [I32].into_iter().chain((0..rng.sample_below(5)).map(|_| Type::generate_random(&mut rng))).collect();
        let base_weights = [
            (2, Swap),
            (4, Store),
            (1, AdjacentAccesses),
            (1, MemoryIntrinsic),
            (1, Atomic),
            (6, Conditional),
            (2, Switch),
            (5, Loop),
            (2, IrreducibleRegion),
            (4, EarlyExit),
            (2, PointerArithmetic),
            (2, FreezeCheck),
        ];
        let scaled_weights = base_weights.map(|(weight, statement)| (weight * rng.choose(&[0, 0, 1, 1, 2]), statement));
        Generator {
            value_types,
            statement_weights: [&scaled_weights[..], &[(20, Assign)]].concat(),
            uniform_percent: rng.choose(&[10, 30, 50, 85]),
            remaining_statement_count: rng.sample_skewed(3..=60),
            rng,
            signature: None,
            callee_groups: Vec::new(),
            pending_recursion: None,
            has_called: false,
            may_grow_stack: false,
            cost: 0,
            entry_allocas: String::new(),
            lines: Vec::new(),
            name_count: 0,
            block: "entry".into(),
            memory: Memory::default(),
            scope: Scope::default(),
            assignable_variables: Vec::new(),
            cycles: Vec::new(),
            end: None,
            nesting_depth: 0,
            is_uniform: false,
            is_divergent: false,
        }
    }

    fn generate_kernel(mut self, name: &str) -> String {
        let slice = self.emit_slice_address();
        let storage_options = StorageOptions { may_have_lds: true, may_be_large: true };
        self.set_up_memory(name, Some(slice), storage_options);
        self.declare_variables();
        self.generate_body();
        let input_attributes = self.rng.choose(&["", "noalias readonly ", "noalias readonly "]);
        let max_group_size = self.rng.choose(&[MAX_GROUP_SIZE, 256, 1024]);
        self.format_kernel(name, input_attributes, max_group_size)
    }

    fn emit_slice_address(&mut self) -> Value {
        self.emit_line("%item = call i32 @llvm.amdgcn.workitem.id.x()");
        self.emit_line("%group = call i32 @llvm.amdgcn.workgroup.id.x()");
        self.emit_line(format_args!("%first = mul i32 %group, {MAX_GROUP_SIZE}"));
        self.emit_line("%index = add i32 %first, %item");
        self.emit_line(format_args!(
            "%slice = getelementptr inbounds [{SLICE_BYTES} x i8], ptr addrspace(1) %out, i32 %index"
        ));
        get_slice_pointer()
    }

    fn generate_body(&mut self) {
        self.end = Some(self.create_target("results"));
        while self.remaining_statement_count > 0 {
            self.generate_statement();
        }
        self.generate_missing_calls();
        let mut end = self.end.take().expect("`self.end` is set before the statements are generated");
        self.emit_jump(&mut end);
        self.enter_block(end);
        self.write_all_results();
    }

    fn write_all_results(&mut self) {
        let mut results = self.sample_memory();
        results.extend(self.scope.variables.iter().map(|tracked| tracked.value.clone()));
        self.write_results(results);
    }

    /// `input_attributes` are the attributes of the parameter `%in`.
    fn format_kernel(self, name: &str, input_attributes: &str, max_group_size: u32) -> String {
        let scalars = ARGUMENTS.map(|(ty, name)| format!("{ty} {name}")).join(", ");
        let header = format!(
            "amdgpu_kernel void @{name}(ptr addrspace(1) %out, ptr addrspace(1) {input_attributes}%in, {scalars}) \
             \"amdgpu-flat-work-group-size\"=\"1,{max_group_size}\""
        );
        "target triple = \"amdgcn-amd-amdhsa\"\n".to_owned() + &self.format_definition(&header)
    }

    fn format_definition(self, header: &str) -> String {
        format!(
            "{}define {header} {{\nentry:\n{}{}\n}}\n",
            self.memory.globals,
            self.entry_allocas,
            self.lines.join("\n")
        )
    }

    fn add_variable(&mut self, variable: TrackedValue) {
        self.assignable_variables.push(self.scope.variables.len());
        self.scope.variables.push(variable);
    }

    fn declare_variables(&mut self) {
        let max_dwords = self.rng.choose_weighted(&[(8, 12), (8, 40), (4, 90), (1, 200)]);
        let mut dwords = self.rng.sample_range(max_dwords / 4..=max_dwords);
        while dwords > 0 {
            let ty = match self.rng.sample_below(24) {
                0 => Type::from_address_space(AddressSpace::Global),
                1 if self.rng.sample_bool(50) => Type::from_address_space(AddressSpace::Flat),
                2..5 => I1,
                _ => self.choose_type(),
            };
            let is_uniform =
                ty != Type::from_address_space(AddressSpace::Flat) && self.rng.sample_bool(self.uniform_percent);
            let value = self.with_uniformity(is_uniform, |this| match ty {
                _ if ty.is_pointer() => this.generate_pointer(ty),
                _ if this.rng.sample_bool(10) => this.generate_operand(ty, 1),
                _ => this.generate_input_value(ty),
            });
            self.add_variable(TrackedValue { value, is_uniform });
            dwords = dwords.saturating_sub(ty.element_count * ty.get_element_bits().div_ceil(32));
        }
    }

    fn generate_statement(&mut self) {
        let Some(remaining_count) = self.remaining_statement_count.checked_sub(1) else { return };
        self.remaining_statement_count = remaining_count;
        match self.rng.choose_weighted(&self.statement_weights) {
            Statement::Swap => self.swap_variables(),
            Statement::Store => self.generate_store(),
            Statement::AdjacentAccesses => self.generate_adjacent_accesses(),
            Statement::MemoryIntrinsic => self.generate_memory_intrinsic(),
            Statement::Atomic => self.generate_atomic(),
            Statement::PointerArithmetic => self.emit_pointer_arithmetic(),
            Statement::FreezeCheck => self.emit_freeze_check(),
            Statement::Call => self.generate_call(),
            Statement::DynamicAlloca => self.generate_dynamic_alloca_use(),
            Statement::Conditional if self.may_nest() => self.generate_conditional(),
            Statement::Switch if self.may_nest() => self.generate_switch(),
            Statement::Loop if self.may_cycle() => self.generate_natural_loop(),
            Statement::IrreducibleRegion if self.may_cycle() => self.generate_irreducible_region(),
            Statement::EarlyExit if self.may_nest() && (!self.cycles.is_empty() || self.rng.sample_bool(30)) => {
                self.generate_early_exit()
            }
            _ => self.generate_assignment(),
        }
    }

    /// Returns the index of a variable that may be assigned here and satisfies `predicate`.
    fn choose_variable(&mut self, predicate: impl Fn(&TrackedValue) -> bool) -> Option<usize> {
        // Assigning a uniform variable under a divergent branch makes it divergent, so uniform variables are usually
        // excluded.
        let excludes_uniform = self.is_divergent && self.rng.sample_bool(75);
        let is_eligible = |tracked: &TrackedValue| predicate(tracked) && !(excludes_uniform && tracked.is_uniform);
        let candidates: Vec<usize> = self
            .assignable_variables
            .iter()
            .copied()
            .filter(|&index| is_eligible(&self.scope.variables[index]))
            .collect();
        (!candidates.is_empty()).then(|| self.rng.choose(&candidates))
    }

    fn generate_assignment(&mut self) {
        let Some(index) = self.choose_variable(|_| true) else { return self.generate_store() };
        let TrackedValue { value: old_value, is_uniform } = self.scope.variables[index].clone();
        let depth = self.rng.sample_range(1..=3);
        self.scope.variables[index].value = self.with_uniformity(is_uniform, |this| match old_value.ty {
            ty if ty.is_pointer() => this.generate_pointer(ty),
            ty if this.rng.sample_bool(30) => this.generate_operand(ty, depth),
            ty => {
                let delta = this.generate_value(ty, depth);
                this.combine_values(&old_value, &delta)
            }
        });
    }

    /// Both operands affect the result, so that earlier work stays observable.
    fn combine_values(&mut self, old_value: &Value, delta: &Value) -> Value {
        let op = self.rng.choose(if old_value.ty.is_float() { &["fadd", "fsub"][..] } else { &["add", "xor", "sub"] });
        self.emit_binary(op, old_value, delta)
    }

    /// Makes a value observable by mixing it into a variable.
    fn mix_into_variable(&mut self, TrackedValue { value, is_uniform }: TrackedValue) {
        let Some(index) =
            self.choose_variable(|tracked| !tracked.value.ty.is_pointer() && (is_uniform || !tracked.is_uniform))
        else {
            return;
        };
        let TrackedValue { value: old_value, is_uniform } = self.scope.variables[index].clone();
        let delta = self.with_uniformity(is_uniform, |this| this.convert_value(&value, old_value.ty));
        self.scope.variables[index].value = self.combine_values(&old_value, &delta);
    }

    /// Exchanges two variables. In a loop this creates cycles of phis.
    fn swap_variables(&mut self) {
        let Some(first) = self.choose_variable(|_| true) else { return };
        let first_variable = self.scope.variables[first].clone();
        let is_compatible = |other: &TrackedValue| {
            other.value.ty == first_variable.value.ty
                && other.is_uniform == first_variable.is_uniform
                && *other != first_variable
        };
        if let Some(second) = self.choose_variable(is_compatible) {
            self.scope.variables.swap(first, second);
        }
    }

    /// Stores hashes of `values` in the work-item's slice, or in a function's result, and emits the return.
    fn write_results(&mut self, values: Vec<Value>) {
        if let Some(signature) = self.signature.clone() {
            return self.generate_return(&signature, &values);
        }
        let values_per_word = values.len().div_ceil(HALF_SLICE_BYTES as usize / 4).max(1);
        for (group, offset) in values.chunks(values_per_word).zip((0..).step_by(4)) {
            let (word, address) =
                (self.emit_combined_hash(group), self.emit_constant_offset(&get_slice_pointer(), offset));
            self.emit_line(format_args!("store {word}, {address}, align 4"));
        }
        self.emit_line("ret void");
    }
}

fn get_slice_pointer() -> Value {
    Value::new(Type::from_address_space(AddressSpace::Global), "%slice")
}

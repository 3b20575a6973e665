//! Runs the IR passes on random functions: they must preserve semantics, and resume exactly from text.

use fastrand::Rng;

use super::{FunctionState, Instrumentation, PassPipeline, list_passes};
use crate::ir::interpret::interpret_function;
use crate::ir::{Access, AddressSpace, Builder, Function, Input, Op, Predicate, StackSlotData, Terminator, Ty, Value};
use crate::mir::text::{self, Detail};
use crate::mir::{FunctionInfo, RegisterLimits};
use crate::options::{Options, PassSelection};
use crate::target::{Opcode, Subtarget};

const SLOT_SIZE: u32 = 64;

struct Generator<'f> {
    builder: Builder<'f>,
    rng: Rng,
    /// Dwords that dominate the current block.
    values: Vec<Value>,
    /// The start of each object, with its space and alias class.
    objects: Vec<(Value, AddressSpace, u8)>,
    /// Element indices that several accesses share, so that some accesses are adjacent.
    indices: Vec<Value>,
}

impl Generator<'_> {
    fn choose_value(&mut self) -> Value {
        match self.rng.u32(0..8) {
            0 => self.builder.const_dword(self.rng.choice([1, 3, 8, 16, 0xff, 0xffff, 0xff00, !0]).unwrap()),
            _ => self.values[self.values.len() - 1 - self.rng.usize(..self.values.len().min(12))],
        }
    }

    fn generate_condition(&mut self) -> Value {
        let (a, b) = (self.choose_value(), self.choose_value());
        self.builder.compare(self.rng.choice([Predicate::LtS, Predicate::GeU]).unwrap(), a, b)
    }

    fn generate_arithmetic(&mut self) {
        let (a, b, signed) = (self.choose_value(), self.choose_value(), self.rng.bool());
        let op = self.rng.choice([Op::Add, Op::Sub, Op::Shl, Op::Shr { signed }, Op::Mul, Op::And, Op::Or, Op::Xor]);
        let value = match op.unwrap() {
            op @ (Op::Add | Op::Sub | Op::Shl | Op::Shr { .. }) if self.rng.bool() => {
                let wide = self.builder.mul_wide(a, b, signed);
                let other = if matches!(op, Op::Add | Op::Sub) { self.builder.reg_sequence(&[b, a]) } else { b };
                let result = self.builder.build_binary(op, wide, other);
                self.builder.extract(result, self.rng.usize(..2))
            }
            op => self.builder.build_binary(op, a, b),
        };
        self.values.push(value);
    }

    /// Generates a series of products, as in an unrolled loop.
    fn generate_products(&mut self) {
        let (start, factor, addend, delta) =
            (self.choose_value(), self.choose_value(), self.choose_value(), self.rng.u32(1..4));
        for index in 0..self.rng.u32(2..6) {
            let multiplier =
                self.builder.build_binary(self.rng.choice([Op::Add, Op::Add, Op::Or]).unwrap(), start, index * delta);
            let product = self.builder.mul(multiplier, factor);
            self.values.push(self.builder.add(product, addend));
        }
    }

    /// Generates 1 to 5 accesses with a common base index. The variable part of an address may be negative.
    fn generate_accesses(&mut self) {
        let (object, space, alias_class) = self.objects[self.rng.usize(..self.objects.len())];
        let index = self.indices[self.rng.usize(..self.indices.len())];
        let bytes = self.rng.choice([1u8, 2, 4, 4, 4, 8]).unwrap();
        let stride = if space == AddressSpace::Private { 1 } else { self.rng.choice([1, 1, 1, 64, 700]).unwrap() };
        for _ in 0..self.rng.u32(1..6) {
            let element = self.builder.add(index, 2 + stride * self.rng.i32(0..4));
            let element =
                if space == AddressSpace::Global { self.builder.extend_to_b64(element, true) } else { element };
            let scaled = self.builder.shl(element, bytes.trailing_zeros());
            let address = self.builder.add(object, scaled);
            let mut access =
                Access { alias_class, signed: bytes < 4 && self.rng.bool(), ..Access::new(space, bytes, bytes) };
            if self.rng.u32(0..12) == 0 {
                (access.offset, access.align) = (self.rng.i32(0..4), 1);
            }
            if self.rng.bool() {
                let loaded = self.builder.build_node(Op::Load(access), Ty::Dwords(bytes.div_ceil(4)), &[address]);
                self.values.push(self.builder.extract(loaded, usize::from(bytes == 8 && self.rng.bool())));
            } else {
                let dwords = [self.choose_value(), self.choose_value()];
                let data = self.builder.reg_sequence(&dwords[..bytes.div_ceil(4).into()]);
                self.builder.build_node(Op::Store(access), Ty::Void, &[address, data]);
            }
        }
    }

    /// Generates an `if` whose `else` may be empty or shared with an inner branch.
    fn generate_branch(&mut self, depth: u32) {
        let (dominating_count, condition) = (self.values.len(), self.generate_condition());
        let [if_true, if_false, join] = [(); 3].map(|()| self.builder.create_block());
        let mut results = Vec::new();
        self.builder.terminate_block(Terminator::Branch { condition, if_true, if_false });
        for arm in [if_true, if_false] {
            self.builder.switch_to_block(arm);
            if self.rng.u32(0..3) == 0 {
                let (condition, if_true) = (self.generate_condition(), self.builder.create_block());
                results.push(self.choose_value());
                self.builder.terminate_block(Terminator::Branch { condition, if_true, if_false: join });
                self.builder.switch_to_block(if_true);
            }
            let statement_count = self.rng.u32(0..3);
            self.generate_statements(statement_count, depth);
            results.push(self.choose_value());
            self.builder.terminate_block(Terminator::Jump(join));
            self.values.truncate(dominating_count);
        }
        self.builder.switch_to_block(join);
        self.values.push(self.builder.phi(Ty::B32, &results));
    }

    fn generate_loop(&mut self, depth: u32) {
        let [header, exit] = [(); 2].map(|()| self.builder.create_block());
        let initial = [self.builder.const_dword(0), self.choose_value()];
        self.builder.terminate_block(Terminator::Jump(header));
        self.builder.switch_to_block(header);
        let phis = [(); 2].map(|()| self.builder.phi(Ty::B32, &[]));
        self.values.extend(phis);
        self.generate_statements(4, depth);
        let step = self.rng.u32(1..5);
        let next = [self.builder.add(phis[0], step), self.choose_value()];
        let condition = self.builder.compare(Predicate::LtU, next[0], 3 * step);
        self.builder.terminate_block(Terminator::Branch { condition, if_true: header, if_false: exit });
        for index in 0..2 {
            self.builder.function.nodes[phis[index]].args.extend([initial[index], next[index]]);
        }
        self.builder.switch_to_block(exit);
    }

    fn generate_statements(&mut self, statement_count: u32, depth: u32) {
        for _ in 0..statement_count {
            match self.rng.u32(0..20) {
                0..3 if depth > 0 => self.generate_branch(depth - 1),
                3 if depth > 0 => self.generate_loop(depth - 1),
                4 => drop(self.builder.build_node(Op::ScalarIntrinsic(Opcode::s_barrier, None), Ty::Void, &[])),
                5 => self.generate_products(),
                ..12 => self.generate_accesses(),
                _ => self.generate_arithmetic(),
            }
        }
    }

    fn generate_prologue(&mut self) {
        let builder = &mut self.builder;
        let kernargs = builder.build_node(Op::Input(Input::KernargPtr), Ty::B64, &[]);
        for dword in (0..20).filter(|_| self.rng.bool()).chain([20]) {
            let access = Access { offset: 4 * dword, invariant: true, ..Access::new(AddressSpace::Global, 4, 4) };
            self.values.push(builder.build_node(Op::Load(access), Ty::B32, &[kernargs]));
        }
        let seeds = [self.values[0], builder.build_node(Op::Input(Input::WorkItemId(0)), Ty::B32, &[])];
        self.values.push(seeds[1]);
        self.indices.push(builder.const_dword(0));
        self.indices.extend(seeds.map(|seed| builder.bit_field(seed, 0, 2, true)));
        for class in 1..3 {
            let low = builder.and(seeds[0], !15);
            let high = builder.const_dword(4 * u32::from(class));
            self.objects.push((builder.reg_sequence(&[low, high]), AddressSpace::Global, class));
            self.objects.push((builder.const_dword(32768 * u32::from(class - 1)), AddressSpace::Local, class + 2));
            let slot = builder.function.stack_slots.push(StackSlotData { size: SLOT_SIZE, align: 8 });
            let address = builder.build_node(Op::StackAddress(slot), Ty::B32, &[]);
            for offset in (0..SLOT_SIZE as i32).step_by(4) {
                let access = Access { offset, ..Access::new(AddressSpace::Private, 4, 4) };
                builder.build_node(Op::Store(access), Ty::Void, &[address, seeds[self.rng.usize(..2)]]);
            }
            self.objects.push((address, AddressSpace::Private, 0));
        }
    }
}

fn generate_function(seed: u64) -> Function {
    let mut function = Function::default();
    let (builder, rng) = (Builder::new(&mut function), Rng::with_seed(seed));
    let mut generator = Generator { builder, rng, values: Vec::new(), objects: Vec::new(), indices: Vec::new() };
    generator.generate_prologue();
    generator.generate_statements(20, 3);
    let Generator { mut builder, values, objects, .. } = generator;
    let result_access = Access { volatile: true, offset: -4, ..Access::new(AddressSpace::Global, 4, 4) };
    for &value in values.iter().rev().step_by(2) {
        builder.build_node(Op::Store(result_access), Ty::Void, &[objects[0].0, value]);
    }
    builder.terminate_block(Terminator::Return);
    function
}

fn create_target(seed: u64) -> Subtarget {
    Subtarget::new(["gfx803", "gfx900", "gfx942"][seed as usize % 3], "").unwrap()
}

fn create_state(body: Function, seed: u64) -> FunctionState {
    let limits =
        RegisterLimits { sgprs: [32, 100][seed as usize % 2], vgprs: [16, 64, 64, 256, 256][seed as usize % 5] };
    let info = FunctionInfo { limits, max_kernarg_align: 4, occupancy: 8, ..FunctionInfo::default() };
    FunctionState::Ir { name: "random".to_owned(), info, body }
}

fn run_selected_passes(function: FunctionState, target: &Subtarget, passes: PassSelection) -> FunctionState {
    let mut options = Options { passes, ..Options::default() };
    options.diagnostics.verify_passes = true;
    let pipeline = PassPipeline::new(&options.passes, None).unwrap();
    pipeline.run_passes(function, target, &options, &mut Instrumentation::default()).unwrap()
}

fn check_semantics(seed: u64, pass_names: Vec<String>) {
    let original = generate_function(seed);
    let selection = PassSelection { only: pass_names.clone(), ..PassSelection::default() };
    let result = run_selected_passes(create_state(original.clone(), seed), &create_target(seed), selection);
    let FunctionState::Ir { body, .. } = result else { panic!("{pass_names:?} must return IR") };
    for work_item in [1, 2, 999] {
        let is_equal = interpret_function(&body, work_item) == interpret_function(&original, work_item);
        assert!(is_equal, "seed {seed}, work-item {work_item}, {pass_names:?}\n{original}\nbecame\n{body}");
    }
}

fn list_ir_passes() -> Vec<String> {
    list_passes().into_iter().take_while(|name| name != "finalize-isel").collect()
}

#[test]
fn optimization_preserves_semantics() {
    (0..1500).for_each(|seed| check_semantics(seed, vec!["optimize".to_owned()]));
}

#[test]
fn passes_in_any_order_preserve_semantics() {
    let ir_passes = list_ir_passes();
    for seed in 0..500 {
        let mut rng = Rng::with_seed(seed);
        let mut pass_names: Vec<String> = (0..20).map(|_| rng.choice(&ir_passes).unwrap().clone()).collect();
        // `fold-offsets` may leave a negative private base.
        pass_names.push("legalize-offsets".to_owned());
        check_semantics(seed, pass_names);
    }
}

#[test]
fn resuming_from_text_selects_the_same_instructions() {
    let ir_passes = list_ir_passes();
    for (seed, pass_name) in (0..300).zip(ir_passes.iter().cycle()) {
        let (target, function) = (create_target(seed), create_state(generate_function(seed), seed));
        let run_range = |function, start_after: Option<&String>, stop_after: &str| {
            let (start_after, stop_after) = (start_after.cloned(), Some(stop_after.to_owned()));
            run_selected_passes(
                function,
                &target,
                PassSelection { start_after, stop_after, ..PassSelection::default() },
            )
        };
        let text = run_range(function.clone(), None, pass_name).to_text(&target, Detail::Full);
        let parsed = FunctionState::parse_functions(&text::parse::<()>(&text).unwrap(), &target).unwrap().remove(0);
        let [actual, expected] =
            [run_range(parsed, Some(pass_name), "finalize-isel"), run_range(function, None, "finalize-isel")];
        assert!(
            actual.to_text(&target, Detail::Full) == expected.to_text(&target, Detail::Full),
            "seed {seed}, after {pass_name}"
        );
    }
}

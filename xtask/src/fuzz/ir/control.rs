//! Generates random control flow directly in SSA form.
//!
//! Each edge records the scope at its source. A join creates phis for the variables on which its edges differ. A cycle
//! chooses in advance which variables it may assign, and counts its iterations so that it terminates.

use super::builder::Value;
use super::types::{I1, I32, I64, Type};
use super::{Generator, Scope, TrackedValue};

const MAX_NESTING_DEPTH: u32 = 5;
const MAX_CYCLE_DEPTH: usize = 3;

#[derive(Clone)]
pub struct Edge {
    from: String,
    scope: Scope,
}

/// A block that is not yet emitted or not yet complete, and its known incoming edges.
pub struct BranchTarget {
    label: String,
    edges: Vec<Edge>,
}

/// The targets of `break` and `continue`.
pub struct Cycle {
    exit: BranchTarget,
    continue_target: Option<BranchTarget>,
}

/// The phis of a block in a cycle, each as its variable's index and its line's index.
type IncompletePhis = Vec<(usize, usize)>;

impl Generator {
    pub(super) fn create_target(&mut self, prefix: &str) -> BranchTarget {
        BranchTarget { label: self.create_name(prefix), edges: Vec::new() }
    }

    /// Records an edge from the current block to `target`, and returns the label operand.
    fn add_edge(&self, target: &mut BranchTarget) -> String {
        target.edges.push(Edge { from: self.block.clone(), scope: self.scope.clone() });
        format!("label %{}", target.label)
    }

    pub(super) fn emit_jump(&mut self, target: &mut BranchTarget) {
        let label = self.add_edge(target);
        self.emit_line(format_args!("br {label}"));
    }

    fn emit_branch(&mut self, condition: &Value, if_true: &mut BranchTarget, if_false: &mut BranchTarget) {
        let (if_true, if_false) = (self.add_edge(if_true), self.add_edge(if_false));
        self.emit_line(format_args!("br {condition}, {if_true}, {if_false}"));
    }

    /// Branches to `target` if `condition` is true, and otherwise continues in a new block.
    fn emit_side_exit(&mut self, condition: &Value, target: &mut BranchTarget) {
        let mut next = self.create_target("next");
        if self.rng.sample_bool(70) {
            self.emit_branch(condition, target, &mut next);
        } else {
            let inverse = self.emit_binary_constant("xor", condition, 1u32);
            self.emit_branch(&inverse, &mut next, target);
        }
        self.enter_block(next);
    }

    pub(super) fn start_block(&mut self, label: &str) {
        self.lines.push(format!("{label}:"));
        self.block = label.to_owned();
    }

    /// Starts a block all of whose edges are known.
    pub(super) fn enter_block(&mut self, BranchTarget { label, edges }: BranchTarget) {
        self.start_block(&label);
        let first_scope = &edges[0].scope;
        // A value that is in scope on every edge dominates the block.
        let count_shared_temporaries = |edge: &Edge| {
            first_scope.temporaries.iter().zip(&edge.scope.temporaries).take_while(|(a, b)| a == b).count()
        };
        let temporaries =
            first_scope.temporaries[..edges.iter().map(count_shared_temporaries).min().unwrap_or(0)].to_vec();
        let variable_count =
            edges.iter().map(|edge| edge.scope.variables.len()).min().unwrap_or(0).min(self.scope.variables.len());
        self.scope = Scope { variables: first_scope.variables[..variable_count].to_vec(), temporaries };
        for (index, tracked) in first_scope.variables[..variable_count].iter().enumerate() {
            if edges.iter().any(|edge| edge.scope.variables[index] != *tracked) || self.rng.sample_bool(1) {
                let ty = tracked.value.ty;
                self.scope.variables[index].value =
                    self.emit_value(ty, format_args!("phi {ty} {}", format_phi_operands(&edges, index)));
            }
        }
    }

    /// Starts a block that may later get back edges, with a phi for each of `modified_variables`.
    fn enter_cycle_block(&mut self, label: &str, modified_variables: &[usize]) -> IncompletePhis {
        self.start_block(label);
        let emit_incomplete_phi = |&variable: &usize| {
            let ty = self.scope.variables[variable].value.ty;
            self.scope.variables[variable].value = self.emit_value(ty, format_args!("phi {ty} "));
            (variable, self.lines.len() - 1)
        };
        modified_variables.iter().map(emit_incomplete_phi).collect()
    }

    fn complete_phis(&mut self, phis: IncompletePhis, edges: &[Edge]) {
        for (variable, line) in phis {
            self.lines[line] += &format_phi_operands(edges, variable);
        }
    }

    /// Returns a condition, and whether it is intended to be uniform.
    fn generate_condition(&mut self) -> (Value, bool) {
        let is_uniform = self.rng.sample_bool(self.uniform_percent);
        if !is_uniform && self.rng.sample_bool(20) {
            // These conditions send whole waves, or all lanes but one, to the same side.
            let (predicate, bound) =
                (self.rng.choose(&["eq", "ne", "ult", "uge"]), self.rng.choose(&[0u32, 1, 5, 32, 63, 64]));
            return (self.emit_compare(predicate, &Value::new(I32, "%item"), &Value::from_bits(I32, bound)), false);
        }
        let condition = self.with_uniformity(is_uniform, |this| {
            if this.rng.sample_bool(50) { this.generate_comparison(1, 1) } else { this.generate_value(I1, 2) }
        });
        (condition, is_uniform)
    }

    /// Generates statements at the next nesting depth.
    fn generate_nested_statements(&mut self, is_uniform: bool) {
        let was_divergent = self.is_divergent;
        self.is_divergent |= !is_uniform;
        self.nesting_depth += 1;
        for _ in 0..self.rng.sample_skewed(0..=6) + u32::from(self.rng.sample_bool(80)) {
            self.generate_statement();
        }
        self.nesting_depth -= 1;
        self.is_divergent = was_divergent;
    }

    pub(super) fn may_nest(&self) -> bool {
        self.nesting_depth < MAX_NESTING_DEPTH
    }

    pub(super) fn may_cycle(&self) -> bool {
        self.may_nest() && self.cycles.len() < MAX_CYCLE_DEPTH
    }

    /// Returns an approximate upper bound on the executions of the current block in one call.
    pub(super) fn estimate_block_frequency(&self) -> u32 {
        4u32.pow(self.cycles.len() as u32)
    }

    /// Emits a branch on `condition`, and calls `generate` to fill its only arm.
    pub(super) fn emit_if_then(&mut self, condition: &Value, generate: impl FnOnce(&mut Self)) {
        let (mut if_true, mut end) = (self.create_target("then"), self.create_target("end"));
        self.emit_branch(condition, &mut if_true, &mut end);
        self.enter_block(if_true);
        generate(self);
        self.emit_jump(&mut end);
        self.enter_block(end);
    }

    /// Computes a `select` with a branch and a phi. A volatile load may keep the branch from being if-converted.
    pub(super) fn merge_values(&mut self, condition: &Value, if_true: &Value, if_false: &Value) -> Value {
        let (source, arm, join) = (self.block.clone(), self.create_name("arm"), self.create_name("join"));
        self.emit_line(format_args!("br {condition}, label %{arm}, label %{join}"));
        self.start_block(&arm);
        if self.rng.sample_bool(70) {
            self.emit_untyped("load volatile i32, ptr addrspace(1) %in, align 4");
        }
        self.emit_line(format_args!("br label %{join}"));
        self.start_block(&join);
        let ty = if_true.ty;
        self.emit_value(ty, format_args!("phi {ty} [ {}, %{arm} ], [ {}, %{source} ]", if_true.name, if_false.name))
    }

    pub(super) fn select_or_merge(&mut self, condition: &Value, if_true: &Value, if_false: &Value) -> Value {
        let emit_choice = if self.rng.sample_bool(40) { Self::emit_select } else { Self::merge_values };
        emit_choice(self, condition, if_true, if_false)
    }

    pub(super) fn generate_conditional(&mut self) {
        let (condition, is_uniform) = self.generate_condition();
        let (mut if_true, mut if_false, mut end) =
            (self.create_target("then"), self.create_target("else"), self.create_target("end"));
        let arms = if self.rng.sample_bool(50) {
            self.emit_branch(&condition, &mut if_true, &mut if_false);
            vec![if_true, if_false]
        } else {
            self.emit_branch(&condition, &mut if_true, &mut end);
            vec![if_true]
        };
        let mut arms = arms.into_iter().peekable();
        while let Some(arm) = arms.next() {
            self.enter_block(arm);
            self.generate_nested_statements(is_uniform);
            // A second edge into the other arm, as short-circuit evaluation creates.
            if let Some(other) = arms.peek_mut().filter(|_| self.rng.sample_bool(20)) {
                let (second, _) = self.generate_condition();
                self.emit_side_exit(&second, other);
                self.generate_nested_statements(false);
            }
            self.emit_jump(&mut end);
        }
        self.enter_block(end);
    }

    pub(super) fn generate_switch(&mut self) {
        let is_uniform = self.rng.sample_bool(self.uniform_percent);
        let (ty, range) =
            (self.rng.choose(&[I32, I32, I32, I64, Type::from_int_width(8)]), self.rng.choose(&[2, 4, 4, 8]));
        let selector = self.with_uniformity(is_uniform, |this| this.generate_value(ty, 1));
        let selector = self.emit_modulo(&selector, range);
        let arm_count = self.rng.sample_range(1..=4);
        let mut targets: Vec<_> = (0..=arm_count).map(|_| self.create_target("case")).collect();
        let (mut unreachable, is_exhaustive) = (self.create_target("never"), self.rng.sample_bool(20));
        let mut choose_target = |this: &mut Self| {
            let target_index = this.rng.sample_range(0..=arm_count);
            this.add_edge(&mut targets[target_index as usize])
        };
        let default = if is_exhaustive { self.add_edge(&mut unreachable) } else { choose_target(self) };
        let mut cases = String::new();
        for case in 0..range {
            if is_exhaustive || self.rng.sample_bool(70) {
                cases += &format!(" {ty} {case}, {}", choose_target(self));
            }
        }
        self.emit_line(format_args!("switch {selector}, {default} [{cases} ]"));
        if is_exhaustive {
            self.start_block(&unreachable.label);
            self.emit_line("unreachable");
        }
        let mut end = targets.pop().expect("the last target is the end");
        let mut arms = targets.into_iter().filter(|arm| !arm.edges.is_empty()).peekable();
        while let Some(arm) = arms.next() {
            self.enter_block(arm);
            self.generate_nested_statements(is_uniform);
            let falls_through = self.rng.sample_bool(25);
            self.emit_jump(arms.peek_mut().filter(|_| falls_through).unwrap_or(&mut end));
        }
        self.enter_block(end);
    }

    /// Calls `generate` with a subset of the assignable variables and a new iteration counter. Its arguments are the
    /// indices of the variables that need phis and of the counter, and it returns the exit.
    fn with_iteration_counter(&mut self, generate: impl FnOnce(&mut Self, &[usize], usize) -> BranchTarget) {
        let percent = self.rng.choose(&[20, 50, 100]);
        let inner_variables: Vec<usize> =
            self.assignable_variables.iter().copied().filter(|_| self.rng.sample_bool(percent)).collect();
        let counter = self.scope.variables.len();
        let modified_variables = [&inner_variables[..], &[counter]].concat();
        let outer_variables = std::mem::replace(&mut self.assignable_variables, inner_variables);
        self.scope.variables.push(TrackedValue { value: Value::from_bits(I32, 0u32), is_uniform: true });
        let exit = generate(self, &modified_variables, counter);
        self.enter_block(exit);
        self.assignable_variables = outer_variables;
        // Each lane must see the counter, and any temporary, of its own last iteration.
        let iteration_count = self.scope.variables.pop().expect("the counter is the last variable");
        self.mix_into_variable(iteration_count);
        if let Some(last) = self.scope.temporaries.last().cloned() {
            self.mix_into_variable(last);
        }
    }

    /// Increments the variable `counter`, and returns whether it then exceeds `limit`.
    fn emit_counter_increment(&mut self, counter: usize, limit: &Value) -> Value {
        let iteration_count = self.emit_binary_constant("add", &self.scope.variables[counter].value.clone(), 1u32);
        self.scope.variables[counter].value = iteration_count.clone();
        self.emit_compare("ugt", &iteration_count, limit)
    }

    pub(super) fn generate_natural_loop(&mut self) {
        let is_uniform = self.rng.sample_bool(self.uniform_percent);
        let limit = if self.rng.sample_bool(25) {
            Value::from_bits(I32, self.rng.sample_range(1..=3))
        } else {
            let value = self.with_uniformity(is_uniform, |this| this.generate_value(I32, 1));
            self.emit_modulo(&value, 4)
        };
        self.with_iteration_counter(|this, modified_variables, counter| {
            let (mut header, mut exit) = (this.create_target("loop"), this.create_target("exit"));
            this.emit_jump(&mut header);
            let phis = this.enter_cycle_block(&header.label, modified_variables);
            let exit = if this.rng.sample_bool(40) {
                // The exit test is in the header, so `continue` creates its own back edge.
                let is_finished = this.emit_counter_increment(counter, &limit);
                this.emit_side_exit(&is_finished, &mut exit);
                let (exit, continue_target) = this.generate_loop_body(exit, header, is_uniform);
                header = continue_target;
                exit
            } else {
                let latch = this.create_target("latch");
                let (mut exit, latch) = this.generate_loop_body(exit, latch, is_uniform);
                this.enter_block(latch);
                let is_finished = this.emit_counter_increment(counter, &limit);
                this.emit_branch(&is_finished, &mut exit, &mut header);
                exit
            };
            this.complete_phis(phis, &header.edges);
            exit
        });
    }

    /// Generates statements that end in a jump to `continue_target`, and returns both targets.
    fn generate_loop_body(
        &mut self,
        exit: BranchTarget,
        continue_target: BranchTarget,
        is_uniform: bool,
    ) -> (BranchTarget, BranchTarget) {
        self.cycles.push(Cycle { exit, continue_target: Some(continue_target) });
        self.generate_nested_statements(is_uniform);
        let Some(Cycle { exit, continue_target: Some(mut continue_target) }) = self.cycles.pop() else {
            unreachable!("cycles nest")
        };
        self.emit_jump(&mut continue_target);
        (exit, continue_target)
    }

    /// Generates a few blocks with random edges among them and two entries, which is usually irreducible.
    pub(super) fn generate_irreducible_region(&mut self) {
        let max_iterations = Value::from_bits(I32, self.rng.sample_range(1..=4));
        self.with_iteration_counter(|this, modified_variables, counter| {
            let block_count = this.rng.sample_range(2..=4) as usize;
            // The target after the last block is the exit.
            let mut nodes: Vec<_> = (0..=block_count).map(|_| this.create_target("node")).collect();
            let (condition, _) = this.generate_condition();
            let second_entry = this.rng.sample_range(1..=block_count as u32 - 1) as usize;
            let (first, second) = (this.add_edge(&mut nodes[0]), this.add_edge(&mut nodes[second_entry]));
            this.emit_line(format_args!("br {condition}, {first}, {second}"));

            let (entry_scope, exit) = (this.scope.clone(), this.create_target("exit"));
            this.cycles.push(Cycle { exit, continue_target: None });
            let mut phis = Vec::new();
            for index in 0..block_count {
                this.scope = entry_scope.clone();
                phis.push(this.enter_cycle_block(&nodes[index].label, modified_variables));
                let is_uniform = this.rng.sample_bool(50);
                this.generate_nested_statements(is_uniform);
                let target_index = this.rng.sample_range(0..=block_count as u32) as usize;
                let (mut condition, _) = this.generate_condition();
                if target_index <= index {
                    let is_exhausted = this.emit_counter_increment(counter, &max_iterations);
                    condition = this.emit_select(&is_exhausted, &Value::from_bits(I1, 0u32), &condition);
                }
                let (if_true, if_false) =
                    (this.add_edge(&mut nodes[target_index]), this.add_edge(&mut nodes[index + 1]));
                this.emit_line(format_args!("br {condition}, {if_true}, {if_false}"));
            }
            for (phis, node) in phis.into_iter().zip(&nodes) {
                this.complete_phis(phis, &node.edges);
            }
            let mut exit = this.cycles.pop().expect("cycles nest").exit;
            this.enter_block(nodes.pop().expect("the last target is the exit"));
            this.emit_jump(&mut exit);
            exit
        });
    }

    /// Generates a conditional `break` or `continue` of any enclosing cycle, or an early return.
    pub(super) fn generate_early_exit(&mut self) {
        let (mut condition, is_uniform) = self.generate_condition();
        let is_return = self.cycles.is_empty() || self.rng.sample_bool(15);
        if is_return {
            // The conjunction keeps most lanes from returning.
            let (other, _) = self.generate_condition();
            condition = self.emit_binary("and", &condition, &other);
        }
        let (mut exit_path, mut next) = (self.create_target("leave"), self.create_target("next"));
        if is_return || self.rng.sample_bool(50) {
            self.emit_branch(&condition, &mut exit_path, &mut next);
            self.enter_block(exit_path);
            self.generate_nested_statements(is_uniform);
            if is_return {
                self.generate_early_return();
            } else {
                let label = self.add_break_or_continue_edge();
                self.emit_line(format_args!("br {label}"));
            }
        } else {
            let (exit_label, next_label) = (self.add_break_or_continue_edge(), self.add_edge(&mut next));
            self.emit_line(format_args!("br {condition}, {exit_label}, {next_label}"));
        }
        self.enter_block(next);
    }

    fn add_break_or_continue_edge(&mut self) -> String {
        let mut cycles = std::mem::take(&mut self.cycles);
        let level_count = self.rng.sample_skewed(1..=cycles.len() as u32) as usize;
        let Cycle { exit, continue_target } =
            cycles.iter_mut().nth_back(level_count - 1).expect("the level is in range");
        let target = continue_target.as_mut().filter(|_| self.rng.sample_bool(40)).unwrap_or(exit);
        let label = self.add_edge(target);
        self.cycles = cycles;
        label
    }

    fn generate_early_return(&mut self) {
        let mut end = self.end.take().expect("the end is entered last");
        if self.rng.sample_bool(50) {
            self.emit_jump(&mut end);
        } else {
            let values = (0..3).filter_map(|_| self.choose_existing_value(|_| true)).collect();
            self.write_results(values);
        }
        self.end = Some(end);
    }
}

fn format_phi_operands(edges: &[Edge], variable: usize) -> String {
    let pairs: Vec<_> =
        edges.iter().map(|edge| format!("[ {}, %{} ]", edge.scope.variables[variable].value.name, edge.from)).collect();
    pairs.join(", ")
}

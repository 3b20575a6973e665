//! Inlines all calls of a function whose register limits are too low for the calling convention (compare LLVM's
//! AlwaysInliner and `CloneAndPruneFunctionInto`).
//!
//! The function is rebuilt through the folding builder, so each callee is simplified with its arguments.

use std::fmt;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;

use super::{
    Access, ArgumentLocation, Block, Builder, Function, Input, Module, Op, StackSlot, Terminator, Ty, Value,
    compute_reverse_post_order,
};

/// The maximum number of nodes that inlining may add to one function.
const MAX_ADDED_NODES: usize = 1 << 19;
/// The maximum length of a call chain, which bounds the inliner's recursion.
const MAX_CALL_DEPTH: usize = 100;
/// Clones of a function share its larger stack slots. Smaller ones are more likely to be promoted to registers, so they
/// are duplicated for each clone.
const MAX_UNSHARED_SLOT_BYTES: u32 = 64;

/// The reason why a function's calls cannot be inlined.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum InlineFailure {
    Indirect { caller: String },
    External(String),
    Interposable(String),
    Recursive(String),
    SizeLimit,
}

impl fmt::Display for InlineFailure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            InlineFailure::Indirect { caller } => write!(f, "'{}' calls through a pointer", caller.escape_debug()),
            InlineFailure::External(name) => write!(f, "'{}' is not defined in this module", name.escape_debug()),
            InlineFailure::Interposable(name) => write!(f, "the linker may replace '{}'", name.escape_debug()),
            InlineFailure::Recursive(name) => write!(f, "'{}' is recursive", name.escape_debug()),
            InlineFailure::SizeLimit => {
                write!(f, "the code would exceed {MAX_ADDED_NODES} added operations or {MAX_CALL_DEPTH} nested calls")
            }
        }
    }
}

impl Module {
    /// Inlines every call of function `function_index`, or none: one remaining call needs as many registers as all of
    /// them.
    pub fn inline_calls(&mut self, function_index: usize) -> Result<(), InlineFailure> {
        let callees = CalleeResolver { module: self, function_indices: self.map_symbols_to_functions() };
        let original = &self.functions[function_index].body;
        if callees.measure_inlined_size(function_index, &mut Vec::new(), &mut FxHashMap::default())?.0
            > original.nodes.len() + MAX_ADDED_NODES
        {
            return Err(InlineFailure::SizeLimit);
        }
        let mut inlined = Function { max_group_size: original.max_group_size, ..Function::default() };
        let mut builder = Builder::new(&mut inlined);
        builder.set_dominating(builder.current_block(), true);
        let mut inliner = Inliner { callees, builder, inputs: FxHashMap::default(), slots: FxHashMap::default() };
        inliner.clone_function(function_index, None)?;
        inlined.lines.current = Default::default();
        inlined.remove_unreachable_blocks();
        self.functions[function_index].body = inlined;
        Ok(())
    }
}

struct CalleeResolver<'m> {
    module: &'m Module,
    function_indices: Vec<Option<usize>>,
}

impl CalleeResolver<'_> {
    fn resolve_callee(&self, caller: usize, call: Value) -> Result<usize, InlineFailure> {
        let functions = &self.module.functions;
        let body = &functions[caller].body;
        let Op::Address { symbol, offset: 0, .. } = body[body[call].args[0]].op else {
            return Err(InlineFailure::Indirect { caller: functions[caller].name.clone() });
        };
        let get_name = || self.module.info.get_symbol(symbol).name.clone();
        match self.function_indices[symbol.index()] {
            Some(callee) if functions[callee].is_interposable => Err(InlineFailure::Interposable(get_name())),
            Some(callee) => Ok(callee),
            None => Err(InlineFailure::External(get_name())),
        }
    }

    /// Returns the node count of function `function_index` after inlining, and the length of its longest call chain.
    /// `path` holds its callers, and `cache` memoizes the results.
    fn measure_inlined_size(
        &self,
        function_index: usize,
        path: &mut Vec<usize>,
        cache: &mut FxHashMap<usize, (usize, usize)>,
    ) -> Result<(usize, usize), InlineFailure> {
        if path.contains(&function_index) {
            return Err(InlineFailure::Recursive(self.module.functions[function_index].name.clone()));
        }
        let cached = cache.get(&function_index).copied();
        if path.len() + cached.map_or(0, |(_, depth)| depth) > MAX_CALL_DEPTH {
            return Err(InlineFailure::SizeLimit);
        }
        if let Some(cached) = cached {
            return Ok(cached);
        }
        let body = &self.module.functions[function_index].body;
        let (mut node_count, mut depth) = (body.nodes.len(), 0);
        path.push(function_index);
        for call in body.iter_body_nodes().filter(|&value| matches!(body[value].op, Op::Call(_))) {
            let (callee_node_count, callee_depth) =
                self.measure_inlined_size(self.resolve_callee(function_index, call)?, path, cache)?;
            (node_count, depth) = (node_count.saturating_add(callee_node_count), depth.max(callee_depth + 1));
        }
        path.pop();
        cache.insert(function_index, (node_count, depth));
        Ok((node_count, depth))
    }
}

struct Inliner<'m, 'f> {
    callees: CalleeResolver<'m>,
    builder: Builder<'f>,
    inputs: FxHashMap<Input, Value>,
    /// The latest clone of each function's stack slots.
    slots: FxHashMap<(usize, StackSlot), StackSlot>,
}

/// The state of one clone of a function while it is built.
struct FunctionClone<'a> {
    function_index: usize,
    original: &'a Function,
    /// The arguments of the call. `None` for the outermost function.
    arguments: Option<&'a [(ArgumentLocation, Value)]>,
    values: SecondaryMap<Value, PackedOption<Value>>,
}

impl<'m> Inliner<'m, '_> {
    /// Clones function `function_index` into the current block and new blocks, and returns its results. Afterwards the
    /// current block is the one in which the caller continues.
    fn clone_function(
        &mut self,
        function_index: usize,
        arguments: Option<&[(ArgumentLocation, Value)]>,
    ) -> Result<Vec<Value>, InlineFailure> {
        let original: &'m Function = &self.callees.module.functions[function_index].body;
        let mut clone = FunctionClone { function_index, original, arguments, values: SecondaryMap::new() };
        self.clone_stack_slots(&clone);
        let block_order = compute_reverse_post_order(original);
        let (mut first_blocks, mut last_blocks) = (FxHashMap::default(), FxHashMap::default());
        for &block in &block_order {
            first_blocks.insert(
                block,
                if block == original.get_entry_block() {
                    self.builder.current_block()
                } else {
                    self.builder.create_block()
                },
            );
        }
        let (mut exit, mut results) = (None, Vec::new());
        for &block in &block_order {
            let data = &original.blocks[block];
            self.builder.switch_to_block(first_blocks[&block]);
            for value in data.iter_nodes() {
                match original[value].op {
                    Op::ReturnValues if arguments.is_some() => results = self.map_arguments(&clone, value),
                    _ => self.clone_node(&mut clone, value)?,
                }
            }
            let last_block = self.builder.current_block();
            last_blocks.insert(block, last_block);
            exit = exit.or((data.terminator == Terminator::Return).then_some(last_block));
            self.builder.function.blocks[last_block].terminator = match data.terminator {
                Terminator::Jump(target) => Terminator::Jump(first_blocks[&target]),
                Terminator::Branch { condition, if_true, if_false } => {
                    let condition = self.map_value(&clone, condition);
                    Terminator::Branch { condition, if_true: first_blocks[&if_true], if_false: first_blocks[&if_false] }
                }
                terminator => terminator,
            };
        }
        for &block in &block_order[1..] {
            self.connect_predecessors(&clone, block, first_blocks[&block], &last_blocks);
        }
        let exit = exit.unwrap_or_else(|| self.builder.create_block());
        self.builder.switch_to_block(exit);
        Ok(results)
    }

    /// Clones the stack slots, and stores the stack arguments. No function is recursive, so no two of its clones are
    /// active at once.
    fn clone_stack_slots(&mut self, clone: &FunctionClone) {
        for (slot, &data) in &clone.original.stack_slots {
            if data.size <= MAX_UNSHARED_SLOT_BYTES || !self.slots.contains_key(&(clone.function_index, slot)) {
                self.slots.insert((clone.function_index, slot), self.builder.function.stack_slots.push(data));
            }
        }
        let Some(old_slot) = clone.original.stack_arguments else { return };
        let slot = self.slots[&(clone.function_index, old_slot)];
        let Some(arguments) = clone.arguments else {
            self.builder.function.stack_arguments = Some(slot);
            return;
        };
        let start = self.builder.build_node(Op::StackAddress(slot), Ty::B32, &[]);
        for &(location, dword) in arguments {
            if let ArgumentLocation::Stack(offset) = location
                && offset < clone.original.stack_slots[old_slot].size
            {
                let access = Access::for_stack_argument(offset);
                self.builder.build_node(Op::Store(access), Ty::Void, &[start, dword]);
            }
        }
    }

    /// Sets the predecessors and the phi arguments of `cloned_block`, the clone of `block`.
    fn connect_predecessors(
        &mut self,
        clone: &FunctionClone,
        block: Block,
        cloned_block: Block,
        last_blocks: &FxHashMap<Block, Block>,
    ) {
        let data = &clone.original.blocks[block];
        self.builder.function.blocks[cloned_block].preds =
            data.preds.iter().filter_map(|pred| last_blocks.get(pred).copied()).collect();
        for &phi in &data.phis {
            let incoming =
                data.preds.iter().zip(&clone.original[phi].args).filter(|(pred, _)| last_blocks.contains_key(pred));
            let args = incoming.map(|(_, &arg)| self.map_value(clone, arg)).collect();
            let phi = self.map_value(clone, phi);
            self.builder.function.nodes[phi].args = args;
        }
    }

    /// Returns the clone of `original_value`. Constants and addresses are created at their uses, so no node remains for
    /// the address of an inlined callee.
    fn map_value(&mut self, clone: &FunctionClone, original_value: Value) -> Value {
        let node = &clone.original[original_value];
        clone.values[original_value].expand().unwrap_or_else(|| self.builder.build_node(node.op, node.ty, &[]))
    }

    fn map_arguments(&mut self, clone: &FunctionClone, original_value: Value) -> Vec<Value> {
        clone.original[original_value].args.iter().map(|&arg| self.map_value(clone, arg)).collect()
    }

    fn clone_node(&mut self, clone: &mut FunctionClone, original_value: Value) -> Result<(), InlineFailure> {
        let node = &clone.original[original_value];
        self.builder.function.lines.current = clone.original.lines.get(original_value);
        let cloned_value = match (node.op, clone.arguments) {
            (Op::Address { .. }, _) => return Ok(()),
            (Op::Phi, _) => self.builder.phi(node.ty, &[]),
            (Op::Input(Input::Register(reg)), Some(arguments)) => {
                let argument = arguments.iter().find(|(location, _)| *location == ArgumentLocation::Register(reg));
                argument.map_or_else(|| self.builder.undef(Ty::B32), |&(_, dword)| dword)
            }
            (Op::Input(input), _) => self.get_or_insert_input(input, node.ty),
            (Op::StackAddress(slot), _) => {
                self.builder.build_node(Op::StackAddress(self.slots[&(clone.function_index, slot)]), Ty::B32, &[])
            }
            (Op::Call(site), _) => {
                let dwords = node.args[1..].iter().map(|&arg| self.map_value(clone, arg));
                let arguments: Vec<_> = clone.original.call_sites[site].iter().copied().zip(dwords).collect();
                let mut results =
                    self.inline_call(self.callees.resolve_callee(clone.function_index, original_value)?, &arguments)?;
                if node.ty == Ty::Void {
                    return Ok(());
                }
                results.resize(node.ty.count_dwords(), self.builder.undef(Ty::B32));
                self.builder.reg_sequence(&results)
            }
            (mut op, arguments) => {
                // A callee's alias classes are not valid for its caller's accesses, or for those of its other clones.
                if let Some(access) = op.get_access_mut().filter(|_| arguments.is_some()) {
                    access.alias_class = 0;
                }
                if let Op::InlineAsm { index, .. } = &mut op {
                    let inline_asm = &mut self.builder.function.inline_asm;
                    inline_asm.push(clone.original.inline_asm[*index as usize].clone());
                    *index = inline_asm.len() as u32 - 1;
                }
                let args = self.map_arguments(clone, original_value);
                self.builder.build_node(op, node.ty, &args)
            }
        };
        clone.values[original_value] = cloned_value.into();
        if let Some(label) = clone.original.labels.get(original_value) {
            self.builder.function.labels.insert_if_absent(cloned_value, label);
        }
        Ok(())
    }

    /// Inlines `callee`, and then frees its dynamic allocas.
    fn inline_call(
        &mut self,
        callee: usize,
        arguments: &[(ArgumentLocation, Value)],
    ) -> Result<Vec<Value>, InlineFailure> {
        let body = &self.callees.module.functions[callee].body;
        let has_dynamic_stack = body.iter_body_nodes().any(|value| body[value].op == Op::SetStackPointer);
        let saved_pointer = has_dynamic_stack.then(|| self.builder.build_node(Op::StackPointer, Ty::B32, &[]));
        let results = self.clone_function(callee, Some(arguments))?;
        if let Some(saved_pointer) = saved_pointer {
            self.builder.build_node(Op::SetStackPointer, Ty::Void, &[saved_pointer]);
        }
        Ok(results)
    }

    fn get_or_insert_input(&mut self, input: Input, ty: Ty) -> Value {
        *self.inputs.entry(input).or_insert_with(|| {
            let current_block = self.builder.current_block();
            self.builder.switch_to_block(self.builder.function.get_entry_block());
            let value = self.builder.build_node(Op::Input(input), ty, &[]);
            self.builder.switch_to_block(current_block);
            value
        })
    }
}

//! The folding builder: appends nodes to a function, with constant folding, algebraic simplification and value
//! numbering. Compare LLVM's `IRBuilder` with an `InstSimplifyFolder`.
//!
//! Every rule inspects the arguments to a bounded depth, so building a node takes constant time. A rule may leave dead
//! nodes.

mod arithmetic;
mod bits;
mod compare;
mod shorthand;
#[cfg(test)]
mod tests;

use std::hash::BuildHasher;

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::fold::evaluate_op;
use super::known_bits::{KnownBits, get_bit_width, make_low_mask};
use super::{Block, BlockData, Function, Op, Terminator, Ty, Value};

/// The node that the builder uses for each type and bit pattern. `None` is the undefined value.
pub type ConstantPool = FxHashMap<(Ty, Option<u64>), Value>;

/// The tables that a builder keeps from one pass to the next.
#[derive(Clone, Debug)]
pub struct BuilderCache {
    /// Indexed by value. Values beyond the end have no known bits.
    pub known_bits: Vec<KnownBits>,
    constants: ConstantPool,
    /// Always empty; only its capacity is reused.
    pure_nodes: FxHashMap<u64, (Value, Block)>,
}

pub struct Builder<'f> {
    /// Callers may edit blocks and phis directly. Nodes that they add directly have no known bits.
    pub function: &'f mut Function,
    current_block: Block,
    known_bits: Vec<KnownBits>,
    constants: ConstantPool,
    /// The latest pure node with each hash, and its block. A hash collision only prevents a reuse.
    pure_nodes: FxHashMap<u64, (Value, Block)>,
    is_dominating: SecondaryMap<Block, bool>,
}

impl BuilderCache {
    pub fn new(known_bits: Vec<KnownBits>, constants: ConstantPool) -> Self {
        BuilderCache { known_bits, constants, pure_nodes: FxHashMap::default() }
    }
}

impl Function {
    /// Calls `build` with a builder that has the known bits and constants of earlier calls, and an empty value table.
    pub fn with_builder<T>(&mut self, build: impl FnOnce(&mut Builder) -> T) -> T {
        let mut builder = match self.analyses.builder.take() {
            Some(BuilderCache { known_bits, constants, pure_nodes }) => {
                let (current_block, is_dominating) = (self.get_entry_block(), SecondaryMap::new());
                Builder { function: self, current_block, known_bits, constants, pure_nodes, is_dominating }
            }
            None => Builder::new(self),
        };
        let result = build(&mut builder);
        let Builder { known_bits, constants, mut pure_nodes, .. } = builder;
        pure_nodes.clear();
        self.analyses.builder = Some(BuilderCache { known_bits, constants, pure_nodes });
        result
    }

    /// The constant pool that [`with_builder`](Self::with_builder) would start with.
    pub(super) fn get_constant_pool(&self) -> ConstantPool {
        match &self.analyses.builder {
            Some(cache) => cache.constants.clone(),
            None => self.nodes.iter().filter_map(|(value, node)| Some((node.as_literal()?, value))).collect(),
        }
    }
}

impl<'f> Builder<'f> {
    /// Starts at the end of the entry block, which is created if there is none. Existing nodes of `function` may
    /// be arguments, and their bits are known as far as they follow from nodes with lower numbers.
    pub fn new(function: &'f mut Function) -> Self {
        if function.blocks.is_empty() {
            function.blocks.push(BlockData::default());
        }
        let mut builder = Builder {
            current_block: function.get_entry_block(),
            known_bits: Vec::with_capacity(function.nodes.len()),
            function,
            constants: FxHashMap::default(),
            pure_nodes: FxHashMap::default(),
            is_dominating: SecondaryMap::new(),
        };
        for value in builder.function.nodes.keys() {
            let node = &builder.function[value];
            builder.known_bits.push(builder.compute_known_bits(&node.op, node.ty, &node.args));
            builder.constants.extend(node.as_literal().map(|literal| (literal, value)));
        }
        builder
    }

    pub fn reserve_nodes(&mut self, node_count: usize) {
        self.function.nodes.reserve(node_count);
        self.known_bits.reserve(node_count);
        self.pure_nodes.reserve(node_count);
    }

    /// The block that nodes are appended to.
    pub fn current_block(&self) -> Block {
        self.current_block
    }

    pub fn switch_to_block(&mut self, block: Block) {
        self.current_block = block;
    }

    pub fn create_block(&mut self) -> Block {
        self.function.blocks.push(BlockData::default())
    }

    /// Records whether `block` dominates the blocks that are filled from now on. Pure nodes that this builder added to
    /// such a block are reused, as those of the current block always are.
    pub fn set_dominating(&mut self, block: Block, dominates: bool) {
        self.is_dominating[block] = dominates;
    }

    /// Ends the current block, and adds it to its successors' predecessors.
    pub fn terminate_block(&mut self, terminator: Terminator) {
        self.function.set_terminator(self.current_block, terminator);
    }

    pub fn get_type(&self, value: Value) -> Ty {
        self.function[value].ty
    }

    pub fn get_known_bits(&self, value: Value) -> KnownBits {
        self.known_bits.get(value.index()).copied().unwrap_or_else(|| KnownBits::new_unknown(self.get_type(value)))
    }

    fn compute_known_bits(&self, op: &Op, ty: Ty, args: &[Value]) -> KnownBits {
        KnownBits::from_op(self.function, op, ty, args, |arg| self.get_known_bits(arg))
    }

    /// Returns the bits of `value` if it is a constant.
    pub fn get_constant(&self, value: Value) -> Option<u64> {
        self.function.get_constant(value)
    }

    pub fn is_undef(&self, value: Value) -> bool {
        matches!(self.function[value].op, Op::Undef)
    }

    /// A `Bool`, `B32` or `B64` with the low bits of `bits`.
    pub fn constant(&mut self, ty: Ty, bits: u64) -> Value {
        self.intern_constant(ty, Some(bits & make_low_mask(get_bit_width(ty))))
    }

    /// A `Bool` or `B32`.
    pub fn undef(&mut self, ty: Ty) -> Value {
        self.intern_constant(ty, None)
    }

    fn intern_constant(&mut self, ty: Ty, bits: Option<u64>) -> Value {
        if let Some(&value) = self.constants.get(&(ty, bits)) {
            return value;
        }
        let op = bits.map_or(Op::Undef, Op::Const);
        let value = self.add_node(op, ty, &[], self.compute_known_bits(&op, ty, &[]));
        self.constants.insert((ty, bits), value);
        value
    }

    fn add_node(&mut self, op: Op, ty: Ty, args: &[Value], known: KnownBits) -> Value {
        while self.known_bits.len() < self.function.nodes.len() {
            self.known_bits.push(KnownBits::new_unknown(self.get_type(Value::new(self.known_bits.len()))));
        }
        self.known_bits.push(known);
        self.function.add_node(op, ty, args)
    }

    /// A phi in the current block. `args` is either complete, or empty and filled in later.
    pub fn phi(&mut self, ty: Ty, args: &[Value]) -> Value {
        let phi = self.add_node(Op::Phi, ty, args, self.compute_known_bits(&Op::Phi, ty, args));
        self.function.blocks[self.current_block].phis.push(phi);
        phi
    }

    /// Records that `phi`, whose arguments are not yet set, has `count` trailing zeros.
    pub fn assume_trailing_zeros(&mut self, phi: Value, count: u32) {
        self.known_bits[phi.index()].zeros |= make_low_mask(count);
    }

    /// Returns the result of `op` on `args`: a constant, an earlier value, or a new node in the current block.
    pub fn build_node(&mut self, op: Op, ty: Ty, args: &[Value]) -> Value {
        match op {
            Op::Const(bits) => return self.constant(ty, bits),
            Op::Undef => return self.undef(ty),
            Op::Phi => return self.phi(ty, args),
            _ => {}
        }
        if let Some(value) = self.fold_constants(&op, ty, args).or_else(|| self.simplify_node(op, ty, args)) {
            return value;
        }
        let known = self.compute_known_bits(&op, ty, args);
        if let Some(bits) = known.get_constant() {
            return self.constant(ty, bits);
        }
        if !op.is_pure() {
            return self.append_node(op, ty, args, known);
        }
        let hash = FxBuildHasher.hash_one((op, args));
        self.find_equal_node(hash, &op, ty, args).unwrap_or_else(|| {
            let value = self.append_node(op, ty, args, known);
            self.pure_nodes.insert(hash, (value, self.current_block));
            value
        })
    }

    fn find_equal_node(&self, hash: u64, op: &Op, ty: Ty, args: &[Value]) -> Option<Value> {
        let &(value, block) = self.pure_nodes.get(&hash)?;
        let node = &self.function[value];
        ((block == self.current_block || self.is_dominating[block])
            && node.op == *op
            && node.ty == ty
            && *node.args == *args)
            .then_some(value)
    }

    /// Appends the existing node `value`, which is in no block, without simplifying it, or returns an equal earlier
    /// node.
    pub fn reinsert_node(&mut self, value: Value) -> Value {
        let node = &self.function[value];
        if matches!(node.op, Op::Phi) {
            self.assume_known_bits(value, self.compute_known_bits(&node.op, node.ty, &node.args));
            self.function.blocks[self.current_block].phis.push(value);
            return value;
        }
        if node.op.is_pure() {
            let hash = FxBuildHasher.hash_one((node.op, &node.args[..]));
            if let Some(earlier) = self.find_equal_node(hash, &node.op, node.ty, &node.args) {
                return earlier;
            }
            self.pure_nodes.insert(hash, (value, self.current_block));
        }
        self.function.blocks[self.current_block].body.push(value);
        value
    }

    /// Adds `known` to the known bits of `value`.
    pub fn assume_known_bits(&mut self, value: Value, known: KnownBits) {
        self.known_bits.get_mut(value.index()).into_iter().for_each(|old| *old = old.union_with(known));
    }

    fn append_node(&mut self, op: Op, ty: Ty, args: &[Value], known: KnownBits) -> Value {
        let value = self.add_node(op, ty, args, known);
        self.function.blocks[self.current_block].body.push(value);
        value
    }

    /// Evaluates an operation whose arguments are all constants, substituting zero for undefined ones.
    fn fold_constants(&mut self, op: &Op, ty: Ty, args: &[Value]) -> Option<Value> {
        if args.is_empty() || args.len() > 3 {
            return None;
        }
        let mut bits = [0; 3];
        for (bits, &arg) in bits.iter_mut().zip(args) {
            match self.function[arg].op {
                Op::Const(constant) => *bits = constant,
                Op::Undef if !matches!(op, Op::RegSequence | Op::Pack16 | Op::Select) => {}
                _ => return None,
            }
        }
        let bits = evaluate_op(op, ty, self.get_type(args[0]), bits)?;
        Some(self.constant(ty, bits))
    }

    fn simplify_node(&mut self, op: Op, ty: Ty, args: &[Value]) -> Option<Value> {
        if let [a, b] = *args {
            if is_commutative(&op) && self.get_operand_rank(a) > self.get_operand_rank(b) {
                return Some(self.build_node(op, ty, &[b, a]));
            }
            if let Some(value) = self.fold_into_select(&op, ty, a, b) {
                return Some(value);
            }
        }
        match op {
            Op::Extract(index) => self.simplify_extract(args[0], index),
            Op::RegSequence => self.simplify_reg_sequence(args),
            Op::Add => self.simplify_add(ty, args[0], args[1]),
            Op::Sub => self.simplify_sub(ty, args[0], args[1]),
            Op::Mul | Op::Mul24 { .. } => self.simplify_mul(op, args[0], args[1]),
            Op::MulHigh { signed } => self.simplify_mul_high(signed, args[0], args[1]),
            Op::MulWide { signed } => self.simplify_mul_wide(signed, args[0], args[1]),
            Op::Min { .. } | Op::Max { .. } => self.simplify_min_max(op, args[0], args[1]),
            Op::And => self.simplify_and(ty, args[0], args[1]),
            Op::Or => self.simplify_or(ty, args[0], args[1]),
            Op::Xor => self.simplify_xor(ty, args[0], args[1]),
            Op::Shl | Op::Shr { .. } => self.simplify_shift(op, ty, args[0], args[1]),
            Op::FunnelShr => self.simplify_funnel_shift(args[0], args[1], args[2]),
            Op::BitField { offset, width, signed } => {
                self.simplify_bit_field(args[0], offset.into(), width.into(), signed)
            }
            Op::Pack16 => self.simplify_pack(args[0], args[1]),
            Op::Compare(predicate) => self.simplify_compare(predicate, args[0], args[1]),
            Op::Select => self.simplify_select(ty, args[0], args[1], args[2]),
            Op::FloatNeg(_) => self.match_op(args[0], op).map(|[inner]| inner),
            Op::FloatAbs(format) => {
                let [inner] = self.match_op(args[0], op).or(self.match_op(args[0], Op::FloatNeg(format)))?;
                Some(self.build_node(op, ty, &[inner]))
            }
            _ => None,
        }
    }

    /// Commutative operations have their arguments in this order: by value number, with constants last.
    fn get_operand_rank(&self, value: Value) -> (bool, Value) {
        (self.get_constant(value).is_some(), value)
    }

    /// The arguments of `value`, if it is an `op`.
    #[inline]
    pub fn match_op<const N: usize>(&self, value: Value, op: Op) -> Option<[Value; N]> {
        let node = &self.function[value];
        if node.op == op { node.args[..].try_into().ok() } else { None }
    }

    /// The arguments of `value`, if it is an `op` whose second argument is a constant.
    #[inline]
    pub fn match_op_with_constant(&self, value: Value, op: Op) -> Option<(Value, u64)> {
        let [a, b] = self.match_op(value, op)?;
        Some((a, self.get_constant(b)?))
    }

    fn simplify_extract(&mut self, source: Value, index: u8) -> Option<Value> {
        let node = &self.function[source];
        match node.op {
            _ if node.ty == Ty::B32 => Some(source),
            Op::RegSequence => Some(node.args[usize::from(index)]),
            _ => None,
        }
    }

    fn simplify_reg_sequence(&mut self, dwords: &[Value]) -> Option<Value> {
        if let [only] = *dwords {
            return Some(only);
        }
        let source =
            dwords.iter().zip(0..).find_map(|(&dword, index)| self.match_op::<1>(dword, Op::Extract(index)))?[0];
        // A dword whose bits are all known has become a constant.
        let is_extracted = |(&dword, index): (&Value, u8)| {
            self.match_op(dword, Op::Extract(index)) == Some([source])
                || self.get_constant(dword).is_some() && self.get_constant(dword) == self.get_known_dword(source, index)
        };
        (self.get_type(source).count_dwords() == dwords.len() && dwords.iter().zip(0..).all(is_extracted))
            .then_some(source)
    }

    /// The bits of one dword of a wider value, if all are known.
    fn get_known_dword(&self, source: Value, index: u8) -> Option<u64> {
        self.compute_known_bits(&Op::Extract(index), Ty::B32, &[source]).get_constant()
    }
}

fn is_commutative(op: &Op) -> bool {
    use Op::*;
    matches!(op, Add | Mul | Mul24 { .. } | MulHigh { .. } | MulWide { .. } | And | Or | Xor | Min { .. } | Max { .. })
}

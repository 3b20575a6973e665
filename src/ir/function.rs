//! A function's nodes and blocks.

use cranelift_entity::{PrimaryMap, entity_impl};
use smallvec::SmallVec;

use super::{Analyses, Labels, Lines, Op, Ty};
use crate::target::Reg;
use crate::target::inline_asm::InlineAsm;

/// The id of a node, and of its result.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(u32);
entity_impl!(Value, "%");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Block(u32);
entity_impl!(Block, "block");

/// A private variable or array.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StackSlot(u32);
entity_impl!(StackSlot, "stack");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallSite(u32);
entity_impl!(CallSite, "site");

/// The location of one dword of a callee's arguments or implicit inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgumentLocation {
    /// An SGPR receives the value of the first active lane.
    Register(Reg),
    /// The byte offset from the stack pointer.
    Stack(u32),
}

#[derive(Clone, Debug)]
pub struct Node {
    pub op: Op,
    pub ty: Ty,
    pub args: SmallVec<Value, 4>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Terminator {
    Jump(Block),
    /// The two targets differ.
    Branch {
        condition: Value,
        if_true: Block,
        if_false: Block,
    },
    Return,
    #[default]
    Unreachable,
}

#[derive(Clone, Debug, Default)]
pub struct BlockData {
    pub preds: SmallVec<Block, 2>,
    pub phis: Vec<Value>,
    pub body: Vec<Value>,
    pub terminator: Terminator,
}

#[derive(Clone, Copy, Debug)]
pub struct StackSlotData {
    pub size: u32,
    pub align: u32,
}

/// The code of one function. Nodes that no block lists are constants, or dead.
#[derive(Clone, Debug, Default)]
pub struct Function {
    pub nodes: PrimaryMap<Value, Node>,
    /// The first is the entry, and has no predecessor.
    pub blocks: PrimaryMap<Block, BlockData>,
    pub stack_slots: PrimaryMap<StackSlot, StackSlotData>,
    /// The slot that starts at the caller's stack pointer, and holds the arguments passed on the stack.
    pub stack_arguments: Option<StackSlot>,
    pub call_sites: PrimaryMap<CallSite, Vec<ArgumentLocation>>,
    /// The sites of `musttail` calls, until they are lowered.
    pub tail_call_sites: Vec<CallSite>,
    /// After tail calls are lowered: the register of each argument of [`Op::ReturnValues`], which then makes the
    /// tail call. Empty in a function without tail calls.
    pub exit_registers: Vec<Reg>,
    pub inline_asm: Vec<InlineAsm>,
    /// The maximum size of a work-group along each axis, which bounds the work-item ids.
    pub max_group_size: Option<[u32; 3]>,
    pub labels: Labels<Value>,
    pub lines: Lines,
    pub analyses: Analyses,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    /// The front end built the function.
    #[default]
    Import,
    /// The function was parsed from text that gcnc printed.
    PrintedText,
    /// The function was parsed from text that was written or edited by hand.
    EditedText,
}

impl Node {
    /// For a constant, returns its type and its bits, which are `None` if it is undefined.
    pub fn as_literal(&self) -> Option<(Ty, Option<u64>)> {
        match self.op {
            Op::Const(bits) => Some((self.ty, Some(bits))),
            Op::Undef => Some((self.ty, None)),
            _ => None,
        }
    }
}

impl Terminator {
    pub fn get_successors(self) -> SmallVec<Block, 2> {
        match self {
            Terminator::Jump(target) => SmallVec::from([target]),
            Terminator::Branch { if_true, if_false, .. } => SmallVec::from([if_true, if_false]),
            Terminator::Return | Terminator::Unreachable => SmallVec::new(),
        }
    }

    pub fn get_condition(self) -> Option<Value> {
        match self {
            Terminator::Branch { condition, .. } => Some(condition),
            _ => None,
        }
    }

    /// Replaces the target `old` by `new`.
    pub fn replace_successor(&mut self, old: Block, new: Block) {
        match self {
            Terminator::Jump(target) if *target == old => *target = new,
            Terminator::Branch { if_true, .. } if *if_true == old => *if_true = new,
            Terminator::Branch { if_false, .. } if *if_false == old => *if_false = new,
            _ => {}
        }
    }
}

impl BlockData {
    /// The phis, then the body.
    pub fn iter_nodes(&self) -> impl Iterator<Item = Value> {
        self.phis.iter().chain(&self.body).copied()
    }

    /// The edge keeps its index, and therefore its phi arguments.
    pub fn replace_predecessor(&mut self, old: Block, new: Block) {
        self.preds.iter_mut().filter(|pred| **pred == old).for_each(|pred| *pred = new);
    }
}

impl Function {
    /// The nodes of all blocks, except phis.
    pub fn iter_body_nodes(&self) -> impl Iterator<Item = Value> {
        self.blocks.values().flat_map(|data| data.body.iter().copied())
    }

    pub fn get_entry_block(&self) -> Block {
        Block(0)
    }

    /// Creates a node that is not yet in a block.
    pub fn add_node(&mut self, op: Op, ty: Ty, args: &[Value]) -> Value {
        let value = self.nodes.push(Node { op, ty, args: args.into() });
        self.lines.insert_if_absent(value, self.lines.current);
        value
    }

    /// Creates a node at the end of `block`, without simplifying it.
    pub fn append_node(&mut self, block: Block, op: Op, ty: Ty, args: &[Value]) -> Value {
        let value = self.add_node(op, ty, args);
        self.blocks[block].body.push(value);
        value
    }

    /// Returns the bits of `value` if it is a constant.
    pub fn get_constant(&self, value: Value) -> Option<u64> {
        match self.nodes[value].op {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }
}

impl std::ops::Index<Value> for Function {
    type Output = Node;

    fn index(&self, value: Value) -> &Node {
        &self.nodes[value]
    }
}

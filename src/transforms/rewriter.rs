//! The traversal that the rewriting passes share. It passes each node to a visitor that may replace it, simplifies the
//! users of replaced values, and reuses equal pure nodes from dominating blocks.

use smallvec::SmallVec;

use crate::ir::{Block, Builder, Dominators, Op, Replacements, Terminator, Value};

/// A visitor's decision about a node.
pub enum NodeAction {
    Keep,
    Replace(Value),
    /// Only for a node without uses.
    Remove,
}

impl From<Option<Value>> for NodeAction {
    fn from(replacement: Option<Value>) -> Self {
        replacement.map_or(NodeAction::Keep, NodeAction::Replace)
    }
}

/// Rewrites all blocks with the visitor `visit`.
pub fn rewrite_function(
    builder: &mut Builder,
    dominators: &Dominators,
    visit: impl FnMut(&mut Builder, Value) -> NodeAction,
) {
    Rewriter::new(dominators, Replacements::default()).rewrite_function(builder, visit);
}

pub struct Rewriter<'d> {
    dominators: &'d Dominators,
    replacements: Replacements,
    /// The path in the dominator tree from the entry to the current block.
    dominator_path: Vec<Block>,
    unvisited_nodes: Vec<Value>,
    /// The number of nodes that the visitor kept, and that value numbering or simplification then replaced.
    simplified_count: usize,
}

impl<'d> Rewriter<'d> {
    /// The nodes that are already in `replacements` are removed without a visit.
    pub fn new(dominators: &'d Dominators, replacements: Replacements) -> Self {
        Rewriter {
            dominators,
            replacements,
            dominator_path: Vec::new(),
            unvisited_nodes: Vec::new(),
            simplified_count: 0,
        }
    }

    /// Returns the number of nodes that value numbering or simplification replaced.
    pub fn rewrite_function(
        mut self,
        builder: &mut Builder,
        mut visit: impl FnMut(&mut Builder, Value) -> NodeAction,
    ) -> usize {
        for &block in self.dominators.preorder() {
            self.rewrite_block(builder, block, &mut visit);
        }
        self.update_back_edges(builder);
        self.simplified_count
    }

    /// Visits the body of `block`, which must be the next block in the preorder of the dominator tree. A visited node
    /// has its final arguments, and the nodes that `visit` builds precede it.
    pub fn rewrite_block(
        &mut self,
        builder: &mut Builder,
        block: Block,
        mut visit: impl FnMut(&mut Builder, Value) -> NodeAction,
    ) {
        for exited_block in self.dominator_path.drain(self.dominators.get_depth(block) as usize..) {
            builder.set_dominating(exited_block, false);
        }
        self.dominator_path.push(block);
        builder.set_dominating(block, true);
        builder.switch_to_block(block);

        self.unvisited_nodes.append(&mut builder.function.blocks[block].phis);
        self.unvisited_nodes.append(&mut builder.function.blocks[block].body);
        for value in self.unvisited_nodes.drain(..) {
            if self.replacements.contains(value) {
                continue;
            }
            builder.function.lines.current = builder.function.lines.get(value);
            let has_new_args = resolve_args(builder, value, &mut self.replacements);
            let is_phi = matches!(builder.function[value].op, Op::Phi);
            let replacement = match if is_phi { NodeAction::Keep } else { visit(builder, value) } {
                NodeAction::Remove => continue,
                NodeAction::Replace(replacement) => replacement,
                NodeAction::Keep => {
                    let node = &builder.function[value];
                    let replacement = if has_new_args && node.op.is_pure() {
                        let args = SmallVec::<Value, 4>::from(&node.args[..]);
                        builder.build_node(node.op, node.ty, &args)
                    } else {
                        builder.reinsert_node(value)
                    };
                    self.simplified_count += usize::from(replacement != value);
                    replacement
                }
            };
            if replacement != value {
                builder.function.labels.copy_label(replacement, value);
                self.replacements.insert(value, replacement);
            }
        }
        builder.function.lines.current = Default::default();
        if let Terminator::Branch { condition, .. } = &mut builder.function.blocks[block].terminator {
            *condition = self.replacements.resolve_value(*condition);
        }
    }

    /// Resolves the phi arguments that were replaced after their phis were visited. Call it after the last block.
    pub fn update_back_edges(&mut self, builder: &mut Builder) {
        for &block in self.dominators.preorder() {
            for index in 0..builder.function.blocks[block].phis.len() {
                resolve_args(builder, builder.function.blocks[block].phis[index], &mut self.replacements);
            }
        }
    }
}

/// Returns whether any argument of `value` has changed.
fn resolve_args(builder: &mut Builder, value: Value, replacements: &mut Replacements) -> bool {
    let mut has_changed = false;
    for arg in &mut builder.function.nodes[value].args {
        let resolved = replacements.resolve_value(*arg);
        has_changed |= std::mem::replace(arg, resolved) != resolved;
    }
    has_changed
}

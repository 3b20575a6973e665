//! `lower-freeze`: removes [`Op::Freeze`], the form of LLVM's `freeze`, once inlining and promotion have exposed every
//! undefined value.
//!
//! Folds and instruction selection may choose a different value for [`Op::Undef`] at each use. Every `Undef` from which
//! a frozen value is computed therefore becomes zero, after which the `Freeze` is redundant.

use cranelift_entity::EntitySet;

use super::rewriter::{NodeAction, rewrite_function};
use crate::ir::{Function, Op, Preserved, Value};
use crate::statistics::Statistics;

pub fn lower_freezes(function: &mut Function, statistics: &mut Statistics) -> Preserved {
    let mut worklist: Vec<Value> =
        function.iter_body_nodes().filter(|&value| matches!(function[value].op, Op::Freeze)).collect();
    if worklist.is_empty() {
        return Preserved::All;
    }
    statistics.add("freezes removed", worklist.len());
    let dominators = function.require_dominators();
    function.with_builder(|builder| {
        let (mut visited, mut modified) = (EntitySet::new(), EntitySet::new());
        while let Some(value) = worklist.pop() {
            let op = builder.function[value].op;
            // Any other node executes once and no fold inspects its arguments, so its result has one value.
            if !(op == Op::Phi || op.is_pure()) || !visited.insert(value) {
                continue;
            }
            for index in 0..builder.function[value].args.len() {
                let arg = builder.function[value].args[index];
                if builder.is_undef(arg) {
                    builder.function.nodes[value].args[index] = builder.constant(builder.get_type(arg), 0);
                    modified.insert(value);
                } else {
                    worklist.push(arg);
                }
            }
        }
        rewrite_function(builder, &dominators, |builder, value| match &builder.function[value] {
            node if node.op == Op::Freeze => NodeAction::Replace(node.args[0]),
            node if modified.contains(value) => {
                let node = node.clone();
                NodeAction::Replace(builder.build_node(node.op, node.ty, &node.args))
            }
            _ => NodeAction::Keep,
        });
    });
    Preserved::CanonicalCfg
}

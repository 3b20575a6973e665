//! Labels nodes with the names and source lines of the LLVM values that they are built for.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::frontend::llvm::Value;
use crate::ir::{self, Function, Label};

/// The default labels no node.
#[derive(Default)]
pub struct Labeler {
    labels: FxHashMap<Value, Arc<Label>>,
    labelled_node_count: u32,
}

impl Labeler {
    /// An unnamed value of `function` gets the number that it has in LLVM's text form.
    pub fn new(function: Value) -> Labeler {
        let body = function
            .blocks()
            .flat_map(|block| [block].into_iter().chain(block.instructions().filter(|inst| inst.has_result())));
        let mut unnamed_count = 0;
        let build_label = |value: Value| {
            let mut name = value.name().into_owned();
            if name.is_empty() {
                name = unnamed_count.to_string();
                unnamed_count += 1;
            }
            let line = value.get_source_line().map(|(file, line)| format!("{file}:{line}"));
            (value, Arc::new(Label { name: format!("%{name}"), line }))
        };
        Labeler { labels: function.parameters().chain(body).map(build_label).collect(), labelled_node_count: 0 }
    }

    /// Assigns the label of `source` to the nodes that `function` has gained since the last call.
    pub fn label_new_nodes(&mut self, function: &mut Function, source: Value) {
        let end = function.nodes.len() as u32;
        let start = std::mem::replace(&mut self.labelled_node_count, end);
        if let Some(label) = self.labels.get(&source) {
            (start..end).for_each(|node| function.labels.insert_if_absent(ir::Value::from_u32(node), label));
        }
    }
}

//! The printer of the IR.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use super::declarations::write_declarations;
use super::operations::{format_literal, format_op};
use crate::ir::builder::ConstantPool;
use crate::ir::{Block, Function, Op, Terminator, Ty, Value};

struct Printer<'a> {
    function: &'a Function,
    constants: ConstantPool,
}

/// Returns the constants that the nodes and terminators of `function` use.
pub fn collect_used_constants(function: &Function) -> BTreeSet<Value> {
    let used_values = function.blocks.values().flat_map(|data| {
        data.iter_nodes().flat_map(|value| function[value].args.iter().copied()).chain(data.terminator.get_condition())
    });
    used_values.filter(|&value| function[value].op.is_constant()).collect()
}

impl Printer<'_> {
    /// Returns the literal for a constant in the pool. Another node with the same bits keeps its own name, because
    /// passes compare values by identity.
    fn format_pooled_constant(&self, value: Value) -> Option<String> {
        let literal = self.function[value].as_literal()?;
        (self.constants.get(&literal) == Some(&value)).then(|| format_literal(literal))
    }

    fn format_operand(&self, value: Value) -> String {
        self.format_pooled_constant(value).unwrap_or_else(|| value.to_string())
    }

    fn format_node(&self, value: Value, preds: &[Block]) -> String {
        let node = &self.function[value];
        let (name, attributes) = format_op(node.op);
        let args = node.args.iter().enumerate().map(|(index, &arg)| match preds.get(index) {
            Some(pred) if node.op == Op::Phi => format!("{}, {pred}", self.format_operand(arg)),
            _ => self.format_operand(arg),
        });
        let items: Vec<String> = args.chain(attributes).collect();
        let result = if node.ty == Ty::Void { String::new() } else { format!("{value}: {} = ", node.ty) };
        format!("{result}{name} {}", items.join(", ")).trim_end().to_owned()
    }

    fn write_block(&self, f: &mut Formatter, block: Block) -> fmt::Result {
        let data = &self.function.blocks[block];
        let preds: Vec<String> = data.preds.iter().map(Block::to_string).collect();
        if preds.is_empty() { writeln!(f, "{block}:") } else { writeln!(f, "{block}: from {}", preds.join(", ")) }?;
        data.iter_nodes().try_for_each(|value| writeln!(f, "  {}", self.format_node(value, &data.preds)))?;
        match data.terminator {
            Terminator::Jump(target) => writeln!(f, "  jump {target}"),
            Terminator::Branch { condition, if_true, if_false } => {
                writeln!(f, "  branch {}, {if_true}, {if_false}", self.format_operand(condition))
            }
            Terminator::Return => writeln!(f, "  return"),
            Terminator::Unreachable => writeln!(f, "  unreachable"),
        }
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let printer = Printer { function: self, constants: self.get_constant_pool() };
        write_declarations(f, self)?;
        for value in collect_used_constants(self) {
            if printer.format_pooled_constant(value).is_none() {
                writeln!(f, "{}", printer.format_node(value, &[]))?;
            }
        }
        self.blocks.keys().try_for_each(|block| printer.write_block(f, block))
    }
}

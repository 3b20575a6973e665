//! Names virtual registers after the input's values.

use std::sync::Arc;

use cranelift_entity::SecondaryMap;

use crate::ir::{Label, Labels};
use crate::mir::{FunctionInfo, Value, VirtualFunction};

/// The dwords of one IR value share its name. A compiler-generated value is named `tN`.
pub struct ValueNames {
    own_labels: Labels<Value>,
    /// A value's own label, or else that of its first labeled operand, transitively.
    inherited_labels: Labels<Value>,
    /// Whether a value's definition has no register operand.
    is_constant: SecondaryMap<Value, bool>,
}

impl ValueNames {
    pub fn new(function: &VirtualFunction, info: &FunctionInfo) -> ValueNames {
        let mut own_labels = Labels::default();
        for (name, range) in info.inputs.iter_enabled() {
            let label = Arc::new(Label { name: name.to_owned(), line: None });
            let is_in_range = |reg| (0..range.width).any(|dword| range.first.offset_by(dword) == reg);
            for &(value, _) in function.inputs.iter().filter(|(_, reg)| is_in_range(*reg)) {
                own_labels.insert_if_absent(value, &label);
            }
        }
        for value in function.values.keys() {
            function.labels.get(value).into_iter().for_each(|label| own_labels.insert_if_absent(value, label));
        }
        let (mut inherited_labels, mut is_constant) = (own_labels.clone(), SecondaryMap::new());
        for block in function.blocks.values() {
            for phi in &block.phis {
                phi.args.iter().flatten().for_each(|&argument| inherited_labels.copy_label(phi.result, argument));
            }
            for inst in &block.insts {
                let iter_sources = || inst.src.iter().flat_map(|&source| function.get_values(source));
                for &result in inst.dst.iter().flat_map(|&result| function.get_values(result)) {
                    iter_sources().for_each(|&source| inherited_labels.copy_label(result, source));
                    is_constant[result] = iter_sources().next().is_none();
                }
            }
        }
        ValueNames { own_labels, inherited_labels, is_constant }
    }

    fn format_name(&self, value: Value) -> String {
        self.own_labels.get(value).map_or_else(|| format!("t{}", value.as_u32()), |label| label.name.clone())
    }

    /// Appends the origin to the name of a compiler-generated value.
    pub fn format_name_with_origin(&self, value: Value) -> String {
        let name = self.format_name(value);
        match (self.own_labels.get(value), self.inherited_labels.get(value)) {
            (None, Some(origin)) => format!("{name} (from {})", origin.name),
            (None, None) if self.is_constant[value] => format!("{name} (a constant)"),
            _ => name,
        }
    }

    pub fn get_source_line(&self, value: Value) -> Option<&str> {
        self.inherited_labels.get(value)?.line.as_deref()
    }

    pub fn format_tuple(&self, values: &[Value]) -> String {
        let mut names: Vec<_> = values.iter().map(|&value| self.format_name(value)).collect();
        names.dedup();
        if values.len() == 1 { names.join(" ") } else { format!("[{}]", names.join(" ")) }
    }
}

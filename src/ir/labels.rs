//! The names that values have in the input. The table is empty unless `Options::keep_labels` is set.

use std::sync::Arc;

use cranelift_entity::{EntityRef, SecondaryMap};

#[derive(Debug)]
pub struct Label {
    /// Includes the leading `%`.
    pub name: String,
    /// `FILE:LINE`, if there is debug information.
    pub line: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Labels<V: EntityRef>(SecondaryMap<V, Option<Arc<Label>>>);

impl<V: EntityRef> Default for Labels<V> {
    fn default() -> Self {
        Labels(SecondaryMap::new())
    }
}

impl<V: EntityRef> Labels<V> {
    pub fn get(&self, value: V) -> Option<&Arc<Label>> {
        self.0[value].as_ref()
    }

    pub fn insert_if_absent(&mut self, value: V, label: &Arc<Label>) {
        self.0[value].get_or_insert_with(|| label.clone());
    }

    pub fn copy_label(&mut self, replacement: V, replaced: V) {
        if let Some(label) = self.get(replaced).cloned() {
            self.insert_if_absent(replacement, &label);
        }
    }
}

//! Source locations. The tables stay empty for input without debug information.

use cranelift_entity::SecondaryMap;
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::Value;
use crate::target::SourceLine;

/// The source positions that a module's code refers to.
#[derive(Clone, Debug, Default)]
pub struct SourceMap {
    /// The file paths, all of which are non-empty.
    pub files: IndexSet<String, FxBuildHasher>,
    positions: IndexSet<Position, FxBuildHasher>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Position {
    /// An index into [`SourceMap::files`].
    pub file: usize,
    pub line: u32,
    /// 0 if it is not known.
    pub column: u32,
}

/// The lines of a function's nodes.
#[derive(Clone, Debug, Default)]
pub struct Lines {
    node_lines: SecondaryMap<Value, SourceLine>,
    /// The line that new nodes receive.
    pub current: SourceLine,
}

impl SourceMap {
    pub fn insert_position(&mut self, path: String, line: u32, column: u32) -> SourceLine {
        let file = self.files.insert_full(path).0;
        SourceLine::new(self.positions.insert_full(Position { file, line, column }).0)
    }

    pub fn get_position(&self, line: SourceLine) -> Option<Position> {
        self.positions.get_index(line.index()?).copied()
    }
}

impl Lines {
    pub fn get(&self, value: Value) -> SourceLine {
        self.node_lines[value]
    }

    pub fn insert_if_absent(&mut self, value: Value, line: SourceLine) {
        if line.is_known() && !self.get(value).is_known() {
            self.node_lines[value] = line;
        }
    }
}

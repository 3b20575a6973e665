//! The debug location of an instruction, which cannot affect code generation.

use std::hash::{Hash, Hasher};

/// An index into the module's table of source locations, or unknown. Its three bytes fit in the padding of
/// [`Mods`](super::Mods).
///
/// All values compare and hash as equal, so input with debug information compiles to the same code as without.
#[derive(Clone, Copy, Debug, Default, Eq)]
pub struct SourceLine([u8; 3]);

impl SourceLine {
    /// An index that does not fit is unknown.
    pub fn new(index: usize) -> SourceLine {
        match (index as u64 + 1).to_le_bytes() {
            [low, middle, high, 0, 0, 0, 0, 0] => SourceLine([low, middle, high]),
            _ => SourceLine::default(),
        }
    }

    pub fn index(self) -> Option<usize> {
        let [low, middle, high] = self.0;
        (u32::from_le_bytes([low, middle, high, 0]) as usize).checked_sub(1)
    }

    pub fn is_known(self) -> bool {
        self.index().is_some()
    }
}

impl PartialEq for SourceLine {
    fn eq(&self, _: &SourceLine) -> bool {
        true
    }
}

impl Hash for SourceLine {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

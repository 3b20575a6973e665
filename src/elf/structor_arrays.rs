//! The arrays of constructors and destructors, which a linker concatenates from sections in priority order.

use object::elf;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum StructorArray {
    Init,
    Fini,
}

impl StructorArray {
    pub const ALL: [StructorArray; 2] = [StructorArray::Init, StructorArray::Fini];
    /// The priority of a section whose name has no suffix.
    const DEFAULT_PRIORITY: u64 = 65535;

    pub fn name(self) -> &'static str {
        match self {
            StructorArray::Init => "init_array",
            StructorArray::Fini => "fini_array",
        }
    }

    #[cfg(feature = "llvm")]
    pub fn format_section_name(self, priority: u64) -> String {
        let suffix = if priority == StructorArray::DEFAULT_PRIORITY { String::new() } else { format!(".{priority}") };
        format!(".{}{suffix}", self.name())
    }

    /// Returns the array and the priority of the section `name`.
    pub fn from_section_name(name: &str) -> Option<(StructorArray, u64)> {
        StructorArray::ALL.into_iter().find_map(|array| match name.strip_prefix('.')?.strip_prefix(array.name())? {
            "" => Some((array, StructorArray::DEFAULT_PRIORITY)),
            suffix => Some((array, suffix.strip_prefix('.')?.parse().ok()?)),
        })
    }

    /// Returns the array whose start or end the linker-defined `symbol` marks, and whether it is the end.
    pub fn from_boundary_symbol(symbol: &str) -> Option<(StructorArray, bool)> {
        StructorArray::ALL.into_iter().find_map(|array| {
            match symbol.strip_prefix("__")?.strip_prefix(array.name())? {
                "_start" => Some((array, false)),
                suffix => (suffix == "_end").then_some((array, true)),
            }
        })
    }

    pub(super) fn get_section_type(self) -> elf::SectionType {
        match self {
            StructorArray::Init => elf::SHT_INIT_ARRAY,
            StructorArray::Fini => elf::SHT_FINI_ARRAY,
        }
    }
}

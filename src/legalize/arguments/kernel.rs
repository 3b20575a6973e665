//! Lays out a kernel's kernarg segment. The argument loads and the metadata note both take their offsets from here.

use crate::error::Result;
use crate::metadata::{Argument, CodeObjectVersion, ValueKind, assign_argument_offsets, check_kernarg_size};
use crate::target::{Features, Subtarget};

const MIN_SEGMENT_ALIGN: u32 = 4;
const HIDDEN_ALIGN: u32 = 8;

/// The properties of a kernel's parameters and attributes that determine its argument layout.
pub struct KernelSignature {
    /// Each explicit argument, without its offset, and its alignment.
    pub explicit_arguments: Vec<(Argument, u32)>,
    /// Overrides the size of the hidden arguments. 0 omits them.
    pub hidden_bytes: Option<u32>,
    /// The hidden arguments that attributes declare unused.
    pub disabled_hidden_arguments: Vec<ValueKind>,
    pub uses_printf: bool,
    pub uses_dynamic_lds: bool,
}

#[derive(Clone, Debug)]
pub struct ArgumentLayout {
    /// The explicit arguments in parameter order, then the hidden arguments.
    pub arguments: Vec<Argument>,
    /// The end offset of the explicit arguments.
    pub explicit_size: u32,
    /// The offset of the implicit argument pointer from the kernarg pointer.
    pub hidden_offset: u32,
    pub size: u32,
    pub align: u32,
}

impl KernelSignature {
    /// Assigns an offset to each explicit argument, and appends the hidden arguments of `version` that are in use.
    pub fn lay_out_arguments(mut self, target: &Subtarget, version: CodeObjectVersion) -> Result<ArgumentLayout> {
        let mut align = self.explicit_arguments.iter().map(|&(_, align)| align).fold(MIN_SEGMENT_ALIGN, u32::max);
        let (mut arguments, explicit_size) = assign_argument_offsets(std::mem::take(&mut self.explicit_arguments))?;
        let hidden_offset = check_kernarg_size(explicit_size.next_multiple_of(HIDDEN_ALIGN).into())?;
        let mut end = u64::from(explicit_size);

        let (default_bytes, fields) = get_hidden_block(version);
        let hidden_bytes = self.hidden_bytes.unwrap_or(default_bytes);
        if hidden_bytes > 0 {
            end = u64::from(hidden_offset) + u64::from(hidden_bytes);
            align = align.max(HIDDEN_ALIGN);
            let mut next_free_offset = 0;
            for &(offset, size, value_kind) in fields {
                // As in LLVM, a reduced `hidden_bytes` truncates the list only in version 4.
                let is_truncated = version == CodeObjectVersion::V4 && offset + size > hidden_bytes;
                if offset >= next_free_offset && !is_truncated && self.uses_hidden_argument(value_kind, target) {
                    next_free_offset = offset + size;
                    arguments.push(Argument {
                        offset: hidden_offset + offset,
                        size,
                        value_kind,
                        ..Argument::default()
                    });
                }
            }
        }
        let size = check_kernarg_size(end.next_multiple_of(MIN_SEGMENT_ALIGN.into()))?;
        Ok(ArgumentLayout { arguments, explicit_size, hidden_offset, size, align })
    }

    fn uses_hidden_argument(&self, kind: ValueKind, target: &Subtarget) -> bool {
        match kind {
            ValueKind::HiddenPrintfBuffer => self.uses_printf,
            ValueKind::HiddenDynamicLdsSize => self.uses_dynamic_lds,
            ValueKind::HiddenPrivateBase | ValueKind::HiddenSharedBase => !target.has_features(Features::APERTURE_REGS),
            _ => !self.disabled_hidden_arguments.contains(&kind),
        }
    }
}

impl ArgumentLayout {
    /// Returns the offset in the kernarg segment of the hidden argument `kind`, if the kernel has it.
    pub fn find_offset(&self, kind: ValueKind) -> Option<u32> {
        self.arguments.iter().find(|argument| argument.value_kind == kind).map(|argument| argument.offset)
    }
}

/// Returns the offset of the hidden argument `kind` from the implicit argument pointer, if `version` has it.
pub fn find_hidden_offset(kind: ValueKind, version: CodeObjectVersion) -> Option<u32> {
    get_hidden_block(version).1.iter().find(|&&(.., field_kind)| field_kind == kind).map(|&(offset, ..)| offset)
}

/// Returns the default size of the hidden arguments, and the offset, size and kind of each. Of several with the same
/// offset, the first that is in use occupies it.
fn get_hidden_block(version: CodeObjectVersion) -> (u32, &'static [(u32, u32, ValueKind)]) {
    use ValueKind::*;
    const V4: &[(u32, u32, ValueKind)] = &[
        (0, 8, HiddenGlobalOffsetX),
        (8, 8, HiddenGlobalOffsetY),
        (16, 8, HiddenGlobalOffsetZ),
        (24, 8, HiddenPrintfBuffer),
        (24, 8, HiddenHostcallBuffer),
        (24, 8, HiddenNone),
        (32, 8, HiddenDefaultQueue),
        (32, 8, HiddenNone),
        (40, 8, HiddenCompletionAction),
        (40, 8, HiddenNone),
        (48, 8, HiddenMultigridSyncArg),
        (48, 8, HiddenNone),
    ];
    const V5: &[(u32, u32, ValueKind)] = &[
        (0, 4, HiddenBlockCountX),
        (4, 4, HiddenBlockCountY),
        (8, 4, HiddenBlockCountZ),
        (12, 2, HiddenGroupSizeX),
        (14, 2, HiddenGroupSizeY),
        (16, 2, HiddenGroupSizeZ),
        (18, 2, HiddenRemainderX),
        (20, 2, HiddenRemainderY),
        (22, 2, HiddenRemainderZ),
        (40, 8, HiddenGlobalOffsetX),
        (48, 8, HiddenGlobalOffsetY),
        (56, 8, HiddenGlobalOffsetZ),
        (64, 2, HiddenGridDims),
        (72, 8, HiddenPrintfBuffer),
        (80, 8, HiddenHostcallBuffer),
        (88, 8, HiddenMultigridSyncArg),
        (96, 8, HiddenHeapV1),
        (104, 8, HiddenDefaultQueue),
        (112, 8, HiddenCompletionAction),
        (120, 4, HiddenDynamicLdsSize),
        (192, 4, HiddenPrivateBase),
        (196, 4, HiddenSharedBase),
        (200, 8, HiddenQueuePtr),
    ];
    if version == CodeObjectVersion::V4 { (56, V4) } else { (256, V5) }
}

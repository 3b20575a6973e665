//! A kernel's arguments in the metadata note. Fields are sorted by key, as in LLVM's output.

use std::ops::Not;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// A kernel argument, and its offset in the kernarg segment.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Argument {
    /// The access qualifier of an image or a pipe in the source.
    #[serde(rename = ".access", skip_serializing_if = "Option::is_none")]
    pub access: Option<Access>,
    /// How the kernel accesses the memory that the argument points to.
    #[serde(rename = ".actual_access", skip_serializing_if = "Option::is_none")]
    pub actual_access: Option<Access>,
    /// The address space of a pointer.
    #[serde(rename = ".address_space", skip_serializing_if = "Option::is_none")]
    pub address_space: Option<AddressSpace>,
    /// Whether the source type has the qualifier `const`.
    #[serde(rename = ".is_const", default, skip_serializing_if = "Not::not")]
    pub is_const: bool,
    /// Whether the source type has the qualifier `pipe`.
    #[serde(rename = ".is_pipe", default, skip_serializing_if = "Not::not")]
    pub is_pipe: bool,
    /// Whether the source type has the qualifier `restrict`.
    #[serde(rename = ".is_restrict", default, skip_serializing_if = "Not::not")]
    pub is_restrict: bool,
    /// Whether the source type has the qualifier `volatile`.
    #[serde(rename = ".is_volatile", default, skip_serializing_if = "Not::not")]
    pub is_volatile: bool,
    /// The name in the source.
    #[serde(rename = ".name", skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The byte offset in the kernarg segment.
    #[serde(rename = ".offset")]
    pub offset: u32,
    /// The alignment of the LDS that the argument points to.
    #[serde(rename = ".pointee_align", skip_serializing_if = "Option::is_none")]
    pub pointee_align: Option<u32>,
    /// The size in bytes.
    #[serde(rename = ".size")]
    pub size: u32,
    /// The type in the source.
    #[serde(rename = ".type_name", skip_serializing_if = "Option::is_none")]
    pub type_name: Option<String>,
    /// The kind of value that the runtime must store.
    #[serde(rename = ".value_kind")]
    pub value_kind: ValueKind,
}

/// How a kernel accesses the memory that an argument points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Access {
    /// The kernel only reads the memory.
    ReadOnly,
    /// The kernel only writes the memory.
    WriteOnly,
    /// The kernel may read and write the memory.
    ReadWrite,
}

/// The address space of a pointer argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AddressSpace {
    /// A work-item's scratch.
    Private,
    /// The device's memory.
    Global,
    /// Global memory that does not change.
    Constant,
    /// A work-group's LDS.
    Local,
    /// Global, local or private memory, by a flat address.
    Generic,
    /// The global data share.
    Region,
}

/// The kind of value that an argument holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ValueKind {
    /// A copy of the value.
    #[default]
    ByValue,
    /// The address of global memory.
    GlobalBuffer,
    /// The address of LDS whose size is specified at launch.
    DynamicSharedPointer,
    /// The address of a sampler.
    Sampler,
    /// The address of an image's descriptor.
    Image,
    /// The address of an OpenCL pipe.
    Pipe,
    /// The address of an OpenCL device queue.
    Queue,
    /// Padding: the slot is unused.
    HiddenNone,
    /// The grid's offset along x.
    HiddenGlobalOffsetX,
    /// The grid's offset along y.
    HiddenGlobalOffsetY,
    /// The grid's offset along z.
    HiddenGlobalOffsetZ,
    /// The address of the buffer for `printf`.
    HiddenPrintfBuffer,
    /// The address of the buffer for calls to the host.
    HiddenHostcallBuffer,
    /// The address of the default device queue.
    HiddenDefaultQueue,
    /// The address that links enqueued kernels to their parent.
    HiddenCompletionAction,
    /// The address of the state for multi-grid synchronization.
    HiddenMultigridSyncArg,
    /// The number of full work-groups along x.
    HiddenBlockCountX,
    /// The number of full work-groups along y.
    HiddenBlockCountY,
    /// The number of full work-groups along z.
    HiddenBlockCountZ,
    /// The size of a full work-group along x.
    HiddenGroupSizeX,
    /// The size of a full work-group along y.
    HiddenGroupSizeY,
    /// The size of a full work-group along z.
    HiddenGroupSizeZ,
    /// The size of the last, partial work-group along x, or 0.
    HiddenRemainderX,
    /// The size of the last, partial work-group along y, or 0.
    HiddenRemainderY,
    /// The size of the last, partial work-group along z, or 0.
    HiddenRemainderZ,
    /// The number of the grid's dimensions.
    HiddenGridDims,
    /// The address of the heap for `malloc`.
    HiddenHeapV1,
    /// The size in bytes of the dynamic LDS.
    HiddenDynamicLdsSize,
    /// The high dword of the flat addresses of scratch memory.
    HiddenPrivateBase,
    /// The high dword of the flat addresses of LDS.
    HiddenSharedBase,
    /// The address of the HSA queue.
    HiddenQueuePtr,
    /// A kind that is newer than this list. It is treated as a hidden argument.
    #[serde(other)]
    Unknown,
}

impl ValueKind {
    /// Whether the runtime supplies the argument, and not the caller.
    pub fn is_hidden(self) -> bool {
        self >= ValueKind::HiddenNone
    }
}

/// Assigns the next aligned offset to each of `arguments`, which are paired with their alignments. Also returns the end
/// offset.
pub(crate) fn assign_argument_offsets(
    arguments: impl IntoIterator<Item = (Argument, u32)>,
) -> Result<(Vec<Argument>, u32)> {
    let (mut assigned, mut end) = (Vec::new(), 0);
    for (argument, align) in arguments {
        let offset = u64::from(end).next_multiple_of(align.into());
        end = check_kernarg_size(offset + u64::from(argument.size))?;
        assigned.push(Argument { offset: offset as u32, ..argument });
    }
    Ok((assigned, end))
}

/// Returns `size`, unless it is too large for a kernarg segment.
pub(crate) fn check_kernarg_size(size: u64) -> Result<u32> {
    let build_size_error =
        |_| Error::invalid(format!("the kernel's arguments take 2 GiB or more: at least {size} bytes"));
    i32::try_from(size).map(i32::cast_unsigned).map_err(build_size_error)
}

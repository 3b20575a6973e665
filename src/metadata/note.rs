//! The `NT_AMDGPU_METADATA` note, and its MessagePack form.
//!
//! Fields are sorted by key, because LLVM writes sorted maps and gcnc writes the same bytes.

use serde::{Deserialize, Serialize};

use super::Argument;
use crate::error::{Error, Result};

/// A version of the code object format that gcnc writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "u32", into = "u32")]
#[non_exhaustive]
pub enum CodeObjectVersion {
    /// Has 56 bytes of hidden arguments.
    V4 = 4,
    /// Has 256 bytes of hidden arguments, which include the grid's dimensions.
    V5 = 5,
    /// As version 5, on the GPUs that gcnc targets.
    #[default]
    V6 = 6,
}

impl CodeObjectVersion {
    /// The value of `amdhsa.version`.
    pub(crate) fn to_note_version(self) -> [u32; 2] {
        [1, if self == CodeObjectVersion::V4 { 1 } else { 2 }]
    }
}

impl TryFrom<u32> for CodeObjectVersion {
    type Error = Error;

    fn try_from(number: u32) -> Result<Self> {
        match number {
            4 => Ok(Self::V4),
            5 => Ok(Self::V5),
            6 => Ok(Self::V6),
            _ => Err(Error::unsupported(format!("code object version {number}; gcnc writes versions 4, 5 and 6"))),
        }
    }
}

impl From<CodeObjectVersion> for u32 {
    fn from(version: CodeObjectVersion) -> u32 {
        version as u32
    }
}

/// A code object's metadata note. Fields are named after its keys, and an absent key is `None`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Metadata {
    /// The kernels, in the order of the note.
    #[serde(rename = "amdhsa.kernels")]
    pub kernels: Vec<Kernel>,
    /// The format strings of `printf`, each as `ID:COUNT:SIZES...:FORMAT`.
    #[serde(rename = "amdhsa.printf", skip_serializing_if = "Option::is_none")]
    pub printf: Option<Vec<String>>,
    /// The triple and the target id, as in `amdgcn-amd-amdhsa--gfx900:xnack-`. From version 4.
    #[serde(rename = "amdhsa.target", skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// The note's own major and minor version.
    #[serde(rename = "amdhsa.version")]
    pub version: [u32; 2],
}

/// A kernel's launch requirements and resource usage.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Kernel {
    /// The number of AGPRs, on GPUs that have them.
    #[serde(rename = ".agpr_count", skip_serializing_if = "Option::is_none")]
    pub agpr_count: Option<u32>,
    /// The explicit arguments, and then the hidden ones.
    #[serde(rename = ".args", default)]
    pub args: Vec<Argument>,
    /// The number of work-groups in a cluster, in each dimension.
    #[serde(rename = ".cluster_dims", skip_serializing_if = "Option::is_none")]
    pub cluster_dims: Option<Vec<u32>>,
    /// The symbol by which other kernels enqueue this one.
    #[serde(rename = ".device_enqueue_symbol", skip_serializing_if = "Option::is_none")]
    pub device_enqueue_symbol: Option<String>,
    /// The bytes of LDS per work-group, excluding dynamic LDS.
    #[serde(rename = ".group_segment_fixed_size")]
    pub group_segment_fixed_size: u32,
    /// The alignment of the arguments in bytes.
    #[serde(rename = ".kernarg_segment_align")]
    pub kernarg_segment_align: u32,
    /// The size of the arguments in bytes, hidden ones included.
    #[serde(rename = ".kernarg_segment_size")]
    pub kernarg_segment_size: u32,
    /// When the runtime runs the kernel.
    #[serde(rename = ".kind", skip_serializing_if = "Option::is_none")]
    pub kind: Option<KernelKind>,
    /// The source language, such as `OpenCL C`.
    #[serde(rename = ".language", skip_serializing_if = "Option::is_none")]
    pub language: Option<String>,
    /// The source language's major and minor version.
    #[serde(rename = ".language_version", skip_serializing_if = "Option::is_none")]
    pub language_version: Option<[u32; 2]>,
    /// The maximum number of work-items in a work-group.
    #[serde(rename = ".max_flat_workgroup_size")]
    pub max_flat_workgroup_size: u32,
    /// The maximum number of work-groups along x.
    #[serde(rename = ".max_num_workgroups_x", skip_serializing_if = "Option::is_none")]
    pub max_num_workgroups_x: Option<u32>,
    /// The maximum number of work-groups along y.
    #[serde(rename = ".max_num_workgroups_y", skip_serializing_if = "Option::is_none")]
    pub max_num_workgroups_y: Option<u32>,
    /// The maximum number of work-groups along z.
    #[serde(rename = ".max_num_workgroups_z", skip_serializing_if = "Option::is_none")]
    pub max_num_workgroups_z: Option<u32>,
    /// The name, mangled as in the IR.
    #[serde(rename = ".name")]
    pub name: String,
    /// The bytes of scratch per work-item.
    #[serde(rename = ".private_segment_fixed_size")]
    pub private_segment_fixed_size: u32,
    /// The required work-group size, in each dimension.
    #[serde(rename = ".reqd_workgroup_size", skip_serializing_if = "Option::is_none")]
    pub reqd_workgroup_size: Option<Vec<u32>>,
    /// The number of SGPRs, including those reserved for VCC, flat scratch and XNACK.
    #[serde(rename = ".sgpr_count")]
    pub sgpr_count: u32,
    /// The number of stores of SGPRs to spill locations.
    #[serde(rename = ".sgpr_spill_count", skip_serializing_if = "Option::is_none")]
    pub sgpr_spill_count: Option<u32>,
    /// The name of the descriptor's symbol.
    #[serde(rename = ".symbol")]
    pub symbol: String,
    /// 1 if the grid must be a whole number of work-groups.
    #[serde(rename = ".uniform_work_group_size", skip_serializing_if = "Option::is_none")]
    pub uniform_work_group_size: Option<u32>,
    /// Whether the stack may exceed `private_segment_fixed_size`.
    #[serde(rename = ".uses_dynamic_stack", skip_serializing_if = "Option::is_none")]
    pub uses_dynamic_stack: Option<bool>,
    /// OpenCL's attribute of that name.
    #[serde(rename = ".vec_type_hint", skip_serializing_if = "Option::is_none")]
    pub vec_type_hint: Option<String>,
    /// The number of VGPRs, combined with the AGPRs as the GPU allocates them.
    #[serde(rename = ".vgpr_count")]
    pub vgpr_count: u32,
    /// The number of stores of VGPRs to spill locations.
    #[serde(rename = ".vgpr_spill_count", skip_serializing_if = "Option::is_none")]
    pub vgpr_spill_count: Option<u32>,
    /// The number of lanes in a wave.
    #[serde(rename = ".wavefront_size")]
    pub wavefront_size: u32,
    /// On RDNA, whether a work-group may span two compute units.
    #[serde(rename = ".workgroup_processor_mode", skip_serializing_if = "Option::is_none")]
    pub workgroup_processor_mode: Option<Switch>,
    /// The expected work-group size, in each dimension.
    #[serde(rename = ".workgroup_size_hint", skip_serializing_if = "Option::is_none")]
    pub workgroup_size_hint: Option<Vec<u32>>,
}

impl Kernel {
    /// Returns a kernel without arguments or resource usage.
    pub(crate) fn new(name: &str, max_flat_workgroup_size: u32, wavefront_size: u32) -> Kernel {
        Kernel {
            kernarg_segment_align: 4,
            max_flat_workgroup_size,
            name: name.to_owned(),
            symbol: format!("{name}.kd"),
            wavefront_size,
            ..Kernel::default()
        }
    }
}

/// A flag that AMDGPUUsage specifies as a boolean and LLVM writes as an integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Switch {
    /// The specified form.
    Boolean(bool),
    /// LLVM's form: 0 or 1.
    Number(u32),
}

/// When the runtime runs a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum KernelKind {
    /// When it is launched.
    Normal,
    /// After loading the code object.
    Init,
    /// Before unloading it.
    Fini,
}

/// A valid note nests 5 levels deep. The limit keeps a corrupt note from exhausting the stack.
const MAX_DEPTH: usize = 32;

impl Metadata {
    /// The target without its triple, such as `gfx900:xnack-`.
    pub fn target_id(&self) -> Option<&str> {
        Some(self.target.as_ref()?.split_once("--")?.1)
    }

    pub(crate) fn to_msgpack(&self) -> Result<Vec<u8>> {
        rmp_serde::to_vec_named(self).map_err(Error::internal)
    }

    pub(crate) fn from_msgpack(bytes: &[u8]) -> Result<Metadata> {
        let mut reader = rmp_serde::Deserializer::from_read_ref(bytes);
        reader.set_max_depth(MAX_DEPTH);
        Metadata::deserialize(&mut reader).map_err(build_note_error)
    }
}

/// The parser's `error` may quote the note, so control characters are replaced to keep it on one line.
pub(super) fn build_note_error(error: impl ToString) -> Error {
    Error::invalid(format!("invalid metadata note: {}", error.to_string().replace(char::is_control, " ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn error_names_the_missing_key() {
        let note = Metadata { kernels: vec![Kernel::default()], ..Metadata::default() };
        let mut bytes = note.to_msgpack().unwrap();
        assert_eq!(Metadata::from_msgpack(&bytes).unwrap(), note);

        let key_offset = bytes.windows(11).position(|window| window == b".sgpr_count").unwrap();
        bytes[key_offset + 1] = b'x';
        let message = Metadata::from_msgpack(&bytes).unwrap_err().to_string();
        assert_eq!(message, "invalid metadata note: missing field `.sgpr_count`");
    }
}

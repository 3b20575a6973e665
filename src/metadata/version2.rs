//! The YAML note of code object version 2: parses it, and prints any note in its `CodeProps` format.

use std::fmt::Write;

use serde::Deserialize;

use super::{Argument, Kernel, Metadata, ValueKind, assign_argument_offsets, yaml};
use crate::error::Result;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct V2Note {
    version: [u32; 2],
    printf: Option<Vec<String>>,
    #[serde(default)]
    kernels: Vec<V2Kernel>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct V2Kernel {
    name: String,
    symbol_name: String,
    language: Option<String>,
    language_version: Option<[u32; 2]>,
    #[serde(default)]
    attrs: V2Attributes,
    #[serde(default)]
    args: Vec<V2Argument>,
    code_props: CodeProps,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct V2Attributes {
    reqd_work_group_size: Option<Vec<u32>>,
    work_group_size_hint: Option<Vec<u32>>,
    vec_type_hint: Option<String>,
    runtime_handle: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct V2Argument {
    name: Option<String>,
    type_name: Option<String>,
    size: u32,
    align: u32,
    value_kind: String,
    pointee_align: Option<u32>,
    addr_space_qual: String,
    acc_qual: String,
    actual_acc_qual: String,
    is_const: bool,
    is_restrict: bool,
    is_volatile: bool,
    is_pipe: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct CodeProps {
    kernarg_segment_size: u32,
    group_segment_fixed_size: u32,
    private_segment_fixed_size: u32,
    kernarg_segment_align: u32,
    wavefront_size: u32,
    #[serde(rename = "NumSGPRs", default)]
    num_sgprs: u32,
    #[serde(rename = "NumVGPRs", default)]
    num_vgprs: u32,
    #[serde(default)]
    max_flat_work_group_size: u32,
    is_dynamic_call_stack: Option<bool>,
    #[serde(rename = "NumSpilledSGPRs", default)]
    num_spilled_sgprs: u32,
    #[serde(rename = "NumSpilledVGPRs", default)]
    num_spilled_vgprs: u32,
}

impl Metadata {
    pub(crate) fn from_version2(text: &str) -> Result<Metadata> {
        let V2Note { version, printf, kernels } = yaml::parse_yaml(text)?;
        let kernels = kernels.into_iter().map(V2Kernel::into_kernel).collect::<Result<_>>()?;
        Ok(Metadata { kernels, printf, target: None, version })
    }
}

impl V2Kernel {
    fn into_kernel(self) -> Result<Kernel> {
        // Version 2 lists hidden arguments explicitly, and has alignments instead of offsets.
        let (args, _) = assign_argument_offsets(self.args.into_iter().map(V2Argument::into_argument))?;
        let props = self.code_props;
        Ok(Kernel {
            args,
            device_enqueue_symbol: self.attrs.runtime_handle,
            group_segment_fixed_size: props.group_segment_fixed_size,
            kernarg_segment_align: props.kernarg_segment_align,
            kernarg_segment_size: props.kernarg_segment_size,
            language: self.language,
            language_version: self.language_version,
            private_segment_fixed_size: props.private_segment_fixed_size,
            reqd_workgroup_size: self.attrs.reqd_work_group_size,
            sgpr_count: props.num_sgprs,
            sgpr_spill_count: Some(props.num_spilled_sgprs),
            symbol: self.symbol_name,
            uses_dynamic_stack: props.is_dynamic_call_stack,
            vec_type_hint: self.attrs.vec_type_hint,
            vgpr_count: props.num_vgprs,
            vgpr_spill_count: Some(props.num_spilled_vgprs),
            workgroup_size_hint: self.attrs.work_group_size_hint,
            ..Kernel::new(&self.name, props.max_flat_work_group_size, props.wavefront_size)
        })
    }
}

impl V2Argument {
    fn into_argument(self) -> (Argument, u32) {
        let argument = Argument {
            access: parse_pascal_case(&self.acc_qual),
            actual_access: parse_pascal_case(&self.actual_acc_qual),
            address_space: parse_pascal_case(&self.addr_space_qual),
            is_const: self.is_const,
            is_pipe: self.is_pipe,
            is_restrict: self.is_restrict,
            is_volatile: self.is_volatile,
            name: self.name,
            offset: 0,
            pointee_align: self.pointee_align,
            size: self.size,
            type_name: self.type_name,
            value_kind: parse_pascal_case(&self.value_kind.replace("MultiGrid", "Multigrid"))
                .unwrap_or(ValueKind::Unknown),
        };
        (argument, self.align.max(1))
    }
}

/// Parses a version 2 `name` such as `ReadOnly` as the value that later versions call `read_only`.
fn parse_pascal_case<T: for<'a> Deserialize<'a>>(name: &str) -> Option<T> {
    serde_json::from_value(heck::ToSnakeCase::to_snake_case(name).into()).ok()
}

/// Formats the `CodeProps` of `kernels`, each paired with whether XNACK is enabled. As in version 2, an optional field
/// that is zero is omitted.
pub fn format_code_props<'a>(kernels: impl Iterator<Item = (&'a Kernel, bool)>) -> String {
    let mut entries = String::new();
    for (kernel, xnack) in kernels {
        let (name, symbol) = (yaml::quote_scalar(&kernel.name), yaml::quote_scalar(&format!("{}@kd", kernel.name)));
        let _ = writeln!(entries, "  - Name:            {name}\n    SymbolName:      {symbol}\n    CodeProps:");
        let format_required = |number: u32| Some(number.to_string());
        let format_optional = |number: u32| format_required(number).filter(|_| number > 0);
        let format_flag = |is_set: bool| is_set.then(|| "true".to_owned());
        for (key, value) in [
            ("KernargSegmentSize:", format_required(kernel.kernarg_segment_size)),
            ("GroupSegmentFixedSize:", format_required(kernel.group_segment_fixed_size)),
            ("PrivateSegmentFixedSize:", format_required(kernel.private_segment_fixed_size)),
            ("KernargSegmentAlign:", format_required(kernel.kernarg_segment_align)),
            ("WavefrontSize:", format_required(kernel.wavefront_size)),
            ("NumSGPRs:", format_optional(kernel.sgpr_count)),
            ("NumVGPRs:", format_optional(kernel.vgpr_count)),
            ("MaxFlatWorkGroupSize:", format_optional(kernel.max_flat_workgroup_size)),
            ("IsDynamicCallStack:", format_flag(kernel.uses_dynamic_stack == Some(true))),
            ("IsXNACKEnabled:", format_flag(xnack)),
            ("NumSpilledSGPRs:", kernel.sgpr_spill_count.and_then(format_optional)),
            ("NumSpilledVGPRs:", kernel.vgpr_spill_count.and_then(format_optional)),
        ] {
            if let Some(value) = value {
                let _ = writeln!(entries, "      {key:16} {value}");
            }
        }
    }
    let heading = if entries.is_empty() { "" } else { "Kernels:\n" };
    format!("---\nVersion:         [ 1, 0 ]\n{heading}{entries}...\n")
}

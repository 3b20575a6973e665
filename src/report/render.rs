//! Renders a [`Report`] as a table, JSON, YAML or `CodeProps`, and parses the JSON.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::table::{escape_control_characters, format_optional, render_rows};
use super::{KernelReport, OccupancyLimiter, Report};
use crate::error::{Error, Result};
use crate::metadata::{self, Kernel};

/// The version of the JSON and YAML formats.
const FORMAT_VERSION: u32 = 1;

/// A format in which a [`Report`] can be rendered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReportFormat {
    /// A line for each kernel.
    Table,
    /// Every key of the note. [`Report::from_json`] parses it.
    Json,
    /// The same data as the JSON.
    Yaml,
    /// The `CodeProps` of code object version 2.
    CodeProps,
}

#[derive(Serialize, Deserialize)]
struct SavedReport {
    version: u32,
    #[serde(default)]
    kernels: Vec<Value>,
}

/// The keys of a saved kernel that are neither in the note nor always derivable from it.
#[derive(Deserialize)]
struct SavedKernel {
    file: String,
    gpu: String,
    occupancy: Option<u32>,
}

impl Report {
    /// Parses the output of [`ReportFormat::Json`].
    pub fn from_json(text: &[u8]) -> Result<Report> {
        let convert_error = |error: serde_json::Error| {
            Error::invalid(format!("bad report: {}", escape_control_characters(&error.to_string())))
        };
        let SavedReport { version, kernels } = serde_json::from_slice(text).map_err(convert_error)?;
        if version != FORMAT_VERSION {
            return Err(Error::unsupported(format!(
                "a report of version {version}; gcnc reads version {FORMAT_VERSION}"
            )));
        }
        let kernels = kernels.into_iter().map(deserialize_kernel).collect::<Result<_, _>>();
        Ok(Report { kernels: kernels.map_err(convert_error)? })
    }

    /// Renders the report as text in `format`.
    pub fn render(&self, format: ReportFormat) -> Result<String> {
        let create_saved_report = || {
            let kernels = self.kernels.iter().map(serialize_kernel).collect::<Result<_, _>>();
            kernels.map(|kernels| SavedReport { version: FORMAT_VERSION, kernels }).map_err(Error::internal)
        };
        Ok(match format {
            ReportFormat::Table => render_tables(&self.kernels),
            ReportFormat::Json => {
                serde_json::to_string_pretty(&create_saved_report()?).map_err(Error::internal)? + "\n"
            }
            ReportFormat::Yaml => serde_saphyr::to_string(&create_saved_report()?).map_err(Error::internal)?,
            ReportFormat::CodeProps => metadata::format_code_props(
                self.kernels.iter().map(|kernel| (&kernel.metadata, kernel.gpu.contains(":xnack+"))),
            ),
        })
    }
}

/// Renders a table for each file.
fn render_tables(kernels: &[KernelReport]) -> String {
    const HEADINGS: &str = "GPU,SGPRs,VGPRs,AGPRs,S-spills,V-spills,Scratch,LDS,Waves,Limit,Next wave,Kernel";
    let files: Vec<_> = kernels.chunk_by(|a, b| a.file == b.file).collect();
    let sections = files.iter().map(|kernels| {
        let headings = HEADINGS.split(',').map(String::from).collect();
        let rows: Vec<_> = [headings].into_iter().chain(kernels.iter().map(format_row)).collect();
        let title = if files.len() > 1 { escape_control_characters(&kernels[0].file) + ":\n" } else { String::new() };
        title + &render_rows(&rows)
    });
    if files.is_empty() { "no kernels\n".to_owned() } else { sections.collect::<Vec<_>>().join("\n") }
}

fn format_row(kernel: &KernelReport) -> Vec<String> {
    let metadata = &kernel.metadata;
    let dynamic_stack_marker = if metadata.uses_dynamic_stack == Some(true) { "+" } else { "" };
    vec![
        kernel.gpu.clone(),
        metadata.sgpr_count.to_string(),
        metadata.vgpr_count.to_string(),
        format_optional(metadata.agpr_count),
        format_optional(metadata.sgpr_spill_count),
        format_optional(metadata.vgpr_spill_count),
        format!("{}{dynamic_stack_marker}", metadata.private_segment_fixed_size),
        metadata.group_segment_fixed_size.to_string(),
        format_optional(kernel.occupancy),
        format_optional(kernel.occupancy_limit.map(get_limiter_name)),
        format_optional(kernel.next_wave),
        kernel.demangle_name(),
    ]
}

fn get_limiter_name(limiter: OccupancyLimiter) -> &'static str {
    match limiter {
        OccupancyLimiter::WaveSlots => "none",
        OccupancyLimiter::GroupSize => "group-size",
        OccupancyLimiter::Lds => "lds",
        OccupancyLimiter::Vgprs => "vgprs",
        OccupancyLimiter::Sgprs => "sgprs",
    }
}

fn serialize_kernel(kernel: &KernelReport) -> serde_json::Result<Value> {
    let mut value = rename_keys(serde_json::to_value(&kernel.metadata)?, &|key| key.trim_start_matches('.').to_owned());
    value["file"] = kernel.file.as_str().into();
    value["gpu"] = kernel.gpu.as_str().into();
    value["demangled_name"] = kernel.demangle_name().into();
    value["occupancy"] = kernel.occupancy.into();
    value["occupancy_limit"] = kernel.occupancy_limit.map(get_limiter_name).into();
    value["next_wave"] = serde_json::to_value(kernel.next_wave)?;
    Ok(value)
}

fn deserialize_kernel(value: Value) -> serde_json::Result<KernelReport> {
    let SavedKernel { file, gpu, occupancy } = SavedKernel::deserialize(&value)?;
    let kernel = KernelReport::new(file, gpu, Kernel::deserialize(rename_keys(value, &|key| format!(".{key}")))?);
    // The saved occupancy may come from another release's formula, so the recomputed one takes precedence.
    Ok(KernelReport { occupancy: kernel.occupancy.or(occupancy), ..kernel })
}

/// Applies `rename` to the keys of every object in `value`, at any depth.
fn rename_keys(value: Value, rename: &impl Fn(&str) -> String) -> Value {
    match value {
        Value::Object(map) => {
            map.into_iter().map(|(key, item)| (rename(&key), rename_keys(item, rename))).collect::<Map<_, _>>().into()
        }
        Value::Array(items) => items.into_iter().map(|item| rename_keys(item, rename)).collect(),
        scalar => scalar,
    }
}

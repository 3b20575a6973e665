//! Reads a code object's note, kernel descriptors and instructions with LLVM's tools, independently of gcnc.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::workspace;

/// The resource fields of one kernel in the metadata note.
#[derive(Clone, Debug, Default)]
pub struct KernelMetadata {
    pub sgpr_count: u32,
    pub vgpr_count: u32,
    pub agpr_count: u32,
    pub sgpr_spill_count: u32,
    pub vgpr_spill_count: u32,
    pub lds_size: u32,
    pub scratch_size: u32,
}

/// The resources that a kernel descriptor requests from the hardware.
#[derive(Clone, Debug)]
pub struct KernelDescriptor {
    pub lds_size: u32,
    pub scratch_size: u32,
    pub vgpr_block_count: u32,
    pub sgpr_block_count: u32,
}

/// The instructions of each function, by name.
pub type Disassembly = HashMap<String, Vec<String>>;

/// Whether VGPRs and AGPRs are allocated from one register file.
pub fn has_unified_register_file(gpu: &str) -> bool {
    matches!(gpu, "gfx90a" | "gfx942" | "gfx950")
}

/// Whether `gpu` has MFMA instructions and AGPRs.
pub fn has_matrix_cores(gpu: &str) -> bool {
    gpu == "gfx908" || has_unified_register_file(gpu)
}

fn run_llvm_tool(name: &str, flags: &[&str], object_path: &Path) -> Result<String> {
    let (shell, tool) = (Shell::new()?, workspace::find_llvm_tool(name)?);
    Ok(cmd!(shell, "{tool} {flags...} {object_path}").read()?)
}

/// Returns the metadata note as the YAML that `llvm-readelf` prints, or an empty string if there is no note.
pub fn read_note(object_path: &Path) -> Result<String> {
    let output = run_llvm_tool("llvm-readelf", &["--notes"], object_path)?;
    Ok(output.find("amdhsa.").map_or("", |start| &output[start..]).to_owned())
}

pub fn read_kernel_metadata(object_path: &Path) -> Result<BTreeMap<String, KernelMetadata>> {
    parse_kernel_metadata(&read_note(object_path)?)
}

/// Returns the metadata of each kernel in `note`, by kernel name.
pub fn parse_kernel_metadata(note: &str) -> Result<BTreeMap<String, KernelMetadata>> {
    let parse_entry = |entry: &str| {
        let entry = format!("    .{entry}");
        // The fields of arguments are indented further.
        let fields: HashMap<_, _> =
            entry.lines().filter_map(|line| line.strip_prefix("    .")?.split_once(':')).collect();
        let name = fields.get("name").context("a kernel in the note has no .name")?.trim();
        let parse_field = |key| {
            let value = fields.get(key).and_then(|value| value.trim().parse().ok());
            value.with_context(|| format!("the note has no integer .{key} for {name}"))
        };
        let metadata = KernelMetadata {
            sgpr_count: parse_field("sgpr_count")?,
            vgpr_count: parse_field("vgpr_count")?,
            agpr_count: parse_field("agpr_count").unwrap_or(0),
            sgpr_spill_count: parse_field("sgpr_spill_count")?,
            vgpr_spill_count: parse_field("vgpr_spill_count")?,
            lds_size: parse_field("group_segment_fixed_size")?,
            scratch_size: parse_field("private_segment_fixed_size")?,
        };
        Ok((name.to_owned(), metadata))
    };
    note.split("\n  - .").skip(1).map(parse_entry).collect()
}

/// Returns the descriptor of each kernel in a relocatable object, by kernel name.
pub fn read_kernel_descriptors(object_path: &Path) -> Result<HashMap<String, KernelDescriptor>> {
    let (tables, bytes) = (run_llvm_tool("llvm-readelf", &["-SsW"], object_path)?, fs::read(object_path)?);
    let sections = regex!(r"\[ *(\d+)\] \S+ +PROGBITS +\w+ (\w+)").captures_iter(&tables);
    let section_offsets: HashMap<_, _> = sections.map(|row| row.extract().1.into()).collect();
    let read_descriptor = |symbol: regex_lite::Captures| {
        let (_, [value, section_index, name]) = symbol.extract();
        let section_offset =
            section_offsets.get(section_index).with_context(|| format!("{name}.kd is not in a data section"))?;
        let start = usize::from_str_radix(section_offset, 16)? + usize::from_str_radix(value, 16)?;
        let dwords = bytes.get(start..start + 64).with_context(|| format!("{name}.kd is truncated"))?.as_chunks().0;
        let [lds_size, scratch_size, rsrc1] = [0, 1, 12].map(|index| u32::from_le_bytes(dwords[index]));
        let (vgpr_block_count, sgpr_block_count) = ((rsrc1 & 63) + 1, (rsrc1 >> 6 & 15) + 1);
        Ok((name.to_owned(), KernelDescriptor { lds_size, scratch_size, vgpr_block_count, sgpr_block_count }))
    };
    regex!(r"(?m)^ *\d+: (\w+) .* (\d+) (\S+)\.kd$").captures_iter(&tables).map(read_descriptor).collect()
}

/// Disassembles every function, without the padding at its end.
pub fn disassemble_functions(object_path: &Path) -> Result<Disassembly> {
    let mut functions: Vec<(String, Vec<String>)> = Vec::new();
    for line in run_llvm_tool("llvm-objdump", &["-d", "--no-leading-addr"], object_path)?.lines() {
        if let Some(name) = line.strip_prefix('<').and_then(|rest| rest.strip_suffix(">:")) {
            functions.push((name.to_owned(), Vec::new()));
        } else if let Some((_, body)) = functions.last_mut().filter(|_| line.starts_with('\t') && line.trim() != "...")
        {
            body.push(line.split("//").next().unwrap_or_default().trim().to_owned());
        }
    }
    for (_, body) in &mut functions {
        while body.pop_if(|last| last.starts_with("s_nop") || last.starts_with("s_code_end")).is_some() {}
    }
    Ok(functions.into_iter().collect())
}

/// Extracts each kernel's instructions from `assembly`. This serves gfx7, which LLVM cannot disassemble.
pub fn parse_assembly(assembly: &str, is_kernel: impl Fn(&str) -> bool) -> Disassembly {
    let mut functions: Vec<(String, Vec<String>)> = Vec::new();
    for line in assembly.lines().map(|line| line.split(';').next().unwrap_or_default().trim()) {
        if let Some(name) = line.strip_suffix(':').map(|label| label.trim_matches('"')).filter(|name| is_kernel(name)) {
            functions.push((name.to_owned(), Vec::new()));
        } else if let Some((_, body)) = functions.last_mut()
            && regex!(r"^(s|v|ds|buffer|flat)_\w+( |$)").is_match(line)
        {
            body.push(line.to_owned());
        }
    }
    functions.into_iter().collect()
}

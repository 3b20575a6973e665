//! Measures `llc` as a variant. Its spill code is counted from the comments in its assembly.

use std::io::{self, Seek, Write};
use std::path::Path;
use std::process::Command;

use super::SweepCase;
use super::row::{RowStatus, SweepRow};
use crate::codegen::limits::get_vgpr_attribute_scale;
use crate::elf::CodeObject;
use crate::error::{Error, Result};
#[cfg(feature = "llvm")]
use crate::frontend::inject_limits;
use crate::mir::get_loop_weight;
use crate::options::Options;
use crate::regalloc::{SpillAction, SpillStats};
use crate::target::{Bank, Subtarget};

/// The output of `llc` for one input under one pair of limits.
#[derive(Clone)]
pub enum BaselineOutput {
    Compiled { assembly: String, object: Vec<u8> },
    Failed { message: String },
}

impl SweepCase<'_> {
    pub(super) fn measure_baseline(&self, llc_path: &Path, options: &Options) -> Result<SweepRow> {
        let mut row = SweepRow { heuristic: SweepRow::BASELINE_NAME.to_owned(), ..self.create_empty_row() };
        let (assembly, object) = match self.baseline_output.get_or_init(|| self.compile_with_llc(llc_path, options)) {
            Ok(BaselineOutput::Compiled { assembly, object }) => (assembly, object),
            Ok(BaselineOutput::Failed { message }) => return Ok(row.with_status(RowStatus::Failed, message)),
            Err(error) => return Err(error.clone()),
        };
        let note = CodeObject::parse(object)?.read_metadata()?;
        let metadata = note.kernels.iter().find(|metadata| metadata.name == row.kernel);
        let Some(metadata) = metadata.filter(|_| find_listing(assembly, &row.kernel).is_some()) else {
            return Ok(row.with_status(RowStatus::Failed, "the kernel is not in llc's output"));
        };
        row.set_resources(metadata, self.kernel.target());
        let listings: Vec<_> =
            self.kernel.iter_reachable_names().filter_map(|name| find_listing(assembly, name)).collect();
        let mut stats = SpillStats::default();
        listings.iter().for_each(|listing| stats.merge_from(&count_spill_code(listing)));
        row.set_spill_stats(&stats, &[SpillAction::Store, SpillAction::Reload]);
        let parse_code_size = |line: &str| line.strip_prefix("; codeLenInByte = ")?.parse::<u64>().ok();
        row.code_bytes = listings.iter().map(|listing| listing.lines().find_map(parse_code_size)).sum();
        let limits = self.get_effective_limits();
        if metadata.sgpr_count > limits.sgprs || metadata.vgpr_count > limits.vgprs {
            return Ok(row.with_status(RowStatus::Impossible, "llc exceeded the limit"));
        }
        self.run_launches(row, || Ok(object.clone()))
    }

    fn compile_with_llc(&self, llc_path: &Path, options: &Options) -> Result<BaselineOutput> {
        let target = self.kernel.target();
        let [sgprs, vgprs] = [[self.limits.0, options.max_sgprs], [self.limits.1, options.max_vgprs]]
            .map(|limits| limits.into_iter().flatten().min());
        let vgprs = vgprs.map(|limit| limit / get_vgpr_attribute_scale(target));
        let attributes = [("amdgpu-num-sgpr", sgprs), ("amdgpu-num-vgpr", vgprs)];
        let attributes: Vec<_> = attributes.into_iter().filter_map(|(key, limit)| Some((key, limit?))).collect();
        let module = inject_limits(&self.input.source, &self.input.name, options, &attributes)?;
        // A target id has `xnack+` where `-mattr` has `+xnack`.
        let move_sign = |feature: &str| format!("{1}{0}", &feature[..feature.len() - 1], &feature[feature.len() - 1..]);
        let features: Vec<_> = target.to_string().split(':').skip(1).map(move_sign).collect();
        let version = u32::from(options.code_object_version);
        let version_flag =
            options.require_code_object_version.then(|| format!("--amdhsa-code-object-version={version}"));
        let run_llc = |file_type: &str| {
            let mut input = tempfile::tempfile()?;
            input.write_all(&module)?;
            input.rewind()?;
            Command::new(llc_path)
                .args([format!("-mtriple={}", Subtarget::TRIPLE), format!("-mcpu={}", target.name())])
                .args([format!("-mattr={}", features.join(",")), format!("-filetype={file_type}")])
                .args(options.contract_floats.then_some("-fp-contract=fast"))
                .args(options.split_fmuladd.then_some("-fp-contract=off"))
                .args(&version_flag)
                .stdin(input)
                .output()
        };
        let convert_error = |error: io::Error| Error::invalid(format!("cannot run {}: {error}", llc_path.display()));
        let (assembly, object) = (run_llc("asm").map_err(convert_error)?, run_llc("obj").map_err(convert_error)?);
        if let Some(failed) = [&assembly, &object].iter().find(|output| !output.status.success()) {
            let stderr = String::from_utf8_lossy(&failed.stderr);
            let line = stderr.lines().find(|line| line.contains("error")).or(stderr.lines().next());
            return Ok(BaselineOutput::Failed {
                message: line.map_or_else(|| failed.status.to_string(), str::to_owned),
            });
        }
        Ok(BaselineOutput::Compiled {
            assembly: String::from_utf8_lossy(&assembly.stdout).into(),
            object: object.stdout,
        })
    }
}

#[cfg(not(feature = "llvm"))]
fn inject_limits(_: &[u8], _: &str, _: &Options, _: &[(&str, u32)]) -> Result<Vec<u8>> {
    Err(Error::unsupported("a baseline, in a build without the `llvm` feature"))
}

fn find_listing<'a>(assembly: &'a str, function_name: &str) -> Option<&'a str> {
    assembly.split("; -- Begin function ").skip(1).find(|listing| listing.lines().next() == Some(function_name))
}

fn count_spill_code(listing: &str) -> SpillStats {
    use SpillAction::{Reload, Store};
    let lane_vgprs: Vec<String> = (listing.lines())
        .filter_map(|line| line.strip_suffix(" : SGPR spill to VGPR lane")?.rsplit_once("$vgpr"))
        .map(|(_, number)| format!("v{number}"))
        .collect();
    let is_lane_vgpr = |name: &str| lane_vgprs.iter().any(|lane_vgpr| lane_vgpr == name);
    let (mut stats, mut weight) = (SpillStats::default(), 1);
    for line in listing.lines() {
        let (code, comment) = line.split_once(';').unwrap_or((line, ""));
        if code.starts_with(".LBB") || comment.starts_with(" %bb.") {
            weight = 1;
        }
        if comment.contains("in Loop: ") || comment.contains("Loop Header: ") {
            weight =
                get_loop_weight(comment.rsplit_once("Depth=").and_then(|(_, depth)| depth.parse().ok()).unwrap_or(0));
        }
        if let Some((bytes, kind)) = comment.trim().split_once("-byte Folded ") {
            let dwords = bytes.parse::<u64>().unwrap_or(0).div_ceil(4);
            stats.add_dwords(if kind.starts_with("Spill") { Store } else { Reload }, Bank::Vgpr, dwords, weight);
            stats.scratch.add_weighted(dwords, weight);
            continue;
        }
        let tokens: Vec<&str> = code.split([' ', '\t', ',']).filter(|token| !token.is_empty()).collect();
        let is_spill = comment.contains("Reload Reuse");
        match tokens[..] {
            ["v_writelane_b32", vgpr, ..] if is_lane_vgpr(vgpr) => stats.add_dwords(Store, Bank::Sgpr, 1, weight),
            ["v_readlane_b32", _, vgpr, ..] if is_lane_vgpr(vgpr) => stats.add_dwords(Reload, Bank::Sgpr, 1, weight),
            ["v_accvgpr_write_b32", ..] if is_spill => stats.add_dwords(Store, Bank::Vgpr, 1, weight),
            ["v_accvgpr_read_b32", ..] if is_spill => stats.add_dwords(Reload, Bank::Vgpr, 1, weight),
            _ => {}
        }
    }
    stats
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spill_code_is_weighted_by_loop_depth() {
        let stats = count_spill_code(
            "; %bb.0:
             ; implicit-def: $vgpr9 : SGPR spill to VGPR lane
             v_writelane_b32 v9, s4, 0
             scratch_store_dwordx2 off, v[0:1], off ; 8-byte Folded Spill\n\
             .LBB0_2: ; %inner
             ;   Parent Loop BB0_1 Depth=1
             ; =>  This Inner Loop Header: Depth=2
             v_readlane_b32 s4, v9, 0
             v_readlane_b32 s5, v2, 0
             ; %bb.3: ;   in Loop: Header=BB0_1 Depth=1
             scratch_load_dword v0, off, off ; 4-byte Folded Reload
             ; %bb.4:
             scratch_load_dword v1, off, off offset:4 ; 4-byte Folded Reload",
        );
        let get_weighted_counts =
            |bank| [SpillAction::Store, SpillAction::Reload].map(|action| stats.get_count(action, bank).weighted);
        assert_eq!([get_weighted_counts(Bank::Sgpr), get_weighted_counts(Bank::Vgpr)], [[1, 64], [2, 9]]);
        assert_eq!(stats.compute_cost(), 65 + 8 * 11);
    }
}

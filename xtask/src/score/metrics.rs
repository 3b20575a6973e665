//! Static metrics of a compiled kernel, and the consistency of its code, note and descriptor.

use crate::code_object::{KernelDescriptor, KernelMetadata, has_unified_register_file};

const TRAP_HANDLER_SGPR_COUNT: u32 = 16;

pub const METRIC_NAMES: [&str; 8] = [
    "instructions",
    "sgpr_count",
    "vgpr_count",
    "waves",
    "sgpr_spill_count",
    "vgpr_spill_count",
    "lane_moves",
    "scratch_dwords",
];

/// One value for each of [`METRIC_NAMES`].
pub type Metrics = [u64; METRIC_NAMES.len()];

pub struct CompiledKernel<'a> {
    pub gpu: &'a str,
    pub metadata: KernelMetadata,
    pub descriptor: KernelDescriptor,
    pub instructions: Vec<String>,
}

impl CompiledKernel<'_> {
    pub fn compute_metrics(&self) -> Metrics {
        let KernelMetadata { sgpr_count, vgpr_count, sgpr_spill_count, vgpr_spill_count, .. } = self.metadata;
        let is_lane_move = |line: &&String| line.starts_with("v_readlane") || line.starts_with("v_writelane");
        [
            self.instructions.len() as u64,
            sgpr_count.into(),
            vgpr_count.into(),
            self.compute_occupancy().into(),
            sgpr_spill_count.into(),
            vgpr_spill_count.into(),
            self.instructions.iter().filter(is_lane_move).count() as u64,
            self.count_scratch_dwords(),
        ]
    }

    /// Returns the waves per SIMD that the register counts allow.
    pub fn compute_occupancy(&self) -> u32 {
        let (max_waves, vgpr_file_size, vgpr_granule) =
            if has_unified_register_file(self.gpu) { (8, 512, 8) } else { (10, 256, 4) };
        let (sgpr_file_size, sgpr_granule) = if self.gpu.starts_with("gfx7") { (512, 8) } else { (800, 16) };
        let allocated_sgprs = self.metadata.sgpr_count.max(1).next_multiple_of(sgpr_granule) + TRAP_HANDLER_SGPR_COUNT;
        let allocated_vgprs = self.metadata.vgpr_count.max(1).next_multiple_of(vgpr_granule);
        (sgpr_file_size / allocated_sgprs).min(vgpr_file_size / allocated_vgprs).min(max_waves)
    }

    /// Counts the dwords that scratch loads and stores move, for both spills and private arrays.
    fn count_scratch_dwords(&self) -> u64 {
        // gfx942 has architected flat scratch, so its buffer instructions access global memory.
        let uses_scratch =
            |line: &&String| line.starts_with("scratch_") || line.starts_with("buffer_") && self.gpu != "gfx942";
        let access = regex!(r"^[a-z]+_(?:load|store)_[a-z]+?(?:x(\d))?(?:_d16\w*)? ");
        let accesses = self.instructions.iter().filter(uses_scratch).filter_map(|line| access.captures(line));
        accesses.map(|access| access.get(1).and_then(|width| width.as_str().parse().ok()).unwrap_or(1)).sum()
    }

    /// Returns one more than the highest SGPR, VGPR and AGPR that the instructions name.
    fn count_used_registers(&self) -> [u32; 3] {
        let mut counts = [0; 3];
        let operands = self.instructions.iter().filter_map(|line| Some(line.split_once(' ')?.1));
        for register in operands.flat_map(|text| regex!(r"\b([sva])(?:\[\d+:)?(\d+)\b").captures_iter(text)) {
            let bank = "sva".find(&register[1]).expect("the pattern matches only these banks");
            counts[bank] = counts[bank].max(register[2].parse().map_or(u32::MAX / 4, |index: u32| index + 1));
        }
        counts
    }

    /// Returns the number of SGPRs that VCC, the XNACK mask and the flat scratch base add.
    fn count_special_sgprs(&self) -> u32 {
        let uses_register = |name| self.instructions.iter().any(|line| line.contains(name));
        if self.gpu == "gfx942" || uses_register("flat_scratch") {
            if self.gpu.starts_with("gfx7") { 4 } else { 6 }
        } else if self.gpu.starts_with("gfx9") {
            // XNACK may be enabled.
            4
        } else {
            2 * u32::from(uses_register("vcc"))
        }
    }

    /// Checks that the code decodes, the note covers the registers in use, and the descriptor covers the note.
    pub fn check_consistency(&self) -> Result<(), String> {
        let is_undecoded =
            |line: &&String| [".long", ".byte", "<unknown>"].iter().any(|prefix| line.starts_with(prefix));
        if let Some(line) = self.instructions.iter().find(is_undecoded) {
            return Err(format!("LLVM cannot decode '{line}'"));
        }
        let (CompiledKernel { metadata, descriptor, .. }, is_unified) = (self, has_unified_register_file(self.gpu));
        let [sgprs, vgprs, agprs] = self.count_used_registers();
        let vgprs = if is_unified && agprs > 0 { vgprs.next_multiple_of(4) + agprs } else { vgprs };
        let register_counts = [
            ("sgpr_count", metadata.sgpr_count, sgprs + self.count_special_sgprs(), 8 * descriptor.sgpr_block_count),
            ("vgpr_count", metadata.vgpr_count, vgprs, if is_unified { 8 } else { 4 } * descriptor.vgpr_block_count),
            ("agpr_count", metadata.agpr_count, agprs, u32::MAX),
        ];
        for (field, declared, used, allocated) in register_counts {
            if declared < used {
                return Err(format!(".{field} is {declared}, but the code uses {used}"));
            }
            if declared > allocated {
                return Err(format!(".{field} is {declared}, but the descriptor allocates {allocated}"));
            }
        }
        let segment_sizes = [
            ("LDS", metadata.lds_size, descriptor.lds_size),
            ("scratch", metadata.scratch_size, descriptor.scratch_size),
        ];
        match segment_sizes.into_iter().find(|(_, declared, allocated)| declared != allocated) {
            Some((segment, declared, allocated)) => {
                Err(format!("the {segment} size is {declared} in the note, but {allocated} in the descriptor"))
            }
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_kernel() -> CompiledKernel<'static> {
        let instructions = [
            "buffer_load_dwordx4 v[4:7], off, s[0:3], 0",
            "v_readlane_b32 s11, v1, 0",
            "buffer_store_byte v0, off, s[0:3], 0",
        ];
        CompiledKernel {
            gpu: "gfx900",
            metadata: KernelMetadata { sgpr_count: 16, vgpr_count: 8, ..Default::default() },
            descriptor: KernelDescriptor { lds_size: 0, scratch_size: 0, vgpr_block_count: 2, sgpr_block_count: 2 },
            instructions: instructions.map(String::from).to_vec(),
        }
    }

    #[test]
    fn metrics_count_lane_moves_and_scratch_dwords() {
        assert_eq!(create_kernel().compute_metrics(), [3, 16, 8, 10, 0, 0, 1, 5]);
    }

    #[test]
    fn each_inconsistency_is_detected() {
        assert_eq!(create_kernel().check_consistency(), Ok(()));
        let corruptions: [fn(&mut CompiledKernel); 8] = [
            |kernel| kernel.instructions.push(".long 0xffffffff".into()),
            |kernel| kernel.instructions.push("v_accvgpr_read_b32 v0, a0".into()),
            |kernel| kernel.metadata.sgpr_count -= 1,
            |kernel| kernel.metadata.vgpr_count -= 1,
            |kernel| kernel.descriptor.sgpr_block_count -= 1,
            |kernel| kernel.descriptor.vgpr_block_count -= 1,
            |kernel| kernel.descriptor.lds_size += 4,
            |kernel| kernel.metadata.scratch_size += 4,
        ];
        for (index, corrupt) in corruptions.into_iter().enumerate() {
            let mut kernel = create_kernel();
            corrupt(&mut kernel);
            assert!(kernel.check_consistency().is_err(), "corruption {index} is accepted");
        }
    }
}

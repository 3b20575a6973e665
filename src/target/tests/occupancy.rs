//! Checks occupancy against `llc` for VGPRs, LDS and group sizes, and against the hardware's allocation granules, which
//! `llc` 22 ignores.

use std::fmt::Write;

use super::{get_representative_subtargets, run_llvm};
use crate::target::{Bank, ResourceUsage, Subtarget};

const GROUP_SIZES: [(u32, u32); 8] =
    [(1, 1024), (1, 256), (64, 64), (128, 128), (192, 192), (320, 320), (100, 700), (1024, 1024)];
/// Multiples of the LDS granule, for which `llc` is exact.
const LDS_SIZES: [u32; 8] = [512, 2048, 2560, 4608, 7680, 13312, 22016, 65536];

/// Returns kernels that differ in one resource at a time, each as its clobbers, LDS size and group size range.
fn generate_kernels(target: &Subtarget) -> Vec<(String, u32, (u32, u32))> {
    let mut kernels = Vec::new();
    let mut add_clobber_kernel = |registers: String| kernels.push((registers, 0, (1, 256)));
    (20..132).step_by(3).chain([168, 255]).for_each(|vgpr| add_clobber_kernel(format!("~{{v{vgpr}}}")));
    if target.count_addressable(Bank::Agpr) > 0 {
        [30, 61, 200].into_iter().for_each(|agpr| add_clobber_kernel(format!("~{{v33}},~{{a{agpr}}}")));
    }
    kernels.extend(GROUP_SIZES.iter().flat_map(|&sizes| LDS_SIZES.map(|lds| ("~{v0}".to_owned(), lds, sizes))));
    kernels
}

#[test]
fn occupancy_matches_llc() {
    for target in get_representative_subtargets() {
        let kernels = generate_kernels(&target);
        let mut module = String::new();
        for (index, (clobbers, lds, (min_size, max_size))) in kernels.iter().enumerate() {
            let attributes =
                format!(r#""amdgpu-flat-work-group-size"="{min_size},{max_size}" "amdgpu-lds-size"="{lds}""#);
            let body = format!(r#"call void asm sideeffect "", "{clobbers}"() ret void"#);
            writeln!(module, "define amdgpu_kernel void @k{index}() {attributes} {{ {body} }}").unwrap();
        }
        let (output, messages) = run_llvm("llc", &target, &[], &module);
        let parse_column = |key: &str| -> Vec<u32> {
            output.lines().filter_map(|line| line.trim().strip_prefix(key)?.trim().parse().ok()).collect()
        };
        let [sgprs, vgprs, waves] = [".sgpr_count:", ".vgpr_count:", "; Occupancy:"].map(parse_column);
        assert_eq!(waves.len(), kernels.len(), "{messages}");
        for (index, &(_, lds_bytes, (min_size, max_size))) in kernels.iter().enumerate() {
            let usage =
                ResourceUsage { sgprs: sgprs[index], vgprs: vgprs[index], lds_bytes, group_size: min_size..=max_size };
            assert_eq!(target.compute_occupancy(&usage).waves, waves[index], "{target}: {usage:?}");
        }
    }
}

#[test]
fn a_budget_is_the_maximum_count_for_its_occupancy() {
    for target in get_representative_subtargets() {
        for waves in 2..=target.max_waves() {
            let (sgprs, vgprs) = (target.get_sgpr_budget(waves), target.get_vgpr_budget(waves));
            assert!(target.get_occupancy_with_sgprs(sgprs) >= waves && target.get_occupancy_with_vgprs(vgprs) >= waves);
            assert!(target.get_occupancy_with_vgprs(vgprs + 1) < waves);
            assert!(target.get_occupancy_with_sgprs(sgprs + 1) < waves || sgprs == target.get_sgpr_budget(1));
        }
    }
}

#[test]
fn sgpr_occupancy_counts_granule_and_trap_handler() {
    let expected_wave_counts: [(&str, &[(u32, u32)]); 3] = [
        ("gfx700", &[(32, 10), (33, 9), (48, 8), (49, 7), (64, 6), (65, 5), (80, 5), (81, 4), (104, 4)]),
        ("gfx900", &[(0, 10), (64, 10), (65, 8), (80, 8), (81, 7), (96, 7), (97, 6), (108, 6)]),
        // AMD measured 7 waves for 92 SGPRs on this GPU.
        ("gfx942", &[(80, 8), (92, 7), (106, 6)]),
    ];
    for (gpu, cases) in expected_wave_counts {
        let target = Subtarget::new(gpu, "").unwrap();
        for &(sgpr_count, expected) in cases {
            assert_eq!(target.get_occupancy_with_sgprs(sgpr_count), expected, "{sgpr_count} SGPRs on {gpu}");
        }
    }
}

#[test]
fn lds_occupancy_counts_granule() {
    for target in get_representative_subtargets() {
        for (lds_bytes, expected) in [(9216, 7), (9217, 6), (12800, 5), (12801, 4), (21504, 3), (21505, 2)] {
            assert_eq!(target.get_occupancy_with_lds(lds_bytes, 256..=256), expected, "{lds_bytes} bytes on {target}");
        }
    }
}

//! Differential tests against LLVM: llc's code must give correct results without a fault, and incorrect code must
//! fault.

mod faults;
mod lanes;
mod llc;
mod matrix;
mod modifiers;
mod operations;

use super::program::Handler;
use super::{Argument, Executable, Fault, Launch, RunError};
use crate::target::tests::{get_subtarget, run_llvm};
use crate::target::{Format, Opcode};

const GPUS: [&str; 7] = ["gfx700", "gfx803", "gfx900", "gfx906", "gfx908", "gfx90a", "gfx942"];

fn assemble_executable(gpu: &str, text: &str) -> Executable {
    let object = tempfile::NamedTempFile::new().unwrap();
    let (_, errors) =
        run_llvm("llvm-mc", &get_subtarget(gpu), &["-filetype=obj", "-o", object.path().to_str().unwrap()], text);
    assert_eq!(errors, "", "{gpu}");
    Executable::load(&std::fs::read(object.path()).unwrap()).unwrap()
}

fn run_llc(gpu: &str, ir: &str) -> String {
    let (text, errors) = run_llvm("llc", &get_subtarget(gpu), &["-O2"], ir);
    assert_eq!(errors, "", "{gpu}");
    text
}

/// Assembles a kernel `k(out, in)` from `body`, whose statements are separated by `|`. It starts with `out` in
/// `s[4:5]`, `in` in `s[6:7]`, the work-item id in `v0` and four times that in `v1`. It has 80 VGPRs, 256 bytes of LDS
/// and 16 bytes of scratch.
fn assemble_kernel(gpu: &str, body: &str) -> Executable {
    let scratch = match gpu {
        "gfx942" => ".amdhsa_enable_private_segment 1",
        _ => ".amdhsa_system_sgpr_private_segment_wavefront_offset 1",
    };
    let accum_offset = if matches!(gpu, "gfx90a" | "gfx942") { ".amdhsa_accum_offset 48" } else { "" };
    let text = format!(
        "k: s_load_dwordx4 s[4:7], s[0:1], 0 | v_lshlrev_b32 v1, 2, v0 | s_waitcnt 0 | s_nop 1 | {body} | s_endpgm
        .rodata | .p2align 6 | .amdhsa_kernel k | .amdhsa_user_sgpr_kernarg_segment_ptr 1 | {scratch} | {accum_offset}
        .amdhsa_next_free_vgpr 80 | .amdhsa_next_free_sgpr 16 | .amdhsa_float_denorm_mode_32 3
        .amdhsa_group_segment_fixed_size 256 | .amdhsa_private_segment_fixed_size 16 | .end_amdhsa_kernel
        .amdgpu_metadata
        {{amdhsa.version: [1, 2], amdhsa.kernels: [{{.name: k, .symbol: k.kd, .kernarg_segment_size: 16,
          .kernarg_segment_align: 8, .group_segment_fixed_size: 256, .private_segment_fixed_size: 16,
          .wavefront_size: 64, .sgpr_count: 16, .vgpr_count: 80, .max_flat_workgroup_size: 256, .args: [
          {{.offset: 0, .size: 8, .value_kind: global_buffer}},
          {{.offset: 8, .size: 8, .value_kind: global_buffer}}]}}]}}
        .end_amdgpu_metadata\n"
    );
    assemble_executable(gpu, &text.replace('|', "\n"))
}

fn create_launch(item_count: u32) -> Launch {
    Launch { max_steps: 100_000, ..Launch::new("k", [1; 3], [item_count, 1, 1]) }
}

/// Runs a kernel with two buffers, and returns the first, which initially holds `dwords` zeros.
fn run_kernel(code: &Executable, launch: &Launch, dwords: usize, input: &[u32]) -> Result<Vec<u32>, Box<Fault>> {
    let input = input.iter().flat_map(|dword| dword.to_le_bytes()).collect();
    let mut arguments = [Argument::Buffer(vec![0; 4 * dwords]), Argument::Buffer(input)];
    match (code.run(launch, &mut arguments), &arguments[0]) {
        (Ok(_), Argument::Buffer(bytes)) => {
            Ok(bytes.as_chunks().0.iter().map(|&dword| u32::from_le_bytes(dword)).collect())
        }
        (Err(RunError::Fault(fault)), _) => Err(fault),
        (other, _) => panic!("{other:?}"),
    }
}

#[test]
fn the_wave_size_comes_from_the_descriptor() {
    let mut code = assemble_kernel("gfx900", "");
    let offset = code.image.find_symbol("k.kd").unwrap();
    // ENABLE_WAVEFRONT_SIZE32 is bit 458.
    code.image.bytes[offset + 458 / 8] |= 1 << (458 % 8);
    let error =
        code.run(&create_launch(1), &mut [Argument::Buffer(Vec::new()), Argument::Buffer(Vec::new())]).unwrap_err();
    assert!(error.to_string().contains("gfx900 does not support a wave size of 32"), "{error}");
}

#[test]
fn every_opcode_has_a_handler() {
    let machine_opcodes = Opcode::ALL.iter().filter(|op| op.format() != Format::Pseudo);
    let missing: Vec<_> = machine_opcodes.filter(|&&op| Handler::from_opcode(op).is_none()).collect();
    assert!(missing.is_empty(), "{missing:?}");
}

//! Tests each kind of fault against the most similar correct code.

use super::{Launch, assemble_kernel, create_launch, run_kernel};
use crate::emulator::Argument;
use crate::emulator::FaultKind::{self, *};
use crate::emulator::memory::QUEUE_ADDRESS;

fn get_fault_kind(gpu: &str, body: &str) -> Option<FaultKind> {
    run_kernel(&assemble_kernel(gpu, body), &create_launch(128), 128, &[1; 128]).err().map(|fault| fault.kind)
}

/// In each body, `{faulting/valid}` marks the one difference between the code that faults and the code that does not.
fn assert_faults(kind: FaultKind, cases: &[(&str, &str)]) {
    for (gpu, body) in cases {
        let (before, rest) = body.split_once('{').unwrap();
        let (choice, after) = rest.split_once('}').unwrap();
        let (faulting, valid) = choice.split_once('/').unwrap();
        assert_eq!(get_fault_kind(gpu, &format!("{before}{faulting}{after}")), Some(kind), "{gpu}: {body}");
        assert_eq!(get_fault_kind(gpu, &format!("{before}{valid}{after}")), None, "{gpu}: {body}");
    }
}

#[test]
fn use_of_an_outstanding_load_faults() {
    let two_loads = "global_load_dword v2, v1, s[6:7] | global_load_dword v3, v1, s[6:7] | s_waitcnt vmcnt(1)";
    assert_faults(
        PendingLoad,
        &[
            ("gfx900", &format!("{two_loads} | v_mov_b32 v4, {{v3/v2}}")),
            ("gfx900", &format!("{two_loads} | v_mov_b32 {{v3/v2}}, 0")),
            ("gfx900", &format!("{two_loads} | {{ds_read_b32 v3, v0/global_load_dword v3, v1, s[6:7]}}")),
            ("gfx900", "s_load_dword s8, s[6:7] | ds_read_b32 v2, v0 | s_waitcnt lgkmcnt({1/0}) | s_mov_b32 s9, s8"),
            ("gfx900", "ds_read_b32 v2, v0 | ds_read_b32 v3, v0 | s_waitcnt lgkmcnt({2/1}) | v_mov_b32 v4, v2"),
            (
                "gfx900",
                "s_mov_b64 s[8:9], src_shared_base | v_mov_b32 v1, s9 | flat_load_dword v2, v[0:1]
                 s_waitcnt {vmcnt/lgkmcnt}(0) | v_mov_b32 v3, v2",
            ),
            (
                "gfx700",
                "s_mov_b64 vcc, 0 | s_load_dword s8, s[6:7], 0 | s_waitcnt 0 | {/s_mov_b64 vcc, vcc}
                 s_cbranch_vccz 0",
            ),
        ],
    );
}

#[test]
fn missed_wait_states_fault() {
    let mfma = "v_mfma_f32_16x16x4f32 a[0:3], v0, v0, a[0:3]";
    assert_faults(
        MissedWaitState,
        &[
            (
                "gfx900",
                "v_mov_b32 v2, s6 | v_readfirstlane_b32 s6, v2 | s_nop {3/4} | global_load_dword v2, v1, s[6:7]",
            ),
            ("gfx700", "v_readfirstlane_b32 s8, v0 | s_nop {2/3} | v_readlane_b32 s9, v0, s8"),
            ("gfx803", "v_cmp_eq_u32 vcc, 0, v0 | s_branch 1 | s_nop 7 | s_nop {1/2} | v_div_fmas_f32 v2, v0, v0, v0"),
            ("gfx803", "v_mov_b32 v2, v0 | s_nop {0/1} | v_mov_b32_dpp v3, v2 row_shr:1"),
            (
                "gfx900",
                "s_getpc_b64 s[8:9] | base: s_add_u32 s8, s8, next-base | s_addc_u32 s9, s9, 0 | v_mov_b32 v2, v0
                 {/s_nop 0} | s_setpc_b64 s[8:9] | next: v_mov_b32_dpp v3, v2 row_shr:1",
            ),
            ("gfx942", "v_cmp_eq_u32 vcc, 0, v0 | s_nop {0/1} | v_cndmask_b32 v2, v0, v1, vcc"),
            ("gfx942", "v_rcp_f32 v2, v0 | v_mov_b32 v3, {v2/v0}"),
            ("gfx942", "scratch_store_dwordx4 off, v[4:7], off | s_nop {0/1} | v_mov_b32 v7, 0"),
            ("gfx900", "s_mov_b32 m0, 1 | {/s_nop 0} | s_movrels_b32 s8, s4"),
            ("gfx900", "s_load_dword s8, s[6:7] | {/s_nop 0} | s_load_dwordx2 s[6:7], s[4:5]"),
            ("gfx908", &format!("{mfma} | s_nop 7 | s_nop {{0/1}} | v_accvgpr_read_b32 v2, a3")),
            ("gfx90a", &format!("{mfma} | s_nop 7 | s_nop {{1/2}} | v_accvgpr_read_b32 v2, a3")),
            ("gfx90a", &format!("{mfma} | v_mfma_f32_16x16x4f32 a[8:11], v0, v0, {{a[2:5]/a[0:3]}}")),
            ("gfx942", &format!("v_accvgpr_write_b32 a1, 0 | s_nop {{0/1}} | {mfma}")),
        ],
    );
}

#[test]
fn registers_beyond_the_descriptor_fault() {
    assert_faults(
        RegisterOutOfRange,
        &[
            ("gfx900", "v_mov_b32 {v80/v79}, 0"),
            ("gfx803", "s_mov_b32 s23, 0 | s_mov_b64 {vcc/exec}, -1"),
            ("gfx90a", "v_mov_b32 {v48/v47}, 0"),
            ("gfx90a", "v_accvgpr_write_b32 {a32/a31}, 0"),
            ("gfx803", "s_mov_b32 m0, {78/77} | v_movreld_b32 v2, v0"),
        ],
    );
}

#[test]
fn out_of_bounds_accesses_fault() {
    assert_faults(
        OutOfBounds,
        &[
            ("gfx900", "global_load_dword v2, v1, s[6:7] offset:{4/0}"),
            ("gfx900", "global_store_dword v1, v0, s[4:5] offset:{-1/0}"),
            ("gfx900", "v_mov_b32 v1, 0 | global_store_dword v1, v0, {s[0:1]/s[4:5]}"),
            ("gfx900", "s_load_dword s8, s[0:1], {16/12}"),
            ("gfx900", "ds_write_b8 v0, v0 offset:{129/128}"),
            ("gfx803", "{/s_mov_b32 m0, -1} | ds_read_u8 v2, v0"),
            ("gfx942", "scratch_load_dwordx2 v[2:3], off, off offset:{12/8}"),
            ("gfx942", "v_mov_b32 v2, {-4/0} | scratch_store_dword v2, v0, off offset:8"),
            ("gfx900", "s_branch {100/0}"),
        ],
    );
    assert_faults(Misaligned, &[("gfx803", "s_mov_b32 m0, -1 | v_mov_b32 v2, {4/8} | ds_read_b64 v[4:5], v2")]);
}

#[test]
fn a_dword_atomic_must_preserve_the_bytes_beyond_its_buffer() {
    for (operand, is_valid) in [(0xffff, true), (0x1_0000, false)] {
        let body = format!("v_mov_b32 v2, {operand} | global_atomic_xor v1, v2, s[4:5] offset:4");
        let mut arguments = [Argument::Buffer(vec![0; 6]), Argument::Buffer(Vec::new())];
        assert_eq!(assemble_kernel("gfx900", &body).run(&create_launch(1), &mut arguments).is_ok(), is_valid, "{body}");
        assert!(!is_valid || arguments[0] == Argument::Buffer(vec![0, 0, 0, 0, 0xff, 0xff]));
    }
}

#[test]
fn invalid_operands_fault() {
    let resource = "s_mov_b64 s[8:9], s[6:7] | s_mov_b32 s10, 512";
    assert_faults(
        InvalidOperand,
        &[
            ("gfx942", "v_cvt_f32_fp8_sdwa v2, v0 src0_sel:{WORD_1/BYTE_2}"),
            ("gfx942", "v_cvt_f32_bf8_sdwa v2, v0 src0_sel:{DWORD/BYTE_0}"),
            ("gfx942", "v_cvt_pk_f32_fp8_sdwa v[2:3], v0 src0_sel:{BYTE_1/WORD_1}"),
            // v_cvt_f32_fp8_sdwa v2, sext(v0) src0_sel:BYTE_3, and the same without sext.
            ("gfx942", ".long 0x7e04a8f9, {0x000b0600/0x00030600}"),
            ("gfx900", "s_load_dwordx4 s[4:7], s[6:7], {4/16}"),
            ("gfx942", "s_mov_b32 s8, 4 | s_load_dwordx2 {s[8:9]/s[10:11]}, s[6:7], s8"),
            ("gfx900", &format!("{resource} | s_mov_b32 s11, {{0/0x20000}} | buffer_load_dword v2, off, s[8:11], 0")),
            ("gfx803", &format!("{resource} | s_mov_b32 s11, {{0/0x20000}} | buffer_store_dword v0, off, s[8:11], 0")),
        ],
    );
    // gfx803 has no XNACK, and from gfx9 the trap handler finds the queue itself.
    assert_eq!(get_fault_kind("gfx803", "s_load_dwordx4 s[4:7], s[6:7], 4"), None);
    let set_queue = format!("s_mov_b32 s0, {} | s_mov_b32 s1, {}", QUEUE_ADDRESS as u32, QUEUE_ADDRESS >> 32);
    for gpu in ["gfx700", "gfx803"] {
        assert_eq!(get_fault_kind(gpu, "s_trap 2"), Some(InvalidOperand));
        assert_eq!(get_fault_kind(gpu, &format!("{set_queue} | s_trap 2")), Some(Trap));
        assert_eq!(get_fault_kind(gpu, "s_load_dwordx2 s[0:1], s[6:7], 0 | s_trap 2"), Some(PendingLoad));
    }
}

#[test]
fn a_scalar_buffer_load_ignores_format_swizzle_and_add_tid() {
    let body = "s_mov_b32 s8, s6 | s_or_b32 s9, s7, 0x80000000 | s_mov_b32 s10, 16 | s_mov_b32 s11, 0xe00000
        s_buffer_load_dword s12, s[8:11], 8 | s_waitcnt 0 | v_mov_b32 v2, s12 | global_store_dword v1, v2, s[4:5]";
    assert_eq!(run_kernel(&assemble_kernel("gfx900", body), &create_launch(2), 2, &[5, 6, 7, 8]).unwrap(), [7, 7]);
}

#[test]
fn unmodelled_modifiers_fault() {
    assert_faults(
        UnknownInstruction,
        &[
            ("gfx900", "v_pack_b32_f16 v2, v0, v0 {clamp/}"),
            ("gfx900", "v_cvt_pkrtz_f16_f32 v2, v0, v0 {mul:2/clamp}"),
            ("gfx900", "v_pk_add_u16 v2, v0, v0 {neg_lo:[1,0]/}"),
            ("gfx900", "v_mad_u32_u16 v2, v0, v0, v0 op_sel:{[0,0,1,0]/[0,1,0,0]}"),
            ("gfx900", "ds_read_u8 v2, v0 {gds/}"),
            ("gfx900", "global_load_dword {v1, s[6:7] lds/v2, v1, s[6:7]}"),
            ("gfx900", "s_mov_b64 s[10:11], 0 | buffer_load_dword {v[2:3], off, s[8:11], 0 tfe/v2, off, s[8:11], 0}"),
            ("gfx90a", "v_mfma_f32_16x16x4f32 a[0:3], v0, v0, a[0:3] {cbsz:1/blgp:1}"),
            // v_mad_u16 v2, v0, v0, v0 with a bit of op_sel, which gfx8 lacks.
            ("gfx803", ".long {0xd1eb0802/0xd1eb0002}, 0x04020100"),
        ],
    );
}

#[test]
fn unknown_instructions_traps_and_hangs_fault() {
    assert_faults(
        UnknownInstruction,
        &[("gfx900", "{.long 0xffffffff/}"), ("gfx900", "s_setreg_imm32_b32 hwreg(1, 0, 2), {1/0}")],
    );
    assert_faults(Trap, &[("gfx900", "s_trap {2/3}")]);
    assert_faults(StepBudget, &[("gfx900", "s_branch {-1/0}")]);
    // The second wave spins on a flag that the first sets only after the barrier, or before it.
    let spin_loop = "v_mov_b32 v1, 0 | v_readfirstlane_b32 s8, v0 | s_cmp_eq_u32 s8, 0 | s_cbranch_scc1 first
        again: global_load_dword v2, v1, s[4:5] | s_waitcnt 0 | v_cmp_eq_u32 vcc, 0, v2 | s_cbranch_vccnz again
        s_barrier | s_endpgm
        first: v_mov_b32 v2, 1 | {s_barrier/} | global_store_dword v1, v2, s[4:5] | s_barrier";
    assert_faults(StuckBarrier, &[("gfx900", spin_loop)]);
}

#[test]
fn uninitialized_state_depends_on_the_seed() {
    for read in ["", "v_mov_b32 v2, s12", "ds_read_b32 v2, v1", "scratch_load_dword v2, off, off"] {
        let code = assemble_kernel("gfx942", &format!("{read} | s_waitcnt 0 | global_store_dword v1, v2, s[4:5]"));
        let [first, repeated, other] =
            [1, 1, 2].map(|seed| run_kernel(&code, &Launch { seed, ..create_launch(64) }, 64, &[]).unwrap());
        assert!(first == repeated && first != other && !first.contains(&0), "{read}");
    }
}

//! Tests the instructions that generic IR does not select, against the per-lane results in the manuals.

use super::{assemble_kernel, create_launch, run_kernel};

type ExpectedValueFunction = fn(u32) -> u32;

/// Each body leaves its result in `v2`, which starts as 99. The input buffer holds 1000, 1001 and so on.
fn assert_lane_results(gpu: &str, cases: &[(&str, ExpectedValueFunction)]) {
    let store = "s_mov_b64 exec, -1 | s_waitcnt 0 | s_mov_b32 s6, -1 | s_mov_b32 s7, 0x27000 | s_nop 4
        buffer_store_dword v2, v1, s[4:7], 0 offen";
    for (body, expected) in cases {
        let code = assemble_kernel(gpu, &format!("v_mov_b32 v2, 99 | s_nop 1 | {body} | {store}"));
        let result = run_kernel(&code, &create_launch(64), 64, &Vec::from_iter(1000..1064)).unwrap();
        assert_eq!(result, Vec::from_iter((0..64).map(expected)), "{body}");
    }
}

#[test]
fn cross_lane_moves_match_the_manual() {
    assert_lane_results(
        "gfx900",
        &[
            ("v_mov_b32_dpp v2, v0 quad_perm:[1,0,3,2]", |lane| lane ^ 1),
            ("v_mov_b32_dpp v2, v0 row_shr:3", |lane| if lane % 16 < 3 { 99 } else { lane - 3 }),
            ("v_mov_b32_dpp v2, v0 row_shl:1 bound_ctrl:1", |lane| if lane % 16 == 15 { 0 } else { lane + 1 }),
            ("v_mov_b32_dpp v2, v0 row_ror:1 bank_mask:1", |lane| match lane % 16 {
                0 => lane + 15,
                1..4 => lane - 1,
                _ => 99,
            }),
            ("v_mov_b32_dpp v2, v0 row_bcast:15 row_mask:0xa", |lane| [99, 15, 99, 47][lane as usize / 16]),
            ("v_mov_b32_dpp v2, v0 wave_shr:1", |lane| lane.checked_sub(1).unwrap_or(99)),
            ("ds_bpermute_b32 v2, v1, v0 offset:8", |lane| (lane + 2) % 64),
            ("ds_permute_b32 v2, v1, v0 offset:8", |lane| (lane + 62) % 64),
            ("s_mov_b32 exec_hi, 0 | ds_bpermute_b32 v2, v1, v0 offset:4", |lane| {
                if lane < 32 { (lane + 1) % 32 } else { 99 }
            }),
            ("ds_swizzle_b32 v2, v0 offset:swizzle(REVERSE,8)", |lane| lane ^ 7),
            ("v_mbcnt_lo_u32_b32 v2, -2, 0 | v_mbcnt_hi_u32_b32 v2, -1, v2", |lane| lane.max(1) - 1),
            ("s_mov_b64 exec, 0 | v_writelane_b32 v2, 7, 40", |lane| if lane == 40 { 7 } else { 99 }),
            ("s_mov_b64 exec, 48 | v_readfirstlane_b32 s8, v0 | s_mov_b64 exec, -1 | v_mov_b32 v2, s8", |_| 4),
            ("v_swap_b32 v0, v2", |lane| lane),
        ],
    );
}

#[test]
fn sub_dword_operands_match_the_manual() {
    assert_lane_results(
        "gfx942",
        &[
            ("v_not_b32_sdwa v2, v0 dst_sel:BYTE_2 dst_unused:UNUSED_PRESERVE", |lane| (255 - lane) << 16 | 99),
            ("v_mov_b32_sdwa v2, sext(v1) src0_sel:BYTE_0", |lane| (4 * lane) as i8 as u32),
            ("v_mad_u16 v2, v0, v0, v0 op_sel:[0,0,0,1]", |lane| (lane * lane + lane) << 16 | 99),
            ("v_pk_add_u16 v2, v0, v1 op_sel:[1,0] op_sel_hi:[0,1]", |lane| lane << 16 | (4 * lane)),
            ("v_mov_b32 v3, 0xff0201ff | v_dot4_i32_i8 v2, v3, v3, v0", |lane| lane + 7),
            ("s_mov_b32 s8, 0x0c0a0400 | v_not_b32 v3, v0 | v_perm_b32 v2, v3, v1, s8", |lane| {
                0xff_0000 | (255 - lane) << 8 | (4 * lane)
            }),
            ("v_cvt_pk_fp8_f32 v2, 1.0, -4.0 op_sel:[0,0,1]", |_| 0xd040_0063),
            ("v_mov_b32 v3, 0x7f | v_cvt_f32_fp8 v2, v3", |_| 240f32.to_bits()),
            ("v_mov_b32 v3, 0x81 | v_cvt_f32_bf8 v2, v3", |_| (-1.0f32 / 131_072.0).to_bits()),
        ],
    );
}

#[test]
fn register_indexing_and_the_float_mode_are_applied() {
    assert_lane_results(
        "gfx803",
        &[
            ("s_mov_b32 m0, 1 | v_movrels_b32 v2, v0", |lane| 4 * lane),
            ("s_set_gpr_idx_on 2, gpr_idx(DST) | v_mov_b32 v0, v1 | s_set_gpr_idx_off", |lane| 4 * lane),
            ("v_add_f32 v2, v0, v0", |lane| 2 * lane),
            ("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 0 | v_add_f32 v2, v0, v0", |_| 0),
            ("v_mad_f32 v2, v0, 1.0, v0", |_| 0),
        ],
    );
}

#[test]
fn out_of_range_buffer_loads_return_zero() {
    let resource = "s_mov_b64 s[8:9], s[6:7] | s_mov_b32 s10, 40 | s_mov_b32 s11, 0x27000";
    let prepend_resource = |rest| format!("{resource} | {rest}");
    assert_lane_results(
        "gfx900",
        &[
            (&prepend_resource("buffer_load_dword v2, v1, s[8:11], 0 offen offset:4"), |lane| {
                (1001 + lane) * u32::from(lane < 9)
            }),
            (&prepend_resource("buffer_load_dword v2, v1, s[8:11], 4 offen"), |lane| {
                (1001 + lane) * u32::from(lane < 10)
            }),
            (&prepend_resource("buffer_load_dwordx2 v[2:3], v1, s[8:11], 0 offen"), |lane| {
                (1000 + lane) * u32::from(lane < 10)
            }),
            (&prepend_resource("s_bitset1_b32 s9, 18 | buffer_load_dword v2, v0, s[8:11], 0 idxen"), |lane| {
                (1000 + lane) * u32::from(lane < 40)
            }),
            (
                &prepend_resource("buffer_store_dword v0, v1, s[8:11], 0 offen | global_load_dword v2, v1, s[6:7]"),
                |lane| {
                    if lane < 10 { lane } else { 1000 + lane }
                },
            ),
        ],
    );
}

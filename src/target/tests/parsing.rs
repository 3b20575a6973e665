//! Compares the parser with `llvm-mc` on syntax that the printer never emits. [`super::encodings`] covers the rest.

use super::encodings::{assemble_lines, assert_no_failures};
use super::get_subtarget;
use crate::target::encode;
use crate::target::parse::{find_named_registers, parse_instruction, split_lines};

const COMMON_LINES: &str = "
    V_MOV_B32 v0, v1
    v_mov_b32 v[3], s[4:4]
    v_mov_b32 v0 0xffffffffffffffef
    v_mov_b32 v0, -17
    v_mov_b32 v0, 010
    v_mov_b32 v0, 0b101
    v_mov_b32 v0, 1.5e3
    v_mov_b32 v0, -.5
    v_mov_b32 v0, 0x1e+2
    v_mov_b32 v[1+2], 1+2*3<<1|4-~(8/3%5^7)
    v_mov_b32 v0, -1>>60
    v_add_f32 v0, s1, v2
    v_add_f32 v0, v2, s1
    v_add_f32 v0, 3.25, v2
    v_add_f32 v0, -abs(v1), neg(v2) clamp mul:4
    v_add_f32 v0, -|v1|, |-1.0| div:2
    v_add_f64 v[0:1], 1, -4.0
    v_rcp_f64 v[0:1], 3.1
    v_rcp_f64 v[0:1], 0x40080000
    v_rcp_f64 v[0:1], 0x3ff0000000000000
    v_cmp_lt_u32 vcc, 5, v1
    v_cmp_lt_u32 s[2:3], 5, v1
    v_cmp_lt_u32_e32 5, v1
    v_cndmask_b32 v0, v1, v2, vcc
    v_cndmask_b32 v0, v1, v2
    v_mul_lo_u32_e64 v0, v1, v2
    v_readfirstlane_b32 s0, v1
    s_mov_b64 s[0:1], -17
    s_mov_b64 s[0:1], 0xffffffff
    s_mov_b64 vcc, 1.0
    s_mov_b32 m0, scc
    s_movk_i32 s0, -2
    s_movk_i32 s0, 0xfffe
    s_load_dword s0, s[2:3]
    s_load_dword s0, s[2:3], 16
    s_load_dwordx2 s[0:1], s[2:3], s4
    s_waitcnt 0
    s_waitcnt vmcnt(1) & lgkmcnt(2)
    s_waitcnt expcnt(3), vmcnt_sat(99)
    s_getreg_b32 s0, hwreg(HW_REG_HW_ID)
    s_getreg_b32 s0, hwreg(6, 8, 4)
    s_setreg_b32 hwreg(HW_REG_MODE, 0, 2), s0
    s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 4), 15
    s_sendmsg sendmsg(MSG_INTERRUPT)
    ds_read_b32 v0, v1 offset:4*8
    ds_read2_b32 v[0:1], v2, offset0:1 offset1:2
    ds_swizzle_b32 v0, v1 offset:swizzle(QUAD_PERM, 3, 2, 0, 1)
    ds_swizzle_b32 v0, v1 offset:swizzle(BITMASK_PERM, \"01pip\")
    ds_swizzle_b32 v0, v1 offset:swizzle(BROADCAST, 8, 5)
    ds_swizzle_b32 v0, v1 offset:swizzle(SWAP, 16)
    ds_swizzle_b32 v0, v1 offset:swizzle(REVERSE, 4)
    buffer_load_dword v0, v1, s[4:7], 0 offen offset:0";

const GFX8_AND_LATER_LINES: &str = "
    v_mov_b32 v0, v1 row_shr:1
    v_mov_b32 v0, v1 quad_perm:[1,0,3,2] bank_mask:3 bound_ctrl:0
    v_add_f32 v0, -v1, |v2| row_mirror
    v_or_b32 v0, v1, v2 src1_sel:BYTE_2
    v_or_b32_sdwa v0, sext(v1), v2 dst_sel:WORD_1
    v_cmp_eq_u32 vcc, v1, v2 src0_sel:WORD_1
    v_add_f16 v0, 1.5, v2
    v_add_u16 v0, -2, v2
    v_mul_lo_i32 v0, v1, v2";

const LINES_BY_GPU: [(&str, &str); 4] = [
    ("gfx700", "v_add_i32 v0, vcc, v1, v2\nv_mac_f32 v0, v1, v2\nv_madak_f32 v0, v1, v2, 2.5"),
    ("gfx803", "v_add_u32 v0, vcc, v1, v2\nv_addc_u32 v0, s[0:1], v1, v2, vcc\nflat_atomic_add v0, v[2:3], v1 glc"),
    (
        "gfx900",
        "v_add_u32 v0, v1, v2\nv_add_i32 v0, v1, v2\nv_pk_add_f16 v0, v1, 1.0 op_sel_hi:[1,0]
         v_pk_add_u16 v0, v1, v2 op_sel:[1,0,0] op_sel_hi:[0,1,1]\nv_mad_mix_f32 v0, -v1, v2, v3
         v_pack_b32_f16 v0, v1, v2 op_sel:[1,1]\nglobal_load_dword v0, v[2:3], off offset:-8
         s_load_dword s0, s[2:3], s4 offset:8",
    ),
    (
        "gfx942",
        "v_accvgpr_read v0, acc1\nv_accvgpr_write a0, 1\nv_mfma_f32_4x4x1f32 a[0:3], v0, v1, 0
         v_cvt_pk_fp8_f32 v0, v1, v2 op_sel:[0,0,1]\nglobal_store_dword v0, v1, s[0:1] sc1 sc0
         s_getreg_b32 s0, hwreg(HW_REG_XCC_ID, 0, 4)",
    ),
];

#[test]
fn alternative_syntax_matches_llvm_mc() {
    let mut failures = Vec::new();
    for (gpu, gpu_lines) in LINES_BY_GPU {
        let target = get_subtarget(gpu);
        let texts = [COMMON_LINES, if gpu == "gfx700" { "" } else { GFX8_AND_LATER_LINES }, gpu_lines];
        let lines = texts.into_iter().flat_map(str::lines).map(|line| line.trim().to_owned());
        let lines: Vec<String> = lines.filter(|line| !line.is_empty()).collect();
        for (line, expected) in lines.iter().zip(assemble_lines(&lines, &target)) {
            let actual = parse_instruction(line, &target).map(|inst| encode(&inst, &target).unwrap().words().to_vec());
            if actual.is_err() || actual != expected.clone().map(|(_, words)| words) {
                failures.push(format!("{gpu}: {line}: {actual:08x?}, but llvm-mc gives {expected:08x?}"));
            }
        }
    }
    assert_no_failures(&failures);
}

#[test]
fn errors_name_their_cause() {
    let deeply_nested = format!("s_nop {}1", "(".repeat(10_000));
    for (line, message) in [
        ("again: s_nop 0", "labels are not supported"),
        ("1:", "labels are not supported"),
        (".long 0", "directives are not supported"),
        ("s_branch 3", "branches are not supported"),
        ("v_fmac_f64 v[0:1], v[2:3], v[4:5]", "unknown instruction v_fmac_f64 on gfx900"),
        ("p_wait 0", "unknown instruction p_wait on gfx900"),
        ("v_mov_b32 v0", "it takes 2 operands, not 1"),
        ("v_mov_b32 v0, v[0:1]", "operand 2 must have 32 bits, not 64"),
        ("v_mov_b32 v0, 0x100000000", "operand 2 cannot hold this constant"),
        ("v_mov_b32 -v0, 1", "operand 1 cannot take this modifier"),
        ("v_mov_b32 v0, ttmp0", "'ttmp0' is neither a register nor a modifier of this instruction"),
        ("v_mov_b32 v0, 1/0", "1 / 0 is undefined"),
        ("v_mov_b32 v0, é", "expected a number at 'é'"),
        ("v_mov_b32_dpp v0, v1", "the instruction has no such form"),
        ("v_add_f32 v0, s0, s1", "it reads 2 scalar registers or literals; the constant bus limit is 1"),
        ("s_waitcnt lgkmcnt(16)", "16 is out of range"),
        ("s_nop s0", "operand 1 must be a constant"),
        ("ds_read_b32 v0, v1 gds", "'gds' is neither a register nor a modifier of this instruction"),
        ("buffer_load_dword v0, off, s[0:3], 0 offset:4096", "the offset 4096 is out of range"),
        (&deeply_nested, "the expression is nested more than 32 levels deep"),
    ] {
        assert_eq!(parse_instruction(line, &get_subtarget("gfx900")), Err(message.to_owned()), "{line}");
    }
}

#[test]
fn truncated_lines_do_not_panic() {
    let target = get_subtarget("gfx900");
    let split_at_each_byte = |line: &'static str| (0..line.len()).map(|end| (&line[..end], &line[end + 1..]));
    let texts = COMMON_LINES.lines().chain(GFX8_AND_LATER_LINES.lines()).flat_map(split_at_each_byte);
    let results: Vec<bool> = texts
        .flat_map(|(head, tail)| [head, &[head, tail].concat()].map(|text| parse_instruction(text, &target).is_ok()))
        .collect();
    assert!(results.contains(&true) && results.contains(&false));
}

#[test]
fn comments_are_split_from_code() {
    let actual = split_lines("s_nop 0; s_nop 1\n\t# all\ns_nop /* one\ntwo */ 2 // end\r; use v0");
    let actual: Vec<_> = actual.iter().map(|line| (line.code.as_str(), line.comment.as_deref())).collect();
    assert_eq!(
        actual,
        [("s_nop 0", Some(" s_nop 1")), ("", Some(" all")), ("s_nop   2", Some(" end")), ("", Some(" use v0"))]
    );
}

#[test]
fn registers_are_found_in_any_text() {
    let actual = find_named_registers("v_add_u32 , -|v7|, s[4:5] vcc_hi row_shr:1 é");
    assert_eq!(actual.iter().map(ToString::to_string).collect::<Vec<_>>(), ["v7", "s[4:5]", "vcc_hi"]);
}

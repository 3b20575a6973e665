//! Tests wait insertion on small functions that are annotated with their expected waits.

use crate::codegen::testing::assert_edits;

#[track_caller]
fn assert_waits(gpu: &str, body: &str) {
    assert_edits(super::insert_waits, gpu, body);
}

#[test]
fn vector_accesses_are_counted_in_order() {
    assert_waits(
        "gfx900",
        "$vgpr2 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1
         $vgpr4_vgpr5 = GLOBAL_LOAD_DWORDX2 $vgpr0_vgpr1
         GLOBAL_STORE_DWORD $vgpr0_vgpr1, $vgpr9
         $vgpr2 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1
       + s_waitcnt vmcnt(2)
         $vgpr5 = V_MOV_B32 0
         $vgpr6 = V_MOV_B32 $vgpr4
       + s_waitcnt vmcnt(0)
         $vgpr2 = GLOBAL_LOAD_SHORT_D16_HI $vgpr0_vgpr1
         S_ENDPGM",
    );
}

#[test]
fn counts_saturate_below_the_maximum() {
    let stores = "GLOBAL_STORE_DWORD $vgpr0_vgpr1, $vgpr9\n".repeat(300);
    let load = "$vgpr2 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1";
    assert_waits("gfx900", &format!("{load}\n{stores} + s_waitcnt vmcnt(62)\n$vgpr3 = V_MOV_B32 $vgpr2"));
}

#[test]
fn scalar_and_flat_accesses_complete_out_of_order() {
    assert_waits(
        "gfx900",
        "$vgpr1 = DS_READ_B32 $vgpr0
         $vgpr2 = DS_READ_B32 $vgpr0
       + s_waitcnt lgkmcnt(1)
         $vgpr3 = DS_READ_B32 $vgpr1
         $sgpr2 = S_LOAD_DWORD $sgpr0_sgpr1
       + s_waitcnt lgkmcnt(0)
         $vgpr4 = V_MOV_B32 $vgpr2
         $vgpr5 = FLAT_LOAD_DWORD $vgpr0_vgpr1
         $vgpr6 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1
       + s_waitcnt vmcnt(0) lgkmcnt(0)
         $vgpr5 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1",
    );
}

#[test]
fn flat_access_makes_both_counters_out_of_order() {
    assert_waits(
        "gfx803",
        "$vgpr1 = DS_READ_B32 $vgpr0
         $vgpr5 = FLAT_LOAD_DWORD $vgpr6_vgpr7
       + s_waitcnt lgkmcnt(0)
         $vgpr2 = DS_READ_B32 $vgpr1
         $vgpr3 = DS_READ_B32 $vgpr0
       + s_waitcnt lgkmcnt(0)
         $vgpr4 = V_MOV_B32 $vgpr2",
    );
}

#[test]
fn store_waits_for_non_invariant_scalar_load() {
    assert_waits(
        "gfx900",
        "$sgpr2 = S_LOAD_DWORD $sgpr0_sgpr1, alias:invariant
         GLOBAL_STORE_DWORD $vgpr0_vgpr1, $vgpr9
         $sgpr3 = S_LOAD_DWORD $sgpr0_sgpr1
       + s_waitcnt lgkmcnt(0)
         GLOBAL_STORE_DWORD $vgpr0_vgpr1, $vgpr9",
    );
}

#[test]
fn join_uses_minimum_count_of_predecessors() {
    assert_waits(
        "gfx900",
        "$vgpr2 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1
         $vgpr3 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1
         S_CBRANCH_EXECZ %bb.2
         bb.1:
         GLOBAL_STORE_DWORD $vgpr0_vgpr1, $vgpr9
         bb.2:
       + s_waitcnt vmcnt(1)
         $vgpr4 = V_MOV_B32 $vgpr2",
    );
}

#[test]
fn wait_for_loop_invariant_load_is_hoisted() {
    assert_waits(
        "gfx900",
        "$vgpr2 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1
         $vgpr7 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1
       + s_waitcnt vmcnt(1)
         bb.1:
       + s_waitcnt vmcnt(1)
         $vgpr4 = V_ADD_U32 $vgpr2, $vgpr3
         $vgpr3 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1
         bb.2:
         GLOBAL_STORE_DWORD $vgpr0_vgpr1, $vgpr2
         S_CBRANCH_SCC1 %bb.1
         bb.3:
       + s_waitcnt vmcnt(2)
         $vgpr4 = V_MOV_B32 $vgpr7",
    );
}

#[test]
fn fences_skip_zero_counters_and_merge_with_explicit_waits() {
    assert_waits(
        "gfx90a",
        "- P_WAIT 3
         DS_WRITE_B32 $vgpr0, $vgpr1
         GLOBAL_STORE_DWORD $vgpr0_vgpr1, $vgpr2
         S_BARRIER
       - S_WAITCNT 3957
       - P_SCHED_BARRIER 0
       - P_WAIT 2
       + s_waitcnt vmcnt(5) lgkmcnt(0)
         S_BARRIER",
    );
    assert_waits("gfx900", "DS_WRITE_B32 $vgpr0, $vgpr1\n+ s_waitcnt lgkmcnt(0)\nS_BARRIER\nS_BARRIER");
}

#[test]
fn stale_vccz_is_recomputed() {
    let load_then_compare = "$sgpr2 = S_LOAD_DWORD $sgpr0_sgpr1\n$vcc = V_CMP_EQ_U32 0, $vgpr0";
    let (vccz_update, branch) = ("+ s_mov_b64 vcc, vcc", "S_CBRANCH_VCCZ %bb.1\nbb.1:\nS_ENDPGM");
    assert_waits("gfx700", &format!("{load_then_compare}\n+ s_waitcnt lgkmcnt(0)\n{vccz_update}\n{branch}"));
    assert_waits("gfx803", &format!("{load_then_compare}\n{branch}"));
    assert_waits("gfx900", &format!("$vcc_hi = V_READLANE_B32 $vgpr0, 1\n{vccz_update}\n{branch}"));
}

//! Tests that the checker accepts correct allocations, and rejects each kind of corruption.
//!
//! A sample is a MIR file with a virtual function and then its allocation, in which `; +` marks inserted instructions.

use cranelift_entity::EntityRef;

use super::error::{CheckErrorKind, OperandRole};
use super::{CheckError, check_allocation};
use crate::mir::{Allocation, Block, Body, Origin, SpillLayout, text};
use crate::target::{Bank, Opcode, Reg, Subtarget};

struct Sample {
    text: &'static str,
    gpu: &'static str,
    layout: SpillLayout,
}

/// A divergent `if` in a loop, with spills of both banks.
const LOOP: Sample = Sample {
    text: include_str!("samples/loop.mir"),
    gpu: "gfx900",
    layout: SpillLayout { lane_vgprs: 3..4, scratch_start: 8, scratch_base: Some(Reg::sgpr(7)) },
};

/// M0, buffer spills, XOR swaps and paging.
const PAGING: Sample = Sample {
    text: include_str!("samples/paging.mir"),
    gpu: "gfx803",
    layout: SpillLayout { lane_vgprs: 3..4, scratch_start: 0, scratch_base: None },
};

/// Tuples, ties and AGPRs.
const MATRIX: Sample = Sample {
    text: include_str!("samples/matrix.mir"),
    gpu: "gfx942",
    layout: SpillLayout { lane_vgprs: 0..0, scratch_start: 0, scratch_base: None },
};

/// A function with a call, callee-saved registers, and a slot beyond the offset range of the stack pointer.
const CALL: Sample = Sample {
    text: include_str!("samples/call.mir"),
    gpu: "gfx900",
    layout: SpillLayout { lane_vgprs: 40..41, scratch_start: 0, scratch_base: None },
};

/// Inline assembly with a precolored operand, a tie, an early-clobber output and a clobber.
const INLINE_ASM: Sample = Sample {
    text: include_str!("samples/inline-asm.mir"),
    gpu: "gfx900",
    layout: SpillLayout { lane_vgprs: 0..0, scratch_start: 0, scratch_base: None },
};

impl Sample {
    /// Checks the sample after applying `edits`, each of which replaces every occurrence of a string. The allocation is
    /// not verified, because the verifier would report some of the errors first.
    fn check_with_edits(&self, edits: &[(&str, &str)]) -> Result<(), CheckError> {
        let text = edits.iter().fold(self.text.to_owned(), |text, (old, new)| {
            assert!(text.contains(old), "no {old:?} in the sample");
            text.replace(old, new)
        });
        let target = Subtarget::new(self.gpu, "").unwrap();
        let functions = text::parse::<()>(&text).unwrap().parse_unverified_functions(&target);
        let (virtual_input, allocated_input) = (&functions[0], &functions[1]);
        crate::mir::verify_function(virtual_input, &target).unwrap();
        let (Body::Virtual(function), Body::Physical(code)) = (&virtual_input.body, allocated_input.body.clone())
        else {
            panic!("the sample must contain a virtual function followed by its allocation");
        };
        let lines = text.rsplit("body:").next().unwrap().lines().filter(|line| line.starts_with("    "));
        let mut origins = lines
            .filter(|line| !line.trim_start().starts_with(';') && !line.trim().is_empty())
            .map(|line| if line.contains("; +") { Origin::Inserted } else { Origin::Original });
        let origins = code.blocks.iter().map(|block| origins.by_ref().take(block.insts.len()).collect()).collect();
        check_allocation(
            function,
            &Allocation { code, origins, layout: self.layout.clone() },
            &virtual_input.info.get_subtarget(&target),
            &virtual_input.info,
        )
    }

    /// Asserts that the check fails after `edits`, with a message that contains each of `expected_parts`.
    #[track_caller]
    fn assert_rejected(&self, edits: &[(&str, &str)], expected_parts: &[&str]) {
        let message =
            self.check_with_edits(edits).expect_err("the checker accepted the corrupted allocation").to_string();
        assert!(expected_parts.iter().all(|part| message.contains(part)), "{message}");
    }
}

#[test]
fn accepts_correct_allocations() {
    for sample in [LOOP, PAGING, MATRIX, CALL, INLINE_ASM] {
        assert_eq!(sample.check_with_edits(&[]), Ok(()));
    }
}

#[test]
fn error_names_block_instruction_and_operand() {
    let error = LOOP.check_with_edits(&[("$sgpr2, $vgpr1 ; then", "$sgpr2, $vgpr0")]).unwrap_err();
    assert_eq!(
        (error.site.block, error.site.index, error.site.operand),
        (Block::new(2), 0, Some(OperandRole::Source(1)))
    );
    assert!(matches!(error.kind, CheckErrorKind::MissingOnEdge { .. }));
    let expected_prefix =
        "the allocation is wrong in bb.2, instruction 0 (`$vgpr2 = V_ADD_U32_e32 $sgpr2, $vgpr0`), source 1: ";
    assert!(error.to_string().starts_with(expected_prefix), "{error}");
}

#[test]
fn errors_carry_their_values() {
    let get_kind = |old, new| LOOP.check_with_edits(&[(old, new)]).unwrap_err().kind;
    assert_eq!(
        get_kind("S_ADD_U32 $sgpr2", "S_SUB_U32 $sgpr2"),
        CheckErrorKind::OpcodeMismatch { expected: Opcode::s_add_u32, actual: Opcode::s_sub_u32 }
    );
    assert_eq!(
        get_kind("offset:12", "offset:16"),
        CheckErrorKind::InvalidSlotAddress { address: 16, spill_area: 8..16 }
    );
    assert_eq!(
        get_kind("maxNumVGPRs: 4", "maxNumVGPRs: 3"),
        CheckErrorKind::OverLimit { bank: Bank::Vgpr, count: 4, limit: 3 }
    );
}

#[test]
fn rejects_missing_spill_code() {
    LOOP.assert_rejected(&[("$vgpr0 = SCRATCH_LOAD_DWORD", "; ")], &["V_LSHLREV", "source 1", "%2 is not in $vgpr0"]);
    LOOP.assert_rejected(&[("SCRATCH_STORE_DWORD $noreg, $vgpr0", "; ")], &["%2 is not in the slot at 8"]);
    LOOP.assert_rejected(&[("$vgpr3 = V_WRITELANE_B32 $sgpr1", "; ")], &["%1 is not in lane 1 of $vgpr3"]);
    LOOP.assert_rejected(&[("$sgpr5 = V_READLANE_B32", "; ")], &["S_LOAD_DWORDX2", "%1 is not in $sgpr5"]);
}

#[test]
fn rejects_shared_slots() {
    LOOP.assert_rejected(&[("offset:12", "offset:8")], &["%2 is not in the slot at 8"]);
    LOOP.assert_rejected(
        &[("$sgpr1, 1", "$sgpr1, 0"), ("$vgpr3, 1", "$vgpr3, 0")],
        &["S_LOAD_DWORDX2", "%0 is not in $sgpr1"],
    );
    PAGING.assert_rejected(&[("offset:4", "offset:0")], &["the slot at 0 is reserved"]);
}

#[test]
fn rejects_slots_outside_spill_area() {
    LOOP.assert_rejected(&[("offset:12", "offset:4")], &["address 4 is not a dword-aligned address in the spill area"]);
    LOOP.assert_rejected(
        &[("offset:12", "offset:16")],
        &["address 16 is not a dword-aligned address in the spill area"],
    );
    LOOP.assert_rejected(
        &[("offset:12", "offset:10")],
        &["address 10 is not a dword-aligned address in the spill area"],
    );
    PAGING.assert_rejected(
        &[("$m0 = S_MOV_B32 512", "$m0 = S_MOV_B32 8")],
        &["offset 8 is not a multiple of the wave size 64"],
    );
}

#[test]
fn rejects_scratch_access_without_inputs() {
    for sample in [LOOP, PAGING] {
        sample.assert_rejected(&[("privateSegmentWaveByteOffset", "# ")], &["not enabled"]);
    }
}

#[test]
fn rejects_scratch_base_change_on_back_edge() {
    LOOP.assert_rejected(
        &[("; latch", "$sgpr7 = S_MOV_B32 4 ; +")],
        &["the constant 0x0 is not in $sgpr7 at the end of bb.8"],
    );
}

#[test]
fn rejects_copies_under_wrong_exec() {
    let copy = "$vgpr2 = V_MOV_B32 $vgpr1 ; +";
    LOOP.assert_rejected(&[(copy, "; "), ("; linear only", copy)], &["bb.3", "EXEC"]);
    LOOP.assert_rejected(&[("; tail", copy)], &["bb.1", "EXEC"]);
    // The wave executes `then` before `else`, but no lane executes both.
    LOOP.assert_rejected(
        &[(copy, "; "), ("; end of then", "$vgpr1 = V_MOV_B32 $vgpr2 ; +")],
        &["V_CMP", "is not in $vgpr2"],
    );
}

#[test]
fn accepts_holes_only_in_vector_intervals() {
    assert_eq!(LOOP.check_with_edits(&[("; end of then", "$vgpr1 = V_MOV_B32 7 ; +")]), Ok(()));
    LOOP.assert_rejected(
        &[("; end of then", "$sgpr4 = S_MOV_B32 7 ; +")],
        &["%12 is not in $sgpr4 at the end of bb.2"],
    );
}

#[test]
fn rejects_value_from_previous_iteration() {
    LOOP.assert_rejected(&[("$sgpr2 = S_MOV_B32 $sgpr3", "; ")], &["%20 is not in $sgpr2"]);
    LOOP.assert_rejected(&[("S_CMP_LT_U32 $sgpr3", "S_CMP_LT_U32 $sgpr2")], &["%20 is not in $sgpr2"]);
}

#[test]
fn rejects_register_clobbered_in_latch() {
    let remove_reloads = [("$vgpr0 = SCRATCH_LOAD_DWORD", "; "), ("$vgpr0 = V_MOV_B32 0", "; ")];
    assert_eq!(LOOP.check_with_edits(&remove_reloads), Ok(()));
    LOOP.assert_rejected(&[("; latch", "$sgpr6 = S_MOV_B32 1 ; +")], &["argument at offset 0 is not in $sgpr6"]);
}

#[test]
fn rejects_wrong_rematerializations() {
    LOOP.assert_rejected(
        &[("$vgpr1 = V_MOV_B32_e32 0x3f800001", "$vgpr1 = V_MOV_B32_e32 0x3f800002")],
        &["the constant 0x3f800001"],
    );
    LOOP.assert_rejected(&[("$sgpr4_sgpr5, offset:8", "$sgpr4_sgpr5, offset:4")], &["argument at offset 8"]);
}

#[test]
fn rejects_clobbered_scc() {
    LOOP.assert_rejected(&[("; SCC is live", "S_CMP_LG_U32 $sgpr2, 0 ; +")], &["S_CBRANCH_SCC1", "$scc"]);
    LOOP.assert_rejected(&[("; SCC is live", "$sgpr0 = S_XOR_B32 $sgpr0, $sgpr1 ; +")], &["s_xor_b32 is not a copy"]);
    PAGING.assert_rejected(&[("S_CMP_LG_U32 $m0, 0", "; ")], &["S_CSELECT_B32", "$scc"]);
}

#[test]
fn rejects_clobbered_vcc_or_exec() {
    LOOP.assert_rejected(&[("; VCC is live", "$vcc_hi = S_MOV_B32 0 ; +")], &["%11 is not in $vcc_hi"]);
    LOOP.assert_rejected(&[("; VCC is live", "$exec = S_MOV_B64 -1 ; +")], &["$exec_lo is reserved"]);
}

#[test]
fn rejects_unrestored_m0() {
    PAGING.assert_rejected(&[("$m0 = S_MOV_B32 -1 ; + for LDS", "; ")], &["DS_WRITE_B32", "$m0"]);
    PAGING.assert_rejected(&[("$m0 = S_MOV_B32 -1 ; + for the next block", "; ")], &["end of bb.0", "$m0"]);
}

#[test]
fn rejects_use_of_reserved_registers() {
    LOOP.assert_rejected(&[("$vgpr2", "$vgpr3")], &["$vgpr3 is reserved"]);
    LOOP.assert_rejected(&[("$vgpr3", "$vgpr2")], &["$vgpr2 is reserved"]);
    PAGING.assert_rejected(&[("$sgpr9", "$sgpr3")], &["$sgpr3 is reserved"]);
}

#[test]
fn rejects_malformed_sequences() {
    PAGING.assert_rejected(&[("$exec = S_NOT_B64 $exec ; + back", "; ")], &["$vgpr3 is reserved"]);
    PAGING.assert_rejected(
        &[("$vgpr0 = V_XOR_B32 $vgpr0, $vgpr1 ; + last", "; ")],
        &["an XOR swap of $vgpr0 and $vgpr1"],
    );
    LOOP.assert_rejected(&[("; between branches", "$sgpr0 = S_MOV_B32 0 ; +")], &["after a branch"]);
    LOOP.assert_rejected(&[("V_MOV_B32 $vgpr1 ; +", "V_MOV_B32 $vgpr1, clamp ; +")], &["modifiers"]);
}

#[test]
fn rejects_changed_or_missing_instructions() {
    LOOP.assert_rejected(
        &[("S_ADD_U32 $sgpr2, 1", "S_ADD_U32 $sgpr2, 2")],
        &["source 1", "the operand is 2; expected 1"],
    );
    LOOP.assert_rejected(&[("S_ADD_U32 $sgpr2", "S_SUB_U32 $sgpr2")], &["the opcode is s_sub_u32; expected s_add_u32"]);
    LOOP.assert_rejected(&[("S_ENDPGM 0 ; last", "; ")], &["end of bb.9", "missing"]);
}

#[test]
fn rejects_exceeded_limits() {
    LOOP.assert_rejected(&[("maxNumVGPRs: 4", "maxNumVGPRs: 3")], &["need 4 VGPRs"]);
    LOOP.assert_rejected(&[("maxNumSGPRs: 14", "maxNumSGPRs: 13")], &["need 14 SGPRs"]);
    MATRIX.assert_rejected(&[("maxNumVGPRs: 20", "maxNumVGPRs: 19")], &["need 20 VGPRs"]);
}

#[test]
fn rejects_misaligned_tuples() {
    LOOP.assert_rejected(&[("$sgpr4_sgpr5 = S_AND", "$sgpr3_sgpr4 = S_AND")], &["result 0", "misaligned"]);
    MATRIX.assert_rejected(&[("$vgpr4_vgpr5 = V_PK", "$vgpr5_vgpr6 = V_PK")], &["misaligned"]);
}

#[test]
fn rejects_masks_outside_vcc() {
    LOOP.assert_rejected(&[("$vcc = V_CMP", "$sgpr0_sgpr1 = V_CMP")], &["needs VCC"]);
    MATRIX.assert_rejected(&[("$vcc", "$sgpr0_sgpr1")], &["V_DIV_FMAS", "source 3", "needs VCC"]);
}

#[test]
fn rejects_violated_ties() {
    MATRIX.assert_rejected(&[("$vgpr1 = V_FMAC", "$vgpr6 = V_FMAC")], &["source 2", "tied"]);
    MATRIX.assert_rejected(&[("$vgpr1 = V_MOV_B32_dpp", "$vgpr6 = V_MOV_B32_dpp")], &["source 3", "is not in $vgpr6"]);
}

#[test]
fn rejects_overlapping_matrix_operands() {
    let result = "$agpr4_agpr5_agpr6_agpr7 = V_MFMA_F32_16X16X16_F16";
    MATRIX
        .assert_rejected(&[(result, "$agpr2_agpr3_agpr4_agpr5 = V_MFMA_F32_16X16X16_F16")], &["source 2", "overlaps"]);
    let result = "$vgpr4_vgpr5_vgpr6_vgpr7_vgpr8_vgpr9_vgpr10_vgpr11 =";
    MATRIX
        .assert_rejected(&[(result, "$vgpr2_vgpr3_vgpr4_vgpr5_vgpr6_vgpr7_vgpr8_vgpr9 =")], &["source 0", "overlaps"]);
}

#[test]
fn rejects_wrong_halves_and_banks() {
    MATRIX.assert_rejected(&[("op_sel:1", "op_sel:2")], &["V_MFMA_F32_16X16X16_F16", "source 1"]);
    MATRIX.assert_rejected(&[("$vgpr1 = V_ACCVGPR_READ_B32", "$vgpr1 = V_MOV_B32")], &["wrong bank"]);
}

#[test]
fn rejects_scalar_load_that_overwrites_its_base_under_xnack() {
    let layout = SpillLayout { lane_vgprs: 0..0, scratch_start: 0, scratch_base: None };
    let sample = Sample { text: include_str!("samples/scalar-load.mir"), gpu: "gfx900", layout };
    let overwrite_in_original = ("$sgpr4_sgpr5", "$sgpr2_sgpr3");
    let overwrite_in_inserted = ("$sgpr2_sgpr3", "$sgpr0_sgpr1");
    sample.check_with_edits(&[]).unwrap();
    sample.assert_rejected(&[overwrite_in_original], &["overlaps"]);
    sample.assert_rejected(&[overwrite_in_inserted], &["overlaps"]);
    let mark_replay_safe = [("X2 [%2 %3]", "X2_replay_safe [%2 %3]"), ("X2 $sgpr2", "X2_replay_safe $sgpr2")];
    sample.check_with_edits(&[overwrite_in_original, mark_replay_safe[0], mark_replay_safe[1]]).unwrap();
    sample.check_with_edits(&[overwrite_in_inserted, ("offset:4", "offset:8")]).unwrap();
    Sample { gpu: "gfx900:xnack-", ..sample }
        .check_with_edits(&[overwrite_in_original, overwrite_in_inserted])
        .unwrap();
}

#[test]
fn rejects_missing_arguments_and_clobbered_values() {
    CALL.assert_rejected(&[("$vgpr0 = V_MOV_B32 $vgpr1", "; ")], &["P_CALL", "%3 is not in $vgpr0"]);
    CALL.assert_rejected(&[("$vgpr41", "$vgpr39")], &["V_ADD3_U32", "%2 is not in $vgpr39"]);
    CALL.assert_rejected(&[("$sgpr34", "$sgpr40")], &["P_RETURN", "%0 is not in $sgpr40"]);
    let caller_saved_lanes = Sample { layout: SpillLayout { lane_vgprs: 39..40, ..CALL.layout }, ..CALL };
    caller_saved_lanes.assert_rejected(&[("$vgpr40", "$vgpr39")], &["P_CALL", "$vgpr39 is reserved"]);
}

#[test]
fn rejects_unrestored_callee_saved_registers() {
    CALL.assert_rejected(&[("$vgpr41 = BUFFER_LOAD", "; ")], &["P_RETURN", "the caller's $vgpr41"]);
    CALL.assert_rejected(&[("$sgpr34 = V_READLANE_B32", "; ")], &["P_RETURN", "the caller's $sgpr34"]);
    CALL.assert_rejected(&[("$sgpr34", "$sgpr32")], &["$sgpr32 is reserved"]);
}

#[test]
fn rejects_unrestored_stack_pointer() {
    CALL.assert_rejected(
        &[("$sgpr32 = S_ADD_U32 $sgpr32, -320000 ; + back", "; ")],
        &["to the stack pointer without restoring it"],
    );
    CALL.assert_rejected(&[("320000 ; + again", "319744 ; +")], &["to the stack pointer without restoring it"]);
    CALL.assert_rejected(&[("sgpr3, $sgpr32", "sgpr3, 0")], &["the scratch base is 0; expected the stack pointer"]);
}

#[test]
fn rejects_violated_inline_asm_constraints() {
    let create_early_clobber_edits =
        |number: &str| [("$vgpr3", format!("$vgpr{number}")), ("; v3", format!("; v{number}"))];
    for (number, expected_message) in [("2", "overlaps"), ("8", "overlaps"), ("0", "%0 is not in $vgpr0")] {
        INLINE_ASM.assert_rejected(
            &create_early_clobber_edits(number).each_ref().map(|(old, new)| (*old, new.as_str())),
            &[expected_message],
        );
    }
    INLINE_ASM.assert_rejected(&[("$vgpr1 = P_DEF", "$vgpr4 = P_DEF"), ("v3 v1", "v3 v4")], &["tied"]);
    INLINE_ASM.assert_rejected(&[("$vgpr7 = V_MOV_B32", "; ")], &["%0 is not in $vgpr7"]);
    INLINE_ASM.assert_rejected(
        &[("P_USE $vgpr7", "P_USE $vgpr0"), ("v2 v7", "v2 v0")],
        &["is in $vgpr0; expected its fixed register $vgpr7"],
    );
    INLINE_ASM.assert_rejected(&[("v2 v7", "v7 v2")], &["do not match the inline assembly"]);
    INLINE_ASM.assert_rejected(&[("P_USE $vgpr8", "; ")], &["do not match the inline assembly"]);
    let copy_to_clobber = ("    P_USE $vgpr1", "    $vgpr8 = V_MOV_B32 $vgpr0 ; +\n    P_USE $vgpr1");
    INLINE_ASM.assert_rejected(
        &[copy_to_clobber, ("DS_WRITE2_B32 $vgpr0", "DS_WRITE2_B32 $vgpr8")],
        &["%0 is not in $vgpr8"],
    );
}

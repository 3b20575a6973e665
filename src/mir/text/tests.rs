//! Tests of print-parse round trips, and of error messages and their line numbers.

use super::*;
use crate::mir::CfgKind;

/// A divergent `if` in a loop, with an operand of every kind.
const SSA: &str = include_str!("samples/ssa.mir");
const ALLOCATED: &str = include_str!("samples/allocated.mir");

fn create_target() -> Subtarget {
    Subtarget::new("gfx900", "").unwrap()
}

fn parse_sample(text: &str) -> Result<Vec<Function>, ParseError> {
    parse::<()>(text)?.parse_machine_functions(&create_target())
}

fn parse_and_print(text: &str, detail: Detail) -> String {
    print_header::<()>(None, None) + &print_function(&parse_sample(text).unwrap()[0], &create_target(), detail)
}

#[test]
fn samples_round_trip() {
    for sample in [SSA, ALLOCATED] {
        assert_eq!(parse_and_print(sample, Detail::Simplified), sample);
        assert_eq!(parse_and_print(&parse_and_print(sample, Detail::Full), Detail::Simplified), sample);
    }
}

#[test]
fn predecessor_order_is_preserved() {
    let text = SSA.replace("  bb.1:\n", "  bb.1:\n    predecessors: %bb.8, %bb.0\n");
    let Body::Virtual(function) = &parse_sample(&parse_and_print(&text, Detail::Full)).unwrap()[0].body else {
        panic!("not SSA")
    };
    let header = function.blocks.values().nth(1).unwrap();
    assert_eq!(format!("{:?}", header.get_preds(CfgKind::Linear)), "[bb.8, bb.0]");
    assert_eq!(format!("{:?}", header.phis[0].args), "[Some(%20), Some(%5)]");
}

#[test]
fn module_and_quoted_names_round_trip() {
    let mut functions = parse_sample(ALLOCATED).unwrap();
    for name in
        ["true", "1e3", "a: b", "#x", "two\nlines", "...", " '\"\\\u{7f}\u{85}\u{feff}é ", "~", &"long ".repeat(60)]
    {
        functions[0].name = name.to_owned();
        let module = vec![name.to_owned()];
        let text = print_header(Some(&module), None) + &print_function(&functions[0], &create_target(), Detail::Full);
        let file = parse(&text).unwrap();
        assert_eq!(file.module, Some(module));
        assert_eq!(file.parse_machine_functions(&create_target()).unwrap()[0].name, name);
    }
}

/// Each edit is the old text, the new text, and a substring of the expected message. The error must be on the edited
/// line.
fn assert_errors(sample: &str, edits: &[(&str, &str, &str)]) {
    for &(old, new, message) in edits {
        let line = sample[..sample.find(old).expect(old)].matches('\n').count() as u64 + 1;
        let error = parse_sample(&sample.replacen(old, new, 1)).expect_err(new);
        assert!(error.line == line && error.message.contains(message), "{new:?} on line {line} gave {error}");
    }
}

#[test]
fn syntax_errors_report_their_line() {
    assert_errors(
        SSA,
        &[
            ("version: 1", "version: 2\nnewKey: 1", "version 2 is not supported"),
            ("ldsSize:", "ldsSise:", "ldsSise"),
            ("ldsSize:         256", "ldsSize: -1", "u32"),
            ("workItemIDX", "workItemIDW", "unknown key"),
            ("'$sgpr0_sgpr1'", "'$sgpr0_sgpr2'", "expected a register"),
            ("bb.3:", "bb.4:", "expected the label `bb.3:`"),
            ("S_CMP_LT_U32", "S_CMP_LESS", "unknown opcode"),
            ("offset:8", "offset:x", "invalid value"),
            ("offset:8", "row_mask:1", "nor a modifier"),
            ("%20:sgpr", "%20", "expected a result"),
            ("%20:sgpr", "%4000000000:sgpr", "numbered below"),
            ("%7, 1", "%7, 0x100000000", "does not fit"),
            ("$exec = ", "$exec_lo = ", "64 bits"),
            ("%20, %bb.8", "%20, %bb.5", "one argument for each predecessor"),
        ],
    );
}

#[test]
fn verifier_rejects_invalid_ssa() {
    assert_errors(
        SSA,
        &[
            ("%20:sgpr", "%5:sgpr", "%5 is defined twice"),
            ("%7, 1", "%99, 1", "%99 is never defined"),
            ("%7, 1", "%20, 1", "does not dominate"),
            ("%17, [%3 %4]", "%15, [%3 %4]", "%15 does not dominate"),
            ("%17, [%3 %4]", "%17, [%3 %4 %3]", "3 dwords"),
            ("%17, [%3 %4]", "%17, [%3 %2]", "mixes banks"),
            ("%17, [%3 %4]", "%17, $sgpr0_sgpr1", "the allocator's"),
            ("%6, %bb.0", "%5, %bb.0", "not of the phi's bank"),
            ("S_CBRANCH_EXECZ", "S_CBRANCH_VCCZ", "only in allocated code"),
            ("S_CBRANCH_EXECZ %bb.3", "S_CBRANCH_EXECZ %bb.3\n    S_NOP 0", "must end its block"),
            ("S_CBRANCH_EXECZ", "%90:vgpr = V_MOV_B32 0\n    S_CBRANCH_EXECZ", "EXEC is not the block's own"),
            ("%20:sgpr = S_ADD_U32", "%20:sgpr = S_ADDC_U32", "has set SCC"),
            ("S_ENDPGM", "S_SENDMSG 1\n    S_ENDPGM", "has set M0"),
            ("V_ADD_U32_e32 %7, %8", "V_FMAC_F32_e32 %7, %8, %8", "has no v_fmac_f32"),
            ("V_ADD_U32_e32 %7, %8", "V_ADD_U32 %7, %5", "2 scalar registers or literals"),
            ("V_ADD_U32_e32 %7, %8", "V_ADD_U32_e32 %8, %7", "source 1"),
            ("V_ADD_U32_e32 %7, %8", "V_ADD_U32 100, %8", "source 0"),
            ("%20:sgpr = S_ADD_U32 %7, 1", "%20:sgpr = S_ADD_U32 %7", "source 1 is missing"),
            ("offset:-4", "offset:4096", "out of range"),
            ("bb.3:\n    logical-successors:", "bb.3:\n    logical-successors: %bb.5", "no lane reaches it"),
            (
                "bb.1:\n    logical-successors: %bb.2, %bb.5",
                "bb.1:\n    logical-successors: %bb.2, %bb.5, %bb.9",
                "critical",
            ),
        ],
    );
}

#[test]
fn line_numbers_are_relative_to_the_file() {
    let text = "# comment\n\nname: k\nbody: |\n\n  bb.0:\n\n    ; comment\n    S_BOGUS\n";
    assert_eq!(parse_sample(text).unwrap_err().to_string(), "line 9: unknown opcode \"S_BOGUS\"");
}

#[test]
fn implicit_tuple_definition_preserves_the_explicit_result() {
    let text = "name: k
body: |
  bb.0:
    $vgpr0 = V_MOV_B32_e32 1, implicit-def $vgpr0_vgpr1
    %0:vgpr_32 = V_NOT_B32_e32 $vgpr0
    S_ENDPGM 0
";
    let printed = parse_and_print(text, Detail::Simplified);
    assert!(printed.contains("%3:vgpr = V_MOV_B32_e32 1") && printed.contains("V_NOT_B32_e32 %3"), "{printed}");
}

#[test]
fn llvm_syntax_errors_report_their_line() {
    let sample = "name: k
body: |
  bb.0:
    liveins: $vgpr0
    %0:vgpr_32 = COPY $vgpr0
    %1:vgpr_32 = V_ADD_F32_e64 0, %0, 0, %0, 0, 0, implicit $mode
    %2:vgpr_32 = DS_READ_B32_gfx9 %1, 4, 0
    %3:sreg_64 = S_MOV_B64 0
    %4:sreg_32 = S_LOAD_DWORD_IMM %3, 8, 0
    S_BRANCH %bb.1
  bb.1:
    $vgpr0 = COPY $vgpr1
    S_ENDPGM 0
";
    parse_sample(sample).unwrap();
    assert_errors(
        sample,
        &[
            ("name: k", "--- |\n  declare void @f()\n---\nname: k", "embedded LLVM IR"),
            ("bb.0:", "bb.0x:", "expected the label `bb.0:`"),
            ("%bb.1", "%bb.1x", "expected a block"),
            ("liveins: $vgpr0", "liveins: $vgrp0", "unknown register"),
            ("$mode", "$mdoe", "unknown register"),
            ("COPY $vgpr0", "COPY 5", "expected a register"),
            ("%2:vgpr_32 = DS_READ_B32_gfx9 %1, 4, 0", "%1:vgpr_32 = COPY %0", "%1 is defined twice"),
            ("%2:vgpr_32", "%0:vgpr_32", "%0 is defined twice"),
            ("_e64 0,", "_e64 4,", "modifier mask"),
            ("0, 0, implicit", "5, 0, implicit", "5 is not a valid value of clamp"),
            ("0, 0, implicit", "0, 0, 0, 7, implicit", "cannot have 8 operands"),
            ("4, 0", "4, 1", "GDS"),
            ("8, 0", "8, 4", "cache policy 4"),
        ],
    );
    let loop_text = sample.replace("$vgpr0 = COPY $vgpr1", "$vgpr1 = V_NOT_B32_e32 $vgpr0\n    $vgpr0 = COPY $vgpr1");
    assert_errors(&loop_text, &[("S_ENDPGM 0", "S_BRANCH %bb.1", "$vgpr0 is live across the back edge")]);
}

//! Compares the wait states with those of `llc`, and tests hazards across blocks and calls.

use super::resolve_hazards;
use crate::codegen::testing::assert_edits;
use crate::mir::{FunctionInfo, PhysicalBlock, PhysicalFunction};
use crate::statistics::Statistics;
use crate::target::tests::{get_representative_subtargets, parse_encodings, run_llvm};
use crate::target::{Flags, Format, Inst, Opcode, Operand, Subtarget, decode};

/// Converts `token`, if it is a register in the notation of `samples.txt`, to the notation of LLVM's MIR.
fn expand_register(token: &str) -> Option<String> {
    let (name, comma) = token.strip_suffix(',').map_or((token, ""), |name| (name, ","));
    let (bank, numbers) = name.split_at(1);
    let (first, last) = numbers.split_once(':').unwrap_or((numbers, numbers));
    let range = first.parse::<u16>().ok().filter(|_| "sva".contains(bank))?..=last.parse().ok()?;
    Some(format!("${}{comma}", range.map(|number| format!("{bank}gpr{number}")).collect::<Vec<_>>().join("_")))
}

/// Returns the instructions of `samples.txt` that `target` has, in LLVM's MIR.
fn load_samples(target: &Subtarget) -> Vec<String> {
    let lines = include_str!("samples.txt").lines().skip(1).map(|line| line.split(' ').collect::<Vec<_>>());
    let supported = lines.filter(|tokens| (tokens[0]..=tokens[1]).contains(&&target.name()[3..]));
    let expand_token = |token: &&str| expand_register(token).unwrap_or_else(|| (*token).to_owned());
    let add_implicit_operands = |text: String| {
        let is_valu = text.contains(" V_") || text.starts_with("V_");
        let memory_operands = if is_valu { "" } else { ", implicit $m0, implicit $flat_scr" };
        format!("{text}, implicit $mode, implicit $exec{memory_operands}")
    };
    supported
        .map(|tokens| add_implicit_operands(tokens[2..].iter().map(expand_token).collect::<Vec<_>>().join(" ")))
        .collect()
}

/// Returns each of `sequences` after the hazard recognizer of `llc`.
fn resolve_with_llc(sequences: &[String], target: &Subtarget) -> Vec<Vec<Inst>> {
    let separator = format!("    S_SLEEP 0\n{}", "    S_NOP 7\n".repeat(3));
    let body: String = sequences.iter().map(|sequence| format!("    {sequence}\n{separator}")).collect();
    let args = ["-x=mir", "-start-before=post-RA-hazard-rec", "-show-mc-encoding"];
    let (output, messages) = run_llvm("llc", target, &args, &format!("name: test\nbody: |\n  bb.0:\n{body}"));
    let insts: Vec<_> = parse_encodings(&output).map(|(_, words)| decode(&words, target).unwrap().0).collect();
    let results: Vec<_> = insts.split(|inst| inst.op == Opcode::s_sleep).take(sequences.len()).collect();
    assert_eq!(results.len(), sequences.len(), "{target}: {messages}");
    results.iter().map(|insts| insts.iter().copied().skip_while(|inst| inst.op == Opcode::s_nop).collect()).collect()
}

fn count_nop_wait_states(insts: &[Inst]) -> u64 {
    insts
        .iter()
        .map(|inst| if let (Opcode::s_nop, Operand::Imm(count)) = (inst.op, inst.src[0]) { count + 1 } else { 0 })
        .sum()
}

/// Returns whether gcnc deliberately inserts more wait states between `first` and `last` than LLVM.
fn is_stricter_than_llvm(first: &Inst, last: &Inst, target: &Subtarget) -> bool {
    // Mesa applies these two rules on gfx7 as well.
    target.name().starts_with("gfx7") && (last.op.format().is_vmem() || last.op == Opcode::s_sendmsg)
        // A dot product's result is unlikely to reach an MFMA earlier than other instructions.
        || first.op.has_flag(Flags::DOT) && last.op.format() == Format::Mfma
        // A write of one half of a register reads the other half.
        || first.op.has_flag(Flags::TRANS) && last.preserves_dst()
}

#[test]
fn wait_states_of_pairs_and_triples_match_llc() {
    let mut failures = Vec::new();
    for target in get_representative_subtargets() {
        let samples = load_samples(&target);
        let join_lines = |first: &String, rest: &String| format!("{first}\n    {rest}");
        let mut sequences: Vec<_> =
            samples.iter().flat_map(|first| samples.iter().map(|second| join_lines(first, second))).collect();
        for middle in samples.iter().filter(|sample| sample.contains("agpr40")) {
            sequences.extend(samples.iter().map(|last| join_lines(&samples[1], &join_lines(middle, last))));
        }
        for reference in resolve_with_llc(&sequences, &target) {
            let insts = reference.iter().copied().filter(|inst| inst.op != Opcode::s_nop).collect();
            let mut function = PhysicalFunction { blocks: vec![PhysicalBlock { insts }], ..Default::default() };
            resolve_hazards(&mut function, &target, &FunctionInfo::default(), &mut Statistics::default());
            let (actual, expected) =
                (count_nop_wait_states(&function.blocks[0].insts), count_nop_wait_states(&reference));
            let may_exceed = is_stricter_than_llvm(&reference[0], &reference[reference.len() - 1], &target);
            if actual < expected || actual > expected && !may_exceed {
                let lines: Vec<_> = reference.iter().map(|inst| inst.display(&target).to_string()).collect();
                failures.push(format!("{target}: {}: {actual} wait states; expected {expected}", lines.join("; ")));
            }
        }
    }
    assert!(failures.is_empty(), "{} failures:\n{}", failures.len(), failures.join("\n"));
}

#[track_caller]
fn assert_nops_with_info(info: &FunctionInfo, gpu: &str, body: &str) {
    assert_edits(|function, target, statistics| resolve_hazards(function, target, info, statistics), gpu, body);
}

#[track_caller]
fn assert_kernel_nops(gpu: &str, body: &str) {
    assert_nops_with_info(&FunctionInfo::default(), gpu, body);
}

/// `body` is that of a device function whose callers and callees are all in the module.
#[track_caller]
fn assert_internal_nops(gpu: &str, body: &str) {
    let (is_device_function, has_only_known_callers, has_only_known_callees) = (true, true, true);
    let info =
        FunctionInfo { is_device_function, has_only_known_callers, has_only_known_callees, ..Default::default() };
    assert_nops_with_info(&info, gpu, body);
}

/// `body` is that of a device function whose callers and callees may be external.
#[track_caller]
fn assert_external_nops(gpu: &str, body: &str) {
    assert_nops_with_info(&FunctionInfo { is_device_function: true, ..Default::default() }, gpu, body);
}

const CALL: &str = "$sgpr30_sgpr31 = S_SWAPPC_B64 $sgpr30_sgpr31";
const RETURN: &str = "S_SETPC_B64 $sgpr30_sgpr31";

#[test]
fn hazards_are_resolved_before_a_jump() {
    let (write_vgpr, write_sgpr) = ("$vgpr0 = V_MOV_B32 0", "$sgpr4 = V_READLANE_B32 $vgpr0, 0");
    assert_internal_nops("gfx700", &format!("{write_vgpr}\n{RETURN}"));
    assert_internal_nops("gfx803", &format!("{write_vgpr}\n{RETURN}"));
    assert_internal_nops("gfx908", &format!("{write_vgpr}\n+ s_nop 0\n{RETURN}"));
    assert_external_nops("gfx803", &format!("{write_vgpr}\n+ s_nop 0\n{RETURN}"));
    assert_internal_nops("gfx900", &format!("{write_vgpr}\n{CALL}\n{RETURN}"));
    assert_internal_nops("gfx900", &format!("{write_sgpr}\n+ s_nop 2\n{CALL}\n{write_sgpr}\n+ s_nop 3\n{RETURN}"));
    let mfma = "$agpr0_agpr1_agpr2_agpr3 = V_MFMA_F32_4X4X1_16B_F32 $vgpr8, $vgpr9, 0";
    assert_internal_nops("gfx90a", &format!("{mfma}\n+ s_nop 3\n{RETURN}"));
}

#[test]
fn external_code_may_leave_any_hazard() {
    let load = "$vgpr1 = GLOBAL_LOAD_DWORD $vgpr0, $noreg, $sgpr34_sgpr35";
    let spill = "BUFFER_STORE_DWORD $noreg, $vgpr1, $sgpr0_sgpr1_sgpr2_sgpr3, $sgpr32";
    assert_external_nops("gfx900", &format!("+ s_nop 3\n{load}\n{CALL}\n{spill}\n+ s_nop 2\n{load}"));
    assert_internal_nops("gfx900", &format!("{load}\n{CALL}\n{load}"));
    assert_external_nops("gfx90a", "S_NOP 1\n+ s_nop 15\n$vgpr1 = V_MOV_B32 $vgpr0");
    assert_external_nops(
        "gfx908",
        "$vgpr1 = V_MOV_B32 $vgpr0\nS_NOP 0\n+ s_nop 15\n$vgpr0 = V_ACCVGPR_READ_B32 $agpr3",
    );
    assert_external_nops("gfx942", RETURN);
    assert_external_nops("gfx900", "+ s_nop 2\nS_SETPC_B64 $sgpr16_sgpr17");
}

#[test]
fn join_uses_shortest_path() {
    assert_kernel_nops(
        "gfx700",
        "$sgpr4 = V_READLANE_B32 $vgpr0, 0
         S_CBRANCH_SCC1 %bb.2
         S_BRANCH %bb.1
         bb.1:
         S_NOP 1
         bb.2:
       + s_nop 3
         BUFFER_STORE_DWORD $noreg, $vgpr1, $sgpr0_sgpr1_sgpr2_sgpr3, $sgpr4",
    );
}

#[test]
fn hazard_propagates_along_back_edge() {
    assert_kernel_nops(
        "gfx90a",
        "bb.1:
         $sgpr0 = S_MOV_B32 0
         bb.2:
       + s_nop 1
         $vgpr0 = V_ACCVGPR_READ_B32 $agpr3
         $agpr0_agpr1_agpr2_agpr3 = V_MFMA_F32_4X4X1_16B_F32 $vgpr8, $vgpr9, 0
         S_NOP 0
         S_CBRANCH_SCC1 %bb.1",
    );
}

#[test]
fn clause_is_broken_only_under_xnack() {
    let loads = ["$vgpr2 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1\nbb.1:", "$vgpr0 = GLOBAL_LOAD_DWORD $vgpr4_vgpr5"];
    assert_kernel_nops("gfx900", &loads.join("\n+ s_nop 0\n"));
    assert_kernel_nops("gfx900:xnack-", &loads.join("\n"));
}

#[test]
fn shift64_amount_is_swapped_out_of_last_vgpr() {
    let shift = "$vgpr6_vgpr7 = V_LSHLREV_B64 $vgpr7, $vgpr0_vgpr1";
    let swaps = "+ v_swap_b32 v6, v0\n+ v_swap_b32 v7, v1";
    let renamed_shift = "+ v_lshlrev_b64 v[0:1], v1, v[6:7]";
    assert_kernel_nops(
        "gfx90a",
        &format!("- {shift}\n+ s_waitcnt vmcnt(0) lgkmcnt(0)\n{swaps}\n{renamed_shift}\n{swaps}"),
    );
    assert_kernel_nops("gfx90a", &format!("{shift}\n$vgpr8 = V_MOV_B32 0"));
    assert_kernel_nops("gfx942", shift);
}

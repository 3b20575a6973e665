//! Checks every row of the opcode table against `llvm-mc`.

use super::samples::{build_sample, generate_variants, list_forms};
use super::{get_representative_subtargets, get_subtarget, parse_encodings, run_llvm};
use crate::target::codec::EncodeErrorKind;
use crate::target::{
    Flags, Form, Format, Inst, Mods, Opcode, Operand, Reg, Subtarget, decode, encode, get_encoded_size, parse,
};

/// Returns the mnemonic and the dwords that `llvm-mc` gives for each of `lines`, or its error message.
pub fn assemble_lines(lines: &[String], target: &Subtarget) -> Vec<Result<(String, Vec<u32>), String>> {
    let (output, messages) = run_llvm("llvm-mc", target, &["-show-encoding"], &lines.join("\n"));
    let mut results = vec![Ok(Default::default()); lines.len()];
    for message in messages.lines().filter(|message| message.contains(": error: ")) {
        let line: usize = message.split(':').nth(1).unwrap().parse().unwrap();
        results[line - 1] = Err(message.to_owned());
    }
    let mut encodings = parse_encodings(&output);
    for result in results.iter_mut().flatten() {
        *result = encodings.next().unwrap();
    }
    results
}

fn iter_machine_opcodes() -> impl Iterator<Item = Opcode> {
    Opcode::ALL.iter().copied().filter(|op| op.format() != Format::Pseudo)
}

/// Returns every opcode of `target` in every form, with its variants.
fn generate_samples(target: &Subtarget) -> Vec<Inst> {
    let mut samples = Vec::new();
    for op in iter_machine_opcodes().filter(|&op| target.has_opcode(op)) {
        for form in list_forms(op, target) {
            let inst = build_sample(op, form, target);
            if matches!(form, Form::E64 | Form::E32) {
                encode(&inst, target).unwrap();
            }
            samples.push(inst);
            samples.extend(generate_variants(op, form, target));
        }
    }
    samples
}

pub fn assert_no_failures(failures: &[String]) {
    assert!(failures.is_empty(), "{} failures:\n{}", failures.len(), failures.join("\n"));
}

#[test]
fn every_opcode_matches_llvm_mc_and_round_trips() {
    let mut failures = Vec::new();
    for target in get_representative_subtargets() {
        let legal: Vec<_> = generate_samples(&target)
            .into_iter()
            .filter_map(|inst| Some((inst, encode(&inst, &target).ok()?)))
            .collect();
        let lines: Vec<_> = legal.iter().map(|(inst, _)| inst.display(&target).to_string()).collect();
        for (index, (((inst, encoded), line), llvm_result)) in
            legal.iter().zip(&lines).zip(assemble_lines(&lines, &target)).enumerate()
        {
            let words = encoded.words();
            if !llvm_result.as_ref().is_ok_and(|(_, llvm_result)| llvm_result == words) {
                failures.push(format!("{target}: {line}: {words:08x?}, but llvm-mc gives {llvm_result:08x?}"));
            }
            let mut expected = *inst;
            if inst.op.format() == Format::Mubuf && inst.src[2] != Operand::None && inst.src[3] == Operand::None {
                expected.src[3] = Operand::Imm(0);
            }
            // A row's first sample and a third of the others keep the test short.
            let parsed = ((index % 3 == 0 || legal[index - 1].0.op != inst.op) && !inst.op.has_flag(Flags::BRANCH))
                .then(|| parse::parse_instruction(line, &target));
            if parsed.as_ref().is_some_and(|parsed| *parsed != Ok(expected)) {
                failures.push(format!("{target}: {line}: parses to {parsed:?}"));
            }
            let decoded = decode(words, &target);
            if decoded != Ok((expected, words.len())) || get_encoded_size(inst, &target) as usize != 4 * words.len() {
                failures.push(format!(
                    "{target}: {line}: decodes to {:?}",
                    decoded.map(|(inst, _)| inst.display(&target).to_string())
                ));
            }
        }
    }
    assert_no_failures(&failures);
}

#[test]
fn each_gpu_has_the_same_opcodes_as_in_llvm() {
    let mut failures = Vec::new();
    for target in Subtarget::iter_all() {
        let ops: Vec<_> = iter_machine_opcodes().collect();
        let format_sample = |op| {
            let supporting_target = [target]
                .into_iter()
                .chain(get_representative_subtargets().into_iter().rev())
                .find(|gpu| gpu.has_opcode(op))
                .unwrap();
            let text = build_sample(op, Form::E64, &supporting_target).display(&supporting_target).to_string();
            if target.has_opcode(op) { text } else { text.replace("_e64", "") }
        };
        let lines: Vec<_> = ops.iter().map(|&op| format_sample(op)).collect();
        for ((&op, line), llvm_result) in ops.iter().zip(&lines).zip(assemble_lines(&lines, &target)) {
            // LLVM accepts some mnemonics as aliases of other instructions.
            let is_known = llvm_result.is_ok_and(|(name, _)| {
                name.trim_end_matches("_e32").trim_end_matches("_e64") == target.get_mnemonic(op)
            });
            if is_known != target.has_opcode(op) {
                failures.push(format!("{target}: {line}: known to llvm-mc: {is_known}"));
            }
        }
    }
    assert_no_failures(&failures);
}

#[test]
fn illegal_instructions_are_rejected() {
    use Opcode::*;
    let (s, v, a) = (|n| Operand::Reg(Reg::sgpr(n)), |n| Operand::Reg(Reg::vgpr(n)), |n| Operand::Reg(Reg::agpr(n)));
    let (imm, off) = (Operand::Imm, Operand::None);
    let e32 = Mods { form: Form::E32, ..Mods::default() };
    let with_offset = |offset| Mods { offset, ..Mods::default() };
    let constant_bus_error = EncodeErrorKind::ConstantBus { use_count: 2, slot_count: 1 };
    let cases = [
        ("gfx803", Inst::new(v_add_u32, &[v(0)], &[v(1), v(2)]), EncodeErrorKind::Opcode),
        ("gfx900", Inst::new(v_add_f32, &[v(0)], &[s(1), s(2)]), constant_bus_error),
        (
            "gfx900",
            Inst::new(v_cndmask_b32, &[v(0)], &[imm(99), v(1), Reg::VCC.into()]).with_mods(e32),
            constant_bus_error,
        ),
        ("gfx900", Inst::new(v_add_f32, &[v(0)], &[imm(99), v(2)]), EncodeErrorKind::Source(0)),
        ("gfx900", Inst::new(v_add_f32, &[v(0)], &[v(1), s(2)]).with_mods(e32), EncodeErrorKind::Source(1)),
        ("gfx900", Inst::new(v_cmp_eq_u32, &[s(0)], &[v(1), v(2)]).with_mods(e32), EncodeErrorKind::Result(0)),
        (
            "gfx900",
            Inst::new(v_add_f32, &[v(0)], &[v(1), v(2)]).with_mods(Mods { neg: 1, ..e32 }),
            EncodeErrorKind::Modifier,
        ),
        ("gfx900", Inst::new(v_mac_f32, &[v(0)], &[v(1), v(2), v(3)]), EncodeErrorKind::Tie),
        ("gfx900", Inst::new(s_add_u32, &[s(0)], &[imm(98), imm(99)]), EncodeErrorKind::TwoLiterals),
        ("gfx900", Inst::new(s_mov_b32, &[s(0)], &[imm(u64::MAX)]), EncodeErrorKind::Source(0)),
        ("gfx900", Inst::new(s_mov_b32, &[s(0)], &[Reg::SHARED_BASE.offset_by(1).into()]), EncodeErrorKind::Source(0)),
        ("gfx900", Inst::new(s_mov_b64, &[s(1)], &[s(2)]), EncodeErrorKind::Misaligned),
        ("gfx900", Inst::new(s_branch, &[], &[Operand::Label(0)]), EncodeErrorKind::Source(0)),
        ("gfx90a", Inst::new(flat_load_dword, &[v(0)], &[v(1)]), EncodeErrorKind::Misaligned),
        ("gfx908", Inst::new(flat_load_dword, &[a(0)], &[v(2)]), EncodeErrorKind::Result(0)),
        ("gfx90a", Inst::new(ds_write2_b32, &[], &[v(0), v(1), a(2)]), EncodeErrorKind::MixedBanks),
        ("gfx803", Inst::new(flat_load_dword, &[v(0)], &[v(2)]).with_mods(with_offset(4)), EncodeErrorKind::Offset(4)),
        (
            "gfx803",
            Inst::new(buffer_load_dword, &[v(0)], &[off, off, s(0)]).with_mods(with_offset(4096)),
            EncodeErrorKind::Offset(4096),
        ),
        (
            "gfx803",
            Inst::new(s_load_dword, &[s(0)], &[s(2), s(4)]).with_mods(with_offset(4)),
            EncodeErrorKind::Source(1),
        ),
    ];
    for (gpu, inst, expected) in cases {
        assert_eq!(encode(&inst, &get_subtarget(gpu)).map_err(|error| error.kind), Err(expected), "{inst:?}");
    }
}

#[test]
fn decoding_arbitrary_bits_does_not_panic() {
    for target in get_representative_subtargets() {
        let mut decoded_count = 0;
        for step in 0..100_000_u64 {
            let bits = step.wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let words = [(bits >> 32) as u32, (bits >> 7) as u32];
            if let Ok((inst, len)) = decode(&words, &target) {
                decoded_count += 1;
                assert!(!inst.display(&target).to_string().is_empty());
                assert_eq!(decode(&words[..1], &target).is_ok(), len == 1);
            }
        }
        assert!(decoded_count > 10_000, "{target}: only {decoded_count} instructions decode");
    }
}

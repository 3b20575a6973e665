//! Flips every bit of every opcode's encoding: a modifier must fault, change the result, or have no effect on hardware.

use std::collections::BTreeSet;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use crate::emulator::Approximation;
use crate::emulator::modifiers::check_modifiers;
use crate::emulator::program::Handler;
use crate::emulator::uninitialized::UninitializedFill;
use crate::emulator::vector::{Alu, OperandBuffers};
use crate::emulator::wave::{Mode, RegisterCounts, Wave};
use crate::target::tests::get_subtarget;
use crate::target::tests::samples::{build_sample, list_forms};
use crate::target::{
    Bank, Condition, Flags, Form, Format, Inst, Mods, Opcode, Reg, RegRange, SdwaSelect, Subtarget, decode, encode,
};

/// Floats of each width near 1 and of both signs, and the integers at which sums overflow.
const OPERANDS: [u32; 20] = [
    0,
    1,
    u32::MAX,
    0x7fff_7fff,
    0x8000_8000,
    0x7fff_ffff,
    0x8000_0000,
    0x3f40_3a00,
    0xbf40_ba00,
    0x3f40_ba00,
    0xbf40_3a00,
    0x4120_4900,
    0xc120_c900,
    0x3fe8_0003,
    0xbfe8_0003,
    0x4024_0040,
    0xc024_0040,
    0x0000_3a00,
    0x3a00_0000,
    0x0080_0000,
];
const SEED_COUNT: u64 = 48;

/// Executes a VALU instruction on the operands that `seed` selects, and returns a hash of its results.
fn compute_result_hash(inst: &Inst, handler: Handler, target: Subtarget, seed: u64) -> u64 {
    let counts =
        RegisterCounts { sgprs: 104, vgprs: 256, agprs: if matches!(handler, Handler::Matrix(_)) { 256 } else { 0 } };
    // The output multiplier applies only outside IEEE mode, and where denormals are flushed.
    let mode = Mode(if seed.is_multiple_of(2) { Mode::DX10_CLAMP } else { Mode::DX10_CLAMP | 0xf0 });
    let (mut wave, mut rng) = (
        Wave::new(target.wave_size(), counts, mode, 0, &mut UninitializedFill::new(seed)),
        fastrand::Rng::with_seed(seed),
    );
    wave.set_pair(Reg::EXEC, u64::MAX);
    for reg in inst.iter_src_ranges().flat_map(RegRange::regs).filter(|reg| reg.bank() != Bank::Sgpr) {
        for value in wave.get_row_mut(reg) {
            *value = if rng.u8(..4) == 0 { *value } else { OPERANDS[rng.usize(..OPERANDS.len())] };
        }
    }
    match handler {
        Handler::Vector(semantics) => {
            semantics(&mut Alu::new(&mut wave, inst, target, Approximation::default(), &mut OperandBuffers::default()))
        }
        Handler::Matrix(matrix) => matrix.execute_mfma(&mut wave, inst),
        _ => unreachable!("{} is not a VALU instruction", inst.op.name()),
    }
    FxBuildHasher.hash_one(&wave)
}

/// Returns the index of a source of which `op` uses only the magnitude.
fn get_unsigned_source(op: Opcode) -> Option<u8> {
    match op {
        _ if op.name().starts_with("v_div_fixup") => Some(0),
        Opcode::v_cubetc_f32 => Some(0),
        Opcode::v_cubesc_f32 => Some(1),
        Opcode::v_div_scale_f32 | Opcode::v_div_scale_f64 => Some(2),
        _ => None,
    }
}

/// Whether the hardware too gives one result for `base` and `variant`, which differ in one modifier.
fn is_equivalent(base: &Inst, variant: &Inst) -> bool {
    use Opcode::*;
    let (op, name, old, new) = (base.op, base.op.name(), base.mods, variant.mods);
    let changes_sign = (old.neg, old.abs) != (new.neg, new.abs);
    let ordering = op.get_condition().map(|condition| condition - Condition::UNORDERED);
    let is_constant = ordering.is_some_and(|ordering| ordering.is_empty() || ordering == !Condition::UNORDERED);
    let ignores_sign = ["v_frexp_exp", "v_cos_", "v_trig_preop"].iter().any(|prefix| name.starts_with(prefix));
    // Neither of these sources has a second element.
    let ignores_op_sel_hi = op == v_pk_mov_b32 || op.has_flag(Flags::DOT) && old.op_sel_hi ^ new.op_sel_hi == 4;
    let is_in_unit_range = name.starts_with("v_fract_") || op == v_trig_preop_f64;
    is_constant
        || !op.info().src[0].exists()
        || changes_sign && ignores_sign
        || get_unsigned_source(op).is_some_and(|index| (old.neg ^ new.neg) | (old.abs ^ new.abs) == 1 << index)
        || old.clamp != new.clamp && is_in_unit_range
        || old.op_sel_hi != new.op_sel_hi && ignores_op_sel_hi
}

#[test]
fn no_modifier_is_ignored() {
    let (mut ignored, mut applied_count, mut fault_count) = (BTreeSet::new(), 0, 0);
    let mut tested = BTreeSet::new();
    for target in ["gfx942", "gfx908", "gfx900", "gfx803", "gfx700"].map(get_subtarget) {
        for &op in Opcode::ALL.iter().filter(|&&op| op.format() != Format::Pseudo && target.has_opcode(op)) {
            let (handler, is_first_target) = (Handler::from_opcode(op).unwrap(), tested.insert(op));
            for form in list_forms(op, &target) {
                let Ok(encoded) = encode(&build_sample(op, form, &target), &target) else { continue };
                let (base, _) = decode(encoded.words(), &target).unwrap();
                for bit in 0..32 * encoded.words().len() {
                    let mut words = encoded.words().to_vec();
                    words[bit / 32] ^= 1 << (bit % 32);
                    let Ok((variant, _)) = decode(&words, &target) else { continue };
                    if (variant.op, variant.dst, variant.src) != (op, base.dst, base.src) || variant == base {
                        continue;
                    }
                    if check_modifiers(&variant, handler, &target).is_err() {
                        fault_count += 1;
                        continue;
                    }
                    // `Alu` applies modifiers alike in every form and on every GPU.
                    if !op.format().is_valu() || !is_first_target || form != Form::E64 {
                        continue;
                    }
                    let differs = |seed| {
                        compute_result_hash(&base, handler, target, seed)
                            != compute_result_hash(&variant, handler, target, seed)
                    };
                    if is_equivalent(&base, &variant) || (0..SEED_COUNT).any(differs) {
                        applied_count += 1;
                    } else {
                        ignored.insert(format!("{target}: {}", variant.display(&target)));
                    }
                }
            }
        }
    }
    assert!(ignored.is_empty(), "ignored modifiers:\n{}", Vec::from_iter(ignored).join("\n"));
    assert!(applied_count > 1000 && fault_count > 1000, "{applied_count} applied, {fault_count} faults");
}

#[test]
fn every_source_selection_is_applied() {
    let target = get_subtarget("gfx942");
    let mut ignored = Vec::new();
    for &op in Opcode::ALL.iter().filter(|&&op| op.format().is_valu() && target.has_e32_form(op)) {
        let (handler, base) = (Handler::from_opcode(op).unwrap(), build_sample(op, Form::E64, &target));
        for mut form in list_forms(op, &target).into_iter().filter(|form| matches!(form, Form::Sdwa(_) | Form::Dpp(_)))
        {
            if let Form::Sdwa(sdwa) = &mut form {
                sdwa.src[0] = SdwaSelect::Byte2;
            }
            let variant = base.with_mods(Mods { form, ..base.mods });
            let is_same = |seed| {
                compute_result_hash(&base, handler, target, seed)
                    == compute_result_hash(&variant, handler, target, seed)
            };
            if check_modifiers(&variant, handler, &target).is_ok()
                && !is_equivalent(&base, &variant)
                && (0..SEED_COUNT).all(is_same)
            {
                ignored.push(variant.display(&target).to_string());
            }
        }
    }
    assert!(ignored.is_empty(), "ignored selections:\n{}", ignored.join("\n"));
}

//! Tests of the relations between opcodes, and of instruction shrinking.

use super::samples::generate_variants;
use super::{get_representative_subtargets, get_subtarget};
use crate::target::{Form, Format, Inst, Mods, Opcode, Operand, Reg, encode, get_encoded_size, shrink_instruction};

#[test]
fn compares_commute_and_invert() {
    use Opcode::*;
    assert_eq!(v_cmp_nlt_f64.commute_sources(), Some(v_cmp_ngt_f64));
    assert_eq!(v_cmp_le_u16.commute_sources(), Some(v_cmp_ge_u16));
    assert_eq!(v_cmp_lt_f32.invert_compare(), Some(v_cmp_nlt_f32));
    assert_eq!(v_cmp_lt_u64.invert_compare(), Some(v_cmp_ge_u64));
    assert_eq!((v_cmp_class_f32.commute_sources(), v_cmp_class_f32.invert_compare()), (None, None));
    for &op in Opcode::ALL {
        assert_eq!(Opcode::from_name(op.name()), Some(op));
        for relation in [Opcode::commute_sources, Opcode::invert_compare, Opcode::invert_branch] {
            assert!(relation(op).is_none_or(|other| relation(other) == Some(op)), "{op:?}");
        }
    }
}

#[test]
fn shrinking_selects_the_smallest_form() {
    use Opcode::*;
    let (s, v, imm) = (|n| Operand::Reg(Reg::sgpr(n)), |n| Operand::Reg(Reg::vgpr(n)), Operand::Imm);
    let (e32, negated) = (Mods { form: Form::E32, ..Mods::default() }, Mods { neg: 1, ..Mods::default() });
    let cases = [
        (Inst::new(v_sub_f32, &[v(0)], &[v(1), s(2)]), "v_subrev_f32_e32 v0, s2, v1"),
        (Inst::new(v_add_f32, &[v(0)], &[v(1), v(2)]).with_mods(negated), "v_add_f32_e64 v0, -v1, v2"),
        (Inst::new(v_cmp_lt_i32, &[Reg::VCC.into()], &[v(1), imm(3)]), "v_cmp_gt_i32_e32 vcc, 3, v1"),
        (Inst::new(v_cmp_lt_i32, &[s(0)], &[v(1), v(2)]), "v_cmp_lt_i32_e64 s[0:1], v1, v2"),
        (Inst::new(v_fma_f32, &[v(0)], &[v(1), s(2), v(0)]), "v_fmac_f32_e32 v0, s2, v1"),
        (Inst::new(v_fma_f32, &[v(0)], &[v(0), v(1), v(2)]), "v_fma_f32 v0, v0, v1, v2"),
        (Inst::new(v_mov_b32, &[v(0)], &[imm(0x8000_0000)]).with_mods(e32), "v_bfrev_b32_e32 v0, 1"),
        (Inst::new(s_mov_b32, &[s(0)], &[imm(0xffff_8000)]), "s_movk_i32 s0, 0x8000"),
        (Inst::new(s_mov_b32, &[s(0)], &[imm(0x8000)]), "s_mov_b32 s0, 0x8000"),
        (Inst::new(s_add_i32, &[s(0)], &[imm(100), s(0)]), "s_addk_i32 s0, 0x64"),
        (Inst::new(s_add_u32, &[s(0)], &[s(0), imm(100)]), "s_add_u32 s0, s0, 0x64"),
        (Inst::new(s_mul_i32, &[s(0)], &[s(1), imm(100)]), "s_mul_i32 s0, s1, 0x64"),
        (Inst::new(s_cmp_lt_u32, &[], &[imm(0x8000), s(0)]), "s_cmpk_gt_u32 s0, 0x8000"),
        (Inst::new(s_cmp_lt_i32, &[], &[s(0), imm(0x8000)]), "s_cmp_lt_i32 s0, 0x8000"),
    ];
    let target = get_subtarget("gfx906");
    for (inst, text) in cases {
        assert_eq!(shrink_instruction(inst, &target).display(&target).to_string(), text);
    }
}

#[test]
fn shrinking_preserves_legality_and_never_increases_the_size() {
    for target in get_representative_subtargets() {
        for &op in Opcode::ALL.iter().filter(|&&op| target.has_opcode(op) && op.format() != Format::Pseudo) {
            for inst in generate_variants(op, Form::E64, &target) {
                let shrunk = shrink_instruction(inst, &target);
                if shrunk != inst && encode(&inst, &target).is_ok() {
                    assert!(
                        4 * encode(&shrunk, &target).unwrap().words().len() as u32 <= get_encoded_size(&inst, &target)
                    );
                }
            }
        }
    }
}
